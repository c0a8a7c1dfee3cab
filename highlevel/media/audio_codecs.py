"""Between the bytes of a sound file and its samples: WAV itself, and the rest through ffmpeg."""

import io
import os
import shutil
import struct
import subprocess
import wave

import numpy as np

from highlevel.media import origins

# The formats that ffmpeg may read. Playlists and scripts, which name other files, are not here.
_DEMUXERS = "aac,aiff,flac,matroska,mov,mp3,ogg,wav"
SUFFIXES = (".aac", ".aif", ".aiff", ".flac", ".m4a", ".mp3", ".oga", ".ogg", ".opus", ".wav")
MAX_SAMPLES = 2**28  # From one compressed file, over all channels: 1 GiB of float32.
_INTEGERS, _FLOATS, _EXTENSIBLE = 1, 3, 0xFFFE

Sound = tuple[np.ndarray, int]  # Float32 `(samples, channels)` from -1 to 1, and samples a second.


def decode_wav(contents: bytes, path: str | None = None) -> Sound:
    """Read a WAV file of 8, 16, 24 or 32-bit integers, or of floats."""
    try:
        return _parse(memoryview(contents))
    except (ValueError, struct.error) as error:
        reason = error if isinstance(error, ValueError) else "its header is cut short"
        raise ValueError(
            f"Cannot decode {origins.describe(contents, path)}: {reason}. Replace or remove it."
        ) from None


def _parse(contents: memoryview) -> Sound:
    if contents[:4] != b"RIFF" or contents[8:12] != b"WAVE":
        raise ValueError("it is not a WAV file")
    header, at = memoryview(b""), 12
    while True:
        name, size = struct.unpack_from("<4sI", contents, at)
        chunk, at = contents[at + 8 : at + 8 + size], at + 8 + size + size % 2
        if name == b"data":
            break
        header = chunk if name == b"fmt " else header
    if len(chunk) < size < 2**32 - 1:  # The largest size is for "to the end", as in a pipe.
        raise ValueError(f"it ends after {len(chunk)} of its {size} bytes of sound")
    kind, channels, rate, _, _, bits = struct.unpack_from("<HHIIHH", header)
    kind = struct.unpack_from("<H", header, 24)[0] if kind == _EXTENSIBLE else kind
    if bits not in {_INTEGERS: (8, 16, 24, 32), _FLOATS: (32, 64)}.get(kind, ()):
        raise ValueError(f"its samples are compressed (format {kind}, {bits} bits)")
    if not channels or not 0 < rate < 2**31:
        raise ValueError(f"it claims {channels} channels and {rate} samples a second")
    whole = chunk[: len(chunk) - len(chunk) % (channels * bits // 8)]
    return _samples(whole, kind, bits // 8).reshape(-1, channels), rate


def _samples(data: memoryview, kind: int, width: int) -> np.ndarray:
    if kind == _FLOATS:
        return np.frombuffer(data, f"<f{width}").astype("float32")
    if width == 1:  # Only these have no sign.
        return np.frombuffer(data, "uint8").astype("float32") / 128 - 1
    if width == 3:
        padded = np.pad(np.frombuffer(data, "uint8").reshape(-1, 3), [(0, 0), (1, 0)])
        data, width = memoryview(padded.tobytes()), 4
    return np.frombuffer(data, f"<i{width}").astype("float32") / 2.0 ** (8 * width - 1)


def encode_wav(samples: np.ndarray, rate: int) -> bytes:
    """Return a WAV file of 16-bit integers. What is outside -1 to 1 is clipped."""
    if samples.ndim != 2 or not samples.shape[1] or rate < 1:
        raise ValueError(
            "Sound has the shape (samples, channels) and a positive rate, but got "
            f"{samples.shape} and {rate}."
        )
    scaled = np.nan_to_num(samples.astype("float64")).clip(-1, 1) * 32768
    rounded = np.trunc(scaled + np.copysign(0.5, scaled)).clip(max=32767)
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((samples.shape[1], 2, rate, 0, "NONE", ""))
        writer.writeframes(rounded.astype("int16").tobytes())
    return file.getvalue()


def read(path: str) -> Sound:
    """Read a sound file of any format, whatever its suffix says."""
    with open(path, "rb") as file:
        contents = file.read()
    try:
        return decode_wav(contents, path)
    except ValueError as error:
        is_wav = contents.startswith(b"RIFF")
        if is_wav and "its samples are compressed" not in str(error):
            raise
        if not (program := shutil.which("ffmpeg")):
            raise ValueError(f"{error} Or, for other formats, put ffmpeg on the path.") from None
    return decode_wav(_converted(program, path), path)


def _converted(program: str, path: str) -> bytes:
    """Return any sound file as WAV."""
    # With `file:`, no name is taken for an option or an address.
    source = ["-protocol_whitelist", "file", "-format_whitelist", _DEMUXERS]
    source += ["-i", f"file:{os.path.abspath(path)}", "-map", "0:a:0"]
    target = ["-fs", str(4 * MAX_SAMPLES), "-f", "wav", "-c:a", "pcm_f32le", "pipe:1"]
    command = [program, "-nostdin", "-xerror", "-loglevel", "error", *source, *target]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        complaint = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise ValueError(
            f"Cannot decode the file '{path}': ffmpeg says \"{complaint}\". Replace or remove it."
        )
    if len(done.stdout) >= 4 * MAX_SAMPLES:
        raise ValueError(f"The file '{path}' has over {MAX_SAMPLES:,} samples. Cut it into parts.")
    return done.stdout


def fitted(samples: np.ndarray, length: int | None, channels: int | None = None) -> np.ndarray:
    """Cut `samples` to this shape, or fill it up: with silence, and with the last channel."""
    if channels is not None:
        samples = samples[:, np.arange(channels).clip(max=samples.shape[1] - 1)]
    if length is not None:
        samples = np.pad(samples[:length], [(0, max(length - len(samples), 0)), (0, 0)])
    return samples


def resampled(samples: np.ndarray, rate: int, new_rate: int) -> np.ndarray:
    """Return the same sound with `new_rate` samples a second."""
    if rate == new_rate:
        return samples
    from scipy.signal import resample_poly

    return resample_poly(samples, new_rate, rate).astype("float32")
