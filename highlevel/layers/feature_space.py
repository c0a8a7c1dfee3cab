"""Preparing a table: one description of its columns stands for many preprocessing layers."""

import builtins
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import highlevel
from highlevel.layers import settings
from highlevel.layers.encoding import CategoryEncoding, Discretization
from highlevel.layers.features import Cross, Feature, TFDConcat, TFDIdentity
from highlevel.layers.hashing import HashedCrossing, Hashing
from highlevel.layers.input_layer import Input
from highlevel.layers.layer import Layer
from highlevel.layers.lookup import IntegerLookup, Lookup, StringLookup
from highlevel.layers.preprocessing import Normalization, Rescaling
from highlevel.naming import unique_name
from highlevel.serialization import builtin
from highlevel.symbolic import KerasTensor
from highlevel.text.strings import as_tokens
from lowlevel import dtypes

# fmt: off
_KINDS = (
    "float", "float_normalized", "float_rescaled", "float_discretized", "integer_categorical",
    "string_categorical", "integer_hashed", "string_hashed",
)
# fmt: on


def _named(name: str | None, kind: str) -> str:
    return f"{name or unique_name(kind)}_preprocessor"


@builtin("layer", module="keras.utils")
class FeatureSpace(Layer):
    """Turn a dict of columns, text and numbers alike, into the vector that a model starts from.

    Args:
        features: For each column, what a method such as `FeatureSpace.float_normalized` returned,
            or just that method's name.
        output_mode: `"concat"` for one vector, in the order of the names with the crosses last, or
            `"dict"` for each by itself.
        crosses: Tuples of the names of categorical features, or results of `FeatureSpace.cross`.
        crossing_dim, hashing_dim, num_discretization_bins: The number of bins for the crosses and
            features that are given by name only.

    >>> space = highlevel.utils.FeatureSpace({"age": "float", "pet": "string_categorical"})
    >>> space.adapt({"age": [20.0, 40.0], "pet": ["cat", "dog"]}, verbose=0)
    >>> space({"age": [30.0], "pet": ["cat"]}).numpy()
    array([[30.,  0.,  0.,  1.]], dtype=float32)
    """

    _not_in_config = ("name",)

    def __init__(
        self,
        features: Mapping[str, Any],
        output_mode: str = "concat",
        crosses: Sequence[Any] | None = None,
        crossing_dim: int = 32,
        hashing_dim: int = 32,
        num_discretization_bins: int = 32,
        name: str | None = None,
    ) -> None:
        super().__init__(name=name)
        if not features or not isinstance(features, Mapping):
            raise ValueError("`features` must be a dict with an entry for each column.")
        self.output_mode = settings.choice(output_mode, "output_mode", "concat", "dict")
        self.crossing_dim, self.hashing_dim = crossing_dim, hashing_dim
        self.num_discretization_bins = num_discretization_bins
        self.features = {key: self._as_feature(key, value) for key, value in features.items()}
        self.crosses = [self._as_cross(cross) for cross in crosses or ()]
        self.inputs = {
            key: Input((1,), dtype=x.dtype, name=key) for key, x in self.features.items()
        }
        self.preprocessors: dict[str, Any] = {
            key: x.preprocessor for key, x in self.features.items()
        }
        self.crossers = {x.name: HashedCrossing(x.crossing_dim, name=x.name) for x in self.crosses}
        self.one_hot_encoders: dict[str, CategoryEncoding] = {}
        self.concat = TFDConcat(-1) if self.output_mode == "concat" else None
        self._encoded: Any = None
        self.built = not any(map(_needs_adapting, self.preprocessors.values()))

    def _as_feature(self, name: str, feature: Any) -> Feature:
        if isinstance(feature, Feature):
            return feature
        kind = settings.choice(feature, f"features[{name!r}]", *_KINDS)
        bins = {"hashed": [self.hashing_dim], "discretized": [self.num_discretization_bins]}
        return getattr(self, kind)(*bins.get(kind.partition("_")[2], []), name=name)

    def _as_cross(self, cross: Any) -> Cross:
        cross = cross if isinstance(cross, Cross) else Cross(cross, self.crossing_dim)
        if unknown := [name for name in cross.feature_names if name not in self.features]:
            raise ValueError(f"A cross names {unknown}, which are not among {[*self.features]}.")
        return cross

    @classmethod
    def cross(cls, feature_names: Any, crossing_dim: int, output_mode: str = "one_hot") -> Cross:
        """Hash the combinations of these categorical features into `crossing_dim` bins."""
        return Cross(feature_names, crossing_dim, output_mode)

    @classmethod
    def feature(cls, dtype: Any, preprocessor: Layer, output_mode: str) -> Feature:
        """Use a layer of your choice. With the mode `"one_hot"`, it must return categories."""
        return Feature(dtype, preprocessor, output_mode)

    @classmethod
    def float(cls, name: str | None = None) -> Feature:
        """Leave a number as it is."""
        return Feature("float32", TFDIdentity(name=_named(name, "float")), "float")

    @classmethod
    def float_rescaled(
        cls, scale: builtins.float = 1.0, offset: builtins.float = 0.0, name: str | None = None
    ) -> Feature:
        """Multiply a number by `scale`, and add `offset`."""
        layer = Rescaling(scale, offset, name=_named(name, "float_rescaled"))
        return Feature("float32", layer, "float")

    @classmethod
    def float_normalized(cls, name: str | None = None) -> Feature:
        """Give a number a mean of 0 and a variance of 1."""
        return Feature("float32", Normalization(name=_named(name, "float_normalized")), "float")

    @classmethod
    def float_discretized(
        cls,
        num_bins: Any,
        bin_boundaries: Any = None,
        output_mode: str = "one_hot",
        name: Any = None,
    ) -> Feature:
        """Put a number in one of `num_bins` equally full bins, or between `bin_boundaries`."""
        layer = Discretization(bin_boundaries, num_bins, name=_named(name, "float_discretized"))
        return Feature("float32", layer, output_mode)

    @classmethod
    def integer_categorical(
        cls,
        max_tokens: Any = None,
        num_oov_indices: int = 1,
        output_mode: str = "one_hot",
        name: Any = None,
    ) -> Feature:
        """Treat each integer as a category, as `IntegerLookup` does."""
        layer = IntegerLookup(max_tokens, num_oov_indices, name=_named(name, "integer_categorical"))
        return Feature("int32", layer, output_mode)

    @classmethod
    def string_categorical(
        cls,
        max_tokens: Any = None,
        num_oov_indices: int = 1,
        output_mode: str = "one_hot",
        name: Any = None,
    ) -> Feature:
        """Treat each string as a category, as `StringLookup` does."""
        layer = StringLookup(max_tokens, num_oov_indices, name=_named(name, "string_categorical"))
        return Feature("string", layer, output_mode)

    @classmethod
    def integer_hashed(
        cls, num_bins: int, output_mode: str = "one_hot", name: Any = None
    ) -> Feature:
        """Hash an integer into one of `num_bins` categories."""
        return Feature("int32", Hashing(num_bins, name=_named(name, "integer_hashed")), output_mode)

    @classmethod
    def string_hashed(
        cls, num_bins: int, output_mode: str = "one_hot", name: Any = None
    ) -> Feature:
        """Hash a string into one of `num_bins` categories."""
        return Feature("string", Hashing(num_bins, name=_named(name, "string_hashed")), output_mode)

    def adapt(self, dataset: Any, verbose: int = 1) -> None:
        """Learn vocabularies and statistics from a dict of columns, a data frame or a `Dataset`.

        The elements of a `Dataset` are dicts, in batches or not, without labels.
        """
        batches = [dataset] if hasattr(dataset, "keys") else dataset
        batches = list(batches) if isinstance(batches, Iterator) else batches
        if (first := next(iter(batches), None)) is None:
            raise ValueError("`adapt` got no data.")
        if hasattr(batches, "batch") and self._is_one_sample(first):
            batches = batches.batch(1024)
        names = [name for name, layer in self.preprocessors.items() if _needs_adapting(layer)]
        progress = highlevel.utils.Progbar(len(names), verbose=verbose, unit_name="feature")
        for name in names:
            self.preprocessors[name].adapt(self._column(batch, name) for batch in batches)
            progress.add(1)
        self.one_hot_encoders.clear()
        self._encoded, self.built = None, True

    def _given(self, data: Any, name: str) -> Any:
        if not hasattr(data, "keys") or name not in data:
            got = list(data.keys()) if hasattr(data, "keys") else f"a {type(data).__name__}"
            raise ValueError(f"Expected a dict with the features {[*self.features]}, not {got}.")
        return as_tokens(data[name])

    def _is_one_sample(self, data: Any) -> bool:
        return all(self._given(data, name).ndim == 0 for name in self.features)

    def _column(self, data: Any, name: str) -> Any:
        x, dtype = self._given(data, name), self.features[name].dtype
        if (dtypes.standardize(x.dtype) == "string") != (dtype == "string"):
            raise ValueError(f"The feature {name!r} is {dtype}, but its data is {x.dtype}.")
        if dtypes.is_float(dtype) and x.dtype != dtype:
            x = highlevel.ops.cast(x, dtype)
        return highlevel.ops.reshape(x, (-1, 1)) if x.ndim < 2 else x

    def __call__(self, data: Any) -> Any:
        # No call is recorded for this layer: a model is made of the layers inside it.
        if not self.built:
            raise ValueError(f"Call `adapt` on the FeatureSpace '{self.name}' before using it.")
        return self.call(data)

    def call(self, data: Any) -> Any:
        values = {
            name: layer(self._column(data, name)) for name, layer in self.preprocessors.items()
        }
        results = {
            name: self._encode(name, self.features[name], values[name]) for name in sorted(values)
        }
        for cross in sorted(self.crosses, key=lambda cross: cross.name):
            bins = self.crossers[cross.name]([values[name] for name in cross.feature_names])
            results[cross.name] = self._encode(cross.name, cross, bins)
        if self.concat is None:
            is_one = self._is_one_sample(data)
            return {name: x[0] if is_one else x for name, x in results.items()}
        joined = self.concat(list(results.values()))
        return joined[0] if self._is_one_sample(data) else joined

    def _encode(self, name: str, part: Feature | Cross, x: Any) -> Any:
        if part.output_mode == "int" and self.concat is not None:
            raise ValueError(f"{name!r} is a category's number, so use `output_mode='dict'`.")
        if part.output_mode != "one_hot":
            return x
        if name not in self.one_hot_encoders:
            layer = self.crossers[name] if isinstance(part, Cross) else part.preprocessor
            self.one_hot_encoders[name] = CategoryEncoding(_categories_of(layer, name))
        return self.one_hot_encoders[name](x)

    def get_inputs(self) -> dict[str, KerasTensor]:
        """Return an `Input` for each feature."""
        return self.inputs

    def get_encoded_features(self) -> Any:
        """Return the symbolic result for `get_inputs()`, on which to build a model."""
        if self._encoded is None:
            self._encoded = self(self.inputs)
        return self._encoded

    def get_build_config(self) -> dict[str, Any] | None:
        if not self.built:
            return None
        return {name: layer.get_build_config() for name, layer in self.preprocessors.items()}

    def build_from_config(self, config: Mapping[str, Any]) -> None:
        self.built = True  # The preprocessors were built from their own configs.

    def save(self, filepath: Any) -> None:
        """Write a `.keras` file, which `highlevel.models.load_model` reads."""
        highlevel.saving.save_model(self, filepath)


def _needs_adapting(layer: Any) -> bool:
    """Whether the layer can be adapted, and was not given what it would learn."""
    if isinstance(layer, Normalization):
        return layer.input_mean is None
    if isinstance(layer, Discretization):
        return layer.num_bins is not None
    vocabulary = getattr(getattr(layer, "_lookup_layer", layer), "_vocabulary", None)
    return hasattr(layer, "adapt") and not (vocabulary and vocabulary.given)


def _categories_of(layer: Any, name: str) -> int:
    if isinstance(layer, Lookup):
        return layer.vocabulary_size()
    if isinstance(layer, Discretization):
        return layer.num_bins or len(layer.bin_boundaries or ()) + 1
    if isinstance(layer, Hashing | HashedCrossing):
        return layer.num_bins
    raise ValueError(f"{name!r} cannot be one-hot: a {type(layer).__name__} gives no categories.")
