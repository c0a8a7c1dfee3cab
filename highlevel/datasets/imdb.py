"""50,000 film reviews from IMDB, each negative (0) or positive (1). From Maas et al. (2011)."""

import numpy as np

from highlevel.datasets.pickles import read_arrays
from highlevel.datasets.rows import shuffled
from highlevel.datasets.sources import Parts, find_one
from highlevel.datasets.texts import Encoding, read_word_index

__all__ = ["get_word_index", "load_data"]

_SHA256 = "69664113be75683a8fe16e3ed0ab59fda8886cb3cd7ada244f7d9544e4676b9f"
_INDEX_MD5 = "bfafd718b763782e994055a2d397834f"


def load_data(
    path: str = "imdb.npz",
    num_words: int | None = None,
    skip_top: int = 0,
    maxlen: int | None = None,
    seed: int | None = 113,
    start_char: int | None = 1,
    oov_char: int | None = 2,
    index_from: int = 3,
    *,
    nb_words: int | None = None,
) -> Parts:
    """Return `(x_train, y_train), (x_test, y_test)`. Each review is a list of word ids.

    Args:
        path: The name that the file has in Keras's cache.
        num_words: Ids from this one up, which are the rarer words, become `oov_char`.
        skip_top: So do ids below this one, which are the commonest words.
        maxlen: Leave out reviews of this many ids or more. None is cut short.
        seed: Decides the order of the reviews.
        start_char: The id that begins each review, if not `None`.
        oov_char: The id of unknown words. With `None`, they are left out.
        index_from: A word's id is its rank in `get_word_index()` plus this.
        nb_words: Keras 1's name for `num_words`.
    """
    file, generator = find_one("imdb.npz", _SHA256, path), np.random.RandomState(seed)
    x_train, y_train, x_test, y_test = read_arrays(file, "x_train", "y_train", "x_test", "y_test")
    encoding = Encoding(nb_words or num_words, skip_top, maxlen, start_char, oov_char, index_from)
    train, test = encoding.apply(
        shuffled(x_train, y_train, generator), shuffled(x_test, y_test, generator)
    )
    return train, test


def get_word_index(path: str = "imdb_word_index.json") -> dict[str, int]:
    """Return each word's rank by frequency, from 1. Add `index_from` to get its id."""
    return read_word_index("imdb_word_index.json", _INDEX_MD5, path)
