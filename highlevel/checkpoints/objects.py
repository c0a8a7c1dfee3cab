"""Objects as a graph with named edges, and the list of nodes that a checkpoint holds for it.

Values are matched by these edges, never by the names of variables: `model/layers/0/kernel` is
whatever the same steps lead to in the program that restores. A step that starts with `#` stands
for a position, where there is no name.
"""

from collections.abc import Iterable, Iterator
from types import SimpleNamespace
from typing import Any

from highlevel.callbacks import History
from highlevel.checkpoints import states
from highlevel.checkpoints.tensors import VALUE_SUFFIX, Node, pruned
from highlevel.layers import Layer
from highlevel.models import Model, Sequential
from highlevel.models.functional import Functional
from highlevel.optimizers import Optimizer
from lowlevel import Module, Variable, storage

CONTAINERS = list | tuple | dict | SimpleNamespace
_TRACKED = Variable | Module | Optimizer | CONTAINERS

# Attributes that repeat what others hold, or that say nothing about the values.
_BOOKKEEPING: dict[Any, set[str]] = {
    Layer: {"_made_weights", "_build_shapes"},
    Sequential | Functional: {"_layers", "_input_layer", "_results"},
    Optimizer: {"_variables", "_weights", "_slots", "_rate_source"},
}


def is_tracked(obj: Any) -> bool:
    """Return whether a checkpoint can hold `obj`, or look inside it."""
    return isinstance(obj, _TRACKED) or states.has_state(obj)


def edges(obj: Any) -> dict[str, Any]:
    """Return the tracked objects that are one step from `obj`, by the name of that step."""
    if isinstance(obj, list | tuple):
        return {str(index): item for index, item in enumerate(obj) if is_tracked(item)}
    if isinstance(obj, dict):
        return _by_key(obj)
    if not isinstance(obj, Module | Optimizer | SimpleNamespace):
        return {}
    skipped = {n for kind, names in _BOOKKEEPING.items() if isinstance(obj, kind) for n in names}
    is_graph = isinstance(obj, Sequential | Functional)
    found: dict[str, Any] = {"layers": vars(obj)["_layers"]} if is_graph else {}
    found |= _by_key({name: x for name, x in vars(obj).items() if name not in skipped})
    if isinstance(obj, Model) and isinstance(found.get("history"), History):
        del found["history"]  # It tells of the last `fit`, which a fresh model has not had.
    if isinstance(obj, Layer):
        found["#weights"] = _not_within(found.values(), obj._made_weights)
    elif isinstance(obj, Optimizer):
        found["#variables"] = _not_within([*found.values(), obj._slots], obj._variables)
    return found


def _by_key(items: dict[Any, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, item in items.items():
        if is_tracked(item):
            # The text of another key, such as an object's address, may differ in the next run.
            name = str(key) if isinstance(key, str | int) else f"#{len(found)}"
            while name in found:
                name += "#"
            found[name] = item
    return found


def _not_within(values: Iterable[Any], variables: Iterable[Variable]) -> list[Variable]:
    """Return those of `variables` that have no name of their own, and so go by position."""
    named = {id(x) for x in reachable(list(values), lambda x: isinstance(x, CONTAINERS))}
    return [variable for variable in variables if id(variable) not in named]


def reachable(root: Any, may_enter: Any = is_tracked) -> Iterator[Any]:
    """Yield each object that the edges lead to from `root`, once."""
    queue, seen = [root], {id(root)}
    for obj in queue:
        yield obj
        for child in edges(obj).values() if may_enter(obj) else ():
            if id(child) not in seen:
                seen.add(id(child))
                queue.append(child)


def lone_slot_edge(optimizer: Optimizer, name: str, weight: Variable) -> str:
    """Name the step to a slot whose weight is not in the checkpoint, so cannot identify it."""
    return f"#{name}_{optimizer._weights[weight]}"


def capture(roots: list[Any]) -> tuple[list[Node], dict[str, Any]]:
    """Return the nodes for `roots`, which all count as the first one, and the arrays by name."""
    graph = _Graph(roots)
    graph.add_slots()
    nodes, arrays = graph.nodes, {}
    for obj, path in graph.members:
        index = graph.places[id(obj)]
        if isinstance(obj, Variable):
            arrays[key := path + VALUE_SUFFIX] = storage.to_host(obj._cell.array)
            nodes[index] = nodes[index]._replace(key=key, name=getattr(obj, "path", obj.name))
        elif states.has_state(obj):
            nodes[index] = nodes[index]._replace(state=states.encode(states.get(obj), path, arrays))
    return pruned(nodes), arrays


class _Graph:
    """Numbers the objects breadth first, so that each is named by a shortest path."""

    def __init__(self, roots: list[Any]) -> None:
        self.nodes, self.members = [Node({}, [])], [(root, "") for root in roots]
        self.places = {id(root): 0 for root in roots}
        for obj, path in self.members:
            for name, child in edges(obj).items():
                self._link(obj, name, child, path)

    def _link(self, parent: Any, name: str, child: Any, path: str) -> None:
        step = name.replace(".", "..").replace("/", ".S") or ".E"
        place = self._place(child, f"{path}/{step}" if path else step)
        self.nodes[self.places[id(parent)]].children.setdefault(name, place)

    def _place(self, obj: Any, path: str) -> int:
        if id(obj) not in self.places:
            self.places[id(obj)] = len(self.nodes)
            self.nodes.append(Node({}, []))
            self.members.append((obj, path))
        return self.places[id(obj)]

    def add_slots(self) -> None:
        """A slot belongs to a weight and an optimizer together, wherever each of them is."""
        paths = {id(obj): path for obj, path in self.members}
        for optimizer, path in [m for m in self.members if isinstance(m[0], Optimizer)]:
            node = self.nodes[self.places[id(optimizer)]]
            for (name, weight), slot in optimizer._slots.items():
                if id(weight) in paths:
                    place = self._place(slot, f"{paths[id(weight)]}/.OPTIMIZER_SLOT/{path}/{name}")
                    node.slots.append((self.places[id(weight)], name, place))
                else:
                    self._link(optimizer, lone_slot_edge(optimizer, name, weight), slot, path)
