"""Looking inside compiled functions."""

import numpy as np

import lowlevel
from lowlevel import tree
from lowlevel.compiler import blocks, recompute
from lowlevel.compiler.fusion import Fused
from lowlevel.compiler.views import View
from lowlevel.tracing import Traced


def names(graph):
    return [node.primitive.name for node in graph.nodes]


def kernels(graph):
    """Return the names in each node of an optimized graph, views aside."""
    groups = [
        n.primitive.body.nodes if isinstance(n.primitive, Fused) else [n] for n in graph.nodes
    ]
    listed = [[n.primitive.name for n in g if not isinstance(n.primitive, View)] for g in groups]
    return [group for group in listed if group]


def cpu_program(function, *arrays, target=None):
    from lowlevel.cpu.engine import CpuProgram
    from lowlevel.cpu.target import this_machine

    traced = Traced(function, arrays, {})
    return CpuProgram(traced.graph, traced.variables, traced.written, target or this_machine())


def kernel_calls(program):
    """Return the calls of a `cpu` program, those inside its loops and blocks included."""
    calls = [call for calls in program.calls.values() for call in calls]
    return [
        c for call in calls for c in (kernel_calls(call.body) if hasattr(call, "body") else [call])
    ]


def treat_everything_as_large(monkeypatch):
    """Make the passes that wait for large tensors act on small ones."""
    monkeypatch.setattr(blocks, "MIN_BLOCKS", 2)
    monkeypatch.setattr(blocks, "MIN_LOOP_ROWS", 1)
    monkeypatch.setattr(blocks, "_gains_from_blocks", lambda rows: not rows.node.primitive.can_fail)
    monkeypatch.setattr(recompute, "MIN_ENTRIES", 1)


def whole(*shape, dtype="float32", seed=0):
    """Small whole numbers, whose sums are exact in any order."""
    return np.random.default_rng([seed, *shape]).integers(-3, 4, shape).astype(dtype)


def with_gradients(function):
    """Return a function that gives the result, and each argument's gradient for uneven weights."""

    def both(*xs):
        with lowlevel.GradientTape() as tape:
            tape.watch(xs)
            y = function(*xs)
        grads = tape.gradient(y, xs, whole(*y.shape, dtype=y.dtype, seed=9))
        return [y, *map(lowlevel.ops.convert_to_tensor, grads)]

    return both


def assert_generated_code_is_exact(function, *arrays, target=None):
    program = cpu_program(function, *arrays, target=target)
    assert program.fallback_nodes == 0
    expected = tree.leaves(function(*map(lowlevel.ops.convert_to_tensor, arrays)))
    for got, wanted in zip(program.run(arrays), expected, strict=True):
        np.testing.assert_array_equal(got, wanted.numpy(), strict=True)
    return program
