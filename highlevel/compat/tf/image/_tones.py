"""Changing and comparing the values of pixels. Integers are treated as floats from 0 to 1."""

from typing import Any

import numpy as np

from highlevel.compat.tf._front import op
from highlevel.media import tones
from highlevel.media.resizing import size_of
from lowlevel import Tensor, ops
from lowlevel.ops import image as on_images

_IMAGE_AXES = (-3, -2, -1)
_YUV = np.array(
    [
        [0.299, -0.14714119, 0.61497538],
        [0.587, -0.28886916, -0.51496512],
        [0.114, 0.43601035, -0.10001026],
    ]
)


@op
def convert_image_dtype(image: Any, dtype: Any, saturate: bool = False) -> Tensor:
    """Change the type and keep the look: `uint8`'s 255 is the float 1. `saturate` clips."""
    return tones.convert(image, dtype, saturate)


@op
def adjust_brightness(image: Any, delta: Any) -> Tensor:
    """Add `delta` to every pixel."""
    return tones.in_floats(lambda x: x + ops.cast(delta, x.dtype), image)


@op
def adjust_contrast(images: Any, contrast_factor: Any) -> Tensor:
    """Multiply each pixel's distance from its channel's mean by `contrast_factor`."""

    def spread(x: Tensor) -> Tensor:
        mean = ops.mean(x, (-3, -2), keepdims=True)
        return (x - mean) * ops.cast(contrast_factor, x.dtype) + mean

    return tones.in_floats(spread, images)


@op
def adjust_gamma(image: Any, gamma: Any = 1, gain: Any = 1) -> Tensor:
    """Return `gain * image ** gamma`, which is darker for a `gamma` above 1."""
    if not ops.is_tensor(gamma) and gamma < 0:
        raise ValueError(f"`gamma` cannot be negative, but got {gamma}.")
    return tones.in_floats(lambda x: gain * x**gamma, image)


@op
def adjust_hue(image: Any, delta: Any) -> Tensor:
    """Turn every colour by `delta`, from -1 to 1, of the colour wheel."""

    def turn(x: Tensor) -> Tensor:
        grey = ops.min(x, -1, keepdims=True)  # Without it, negative pixels have a hue too.
        return grey + tones.in_hsv(lambda h, s, v: [(h + delta) % 1, s, v], x - grey)

    return tones.in_floats(turn, image)


@op
def adjust_saturation(image: Any, saturation_factor: Any) -> Tensor:
    """Multiply how far every colour is from grey by `saturation_factor`."""
    return tones.in_hsv(lambda h, s, v: [h, ops.clip(s * saturation_factor, 0, 1), v], image)


@op
def per_image_standardization(image: Any) -> Tensor:
    """Give each image a mean of 0 and a deviation of 1. A flat image becomes all zeros."""
    x = ops.cast(image, "float32")
    least = ops.rsqrt(ops.prod(ops.cast(x._spec.shape[-3:], "float32")))
    deviation = ops.maximum(ops.std(x, _IMAGE_AXES, keepdims=True), least)
    return (x - ops.mean(x, _IMAGE_AXES, keepdims=True)) / deviation


@op
def rgb_to_grayscale(images: Any) -> Tensor:
    """Return one channel with the brightness that the eye sees."""
    return tones.in_floats(lambda x: tones.on_colours(on_images.rgb_to_grayscale, x), images)


@op
def grayscale_to_rgb(images: Any) -> Tensor:
    """Repeat the one channel three times."""
    x = ops.convert_to_tensor(images)
    if x.shape[-1:] not in [(1,), (None,)]:
        raise ValueError(f"A grey image's last axis has size 1, but got shape {x.shape}.")
    return ops.broadcast_to(x, (*x._spec.shape[:-1], 3))


@op
def rgb_to_hsv(images: Any) -> Tensor:
    """Convert red, green and blue to hue, saturation and value, all from 0 to 1."""
    return tones.on_colours(on_images.rgb_to_hsv, images)


@op
def hsv_to_rgb(images: Any) -> Tensor:
    """Undo `rgb_to_hsv`."""
    return tones.on_colours(on_images.hsv_to_rgb, images)


@op
def rgb_to_yuv(images: Any) -> Tensor:
    """Convert floats to a brightness and two differences of colour."""
    return ops.tensordot(images, ops.cast(_YUV, ops.dtype(images)), 1)


@op
def yuv_to_rgb(images: Any) -> Tensor:
    """Undo `rgb_to_yuv`."""
    return ops.tensordot(images, ops.cast(np.linalg.inv(_YUV), ops.dtype(images)), 1)


def _comparable(a: Any, b: Any, max_val: Any) -> list[Tensor]:
    return [tones.convert(x, "float32") for x in (a, b, ops.cast(max_val, ops.dtype(a)))]


@op
def psnr(a: Any, b: Any, max_val: Any) -> Tensor:
    """Return each pair's peak signal-to-noise ratio in dB, which is higher the closer they are."""
    a, b, peak = _comparable(a, b, max_val)
    return 20 * ops.log10(peak) - 10 * ops.log10(ops.mean(ops.square(a - b), _IMAGE_AXES))


@op
def ssim(
    img1: Any,
    img2: Any,
    max_val: Any,
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
) -> Tensor:
    """Return each pair's structural similarity, which is 1 for equal images."""
    a, b, peak = _comparable(img1, img2, max_val)
    return on_images.ssim(a, b, peak, filter_size, filter_sigma, k1, k2)  # type: ignore[arg-type]


@op
def total_variation(images: Any) -> Tensor:
    """Return each image's sum of the differences between neighbours, a measure of its noise."""
    size_of(x := ops.convert_to_tensor(images))
    down, across = (ops.sum(abs(ops.diff(x, axis=axis)), _IMAGE_AXES) for axis in (-3, -2))
    return ops.cast(down + across, x.dtype)


@op
def image_gradients(image: Any) -> tuple[Tensor, Tensor]:
    """Return each pixel's difference to the next one down, and to the right. The last are 0."""
    size_of(x := ops.convert_to_tensor(image))
    down, across = ops.diff(x, axis=-3), ops.diff(x, axis=-2)
    return on_images.pad_images(down, 0, 0, 1, 0), on_images.pad_images(across, 0, 0, 0, 1)


@op
def sobel_edges(image: Any) -> Tensor:
    """Return how steeply each channel rises downwards and to the right, along a new last axis."""
    return on_images.sobel_edges(image)
