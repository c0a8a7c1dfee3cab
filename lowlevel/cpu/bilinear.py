"""A bilinear resize whose sizes all arrive at run time, for photos that each have their own."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from lowlevel.cpu import team
from lowlevel.cpu.emitter import Emitter, Pointer, Span
from lowlevel.cpu.target import Target
from lowlevel.cpu.values import Value


@dataclass(frozen=True)
class Bilinear:
    """Blend the four old pixels around each new one. A pixel's channels are one vector."""

    dtype: str
    channels: int

    def source(self, target: Target) -> str:
        code, pixel = Emitter(target, arguments=8), Span(0, self.channels)
        old, new = code.pointer(code.arguments[0], self.dtype), code.arguments[1]
        height, rows, downs, width, columns, rights = code.arguments[2:]

        def taps(places: Value, shares: Value, i: Value) -> list[Value]:
            return [*(code.pointer(places) + i * 2).fields(2), code.pointer(shares, "float32")[i]]

        def along(row: Pointer) -> Value:
            first, second = ((row + at).load(pixel).cast("float32") for at in (left, right))
            return first + (second - first) * rightwards

        with code.loop(height) as y:
            top, bottom, downwards = taps(rows, downs, y)
            with code.loop(width) as x:
                left, right, rightwards = taps(columns, rights, x)
                upper, lower = along(old + top), along(old + bottom)
                place = code.pointer(new, "float32") + (y * width + x) * self.channels
                place.store(pixel, upper + (lower - upper) * downwards)
        return code.finish()


@functools.cache
def _native(dtype: str, channels: int) -> Any:
    return team.native(Bilinear(dtype, channels), 8)


@functools.lru_cache(maxsize=1024)
def _taps(length: int, count: int, stride: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the offsets of the two old pixels around each new one, and the second's share."""
    centres = (np.arange(count, dtype="float32") + 0.5) * np.float32(length / count) - 0.5
    before = np.floor(centres)
    return (before.astype("int64")[:, None] + [0, 1]).clip(0, length - 1) * stride, centres - before


def can_resize(image: np.ndarray) -> bool:
    """Whether the kernel takes this `(height, width, channels)`. Rows and pixels may be apart."""
    is_packed = image.shape[2] == 1 or image.strides[2] == image.itemsize
    is_plain = image.dtype in ("uint8", "float32") and image.flags.aligned
    return is_packed and is_plain and image.size > 0 and image.shape[2] <= 4


def resize_into(result: np.ndarray, image: np.ndarray) -> None:
    """Fill `result`, which is contiguous float32. Other threads run meanwhile."""
    assert result.flags.carray and result.dtype == "float32" and result.shape[2:] == image.shape[2:]
    words = [image.ctypes.data, result.ctypes.data]
    strides = [stride // image.itemsize for stride in image.strides[:2]]
    tables = list(map(_taps, image.shape, result.shape, strides))  # Alive until the call ends.
    for places, shares in tables:
        words += [len(shares), places.ctypes.data, shares.ctypes.data]
    _native("uint8" if image.itemsize == 1 else "float32", image.shape[2])(*words)
