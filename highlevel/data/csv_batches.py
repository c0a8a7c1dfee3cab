"""`make_csv_dataset`: batches of named columns, whose types are found by looking at some rows."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from highlevel.data import files
from highlevel.data.csv_rows import CsvDataset, Dialect, is_filled, number_in
from highlevel.data.dataset import Dataset
from highlevel.data.stage import AUTOTUNE
from highlevel.data.streams import Cursor

_NUMBER_TYPES = ("int32", "int64", "float32", "float64")  # Each can stand in for those before it.
_FLOAT32_MAX = float(np.finfo("float32").max)


def make_csv_dataset(
    file_pattern: Any,
    batch_size: int,
    column_names: Sequence[str] | None = None,
    column_defaults: Sequence[Any] | None = None,
    label_name: str | None = None,
    select_columns: Sequence[int | str] | None = None,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    header: bool = True,
    num_epochs: int | None = None,
    shuffle: bool = True,
    shuffle_buffer_size: int = 10000,
    shuffle_seed: int | None = None,
    prefetch_buffer_size: int | None = None,
    num_parallel_reads: int | None = None,
    sloppy: bool = False,
    num_rows_for_inference: int | None = 100,
    compression_type: str | None = None,
    ignore_errors: bool = False,
    encoding: str = "utf-8",
) -> Dataset:
    """Return batches of CSV rows, as a dict of columns or as `(that, labels)`.

    Without `num_epochs` it never ends. `encoding` is that of the header: fields stay bytes.
    """
    if not (paths := files.matching(file_pattern)):
        raise ValueError(f"No file matches {file_pattern!r}. Check the folder.")
    dialect = Dialect(field_delim, use_quote_delim, na_value)
    rows_of = lambda path: _rows(path, dialect, files.window_bits(compression_type))
    if column_names is None and not header:
        raise ValueError("Files without a header need `column_names`.")
    names = _header(paths, rows_of, encoding) if column_names is None else list(column_names)
    if len(set(names)) != len(names):
        raise ValueError(
            f"The columns' names must all differ, but are {names}. Is that the header?"
        )
    chosen = range(len(names)) if select_columns is None else _positions(select_columns, names)
    kept = [names[position] for position in chosen]
    if label_name is not None and label_name not in kept:
        raise ValueError(f"`label_name`, {label_name!r}, is not among the columns {kept}.")
    if column_defaults is None:
        rows = (row for path in paths for row in itertools.islice(rows_of(path), header, None))
        sample = itertools.islice(rows, num_rows_for_inference)
        column_defaults = _guess_defaults(sample, len(names), chosen, dialect)
    if len(column_defaults) != len(kept):
        raise ValueError(f"`column_defaults` must have an entry for each of {kept}.")

    def read(path: Any) -> Dataset:
        settings = header, field_delim, use_quote_delim, na_value, select_columns and chosen
        return CsvDataset(path, column_defaults, compression_type, None, *settings)  # type: ignore[arg-type]

    def named(*columns: Any) -> Any:
        features = dict(zip(kept, columns))
        return features if label_name is None else (features, features.pop(label_name))

    data: Dataset = Dataset.from_tensor_slices(paths)
    data = data.shuffle(len(paths), shuffle_seed) if shuffle else data
    is_serial = num_parallel_reads in (None, 1)
    data = data.flat_map(read) if is_serial else data.interleave(read, num_parallel_reads)
    data._spec = read([])._spec
    data = data.ignore_errors() if ignore_errors else data
    data = data.shuffle(shuffle_buffer_size, shuffle_seed) if shuffle else data
    data = data.repeat(num_epochs).batch(batch_size, drop_remainder=num_epochs is None)
    return data.map(named).prefetch(prefetch_buffer_size or AUTOTUNE)


def _rows(path: str, dialect: Dialect, bits: int | None) -> Iterator[tuple[str, list[str]]]:
    """Yield the rows that are not empty, each after the place where it is."""
    cursor = Cursor(path)
    place = lambda: f"line {cursor.number} of '{path}'"
    try:
        with files.open_at(path, 0, bits) as file:
            for row in filter(is_filled, dialect.rows(cursor.lines(file, ""))):
                if isinstance(row, ValueError):
                    raise row
                yield place(), row
    except ValueError as error:
        raise ValueError(f"Cannot read {place()}: {error}") from None


def _header(paths: list[str], rows_of: Any, encoding: str) -> list[str]:
    headers: list[list[str]] = [next(rows_of(path), (None, []))[1] for path in paths]
    for path, header in zip(paths, headers):
        if not header or header != headers[0]:
            problem = f"another header than '{paths[0]}'" if header else "no header"
            raise ValueError(f"The file '{path}' has {problem}.")
    try:
        return [name.encode("latin-1").decode(encoding) for name in headers[0]]
    except UnicodeDecodeError:
        raise ValueError(f"The header of '{paths[0]}' is not {encoding}. Set `encoding`.") from None


def _positions(selected: Sequence[int | str], names: list[str]) -> list[int]:
    known = {name: i for i, name in enumerate(names)} | {i: i for i in range(len(names))}
    positions = {known[x] for x in selected if x in known}
    if len(positions) != len(selected):
        raise ValueError(f"`select_columns`, {selected}, must be different columns of {names}.")
    return sorted(positions)


def _guess_defaults(
    rows: Iterable[tuple[str, list[str]]], width: int, chosen: Sequence[int], dialect: Dialect
) -> list[Any]:
    """Return a zero of the narrowest type that fits each column, or else an empty string."""
    fitting: dict[int, Sequence[str]] = {}
    for place, row in rows:
        if len(row) != width:
            raise ValueError(
                f"Expected {width} fields, but {place} has {len(row)}. Check `field_delim`, and "
                "that nothing stands above the header."
            )
        for i in chosen:
            if row[i] not in dialect.missing:
                fitting[i] = [x for x in fitting.get(i, _NUMBER_TYPES) if _fits(row[i], x)]
    return [np.zeros(1, fitting[i][0]) if fitting.get(i) else "" for i in chosen]


def _fits(field: str, dtype: str) -> bool:
    try:
        number = number_in(field, dtype)
    except ValueError:
        return False
    return dtype != "float32" or not _FLOAT32_MAX < abs(number) < np.inf
