"""Arithmetic on row splits, the positions at which a ragged tensor's values are cut into rows.

It runs on the host. Values are then moved by `ops.take`, so gradients pass through.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lowlevel import Tensor, ops
from lowlevel.ops.creation import Iota
from lowlevel.ops.host import call_host


def _integers(
    function: Callable[..., Any], inputs: Sequence[Any], *shapes: Any
) -> Sequence[Tensor]:
    inputs = [ops.cast(x, "int64") for x in inputs]
    return call_host(function, inputs, [(shape, "int64") for shape in shapes], pure=True)


def splits_of(lengths: Any) -> np.ndarray:
    """Return the splits of rows of these lengths."""
    return np.concatenate([[0], np.cumsum(lengths, dtype="int64")])


def even(rows: Any, length: Any) -> Tensor:
    """Return the splits of rows that all have one length."""
    return Iota(rows + 1, "int64")() * length


def checked(splits: Any, total: Any) -> Tensor:
    """Return `splits`, or raise unless they cut `total` values into rows."""

    def check(splits: np.ndarray, total: np.ndarray) -> list[np.ndarray]:
        if (
            splits.ndim != 1
            or [*splits[:1], *splits[-1:]] != [0, total]
            or any(np.diff(splits) < 0)
        ):
            raise ValueError(
                f"Rows must hold each of the {total} values once, but their splits are {splits}."
            )
        return [splits]

    return _integers(check, [splits, total], ops.shape(splits))[0]


def shared(splits: Tensor, others: Tensor) -> Tensor:
    """Return `splits`, or raise unless `others` are the same."""

    def check(splits: np.ndarray, others: np.ndarray) -> list[np.ndarray]:
        if not np.array_equal(splits, others):
            raise ValueError(f"Rows of lengths {np.diff(splits)} and {np.diff(others)} do not fit.")
        return [splits]

    return splits if splits is others else _integers(check, [splits, others], ops.shape(splits))[0]


def from_row_numbers(numbers: Any, rows: Any) -> Tensor:
    """Return the splits for values that are in the rows with these numbers."""

    def count(numbers: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
        if any(np.diff(numbers, prepend=0) < 0) or 0 <= rows <= numbers.max(initial=-1):
            raise ValueError(f"Row numbers must rise from 0 and be below `nrows`: {numbers}.")
        return [splits_of(np.bincount(numbers, minlength=max(int(rows), 0)))]

    return _integers(count, [numbers, -1 if rows is None else rows], (None,))[0]


def row_numbers(splits: Tensor, total: Any) -> Tensor:
    """Undo `from_row_numbers`."""
    repeat = lambda splits: [np.repeat(np.arange(len(splits) - 1), np.diff(splits))]
    return _integers(repeat, [splits], (total,))[0]


def padded(splits: Tensor, rows: Any, width: Any) -> Tensor:
    """Return the position of each entry of a matrix of the rows. Padding is after all values."""

    def lay_out(splits: np.ndarray) -> list[np.ndarray]:
        edges = splits[np.minimum(np.arange(rows + 1), len(splits) - 1), None]
        columns = np.diff(splits).max(initial=0) if width is None else width
        positions = edges[:-1] + np.arange(columns)
        return [np.where(positions < edges[1:], positions, splits[-1])]

    rows, width = (int(n) if ops.is_tensor(n) else n for n in (rows, width))
    return _integers(lay_out, [splits], (rows, width))[0]


# Each of these returns new splits, and the positions of the values that the new rows hold.


def picked(splits: Tensor, rows: Tensor) -> Sequence[Tensor]:
    """Keep the rows with these numbers."""
    pick = lambda splits, rows: runs(splits[rows], np.diff(splits)[rows])
    return _integers(pick, [splits, rows], (ops.shape(rows)[0] + 1,), (None,))


def shortened(splits: Tensor, lengths: Any) -> Sequence[Tensor]:
    """Keep at most `lengths` values of each row."""
    shorten = lambda splits, lengths: runs(splits[:-1], np.clip(lengths, 0, np.diff(splits)))
    return _integers(shorten, [splits, lengths], ops.shape(splits), (None,))


def sliced(splits: Tensor, key: slice) -> Sequence[Tensor]:
    """Keep `row[key]` of each row."""
    return _integers(functools.partial(_slice, key), [splits], ops.shape(splits), (None,))


def _slice(key: slice, splits: np.ndarray) -> list[np.ndarray]:
    rows = [range(start, end)[key] for start, end in itertools.pairwise(splits)]
    return runs([row.start for row in rows], [len(row) for row in rows], key.step or 1)


def runs(starts: Any, lengths: Any, steps: Any = 1) -> list[np.ndarray]:
    """Return the splits and the values of rows that count on from `starts`."""
    splits, lengths = splits_of(lengths), np.asarray(lengths, "int64")
    spread = lambda x: np.repeat(np.broadcast_to(x, lengths.shape), lengths)
    return [splits, spread(starts) + (np.arange(splits[-1]) - spread(splits[:-1])) * spread(steps)]


def ranges(starts: Tensor, limits: Tensor, steps: Tensor) -> Sequence[Tensor]:
    """Return the splits and the values of rows that count from `starts` to before `limits`."""

    def count(*arrays: np.ndarray) -> list[np.ndarray]:
        starts, limits, steps = np.broadcast_arrays(*map(np.atleast_1d, arrays))
        if starts.ndim > 1 or not steps.all():
            raise ValueError("A range takes numbers or vectors, and steps that are not 0.")
        return runs(
            starts, np.maximum(np.ceil((limits - starts) / steps), 0).astype("int64"), steps
        )

    results = [((None,), "int64"), ((None,), starts.dtype)]
    return call_host(count, [starts, limits, steps], results, pure=True)


def where(mask: Tensor, length: Any) -> Tensor:
    """Return the positions at which a vector of that length is true."""

    def find(mask: np.ndarray, length: np.ndarray) -> list[np.ndarray]:
        if len(mask) != length:
            raise ValueError(f"A mask of {len(mask)} entries does not fit {length} values.")
        return [np.flatnonzero(mask)]

    return _integers(find, [mask, length], (None,))[0]
