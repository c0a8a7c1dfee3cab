"""Reading pickles of arrays. An ordinary unpickler would run any code that a file names."""

import pickle
from pathlib import Path
from typing import IO, Any

import numpy as np


def _empty_array(*_: Any) -> np.ndarray:
    return np.empty(0, "int8")  # The pickle goes on to set its shape, type and values.


# The real `ndarray` is withheld too: called on a buffer, it can make objects out of any address.
_ARRAY_PIECES = {
    ("numpy", "dtype"): np.dtype,
    ("numpy", "ndarray"): None,
    ("numpy.core.multiarray", "_reconstruct"): _empty_array,
    ("numpy._core.multiarray", "_reconstruct"): _empty_array,
}


class _ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ARRAY_PIECES:
            raise pickle.UnpicklingError(
                f"A data set may hold only arrays, but this one asks for `{module}.{name}`."
            )
        return _ARRAY_PIECES[module, name]


def unpickle(file: IO[bytes]) -> Any:
    """Read arrays and Python's plain values. Strings that Python 2 wrote come back as bytes."""
    return _ArrayUnpickler(file, encoding="bytes").load()


def read_arrays(path: Path, *names: str) -> list[np.ndarray]:
    """Read from an `.npz` file, in which arrays of lists are pickles."""
    import zipfile

    arrays = []
    with zipfile.ZipFile(path) as archive:
        for name in names:
            with archive.open(f"{name}.npy") as file:
                np.lib.format.read_magic(file)
                if np.lib.format.read_array_header_1_0(file)[2].hasobject:
                    arrays.append(unpickle(file))
                else:
                    file.seek(0)
                    arrays.append(np.lib.format.read_array(file, allow_pickle=False))
    return arrays
