"""What `StringLookup` and `IntegerLookup` know: their tokens, and how they get and keep them."""

import os
from collections import Counter
from collections.abc import KeysView, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from highlevel.layers import settings
from highlevel.layers.adapting import NO_DATA, tables_of
from highlevel.layers.preprocessing import DataLayer
from highlevel.serialization import deserialize_keras_object
from highlevel.text import patterns
from highlevel.text.ragged import is_ragged
from highlevel.text.strings import as_tokens
from highlevel.text.vocabulary import Table, Tally, fits_in_lines, read_lines

FILE = "vocabulary.txt"
ROWS_AT_ONCE = 4096  # `adapt` holds the tokens of this many samples.


class Vocabulary:
    """The ordinary tokens, numbered from `start`. `given` is how the constructor got them."""

    def __init__(self, tokens: list[Any], start: int) -> None:
        self.tokens, self.size = tokens, start + len(tokens)
        self.numbers = Table(zip(tokens, range(start, self.size)))
        self.given: dict[str, Any] | None = None


class AdaptsTokens(DataLayer):
    """A layer that learns a vocabulary from the batches that its `update_state` is shown."""

    _not_in_config: ClassVar[tuple[str, ...]] = (
        *DataLayer._not_in_config,
        *("vocabulary", "idf_weights", "vocabulary_size"),
    )
    reset_state: Any
    update_state: Any
    finalize_state: Any
    _vocabulary_config: Any

    def _adapt(self, data: Any, steps: int | None) -> None:
        steps = None if steps is None else settings.whole_number(steps, "steps")
        self.reset_state()
        rows = 0
        for batch in map(as_tokens, tables_of(data, steps)):
            rows += (count := len(batch) if batch.ndim else 1)
            for start in range(0, count, ROWS_AT_ONCE):
                is_large = count > ROWS_AT_ONCE
                self.update_state(batch[start : start + ROWS_AT_ONCE] if is_large else batch)
        if not rows:
            raise ValueError(NO_DATA)
        self.finalize_state()

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        return config | (self._vocabulary_config() if "name" in config else {})

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """Make the layer again. A vocabulary from `adapt` or a file is an asset, and not here."""
        vocabulary = config.get("vocabulary")
        if isinstance(vocabulary, Mapping):
            vocabulary = deserialize_keras_object(vocabulary)
        if isinstance(vocabulary, str | os.PathLike):
            raise ValueError(
                f"The config names the vocabulary file {vocabulary!r:.200}, but loading never "
                "reads other files. Make the layer with that `vocabulary` yourself."
            )
        return super().from_config({k: v for k, v in config.items() if k != "has_input_vocabulary"})


