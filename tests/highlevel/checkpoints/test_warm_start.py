import h5py
import numpy as np
import pytest
from support.checkpoints import values_of

import highlevel
from highlevel import layers
from highlevel.checkpoints import native
from highlevel.saving import Checkpoint, VocabInfo, load_checkpoint, warm_start
from lowlevel import Module, Variable

OLD, NEW = ["apple", "pear", "plum", "é"], ["é", "fig", "apple"]
TABLE = np.arange(1, 9, dtype="float32").reshape(4, 2)
REMAPPED = [[7, 8], [0, 0], [1, 2], [0, 0]]


def model_with(outputs, head="head"):
    stack = [layers.Dense(3, name="body"), layers.BatchNormalization(name="norm")]
    model = highlevel.Sequential([highlevel.Input((2,)), *stack, layers.Dense(outputs, name=head)])
    model.set_weights([np.random.rand(*weight.shape) for weight in model.weights])
    return model


def saved_as(kind, model, folder):
    if kind == "checkpoint":
        return Checkpoint(model=model).save(folder / "ckpt")
    path = folder / f"m.{kind}"
    if kind.startswith("weights"):
        model.save_weights(path, max_shard_size=1e-7 if kind.endswith("json") else None)
    else:
        model.save(path)
    return path


@pytest.fixture
def table(tmp_path):
    native.write(str(tmp_path / "old"), {"table": TABLE})
    return tmp_path / "old"


@pytest.mark.parametrize("kind", ["checkpoint", "keras", "weights.h5", "weights.json", "h5"])
def test_weights_are_found_by_name_in_every_format(tmp_path, kind):
    old, new = model_with(2), model_with(5)
    head, path = values_of(new.weights[6:]), saved_as(kind, old, tmp_path)
    warm_start(path, [".*/body/", ".*/norm/"], model=new)
    assert values_of(new.weights) == values_of(old.weights[:6]) + head
    reader = load_checkpoint(path)
    stored = values_of(map(reader.get_tensor, reader.get_variable_to_shape_map()))
    assert all(weight in stored for weight in values_of(old.weights))


def test_one_pattern_takes_only_trainable_variables(tmp_path):
    old, new = model_with(2), model_with(2)
    means = values_of(new.non_trainable_weights)
    warm_start(saved_as("checkpoint", old, tmp_path), model=new)
    assert values_of(new.trainable_weights) == values_of(old.trainable_weights)
    assert values_of(new.non_trainable_weights) == means


def test_a_renamed_weight_is_given_its_old_name(tmp_path):
    old, new = model_with(2), model_with(2, head="top")
    path, before = saved_as("checkpoint", old, tmp_path), values_of(new.weights)
    with pytest.raises(ValueError, match="top/kernel' is not found"):
        warm_start(path, new)
    assert values_of(new.weights) == before
    renames = {new.weights[6].path: old.weights[6].path, new.weights[7].path: "model/layers/2/bias"}
    warm_start(path, new, var_name_to_prev_var_name=renames)
    assert values_of(new.weights) == values_of(old.weights)


def test_a_module_a_list_and_a_dict_can_be_filled(table):
    zeros = lambda name: Variable(np.zeros_like(TABLE), name=name)
    (module := Module()).w, listed, keyed = zeros("table"), zeros("table:0"), zeros("other")
    for target in module, [listed], {"table": keyed}:
        warm_start(table, target)
    assert values_of([module.w, listed, keyed]) == [TABLE.tolist()] * 3


def test_mistakes_are_named(tmp_path, table):
    w, twins = Variable(np.zeros((2, 2), "float32"), name="table"), [Variable(1.0), Variable(2.0)]
    both = Checkpoint(twins=twins).save(tmp_path / "twins")
    for message, arguments in {
        r"shape \(2, 2\).*shape \(4, 2\)": (table, [w]),
        "'tabel', which is not among": (table, [w], None, {"tabel": "table"}),
        "`model=`": (table,),
        "no weights yet": (table, layers.Dense(1)),
        "Several variables": (table, twins),
        "may be any of": (both, twins[:1]),
    }.items():
        with pytest.raises(ValueError, match=message):
            warm_start(*arguments)
    with pytest.raises(ValueError, match="not a regular expression"):
        warm_start(table, "*", model=[w])
    with pytest.warns(UserWarning, match="No variable matches 'able'"):
        warm_start(table, "able", model=[w])


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_rows_follow_their_tokens(tmp_path, table, encoding, newline):
    (tmp_path / "old.txt").write_bytes((newline.join(OLD) + newline * 3).encode(encoding))
    w = Variable(np.ones((4, 2), "float32"), name="table")
    warm_start(table, None, {"table": VocabInfo(NEW, 3, 1, tmp_path / "old.txt")}, model=[w])
    assert w.numpy().tolist() == REMAPPED


