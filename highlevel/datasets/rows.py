"""Shuffling and splitting the rows of a data set, in the order that Keras gives for each seed."""

from pathlib import Path

import numpy as np

from highlevel.datasets.pickles import read_arrays
from highlevel.datasets.sources import Parts

Rows = tuple[np.ndarray, np.ndarray]


def shuffled(x: np.ndarray, y: np.ndarray, generator: np.random.RandomState) -> Rows:
    order = generator.permutation(len(x))
    return x[order], y[order]


def read_shuffled(path: Path, seed: int | None, count: int | None = None) -> Rows:
    """Return the first `count` rows of an `.npz` file's `x` and `y`, in a random order."""
    x, y = read_arrays(path, "x", "y")
    return shuffled(x[:count], y[:count], np.random.RandomState(seed))


def split(x: np.ndarray, y: np.ndarray, test_split: float) -> Parts:
    if not 0 <= test_split <= 1:
        raise ValueError(f"`test_split` is a fraction from 0 to 1, but got {test_split!r}.")
    cut = int(len(x) * (1 - test_split))
    return (x[:cut], y[:cut]), (x[cut:], y[cut:])
