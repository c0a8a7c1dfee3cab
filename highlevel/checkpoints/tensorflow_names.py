"""The names that TensorFlow's checkpoints give to the steps inside Keras 2 and Keras 3 objects."""

from typing import Any

from highlevel.checkpoints.tensors import Node
from highlevel.models import Sequential
from highlevel.models.functional import Functional
from highlevel.optimizers import Optimizer

# What the optimizers of Keras 2.10 and earlier called their slots.
SLOTS = {"m": "momentum", "v": "velocity", "rms": "velocity", "vhat": "velocity_hat"}


def edges(obj: Any, ours: dict[str, Any], node: Node, nodes: list[Node]) -> dict[str, Any]:
    """Return the steps from `obj` under those names too, given the node that it is matched to."""
    if isinstance(obj, list | tuple | dict):
        return ours
    steps = {f"_{name}": child for name, child in ours.items()}  # Keras 3 has `_kernel`.
    if isinstance(obj, Sequential):
        steps["_functional"] = {"_operations": [None, *obj._layers]}
        steps |= {f"layer-{index}": layer for index, layer in enumerate(obj._layers)}
    elif isinstance(obj, Functional):
        steps["_operations"] = dict(enumerate(obj._layer_graph.operations))
        weighty = [layer for layer in obj._layers if layer.weights]
        steps |= {f"layer_with_weights-{index}": layer for index, layer in enumerate(weighty)}
    elif isinstance(obj, Optimizer):
        return steps | ours | _optimizer_edges(obj, node, nodes)
    return steps | ours


def _optimizer_edges(optimizer: Optimizer, node: Node, nodes: list[Node]) -> dict[str, Any]:
    count, rate = optimizer._iterations, optimizer._learning_rate
    slots = [x for x in optimizer._variables if x is not count and x is not rate]
    listed = nodes[node.children["_variables"]].children if "_variables" in node.children else {}
    lists_rate = node.children.get("_learning_rate") in listed.values()  # Keras 3 does.
    variables = [count, rate, *slots] if lists_rate else [count, *slots]
    return {"iter": count, "learning_rate": rate, "_variables": variables}
