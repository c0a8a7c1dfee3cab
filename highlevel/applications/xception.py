"""Xception (Chollet, 2016): separable convolutions throughout, with shortcuts around them."""

from highlevel import layers
from highlevel.applications.assembly import Design, constructor, published
from highlevel.applications.blocks import activate, conv, norm
from highlevel.applications.imagenet_utils import _preprocessor, decode_predictions
from highlevel.symbolic import KerasTensor

__all__ = ["Xception", "decode_predictions", "preprocess_input"]

# The filters of each convolution. Blocks of two halve the image, and blocks of three keep it.
_BLOCKS = [(128, 128), (256, 256), (728, 728), *[(728, 728, 728)] * 8, (728, 1024)]


def _separable(x: KerasTensor, filters: int, name: str) -> KerasTensor:
    x = layers.SeparableConv2D(filters, 3, padding="same", use_bias=False, name=name)(x)
    return norm(x, f"{name}_bn")


def _block(x: KerasTensor, widths: tuple[int, ...], block: int) -> KerasTensor:
    halves = len(widths) == 2
    shortcut = norm(conv(x, widths[-1], 1, strides=2)) if halves else x
    for number, filters in enumerate(widths, 1):
        name = f"block{block}_sepconv{number}"
        follows_relu = (block, number) == (2, 1)
        x = _separable(x if follows_relu else activate(x, f"{name}_act"), filters, name)
    if halves:
        x = layers.MaxPooling2D(3, 2, "same", name=f"block{block}_pool")(x)
    return layers.add([x, shortcut])


def _body(x: KerasTensor) -> KerasTensor:
    for name, filters, stride in [("block1_conv1", 32, 2), ("block1_conv2", 64, 1)]:
        x = conv(x, filters, 3, name, strides=stride, padding="valid")
        x = activate(norm(x, f"{name}_bn"), f"{name}_act")
    for block, widths in enumerate(_BLOCKS, 2):
        x = _block(x, widths, block)
    for name, filters in [("block14_sepconv1", 1536), ("block14_sepconv2", 2048)]:
        x = activate(_separable(x, filters, name), f"{name}_act")
    return x


_HASHES = "0a58e3b7378bc2990ea3b43d5981f1f6", "b0042744bf5b25fce3cb969f33bebb97"

Xception = constructor(
    "Xception",
    "xception",
    Design(_body, published("xception", "xception", *_HASHES), size=299, min_size=71),
    "Return Xception. Give it `xception.preprocess_input` of images.",
)
preprocess_input = _preprocessor("tf")
