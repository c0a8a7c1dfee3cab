"""Weights in several HDF5 files, the shards, with a `.weights.json` index that lists them."""

import json
import math
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from numbers import Real
from typing import Any

import numpy as np

from highlevel.files import atomic_write, give_second_name
from highlevel.saving import archive, hdf5, limits
from highlevel.saving.hdf5 import Group, Store

SUFFIX = ".weights.json"
SAVE_ID = "highlevel_save_id"  # In the index and in each shard, to tell one save from another.


def write(path: str, groups: Iterable[Group], gigabytes: float) -> None:
    """Write shards and their index. At every moment, the index names one whole set of shards.

    The old shards have the names that the new ones need. So these get names of their own first,
    and the index moves to those for as long as the usual names are being given to the new files.
    """
    shards, save_id = _divided(groups, gigabytes), os.urandom(6).hex()
    folder, stem = os.path.split(path.removesuffix(SUFFIX))
    usual = [f"{stem}_{number:05}.weights.h5" for number in range(len(shards))]
    interim = [f"{stem}_{number:05}.{save_id}.weights.h5" for number in range(len(shards))]
    place, old = lambda name: os.path.join(folder, name), _names_in_use(path)
    try:
        for name, shard in zip(interim, shards):
            with atomic_write(place(name)) as file:
                hdf5.write(file, shard, {SAVE_ID: save_id})
        _write_index(path, shards, interim, save_id)
        for source, target in zip(interim, usual):
            give_second_name(place(source), place(target))
        _write_index(path, shards, usual, save_id)
    finally:
        _remove_leftovers(path, old, usual)


def _remove_leftovers(path: str, old: list[str], usual: list[str]) -> None:
    """Remove the shards that the index has ceased to name, and those of saves that were killed."""
    folder, stem = os.path.split(path.removesuffix(SUFFIX))
    pattern = re.compile(re.escape(stem) + r"_\d{5}(\.[0-9a-f]{12})?\.weights\.h5")
    with suppress(OSError):
        for name in set(os.listdir(folder or ".")) - {*_names_in_use(path), *usual}:
            if (match := pattern.fullmatch(name)) and (match[1] or name in old):
                os.remove(os.path.join(folder, name))


def _divided(groups: Iterable[Group], gigabytes: float) -> list[list[Group]]:
    """Fill one shard after another. A group may go on in the next, but an array is never cut."""
    if isinstance(gigabytes, bool) or not isinstance(gigabytes, Real) or not gigabytes > 0:
        raise ValueError(f"`max_shard_size` is a positive number of GB, but got {gigabytes!r}.")
    room = capacity = gigabytes * 2**30
    shards: list[dict[str, Any]] = [{}]
    for path, owner, arrays in groups:
        if not arrays:
            shards[-1][path] = (path, owner, {})
        for key, value in arrays.items():
            size = np.asarray(value).nbytes
            if size > capacity:
                raise ValueError(
                    f"Variable {key} of '{owner}' takes {size / 2**30:.3g} GB, which exceeds the "
                    f"maximum shard size of {gigabytes:.3g} GB. Raise `max_shard_size`."
                )
            if size > room:
                shards.append({})
                room = capacity
            shards[-1].setdefault(path, (path, owner, {}))[2][key] = value
            room -= size
    _check_count(len(shards))
    return [list(shard.values()) for shard in shards]


def _check_count(count: int) -> None:
    if count > limits.MAX_SHARDS:
        raise ValueError(
            f"{count:,} shards are over the limit of {limits.MAX_SHARDS}. Save with a larger "
            "`max_shard_size`."
        )


def _write_index(path: str, shards: list[list[Group]], names: list[str], save_id: str) -> None:
    places: dict[str, list[str]] = {}
    total = count = 0
    for name, shard in zip(names, shards):
        for group, _, arrays in shard:
            if arrays:
                places.setdefault(f"/{group}", []).append(name)
            total += sum(np.asarray(value).nbytes for value in arrays.values())
            count += len(arrays)
    ours = {**limits.stamp(), SAVE_ID: save_id, "highlevel_datasets": count}
    index = {"metadata": {"total_size": total, **ours}, "weight_map": places}
    with atomic_write(path) as file:
        file.write(json.dumps(index, indent=4).encode())


def _names_in_use(path: str) -> list[str]:
    try:
        return _read_index(path)[1]
    except ValueError:  # There is no index, or none that could be loaded.
        return []


def is_index(path: str) -> bool:
    """Tell whether a file holds JSON, as an index does."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(64).removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"{")


@contextmanager
def read(path: str) -> Iterator[dict[str, Store]]:
    """Yield the groups of all shards by path, as `hdf5.read` does for a single file."""
    metadata, names = _read_index(path)
    limits.check_stamp(metadata)
    merged: dict[str, Store] = {}
    with ExitStack() as stack:
        size = 0
        for name in names:
            try:
                place = os.path.join(os.path.dirname(path), name)
                file = stack.enter_context(archive.open_ordinary(place))
                size += os.path.getsize(place)
                expected = {SAVE_ID: metadata[SAVE_ID]} if SAVE_ID in metadata else {}
                for group, store in stack.enter_context(hdf5.read(file, expected)).items():
                    merged.setdefault(group, Store()).absorb(store, name)
            except ValueError as error:
                raise ValueError(f"Its shard '{name}' cannot be read. {error}") from error
        count = sum(map(len, merged.values()))
        if metadata.get("highlevel_datasets", count) != count:
            raise ValueError("The index is damaged: it does not list all that was saved.")
        shapes = (shape for store in merged.values() for shape in store.shapes().values())
        limits.check_expansion(sum(map(math.prod, shapes)), size)
        yield merged


def _read_index(path: str) -> tuple[dict[str, Any], list[str]]:
    """Return the metadata, and the name of each shard."""
    with archive.open_ordinary(path) as file:
        index = limits.parse_json(file.read(limits.MAX_JSON_BYTES + 1), "The index")
    metadata, places = index.get("metadata", {}), index.get("weight_map")
    if not isinstance(metadata, dict) or not isinstance(places, dict):
        raise ValueError("It is JSON, but not an index of shards: it has no `weight_map`.")
    names = [name for x in places.values() for name in (x if isinstance(x, list) else [x])]
    for name in names:
        if not isinstance(name, str) or re.search(r"[/\\]|^\.*$|^.:", name):
            raise ValueError(f"The shard {name!r:.200} is not a file in the index's own folder.")
    _check_count(len(set(names)))
    return metadata, list(dict.fromkeys(names))
