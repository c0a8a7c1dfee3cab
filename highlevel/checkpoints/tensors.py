"""What the files of every format have in common: arrays by name, read one at a time."""

import weakref
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple, Self

import numpy as np

from lowlevel.shapes import Spec

VALUE_SUFFIX = "/.ATTRIBUTES/VARIABLE_VALUE"  # TensorFlow ends a variable's key with this.


class DamageError(ValueError):
    """The file cannot be read, whatever is restored from it."""


class Node(NamedTuple):
    """One saved object. Other objects are given by their place in the list of nodes."""

    children: dict[str, int]
    slots: list[tuple[int, str, int]]  # An optimizer's: the weight, the slot's name, the slot.
    key: str | None = None  # A variable's: the name of its tensor,
    name: str | None = None  # and what the variable called itself.
    state: Any = None  # What `get_state` returned, as `states.encode` gives it.


class SavedTensors(Mapping[str, np.ndarray]):
    """An open file. A format's subclass fills the attributes in `_open`, and defines `_read`."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.format = self.writer = ""  # For people to read.
        self.specs: dict[str, Spec] = {}
        self.metadata: dict[str, Any] = {}
        self.nodes: list[Node] = []  # Only a checkpoint of objects has any. The first is the root.
        self._files = ExitStack()
        weakref.finalize(self, self._files.close)
        try:
            with self._damage_reported():
                self._open()
                self._check_nodes()
        except BaseException:
            self._files.close()
            raise

    def _open(self) -> None:
        raise NotImplementedError

    def _read(self, name: str) -> np.ndarray:
        """Return a new array that has passed its checksum."""
        raise NotImplementedError

    def _check_nodes(self) -> None:
        for node in self.nodes:
            targets = [*node.children.values(), *[i for w, _, s in node.slots for i in (w, s)]]
            if not all(0 <= index < len(self.nodes) for index in targets):
                raise ValueError("It is damaged: an object refers to one that is not there.")
            if node.key is not None and node.key not in self.specs:
                raise ValueError(f"It is damaged: the tensor {node.key!r} is missing.")

    @contextmanager
    def _damage_reported(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if isinstance(error, ImportError) or (isinstance(error, OSError) and error.errno):
                raise  # It is not the content's fault.
            cause = error if isinstance(error, ValueError) else f"It is damaged: {error!r}."
            raise DamageError(f"Cannot load '{self.path}'. {cause}") from error

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self.specs:
            raise KeyError(name)
        with self._damage_reported():
            return self._read(name)

    def __contains__(self, name: object) -> bool:
        return name in self.specs

    def __iter__(self) -> Iterator[str]:
        return iter(self.specs)

    def __len__(self) -> int:
        return len(self.specs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._files.close()


def split_strings(data: bytes, lengths: list[int], shape: tuple[int, ...]) -> np.ndarray:
    """Return an array of the strings that lie end to end in `data`."""
    if sum(lengths) != len(data):
        raise ValueError("It is damaged: the lengths of some strings do not add up.")
    strings, start = np.empty(len(lengths), object), 0
    for index, length in enumerate(lengths):
        strings[index], start = data[start : start + length], start + length
    return strings.reshape(shape)
