"""TensorFlow's own checkpoints. `fixtures/tensorflow.*` is what `write_sample` made."""

import os
import shutil

import numpy as np
import pytest
from support.checkpoints import FIXTURES, X, mutated, table_bytes, values_of, varint

import highlevel
import lowlevel
from highlevel.checkpoints import bundle, table
from highlevel.saving import (
    Checkpoint,
    CheckpointManager,
    latest_checkpoint,
    list_variables,
    load_checkpoint,
    load_variable,
)

SAMPLE = {
    "dense/kernel": np.arange(6, dtype="float32").reshape(2, 3),
    "global_step": np.int64(12),
    "parted": np.arange(400, dtype="int16").reshape(2, 200),
    "words": np.array([b"a\0", b"", b"c" * 200], object),
}
Entry = bundle._MESSAGES.Entry


def write_sample(tf, prefix):
    """Two shards, and a variable in three parts."""
    names = [*SAMPLE, "parted", "parted"]
    cuts = {2: "2 200 -:0,50", 4: "2 200 -:50,80", 5: "2 200 0,2:130,70"}
    values = [*SAMPLE.values(), SAMPLE["parted"][:, 50:130], SAMPLE["parted"][:, 130:]]
    values[2] = values[2][:, :50]
    parts = [f"{prefix}_temp/part{shard}" for shard in range(2)]
    for part, chosen in zip(parts, (range(3), range(3, 6))):
        tf.raw_ops.SaveV2(
            prefix=part,
            tensor_names=[names[i] for i in chosen],
            shape_and_slices=[cuts.get(i, "") for i in chosen],
            tensors=[tf.constant(values[i]) for i in chosen],
        )
    tf.raw_ops.MergeV2Checkpoints(checkpoint_prefixes=parts, destination_prefix=str(prefix))


def contents(source):
    reader = load_checkpoint(source)
    return {
        name: np.asarray(reader.get_tensor(name)).tolist() for name, _ in list_variables(source)
    }


RIGHT = dict(zip(SAMPLE, values_of(SAMPLE.values())))


@pytest.fixture
def prefix(tmp_path):
    for path in FIXTURES.glob("tensorflow.*"):
        shutil.copy(path, tmp_path)
    return tmp_path / "tensorflow"


def index_of(prefix):
    with open(f"{prefix}.index", "rb") as file:
        return table.read(file)


@pytest.mark.parametrize("suffix", ["", ".index", ".data-00001-of-00002"])
def test_shards_slices_and_strings_are_read(prefix, suffix):
    assert contents(f"{prefix}{suffix}") == RIGHT


def test_the_reader_answers_as_tensorflows_does(prefix):
    (prefix.parent / "checkpoint").write_text('model_checkpoint_path: "/moved/from/tensorflow"')
    reader = load_checkpoint(prefix.parent)
    assert list_variables(prefix) == [(name, list(x.shape)) for name, x in SAMPLE.items()]
    assert reader.get_variable_to_dtype_map()["words"] == "string"
    assert reader.has_tensor("parted") and not reader.has_tensor("dense")
    assert b"dense/kernel (float32) [2, 3]\n" in reader.debug_string()
    assert type(load_variable(prefix, "global_step:0")) is np.int64
    with pytest.raises(FileNotFoundError, match="Did you mean 'dense/kernel'"):
        reader.get_tensor("dense/kernal")


def test_a_missing_shard_is_named_when_it_is_needed(prefix):
    os.remove(f"{prefix}.data-00001-of-00002")
    assert load_variable(prefix, "global_step") == 12
    with pytest.raises(ValueError, match=r"tensorflow.data-00001-of-00002' is missing"):
        load_variable(prefix, "words")


def test_each_kind_of_step_in_snappy_is_undone():
    long = bytes(range(256)) + b"!"
    steps = [b"\x08abc", b"\x0d\x03", b"\x06\x01\x00", b"\x0b\x0c\0\0\0", b"\xf4\x00\x01" + long]
    expected = b"abc" + b"abcabca" + b"aa" + b"abc" + long
    assert table.unsnap(varint(len(expected)) + b"".join(steps)) == expected
    for bad in b"\x05\x08abc", b"\x07\x08abc\x01\x04", b"\x03\x08a":
        with pytest.raises(ValueError, match="damaged"):
            table.unsnap(bad)


