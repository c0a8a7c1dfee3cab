"""Losses that are averaged over the batch, and collected so that `get_total_loss` can add them."""

from typing import Any

from highlevel.compat.tf import nn as _nn
from highlevel.compat.tf._front import absent, op
from highlevel.deferred import current_graph, is_building
from highlevel.deferred.graph import GraphKeys
from lowlevel import ops

# fmt: off
__all__ = [
    "get_regularization_loss", "get_total_loss", "mean_squared_error", "sigmoid_cross_entropy",
    "softmax_cross_entropy", "sparse_softmax_cross_entropy",
]
# fmt: on
__getattr__ = absent(__name__)


def _collected(loss: Any, labels: Any, predictions: Any, weights: Any) -> Any:
    """Return the weighted sum of the losses, over the number of weights that are not zero."""

    def mean_loss(labels: Any, predictions: Any, weights: Any) -> Any:
        losses = loss(labels, ops.convert_to_tensor(predictions))
        weights = ops.broadcast_to(ops.cast(weights, losses.dtype), ops.shape(losses))
        count = ops.sum(ops.cast(weights != 0, losses.dtype))
        return ops.divide_no_nan(ops.sum(losses * weights), count)

    result = op(mean_loss)(labels, predictions, weights)
    if is_building():
        current_graph().add_to_collection(GraphKeys.LOSSES, result)
    return result


def mean_squared_error(labels: Any, predictions: Any, weights: Any = 1.0) -> Any:
    """Return the mean of the squared differences."""
    return _collected(
        lambda y, p: ops.square(p - ops.cast(y, p.dtype)), labels, predictions, weights
    )


def sigmoid_cross_entropy(multi_class_labels: Any, logits: Any, weights: Any = 1.0) -> Any:
    """Return the mean cross-entropy of independent yes-or-no scores."""
    loss = lambda y, z: _nn.sigmoid_cross_entropy_with_logits(ops.cast(y, z.dtype), z)
    return _collected(loss, multi_class_labels, logits, weights)


def softmax_cross_entropy(onehot_labels: Any, logits: Any, weights: Any = 1.0) -> Any:
    """Return the mean cross-entropy of scores for classes, given one-hot labels."""
    loss = lambda y, z: _nn.softmax_cross_entropy_with_logits(
        ops.stop_gradient(ops.cast(y, z.dtype)), z
    )
    return _collected(loss, onehot_labels, logits, weights)


def sparse_softmax_cross_entropy(labels: Any, logits: Any, weights: Any = 1.0) -> Any:
    """Return the mean cross-entropy of scores for classes, given the classes' numbers."""
    loss = lambda y, z: _nn.sparse_softmax_cross_entropy_with_logits(
        ops.reshape(y, ops.shape(z)[:-1]), z
    )
    return _collected(loss, labels, logits, weights)


@op
def _total(terms: list[Any]) -> Any:
    return sum(terms, ops.zeros(()))


def get_regularization_loss(scope: str | None = None) -> Any:
    """Return the sum of the variables' penalties."""
    return _total(current_graph().get_collection(GraphKeys.REGULARIZATION_LOSSES, scope))


def get_total_loss(add_regularization_losses: bool = True) -> Any:
    """Return the sum of the losses that have been made so far, and of the variables' penalties."""
    penalties = [get_regularization_loss()] if add_regularization_losses else []
    return _total(current_graph().get_collection(GraphKeys.LOSSES) + penalties)