class VocabularyHolder(AdaptsTokens):
    """Numbers go first to the mask token, then to unknown tokens, and then to the vocabulary."""

    _token_dtype: ClassVar[str]
    encoding = "utf-8"
    max_tokens: int | None
    num_oov_indices: int
    mask_token: Any
    oov_token: Any
    output_mode: str
    invert: bool
    _saved_size: int | None  # What the config promised, before the tokens themselves are loaded.
    _vocabulary: Vocabulary | None = None
    _idf: np.ndarray | None = None  # A weight for each number.
    _tally: Tally | None = None

    def _token(self, value: Any) -> Any:
        """Return a token as tensors hold it."""
        if value is None:
            return None
        if self._token_dtype == "string" and isinstance(value, str | bytes):
            return patterns.encode(value) if isinstance(value, str) else bytes(value)
        if self._token_dtype != "string" and _is_integer(value):
            return int(value)
        raise ValueError(f"{value!r:.80} is not a token of {type(self).__name__}.")

    def _special_tokens(self) -> list[Any]:
        has_mask = self.mask_token is not None and self.output_mode == "int"
        return [self.mask_token] * has_mask + [self.oov_token] * self.num_oov_indices

    def get_vocabulary(self, include_special_tokens: bool = True) -> list[Any]:
        """Return the tokens in the order of their numbers, with or without those at the front."""
        tokens = _readable(self._vocabulary.tokens if self._vocabulary else [], self.encoding)
        return self._special_tokens() + tokens if include_special_tokens else tokens

    def vocabulary_size(self) -> int:
        """Return how many numbers there are, with those for the mask and for unknown tokens."""
        if self._vocabulary:
            return self._vocabulary.size
        return self._saved_size or len(self._special_tokens())

    def set_vocabulary(self, vocabulary: Any, idf_weights: Any = None) -> None:
        """Use these tokens, or those on the lines of this file, in place of any earlier ones.

        They may start with all of the special tokens. The mode `"tf_idf"` needs a weight for each.
        """
        if (idf_weights is None) == (self.output_mode == "tf_idf"):
            raise ValueError("Give `idf_weights` with a vocabulary in the mode 'tf_idf', only.")
        tokens, special = self._read_tokens(vocabulary), self._special_tokens()
        weights = None if idf_weights is None else np.array(idf_weights, "float32")
        if weights is not None and weights.shape != (len(tokens),):
            raise ValueError(f"{len(tokens)} tokens need as many `idf_weights`: {weights.shape}.")
        if tokens[: len(special)] == [self._token(token) for token in special]:
            tokens = tokens[len(special) :]
        self._check_tokens(tokens)
        self._use(tokens, weights)

    def _read_tokens(self, vocabulary: Any) -> list[Any]:
        if isinstance(vocabulary, str | os.PathLike):
            items = self._parsed(read_lines(vocabulary))
        else:
            items = np.asarray(vocabulary).tolist() if hasattr(vocabulary, "shape") else vocabulary
        if (
            not isinstance(items, Sequence | KeysView)
            or isinstance(items, str | bytes)
            or not items
        ):
            raise ValueError(f"A vocabulary is a list of tokens or a file, not {items!r:.80}.")
        return [self._token(item) for item in items]

    def _parsed(self, lines: list[bytes]) -> list[Any]:
        try:
            return lines if self._token_dtype == "string" else [int(line) for line in lines]
        except ValueError as error:
            raise ValueError(f"Each line of the vocabulary must be an integer: {error}") from None

    def _check_tokens(self, tokens: list[Any]) -> None:
        if repeated := [token for token, count in Counter(tokens).items() if count > 1]:
            raise ValueError(f"The vocabulary repeats {_readable(repeated[:10])}. List each once.")
        for reserved in [None, self.mask_token, *[self.oov_token] * self.invert]:
            if self._token(reserved) in tokens:
                raise ValueError(
                    f"The vocabulary holds the reserved token {reserved!r}. Leave it out, or start "
                    f"with exactly {self._special_tokens()[:10]}."
                )
        size = len(self._special_tokens()) + len(tokens)
        if size > (self.max_tokens or size):
            raise ValueError(f"{size} tokens in all are more than `max_tokens`, {self.max_tokens}.")

    def _use(self, tokens: list[Any], weights: np.ndarray | None) -> None:
        self._vocabulary = Vocabulary(tokens, len(self._special_tokens()))
        if weights is not None:  # An unknown token counts as an average one.
            missing = self._vocabulary.size - len(weights)
            average = weights.mean() if weights.size else 0
            self._idf = np.concatenate([np.full(missing, average), weights]).astype("float32")

    def _start_with(self, vocabulary: Any, idf_weights: Any) -> None:
        self.set_vocabulary(vocabulary, idf_weights)
        if self._vocabulary and not isinstance(vocabulary, str | os.PathLike):
            weights = None if idf_weights is None else np.asarray(idf_weights).tolist()
            tokens = _readable(self._read_tokens(vocabulary))
            self._vocabulary.given = {"vocabulary": tokens, "idf_weights": weights}

    def adapt(self, data: Any, steps: int | None = None) -> None:
        """Make a vocabulary of the tokens in `data`, with the commonest first.

        It is an array, a list or an iterable of batches, of which at most `steps` are read.
        """
        self._adapt(data, steps)

    def reset_state(self) -> None:
        """Forget what `update_state` has counted."""
        self._tally = None

    def update_state(self, data: Any) -> None:
        """Count the tokens of one batch, in which each row is a document."""
        if self._vocabulary and self._vocabulary.given:
            raise ValueError(
                f"Layer '{self.name}' was given its `vocabulary`. To `adapt` it, make it without."
            )
        data, tally = as_tokens(data), self._tally or Tally()
        tokens = self._typed(np.asarray(data.flat_values if is_ragged(data) else data))
        tally.counts.update(tokens.ravel().tolist())
        if self.output_mode == "tf_idf" and is_ragged(data):
            tally.add_documents(data.merge_dims(1, -1).to_list())
        elif self.output_mode == "tf_idf":
            tally.add_documents([np.ravel(row).tolist() for row in np.atleast_1d(tokens)[:, None]])
        self._tally = tally

    def finalize_state(self) -> None:
        """Turn what `update_state` has counted into the vocabulary."""
        if self._tally is None:
            return
        room = self.max_tokens and max(self.max_tokens - len(self._special_tokens()), 0)
        reserved = {self._token(self.mask_token), self._token(self.oov_token)}
        tokens = self._tally.commonest(reserved)[:room]
        self._use(tokens, self._tally.idf(tokens) if self.output_mode == "tf_idf" else None)
        self.reset_state()

    def _typed(self, tokens: np.ndarray, dtype: str | None = None) -> np.ndarray:
        """Check an input's type only now, because a saved model is built from shapes alone."""
        wants_text = (dtype or self._token_dtype) == "string"
        if tokens.size and wants_text != (tokens.dtype == object):
            raise TypeError(
                f"Layer '{self.name}' expected {'text' if wants_text else 'integers'}, but got "
                f"{tokens.flat[0]!r:.80}. `StringLookup` takes text, and `IntegerLookup` integers."
            )
        return tokens if wants_text else tokens.astype("int64")

    def _vocabulary_config(self) -> dict[str, Any]:
        known, size = self._vocabulary, self.vocabulary_size()
        config = {"vocabulary": None, "idf_weights": None}
        if known and known.given:
            config = dict(known.given)
        elif known and not fits_in_lines(known.tokens):  # JSON can hold any text.
            weights = None if self._idf is None else self._idf[:size].tolist()
            tokens = _readable(self._special_tokens() + known.tokens)
            config = {"vocabulary": tokens, "idf_weights": weights}  # type: ignore[dict-item]
        return config | {"vocabulary_size": size if known else self._saved_size}

    def save_assets(self, dir_path: Any) -> None:
        """Write the tokens to `vocabulary.txt` in a folder, unless they are in the config."""
        if self._vocabulary and self._vocabulary_config()["vocabulary"] is None:
            tokens = _readable(self._special_tokens() + self._vocabulary.tokens)
            Path(dir_path, FILE).write_bytes("\n".join(map(str, tokens)).encode())

    def load_assets(self, dir_path: Any) -> None:
        """Read what `save_assets` wrote."""
        start, promised = len(self._special_tokens()), self._saved_size
        if dir_path is None or not Path(dir_path, FILE).is_file():
            if not self._vocabulary and (promised or 0) > start:
                raise ValueError(f"The vocabulary of layer '{self.name}' is not in the file.")
            return
        lines = Path(dir_path, FILE).read_bytes().replace(b"\r\n", b"\n").split(b"\n")
        if not self._vocabulary and (promised or 0) > start and len(lines) != promised:
            raise ValueError(
                f"Layer '{self.name}' had {promised} tokens, but its saved vocabulary has "
                f"{len(lines)} lines. Keras cannot save a token with a newline in it."
            )
        if not (self._vocabulary and self._vocabulary.given):
            self._use(self._parsed(lines[start:]), None)

    def save_own_variables(self, store: Any) -> None:
        if self._idf is not None:
            store["idf_weights"] = self._idf[: self.vocabulary_size()]

    def load_own_variables(self, store: Any) -> None:
        if "idf_weights" in store and self.output_mode == "tf_idf":
            self._idf = np.array(store["idf_weights"], "float32").ravel()


def _readable(tokens: list[Any], encoding: str = "utf-8") -> list[Any]:
    return [x.decode(encoding, "surrogateescape") if isinstance(x, bytes) else x for x in tokens]


def _is_integer(value: Any) -> bool:
    is_number = isinstance(value, int | float | np.integer | np.floating)
    return is_number and abs(value) < 2**63 and value == int(value)
