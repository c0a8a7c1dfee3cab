"""A recurrent layer that is given its first states used to get its input's mask too.

Since Keras 3 it must be handed that mask, so the mask is computed again from its source.
"""

import functools
from collections.abc import Mapping
from typing import Any, Self

from highlevel import layers, ops
from highlevel.saving.legacy.tf_functions import TFOpLambda
from highlevel.serialization import lookup
from highlevel.symbolic import KerasTensor, Node, Operation

_MERGES = (layers.Add, layers.Average, layers.Concatenate, layers.Multiply, layers.Subtract)


class HandedItsMask(Operation):
    """Stands for a recurrent layer while a graph is read. What it records is that layer's call."""

    def __init__(self, layer: Any) -> None:
        super().__init__(layer.name)
        self._layer = layer
        self._mask_from = TFOpLambda(f"{layer.name}.mask", "mask", _mask_from)

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        return cls(lookup("layer", config["layer"]))

    def __call__(self, sequences: Any, **kwargs: Any) -> Any:
        if "initial_state" in kwargs and "mask" not in kwargs and (sources := _sources(sequences)):
            kwargs["mask"] = self._mask_from([(node.inputs[0], node.operation) for node in sources])
        return self._layer(sequences, **kwargs)


def _sources(sequences: KerasTensor) -> list[Node]:
    """Return the calls that made the mask of `sequences`. None, if one is inside another model."""
    sources, seen, pending = [], set(), [sequences]
    while pending:
        if (x := pending.pop())._mask is None or (node := x._node) is None or node in seen:
            continue
        seen.add(node)
        if isinstance(node.operation, layers.Embedding | layers.Masking):
            sources.append(node)
        elif all(y._mask is None for y in node.inputs):
            return []
        else:
            pending += node.inputs if isinstance(node.operation, _MERGES) else node.inputs[:1]
    return sources


def _mask_from(sources: list[tuple[KerasTensor, Any]]) -> Any:
    masks = (
        ops.any(ops.not_equal(x, layer.mask_value), -1)
        if isinstance(layer, layers.Masking)
        else ops.not_equal(x, 0)
        for x, layer in sources
    )
    return functools.reduce(ops.logical_and, masks)
