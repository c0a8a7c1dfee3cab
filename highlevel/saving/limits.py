"""The version of our files, and how much a file may ask of the machine that loads it."""

import json
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import highlevel

FORMAT_VERSION = 1  # Raise it only for a change that earlier releases would misread.

MAX_JSON_BYTES = 64 << 20
MAX_DEPTH = 100  # Of JSON, and of groups in HDF5.
MAX_EXPANSION = 100  # How many times its own size a file may unpack to...
FREE_BYTES = 64 << 20  # ...once that is more than this.
UNDO_BYTES = 64 << 20  # Of old values, which `load_weights` keeps until it has succeeded.
MAX_ASSETS = 10_000
MAX_PATH_BYTES = 900  # Of an asset. With the temporary folder's path, it fits on every Unix.
MAX_SHARDS = 500  # All are open at once.
SPARE_VALUES = 1 << 25  # A model may have this many values more than twice those in its file.


def stamp() -> dict[str, Any]:
    """Return the entries that say what wrote a file."""
    return {"highlevel_format_version": FORMAT_VERSION, "highlevel_version": highlevel._RELEASE}


def check_stamp(entries: Mapping[str, Any]) -> None:
    """Refuse a file in a later format than ours. Keras's own files have no stamp."""
    version = entries.get("highlevel_format_version", FORMAT_VERSION)
    if not isinstance(version, Integral):
        raise ValueError(f"Its format version is {version!r:.40}, which is not a whole number.")
    if int(version) > FORMAT_VERSION:
        writer = entries.get("highlevel_version", "")
        writer = writer.decode(errors="replace") if isinstance(writer, bytes) else writer
        raise ValueError(
            f"It has format version {version}, from highlevel {writer!s:.40}, but this release "
            f"({highlevel._RELEASE}) reads up to version {FORMAT_VERSION}. Upgrade highlevel."
        )


def check_expansion(declared: int, file_size: int) -> None:
    """Refuse contents that claim to be far larger than the file that holds them."""
    if declared > max(FREE_BYTES, MAX_EXPANSION * file_size):
        raise ValueError(
            f"It has {file_size:,} bytes but would expand to {declared:,}. Above "
            f"{FREE_BYTES >> 20} MiB, the limit is {MAX_EXPANSION} times the size of the file."
        )


def parse_json(text: bytes, name: str) -> dict[str, Any]:
    """Return the object in a JSON document that keeps to the limits."""
    if len(text) > MAX_JSON_BYTES:
        raise ValueError(f"{name} is larger than the limit of {MAX_JSON_BYTES >> 20} MiB.")
    too_deep = ValueError(f"{name} is nested deeper than the limit of {MAX_DEPTH} levels.")
    try:
        document = json.loads(text)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise ValueError(f"{name} is not valid JSON ({error}).") from None
    if not isinstance(document, dict):
        raise ValueError(f"{name} holds a {type(document).__name__}, where an object belongs.")
    level: list[Any] = [document]
    for _ in range(MAX_DEPTH):
        children = (item for x in level for item in (x.values() if isinstance(x, dict) else x))
        level = [item for item in children if isinstance(item, dict | list)]
    if level:
        raise too_deep
    return document
