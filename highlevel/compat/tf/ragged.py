"""`tf.ragged`: making tensors whose rows differ in length.

>>> from highlevel.compat import tf
>>> tf.ragged.constant([[1, 2], [3]]).to_tensor().numpy()
array([[1, 2],
       [3, 0]], dtype=int32)
"""

from typing import Any

from highlevel.compat.tf._front import absent, op
from highlevel.text import partitions
from highlevel.text import ragged as _ragged
from highlevel.text.ragged import RaggedTensor
from lowlevel import ops, tree
from lowlevel.ops.conversion import promoted

__all__ = ["boolean_mask", "constant", "map_flat_values", "range", "stack"]
__getattr__ = absent(__name__)

map_flat_values = op(_ragged.map_flat_values)


@op
def constant(pylist: Any, dtype: Any = None, ragged_rank: int | None = None) -> Any:
    """Make a ragged tensor of nested lists. Axes after the first `ragged_rank + 1` are even."""
    if not _is_row(pylist):
        return ops.convert_to_tensor(pylist, dtype)
    tree.flatten(pylist)  # It refuses lists that are nested too deeply.
    values = list(pylist)
    levels: list[list[int]] = []
    while len(levels) != ragged_rank and any(map(_is_row, values)):
        if not all(map(_is_row, values)):
            raise ValueError("All values of a ragged tensor must be nested equally deep.")
        levels.append([len(row) for row in values])
        values = [item for row in values for item in row]
    result: Any = ops.convert_to_tensor(values, dtype)
    for lengths in reversed(levels):
        result = RaggedTensor.from_row_lengths(result, lengths)
    return result


def _is_row(x: Any) -> bool:
    return isinstance(x, list | tuple) or getattr(x, "ndim", 0) > 0


@op
def range(starts: Any, limits: Any = None, deltas: Any = 1, dtype: Any = None) -> RaggedTensor:
    """Return a row for each start and limit, which counts as `tf.range` does."""
    given = promoted(*((0, starts) if limits is None else (starts, limits)), deltas)
    starts, limits, deltas = (ops.cast(x, dtype or x.dtype) for x in given)
    splits, values = partitions.ranges(starts, limits, deltas)
    return RaggedTensor(values, splits)


@op
def stack(values: Any, axis: int = 0) -> RaggedTensor:
    """Make each of these tensors, whatever their sizes, a row. `axis` must be 0."""
    if axis != 0:
        raise NotImplementedError(f"Ragged tensors stack only along `axis=0`, but got {axis}.")
    return _ragged.stack(values)


@op
def boolean_mask(data: Any, mask: Any) -> Any:
    """Keep the entries where `mask` is true, each in its own row."""
    data, mask = _ragged.as_tensor(data), _ragged.as_tensor(mask)
    if mask.ndim == 1:
        return _ragged.take_rows(data, partitions.where(mask, _ragged.count_rows(data)))
    data, mask = (x if _ragged.is_ragged(x) else RaggedTensor.from_tensor(x) for x in (data, mask))
    splits = partitions.shared(data.row_splits, mask.row_splits)
    if mask.ndim == 2:
        splits = ops.take(ops.pad(ops.cumsum(mask.values, dtype="int64"), [(1, 0)]), splits)
    return RaggedTensor(boolean_mask(data.values, mask.values), splits)
