"""VGG with 16 layers of weights."""

from highlevel.applications.imagenet_utils import _preprocessor, decode_predictions
from highlevel.applications.vgg import vgg

__all__ = ["VGG16", "decode_predictions", "preprocess_input"]

VGG16 = vgg((2, 2, 3, 3, 3), "64373286793e3c8b2b4e3219cbf3544b", "6d6bbae143d832006294945121d1f1fc")
preprocess_input = _preprocessor("caffe")
