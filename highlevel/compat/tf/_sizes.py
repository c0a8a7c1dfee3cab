"""The sizes in `tf.shape(x)` that are known although others, such as the batch's, are not."""

from typing import Any

import numpy as np

from lowlevel import shapes
from lowlevel.ops.conversion import UnknownSize
from lowlevel.ops.indexing import Gather
from lowlevel.ops.shaping import Concatenate, Reshape, Slice
from lowlevel.primitive import Elementwise, Node, run_reference
from lowlevel.shapes import UnknownSizeError
from lowlevel.tracing import Tracer

Partial = tuple[np.ndarray, np.ndarray]  # Values, and which of them are known.


def as_index(x: Tracer) -> int:
    """Return the value of `x`, which may be picked from a vector with other entries unknown."""
    try:
        return x._trace.evaluate(x).__index__()
    except UnknownSizeError:
        value, is_known = _partly(x, {})
        if not is_known.all():
            raise
        return value.__index__()


def _partly(x: Any, found: dict[Any, Partial]) -> Partial:
    if not isinstance(x, Tracer):
        return x._host(), np.ones(x.shape, bool)
    if x not in found:
        for outer, inner in x._trace.captured.items():
            if inner is x:
                return _partly(outer, found)
        node = next((n for n in reversed(x._trace.nodes) if n.outputs and n.outputs[0] is x), None)
        if node is None or node.primitive.has_effects or not shapes.known(*x._spec.shape):
            raise UnknownSizeError
        found[x] = _result_of(node, [_partly(operand, found) for operand in node.inputs])
    return found[x]


def _result_of(node: Node, operands: list[Partial]) -> Partial:
    primitive, specs = node.primitive, [y._spec for y in node.outputs]
    values, known = [x for x, _ in operands], [is_known for _, is_known in operands]
    is_known: Any = not isinstance(primitive, UnknownSize) and all(k.all() for k in known)
    if isinstance(primitive, Slice | Reshape | Concatenate):
        is_known = primitive.compute(np, *known)
    elif isinstance(primitive, Gather) and known[1].all():
        is_known = known[0][values[1]]
    elif isinstance(primitive, Elementwise) and not primitive.can_fail:
        is_known = np.all(np.broadcast_arrays(*known), 0)
    is_known = np.broadcast_to(is_known, specs[0].shape)
    if not is_known.any():
        return np.ones(specs[0].shape, specs[0].dtype), is_known
    return run_reference(primitive, values, specs)[0], is_known
