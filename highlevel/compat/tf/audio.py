"""`tf.audio`: WAV files."""

from typing import Any, NamedTuple

import numpy as np

from highlevel.compat.tf._front import absent, op
from highlevel.media import audio_codecs
from highlevel.media.origins import contents_of
from lowlevel import Tensor
from lowlevel.ops.host import call_host

__all__ = ["decode_wav", "encode_wav"]
__getattr__ = absent(__name__)


class DecodeWav(NamedTuple):
    audio: Tensor
    sample_rate: Tensor


@op
def decode_wav(contents: Any, desired_channels: int = -1, desired_samples: int = -1) -> DecodeWav:
    """Return a WAV file's `(samples, channels)`, as floats from -1 to 1, and its rate.

    To reach the desired shape, the sound is cut, or filled up with silence and its last channel.
    """
    length, channels = (None if n == -1 else int(n) for n in (desired_samples, desired_channels))

    def decode(data: np.ndarray) -> list[Any]:
        samples, rate = audio_codecs.decode_wav(contents_of(data))
        return [audio_codecs.fitted(samples, length, channels), rate]

    results = [((length, channels), "float32"), ((), "int32")]
    return DecodeWav(*call_host(decode, [contents], results, pure=True))


@op
def encode_wav(audio: Any, sample_rate: Any) -> Tensor:
    """Return the bytes of a 16-bit WAV file, for `(samples, channels)` from -1 to 1."""
    encode = lambda samples, rate: [audio_codecs.encode_wav(samples, int(rate))]
    return call_host(encode, [audio, sample_rate], [((), "string")], pure=True)[0]
