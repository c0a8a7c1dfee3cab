"""Run a chain of kernels on a few rows of the batch at a time.

What passes from a convolution to its pooling, or between the steps of a softmax, then never leaves
the cache, and a thread takes a block through the whole chain without waiting for the others.
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from lowlevel.compiler.copies import Readers, buffer, readers_of
from lowlevel.compiler.fusion import fused
from lowlevel.compiler.rows import Rows, block_of
from lowlevel.compiler.views import View
from lowlevel.control.subgraph import HoldsGraphs
from lowlevel.graph import Graph
from lowlevel.primitive import Node
from lowlevel.shapes import Spec
from lowlevel.storage import Array
from lowlevel.tensor import Tensor
from lowlevel.tracing import Tracer

BLOCK_BYTES = 128 * 1024  # Of the largest tensor, so that a few fit in the second-level cache.
MIN_BLOCKS = 16  # With fewer, sharing out each kernel by itself keeps more threads busy.
MIN_LOOP_ROWS = 16  # Each block of a loop fetches the weights in every turn, for this many rows.


@dataclass(frozen=True)
class Blocks(HoldsGraphs):
    """Run `body` on each of `count` blocks of the inputs that are cut, and join the results."""

    body: Graph
    count: int
    is_cut: tuple[bool, ...]

    def infer(self, *inputs: Spec) -> list[Spec]:
        shapes = [(y.shape or (1,), y.dtype) for y in self.body.outputs]
        return [Spec((self.count * rows, *rest), dtype) for (rows, *rest), dtype in shapes]

    def compute(self, xp: Any, *inputs: Array) -> list[Array]:
        pairs = zip(inputs, self.is_cut)
        parts = [xp.split(x, self.count) if is_cut else [x] * self.count for x, is_cut in pairs]
        results = zip(*map(self.body._run, zip(*parts)))
        return [xp.concatenate([xp.atleast_1d(y) for y in blocks]) for blocks in results]


def in_blocks(graph: Graph, updates: int) -> Graph:
    """Return a fused graph with `Blocks` for its chains. Its last `updates` are left in place."""
    updated = set(graph.outputs[len(graph.outputs) - updates :])
    rows = {node: Rows.of(node) for node in graph.nodes if updated.isdisjoint(node.outputs)}
    chosen = {node: r for node, r in rows.items() if r and _gains_from_blocks(r)}
    if len(chosen) < 2:
        return graph
    readers, nodes = readers_of(graph), []
    for stage in _stages(graph, chosen):
        is_chain = len(stage) > 1 and stage[0] in chosen
        nodes += _as_blocks([chosen[node] for node in stage], readers) if is_chain else stage
    return Graph(graph.inputs, nodes, graph.outputs, graph._labels)


def _gains_from_blocks(rows: Rows) -> bool:
    """Whether it is large, and what every block has to fetch or total anew is small."""
    whole = [x for x in [*rows.node.inputs, *rows.node.outputs] if not rows.is_cut[x]]
    largest = _largest([rows])
    return (
        not rows.node.primitive.can_fail
        and rows.most_blocks >= MIN_BLOCKS
        and 4 * BLOCK_BYTES <= largest <= 4 * BLOCK_BYTES * rows.most_blocks
        and sum(x._spec.nbytes for x in whole) <= BLOCK_BYTES // 8
    )


def _largest(chain: list[Rows]) -> int:
    tensors = [x for r in chain for x in [*r.node.inputs, *r.node.outputs] if r.is_cut[x]]
    return max([x._spec.nbytes for x in tensors], default=0)


def _stages(graph: Graph, chosen: dict[Node, Rows]) -> list[list[Node]]:
    """Put each node in the earliest stage that it can be in. Chains and the rest take turns."""
    stages: dict[tuple[int, int], list[Node]] = defaultdict(list)
    made: dict[Tensor, tuple[int, Rows | None]] = {}
    last_effect = 0
    for node in graph.nodes:
        own, stage = chosen.get(node), last_effect if node.primitive.has_effects else 0
        for x in node.inputs:
            earlier, maker = made.get(x, (0, None))
            flows = (
                own
                and maker
                and own.most_blocks == maker.most_blocks
                and own.is_cut[x]
                and maker.is_cut[x]
            )
            stage = max(stage, earlier + (1 if maker and not flows else 0))
        stage += stage % 2 != bool(own)
        last_effect = stage if node.primitive.has_effects else last_effect
        made |= dict.fromkeys(node.outputs, (stage, own))
        stages[stage, own.most_blocks if own else 0].append(node)
    return [stages[key] for key in sorted(stages)]


def _as_blocks(chain: list[Rows], readers: Readers) -> list[Node]:
    """Return the node that runs `chain`, and those that join its blocks' totals."""
    wanted = min(max(MIN_BLOCKS, -(-_largest(chain) // BLOCK_BYTES)), chain[0].most_blocks)
    count = next(
        n for n in range(wanted, chain[0].most_blocks + 1) if chain[0].most_blocks % n == 0
    )
    inputs: dict[tuple[Tensor, bool], Tensor] = {}
    nodes, made = _narrowed(chain, count, inputs)
    members = {rows.node for rows in chain}
    leaving = [y for y in made if not members.issuperset(readers[y])]
    body = Graph(list(inputs.values()), nodes, [made[y] for y in leaving])
    blocks = Blocks(body, count, tuple(is_cut for _, is_cut in inputs))

    kinds = {y: kind for rows in chain for y, kind in rows.totals.items()}
    outputs = [buffer(s) if y in kinds else y for y, s in zip(leaving, blocks.infer())]
    place = chain[0].node.place
    result = [Node(blocks, [x for x, _ in inputs], outputs, place)]
    for y, parts in zip(leaving, outputs):
        if y in kinds:
            stacked = buffer(Spec((count, *y.shape), y.dtype))
            view = Node(View.whole(stacked._spec), [parts], [stacked], place)
            result.append(fused([view, Node(kinds[y]((0,)), [stacked], [y], place)], [y]))
    return result


def independent_rows(body: Graph, changing: int) -> Blocks | None:
    """Return a loop's fused `body` for blocks of rows, if they are worth a thread each.

    Its first `changing` inputs differ from turn to turn, and so have to be cut like its results.
    """
    chain = [rows for node in body.nodes if (rows := Rows.of(node)) and not rows.totals]
    if not chain or len(chain) < len(body.nodes):
        return None
    is_cut = dict.fromkeys(
        [*body.inputs[:changing], *[y for n in body.nodes for y in n.outputs]], True
    )
    if any(is_cut.setdefault(x, r.is_cut[x]) != r.is_cut[x] for r in chain for x in r.node.inputs):
        return None
    size = math.gcd(
        *[r.most_blocks for r in chain], *[len(x) if x.shape else 1 for x in body.inputs[:changing]]
    )
    counts = [n for n in range(2, min(size // MIN_LOOP_ROWS, MIN_BLOCKS) + 1) if size % n == 0]
    if not counts:
        return None
    cut = tuple(is_cut.get(x, False) for x in body.inputs)
    inputs = {(x, c): block_of(x, counts[-1] if c else 1) for x, c in zip(body.inputs, cut)}
    nodes, made = _narrowed(chain, counts[-1], inputs)
    if len(inputs) > len(body.inputs):  # A constant has a row for each of the batch's.
        return None
    graph = Graph(list(inputs.values()), nodes, [made[y] for y in body.outputs])
    return Blocks(graph, counts[-1], cut)


def _narrowed(
    chain: list[Rows], count: int, inputs: dict[tuple[Tensor, bool], Tensor]
) -> tuple[list[Node], dict[Tensor, Tensor]]:
    """Return the nodes for one block, and the block of each output. It adds to `inputs`."""
    nodes: list[Node] = []
    made: dict[Tensor, Tensor] = {}

    def source(x: Tensor, is_cut: bool) -> Tensor:
        if x in made or not (is_cut or isinstance(x, Tracer)):
            return made.get(x, x)
        return inputs.setdefault((x, is_cut), block_of(x, count if is_cut else 1))

    for rows in chain:
        nodes.append(rows.narrowed(count, source))
        made |= zip(rows.node.outputs, nodes[-1].outputs)
    return nodes, made
