"""Where a data set's files come from: Keras's cache, then a system copy, then a download."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from highlevel import downloads

Parts = tuple[tuple[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]

BASE_URL = "https://storage.googleapis.com/tensorflow/tf-keras-datasets/"
SYSTEM_FOLDER = Path("/usr/share/datasets")  # Where Debian's `dataset-*` packages install.
MAX_BYTES = 2**28


class Source(NamedTuple):
    """One file of a data set."""

    name: str  # Under `BASE_URL`.
    file_hash: str
    stored_as: str  # Under the cache, or under `SYSTEM_FOLDER`.


def find(sources: Sequence[Source]) -> list[Path]:
    """Return the path of each file, after downloading those that are not on this machine."""
    folders = downloads.cache_folders("datasets")
    paths = {source: _local_copy(source, folders) for source in sources}
    missing = [
        (BASE_URL + x.name, folders[-1] / x.stored_as, downloads.checksum_of(x.file_hash))
        for x in sources
        if paths[x] is None
    ]
    while missing:
        try:
            downloads.download(*missing.pop(0), MAX_BYTES)
        except OSError as error:
            others = [downloads.by_hand(url, path) for url, path, _ in missing]
            raise type(error)("\n".join([str(error), *others])) from error.__cause__
    return [paths[source] or folders[-1] / source.stored_as for source in sources]


def find_one(name: str, file_hash: str, path: str) -> Path:
    """Return a file that has the name `path` in the cache."""
    return find([Source(name, file_hash, downloads.checked_name(os.fspath(path), "path"))])[0]


def read_parts(path: Path) -> Parts:
    """Read the training and test parts from an `.npz` file."""
    with np.load(path, allow_pickle=False) as arrays:
        return (arrays["x_train"], arrays["y_train"]), (arrays["x_test"], arrays["y_test"])


def _local_copy(source: Source, folders: Sequence[Path]) -> Path | None:
    cached = downloads.cached(source.stored_as, downloads.checksum_of(source.file_hash), folders)
    installed = SYSTEM_FOLDER / source.stored_as
    # Debian compresses the files anew, which changes their hashes. Their CRCs still find damage.
    return cached or (installed if os.path.isfile(installed) else None)
