import gzip
import tempfile
import zlib
from pathlib import Path

import numpy as np
import pytest
from support.tf_parity import assert_same, covers, parity_test

from highlevel.compat import tf as ours

TABLE = b'n,x,wide,word,none\r\n1,.5,3000000000,"a,""b""\nc",\r\n2,NA,1,\xc3\xa9,\r\n,1e3,2,,\r\n'


def feature(tf, kind, *values):
    lists = {"bytes": tf.train.BytesList, "float": tf.train.FloatList, "int64": tf.train.Int64List}
    return tf.train.Feature(**{f"{kind}_list": lists[kind](value=values)})


def features(tf, n):
    found = {"id": feature(tf, "int64", -n), "steps": feature(tf, "float", *range(2 * n))}
    if n:
        found |= {"words": feature(tf, "bytes", *[b"a\0"] * n), "tags": feature(tf, "int64", n, 5)}
    return tf.train.Features(feature=found)


def examples(tf, counts=(2, 0, 1)):
    return [tf.train.Example(features=features(tf, n)).SerializeToString() for n in counts]


def description(tf):
    return {
        "id": tf.io.FixedLenFeature([], tf.int64),
        "absent": tf.io.FixedLenFeature([2], tf.string, ["x", ""]),
        "steps": tf.io.FixedLenSequenceFeature([2], tf.float32, True, -1.0),
        "words": tf.io.VarLenFeature(tf.string),
        "rows": tf.io.RaggedFeature(tf.int64, value_key="tags"),
    }


def sequence(tf):
    steps = lambda *rows: tf.train.FeatureList(feature=[feature(tf, "int64", *x) for x in rows])
    lists = {"even": steps([1, 2], [3, 4]), "odd": steps([1], [], [2, 3]), "rows": steps([], [4])}
    message = tf.train.SequenceExample(
        context=features(tf, 1), feature_lists=tf.train.FeatureLists(feature_list=lists)
    )
    wanted = {
        "even": tf.io.FixedLenSequenceFeature([2], tf.int64),
        "absent": tf.io.FixedLenSequenceFeature([], tf.string, allow_missing=True),
        "odd": tf.io.VarLenFeature(tf.int64),
        "rows": tf.io.RaggedFeature(tf.int64),
    }
    context = {key: x for key, x in description(tf).items() if key != "steps"}
    return tf.io.parse_single_sequence_example(message.SerializeToString(), context, wanted)


def sparse(tf):
    return tf.SparseTensor([[1, 2], [0, 1], [1, 0]], [1.0, 2.0, 3.0], [3, 4])


def sparse_gradient(tf):
    with tf.GradientTape() as tape:
        tape.watch(values := tf.constant([1.0, 2.0, 3.0]))
        loss = tf.sparse.to_dense(tf.sparse.reorder(sparse(tf).with_values(values))) ** 2
    return tf.convert_to_tensor(tape.gradient(loss, values))


def parsed(tf):
    records = tf.data.Dataset.from_tensor_slices(examples(tf))
    return records.map(lambda x: tf.io.parse_single_example(x, description(tf)))


def on_files(case, *contents):
    """Return a case that also takes the paths of new files with these contents."""

    def run(tf):
        with tempfile.TemporaryDirectory() as folder:
            paths = [f"{folder}/{i}.data" for i in range(len(contents))]
            for path, data in zip(paths, contents):
                Path(path).write_bytes(data)
            return list(case(tf, paths))

    return run


TENSORS = [np.float32(2), np.eye(2, dtype="int8"), np.zeros((0, 2)), [True], [[b"a\0", b""]], b"x"]

