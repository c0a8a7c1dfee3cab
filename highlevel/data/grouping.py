"""The methods of `Dataset` that make batches and windows."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Self

from highlevel.data import batching
from highlevel.data.blocks import as_array, flatten, map_leaves
from highlevel.data.creation import Creation
from highlevel.data.functions import ElementFunction
from highlevel.data.specs import (
    DatasetSpec,
    TensorSpec,
    batched,
)
from highlevel.data.stage import (
    INFINITE_CARDINALITY,
    UNKNOWN_CARDINALITY,
    whole,
)

Function = Callable[..., Any]


class Grouping(Creation):
    """`Dataset` inherits these."""

    def batch(
        self,
        batch_size: int,
        drop_remainder: bool = False,
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> Self:
        """Stack each `batch_size` elements. The last batch may be short, unless it is dropped."""
        return self._batch(batch_size, drop_remainder, batching.stack)

    def padded_batch(
        self,
        batch_size: int,
        padded_shapes: Any = None,
        padding_values: Any = None,
        drop_remainder: bool = False,
        name: str | None = None,
    ) -> Self:
        """Batch elements of different sizes, padded to `padded_shapes` or else to the largest."""
        stacking = batching.padding(padded_shapes, padding_values)
        spec = functools.partial(batching.padded_spec, padded_shapes)
        return self._batch(batch_size, drop_remainder, stacking, spec)

    def ragged_batch(
        self,
        batch_size: int,
        drop_remainder: bool = False,
        row_splits_dtype: Any = "int64",
        name: str | None = None,
    ) -> Self:
        """Batch elements of different sizes as ragged tensors. A fixed shape stays dense."""
        if TensorSpec((), row_splits_dtype).dtype != "int64":
            raise ValueError("`row_splits_dtype` can only be int64.")
        stacking = batching.ragged_stacking(self)
        return self._batch(batch_size, drop_remainder, stacking, batching.ragged_spec)

    def _batch(
        self, size: Any, drops: bool, stacking: batching.Stacking, spec: Function = lambda x: x
    ) -> Self:
        size, count = whole("batch_size", size, 1), self._count
        count = count if count < 0 else count // size if drops else -(-count // size)
        rule = lambda inner: batched(spec(inner), size if drops else None)
        return self._then(batching.Batch, size, bool(drops), stacking, spec=rule, count=count)

    def bucket_by_sequence_length(
        self,
        element_length_func: Function,
        bucket_boundaries: Sequence[int],
        bucket_batch_sizes: Sequence[int],
        padded_shapes: Any = None,
        padding_values: Any = None,
        pad_to_bucket_boundary: bool = False,
        no_padding: bool = False,
        drop_remainder: bool = False,
        name: str | None = None,
    ) -> Self:
        """Batch elements of similar length together, so that they need little padding."""
        boundaries = [whole("bucket_boundaries", x) for x in bucket_boundaries]
        sizes = [whole("bucket_batch_sizes", x, 1) for x in bucket_batch_sizes]
        if len(sizes) != len(boundaries) + 1:
            raise ValueError(
                "`bucket_batch_sizes` must have one entry more than `bucket_boundaries`."
            )
        stackings = [
            batching.stack if no_padding else batching.padding(padded_shapes, padding_values)
        ] * len(sizes)
        if pad_to_bucket_boundary and not no_padding:
            stackings = batching.boundary_paddings(self, boundaries, padded_shapes, padding_values)
        spec = lambda inner: batched(batching.padded_spec(padded_shapes, inner), None)
        arguments = (
            ElementFunction(element_length_func),
            boundaries,
            sizes,
            stackings,
            drop_remainder,
        )
        return self._calling(batching.Buckets, *arguments, spec=spec, waits=True)

    def unbatch(self, name: str | None = None) -> Self:
        """Make an element of each row of each element."""
        count = self._count if self._count == INFINITE_CARDINALITY else UNKNOWN_CARDINALITY
        rows = self._spec and (getattr(flatten(self._spec)[0][0], "shape", None) or [None])[0]
        count = self._count * rows if rows and self._count >= 0 else count
        return self._then(batching.Unbatch, spec=batching.unbatched_spec, count=count)

    def rebatch(
        self, batch_size: Any, drop_remainder: bool = False, name: str | None = None
    ) -> Self:
        """Cut batches anew, to one size or to each of a list of sizes in turn."""
        sizes = [whole("batch_size", size, 1) for size in as_array(batch_size).flat]
        if len(set(sizes)) == 1:
            return self.unbatch().batch(sizes[0], drop_remainder)
        spec = lambda inner: batched(inner, None)
        return self.unbatch()._then(batching.Rebatch, sizes, drop_remainder, spec=spec)

    def window(
        self,
        size: int,
        shift: int | None = None,
        stride: int = 1,
        drop_remainder: bool = False,
        name: str | None = None,
    ) -> Self:
        """Make small datasets of `size` elements, `stride` apart. One begins every `shift`."""
        size, stride, count = whole("size", size, 1), whole("stride", stride, 1), self._count
        shift = size if shift is None else whole("shift", shift, 1)
        if count >= 0:
            count = len(range(0, count - ((size - 1) * stride if drop_remainder else 0), shift))
        spec = lambda inner: map_leaves(DatasetSpec, inner)
        return self._then(
            batching.Window, size, shift, stride, drop_remainder, spec=spec, count=count
        )
