"""Arrays that were stored in another arrangement than today's layers have."""

from typing import Any

import numpy as np

from highlevel import layers
from highlevel.layers.conv_lstm import ConvLSTMCell

Arrays = list[np.ndarray]

_CONVOLUTIONS = (layers.Conv1D, layers.Conv2D, layers.Conv3D, layers.Conv2DTranspose, ConvLSTMCell)


def gates_of(layer: Any) -> list[int]:
    """Keras 1 kept each gate's weights apart. Return the order in which to join them."""
    if isinstance(layer, layers.GRUCell):
        return [0, 1, 2]
    return [0, 2, 1, 3] if isinstance(layer, layers.LSTMCell) else [0]


def has_filters(layer: Any) -> bool:
    """Whether Theano stored the layer's kernels mirrored."""
    return isinstance(layer, _CONVOLUTIONS)


def may_differ(layer: Any, shapes: list[Any], keras: int, mirrored: bool) -> bool:
    """Whether arrays of these shapes must go through `rearranged`."""
    if has_filters(layer):
        return keras == 1 or mirrored
    return _is_from_cudnn(layer, shapes) or len(shapes) == 3 * len(gates_of(layer)) > 3


def rearranged(layer: Any, arrays: Arrays, keras: int, mirrored: bool) -> Arrays:
    """Return some of a layer's own weights as it holds them today."""
    if keras == 1 and has_filters(layer):
        arrays = [_keras_1_kernel(layer, x) if x.ndim > 3 else x for x in arrays]
    if len(gates := gates_of(layer)) > 1 and len(arrays) == 3 * len(gates):
        arrays = [np.concatenate([arrays[3 * g + i] for g in gates], -1) for i in range(3)]
    if mirrored and has_filters(layer):
        arrays = [np.flip(x, tuple(range(x.ndim - 2))) if x.ndim > 2 else x for x in arrays]
    return (
        _from_cudnn(layer, *arrays) if _is_from_cudnn(layer, [x.shape for x in arrays]) else arrays
    )


def _keras_1_kernel(layer: Any, kernel: np.ndarray) -> np.ndarray:
    if isinstance(layer, layers.Conv1D):  # It was a 2D one, one column wide.
        is_early = kernel.shape[:2] != (*layer.kernel_size, 1)
        return (kernel.transpose(2, 3, 1, 0) if is_early else kernel)[:, 0]
    if layer.data_format == "channels_first":  # It was (outputs, inputs, *sizes).
        kernel = np.moveaxis(kernel, (0, 1), (-1, -2))
    return kernel.swapaxes(-1, -2) if isinstance(layer, layers.Conv2DTranspose) else kernel


def _is_from_cudnn(layer: Any, shapes: list[Any]) -> bool:
    """cuDNN has two biases for each gate, in one flat array."""
    is_alike = isinstance(layer, layers.LSTMCell) or getattr(layer, "reset_after", False)
    if not is_alike or has_filters(layer) or len(shapes) != 3:
        return False
    return shapes[2] == (2 * len(gates_of(layer)) * layer.units,)


def _from_cudnn(layer: Any, kernel: np.ndarray, recurrent: np.ndarray, bias: np.ndarray) -> Arrays:
    # The memory of each gate's matrix holds its transpose.
    turned = lambda x: np.hstack(
        [gate.reshape(gate.shape[::-1]).T for gate in np.hsplit(x, len(gates_of(layer)))]
    )
    biases = bias.reshape(2, -1)
    is_lstm = isinstance(layer, layers.LSTMCell)
    return [turned(kernel), turned(recurrent), biases.sum(0) if is_lstm else biases]
