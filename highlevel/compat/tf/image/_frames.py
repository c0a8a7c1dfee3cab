"""Resizing, cropping, padding and turning: one image, or a batch."""

import operator
from typing import Any

from highlevel.compat.tf._front import op
from highlevel.media import boxes as on_boxes
from highlevel.media import resizing
from highlevel.media.resizing import size_of
from lowlevel import Tensor, context, ops
from lowlevel.ops import image as on_images
from lowlevel.shapes import as_shape, known


class ResizeMethod:
    """The names that `resize` takes as its `method`."""

    BILINEAR, NEAREST_NEIGHBOR, BICUBIC, AREA = "bilinear", "nearest", "bicubic", "area"
    LANCZOS3, LANCZOS5, GAUSSIAN = "lanczos3", "lanczos5", "gaussian"
    MITCHELLCUBIC = "mitchellcubic"


def _images(value: Any) -> Tensor:
    size_of(images := ops.convert_to_tensor(value))
    return images


@op
def resize(
    images: Any,
    size: Any,
    method: str = "bilinear",
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
) -> Tensor:
    """Stretch or shrink to `(height, width)`. The result is float32, unless by `"nearest"`.

    With `preserve_aspect_ratio`, it is the largest undistorted image that fits in `size`.

    >>> from highlevel.compat import tf
    >>> tf.image.resize([[[0], [8]]], (1, 4))[0, :, 0].numpy()
    array([0., 2., 6., 8.], dtype=float32)
    """
    images = _images(images)
    size = resizing.fitting(size_of(images), as_shape(size)) if preserve_aspect_ratio else size
    return resizing.resize(images, size, method, antialias)


@op
def resize_with_pad(
    image: Any,
    target_height: Any,
    target_width: Any,
    method: str = "bilinear",
    antialias: bool = False,
) -> Tensor:
    """Resize without distortion, and fill the rest with zeros."""
    return resizing.resize_with_pad(image, (target_height, target_width), method, antialias)


@op
def resize_with_crop_or_pad(image: Any, target_height: Any, target_width: Any) -> Tensor:
    """Reach a size by cutting off borders or adding zeros, evenly on both sides."""
    x, size = _images(image), as_shape((target_height, target_width))
    if not known(*size_of(x), *size) or 0 in size:
        return resizing.resize(x, size, "nearest")  # It has the same shape, or the same complaint.
    kept = list(map(min, size_of(x), size))
    margins = lambda outer: [(whole - part) // 2 for whole, part in zip(outer, kept)]
    x = crop_to_bounding_box(x, *margins(size_of(x)), *kept)
    return pad_to_bounding_box(x, *margins(size), *size)


@op
def crop_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    """Return the part of this size whose top left corner is at the offsets."""
    x, size = _images(image), as_shape((target_height, target_width))
    batch, channels = x._spec.shape[:-3], x._spec.shape[-1]
    return ops.slice(
        x, [*[0] * len(batch), offset_height, offset_width, 0], (*batch, *size, channels)
    )


@op
def pad_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    """Put the image at the offsets, on zeros of this size."""
    top, left, *size = as_shape((offset_height, offset_width, target_height, target_width))
    return on_images.pad_images(_images(image), top, left, None, None, *size)


@op
def central_crop(image: Any, central_fraction: float) -> Tensor:
    """Keep this share of the height and of the width, in the middle."""
    x, share = _images(image), float(central_fraction)
    if not 0 < share <= 1:
        raise ValueError(f"`central_fraction` is above 0 and at most 1, but got {share}.")
    top, left = (int((n - n * share) / 2) if known(n) else n for n in size_of(x))
    return on_images.crop_images(x, top, left, top, left)


@op
def flip_left_right(image: Any) -> Tensor:
    """Mirror along the width."""
    return ops.flip(_images(image), -2)


@op
def flip_up_down(image: Any) -> Tensor:
    """Mirror along the height."""
    return ops.flip(_images(image), -3)


@op
def transpose(image: Any) -> Tensor:
    """Swap the height and the width."""
    return ops.swapaxes(_images(image), -3, -2)


@op
def rot90(image: Any, k: Any = 1) -> Tensor:
    """Turn anticlockwise by `k` quarters."""
    x = _images(image)
    if not (context.current.trace and ops.is_tensor(k) and operator.eq(*size_of(x))):
        return ops.rot90(x, operator.index(k), (-3, -2))
    # A square keeps its shape, so the choice can be made when the compiled code runs.
    return ops.select([k % 4 == i for i in range(4)], [ops.rot90(x, i, (-3, -2)) for i in range(4)])


@op
def extract_patches(images: Any, sizes: Any, strides: Any, rates: Any, padding: str) -> Tensor:
    """Return each patch as one pixel with all its channels. Lists are `[1, rows, columns, 1]`."""
    window = [as_shape(numbers) for numbers in (sizes, strides, rates)]
    if any(len(numbers) != 4 or numbers[::3] != (1, 1) for numbers in window):
        raise ValueError(
            f"`sizes`, `strides` and `rates` are each [1, rows, columns, 1], but got {window}."
        )
    size, step, rate = (numbers[1:3] for numbers in window)
    return on_images.extract_patches(images, size, step, rate, padding.lower())


crop_and_resize = op(on_boxes.crop_and_resize)
draw_bounding_boxes = op(on_boxes.draw_bounding_boxes)
non_max_suppression = op(on_boxes.non_max_suppression)
