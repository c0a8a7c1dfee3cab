"""MobileNetV2 (Sandler et al., 2018): blocks that widen, filter each channel alone, and narrow."""

from functools import partial
from typing import Any

from highlevel import layers
from highlevel.applications import blocks
from highlevel.applications.assembly import ARGUMENTS, Design, Published, Request, assemble
from highlevel.applications.imagenet_utils import _preprocessor, decode_predictions
from highlevel.models import Model
from highlevel.symbolic import KerasTensor
from highlevel.warn import warn_once

__all__ = ["MobileNetV2", "decode_predictions", "preprocess_input"]

# Filters, blocks, and the first block's stride.
_STAGES = [(16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]
_PUBLISHED_ALPHAS = (0.35, 0.5, 0.75, 1.0, 1.3, 1.4)
_PUBLISHED_SIZES = (96, 128, 160, 192, 224)
_FILES = (
    "tensorflow/keras-applications/mobilenet_v2/mobilenet_v2_weights_tf_dim_ordering_tf_kernels"
)

_norm = partial(blocks.norm, momentum=0.999)


def _rounded(filters: float) -> int:
    """Return the nearest multiple of 8, but not one that is a tenth too small."""
    nearest = max(8, int(filters + 4) // 8 * 8)
    return nearest if nearest >= 0.9 * filters else nearest + 8


def _norm_relu6(x: KerasTensor, norm_name: str, relu_name: str) -> KerasTensor:
    return layers.ReLU(6.0, name=relu_name)(_norm(x, norm_name))


def _block(inputs: KerasTensor, filters: int, stride: int, number: int) -> KerasTensor:
    x, name = inputs, f"block_{number}" if number else "expanded_conv"
    if number:
        x = blocks.conv(x, 6 * blocks.channels(x), 1, f"{name}_expand")
        x = _norm_relu6(x, f"{name}_expand_BN", f"{name}_expand_relu")
    x = blocks.depthwise(x, 3, stride, f"{name}_depthwise", f"{name}_pad")
    x = _norm_relu6(x, f"{name}_depthwise_BN", f"{name}_depthwise_relu")
    x = _norm(blocks.conv(x, filters, 1, f"{name}_project"), f"{name}_project_BN")
    keeps_shape = stride == 1 and blocks.channels(inputs) == filters
    return layers.add([inputs, x], name=f"{name}_add") if keeps_shape else x


def _body(x: KerasTensor, alpha: float) -> KerasTensor:
    x = blocks.conv(x, _rounded(32 * alpha), 3, "Conv1", strides=2)
    x = _norm_relu6(x, "bn_Conv1", "Conv1_relu")
    plan = [(filters, 1 if i else stride) for filters, n, stride in _STAGES for i in range(n)]
    for number, (filters, stride) in enumerate(plan):
        x = _block(x, _rounded(int(filters * alpha)), stride, number)
    x = blocks.conv(x, _rounded(1280 * max(alpha, 1)), 1, "Conv_1", padding="valid")
    return _norm_relu6(x, "Conv_1_bn", "out_relu")


def _sides(request: Request) -> tuple[Any, ...]:
    shape = getattr(request.input_tensor, "shape", ())[1:] or request.input_shape or ()
    if len(shape) != 3:
        return (224, 224) if request.include_top else (None, None)
    return tuple(shape[:2] if blocks.channel_axis() == 3 else shape[1:])


def MobileNetV2(
    input_shape: Any = None,
    alpha: float = 1.0,
    include_top: bool = True,
    weights: Any = "imagenet",
    input_tensor: KerasTensor | None = None,
    pooling: str | None = None,
    classes: int = 1000,
    classifier_activation: Any = "softmax",
    name: str | None = None,
) -> Model:
    """Return MobileNetV2. Give it `mobilenet_v2.preprocess_input` of images.

    `alpha` multiplies the number of filters. Weights are published for 0.35, 0.5, 0.75, 1, 1.3 and
    1.4, and for squares of 96, 128, 160, 192 and 224 pixels."""
    request = Request(
        include_top, weights, input_tensor, input_shape, pooling, classes, classifier_activation
    )
    if alpha <= 0 or (request.is_imagenet and alpha not in _PUBLISHED_ALPHAS):
        raise ValueError(
            f"`alpha` must be positive, and for ImageNet's weights one of {_PUBLISHED_ALPHAS}, "
            f"but got {alpha}."
        )
    size, width = _sides(request)
    if request.is_imagenet and (size != width or size not in _PUBLISHED_SIZES):
        warn_once(f"The input is not a square of {_PUBLISHED_SIZES}. It gets the weights for 224.")
        size = 224
    stem = f"{_FILES}_{float(alpha)}_{size}"
    files = Published(f"{stem}.h5", None), Published(f"{stem}_no_top.h5", None)
    neck = lambda x: layers.GlobalAveragePooling2D()(x)
    design = Design(partial(_body, alpha=alpha), files, size or 224, neck=neck)
    return assemble(design, request, name or f"mobilenetv2_{alpha:.2f}_{size}")


MobileNetV2.__doc__ = f"{MobileNetV2.__doc__}{ARGUMENTS}"
preprocess_input = _preprocessor("tf")
