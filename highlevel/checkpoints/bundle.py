"""TensorFlow's checkpoint: `PREFIX.index` says where in `PREFIX.data-*` each tensor lies."""

import bisect
import io
import math
import os
from collections.abc import Iterator
from typing import IO, Any

import google_crc32c
import numpy as np

from highlevel import protos
from highlevel.checkpoints import table
from highlevel.checkpoints.directory import TENSORFLOW_SUFFIX
from highlevel.checkpoints.table import damaged
from highlevel.checkpoints.tensors import Node, SavedTensors, numpy_type, pruned, split_strings
from highlevel.saving import archive, hdf5, limits
from lowlevel.shapes import Spec

GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"

_MESSAGES = protos.declare(
    Header="int32 num_shards = 1; int32 endianness = 2; Version version = 3",
    Version="int32 producer = 1; int32 min_consumer = 2",
    Entry="""int32 dtype = 1; Shape shape = 2; int32 shard_id = 3; int64 offset = 4;
        int64 size = 5; fixed32 crc32c = 6; repeated Slice slices = 7""",
    Shape="repeated Dim dim = 2",
    Dim="int64 size = 1",
    Slice="repeated Extent extent = 1",
    Extent="int64 start = 1; oneof has_length int64 length = 2",
    Graph="repeated Object nodes = 1",
    Object="repeated Edge children = 1; repeated Value attributes = 2; repeated Slot slots = 3",
    Edge="int32 node = 1; string name = 2",
    Value="string name = 1; string full_name = 2; string key = 3",
    Slot="int32 weight = 1; string name = 2; int32 node = 3",
)

# By TensorFlow's number for each, from 1. A quantized type is read as the integers that it holds.
_OPAQUE = ("resource", "variant", "unknown")  # Such as the state of a `tf.data` iterator.

Part = tuple[tuple[Any, ...], Any]  # The place in a tensor that an entry fills, and that entry.


