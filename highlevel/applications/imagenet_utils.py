"""Preparing images for networks that were trained on ImageNet, and naming what they see."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from highlevel import config, ops
from highlevel.applications import assembly
from highlevel.downloads import get_file

__all__ = ["decode_predictions", "preprocess_input"]

_INDEX = "download.tensorflow.org/data/imagenet_class_index.json"
_INDEX_MD5 = "c2c37ea517e94d9795004a39431a14cb"

# Each mode divides pixels by a number, subtracts a mean, and may divide by a deviation.
_MODES: dict[str, tuple[Any, Any, Any]] = {
    "caffe": (None, [103.939, 116.779, 123.68], None),
    "tf": (127.5, 1.0, None),
    "torch": (255.0, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
}


def preprocess_input(x: Any, data_format: str | None = None, mode: str = "caffe") -> Any:
    """Turn RGB pixels from 0 to 255 into what a network was trained on.

    As in Keras, a NumPy array of floats is overwritten. Pass a copy to keep it.

    Args:
        x: An image or a batch of them, as an array or a tensor.
        data_format: `"channels_last"` or `"channels_first"`. By default, the global setting.
        mode: `"caffe"` reorders to BGR and subtracts ImageNet's mean colour. `"tf"` scales to
            between -1 and 1. `"torch"` gives each channel a mean of 0 and a deviation of 1.

    >>> highlevel.applications.imagenet_utils.preprocess_input(np.array([0, 255]), mode="tf")
    array([-1.,  1.], dtype=float32)
    """
    if mode not in _MODES:
        raise ValueError(f"`mode` must be 'caffe', 'tf' or 'torch', but got {mode!r}.")
    data_format = data_format or config.image_data_format()
    if data_format not in ("channels_last", "channels_first"):
        raise ValueError(f"`data_format` is channels_last or channels_first, not {data_format!r}.")
    axis = -1 if data_format == "channels_last" else -3
    is_array = isinstance(x, np.ndarray)
    x = _floats(x)
    if mode != "tf" and (len(x.shape) < -axis or x.shape[axis] not in (3, None)):
        raise ValueError(f"Images need 3 channels on axis {axis}, but the shape is {x.shape}.")

    def by_channel(values: Any) -> Any:
        shape = (3, 1, 1) if axis == -3 else (3,)
        return np.array(values, x.dtype).reshape(shape) if isinstance(values, list) else values

    if mode == "caffe":
        x = np.flip(x, axis) if is_array else ops.flip(x, axis)
    scale, mean, deviation = _MODES[mode]
    if scale:
        x /= scale
    x -= by_channel(mean)
    if deviation:
        x /= by_channel(deviation)
    return x


def _floats(x: Any) -> Any:
    if isinstance(x, np.ndarray):
        is_float = x.dtype.kind == "f"
        return np.require(x, x.dtype if is_float else config.floatx(), "W")
    is_float = "float" in str(getattr(x, "dtype", ""))
    return ops.cast(x, x.dtype if is_float else config.floatx())


def _preprocessor(mode: str) -> Callable[..., Any]:
    """Return the `preprocess_input` of the networks that were trained with `mode`."""

    def preprocess(x: Any, data_format: str | None = None) -> Any:
        return preprocess_input(x, data_format, mode)

    preprocess.__name__ = preprocess.__qualname__ = "preprocess_input"
    preprocess.__doc__ = f"Prepare pixels as `imagenet_utils.preprocess_input` does in {mode=}."
    return preprocess


def decode_predictions(preds: Any, top: int = 5) -> list[list[tuple[str, str, Any]]]:
    """Return each row's `top` classes, best first, as `(WordNet id, name, score)`.

    `preds` has a row of 1,000 scores for each image. The first call may download the names.
    """
    scores = np.asarray(preds)
    if scores.shape[1:] != (1000,):
        raise ValueError(f"`preds` must have the shape (images, 1000), but has {scores.shape}.")
    path = get_file(origin=assembly.HOST + _INDEX, md5_hash=_INDEX_MD5, cache_subdir="models")
    classes = json.loads(Path(path).read_bytes())
    return [[(*classes[str(i)], row[i]) for i in row.argsort()[::-1][:top]] for row in scores]
