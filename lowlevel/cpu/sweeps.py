"""Tables of offsets, which turn products, convolutions and pooling into one kind of loop:

    for each row:  C[row.c + column] = sum over depth of A[row.a + depth.a] * B[depth.b + column]

A row is an output position and the depth is what it sees, so no patches are copied out. Positions
near a border see fewer taps. They form pieces with tables of their own, so nothing is padded.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from lowlevel.cpu.emitter import Pointer
from lowlevel.cpu.values import Value
from lowlevel.ops.windows import Window
from lowlevel.tensor import Literal, Tensor

LOOKAHEAD = 16  # How far ahead in a table a kernel may look, to fetch early what it will need.


class Piece(NamedTuple):
    rows: np.ndarray  # Each row's offset in A, and in C.
    depth: np.ndarray  # Each term's offset in A, and in B.


def axis(extent: int, first_stride: int, second_stride: int) -> np.ndarray:
    """Return the table of one axis: a pair of offsets for each step along it."""
    return np.arange(extent, dtype=np.int64)[:, None] * np.array([first_stride, second_stride])


def grid(*tables: np.ndarray) -> np.ndarray:
    """Return the table of nested loops over `tables`, the last one innermost."""
    result = np.zeros((1, 2), np.int64)
    for table in tables:
        result = (result[:, None] + table).reshape(-1, 2)
    return result


def window_pieces(
    window: Window,
    source: Sequence[int],
    target: Sequence[int],
    taps: Sequence[int],
    backwards: bool = False,
) -> Iterator[Piece]:
    """Yield one sample's pieces, given the strides along space in A, in C and in B.

    Forwards, a row is an output that reads inputs. Backwards, it is an input that reads outputs.
    """
    per_axis = []
    for i, strides in enumerate(zip(source, target, taps)):
        alike = defaultdict(list)  # The positions that see the same taps at the same distances.
        for position, anchor, seen in _sight(window, i, backwards):
            alike[seen].append((anchor, position))
        scaled = lambda pairs, *by: np.array(pairs, np.int64).reshape(-1, 2) * by
        per_axis.append(
            [
                Piece(scaled(rows, *strides[:2]), scaled(seen, *strides[::2]))
                for seen, rows in alike.items()
            ]
        )
    for parts in itertools.product(*per_axis):
        yield Piece(grid(*[part.rows for part in parts]), grid(*[part.depth for part in parts]))


def _sight(window: Window, i: int, backwards: bool) -> Iterator[tuple[int, int, tuple]]:
    """For each position on axis `i`, yield it, an anchor in A, and each `(distance, tap)` seen."""
    stride, before = window.strides[i], window.before[i]
    reaches = [(tap * window.dilation[i], tap) for tap in range(window.size[i])]
    sizes = window.space[i], window.positions[i]
    positions, sources = sizes if backwards else sizes[::-1]
    for position in range(positions):
        anchor, seen = position * stride - before, reaches
        if backwards:
            anchor, phase = divmod(position + before, stride)
            seen = [
                ((phase - at) // stride, tap) for at, tap in reaches if (phase - at) % stride == 0
            ]
        yield position, anchor, tuple(pair for pair in seen if 0 <= anchor + pair[0] < sources)


class Tables:
    """Collects a call's tables in one constant tensor."""

    def __init__(self) -> None:
        self.parts, self.size = [np.zeros((0, 2), np.int64)], 0

    def add(self, table: np.ndarray) -> int:
        """Return the index at which `table` begins."""
        self.parts.append(table)
        self.size += table.size
        return self.size - table.size

    def tensor(self) -> Tensor:
        return Literal._wrap(np.concatenate([*self.parts, axis(LOOKAHEAD, 0, 0)]).astype(np.int64))


def into_tasks(units: Sequence[tuple[int, list[int]]], fields: int, grain: int) -> list[list[int]]:
    """Join neighbouring `(work, records)` into tasks. A task begins with its number of records."""
    enough = max(grain, sum(work for work, _ in units) // 64)
    tasks, gathered = [], enough
    for work, records in units:
        if gathered >= enough:
            tasks.append([0])
            gathered = 0
        tasks[-1][0] += len(records) // fields
        tasks[-1] += records
        gathered += work
    return tasks


@contextmanager
def each_record(task: Pointer, fields: int) -> Iterator[list[Value]]:
    """Emit a loop over the records of a task that `into_tasks` made, around a `with` block."""
    with task.code.loop(task[0]) as number:
        yield (task + 1 + number * fields).fields(fields)
