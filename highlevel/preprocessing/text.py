"""The `Tokenizer` of Keras 2, which works on Python's strings. See also `TextVectorization`."""

import hashlib
import json
import math
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

__all__ = ["Tokenizer", "hashing_trick", "one_hot", "text_to_word_sequence", "tokenizer_from_json"]

_FILTERS = '!"#$%&()*+,-./:;<=>?@[\\]^_`{|}~\t\n'  # The apostrophe is not among them.
_SETTINGS = ("num_words", "filters", "lower", "split", "char_level", "oov_token", "document_count")
_TABLES = ("word_counts", "word_docs", "index_docs", "index_word", "word_index")


def text_to_word_sequence(
    input_text: str, filters: str = _FILTERS, lower: bool = True, split: str = " "
) -> list[str]:
    """Cut a text into words, at `split` and at each character of `filters`.

    >>> highlevel.preprocessing.text.text_to_word_sequence("It's late, go!")
    ["it's", 'late', 'go']
    """
    text = input_text.lower() if lower else input_text
    return list(filter(None, text.translate(dict.fromkeys(map(ord, filters), split)).split(split)))


def hashing_trick(
    text: str,
    n: int,
    hash_function: Any = None,
    filters: str = _FILTERS,
    lower: bool = True,
    split: str = " ",
    analyzer: Callable[[str], list[str]] | None = None,
) -> list[int]:
    """Give each word a number from 1 to `n - 1` by its hash.

    `hash_function` is a function or `"md5"`. The default, Python's `hash`, differs in each run.
    """
    md5 = lambda word: int.from_bytes(hashlib.md5(word.encode(), usedforsecurity=False).digest())
    hashed = md5 if hash_function == "md5" else hash_function or hash
    words = analyzer(text) if analyzer else text_to_word_sequence(text, filters, lower, split)
    return [1 + hashed(word) % (n - 1) for word in words]


def one_hot(
    input_text: str,
    n: int,
    filters: str = _FILTERS,
    lower: bool = True,
    split: str = " ",
    analyzer: Callable[[str], list[str]] | None = None,
) -> list[int]:
    """Do the `hashing_trick` with Python's `hash`. Despite the name, it returns no vectors."""
    return hashing_trick(input_text, n, hash, filters, lower, split, analyzer)


