import gc
import os
import tracemalloc
from collections import namedtuple

import numpy as np
import pytest
from support.checkpoints import (
    FIXTURES,
    Holder,
    X,
    Y,
    mixed_objects,
    mutated,
    summary,
    unbuilt_model,
    values_of,
)

import highlevel
import lowlevel
from highlevel import layers, optimizers
from highlevel.checkpoints import native
from highlevel.checkpoints.reader import open_tensors
from highlevel.saving import Checkpoint, hdf5, latest_checkpoint, limits, list_variables
from lowlevel import Module, Variable, dtypes, ops


def test_a_mix_of_objects_comes_back(tmp_path):
    path = Checkpoint(**(saved := mixed_objects(2))).save(tmp_path / "new" / "ckpt")
    Checkpoint(**(restored := mixed_objects(5))).restore(path).assert_consumed()
    assert summary(restored) == summary(saved)
    assert path == str(tmp_path / "new" / "ckpt-1") == latest_checkpoint(tmp_path / "new")


def test_the_first_format_version_still_loads():
    Checkpoint(**(restored := mixed_objects(5))).restore(FIXTURES / "version_1").assert_consumed()
    assert summary(restored) == summary(mixed_objects(2))


NUMPYS_DTYPES = [dtype for dtype in dtypes.ALL if dtype not in ("string", "bfloat16")]


@pytest.mark.parametrize(
    "numeric", [NUMPYS_DTYPES, pytest.param(["bfloat16"], marks=pytest.mark.slow)]
)
def test_every_dtype_keeps_its_values(tmp_path, numeric):
    make = lambda x: [Variable(np.full(s, x), dtype=d) for d in numeric for s in [(), (0, 2), (3,)]]
    path = Checkpoint(all=(saved := make(1))).write(tmp_path / "c")
    Checkpoint(all=(restored := make(0))).read(path).assert_consumed()
    assert values_of(restored) == values_of(saved)


def test_a_state_keeps_its_types(tmp_path):
    plain = {1: (2.5, None), "a": [b"\0\xff", "é", float("inf"), 2**100], "array": {"tuple": True}}
    arrays = [np.float16(2), np.array(["é", "bc"]), np.array([b"a\0"], object), ops.ones((2,))]
    path = Checkpoint(a=Holder(plain), b=Holder(arrays), c=Holder()).write(tmp_path / "c")
    Checkpoint(a=(a := Holder()), b=(b := Holder()), c=(c := Holder(1))).read(path)
    assert a.state == plain and c.state is None
    assert [(type(x), x.dtype) for x in b.state] == [(type(x), x.dtype) for x in arrays]
    assert values_of(b.state) == values_of(arrays)


def test_numpys_own_generator_counts_as_an_object_with_state(tmp_path):
    path = Checkpoint(rng=(rng := np.random.RandomState(1))).write(tmp_path / "c")
    expected = rng.rand()
    Checkpoint(rng=rng).read(path)
    assert rng.rand() == expected


def test_what_cannot_be_saved_is_refused(tmp_path):
    with pytest.raises(ValueError, match="`step` is a int"):
        Checkpoint(step=3)
    with pytest.raises(TypeError, match="state of 'x' holds a set"):
        Checkpoint(x=Holder({"a": {1}})).write(tmp_path / "c")
    (endless := []).append(endless)
    with pytest.raises(ValueError, match="nests deeper"):
        Checkpoint(x=Holder(endless)).write(tmp_path / "c")
    with pytest.raises(ValueError, match="options"):
        Checkpoint().write(tmp_path / "c", options=1)
    with pytest.raises(TypeError, match="being compiled"):
        lowlevel.jit(lambda x: Checkpoint().save(tmp_path / "c"))(np.ones(1))
    assert not os.listdir(tmp_path)


def test_objects_match_by_any_path_and_may_form_cycles(tmp_path):
    shared, module, Pair = Variable(3.0), Module(), namedtuple("Pair", "left right")
    module.me, module.pair = module, Pair(1, {7: shared})
    path = Checkpoint(a=shared, module=module).write(tmp_path / "c")
    assert list_variables(path) == [("a/.ATTRIBUTES/VARIABLE_VALUE", [])]
    (other := Module()).pair = Pair(1, {7: (target := Variable(0.0))})
    Checkpoint(module=other).read(path).assert_consumed()
    assert float(target) == 3


def test_a_roots_attributes_are_the_checkpoints_own(tmp_path):
    (module := Module()).w = Variable(2.0)
    path = Checkpoint(module, step=Variable(9)).save(tmp_path / "c")
    Checkpoint(w=(w := Variable(0.0)), step=(step := Variable(0))).restore(path).assert_consumed()
    assert (float(w), int(step)) == (2, 9)
    with pytest.raises(ValueError, match="another `w`"):
        Checkpoint(module, w=Variable(1.0))


