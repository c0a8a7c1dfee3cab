"""Readers: what a dataset's stages become while they are iterated."""

from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from highlevel.data.blocks import BLOCK_BYTES, BLOCK_SIZE, Block, join_alike
from highlevel.data.specs import reshaped, spec_of
from highlevel.data.states import decode, encode

if TYPE_CHECKING:
    from highlevel.data.stage import Stage

MAX_AHEAD = 256
Outcome = Block | Exception  # An error keeps its place among the elements.


class Lap(NamedTuple):
    """Which pass over the data this is. With the seeds, it decides all that is random."""

    numbers: dict[Any, int]  # How often each random stage has been iterated before.
    path: tuple[int, ...] = ()  # The turn of each `repeat` and `flat_map` further down.

    def within(self, *turns: int) -> "Lap":
        return Lap(self.numbers, (*self.path, *turns))

    def entropy(self, stage: "Stage") -> list[int]:
        return [*stage._seed, self.numbers.get(stage, 0), len(self.path), *self.path]


class Reader:
    """One pass of one stage. A subclass writes `start` and `produce`.

    The consumer says how many elements it will use, so no generator, file or Python function is
    read further than that, and yet whole batches pass at once.
    """

    saved: tuple[str, ...] = ()  # The attributes that say how far this reader has come.

    def __init__(self, stage: "Stage", lap: Lap) -> None:
        self.stage, self.lap = stage, lap
        self.held: deque[Outcome] = deque()  # Made, but not yet asked for.
        self.ahead = 1  # How many to make for a consumer that takes them one by one.
        self.inputs = self.open_inputs()
        self.start(*stage._arguments)

    def open_inputs(self) -> list["Reader"]:
        return [stage._open(self.lap.within(*turn)) for stage, turn in self.stage._branches()]

    def start(self, *arguments: Any) -> None:
        """Take the stage's arguments, and stand before the first element."""

    def produce(self, wanted: int) -> Sequence[Outcome]:
        """Make the next elements, about `wanted` of them. Return none only at the end."""
        raise NotImplementedError

    def read(self, limit: int) -> Block | None:
        """Return from 1 to `limit` elements, or None at the end."""
        if not self.held:
            self.held.extend(self.produce(limit if limit > 1 else self.ahead))
            if not self.held:
                return None
            if limit == 1 and self.stage._may_run_ahead:
                self.ahead = min(2 * self.ahead, MAX_AHEAD, capacity_for(self.held))
        first = self.held.popleft()
        if isinstance(first, Exception):
            raise first
        if first.size <= limit:
            return first
        self.held.appendleft(first.rows(limit))
        return first.rows(0, limit)

    def collect(self, count: int, multiple: int = 1) -> list[Block]:
        """Return `count` elements, or the last ones, or those before an error, which is kept.

        Once they take much memory, it stops early at a `multiple`.
        """
        blocks: list[Block] = []
        total = nbytes = 0
        while total < count:
            try:
                block = self.read(count - total)
            except Exception as error:
                if not blocks:
                    raise
                self.held.appendleft(error)
                break
            if block is None:
                break
            blocks.append(block)
            total, nbytes = total + block.size, nbytes + block.nbytes
            if nbytes >= BLOCK_BYTES:
                count = min(count, total + -total % multiple)
        return join_alike(blocks)

    def put_back(self, outcomes: Sequence[Outcome]) -> None:
        self.held.extendleft(reversed(outcomes))

    def has_failed(self) -> bool:
        """Whether an error comes next."""
        return bool(self.held) and isinstance(self.held[0], Exception)

    def skip(self, count: int) -> int:
        """Pass over up to `count` elements, and return how many there were."""
        done = 0
        while done < count and (block := self.read(min(count - done, BLOCK_SIZE))):
            done += block.size
        return done

    def find_spec(self) -> Any:
        """Describe the elements by reading one. It cannot tell which sizes are fixed."""
        if not (block := self.read(1)):
            raise ValueError("This dataset is empty, so nothing shows what its elements are like.")
        return reshaped(spec_of(block), lambda shape: (None,) * len(shape))

    def get_state(self) -> dict[str, Any]:
        own = {name: encode(getattr(self, name)) for name in self.saved}
        inputs = [reader.get_state() for reader in self.inputs]
        return {"kind": type(self).__name__, "held": encode(self.held), "inputs": inputs, **own}

    def set_state(self, state: dict[str, Any]) -> None:
        """Go to a place from `get_state`. The reader is new."""
        if state["kind"] != type(self).__name__:
            raise ValueError(
                f"This state is from another pipeline: it has a {state['kind']} where this one has "
                f"a {type(self).__name__}. Build the dataset as it was when the state was saved."
            )
        self.held = deque(decode(state["held"], self.stage))
        for name in self.saved:
            setattr(self, name, decode(state[name], (*self.stage._inputs, self.stage)[0]))
        self.reopen(state)
        for reader, inner in zip(self.inputs, state["inputs"], strict=True):
            reader.set_state(inner)

    def reopen(self, state: dict[str, Any]) -> None:
        """Rebuild what follows from the `saved` attributes, before the inputs get their states."""


def capacity_for(outcomes: Sequence[Outcome]) -> int:
    """Return how many more elements like these may be made at once."""
    return min([x.capacity for x in outcomes if isinstance(x, Block)], default=1)
