"""Numbers as text, and text as numbers, spelled as TensorFlow spells them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lowlevel import dtypes


def parse_number(text: bytes, dtype: str) -> Any:
    """Return the number that `text` spells, or raise if it is none of type `dtype`."""
    low, high = dtypes.extremes(dtype)
    try:
        number = int(text) if dtypes.is_integer(dtype) else float(text)
    except ValueError:
        number = None
    if number is None or b"_" in text or number < low or number > high:
        raise ValueError(f"{text!r:.80} is not a number of type {dtype}.")
    return number


def writer(dtype: str, precision: int, style: str, width: int, fill: str) -> Callable[[Any], bytes]:
    """Return a function that writes one value as C's `printf` does. -1 means no setting."""
    if fill not in ("", " ", "0", "+", "-", "#"):
        raise ValueError(f"`fill` must be a flag of printf, such as '0' or ' ', but got {fill!r}.")
    if not dtypes.is_inexact(dtype) and (precision >= 0 or style != "f"):
        raise ValueError(f"`precision`, `scientific` and `shortest` are not for {dtype}.")
    letter = {"int": "d", "bool": "s", "string": "s"}.get(dtypes.kind(dtype), style)
    form = f"%{fill}{width if width >= 0 else ''}{f'.{precision}' * (precision >= 0)}{letter}"
    write = form.encode().__mod__
    if dtypes.is_complex(dtype):
        return lambda z: b"(%s,%s)" % (write(z.real), write(z.imag))
    return (lambda x: b"true" if x else b"false") if dtype == "bool" else write


def summary(x: np.ndarray, edge: int, depth: int = 1) -> bytes:
    """Write an array in brackets, with only `edge` entries at each end of an axis, or -1: all."""
    if not x.ndim:
        return _entry(x.item(), x.dtype)
    part = lambda i: summary(x[i, ...], edge, depth + 1)
    if 0 <= 2 * edge < len(x):
        parts = [*map(part, range(edge)), b"...", *map(part, range(len(x) - edge, len(x)))]
    else:
        parts = list(map(part, range(len(x))))
    gap = b" " if x.ndim == 1 else b"\n" * (x.ndim - 1) + b" " * depth
    return b"[%s]" % gap.join(parts)


def _entry(value: Any, dtype: np.dtype) -> bytes:
    if isinstance(value, bytes):
        return b'"%s"' % value.replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")
    if not isinstance(value, float):
        return str(int(value) if isinstance(value, bool) else value).encode()
    short, exact = (15, 17) if dtype == np.float64 else (6, 9)
    text = b"%.*g" % (short, value)
    return text if dtype.type(float(text)) == value else b"%.*g" % (exact, value)
