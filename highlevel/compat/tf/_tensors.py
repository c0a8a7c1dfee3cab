"""What TensorFlow's users expect of a tensor's `shape` and `dtype`.

Tensors are lowlevel's own. Once `tf` is imported, their shapes are `TensorShape`s and their types
`DType`s. These are still tuples and strings, so other code need not know.
"""

import functools
import math
from typing import Any

import numpy as np

from highlevel.compat.tf._sizes import as_index
from lowlevel import Tensor, dtypes, ops, shapes
from lowlevel.ops.conversion import Identity
from lowlevel.tensor import TensorLike
from lowlevel.tracing import Tracer

newaxis = None


class DType(str):
    """The name of a type of elements, which can also be asked about that type."""

    __slots__ = ()
    __hash__ = str.__hash__

    name = property(str.__str__)
    base_dtype = property(lambda self: self)
    real_dtype = property(lambda self: as_dtype(dtypes.real_part(self)))
    as_numpy_dtype = property(lambda self: dtypes.to_numpy(self).type)
    size = property(lambda self: dtypes.to_numpy(self).itemsize)
    is_bool = property(lambda self: self == "bool")
    is_integer = property(dtypes.is_integer)
    is_floating = property(dtypes.is_float)
    is_complex = property(dtypes.is_complex)
    is_numeric = property(lambda self: self not in ("bool", "string"))
    is_unsigned = property(lambda self: self.startswith("uint"))
    min = property(lambda self: self._limits().min)
    max = property(lambda self: self._limits().max)

    def _limits(self) -> Any:
        if not (self.is_integer or self.is_floating):
            raise TypeError(f"Values of type {self} have no lowest and highest.")
        return (np.iinfo if self.is_integer else np.finfo)(dtypes.to_numpy(self))

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str):
            return str.__eq__(self, other)
        try:
            return isinstance(other, np.dtype | type) and self == dtypes.standardize(other)
        except ValueError:
            return False

    def __ne__(self, other: object) -> bool:
        return not self == other

    def is_compatible_with(self, other: Any) -> bool:
        """Return whether `other` names the same type."""
        return self == as_dtype(other)

    def __reduce__(self) -> Any:
        return str, (self.name,)


_DTYPES = {name: DType(name) for name in dtypes.ALL}


def as_dtype(type_value: Any) -> DType:
    """Return the `DType` for a name, a NumPy type or a Python type."""
    try:
        return _DTYPES[dtypes.standardize(type_value)]
    except ValueError as error:
        raise TypeError(*error.args) from None


