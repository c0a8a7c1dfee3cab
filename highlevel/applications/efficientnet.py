"""EfficientNet (Tan and Le, 2019): MobileNetV2's blocks, each with a gate on its channels."""

from functools import partial
from typing import Any

from highlevel import layers
from highlevel.applications import blocks
from highlevel.applications.assembly import Design, Published, average, constructor
from highlevel.applications.imagenet_utils import decode_predictions
from highlevel.initializers import VarianceScaling
from highlevel.symbolic import KerasTensor

__all__ = ["EfficientNetB0", "decode_predictions", "preprocess_input"]

# Filters, window, blocks, and the first block's stride.
_STAGES = [
    (16, 3, 1, 1),
    (24, 3, 2, 2),
    (40, 5, 2, 2),
    (80, 3, 3, 2),
    (112, 5, 3, 1),
    (192, 5, 4, 2),
    (320, 3, 1, 1),
]
_DEVIATION = (0.229, 0.224, 0.225)  # Of the red, green and blue in ImageNet.
_DROP_RATE = 0.2

_initializer = partial(VarianceScaling, 2.0, "fan_out")


def _conv(x: KerasTensor, filters: int, size: int, name: str, **options: Any) -> KerasTensor:
    return blocks.conv(x, filters, size, name, kernel_initializer=_initializer(), **options)


def _norm_swish(x: KerasTensor, name: str) -> KerasTensor:
    return blocks.activate(blocks.norm(x, f"{name}_bn"), f"{name}_activation", "silu")


def _gated(x: KerasTensor, bottleneck: int, name: str) -> KerasTensor:
    """Squeeze and excite: weigh each channel by a function of the means of all of them."""
    width = blocks.channels(x)
    shape = (1, 1, width) if blocks.channel_axis() == 3 else (width, 1, 1)
    gate = layers.GlobalAveragePooling2D(name=f"{name}_squeeze")(x)
    gate = layers.Reshape(shape, name=f"{name}_reshape")(gate)
    gate = _conv(gate, bottleneck, 1, f"{name}_reduce", use_bias=True, activation="silu")
    gate = _conv(gate, width, 1, f"{name}_expand", use_bias=True, activation="sigmoid")
    return layers.multiply([x, gate], name=f"{name}_excite")


def _block(
    inputs: KerasTensor, filters: int, size: int, stride: int, drop_rate: float, name: str
) -> KerasTensor:
    x, width = inputs, blocks.channels(inputs)
    if name != "block1a":
        x = _norm_swish(_conv(x, 6 * width, 1, f"{name}_expand_conv"), f"{name}_expand")
    names = f"{name}_dwconv", f"{name}_dwconv_pad"
    x = blocks.depthwise(x, size, stride, *names, depthwise_initializer=_initializer())
    x = _gated(_norm_swish(x, name), width // 4, f"{name}_se")
    x = blocks.norm(_conv(x, filters, 1, f"{name}_project_conv"), f"{name}_project_bn")
    if width != filters:
        return x
    # In training, some images skip the whole block.
    x = layers.Dropout(drop_rate, noise_shape=(None, 1, 1, 1), name=f"{name}_drop")(x)
    return layers.add([x, inputs], name=f"{name}_add")


def _body(x: KerasTensor, is_imagenet: bool = False) -> KerasTensor:
    x = layers.Rescaling(1 / 255)(x)
    x = layers.Normalization(blocks.channel_axis())(x)
    if is_imagenet:  # Its files hold deviations where `Normalization` expects variances.
        scale = [1 / deviation**0.5 for deviation in _DEVIATION]
        x = layers.Rescaling(scale if blocks.channel_axis() == 3 else [[[s]] for s in scale])(x)
    x = blocks.pad_to_halve(x, 3, "stem_conv_pad")
    x = _norm_swish(_conv(x, 32, 3, "stem_conv", strides=2, padding="valid"), "stem")
    plan = [
        (filters, size, stride if letter == "a" else 1, f"block{stage}{letter}")
        for stage, (filters, size, count, stride) in enumerate(_STAGES, 1)
        for letter in "abcd"[:count]
    ]
    for number, (filters, size, stride, name) in enumerate(plan):
        x = _block(x, filters, size, stride, _DROP_RATE * number / len(plan), name)
    return _norm_swish(_conv(x, 1280, 1, "top_conv"), "top")


_DESIGN = Design(
    _body,
    (
        Published("keras-applications/efficientnetb0.h5", "902e53a9f72be733fc0bcb005b3ebbac"),
        Published("keras-applications/efficientnetb0_notop.h5", "50bc09e76180e00e4465e1a485ddc09d"),
    ),
    neck=lambda x: layers.Dropout(_DROP_RATE, name="top_dropout")(average(x)),
    classifier_initializer=partial(VarianceScaling, 1 / 3, "fan_out", "uniform"),
    names_pooling=True,
    imagenet_body=partial(_body, is_imagenet=True),
)

EfficientNetB0 = constructor(
    "EfficientNetB0",
    "efficientnetb0",
    _DESIGN,
    "Return the smallest EfficientNet. Give it pixels from 0 to 255, which it scales itself.",
)


def preprocess_input(x: Any, data_format: str | None = None) -> Any:
    """Return `x` as it is, in either `data_format`: the model's first layers do the scaling."""
    return x
