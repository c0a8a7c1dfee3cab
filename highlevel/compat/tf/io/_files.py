"""Reading and writing whole files, as ops."""

import os
from typing import Any

import numpy as np

from highlevel.compat.tf._front import op
from highlevel.compat.tf.io import gfile
from highlevel.data import files
from highlevel.media import origins
from highlevel.text.strings import array_of, as_text
from lowlevel import Tensor
from lowlevel.ops.host import call_host


def _as_names(x: Any) -> Tensor:
    return as_text(os.fspath(x) if isinstance(x, os.PathLike) else x)


@op
def read_file(filename: Any) -> Tensor:
    """Return the bytes of a file, as one string."""

    def read(name: np.ndarray) -> list[np.ndarray]:
        with files.open_file(path := files.as_path(name)) as file:
            return [np.array(origins.note(file.read(), path), object)]

    return call_host(read, [_as_names(filename)], [((), "string")])[0]


@op
def write_file(filename: Any, contents: Any) -> None:
    """Write one string to a file. Folders are made as they are needed."""

    def write(name: np.ndarray, text: np.ndarray) -> list[np.ndarray]:
        path, data = files.as_path(name), origins.contents_of(text)
        gfile.makedirs(os.path.dirname(path))
        with files.open_file(path, "wb") as file:
            file.write(data)
        return []

    call_host(write, [_as_names(filename), as_text(contents)], [])


@op
def matching_files(pattern: Any) -> Tensor:
    """Return the paths that match one or several patterns, sorted."""
    find = lambda patterns: [array_of(map(os.fsencode, sorted(files.matching(patterns))))]
    return call_host(find, [_as_names(pattern)], [((None,), "string")])[0]
