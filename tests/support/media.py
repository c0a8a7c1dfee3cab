"""Small image and sound files, made on the spot."""

import io

import numpy as np
from PIL import Image

from highlevel.media import audio_codecs


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, dtype="uint8")


def encoded(image, format, **options):
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def write(path, contents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents)
    return path


def tone(length=800, channels=1, rate=8000):
    """A WAV file of 440 Hz in the first channel, 880 Hz in the second, and so on."""
    phases = np.outer(np.arange(length) / rate, np.arange(1, channels + 1)) * 2 * np.pi * 440
    return audio_codecs.encode_wav(0.5 * np.sin(phases), rate)


def kinds_of_image():
    """The files of one picture, in each way of storing its colours."""
    colour, clear = Image.fromarray(noise(24, 20, 3)), Image.fromarray(noise(24, 20, 4))
    return {
        "colour.png": encoded(colour, "PNG"),
        "clear.png": encoded(clear, "PNG"),
        "grey.png": encoded(colour.convert("L"), "PNG"),
        "clear_grey.png": encoded(clear.convert("LA"), "PNG"),
        "palette.png": encoded(colour.convert("P"), "PNG"),
        "clear_palette.png": encoded(colour.convert("P"), "PNG", transparency=bytes(range(200))),
        "bits.png": encoded(colour.convert("1"), "PNG"),
        "deep.png": encoded(noise(24, 20).astype("uint16") * 251, "PNG"),
        "colour.jpg": encoded(colour, "JPEG"),
        "grey.JPG": encoded(colour.convert("L"), "JPEG"),
        "cmyk.jpeg": encoded(colour.convert("CMYK"), "JPEG"),
        "moving.gif": encoded(colour, "GIF", save_all=True, append_images=[colour.rotate(180)]),
        "colour.bmp": encoded(colour, "BMP"),
        "webp_in_disguise.jpg": encoded(colour, "WEBP", lossless=True),
    }


def pets(folder):
    """Fill a folder with 12 PNG images in 3 classes, each of a size of its own."""
    names = ["dog/2", "dog/10", "dog/a/1", "dog/a-b/1", "dog/a/z/0", "cat/z", "cat/y", "cat/x"]
    for i, name in enumerate(names + [f"Emu/{n}" for n in range(4)]):
        write(folder / f"{name}.png", encoded(noise(9 + 2 * i, 30 - i, 3, seed=i), "PNG"))
    return folder
