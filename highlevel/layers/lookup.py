"""Layers that number tokens by their place in a vocabulary."""

import functools
from typing import Any

import numpy as np

from highlevel.layers import settings
from highlevel.layers.encoding import MAX_BINS, VECTOR_MODES, encode
from highlevel.layers.hashing import salt_key
from highlevel.layers.vocabularies import Vocabulary, VocabularyHolder
from highlevel.serialization import builtin
from highlevel.text.ragged import is_ragged, map_flat_values
from highlevel.text.strings import array_of, on_arrays
from highlevel.text.vocabulary import unknown_buckets
from lowlevel import ops

_OLD_MODES = {"binary": "multi_hot", "tf-idf": "tf_idf"}
_UNKNOWN = -2  # While looking up. In a vector mode, the mask token is -1, and is not counted.


class Lookup(VocabularyHolder):
    """What `StringLookup` and `IntegerLookup` share, which is all but the type of the tokens."""

    def __init__(
        self,
        max_tokens: int | None,
        num_oov_indices: int,
        mask_token: Any,
        oov_token: Any,
        vocabulary: Any,
        idf_weights: Any,
        invert: bool,
        output_mode: str,
        pad_to_max_tokens: bool,
        sparse: bool,
        salt: Any,
        oov_method: str = "floormod",
        vocabulary_size: int | None = None,
        **kwargs: Any,
    ) -> None:
        settings.unsupported(sparse=sparse)
        super().__init__(**kwargs)
        count = lambda n, name, least: None if n is None else settings.whole_number(n, name, least)
        self.max_tokens = count(max_tokens, "max_tokens", 2)
        self._saved_size = count(vocabulary_size, "vocabulary_size", 0)
        self.num_oov_indices = settings.whole_number(num_oov_indices, "num_oov_indices", 0)
        mode = _OLD_MODES.get(output_mode, output_mode)
        self.output_mode = settings.choice(mode, "output_mode", "int", *VECTOR_MODES, "tf_idf")
        self.oov_method = settings.choice(oov_method, "oov_method", "floormod", "farmhash")
        self.mask_token, self.oov_token, self.salt = mask_token, oov_token, salt_key(salt)
        self.invert, self.pad_to_max_tokens, self.sparse = invert, pad_to_max_tokens, sparse
        self._check_settings()
        if vocabulary is not None:
            self._start_with(vocabulary, idf_weights)
        elif idf_weights is not None:
            raise ValueError("`idf_weights` need the `vocabulary` that they belong to.")
        self._build_at_once()

    def _check_settings(self) -> None:
        self._token(self.mask_token), self._token(self.oov_token)
        if self.num_oov_indices > MAX_BINS:
            raise ValueError(f"`num_oov_indices` can be at most {MAX_BINS}.")
        if self.pad_to_max_tokens and self.max_tokens is None:
            raise ValueError("`pad_to_max_tokens` needs `max_tokens`.")
        if self.invert and self.output_mode != "int":
            raise ValueError(f"`invert` needs the `output_mode` 'int', not {self.output_mode!r}.")
        if self.salt and self._token_dtype != "string" and self.oov_method != "farmhash":
            raise ValueError("`salt` needs `oov_method='farmhash'`.")

    @property
    def input_dtype(self) -> str:
        """The type of the inputs."""
        return "int64" if self.invert else self._token_dtype

    def call(self, inputs: Any) -> Any:
        if self.invert:
            return on_arrays(self._tokens_of, self._token_dtype, inputs)
        if self.output_mode == "int":
            return on_arrays(self._numbers_of, "int64", inputs)
        width = self._known_width()
        numbers = on_arrays(functools.partial(self._numbers_of, width=width), "int64", inputs)
        if self.output_mode == "one_hot":
            return map_flat_values(encode, numbers, "one_hot", width, "int64")
        if is_ragged(numbers):  # `encode` counts along axis 1.
            numbers = ops.moveaxis(numbers.to_tensor(-1), -1, 1)
        mode, weights = self.output_mode, ops.cast(numbers >= 0, "int64")
        if mode == "tf_idf":
            mode, weights = "count", on_arrays(self._weights_of, "float32", numbers)
        return encode(ops.maximum(numbers, 0), mode, width, weights.dtype, weights)

    def _width(self) -> int:
        """Return the length of the vectors."""
        return (self.pad_to_max_tokens and self.max_tokens) or self.vocabulary_size()

    def _known_width(self) -> int:
        if not (self.pad_to_max_tokens or self._saved_size):
            self._known()
        return self._width()

    def _known(self) -> Vocabulary:
        if self._vocabulary is None:
            raise RuntimeError(
                f"Layer '{self.name}' has no vocabulary. Call its `adapt` or `set_vocabulary` "
                "first. A `.keras` file holds vocabularies, but a weights file or a clone does not."
            )
        return self._vocabulary

    # These run on the host, so even a compiled model uses the latest vocabulary.

    def _numbers_of(self, tokens: np.ndarray, width: int | None = None) -> np.ndarray:
        tokens = self._typed(tokens)
        numbers = self._known().numbers.find(tokens, _UNKNOWN)
        self._require_width(width)
        if self.mask_token is not None:
            mask = array_of([self._token(self.mask_token)], self._token_dtype).reshape(())
            numbers[tokens == mask] = 0 if self.output_mode == "int" else -1
        if len(unknown := tokens[numbers == _UNKNOWN]):
            numbers[numbers == _UNKNOWN] = self._numbers_for_unknown(unknown)
        return numbers

    def _require_width(self, width: int | None) -> None:
        if width not in (None, self._width()):
            raise ValueError(
                f"Layer '{self.name}' now makes vectors of {self._width()} numbers, but the model "
                f"was compiled for {width}. Adapt the layer before making the model."
            )

    def _numbers_for_unknown(self, tokens: np.ndarray) -> Any:
        if not (count := self.num_oov_indices):
            raise ValueError(
                f"Layer '{self.name}' expected tokens of its vocabulary, but got "
                f"{tokens[:5].tolist()}. To allow others, set `num_oov_indices=1`."
            )
        first = len(self._special_tokens()) - count
        return first + unknown_buckets(tokens, count, self.oov_method == "farmhash", self.salt)

    def _tokens_of(self, numbers: np.ndarray) -> np.ndarray:
        numbers, tokens = self._typed(numbers, "int64"), self._known().tokens
        start, blank = len(self._special_tokens()), "" if self._token_dtype == "string" else -1
        unknown = self._token(blank if self.oov_token is None else self.oov_token)

        def token(number: int) -> Any:
            if number == 0 and self.mask_token is not None:
                return self._token(self.mask_token)
            return tokens[number - start] if 0 <= number - start < len(tokens) else unknown

        found = map(token, numbers.ravel().tolist())
        return array_of(found, self._token_dtype).reshape(numbers.shape)

    def _weights_of(self, numbers: np.ndarray) -> np.ndarray:
        if self._idf is None or len(self._idf) < self.vocabulary_size():
            raise ValueError(f"Layer '{self.name}' lacks `idf_weights` for some of its tokens.")
        return np.where(numbers >= 0, self._idf[numbers], 0)

    def get_build_config(self) -> dict[str, Any]:
        return {}  # Nothing depends on the input's shape.


