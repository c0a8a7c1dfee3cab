"""`tf.TensorArray`, a list of tensors that a compiled loop can fill."""

import operator
from typing import Any

from highlevel.compat.tf import _arranging, _creation, _indexing
from highlevel.compat.tf._runtime import executing_eagerly
from highlevel.compat.tf._tensors import TensorShape, as_dtype
from lowlevel import Tensor, context, ops, tree
from lowlevel.tracing import TracingError


class TensorArray(tree.Branch):
    """A list of `size` tensors. Keep what `write` returns: `array = array.write(i, x)`.

    Args:
        dtype: The type of the tensors.
        size: How many there are. One that is not written holds zeros.
        dynamic_size: Whether writing beyond the end makes it longer.
        clear_after_read: A hint about memory. An entry can always be read again.
        element_shape: The shape of each tensor, as far as it is known.
        infer_shape: A hint. Tensors need one shape only to be stacked, or in a compiled loop.

    >>> from highlevel.compat import tf
    >>> tf.TensorArray(tf.int32, 2).write(1, 7).stack().numpy()
    array([0, 7], dtype=int32)
    """

    def __init__(
        self,
        dtype: Any,
        size: Any = None,
        dynamic_size: bool | None = None,
        clear_after_read: bool | None = None,
        *,
        infer_shape: bool = True,
        element_shape: Any = None,
        name: str | None = None,
    ) -> None:
        if size is None:
            raise ValueError("A `TensorArray` needs a `size`, which with `dynamic_size` may be 0.")
        self.dtype, self.dynamic_size = as_dtype(dtype), bool(dynamic_size)
        self.element_shape, self._name = TensorShape(element_shape), name
        # It holds its entries by index, until a loop's index is traced. Then they are stacked.
        self._size: Any = size
        self._entries: Any = {}

    def _split(self) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        return (self._entries, self._size), (self.dtype, self.dynamic_size, self.element_shape)

    @classmethod
    def _join(cls, parts: Any, settings: Any) -> "TensorArray":
        array = cls(settings[0], 0, settings[1], element_shape=settings[2])
        array._entries, array._size = parts
        return array

    def _holding(self, entries: Any, size: Any = None) -> "TensorArray":
        return self._join((entries, size), self._split()[1])

    def _stacked(self, entry_shape: Any) -> "TensorArray":
        if self._size is None:
            return self
        if self.dynamic_size:
            raise TracingError(
                f"{context.here()}: a `TensorArray` that grows cannot be part of a compiled loop. "
                "Give it its full `size`, without `dynamic_size`."
            )
        array = self._holding(_creation.zeros([self._size, *entry_shape], self.dtype))
        for index, value in self._entries.items():
            array = array.write(index, value)
        return array

    def _entry_shape(self) -> Any:
        """Return the shape of an entry, or None if nothing has told it yet."""
        if self._size is None:
            return ops.shape(self._entries)[1:]
        declared = self.element_shape if self.element_shape.is_fully_defined() else None
        return next(map(ops.shape, self._entries.values()), declared)

    def _place(self, index: Any, may_grow: bool = False) -> int | None:
        """Return `index` as a number, or None if the entries have to be stacked to use it."""
        try:
            index, size = operator.index(index), operator.index(self._size)
        except TypeError:
            return None
        if index < 0 or (index >= size and not may_grow):
            raise ValueError(f"A `TensorArray` of size {size} has no entry {index}.")
        return index

    def size(self) -> Tensor:
        """Return the number of entries."""
        if self._size is None:
            return _creation.shape(self._entries)[0]
        return _creation.cast(self._size, "int32")

    def write(self, index: Any, value: Any) -> "TensorArray":
        """Return the array with `value` at `index`."""
        value = _creation.convert_to_tensor(value, self.dtype)
        self.element_shape.assert_is_compatible_with(value.shape)
        if (place := self._place(index, self.dynamic_size)) is None:
            rows = self._stacked(ops.shape(value))._entries
            return self._holding(_indexing.tensor_scatter_nd_update(rows, [[index]], value[None]))
        array = self if executing_eagerly() else self._holding(dict(self._entries), self._size)
        array._entries[place], array._size = value, max(operator.index(self._size), place + 1)
        return array

    def read(self, index: Any) -> Tensor:
        """Return the entry at `index`."""
        if (place := self._place(index)) is None:
            return self.gather(index)
        if place in self._entries:
            return self._entries[place]
        return _creation.zeros(self._entry_shape() or (), self.dtype)

    def _all(self) -> list[Tensor]:
        return [self.read(i) for i in range(self._size)]

    def stack(self) -> Tensor:
        """Return all entries, joined along a new first axis."""
        if self._size is None:
            return self._entries
        if not self._entries:
            return _creation.zeros([self._size, *(self._entry_shape() or ())], self.dtype)
        return _arranging.stack(self._all())

    def concat(self) -> Tensor:
        """Return all entries, joined along their first axis."""
        if self._size is None:
            return _arranging.reshape(self._entries, [-1, *self._entry_shape()[1:]])
        return _arranging.concat(self._all(), 0)

    def gather(self, indices: Any) -> Tensor:
        """Return the entries at `indices`, stacked."""
        return _indexing.gather(self.stack(), indices)

    def unstack(self, value: Any) -> "TensorArray":
        """Return an array whose entries are the rows of `value`."""
        value = _creation.convert_to_tensor(value, self.dtype)
        if self.dynamic_size and executing_eagerly():
            return self._holding(dict(enumerate(value)), len(value))
        return self._holding(value)
