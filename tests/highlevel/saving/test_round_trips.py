import json
import os
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from support import saved_models
from support.saved_models import MAKERS, assert_same, state, train, trained

import highlevel
import lowlevel
from highlevel import layers, optimizers, saving

pytestmark = pytest.mark.filterwarnings("error")

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture(autouse=True)
def no_compile_time(monkeypatch):
    monkeypatch.setenv("LOWLEVEL_ENGINE", "numpy")


@pytest.mark.parametrize("make", MAKERS)
def test_a_loaded_model_goes_on_training_to_the_same_bits(make, tmp_path):
    model, custom_objects = trained(highlevel, make)
    model.save(tmp_path / "m.keras")
    loaded = saving.load_model(tmp_path / "m.keras", custom_objects)
    assert type(loaded).__name__ == type(model).__name__
    assert train(loaded) == train(model)
    assert_same(state(loaded), state(model))


def test_a_layer_shared_between_nested_models_stays_one_layer(tmp_path):
    shared, x, inner_input = layers.Dense(4), highlevel.Input((4,)), highlevel.Input((4,))
    inner = highlevel.Model(inner_input, shared(inner_input))
    model = highlevel.Model(x, highlevel.Sequential([shared])(shared(inner(x))))
    model.save(tmp_path / "m.keras")
    loaded = saving.load_model(tmp_path / "m.keras")
    assert len(loaded.weights) == 2
    np.testing.assert_array_equal(loaded(saved_models.X), model(saved_models.X))


def test_a_subclassed_model_keeps_its_arguments_and_the_layers_inside_a_module(tmp_path):
    class Net(highlevel.Model):
        def __init__(self, width=1):
            super().__init__()
            self.parts = lowlevel.Module()
            self.parts.dense = layers.Dense(width)

        def call(self, x):
            return self.parts.dense(x)

    expected = (model := Net(width=5))(saved_models.X)
    model.save(tmp_path / "m.keras")
    loaded = saving.load_model(tmp_path / "m.keras", {"Net": Net})
    np.testing.assert_array_equal(loaded(saved_models.X), expected)


def test_saving_and_loading_in_the_middle_of_training_changes_nothing(engine, tmp_path):
    model, _ = trained(highlevel)
    model.save_weights(tmp_path / "m.weights.h5")
    train(model)
    expected = state(model)
    model.load_weights(tmp_path / "m.weights.h5")
    train(model)
    assert_same(state(model), expected)


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize("name", ["m.weights.h5", "m.keras"])
def test_load_weights_builds_and_restores_a_new_optimizer(make, name, tmp_path):
    model, _ = trained(highlevel, make)
    (model.save if name == "m.keras" else model.save_weights)(tmp_path / name)
    fresh, _ = make(highlevel)
    fresh.compile("adam", "mse")
    fresh.load_weights(tmp_path / name)
    assert_same(state(fresh), state(model))


@pytest.mark.parametrize(("saved", "new"), [("sgd", "adam"), ("adam", "rmsprop")])
def test_another_kind_of_optimizer_is_left_alone_with_a_warning(saved, new, tmp_path):
    model, _ = trained(highlevel, optimizer=saved)
    model.save_weights(tmp_path / "m.weights.h5")
    fresh, _ = saved_models.sequential(highlevel)
    fresh.compile(new, "mse")
    with pytest.warns(UserWarning, match="Skipping variable loading for optimizer"):
        fresh.load_weights(tmp_path / "m.weights.h5")
    assert_same(fresh.get_weights(), model.get_weights())
    assert (fresh.optimizer.built, int(fresh.optimizer.iterations.numpy())) == (False, 0)


def test_a_model_that_is_compiled_but_untrained_loads_without_a_warning(tmp_path):
    model, _ = saved_models.sequential(highlevel)
    model.compile(optimizers.Adam(0.05), "mse")
    model.save(tmp_path / "m.keras")
    assert train(saving.load_model(tmp_path / "m.keras")) == train(model)


def test_leaving_out_the_optimizer(tmp_path):
    model, _ = trained(highlevel)
    model.save(tmp_path / "with.keras")
    model.save(tmp_path / "without.keras", include_optimizer=False)
    assert b"optimizer" not in (tmp_path / "without.keras").read_bytes()
    for name, compile in [("with.keras", False), ("without.keras", True)]:
        loaded = saving.load_model(tmp_path / name, compile=compile)
        assert not loaded.compiled
        assert_same(loaded.get_weights(), model.get_weights())


def test_the_folder_form(tmp_path):
    model, _ = trained(highlevel)
    model.save(tmp_path / "m", zipped=False)
    assert set(os.listdir(tmp_path / "m")) == {"config.json", "metadata.json", "model.weights.h5"}
    assert_same(state(saving.load_model(tmp_path / "m")), state(model))


def test_files_are_recognised_by_content_and_may_be_deflated(tmp_path):
    model, _ = trained(highlevel)
    model.save(tmp_path / "m.keras")
    contents = saved_models.members(tmp_path / "m.keras")
    saved_models.write_members(tmp_path / "download.h5", contents, zipfile.ZIP_DEFLATED)
    assert_same(state(saving.load_model(tmp_path / "download.h5")), state(model))


def test_a_missing_custom_object_is_named_with_the_fix(tmp_path):
    saved_models.subclassed(highlevel)[0].save(tmp_path / "m.keras")
    with pytest.raises(TypeError, match=r"m\.keras.*'Net'.*custom_objects"):
        saving.load_model(tmp_path / "m.keras")