@pytest.mark.parametrize(
    ("info", "message"),
    [
        (VocabInfo(NEW, 3, 0, OLD), r"ask for 3 \+ 0"),
        (VocabInfo(NEW, 4, 0, OLD), "`new_vocab` has 3 tokens"),
        (VocabInfo(NEW, 3, 1, ["x", *OLD]), "`old_vocab` has 5 tokens"),
        (VocabInfo(NEW, 3, 1, ["fig", "fig"]), "twice, on lines 1 and 2"),
        (VocabInfo(NEW, 3, 1, OLD, axis=2), "`axis`"),
    ],
)
def test_a_vocabulary_that_does_not_fit_is_refused(table, info, message):
    with pytest.raises(ValueError, match=message):
        warm_start(table, [Variable(TABLE, name="table")], {"table": info})


@pytest.mark.oracle
@pytest.mark.parametrize(
    ("shape", "settings"),
    [
        ((5, 2), {"new_vocab_size": 3, "num_oov_buckets": 2}),
        ((2, 2), {"new_vocab_size": 2, "num_oov_buckets": 0}),
        ((4, 2), {"new_vocab_size": 3, "num_oov_buckets": 1, "old_vocab_size": 2}),
        ((2, 4), {"new_vocab_size": 3, "num_oov_buckets": 1, "axis": 1}),
    ],
)
@pytest.mark.parametrize("backup", [None, -1.0])
def test_warm_start_agrees_with_tensorflows(tf, tmp_path, shape, settings, backup):
    v1, prefix = tf.compat.v1, str(tmp_path / "model.ckpt")
    files = {"old_vocab": str(tmp_path / "old.txt"), "new_vocab": str(tmp_path / "new.txt")}
    for path, tokens in zip(files.values(), (OLD, NEW)):
        with open(path, "w", encoding="utf-8") as file:
            file.write("\n".join(tokens))
    with tf.Graph().as_default(), v1.Session() as session:
        v1.Variable(TABLE.T if "axis" in settings else TABLE, name="old/table")
        for name in "in/w", "in/frozen", "out/w":
            v1.Variable(TABLE, name=name)
        session.run(v1.global_variables_initializer())
        v1.train.Saver().save(session, prefix)
    starts = {"in/table": np.ones(shape, "float32")}
    starts |= dict.fromkeys(["in/w", "in/frozen", "out/w"], np.ones_like(TABLE))
    make = lambda cls: [cls(x, trainable="frozen" not in n, name=n) for n, x in starts.items()]
    arguments = lambda info, constant: (
        str(tmp_path),
        "in/",
        {"in/table": info(**files, **settings, backup_initializer=backup and constant(backup))},
        {"in/table": "old/table"},
    )
    with tf.Graph().as_default(), v1.Session() as session:
        theirs = make(v1.Variable)
        v1.train.warm_start(
            *arguments(v1.train.VocabInfo, lambda x: lambda shape: tf.fill(shape, x))
        )
        session.run(v1.global_variables_initializer())
        expected = session.run(theirs)
    warm_start(
        *arguments(VocabInfo, highlevel.initializers.Constant), model=(ours := make(Variable))
    )
    assert values_of(ours) == values_of(expected)


def saved_with_names(model, path, rename):
    """Save a legacy file, and give the weights the names that Keras 2 might have given them."""
    model.save(path)
    with h5py.File(path, "r+") as file:
        for layer in model.layers:
            group = file["model_weights"][layer.name]
            names = [rename(layer, weight) for weight in layer.weights]
            for old, new in zip(group.attrs["weight_names"], names):
                group.move(old, new)
            group.attrs["weight_names"] = np.array(names, "S")
    return path


@pytest.mark.parametrize("cell", ["", "gru_cell_7/"])
def test_keras_2s_numbered_scopes_and_cells_are_matched_by_layer(cell, tmp_path):
    def make():
        stack = [layers.GRU(2, name="gru"), *(layers.Dense(2, name=x) for x in ("fc", "fc_1"))]
        return highlevel.Sequential([highlevel.Input((3, 2)), *stack])

    scopes, old, new = {"gru": f"gru_3/{cell}", "fc": "fc_1/", "fc_1": "fc_1_1/"}, make(), make()
    rename = lambda layer, weight: f"{scopes[layer.name]}{weight.name}:0"
    warm_start(saved_with_names(old, tmp_path / "m.h5", rename), new)
    np.testing.assert_equal(new.get_weights(), old.get_weights())
