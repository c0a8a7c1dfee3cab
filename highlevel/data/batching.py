"""The stages that group elements, or take groups apart."""

import bisect
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from highlevel.data import sparse
from highlevel.data.blocks import (
    Block,
    as_array,
    boxed,
    flatten,
    holds_objects,
    join_alike,
    map_leaves,
    spread,
)
from highlevel.data.functions import ElementFunction
from highlevel.data.mapping import Calling
from highlevel.data.reader import Outcome, Reader
from highlevel.data.specs import RaggedTensorSpec, TensorSpec, reshaped
from highlevel.data.stage import Stage
from lowlevel import SparseTensor, dtypes, tree
from lowlevel.tensor import Tensor

Stacking = Callable[[Sequence[Block]], Block]  # Makes the block of one batch from its elements.


class Batch(Reader):
    def start(self, size: int, drops_remainder: bool, stacking: Stacking) -> None:
        self.size, self.drops_remainder, self.stacking = size, drops_remainder, stacking

    def produce(self, wanted: int) -> list[Outcome]:
        source, size = self.inputs[0], self.size
        blocks = source.collect(wanted * size, size)
        steps, rest = divmod(sum(block.size for block in blocks), size)
        if not steps and source.has_failed():
            source.read(1)  # As in TensorFlow, the error costs the whole batch.
        if not steps:
            return [self.stacking(blocks)] if rest and not self.drops_remainder else []
        if len(blocks) == 1 and self.stacking is stack and _is_plain(blocks[0]):
            source.put_back([blocks[0].rows(steps * size)] if rest else [])
            columns = blocks[0].rows(0, steps * size).columns
            stacks = [x.reshape(steps, size, *x.shape[1:]) for x in columns]
            return [Block(blocks[0].structure, stacks, steps)]
        source.put_back(blocks)
        return [attempt(self.stacking, source.collect(size, size)) for _ in range(steps)]


def attempt(stacking: Stacking, blocks: Sequence[Block]) -> Outcome:
    try:
        return stacking(blocks)
    except (TypeError, ValueError) as error:
        return error


def _is_plain(block: Block) -> bool:
    return not any(map(holds_objects, block.columns))


def columnwise(blocks: Sequence[Block], rules: Sequence[Callable[..., np.ndarray]]) -> Block:
    """Make one batch. Each leaf's rule gets the parts of its column, and returns a row."""
    if len({block.structure for block in blocks}) > 1:
        raise TypeError("The elements of a batch must have the same structure.")
    columns = zip(*[block.columns for block in blocks])
    return Block(blocks[0].structure, [rule(parts) for rule, parts in zip(rules, columns)], 1)


def stack(blocks: Sequence[Block]) -> Block:
    return columnwise(blocks, [_stack_column] * len(blocks[0].columns))


def _stack_column(parts: Sequence[np.ndarray]) -> np.ndarray:
    if holds_objects(parts[0]):
        return boxed([None]) if parts[0][0] is None else stack_ragged(parts)
    if len(shapes := {part.shape[1:] for part in parts}) > 1:
        raise ValueError(
            f"The elements of a batch must have the same shape, but have {sorted(shapes)[:5]}. "
            "Resize them with `map`, or use `padded_batch` or `ragged_batch`."
        )
    return np.concatenate(parts)[None]


def stack_ragged(parts: Sequence[np.ndarray]) -> np.ndarray:
    from highlevel.text import ragged

    rows = [row for part in parts for row in part]
    if isinstance(rows[0], SparseTensor):
        return boxed([sparse.stack(rows)])
    if not isinstance(rows[0], np.ndarray | Tensor | ragged.RaggedTensor):
        raise TypeError(
            f"Elements that hold a {type(rows[0]).__name__} cannot be batched. Turn windows into "
            "tensors first, as in `flat_map(lambda window: window.batch(size))`."
        )
    return boxed([ragged.stack(rows)])