def test_the_save_counter_goes_on_after_a_restore(tmp_path):
    first = Checkpoint(x=Variable(1))
    path = [first.save(tmp_path / "c") for _ in range(2)][-1]
    (second := Checkpoint(x=Variable(0))).restore(path)
    assert second.save(tmp_path / "c").endswith("c-3")


def test_the_status_tells_what_did_not_match(tmp_path):
    path = Checkpoint(a=Variable(1), b=Variable(2)).save(tmp_path / "c")
    fewer = Checkpoint(a=Variable(0)).restore(path).expect_partial()
    fewer.assert_existing_objects_matched().assert_nontrivial_match()
    with pytest.raises(AssertionError, match="no object to go to: 'b'"):
        fewer.assert_consumed()
    others = Checkpoint(c=Variable(0, name="third")).restore(path).expect_partial()
    with pytest.raises(AssertionError, match="no saved value: 'third'"):
        others.assert_existing_objects_matched()
    with pytest.raises(AssertionError, match="Nothing in"):
        others.assert_nontrivial_match()
    with pytest.raises(AssertionError, match="No checkpoint"):
        Checkpoint().restore(None).expect_partial().assert_consumed()


def test_unused_values_are_logged_unless_they_were_expected(tmp_path, caplog):
    path = Checkpoint(a=Variable(1), forgotten=Variable(2)).save(tmp_path / "c")
    Checkpoint(a=Variable(0)).restore(path).expect_partial()
    assert "forgotten" not in caplog.text
    Checkpoint(a=Variable(0)).restore(path)
    assert "never restored: 'forgotten'" in caplog.text


@pytest.mark.parametrize(
    ("value", "message"),
    [([0.0] * 3, r"'w' has shape \(3,\).*'b' has shape \(2,\)"), ([0, 0], "dtype int32.*float32")],
)
def test_a_misfit_names_both_sides_and_changes_nothing(tmp_path, value, message):
    path = Checkpoint(a=Variable(1.0), h=Holder(1), b=Variable([1.0, 2.0])).save(tmp_path / "c")
    checkpoint = Checkpoint(a=Variable(0.0), h=Holder(0), b=Variable(value, name="w"))
    with pytest.raises(ValueError, match=message):
        checkpoint.restore(path)
    assert (float(checkpoint.a), checkpoint.h.state, int(checkpoint.save_counter)) == (0, 0, 0)


def test_a_refused_state_undoes_the_rest(tmp_path):
    class Picky(Holder):
        def set_state(self, state):
            if state:
                raise ValueError("not that one")

    path = Checkpoint(a=Variable(1.0), h=Holder(1), p=Holder(1)).save(tmp_path / "c")
    checkpoint = Checkpoint(a=Variable(0.0), h=Holder(0), p=Picky(0))
    with pytest.raises(ValueError, match="not that one"):
        checkpoint.restore(path)
    assert (float(checkpoint.a), checkpoint.h.state) == (0, 0)


def test_slots_follow_their_weights_in_any_order(tmp_path):
    a, b, adam = Variable(1.0), Variable(1.0), optimizers.Adam()
    adam.apply([1.0, 5.0], [a, b])
    path = Checkpoint(a=a, b=b, adam=adam).write(tmp_path / "c")
    c, d, other = Variable(0.0), Variable(0.0), optimizers.Adam()
    other.build([d, c])
    Checkpoint(a=c, b=d, adam=other).read(path).assert_consumed()
    assert values_of(other.variables[2:]) == values_of(adam.variables[4:] + adam.variables[2:4])


def test_an_optimizer_alone_keeps_its_slots(tmp_path):
    make = lambda: optimizers.LossScaleOptimizer(optimizers.Nadam(use_ema=True))
    (saved := make()).apply([1.0, 5.0], [Variable(1.0), Variable(1.0)])
    path = Checkpoint(optimizer=saved).write(tmp_path / "c")
    (restored := make()).build([Variable(0.0), Variable(0.0)])
    Checkpoint(optimizer=restored).read(path).assert_consumed()
    assert values_of(restored.variables) == values_of(saved.variables)


def test_metrics_nameless_weights_and_recurrent_states_are_saved(tmp_path):
    def make():
        (layer := layers.Layer()).add_weight((2,))
        layer._weights = {1: layer.add_weight((2,)), "1": layer.add_weight((2,))}
        rnn = layers.SimpleRNN(2, stateful=True)
        rnn(np.random.rand(1, 2, 2))
        return {"layer": layer, "rnn": rnn, "mean": highlevel.metrics.Mean()}

    (saved := make())["mean"].update_state([2.0, 4.0])
    path = Checkpoint(**saved).write(tmp_path / "c")
    Checkpoint(**(restored := make())).read(path).assert_consumed()
    shown = lambda x: values_of([*x["layer"].weights, *x["rnn"].states, x["mean"].result()])
    assert shown(restored) == shown(saved)


