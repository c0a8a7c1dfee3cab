"""What `adapt` is made of: reading data piece by piece, and statistics that need only one pass."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

PIECE_SIZE = 2**20  # About this many numbers are in memory at once.
NO_DATA = "`adapt` got no data. If a generator was read before, make a new one."


class Piece(NamedTuple):
    """Some rows of the data as `float64`, and the names of the columns if they have any."""

    values: np.ndarray
    columns: Sequence[Any] | None

    def name_of(self, place: Sequence[int]) -> str:
        """Return words for the column that is at `place` along the axes after the first."""
        if len(place) == 1 and self.columns is not None:
            return f"column {self.columns[place[0]]!r}"
        return f"column {place[0]}" if len(place) == 1 else f"entry {tuple(place)}"


def pieces_of(data: Any, steps: int | None = None, whole: Sequence[int] = ()) -> Iterator[Piece]:
    """Read an array, a data frame or `steps` batches of an iterable, cutting no axis in `whole`."""
    rows = 0
    for batch in tables_of(data, steps):
        for piece in _cut(batch, whole):
            _require_finite(piece, rows)
            rows += len(piece.values)
            yield piece
    if not rows:
        raise ValueError(NO_DATA)


def tables_of(data: Any, steps: int | None = None) -> Iterable[Any]:
    """Return `data` itself if it is a table, and otherwise `steps` of its batches."""
    if hasattr(data, "element_spec"):
        data = inputs_of(data, batched_ranks=(0,) if steps is None else ())
    return [data] if _is_table(data) else itertools.islice(_batches_of(data), steps)


def inputs_of(dataset: Any, batched_ranks: Sequence[int]) -> Any:
    """Return a dataset without its labels, and in batches if its elements are single samples."""
    if isinstance(dataset.element_spec, tuple):
        dataset = dataset.map(lambda x, *labels: x)
    shape = getattr(dataset.element_spec, "shape", None)
    is_sample = shape is not None and len(shape) in batched_ranks and None not in shape
    return dataset.batch(1024) if is_sample else dataset


def _is_table(data: Any) -> bool:
    if isinstance(data, list | tuple):  # It may hold numbers, or batches.
        return not data or _is_plain(data[0])
    return hasattr(data, "shape") or hasattr(data, "__array__")


def _is_plain(item: Any) -> bool:
    if isinstance(item, list | tuple):
        item = item[0] if item else 0
    return not getattr(item, "shape", ())


def _batches_of(data: Any) -> Iterator[Any]:
    if not isinstance(data, Iterable) and hasattr(data, "__getitem__") and hasattr(data, "__len__"):
        data = map(data.__getitem__, range(len(data)))
    if not isinstance(data, Iterable) or isinstance(data, str | bytes | dict):
        raise TypeError(
            "`adapt` takes an array, a data frame or an iterable of batches, but got "
            f"{type(data).__name__}."
        )
    for batch in data:
        has_labels = isinstance(batch, tuple) and not _is_table(batch)
        batch = batch[0] if has_labels else batch
        if not _is_table(batch):
            raise TypeError(
                f"Each batch for `adapt` must be an array or `(x, y)`, but got "
                f"{type(batch).__name__}. Pass only what this layer will be called with."
            )
        yield batch


def _cut(table: Any, whole: Sequence[int]) -> Iterator[Piece]:
    if hasattr(table, "to_frame"):  # As in `fit`, a series is a frame of one column.
        table = table.to_frame()
    elif hasattr(table, "tocsr"):
        table = table.tocsr()
    elif not hasattr(table, "iloc"):
        table = np.atleast_1d(table)
    if 0 in table.shape:
        return
    rows, *rest = table.shape
    step = rows if {0, -table.ndim} & set(whole) else max(1, PIECE_SIZE // math.prod(rest))
    for start in range(0, rows, step):
        part = getattr(table, "iloc", table)[start : start + step]
        yield Piece(_as_numbers(part), getattr(table, "columns", None))


def _as_numbers(part: Any) -> np.ndarray:
    try:
        if hasattr(part, "iloc"):
            return part.to_numpy("float64", na_value=np.nan)
        return np.asarray(part.toarray() if hasattr(part, "toarray") else part, "float64")
    except (TypeError, ValueError) as error:
        types = part.dtypes.items() if hasattr(part, "iloc") else ()
        others = [name for name, dtype in types if dtype.kind not in "biuf"]
        cause = f"the columns {others} hold something else. Encode or drop them."
        raise ValueError(f"`adapt` needs numbers, but {cause if others else error}") from None


def _require_finite(piece: Piece, first_row: int) -> None:
    if not np.isfinite(piece.values).all():
        row, *place = np.argwhere(~np.isfinite(piece.values))[0].tolist()
        raise ValueError(
            f"The data for `adapt` holds {piece.values[row, *place]} in row {first_row + row}"
            f"{', ' + piece.name_of(place) if place else ''}. Fill in or drop such values."
        )


class Moments:
    """The mean and variance of each column of all the rows that were added."""

    def __init__(self, first_row: np.ndarray) -> None:
        # Measured from one of its own values, a constant column has a variance of exactly 0.
        self.origin, self.count = first_row.copy(), 0
        self.offset, self.squares = np.zeros_like(first_row), np.zeros_like(first_row)

    def add(self, rows: np.ndarray) -> None:
        rows, total = rows - self.origin, self.count + len(rows)
        gap = rows.mean(0) - self.offset
        # The spread within the new rows, and the spread between their mean and the old one.
        self.squares += len(rows) * (rows.var(0) + gap**2 * self.count / total)
        self.offset += gap * len(rows) / total
        self.count = total

    @property
    def mean(self) -> np.ndarray:
        return self.origin + self.offset

    @property
    def variance(self) -> np.ndarray:
        return self.squares / self.count


def quantiles(pieces: Iterable[Piece], shares: np.ndarray, tolerance: float) -> np.ndarray:
    """Return the values that these shares of all the numbers do not exceed.

    They are exact for up to `PIECE_SIZE` numbers. Beyond that, the numbers so far are thinned out
    to evenly spaced ones, each standing for many. That shifts a share by a hundredth of
    `tolerance` at most, each time.
    """
    size, held = math.ceil(100 / tolerance), 0
    values: list[np.ndarray] = []
    weights: list[np.ndarray] = []
    for piece in pieces:
        if held > max(PIECE_SIZE, 2 * size):
            values = [_at_shares(values, weights, (np.arange(size) + 0.5) / size)]
            weights, held = [np.full(size, sum(map(np.sum, weights)) / size)], size
        values.append(piece.values.flatten())
        weights.append(np.ones(piece.values.size))
        held += piece.values.size
    return _at_shares(values, weights, shares)


def _at_shares(values: list[np.ndarray], weights: list[np.ndarray], shares: Any) -> np.ndarray:
    numbers = np.concatenate(values)
    order = np.argsort(numbers)
    ranks = np.concatenate(weights)[order].cumsum()
    return np.interp(shares * ranks[-1], ranks, numbers[order])
