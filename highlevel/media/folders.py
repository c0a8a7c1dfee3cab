"""Finding the files in a folder that has a subfolder for each class, and loading many at once."""

import os
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any


def _is_stray(folder: str) -> bool:
    """Whether a program left this folder here, as Jupyter does `.ipynb_checkpoints`."""
    return folder.startswith(".") or folder == "__MACOSX"


def subfolders(directory: str) -> list[str]:
    """Return the names of the classes."""
    with os.scandir(directory) as entries:
        return sorted(e.name for e in entries if e.is_dir() and not _is_stray(e.name))


def files_under(folder: str, suffixes: tuple[str, ...], follow_links: bool) -> list[str]:
    """Return the paths of the files at any depth, sorted by folder and then by name."""

    def fail(error: OSError) -> None:
        raise error

    found, above = [], {folder: {os.path.realpath(folder)}}
    for root, folders, names in os.walk(folder, onerror=fail, followlinks=follow_links):
        trail, kept = above.pop(root), []
        for name in folders:
            path = os.path.join(root, name)
            if not _is_stray(name) and (real := os.path.realpath(path)) not in trail:
                above[path] = trail | {real}  # A link back up would never end.
                kept.append(name)
        folders[:] = kept
        # macOS writes notes about `cat.jpg` to `._cat.jpg`.
        found += [(root, n) for n in names if n.lower().endswith(suffixes) and n[:2] != "._"]
    return [os.path.join(*parts) for parts in sorted(found)]


def in_threads(function: Callable[..., Any], *columns: Sequence[Any]) -> list[Any]:
    """Return `list(map(function, *columns))`, using all cores. No thread outlives the call."""
    from concurrent.futures import ThreadPoolExecutor

    from lowlevel.cpu.host import thread_count

    results: list[Any] = [None] * len(columns[0])
    jobs, helpers = deque(enumerate(zip(*columns))), min(thread_count(), len(results)) - 1

    def work() -> None:  # A future for each job would wake the caller after each.
        while True:
            try:
                place, arguments = jobs.popleft()
            except IndexError:
                return
            results[place] = function(*arguments)

    with ThreadPoolExecutor(max(helpers, 1), "highlevel-files") as pool:
        futures = [pool.submit(work) for _ in range(helpers)]
        try:
            work()
        finally:
            jobs.clear()
    for future in futures:
        future.result()
    return results
