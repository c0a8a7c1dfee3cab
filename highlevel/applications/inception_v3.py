"""Inception V3 (Szegedy et al., 2015): branches with windows of several shapes, side by side."""

from typing import Any

from highlevel import layers
from highlevel.applications.assembly import Design, constructor, published
from highlevel.applications.blocks import activate, channel_axis, conv, norm
from highlevel.applications.imagenet_utils import _preprocessor, decode_predictions
from highlevel.symbolic import KerasTensor

__all__ = ["InceptionV3", "decode_predictions", "preprocess_input"]

_ROW, _COLUMN = (
    (1, 7),
    (7, 1),
)  # One after the other, they see 7x7 pixels at a fraction of the cost.


def _chain(x: KerasTensor, *steps: tuple[int, Any], **options: Any) -> KerasTensor:
    """Apply a normalized convolution for each `(filters, size)`."""
    for filters, size in steps:
        x = activate(norm(conv(x, filters, size, **options), scale=False))
    return x


def _halved(x: KerasTensor, filters: int) -> KerasTensor:
    return _chain(x, (filters, 3), strides=2, padding="valid")


def _pooled(x: KerasTensor) -> KerasTensor:
    return layers.MaxPooling2D(3, 2)(x)


def _blurred(x: KerasTensor, filters: int) -> KerasTensor:
    return _chain(layers.AveragePooling2D(3, 1, "same")(x), (filters, 1))


def _join(name: str | None, *branches: KerasTensor) -> KerasTensor:
    return layers.concatenate(list(branches), channel_axis(), name=name)


def _forked(x: KerasTensor, name: str | None) -> KerasTensor:
    return _join(name, _chain(x, (384, (1, 3))), _chain(x, (384, (3, 1))))


def _fine_blocks(x: KerasTensor) -> KerasTensor:
    for number, filters in enumerate((32, 64, 64)):
        x = _join(
            f"mixed{number}",
            _chain(x, (64, 1)),
            _chain(x, (48, 1), (64, 5)),
            _chain(x, (64, 1), (96, 3), (96, 3)),
            _blurred(x, filters),
        )
    return _join("mixed3", _halved(x, 384), _halved(_chain(x, (64, 1), (96, 3)), 96), _pooled(x))


def _middle_blocks(x: KerasTensor) -> KerasTensor:
    for number, n in enumerate((128, 160, 160, 192), 4):
        x = _join(
            f"mixed{number}",
            _chain(x, (192, 1)),
            _chain(x, (n, 1), (n, _ROW), (192, _COLUMN)),
            _chain(x, (n, 1), (n, _COLUMN), (n, _ROW), (n, _COLUMN), (192, _ROW)),
            _blurred(x, 192),
        )
    return _join(
        "mixed8",
        _halved(_chain(x, (192, 1)), 320),
        _halved(_chain(x, (192, 1), (192, _ROW), (192, _COLUMN)), 192),
        _pooled(x),
    )


def _coarse_blocks(x: KerasTensor) -> KerasTensor:
    for number in range(2):
        x = _join(
            f"mixed{9 + number}",
            _chain(x, (320, 1)),
            _forked(_chain(x, (384, 1)), f"mixed9_{number}"),
            _forked(_chain(x, (448, 1), (384, 3)), None),
            _blurred(x, 192),
        )
    return x


def _body(x: KerasTensor) -> KerasTensor:
    x = _pooled(_chain(_chain(_halved(x, 32), (32, 3), padding="valid"), (64, 3)))
    x = _pooled(_chain(x, (80, 1), (192, 3), padding="valid"))
    return _coarse_blocks(_middle_blocks(_fine_blocks(x)))


_HASHES = "9a0d58056eeedaa3f26cb7ebd46da564", "bcbd6486424b2319ff4ef7d526e38f63"

InceptionV3 = constructor(
    "InceptionV3",
    "inception_v3",
    Design(_body, published("inception_v3", "inception_v3", *_HASHES), size=299, min_size=75),
    "Return Inception V3. Give it `inception_v3.preprocess_input` of images.",
)
preprocess_input = _preprocessor("tf")
