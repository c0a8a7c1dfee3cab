"""Giving objects their saved values, by walking their graph and the saved one side by side."""

import logging
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

from highlevel.checkpoints import late, objects, states, tensorflow_names
from highlevel.checkpoints.tensors import VALUE_SUFFIX, Node, SavedTensors, leading_to, parents_of
from highlevel.optimizers import Optimizer
from highlevel.saving.weights import Transfer
from lowlevel import Module, Variable, context

Match = tuple[Any, int]  # An object, and the index of its node.


def transfer(
    variables: Iterable[tuple[Variable, Any, str]], new_states: Sequence[tuple[Any, Any]] = ()
) -> None:
    """Change all or nothing. Each variable comes with its file, and the tensor's name in that."""
    moves = Transfer()
    with ExitStack() as undo:
        for variable, saved, key in variables:
            late.mark_used(variable)
            undo.callback(setattr, variable._cell, "array", variable._cell.array)
            moves.add(variable, saved, key)
        for obj, state in new_states:
            undo.callback(states.put, obj, states.get(obj))
            states.put(obj, state)
        undo.pop_all()
    moves.finish()


def misfit(variable: Variable, saved: SavedTensors, key: str) -> str | None:
    """Say why the tensor `key` cannot be the value of `variable`, if it cannot."""
    for what, own, other in zip(("shape", "dtype"), variable._spec, saved.specs[key]):
        if own != other:
            return (
                f"Cannot load '{saved.path}'. Variable '{label(variable)}' has {what} {own}, but "
                f"the saved {key.removesuffix(VALUE_SUFFIX)!r} has {what} {other}."
            )
    return None


def label(obj: Any) -> str:
    return getattr(obj, "path", obj.name) if isinstance(obj, Variable) else type(obj).__name__


def listed(names: Iterable[str]) -> str:
    """Return the first few of `names`, for a message."""
    names = list(names)
    more = f", and {len(names) - 10} more" if len(names) > 10 else ""
    return ", ".join(map(repr, names[:10])) + more


def is_counter(name: str) -> bool:
    """`write` and `read` have no use for a `save_counter`, so it may be missing on either side."""
    return name.rpartition("/")[2] == "save_counter"


