"""Changing the values of pixels: their type, brightness, contrast and colour."""

from collections.abc import Callable
from typing import Any

from lowlevel import Tensor, dtypes, ops
from lowlevel.ops.image import hsv_to_rgb, rgb_to_hsv


def convert(images: Any, dtype: Any, saturate: bool = False) -> Tensor:
    """Change the type and keep the look: white is 1 in floats, and the largest of any integers."""
    x, dtype = ops.convert_to_tensor(images), dtypes.standardize(dtype)
    if not {dtypes.kind(x.dtype), dtypes.kind(dtype)} <= {"int", "float"}:
        raise TypeError(f"Images are integers or floats, but got {x.dtype} and {dtype}.")
    cast = ops.saturate_cast if saturate else ops.cast
    old, new = (dtypes.extremes(name)[1] for name in (x.dtype, dtype))
    if dtypes.is_float(dtype):
        return ops.cast(x, dtype) if dtypes.is_float(x.dtype) else ops.cast(x, dtype) * (1 / old)
    if dtypes.is_float(x.dtype):
        return cast(x * (new + 0.5), dtype)
    if old > new:
        return cast(x // ((old + 1) // (new + 1)), dtype)
    return cast(x, dtype) * ((new + 1) // (old + 1))


def in_floats(change: Callable[[Tensor], Tensor], images: Any, saturate: bool = True) -> Tensor:
    """Apply `change`, which wants floats from 0 to 1, and go back to the type of `images`."""
    x = ops.convert_to_tensor(images)
    floats = x if dtypes.is_float(x.dtype) else convert(x, "float32")
    return convert(ops.cast(change(floats), floats.dtype), x.dtype, saturate)


def on_colours(function: Callable[[Tensor], Tensor], colours: Any) -> Tensor:
    """Apply a function on images to a tensor of any rank whose last axis is the channels."""
    x = ops.convert_to_tensor(colours)
    result = function(ops.reshape(x, (1, -1, ops.shape(x)[-1])))
    return ops.reshape(result, (*ops.shape(x)[:-1], ops.shape(result)[-1]))


def in_hsv(change: Callable[..., list[Tensor]], images: Any) -> Tensor:
    """Apply `change`, which takes and returns hue, saturation and value."""

    def there_and_back(x: Tensor) -> Tensor:
        return hsv_to_rgb(ops.stack(change(*ops.unstack(rgb_to_hsv(x), 3, -1)), -1))

    return in_floats(lambda x: on_colours(there_and_back, x), images, saturate=False)
