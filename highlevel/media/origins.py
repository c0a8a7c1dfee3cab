"""Which file some bytes came from, so that an error in decoding them can name it.

A tensor of strings carries nothing but its bytes, so whoever reads a file leaves a note here.
"""

from collections import deque

import numpy as np

_recent = deque[tuple[int, str]](maxlen=4096)


def note(contents: bytes, path: str) -> bytes:
    """Remember that `contents` were read from `path`, and return them. They are not kept."""
    _recent.append((hash(contents), path))
    return contents


def describe(contents: bytes, path: str | None = None) -> str:
    """Return what to call `contents` in an error. Give their `path` if it is known."""
    path = path or dict(_recent.copy()).get(hash(contents))
    return f"the file '{path}'" if path else f"the {len(contents)} bytes {contents[:12]!r}..."


def contents_of(array: np.ndarray) -> bytes:
    """Return the bytes in a tensor's array, which must be those of one file."""
    if array.shape or not array.dtype.hasobject:
        raise ValueError(
            f"Expected the bytes of one file, but got {array.dtype} of shape {array.shape}. In a "
            "pipeline, decode before `batch`."
        )
    return array.item()
