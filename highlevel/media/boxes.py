"""Boxes in images. Each is `[top, left, bottom, right]`, with 0 and 1 at the edge pixels."""

import itertools
from typing import Any

import numpy as np

from lowlevel import Tensor, ops
from lowlevel.ops.arguments import require_one_of
from lowlevel.ops.host import call_host
from lowlevel.shapes import as_shape


def _as_boxes(boxes: Any, rank: int) -> Tensor:
    boxes = ops.cast(boxes, "float32")
    if boxes.ndim != rank or boxes.shape[-1] not in (4, None):
        raise ValueError(f"`boxes` has {rank} axes and rows of 4, but got shape {boxes.shape}.")
    return boxes


def crop_and_resize(
    image: Any,
    boxes: Any,
    box_indices: Any,
    crop_size: Any,
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
) -> Tensor:
    """Cut box `i` out of `image[box_indices[i]]`, and resize each to `crop_size`."""
    require_one_of("method", method, ("bilinear", "nearest"))
    x, boxes = ops.cast(image, "float32"), _as_boxes(boxes, 2)
    if x.ndim != 4:
        raise ValueError(f"`image` is a batch, with 4 axes, but has shape {x.shape}.")
    taps, inside = [], []
    for axis, (count, length) in enumerate(
        zip(as_shape(crop_size), ops.shape(x)[1:3], strict=True)
    ):
        last = ops.cast(length - 1, "float32")
        first, span = boxes[:, axis, None], (boxes[:, axis + 2] - boxes[:, axis])[:, None]
        steps = ops.arange(count, dtype="float32") if count > 1 else 0.5
        at = ops.expand_dims(first * last + steps * (span * last / max(count - 1, 1)), 2 - axis)
        inside.append((at >= 0) & (at <= last))
        at = ops.clip(ops.floor(at + 0.5) if method == "nearest" else at, 0, last)
        below = ops.stop_gradient(ops.floor(at))
        taps.append([(below, below + 1 - at), (ops.minimum(below + 1, last), at - below)])
    which = ops.reshape(box_indices, (-1, 1, 1))
    blend = sum(
        x[which, ops.cast(row, "int32"), ops.cast(column, "int32")] * (down * across)[..., None]
        for (row, down), (column, across) in itertools.product(*taps)
    )
    return ops.where((inside[0] & inside[1])[..., None], blend, extrapolation_value)


def non_max_suppression(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -np.inf,
) -> Tensor:
    """Return the indices of the best boxes, without those that overlap a better one too much."""
    inputs = [_as_boxes(boxes, 2), scores, max_output_size, iou_threshold, score_threshold]
    return call_host(_best, inputs, [((None,), "int32")], pure=True)[0]


def _best(boxes: np.ndarray, scores: np.ndarray, count: Any, overlap: Any, least: Any) -> list[Any]:
    if scores.shape != boxes.shape[:1]:
        raise ValueError(f"{len(boxes)} boxes need as many scores, but got shape {scores.shape}.")
    low, high = np.minimum(boxes[:, :2], boxes[:, 2:]), np.maximum(boxes[:, :2], boxes[:, 2:])
    areas, order = (high - low).prod(1), np.argsort(-scores, kind="stable")
    waiting, chosen = order[scores[order] > least], list[int]()
    while len(waiting) and len(chosen) < count:
        best, rest = waiting[0], waiting[1:]
        sides = np.minimum(high[best], high[rest]) - np.maximum(low[best], low[rest])
        shared = sides.clip(0).prod(1)
        waiting = rest[shared <= overlap * (areas[best] + areas[rest] - shared)]
        chosen.append(best)
    return [np.array(chosen, "int32")]


def draw_bounding_boxes(images: Any, boxes: Any, colors: Any) -> Tensor:
    """Outline the `boxes[i]` in each `images[i]`, taking the rows of `colors` in turn."""
    x = ops.convert_to_tensor(images)
    inputs = [x, _as_boxes(boxes, 3), [[1.0, 1.0, 0.0, 1.0]] if colors is None else colors]
    return call_host(_outlined, inputs, [(x._spec.shape, x.dtype)], pure=True)[0]


def _outlined(images: np.ndarray, boxes: np.ndarray, colors: np.ndarray) -> list[np.ndarray]:
    _, height, width, channels = images.shape
    y, x = np.ogrid[:height, :width]
    corners = (boxes * np.array([height - 1, width - 1] * 2, "float32")).astype(int)
    for image, own in zip(images, corners, strict=True):
        for (top, left, bottom, right), color in zip(own, itertools.cycle(colors)):
            inside = (top <= y) & (y <= bottom) & (left <= x) & (x <= right)
            image[inside & (np.isin(y, (top, bottom)) | np.isin(x, (left, right)))] = color[
                :channels
            ]
    return [images]
