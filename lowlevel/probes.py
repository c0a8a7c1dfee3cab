"""Compiling code in which a shape depends on values, such as the number of words in a text.

The nodes that lead to such a result form a probe. `jit` runs it first, and hands its results, as
further arguments, to the program that was traced for their shapes.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from lowlevel.graph import Graph
from lowlevel.storage import Array
from lowlevel.tensor import Tensor


class Probe(NamedTuple):
    """Its graph takes the call's arguments, the earlier probes' results, and `variables`."""

    graph: Graph
    variables: Sequence[Any]

    def run(self, arrays: Sequence[Array]) -> list[Array]:
        return self.graph._run([*arrays, *[variable._cell.array for variable in self.variables]])


class Probing:
    """What the probes have found during one call, and those that its trace has met."""

    def __init__(self, arguments: Sequence[Array]) -> None:
        self.arrays = list(arguments)  # The results follow them.
        self.found: list[list[Array]] = []
        self.probes: list[Probe] = []
        self.inputs: list[Tensor] = []  # What stands for each of `arrays` in the trace.

    def run(self, probe: Probe) -> tuple[Any, ...]:
        """Run the next probe, and return the shapes of its results."""
        self.found.append(probe.run(self.arrays))
        self.arrays += self.found[-1]
        return tuple(array.shape for array in self.found[-1])

    def results_of(self, probe: Probe) -> list[Array]:
        """Note that the trace has met `probe`. If it has run already, it does not run again."""
        self.probes.append(probe)
        if len(self.found) < len(self.probes):
            self.run(probe)
        return self.found[len(self.probes) - 1]
