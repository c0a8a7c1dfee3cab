"""What is known about a dataset's elements before any is read."""

from collections.abc import Callable
from typing import Any

import numpy as np

from highlevel.data.blocks import Block, flatten, holds_objects, map_leaves
from lowlevel import SparseTensor, dtypes, shapes, tree
from lowlevel.tensor import TensorLike

Shape = tuple[int | None, ...]


class TypeSpec:
    """The description of one leaf of an element. Two are equal if they say the same."""

    def _facts(self) -> dict[str, Any]:
        return vars(self)

    def _with_shape(self, change: Callable[[Shape], Shape]) -> Any:
        return self

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._facts() == other._facts()

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        facts = ", ".join(f"{name}={value!r}" for name, value in self._facts().items())
        return f"{type(self).__name__}({facts})"


class ArraySpec(TypeSpec):
    """Its shape and type are spelled as a tensor's are, which importing `tf` changes."""

    def __init__(self, shape: Any, dtype: Any) -> None:
        self._spec = shapes.Spec(as_shape(shape), dtypes.standardize(dtype))

    @property
    def shape(self) -> Any:
        """The size of each axis, with None for one that varies."""
        return None if self._spec.shape is None else vars(TensorLike)["shape"].fget(self)

    @property
    def dtype(self) -> str:
        """The name of the entries' type."""
        return vars(TensorLike)["dtype"].fget(self)

    def _facts(self) -> dict[str, Any]:
        others = {name: value for name, value in vars(self).items() if name != "_spec"}
        return self._spec._asdict() | others


class TensorSpec(ArraySpec):
    """The shape and type of a tensor. A size that may vary is None, and so is an unknown shape.

    >>> highlevel.data.TensorSpec((None, 3), "float32").is_compatible_with(ops.ones((5, 3)))
    True
    """

    def __init__(self, shape: Any, dtype: Any = "float32", name: str | None = None) -> None:
        super().__init__(shape, dtype)
        self.name = name

    @classmethod
    def from_tensor(cls, tensor: Any, name: str | None = None) -> "TensorSpec":
        """Return the description of `tensor`."""
        return cls(tensor.shape, tensor.dtype, name)

    def is_compatible_with(self, spec_or_tensor: Any) -> bool:
        """Return whether the types are equal, and the shapes agree wherever both are known."""
        same_type = self.dtype == dtypes.standardize(spec_or_tensor.dtype)
        return same_type and agree(self.shape, as_shape(spec_or_tensor.shape))

    def _with_shape(self, change: Callable[[Shape], Shape]) -> "TensorSpec":
        return TensorSpec(None if self.shape is None else change(self.shape), self.dtype)


class RaggedTensorSpec(ArraySpec):
    """The shape and type of a ragged tensor, whose `ragged_rank` axes after the first vary."""

    def __init__(
        self,
        shape: Any = None,
        dtype: Any = "float32",
        ragged_rank: int | None = None,
        row_splits_dtype: Any = "int64",
    ) -> None:
        super().__init__(shape, dtype)
        if ragged_rank is None and self.shape is None:
            raise ValueError("A `RaggedTensorSpec` needs a `shape` or a `ragged_rank`.")
        self.ragged_rank = len(self.shape) - 1 if ragged_rank is None else ragged_rank
        self.row_splits_dtype = dtypes.standardize(row_splits_dtype)

    def _with_shape(self, change: Callable[[Shape], Shape]) -> "RaggedTensorSpec":
        if self.shape is None:
            return self
        shape = change(self.shape)
        return RaggedTensorSpec(shape, self.dtype, self.ragged_rank + len(shape) - len(self.shape))


class SparseTensorSpec(ArraySpec):
    """The shape and type of a sparse tensor."""

    def __init__(self, shape: Any = None, dtype: Any = "float32") -> None:
        super().__init__(shape, dtype)

    def _with_shape(self, change: Callable[[Shape], Shape]) -> "SparseTensorSpec":
        return self if self.shape is None else SparseTensorSpec(change(self.shape), self.dtype)


class DatasetSpec(TypeSpec):
    """The description of a dataset that is a part of an element, such as a window."""

    def __init__(self, element_spec: Any) -> None:
        self.element_spec = element_spec


class NoneSpec(TypeSpec):
    """The description of a None in an element."""


def as_shape(shape: Any) -> Any:
    if shape is None or getattr(shape, "rank", 0) is None:
        return None
    sizes = [shape] if isinstance(shape, int | np.integer) else shape
    return tuple(int(n) if n is not None and shapes.known(n) else None for n in sizes)


def agree(first: Shape | None, second: Shape | None) -> bool:
    if first is None or second is None:
        return True
    pairs = zip(first, second)
    return len(first) == len(second) and all(a is None or b is None or a == b for a, b in pairs)


def reshaped(spec: Any, change: Callable[[Shape], Shape]) -> Any:
    """Return a nest of specs with `change` applied to each shape."""
    return map_leaves(lambda leaf: leaf._with_shape(change), spec)


def batched(spec: Any, size: int | None) -> Any:
    return reshaped(spec, lambda shape: (size, *shape))


def spec_of(block: Block) -> Any:
    """Return the description of the elements of `block`."""
    return tree.unflatten(block.structure, map(_spec_of_column, block.columns))


def _spec_of_column(column: np.ndarray) -> TypeSpec:
    if not holds_objects(column):
        return TensorSpec(column.shape[1:], column.dtype)
    first = column[0]
    if first is None:
        return NoneSpec()
    if isinstance(first, SparseTensor):
        return SparseTensorSpec(first.shape, first.dtype)
    if hasattr(first, "element_spec"):
        return DatasetSpec(first.element_spec)
    return RaggedTensorSpec((None, *first.shape[1:]), first.dtype, getattr(first, "ragged_rank", 0))


def common(*specs: Any) -> Any:
    """Return the description that fits the elements of several datasets."""
    nests = [flatten(spec) for spec in specs]
    leaves, structure = nests[0]
    kind = lambda leaf: (type(leaf), getattr(leaf, "dtype", None))
    for spec, (others, other_structure) in zip(specs, nests):
        if other_structure != structure or list(map(kind, others)) != list(map(kind, leaves)):
            raise TypeError(
                f"The datasets' elements must have the same structure and types, but they are "
                f"{specs[0]} and {spec}. Make them alike with `map`."
            )
        leaves = list(map(_common_leaf, leaves, others))
    return tree.unflatten(structure, leaves)


def _common_leaf(first: Any, second: Any) -> Any:
    if first == second or not hasattr(first, "shape"):
        return first
    if first.shape is None or second.shape is None or len(first.shape) != len(second.shape):
        return TensorSpec(None, first.dtype)
    return first._with_shape(lambda x: [a if a == b else None for a, b in zip(x, second.shape)])
