"""ResNet V2 (He et al., 2016): blocks normalize first, which leaves the shortcuts untouched."""

from highlevel import layers
from highlevel.applications.assembly import Design, constructor, published
from highlevel.applications.blocks import channels
from highlevel.applications.imagenet_utils import _preprocessor, decode_predictions
from highlevel.applications.resnet import _STAGES, _conv, _norm_relu, _stem
from highlevel.symbolic import KerasTensor

__all__ = ["ResNet50V2", "decode_predictions", "preprocess_input"]


def _block(x: KerasTensor, filters: int, stride: int, name: str) -> KerasTensor:
    shortcut, x = x, _norm_relu(x, f"{name}_preact")
    if channels(x) != 4 * filters:
        shortcut = _conv(x, 4 * filters, 1, f"{name}_0_conv")
    elif stride > 1:
        shortcut = layers.MaxPooling2D(1, stride)(shortcut)
    x = _norm_relu(_conv(x, filters, 1, f"{name}_1_conv", use_bias=False), f"{name}_1")
    x = layers.ZeroPadding2D(1, name=f"{name}_2_pad")(x)
    x = _conv(x, filters, 3, f"{name}_2_conv", strides=stride, use_bias=False)
    x = _conv(_norm_relu(x, f"{name}_2"), 4 * filters, 1, f"{name}_3_conv")
    return layers.add([shortcut, x], name=f"{name}_out")


def _body(x: KerasTensor) -> KerasTensor:
    x = _stem(x, normalize=False)
    for stage, (filters, count) in _STAGES.items():
        for number in range(1, count + 1):
            stride = 2 if number == count and stage < 5 else 1
            x = _block(x, filters, stride, f"conv{stage}_block{number}")
    return _norm_relu(x, "post")


_HASHES = "3ef43a0b657b3be2300d5770ece849e0", "fac2f116257151a9d068a22e544a4917"

ResNet50V2 = constructor(
    "ResNet50V2",
    "resnet50v2",
    Design(_body, published("resnet", "resnet50v2", *_HASHES), names_pooling=True),
    "Return ResNet V2 with 50 layers. Give it `resnet_v2.preprocess_input` of images.",
)
preprocess_input = _preprocessor("tf")
