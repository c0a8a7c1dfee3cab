"""Keras 2's helpers for sequences: padding, windows of a time series, and word2vec's pairs."""

import math
import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from highlevel.layers.settings import whole_number
from highlevel.py_dataset import PyDataset
from highlevel.utils import pad_sequences

__all__ = ["TimeseriesGenerator", "make_sampling_table", "pad_sequences", "skipgrams"]


class TimeseriesGenerator(PyDataset):
    """Batches of windows of a series, each with the target of the step that follows it.

    Args:
        data, targets: Arrays with a row for each step.
        length: How many steps a window spans.
        sampling_rate: Keep one of every so many steps of a window.
        stride: The number of steps from one window to the next.
        start_index, end_index: The first and the last step to use.
        shuffle: Draw each batch's windows at random.
        reverse: Put each window's steps in backward order.

    >>> series = np.arange(5)
    >>> highlevel.preprocessing.sequence.TimeseriesGenerator(series, series, length=3)[0]
    (array([[0, 1, 2],
           [1, 2, 3]]), array([3, 4]))
    """

    def __init__(
        self,
        data: Any,
        targets: Any,
        length: int,
        sampling_rate: int = 1,
        stride: int = 1,
        start_index: int = 0,
        end_index: int | None = None,
        shuffle: bool = False,
        reverse: bool = False,
        batch_size: int = 128,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if len(data) != len(targets):
            raise ValueError(f"There are {len(data)} steps of data, but {len(targets)} targets.")
        self.data, self.targets = np.asarray(data), np.asarray(targets)
        self.length, self.stride = whole_number(length, "length"), whole_number(stride, "stride")
        self.sampling_rate = whole_number(sampling_rate, "sampling_rate")
        self.batch_size = whole_number(batch_size, "batch_size")
        self.shuffle, self.reverse = shuffle, reverse
        self.start_index = whole_number(start_index, "start_index", 0) + length  # The first target.
        self.end_index = len(data) - 1 if end_index is None else end_index
        if not self.start_index <= self.end_index < len(data):
            raise ValueError(
                f"Targets would run from step {self.start_index} to step {self.end_index} of "
                f"{len(data)}. Use a shorter `length`, or other indices."
            )

    def _target_steps(self) -> range:
        return range(self.start_index, self.end_index + 1, self.stride)

    def __len__(self) -> int:
        return math.ceil(len(self._target_steps()) / self.batch_size)

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        first = range(len(self))[index] * self.batch_size
        steps = np.array(self._target_steps()[first : first + self.batch_size])
        if self.shuffle:
            steps = np.random.randint(self.start_index, self.end_index + 1, self.batch_size)
        offsets = np.arange(-self.length, 0, self.sampling_rate)[:: -1 if self.reverse else 1]
        return self.data[steps[:, None] + offsets], self.targets[steps]


def make_sampling_table(size: int, sampling_factor: float = 1e-05) -> np.ndarray:
    """Return the chance of keeping the word of each rank. Common words are kept less often.

    Frequencies are taken to follow Zipf's law.
    """
    rank = np.maximum(np.arange(size), 1)
    rarity = rank * (np.log(rank) + 0.577) + 0.5 - 1 / (12 * rank)  # 0.577 is Euler's constant.
    return np.minimum(1.0, np.sqrt(sampling_factor * rarity))


def skipgrams(
    sequence: Sequence[int],
    vocabulary_size: int,
    window_size: int = 4,
    negative_samples: float = 1.0,
    shuffle: bool = True,
    categorical: bool = False,
    sampling_table: Any = None,
    seed: int | None = None,
) -> tuple[list[list[int]], list[Any]]:
    """Return pairs of words and their labels: 1 for neighbours, and 0 for a random second word.

    Args:
        sequence: The numbers of a text's words. 0 is padding.
        vocabulary_size: One more than the greatest number.
        window_size: How far apart neighbours may be.
        negative_samples: How many random pairs there are for each true one.
        categorical: Whether the labels are one-hot.
        sampling_table: The chance of using each word, as from `make_sampling_table`.
        seed: Decides the shuffle. Other draws come from Python's `random`.
    """
    words, pairs = [int(word) for word in sequence], []
    for i, word in enumerate(words):
        if word and (sampling_table is None or sampling_table[word] >= random.random()):
            near = words[max(i - window_size, 0) : i] + words[i + 1 : i + 1 + window_size]
            pairs += [[word, other] for other in near if other]
    samples = [(pair, 1) for pair in pairs]
    if negative_samples > 0:
        firsts = [word for word, _ in pairs]
        random.shuffle(firsts)
        for i in range(int(len(pairs) * negative_samples)):
            samples.append(([firsts[i % len(firsts)], random.randint(1, vocabulary_size - 1)], 0))
    if shuffle:
        (random if seed is None else random.Random(seed)).shuffle(samples)
    labels = [[1 - label, label] if categorical else label for _, label in samples]
    return [pair for pair, _ in samples], labels
