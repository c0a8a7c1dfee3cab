"""Calls of TensorFlow's functions among a model's layers, which Keras 2 saved as `TFOpLambda`.

Each is made again with `ops`, so the model that comes out is an ordinary one of Keras 3.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np

from highlevel import ops, registry
from highlevel.symbolic import KerasTensor, Operation, symbols_in
from lowlevel import tree

Function = Callable[..., Any]


class Sizes(KerasTensor):
    """The result of `tf.shape`, or of arithmetic on it. A size that is not known yet is None."""

    def __init__(self, values: Any) -> None:
        self.values = np.array(values, object).tolist()
        super().__init__(np.shape(self.values), "int32")


class TFOpLambda(Operation):
    """Stands for one function while a graph is read. What it records is that function's `ops`."""

    def __init__(self, name: str, label: str, function: Function | None) -> None:
        super().__init__(name)
        function = registry.get_registered_object(label) or function
        if function is None:
            raise registry.UnknownNameError(
                f"Layer '{name}' calls TensorFlow's {label[:100]!r}, which is not supported in "
                f"files. Write it with `ops`, and pass `custom_objects={{{label[:100]!r}: ...}}`."
            )
        self._function, self._steps = function, 0

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        label = config.get("function") or config["method_name"]
        *modules, name = label.split(".")
        is_known = set(modules) <= {
            "__operators__",
            "compat",
            "image",
            "linalg",
            "math",
            "nn",
            "v1",
        }
        return cls(config["name"], label, FUNCTIONS.get(name) if is_known else None)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        kwargs.pop("name", None)
        given = symbols_in((args, kwargs))
        args, kwargs = tree.map_leaves(lambda x: getattr(x, "values", x), (args, kwargs))
        is_unknown = any(isinstance(x, Sizes) and None in np.ravel(x.values) for x in given)
        only_sizes = all(isinstance(x, Sizes) for x in given)
        if only_sizes and self._function in _ON_SIZES:
            return Sizes(_ON_SIZES[self._function](*args, **kwargs))
        if only_sizes and is_unknown and self._function in _ARITHMETIC and given[0].shape == ():
            return Sizes(None)
        if is_unknown and self._function is not _reshape:
            raise ValueError(
                f"Layer '{self.name}' computes with a size that is not known until the model runs. "
                "Make the model in code, with that step inside a layer, and call `load_weights`."
            )
        if only_sizes and self._function in _ARITHMETIC:
            return Sizes(np.asarray(self._function(*args, **kwargs)))
        result = self._function(*args, **kwargs)
        self._name_steps(symbols_in(result), given)
        return result

    def _name_steps(self, results: list[KerasTensor], given: list[KerasTensor]) -> None:
        """The last step takes this layer's name. Default names could clash with the file's."""
        pending, seen = list(results), {x._node for x in given}
        while pending:
            if (node := pending.pop()._node) is not None and node not in seen:
                seen.add(node)
                node.operation.name = self.name + (f".step_{self._steps}" if self._steps else "")
                self._steps += 1
                pending += node.inputs


def _like(value: Any, other: Any) -> Any:
    """A constant takes the type of the tensor that it meets."""
    if isinstance(value, list | tuple) and not symbols_in(value):
        return np.array(value, getattr(other, "dtype", None))
    return value


def _binary(function: Function) -> Function:
    return lambda x, y: function(_like(x, y), _like(y, x))


def _reduction(function: Function) -> Function:
    def reduce(x: Any, axis: Any = None, keepdims: Any = None, **old: Any) -> Any:
        axis, keepdims = (
            old.pop("reduction_indices", None) or axis,
            old.pop("keep_dims", 0) or keepdims,
        )
        return function(x, axis, bool(keepdims), **old)

    return reduce


def _search(function: Function) -> Function:
    return lambda x, axis=None, output_type="int64", dimension=None: ops.cast(
        function(x, axis or dimension or 0), output_type
    )


def _listed(values: Any) -> list[Any]:
    values = list(values) if isinstance(values, list | tuple) else [values]
    return [_like(x, next(iter(symbols_in(values)), None)) for x in values]