test_ops_match_tensorflow = parity_test(
    {
        "io.parse_example io.FixedLenFeature io.FixedLenSequenceFeature io.VarLenFeature "
        "io.RaggedFeature": lambda tf: tf.io.parse_example(examples(tf), description(tf)),
        "io.parse_single_example train.Example train.Features train.Feature train.BytesList "
        "train.FloatList train.Int64List": lambda tf: [
            tf.io.parse_single_example(x, description(tf)) for x in examples(tf)
        ],
        "io.parse_single_sequence_example train.SequenceExample train.FeatureList "
        "train.FeatureLists": sequence,
        "io.serialize_tensor": lambda tf: [tf.io.serialize_tensor(x) for x in TENSORS],
        "io.parse_tensor": lambda tf: [
            tf.io.parse_tensor(tf.io.serialize_tensor(x), tf.constant(x).dtype) for x in TENSORS
        ],
        "io.decode_csv": lambda tf: tf.io.decode_csv(
            [[' 1,"a,""b",2.5'], ["2,,?"]], [tf.constant([], tf.int64), "none", [7.0]], na_value="?"
        ),
        "io.decode_csv: options": lambda tf: tf.io.decode_csv(
            '1;"a";3;4', [[""], [0]], ";", use_quote_delim=False, select_cols=[1, 2]
        ),
        "io.decode_raw": lambda tf: [
            tf.io.decode_raw([b"\1\0\2\0", b"abcd"], tf.int16),
            tf.io.decode_raw(b"\1\0\2\0", tf.uint16, little_endian=False),
            tf.io.decode_raw([b"a", b"abcde"], tf.uint8, fixed_length=4),
        ],
        "io.encode_base64": lambda tf: [
            tf.io.encode_base64([b"\xfb\xff", b""], x) for x in (False, True)
        ],
        "io.decode_base64": lambda tf: tf.io.decode_base64(["-_8", "-_8=", ""]),
        "sparse.reorder SparseTensor sparse.SparseTensor": lambda tf: tf.sparse.reorder(sparse(tf)),
        "sparse.to_dense": lambda tf: tf.sparse.to_dense(tf.sparse.reorder(sparse(tf)), -1),
        "sparse.to_dense: text": lambda tf: tf.sparse.to_dense(
            tf.io.parse_example(examples(tf), description(tf))["words"]
        ),
        "sparse.to_dense: gradient": sparse_gradient,
        "sparse.from_dense": lambda tf: [
            tf.sparse.from_dense(x) for x in ([[0, 2], [3, 0]], ["", "a"], [0.0])
        ],
    },
    compiled=True,
)

test_sources_match_tensorflow = parity_test(
    {
        "train.Example: as text": lambda tf: str(
            tf.train.Example(features=features(tf, 0)).features.feature["id"]
        ),
        "SparseTensor: batch": lambda tf: list(parsed(tf).map(lambda x: x["words"]).batch(2)),
        "SparseTensor: unbatch": lambda tf: list(
            tf.data.Dataset.from_tensor_slices(tf.sparse.reorder(sparse(tf))).batch(2).unbatch()
        ),
        "SparseTensorSpec": lambda tf: (
            parsed(tf).batch(2).element_spec["words"]
            == tf.SparseTensorSpec([None, None], tf.string)
        ),
        "data.TextLineDataset": on_files(
            lambda tf, paths: tf.data.TextLineDataset(paths), b"a\r\n\nb\rc\0\n\xff", b"", b"d\n"
        ),
        "data.TextLineDataset: in turns": on_files(
            lambda tf, paths: tf.data.TextLineDataset(paths, "ZLIB", num_parallel_reads=2),
            *map(zlib.compress, [b"a\nb\nc", b"d", b"e\nf"]),
        ),
        "data.TextLineDataset: of a dataset": on_files(
            lambda tf, paths: tf.data.TextLineDataset(
                tf.data.Dataset.list_files(paths, False), "GZIP"
            ),
            gzip.compress(b"a\nb") + gzip.compress(b"c\n"),
            gzip.compress(b"d"),
        ),
        "data.TextLineDataset: interleaved": on_files(
            lambda tf, paths: tf.data.Dataset.from_tensor_slices(paths).interleave(
                tf.data.TextLineDataset, 2
            ),
            b"a\nb",
            b"c\nd",
        ),
        "data.FixedLengthRecordDataset": on_files(
            lambda tf, paths: tf.data.FixedLengthRecordDataset(paths, 2, 1, 3),
            b"Hab\0\0FFF",
            b"HFFF",
        ),
        "data.experimental.CsvDataset": on_files(
            lambda tf, paths: tf.data.experimental.CsvDataset(
                paths,
                [-1, [9.0], tf.int64, "?"],
                header=True,
                na_value="NA",
                select_cols=[0, 1, 2, 3],
            ),
            TABLE,
            TABLE,
        ),
        "data.experimental.CsvDataset: excluded": on_files(
            lambda tf, paths: tf.data.experimental.CsvDataset(paths, [tf.string], exclude_cols=[0]),
            b"1,a\r2,b",
        ),
        "data.experimental.make_csv_dataset": on_files(
            lambda tf, paths: tf.data.experimental.make_csv_dataset(
                paths, 4, label_name="n", na_value="NA", num_epochs=1, shuffle=False
            ),
            TABLE,
            TABLE,
        ),
        "data.experimental.make_csv_dataset: endless": on_files(
            lambda tf, paths: tf.data.experimental.make_csv_dataset(
                paths,
                2,
                ["a", "b", "c"],
                [tf.float64, ""],
                select_columns=["c", 0],
                header=False,
                shuffle=False,
                compression_type="GZIP",
                ignore_errors=True,
            ).take(3),
            gzip.compress(b"1,2,3\nx,2,3\n4,5,6\n7,8,\n"),
        ),
        "io.read_file io.write_file io.matching_files": on_files(
            lambda tf, paths: [
                tf.io.write_file(paths[0] + "s/new/file", b"b\0") and None,
                tf.io.read_file(paths[0] + "s/new/file"),
                tf.io.read_file(paths[0]),
                tf.io.matching_files(paths[0] + "*") == [paths[0], paths[0] + "s"],
            ],
            b"a\r\n\0",
        ),
    }
)