class Tokenizer:
    """Numbers words from 1, with the commonest first, and turns texts into lists of those numbers.

    Args:
        num_words: Use only the numbers below this. `word_index` still lists every word.
        filters, lower, split: As for `text_to_word_sequence`.
        char_level: Whether each character is a token.
        oov_token: The word, with the number 1, that stands for all unknown ones. Without it, they
            are left out.
        analyzer: A function that cuts a text into words, in place of the usual way.

    >>> tokenizer = highlevel.preprocessing.text.Tokenizer(oov_token="?")
    >>> tokenizer.fit_on_texts(["The cat sat.", "The end!"])
    >>> tokenizer.texts_to_sequences(["the cat flew"])
    [[2, 3, 1]]
    """

    def __init__(
        self,
        num_words: int | None = None,
        filters: str = _FILTERS,
        lower: bool = True,
        split: str = " ",
        char_level: bool = False,
        oov_token: str | None = None,
        analyzer: Callable[[str], list[str]] | None = None,
        *,
        document_count: int = 0,
    ) -> None:
        self.num_words, self.filters, self.lower, self.split = num_words, filters, lower, split
        self.char_level, self.oov_token, self.analyzer = char_level, oov_token, analyzer
        self.document_count = document_count
        self.word_counts: dict[str, int] = OrderedDict()
        self.word_docs: dict[str, int] = defaultdict(int)  # In how many texts each word was.
        self.index_docs: dict[int, int] = defaultdict(int)
        self.word_index: dict[str, int] = {}
        self.index_word: dict[int, str] = {}

    def _words(self, text: Any) -> Sequence[str]:
        if isinstance(text, list):
            return [word.lower() for word in text] if self.lower else text
        if not isinstance(text, str):
            raise TypeError(f"A text is a string or a list of words, but got {text!r:.80}.")
        if self.char_level:
            return text.lower() if self.lower else text
        if self.analyzer:
            return self.analyzer(text)
        return text_to_word_sequence(text, self.filters, self.lower, self.split)

    def fit_on_texts(self, texts: Iterable[Any]) -> None:
        """Count the words of these texts too, and number all words anew."""
        for words in map(self._words, texts):
            self.document_count += 1
            for word, count in Counter(words).items():
                self.word_counts[word] = self.word_counts.get(word, 0) + count
                self.word_docs[word] += 1
        ranked = sorted(self.word_counts, key=self.word_counts.__getitem__, reverse=True)
        ranked = ranked if self.oov_token is None else [self.oov_token, *ranked]
        self.word_index = {word: number for number, word in enumerate(ranked, 1)}
        self.index_word = {number: word for word, number in self.word_index.items()}
        self.index_docs.update({self.word_index[word]: n for word, n in self.word_docs.items()})

    def fit_on_sequences(self, sequences: Iterable[Iterable[int]]) -> None:
        """Count in how many of these each number is, which the mode `"tfidf"` needs."""
        for sequence in sequences:
            self.document_count += 1
            for number in set(sequence):
                self.index_docs[number] += 1

    def _is_used(self, number: int | None) -> bool:
        return number is not None and number < (self.num_words or math.inf)

    def texts_to_sequences_generator(self, texts: Iterable[Any]) -> Iterator[list[int]]:
        """Yield the numbers of each text's words."""
        unknown = self.word_index.get(self.oov_token)  # type: ignore[arg-type]
        for words in map(self._words, texts):
            numbers = (n if self._is_used(n) else unknown for n in map(self.word_index.get, words))
            yield [number for number in numbers if number is not None]

    def texts_to_sequences(self, texts: Iterable[Any]) -> list[list[int]]:
        """Return the numbers of each text's words."""
        return list(self.texts_to_sequences_generator(texts))

    def sequences_to_texts_generator(self, sequences: Iterable[Iterable[int]]) -> Iterator[str]:
        """Yield the words for each list of numbers, with spaces between them."""
        unknown = self.oov_token if self.oov_token in self.word_index else None
        word = lambda n: self.index_word.get(n, unknown) if self._is_used(n) else unknown
        for sequence in sequences:
            yield " ".join(x for x in map(word, map(int, sequence)) if x is not None)

    def sequences_to_texts(self, sequences: Iterable[Iterable[int]]) -> list[str]:
        """Return the words for each list of numbers, with spaces between them."""
        return list(self.sequences_to_texts_generator(sequences))

    def texts_to_matrix(self, texts: Iterable[Any], mode: str = "binary") -> np.ndarray:
        """Return a row for each text, as `sequences_to_matrix` does."""
        return self.sequences_to_matrix(self.texts_to_sequences(texts), mode)

    def sequences_to_matrix(self, sequences: Sequence[Any], mode: str = "binary") -> np.ndarray:
        """Return a row for each sequence, with a column for each number.

        It says whether the number is there (`"binary"`), how often (`"count"`), what share it has
        (`"freq"`), or weighs it by how few of the fitted texts have it (`"tfidf"`).
        """
        idf = lambda number: math.log(
            1 + self.document_count / (1 + self.index_docs.get(number, 0))
        )
        scores = {
            "binary": lambda number, count, length: 1,
            "count": lambda number, count, length: count,
            "freq": lambda number, count, length: count / length,
            "tfidf": lambda number, count, length: (1 + math.log(count)) * idf(number),
        }
        if mode not in scores:
            raise ValueError(f"`mode` must be one of {list(scores)}, but got {mode!r}.")
        if not (self.num_words or self.word_index) or (mode == "tfidf" and not self.document_count):
            raise ValueError("The tokenizer has seen no texts. Call `fit_on_texts` first.")
        matrix = np.zeros((len(sequences), self.num_words or len(self.word_index) + 1))
        for row, sequence in zip(matrix, sequences):
            for number, count in Counter(n for n in sequence if n < len(row)).items():
                row[number] = scores[mode](number, count, len(sequence))
        return matrix

    def get_config(self) -> dict[str, Any]:
        """Return the settings, and each table as JSON text. An `analyzer` is not among them."""
        tables = {name: json.dumps(getattr(self, name)) for name in _TABLES}
        return {name: getattr(self, name) for name in _SETTINGS} | tables

    def to_json(self, **kwargs: Any) -> str:
        """Return what `tokenizer_from_json` reads. `kwargs` go to `json.dumps`."""
        return json.dumps(
            {"class_name": type(self).__name__, "config": self.get_config()}, **kwargs
        )


def tokenizer_from_json(json_string: str) -> Tokenizer:
    """Make the tokenizer that `Tokenizer.to_json` described."""
    saved = json.loads(json_string)
    config = saved.get("config", {}) if isinstance(saved, dict) else {}
    if missing := [name for name in _SETTINGS + _TABLES if name not in config]:
        raise ValueError(f"This is not what `Tokenizer.to_json` returns: it lacks {missing}.")
    tokenizer = Tokenizer(**{name: config[name] for name in _SETTINGS})
    for name in _TABLES:
        as_key = int if name.startswith("index") else str  # JSON has only text for keys.
        getattr(tokenizer, name).update({as_key(k): v for k, v in json.loads(config[name]).items()})
    return tokenizer
