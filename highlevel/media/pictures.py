"""One image at a time: as a file, as Pillow's image, and as an array."""

import io
import os
from typing import Any

import numpy as np

from highlevel import config
from highlevel.files import atomic_write
from highlevel.media import image_codecs
from highlevel.warn import warn_once
from lowlevel.ops.arguments import require_one_of
from lowlevel.ops.image import resize

CHANNELS = {"grayscale": 1, "rgb": 3, "rgba": 4}
INTERPOLATIONS = ("nearest", "bilinear", "bicubic", "hamming", "box", "lanczos")
_FORMATS = (*image_codecs.FORMATS, "PPM", "TIFF")


def layout(data_format: str | None) -> str:
    """Return `data_format`, or the default one for None."""
    name = str(data_format or config.image_data_format()).lower()
    require_one_of("data_format", name, ("channels_last", "channels_first"))
    return name


def load_img(
    path: Any,
    color_mode: str = "rgb",
    target_size: Any = None,
    interpolation: str = "nearest",
    keep_aspect_ratio: bool = False,
) -> Any:
    """Read a JPEG, PNG, GIF, BMP, WebP, PPM or TIFF file as Pillow's image. See `img_to_array`.

    Args:
        path: The file's name, or its contents in an `io.BytesIO`.
        color_mode: `"rgb"`, `"rgba"` or `"grayscale"`, whatever the file has.
        target_size: The `(height, width)` to resize to.
        interpolation: `"nearest"`, `"bilinear"`, `"bicubic"`, `"hamming"`, `"box"` or `"lanczos"`.
        keep_aspect_ratio: Avoid distortion by using only the middle of the image.
    """
    require_one_of("color_mode", color_mode, CHANNELS)
    require_one_of("interpolation", interpolation, INTERPOLATIONS)
    image = _loaded(path, color_mode)
    if target_size is None or image.size == (size := (target_size[1], target_size[0])):
        return image
    part = None
    if keep_aspect_ratio:
        width = min(image.height * size[0] // size[1], image.width)
        height = min(image.width * size[1] // size[0], image.height)
        left, top = (image.width - width) // 2, (image.height - height) // 2
        part = (left, top, left + width, top + height)
    return image.resize(size, image_codecs.pillow().Resampling[interpolation.upper()], part)


def _loaded(path: Any, color_mode: str) -> Any:
    if isinstance(path, io.BytesIO):
        contents, name = path.getvalue(), None
    elif isinstance(path, str | bytes | os.PathLike):
        with open(path, "rb") as file:
            contents, name = file.read(), os.fsdecode(path)
    else:
        raise TypeError(f"`path` is a file's name or an `io.BytesIO`, not {type(path).__name__}.")
    mode = "L" if color_mode == "grayscale" else color_mode.upper()
    try:
        with image_codecs.opened(contents, name, _FORMATS) as image:
            image.load()
    except ValueError as error:  # Scripts that weed out bad files catch Pillow's error.
        raise image_codecs.pillow().UnidentifiedImageError(str(error)) from error.__cause__
    if image.mode == mode or (mode == "L" and image.mode.startswith("I")):
        return image
    if image.mode.startswith("I;16"):  # Pillow would turn all but the darkest greys white.
        image = image_codecs.pillow().fromarray((np.asarray(image) >> 8).astype("uint8"))
    return image_codecs.in_mode(image, mode)


def img_to_array(img: Any, data_format: str | None = None, dtype: Any = None) -> np.ndarray:
    """Return Pillow's image as an array of floats, `(height, width, channels)`.

    >>> picture = highlevel.utils.array_to_img(np.array([[[0.0], [0.5]]]))
    >>> highlevel.utils.img_to_array(picture)
    array([[[  0.],
            [255.]]], dtype=float32)
    """
    x = np.asarray(img, dtype or config.floatx())
    if x.ndim not in (2, 3):
        raise ValueError(f"An image has 2 or 3 axes, but got shape {x.shape}.")
    x = np.atleast_3d(x) if x.flags.writeable else np.atleast_3d(x).copy()
    return x.transpose(2, 0, 1) if layout(data_format) == "channels_first" else x


def array_to_img(
    x: Any, data_format: str | None = None, scale: bool = True, dtype: Any = None
) -> Any:
    """Return an array with 1, 3 or 4 channels as Pillow's image, which a notebook shows.

    With `scale`, the values are first stretched so that the least is 0 and the greatest 255.
    """
    x = np.asarray(x, dtype or config.floatx())
    pixels = np.moveaxis(x, 0, -1) if x.ndim and layout(data_format) == "channels_first" else x
    if x.ndim != 3 or pixels.shape[2] not in CHANNELS.values():
        raise ValueError(
            f"Expected one image, with 3 axes and 1, 3 or 4 channels, but got shape {x.shape}. "
            "Take one from a batch with `x[0]`, or add a grey channel with `x[..., None]`."
        )
    if scale:
        pixels = pixels - pixels.min()
        pixels = pixels / (pixels.max() or 1) * 255
    is_deep = pixels.shape[2] == 1 and pixels.max() > 255
    return image_codecs.to_image(pixels.astype("int32" if is_deep else "uint8"))


def save_img(
    path: Any,
    x: Any,
    data_format: str | None = None,
    file_format: str | None = None,
    scale: bool = True,
    **kwargs: Any,
) -> None:
    """Write an array as an image file. If that fails, an older file of the name stays as it was.

    Args:
        path: A name, whose suffix gives the format, or an open file.
        x, data_format, scale: As for `array_to_img`.
        file_format: Such as `"png"` or `"jpeg"`, in place of the suffix.
        kwargs: Options of Pillow's `save`, such as `quality`.
    """
    image, is_open = array_to_img(x, data_format, scale), hasattr(path, "write")
    name = str(getattr(path, "name", "")) if is_open else os.fsdecode(path)
    suffix = f".{file_format}" if file_format else os.path.splitext(name)[1]
    format = image_codecs.pillow().registered_extensions().get(suffix.lower())
    if format is None:
        raise ValueError(
            f"No image format has the suffix {suffix!r}. End the name in '.png' or '.jpg', or "
            "give such a `file_format`."
        )
    if format == "JPEG" and image.mode == "RGBA":
        warn_once("A JPEG file has no opacity, so the fourth channel is left out.")
        image = image.convert("RGB")
    if is_open:
        return image.save(path, format, **kwargs)
    with atomic_write(name) as file:
        image.save(file, format, **kwargs)


def smart_resize(
    x: Any, size: Any, interpolation: str = "bilinear", data_format: str = "channels_last"
) -> Any:
    """Resize to `(height, width)` without distortion, by using only the middle of the images.

    >>> highlevel.preprocessing.image.smart_resize(np.ones((4, 9, 3)), (2, 2)).shape
    (2, 2, 3)
    """
    result = resize(x, size, interpolation, crop_to_aspect_ratio=True, data_format=data_format)
    return np.array(result) if isinstance(x, np.ndarray) else result
