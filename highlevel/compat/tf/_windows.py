"""Convolution and pooling. `tf.nn` offers all of them."""

from typing import Any

from highlevel.compat.tf._arguments import Function, matched, named, ops_in
from highlevel.compat.tf._front import op
from lowlevel import Tensor, ops, shapes
from lowlevel.ops.conversion import promoted
from lowlevel.ops.convolution import ConvInputGrad
from lowlevel.ops.windows import Window, on_channels_last

_LAYOUTS = dict.fromkeys((None, "NWC", "NHWC", "NDHWC"), "channels_last")
_LAYOUTS |= dict.fromkeys(("NCW", "NCHW", "NCDHW"), "channels_first")


def _layout(data_format: str | None) -> str:
    if data_format not in _LAYOUTS:
        raise ValueError(f'`data_format` is like "NHWC" or "NCHW", but got {data_format!r}.')
    return _LAYOUTS[data_format]


def _spatial(sizes: Any, x: Any, data_format: str | None) -> Any:
    """Return one size, or one for each axis of space. `sizes` may cover batch and channels too."""
    sizes = shapes.as_shape(1 if sizes is None else sizes)
    if len(sizes) != ops.ndim(x):
        return sizes[0] if len(sizes) == 1 else sizes
    channels = 1 if _layout(data_format) == "channels_first" else len(sizes) - 1
    if (sizes[0], sizes[channels]) != (1, 1):
        raise ValueError(f"A window covers one sample and one channel, but got the sizes {sizes}.")
    return sizes[1:channels] + sizes[channels + 1 :]


def _slide(function: Function, x: Any, kernel: Any, strides: Any, padding: Any, *more: Any) -> Any:
    (x, kernel), (data_format, dilations) = matched(x, kernel), more
    if not isinstance(padding, str):  # A pair of widths for each axis.
        x, padding = ops.pad(x, padding), "valid"
    strides, dilations = (_spatial(sizes, x, data_format) for sizes in (strides, dilations))
    return function(x, kernel, strides, padding, _layout(data_format), dilations)


@op
def convolution(
    input: Any,
    filters: Any,
    strides: Any = None,
    padding: Any = "VALID",
    data_format: str | None = None,
    dilations: Any = None,
) -> Tensor:
    """Slide `filters`, of shape `(*window, channels, filters)`, over any number of axes."""
    return _slide(ops.conv, input, filters, strides, padding, data_format, dilations)


@op
def conv1d(
    input: Any,
    filters: Any,
    stride: Any,
    padding: Any,
    data_format: str = "NWC",
    dilations: Any = None,
) -> Tensor:
    """Return the `convolution` of sequences."""
    return convolution(input, filters, stride, padding, data_format, dilations)


@op
def depthwise_conv2d(
    input: Any,
    filter: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = None,
    dilations: Any = None,
) -> Tensor:
    """Convolve each channel by itself."""
    return _slide(ops.depthwise_conv, input, filter, strides, padding, data_format, dilations)


@op
def conv2d_transpose(
    input: Any,
    filters: Any,
    output_shape: Any,
    strides: Any,
    padding: str = "SAME",
    data_format: str = "NHWC",
    dilations: Any = None,
) -> Tensor:
    """Run `conv2d` backwards, to what would have been its input: a tensor of `output_shape`."""
    input, filters = promoted(*matched(input, filters), inexact=True)
    shape = shapes.as_shape(output_shape, allow_wildcard=True)
    channels, *space = shape[1:] if data_format == "NCHW" else (shape[-1], *shape[1:-1])
    strides, dilations = (_spatial(sizes, input, data_format) for sizes in (strides, dilations))
    window = Window.over(tuple(space), filters.shape[:-2], strides, padding, dilations)

    def spread(x: Tensor) -> Tensor:
        needed = (*window.positions, filters.shape[-1])
        if not shapes.agree((*needed, channels), (*ops.shape(x)[1:], filters.shape[-2])):
            raise ValueError(
                f"Convolving shape {shape} with filters of shape {filters.shape} would not give "
                f"the shape of `input`, {input.shape}."
            )
        return ConvInputGrad(window, 1)(x, filters)

    return on_channels_last(spread, input, _layout(data_format))


def _pool_channels(function: Function, x: Any, ksize: Any, strides: Any) -> Tensor:
    *others, channels = ops.shape(x)
    if shapes.as_shape(strides) != shapes.as_shape(ksize) or channels % ksize[-1]:
        raise ValueError(
            f"To pool channels, `strides` must equal `ksize`, which must divide their number, but "
            f"got {strides} and {ksize} for {channels} channels."
        )
    pooled = function(ops.reshape(x, (-1, channels, 1)), ksize[-1], None, "valid", "channels_last")
    return ops.reshape(pooled, (*others, channels // ksize[-1]))


def _pooling(name: str, function: Function) -> Function:
    def pool(input: Any, ksize: Any, strides: Any, padding: str, data_format: Any = None) -> Tensor:
        *others, depth = shapes.as_shape(ksize)
        is_last = _layout(data_format) == "channels_last"
        if is_last and others == [1] * (ops.ndim(input) - 1) and depth > 1:
            return _pool_channels(function, input, ksize, strides)
        sizes = [_spatial(sizes, input, data_format) for sizes in (ksize, strides)]
        return function(input, *sizes, padding, _layout(data_format))

    return named(name, pool, str(function.__doc__).partition(".")[0] + ".")


conv2d = conv3d = convolution
globals().update(
    {
        name + rank: _pooling(name + rank, function)
        for name, function in [("max_pool", ops.max_pool), ("avg_pool", ops.average_pool)]
        for rank in ("", "1d", "2d", "3d")
    }
)


@op
def local_response_normalization(
    input: Any, depth_radius: int = 5, bias: float = 1, alpha: float = 1, beta: float = 0.5
) -> Tensor:
    """Divide by `(bias + alpha * s) ** beta`, where `s` adds up the squares of nearby channels."""
    channels = ops.shape(input)[-1]
    squares = ops.pad(ops.square(input), [(0, 0)] * 3 + [(depth_radius, depth_radius)])
    nearby = sum(squares[..., i : i + channels] for i in range(2 * depth_radius + 1))
    return ops.divide(input, (bias + alpha * nearby) ** beta)


lrn = local_response_normalization


def _blocks(function: Function) -> Function:
    def move(input: Any, block_size: int, data_format: str = "NHWC") -> Tensor:
        return on_channels_last(
            lambda x: function(x, block_size), ops.convert_to_tensor(input), _layout(data_format)
        )

    return named(function.__name__, move, function.__doc__)


depth_to_space, space_to_depth = _blocks(ops.depth_to_space), _blocks(ops.space_to_depth)

__all__ = ops_in(globals())
