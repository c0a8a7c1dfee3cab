"""CSV: the standard library splits the rows, and each column converts its own fields."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any

import numpy as np

from highlevel.data.blocks import Block, as_array
from highlevel.data.specs import TensorSpec
from highlevel.data.stage import whole
from highlevel.data.streams import Cursor, FileSource
from lowlevel import dtypes

_TYPES = ("int32", "int64", "float32", "float64", "string")


def as_latin(text: str | bytes) -> str:
    """Return text with a character for each of its bytes, which is how rows are split."""
    return (text.encode() if isinstance(text, str) else text).decode("latin-1")


def as_default(default: Any) -> Any:
    """Return an entry of `record_defaults`. A type stands for an empty vector of that type."""
    is_type = hasattr(default, "as_numpy_dtype") or isinstance(default, type | np.dtype)
    return np.empty(0, dtypes.to_numpy(dtypes.standardize(default))) if is_type else default


def number_in(field: str, dtype: str) -> int | float:
    """Return the number that `field` spells, or raise ValueError if it is not of this type."""
    if "_" in field:
        raise ValueError(field)
    if dtype.startswith("float"):
        return float(field)
    bound = 2**31 if dtype == "int32" else 2**63
    if not -bound <= (number := int(field)) < bound:
        raise ValueError(field)
    return number


def is_filled(row: list[str] | ValueError) -> bool:
    """Whether the row came from a line with more than spaces."""
    return isinstance(row, ValueError) or len(row) > 1 or any(map(str.strip, row))


class Dialect:
    """How lines are split into fields."""

    def __init__(self, field_delim: str, use_quote_delim: bool, na_value: str) -> None:
        self.delimiter, self.missing = as_latin(field_delim), ("", as_latin(na_value))
        self.quoting: Any = csv.QUOTE_MINIMAL if use_quote_delim else csv.QUOTE_NONE
        if len(self.delimiter) != 1:
            raise ValueError(f"`field_delim` must be one ASCII character, not {field_delim!r}.")

    def rows(self, lines: Iterable[str]) -> Iterator[list[str] | ValueError]:
        """Yield the fields of each row, or what is wrong with it."""
        reader = csv.reader(lines, delimiter=self.delimiter, quoting=self.quoting, strict=True)
        while True:
            try:
                yield from reader
                return
            except csv.Error as error:
                yield ValueError(
                    f"{error}. Quotes must come in pairs around whole fields, unless "
                    "`use_quote_delim=False`. `csv.field_size_limit` sets the longest field."
                )


class Columns:
    """Which fields of a row are kept, and the type and default value of each."""

    def __init__(
        self, defaults: Sequence[Any], dialect: Dialect, selected: Any = None, excluded: Any = None
    ) -> None:
        arrays = [as_array(as_default(x)) for x in defaults]
        self.dtypes = [dtypes.from_numpy(x.dtype) for x in arrays]
        if not arrays or any(x.size > 1 for x in arrays) or set(self.dtypes) - set(_TYPES):
            raise ValueError(f"Each column needs one default value, or a type among {_TYPES}.")
        self.defaults = [x.item() if x.size else None for x in arrays]
        self.dialect, self.width = dialect, len(arrays) + len(excluded or ())
        self.is_exact = selected is None
        if selected is None:
            selected = sorted(set(range(self.width)) - set(excluded or ()))
        elif excluded:
            raise ValueError("Give either `select_cols` or `exclude_cols`, not both.")
        self.positions = [whole("select_cols", x, 0) for x in selected]
        if len(selected) != len(arrays) or self.positions != sorted(set(self.positions)):
            raise ValueError("The chosen columns must be in rising order, one for each default.")
        self.width = self.width if self.is_exact else self.positions[-1] + 1

    def convert(self, row: list[str] | ValueError) -> list[Any]:
        """Return the values in a row."""
        if isinstance(row, ValueError):
            raise row
        row = row or [""]
        if len(row) < self.width or (self.is_exact and len(row) > self.width):
            raise ValueError(
                f"expected {self.width} fields, but it has {len(row)}. Check `field_delim`."
            )
        columns = zip(self.positions, self.dtypes, self.defaults)
        return [self._value(row[at], at, dtype, default) for at, dtype, default in columns]

    def _value(self, field: str, position: int, dtype: str, default: Any) -> Any:
        if field in self.dialect.missing:
            if default is None:
                raise ValueError(f"field {position} is missing, and its column has no default.")
            return default
        try:
            return field.encode("latin-1") if dtype == "string" else number_in(field, dtype)
        except ValueError:
            raise ValueError(
                f"field {position}, {field!r:.80}, is not a valid {dtype}. Give its column another "
                "default, or set `na_value` or `header`."
            ) from None

    def arrays(self, rows: Sequence[list[Any]]) -> list[np.ndarray]:
        """Return converted rows as a vector for each column."""
        kinds = enumerate(map(dtypes.to_numpy, self.dtypes))
        with np.errstate(over="ignore"):
            return [np.array([row[i] for row in rows], kind) for i, kind in kinds]

    def decode(self, records: np.ndarray) -> list[np.ndarray]:
        """Return the columns of an array of strings that each hold one row."""
        rows = []
        for record in records.flat:
            try:
                rows.append(self.convert(next(self.dialect.rows([as_latin(record)]))))
            except ValueError as error:
                raise ValueError(f"Cannot decode the CSV row {record!r:.200}: {error}") from None
        return [column.reshape(records.shape) for column in self.arrays(rows)]


class CsvDataset(FileSource):
    """The rows of CSV files, as tuples with a scalar for each of `record_defaults`.

    A default, such as `0.0` or `""`, fills empty fields and gives the column its type. For a
    column that must be filled, give only a type, such as `np.float32`.
    """

    _unit = "line"

    def __init__(
        self,
        filenames: Any,
        record_defaults: Sequence[Any],
        compression_type: Any = None,
        buffer_size: int | None = None,
        header: bool = False,
        field_delim: str = ",",
        use_quote_delim: bool = True,
        na_value: str = "",
        select_cols: Sequence[int] | None = None,
        exclude_cols: Sequence[int] | None = None,
    ) -> None:
        dialect = Dialect(field_delim, use_quote_delim, na_value)
        self._columns = Columns(record_defaults, dialect, select_cols, exclude_cols)
        self._has_header = header
        self._item_spec = tuple(TensorSpec((), dtype) for dtype in self._columns.dtypes)
        super().__init__(filenames, compression_type)

    def _items(self, file: IO[bytes], cursor: Cursor) -> Iterator[list[Any] | ValueError]:
        rows = self._columns.dialect.rows(cursor.lines(file, ""))
        if self._has_header and not cursor.offset:
            next(filter(is_filled, rows), None)
        # An empty line is a missing value only where there is a single column.
        for row in rows if self._columns.width == 1 else filter(is_filled, rows):
            try:
                yield self._columns.convert(row)
            except ValueError as error:
                yield error

    def _block_of(self, items: list[Any]) -> Block:
        return Block.of_rows(tuple(self._columns.arrays(items)))
