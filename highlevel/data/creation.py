"""The ways to make a dataset. `Dataset` inherits them."""

import builtins
import os
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from highlevel.data import files, order, sources
from highlevel.data.blocks import Block, as_array, flatten, spread
from highlevel.data.reader import Reader
from highlevel.data.specs import TensorSpec, TypeSpec, common, spec_of
from highlevel.data.stage import INFINITE_CARDINALITY, Stage, make_seed, whole
from lowlevel import dtypes, tree


class Creation(Stage):
    """`Dataset`'s ways to start a pipeline, and to add a stage to one."""

    _plain: Any  # `Dataset`, which even a subclass's methods return.
    _stored: Sequence[Block] | None = None

    def _then(self, reader: type[Reader], *arguments: Any, **facts: Any) -> Self:
        return self._plain(reader, [self], *arguments, **facts)

    def _calling(self, reader: type[Reader], function: Any, *arguments: Any, **facts: Any) -> Self:
        # Only the global generator's count goes in. Each draw adds its own generator's seed.
        return self._then(reader, function, *arguments, seed=make_seed(None)[1:], **facts)

    @classmethod
    def _of_blocks(cls, blocks: Sequence[Block]) -> Self:
        count = sum(block.size for block in blocks)
        spec = lambda: common(*map(spec_of, blocks))
        dataset = cls._plain(sources.Stored, [], blocks, spec=spec, count=count)
        dataset._stored = blocks
        return dataset

    @classmethod
    def from_tensor_slices(cls, tensors: Any, name: str | None = None) -> Self:
        """Make an element of each row. Tuples and dicts of arrays are sliced together.

        The arrays are copied, but a memory map stays on its disk.
        """
        return cls._of_blocks([Block.of_rows(tensors)])

    @classmethod
    def from_tensors(cls, tensors: Any, name: str | None = None) -> Self:
        """Make a dataset of one element."""
        return cls._of_blocks([Block.of(tensors)])

    @classmethod
    def from_generator(
        cls,
        generator: Callable[..., Any],
        output_types: Any = None,
        output_shapes: Any = None,
        args: Sequence[Any] | None = None,
        output_signature: Any = None,
        name: str | None = None,
    ) -> Self:
        """Take the elements from `generator(*args)`, which is called anew for each pass.

        `output_signature` is a nest of `TensorSpec`s that describes them.
        """
        if not callable(generator):
            raise TypeError(
                "`generator` must be a function that returns an iterable: leave out `()`."
            )
        signature = _signature(output_signature, output_types, output_shapes)
        arguments = [as_array(x).copy()[()] for x in args or ()]
        blocks = sources.generated(generator, arguments, signature)
        return cls._plain(sources.Streamed, [], blocks, spec=lambda: signature, waits=True)

    @classmethod
    def range(cls, *args: Any, output_type: Any = "int64", name: str | None = None) -> Self:
        """Count as Python's `range` does."""
        numbers = builtins.range(*[whole("range", x) for x in args])
        return cls._numbers(numbers.start, numbers.step, output_type, len(numbers))

    @classmethod
    def counter(
        cls, start: int = 0, step: int = 1, dtype: Any = "int64", name: str | None = None
    ) -> Self:
        """Count for ever."""
        return cls._numbers(whole("start", start), whole("step", step), dtype, INFINITE_CARDINALITY)

    @classmethod
    def _numbers(cls, start: int, step: int, dtype: Any, count: int) -> Self:
        spec = TensorSpec((), dtype)
        arguments = start, step, dtypes.to_numpy(spec.dtype)
        return cls._plain(sources.Numbers, [], *arguments, spec=lambda: spec, count=count)

    @classmethod
    def list_files(
        cls,
        file_pattern: Any,
        shuffle: bool | None = None,
        seed: int | None = None,
        name: str | None = None,
    ) -> Self:
        """List the paths that match one or several patterns. By default they are shuffled."""
        patterns = files.as_paths(file_pattern)
        paths = sorted(files.matching(patterns))
        if not paths:
            raise ValueError(f"No file matches {', '.join(map(repr, patterns))}. Check the folder.")
        names: Any = cls.from_tensor_slices([os.fsencode(path) for path in paths])
        return names.shuffle(len(paths), seed) if shuffle is None or shuffle else names

    @classmethod
    def zip(cls, *args: Any, datasets: Any = None, name: str | None = None) -> Self:
        """Pair up the elements of a tuple or dict of datasets, until the shortest one ends."""
        if bool(args) == (datasets is not None):
            raise TypeError("`zip` takes the datasets either as arguments or as `datasets`.")
        inputs, structure = flatten(datasets if not args else args[0] if len(args) == 1 else args)
        counts = [stage._count for stage in _datasets(inputs, "a tuple or dict")]
        finite = [count for count in counts if count != INFINITE_CARDINALITY]
        spec = lambda *specs: tree.unflatten(structure, specs)
        count = min(finite, default=INFINITE_CARDINALITY)  # An unknown one is the lowest.
        return cls._plain(order.Zip, inputs, structure, spec=spec, count=count)

    @classmethod
    def sample_from_datasets(
        cls,
        datasets: Sequence[Any],
        weights: Any = None,
        seed: int | None = None,
        stop_on_empty_dataset: bool = False,
        rerandomize_each_iteration: bool | None = None,
    ) -> Self:
        """Take each element from one of `datasets` at random, as often as its weight says."""
        if isinstance(weights, Stage):
            raise TypeError("`weights` cannot be a dataset. Use `choose_from_datasets`.")
        count = len(_datasets(datasets, "a list"))
        chances = np.ones(count) if weights is None else as_array(weights, "float64")
        if chances.shape != (count,) or not (chances.min() >= 0 and 0 < chances.sum() < np.inf):
            raise ValueError(f"`weights` must be {count} numbers from 0 up, not all 0: {weights}.")
        is_new = seed is None if rerandomize_each_iteration is None else rerandomize_each_iteration
        choices = cls._plain(
            sources.Choices,
            [],
            chances,
            is_new,
            spec=lambda: TensorSpec((), "int64"),
            seed=make_seed(seed),
        )
        return cls._chosen(
            datasets, choices, stop_on_empty_dataset, np.flatnonzero(chances).tolist()
        )

    @classmethod
    def choose_from_datasets(
        cls, datasets: Sequence[Any], choice_dataset: Any, stop_on_empty_dataset: bool = True
    ) -> Self:
        """Take each element from the one of `datasets` whose number `choice_dataset` gives."""
        _datasets([choice_dataset, *_datasets(datasets, "a list")], "a list")
        return cls._chosen(
            datasets, choice_dataset, stop_on_empty_dataset, [*builtins.range(len(datasets))]
        )

    @classmethod
    def _chosen(cls, datasets: Any, choices: Stage, stops_early: bool, live: list[int]) -> Self:
        spec = lambda _, *specs: common(*specs)
        return cls._plain(order.Choose, [choices, *datasets], stops_early, live, spec=spec)


def _datasets(items: Sequence[Any], container: str) -> Sequence[Stage]:
    if not len(items) or not all(isinstance(item, Stage) for item in items):
        kinds = [type(item).__name__ for item in items]
        raise TypeError(f"Expected {container} of datasets, but it holds {kinds}.")
    return items


def _signature(signature: Any, types: Any, shapes: Any) -> Any:
    if (signature is None) == (types is None) or (signature is not None and shapes is not None):
        raise TypeError(
            "`from_generator` needs either `output_signature`, or `output_types` with optional "
            "`output_shapes`."
        )
    if signature is None:
        leaves, structure = flatten(types)
        return tree.unflatten(structure, map(TensorSpec, spread(shapes, structure), leaves))
    if not all(isinstance(x, TypeSpec) for x in flatten(signature)[0]):
        raise TypeError(
            f"`output_signature` must be `TensorSpec`s in tuples or dicts: {signature}."
        )
    return signature
