"""Decoding and encoding images. As in TensorFlow, the contents decide which format is read."""

from collections.abc import Callable
from typing import Any

import numpy as np

from highlevel.compat.tf._front import op
from highlevel.media import image_codecs, tones
from highlevel.media.origins import contents_of
from lowlevel import Tensor, dtypes, ops
from lowlevel.ops.arguments import require_one_of
from lowlevel.ops.host import call_host

_DCT_METHODS = ("", "INTEGER_FAST", "INTEGER_ACCURATE")  # A hint: the accurate one is always used.


def _decoded(contents: Any, channels: Any, dtype: Any, rank: int | None = 3, ratio: int = 1) -> Any:
    require_one_of("channels", channels := int(channels or 0), (0, 1, 3, 4))
    require_one_of("dtype", dtype := dtypes.standardize(dtype), ("uint8", "uint16", "float32"))

    def decode(data: np.ndarray) -> list[np.ndarray]:
        pixels = image_codecs.decode(contents_of(data), channels, None, rank != 3, ratio)
        pixels = pixels[None] if pixels.ndim < (rank or 0) else pixels
        return [image_codecs.with_depth(pixels, dtype)]

    shape = rank and (*[None] * (rank - 1), channels or None)
    return call_host(decode, [contents], [(shape, dtype)], pure=True)[0]


@op
def decode_image(
    contents: Any, channels: Any = None, dtype: Any = "uint8", expand_animations: bool = True
) -> Tensor:
    """Decode a JPEG, PNG, GIF, BMP or WebP file's bytes to `(height, width, channels)`.

    With `expand_animations`, a GIF has one more axis, first, for its frames.
    """
    if dtypes.standardize(dtype) not in ("uint8", "uint16", "float32"):
        return tones.convert(decode_image(contents, channels, "uint16", expand_animations), dtype)
    return _decoded(contents, channels, dtype, None if expand_animations else 3)


@op
def decode_jpeg(
    contents: Any, channels: int = 0, ratio: int = 1, *, dct_method: str = ""
) -> Tensor:
    """Decode to `uint8`, `ratio` times smaller. With 0 `channels`, it has the file's own."""
    require_one_of("ratio", ratio, (1, 2, 4, 8))
    require_one_of("dct_method", dct_method, _DCT_METHODS)
    return _decoded(contents, channels, "uint8", ratio=ratio)


@op
def decode_png(contents: Any, channels: int = 0, dtype: Any = "uint8") -> Tensor:
    """Decode to `(height, width, channels)`. With 0 `channels`, it has the file's own."""
    return _decoded(contents, channels, dtype)


@op
def decode_bmp(contents: Any, channels: int = 0) -> Tensor:
    """Decode to `(height, width, channels)`. With 0 `channels`, it has the file's own."""
    return _decoded(contents, channels, "uint8")


@op
def decode_gif(contents: Any) -> Tensor:
    """Decode to `(frames, height, width, 3)`."""
    return _decoded(contents, 3, "uint8", rank=4)


@op
def is_jpeg(contents: Any) -> Tensor:
    """Return whether the bytes begin as those of a JPEG file do."""
    begins = lambda data: [contents_of(data).startswith(b"\xff\xd8\xff")]
    return call_host(begins, [contents], [((), "bool")], pure=True)[0]


def _encoded(encode: Callable[[np.ndarray], bytes], image: Any, *kinds: str) -> Tensor:
    """Encode an image, or each of a batch."""
    image = ops.convert_to_tensor(image, "uint8" if isinstance(image, list) else None)
    if image.dtype not in kinds or image.ndim < 3:
        raise ValueError(
            f"Expected {' or '.join(kinds)} of shape (height, width, channels), but got "
            f"{image._spec}. See `tf.image.convert_image_dtype`."
        )

    def encode_each(x: np.ndarray) -> list[np.ndarray]:
        files = [encode(x[index]) for index in np.ndindex(x.shape[:-3])]
        return [np.array(files, object).reshape(x.shape[:-3])]

    return call_host(encode_each, [image], [(image._spec.shape[:-3], "string")], pure=True)[0]


@op
def encode_png(image: Any, compression: int = -1) -> Tensor:
    """Return the bytes of a PNG file. `compression` is from 0 to 9. Only grey can have 16 bits."""
    require_one_of("compression", compression, range(-1, 10))
    kinds = ("uint8", "uint16") if ops.shape(image)[-1:] == (1,) else ("uint8",)
    encode = lambda x: image_codecs.encode(x, "PNG", compress_level=compression)
    return _encoded(encode, image, *kinds)


@op
def encode_jpeg(
    image: Any,
    format: str = "",
    quality: int = 95,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    density_unit: str = "in",
    x_density: int = 300,
    y_density: int = 300,
) -> Tensor:
    """Return the bytes of a JPEG file, for 1 or 3 channels. `quality` is from 0 to 100."""
    require_one_of("format", format, allowed := {"": (1, 3), "grayscale": (1,), "rgb": (3,)})
    require_one_of("density_unit", density_unit, per_inch := {"in": 1, "cm": 2.54})
    dpi = [round(density * per_inch[density_unit]) for density in (x_density, y_density)]
    options = {"progressive": progressive, "optimize": optimize_size, "dpi": dpi}

    def encode(x: np.ndarray) -> bytes:
        require_one_of("channels", x.shape[-1], allowed[format])
        return image_codecs.encode_jpeg(x, int(quality), chroma_downsampling, **options)

    return _encoded(encode, image, "uint8")


@op
def adjust_jpeg_quality(image: Any, jpeg_quality: Any, dct_method: str = "") -> Tensor:
    """Return the image as it looks after it is saved as a JPEG of this quality, from 0 to 100."""
    require_one_of("dct_method", dct_method, _DCT_METHODS)
    resave = lambda x, quality: [image_codecs.decode(image_codecs.encode_jpeg(x, int(quality)))]
    x = tones.convert(image, "uint8", saturate=True)
    (result,) = call_host(resave, [x, jpeg_quality], [(x._spec.shape, "uint8")], pure=True)
    return tones.convert(result, ops.dtype(image), saturate=True)
