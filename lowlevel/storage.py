"""The arrays behind tensors. Only this module and the engines know where they live."""

import math
import sys
from types import ModuleType
from typing import Any

import numpy as np

from lowlevel import dtypes
from lowlevel.shapes import Spec

Array = Any  # NumPy's array, or a device's array with the same interface.
ALIGNMENT = 64  # One cache line, and the widest vector.


def device_of(array: Array) -> str:
    return str(array.device)


def module_for(*arrays: Array) -> ModuleType:
    """Return the array module, `xp`, whose functions work on `arrays`. The host's is NumPy."""
    return np


def to_host(array: Array) -> np.ndarray:
    """Return `array` as a NumPy array that cannot be written to."""
    view = array.view()
    view.flags.writeable = False
    return view


def from_host(value: Any, dtype: str | None = None) -> Array:
    """Copy numbers, text, nested lists or an array into storage that nothing else refers to."""
    # NumPy would pad a list of texts to the length of the longest.
    array = np.asarray(value, object if _begins_with_text(value) else None)
    if dtype == "string" and not array.size:
        return np.empty(array.shape, object)
    if dtypes.from_numpy(array.dtype) == "string":
        items = np.array(value, dtype=object, order="C")
        if all(isinstance(item, str | bytes) for item in items.flat):
            if dtype not in (None, "string"):
                raise ValueError(f"Text cannot be converted to {dtype}. Parse or encode it first.")
            items.flat[:] = [s.encode() if isinstance(s, str) else bytes(s) for s in items.flat]
            return items
        for item in items.flat:
            if isinstance(item, list | tuple):
                raise ValueError("The rows of a tensor must be equally long. Pad them first.")
            if not isinstance(item, int | float | complex | np.number | np.bool_):
                raise ValueError(f"A tensor holds numbers or text, but {item!r:.80} is neither.")
        array = np.array(items.tolist(), dtypes.to_numpy(dtype or "float64"))
    if dtype == "string":
        raise ValueError("Numbers cannot be converted to the type string. Format them first.")
    target = dtypes.to_numpy(dtype or dtypes.standardize(array.dtype))
    # Converting Python's integers directly lets NumPy refuse one that does not fit.
    return np.array(value if isinstance(value, int | list) else array, target, order="C")


def _begins_with_text(value: Any) -> bool:
    for _ in range(64):  # NumPy's limit on axes. A list may contain itself.
        if not (isinstance(value, list | tuple) and value):
            break
        value = value[0]
    return isinstance(value, str | bytes)


def allocate(spec: Spec) -> Array:
    """Return an array with arbitrary contents that starts on a cache line."""
    dtype = dtypes.to_numpy(spec.dtype)
    if dtype.hasobject:
        return np.empty(spec.shape, dtype)
    memory = np.empty(math.prod(spec.shape) * dtype.itemsize + ALIGNMENT, np.uint8)
    return np.ndarray(spec.shape, dtype, memory, -memory.ctypes.data % ALIGNMENT)


class Cell:
    """Holds a variable's array, and knows whether anything else can see that memory."""

    def __init__(self, array: Array) -> None:
        self.array = array

    def writable(self) -> Array:
        """Return the array for updating in place. If it is shared, it is copied first."""
        is_unshared = self._references() in _UNSHARED  # First: `flags` refers to the array too.
        if not (is_unshared and self.array.flags.c_contiguous and self.array.flags.writeable):
            copy = allocate(Spec(self.array.shape, dtypes.from_numpy(self.array.dtype)))
            copy[...] = self.array
            self.array = copy
        return self.array

    def _references(self) -> tuple[int, int]:
        # A tensor refers to the array itself, and any view to the owner of the memory, `base`.
        owner = 0 if self.array.base is None else sys.getrefcount(self.array.base)
        return sys.getrefcount(self.array), owner


# Measured, because the counts for an unshared array depend on the Python version.
_UNSHARED = [Cell(np.empty(1))._references(), Cell(np.empty(2)[1:])._references()]
