"""The stages that choose, repeat and combine elements without looking at them."""

import itertools
from contextlib import suppress
from typing import Any

from highlevel.data.blocks import BLOCK_SIZE, Block
from highlevel.data.reader import Outcome, Reader
from highlevel.warn import warn_once
from lowlevel import tree


class Pass(Reader):
    def produce(self, wanted: int) -> list[Outcome]:
        return [*self.inputs[0].collect(wanted)]


class Slice(Reader):
    """The elements from `first` up to `stop`, which may be None, in steps of `step`."""

    saved = ("position",)

    def start(self, first: int, stop: int | None, step: int) -> None:
        self.first, self.stop, self.step, self.position = first, stop, step, 0

    def produce(self, wanted: int) -> list[Outcome]:
        while self.stop is None or self.position < self.stop:
            gap = max(self.first - self.position, (self.first - self.position) % self.step)
            count = (
                min(gap, BLOCK_SIZE) if gap >= BLOCK_SIZE else gap + (wanted - 1) * self.step + 1
            )
            left = count if self.stop is None else self.stop - self.position
            if not (block := self.inputs[0].read(min(count, left))):
                break
            self.position += block.size
            if block.size > gap:
                return [block.rows(gap, None, self.step)]
        return []


class Repeat(Reader):
    saved = ("turn", "has_elements")
    turn, has_elements = 0, False

    def open_inputs(self) -> list[Reader]:
        return [self.stage._inputs[0]._open(self.lap.within(self.turn))]

    def start(self, count: int) -> None:
        self.count = count

    def produce(self, wanted: int) -> list[Outcome]:
        while self.turn != self.count:
            if block := self.inputs[0].read(wanted):
                self.has_elements = True
                return [block]
            if self.count < 0 and not self.has_elements:  # It would search for ever.
                break
            self.turn, self.has_elements = self.turn + 1, False
            self.inputs = self.open_inputs()
        return []

    def reopen(self, state: dict[str, Any]) -> None:
        self.inputs = self.open_inputs()


class Concatenate(Reader):
    saved = ("turn",)
    turn = 0

    def produce(self, wanted: int) -> list[Outcome]:
        while self.turn < len(self.inputs):
            if block := self.inputs[self.turn].read(wanted):
                return [block]
            self.turn += 1
        return []


class Zip(Reader):
    def start(self, structure: tree.Structure) -> None:
        self.structure = structure

    def produce(self, wanted: int) -> list[Outcome]:
        blocks: list[Block] = []
        for reader in self.inputs:
            # If one fails, the others pass over that element too, so that pairs stay together.
            try:
                block = reader.read(wanted)
            except Exception:
                for other, taken in itertools.zip_longest(self.inputs, blocks):
                    if taken:
                        other.put_back([taken.rows(1)] if taken.size > 1 else [])
                    elif other is not reader:
                        with suppress(Exception):
                            other.read(1)
                raise
            if block is None:
                return []
            blocks.append(block)
            wanted = block.size
        for reader, block in zip(self.inputs, blocks):
            reader.put_back([block.rows(wanted)] if block.size > wanted else [])
        parts = [tree.unflatten(x.structure, x.rows(0, wanted).columns) for x in blocks]
        columns, structure = tree.flatten(tree.unflatten(self.structure, parts), keeps_order=True)
        return [Block(structure, columns, wanted)]


class Choose(Reader):
    """The first input says which of the others gives each element."""

    saved = ("spent",)

    def start(self, stops_early: bool, live: list[int]) -> None:
        self.stops_early, self.live = stops_early, set(live)
        self.spent: list[int] = []

    def produce(self, wanted: int) -> list[Outcome]:
        chooser, *readers = self.inputs
        while not (self.spent and self.stops_early) and not self.live <= set(self.spent):
            if not (choice := chooser.read(1)):
                break
            if not 0 <= (number := int(choice.columns[0][0])) < len(readers):
                raise ValueError(
                    f"There are {len(readers)} datasets, but number {number} is chosen."
                )
            if number not in self.spent:
                if block := readers[number].read(1):
                    return [block]
                self.spent = [*self.spent, number]
        return []


class IgnoreErrors(Reader):
    def start(self, log_warning: bool) -> None:
        self.log_warning = log_warning

    def produce(self, wanted: int) -> list[Outcome]:
        while True:
            try:
                return [block] if (block := self.inputs[0].read(wanted)) else []
            except Exception as error:
                if self.log_warning:
                    warn_once(f"An element of the dataset is left out: {error}")


class AssertCount(Reader):
    saved = ("position", "has_ended")
    position, has_ended = 0, False

    def produce(self, wanted: int) -> list[Outcome]:
        if self.has_ended:
            return []
        expected = self.stage._count
        left = wanted if expected < 0 else expected - self.position
        block = self.inputs[0].read(max(1, min(wanted, left)))
        self.has_ended = not (block and left)
        if self.has_ended and (block or left):
            found = "more" if block else self.position
            raise ValueError(f"The dataset was said to have {expected} elements, but has {found}.")
        self.position += block.size if block else 0
        return [block] if block else []
