"""Files that layers keep beside their weights, such as vocabularies.

A layer's `save_assets(folder)` writes them and its `load_assets(folder)` reads them. The folder is
always a temporary one, so a layer never sees an archive, nor a path that a file chose.
"""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import IO, Any

from highlevel.saving import limits
from highlevel.saving.paths import Stop, walk

PREFIX = "assets/"

Assets = Mapping[str, Callable[[], IO[bytes]]]  # What opens each, by its name in the archive.


@contextmanager
def collected(model: Any) -> Iterator[Assets]:
    """Have each layer write its assets. They can be opened until the `with` block ends."""
    owners: list[Any] = [stop for stop in walk(model) if hasattr(stop.obj, "save_assets")]
    if not owners:
        yield {}
        return
    with tempfile.TemporaryDirectory() as root:
        for stop in owners:
            os.makedirs(folder := _folder_of(stop, root), exist_ok=True)
            stop.obj.save_assets(folder)
        names = names_in(root)
        check_names(names)  # Write nothing that loading would refuse.
        yield {name: partial(_open, Path(root, name)) for name in names}


def _open(path: Path) -> IO[bytes]:
    return path.open("rb")


@contextmanager
def unpacked(assets: Assets) -> Iterator[str | None]:
    """Yield a temporary folder with copies of the assets, or None if there are none."""
    if not assets:
        yield None
        return
    check_names(list(assets))
    with tempfile.TemporaryDirectory() as root:
        for name, open_asset in assets.items():
            (path := Path(root, name)).parent.mkdir(parents=True, exist_ok=True)
            with open_asset() as source, path.open("wb") as copy:
                shutil.copyfileobj(source, copy)
        yield root


def hand_over(stop: Any, root: str) -> None:
    """Have a layer read its assets. As in Keras, one that saved none is given None."""
    folder = _folder_of(stop, root)
    stop.obj.load_assets(folder if os.path.isdir(folder) else None)


def _folder_of(stop: Stop, root: str) -> str:
    check_inside(name := PREFIX + stop.group.removesuffix("vars"))
    return str(Path(root, name))


def names_in(root: str) -> list[str]:
    """Name the files below the folder `assets` of `root`, as an archive would."""
    found = (path for path in Path(root, PREFIX).rglob("*") if not path.is_dir())
    return sorted(path.relative_to(root).as_posix() for path in found)


def check_inside(name: str) -> None:
    """Refuse a name that, on any system, could lead outside the folder that it is joined to."""
    parts = name.split("/")
    has_drive = any(PureWindowsPath(part).drive for part in parts)
    if not parts[0] or ".." in parts or "\\" in name or has_drive:
        raise ValueError(f"The path {name!r:.200} could lead outside the archive.")


def check_names(names: list[str]) -> None:
    """Refuse assets that could not all be ordinary files within one folder."""
    if len(names) > limits.MAX_ASSETS:
        raise ValueError(f"There are {len(names):,} assets. The limit is {limits.MAX_ASSETS:,}.")
    known = set(names)
    for name in names:
        check_inside(name)
        parts = name.split("/")
        sizes = [len(os.fsencode(part)) for part in parts]
        if sum(sizes) + len(parts) > limits.MAX_PATH_BYTES or max(sizes) > 255:
            raise ValueError(f"The name of the asset {name!r:.200} is too long.")
        folders = ("/".join(parts[:end]) for end in range(1, len(parts)))
        if {"", "."} & set(parts) or known.intersection(folders):
            raise ValueError(f"The asset {name!r} does not have a path of its own.")
