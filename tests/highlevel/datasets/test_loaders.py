import hashlib
import importlib
import io
import pickle
import tarfile

import numpy as np
import pytest
from support import loopback

import highlevel
from highlevel import datasets
from highlevel.datasets.pickles import unpickle

server = loopback.server


def npz(**arrays):
    np.savez(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


def texts(count):
    generator = np.random.default_rng(count)
    return np.array([generator.integers(1, 30, 1 + i % 9).tolist() for i in range(count)], object)


def cifar(folder, names, rows):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for number, name in enumerate(names):
            batch = {b"data": np.tile((np.arange(3072) // 13 + number).astype("uint8"), (rows, 1))}
            for key, count in [(b"labels", 10), (b"fine_labels", 100), (b"coarse_labels", 20)]:
                batch[key] = [(i + 30 + number) % count for i in range(rows)]
            info, content = tarfile.TarInfo(f"{folder}/{name}"), pickle.dumps(batch, 4)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


BATCHES = [*(f"data_batch_{n}" for n in range(1, 6)), "test_batch"]
TABLE = {"x": np.arange(1400, dtype="float32").reshape(700, 2), "y": np.arange(700.0)}
REVIEWS = {"x_train": texts(30), "x_test": texts(20)}
FILES = {
    "imdb": lambda rows: npz(**REVIEWS, y_train=np.arange(30), y_test=np.arange(20)),
    "reuters": lambda rows: npz(x=texts(40), y=np.arange(40)),
    "boston_housing": lambda rows: npz(**TABLE),
    "california_housing": lambda rows: npz(**TABLE),
    "cifar10": lambda rows: cifar("cifar-10-batches-py", BATCHES, rows),
    "cifar100": lambda rows: cifar("cifar-100-python", ["train", "test"], 3),
}


@pytest.fixture
def serve(server, monkeypatch):
    def serve(name, rows=2):
        file = f"cifar-{name[5:]}-python.tar.gz" if "cifar" in name else f"{name}.npz"
        content = server.files[file] = FILES[name](rows)
        module = getattr(datasets, name)
        monkeypatch.setattr(module, "_SHA256", hashlib.sha256(content).hexdigest())
        return module

    return serve


def test_reviews_are_marked_shifted_and_limited(serve):
    (x, y), _ = serve("imdb").load_data(num_words=20, maxlen=6)
    assert sorted(y) == [i for i in range(30) if i % 9 < 4]
    for text, number in zip(x, y):
        assert text == [1, *(w + 3 if w < 17 else 2 for w in REVIEWS["x_train"][number])]
    assert datasets.imdb.load_data(nb_words=20, maxlen=6)[0][0].tolist() == x.tolist()


def test_cifar_follows_the_data_format(serve):
    (x, y), (x_test, _) = serve("cifar10").load_data()
    assert (x.shape, y.shape, x_test.shape) == ((10, 32, 32, 3), (10, 1), (2, 32, 32, 3))
    assert x[0, 0, 0].tolist() == [0, 1024 // 13, 2048 // 13]
    highlevel.config.set_image_data_format("channels_first")
    try:
        np.testing.assert_array_equal(datasets.cifar10.load_data()[0][0], x.transpose(0, 3, 1, 2))
    finally:
        highlevel.config.set_image_data_format("channels_last")


@pytest.mark.parametrize("name", ["imdb", "reuters"])
def test_the_word_index_is_a_dict(name, server, monkeypatch):
    content = server.files[f"{name}_word_index.json"] = b'{"the": 1}'
    monkeypatch.setattr(getattr(datasets, name), "_INDEX_MD5", hashlib.md5(content).hexdigest())
    assert getattr(datasets, name).get_word_index() == {"the": 1}


@pytest.mark.parametrize(
    ("name", "bad"),
    [
        ("imdb", {"maxlen": 1}),
        ("boston_housing", {"test_split": 20}),
        ("california_housing", {"version": "tiny"}),
        ("cifar100", {"label_mode": "rough"}),
    ],
)
def test_bad_arguments_are_named(name, bad, serve):
    with pytest.raises(ValueError, match=next(iter(bad))):
        serve(name).load_data(**bad)


def test_a_pickle_may_name_nothing_but_array_pieces():
    with pytest.raises(pickle.UnpicklingError, match=r"builtins\.len"):
        unpickle(io.BytesIO(pickle.dumps(len)))


def test_an_array_as_python_2_pickled_it_is_read():
    content = (
        b"\x80\x02cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R"
        b"(K\x01K\x02\x85cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R"
        b"(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb\x89U\x02\x07\xfftb."
    )
    assert unpickle(io.BytesIO(content)).tolist() == [7, 255]


TEXT_OPTIONS = [
    {},
    {"num_words": 20, "skip_top": 6, "maxlen": 7, "seed": 1},
    {"num_words": 15, "oov_char": None, "start_char": None},
    {"index_from": 0, "start_char": None, "oov_char": 0},
]
OPTIONS = {
    "imdb": TEXT_OPTIONS,
    "reuters": [*TEXT_OPTIONS, {"test_split": 0.35}],
    "boston_housing": [{}, {"test_split": 0, "seed": 2}],
    "california_housing": [{}, {"version": "small", "test_split": 0.3, "seed": 2}],
    "cifar10": [{}],
    "cifar100": [{}, {"label_mode": "coarse"}],
}


@pytest.mark.oracle
@pytest.mark.parametrize("name", OPTIONS)
def test_keras_gets_the_same_arrays_from_the_same_cache(name, keras, serve, server, monkeypatch):
    published_hash = getattr(datasets, name)._SHA256
    ours, theirs = serve(name, 10_000), importlib.import_module(f"keras.src.datasets.{name}")

    def get_file(*args, origin, file_hash, **kwargs):
        assert (origin.rpartition("/")[2], file_hash) == (*server.files, published_hash)
        root = highlevel.downloads.cache_folders("")[0]
        return keras.utils.get_file(*args, origin=server.url, cache_dir=str(root), **kwargs)

    monkeypatch.setattr(theirs, "get_file", get_file)
    for options in OPTIONS[name]:
        found, expected = ours.load_data(**options), theirs.load_data(**options)
        for a, b in zip(sum(found, ()), sum(expected, ()), strict=True):
            assert a.dtype == b.dtype and np.array_equal(a, b), options
    assert len(server.requests) == 1


@pytest.mark.oracle
def test_the_topics_are_kerass(keras):
    assert datasets.reuters.get_label_names() == keras.datasets.reuters.get_label_names()
