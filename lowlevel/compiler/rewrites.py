"""Patterns that gradient rules leave behind, each with a cheaper way to the same values.

A rule gets a node, and a function that finds the node behind a tensor. It returns the nodes that
take its place, or nothing.
"""

from collections.abc import Callable
from typing import Any

from lowlevel.compiler.copies import is_zero, node_of
from lowlevel.compiler.hoisting import hoisted
from lowlevel.control.loop_nodes import Scan
from lowlevel.ops.elementwise import Add
from lowlevel.ops.logic import Less, Where
from lowlevel.ops.pooling import MaxPool, Unpool
from lowlevel.ops.reduction import Sum
from lowlevel.ops.shaping import Concatenate, Pad
from lowlevel.primitive import Node, Primitive
from lowlevel.shapes import known
from lowlevel.tensor import Tensor

Maker = Callable[[Tensor, type[Primitive]], Any]  # The node, if it is of that kind, or None.


def rewritten(node: Node, makers: dict[Tensor, Node]) -> list[Node]:
    def maker(x: Tensor, kind: type[Primitive]) -> Node | None:
        return makers[x] if x in makers and isinstance(makers[x].primitive, kind) else None

    rule = _RULES.get(type(node.primitive))
    return rule(node, maker) if rule and all(known(*y._spec.shape) for y in node.outputs) else []


def _join_neighbouring_pads(node: Node, maker: Maker) -> list[Node]:
    """The gradient of a `split` pads each part with zeros and adds them up. Join them instead."""
    pads = [maker(x, Pad) for x in node.inputs]
    shape = node.outputs[0].shape
    if not all(p and is_zero(p.inputs[1]) and p.outputs[0].shape == shape for p in pads):
        return []
    first, second = sorted(pads, key=lambda pad: pad.primitive.starts)
    a, b, starts = first.inputs[0], second.inputs[0], first.primitive.starts
    gaps = [later - earlier for earlier, later in zip(starts, second.primitive.starts)]
    axes = [i for i, gap in enumerate(gaps) if gap or a.shape[i] != b.shape[i]]
    is_dense = {*first.primitive.steps, *second.primitive.steps} == {1}
    if not is_dense or len(axes) != 1 or gaps[axes[0]] != a.shape[axes[0]]:
        return []
    join, parts = Concatenate(axes[0]), list[Tensor]()
    for x in a, b:
        earlier = maker(x, Concatenate)
        parts += earlier.inputs if earlier and earlier.primitive == join else [x]
    joined = node_of(join, parts, node.place)
    if joined.outputs[0].shape == shape:
        return [Node(join, parts, node.outputs, node.place)]
    return [
        joined,
        Node(first.primitive, [*joined.outputs, first.inputs[1]], node.outputs, node.place),
    ]


def _mask_before_unpooling(node: Node, maker: Maker) -> list[Node]:
    """A ReLU before a max pool passes a gradient where the winner is positive.

    Asking the pooled tensor means that the large one need not be kept, or read again.
    """
    condition, spread, zero = node.inputs
    less, unpool = maker(condition, Less), maker(spread, Unpool)
    pool = unpool and len(unpool.inputs) == 2 and maker(unpool.inputs[1], MaxPool)
    if not (less and pool and is_zero(zero) and is_zero(less.inputs[0])):
        return []
    if less.inputs[1] is not pool.inputs[0] or pool.primitive.window != unpool.primitive.window:
        return []
    positive = node_of(Less(), [less.inputs[0], pool.outputs[0]], node.place)
    masked = node_of(Where(), [*positive.outputs, unpool.inputs[0], zero], node.place)
    inputs = [*masked.outputs, unpool.inputs[1]]
    return [positive, masked, Node(unpool.primitive, inputs, node.outputs, node.place)]


def _sum_before_unpooling(node: Node, maker: Maker) -> list[Node]:
    """Sending each entry to its winner changes no total over space, such as a bias's gradient."""
    unpool, axes = maker(node.inputs[0], Unpool), node.primitive.settings()["axes"]
    if (
        not unpool
        or len(unpool.inputs) != 2
        or not {*range(1, unpool.inputs[0].ndim - 1)} <= {*axes}
    ):
        return []
    return [Node(node.primitive, unpool.inputs[:1], node.outputs, node.place)]


_RULES = {
    Add: _join_neighbouring_pads,
    Where: _mask_before_unpooling,
    Sum: _sum_before_unpooling,
    Scan: lambda node, maker: hoisted(node),
}
