"""From raw text to numbers: clean it, cut it into tokens, and look those up."""

import functools
import numbers
import string
from typing import Any

import numpy as np

from highlevel.layers import settings
from highlevel.layers.lookup import StringLookup
from highlevel.layers.vocabularies import AdaptsTokens
from highlevel.serialization import builtin
from highlevel.text import strings
from highlevel.text.ragged import as_tensor, is_ragged
from lowlevel import Tensor, ops
from lowlevel.ops.host import call_host

_PUNCTUATION = string.punctuation.encode()
_CLEANERS = {
    "lower_and_strip_punctuation": lambda text: text.lower().translate(None, _PUNCTUATION),
    "lower": bytes.lower,
    "strip_punctuation": lambda text: text.translate(None, _PUNCTUATION),
}
_SPLITTERS: dict[str, Any] = {"whitespace": bytes.split, "character": strings.characters}


def _from_lookup(name: str) -> Any:
    """Return a method that the inner `StringLookup` carries out."""

    @functools.wraps(getattr(StringLookup, name))
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        return getattr(self._lookup_layer, name)(*args, **kwargs)

    return method


@builtin("layer")
class TextVectorization(AdaptsTokens):
    """Turn each text into the numbers of its words, or into one vector that counts them.

    In the mode `"int"`, 0 is padding and 1 is an unknown word.

    Args:
        max_tokens: The most numbers that there may be. `adapt` keeps the commonest tokens.
        standardize: `"lower"`, `"strip_punctuation"`, `"lower_and_strip_punctuation"` (all for
            ASCII only), None, or a function on a tensor of text.
        split: `"whitespace"`, `"character"`, None, or a function that returns a ragged tensor.
        ngrams: Make tokens of runs of up to this many words, or of just the lengths in a tuple.
        output_mode: As for `StringLookup`.
        output_sequence_length: Pad or cut each text to this many numbers. Otherwise a batch is as
            long as its longest text, and the model is compiled again for each new length.
        pad_to_max_tokens, vocabulary, idf_weights, encoding: As for `StringLookup`.
        sparse: Not supported.
        ragged: Return a ragged tensor, without padding.

    >>> layer = layers.TextVectorization()
    >>> layer.adapt(["The cat sat.", "The end!"])
    >>> layer(["the cat flew", "End"]).numpy()
    array([[2, 5, 1],
           [4, 0, 0]])
    """

    def __init__(
        self,
        max_tokens: int | None = None,
        standardize: Any = "lower_and_strip_punctuation",
        split: Any = "whitespace",
        ngrams: Any = None,
        output_mode: str = "int",
        output_sequence_length: int | None = None,
        pad_to_max_tokens: bool = False,
        vocabulary: Any = None,
        idf_weights: Any = None,
        sparse: bool = False,
        ragged: bool = False,
        encoding: str = "utf-8",
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        size = kwargs.pop("vocabulary_size", None)
        super().__init__(name=name, **kwargs)
        self._lookup_layer = lookup = StringLookup(
            *(max_tokens, 1, "", "[UNK]", vocabulary, idf_weights, False, output_mode or "int"),
            *(pad_to_max_tokens, sparse, encoding, f"{self.name}_lookup"),
            vocabulary_size=size,
        )
        self._max_tokens, self._output_mode = lookup.max_tokens, lookup.output_mode
        self._pad_to_max_tokens, self._sparse, self._encoding = pad_to_max_tokens, sparse, encoding
        self._standardize = _step(standardize, "standardize", _CLEANERS)
        self._split, self._ragged = _step(split, "split", _SPLITTERS), ragged
        self._ngrams, self._widths = ngrams, _ngram_widths(ngrams)
        length = self._output_sequence_length = output_sequence_length
        if length is not None:
            self._output_sequence_length = settings.whole_number(length, "output_sequence_length")
        if (ragged or length) and self._output_mode != "int":
            raise ValueError("`output_sequence_length` and `ragged` need the `output_mode` 'int'.")

    get_vocabulary, set_vocabulary = map(_from_lookup, ["get_vocabulary", "set_vocabulary"])
    vocabulary_size = _from_lookup("vocabulary_size")
    reset_state, finalize_state = map(_from_lookup, ["reset_state", "finalize_state"])
    save_assets, load_assets = map(_from_lookup, ["save_assets", "load_assets"])
    save_own_variables = _from_lookup("save_own_variables")
    load_own_variables = _from_lookup("load_own_variables")

    def _vocabulary_config(self) -> dict[str, Any]:
        lookup = self._lookup_layer
        return lookup._vocabulary_config() | {"vocabulary_size": lookup.vocabulary_size()}

    @property
    def input_dtype(self) -> str:
        """The type of the inputs."""
        return "string"

    def adapt(self, data: Any, batch_size: int | None = None, steps: int | None = None) -> None:
        """Make a vocabulary of the tokens in these texts, with the commonest first.

        `data` is an array, a list or an iterable of batches, of which at most `steps` are read.
        `batch_size` makes no difference.
        """
        self._adapt(data, steps)

    def update_state(self, data: Any) -> None:
        """Count the tokens of one batch of texts."""
        texts = as_tensor(strings.as_tokens(data))
        self._lookup_layer.update_state(
            self._tokens(texts if texts.ndim > 1 else ops.reshape(texts, (-1, 1)))
        )

    def call(self, inputs: Any) -> Any:
        is_dense = not (is_ragged(inputs) or self._ragged or self._output_mode == "one_hot")
        if self._split is None or not is_dense:
            return self._vectorize(inputs)
        # As one step on the host, it hides the number of tokens, which differs in each batch.
        lookup, size = self._lookup_layer, self._output_sequence_length
        width = None if self._output_mode == "int" else lookup._known_width()

        def run(texts: np.ndarray) -> list[np.ndarray]:
            lookup._require_width(width)
            return [np.asarray(self._vectorize(ops.convert_to_tensor(texts)))]

        dtype = "float32" if self._output_mode == "tf_idf" else "int64"
        shape = (*ops.shape(_without_column(inputs)), width or size)
        return call_host(run, [inputs], [(shape, dtype)], pure=True)[0]

    def _vectorize(self, texts: Any) -> Any:
        result = self._lookup_layer.call(self._tokens(texts))
        length = self._output_sequence_length
        if self._output_mode != "int" or not result.ndim:
            return result
        if is_ragged(result) and self._ragged:
            return result[..., :length]
        if is_ragged(result):
            return result.to_tensor(shape=[*[None] * (result.ndim - 1), length])
        if length is None:
            return result
        return ops.pad(result, [*[(0, 0)] * (result.ndim - 1), (0, length)])[..., :length]

    def _tokens(self, texts: Any) -> Any:
        texts = strings.as_text(texts)
        if isinstance(self._standardize, str):
            texts = strings.each(_CLEANERS[self._standardize], "string", texts)
        elif self._standardize:
            texts = as_tensor(self._standardize(texts))
        if isinstance(self._split, str):
            texts = strings.cut(_SPLITTERS[self._split], "string", _without_column(texts))
        elif self._split:
            texts = as_tensor(self._split(_without_column(texts)))
        if self._widths is None:
            return texts
        runs = lambda words: [run for n in self._widths or () for run in strings.ngrams(words, n)]
        return strings.each_row(runs, "string", texts, many=True)


def _without_column(texts: Tensor) -> Tensor:
    if texts.ndim < 2 or is_ragged(texts):
        return texts
    if texts.shape[-1] not in (1, None):
        raise ValueError(
            f"Each sample must be one text, but the shape is {texts.shape}. If they are tokens "
            "already, use `split=None`."
        )
    return ops.reshape(texts, ops.shape(texts)[:-1])


def _step(value: Any, name: str, choices: dict[str, Any]) -> Any:
    return value if value is None or callable(value) else settings.choice(value, name, *choices)


def _ngram_widths(ngrams: Any) -> Any:
    if isinstance(ngrams, list | tuple):
        return tuple(settings.whole_number(n, "ngrams") for n in ngrams)
    if ngrams is not None and not (isinstance(ngrams, numbers.Integral) and 0 < int(ngrams) <= 64):
        raise ValueError(f"`ngrams` must be None, 1 to 64, or a tuple, but got {ngrams!r}.")
    return None if ngrams is None else range(1, int(ngrams) + 1)
