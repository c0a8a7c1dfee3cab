"""`tf.io.gfile`: one set of file functions for local paths and, through fsspec, remote ones."""

import os
import posixpath
import shutil
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

from highlevel.compat.tf._front import absent
from highlevel.data.files import as_path, locate, matching, open_file

__all__ = [
    "GFile",
    "copy",
    "exists",
    "glob",
    "isdir",
    "join",
    "listdir",
    "makedirs",
    "mkdir",
    "remove",
    "rename",
    "rmtree",
    "stat",
    "walk",
]
__getattr__ = absent(__name__)


class GFile:
    """An open file. Without "b" in `mode` it gives text, read as UTF-8."""

    def __init__(self, name: Any, mode: str = "r") -> None:
        if (access := mode.replace("b", "")) not in ("r", "w", "a", "r+", "w+", "a+"):
            raise ValueError(f'`mode` must be "r", "w" or "a", with "+" or "b", but is {mode!r}.')
        self.name, self.mode = as_path(name), mode
        self._file = open_file(name, access + "b")

    def _decoded(self, data: bytes) -> Any:
        return data if "b" in self.mode else data.decode()

    def read(self, n: int = -1) -> Any:
        """Return the next `n` bytes, or all that are left."""
        return self._decoded(self._file.read(n))

    def readline(self) -> Any:
        """Return the next line with its "\\n", or "" at the end. TensorFlow drops any "\\r"."""
        return self._decoded(self._file.readline().replace(b"\r", b""))

    def readlines(self) -> list[Any]:
        """Return the lines that are left."""
        return list(self)

    def write(self, file_content: Any) -> None:
        """Add text or bytes, whatever the mode."""
        self._file.write(file_content.encode() if isinstance(file_content, str) else file_content)

    def seek(self, offset: int, whence: int = 0) -> None:
        """Go to a byte, counted from the start (0), from here (1) or from the end (2)."""
        self._file.seek(offset, whence)

    def seekable(self) -> bool:
        """Return whether `seek` works."""
        return self._file.seekable()

    def tell(self) -> int:
        """Return the number of the next byte."""
        return self._file.tell()

    def size(self) -> int:
        """Return the file's length in bytes."""
        return stat(self.name).length

    def flush(self) -> None:
        """Hand what has been written to the file system."""
        self._file.flush()

    def close(self) -> None:
        """Finish with the file."""
        self._file.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if not (line := self.readline()):
            raise StopIteration
        return line

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __del__(self) -> None:
        if hasattr(self, "_file"):  # `GFile(path).read()` is usual, and should not warn.
            self.close()


class FileStatistics(NamedTuple):
    length: int
    mtime_nsec: int
    is_directory: bool


def _call(method: str, path: Any, **options: Any) -> Any:
    system, name = locate(path)
    return getattr(system, method)(name, **options)


def exists(path: Any) -> bool:
    """Return whether there is a file or a folder at `path`."""
    return _call("exists", path)


def isdir(path: Any) -> bool:
    """Return whether `path` is a folder."""
    return _call("isdir", path)


def stat(path: Any) -> FileStatistics:
    """Return `length`, `is_directory` and `mtime_nsec`, which is 0 where no time is kept."""
    facts = _call("info", path)
    changed = facts.get("mtime") or 0
    seconds = changed.timestamp() if hasattr(changed, "timestamp") else float(changed)
    return FileStatistics(facts["size"], int(seconds * 1e9), isdir(path))


def glob(pattern: Any) -> list[str]:
    """Return the paths that match a pattern, or each of a list of them, sorted."""
    return matching(pattern)


def listdir(path: Any) -> list[str]:
    """Return the names in a folder, sorted."""
    return sorted(posixpath.basename(x.rstrip("/")) for x in _call("ls", path, detail=False))


def join(path: Any, *paths: Any) -> str:
    """Join the parts of a path. A remote one always has `/` between them."""
    parts = [as_path(part) for part in (path, *paths)]
    return (posixpath if "://" in parts[0] else os.path).join(*parts)


def makedirs(path: Any) -> None:
    """Make a folder and those above it, unless they exist."""
    if as_path(path):
        _call("makedirs", path, exist_ok=True)


def mkdir(path: Any) -> None:
    """Make a folder in one that exists."""
    system, name = locate(path)
    if (parent := os.path.dirname(name.rstrip("/"))) and not system.isdir(parent):
        raise FileNotFoundError(f"The folder '{parent}' does not exist. Use `makedirs`.")
    makedirs(path)


def remove(path: Any) -> None:
    """Delete a file."""
    _call("rm_file", path)


def rmtree(path: Any) -> None:
    """Delete a folder and all that is in it."""
    _call("rm", path, recursive=True)


def _make_way(src: Any, dst: Any, overwrite: bool) -> bool:
    """Refuse to lose `dst`, and return whether it is another file than `src`."""
    stat(src)
    if exists(dst) and not overwrite:
        raise FileExistsError(f"'{as_path(dst)}' exists. To replace it, pass `overwrite=True`.")
    if isdir(dst):
        raise IsADirectoryError(f"'{as_path(dst)}' is a folder. Add the new name to it.")
    (system, name), (other_system, other) = locate(src), locate(dst)
    if os.path.exists(name) and os.path.exists(other):
        return not os.path.samefile(name, other)
    return (system, name) != (other_system, other)


def copy(src: Any, dst: Any, overwrite: bool = False) -> None:
    """Copy a file, also from one file system to another."""
    if _make_way(src, dst, overwrite):
        with open_file(src) as source, open_file(dst, "wb") as target:
            shutil.copyfileobj(source, target)


def rename(src: Any, dst: Any, overwrite: bool = False) -> None:
    """Move a file or a folder within its file system."""
    (system, name), (other_system, other) = locate(src), locate(dst)
    if system != other_system:
        raise NotImplementedError("`rename` stays on one file system. Use `copy` and `remove`.")
    if _make_way(src, dst, overwrite):
        system.mv(name, other, recursive=True)


def walk(
    top: Any, topdown: bool = True, onerror: Callable[[OSError], Any] | None = None
) -> Iterator[tuple[str, list[str], list[str]]]:
    """Yield `(folder, its folders, its files)` for `top` and each folder below it."""
    try:
        names = listdir(top := as_path(top))
    except OSError as error:
        if onerror:
            onerror(error)
        return
    folders: list[str] = []
    others: list[str] = []
    for name in names:
        (folders if isdir(join(top, name)) else others).append(name)
    if topdown:
        yield top, folders, others
    for name in folders:
        yield from walk(join(top, name), topdown, onerror)
    if not topdown:
        yield top, folders, others
