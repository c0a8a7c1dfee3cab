import hashlib
import inspect
import json

import numpy as np
import pytest
from support import loopback

import highlevel
from highlevel import applications, layers
from highlevel.applications import assembly, imagenet_utils

server = loopback.server

PIXELS = np.random.default_rng(0).integers(0, 256, (2, 3, 3, 3), "uint8")


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"weights": "nowhere.h5"}, "`weights` is"),
        ({"classes": 10}, "1000 `classes`"),
        ({"classifier_activation": "relu"}, "classifier_activation"),
        ({"input_shape": (64, 64, 3)}, "needs images of 224x224"),
        ({"input_shape": (None, None, 3), "weights": None}, "must be all known"),
        ({"input_shape": (28, 28, 3), "include_top": False}, "at least 32x32"),
        ({"input_shape": (32, 32, 1), "include_top": False}, "3 channels"),
        ({"input_shape": (32, 32)}, "a height, a width and channels"),
        ({"pooling": "mean", "include_top": False}, "`pooling` is"),
        ({"input_tensor": PIXELS}, "`input_tensor`"),
    ],
)
def test_bad_arguments_are_named_before_any_download(bad, cause, server):
    with pytest.raises(ValueError, match=cause):
        applications.VGG16(**bad)
    assert not server.requests


@pytest.mark.slow
def test_a_network_can_be_built_on_other_layers():
    inputs = highlevel.Input((None, None, 3), dtype="uint8")
    x = applications.vgg16.preprocess_input(layers.Resizing(32, 32)(inputs))
    model = applications.VGG16(False, None, x, pooling="max")
    assert model.input is inputs and model(PIXELS).shape == (2, 512)


@pytest.mark.parametrize("mode", ["caffe", "tf", "torch"])
@pytest.mark.parametrize("data_format", ["channels_last", "channels_first"])
def test_arrays_tensors_and_models_are_preprocessed_alike(mode, data_format):
    preprocess = lambda x: imagenet_utils.preprocess_input(x, data_format, mode)
    inputs = highlevel.Input((3, 3, 3))
    for found in (
        preprocess(highlevel.ops.convert_to_tensor(PIXELS)),
        highlevel.Model(inputs, preprocess(inputs))(PIXELS),
    ):
        np.testing.assert_allclose(found, preprocess(PIXELS), atol=1e-5, strict=True)


def test_predictions_are_named_best_first(server, monkeypatch):
    content = json.dumps({i: [f"n{i}", f"thing {i}"] for i in range(1000)}).encode()
    server.files[imagenet_utils._INDEX] = content
    monkeypatch.setattr(imagenet_utils, "_INDEX_MD5", hashlib.md5(content).hexdigest())
    scores = np.zeros((1, 1000))
    scores[0, [7, 3]] = 0.75, 0.25
    found = applications.xception.decode_predictions(scores, top=2)
    assert found == [[("n7", "thing 7", 0.75), ("n3", "thing 3", 0.25)]]
    with pytest.raises(ValueError, match=r"\(images, 1000\)"):
        applications.xception.decode_predictions(scores[0])


@pytest.mark.oracle
@pytest.mark.parametrize("module", [x for x in applications.__all__ if x.islower()])
def test_each_module_has_kerass_arguments_and_preprocessing(module, keras):
    ours, theirs = getattr(applications, module), getattr(keras.applications, module)
    arguments = lambda f: [(x.name, x.default) for x in inspect.signature(f).parameters.values()]
    for name in ours.__all__:
        assert arguments(getattr(ours, name)) == arguments(getattr(theirs, name))
    modes = [{"mode": "torch"}] if module == "imagenet_utils" else []
    for options in [{}, {"data_format": "channels_first"}, *modes]:
        for x in (PIXELS, PIXELS[0].astype("float64")):
            a, b = x.copy(), x.copy()
            found = ours.preprocess_input(a, **options)
            expected = theirs.preprocess_input(b, **options)
            np.testing.assert_allclose(found, expected, atol=1e-5, strict=True)
            np.testing.assert_allclose(a, b, atol=1e-5)


def randomize(model, gain=1.0):
    """Move the weights that start as constants, so that no two layers can be swapped unnoticed."""
    generator = np.random.default_rng(0)
    for weight in model.weights:
        if len(weight.shape) == 1:
            middle = gain if "gamma" in weight.name else float("variance" in weight.name)
            weight.assign(generator.uniform(-0.1, 0.1, weight.shape).astype("float32") + middle)
        elif "depthwise" in getattr(weight, "path", weight.name) or weight.shape[-1:] == (1,):
            weight.assign(generator.normal(0, 0.4, weight.shape).astype("float32"))
    for layer in model.layers:
        if type(layer).__name__ == "Normalization":
            layer.finalize_state()  # Keras computes with a copy of its weights until then.


