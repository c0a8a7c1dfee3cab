"""The stages that call a user's function on each element."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from highlevel.data.blocks import Block, join_alike
from highlevel.data.functions import ElementFunction, element_keys
from highlevel.data.reader import Outcome, Reader, capacity_for
from highlevel.data.stage import Stage
from lowlevel import tree
from lowlevel.tensor import Tensor


class Calling(Reader):
    """Base for readers with a function. They count its calls, to give each one a random key."""

    saved: tuple[str, ...] = ("calls", "seed")

    def start(self, function: ElementFunction, threads: int = 1) -> None:
        self.function, self.threads = function, threads
        self.calls, self.seed = 0, self.lap.entropy(self.stage)

    def run(self, blocks: Sequence[Block]) -> list[Outcome]:
        keys = element_keys(self.seed, self.calls, sum(block.size for block in blocks))
        self.calls += len(keys)
        return self.function.run(blocks, keys, self.threads)

    def call(self, number: int, element: Any) -> Any:
        return self.function(Tensor._wrap(element_keys(self.seed, number, 1)[0]), element)


class Map(Calling):
    capacity = 32  # Until results have shown how large they are.

    def produce(self, wanted: int) -> list[Outcome]:
        # Threads wait for each other at the end, so each should have many elements before that.
        capacity = self.capacity if self.threads == 1 else max(self.capacity, 16 * self.threads)
        results = self.run(self.inputs[0].collect(max(min(wanted, capacity), self.threads)))
        outcomes: list[Outcome] = []
        for kind, run in itertools.groupby(results, type):
            alike: list[Any] = list(run)
            outcomes += join_alike(alike) if kind is Block else alike
        self.capacity = capacity_for(outcomes)
        return outcomes


class Filter(Calling):
    def produce(self, wanted: int) -> list[Outcome]:
        kept: list[Outcome] = []
        while not kept and (blocks := self.inputs[0].collect(wanted)):
            for block in blocks:
                kept += self._sift(block)
        return kept

    def _sift(self, block: Block) -> list[Outcome]:
        kept: list[Outcome] = []
        for verdicts in self.run([block]):
            size = verdicts.size if isinstance(verdicts, Block) else 1
            judged, block = block.rows(0, size), block.rows(size)
            if isinstance(verdicts, Exception):
                kept.append(verdicts)
            elif len(numbers := np.flatnonzero(_truths(verdicts))):
                kept.append(judged.pick(numbers))
        return kept


class TakeWhile(Calling):
    saved = (*Calling.saved, "has_ended")
    has_ended = False

    def produce(self, wanted: int) -> list[Outcome]:
        # One at a time, since each may be the last that should be read.
        if self.has_ended or not (block := self.inputs[0].read(1)):
            return []
        (verdict,) = self.run([block])
        if isinstance(verdict, Exception):
            raise verdict
        self.has_ended = not _truths(verdict)[0]
        return [] if self.has_ended else [block]


def _truths(verdicts: Block) -> np.ndarray:
    if verdicts.form != (tree.LEAF, ((), np.dtype(bool))):
        raise ValueError(
            f"A predicate must return one boolean, but it returned {verdicts.element()!r:.200}. "
            "Use a comparison, and `all` or `any` if it has several entries."
        )
    return verdicts.columns[0]


class Scan(Calling):
    saved = (*Calling.saved, "carried")

    def start(self, function: ElementFunction, initial: Block) -> None:  # type: ignore[override]
        super().start(function)
        self.carried, self.structure = initial, initial.structure

    def produce(self, wanted: int) -> list[Outcome]:
        if not (block := self.inputs[0].read(1)):
            return []
        self.calls += 1
        result = self.call(self.calls - 1, (self.carried.element(), block.element()))
        if not isinstance(result, tuple) or len(result) != 2:
            raise TypeError(f"`scan_func` must return `(state, output)`, but got {result!r:.200}.")
        self.carried = Block.of(result[0])
        return [Block.of(result[1])]

    def reopen(self, state: dict[str, Any]) -> None:
        self.carried = self.carried._replace(structure=self.structure)


class Interleave(Calling):
    """Takes turns among the datasets that the function makes of a few elements."""

    saved = (*Calling.saved, "turn", "taken", "origins", "has_ended")

    def start(self, function: ElementFunction, cycle: int, run: int | None) -> None:  # type: ignore[override]
        super().start(function)
        self.run_length, self.turn, self.taken, self.has_ended = run, 0, 0, False
        self.slots: list[Reader | None] = [None] * cycle
        self.origins: list[Any] = [None] * cycle  # The number and element behind each slot.

    def produce(self, wanted: int) -> list[Outcome]:
        while not self.has_ended or any(self.slots):
            reader = self.slots[self.turn] or self._fill_slot()
            limit = wanted if self.run_length is None else self.run_length - self.taken
            block = reader.read(min(wanted, limit)) if reader else None
            self.taken += block.size if block else 0
            if not block:
                self.slots[self.turn] = self.origins[self.turn] = None
            if not block or self.taken == self.run_length:
                self.turn, self.taken = (self.turn + 1) % len(self.slots), 0
            if block:
                return [block]
        return []

    def _fill_slot(self) -> Reader | None:
        if self.has_ended or not (block := self.inputs[0].read(1)):
            self.has_ended = True
            return None
        self.calls += 1
        self.slots[self.turn] = self._open(self.calls - 1, block)
        self.origins[self.turn] = [self.calls - 1, block]
        return self.slots[self.turn]

    def _open(self, number: int, block: Block) -> Reader:
        lap = self.lap.within(self.lap.numbers.get(self.stage, 0), number)
        return as_dataset(self.call(number, block.element()))._open(lap)

    def find_spec(self) -> Any:
        """The first inner dataset speaks for all, unless the elements behind them vary in shape."""
        shapes = [getattr(x, "shape", ()) for x in tree.leaves(self.stage._inputs[0].element_spec)]
        varies = any(shape is None or None in shape[1:] for shape in shapes)
        reader = None if varies else self._fill_slot()
        return reader.stage.element_spec if reader else super().find_spec()

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {"slots": [x and x.get_state() for x in self.slots]}

    def reopen(self, state: dict[str, Any]) -> None:
        self.slots = [origin and self._open(*origin) for origin in self.origins]
        for reader, inner in zip(self.slots, state["slots"]):
            if reader:
                reader.set_state(inner)


def as_dataset(result: Any) -> Stage:
    if not isinstance(result, Stage):
        raise TypeError(
            f"`map_func` must return a dataset here, but it returned {result!r:.200}. Use `map`, "
            "or wrap the result in `Dataset.from_tensor_slices`."
        )
    return result