def _key(spec: Any) -> Any:
    if isinstance(spec, dict):
        return slice(spec["start"], spec["stop"], spec["step"])
    return tuple(map(_key, spec)) if isinstance(spec, list | tuple) else spec


def _get_item(x: Any, slice_spec: Any, var: None = None) -> Any:
    return ops.get_item(x, _key(slice_spec))


def _reshape(x: Any, shape: Any) -> Any:
    """One size may be left open. If the batch's is, a -1 among the rest is worked out here."""
    shape = list(shape)
    if shape[:1] == [None] and -1 in shape and None not in (*shape[1:], *x.shape[1:]):
        shape[shape.index(-1)] = math.prod(x.shape[1:]) // -math.prod(shape[1:])
    return ops.reshape(x, [-1 if size is None else size for size in shape])


def _matmul(
    a: Any, b: Any, transpose_a: bool = False, transpose_b: bool = False, **more: Any
) -> Any:
    flips = transpose_a or more.pop("adjoint_a", 0), transpose_b or more.pop("adjoint_b", 0)
    if more.get("output_type"):
        raise ValueError("The `output_type` of `matmul` is not supported.")
    pair = _like(a, b), _like(b, a)
    return ops.matmul(*(ops.swapaxes(x, -1, -2) if flip else x for x, flip in zip(pair, flips)))


def _split(x: Any, num_or_size_splits: Any, axis: int = 0, num: Any = None) -> Any:
    if isinstance(sizes := num_or_size_splits, int):
        return ops.split(x, sizes, axis)
    sizes = [x.shape[axis] - sum(sizes) - 1 if size == -1 else size for size in sizes]
    return ops.split(x, np.cumsum(sizes)[:-1].tolist(), axis)


def _pad(x: Any, paddings: Any, mode: str = "constant", constant_values: Any = 0) -> Any:
    return ops.pad(
        x, paddings, mode.lower(), constant_values if mode.lower() == "constant" else None
    )


def _convert(x: Any, dtype: Any = None, dtype_hint: Any = None) -> Any:
    return ops.cast(x, dtype or x.dtype)  # A hint applies only to what is not a tensor yet.


def _l2_normalize(x: Any, axis: Any = None, epsilon: float = 1e-12, dim: Any = None) -> Any:
    squares = ops.sum(ops.square(x), dim if axis is None else axis, keepdims=True)
    return x * ops.rsqrt(ops.maximum(squares, epsilon))


def _along_last(function: Function) -> Function:
    return lambda x, axis=None, dim=None: function(
        x, next(a for a in (axis, dim, -1) if a is not None)
    )


def _gather(
    x: Any, indices: Any, validate_indices: Any = None, axis: Any = None, batch_dims: int = 0
) -> Any:
    if batch_dims:
        raise ValueError("The `batch_dims` of `gather` is not supported.")
    return ops.take(_like(x, None), _like(indices, None), axis or 0)


def _resize(
    x: Any, size: Any, method: str = "bilinear", antialias: bool = False, **more: Any
) -> Any:
    if not isinstance(method, str) or any(more.values()):
        raise ValueError(f"`resize` is not supported with {method=} and {more}.")
    return ops.image.resize(x, size, method, antialias, data_format="channels_last")


# fmt: off
_UNARY = (
    "abs", "ceil", "cos", "cosh", "elu", "erf", "exp", "expm1", "floor", "log", "log1p",
    "log_sigmoid", "logical_not", "negative", "reciprocal", "relu", "relu6", "round", "rsqrt",
    "selu", "sigmoid", "sign", "silu", "sin", "sinh", "softplus", "softsign", "sqrt", "square",
    "stop_gradient", "swish", "tan", "tanh",
)
_BINARY = {
    **{name: name for name in (
        "add", "divide", "divide_no_nan", "equal", "greater", "greater_equal", "less", "less_equal",
        "logical_and", "logical_or", "maximum", "minimum", "multiply", "not_equal", "subtract",
    )},
    "atan2": "arctan2", "floor_div": "floor_divide", "floordiv": "floor_divide", "floormod": "mod",
    "pow": "power", "realdiv": "divide", "truediv": "divide",
}
_REDUCTIONS = {
    "all": "all", "any": "any", "logsumexp": "logsumexp", "max": "max", "mean": "mean",
    "min": "min", "prod": "prod", "std": "std", "sum": "sum", "variance": "var",
}
# fmt: on

