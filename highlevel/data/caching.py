"""Keeping the elements of the first whole pass, in memory or in a file."""

import json
import os
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from highlevel.data.blocks import Block
from highlevel.data.reader import Lap, Outcome, Reader
from highlevel.data.sources import Stored
from highlevel.data.stage import Stage
from highlevel.data.states import decode, encode
from highlevel.files import atomic_write
from lowlevel import tree

MAGIC = b"highlevel dataset cache 1\n"
SUFFIX = ".cache"


class Cache(Reader):
    """The first pass is the same whenever it is made, so a count says where a reader is."""

    saved = ("position",)

    def open_inputs(self) -> list[Reader]:
        return []

    def start(self, memory: list[list[Block]], path: str) -> None:
        self.memory, self.path, self.position = memory, path, 0
        self.source: Reader | None = None
        self.has_begun = False

    def produce(self, wanted: int) -> list[Outcome]:
        if not self.has_begun:
            self.has_begun = True
            self.source = self._open_source()
            self.source.skip(self.position)
        if not self.source or not (block := self.source.read(wanted)):
            return []
        self.position += block.size
        if self.position == self.stage._count and (extra := self.source.read(1)):
            self.source.put_back([extra])  # Reading on lets the source see that it is complete.
        return [block]

    def _open_source(self) -> Reader:
        kind = ToFile if self.path else ToMemory
        if self.path and os.path.exists(self.path):
            return FromFile(self.stage, self.lap)
        return FromMemory(self.stage, self.lap) if self.memory else kind(self.stage, Lap({}))


class FromMemory(Stored):
    def open_inputs(self) -> list[Reader]:
        return []

    def start(self, memory: list[list[Block]], path: str) -> None:  # type: ignore[override]
        super().start(memory[0])


class ToMemory(Reader):
    def start(self, memory: list[list[Block]], path: str) -> None:
        self.memory = memory
        self.blocks: list[Block] = []

    def produce(self, wanted: int) -> list[Outcome]:
        blocks = self.inputs[0].collect(wanted)
        self.blocks += blocks
        if not blocks and not self.memory:
            self.memory.append(self.blocks)
        return [*blocks]


class ToFile(Reader):
    def start(self, memory: list[list[Block]], path: str) -> None:
        # If the pass is abandoned, this generator is closed, which removes the draft.
        self.writer: Any = _writer(path)
        next(self.writer)

    def produce(self, wanted: int) -> list[Outcome]:
        blocks = self.inputs[0].collect(wanted)
        for block in blocks:
            self.writer.send(block)
        if not blocks:
            next(self.writer, None)
        return [*blocks]


class FromFile(Reader):
    def open_inputs(self) -> list[Reader]:
        return []

    def start(self, memory: list[list[Block]], path: str) -> None:
        self.blocks = _blocks_in(path, self.stage)

    def produce(self, wanted: int) -> list[Outcome]:
        return [block] if (block := next(self.blocks, None)) else []


def _writer(path: str) -> Any:
    """Each block is a line of JSON, followed by its arrays in NumPy's format. A null ends them."""
    with atomic_write(path) as file:
        file.write(MAGIC)
        while block := (yield):
            leaves, structure = tree.flatten(encode(block))
            outline = ["array" if isinstance(x, np.ndarray) else x for x in leaves]
            file.write(json.dumps(tree.unflatten(structure, outline)).encode() + b"\n")
            for array in leaves:
                if isinstance(array, np.ndarray):
                    np.save(file, array, allow_pickle=False)
        file.write(b"null\n")


def _blocks_in(path: str, stage: Stage) -> Iterator[Block]:
    with open(path, "rb") as file:
        try:
            if file.read(len(MAGIC)) != MAGIC:
                raise ValueError("it does not begin as one")
            while block := _read_block(file, stage):
                yield block
        except (EOFError, KeyError, TypeError, ValueError, RecursionError, MemoryError) as error:
            raise ValueError(
                f"'{path}' is not a whole cache of this dataset ({error}). Delete it, and it will "
                "be made again."
            ) from None


def _read_block(file: BinaryIO, stage: Stage) -> Block | None:
    load = lambda x: np.lib.format.read_array(file, allow_pickle=False) if x == "array" else x
    block = decode(tree.map_leaves(load, json.loads(file.readline())), stage)
    if block and len(block.columns) != len(tree.leaves(stage.element_spec)):
        raise ValueError("its elements have other parts")
    return block
