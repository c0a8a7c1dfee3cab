"""`TensorFlowOpLayer`, in which TensorFlow 1.14 to 2.3 saved one node of its graph."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from highlevel.saving.legacy.tf_functions import FUNCTIONS, TFOpLambda
from highlevel.serialization import deserialize_keras_object, snake_case

# The nodes that are not named like their function.
# fmt: off
_NAMES = {
    "AddV2": "add", "ArgMax": "argmax", "ArgMin": "argmin", "BatchMatMul": "matmul",
    "BatchMatMulV2": "matmul", "ConcatV2": "concat", "FloorMod": "floormod", "MatMul": "matmul",
    "Mul": "multiply", "Neg": "negative", "Pack": "stack", "RealDiv": "divide",
    "ReverseV2": "reverse", "SelectV2": "where", "SplitV": "split", "StridedSlice": "getitem",
    "Sub": "subtract", "Unpack": "unstack",
    **{op: f"reduce_{op.lower()}" for op in ("All", "Any", "Max", "Mean", "Min", "Prod", "Sum")},
}
_KEYWORDS = {  # The attributes that a function needs. The others repeat types and counts.
    "DstT": "dtype", "adj_x": "transpose_a", "adj_y": "transpose_b", "alpha": "alpha",
    "axis": "axis", "keep_dims": "keepdims", "output_type": "output_type", "squeeze_dims": "axis",
    "transpose_a": "transpose_a", "transpose_b": "transpose_b",
}
# fmt: on
_TYPES = {"DT_DOUBLE": "float64", "DT_FLOAT": "float32", "DT_HALF": "float16"}


class TensorFlowOpLayer(TFOpLambda):
    """A node's operands are the tensors of the call, with the constants put in between."""

    _op: str
    _attributes: dict[str, Any]
    _constants: dict[int, Any]

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        node = config["node_def"]
        op = node["op"]
        self = cls(config["name"], op, FUNCTIONS.get(_NAMES.get(op) or snake_case(op)))
        self._op = op
        self._attributes = {key: _attribute(value) for key, value in node.get("attr", {}).items()}
        constants = deserialize_keras_object(config.get("constants") or {})
        self._constants = {int(index): np.asarray(x).tolist() for index, x in constants.items()}
        return self

    def __call__(self, inputs: Any) -> Any:
        operands = list(inputs) if isinstance(inputs, list) else [inputs]
        for index, constant in sorted(self._constants.items()):
            operands.insert(index, constant)
        keywords = {_KEYWORDS[key]: x for key, x in self._attributes.items() if key in _KEYWORDS}
        return super().__call__(*self._arguments(operands), **keywords)

    def _arguments(self, operands: list[Any]) -> list[Any]:
        match self._op:
            case "AddN" | "Pack":
                return [operands]
            case "ConcatV2":
                return [operands[:-1], operands[-1]]
            case "Split":
                return [operands[1], self._attributes["num_split"], operands[0]]
            case "StridedSlice":
                return [operands[0], [self._index(i, *x) for i, x in enumerate(zip(*operands[1:]))]]
        return operands

    def _index(self, position: int, start: int, stop: int, step: int) -> Any:
        is_set = lambda name: self._attributes.get(f"{name}_mask", 0) >> position & 1
        if is_set("ellipsis") or is_set("new_axis"):
            return ... if is_set("ellipsis") else None
        if is_set("shrink_axis"):
            return start
        return slice(None if is_set("begin") else start, None if is_set("end") else stop, step)


def _attribute(value: Mapping[str, Any]) -> Any:
    match value:
        case {"i": number}:
            return int(number)
        case {"type": name}:
            return _TYPES.get(name) or name.removeprefix("DT_").lower()
        case {"list": items}:
            return [int(number) for number in items.get("i", [])] or None
    return next(iter(value.values()), None)
