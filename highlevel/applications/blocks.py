"""The few pieces that all of these networks are made of. Each takes a tensor and returns one."""

from typing import Any

from highlevel import layers
from highlevel.config import image_data_format
from highlevel.symbolic import KerasTensor


def channel_axis() -> int:
    return 3 if image_data_format() == "channels_last" else 1


def channels(x: KerasTensor) -> Any:
    return x.shape[channel_axis()]


def sides(x: KerasTensor) -> tuple[Any, ...]:
    """Return the height and the width."""
    return x.shape[1:3] if channel_axis() == 3 else x.shape[2:]


def conv(
    x: KerasTensor, filters: int, size: Any, name: str | None = None, **options: Any
) -> KerasTensor:
    """By default it keeps the image's size, and has no bias: a `norm` after it would undo one."""
    options = {"padding": "same", "use_bias": False, **options}
    return layers.Conv2D(filters, size, name=name, **options)(x)


def norm(x: KerasTensor, name: str | None = None, **options: Any) -> KerasTensor:
    return layers.BatchNormalization(channel_axis(), name=name, **options)(x)


def activate(x: KerasTensor, name: str | None = None, function: str = "relu") -> KerasTensor:
    return layers.Activation(function, name=name)(x)


def pad_to_halve(x: KerasTensor, size: int, name: str) -> KerasTensor:
    """Pad as `"same"` would for a window of `size` and a stride of 2. Unknown sides are even."""
    padding = [(size // 2 - ((side or 0) % 2 == 0), size // 2) for side in sides(x)]
    return layers.ZeroPadding2D(tuple(padding), name=name)(x)


def depthwise(
    x: KerasTensor, size: int, stride: int, name: str, pad_name: str, **options: Any
) -> KerasTensor:
    """Filter each channel alone. A stride of 2 gets its padding from a layer of its own."""
    x, padding = (x, "same") if stride == 1 else (pad_to_halve(x, size, pad_name), "valid")
    return layers.DepthwiseConv2D(size, stride, padding, use_bias=False, name=name, **options)(x)