def test_compressed_blocks_are_read(prefix):
    literal = lambda x: varint(len(x)) + b"\xf4" + (len(x) - 1).to_bytes(2, "little") + x
    prefix.with_suffix(".index").write_bytes(table_bytes(index_of(prefix), literal))
    assert contents(prefix) == RIGHT


@pytest.mark.parametrize("name", SAMPLE)
def test_a_huge_declared_shape_is_refused_before_it_is_allocated(prefix, name):
    entry = Entry.FromString((index := index_of(prefix))[name.encode()])
    del entry.shape.dim[:1]
    entry.shape.dim.add(size=2**50)
    entry.size = 4 * 3 * 2**50
    index[name.encode()] = entry.SerializeToString()
    prefix.with_suffix(".index").write_bytes(table_bytes(index))
    with pytest.raises(ValueError, match="cut short or damaged"):
        load_variable(prefix, name)


def test_parts_that_leave_a_gap_are_refused(prefix):
    entry = Entry.FromString((index := index_of(prefix))[b"parted"])
    del entry.slices[1:]
    entry.slices.extend([entry.slices[0]] * 3)
    index[b"parted"] = entry.SerializeToString()
    prefix.with_suffix(".index").write_bytes(table_bytes(index))
    with pytest.raises(ValueError, match="do not make up the whole"):
        load_variable(prefix, "parted")


@pytest.mark.parametrize("count", [40, pytest.param(1500, marks=pytest.mark.slow)])
def test_mutated_files_are_read_correctly_or_refused(prefix, count):
    rng, files, refusals = np.random.default_rng(count), sorted(prefix.parent.iterdir()), 0
    for _ in range(count):
        file = files[rng.integers(len(files))]
        file.write_bytes(mutated(data := file.read_bytes(), rng))
        try:
            assert contents(prefix) == RIGHT
        except ValueError as error:
            assert "tensorflow.index" in str(error)
            refusals += 1
        file.write_bytes(data)
    assert refusals > count / 2


@pytest.mark.slow
def test_mutated_entries_with_good_checksums_never_crash(prefix):
    rng, index, refusals = np.random.default_rng(0), index_of(prefix), 0
    for key in list(index) * 15:
        prefix.with_suffix(".index").write_bytes(
            table_bytes(index | {key: mutated(index[key], rng)})
        )
        try:
            contents(prefix)
        except ValueError as error:
            assert "tensorflow.index" in str(error)
            refusals += 1
    assert refusals > 60


def assert_same_tensors(tf, source, theirs=None):
    theirs = str(theirs or source)
    assert list_variables(source) == tf.train.list_variables(theirs)
    ours, reader = load_checkpoint(source), tf.train.load_checkpoint(theirs)
    for name, _ in list_variables(source):
        got, expected = ours.get_tensor(name), reader.get_tensor(name)
        assert np.asarray(got).dtype == np.asarray(expected).dtype, name
        assert np.asarray(got).tolist() == np.asarray(expected).tolist(), name


@pytest.mark.oracle
def test_the_sample_is_what_tensorflow_writes(tf, tmp_path):
    write_sample(tf, tmp_path / "sample")
    assert contents(tmp_path / "sample") == RIGHT
    assert_same_tensors(tf, FIXTURES / "tensorflow")


@pytest.mark.oracle
def test_every_dtype_and_an_index_of_many_blocks_are_read(tf, tmp_path):
    names = [name for name in lowlevel.dtypes.ALL if name != "string"]
    values = {f"{n}{len(s)}": tf.cast(tf.ones(s) * 3, n) for n in names for s in [(), (0,), (2, 3)]}
    values |= {"text": tf.constant("é"), "texts": tf.constant([["a", ""]])}
    values |= {"large": tf.range(700_000), "nothing": tf.zeros((0,), "string")}
    values |= {f"{i}{'long' * 250}": tf.constant(i) for i in range(600)}
    save = lambda prefix, values: tf.raw_ops.SaveV2(
        prefix=str(prefix),
        tensor_names=list(values),
        shape_and_slices=[""] * len(values),
        tensors=list(values.values()),
    )
    save(tmp_path / "all", values)
    assert_same_tensors(tf, tmp_path / "all")
    rare = [
        "qint8",
        "quint8",
        "qint16",
        "quint16",
        "qint32",
        "float8_e5m2",
        "float8_e4m3fn",
        "int4",
    ]
    typed = lambda name: [1, 2] if name[0] == "q" else np.array([1, 2], name)
    save(tmp_path / "rare", {name: tf.constant(typed(name), name) for name in rare})
    assert contents(tmp_path / "rare") == {name: [1, 2] for name in rare}


