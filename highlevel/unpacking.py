"""Unpacking a tar or zip file that a stranger made: all of it, inside one folder, or none of it."""

import lzma
import os
import posixpath
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

FREE_BYTES = 2**30  # Any archive may grow to this size,
MAX_GROWTH = 200  # and beyond it, to this many times its own.
MAX_ENTRIES = 2_000_000
MAX_DEPTH = 64
MAX_HEADER_BYTES = 2**20

DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError)
CLASHES = (FileExistsError, FileNotFoundError, IsADirectoryError, NotADirectoryError)


class Entry(NamedTuple):
    """One member of an archive."""

    name: str
    kind: str  # "file", "folder", "hard link" or "symbolic link".
    size: int
    open: Callable[[], Any]
    target: str = ""  # Of a link.
    executable: bool = False


class _BoundedHeader(tarfile.TarInfo):
    """`tarfile` reads an extended header into memory, whatever size it claims."""

    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        if self.type in b"xXgLK" and self.size > MAX_HEADER_BYTES:
            raise ValueError(f"it has a header of more than {MAX_HEADER_BYTES:,} bytes")
        return super()._proc_member(archive)  # type: ignore[misc]


def _tar_entries(path: Path) -> Any:
    kinds = {tarfile.DIRTYPE: "folder", tarfile.LNKTYPE: "hard link"}
    kinds[tarfile.SYMTYPE] = "symbolic link"
    with tarfile.open(path, tarinfo=_BoundedHeader) as archive:
        for x in archive:
            if not x.isfile() and x.type not in kinds:
                raise ValueError(f"{x.name!r} is a device or a pipe")
            kind, read = kinds.get(x.type, "file"), partial(archive.extractfile, x)
            yield Entry(x.name, kind, max(x.size, 0), read, x.linkname, bool(x.mode & 0o100))


def _zip_entries(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        for x in archive.infolist():
            # `zipfile` expands the other methods in memory, with no limit.
            if x.flag_bits & 1 or x.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError(f"{x.filename!r} is encrypted, or compressed by a rare method")
            kind = "folder" if x.is_dir() else "file"  # A link becomes a file with a path in it.
            yield Entry(x.filename, kind, x.file_size, partial(archive.open, x))


def _is_tar(path: Path) -> bool:
    try:
        with tarfile.open(path, tarinfo=_BoundedHeader):
            return True
    except tarfile.ReadError:
        return False


FORMATS: dict[str, Any] = {
    "tar": (_is_tar, _tar_entries),
    "zip": (zipfile.is_zipfile, _zip_entries),
}


def checked_formats(formats: str | Sequence[str] | None) -> list[str]:
    names = [formats] if isinstance(formats, str) else list(formats or ())
    if not set(names) <= {"auto", *FORMATS}:
        raise ValueError(f"`archive_format` is 'auto', 'tar' or 'zip', but got {formats!r}.")
    return list(FORMATS) if "auto" in names else names


def unpack(path: Path, folder: Path, formats: Sequence[str]) -> bool:
    """Add an archive's files to `folder`. Return False if it is in none of the `formats`."""
    try:
        readers = [read for is_one, read in map(FORMATS.__getitem__, formats) if is_one(path)]
        if not readers:
            return False
        folder.parent.mkdir(parents=True, exist_ok=True)
        limit = max(FREE_BYTES, MAX_GROWTH * path.stat().st_size)
        folder = folder.resolve()
        with tempfile.TemporaryDirectory(".tmp", ".", folder.parent) as scratch:
            (draft := Path(scratch, "draft")).mkdir()
            with closing(readers[0](path)) as entries:
                _write(_within_limits(entries, limit), draft)
            for old, new in list(_moves(draft, folder)):
                old.replace(new)
    except (*DAMAGE, ValueError, OSError) as error:
        if getattr(error, "errno", None) and not isinstance(error, CLASHES):
            raise  # The disk's fault, or the permissions'.
        raise ValueError(
            f"Cannot extract {path}: {error}. If it is damaged, pass `force_download=True`. If "
            "you trust it as it is, unpack it with another tool."
        ) from error
    return True


def _within_limits(entries: Iterator[Entry], limit: int) -> Iterator[Entry]:
    """Both libraries read no more than an entry claims, so the claims are enough to go by."""
    total = 0
    for count, entry in enumerate(entries, 1):
        if count > MAX_ENTRIES:
            raise ValueError(f"it has more than {MAX_ENTRIES:,} entries")
        if (total := total + entry.size) > limit:
            raise ValueError(f"it expands to more than {limit:,} bytes")
        yield entry


def _inside(name: str, folder: Path) -> Path:
    parts = PureWindowsPath(name)  # It knows both kinds of slash, and drives.
    if parts.anchor or ".." in parts.parts:
        raise ValueError(f"{name!r} leads out of the folder")
    if len(parts.parts) > MAX_DEPTH:
        raise ValueError(f"it has folders nested more than {MAX_DEPTH} deep")
    return folder / name


def _write(entries: Iterator[Entry], folder: Path) -> None:
    links = {}
    for entry in entries:
        path = _inside(entry.name, folder)
        (path if entry.kind == "folder" else path.parent).mkdir(parents=True, exist_ok=True)
        if entry.kind == "symbolic link":
            links[path] = _link_target(entry)
        elif entry.kind == "hard link":
            os.link(_inside(entry.target, folder), path)
        elif entry.kind == "file":
            opener = partial(os.open, mode=0o777 if entry.executable else 0o666)
            with entry.open() as content, open(path, "wb", opener=opener) as file:
                shutil.copyfileobj(content, file)
    for path, target in links.items():  # They come last, so that nothing is written through one.
        if path.exists():
            raise ValueError(f"'{path.relative_to(folder)}' is both a link and something else")
        path.symlink_to(target)


def _link_target(link: Entry) -> str:
    """With `..` only at its start, a link that looks as if it stays inside really does."""
    target = posixpath.normpath(link.target.replace("\\", "/"))
    end = PureWindowsPath(posixpath.normpath(posixpath.join(posixpath.dirname(link.name), target)))
    if end.anchor or PureWindowsPath(target).anchor or ".." in end.parts:
        raise ValueError(f"the link {link.name!r} leads out of the folder, to {link.target!r}")
    return target


def _moves(draft: Path, place: Path) -> Iterator[tuple[Path, Path]]:
    """Yield the renames that put `draft` in its place, and keep other files that are there."""
    is_folder = lambda path: path.is_dir() and not path.is_symlink()
    if os.path.lexists(place) and is_folder(draft) != is_folder(place):
        raise ValueError(f"{place} is in the way, and must be moved first")
    if is_folder(place):
        for child in draft.iterdir():
            yield from _moves(child, place / child.name)
    else:
        yield draft, place
