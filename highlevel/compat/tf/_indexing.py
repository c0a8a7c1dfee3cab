"""Picking entries, putting them back, and sorting them."""

from collections import namedtuple
from typing import Any

import numpy as np

from highlevel.compat.tf import _ragged_forms
from highlevel.compat.tf._arguments import Function, matched, measured, named
from highlevel.compat.tf._front import op
from highlevel.compat.tf._ragged_forms import entrywise, if_ragged
from lowlevel import Tensor, ops, shapes
from lowlevel.ops.arguments import require_one_of
from lowlevel.ops.creation import Iota
from lowlevel.ops.indexing import gather_points

Unique = namedtuple("Unique", "y idx")
UniqueWithCounts = namedtuple("UniqueWithCounts", "y idx count")


def _batch_indices(x: Tensor, batch_dims: int, rank: int) -> list[Tensor]:
    """Return the positions on the leading axes of `x`, to go beside indices of `rank` axes."""
    sizes = x._spec.shape[:batch_dims]
    return [ops.expand_dims(Iota(n)(), range(1, rank - axis)) for axis, n in enumerate(sizes)]


@op
@if_ragged(_ragged_forms.gather)
def gather(
    params: Any, indices: Any, validate_indices: Any = None, axis: Any = None, batch_dims: int = 0
) -> Tensor:
    """Pick slices along `axis`. Along the first `batch_dims` axes, each has its own `indices`.

    Indices are always validated.
    """
    x, indices = ops.convert_to_tensor(params), ops.convert_to_tensor(indices)
    batch_dims += indices.ndim * (batch_dims < 0)
    axis = shapes.as_axis(batch_dims if axis is None else axis, x.ndim)
    if batch_dims > min(axis, indices.ndim):
        raise ValueError(f"`batch_dims` is {batch_dims}, which is beyond `axis` or `indices`.")
    batch = _batch_indices(x, batch_dims, indices.ndim)
    result = gather_points(ops.moveaxis(x, axis, batch_dims), [*batch, indices])
    picked = range(batch_dims, indices.ndim)
    return ops.moveaxis(result, picked, range(axis, axis + len(picked)))


@op
def gather_nd(params: Any, indices: Any, batch_dims: int = 0) -> Tensor:
    """Pick the entries or slices whose positions the last axis of `indices` spells out."""
    x, columns = ops.convert_to_tensor(params), ops.unstack(indices, axis=-1)
    if not 1 <= len(columns) <= x.ndim - batch_dims:
        raise ValueError(f"Positions of {len(columns)} numbers do not fit shape {x.shape}.")
    return gather_points(x, [*_batch_indices(x, batch_dims, columns[0].ndim), *columns])


@op
def scatter_nd(indices: Any, updates: Any, shape: Any) -> Tensor:
    """Return zeros of `shape`, with `updates[i]` added at the position `indices[i]`."""
    return ops.scatter(indices, updates, shape)


def _scattering(verb: str, reduction: str | None) -> Function:
    def scatter(tensor: Any, indices: Any, updates: Any) -> Tensor:
        updates = ops.negative(updates) if verb == "sub" else updates
        return ops.scatter_update(tensor, indices, updates, reduction)

    doc = f"Return `tensor` after `{verb}` with `updates[i]` at each position `indices[i]`."
    return named(f"tensor_scatter_nd_{verb}", scatter, doc)


tensor_scatter_nd_update = _scattering("update", None)
tensor_scatter_nd_add = _scattering("add", "add")
tensor_scatter_nd_sub = _scattering("sub", "add")
tensor_scatter_nd_max = _scattering("max", "max")
tensor_scatter_nd_min = _scattering("min", "min")


@op
def where(condition: Any, x: Any = None, y: Any = None) -> Tensor:
    """Take each entry from `x` where `condition` holds, and from `y` elsewhere.

    Without `x` and `y`, return a row with the position of each entry that is true.
    """
    if x is None and y is None:
        positions = (None, ops.ndim(condition)), "int64"
        return measured(lambda mask: [np.argwhere(mask)], [condition], [positions])[0]
    return entrywise(ops.where)(condition, *matched(x, y))


@op
def boolean_mask(tensor: Any, mask: Any, axis: int | None = None) -> Tensor:
    """Keep the entries or slices where `mask`, which covers the axes from `axis` on, is true."""
    sizes, covered = ops.shape(tensor), ops.shape(mask)
    axis = shapes.as_axis(axis or 0, len(sizes))
    end = axis + len(covered)
    if not covered or not shapes.agree(sizes[axis:end], covered):
        raise ValueError(f"A mask of shape {covered} does not fit a tensor of shape {sizes}.")
    mask = ops.ravel(mask)
    rows = ops.reshape(tensor, (*sizes[:axis], *ops.shape(mask), *sizes[end:]))
    return ops.take(rows, where(mask)[:, 0], axis)


@op
def dynamic_partition(data: Any, partitions: Any, num_partitions: int) -> list[Tensor]:
    """Return, for each number below `num_partitions`, the slices that `partitions` gives it."""
    return [boolean_mask(data, ops.equal(partitions, i)) for i in range(num_partitions)]


def _distinct(x: np.ndarray) -> list[np.ndarray]:
    _, first, places, counts = np.unique(x, True, True, True, equal_nan=False)
    order = first.argsort()
    return [first[order], order.argsort()[places], counts[order]]


@op
def unique_with_counts(x: Any, out_idx: Any = "int32") -> UniqueWithCounts:
    """Return a vector's distinct entries as they first appear, which each is, and how often."""
    if ops.ndim(x) != 1:
        raise ValueError(f"`unique` takes a vector, but got shape {ops.shape(x)}.")
    results = [(shape, out_idx) for shape in [(None,), ops.shape(x), (None,)]]
    first, places, counts = measured(_distinct, [x], results)
    return UniqueWithCounts(ops.take(x, first), places, counts)


@op
def unique(x: Any, out_idx: Any = "int32") -> Unique:
    """Return a vector's distinct entries as they first appear, and which of them each entry is."""
    return Unique(*unique_with_counts(x, out_idx)[:2])


@op
def argsort(
    values: Any, axis: int = -1, direction: str = "ASCENDING", stable: bool = False
) -> Tensor:
    """Return the indices that would sort `values`. Equal entries always keep their order."""
    require_one_of("direction", direction, ("ASCENDING", "DESCENDING"))
    if direction == "ASCENDING":
        return ops.argsort(values, axis)
    return ops.shape(values)[axis] - 1 - ops.flip(ops.argsort(ops.flip(values, axis), axis), axis)


@op
def sort(values: Any, axis: int = -1, direction: str = "ASCENDING") -> Tensor:
    """Return `values` in order along `axis`."""
    return ops.take_along_axis(values, argsort(values, axis, direction), axis)


@op
def searchsorted(
    sorted_sequence: Any, values: Any, side: str = "left", out_type: Any = "int32"
) -> Tensor:
    """Return where each value would go in a sorted vector, or in its own row of a matrix."""
    if ops.ndim(sorted_sequence) > 1:
        search = lambda row: searchsorted(*row, side, out_type)
        return ops.map(search, tuple(map(ops.convert_to_tensor, (sorted_sequence, values))))
    sorted_sequence, values = matched(sorted_sequence, values)
    return ops.cast(ops.searchsorted(sorted_sequence, values, side), out_type)
