"""`tf.lookup`: tables that map whole tensors of keys to values.

>>> from highlevel.compat import tf
>>> pairs = tf.lookup.KeyValueTensorInitializer(["a", "b"], [10, 20])
>>> tf.lookup.StaticHashTable(pairs, -1).lookup(tf.constant(["b", "z"])).numpy()
array([20, -1], dtype=int32)
"""

from typing import Any

import numpy as np

from highlevel import deferred
from highlevel.compat.tf._front import absent, op
from highlevel.compat.tf._tensors import as_dtype
from highlevel.deferred.session import Session
from highlevel.text.formatting import parse_number
from highlevel.text.ragged import as_tensor
from highlevel.text.strings import array_of, on_arrays
from highlevel.text.vocabulary import Table, read_lines, unknown_buckets
from lowlevel import Tensor, context, dtypes, ops

# fmt: off
__all__ = [
    "KeyValueTensorInitializer", "StaticHashTable", "StaticVocabularyTable", "TextFileIndex",
    "TextFileInitializer",
]
# fmt: on
__getattr__ = absent(__name__, {"experimental": "Tables that change are not supported."})


class KeyValueTensorInitializer:
    """The contents of a table, as a vector of keys and a vector of values."""

    def __init__(
        self,
        keys: Any,
        values: Any,
        key_dtype: Any = None,
        value_dtype: Any = None,
        name: Any = None,
    ) -> None:
        keys, values = _constant(keys, key_dtype), _constant(values, value_dtype)
        if keys.ndim != 1 or keys.shape != values.shape:
            raise ValueError(
                f"Keys and values must be equal vectors: {keys.shape}, {values.shape}."
            )
        self.key_dtype, self.value_dtype = (as_dtype(x.dtype) for x in (keys, values))
        pairs, self.name = list(zip(keys.tolist(), values.tolist())), name
        self._table = Table(pairs, self.value_dtype)
        for key, value in pairs:
            if (other := self._table.entries[key]) is not value and other != value:
                raise ValueError(f"The key {key!r} has two values, {value!r} and {other!r}.")


def _constant(x: Any, dtype: Any) -> np.ndarray:
    """Return the values of `x`, even if it was made from constants in a graph or a trace."""
    if isinstance(x, deferred.Deferred):
        x = Session(graph=x.graph).run(x)
    elif (trace := context.current.trace) and ops.is_tensor(x):
        x = trace.evaluate(x)
    with context.escape():
        return np.asarray(ops.convert_to_tensor(x, dtype))


class TextFileIndex:
    """What a `TextFileInitializer` may take from a line, in place of a column's number."""

    WHOLE_LINE, LINE_NUMBER = -2, -1


class TextFileInitializer(KeyValueTensorInitializer):
    """The contents of a table, with a key and a value from each line of a file."""

    def __init__(
        self,
        filename: Any,
        key_dtype: Any,
        key_index: int,
        value_dtype: Any,
        value_index: int,
        vocab_size: int | None = None,
        delimiter: str = "\t",
        name: Any = None,
        value_index_offset: int = 0,
    ) -> None:
        lines = read_lines(filename)[:vocab_size]
        if vocab_size not in (None, len(lines)):
            raise ValueError(f"`vocab_size` is {vocab_size}, but the file has {len(lines)} lines.")

        def column(index: int, dtype: str) -> np.ndarray:
            if index == TextFileIndex.LINE_NUMBER:
                return np.arange(len(lines)) + value_index_offset
            items = lines if index == TextFileIndex.WHOLE_LINE else _fields(lines, delimiter, index)
            parse = (lambda x: x) if dtype == "string" else (lambda x: parse_number(x, dtype))
            return array_of(map(parse, items), dtype)

        keys = column(key_index, dtypes.standardize(key_dtype))
        values = column(value_index, dtypes.standardize(value_dtype))
        super().__init__(keys, values, key_dtype, value_dtype, name)


def _fields(lines: list[bytes], delimiter: str, index: int) -> list[bytes]:
    rows = [line.split(delimiter.encode()) for line in lines]
    if short := [number for number, row in enumerate(rows, 1) if not 0 <= index < len(row)]:
        raise ValueError(f"Line {short[0]} of the file has no column {index}.")
    return [row[index] for row in rows]


class StaticHashTable:
    """A table that never changes. A key that is not in it gives `default_value`."""

    def __init__(self, initializer: Any, default_value: Any, name: Any = None) -> None:
        self.key_dtype, self.value_dtype = initializer.key_dtype, initializer.value_dtype
        self._table, self.name = initializer._table, name
        self._default = _constant(default_value, self.value_dtype).item()
        self.default_value = ops.convert_to_tensor(self._default, self.value_dtype)

    @op
    def lookup(self, keys: Any) -> Any:
        """Return the value for each key. They may be ragged."""
        keys = as_tensor(keys)
        if dtypes.kind(keys.dtype) != dtypes.kind(self.key_dtype):
            raise TypeError(f"The table's keys are {self.key_dtype}, but got {keys.dtype}.")
        return on_arrays(self._find, self.value_dtype, keys)

    def __getitem__(self, keys: Any) -> Any:
        return self.lookup(keys)

    def _find(self, keys: np.ndarray) -> np.ndarray:
        return self._table.find(keys, self._default)

    @op
    def size(self) -> Tensor:
        """Return the number of keys."""
        return ops.convert_to_tensor(len(self._table.entries), "int64")

    @op
    def export(self) -> tuple[Tensor, Tensor]:
        """Return all keys and all values."""
        entries = self._table.entries
        keys, values = (
            array_of(entries, self.key_dtype),
            array_of(entries.values(), self.value_dtype),
        )
        return ops.convert_to_tensor(keys), ops.convert_to_tensor(values)


class StaticVocabularyTable(StaticHashTable):
    """A table of numbers. Other keys are hashed to the `num_oov_buckets` numbers after those."""

    def __init__(
        self, initializer: Any, num_oov_buckets: int, lookup_key_dtype: Any = None, name: Any = None
    ) -> None:
        empty = lambda: KeyValueTensorInitializer(
            array_of([], lookup_key_dtype or "string"), [], None, "int64"
        )
        super().__init__(initializer or empty(), -1, name)
        if num_oov_buckets < 1:
            raise ValueError(f"`num_oov_buckets` must be 1 or more, but got {num_oov_buckets}.")
        if self.value_dtype != "int64":
            raise TypeError(f"The values must be int64, but they are {self.value_dtype}.")
        if dtypes.kind(as_dtype(lookup_key_dtype or self.key_dtype)) != dtypes.kind(self.key_dtype):
            raise TypeError(f"`lookup_key_dtype` does not fit keys of type {self.key_dtype}.")
        self._buckets = num_oov_buckets

    def _find(self, keys: np.ndarray) -> np.ndarray:
        numbers = super()._find(keys)
        buckets = unknown_buckets(keys[numbers == -1], self._buckets, hash_integers=True)
        numbers[numbers == -1] = len(self._table.entries) + buckets
        return numbers

    @op
    def size(self) -> Tensor:
        """Return the number of keys and buckets."""
        return super().size() + self._buckets
