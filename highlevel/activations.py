"""The curves between layers, without which a stack of layers would be one linear map.

Pass one to a layer by name, as in `Dense(64, activation="relu")`, or call it on a tensor.
"""

import functools
from collections.abc import Callable
from typing import Any

from highlevel import ops
from highlevel.operations import recorded
from highlevel.serialization import builtin, lookup, serialize_keras_object
from highlevel.warn import warn_once

# fmt: off
__all__ = [
    "celu", "deserialize", "elu", "exponential", "gelu", "get", "glu", "hard_shrink",
    "hard_sigmoid", "hard_silu", "hard_swish", "hard_tanh", "leaky_relu", "linear", "log_sigmoid",
    "log_softmax", "mish", "relu", "relu6", "selu", "serialize", "sigmoid", "silu", "soft_shrink",
    "softmax", "softplus", "softsign", "sparse_plus", "sparse_sigmoid", "sparsemax", "squareplus",
    "swish", "tanh", "tanh_shrink", "threshold",
]
# fmt: on

_recorded_here = functools.partial(recorded, module="keras.src.activations.activations")


@builtin("activation")
def linear(x: Any) -> Any:
    """Return `x` as it is."""
    return x


@builtin("activation")
@functools.partial(_recorded_here, class_name="ReLU")
def relu(
    x: Any, negative_slope: float = 0.0, max_value: float | None = None, threshold: float = 0.0
) -> Any:
    """Keep what is above `threshold`, up to `max_value`. Below it, fall with `negative_slope`.

    >>> highlevel.activations.relu(np.array([-1.0, 2.0, 9.0]), max_value=6).numpy()
    array([0., 2., 6.])
    """
    x = ops.convert_to_tensor(x)
    if negative_slope or threshold:
        x = ops.where(x > threshold, x, negative_slope * (x - threshold) if negative_slope else 0)
    else:
        x = ops.relu(x)
    return x if max_value is None else ops.minimum(x, max_value)


@builtin("activation")
def gelu(x: Any, approximate: bool = False) -> Any:
    """Return `x` times the chance that a normal draw is below `x`."""
    return ops.gelu(x, approximate)


@builtin("activation")
@_recorded_here
def mish(x: Any) -> Any:
    """Return `x * tanh(softplus(x))`."""
    return ops.multiply(x, ops.tanh(ops.softplus(x)))


@builtin("activation")
def exponential(x: Any) -> Any:
    """Return `exp(x)`."""
    return ops.exp(x)


@builtin("activation")
def softmax(x: Any, axis: Any = -1) -> Any:
    """Turn scores into probabilities that add up to 1 along `axis`."""
    y = ops.softmax(x, axis)
    if isinstance(axis, int) and y.shape[axis] == 1:
        warn_once('A softmax over one unit is always 1. Use "sigmoid", or a unit for each class.')
    return y


def _from_ops(function: Callable[..., Any], *aliases: str) -> Callable[..., Any]:
    """Return a twin of one of `ops`, which a config stores as an activation, by its bare name."""
    twin = functools.wraps(function)(lambda *args, **kwargs: function(*args, **kwargs))
    twin.__module__ = __name__
    return builtin("activation", *aliases)(twin)


celu = _from_ops(ops.celu)
elu = _from_ops(ops.elu)
glu = _from_ops(ops.glu)
hard_shrink = _from_ops(ops.hard_shrink)
hard_sigmoid = _from_ops(ops.hard_sigmoid)
hard_silu = _from_ops(ops.hard_silu, "hard_swish")
hard_tanh = _from_ops(ops.hard_tanh)
leaky_relu = _from_ops(ops.leaky_relu)
log_sigmoid = _from_ops(ops.log_sigmoid)
log_softmax = _from_ops(ops.log_softmax)
relu6 = _from_ops(ops.relu6)
selu = _from_ops(ops.selu)
sigmoid = _from_ops(ops.sigmoid)
silu = _from_ops(ops.silu, "swish")
soft_shrink = _from_ops(ops.soft_shrink)
softplus = _from_ops(ops.softplus)
softsign = _from_ops(ops.softsign)
sparse_plus = _from_ops(ops.sparse_plus)
sparse_sigmoid = _from_ops(ops.sparse_sigmoid)
sparsemax = _from_ops(ops.sparsemax)
squareplus = _from_ops(ops.squareplus)
tanh = _from_ops(ops.tanh)
tanh_shrink = _from_ops(ops.tanh_shrink)
threshold = _from_ops(ops.threshold)
swish, hard_swish = silu, hard_silu


def get(identifier: Any) -> Any:
    """Return the activation for a name or a config. `None` means `linear`."""
    if hasattr(identifier, "_is_tf_op") and identifier.__name__ in __all__:
        identifier = identifier.__name__  # `tf.nn.relu` is the same curve, and ours can be saved.
    return linear if identifier is None else lookup("activation", identifier)


def serialize(activation: Any) -> Any:
    """Return the name of one of our activations, or the config of another."""
    config = serialize_keras_object(activation)
    is_ours = isinstance(config, dict) and config["module"] == "keras.activations"
    return config["config"] if is_ours else config


def deserialize(config: Any, custom_objects: Any = None) -> Any:
    """Undo `serialize`. `custom_objects` maps names to your own functions."""
    return lookup("activation", config, custom_objects)
