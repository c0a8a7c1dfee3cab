"""Datasets that go through files item by item, and know their place as a position in one."""

import codecs
import copy
import io
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from highlevel.data import files, order
from highlevel.data.blocks import BLOCK_BYTES, BLOCK_SIZE, Block, boxed
from highlevel.data.dataset import Dataset, Source
from highlevel.data.specs import TensorSpec
from highlevel.data.stage import whole

MAX_RECORD_BYTES = 2**31 - 1  # The most that a protocol buffer may hold.
MAX_LINE_BYTES = 2**26
GZIP_START = b"\x1f\x8b\x08"
GZIP_ADVICE = 'it is compressed. Pass `compression_type="GZIP"`.'


@dataclass
class Cursor:
    """How many bytes of a file have been used up, and the number of the item last begun."""

    path: str
    offset: int = 0
    number: int = 0

    def read(self, file: IO[bytes], size: int, may_end: bool = False) -> bytes:
        """Return exactly `size` bytes. In pieces, so that a false size claims no memory."""
        pieces, missing = [], size
        while missing and (piece := file.read(min(missing, BLOCK_BYTES))):
            pieces.append(piece)
            missing -= len(piece)
        if missing and (pieces or not may_end):
            raise ValueError(f"it is cut off after {size - missing} of {size} bytes.")
        self.offset += size - missing
        return b"".join(pieces)

    def lines(self, file: IO[bytes], newline: str) -> Iterator[str]:
        """Yield lines with their ends. They are in Latin-1, which has a character for each byte."""
        with io.TextIOWrapper(file, "latin-1", newline=newline) as text:
            while True:
                self.number += 1
                if not (line := text.readline(MAX_LINE_BYTES + 1)):
                    self.number -= 1
                    return
                if len(line) > MAX_LINE_BYTES:
                    raise ValueError(f"a line may have {MAX_LINE_BYTES:,} bytes at most.")
                self.offset += len(line)
                yield line if self.number > 1 else _without_mark(line)


def _without_mark(first_line: str) -> str:
    data = first_line.encode("latin-1")
    if data.startswith(GZIP_START):
        raise ValueError(GZIP_ADVICE)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ValueError("it is in UTF-16. Save it as UTF-8.")
    return data.removeprefix(codecs.BOM_UTF8).decode("latin-1")


class FileSource(Source):
    """Base for one format. A subclass sets its own attributes first, and writes `_items`."""

    _unit = "record"
    _item_spec: Any = TensorSpec((), "string")

    def __init__(
        self,
        filenames: Any,
        compression_type: Any = None,
        buffer_size: int | None = None,
        num_parallel_reads: int | None = None,
        name: str | None = None,
    ) -> None:
        self._bits = files.window_bits(compression_type)
        cycle = 1 if num_parallel_reads is None else whole("num_parallel_reads", num_parallel_reads)
        if cycle == 1 and not isinstance(filenames, Dataset):
            self._begin(filenames)
            return
        if not isinstance(filenames, Dataset):
            names = boxed([os.fsencode(path) for path in files.as_paths(filenames)])
            filenames = Dataset.from_tensor_slices(names)
        turns = filenames.interleave(
            copy.copy(self)._of_file, cycle, BLOCK_SIZE if cycle == 1 else 1
        )
        Dataset.__init__(self, order.Pass, [turns])
        self._spec = self._item_spec

    def _begin(self, filenames: Any) -> None:
        self._paths = files.as_paths(filenames)
        super().__init__(self._item_spec)

    def _of_file(self, path: Any) -> "FileSource":
        single = copy.copy(self)
        single._begin(path)
        return single

    def _items(self, file: IO[bytes], cursor: Cursor) -> Iterator[Any]:
        """Yield the items after `cursor` and move it. Yield an error to go on, or raise it."""
        raise NotImplementedError

    def _block_of(self, items: list[Any]) -> Block:
        return Block.of_rows(np.array(items, object))

    def _blocks(self, place: Any) -> Iterator[tuple[Block | Exception, Any]]:
        first, *within = place or [0]
        for index in range(first, len(self._paths)):
            cursor = Cursor(self._paths[index], *(within if index == first else ()))
            yield from self._blocks_of_file(index, cursor)

    def _blocks_of_file(
        self, index: int, cursor: Cursor
    ) -> Iterator[tuple[Block | Exception, Any]]:
        items: list[Any] = []
        place = start = [index, cursor.offset, cursor.number]
        try:
            with files.open_at(cursor.path, cursor.offset, self._bits) as file:
                for item in self._items(file, cursor):
                    is_error = isinstance(item, Exception)
                    is_full = len(items) == BLOCK_SIZE or place[1] - start[1] >= BLOCK_BYTES
                    if items and (is_error or is_full):
                        yield self._block_of(items), place
                        items, start = [], place
                    place = [index, cursor.offset, cursor.number]
                    if is_error:
                        yield self._named(item, cursor), place
                    else:
                        items.append(item)
            failure = None
        except (OSError, ValueError) as error:
            failure = error if isinstance(error, OSError) else self._named(error, cursor)
        if items:
            yield self._block_of(items), place
        if failure:  # The rest of this file is lost, but the next one can be read.
            yield failure, [index + 1]

    def _named(self, error: Exception, cursor: Cursor) -> ValueError:
        return ValueError(f"Cannot read {self._unit} {cursor.number} of '{cursor.path}': {error}")


class TextLineDataset(FileSource):
    """The lines of text files as strings, without their line ends.

    `filenames` is a path, a list or a dataset of them. `compression_type` is "GZIP" or "ZLIB".
    With `num_parallel_reads`, that many files take turns. `buffer_size` is only a hint.
    """

    _unit = "line"

    def _items(self, file: IO[bytes], cursor: Cursor) -> Iterator[bytes]:
        for line in cursor.lines(file, "\n"):
            if line := line.replace("\r", ""):  # TensorFlow drops them wherever they are.
                yield line.removesuffix("\n").encode("latin-1")


class FixedLengthRecordDataset(FileSource):
    """Strings of `record_bytes` each, from between the header and the footer of binary files."""

    def __init__(
        self,
        filenames: Any,
        record_bytes: int,
        header_bytes: int | None = None,
        footer_bytes: int | None = None,
        buffer_size: int | None = None,
        compression_type: Any = None,
        num_parallel_reads: int | None = None,
        name: str | None = None,
    ) -> None:
        self._size = whole("record_bytes", record_bytes, 1)
        self._header = whole("header_bytes", header_bytes or 0, 0)
        self._footer = whole("footer_bytes", footer_bytes or 0, 0)
        if max(self._size, self._header, self._footer) > MAX_RECORD_BYTES:
            raise ValueError(f"Each part may have {MAX_RECORD_BYTES:,} bytes at most.")
        super().__init__(filenames, compression_type, buffer_size, num_parallel_reads)

    def _items(self, file: IO[bytes], cursor: Cursor) -> Iterator[bytes]:
        cursor.number += 1
        cursor.read(file, 0 if cursor.offset else self._header)
        # Only the end shows which bytes are the footer, so that many are always held back.
        ahead = Cursor(cursor.path).read(file, self._footer)
        while data := cursor.read(file, self._size, may_end=True):
            data = ahead + data
            ahead = data[self._size :]
            yield data[: self._size]
            cursor.number += 1