FUNCTIONS: dict[str, Function] = {
    **{name: getattr(ops, name) for name in _UNARY},
    **{name: getattr(ops, f"arc{name[1:]}") for name in ("acos", "asin", "atan")},
    **{name: _binary(getattr(ops, ours)) for name, ours in _BINARY.items()},
    **{f"reduce_{name}": _reduction(getattr(ops, ours)) for name, ours in _REDUCTIONS.items()},
    "add_n": lambda xs: sum(_listed(xs)[1:], _listed(xs)[0]),
    "argmax": _search(ops.argmax),
    "argmin": _search(ops.argmin),
    "bias_add": lambda x, bias, data_format=None: x + _like(bias, x),
    "broadcast_to": lambda x, shape: ops.broadcast_to(x, shape),
    "cast": lambda x, dtype: ops.cast(x, dtype),
    "clip_by_value": lambda x, clip_value_min, clip_value_max: ops.clip(
        x, clip_value_min, clip_value_max
    ),
    "concat": lambda values, axis: ops.concatenate(_listed(values), axis),
    "convert_to_tensor": _convert,
    "eq": lambda x, other: ops.equal(x, _like(other, x)),
    "expand_dims": lambda x, axis=None, dim=None: ops.expand_dims(x, dim if axis is None else axis),
    "gather": _gather,
    "gelu": lambda x, approximate=False: ops.gelu(x, approximate),
    "getitem": _get_item,
    "identity": ops.copy,
    "l2_normalize": _l2_normalize,
    "leaky_relu": lambda x, alpha=0.2: ops.leaky_relu(x, alpha),
    "log_softmax": _along_last(ops.log_softmax),
    "matmul": _matmul,
    "ne": lambda x, other: ops.not_equal(x, _like(other, x)),
    "norm": lambda x, ord="euclidean", axis=None, keepdims=None: ops.norm(
        x, None if ord == "euclidean" else ord, axis, bool(keepdims)
    ),
    "one_hot": lambda x, depth, axis=-1, dtype=None: ops.one_hot(x, depth, axis, dtype),
    "ones_like": lambda x, dtype=None: ops.ones_like(x, dtype),
    "pad": _pad,
    "repeat": lambda x, repeats, axis=None: ops.repeat(x, repeats, axis),
    "reshape": _reshape,
    "resize": _resize,
    "reverse": lambda x, axis: ops.flip(x, axis),
    "shape": lambda x, out_type=None: Sizes(x.shape),
    "softmax": _along_last(ops.softmax),
    "split": _split,
    "squared_difference": lambda x, y: ops.square(_like(x, y) - _like(y, x)),
    "squeeze": lambda x, axis=None, squeeze_dims=None: ops.squeeze(x, squeeze_dims or axis),
    "stack": lambda values, axis=0: ops.stack(_listed(values), axis),
    "tensordot": lambda a, b, axes: ops.tensordot(_like(a, b), _like(b, a), axes),
    "tile": lambda x, multiples: ops.tile(x, multiples),
    "transpose": lambda x, perm=None, conjugate=False: ops.transpose(
        ops.conj(x) if conjugate else x, perm
    ),
    "unstack": lambda x, num=None, axis=0: ops.unstack(x, num, axis),
    "where": lambda condition, x, y: ops.where(condition, _like(x, y), _like(y, x)),
    "zeros_like": lambda x, dtype=None: ops.zeros_like(x, dtype),
}
_ARITHMETIC = {FUNCTIONS[name] for name in ("cast", "reduce_prod", "sqrt", *_BINARY)}
# These only move sizes about, so they work on unknown ones too.
_ON_SIZES: dict[Function, Function] = {
    _get_item: lambda sizes, slice_spec: np.array(sizes, object)[_key(slice_spec)],
    FUNCTIONS["concat"]: lambda values, axis: [size for part in values for size in part],
    FUNCTIONS["stack"]: lambda values, *axis, **named_axis: values,
}
