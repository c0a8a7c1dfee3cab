"""The parts of a `FeatureSpace`, under the names that Keras's files give them."""

from collections.abc import Sequence
from typing import Any

from highlevel.layers import settings
from highlevel.layers.layer import Layer
from highlevel.serialization import Configurable, builtin
from lowlevel import Tensor, dtypes, ops

_part = builtin("layer", module="keras.src.layers.preprocessing.feature_space")


@_part
class Feature(Configurable):
    """One column: its type, the layer that it goes through, and what becomes of the result."""

    def __init__(self, dtype: Any, preprocessor: Layer, output_mode: str) -> None:
        if not isinstance(preprocessor, Layer):
            raise ValueError(f"A feature's `preprocessor` must be a layer: {preprocessor!r:.80}.")
        self.dtype, self.preprocessor = dtypes.standardize(dtype), preprocessor
        self.output_mode = settings.choice(output_mode, "output_mode", "int", "one_hot", "float")


@_part
class Cross(Configurable):
    """Several categorical features, whose combinations are hashed into `crossing_dim` bins."""

    def __init__(
        self, feature_names: Sequence[str], crossing_dim: int, output_mode: str = "one_hot"
    ) -> None:
        self.feature_names = tuple(feature_names)
        self.crossing_dim = settings.whole_number(crossing_dim, "crossing_dim")
        self.output_mode = settings.choice(output_mode, "output_mode", "int", "one_hot")

    @property
    def name(self) -> str:
        """The key of its result."""
        return "_X_".join(self.feature_names)


@_part
class TFDIdentity(Layer):
    """The preprocessor of a feature that needs none."""

    def call(self, x: Tensor) -> Tensor:
        return x


@_part
class TFDConcat(Layer):
    """Join the encoded features. Unlike `Concatenate`, it keeps no memory of their shapes."""

    def __init__(self, axis: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.axis = axis

    def call(self, xs: Sequence[Tensor]) -> Tensor:
        return ops.concatenate(xs, self.axis)