def ragged_stacking(dataset: Stage) -> Stacking:
    """Return a way to stack that makes ragged tensors of the leaves whose shapes may vary."""
    rule = lambda spec: stack_ragged if _varies(spec) else _stack_column
    return lambda blocks: columnwise(blocks, [rule(x) for x in tree.leaves(dataset.element_spec)])


def _varies(spec: Any) -> bool:
    return isinstance(spec, TensorSpec) and None in (spec.shape or ())


def ragged_spec(spec: Any) -> Any:
    def ragged(leaf: TensorSpec) -> RaggedTensorSpec:
        last = max(axis for axis, size in enumerate(leaf.shape) if size is None)
        return RaggedTensorSpec(leaf.shape, leaf.dtype, last)

    return map_leaves(lambda leaf: ragged(leaf) if _varies(leaf) else leaf, spec)


def padded_spec(shapes: Any, spec: Any) -> Any:
    if shapes is None:
        return spec
    leaves, structure = flatten(spec)
    pad = lambda leaf, shape: leaf._with_shape(lambda old: padded_shape(shape, len(old)))
    return tree.unflatten(structure, map(pad, leaves, spread(shapes, structure)))


def unbatched_spec(spec: Any) -> Any:
    if any(getattr(leaf, "shape", None) == () for leaf in tree.leaves(spec)):
        raise ValueError(f"`unbatch` needs elements with at least one axis, but they are {spec}.")
    return reshaped(spec, lambda shape: shape[1:])


def boundary_paddings(dataset: Stage, boundaries: list[int], shapes: Any, values: Any) -> list[Any]:
    """Return a way to stack for each bucket, which pads to the longest length that it admits."""

    def pad(boundary: int | None, blocks: Sequence[Block]) -> Block:
        if boundary is None:
            raise ValueError(
                f"With `pad_to_bucket_boundary`, lengths must be below {boundaries[-1]}."
            )
        fixed = lambda spec: [boundary - 1 if size is None else size for size in spec.shape]
        return padding(map_leaves(fixed, padded_spec(shapes, dataset.element_spec)), values)(blocks)

    return [functools.partial(pad, boundary) for boundary in [*boundaries, None]]


def padding(shapes: Any, values: Any) -> Stacking:
    """Return a way to stack that pads each leaf to its shape in `shapes` with its value."""

    def pad(blocks: Sequence[Block]) -> Block:
        structure = blocks[0].structure
        pairs = zip(spread(shapes, structure), spread(values, structure))
        return columnwise(blocks, [functools.partial(_pad_column, *pair) for pair in pairs])

    return pad


def padded_shape(shape: Any, rank: int) -> tuple[int | None, ...]:
    """Return one of `padded_shapes`, with None for each size that the batch decides."""
    if shape is None:
        return (None,) * rank
    sizes = [shape] if isinstance(shape, int) else shape
    sizes = tuple(None if n is None or int(n) < 0 else int(n) for n in sizes)
    if len(sizes) != rank:
        raise ValueError(f"The padded shape {sizes} does not fit elements with {rank} axes.")
    return sizes


def _pad_column(shape: Any, value: Any, parts: Sequence[np.ndarray]) -> np.ndarray:
    if holds_objects(parts[0]) or len({part.ndim for part in parts}) > 1:
        raise TypeError("`padded_batch` needs tensors that have the same number of axes.")
    largest = tuple(map(max, zip(*[part.shape[1:] for part in parts])))
    sizes = [
        n if size is None else size for size, n in zip(padded_shape(shape, len(largest)), largest)
    ]
    if any(size < n for size, n in zip(sizes, largest)):
        raise ValueError(f"Elements of sizes up to {largest} do not fit the padded shape {shape}.")
    dtype = dtypes.from_numpy(parts[0].dtype)
    filler = as_array(("" if dtype == "string" else 0) if value is None else value, dtype)
    batch, start = np.full((sum(map(len, parts)), *sizes), filler), 0
    for part in parts:
        batch[start : start + len(part), *map(slice, part.shape[1:])] = part
        start += len(part)
    return batch[None]


