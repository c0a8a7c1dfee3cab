import gzip
import hashlib
import io

import numpy as np
import pytest
from support import loopback

from highlevel import downloads
from highlevel.datasets import fashion_mnist, mnist, sources

server = loopback.server

DEBIAN = sources.SYSTEM_FOLDER
IMAGES = np.arange(3 * 28 * 28).reshape(3, 28, 28).astype("uint8")
LABELS = np.array([7, 0, 9], "uint8")


def idx(array, level=9):
    header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
    return gzip.compress(header + array.tobytes(), level)


@pytest.fixture(autouse=True)
def stand_ins(server, monkeypatch):
    """Small stand-ins for the real files on a loopback server, an empty cache, no system copy."""
    archive = io.BytesIO()
    np.savez(archive, x_train=IMAGES, y_train=LABELS, x_test=IMAGES[:1], y_test=LABELS[:1])
    server.files = {"mnist.npz": archive.getvalue()}
    monkeypatch.setattr(mnist, "_SHA256", hashlib.sha256(archive.getvalue()).hexdigest())
    for stem in fashion_mnist._SHA256:
        array = (IMAGES if "images" in stem else LABELS)[: 3 if "train" in stem else 1]
        content = server.files[f"{stem}-ubyte.gz"] = idx(array)
        monkeypatch.setitem(fashion_mnist._SHA256, stem, hashlib.sha256(content).hexdigest())


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "keras" / "datasets"


@pytest.fixture
def system_copy(server):
    """The same pictures compressed differently, as Debian's are."""
    folder = sources.SYSTEM_FOLDER / "fashion-mnist"
    folder.mkdir(parents=True)
    for name, content in server.files.items():
        if name.endswith(".gz"):
            (folder / name).write_bytes(gzip.compress(gzip.decompress(content), 1))
    return folder


def assert_is_the_data(parts):
    train, test = parts
    for found, expected in zip((*train, *test), (IMAGES, LABELS, IMAGES[:1], LABELS[:1])):
        np.testing.assert_array_equal(found, expected, strict=True)
        assert found.flags.writeable


@pytest.mark.parametrize(("dataset", "files"), [(mnist, 1), (fashion_mnist, 4)])
def test_files_are_downloaded_only_once(dataset, files, server):
    assert_is_the_data(dataset.load_data())
    assert_is_the_data(dataset.load_data())
    assert len(server.requests) == files


def test_files_go_where_keras_keeps_them(cache):
    mnist.load_data()
    mnist.load_data(path="other.npz")
    fashion_mnist.load_data()
    assert {path.name for path in cache.iterdir()} == {"mnist.npz", "other.npz", "fashion-mnist"}
    assert (cache / "fashion-mnist" / "t10k-labels-idx1-ubyte.gz").is_file()


def test_a_path_outside_the_cache_is_refused_and_left_alone(tmp_path):
    mine = tmp_path / "mine.npz"
    mine.write_bytes(b"mine")
    with pytest.raises(ValueError, match="cannot include a folder"):
        mnist.load_data(path=str(mine))
    assert mine.read_bytes() == b"mine"


def test_a_damaged_file_in_the_cache_is_fetched_again(cache):
    mnist.load_data()
    (cache / "mnist.npz").write_bytes(b"damaged")
    assert_is_the_data(mnist.load_data())


def test_a_system_copy_needs_no_download_and_no_cache(system_copy, server, cache):
    assert_is_the_data(fashion_mnist.load_data())
    assert not server.requests and not cache.exists()


def test_the_cache_comes_before_the_system_copy(system_copy, server, cache):
    name = "train-labels-idx1-ubyte.gz"
    (cache / "fashion-mnist").mkdir(parents=True)
    (cache / "fashion-mnist" / name).write_bytes(server.files[name])
    (system_copy / name).write_bytes(idx(LABELS + 1))
    assert_is_the_data(fashion_mnist.load_data())


def test_a_damaged_system_copy_is_named(system_copy):
    file = system_copy / "train-images-idx3-ubyte.gz"
    file.write_bytes(file.read_bytes()[:-20])
    with pytest.raises(OSError, match=r"train-images-idx3-ubyte\.gz is damaged"):
        fashion_mnist.load_data()


@pytest.mark.parametrize(("fault", "cause"), [("cut", "cut short"), ("stall", "timed out")])
def test_a_broken_download_leaves_no_file(fault, cause, server, cache, monkeypatch):
    server.fault = fault
    monkeypatch.setattr(downloads, "TIMEOUT_SECONDS", 0.3 if fault == "stall" else 20)
    with pytest.raises(OSError, match=cause):
        mnist.load_data()
    assert not list(cache.iterdir())


def test_when_nothing_can_be_fetched_the_error_says_which_files_go_where(server, cache):
    files, server.files = server.files, {}
    with pytest.raises(OSError) as error:
        fashion_mnist.load_data()
    assert len(server.requests) == 1
    del files["mnist.npz"]
    for name, content in files.items():
        path = cache / "fashion-mnist" / name
        assert f"{sources.BASE_URL}{name} as {path}" in str(error.value)
        path.write_bytes(content)
    assert_is_the_data(fashion_mnist.load_data())


@pytest.mark.skipif(not (DEBIAN / "fashion-mnist").is_dir(), reason="no dataset-fashion-mnist")
def test_debians_fashion_mnist_loads(monkeypatch):
    monkeypatch.setattr(sources, "SYSTEM_FOLDER", DEBIAN)
    (x_train, y_train), (x_test, y_test) = fashion_mnist.load_data()
    assert (x_train.shape, x_test.shape) == ((60000, 28, 28), (10000, 28, 28))
    assert np.bincount(y_train).tolist() == [6000] * 10
    assert np.bincount(y_test).tolist() == [1000] * 10
