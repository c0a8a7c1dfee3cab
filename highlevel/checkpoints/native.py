"""Our checkpoint: one HDF5 file, `PREFIX.state.h5`.

The tensors are the datasets `tensors/vars/0`, `1` and so on, which leaves their names free to hold
any character. `checkpoint/vars/index` is a JSON document that names them, and lists the objects.
"""

import json
import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from highlevel.checkpoints.directory import SUFFIX
from highlevel.checkpoints.tensors import Node, SavedTensors, split_strings
from highlevel.files import atomic_write
from highlevel.saving import hdf5, limits
from lowlevel import dtypes, storage
from lowlevel.shapes import Spec

INDEX_GROUP, _TENSOR_GROUP = "checkpoint/vars", "tensors/vars"


def write(
    prefix: str,
    tensors: Mapping[str, Any],
    metadata: Mapping[str, Any] | None = None,
    nodes: Sequence[Node] = (),
) -> None:
    """Write arrays by name, and any JSON `metadata`. If that fails, an older file stays whole."""
    arrays = {name: np.asarray(tensor) for name, tensor in tensors.items()}
    index = {
        **limits.stamp(),
        "tensors": [[name, dtypes.standardize(a.dtype), a.shape] for name, a in arrays.items()],
        "objects": nodes,
        "metadata": metadata or {},
    }
    text = json.dumps(index).encode()
    limits.parse_json(text, "The checkpoint's index")  # Write nothing that loading would refuse.
    groups = [
        (INDEX_GROUP, "checkpoint", {"index": np.frombuffer(text, np.uint8)}),
        (_TENSOR_GROUP, "tensors", {str(i): _packed(a) for i, a in enumerate(arrays.values())}),
    ]
    os.makedirs(os.path.dirname(prefix) or ".", exist_ok=True)
    with atomic_write(prefix + SUFFIX) as file:
        hdf5.write(file, groups)


def _packed(array: np.ndarray) -> np.ndarray:
    """Turn strings into bytes, lengths first. HDF5's own have no checksum, and end at a zero."""
    if dtypes.from_numpy(array.dtype) != "string":
        return array
    strings = storage.from_host(array, "string").ravel()
    lengths = np.array([len(string) for string in strings], "<u8")
    return np.frombuffer(b"".join([lengths.tobytes(), *strings]), np.uint8)


class NativeTensors(SavedTensors):
    """Reads what `write` wrote."""

    def _open(self) -> None:
        file = self._files.enter_context(open(self.path, "rb"))  # noqa: SIM115
        stores = self._files.enter_context(hdf5.read(file))
        if INDEX_GROUP not in stores:
            raise ValueError("It is an HDF5 file, but not a checkpoint.")
        index = limits.parse_json(stores[INDEX_GROUP]["index"].tobytes(), "Its index")
        self.format, self.writer = "checkpoint", f"highlevel {index['highlevel_version']}"
        self.metadata, self.nodes = index["metadata"], [Node(*node) for node in index["objects"]]
        self._store, self._datasets = stores[_TENSOR_GROUP], {}
        for position, (name, dtype, shape) in enumerate(index["tensors"]):
            self.specs[name] = Spec(tuple(shape), dtypes.standardize(dtype))
            self._datasets[name] = str(position)

    def _read(self, name: str) -> np.ndarray:
        array, (shape, dtype) = self._store[self._datasets[name]], self.specs[name]
        if dtype == "string":
            lengths = np.frombuffer(array, "<u8", math.prod(shape))
            return split_strings(array[lengths.nbytes :].tobytes(), lengths.tolist(), shape)
        if (array.shape, dtypes.from_numpy(array.dtype)) != (shape, dtype):
            raise ValueError(f"It is damaged: the tensor {name!r} is not what its index says.")
        return array.astype(dtypes.to_numpy(dtype), copy=False)  # In this machine's byte order.