class BundleTensors(SavedTensors):
    """Reads what `tf.train.Checkpoint`, `tf.compat.v1.train.Saver` or a SavedModel wrote."""

    def _open(self) -> None:
        with archive.open_ordinary(self.path) as file:
            self._table = table.read(file)
        if not self.path.endswith(TENSORFLOW_SUFFIX):
            raise ValueError(
                "It is a TensorFlow checkpoint in the one-file format from before version 0.12, "
                "or an index that was renamed. Only `PREFIX.index` with `PREFIX.data-*` is read."
            )
        self._header = header = _MESSAGES.Header.FromString(self._table.pop(b"", b""))
        if header.num_shards < 1:
            raise damaged("it has no header")
        if header.endianness or header.version.min_consumer > 1:
            raise ValueError(
                "It is from a big-endian machine, or in a later version of the format."
            )
        self.format, self.writer = "TensorFlow checkpoint", "TensorFlow"
        self._shards: dict[int, IO[bytes]] = {}
        for key in self._table:
            if not key.startswith(b"\0"):  # Those are the slices of partitioned variables.
                self.specs[key.decode()] = _spec_of(self._entry(key))
        if GRAPH_KEY in self.specs:
            graph = _MESSAGES.Graph.FromString(self._read(GRAPH_KEY).item())
            keys = sorted(self.specs)
            self.nodes = pruned([_node_of(saved, keys) for saved in graph.nodes])
            self.is_tensorflows = True

    def _entry(self, key: bytes) -> Any:
        if key not in self._table:
            raise damaged("a part of a partitioned variable is missing")
        return _MESSAGES.Entry.FromString(self._table[key])

    def _shard(self, number: int) -> IO[bytes]:
        if number not in self._shards:
            suffix = f".data-{number:05}-of-{self._header.num_shards:05}"
            file = archive.open_ordinary(self.path.removesuffix(TENSORFLOW_SUFFIX) + suffix)
            self._shards[number] = self._files.enter_context(file)
        return self._shards[number]

    def _parts(self, name: str) -> list[Part]:
        """Return the entries that hold a tensor, once it is sure that the files are so large."""
        (shape, dtype), whole = self.specs[name], self._entry(name.encode())
        if dtype in _OPAQUE:
            raise ValueError(f"The tensor {name!r} is of type {dtype}, which is not an array.")
        parts = [self._slice(name, x.extent) for x in whole.slices] or [((...,), whole)]
        for _, entry in parts:
            count = _spec_of(entry).size
            fits = count < entry.size if dtype == "string" else count * _width(dtype) == entry.size
            file = self._shard(entry.shard_id)
            if not fits or not 0 <= entry.offset <= file.seek(0, os.SEEK_END) - entry.size:
                where = os.path.basename(file.name)
                raise damaged(f"'{where}' does not hold all of {name!r}, of shape {shape}")
        if whole.slices:
            self._check_cover(name, parts)
        return parts

    def _slice(self, name: str, extents: Any) -> Part:
        shape, dtype = self.specs[name]
        spans = [(x.start, x.length if x.HasField("length") else -1) for x in extents]
        place = tuple(slice(start, None if n < 0 else start + n) for start, n in spans)
        entry = self._entry(_slice_key(name, spans))
        sizes = tuple(len(range(size)[cut]) for size, cut in zip(shape, place))
        if len(spans) != len(shape) or _spec_of(entry) != Spec(sizes, dtype):
            raise damaged(f"a part of {name!r} does not fit into it")
        return (*place, ...), entry

    def _check_cover(self, name: str, parts: list[Part]) -> None:
        spec, stored = self.specs[name], sum(f.seek(0, os.SEEK_END) for f in self._shards.values())
        limits.check_expansion(sum(entry.size for _, entry in parts), stored)
        if sum(_spec_of(entry).size for _, entry in parts) == spec.size:
            is_covered = np.zeros(spec.shape, bool)
            for place, _ in parts:
                is_covered[place] = True
            if is_covered.all():
                return
        raise damaged(f"the parts of {name!r} do not make up the whole")

    def _verify(self, name: str) -> None:
        dtype = self.specs[name].dtype
        for _, entry in [] if dtype in _OPAQUE else self._parts(name):
            for _ in (
                self._strings(name, entry).flat if dtype == "string" else self._bytes(name, entry)
            ):
                pass

    def _read(self, name: str) -> np.ndarray:
        self._parts(name)  # Before anything is allocated.
        return super()._read(name)

    def _read_into(self, name: str, array: np.ndarray) -> None:
        for place, entry in self._parts(name):
            if self.specs[name].dtype == "string":
                array[place] = self._strings(name, entry)
                continue
            target, stored = array[place], numpy_type(self.specs[name].dtype)
            is_direct = target.flags.c_contiguous and target.dtype == stored
            values = target if is_direct else np.empty(target.shape, stored)
            memory, start = values.reshape(-1).view(np.uint8), 0
            for piece in self._bytes(name, entry):
                memory[start : (start := start + len(piece))] = np.frombuffer(piece, np.uint8)
            if not is_direct:
                target[...] = values

    def _bytes(self, name: str, entry: Any) -> Iterator[bytes]:
        file, checksum = self._shard(entry.shard_id), 0
        file.seek(entry.offset)
        for start in range(0, entry.size, hdf5.CHUNK_BYTES):
            piece = table.take(file, min(hdf5.CHUNK_BYTES, entry.size - start))
            checksum = google_crc32c.extend(checksum, piece)
            yield piece
        self._check(name, entry, checksum)

    def _strings(self, name: str, entry: Any) -> np.ndarray:
        """The lengths come first. The checksum takes them as if each had four bytes."""
        file, shape = self._shard(entry.shard_id), _spec_of(entry).shape
        file.seek(entry.offset)
        stream = io.BytesIO(table.take(file, entry.size))
        lengths = [table.varint(stream) for _ in range(math.prod(shape))]
        widened = b"".join(n.to_bytes(4 if n < 2**32 else 9, "little")[:8] for n in lengths)
        own_checksum, text = table.take(stream, 4), stream.read()
        self._check(
            name, entry, google_crc32c.extend(google_crc32c.value(widened + own_checksum), text)
        )
        return split_strings(text, lengths, shape)

    def _check(self, name: str, entry: Any, checksum: int) -> None:
        rotated = (entry.crc32c - 0xA282EAD8) % 2**32  # This undoes `protos.masked_crc`.
        if checksum != (rotated << 15 | rotated >> 17) % 2**32:
            where = os.path.basename(self._shard(entry.shard_id).name)
            raise damaged(f"the tensor {name!r} in '{where}' does not match its checksum")


def _spec_of(entry: Any) -> Spec:
    shape = tuple(dim.size for dim in entry.shape.dim)
    if len(shape) > 64 or min(shape, default=0) < 0:
        raise damaged("a tensor has an impossible shape")
    return Spec(shape, dict(enumerate(protos.DTYPES, 1)).get(entry.dtype, "unknown"))


def _width(dtype: str) -> int:
    return numpy_type(dtype).itemsize


def _slice_key(name: str, spans: list[tuple[int, int]]) -> bytes:
    """Spell a slice in TensorFlow's "ordered code", in which keys sort as their numbers do."""
    rank = bytes([1, len(spans)]) if spans else b"\0"
    numbers = b"".join(_ordered(number) for span in spans for number in span)
    return b"\0" + name.encode().replace(b"\0", b"\0\xff") + b"\0\1" + rank + numbers


def _ordered(number: int) -> bytes:
    """A number of n bytes starts with n ones and a zero. The only negative one here is -1."""
    size = number.bit_length() // 7 + 1
    return b"\x7f" if number < 0 else ((2**size - 1) << 7 * size | number).to_bytes(size, "big")


def _node_of(saved: Any, keys: list[str]) -> Node:
    children = {edge.name: edge.node for edge in saved.children}
    node = Node(children, [(slot.weight, slot.name, slot.node) for slot in saved.slots])
    for value in saved.attributes:
        # An iterator or a table has tensors whose names only start with its key.
        key = keys[min(bisect.bisect_left(keys, value.key), len(keys) - 1)]
        if value.name != "OBJECT_CONFIG_JSON" and key.startswith(value.key):
            return node._replace(key=key, name=value.full_name)
    return node
