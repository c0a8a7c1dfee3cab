"""11,228 newswires from Reuters, each on one of 46 topics."""

from highlevel.datasets.rows import read_shuffled, split
from highlevel.datasets.sources import Parts, find_one
from highlevel.datasets.texts import Encoding, read_word_index

__all__ = ["get_label_names", "get_word_index", "load_data"]

_SHA256 = "d6586e694ee56d7a4e65172e12b3e987c03096cb01eab99753921ef915959916"
_INDEX_MD5 = "4d44cc38712099c9e383dc6e5f11a921"
_TOPICS = """cocoa grain veg-oil earn acq wheat copper housing money-supply coffee sugar trade
    reserves ship cotton carcass crude nat-gas cpi money-fx interest gnp meal-feed alum oilseed gold
    tin strategic-metal livestock retail ipi iron-steel rubber heat jobs lei bop zinc orange
    pet-chem dlr gas silver wpi hog lead"""


def load_data(
    path: str = "reuters.npz",
    num_words: int | None = None,
    skip_top: int = 0,
    maxlen: int | None = None,
    test_split: float = 0.2,
    seed: int | None = 113,
    start_char: int | None = 1,
    oov_char: int | None = 2,
    index_from: int = 3,
) -> Parts:
    """Return `(x_train, y_train), (x_test, y_test)`. Each newswire is a list of word ids.

    `test_split` is the fraction to test on. The other arguments are those of `imdb.load_data`.
    """
    rows = read_shuffled(find_one("reuters.npz", _SHA256, path), seed)
    (rows,) = Encoding(num_words, skip_top, maxlen, start_char, oov_char, index_from).apply(rows)
    return split(*rows, test_split)


def get_word_index(path: str = "reuters_word_index.json") -> dict[str, int]:
    """Return each word's rank by frequency, from 1. Add `index_from` to get its id."""
    return read_word_index("reuters_word_index.json", _INDEX_MD5, path)


def get_label_names() -> tuple[str, ...]:
    """Return the topics, in the order of their labels.

    >>> highlevel.datasets.reuters.get_label_names()[3]
    'earn'
    """
    return tuple(_TOPICS.split())