class Restoration:
    """One call of `restore`. It refers to the objects weakly, since it may wait for ever."""

    def __init__(self, saved: SavedTensors, roots: list[Any]) -> None:
        self.saved, self.nodes, self._parents = saved, saved.nodes, parents_of(saved.nodes)
        self.unused = _value_names(self.nodes)  # By node: the values that nothing has taken yet.
        self._wanted: set[int] = set()  # The nodes that lead to those.
        self._restored: dict[int, Callable[[], Any]] = {}  # By `id`: what has got a value.
        self._weights: dict[int, Callable[[], Any]] = {}  # By node: the variable that took it.
        self.add([(root, 0) for root in roots], verify_rest=True)
        self.warning = weakref.finalize(self, _warn_of_unused, saved.path, self.unused)

    def add(self, matches: list[Match], verify_rest: bool = False) -> None:
        """Restore all that can be reached from `matches`. If that fails, nothing changes."""
        with late.lock, context.escape():
            found, holders = self._walk(matches, range(len(self.nodes)))
            found = [(obj, index) for obj, index in found if not self.has_restored(obj)]
            for obj, index in found:
                if problem := self._misfit(obj, index):
                    raise ValueError(problem)
            if verify_rest:  # Damage must not come to light only when a later variable is made.
                for key in self.saved.keys() - {self.nodes[index].key for _, index in found}:
                    self.saved.verify(key)
            self._give(found)
            self._wait(holders)

    def catch_up(self, cell: Any = None) -> None:
        """Restore the variables that are new and unused. `cell` is about to be used."""
        with late.lock:
            found, holders = self._walk(late.waiting_for(self), self._wanted)
            found = [(x, i) for x, i in found if isinstance(x, Variable) and late.is_unused(x)]
            problems = [self._misfit(*match) for match in found]
            if fitting := [match for match, problem in zip(found, problems) if not problem]:
                self._give(fitting)
            self._wait(holders)
            for (variable, _), problem in zip(found, problems):
                if problem and (cell is None or cell is variable._cell):
                    raise ValueError(problem)

    def has_restored(self, obj: Any) -> bool:
        return id(obj) in self._restored and self._restored[id(obj)]() is obj

    def _walk(self, matches: list[Match], within: Any) -> tuple[list[Match], list[Match]]:
        """Return the objects that have a saved value, and those that may yet get more parts."""
        queue, seen = list(matches), {id(obj) for obj, _ in matches}
        for obj, index in queue:
            for child, place in self._children(obj, self.nodes[index], within):
                if id(child) not in seen:
                    seen.add(id(child))
                    queue.append((child, place))
        weights = {index: obj for obj, index in queue if isinstance(obj, Variable)}
        for optimizer, index in [match for match in queue if isinstance(match[0], Optimizer)]:
            queue += self._slots(optimizer, self.nodes[index], weights)
        found = [(obj, index) for obj, index in queue if _has_value(obj, self.nodes[index])]
        return found, [(obj, i) for obj, i in queue if isinstance(obj, Module | Optimizer)]

    def _children(self, obj: Any, node: Node, within: Any) -> list[Match]:
        children = {name: index for name, index in node.children.items() if index in within}
        if not children:
            return []
        steps = objects.edges(obj)
        if self.saved.is_tensorflows:
            steps = tensorflow_names.edges(obj, steps, node, self.nodes)
        elif isinstance(obj, Optimizer):
            steps |= {objects.lone_slot_edge(obj, *key): x for key, x in obj._slots.items()}
        return [(steps[name], index) for name, index in children.items() if name in steps]

    def _slots(self, optimizer: Optimizer, node: Node, weights: dict[int, Any]) -> Iterator[Match]:
        renamed = tensorflow_names.SLOTS if self.saved.is_tensorflows else {}
        for owner, name, index in node.slots if optimizer._slots else ():
            weight: Any = self._weights[owner]() if owner in self._weights else weights.get(owner)
            if (slot := optimizer._slots.get((renamed.get(name, name), weight))) is not None:
                yield slot, index

    def _misfit(self, obj: Any, index: int) -> str | None:
        key = self.nodes[index].key
        return misfit(obj, self.saved, key) if key and isinstance(obj, Variable) else None

    def _give(self, found: list[Match]) -> None:
        pairs = [(obj, self.nodes[index]) for obj, index in found]
        transfer(
            [(obj, self.saved, str(node.key)) for obj, node in pairs if isinstance(obj, Variable)],
            [(obj, states.decode(node.state, self.saved)) for obj, node in pairs if node.state],
        )
        for obj, index in found:
            self.unused.pop(index, None)
            self._restored[id(obj)] = _reference(obj)
            if isinstance(obj, Variable):
                self._weights[index] = self._restored[id(obj)]
        self._wanted = leading_to(self.unused, self._parents)

    def _wait(self, holders: list[Match]) -> None:
        for obj, index in holders:
            if index in self._wanted:
                late.wait(obj, self, index)
            else:
                late.stop_waiting(obj)


def _value_names(nodes: list[Node]) -> dict[int, str]:
    steps = {index: name for node in nodes for name, index in node.children.items()}
    return {
        index: (node.key or steps.get(index, "root")).removesuffix(VALUE_SUFFIX)
        for index, node in enumerate(nodes)
        if node.key or node.state
    }


def _has_value(obj: Any, node: Node) -> bool:
    if isinstance(obj, Variable):
        return node.key is not None
    return node.state is not None and states.has_state(obj)


def _reference(obj: Any) -> Callable[[], Any]:
    try:
        return weakref.ref(obj)
    except TypeError:  # Its class has `__slots__`, or is written in C.
        return lambda: obj


def _warn_of_unused(path: str, unused: dict[int, str]) -> None:
    # This runs when nothing is left that could take them, which is no place for `warnings`.
    if names := [name for name in unused.values() if not is_counter(name)]:
        logging.getLogger("highlevel").warning(
            "These values in '%s' were never restored: %s. If that was meant, call "
            "`expect_partial()` on what `restore` returns.",
            path,
            listed(names),
        )
