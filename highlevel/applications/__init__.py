"""Well-known image classifiers, which load the ImageNet weights that Keras publishes.

`vgg` is the plainest one to read. `assembly` has what they all share.
"""

from highlevel.applications import (
    efficientnet,
    imagenet_utils,
    inception_v3,
    mobilenet_v2,
    resnet,
    resnet50,
    resnet_v2,
    vgg16,
    vgg19,
    xception,
)
from highlevel.applications.efficientnet import EfficientNetB0
from highlevel.applications.inception_v3 import InceptionV3
from highlevel.applications.mobilenet_v2 import MobileNetV2
from highlevel.applications.resnet import ResNet50
from highlevel.applications.resnet_v2 import ResNet50V2
from highlevel.applications.vgg16 import VGG16
from highlevel.applications.vgg19 import VGG19
from highlevel.applications.xception import Xception

# fmt: off
__all__ = [
    "VGG16", "VGG19", "EfficientNetB0", "InceptionV3", "MobileNetV2", "ResNet50", "ResNet50V2",
    "Xception", "efficientnet", "imagenet_utils", "inception_v3", "mobilenet_v2", "resnet",
    "resnet50", "resnet_v2", "vgg16", "vgg19", "xception",
]
# fmt: on
