"""Restoring into variables that are made later, such as the weights of a layer that is not built.

Nothing tells us when a new variable is put in an attribute or a list. But by its first use it has
been, so that is when the waiting restorations look again. A variable that has been used is never
changed behind its user's back.
"""

import threading
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

from lowlevel import Variable
from lowlevel.storage import Cell


class Waiter(NamedTuple):
    """An object for which a checkpoint holds more than it has taken so far."""

    ref: Callable[[], Any]
    restoration: Any
    node: int


_waiters: dict[int, Waiter] = {}  # By the object's `id`, so that the last restoration wins.
lock = threading.RLock()


class _UnusedCell(Cell):
    """Stands in for a new variable's cell until anything reads or writes it."""

    def __getattribute__(self, name: str) -> Any:
        _before_first_use(self)
        return getattr(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        _before_first_use(self)
        setattr(self, name, value)


def _before_first_use(cell: Cell) -> None:
    with lock:
        if type(cell) is _UnusedCell:
            for restoration in restorations():
                restoration.catch_up(cell)
            object.__setattr__(cell, "__class__", Cell)


def _note_creation(variable: Any) -> None:
    if _waiters:
        variable._cell.__class__ = _UnusedCell


Variable._creation_hooks.append(_note_creation)


def is_unused(variable: Any) -> bool:
    return type(variable._cell) is _UnusedCell


def mark_used(variable: Any) -> None:
    if is_unused(variable):
        object.__setattr__(variable._cell, "__class__", Cell)


def wait(obj: Any, restoration: Any, node: int) -> None:
    """Keep `restoration`, and so its file, for as long as `obj` lives or until `stop_waiting`."""
    key, forget = id(obj), _waiters.pop
    _waiters[key] = Waiter(weakref.ref(obj, lambda _: forget(key, None)), restoration, node)


def stop_waiting(obj: Any) -> None:
    _waiters.pop(id(obj), None)


def waiter_for(obj: Any) -> Waiter | None:
    return _waiters.get(id(obj))


def restorations() -> list[Any]:
    """Return those that are waiting, the last one first."""
    return list(dict.fromkeys(waiter.restoration for waiter in reversed(_waiters.copy().values())))


def waiting_for(restoration: Any) -> list[tuple[Any, int]]:
    """Return the objects that `restoration` waits on, each with its node."""
    pairs = [(w.ref(), w.node) for w in _waiters.copy().values() if w.restoration is restoration]
    return [(obj, node) for obj, node in pairs if obj is not None]
