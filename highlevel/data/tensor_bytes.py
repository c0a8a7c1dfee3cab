"""Tensors as strings: bare numbers, or TensorFlow's `TensorProto` with a type and a shape."""

import functools
import math
from typing import Any

import numpy as np

from highlevel import protos
from highlevel.data.examples import parsed
from highlevel.data.streams import MAX_RECORD_BYTES
from lowlevel import dtypes


@functools.cache
def _message() -> Any:
    return protos.declare(
        TensorProto="""int32 dtype = 1; Shape tensor_shape = 2; bytes tensor_content = 4;
            repeated float float_val = 5; repeated double double_val = 6;
            repeated int32 int_val = 7; repeated bytes string_val = 8;
            repeated int64 int64_val = 10; repeated bool bool_val = 11""",
        Shape="repeated Dim dim = 2",
        Dim="int64 size = 1",
    ).TensorProto


def serialize(array: np.ndarray) -> bytes:
    """Return `array` as a serialized `TensorProto`."""
    shape = {"dim": [{"size": size} for size in array.shape]}
    code = protos.DTYPES.index(dtypes.from_numpy(array.dtype)) + 1
    message = _message()(dtype=code, tensor_shape=shape)
    if array.dtype.hasobject:
        message.string_val.extend(array.ravel().tolist())
    else:
        message.tensor_content = array.tobytes()
    return message.SerializeToString()


def parse(data: bytes, dtype: str) -> np.ndarray:
    """Undo `serialize`."""
    message, kind = parsed(_message(), data), dtypes.to_numpy(dtype)
    if (found := dict(enumerate(protos.DTYPES, 1)).get(message.dtype, "no known type")) != dtype:
        raise ValueError(f"`out_type` is {dtype}, but the serialized tensor has {found}.")
    shape = [dim.size for dim in message.tensor_shape.dim]
    if min(shape, default=0) < 0 or (size := math.prod(shape)) * kind.itemsize > MAX_RECORD_BYTES:
        raise ValueError(f"A serialized tensor has 0 to {MAX_RECORD_BYTES:,} bytes, not {shape}.")
    lists = [x for field, x in message.ListFields() if field.name.endswith("_val")]
    if lists and 0 < len(lists[0]) <= size:  # The last of these values stands for all the rest.
        values = np.array(lists[0][:], kind)
        return np.pad(values, (0, size - len(values)), "edge").reshape(shape)
    if not size:
        return np.empty(shape, kind)
    if kind.hasobject or len(message.tensor_content) != size * kind.itemsize:
        raise ValueError(f"The serialized tensor's values do not fit its shape, {shape}.")
    return np.frombuffer(message.tensor_content, kind).reshape(shape)


def numbers_in(
    strings: np.ndarray, kind: np.dtype, little_endian: bool, length: int | None
) -> np.ndarray:
    """Return the numbers that each string's bytes are, after cutting or padding it to `length`."""
    items = [x if length is None else x[:length].ljust(length, b"\0") for x in strings.flat]
    sizes = {len(item) for item in items} or {length or 0}
    if kind.hasobject or len(sizes) > 1 or max(sizes) % kind.itemsize:
        raise ValueError(
            f"Strings of {sorted(sizes)[:5]} bytes cannot be read as {dtypes.from_numpy(kind)}. "
            "They must hold the same whole count of numbers: see `fixed_length`."
        )
    numbers = np.frombuffer(b"".join(items), kind)
    numbers = numbers if little_endian else numbers.byteswap()
    return numbers.reshape(*strings.shape, max(sizes) // kind.itemsize)
