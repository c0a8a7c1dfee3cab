import gzip
import struct
import tracemalloc

import numpy as np
import pytest

import lowlevel
from highlevel import data
from highlevel.compat import tf
from highlevel.data import streams
from highlevel.protos import masked_crc

PACKINGS = {"": bytes, "GZIP": gzip.compress}


@pytest.fixture
def file(tmp_path):
    def write(contents, name="file"):
        (tmp_path / name).write_bytes(contents)
        return tmp_path / name

    return write


def sealed(part):
    return part + struct.pack("<I", masked_crc(part))


def framed(*records):
    return b"".join(sealed(struct.pack("<Q", len(x))) + sealed(x) for x in records)


def listed(dataset):
    return list(dataset.as_numpy_iterator())


SOURCES = {
    "lines": (b"a\r\nb\n\nc\nd", data.TextLineDataset),
    "records": (framed(b"a", b"", b"c", b"d", b"e"), data.TFRecordDataset),
    "fixed": (b"HaabbccddeeFFF", lambda x, z: data.FixedLengthRecordDataset(x, 2, 1, 3, None, z)),
    "csv": (
        b'\xef\xbb\xbfh\na\r"b\nb"\nc\n\ne',
        lambda x, z: data.CsvDataset(x, [""], z, header=True),
    ),
}