@pytest.mark.oracle
def test_a_model_dir_with_partitioned_variables_is_read(tf, tmp_path):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        for axis in 0, 1:
            shape = [(20_000, 2), (2, 20_000)][axis]
            v1.get_variable(f"p{axis}", shape, partitioner=v1.fixed_size_partitioner(3, axis))
        v1.train.get_or_create_global_step()
        session.run(v1.global_variables_initializer())
        saver = v1.train.Saver(sharded=True)
        paths = [saver.save(session, str(tmp_path / "model.ckpt"), step) for step in (5, 10)]
    assert latest_checkpoint(tmp_path) == paths[1]
    assert_same_tensors(tf, tmp_path)
    manager = CheckpointManager(Checkpoint(), tmp_path, 2)
    manager.save()
    assert not list(tmp_path.glob("model.ckpt-5*")) and manager.checkpoints[0] == paths[1]
    assert (
        tf.train.get_checkpoint_state(str(tmp_path)).all_model_checkpoint_paths
        == manager.checkpoints
    )


def tree_of(library, value):
    module = library.Module()
    module.w, module.parts = library.Variable(value), [{"a/b.c": library.Variable([value])}]
    return module


@pytest.mark.oracle
def test_modules_have_tensorflows_keys_and_take_its_values(tf, tmp_path):
    iterator = iter(tf.data.Dataset.range(3))
    theirs = tf.train.Checkpoint(net=tree_of(tf, 2.0)).save(tmp_path / "theirs")
    ours = Checkpoint(net=(net := tree_of(lowlevel, 0.0))).save(tmp_path / "ours")
    assert list_variables(ours) == tf.train.list_variables(theirs)[1:]
    Checkpoint(net=net).restore(theirs).assert_consumed()
    assert values_of(net.variables) == [2, [2]]
    more = tf.train.Checkpoint(net=tree_of(tf, 3.0), iterator=iterator).save(tmp_path / "more")
    with pytest.raises(AssertionError, match="no object to go to: 'iterator"):
        Checkpoint(net=net).restore(more).expect_partial().assert_consumed()
    tf.saved_model.save(tree_of(tf, 4.0), str(tmp_path / "exported"))
    assert_same_tensors(tf, tmp_path / "exported", tmp_path / "exported/variables/variables")
    Checkpoint(net).restore(tmp_path / "exported").assert_consumed()
    assert values_of(net.variables) == [4, [4]]


def network(keras):
    class Net(keras.Model):
        def __init__(self):
            super().__init__()
            self.first = keras.layers.Dense(2)
            stack = [keras.layers.Dense(2), keras.layers.Dropout(0.1)]
            self.stack = keras.Sequential([*stack, keras.layers.BatchNormalization()])
            inputs = keras.Input((2,))
            steps = keras.layers.RepeatVector(2)(inputs * 2.0)
            self.graph = keras.Model(inputs, keras.layers.Dense(1)(keras.layers.GRU(2)(steps)))

        def call(self, x):
            return self.graph(self.stack(self.first(x)))

    return Net()


def train(library, net, optimizer):
    with library.GradientTape() as tape:
        outputs = net(X) ** 2
    weights = net.trainable_variables
    optimizer.apply_gradients(zip(tape.gradient(outputs, weights), weights))
    return np.asarray(outputs)


@pytest.mark.oracle
@pytest.mark.parametrize("generation", ["3", "2", "2, legacy optimizer"])
def test_training_goes_on_from_tensorflows_checkpoint(tf, keras, tmp_path, generation):
    keras = keras if generation == "3" else pytest.importorskip("tf_keras")
    family = keras.optimizers.legacy if "legacy" in generation else keras.optimizers
    theirs = {"net": network(keras), "optimizer": family.Adam(0.05)}
    train(tf, **theirs)
    path = tf.train.Checkpoint(**theirs).save(tmp_path / "ckpt")
    ours = {"net": network(highlevel), "optimizer": highlevel.optimizers.Adam()}
    status = Checkpoint(**ours).restore(path).expect_partial()
    for _ in range(3):
        np.testing.assert_allclose(train(lowlevel, **ours), train(tf, **theirs), 1e-3, 1e-6)
    # A legacy optimizer also saves its betas, which are no variables here.
    status.assert_existing_objects_matched() if "legacy" in generation else status.assert_consumed()
