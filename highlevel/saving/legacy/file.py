"""Reading a legacy `.h5` file. Each layer has a group, whose attribute lists its arrays."""

import posixpath
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

import h5py
import numpy as np

from highlevel.saving import hdf5, limits
from highlevel.saving.hdf5 import Store

OWN_WEIGHTS = "top_level_model_weights"  # The group for the weights that are in no layer.
# Given the second of these, Keras 3 builds its optimizer for no weights, and then cannot train.
OPTIMIZER_GROUPS = "highlevel_optimizer_weights", "optimizer_weights"
DOCUMENTS = "model_config", "training_config", "highlevel_metadata"


class Saved(NamedTuple):
    """One array. Nothing is read until `store[key]` is asked for."""

    name: str
    shape: tuple[int, ...]
    store: Store
    key: str


class OldFile(NamedTuple):
    """What a file holds. One of weights alone has no configs, and no optimizer."""

    version: str  # Of Keras. The first ones did not say, in a file of weights.
    backend: str
    config: dict[str, Any] | None
    training: dict[str, Any] | None
    metadata: dict[str, Any]  # As in a `.keras` file.
    layers: dict[str, list[Saved]]  # In the model's order, weightless ones included.
    own: list[Saved]
    optimizer: list[Saved]


def is_legacy(file: IO[bytes]) -> bool:
    """Tell whether an HDF5 file has the legacy layout. Its name says nothing about that."""
    with hdf5.damage_reported("The HDF5 file"), h5py.File(file, "r") as root:
        return any(key in root.attrs for key in ("model_config", "layer_names", "layer_names0"))


@contextmanager
def read(file: IO[bytes]) -> Iterator[OldFile]:
    """Check the structure of a legacy file, and yield its contents. No model is made."""
    with hdf5.opened(file) as (root, stores):
        with hdf5.damage_reported("The HDF5 file"):
            contents = _contents(root, stores)
        yield contents


def checksum(texts: list[bytes]) -> int:
    """HDF5's own checksums do not cover a long attribute."""
    return zlib.crc32(b"\0".join(texts))


def _contents(root: h5py.File, stores: Mapping[str, Store]) -> OldFile:
    texts = {key: _text(root.attrs[key]).encode() for key in DOCUMENTS if key in root.attrs}
    if "crc32" in root.attrs and root.attrs["crc32"] != checksum(list(texts.values())):
        raise OSError("its config does not match its checksum")
    documents = {key: limits.parse_json(text, key) for key, text in texts.items()}
    if "model_config" in documents and "model_weights" not in stores:
        raise ValueError("It has a config, but no `model_weights`. Its save may not have finished.")
    top = root["model_weights"] if "model_weights" in stores else root
    arrays = lambda group, name: _arrays(group, name, stores)
    names = _names(top, "layer_names")
    if len(set(names)) < len(names):
        raise ValueError("It lists a layer twice.")
    has_own = _path(top, OWN_WEIGHTS) in stores
    version = _text(top.attrs.get("keras_version", root.attrs.get("keras_version", "1")))
    return OldFile(
        version=version,
        backend=_text(top.attrs.get("backend", root.attrs.get("backend", ""))),
        config=documents.get("model_config"),
        training=documents.get("training_config"),
        metadata=documents.get("highlevel_metadata", {"keras_version": version}),
        layers={name: arrays(top, name) for name in names},
        own=arrays(top, OWN_WEIGHTS) if has_own else [],
        optimizer=[
            array for name in OPTIMIZER_GROUPS if name in stores for array in arrays(root, name)
        ],
    )


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def _names(group: h5py.Group, key: str) -> list[str]:
    """A list that was too long for one attribute is in `key0`, `key1` and so on."""
    parts = [key] if key in group.attrs else []
    while key not in group.attrs and f"{key}{len(parts)}" in group.attrs:
        parts.append(f"{key}{len(parts)}")
    return [_text(name) for part in parts for name in np.ravel(group.attrs[part])]


def _path(group: h5py.Group, name: str) -> str:
    return posixpath.normpath(posixpath.join(group.name, name).replace("\\", "/")).lstrip("/")


def _arrays(parent: h5py.Group, name: str, stores: Mapping[str, Store]) -> list[Saved]:
    if _path(parent, name) not in stores:
        raise ValueError(f"It lists the layer {name[:100]!r}, but has no group for it.")
    group, arrays = parent[name], []
    for weight in _names(group, "weight_names"):
        folder, _, key = _path(group, weight).rpartition("/")
        if key not in (store := stores.get(folder, Store())):
            raise ValueError(f"It lists {weight[:100]!r} in '{name}', but has no such array.")
        arrays.append(Saved(weight, store.shape(key), store, key))
    return arrays
