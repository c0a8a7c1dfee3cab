"""Layers that prepare data. As part of the model, they are saved and served with it."""

import numbers
from typing import Any

import numpy as np

from highlevel import backend
from highlevel.layers import calls, settings
from highlevel.layers.adapting import Moments, Piece, inputs_of, pieces_of
from highlevel.layers.input_spec import InputSpec
from highlevel.layers.layer import Layer
from highlevel.serialization import builtin
from highlevel.text.strings import as_tokens
from highlevel.warn import warn_once
from lowlevel import Tensor, context, ops, tree
from lowlevel.shapes import Shape


class DataLayer(Layer):
    """A layer that meets raw data, so it also takes a number, a string, or nested lists of them."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return super().__call__(*map(self._as_input, args[:1]), *args[1:], **kwargs)

    def _as_input(self, x: Any) -> Any:
        if isinstance(x, dict | tree.Branch):
            return x
        if all(isinstance(leaf, numbers.Real) for leaf in tree.leaves(x)):
            return np.asarray(x)
        is_text = hasattr(x, "iloc") or any(isinstance(y, str | bytes) for y in tree.leaves(x))
        return as_tokens(x) if is_text else x


@builtin("layer")
class Rescaling(DataLayer):
    """Compute `inputs * scale + offset`. Each is a number, or a list with one for each channel.

    >>> layers.Rescaling(1 / 255)(np.array([0, 255], "uint8")).numpy()
    array([0., 1.], dtype=float32)
    """

    def __init__(self, scale: Any, offset: Any = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.scale, self.offset = scale, offset
        self.supports_masking = True

    def call(self, inputs: Tensor) -> Tensor:
        dtype = self.compute_dtype
        return ops.cast(inputs, dtype) * ops.cast(self.scale, dtype) + ops.cast(self.offset, dtype)


@builtin("layer")
class Normalization(DataLayer):
    """Shift and scale each feature to a mean of 0 and a standard deviation of 1.

    `fit` does not change it. Call `adapt` on the training data first, or give the statistics.

    Args:
        axis: The axis, or axes, with a mean and a variance for each position. With `None`, there
            is one for all entries.
        mean, variance: The statistics, if you know them. Each broadcasts to the sizes of `axis`.
        invert: Go the other way, from normalized values back to the original ones.

    >>> layer = layers.Normalization()
    >>> layer.adapt(np.array([[1.0, 100.0], [3.0, 300.0]]))
    >>> layer(np.array([[3.0, 0.0]])).numpy()
    array([[ 1., -2.]], dtype=float32)
    """

    _was_adapted = False

    def __init__(
        self,
        axis: Any = -1,
        mean: Any = None,
        variance: Any = None,
        invert: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        axes = () if axis is None else axis if isinstance(axis, list | tuple) else (axis,)
        if not all(isinstance(a, numbers.Integral) for a in axes):
            raise ValueError(f"`axis` must be an integer, several, or None, but got {axis!r}.")
        self.axis, self.invert = tuple(map(int, axes)), invert
        self.input_mean, self.input_variance = _given_statistics(mean, variance)
        self.supports_masking = True

    def build(self, input_shape: Shape) -> None:
        kept, rank = self._kept_axes(input_shape), len(input_shape)
        self._sizes = sizes = tuple(input_shape[axis] for axis in kept)
        self._broadcast_shape = tuple(input_shape[i] if i in kept else 1 for i in range(rank))
        if self.input_mean is None:
            self.adapt_mean = self.add_weight(sizes, "zeros", trainable=False, name="mean")
            self.adapt_variance = self.add_weight(sizes, "ones", trainable=False, name="variance")
            # Keras's files have this weight, though nothing is counted in it.
            self.count = self.add_weight(dtype="int64", trainable=False, name="count")
            self._statistics: list[Any] = [self.adapt_mean, self.adapt_variance]
        else:
            self._require_fit(np.shape(self.input_mean), sizes)
            self._statistics = [np.array(self.input_mean), np.array(self.input_variance)]
        self.input_spec = InputSpec(axes={a - rank: n for a, n in zip(kept, sizes) if n != 1})

    def _kept_axes(self, shape: Shape) -> list[int]:
        for axis in self.axis:
            settings.known_size(shape, axis)
        return sorted({axis % len(shape) for axis in self.axis})

    def _require_fit(self, shape: Shape, sizes: Shape) -> None:
        pairs = zip(reversed(shape), reversed(sizes))
        if len(shape) > len(sizes) or any(given not in (1, size) for given, size in pairs):
            raise ValueError(
                f"`mean` and `variance` have shape {shape}, which does not broadcast to {sizes}, "
                f"the input's sizes on `axis={self.axis}`."
            )

    def _statistic(self, index: int) -> Any:
        if not self.built:
            return None
        values = ops.cast(self._statistics[index], self.compute_dtype)
        return ops.reshape(ops.broadcast_to(values, self._sizes), self._broadcast_shape)

    @property
    def mean(self) -> Any:
        """The mean, with as many axes as the input. It is `None` until the layer is built."""
        return self._statistic(0)

    @property
    def variance(self) -> Any:
        """The variance, in the same form as `mean`."""
        return self._statistic(1)

    def call(self, inputs: Tensor) -> Tensor:
        # A subclassed model that takes no `training` is trained without the flag, under a tape.
        if calls.current.training or (calls.current.training is None and context.current.tapes):
            self._warn_unless_adapted()
        inputs = ops.cast(inputs, self.compute_dtype)
        deviation = ops.maximum(ops.sqrt(self.variance), backend.epsilon())
        return inputs * deviation + self.mean if self.invert else (inputs - self.mean) / deviation

    def adapt(self, data: Any) -> None:
        """Measure the mean and variance of `data`, in place of any earlier ones.

        It is an array, a data frame, or an iterable of batches, and need not fit in memory.
        """
        if self.input_mean is not None:
            raise ValueError(
                f"Layer '{self.name}' was given its `mean` and `variance`. To `adapt` it, make it "
                "without them."
            )
        if hasattr(data, "element_spec"):
            data = inputs_of(data, batched_ranks=(1,))  # As in Keras, a vector is one sample.
        moments, piece = self._measure(data)
        if not self.built:
            batch_size, *sizes = shape = piece.values.shape
            self.build((batch_size if 0 in self._kept_axes(shape) else None, *sizes))
        self._assign_all(self._statistics, [moments.mean, moments.variance])
        self._was_adapted = True
        self._warn_of_constants(moments.variance, piece)

    def finalize_state(self) -> None:
        """Keras code calls this after `set_weights`. Here, new weights are in use at once."""

    def _measure(self, data: Any) -> tuple[Moments, Piece]:
        moments, sizes = None, self._sizes if self.built else None
        for piece in pieces_of(data, whole=self.axis):
            kept = self._kept_axes(piece.values.shape)
            found = tuple(piece.values.shape[axis] for axis in kept)
            if sizes not in (None, found):
                raise ValueError(
                    f"Layer '{self.name}' expected sizes {sizes} on `axis={self.axis}`, but the "
                    f"data for `adapt` has {found}."
                )
            rows = np.moveaxis(piece.values, kept, range(-len(kept), 0)).reshape(-1, *found)
            moments, sizes = moments or Moments(rows[0]), found
            moments.add(rows)
        assert moments is not None
        return moments, piece

    def _warn_of_constants(self, variance: np.ndarray, piece: Piece) -> None:
        places = np.argwhere(variance == 0).tolist()
        if not places or self.invert:
            return
        names = ", ".join(piece.name_of(place) if place else "the data" for place in places[:5])
        more = f" and {len(places) - 5} more" if len(places) > 5 else ""
        is_vector = piece.values.ndim == 1 and self.axis
        advice = "For a vector of samples, use `axis=None`." if is_vector else "Drop such columns."
        warn_once(
            f"Layer '{self.name}' found only one value in {names}{more}. Any other value there "
            f"will be scaled up ten million times. {advice}"
        )

    def _warn_unless_adapted(self) -> None:
        if self._was_adapted or self.input_mean is not None:
            return
        with context.escape():  # The statistics may have come from `set_weights` or from a file.
            mean, variance = map(np.asarray, self._statistics)
        if (mean == 0).all() and (variance == 1).all():
            warn_once(
                f"Layer '{self.name}' has never been adapted, so it changes nothing, and `fit` "
                "does not train it. Call its `adapt` method on the training data first."
            )

    def get_config(self) -> dict[str, Any]:
        config, given = super().get_config(), (self.input_mean, self.input_variance)
        return config | {k: v for k, v in zip(("mean", "variance"), given) if k in config}


def _given_statistics(mean: Any, variance: Any) -> tuple[Any, Any]:
    """Return the arguments as numbers or nested lists, which is how a config holds them."""
    if mean is None and variance is None:
        return None, None
    if mean is None or variance is None:
        raise ValueError("Give both `mean` and `variance`, or give neither and call `adapt`.")
    mean, variance = np.asarray(mean, "float64"), np.asarray(variance, "float64")
    if mean.shape != variance.shape:
        raise ValueError(
            f"`mean` and `variance` must have one shape, but got {mean.shape} and {variance.shape}."
        )
    if not np.isfinite([mean, variance]).all() or (variance < 0).any():
        raise ValueError("`mean` and `variance` must be finite, and `variance` not negative.")
    return mean.tolist(), variance.tolist()
