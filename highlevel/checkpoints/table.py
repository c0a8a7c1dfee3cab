"""The sorted table in a TensorFlow checkpoint's `.index` file, which has LevelDB's layout.

The footer points to an index block, whose values point to the data blocks. Each block is a run of
keys and values, may be compressed with Snappy, and has a checksum.
"""

import io
import os
from collections.abc import Iterator
from typing import IO

from highlevel.protos import masked_crc
from highlevel.saving import limits

MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
MAX_BYTES = 256 << 20
_FOOTER_BYTES = 48


def damaged(cause: str) -> ValueError:
    return ValueError(f"It is cut short or damaged: {cause}.")


def take(stream: IO[bytes], count: int) -> bytes:
    """Return the next `count` bytes."""
    if count >= 1 << 62 or len(data := stream.read(count)) != count:
        raise damaged("some of its data ends too soon")
    return data


def varint(stream: IO[bytes]) -> int:
    """Return the next number, which has seven bits in each byte and the lowest first."""
    number = 0
    for shift in range(0, 70, 7):
        (byte,) = take(stream, 1)
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return number
    raise damaged("a number is too long")


def is_table(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        file.seek(max(0, file.seek(0, io.SEEK_END) - len(MAGIC)))
        return file.read() == MAGIC


def read(file: IO[bytes]) -> dict[bytes, bytes]:
    """Return all keys and values."""
    if file.seek(0, io.SEEK_END) > MAX_BYTES:
        raise ValueError(f"It is larger than the limit of {MAX_BYTES >> 20} MiB for an index.")
    file.seek(0)
    data = file.read()
    if len(data) < _FOOTER_BYTES or not data.endswith(MAGIC):
        raise damaged("it does not end as a TensorFlow checkpoint's index does")
    footer = io.BytesIO(data[-_FOOTER_BYTES:])
    _, _, offset, size = (varint(footer) for _ in range(4))
    table, expanded, end = {}, 0, 0
    for last_key, handle in _pairs(_block(data, offset, size)):
        stream = io.BytesIO(handle)
        offset, size = varint(stream), varint(stream)
        if offset < end:
            raise damaged("two blocks overlap")
        end, expanded = offset + size, expanded + len(last_key)
        for key, value in _pairs(_block(data, offset, size)):
            table[key], expanded = value, expanded + len(key) + len(value)
            limits.check_expansion(expanded, len(data))
        limits.check_expansion(expanded, len(data))
    return table


def _block(data: bytes, offset: int, size: int) -> bytes:
    block, checksum = data[offset : offset + size + 1], data[offset + size + 1 : offset + size + 5]
    if len(checksum) < 4 or masked_crc(block) != int.from_bytes(checksum, "little"):
        raise damaged("a block does not match its checksum")
    if block[-1] > 1:
        raise ValueError("It is compressed by a method other than Snappy.")
    return unsnap(block[:-1]) if block[-1] else block[:-1]


def _pairs(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    """A key is stored as what it adds to the start of the one before."""
    end = len(block) - 4 * (int.from_bytes(block[-4:], "little") + 1)  # Offsets for searching.
    if end < 0:
        raise damaged("a block is too short")
    stream, key = io.BytesIO(block[:end]), b""
    while stream.tell() < end:
        shared, added, value_size = varint(stream), varint(stream), varint(stream)
        key = key[:shared] + take(stream, added)
        yield key, take(stream, value_size)


def unsnap(data: bytes) -> bytes:
    """Undo Snappy, in which each step gives new bytes or repeats earlier ones."""
    stream, out = io.BytesIO(data), bytearray()
    number = lambda count: int.from_bytes(take(stream, count), "little")
    size = varint(stream)
    while stream.tell() < len(data):
        high, kind = divmod(number(1), 4)
        if kind == 0:
            out += take(stream, (high if high < 60 else number(high - 59)) + 1)
            continue
        if kind == 1:
            length, distance = high % 8 + 4, high // 8 * 256 + number(1)
        else:
            length, distance = high + 1, number(2 if kind == 2 else 4)
        if not 0 < distance <= len(out):
            raise damaged("a compressed block refers to bytes before its start")
        start = len(out) - distance
        out += (out[start : start + length] * (length // distance + 1))[:length]
    if len(out) != size:
        raise damaged("a compressed block has the wrong length")
    return bytes(out)
