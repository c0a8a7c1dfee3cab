"""Our own `.h5` files, and `load_weights` from that format."""

import os
import random
from pathlib import Path

import h5py
import numpy as np
import pytest
from support.saved_models import assert_refused, assert_same, small, state, stepped

import highlevel
from highlevel import layers, saving

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def model():
    return stepped(small())


@pytest.fixture
def path(model, tmp_path):
    model.save(tmp_path / "m.h5")
    return tmp_path / "m.h5"


def test_weights_and_optimizer_come_back(model, path):
    assert_same(state(saving.load_model(path)), state(model))
    assert not saving.load_model(path, compile=False).compiled
    model.save(path, include_optimizer=False)
    assert not saving.load_model(path).compiled


def test_the_file_of_format_version_1_still_opens():
    model = saving.load_model(FIXTURES / "version_1.h5")
    expected = np.load(FIXTURES / "version_1.h5.expected.npz")
    np.testing.assert_allclose(model(expected["x"]), expected["y"], atol=1e-6)
    assert_same(
        [np.asarray(x) for x in model.optimizer.variables],
        [expected[f"arr_{i}"] for i in range(len(expected) - 2)],
    )


def test_model_checkpoint_takes_the_legacy_suffix(model, tmp_path):
    callback = highlevel.callbacks.ModelCheckpoint(tmp_path / "{epoch}.h5")
    callback.set_model(model)
    callback.on_epoch_end(0, {})
    assert_same(state(saving.load_model(tmp_path / "1.h5")), state(model))


class Scaled(highlevel.Model):
    def build(self, shape):
        self.scale, self.dense = self.add_weight(()), layers.Dense(2)
        self.dense.build(shape)

    def call(self, x):
        return self.scale * self.dense(x)


def test_a_subclass_with_a_weight_of_its_own_comes_back(tmp_path):
    model, x = Scaled(), np.ones((1, 3))
    expected = model(x)
    model.compile("adam", "mse")
    stepped(model).save(tmp_path / "m.hdf5")
    again = saving.load_model(tmp_path / "m.hdf5", {"Scaled": Scaled})
    assert_same(state(again), state(model))
    assert again(x).shape == expected.shape


def test_a_failed_save_leaves_the_old_file(model, path, monkeypatch):
    def full(*args):
        raise OSError(28, "No space left on device")

    old = path.read_bytes()
    monkeypatch.setattr("highlevel.saving.hdf5.write_array", full)
    with pytest.raises(OSError, match="No space"):
        model.save(path)
    assert (os.listdir(path.parent), path.read_bytes()) == (["m.h5"], old)


def test_an_adapted_vocabulary_is_not_lost_in_silence(tmp_path):
    lookup = layers.StringLookup()
    lookup.adapt(["a", "b"])
    model = highlevel.Sequential([highlevel.Input((1,), dtype="string"), lookup])
    with pytest.raises(ValueError, match=r"cannot hold assets.*`\.keras`"):
        model.save(tmp_path / "m.h5")


def test_a_weight_of_another_shape_is_named_and_nothing_changes(path):
    assert_refused(path, r"head/kernel' has shape \(3, 5\).*\(3, 2\)", small(5))


def test_skip_mismatch_loads_the_other_layers(model, path):
    other = small(5)
    head = other.get_weights()[2:]
    with pytest.warns(UserWarning, match="Skipping layer 'head'"):
        other.load_weights(path, skip_mismatch=True)
    assert_same(other.get_weights(), model.get_weights()[:2] + head)


def test_by_name_loads_the_layers_that_are_named_alike(model, path):
    other = highlevel.Sequential([highlevel.Input((3,)), layers.Dense(2, name="head")])
    with pytest.raises(ValueError, match=r"Layer count mismatch.*by_name=True"):
        other.load_weights(path)
    other.load_weights(path, by_name=True)
    assert_same(other.get_weights(), model.get_weights()[2:])


def test_a_nested_model_fits_whatever_was_frozen_when_it_was_saved(tmp_path):
    def make(trainable):
        inner = [layers.Dense(2, name="a", trainable=trainable), layers.Dense(2, name="b")]
        return highlevel.Sequential([highlevel.Input((2,)), highlevel.Sequential(inner)])

    frozen, thawed = make(False), make(True)
    frozen.save(tmp_path / "m.h5")
    thawed.load_weights(tmp_path / "m.h5")
    assert_same(thawed.get_weights(), frozen.get_weights())


def test_links_and_later_versions_are_refused(path):
    with h5py.File(path, "r+") as file:
        file["model_weights/more"] = h5py.SoftLink("/model_weights/head")
    assert_refused(path, "is a link")
    with h5py.File(path, "r+") as file:
        file.attrs["highlevel_format_version"] = 2
    assert_refused(path, "format version 2")


def test_damage_ends_in_an_error_or_in_a_correct_load(model, path):
    whole, draw, refused = path.read_bytes(), random.Random(0), 0
    places = [whole.index(part) for part in (b'"units"', model.get_weights()[-2].tobytes())]
    for place in places + [draw.randrange(len(whole)) for _ in range(30)]:
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        try:
            assert_same(state(saving.load_model(path)), state(model))
            assert place not in places
        except ValueError as error:
            refused += str(path) in str(error)
    assert refused > 2


def test_damage_in_the_last_layer_leaves_the_first_as_it_was(model, path):
    whole = path.read_bytes()
    path.write_bytes(whole.replace(kernel := model.get_weights()[-2].tobytes(), kernel[::-1]))
    assert_refused(path, "damaged")
    path.write_bytes(whole[: len(whole) // 2])
    assert_refused(path, "cut short")
