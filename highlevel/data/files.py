"""Opening files, here or through fsspec, and inflating them as they are read."""

import glob
import io
import os
import re
import shutil
import zlib
from dataclasses import dataclass
from typing import IO, Any

from highlevel.data.blocks import as_array

_WINDOW_BITS = {"GZIP": 31, "ZLIB": 15}  # How zlib is told which header to expect.


@dataclass(frozen=True)  # So that all are equal.
class _Local:
    """This computer's files, behind the few methods of an fsspec file system that we use."""

    open = staticmethod(open)
    exists = staticmethod(os.path.exists)
    isdir = staticmethod(os.path.isdir)
    makedirs = staticmethod(os.makedirs)
    rm_file = staticmethod(os.remove)

    def mv(self, path: str, new_path: str, recursive: bool) -> None:
        shutil.move(path, new_path)

    def glob(self, pattern: str) -> list[str]:
        return glob.glob(pattern, include_hidden=True)

    def ls(self, path: str, detail: bool) -> list[str]:
        return os.listdir(path)

    def rm(self, path: str, recursive: bool) -> None:
        (shutil.rmtree if os.path.isdir(path) and not os.path.islink(path) else os.remove)(path)

    def info(self, path: str) -> dict[str, Any]:
        status = os.stat(path)
        return {"size": status.st_size, "mtime": status.st_mtime}


def as_paths(paths: Any) -> list[str]:
    """Return a path, or a list or tensor of them, as a list of strings."""
    if isinstance(paths, str | bytes | os.PathLike):
        return [os.fsdecode(paths)]
    if isinstance(paths, list | tuple):
        return [path for item in paths for path in as_paths(item)]
    if not (array := as_array(paths)).dtype.hasobject:
        raise TypeError(f"Expected the names of files, but got {paths!r:.80}.")
    return [os.fsdecode(path) for path in array.flat]


def as_path(path: Any) -> str:
    if len(paths := as_paths(path)) != 1:
        raise ValueError(f"Expected one path, but got {len(paths)}. Read files before `batch`.")
    return paths[0]


def locate(path: Any) -> tuple[Any, str]:
    """Return the file system that `path` is on, and its name there."""
    path = as_path(path).removeprefix("file://")
    if not re.match(r"[a-zA-Z][\w+.-]+://", path):
        return _Local(), path
    try:
        import fsspec
    except ImportError:
        raise ImportError(f"'{path}' needs fsspec: pip install 'highlevel[compat]'.") from None
    return fsspec.core.url_to_fs(path)


def open_file(path: Any, mode: str = "rb") -> IO[bytes]:
    """Open a file of bytes. A path with a scheme, such as `s3://`, goes through fsspec."""
    system, name = locate(path)
    return system.open(name, mode)


def matching(patterns: Any) -> list[str]:
    """Return the paths that match each of `patterns` in turn, sorted."""
    found = []
    for pattern in as_paths(patterns):
        system, name = locate(pattern)
        scheme = pattern.rpartition(name)[0]
        found += sorted(scheme + path for path in system.glob(name))
    return found


def window_bits(compression_type: Any) -> int | None:
    """Return zlib's name for a `compression_type`, or None for no compression."""
    name = as_path(compression_type) if compression_type is not None else ""
    if name and name not in _WINDOW_BITS:
        raise ValueError(f'`compression_type` must be "GZIP", "ZLIB" or "", but is {name!r}.')
    return _WINDOW_BITS.get(name)


def open_at(path: str, offset: int, bits: int | None) -> IO[bytes]:
    """Open a file for reading, `offset` bytes into what it holds once it is inflated."""
    file = open_file(path)
    if bits:
        return io.BufferedReader(_Inflated(file, bits, offset), 2**16)
    if offset:
        file.seek(offset)
    return file


class _Inflated(io.RawIOBase):
    """A gzip or zlib stream, or several in a row. No more is inflated than is asked for."""

    def __init__(self, file: IO[bytes], bits: int, unwanted: int) -> None:
        self.file, self.bits, self.unwanted = file, bits, unwanted
        self.inflater: Any = None
        self.pending = b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while self.unwanted and (passed := self._inflate(min(self.unwanted, 2**20))):
            self.unwanted -= len(passed)
        data = self._inflate(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def _inflate(self, limit: int) -> bytes:
        while (packed := self.pending or self.file.read(2**16)) or self.inflater:
            inflater = self.inflater or zlib.decompressobj(self.bits)
            try:
                data = inflater.decompress(packed, limit)
            except zlib.error as error:
                raise ValueError(
                    f"it is damaged, or `compression_type` is wrong ({error})."
                ) from None
            self.inflater = None if inflater.eof else inflater
            self.pending = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
            if data:
                return data
            if not packed and self.inflater:
                raise ValueError("its compressed data is cut off.")
        return b""

    def close(self) -> None:
        self.file.close()
        super().close()
