"""Images, under the names that older courses use."""

from highlevel.media.distortions import (
    apply_affine_transform,
    apply_brightness_shift,
    apply_channel_shift,
    random_brightness,
    random_channel_shift,
    random_rotation,
    random_shear,
    random_shift,
    random_zoom,
)
from highlevel.media.flows import Iterator
from highlevel.media.generator import ImageDataGenerator
from highlevel.media.pictures import array_to_img, img_to_array, load_img, save_img, smart_resize

# fmt: off
__all__ = [
    "ImageDataGenerator", "Iterator", "apply_affine_transform", "apply_brightness_shift",
    "apply_channel_shift", "array_to_img", "img_to_array", "load_img", "random_brightness",
    "random_channel_shift", "random_rotation", "random_shear", "random_shift", "random_zoom",
    "save_img", "smart_resize",
]
# fmt: on
