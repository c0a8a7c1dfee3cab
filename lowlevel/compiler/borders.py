"""Leave out the border of a convolution's result that the pooling after it never sees.

Pooling 11 x 11 positions in twos reads only 10 x 10 of them. The other sixth of the work is wasted,
and so is that of the gradients, which are zero there.
"""

import dataclasses

from lowlevel.compiler.copies import Readers, node_of, readers_of
from lowlevel.graph import Graph
from lowlevel.ops.convolution import Conv, ConvInputGrad, ConvKernelGrad, Convolution
from lowlevel.ops.pooling import Pooling, Unpool
from lowlevel.primitive import Elementwise, Node
from lowlevel.shapes import Shape, known
from lowlevel.tensor import Tensor


def crop_unseen_borders(graph: Graph) -> Graph:
    """Return `graph` with smaller windows, where nothing else needs the border."""
    makers = {y: node for node in graph.nodes for y in node.outputs}
    readers = readers_of(graph)

    cropped: dict[Node, Shape] = {}
    for node in graph.nodes:
        if isinstance(node.primitive, Pooling) and known(*node.primitive.window.space):
            seen = node.primitive.window.seen
            is_gradient = isinstance(node.primitive, Unpool)
            chain = _after(node, readers) if is_gradient else _before(node, makers, readers)
            if chain and seen != node.primitive.window.space and cropped.keys().isdisjoint(chain):
                cropped |= dict.fromkeys([node, *chain], seen)

    nodes, renamed = [], dict[Tensor, Tensor]()
    for node in graph.nodes:
        new = dataclasses.replace(node, inputs=[renamed.get(x, x) for x in node.inputs])
        if node in cropped:
            primitive = node.primitive
            if isinstance(primitive, Pooling | Convolution):
                side = "space" if isinstance(primitive, Pooling) else "positions"
                window = dataclasses.replace(primitive.window, **{side: cropped[node]})
                primitive = dataclasses.replace(primitive, window=window)
            new = node_of(primitive, new.inputs, node.place)
            renamed |= zip(node.outputs, new.outputs)
        nodes.append(new)
    return Graph(graph.inputs, nodes, [renamed.get(y, y) for y in graph.outputs], graph._labels)


def _before(pool: Node, makers: dict[Tensor, Node], readers: Readers) -> list[Node]:
    """Return the convolution that feeds only `pool`, and the bias and activation between them."""
    chain, x = [], pool.inputs[0]
    while x in makers and len(readers[x]) == 1:
        chain.append(makers[x])
        if isinstance(makers[x].primitive, Conv):
            return chain
        spatial = [other for other in makers[x].inputs if set(other.shape[:-1]) - {1}]
        is_plain = isinstance(makers[x].primitive, Elementwise) and not makers[x].primitive.can_fail
        if not is_plain or [other.shape for other in spatial] != [x.shape]:
            break
        x = spatial[0]
    return []


def _after(unpool: Node, readers: Readers) -> list[Node]:
    """Return the readers of `unpool`, if they are all gradients of a convolution."""
    y = unpool.outputs[0]
    places: dict[type, int] = {ConvInputGrad: 0, ConvKernelGrad: 1}
    chain = [
        node
        for node in readers[y]
        if node
        and [i for i, x in enumerate(node.inputs) if x is y] == [places.get(type(node.primitive))]
    ]
    return chain if len(chain) == len(readers[y]) else []