def test_an_adapted_vocabulary_is_saved(tmp_path):
    (saved := layers.TextVectorization(output_mode="tf_idf")).adapt(["a b b", "b c"])
    path = Checkpoint(text=saved).write(tmp_path / "c")
    restored = layers.TextVectorization(output_mode="tf_idf")
    Checkpoint(text=restored).read(path).assert_consumed()
    np.testing.assert_array_equal(restored(np.array(["c b"])), saved(np.array(["c b"])))


def test_an_iterator_goes_on_where_it_was(tmp_path):
    from highlevel.data import Dataset

    make = lambda: iter(Dataset.range(20).shuffle(5, seed=1).batch(3))
    next(saved := make())
    path = Checkpoint(iterator=saved).write(tmp_path / "c")
    Checkpoint(iterator=(restored := make())).read(path).assert_consumed()
    assert values_of(restored) == values_of(saved)


@pytest.mark.slow
def test_a_compiled_step_sees_restored_values(tmp_path, engine):
    (model := unbuilt_model()).fit(X, Y, verbose=0)
    path = (checkpoint := Checkpoint(model=model)).save(tmp_path / "c")
    first = model.fit(X, Y, shuffle=False, epochs=2, verbose=0).history
    checkpoint.restore(path).assert_consumed()
    assert model.fit(X, Y, shuffle=False, epochs=2, verbose=0).history == first


def test_a_failed_save_leaves_the_old_file_and_the_counter(tmp_path, monkeypatch):
    path = (checkpoint := Checkpoint(x=Variable(1))).write(tmp_path / "c-1")
    checkpoint.x.assign(2)

    def fill_disk(file, *_):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(hdf5, "write", fill_disk)
    with pytest.raises(OSError, match=r"c-1.state.h5"):
        checkpoint.save(tmp_path / "c")
    checkpoint.restore(path)
    assert (int(checkpoint.x), int(checkpoint.save_counter)) == (1, 0)
    assert os.listdir(tmp_path) == ["c-1.state.h5"]


def test_missing_foreign_and_later_files_are_named(tmp_path, monkeypatch):
    with pytest.raises(FileNotFoundError, match="nowhere"):
        Checkpoint().restore(tmp_path / "nowhere")
    native.write(str(tmp_path / "flat"), {"w": np.ones(2)})
    with pytest.raises(ValueError, match=r"flat.state.h5' holds tensors by name"):
        Checkpoint().restore(tmp_path / "flat")
    with monkeypatch.context() as patch:
        patch.setattr(limits, "FORMAT_VERSION", 99)
        path = Checkpoint().write(tmp_path / "later")
    with pytest.raises(ValueError, match=r"later.state.h5.*Upgrade"):
        Checkpoint().restore(path)


def test_flat_arrays_come_back_with_their_metadata(tmp_path):
    arrays = {"a/../b": np.eye(2), "": np.array([b"\0"], object), "step": np.int64(3)}
    native.write(str(tmp_path / "flat"), arrays, {"epoch": [1]})
    os.rename(tmp_path / "flat.state.h5", tmp_path / "renamed")
    with open_tensors(tmp_path / "renamed") as saved:
        assert saved.metadata == {"epoch": [1]} and list(saved) == list(arrays)
        assert values_of(saved.values()) == values_of(arrays.values())


@pytest.mark.parametrize("count", [12, pytest.param(400, marks=pytest.mark.slow)])
def test_a_mutated_file_loads_correctly_or_changes_nothing(tmp_path, count):
    data, rng = (FIXTURES / "version_1.state.h5").read_bytes(), np.random.default_rng(count)
    right, objects, refusals = summary(mixed_objects(2)), mixed_objects(5), 0
    before, clean = summary(objects), Checkpoint(**objects).write(tmp_path / "clean")
    for _ in range(count):
        (tmp_path / "c.state.h5").write_bytes(mutated(data, rng))
        try:
            Checkpoint(**objects).read(tmp_path / "c").assert_consumed()
        except ValueError as error:
            assert "c.state.h5" in str(error) and summary(objects) == before
            refusals += 1
        else:
            assert summary(objects) == right
            Checkpoint(**objects).read(clean)
    assert refusals > count / 3  # The rest hit padding.


@pytest.mark.slow
def test_saving_and_restoring_need_no_second_copy(tmp_path):
    tracemalloc.start()
    try:
        checkpoint = Checkpoint(all=[Variable(np.ones(2**25, "float32")) for _ in range(3)])
        gc.collect()
        tracemalloc.reset_peak()
        checkpoint.restore(checkpoint.save(tmp_path / "c")).assert_consumed()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    # A new array is counted just before the old one goes, but is not yet written to.
    assert peak < 4.2 * 2**27
