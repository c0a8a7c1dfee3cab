"""`tf.data.experimental`: mostly the older spellings of `Dataset`'s methods."""

from collections.abc import Callable
from typing import Any

from highlevel.compat.tf._front import absent
from highlevel.data import (
    AUTOTUNE,
    INFINITE_CARDINALITY,
    UNKNOWN_CARDINALITY,
    AutoShardPolicy,
    CsvDataset,
    Dataset,
    make_csv_dataset,
    order,
)
from highlevel.data.stage import whole

__all__ = [
    "AUTOTUNE",
    "INFINITE_CARDINALITY",
    "UNKNOWN_CARDINALITY",
    "AutoShardPolicy",
    "Counter",
    "CsvDataset",
    "make_csv_dataset",
    "assert_cardinality",
    "bucket_by_sequence_length",
    "cardinality",
    "choose_from_datasets",
    "dense_to_ragged_batch",
    "enumerate_dataset",
    "get_single_element",
    "ignore_errors",
    "map_and_batch",
    "sample_from_datasets",
    "scan",
    "shuffle_and_repeat",
    "take_while",
    "unbatch",
]
__getattr__ = absent(__name__)

Transformation = Callable[[Dataset], Dataset]


def _for_apply(method: Callable[..., Dataset]) -> Callable[..., Transformation]:
    def transformation(*args: Any, **kwargs: Any) -> Transformation:
        return lambda dataset: method(dataset, *args, **kwargs)

    transformation.__doc__ = f"Return `Dataset.{method.__name__}` as a function for `apply`."
    return transformation


Counter = Dataset.counter
get_single_element = Dataset.get_single_element
sample_from_datasets = Dataset.sample_from_datasets

bucket_by_sequence_length = _for_apply(Dataset.bucket_by_sequence_length)
dense_to_ragged_batch = _for_apply(Dataset.ragged_batch)
enumerate_dataset = _for_apply(Dataset.enumerate)
ignore_errors = _for_apply(Dataset.ignore_errors)
scan = _for_apply(Dataset.scan)
take_while = _for_apply(Dataset.take_while)
unbatch = _for_apply(Dataset.unbatch)


def cardinality(dataset: Dataset) -> Any:
    """Return `dataset.cardinality()`."""
    return dataset.cardinality()


def choose_from_datasets(
    datasets: Any, choice_dataset: Dataset, stop_on_empty_dataset: bool = False
) -> Dataset:
    """Like `Dataset.choose_from_datasets`, but by default it skips a dataset that has ended."""
    return Dataset.choose_from_datasets(datasets, choice_dataset, stop_on_empty_dataset)


def assert_cardinality(expected_cardinality: int) -> Transformation:
    """Return a function for `apply` that states a dataset's length, and checks it on reading."""
    count = whole("expected_cardinality", expected_cardinality, INFINITE_CARDINALITY)
    return lambda dataset: dataset._then(order.AssertCount, count=count)


def map_and_batch(
    map_func: Callable[..., Any],
    batch_size: int,
    num_parallel_batches: int | None = None,
    drop_remainder: bool = False,
    num_parallel_calls: int | None = None,
) -> Transformation:
    """Return a function for `apply` that maps and then batches."""
    calls = AUTOTUNE if num_parallel_batches else num_parallel_calls
    return lambda dataset: dataset.map(map_func, calls).batch(batch_size, drop_remainder)


def shuffle_and_repeat(
    buffer_size: int, count: int | None = None, seed: int | None = None
) -> Transformation:
    """Return a function for `apply` that shuffles and then repeats."""
    return lambda dataset: dataset.shuffle(buffer_size, seed).repeat(count)
