"""Tables of tokens, which are `bytes` or integers: looking them up, counting and storing them."""

import itertools
import os
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from highlevel.text import hashes
from highlevel.text.strings import array_of


class Table:
    """A dict that looks up whole arrays. Its values have the type `dtype`."""

    def __init__(self, pairs: Iterable[tuple[Any, Any]], dtype: str = "int64") -> None:
        self.entries, self.dtype = dict(pairs), dtype

    def find(self, keys: np.ndarray, default: Any) -> np.ndarray:
        """Return the value for each key, or `default` where there is none."""
        found = map(self.entries.get, keys.ravel().tolist(), itertools.repeat(default))
        return array_of(found, self.dtype).reshape(keys.shape)


def unknown_buckets(
    tokens: np.ndarray, count: int, hash_integers: bool = False, key: Sequence[int] | None = None
) -> Any:
    """Return which of `count` shared numbers each token that is in no vocabulary gets."""
    if count == 1:
        return 0
    is_hashed = hash_integers or tokens.dtype == object
    return hashes.buckets(tokens, count, key) if is_hashed else tokens % count


class Tally:
    """How often each token has been seen, and in how many documents."""

    def __init__(self) -> None:
        self.counts: Counter[Any] = Counter()
        self.document_counts: Counter[Any] = Counter()
        self.documents = 0

    def add_documents(self, documents: Sequence[Iterable[Any]]) -> None:
        self.documents += len(documents)
        self.document_counts.update(itertools.chain.from_iterable(map(set, documents)))

    def commonest(self, excluded: Collection[Any]) -> list[Any]:
        """Return the tokens by falling count. As in Keras, a tie goes to the greater token."""
        tokens = sorted(self.counts.keys() - excluded, reverse=True)
        return sorted(tokens, key=self.counts.__getitem__, reverse=True)

    def idf(self, tokens: Iterable[Any]) -> np.ndarray:
        """Return each token's inverse document frequency, which is greater for a rarer one."""
        counts = np.array([self.document_counts[token] for token in tokens])
        return np.log(1 + self.documents / (1 + counts))


def read_lines(path: str | os.PathLike[str]) -> list[bytes]:
    """Return the lines of a user's vocabulary file, whatever system or editor wrote it."""
    if not Path(path).is_file():
        raise ValueError(f"The vocabulary file {os.fspath(path)!r:.200} does not exist.")
    text = Path(path).read_bytes()
    if text.startswith((b"\xff\xfe", b"\xfe\xff")):
        text = text.decode("utf-16").encode()
    lines = text.removeprefix(b"\xef\xbb\xbf").splitlines()
    while lines and not lines[-1]:
        lines.pop()
    return lines


def fits_in_lines(tokens: Sequence[Any]) -> bool:
    """Whether Keras would read these tokens back from a UTF-8 file with one on each line."""
    if not tokens or not isinstance(tokens[-1], bytes):
        return True
    text = b" ".join(tokens)
    is_utf8 = text.decode(errors="ignore").encode() == text
    return is_utf8 and b"\n" not in text and b"\r" not in text and tokens[-1] != b""