class Unbatch(Reader):
    def produce(self, wanted: int) -> list[Outcome]:
        while block := self.inputs[0].read(1):
            if (rows := Block.of_rows(block.element())).size:
                return [rows]
        return []


class Rebatch(Reader):
    """Batches whose sizes go round a list."""

    saved = ("turn",)

    def start(self, sizes: list[int], drops_remainder: bool) -> None:
        self.sizes, self.drops_remainder, self.turn = sizes, drops_remainder, 0

    def produce(self, wanted: int) -> list[Outcome]:
        size, source = self.sizes[self.turn], self.inputs[0]
        self.turn = (self.turn + 1) % len(self.sizes)
        blocks = source.collect(size, size)
        is_short = sum(block.size for block in blocks) < size
        if is_short and source.has_failed():
            source.read(1)
        return [] if not blocks or (is_short and self.drops_remainder) else [stack(blocks)]


class Window(Reader):
    stage: Any  # A `Dataset`, which can make others.
    saved = ("kept", "gap")

    def start(self, size: int, shift: int, stride: int, drops_remainder: bool) -> None:
        self.span, self.shift, self.stride = (size - 1) * stride + 1, shift, stride
        self.drops_remainder, self.gap = drops_remainder, 0
        self.kept: list[Block] = []  # What has been read, from the next window's first element on.

    def produce(self, wanted: int) -> list[Outcome]:
        self.inputs[0].skip(self.gap)
        self.gap, count = 0, sum(block.size for block in self.kept)
        while count < self.span and (block := self.inputs[0].read(self.span - count)):
            self.kept, count = [*self.kept, block], count + block.size
        if not count or (self.drops_remainder and count < self.span):
            return []
        self.kept = join_alike(self.kept)
        members = _every(self.kept, 0, self.stride)
        self.kept, self.gap = _every(self.kept, self.shift, 1), max(0, self.shift - count)
        leaves = zip(*[[Block(tree.LEAF, [x], b.size) for x in b.columns] for b in members])
        windows = [boxed([self.stage._of_blocks(list(blocks))]) for blocks in leaves]
        return [Block(members[0].structure, windows, 1)]


def _every(blocks: Sequence[Block], first: int, step: int) -> list[Block]:
    chosen = []
    for block in blocks:
        if first < block.size:
            chosen.append(block.rows(first, None, step))
        first = max(first - block.size, (first - block.size) % step)
    return chosen


class Buckets(Calling):
    """Collects elements of similar length, and lets a bucket go when it holds a batch."""

    saved = (*Calling.saved, "buckets")

    def start(  # type: ignore[override]
        self,
        length_of: ElementFunction,
        boundaries: list[int],
        sizes: list[int],
        stackings: list[Stacking],
        drops_remainder: bool,
    ) -> None:
        super().start(length_of)
        self.boundaries, self.sizes, self.stackings = boundaries, sizes, stackings
        self.drops_remainder = drops_remainder
        self.buckets: list[list[Block]] = [[] for _ in sizes]

    def produce(self, wanted: int) -> list[Outcome]:
        while block := self.inputs[0].read(1):
            self.calls += 1
            length = int(self.call(self.calls - 1, block.element()))
            number = bisect.bisect_right(self.boundaries, length)
            self.buckets[number].append(block)
            if len(self.buckets[number]) == self.sizes[number]:
                return [self._empty(number)]
        left = [number for number, bucket in enumerate(self.buckets) if bucket]
        return [self._empty(left[0])] if left and not self.drops_remainder else []

    def _empty(self, number: int) -> Block:
        blocks, self.buckets[number] = self.buckets[number], []
        return self.stackings[number](blocks)
