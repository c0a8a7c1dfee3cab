"""VGG with 19 layers of weights."""

from highlevel.applications.imagenet_utils import _preprocessor, decode_predictions
from highlevel.applications.vgg import vgg

__all__ = ["VGG19", "decode_predictions", "preprocess_input"]

VGG19 = vgg((2, 2, 4, 4, 4), "cbe5617147190e668d6c5d5026f83318", "253f8cb515780f3b799900260a226db6")
preprocess_input = _preprocessor("caffe")
