"""The passes in their order, for an engine that generates kernels."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from lowlevel import shapes
from lowlevel.compiler.borders import crop_unseen_borders
from lowlevel.compiler.copies import insert_copies
from lowlevel.compiler.fusion import HasKernel, fuse
from lowlevel.compiler.recompute import repeat_cheap_steps
from lowlevel.compiler.scalar import DTYPES
from lowlevel.compiler.simplify import remove_dead_code, simplify
from lowlevel.compiler.views import fold_views, is_alias
from lowlevel.graph import Graph
from lowlevel.primitive import Node
from lowlevel.tensor import Tensor

MAX_ENTRIES = 2**40  # Beyond any machine's memory, and far from overflowing a kernel's offsets.


def optimize(graph: Graph, has_kernel: HasKernel) -> Graph:
    """Return `graph` as kernels and host calls. `schedule` then puts them in order."""
    graph = crop_unseen_borders(simplify(graph))
    _refuse_huge_tensors(graph)
    graph = remove_dead_code(fold_views(graph, is_addressable))
    return fuse(repeat_cheap_steps(insert_copies(graph, has_kernel)), has_kernel)


def _refuse_huge_tensors(graph: Graph) -> None:
    for node in graph.nodes:
        for y in filter(is_addressable, node.outputs):
            if math.prod(max(size, 1) for size in y.shape) > MAX_ENTRIES:
                raise MemoryError(
                    f"{node.place}: a tensor of shape {y.shape} is too large to compile. The "
                    f"limit is {MAX_ENTRIES:,} entries."
                )


def is_addressable(x: Tensor) -> bool:
    """Whether generated code can work on `x`: it has a fixed size, and a type of the machine's."""
    return x.dtype in DTYPES and shapes.known(*x._spec.shape)


class Segment(NamedTuple):
    """Nodes that run in one go: kernels with no Python between them, or host calls."""

    on_host: bool
    nodes: Sequence[Node]


def segments(graph: Graph, has_kernel: HasKernel) -> list[Segment]:
    """Cut a scheduled graph wherever control passes between generated code and Python."""
    nodes = [node for node in graph.nodes if not is_alias(node)]
    runs = itertools.groupby(nodes, lambda node: not has_kernel(node))
    return [Segment(on_host, list(run)) for on_host, run in runs]
