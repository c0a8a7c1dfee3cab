"""Scores that add up over runs. Each gives its value so far, and a tensor whose run updates it.

Their totals are local variables, so `local_variables_initializer` starts them again.
"""

from typing import Any

from highlevel.compat import tf as _tf
from highlevel.compat.tf._front import absent
from highlevel.deferred.graph import GraphKeys, current_graph
from highlevel.deferred.variables import GraphVariable

__all__ = ["accuracy", "mean"]
__getattr__ = absent(__name__)


def mean(values: Any, weights: Any = None, *, name: str | None = None) -> tuple[Any, Any]:
    """Return the weighted mean of all values so far, and the same after adding `values`."""
    with current_graph().name_scope(name or "mean"):
        local = [GraphKeys.LOCAL_VARIABLES]
        total, count = (GraphVariable(0.0, False, local, name=n) for n in ("total", "count"))
        values = _tf.cast(values, "float32")
        weights = _tf.ones_like(values) * _tf.cast(1 if weights is None else weights, "float32")
        updated = (
            total.assign_add(_tf.reduce_sum(values * weights)),
            count.assign_add(_tf.reduce_sum(weights)),
        )
        return _tf.math.divide_no_nan(total, count), _tf.math.divide_no_nan(*updated)


def accuracy(
    labels: Any, predictions: Any, weights: Any = None, *, name: str | None = None
) -> tuple[Any, Any]:
    """Return the `mean` of whether each prediction equals its label."""
    flat = lambda x: _tf.reshape(x, [-1])  # Labels may be a column.
    hits = _tf.reshape(_tf.equal(flat(labels), flat(predictions)), _tf.shape(predictions))
    return mean(hits, weights, name=name or "accuracy")
