"""Shuffling through a buffer, many elements at a time."""

from typing import Any

import numpy as np

from highlevel.data.blocks import Block, boxed, join_alike
from highlevel.data.reader import Outcome, Reader
from highlevel.data.states import decode, encode
from lowlevel import tree


class Buffer:
    """Elements in numbered places: as rows of arrays, or once their shapes differ, as objects."""

    def __init__(self, capacity: int) -> None:
        self.capacity, self.size, self.is_boxed = capacity, 0, False
        self.store = Block(tree.LEAF, [], 0)
        self.is_borrowed = False  # The first block is kept as it is, until something is written.

    def append(self, block: Block) -> None:
        if not self.size:
            self.store, self.size, self.is_borrowed = block, block.size, True
            return
        block = self._fitted(block)
        self._own(self.size + block.size)
        self._write(slice(self.size, self.size + block.size), block)
        self.size += block.size

    def get(self, places: np.ndarray) -> list[Block]:
        return self._unboxed(self.store.pick(places))

    def exchange(self, places: np.ndarray, block: Block) -> list[Block]:
        """Put each element of `block` at its place in turn, and return those that were there."""
        block = self._fitted(block)
        self._own(self.size)
        leaving = self.store.pick(places)
        # Where a place comes up again, what leaves is the element that has just arrived there.
        order = np.argsort(places, kind="stable")
        again = np.flatnonzero(np.diff(places[order]) == 0)
        for target, source in zip(leaving.columns, block.columns):
            target[order[again + 1]] = source[order[again]]
        last = np.delete(order, again)
        self._write(places, block)
        if len(again):  # NumPy does not promise which of several writes to one place wins.
            repeated = np.intersect1d(last, order[again + 1])
            self._write(places[repeated], block.pick(repeated))
        return self._unboxed(leaving)

    def _write(self, places: Any, block: Block) -> None:
        for target, source in zip(self.store.columns, block.columns):
            target[places] = source

    def _own(self, size: int) -> None:
        """Make sure of `size` places that may be written to."""
        if self.is_borrowed or size > self.store.size:
            old = self.store.rows(0, self.size)
            # Memory that is never written costs nothing, so growing in long strides saves copies.
            room = min(self.capacity, 64 * size if old.nbytes < 2**24 else 2 * size)
            columns = [np.empty((room, *x.shape[1:]), x.dtype) for x in old.columns]
            self.store, self.is_borrowed = Block(old.structure, columns, room), False
            self._write(slice(self.size), old)

    def _fitted(self, block: Block) -> Block:
        if not self.is_boxed and block.form != self.store.form:
            self.store, self.is_boxed = _boxed(self.store.rows(0, self.size)), True
        return _boxed(block) if self.is_boxed else block

    def _unboxed(self, block: Block) -> list[Block]:
        return join_alike(block.columns[0]) if self.is_boxed else [block]


def _boxed(block: Block) -> Block:
    # Copies, so that one element does not keep its whole block in memory.
    singles = [block.pick(np.array([i])) for i in range(block.size)] if block.size > 1 else [block]
    return Block(tree.LEAF, [boxed(singles)], block.size)


class Shuffle(Reader):
    """Each new element takes a random place in the buffer, and pushes out the one that was there.

    When the input ends, the buffer is emptied in a random order.
    """

    saved = ("seed", "drawn", "emptied")

    def start(self, capacity: int, reshuffles: bool) -> None:
        self.buffer = Buffer(capacity)
        self.seed = self.lap.entropy(self.stage) if reshuffles else self.stage._seed
        self.random = np.random.default_rng(self.seed)
        self.drawn = 0
        self.emptied: int | None = None  # Counts once the input has ended.
        self.order = np.arange(0)

    def produce(self, wanted: int) -> list[Outcome]:
        source, buffer = self.inputs[0], self.buffer
        while self.emptied is None:
            room = buffer.capacity - buffer.size
            if not (block := source.read(room or wanted)):
                self.emptied, self.order = 0, self.random.permutation(buffer.size)
            elif room:
                buffer.append(block)
            else:
                self.drawn += block.size  # One draw each, however the elements are grouped.
                places = (self.random.random(block.size) * buffer.size).astype(np.intp)
                return [*buffer.exchange(places, block)]
        places = self.order[self.emptied :][: min(wanted, buffer.store.capacity)]
        self.emptied += len(places)
        return [*buffer.get(places)] if len(places) else []

    def get_state(self) -> dict[str, Any]:
        left = np.arange(self.buffer.size) if self.emptied is None else self.order[self.emptied :]
        return super().get_state() | {"buffer": encode(self.buffer.get(left) if len(left) else [])}

    def reopen(self, state: dict[str, Any]) -> None:
        for block in decode(state["buffer"], self.stage):
            self.buffer.append(block)
        self.random = np.random.default_rng(self.seed)
        self.random.bit_generator.advance(self.drawn)  # type: ignore[attr-defined]
        if self.emptied is not None:
            self.emptied, self.order = 0, np.arange(self.buffer.size)
