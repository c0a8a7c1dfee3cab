"""Giving objects their saved values, by walking their graph and the saved one side by side."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any, Self

import numpy as np

from highlevel.checkpoints import late, objects, states
from highlevel.checkpoints.tensors import VALUE_SUFFIX, Node, SavedTensors
from highlevel.optimizers import Optimizer
from lowlevel import Module, Tensor, Variable, context

Match = tuple[Any, int]  # An object, and the index of its node.


def assign(variable: Variable, array: np.ndarray) -> None:
    """Give `variable` an array that nothing else refers to, without a copy, even in a trace."""
    late.mark_used(variable)
    with context.escape():
        variable.assign(Tensor._wrap(array))


def misfit(variable: Variable, saved: SavedTensors, key: str) -> str | None:
    """Say why the tensor `key` cannot be the value of `variable`, if it cannot."""
    for what, own, other in zip(("shape", "dtype"), variable._spec, saved.specs[key]):
        if own != other:
            return (
                f"Cannot load '{saved.path}'. Variable '{label(variable)}' has {what} {own}, but "
                f"the saved '{key.removesuffix(VALUE_SUFFIX)}' has {what} {other}."
            )
    return None


def label(obj: Any) -> str:
    return getattr(obj, "path", obj.name) if isinstance(obj, Variable) else type(obj).__name__


class Restoration:
    """One call of `restore`. It refers to the objects weakly, since it may wait for ever."""

    def __init__(self, saved: SavedTensors) -> None:
        self.saved, self.nodes = saved, saved.nodes
        self.used: set[int] = set()  # The nodes whose values have been given out.
        self.restored: dict[int, Callable[[], Any]] = {}  # By `id`: what has got a value.
        self._weights: dict[int, Callable[[], Any]] = {}  # By node: the variable that matched.

    def start(self, matches: list[Match]) -> None:
        """Restore all that can be reached from `matches`. If that fails, nothing changes."""
        with late.lock, context.escape():
            found, holders = self._walk(matches)
            self._apply([(obj, node) for obj, node in found if not self.has_restored(obj)])
            self._wait(holders)

    def catch_up(self, cell: Any = None) -> None:
        """Restore the variables that are new and unused. `cell` is about to be used."""
        with late.lock:
            found, holders = self._walk(late.waiting_for(self))
            for variable, index in found:
                if isinstance(variable, Variable) and late.is_unused(variable):
                    if not (problem := misfit(variable, self.saved, self._key(index))):
                        assign(variable, self.saved[self._key(index)])
                        self._note(variable, index)
                    elif cell is None or cell is variable._cell:
                        raise ValueError(problem)
            self._wait(holders)

    def has_restored(self, obj: Any) -> bool:
        return id(obj) in self.restored and self.restored[id(obj)]() is obj

    def _key(self, index: int) -> str:
        return str(self.nodes[index].key)

    def _walk(self, matches: list[Match]) -> tuple[list[Match], list[Match]]:
        """Return the objects that have a saved value, and those that may yet get more parts."""
        queue, seen = list(matches), {id(obj) for obj, _ in matches}
        for obj, index in queue:
            for child, place in self._children(obj, self.nodes[index]):
                if id(child) not in seen:
                    seen.add(id(child))
                    queue.append((child, place))
        weights = {index: ref() for index, ref in self._weights.items()}
        weights |= {index: obj for obj, index in queue if isinstance(obj, Variable)}
        optimizers = [(obj, index) for obj, index in queue if isinstance(obj, Optimizer)]
        for optimizer, index in optimizers:
            queue += self._slots(optimizer, self.nodes[index], weights)
        found = [(obj, index) for obj, index in queue if _has_value(obj, self.nodes[index])]
        return found, [(obj, i) for obj, i in queue if isinstance(obj, Module | Optimizer)]

    def _children(self, obj: Any, node: Node) -> Iterator[Match]:
        steps = objects.edges(obj) if node.children else {}
        if isinstance(obj, Optimizer):
            steps |= {objects.lone_slot_edge(obj, *key): x for key, x in obj._slots.items()}
        return ((steps[name], index) for name, index in node.children.items() if name in steps)

    def _slots(self, optimizer: Optimizer, node: Node, weights: dict[int, Any]) -> Iterator[Match]:
        for weight, name, index in node.slots:
            if (slot := optimizer._slots.get((name, weights.get(weight)))) is not None:
                yield slot, index

    def _apply(self, found: list[Match]) -> None:
        variables = [(obj, self._key(i)) for obj, i in found if isinstance(obj, Variable)]
        for variable, key in variables:
            if problem := misfit(variable, self.saved, key):
                raise ValueError(problem)
        # Each tensor is read twice, first for its checksum, so that only one is held at a time.
        for key in self.saved:
            self.saved[key]
        new_states = [
            (obj, states.decode(self.nodes[index].state, self.saved))
            for obj, index in found
            if not isinstance(obj, Variable)
        ]
        with ExitStack() as undo:
            for obj, state in new_states:
                undo.callback(obj.set_state, obj.get_state())
                obj.set_state(state)
            undo.pop_all()
        for variable, key in variables:
            assign(variable, self.saved[key])
        for obj, index in found:
            self._note(obj, index)

    def _note(self, obj: Any, index: int) -> None:
        self.used.add(index)
        try:
            self.restored[id(obj)] = weakref.ref(obj)
        except TypeError:  # Its class has `__slots__`, or is written in C.
            self.restored[id(obj)] = lambda: obj
        if isinstance(obj, Variable):
            self._weights[index] = self.restored[id(obj)]

    def _wait(self, holders: list[Match]) -> None:
        for obj, index in holders:
            if self._has_more_for(index):
                late.wait(obj, self, index)
            else:
                late.stop_waiting(obj)

    def _has_more_for(self, index: int) -> bool:
        """Return whether an unused variable lies below a node."""
        queue, seen = [index], {index}
        for node in map(self.nodes.__getitem__, queue):
            for child in [*node.children.values(), *[slot for *_, slot in node.slots]]:
                if self.is_unused(child):
                    return True
                if child not in seen:
                    seen.add(child)
                    queue.append(child)
        return False

    def is_unused(self, index: int) -> bool:
        node = self.nodes[index]
        return index not in self.used and (node.key is not None or node.state is not None)


def _has_value(obj: Any, node: Node) -> bool:
    if isinstance(obj, Variable):
        return node.key is not None
    return node.state is not None and states.has_state(obj)


class Status:
    """What `restore` returns. Its checks count the variables that have been made since, too."""

    def __init__(self, root: Any, restoration: Restoration | None) -> None:
        self._root, self._restoration = root, restoration

    def assert_consumed(self) -> Self:
        """Raise an `AssertionError` unless the objects and the saved values match one to one."""
        self.assert_existing_objects_matched()
        restoration = self._caught_up()
        nodes = restoration.nodes
        unused = [nodes[i].key or "a state" for i in range(len(nodes)) if restoration.is_unused(i)]
        names = [key.removesuffix(VALUE_SUFFIX) for key in unused]
        self._refuse("These saved values have no object to go to", _without_counters(names))
        return self

    def assert_existing_objects_matched(self) -> Self:
        """Raise an `AssertionError` unless every object has got a value. More may be saved."""
        restoration = self._caught_up()
        missed = [label(x) for x in self._with_values() if not restoration.has_restored(x)]
        self._refuse("These objects have no saved value", _without_counters(missed))
        return self

    def assert_nontrivial_match(self) -> Self:
        """Raise an `AssertionError` if nothing at all has been restored."""
        restoration = self._caught_up()
        restored = [label(x) for x in self._with_values() if restoration.has_restored(x)]
        if not _without_counters(restored):
            raise AssertionError(f"Nothing in '{restoration.saved.path}' matches these objects.")
        return self

    def expect_partial(self) -> Self:
        """Say that some saved values are meant to go unused, which is then no cause to warn."""
        self._expects_partial = True
        return self

    def _caught_up(self) -> Restoration:
        if self._restoration is None:
            raise AssertionError("No checkpoint was given, so nothing has been restored.")
        self._restoration.catch_up()
        return self._restoration

    def _with_values(self) -> Iterator[Any]:
        for obj in objects.reachable(self._root):
            if isinstance(obj, Variable) or states.has_state(obj):
                yield obj
            elif isinstance(obj, Optimizer):
                yield from obj._slots.values()

    def _refuse(self, problem: str, names: list[str]) -> None:
        if names and self._restoration:
            more = f", and {len(names) - 10} more" if len(names) > 10 else ""
            raise AssertionError(
                f"'{self._restoration.saved.path}' is not an exact match. {problem}: "
                f"{', '.join(names[:10])}{more}."
            )


def _without_counters(names: list[str]) -> list[str]:
    """`write` and `read` have no use for a `save_counter`, so it may be missing on either side."""
    return [name for name in names if name.rpartition("/")[2] != "save_counter"]
