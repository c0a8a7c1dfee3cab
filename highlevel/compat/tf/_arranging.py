"""Rearranging entries without changing them."""

import itertools
from typing import Any

import numpy as np

from highlevel.compat.tf import _ragged_forms
from highlevel.compat.tf._arguments import as_count, matched, measured
from highlevel.compat.tf._front import op
from highlevel.compat.tf._ragged_forms import if_ragged
from lowlevel import Tensor, ops, shapes
from lowlevel.ops.creation import Iota
from lowlevel.ops.shaping import along
from lowlevel.tracing import TracingError


@op
def reshape(tensor: Any, shape: Any) -> Tensor:
    """Lay the same entries out in another shape. One size may be -1, for whatever is left."""
    return ops.reshape(tensor, shape)


@op
def expand_dims(input: Any, axis: Any) -> Tensor:
    """Insert an axis of size 1."""
    return ops.expand_dims(input, axis)


@op
def squeeze(input: Any, axis: Any = None) -> Tensor:
    """Remove the axes of size 1: all of them, or those in `axis`."""
    return ops.squeeze(input, None if isinstance(axis, list | tuple) and not axis else axis)


@op
def transpose(a: Any, perm: Any = None, conjugate: bool = False) -> Tensor:
    """Put the axes in the order of `perm`. By default, reverse them."""
    return ops.transpose(ops.conj(a) if conjugate else a, perm)


@op
def broadcast_to(input: Any, shape: Any) -> Tensor:
    """Repeat `input` to fill `shape`, along new leading axes and axes of size 1."""
    return ops.broadcast_to(input, shape)


@op
@if_ragged(_ragged_forms.concat)
def concat(values: Any, axis: Any) -> Tensor:
    """Join tensors along an axis that they have."""
    if not isinstance(values, list | tuple):
        return ops.convert_to_tensor(values)
    return ops.concatenate(matched(*values), axis)


@op
def stack(values: Any, axis: int = 0) -> Tensor:
    """Join tensors of one shape along a new axis."""
    return ops.stack(matched(*values), axis) if len(values) else ops.convert_to_tensor(values)


@op
def unstack(value: Any, num: int | None = None, axis: int = 0) -> list[Tensor]:
    """Return the slices of `value` along `axis`, without that axis."""
    return ops.unstack(value, num, axis)


@op
def split(value: Any, num_or_size_splits: Any, axis: int = 0, num: Any = None) -> list[Tensor]:
    """Cut `value` into that many equal parts, or into parts of those sizes. One size may be -1."""
    x = ops.convert_to_tensor(value)
    axis = shapes.as_axis(axis, x.ndim)
    if shapes.one_or_many(num_or_size_splits) is not num_or_size_splits:
        return ops.split(x, shapes.as_size(num_or_size_splits), axis)
    total, sizes = x._spec.shape[axis], shapes.as_shape(num_or_size_splits, allow_wildcard=True)
    parts = [total - sum(sizes) - 1 if n == -1 else n for n in sizes]
    fits = not shapes.known(total, *parts) or (sum(parts) == total and min(parts) >= 0)
    if not fits or num not in (None, len(parts)):
        raise ValueError(f"An axis of size {total} cannot be split into parts of sizes {sizes}.")
    return [along(x, axis, *part) for part in zip(itertools.accumulate(parts, initial=0), parts)]


@op
def tile(input: Any, multiples: Any) -> Tensor:
    """Repeat the whole of `input`, `multiples[i]` times along axis `i`."""
    if len(multiples) != ops.ndim(input):
        raise ValueError(f"`multiples` needs one count for each of the {ops.ndim(input)} axes.")
    return ops.tile(input, [as_count(n) for n in multiples])


@op
def repeat(input: Any, repeats: Any, axis: int | None = None) -> Tensor:
    """Repeat each entry along `axis`: all equally often, or each by its count."""
    try:
        return ops.repeat(input, repeats, axis)
    except TracingError:  # The counts come from the arguments of a compiled function.
        x, axis = (ops.ravel(input), 0) if axis is None else (input, axis)
        rows = lambda places, counts: [np.repeat(places, counts)]
        places = Iota(ops.shape(x)[axis])()
        return ops.take(x, measured(rows, [places, repeats], [((None,), "int32")])[0], axis)


@op
def pad(tensor: Any, paddings: Any, mode: str = "CONSTANT", constant_values: Any = 0) -> Tensor:
    """Add `[before, after]` entries to each axis: a constant, or a mirror image of the edge."""
    if len(paddings) != ops.ndim(tensor):
        raise ValueError(f"`paddings` needs one pair for each of the {ops.ndim(tensor)} axes.")
    widths, mode = [[as_count(n) for n in pair] for pair in paddings], mode.lower()
    return ops.pad(tensor, widths, mode, constant_values if mode == "constant" else None)


@op
def reverse(tensor: Any, axis: Any) -> Tensor:
    """Reverse the order of the entries along each of `axis`."""
    return ops.flip(tensor, axis)


@op
def reverse_sequence(input: Any, seq_lengths: Any, seq_axis: int, batch_axis: int = 0) -> Tensor:
    """Reverse the first `seq_lengths[i]` steps of sequence `i`, and leave its padding."""
    x = ops.moveaxis(input, (batch_axis, seq_axis), (0, 1))
    steps, lengths = Iota(ops.shape(x)[1])(), ops.expand_dims(seq_lengths, 1)
    order = ops.where(steps < lengths, lengths - 1 - steps, steps)
    return ops.moveaxis(x[Iota(ops.shape(x)[0])()[:, None], order], (0, 1), (batch_axis, seq_axis))


@op
def roll(input: Any, shift: Any, axis: Any) -> Tensor:
    """Move entries `shift` places along `axis`. Those that fall off one end enter at the other."""
    x = ops.convert_to_tensor(input)
    for places, one_axis in zip(shapes.one_or_many(shift), shapes.one_or_many(axis), strict=True):
        size = x._spec.shape[one_axis]
        x = ops.take(x, (Iota(size)() - places) % size, one_axis)
    return x


@op
def slice(input_: Any, begin: Any, size: Any) -> Tensor:
    """Return the block of shape `size` that starts at `begin`. A size of -1 goes to the end."""
    return ops.slice(input_, begin, size)