class TensorShape(tuple[Any, ...]):
    """The size of each axis, or None where it is not known. `TensorShape(None)` has no rank."""

    __slots__ = ()
    __hash__ = tuple.__hash__

    def __new__(cls, dims: Any) -> Any:
        if dims is None or isinstance(dims, _AnyShape):
            return tuple.__new__(_AnyShape)
        is_array = isinstance(dims, TensorLike | np.ndarray)
        return tuple.__new__(cls, shapes.as_shape(dims) if is_array else shapes.one_or_many(dims))

    rank = ndims = property(len)
    dims = property(list)

    def as_list(self) -> list[Any]:
        """Return the sizes as a list."""
        return list(self)

    def is_fully_defined(self) -> bool:
        """Return whether every size is known."""
        return self.rank is not None and None not in self

    def num_elements(self) -> int | None:
        """Return the product of the sizes, if all are known."""
        return math.prod(self) if self.is_fully_defined() else None

    def concatenate(self, other: Any) -> "TensorShape":
        """Return this shape followed by `other`."""
        other = TensorShape(other)
        return TensorShape(None if None in (self.rank, other.rank) else (*self, *other))

    def is_compatible_with(self, other: Any) -> bool:
        """Return whether one tensor could have both shapes."""
        other = TensorShape(other)
        if None in (self.rank, other.rank):
            return True
        return len(self) == len(other) and all(
            a is None or b is None or a == b for a, b in zip(self, other)
        )

    def assert_is_compatible_with(self, other: Any) -> None:
        """Raise a `ValueError` unless one tensor could have both shapes."""
        if not self.is_compatible_with(other):
            raise ValueError(f"Shapes {self} and {TensorShape(other)} are incompatible.")

    def __getitem__(self, key: Any) -> Any:
        part = tuple.__getitem__(self, key)
        return tuple.__new__(TensorShape, part) if type(key) is slice else part

    def __add__(self, other: Any) -> Any:
        is_sizes = isinstance(other, list | tuple)
        return tuple.__new__(TensorShape, (*self, *other)) if is_sizes else NotImplemented

    def __radd__(self, other: Any) -> Any:
        if isinstance(other, list):  # After `sizes += x.shape`, it must still be a list.
            return [*other, *self]
        return TensorShape((*other, *self)) if isinstance(other, tuple) else NotImplemented

    def __eq__(self, other: object) -> bool:
        if isinstance(other, _AnyShape):
            return False
        return tuple.__eq__(self, tuple(other) if isinstance(other, list) else other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __reduce__(self) -> Any:
        return tuple, (tuple(self),)


class _AnyShape(TensorShape):
    """A shape of which not even the rank is known."""

    __slots__ = ()
    __hash__ = tuple.__hash__
    rank = ndims = dims = property(lambda self: None)

    def __iter__(self) -> Any:
        raise ValueError("This shape's rank is not known, so its sizes cannot be listed.")

    def __eq__(self, other: object) -> bool:
        return other is None or isinstance(other, _AnyShape)

    def __reduce__(self) -> Any:
        return TensorShape, (None,)

    def __repr__(self) -> str:
        return "<unknown>"


@functools.lru_cache(maxsize=1024)
def _shape_for(sizes: shapes.Shape) -> TensorShape:
    return TensorShape([n if shapes.known(n) else None for n in sizes])


def _set_shape(self: TensorLike, shape: Any) -> None:
    """Check that this has the given shape. A size that was not known is known from now on."""
    shape = TensorShape(shape)
    TensorShape(self.shape).assert_is_compatible_with(shape)
    if shape.rank and None in self.shape:
        sizes = [old if new is None else new for old, new in zip(self._spec.shape, shape)]
        self._spec = self._spec._replace(shape=tuple(sizes))  # type: ignore[misc]


class _Reference:
    """Stands for a tensor in a set, or as a dict's key."""

    def __init__(self, x: TensorLike) -> None:
        self.deref = lambda: x

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Reference) and self.deref() is other.deref()

    def __hash__(self) -> int:
        return id(self.deref())


def _format(self: Tensor, specification: str) -> str:
    """Show only the values in an f-string, where there are values."""
    if isinstance(self, Tracer):
        return TensorLike.__format__(self, specification)
    return format(np.asarray(self.numpy()), specification)


def extend_tensors() -> None:
    """Give every tensor and variable the attributes that TensorFlow's have."""
    additions = {
        "shape": property(lambda x: _shape_for(x._spec.shape), doc=TensorLike.shape.__doc__),
        "dtype": property(lambda x: _DTYPES[x._spec.dtype], doc=TensorLike.dtype.__doc__),
        "get_shape": lambda x: x.shape,
        "set_shape": _set_shape,
        "ref": lambda x: _Reference(x),
    }
    for name, addition in additions.items():
        setattr(TensorLike, name, addition)
    Tensor.__format__ = _format  # type: ignore[method-assign, assignment]
    Tracer.__index__ = as_index  # type: ignore[method-assign, assignment]


def with_methods(x: Tensor, **methods: Any) -> Tensor:
    """Return a tensor with the values of `x`, which alone has these methods."""
    x = Identity()(x)
    as_plain = lambda self, protocol: (ops.convert_to_tensor, (self.numpy(),))
    x.__class__ = type("Tensor", (type(x),), {"__slots__": (), "__reduce_ex__": as_plain} | methods)
    return x
