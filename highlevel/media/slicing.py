"""Datasets made of parts of data in memory: windows of a series, and the two sides of a split."""

import numbers
import random
from typing import Any

import numpy as np

from highlevel.data import INFINITE_CARDINALITY, Dataset, TensorSpec
from highlevel.data.batching import Batch
from highlevel.data.blocks import Block, as_array, flatten, join_alike, map_leaves
from highlevel.data.stage import whole
from highlevel.media.lookups import looked_up, require_own_format, seeded_order


def timeseries_dataset_from_array(
    data: Any,
    targets: Any,
    sequence_length: int,
    sequence_stride: int = 1,
    sampling_rate: int = 1,
    batch_size: int | None = 128,
    shuffle: bool = False,
    seed: int | None = None,
    start_index: int | None = None,
    end_index: int | None = None,
    format: str = "tf",
) -> Dataset:
    """Return a `Dataset` of windows that slide along `data`, whose first axis is time.

    Args:
        targets: None, or `targets[i]` for the window that begins at `data[i]`. To predict the step
            after each window, pass `data[sequence_length:]`.
        sequence_length: The steps in a window, which are `sampling_rate` apart.
        sequence_stride: How far each window begins after the one before.
        start_index, end_index: Use only `data[start_index:end_index]`.

    >>> series = np.arange(5)
    >>> x, y = next(iter(highlevel.utils.timeseries_dataset_from_array(series, series[3:], 3)))
    >>> x.numpy().tolist(), y.numpy().tolist()
    ([[0, 1, 2], [1, 2, 3]], [3, 4])
    """
    require_own_format(format)
    series = as_array(data)
    first = 0 if start_index is None else whole("start_index", start_index)
    stop = len(series) if end_index is None else whole("end_index", end_index)
    if not 0 <= first < stop <= len(series):
        raise ValueError(
            f"`start_index` and `end_index` must rise within the {len(series)} steps of `data`, "
            f"but they are {first} and {stop}."
        )
    steps = np.arange(whole("sequence_length", sequence_length, 1))
    steps *= whole("sampling_rate", sampling_rate, 1)
    answers = None if targets is None else as_array(targets)
    last = stop - steps[-1] if answers is None else min(stop - steps[-1], len(answers))
    starts = np.arange(first, last, whole("sequence_stride", sequence_stride, 1))
    order, seed = seeded_order(len(starts), shuffle, seed)
    starts = starts[order]

    def windows(at: np.ndarray) -> Any:
        x = series.take(at[:, None] + steps, 0)
        return x if answers is None else (x, answers[at])

    def fetch(rows: np.ndarray) -> list[Any]:
        columns, structure = flatten(windows(starts[rows]))
        return [Block(structure, columns, len(rows))]

    spec = map_leaves(lambda x: TensorSpec(x.shape[1:], x.dtype), windows(starts[:0]))
    return looked_up(len(starts), fetch, spec, batch_size, seed)


def split_dataset(
    dataset: Any,
    left_size: float | None = None,
    right_size: float | None = None,
    shuffle: bool = False,
    seed: int | None = None,
) -> tuple[Dataset, Dataset]:
    """Return datasets of the first and of the last samples. All are read into memory.

    Args:
        dataset: A `Dataset`, an array, or a list or tuple of arrays. One whose last step is `batch`
            is split by samples, and batched again.
        left_size, right_size: A count, or a share below 1. One that is missing takes the rest.

    >>> [len(part) for part in highlevel.utils.split_dataset(np.arange(10), 0.8)]
    [8, 2]
    """
    if isinstance(dataset, list | tuple | np.ndarray):
        dataset = Dataset.from_tensor_slices(tuple(dataset) if type(dataset) is list else dataset)
    if not isinstance(dataset, Dataset):
        raise TypeError(f"`dataset` is a `Dataset` or arrays, but got {type(dataset).__name__}.")
    if dataset._count == INFINITE_CARDINALITY:
        raise ValueError("This dataset never ends. Split it before `repeat`.")
    if left_size is None and right_size is None:
        raise ValueError("Give `left_size`, `right_size` or both.")
    batch_size = dataset._arguments[0] if dataset._reader is Batch else None
    samples = [Block.of(x) for x in (dataset.unbatch() if batch_size else dataset)]
    left, right = _counts(left_size, right_size, len(samples))
    if shuffle:
        (random if seed is None else random.Random(seed)).shuffle(samples)
    first, second = (Dataset._of_blocks(join_alike(x)) for x in (samples[:left], samples[-right:]))
    return (first.batch(batch_size), second.batch(batch_size)) if batch_size else (first, second)


def _counts(left_size: Any, right_size: Any, total: int) -> tuple[int, int]:
    def count(size: Any) -> Any:
        if size is not None and not isinstance(size, numbers.Real):
            raise TypeError(f"A size is a count or a share, but got {size!r}.")
        if size is None or isinstance(size, numbers.Integral):
            return size
        return round(float(size) * total)

    left, right = count(left_size), count(right_size)
    left, right = total - right if left is None else left, total - left if right is None else right
    if min(left, right) < 1 or left + right > total:
        raise ValueError(
            f"{total} samples cannot be split into {left} and {right}. Each side needs at least "
            "one. Change `left_size` or `right_size`."
        )
    return left, right
