"""Repeat a cheap step for each of its readers, where that saves storing its result.

`x - mean` is the usual case: a reader that fetches `x` and subtracts is as fast as one that fetches
the difference, and nothing has to be written or kept for the gradient.
"""

import dataclasses
import math
from collections import defaultdict

from lowlevel.compiler.copies import buffer
from lowlevel.compiler.views import View
from lowlevel.graph import Graph
from lowlevel.ops.elementwise import Add, Multiply, Negative, Subtract
from lowlevel.ops.reduction import Reduce
from lowlevel.primitive import Elementwise, Node
from lowlevel.tensor import Tensor

MIN_ENTRIES = 16 * 1024  # A smaller result stays in the cache anyway.
MAX_READERS = 6  # Copies of a step count as readers of the step before, so chains end here too.

_CHEAP = Add | Subtract | Multiply | Negative


def repeat_cheap_steps(graph: Graph) -> Graph:
    """Return `graph` with a copy of each such step for each reader, for `fuse` to join to it."""
    views = {n.outputs[0]: n.primitive for n in graph.nodes if isinstance(n.primitive, View)}
    readers: dict[Tensor, list[Node]] = defaultdict(list)
    outputs, nodes = set(graph.outputs), list[Node]()

    def entries(x: Tensor) -> int:
        if x not in views:
            return x._spec.size
        return math.prod(size for size, stride in zip(x.shape, views[x].strides) if stride)

    def is_worth_repeating(node: Node, y: Tensor) -> bool:
        return (
            y not in outputs
            and 1 < len(readers[y]) <= MAX_READERS
            and None not in y.shape
            and y._spec.size >= MIN_ENTRIES
            and sum(entries(x) * 8 > y._spec.size for x in node.inputs) == 1
            and all(_runs_over(reader, y) for reader in readers[y])
        )

    for node in reversed(graph.nodes):
        copies = [dataclasses.replace(node, inputs=list(node.inputs))]
        if isinstance(node.primitive, _CHEAP) and is_worth_repeating(node, y := node.outputs[0]):
            copies = [dataclasses.replace(node, outputs=[buffer(y._spec)]) for _ in readers[y]]
            for copy, reader in zip(copies, readers[y]):
                reader.inputs = [copy.outputs[0] if x is y else x for x in reader.inputs]
        nodes += copies
        for x in dict.fromkeys(node.inputs):
            readers[x] += copies
    return Graph(graph.inputs, nodes[::-1], graph.outputs, graph._labels)


def _runs_over(reader: Node, x: Tensor) -> bool:
    is_alike = isinstance(reader.primitive, Elementwise) and reader.outputs[0].shape == x.shape
    return is_alike or isinstance(reader.primitive, Reduce)
