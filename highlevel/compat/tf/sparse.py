"""`tf.sparse`: making sparse tensors, and turning them into ordinary ones."""

from typing import Any

import numpy as np

from highlevel.compat.tf._front import absent, op
from lowlevel import SparseTensor, Tensor, ops
from lowlevel.ops.host import call_host

__all__ = ["SparseTensor", "from_dense", "reorder", "sparse_dense_matmul", "to_dense"]
__getattr__ = absent(__name__)


@op
def to_dense(
    sp_input: SparseTensor, default_value: Any = None, validate_indices: bool = True
) -> Tensor:
    """Return the ordinary tensor. Positions are always checked, and may be in any order."""
    if not isinstance(sp_input, SparseTensor):
        raise TypeError(f"Expected a `SparseTensor`, but got {type(sp_input).__name__}.")
    return sp_input.to_dense(default_value)


@op
def from_dense(tensor: Any) -> SparseTensor:
    """Return the entries that are not zero, or not empty."""
    x = ops.convert_to_tensor(tensor)
    find = lambda x: [np.argwhere(x), np.flatnonzero(x), x.shape]
    results = [((None, x.ndim), "int64"), ((None,), "int64"), ((x.ndim,), "int64")]
    indices, places, shape = call_host(find, [x], results, pure=True)
    return SparseTensor._join((indices, ops.take(ops.ravel(x), places), shape), x.shape)


@op
def reorder(sp_input: SparseTensor) -> SparseTensor:
    """Return the same tensor with its entries listed row by row."""
    x, sort = sp_input, lambda indices: [np.lexsort(indices.T[::-1])]
    (order,) = call_host(sort, [x.indices], [(ops.shape(x.indices)[:1], "int64")], pure=True)
    parts = ops.take(x.indices, order, axis=0), ops.take(x.values, order), x.dense_shape
    return SparseTensor._join(parts, x.shape)


@op
def sparse_dense_matmul(
    sp_a: Any, b: Any, adjoint_a: bool = False, adjoint_b: bool = False
) -> Tensor:
    """Multiply two matrices, of which one is sparse. That one is never made dense."""
    if not isinstance(sp_a, SparseTensor):
        if not isinstance(b, SparseTensor):
            raise TypeError("One of the matrices must be a `SparseTensor`. Else use `tf.matmul`.")
        return ops.transpose(sparse_dense_matmul(b, sp_a, not adjoint_b, not adjoint_a))
    b, step = ops.transpose(b) if adjoint_b else b, -1 if adjoint_a else 1
    if len(sp_a.shape) != 2 or ops.ndim(b) != 2 or sp_a.shape[::step][1] not in (None, len(b)):
        raise ValueError(f"Matrices of shapes {sp_a.shape} and {ops.shape(b)} do not multiply.")
    rows, columns = (sp_a.indices[:, 0], sp_a.indices[:, 1])[::step]
    terms = sp_a.values[:, None] * ops.take(b, columns, axis=0)
    return ops.segment_sum(terms, rows, sp_a.shape[::step][0] or sp_a.dense_shape[::step][0])
