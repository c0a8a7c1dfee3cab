"""Large models are saved and loaded without a second copy, and still all or nothing."""

import tracemalloc

import h5py
import numpy as np
import pytest
from support.saved_models import assert_same, small, state, stepped

import highlevel
from highlevel import initializers, layers, saving
from highlevel.saving import hdf5, limits, weights

SIZE = 16 << 20


@pytest.fixture(autouse=True)
def nothing_is_small(monkeypatch):
    monkeypatch.setattr(limits, "UNDO_BYTES", 0)


def table(value):
    layer = layers.Embedding(SIZE // 4096, 1024, initializers.Constant(value))
    model = highlevel.Sequential([highlevel.Input((1,), dtype="int32"), layer])
    layer.embeddings.assign_rows([0], np.zeros((1, 1024)))
    return model


@pytest.mark.parametrize(
    ("method", "name"), [("save", "m.keras"), ("save_weights", "m.weights.h5")]
)
def test_saving_copies_no_weight_and_loading_makes_one_copy(method, name, tmp_path):
    def peak(function):
        tracemalloc.start()
        try:
            function(tmp_path / name)
            return tracemalloc.get_traced_memory()[1] / SIZE
        finally:
            tracemalloc.stop()

    getattr(small(), method)(tmp_path / name)  # What is imported on first use does not count.
    model, target = table(1), table(2)
    assert peak(getattr(model, method)) < 0.3
    assert peak(target.load_weights) < 1.3
    assert name != "m.keras" or peak(saving.load_model) < 1.3
    assert np.array_equal(target.weights[0], model.weights[0])


def test_old_values_are_let_go_before_new_ones_are_read(tmp_path, monkeypatch):
    table(1).save_weights(tmp_path / "m.weights.h5")
    read_into, held = hdf5.Store.read_into, []

    def watched(*args):
        held.append(tracemalloc.get_traced_memory()[0] / SIZE)
        read_into(*args)

    monkeypatch.setattr(hdf5.Store, "read_into", watched)
    tracemalloc.start()
    try:
        table(2).load_weights(tmp_path / "m.weights.h5")
    finally:
        tracemalloc.stop()
    assert 1 <= max(held) < 1.3


def test_load_model_runs_only_the_initializers_whose_values_are_used(tmp_path):
    calls = []

    def counted(shape, dtype=None):
        calls.append(shape)
        return np.full(shape, 3.0)

    class Partial(layers.Layer):
        def build(self, input_shape):
            self.saved, self.read, self.unsaved = (
                self.add_weight((n,), counted) for n in (1, 2, 3)
            )
            self.total = float(np.sum(self.read.numpy()))

        def save_own_variables(self, store):
            store["saved"] = self.saved.numpy() + 1

        def load_own_variables(self, store):
            self.saved.assign(store["saved"])

        def call(self, x):
            return x

    stack = [highlevel.Input((5,)), Partial(), layers.Dense(4, kernel_initializer=counted)]
    highlevel.Sequential(stack).save(tmp_path / "m.keras")
    calls.clear()
    loaded = saving.load_model(tmp_path / "m.keras", {"Partial": Partial, "counted": counted})
    assert calls == [(2,), (3,)]
    assert [w.tolist() for w in loaded.layers[0].get_weights()] == [[4], [3, 3], [3, 3, 3]]
    assert loaded.layers[0].total == 6


def test_a_tensor_read_before_a_load_keeps_its_values(tmp_path):
    model, target = small(), small()
    model.save_weights(tmp_path / "m.weights.h5")
    tensor, values = target.weights[0].value, target.weights[0].numpy()
    target.load_weights(tmp_path / "m.weights.h5")
    np.testing.assert_array_equal(tensor, values)
    assert_same(target.get_weights(), model.get_weights())


def test_ctrl_c_past_the_point_of_no_return_waits_for_the_end(tmp_path, monkeypatch):
    model, target, fill = stepped(small()), stepped(small()), weights._fill
    model.save_weights(tmp_path / "m.weights.h5")

    def interrupted(variable, *args):
        if variable is target.weights[2]:
            monkeypatch.setattr(weights, "_fill", fill)
            raise KeyboardInterrupt
        fill(variable, *args)

    monkeypatch.setattr(weights, "_fill", interrupted)
    with pytest.raises(KeyboardInterrupt):
        target.load_weights(tmp_path / "m.weights.h5")
    assert_same(state(target), state(model))


@pytest.mark.parametrize("storage", [{}, {"chunks": (3, 1, 2), "compression": "gzip"}])
def test_pieces_cover_a_dataset_however_it_was_stored(storage, tmp_path, monkeypatch):
    monkeypatch.setattr(hdf5, "CHUNK_BYTES", 20)
    values = np.arange(7 * 5 * 3.0).reshape(7, 5, 3)
    with open(tmp_path / "m.h5", "w+b") as file:
        hdf5.write(file, [("vars", "owner", {"ours": values.T})])
        with h5py.File(file, "r+") as root:
            root.create_dataset("vars/theirs", data=values, **storage)
        with hdf5.read(file) as stores:
            np.testing.assert_array_equal(stores["vars"]["ours"], values.T)
            np.testing.assert_array_equal(stores["vars"]["theirs"], values)
