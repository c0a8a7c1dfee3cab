"""Sparse tensors as elements: stacking them into a batch, and taking one apart."""

import itertools
from collections.abc import Sequence

import numpy as np

from lowlevel import SparseTensor


def stack(rows: Sequence[SparseTensor]) -> SparseTensor:
    """Return a tensor with these rows. Each other axis is as long as in the largest."""
    indices = [np.insert(np.array(row.indices), 0, i, axis=1) for i, row in enumerate(rows)]
    values = np.concatenate([np.array(row.values) for row in rows])
    shape = np.max([np.array(row.dense_shape) for row in rows], axis=0)
    return SparseTensor(np.concatenate(indices), values, [len(rows), *shape])


def unstack(x: SparseTensor) -> list[SparseTensor]:
    """Undo `stack`."""
    indices, values, (count, *shape) = map(np.array, (x.indices, x.values, x.dense_shape))
    order = np.argsort(indices[:, 0], kind="stable")
    ends = indices[order, 0].searchsorted(np.arange(count + 1))
    rows = [order[start:stop] for start, stop in itertools.pairwise(ends)]
    return [SparseTensor(indices[row, 1:], values[row], shape) for row in rows]
