"""ResNet (He et al., 2015): each block adds a correction to its input, so depth does no harm."""

from functools import partial

from highlevel import layers
from highlevel.applications import blocks
from highlevel.applications.assembly import Design, constructor, published
from highlevel.applications.imagenet_utils import _preprocessor, decode_predictions
from highlevel.symbolic import KerasTensor

__all__ = ["ResNet50", "decode_predictions", "preprocess_input"]

_STAGES = {2: (64, 3), 3: (128, 4), 4: (256, 6), 5: (512, 3)}  # Filters and blocks.

_conv = partial(blocks.conv, padding="valid", use_bias=True)
_norm = partial(blocks.norm, epsilon=1.001e-5)


def _norm_relu(x: KerasTensor, name: str) -> KerasTensor:
    return blocks.activate(_norm(x, f"{name}_bn"), f"{name}_relu")


def _stem(x: KerasTensor, normalize: bool) -> KerasTensor:
    x = _conv(layers.ZeroPadding2D(3, name="conv1_pad")(x), 64, 7, "conv1_conv", strides=2)
    x = layers.ZeroPadding2D(1, name="pool1_pad")(_norm_relu(x, "conv1") if normalize else x)
    return layers.MaxPooling2D(3, 2, name="pool1_pool")(x)


def _block(x: KerasTensor, filters: int, stride: int, name: str) -> KerasTensor:
    """Narrow to `filters` channels, look at the neighbours, and widen again."""
    shortcut = x
    if blocks.channels(x) != 4 * filters:
        shortcut = _norm(_conv(x, 4 * filters, 1, f"{name}_0_conv", strides=stride), f"{name}_0_bn")
    x = _norm_relu(_conv(x, filters, 1, f"{name}_1_conv", strides=stride), f"{name}_1")
    x = _norm_relu(_conv(x, filters, 3, f"{name}_2_conv", padding="same"), f"{name}_2")
    x = _norm(_conv(x, 4 * filters, 1, f"{name}_3_conv"), f"{name}_3_bn")
    return blocks.activate(layers.add([shortcut, x], name=f"{name}_add"), f"{name}_out")


def _body(x: KerasTensor) -> KerasTensor:
    x = _stem(x, normalize=True)
    for stage, (filters, count) in _STAGES.items():
        for number in range(1, count + 1):
            stride = 2 if number == 1 and stage > 2 else 1
            x = _block(x, filters, stride, f"conv{stage}_block{number}")
    return x


_HASHES = "2cb95161c43110f7111970584f804107", "4d473c1dd8becc155b73f8504c6f6626"

ResNet50 = constructor(
    "ResNet50",
    "resnet50",
    Design(_body, published("resnet", "resnet50", *_HASHES), names_pooling=True),
    "Return ResNet with 50 layers. Give it `resnet.preprocess_input` of images.",
)
preprocess_input = _preprocessor("caffe")
