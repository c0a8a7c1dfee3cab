"""Layers as functions. Each gets its weights from `get_variable`, so scopes can share them."""

from typing import Any

from highlevel import initializers
from highlevel import layers as _layers
from highlevel.compat.tf._front import absent, op
from highlevel.deferred import current_graph
from highlevel.deferred.graph import GraphKeys
from highlevel.deferred.scopes import get_variable, variable_scope
from lowlevel import ops, random, shapes

# fmt: off
__all__ = [
    "average_pooling2d", "batch_normalization", "conv2d", "dense", "dropout", "flatten",
    "max_pooling2d",
]
# fmt: on
__getattr__ = absent(__name__)


def _weighted(
    product: Any,
    kind: str,
    inputs: Any,
    window: tuple[int, ...],
    units: int,
    activation: Any = None,
    use_bias: bool = True,
    kernel_initializer: Any = None,
    bias_initializer: Any = "zeros",
    kernel_regularizer: Any = None,
    bias_regularizer: Any = None,
    trainable: bool = True,
    name: str | None = None,
    reuse: Any = None,
) -> Any:
    def weight(role: str, shape: Any, initializer: Any, regularizer: Any) -> Any:
        first = initializers.get(initializer) if isinstance(initializer, str) else initializer
        return get_variable(role, shape, inputs.dtype, first, regularizer, trainable)

    with variable_scope(name, kind, reuse=reuse):
        shape = (*window, _channels(inputs, -1), units)
        y = op(product)(inputs, weight("kernel", shape, kernel_initializer, kernel_regularizer))
        if use_bias:
            y += weight("bias", [units], bias_initializer, bias_regularizer)
        return op(lambda y: activation(y))(y) if activation else y


def _channels(x: Any, axis: int) -> int:
    if not x.shape or x.shape[axis] is None:
        raise ValueError(f"A layer needs to know the size of axis {axis} of {x}. Give it a shape.")
    return x.shape[axis]


def dense(
    inputs: Any, units: int, activation: Any = None, use_bias: bool = True, **settings: Any
) -> Any:
    """Return `activation(inputs @ kernel + bias)`.

    `settings` are the initializers and regularizers of `kernel` and `bias`, `trainable`, and the
    scope's `name` and `reuse`.
    """
    return _weighted(ops.matmul, "dense", inputs, (), units, activation, use_bias, **settings)


def conv2d(
    inputs: Any,
    filters: int,
    kernel_size: Any,
    strides: Any = 1,
    padding: str = "valid",
    *,
    dilation_rate: Any = 1,
    **settings: Any,
) -> Any:
    """Convolve images whose channels come last. `settings` are the further arguments of `dense`."""
    window = (*shapes.as_shape(kernel_size),) * 2
    slide = lambda x, kernel: ops.conv(x, kernel, strides, padding, dilation_rate=dilation_rate)
    return _weighted(slide, "conv2d", inputs, window[:2], filters, **settings)


@op
def max_pooling2d(inputs: Any, pool_size: Any, strides: Any, padding: str = "valid") -> Any:
    """Return the largest value in each window."""
    return ops.max_pool(inputs, pool_size, strides, padding)


@op
def average_pooling2d(inputs: Any, pool_size: Any, strides: Any, padding: str = "valid") -> Any:
    """Return the mean of each window."""
    return ops.average_pool(inputs, pool_size, strides, padding)


@op
def flatten(inputs: Any) -> Any:
    """Make one row of each sample."""
    return _layers.Flatten(name="flatten", dtype=inputs.dtype)(inputs)


@op
def dropout(inputs: Any, rate: Any = 0.5, noise_shape: Any = None, *, training: Any = False) -> Any:
    """While `training`, which may be a tensor, zero each entry with probability `rate`."""
    return ops.cond(training, lambda: random.dropout(inputs, rate, noise_shape), lambda: inputs)


def _unbiased(variance: Any, images: Any) -> Any:
    """For images, and for those alone, TensorFlow 1 kept the variance with Bessel's correction."""
    count = ops.cast(ops.size(images), variance.dtype) / variance.shape[0]
    return variance * count / ops.maximum(count - 1, 1)


def batch_normalization(
    inputs: Any,
    axis: int = -1,
    momentum: float = 0.99,
    epsilon: float = 1e-3,
    center: bool = True,
    scale: bool = True,
    *,
    training: Any = False,
    trainable: bool = True,
    name: str | None = None,
    reuse: Any = None,
) -> Any:
    """Standardise each channel, by the batch's statistics while `training`, or by moving ones.

    Those move only when the operations in the collection `GraphKeys.UPDATE_OPS` are run.
    """

    def statistics(x: Any, training: Any, moving: Any) -> Any:
        axes = [i for i in range(x.ndim) if i != shapes.as_axis(axis, x.ndim)]
        return ops.cond(training, lambda: ops.moments(x, axes), lambda: tuple(moving))

    with variable_scope(name, "batch_normalization", reuse=reuse):
        shape = [_channels(inputs, axis)]
        weight = lambda role, first, learns: get_variable(
            role, shape, inputs.dtype, initializers.get(first), trainable=learns
        )
        gamma = weight("gamma", "ones", trainable) if scale else None
        beta = weight("beta", "zeros", trainable) if center else None
        moving = [weight("moving_mean", "zeros", False), weight("moving_variance", "ones", False)]
        used = op(statistics)(inputs, training, moving)
        seen = used[0], op(_unbiased)(used[1], inputs) if inputs.ndim == 4 else used[1]
        for average, value in zip(moving, seen) if training is not False else ():
            change = op(ops.where)(training, (average - value) * (1 - momentum), 0)
            update = average.assign_sub(change)
            current_graph().add_to_collection(GraphKeys.UPDATE_OPS, update)
        return op(ops.batch_normalization)(inputs, *used, axis, beta, gamma, epsilon)