@builtin("layer")
class StringLookup(Lookup):
    """Replace each string by its number in a vocabulary, which you give or `adapt` finds.

    Args:
        max_tokens: The most numbers that there may be. `adapt` keeps the commonest tokens.
        num_oov_indices: How many numbers unknown tokens share, by their hash. With 0, an unknown
            token is an error.
        mask_token: The padding, which gets the number 0, and is left out of vectors.
        oov_token: What stands for an unknown token.
        vocabulary: A list of tokens, or the path of a file with one on each line.
        idf_weights: For the mode `"tf_idf"`, a weight for each token of `vocabulary`.
        invert: Go the other way, from numbers to tokens.
        output_mode: `"int"`, a mode of `CategoryEncoding`, or `"tf_idf"`, which is `"count"` with
            more weight on the tokens that few samples have.
        pad_to_max_tokens: Make vectors `max_tokens` long, however small the vocabulary is.
        sparse: Not supported.
        encoding: How `get_vocabulary` decodes the tokens' bytes.
        salt: One or two integers that change the hash of unknown tokens.

    >>> layers.StringLookup(vocabulary=["red", "green"])(["green", "pink"]).numpy()
    array([2, 0])
    """

    _token_dtype = "string"

    def __init__(
        self,
        max_tokens: int | None = None,
        num_oov_indices: int = 1,
        mask_token: str | None = None,
        oov_token: str | None = "[UNK]",
        vocabulary: Any = None,
        idf_weights: Any = None,
        invert: bool = False,
        output_mode: str = "int",
        pad_to_max_tokens: bool = False,
        sparse: bool = False,
        encoding: str = "utf-8",
        name: str | None = None,
        salt: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**settings.passed_on(locals(), "encoding"))
        self.encoding = encoding


@builtin("layer")
class IntegerLookup(Lookup):
    """Replace each integer, such as a user's ID, by its number in a vocabulary.

    Args:
        vocabulary_dtype: Only `"int64"`.
        oov_method: Which of several numbers an unknown integer gets: its remainder (`"floormod"`)
            or its hash (`"farmhash"`).

    The other arguments are those of `StringLookup`.

    >>> layer = layers.IntegerLookup()
    >>> layer.adapt([70, 512, 512])
    >>> layer.get_vocabulary(), layer([70, 3]).numpy()
    ([-1, 512, 70], array([2, 0]))
    """

    _token_dtype = "int64"

    def __init__(
        self,
        max_tokens: int | None = None,
        num_oov_indices: int = 1,
        mask_token: int | None = None,
        oov_token: int | None = -1,
        vocabulary: Any = None,
        vocabulary_dtype: str = "int64",
        idf_weights: Any = None,
        invert: bool = False,
        output_mode: str = "int",
        sparse: bool = False,
        pad_to_max_tokens: bool = False,
        oov_method: str = "floormod",
        salt: Any = None,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**settings.passed_on(locals(), "vocabulary_dtype"))
        self.vocabulary_dtype = settings.choice(vocabulary_dtype, "vocabulary_dtype", "int64")