@covers("io.TFRecordWriter io.TFRecordOptions data.TFRecordDataset")
@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
def test_records_pass_to_and_from_tensorflow(compression, tf, tmp_path):
    for writing, reading in [(tf, ours), (ours, tf)]:
        path, options = str(tmp_path / "a.tfrecord"), writing.io.TFRecordOptions(compression)
        records = [*examples(writing), b"", bytes(200_000)]
        with writing.io.TFRecordWriter(path, options) as writer:
            for record in records:
                writer.write(record)
                writer.flush()
        found = reading.data.TFRecordDataset(path, compression)
        assert list(found.as_numpy_iterator()) == records
        assert reading.train.Example.FromString(records[0]).features == features(reading, 2)


@pytest.mark.oracle
def test_a_tensor_proto_with_listed_values_is_parsed(tf):
    data = tf.make_tensor_proto(7, tf.int16, [2, 2]).SerializeToString()
    assert_same(ours.io.parse_tensor(data, ours.int16), tf.io.parse_tensor(data, tf.int16))


def tour_of_gfile(tf, top):
    gfile, seen = tf.io.gfile, []
    at = lambda *parts: gfile.join(top, *parts)
    gfile.makedirs(at("a", "b"))
    gfile.mkdir(at("c"))
    with gfile.GFile(at("a", "one"), "w") as file:
        file.write("é\r\nsecond\n")
        file.write(b"third")
    with gfile.GFile(at("a", "one")) as file:
        seen += [file.readline(), file.tell(), file.read(3), list(file), file.size()]
    gfile.copy(at("a", "one"), at("two"))
    with pytest.raises(tf.errors.AlreadyExistsError):
        gfile.copy(at("a", "one"), at("two"))
    gfile.rename(at("two"), at("a", "b", "three"))
    seen += [gfile.GFile(at("a", "b", "three"), "rb").readlines(), sorted(gfile.listdir(at("a")))]
    seen += [gfile.stat(at("a", "one")).length, gfile.stat(at("a")).is_directory]
    seen += [sorted(x.removeprefix(top) for x in gfile.glob(at("a", "*")))]
    seen += [[(x.removeprefix(top), *rest) for x, *rest in gfile.walk(at("a"), topdown=False)]]
    gfile.remove(at("a", "one"))
    gfile.rmtree(at("a", "b"))
    with pytest.raises(tf.errors.NotFoundError):
        gfile.remove(at("a", "one"))
    return seen + [(gfile.exists(at(x)), gfile.isdir(at(x))) for x in ("c", "two", "a/b")]


@covers(" ".join(f"io.gfile.{name}" for name in ours.io.gfile.__all__))
def test_gfile_does_what_tensorflows_does(tf, tmp_path):
    expected = tour_of_gfile(tf, str(tmp_path / "theirs"))
    assert tour_of_gfile(ours, str(tmp_path / "ours")) == expected


def test_remote_paths_behave_as_local_ones(tmp_path):
    top = f"memory://{tmp_path.name}"
    assert tour_of_gfile(ours, top) == tour_of_gfile(ours, str(tmp_path))
    ours.io.write_file(f"{top}/d/lines.gz", gzip.compress(b"a\nb"))
    lines = ours.data.TextLineDataset(ours.data.Dataset.list_files(f"{top}/d/*"), "GZIP")
    assert list(lines.as_numpy_iterator()) == [b"a", b"b"]
    ours.io.gfile.rmtree(top)


@covers(
    "train.Checkpoint train.CheckpointManager train.latest_checkpoint train.list_variables "
    "train.load_checkpoint train.load_variable"
)
def test_checkpoints_are_kept_and_restored_as_in_tensorflow(tf, tmp_path):
    def lesson(tf, folder):
        state = tf.train.Checkpoint(x=(x := tf.Variable([1.0])))
        manager = tf.train.CheckpointManager(state, folder, max_to_keep=2)
        for _ in range(3):
            x.assign_add([1.0])
            manager.save()
        x.assign([0.0])
        state.restore(latest := tf.train.latest_checkpoint(folder))
        ((key, shape),) = [pair for pair in tf.train.list_variables(latest) if pair[0][0] == "x"]
        values = (
            tf.train.load_variable(latest, key),
            tf.train.load_checkpoint(latest).get_tensor(key),
        )
        return [Path(path).name for path in manager.checkpoints], x.numpy(), shape, values

    assert_same(lesson(ours, str(tmp_path / "ours")), lesson(tf, str(tmp_path / "theirs")))