@pytest.mark.parametrize("kind", SOURCES)
@pytest.mark.parametrize("packing", ["", "GZIP"])
def test_a_source_resumes_at_every_place(kind, packing, file, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_SIZE", 2)
    contents, source = SOURCES[kind]
    path = file(PACKINGS[packing](contents))
    for paths in [path, path], data.Dataset.from_tensors(str(path)).repeat(2):
        expected, first = listed(source(paths, packing)), source(paths, packing).as_numpy_iterator()
        assert len(expected) == 10
        for done in range(11):
            second = source(paths, packing).as_numpy_iterator()
            second.set_state(first.get_state())
            assert list(second) == expected[done:]
            next(first, None)


def test_a_large_file_streams_in_bounded_memory(file):
    path = file(gzip.compress(b"x" * 2**18 + b"\n") * 256)
    tracemalloc.start()
    count = sum(1 for _ in data.TextLineDataset(path, "GZIP"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 256
    assert peak < 2**24


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        (framed(b"second")[:5], "cut off"),
        (framed(b"second")[:-1], "cut off"),
        (framed(b"second").replace(b"sec", b"SEC"), "data fails the checksum"),
        (b"\7" + framed(b"second")[1:], "length fails the checksum"),
        (sealed(struct.pack("<Q", 2**40)), "2,147,483,647 bytes at most"),
        (sealed(struct.pack("<Q", 2**30)), "cut off after 0"),
    ],
)
def test_a_bad_record_is_named_and_costs_only_the_rest_of_its_file(rest, message, file):
    paths = [file(framed(b"first") + rest, "bad"), file(framed(b"next"))]
    with pytest.raises(ValueError, match=f"record 2 of '.*bad'.*{message}"):
        listed(data.TFRecordDataset(paths))
    assert listed(data.TFRecordDataset(paths).ignore_errors()) == [b"first", b"next"]


@pytest.mark.parametrize(
    ("contents", "source", "message"),
    [
        (gzip.compress(framed(b"a")), data.TFRecordDataset, 'compression_type="GZIP"'),
        (gzip.compress(b"a"), data.TextLineDataset, 'compression_type="GZIP"'),
        (gzip.compress(b"a\n")[:-2], lambda x: data.TextLineDataset(x, "GZIP"), "line 2 .*cut off"),
        (b"plain", lambda x: data.TextLineDataset(x, "ZLIB"), "`compression_type` is wrong"),
        (b"", lambda x: data.TextLineDataset(x, "zip"), "must be"),
        ("a".encode("utf-16"), data.TextLineDataset, "UTF-16"),
        (b"a\n" + b"b" * 101, data.TextLineDataset, "line 2 .*100 bytes at most"),
        (b"aab", lambda x: data.FixedLengthRecordDataset(x, 2), "record 2 .*cut off"),
        (b"1\nx\n", lambda x: data.CsvDataset(x, [0]), "line 2 .*'x', is not a valid int32"),
        (b"1,\n", lambda x: data.CsvDataset(x, [0, np.int32]), "field 1 is missing"),
        (b"1;2\n", lambda x: data.CsvDataset(x, [0, 0]), "expected 2 fields, but it has 1"),
        (b'a\n"b', lambda x: data.CsvDataset(x, [""]), "line 2 .*Quotes must come in pairs"),
        (b"a,b\n1\n", lambda x: data.make_csv_dataset(x, 1), "line 2 of '.*file' has 1"),
        (b"a,a\n1,2\n", lambda x: data.make_csv_dataset(x, 1), "must all differ"),
        (b"a\n1\n", lambda x: data.make_csv_dataset(x, 1, label_name="b"), "not among"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(contents, source, message, file, monkeypatch):
    monkeypatch.setattr(streams, "MAX_LINE_BYTES", 100)
    with pytest.raises(ValueError, match=message):
        listed(source(file(contents)))


def test_a_missing_file_is_named(tmp_path):
    for read in tf.io.read_file, lambda path: listed(data.TextLineDataset(path)):
        with pytest.raises(FileNotFoundError, match="absent"):
            read(tmp_path / "absent")


def test_a_spreadsheets_mark_and_empty_lines_are_passed_over(file):
    path = file(b"\xef\xbb\xbfa,b\r\n\r\n1,x\r\n \r\n")
    (batch,) = listed(data.make_csv_dataset(path, 5, num_epochs=1))
    assert {key: x.tolist() for key, x in batch.items()} == {"a": [1], "b": [b"x"]}


def test_csv_columns_keep_their_order_in_a_map(file):
    batches = data.make_csv_dataset(file(b"z,a,m\n1,2,3\n"), 1, num_epochs=1)
    (packed,) = listed(batches.map(lambda row: tf.stack(list(row.values()), 1)))
    assert packed.tolist() == [[1, 2, 3]]


def test_shuffled_csv_batches_resume(file):
    path = file(b"a,b\n" + b"".join(b"%d,x\n" % i for i in range(20)))
    make = lambda: data.make_csv_dataset(path, 4, None, None, "a", num_epochs=2, shuffle_seed=1)
    first, second = iter(make()), iter(make())
    seen = next(first)[1].numpy().tolist()
    second.set_state(first.get_state())
    rest = [[n for _, labels in x for n in labels.numpy().tolist()] for x in (first, second)]
    assert rest[0] == rest[1]
    assert sorted(seen + rest[0]) == sorted([*range(20)] * 2)


def test_a_copy_onto_itself_loses_nothing(file):
    path = file(b"kept")
    tf.io.gfile.copy(path, f"{path.parent}/./file", overwrite=True)
    assert path.read_bytes() == b"kept"


@pytest.mark.parametrize(
    ("feature", "message"),
    [
        ({"other": tf.io.FixedLenFeature([], "int64")}, "'other': it is missing"),
        ({"n": tf.io.FixedLenFeature([], "int64")}, "'n': its 2 values"),
        ({"n": tf.io.VarLenFeature("float32")}, "holds a `int64_list`"),
        ({"n": tf.io.FixedLenSequenceFeature([3], "int64", True)}, "do not divide"),
    ],
)
def test_a_feature_that_does_not_fit_is_named(feature, message):
    example = tf.train.Example(features={"feature": {"n": {"int64_list": {"value": [1, 2]}}}})
    with pytest.raises(ValueError, match=message):
        tf.io.parse_single_example(example.SerializeToString(), feature)
    with pytest.raises(ValueError, match="not a serialized Example"):
        tf.io.parse_single_example(b"\xff", feature)


def test_a_sparse_tensor_passes_through_jit(engine):
    doubled = lowlevel.jit(lambda x: (x.with_values(2 * x.values), x.to_dense() + 1))
    sparse, dense = doubled(lowlevel.SparseTensor([[1]], [3.0], [2]))
    assert (sparse.to_dense().numpy().tolist(), dense.numpy().tolist()) == ([0, 6], [1, 4])


@pytest.mark.parametrize(
    ("indices", "message"),
    [([[0], [2]], "outside"), ([[1], [1]], "more than one"), ([[0]], "a row for each")],
)
def test_bad_sparse_positions_are_refused(indices, message):
    with pytest.raises(ValueError, match=message):
        lowlevel.SparseTensor(indices, [1, 2], [2]).to_dense()


def test_sparse_elements_in_a_shuffle_buffer_resume():
    rows = data.Dataset.from_tensor_slices(tf.sparse.from_dense(np.eye(4))).shuffle(4, seed=0)
    first, second = iter(rows), iter(rows)
    next(first)
    second.set_state(first.get_state())
    assert list(map(repr, second)) == list(map(repr, first))
