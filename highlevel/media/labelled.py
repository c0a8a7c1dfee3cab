"""What the `*_dataset_from_directory` functions share: finding, labelling and splitting files."""

import functools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from highlevel.data import Dataset, TensorSpec
from highlevel.data.blocks import Block, as_array, flatten
from highlevel.data.reader import Outcome
from highlevel.media import folders
from highlevel.media.lookups import looked_up, require_own_format, seeded_order
from lowlevel.ops.arguments import require_one_of

# From paths to their contents, in order: arrays with a row for each file, and errors.
Load = Callable[[Sequence[str]], Sequence[np.ndarray | Exception]]


@dataclass
class Folder:
    """The arguments that all of those functions take."""

    directory: Any
    labels: Any
    label_mode: str | None
    class_names: Any
    batch_size: int | None
    shuffle: bool
    seed: int | None
    validation_split: float | None
    subset: str | None
    follow_links: bool
    format: str
    verbose: bool

    @classmethod
    def of(cls, arguments: dict[str, Any]) -> "Folder":
        return cls(*[arguments[name] for name in cls.__dataclass_fields__])

    def __post_init__(self) -> None:
        self.directory = os.fsdecode(self.directory)
        require_own_format(self.format)
        require_one_of("label_mode", self.label_mode, ("int", "categorical", "binary", None))
        require_one_of("subset", self.subset, ("training", "validation", "both", None))
        if self.labels is not None and not isinstance(self.labels, list | tuple | np.ndarray):
            require_one_of("labels", self.labels, ("inferred", None))
        self.labels = None if self.label_mode is None else self.labels
        if self.class_names is not None and not isinstance(self.labels, str):
            raise ValueError("`class_names` picks subfolders, so it needs `labels='inferred'`.")
        if not 0 <= (self.validation_split or 0) < 1:
            raise ValueError(f"`validation_split` is between 0 and 1, not {self.validation_split}.")
        if bool(self.validation_split) != bool(self.subset):
            raise ValueError("Give both `validation_split` and `subset`, or neither.")
        if self.subset and self.shuffle and self.seed is None:
            raise ValueError(
                "Give a `seed` with `validation_split`, or the training and validation sets of two "
                "calls would overlap."
            )

    def datasets(
        self, suffixes: tuple[str, ...], load: Load, spec: Any, batch: Any = Dataset.batch
    ) -> Any:
        """Return the dataset of the `subset`, or a list of both."""
        paths, labels, names = self._found(suffixes)
        ending = "" if names is None else f" belonging to {len(names)} classes"
        self._say(f"Found {len(paths)} files{ending}.")
        if not paths:
            where = " the subfolders of" if isinstance(self.labels, str) else ""
            raise ValueError(
                f"There are no {', '.join(suffixes)} files in{where} '{self.directory}'. It needs "
                "a subfolder for each class, unless you pass `labels=None`."
            )
        encode = None if names is None else self._encoding(labels, len(names))
        if encode:
            example = encode(labels[:1])
            spec = spec, TensorSpec(example.shape[1:], example.dtype)
        order, seed = seeded_order(len(paths), self.shuffle, self.seed)
        results = []
        for part, rows in self._parts(order).items():
            own = [paths[row] for row in rows]
            fetch = functools.partial(_fetch, load, own, encode and labels[rows], encode)
            is_mixed = (self.subset, part) != ("both", "validation")
            dataset: Any = looked_up(
                len(own), fetch, spec, self.batch_size, seed if is_mixed else None, batch
            )
            dataset.class_names, dataset.file_paths = names, own
            results.append(dataset)
        return results if self.subset == "both" else results[0]

    def _say(self, text: str) -> None:
        if self.verbose:
            print(text)

    def _found(self, suffixes: tuple[str, ...]) -> tuple[list[str], Any, list[str] | None]:
        """Return the paths, their labels and the classes' names."""
        under = lambda folder: folders.files_under(folder, suffixes, self.follow_links)
        if self.labels is None:
            return under(self.directory), None, None
        if not isinstance(self.labels, str):
            paths = under(self.directory)
            if len(self.labels) != len(paths):
                raise ValueError(
                    f"There are {len(self.labels)} `labels`, but {len(paths)} files in "
                    f"'{self.directory}'. Give one for each, in the order of the sorted paths."
                )
            return paths, as_array(list(self.labels)), list(map(str, sorted(set(self.labels))))
        present = folders.subfolders(self.directory)
        names = present if self.class_names is None else list(self.class_names)
        if not set(names) <= set(present) or len(set(names)) < len(names):
            raise ValueError(
                f"`class_names` must each be another subfolder of '{self.directory}', which has "
                f"{present!r:.500}, but got {names!r:.500}."
            )
        groups = [under(os.path.join(self.directory, name)) for name in names]
        labels = np.arange(len(names), dtype="int32").repeat(list(map(len, groups)))
        return [path for group in groups for path in group], labels, names

    def _encoding(self, labels: np.ndarray, classes: int) -> Callable[[Any], np.ndarray]:
        """Return a function that gives some of the labels the form of `label_mode`."""
        if self.label_mode == "int":
            return lambda some: some
        if self.label_mode == "binary":
            if classes != 2:
                raise ValueError(f"`label_mode='binary'` is for 2 classes, but found {classes}.")
            return lambda some: some.astype("float32")[:, None]
        if not np.isin(labels, range(classes)).all():
            raise ValueError(f"To be 'categorical', `labels` must be from 0 to {classes - 1}.")
        return lambda some: (some[:, None] == np.arange(classes)).astype("float32")

    def _parts(self, order: np.ndarray) -> dict[str | None, np.ndarray]:
        """Return the rows of each subset that is wanted. The last ones are for validation."""
        if not self.subset or not self.validation_split:
            return {None: order}
        edge = len(order) - int(self.validation_split * len(order))
        both = {"training": order[:edge], "validation": order[edge:]}
        parts: Any = both if self.subset == "both" else {self.subset: both[self.subset]}
        for name, rows in parts.items():
            if not len(rows):
                raise ValueError(
                    f"A `validation_split` of {self.validation_split} leaves none of the "
                    f"{len(order)} files for {name}."
                )
            self._say(f"Using {len(rows)} files for {name}.")
        return parts


def _fetch(load: Load, paths: list[str], labels: Any, encode: Any, numbers: Any) -> list[Outcome]:
    outcomes: list[Outcome] = []
    for x in load([paths[number] for number in numbers]):
        own, numbers = np.split(numbers, [1 if isinstance(x, Exception) else len(x)])
        if not isinstance(x, Exception):  # `Block.of_rows` would copy the batch.
            columns, structure = flatten((x, encode(labels[own])) if encode else x)
        outcomes.append(x if isinstance(x, Exception) else Block(structure, columns, len(x)))
    return outcomes


def attempted(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make `function` return the error of a bad file, so that it keeps its place in the data."""

    def attempt(*arguments: Any) -> Any:
        try:
            return function(*arguments)
        except (OSError, ValueError) as error:
            return error

    return attempt
