"""The changes that `ImageDataGenerator` makes to one image, a NumPy array.

As in Keras, these functions expect the channels first unless their axes say otherwise, and the
random ones draw from `np.random`.
"""

from typing import Any

import numpy as np

from highlevel.media.pictures import array_to_img, img_to_array


def apply_affine_transform(
    x: np.ndarray,
    theta: float = 0,
    tx: float = 0,
    ty: float = 0,
    shear: float = 0,
    zx: float = 1,
    zy: float = 1,
    row_axis: int = 1,
    col_axis: int = 2,
    channel_axis: int = 0,
    fill_mode: str = "nearest",
    cval: float = 0.0,
    order: int = 1,
) -> np.ndarray:
    """Rotate, shift, shear and zoom an image.

    Args:
        theta, shear: Angles in degrees.
        tx, ty: How many pixels it moves left and up.
        zx, zy: How many times more of the width and the height is shown.
        fill_mode: Beyond the edges: `"nearest"`, `"reflect"`, `"wrap"`, or `"constant"` for `cval`.
        order: 0 copies the nearest pixel, 1 blends linearly, and up to 5 fits a spline.
    """
    from scipy import ndimage

    if x.ndim != 3 or sorted(axes := (channel_axis, row_axis, col_axis)) != [0, 1, 2]:
        raise ValueError(
            "Expected an image with 3 axes, and 0, 1 and 2 in some order as `row_axis`, `col_axis` "
            f"and `channel_axis`, but got {x.shape} and {row_axis}, {col_axis}, {channel_axis}."
        )
    if (theta, tx, ty, shear, zx, zy) == (0, 0, 0, 0, 1, 1):
        return x
    turn, slant = np.radians([theta, shear])
    rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    linear = rotation @ [[zx, -np.sin(slant) * zy], [0, np.cos(slant) * zy]]
    # These act on (x, y). Keras takes (height, width) / 2 for the pivot all the same.
    pivot = np.array([x.shape[axis] for axis in axes[1:]]) / 2 - 0.5
    offset = pivot + rotation @ [tx, ty] - linear @ pivot
    if row_axis < col_axis:
        linear, offset = linear[::-1, ::-1], offset[::-1]
    warp = lambda plane: ndimage.affine_transform(
        plane, linear, offset, order=order, mode=fill_mode, cval=cval
    )
    return np.stack([warp(plane) for plane in np.moveaxis(x, channel_axis, 0)], channel_axis)


def apply_channel_shift(x: np.ndarray, intensity: float, channel_axis: int = 0) -> np.ndarray:
    """Add `intensity`, but stay within the image's range. All channels change alike."""
    np.lib.array_utils.normalize_axis_index(channel_axis, x.ndim)
    return np.clip(x + intensity, x.min(), x.max())


def apply_brightness_shift(x: np.ndarray, brightness: float, scale: bool = True) -> np.ndarray:
    """Multiply whole values from 0 to 255 by `brightness`. `scale` is as for `array_to_img`."""
    low, high = x.min(), x.max()
    is_outside = low < 0 or high > 255
    image = array_to_img(x, scale=scale or is_outside)
    from PIL import ImageEnhance

    result = img_to_array(ImageEnhance.Brightness(image).enhance(brightness))
    return result / 255 * (high - low) + low if is_outside and not scale else result


def around_zero(limit: float) -> float:
    return np.random.uniform(-limit, limit)


def as_pair(value: Any, name: str) -> Any:
    if np.shape(value) != (2,):
        raise ValueError(f"`{name}` must be a pair of numbers, but got {value!r}.")
    return value


def _warped(x: np.ndarray, how: dict[str, Any], *settings: Any) -> np.ndarray:
    names = ("row_axis", "col_axis", "channel_axis", "fill_mode", "cval", "order")
    return apply_affine_transform(x, **how, **dict(zip(names, settings)))


# fmt: off
def random_rotation(
    x: np.ndarray, rg: float, row_axis: int = 1, col_axis: int = 2, channel_axis: int = 0,
    fill_mode: str = "nearest", cval: float = 0.0, interpolation_order: int = 1,
) -> np.ndarray:
    """Turn by up to `rg` degrees either way. See `apply_affine_transform`."""
    how = {"theta": around_zero(rg)}
    return _warped(x, how, row_axis, col_axis, channel_axis, fill_mode, cval, interpolation_order)


def random_shift(
    x: np.ndarray, wrg: float, hrg: float, row_axis: int = 1, col_axis: int = 2,
    channel_axis: int = 0, fill_mode: str = "nearest", cval: float = 0.0,
    interpolation_order: int = 1,
) -> np.ndarray:
    """Move by up to these shares of the width and the height. See `apply_affine_transform`."""
    how = {"tx": around_zero(hrg) * x.shape[row_axis], "ty": around_zero(wrg) * x.shape[col_axis]}
    return _warped(x, how, row_axis, col_axis, channel_axis, fill_mode, cval, interpolation_order)


def random_shear(
    x: np.ndarray, intensity: float, row_axis: int = 1, col_axis: int = 2, channel_axis: int = 0,
    fill_mode: str = "nearest", cval: float = 0.0, interpolation_order: int = 1,
) -> np.ndarray:
    """Slant by up to `intensity` degrees either way. See `apply_affine_transform`."""
    how = {"shear": around_zero(intensity)}
    return _warped(x, how, row_axis, col_axis, channel_axis, fill_mode, cval, interpolation_order)


def random_zoom(
    x: np.ndarray, zoom_range: Any, row_axis: int = 1, col_axis: int = 2, channel_axis: int = 0,
    fill_mode: str = "nearest", cval: float = 0.0, interpolation_order: int = 1,
) -> np.ndarray:
    """Zoom each way by a factor between the two of `zoom_range`. See `apply_affine_transform`."""
    how = zooms(as_pair(zoom_range, "zoom_range"))
    return _warped(x, how, row_axis, col_axis, channel_axis, fill_mode, cval, interpolation_order)
# fmt: on


def zooms(limits: Any) -> dict[str, Any]:
    low, high = limits
    return dict(zip(("zx", "zy"), (1, 1) if low == high == 1 else np.random.uniform(low, high, 2)))


def random_channel_shift(
    x: np.ndarray, intensity_range: float, channel_axis: int = 0
) -> np.ndarray:
    """Add up to `intensity_range`, or take it away. See `apply_channel_shift`."""
    return apply_channel_shift(x, around_zero(intensity_range), channel_axis)


def random_brightness(x: np.ndarray, brightness_range: Any, scale: bool = True) -> np.ndarray:
    """Multiply by a factor between the two of `brightness_range`. See `apply_brightness_shift`."""
    factor = np.random.uniform(*as_pair(brightness_range, "brightness_range"))
    return apply_brightness_shift(x, factor, scale)