def assert_same_network(ours, theirs, side):
    describe = lambda model: [(x.name, [tuple(w.shape) for w in x.weights]) for x in model.layers]
    assert describe(ours)[1:] == describe(theirs)[1:] and ours.name == theirs.name
    x = np.random.default_rng(0).uniform(0, 255, (2, side, side, 3)).astype("float32")
    expected = np.asarray(theirs(x))
    assert np.abs(expected[0] - expected[1]).max() > 1e-3 * np.abs(expected).max()
    np.testing.assert_allclose(ours(x), expected, atol=1e-4 * np.abs(expected).max())


@pytest.fixture
def publish(server, monkeypatch):
    """Serve a file as the one at a real URL, which we must ask for with the same hash."""

    def publish(file, origin, file_hash):
        path = origin.removeprefix("https://storage.googleapis.com/")
        server.files[path] = file.read_bytes()

        def get_file(md5_hash, **kwargs):
            assert md5_hash == file_hash
            return highlevel.utils.get_file(**kwargs)

        monkeypatch.setattr(assembly, "get_file", get_file)

    return publish


SIDES = {"VGG16": 32, "VGG19": 32, "ResNet50": 32, "ResNet50V2": 32, "MobileNetV2": 32}
SIDES |= {"Xception": 71, "InceptionV3": 75, "EfficientNetB0": 32}


@pytest.mark.oracle
@pytest.mark.filterwarnings("ignore:.*224")
@pytest.mark.parametrize("name", SIDES)
def test_kerass_weights_load_in_both_formats(name, keras, publish, tmp_path, monkeypatch):
    import h5py
    from keras.src.legacy.saving.legacy_h5_format import save_weights_to_hdf5_group
    from keras.src.utils import file_utils

    asked, side = [], SIDES[name]
    record = lambda fname, origin, cache_subdir, file_hash=None: asked.extend([origin, file_hash])
    monkeypatch.setattr(file_utils, "get_file", record)
    monkeypatch.setattr(keras.Model, "load_weights", lambda *args: None)
    options = {"include_top": False, "input_shape": (side, side, 3), "pooling": "avg"}
    for k in (keras, highlevel):
        k.backend.clear_session(free_memory=False)
    gain = 1.35 if name == "EfficientNetB0" else 1.0  # Or its gates let no trace of the input by.
    randomize(theirs := getattr(keras.applications, name)(**options), gain)
    theirs.save_weights(tmp_path / "new.weights.h5")
    with h5py.File(tmp_path / "old.h5", "w") as file:
        save_weights_to_hdf5_group(file, theirs)
    publish(tmp_path / "old.h5", *asked)

    ours = getattr(applications, name)(**options)
    assert_same_network(ours, theirs, side)
    ours.set_weights([np.zeros_like(w) for w in ours.get_weights()])
    ours.load_weights(tmp_path / "new.weights.h5")
    assert all(map(np.array_equal, ours.get_weights(), theirs.get_weights()))


@pytest.mark.oracle
def test_a_file_from_keras_2_loads_with_its_top(server, tmp_path):
    import tf_keras

    options = {"input_shape": (96, 96, 3), "alpha": 0.35, "classifier_activation": None}
    tf_keras.backend.clear_session()
    highlevel.backend.clear_session(free_memory=False)
    randomize(theirs := tf_keras.applications.MobileNetV2(weights=None, **options))
    theirs.save_weights(str(tmp_path / "old.h5"))
    name = "mobilenet_v2/mobilenet_v2_weights_tf_dim_ordering_tf_kernels_0.35_96.h5"
    server.files[f"tensorflow/keras-applications/{name}"] = (tmp_path / "old.h5").read_bytes()
    assert_same_network(applications.MobileNetV2(**options), theirs, 96)


@pytest.mark.slow
def test_vggs_top_has_the_published_shapes():
    model = applications.VGG16(weights=None, input_shape=(32, 32, 3))
    found = [(layer.name, layer.kernel.shape) for layer in model.layers[-3:]]
    assert found == [("fc1", (512, 4096)), ("fc2", (4096, 4096)), ("predictions", (4096, 1000))]
