"""Layers that number tokens by a hash, and so need no vocabulary. The values are TensorFlow's."""

import numbers
from typing import Any

import numpy as np

from highlevel.layers import settings
from highlevel.layers.encoding import VECTOR_MODES, encode
from highlevel.layers.preprocessing import DataLayer
from highlevel.serialization import builtin
from highlevel.text import hashes
from highlevel.text.ragged import is_ragged, map_flat_values
from highlevel.text.strings import array_of, as_bytes, as_tokens, on_arrays
from lowlevel import dtypes, ops


def salt_key(salt: Any) -> list[int] | None:
    """Return the argument `salt` as the two numbers of a SipHash key."""
    key = [salt, salt] if isinstance(salt, numbers.Integral) else salt
    is_pair = isinstance(key, list | tuple) and len(key) == 2
    if key is not None and not (is_pair and all(isinstance(n, numbers.Integral) for n in key)):
        raise ValueError(f"`salt` must be one integer or two, but got {salt!r}.")
    return None if key is None else [*map(int, key)]


class Binning(DataLayer):
    """A layer that puts each token in one of `num_bins` bins."""

    def _set_up(
        self, num_bins: int, output_mode: str, sparse: bool, dtype: Any, *modes: str
    ) -> None:
        settings.unsupported(sparse=sparse)
        self.num_bins, self.sparse = settings.whole_number(num_bins, "num_bins"), sparse
        self.output_mode = settings.choice(output_mode, "output_mode", "int", *modes)
        if self.output_mode == "int":
            self.dtype_policy = dtype or "int64"
            if not dtypes.is_integer(self.compute_dtype):
                raise ValueError(f"The mode 'int' needs an integer `dtype`, not {self.dtype}.")

    @property
    def input_dtype(self) -> str:
        """The type of inputs that are not text."""
        return "int64"

    def _output(self, bins: Any) -> Any:
        mode, size, dtype = self.output_mode, self.num_bins, self.compute_dtype
        if mode == "int":
            return map_flat_values(ops.cast, bins, dtype)
        if mode == "one_hot" or not is_ragged(bins):
            return map_flat_values(encode, bins, mode, size, dtype)
        bins = bins.to_tensor(-1)
        return encode(ops.maximum(bins, 0), mode, size, dtype, bins >= 0)


@builtin("layer")
class Hashing(Binning):
    """Put each string or integer in a bin by its hash. Different tokens may share a bin.

    Args:
        num_bins: How many bins there are.
        mask_value: The padding, which gets bin 0 to itself.
        salt: One or two integers, for another hash (SipHash, in place of FarmHash).
        output_mode: `"int"` for the bin's number, or a mode of `CategoryEncoding`.
        sparse: Not supported.

    >>> layers.Hashing(5)(["a", "b", "a"]).numpy()
    array([4, 2, 4])
    """

    def __init__(
        self,
        num_bins: int,
        mask_value: Any = None,
        salt: Any = None,
        output_mode: str = "int",
        sparse: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._set_up(num_bins, output_mode, sparse, kwargs.get("dtype"), *VECTOR_MODES)
        self.mask_value, self.salt = mask_value, salt_key(salt)

    def call(self, inputs: Any) -> Any:
        return self._output(on_arrays(self._bins_of, "int64", inputs))

    def _bins_of(self, tokens: np.ndarray) -> np.ndarray:
        tokens, mask = tokens if tokens.dtype == object else tokens.astype("int64"), self.mask_value
        if mask is None or self.num_bins == 1:
            return hashes.buckets(tokens, self.num_bins, self.salt)
        if isinstance(mask, str | bytes) != (tokens.dtype == object):
            raise TypeError(f"The `mask_value` {mask!r} is not of the same type as the inputs.")
        mask = array_of([as_bytes(mask)]).reshape(()) if tokens.dtype == object else mask
        return np.where(tokens == mask, 0, 1 + hashes.buckets(tokens, self.num_bins - 1, self.salt))


@builtin("layer")
class HashedCrossing(Binning):
    """Put each combination of several features, strings or integers, in a bin by its hash.

    With it, a linear model can learn what "this city, at this hour" means.

    Args:
        num_bins: How many bins there are.
        output_mode: `"int"` for the bin's number, or `"one_hot"`.
        sparse: Not supported.

    >>> layers.HashedCrossing(1000)((np.array(["a", "b"]), np.array([1, 2]))).numpy()
    array([485, 357])
    """

    def __init__(
        self,
        num_bins: int,
        output_mode: str = "int",
        sparse: bool = False,
        name: str | None = None,
        dtype: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, dtype=dtype, **kwargs)
        self._set_up(num_bins, output_mode, sparse, dtype, "one_hot")

    def _as_input(self, x: Any) -> Any:
        return [as_tokens(feature) for feature in x] if isinstance(x, list | tuple) else x

    def call(self, inputs: Any) -> Any:
        if not isinstance(inputs, list | tuple) or len(inputs) < 2:
            raise ValueError("A crossing takes a list of two or more features.")
        shapes = {tuple(x.shape) for x in inputs}
        if len(shapes) > 1 or min(shapes)[1:] not in ((), (1,)):
            raise ValueError("The features must share one shape: (), (batch,) or (batch, 1).")
        if any(dtypes.kind(x.dtype) not in ("int", "string") for x in inputs):
            raise ValueError("The features must be integers or text. Discretize floats first.")
        bins_of = lambda *features: hashes.cross(features) % np.uint64(self.num_bins)
        return self._output(on_arrays(bins_of, "int64", *inputs))

    def get_config(self) -> dict[str, Any]:
        config = {key: value for key, value in super().get_config().items() if key != "trainable"}
        return config | ({"dtype": self.dtype_policy.name} if "dtype" in config else {})
