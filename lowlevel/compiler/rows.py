"""Which kernels treat the rows of a batch separately, and the same kernels for fewer rows.

A tensor is cut if its first axis is divided into equal blocks, which lie one after the other in
memory. Otherwise every block needs the whole of it, as with weights.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import NamedTuple

from lowlevel.compiler.copies import buffer
from lowlevel.compiler.fusion import Fused, fused
from lowlevel.compiler.views import View
from lowlevel.ops.convolution import Conv, ConvInputGrad, ConvKernelGrad
from lowlevel.ops.pooling import Pooling
from lowlevel.ops.products import Matmul
from lowlevel.ops.reduction import Reduce, Sum
from lowlevel.ops.shaping import Concatenate, Pad
from lowlevel.primitive import Elementwise, Node
from lowlevel.shapes import Spec
from lowlevel.tensor import Tensor


class Rows(NamedTuple):
    """How a `Fused` node can be run on blocks."""

    node: Node
    is_cut: dict[Tensor, bool]  # For each tensor in it. An output that is not cut is a total.
    totals: dict[Tensor, type[Reduce]]  # How the blocks' own totals are to be joined.

    @classmethod
    def of(cls, node: Node) -> "Rows | None":
        """Return None if the rows meet in `node`, or if blocks of them do not lie together."""
        if not isinstance(node.primitive, Fused):
            return None
        is_cut: dict[Tensor, bool] = {}
        totals = {}
        for inner in reversed(node.primitive.body.nodes):
            y, primitive = inner.outputs[0], inner.primitive
            if isinstance(primitive, Reduce) and 0 in primitive.axes:
                totals[y] = type(primitive)
            elif isinstance(primitive, ConvKernelGrad):
                totals[y] = Sum
            wanted = _cut_inputs(inner) if is_cut.get(y, True) else [False] * len(inner.inputs)
            if wanted is None or not (y.shape or y in totals or y in is_cut):
                return None
            for x in inner.outputs:
                is_cut.setdefault(x, x not in totals)
            if any(is_cut.setdefault(x, cut) != cut for x, cut in zip(inner.inputs, wanted)):
                return None
        rows = cls(node, is_cut, totals)
        return rows if all(x.shape for x in rows.cut) and rows.most_blocks > 1 else None

    @property
    def cut(self) -> list[Tensor]:
        return [x for x, is_cut in self.is_cut.items() if is_cut]

    @property
    def most_blocks(self) -> int:
        """The most blocks that there can be. Any divisor of it will do too."""
        return math.gcd(*[len(x) for x in self.cut])

    def narrowed(self, blocks: int, source: Callable[[Tensor, bool], Tensor]) -> Node:
        """Return the node for one of `blocks`. `source(x, is_cut)` stands in for an input."""
        assert isinstance(self.node.primitive, Fused)
        new, nodes = {x: source(x, self.is_cut[x]) for x in self.node.inputs}, []
        for inner in self.node.primitive.body.nodes:
            new |= {y: block_of(y, blocks if self.is_cut[y] else 1) for y in inner.outputs}
            inputs, outputs = [new[x] for x in inner.inputs], [new[y] for y in inner.outputs]
            primitive = inner.primitive
            if isinstance(primitive, View | Pad):
                primitive = dataclasses.replace(primitive, shape=outputs[0].shape)
            nodes.append(Node(primitive, inputs, outputs, inner.place))
        return fused(nodes, [new[y] for y in self.node.outputs])


def block_of(x: Tensor, blocks: int) -> Tensor:
    """Return a new tensor for one of the `blocks` of `x`."""
    return buffer(x._spec if blocks == 1 else Spec((len(x) // blocks, *x.shape[1:]), x.dtype))


def _cut_inputs(node: Node) -> list[bool] | None:
    """Return which inputs have to be cut, to compute a block of the result."""
    y = node.outputs[0]
    in_step = [x.ndim == y.ndim and x.shape[:1] == y.shape[:1] for x in node.inputs]
    match node.primitive:
        case Matmul() if y.ndim == 2:
            return [True, False]
        case Elementwise() | Matmul():
            return in_step
        case Conv() | ConvInputGrad():
            return [True, False]
        case Reduce() | Pooling() | ConvKernelGrad():
            return [True] * len(node.inputs)
        case Concatenate(axis=axis) if axis:
            return in_step
        case Pad(starts=(0, *_), steps=(1, *_)) if in_step[0]:
            return [True, False]
        case View(strides=(0, *_)):
            return [False] * len(node.inputs)
        case View(shape=(rows, *shape), strides=(row, *strides), offset=offset) if node.inputs:
            reaches = [(size - 1) * stride for size, stride in zip(shape, strides)]
            first = offset + sum(min(reach, 0) for reach in reaches)
            last = offset + sum(max(reach, 0) for reach in reaches)
            if rows * row == node.inputs[0]._spec.size and first >= 0 and last < row:
                return [True]
    return None
