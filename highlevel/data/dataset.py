"""`Dataset` and its transformations. Each method checks its arguments and adds one stage."""

import functools
import itertools
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

from highlevel.data import caching, mapping, order, prefetching, shuffling, sources
from highlevel.data.blocks import Block
from highlevel.data.creation import Creation
from highlevel.data.functions import ElementFunction
from highlevel.data.grouping import Function, Grouping
from highlevel.data.options import Options
from highlevel.data.specs import (
    common,
)
from highlevel.data.stage import (
    AUTOTUNE,
    INFINITE_CARDINALITY,
    UNKNOWN_CARDINALITY,
    NumpyIterator,
    apart,
    make_seed,
    whole,
)
from lowlevel import ops
from lowlevel.tensor import Tensor

MAX_THREADS = 64


class Dataset(Grouping):
    """A sequence of elements, each a tensor or a tuple or dict of them, as in `tf.data`.

    A method returns a new dataset, and nothing is read until one is iterated. `name` arguments are
    only labels, and the order is the same whatever `deterministic` says.

    >>> squares = highlevel.data.Dataset.range(5).map(lambda x: x * x).batch(3)
    >>> [batch.tolist() for batch in squares.as_numpy_iterator()]
    [[0, 1, 4], [9, 16]]
    """

    def map(
        self,
        map_func: Function,
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
        synchronous: bool | None = None,
        use_unbounded_threadpool: bool = False,
        name: str | None = None,
    ) -> "Dataset":
        """Replace each element by `map_func(element)`. A tuple's parts are separate arguments.

        The function is compiled if it can be. If not, `num_parallel_calls` threads run it.
        """
        function = ElementFunction(map_func)
        facts = function.facts(self._spec) | {"spec": function.result_spec, "count": self._count}
        threads = _threads(num_parallel_calls)
        return self._calling(mapping.Map, function, threads if facts["waits"] else 1, **facts)

    def filter(self, predicate: Function, name: str | None = None) -> "Dataset":
        """Keep the elements for which `predicate` is true."""
        function = ElementFunction(predicate)
        return self._calling(mapping.Filter, function, **function.facts(self._spec))

    def take_while(self, predicate: Function, name: str | None = None) -> "Dataset":
        """End before the first element for which `predicate` is false."""
        return self._calling(mapping.TakeWhile, ElementFunction(predicate), waits=True)

    def scan(self, initial_state: Any, scan_func: Function, name: str | None = None) -> "Dataset":
        """Map with a memory: `scan_func(state, element)` returns the next state and an output."""
        facts = {"spec": lambda _: None, "count": self._count, "waits": True}
        return self._calling(
            mapping.Scan, ElementFunction(scan_func), Block.of(initial_state), **facts
        )

    def flat_map(self, map_func: Function, name: str | None = None) -> "Dataset":
        """Make a dataset of each element, and give their elements one dataset after another."""
        return self._interleave(map_func, 1, None)

    def interleave(
        self,
        map_func: Function,
        cycle_length: int | None = None,
        block_length: int | None = None,
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> "Dataset":
        """Like `flat_map`, but `cycle_length` datasets take turns of `block_length` elements."""
        is_automatic = cycle_length is None or cycle_length == AUTOTUNE
        cycle = _threads(AUTOTUNE) if is_automatic else whole("cycle_length", cycle_length, 1)
        run = 1 if block_length is None else whole("block_length", block_length, 1)
        return self._interleave(map_func, cycle, run)

    def _interleave(self, map_func: Function, cycle: int, run: int | None) -> "Dataset":
        function = ElementFunction(map_func)
        return self._calling(
            mapping.Interleave, function, cycle, run, spec=lambda _: None, waits=True
        )

    def shuffle(
        self,
        buffer_size: int,
        seed: int | None = None,
        reshuffle_each_iteration: bool | None = True,
        name: str | None = None,
    ) -> "Dataset":
        """Draw each element at random from a buffer of the next `buffer_size`.

        Only a buffer as large as the dataset makes every order equally likely.
        """
        is_all = whole("buffer_size", buffer_size) == UNKNOWN_CARDINALITY
        size = sys.maxsize if is_all else whole("buffer_size", buffer_size, 1)
        size = min(size, self._count + 1) if self._count >= 0 else size
        reshuffles = reshuffle_each_iteration is None or reshuffle_each_iteration
        return self._then(
            shuffling.Shuffle, size, reshuffles, count=self._count, seed=make_seed(seed)
        )

    def repeat(self, count: int | None = None, name: str | None = None) -> "Dataset":
        """Go through the elements `count` times, or for ever."""
        times = -1 if count is None else whole("count", count)
        total = INFINITE_CARDINALITY if times < 0 else min(self._count, 0) or self._count * times
        return self._then(order.Repeat, times, count=total if times and self._count else 0)

    def take(self, count: int, name: str | None = None) -> "Dataset":
        """Keep the first `count` elements, or all if it is -1."""
        return self._slice(0, None if whole("count", count) < 0 else int(count), 1)

    def skip(self, count: int, name: str | None = None) -> "Dataset":
        """Leave out the first `count` elements, or all if it is -1."""
        return self.take(0) if whole("count", count) < 0 else self._slice(int(count), None, 1)

    def shard(self, num_shards: int, index: int, name: str | None = None) -> "Dataset":
        """Keep every `num_shards`th element, from number `index` on."""
        if whole("num_shards", num_shards, 1) <= whole("index", index, 0):
            raise ValueError(f"`index` must be below `num_shards`, {num_shards}, but is {index}.")
        return self._slice(int(index), None, int(num_shards))

    def _slice(self, first: int, stop: int | None, step: int) -> "Dataset":
        count = self._count
        if count >= 0:
            count = len(range(count)[first:stop:step])
        elif count == INFINITE_CARDINALITY and stop is not None:
            count = stop
        return self._then(order.Slice, first, stop, step, count=count)

    def concatenate(self, dataset: "Dataset", name: str | None = None) -> "Dataset":
        """Give this dataset's elements, and then those of `dataset`."""
        if not isinstance(dataset, Dataset):
            raise TypeError(f"`concatenate` takes a dataset, but got {type(dataset).__name__}.")
        # One flat stage, so that a loop can join any number of datasets.
        inputs = [*(self._inputs if self._reader is order.Concatenate else [self]), dataset]
        counts = self._count, dataset._count
        count = sum(counts) if min(counts) >= 0 else max(x for x in counts if x < 0)
        return Dataset(order.Concatenate, inputs, spec=common, count=count)

    def enumerate(self, start: int = 0, name: str | None = None) -> "Dataset":
        """Pair each element with its number, as Python's `enumerate` does."""
        return Dataset.zip(Dataset.counter(start), self)

    def cache(self, filename: Any = "", name: str | None = None) -> "Dataset":
        """Keep the elements of the first whole pass: in memory, or in `filename` + ".cache".

        A file that exists is read in place of the pipeline, so delete it when that changes.
        """
        path = os.fsdecode(filename.numpy() if isinstance(filename, Tensor) else filename)
        cached = self._then(caching.Cache, [], path and path + caching.SUFFIX, count=self._count)
        cached._random_inputs = []  # Later passes never reach them.
        return cached

    def prefetch(self, buffer_size: int | None, name: str | None = None) -> "Dataset":
        """Prepare up to `buffer_size` elements in a thread, while earlier ones are being used.

        Stages that are all compiled and in memory get no thread: it would only compete for cores.
        """
        size = AUTOTUNE if buffer_size is None else whole("buffer_size", buffer_size, AUTOTUNE)
        if not size or not self._waits:
            return self
        return self._then(prefetching.Prefetch, size, count=self._count)

    def ignore_errors(self, log_warning: bool = False, name: str | None = None) -> "Dataset":
        """Leave out the elements that raise an error, such as corrupt images."""
        return self._then(order.IgnoreErrors, log_warning)

    def with_options(self, options: Options, name: str | None = None) -> "Dataset":
        """Return the same elements, with these hints attached."""
        if not isinstance(options, Options):
            raise TypeError(f"`with_options` takes an `Options`, but got {type(options).__name__}.")
        dataset = self._then(order.Pass, count=self._count)
        dataset._options = self.options().merge(options)
        return dataset

    def options(self) -> Options:
        """Return the hints that were attached to this dataset or to its inputs."""
        inherited = [self._options] if self._options else [x.options() for x in self._inputs]  # type: ignore[attr-defined]
        return functools.reduce(Options.merge, inherited, Options())

    def apply(self, transformation_func: Callable[["Dataset"], "Dataset"]) -> "Dataset":
        """Return `transformation_func(self)`, so that it can stand in a chain of methods."""
        if not isinstance(dataset := transformation_func(self), Dataset):
            raise TypeError(f"`transformation_func` must return a dataset, not {dataset!r:.80}.")
        return dataset

    def cardinality(self) -> Tensor:
        """Return the number of elements, `INFINITE_CARDINALITY` or `UNKNOWN_CARDINALITY`."""
        return ops.convert_to_tensor(self._count, "int64")

    def as_numpy_iterator(self) -> NumpyIterator:
        """Return an iterator whose elements hold NumPy arrays, and `bytes` for strings."""
        return NumpyIterator(self)

    def reduce(self, initial_state: Any, reduce_func: Function, name: str | None = None) -> Any:
        """Fold the elements into one result, by `state = reduce_func(state, element)`."""
        elements = iter(self)
        with apart():
            state = Block.of(initial_state).element()
            for element in elements:
                state = Block.of(reduce_func(state, element)).element()
        return state

    def get_single_element(self, name: str | None = None) -> Any:
        """Return the element of a dataset that has exactly one."""
        elements = list(itertools.islice(self, 2))
        if len(elements) != 1:
            raise ValueError(f"The dataset has {'several elements' if elements else 'no element'}.")
        return elements[0]


Creation._plain = Dataset


class Source(Dataset):
    """Base for datasets that read files. A subclass describes its elements and writes `_blocks`."""

    def __init__(self, element_spec: Any, cardinality: int = UNKNOWN_CARDINALITY) -> None:
        spec = lambda: element_spec
        super().__init__(
            sources.Streamed, [], self._blocks, spec=spec, count=cardinality, waits=True
        )

    def _blocks(self, place: Any) -> Iterator[tuple[Block | Exception, Any]]:
        """Yield the elements after `place`, or from the beginning if that is None.

        Each item is a block, from `Block.of(element)` or `Block.of_rows(arrays)`, and the place
        after it, as a new JSON value. An error that is yielded in place of a block is raised to the
        consumer, who may then read on.
        """
        raise NotImplementedError


def _threads(count: Any) -> int:
    if count is not None and whole("num_parallel_calls", count) == AUTOTUNE:
        cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
        return min(MAX_THREADS, len(cores) if cores else os.cpu_count() or 1)
    return 1 if count is None else min(MAX_THREADS, whole("num_parallel_calls", count, 1))
