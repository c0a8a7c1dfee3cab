"""House prices in 506 districts of Boston in the 1970s, with 13 features.

One feature rests on its authors' assumption that racial segregation raises prices. Unless that is
the lesson, use `california_housing`.
"""

from highlevel.datasets.rows import read_shuffled, split
from highlevel.datasets.sources import Parts, find_one

__all__ = ["load_data"]

_SHA256 = "f553886a1f8d56431e820c5b82552d9d95cfcb96d1e678153f8839538947dff5"


def load_data(
    path: str = "boston_housing.npz", test_split: float = 0.2, seed: int | None = 113
) -> Parts:
    """Return `(x_train, y_train), (x_test, y_test)`, with median prices in thousands of dollars.

    `seed` picks the `test_split` of the rows to test on. `path` is the file's name in the cache.
    """
    return split(*read_shuffled(find_one("boston_housing.npz", _SHA256, path), seed), test_split)
