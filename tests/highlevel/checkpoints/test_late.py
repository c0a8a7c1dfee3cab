"""Restoring into variables that are made after `restore`."""

import copy
import gc
import os

import numpy as np
import pytest
from support.checkpoints import Holder, X, Y, unbuilt_model, values_of

import highlevel
import lowlevel
from highlevel import layers, optimizers
from highlevel.checkpoints import late
from highlevel.compat import tf
from highlevel.saving import Checkpoint
from lowlevel import Module, Variable, ops


class Lazy(Module):
    """Makes its variable in its first call, and keeps it in a list."""

    def __init__(self, make=highlevel.Variable):
        self.make, self.weights = make, []

    def __call__(self, x):
        if not self.weights:
            self.weights.append(self.make(np.zeros(x.shape[1:], "float32")))
        return x * self.weights[0]


def saved_lazy(path, value=3.0):
    (module := Lazy())(X)
    module.weights[0].assign([value] * 3)
    return Checkpoint(module=module).save(path)


@pytest.mark.slow
@pytest.mark.parametrize("run_eagerly", [False, True])
def test_an_unbuilt_model_trains_on_with_the_same_bits(tmp_path, run_eagerly):
    (saved := unbuilt_model(run_eagerly=run_eagerly)).fit(X, Y, verbose=0)
    path = Checkpoint(model=saved).save(tmp_path / "c")
    status = Checkpoint(model=(model := unbuilt_model(run_eagerly=run_eagerly))).restore(path)
    for each in saved, model:
        each.fit(X, Y, batch_size=4, shuffle=False, verbose=0)
    status.assert_consumed()
    everything = lambda x: values_of([*x.variables, *x.optimizer.variables])
    assert everything(model) == everything(saved)


def test_weights_and_slots_made_inside_a_trace_are_restored(tmp_path, engine):
    def make():
        layer, optimizer = layers.Dense(1), optimizers.Adam(0.1)

        @lowlevel.jit
        def step(x):
            with lowlevel.GradientTape() as tape:
                loss = ops.mean(layer(x) ** 2)
            optimizer.apply(tape.gradient(loss, layer.weights), layer.weights)
            return loss

        return Checkpoint(layer=layer, optimizer=optimizer), step

    (first, go_on), (second, resume) = make(), make()
    go_on(X)
    second.restore(first.save(tmp_path / "c"))
    assert [float(resume(X)) for _ in range(3)] == [float(go_on(X)) for _ in range(3)]


@pytest.mark.parametrize("wrap", [lambda f: f, lowlevel.jit])
@pytest.mark.parametrize("make", [highlevel.Variable, Variable, tf.Variable])
def test_a_modules_variable_is_restored_after_checkpoint_and_file_are_gone(tmp_path, make, wrap):
    path = saved_lazy(tmp_path / "c")
    Checkpoint(module=(module := Lazy(make))).restore(path)
    os.remove(f"{path}.state.h5")
    np.testing.assert_array_equal(wrap(module)(X), 3 * X)


def test_an_object_is_restored_when_it_joins_a_checkpoint(tmp_path):
    path = Checkpoint(net=Checkpoint(w=Variable(4.0)), holder=Holder(5)).save(tmp_path / "c")
    status = (root := Checkpoint(net=Checkpoint())).restore(path)
    w = Variable(0.0)
    assert float(w) == 0
    root.net.w, root.holder = w, Holder(0)
    assert (float(w), root.holder.state) == (4, 5)
    status.assert_consumed()


def test_an_optimizer_that_is_compiled_in_later_is_restored(tmp_path):
    (saved := unbuilt_model(run_eagerly=True)).fit(X, Y, batch_size=4, verbose=0)
    path = Checkpoint(saved).save(tmp_path / "c")
    Checkpoint(model := unbuilt_model(None)).restore(path).expect_partial()
    model.compile("adam", "mse")
    assert int(model.optimizer.iterations) == 2


def test_a_variable_is_restored_only_once_and_an_assignment_wins(tmp_path):
    status = Checkpoint(module=(module := Lazy())).restore(saved_lazy(tmp_path / "c"))
    module.weights.append(highlevel.Variable(np.zeros(3, "float32")))
    module.weights[0].assign([7.0] * 3)
    status.assert_consumed()
    assert values_of(module.weights) == [[7, 7, 7]]


def test_the_last_restore_wins(tmp_path):
    checkpoint = Checkpoint(module=(module := Lazy()))
    for value in 1.0, 2.0:
        checkpoint.restore(saved_lazy(tmp_path / f"c{value}", value)).expect_partial()
    np.testing.assert_array_equal(module(X), 2 * X)


def test_a_later_misfit_is_an_error_for_that_variable_alone(tmp_path):
    Checkpoint(module=(module := Lazy())).restore(saved_lazy(tmp_path / "c")).expect_partial()
    for _ in range(2):
        with pytest.raises(ValueError, match=r"shape \(2,\).*'module/weights/0' has shape \(3,\)"):
            module(X[:, :2])
    assert float(copy.deepcopy(highlevel.Variable(1.0))) == 1


def test_damage_to_a_later_value_is_found_at_once(tmp_path):
    file = tmp_path / f"{saved_lazy(tmp_path / 'c', 1.2345)}.state.h5"
    file.write_bytes(file.read_bytes().replace(np.float32(1.2345).tobytes(), b"oops"))
    with pytest.raises(ValueError, match="damaged"):
        Checkpoint(module=Lazy()).restore(tmp_path / "c-1")


def test_saving_before_the_variables_are_made_warns(tmp_path):
    status = (checkpoint := Checkpoint(module=Lazy())).restore(saved_lazy(tmp_path / "c"))
    with pytest.warns(UserWarning, match="not saved again: 'module/weights/0'"):
        checkpoint.save(tmp_path / "c")
    status.expect_partial()


def test_waiting_keeps_nothing_alive(tmp_path):
    gc.collect()
    before = len(late.restorations())
    Checkpoint(module=(module := Lazy())).restore(saved_lazy(tmp_path / "c")).expect_partial()
    assert len(late.restorations()) == before + 1
    del module
    assert len(late.restorations()) == before
