import sys

import numpy as np
import pytest

import lowlevel
from lowlevel import ops
from lowlevel.ops.host import call_host
from lowlevel.shapes import Spec, UnknownSizeError
from lowlevel.tracing import Traced, TracingError


def positives(x):
    """The entries above zero. How many there are depends on the values."""
    (places,) = call_host(np.nonzero, [x > 0], [((None,), "int32")], pure=True)
    return ops.take(x, places)


def floats(*values):
    return np.array(values, "float32")


def test_what_follows_a_measured_shape_is_traced_once_for_each_shape(engine):
    shapes = []

    @lowlevel.jit
    def mean_of_positives(x):
        shapes.append((kept := positives(x)).shape)
        return ops.mean(kept)

    calls = [floats(1, -1, 3), floats(-1, 4, 6), floats(1, 2, 6), floats(8, 2, -1)]
    assert [float(mean_of_positives(x)) for x in calls] == [2, 5, 3, 5]
    assert shapes == [(2,), (3,)]


def test_one_measured_shape_may_depend_on_another_and_on_variables(engine):
    limit = lowlevel.Variable(0.0)

    def function(x):
        limit.assign_add(1.0)
        return positives(positives(x) - limit)

    compiled, x = lowlevel.jit(function), floats(-1, 1, 2, 3)
    assert [compiled(x).numpy().tolist() for _ in range(3)] == [[1, 2], [1], []]


def test_gradients_pass_through_a_measured_selection(engine):
    total = lowlevel.jit(lambda x: ops.sum(positives(x) ** 2))
    for gradient in lowlevel.grad(total), lowlevel.jit(lowlevel.grad(total)):
        assert ops.convert_to_tensor(gradient(floats(1, -2, 3))).numpy().tolist() == [2, 0, 6]


def test_a_function_with_effects_runs_once_for_each_call(engine):
    counts = []

    def count_up():
        counts.append(len(counts) % 3)
        return [np.ones(counts[-1])]

    compiled = lowlevel.jit(lambda: ops.sum(call_host(count_up, [], [(None, "float32")])[0]))
    assert [float(compiled()) for _ in range(5)] == counts == [0, 1, 2, 0, 1]


def test_repeated_calls_are_each_measured(engine):
    compiled = lowlevel.jit(lambda x: ops.sum(positives(x)))
    assert compiled._repeat(floats([1, 2], [-1, 5], [3, 4])).tolist() == [3, 5, 7]


def test_more_shapes_than_the_cache_holds(monkeypatch):
    monkeypatch.setattr(sys.modules["lowlevel.jit"], "CACHE_SIZE", 3)
    compiled = lowlevel.jit(lambda x: ops.sum(positives(x)))
    for n in [0, 1, 2, 3, 4, 0, 4]:
        assert float(compiled((np.arange(4) < n).astype("float32"))) == n
    assert len(compiled._versions) == 3


def test_an_earlier_effect_is_not_run_ahead_of_its_turn():
    function = lambda x: positives(call_host(lambda x: [x], [x], [x._spec])[0])
    with pytest.raises(TracingError, match="in its turn"):
        lowlevel.jit(function)(floats(1))


def test_without_values_the_size_stays_unknown():
    (result,) = Traced(positives, [Spec((3,), "float32")], {}).results
    assert repr(result.shape) == "(None,)"
    with pytest.raises(UnknownSizeError, match="only running"):
        lowlevel.trace(lambda: call_host(list, [], [(None, "int32")]))