class Holder(layers.Layer):
    """One weight of each of several shapes and types."""

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        specs = [((), "int64"), ((0, 3), "float32"), ((3,), "bool"), ((2, 300_001), "float64")]
        specs += [((size,), "float16") for size in range(1, 9)]
        self.held = [self.add_weight(shape, "zeros", dtype, False) for shape, dtype in specs]
        self.built = True


def test_weights_of_any_type_shape_and_number_keep_their_values(tmp_path):
    layer, random = Holder(), np.random.default_rng(0)
    layer.set_weights([random.uniform(1, 99, w.shape).astype(w.dtype) for w in layer.weights])
    saving.save_model(layer, tmp_path / "m.keras")
    assert_same(state(saving.load_model(tmp_path / "m.keras", {"Holder": Holder})), state(layer))


def test_groups_named_with_backslashes_load(tmp_path):
    model = highlevel.Sequential([highlevel.Input((2,)), layers.Dense(1, use_bias=False)])
    with h5py.File(tmp_path / "windows.weights.h5", "w") as file:
        file["layers\\dense/vars/0"] = [[1.0], [2.0]]
    model.load_weights(tmp_path / "windows.weights.h5")
    assert model.get_weights()[0].tolist() == [[1.0], [2.0]]


def test_objects_to_skip_are_left_as_they_are(tmp_path):
    model, fresh = trained(highlevel)[0], saved_models.sequential(highlevel)[0]
    saving.save_weights(model, tmp_path / "m.weights.h5", objects_to_skip=[model.layers[-1]])
    head = fresh.layers[-1].get_weights()
    fresh.load_weights(tmp_path / "m.weights.h5", objects_to_skip=[fresh.layers[-1]])
    assert_same(fresh.get_weights(), model.get_weights()[:-2] + head)


def test_files_say_what_wrote_them_and_carry_checksums(tmp_path):
    model, _ = trained(highlevel)
    model.save(tmp_path / "m.keras")
    model.save_weights(tmp_path / "m.weights.h5")
    metadata = json.loads(saved_models.members(tmp_path / "m.keras")["metadata.json"])
    with h5py.File(tmp_path / "m.weights.h5") as file:
        assert file["layers/dense/vars/0"].fletcher32
        assert metadata["highlevel_format_version"] == file.attrs["highlevel_format_version"] == 1
        assert file.attrs["highlevel_version"].decode() == highlevel.__version__
    assert metadata["highlevel_version"] == highlevel.__version__


def test_files_of_format_version_1_still_load_and_train():
    """These files were written once, and must never be written again."""
    expected = np.load(FIXTURES / "version_1.expected.npz")
    from_weights, _ = saved_models.nested_and_shared(highlevel)
    from_weights.compile("adam", "mse")
    from_weights.load_weights(FIXTURES / "version_1.weights.h5")
    for model in [saving.load_model(FIXTURES / "version_1.keras"), from_weights]:
        np.testing.assert_allclose(model(expected["x"]), expected["output"], atol=1e-5)
        model.train_on_batch(expected["x"], expected["y"])
        np.testing.assert_allclose(model(expected["x"]), expected["output_after_step"], atol=1e-5)


def test_bfloat16_weights_keep_their_values(tmp_path):
    pytest.importorskip("ml_dtypes")
    layer = layers.PReLU("random_normal", dtype="bfloat16")
    layer.gain = highlevel.Variable(1.5, dtype="bfloat16")
    layer.build((None, 3))
    saving.save_weights(layer, tmp_path / "m.weights.h5")
    expected = layer.get_weights()
    layer.set_weights([0 * array for array in expected])
    saving.load_weights(layer, tmp_path / "m.weights.h5")
    assert [x.tobytes() for x in layer.get_weights()] == [x.tobytes() for x in expected]


def test_text_in_a_weight_comes_back_and_is_checked(tmp_path):
    def holder(words):
        layer = layers.Identity()
        layer.words = highlevel.Variable(np.array(words, object), trainable=False)
        return layer

    saving.save_weights(holder(["zebra", "è"]), path := tmp_path / "m.weights.h5")
    saving.load_weights(loaded := holder(["", ""]), path)
    assert loaded.words.numpy().tolist() == [b"zebra", "è".encode()]
    path.write_bytes(path.read_bytes().replace(b"zebra", b"cobra"))
    with pytest.raises(ValueError, match="damaged"):
        saving.load_weights(loaded, path)


def test_nadam_with_loss_scaling_comes_back_to_the_same_bits(tmp_path):
    model, _ = trained(highlevel, optimizer=optimizers.LossScaleOptimizer(optimizers.Nadam()))
    model.save(tmp_path / "m.keras")
    assert_same(state(saving.load_model(tmp_path / "m.keras")), state(model))
    model.save_weights(tmp_path / "m.weights.h5")
    with h5py.File(tmp_path / "m.weights.h5", "r+") as file:  # Earlier releases had no such groups.
        for owner in (file["optimizer"], file["optimizer/inner_optimizer"]):
            owner.move("unlisted_vars/0", f"vars/{len(owner['vars'])}")
            del owner["unlisted_vars"]
    expected = state(model)
    train(model)
    model.load_weights(tmp_path / "m.weights.h5")
    assert_same(state(model), expected)
