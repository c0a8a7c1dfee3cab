"""House prices in 20,640 districts of California, with 8 features from the census of 1990."""

from highlevel.datasets.rows import read_shuffled, split
from highlevel.datasets.sources import Parts, find_one

__all__ = ["load_data"]

_SHA256 = "1a2e3a52e0398de6463aebe6f4a8da34fb21fbb6b934cf88c3425e766f2a1a6f"
_ROWS = {"large": None, "small": 600}


def load_data(
    version: str = "large",
    path: str = "california_housing.npz",
    test_split: float = 0.2,
    seed: int | None = 113,
) -> Parts:
    """Return `(x_train, y_train), (x_test, y_test)`, with median prices in dollars.

    The `version` `"small"` has only the first 600 districts. `seed` picks the `test_split` of the
    rows to test on. `path` is the file's name in the cache.
    """
    if version not in _ROWS:
        raise ValueError(f"`version` must be 'large' or 'small', but got {version!r}.")
    file = find_one("california_housing.npz", _SHA256, path)
    return split(*read_shuffled(file, seed, _ROWS[version]), test_split)
