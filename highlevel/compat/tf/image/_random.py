"""Random changes. Each is written once, and gives a `random_*` and a `stateless_random_*`."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from highlevel.compat.tf import random
from highlevel.compat.tf._front import op
from highlevel.compat.tf.image import _files, _tones
from highlevel.media.resizing import size_of
from lowlevel import Tensor, ops
from lowlevel.shapes import as_shape, known

Draw = Callable[..., Tensor]  # From a shape, `minval`, `maxval` and perhaps a `dtype`.
_STATELESS = "\n\nThe `seed` is two integers, and the same ones always give the same result."


def _both(change: Callable[..., Tensor]) -> tuple[Any, Any]:
    """Return the two functions that take `change`'s arguments but `draw`, and then a `seed`."""

    def version(prefix: str, uniform: Draw, default: Any, note: str) -> Any:
        seed = inspect.Parameter("seed", inspect.Parameter.POSITIONAL_OR_KEYWORD, default=default)
        signature = inspect.Signature([*inspect.signature(change).parameters.values(), seed][1:])

        def function(*args: Any, **kwargs: Any) -> Tensor:
            given = signature.bind(*args, **kwargs).arguments
            return change(functools.partial(uniform, seed=given.pop("seed", None)), **given)

        function.__name__ = function.__qualname__ = prefix + change.__name__
        function.__doc__ = f"{change.__doc__}{note}"
        function.__signature__ = signature  # type: ignore[attr-defined]
        return op(function)

    stateless = version("stateless_random", random.stateless_uniform, inspect._empty, _STATELESS)
    return version("random", random.uniform, None, ""), stateless


def _flipped(draw: Draw, image: Any, axis: int) -> Tensor:
    size_of(x := ops.convert_to_tensor(image))
    chances = draw(x._spec.shape[:-3], minval=0, maxval=1)[..., None, None, None]
    return ops.where(chances < 0.5, ops.flip(x, axis), x)


def _flip_left_right(draw: Draw, image: Any) -> Tensor:
    """Mirror each image along its width, or leave it, with equal chance."""
    return _flipped(draw, image, -2)


def _flip_up_down(draw: Draw, image: Any) -> Tensor:
    """Mirror each image along its height, or leave it, with equal chance."""
    return _flipped(draw, image, -3)


def _crop(draw: Draw, value: Any, size: Any) -> Tensor:
    """Cut a block out at a random place. `size` has a length for every axis."""
    x, size = ops.convert_to_tensor(value), as_shape(size)
    spare = [whole - part for whole, part in zip(x._spec.shape, size)]
    if len(size) != x.ndim or any(known(n) and n < 0 for n in spare):
        raise ValueError(f"A block of `size` {size} does not fit in the shape {x.shape}.")
    draws = draw((x.ndim,), minval=0, maxval=2**31 - 1, dtype="int32")
    return ops.slice(x, [0 if n == 0 else draws[i] % (n + 1) for i, n in enumerate(spare)], size)


def _within(draw: Draw, max_delta: Any, most: float = float("inf")) -> Tensor:
    if not ops.is_tensor(max_delta) and not 0 <= max_delta <= most:
        raise ValueError(f"`max_delta` must be from 0 to {most}, but got {max_delta}.")
    return draw((), minval=-max_delta, maxval=max_delta)


def _between(draw: Draw, lower: Any, upper: Any, dtype: str = "float32") -> Tensor:
    if not ops.is_tensor(lower) and not ops.is_tensor(upper) and not 0 <= lower < upper:
        raise ValueError(f"The limits must rise from at least 0, but got {lower} and {upper}.")
    return draw((), minval=lower, maxval=upper, dtype=dtype)


def _brightness(draw: Draw, image: Any, max_delta: Any) -> Tensor:
    """Add or take away one random amount of at most `max_delta`."""
    return _tones.adjust_brightness(image, _within(draw, max_delta))


def _hue(draw: Draw, image: Any, max_delta: Any) -> Tensor:
    """Turn the colours by one random amount of at most `max_delta`, which is at most 0.5."""
    return _tones.adjust_hue(image, _within(draw, max_delta, 0.5))


def _contrast(draw: Draw, image: Any, lower: Any, upper: Any) -> Tensor:
    """Apply `adjust_contrast` with one random factor."""
    return _tones.adjust_contrast(image, _between(draw, lower, upper))


def _saturation(draw: Draw, image: Any, lower: Any, upper: Any) -> Tensor:
    """Apply `adjust_saturation` with one random factor."""
    return _tones.adjust_saturation(image, _between(draw, lower, upper))


def _jpeg_quality(draw: Draw, image: Any, min_jpeg_quality: Any, max_jpeg_quality: Any) -> Tensor:
    """Apply `adjust_jpeg_quality` with one random quality."""
    quality = _between(draw, min_jpeg_quality, max_jpeg_quality, "int32")
    return _files.adjust_jpeg_quality(image, quality)


random_brightness, stateless_random_brightness = _both(_brightness)
random_contrast, stateless_random_contrast = _both(_contrast)
random_crop, stateless_random_crop = _both(_crop)
random_flip_left_right, stateless_random_flip_left_right = _both(_flip_left_right)
random_flip_up_down, stateless_random_flip_up_down = _both(_flip_up_down)
random_hue, stateless_random_hue = _both(_hue)
random_jpeg_quality, stateless_random_jpeg_quality = _both(_jpeg_quality)
random_saturation, stateless_random_saturation = _both(_saturation)
