"""What `imdb` and `reuters` share: texts that are lists of words' ranks by frequency."""

import json
from typing import NamedTuple

import numpy as np

from highlevel.datasets.rows import Rows
from highlevel.datasets.sources import find_one


class Encoding(NamedTuple):
    """The arguments of `load_data` that turn ranks into ids. See `imdb.load_data`."""

    num_words: int | None
    skip_top: int
    maxlen: int | None
    start_char: int | None
    oov_char: int | None
    index_from: int

    def apply(self, *parts: Rows) -> list[Rows]:
        marked = [self._marked(*part) for part in parts]
        # As in Keras, the limit is exclusive even by default, so the rarest word is unknown.
        limit = self.num_words or max(max(x, default=0) for texts, _ in marked for x in texts)
        known = range(self.skip_top, int(limit))
        return [(self._within(known, texts), labels) for texts, labels in marked]

    def _marked(self, x: np.ndarray, y: np.ndarray) -> tuple[list[list[int]], np.ndarray]:
        start, offset = [] if self.start_char is None else [self.start_char], self.index_from
        kept = [i for i in range(len(x)) if not self.maxlen or len(start) + len(x[i]) < self.maxlen]
        if not kept:
            raise ValueError(f"No text is shorter than `maxlen={self.maxlen}`. Raise it.")
        return [start + [int(rank) + offset for rank in x[i]] for i in kept], y[kept]

    def _within(self, known: range, texts: list[list[int]]) -> np.ndarray:
        rows, unknown = np.empty(len(texts), object), self.oov_char
        for i, text in enumerate(texts):
            ids = [word if word in known else unknown for word in text]
            rows[i] = [word for word in ids if word is not None] if unknown is None else ids
        return rows


def read_word_index(name: str, file_hash: str, path: str) -> dict[str, int]:
    return json.loads(find_one(name, file_hash, path).read_bytes())
