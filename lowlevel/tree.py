"""Take nested lists, tuples and dicts apart into their leaves, and put them together again."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

MAX_DEPTH = 100


class Branch:
    """Base for classes of ours that are containers too."""

    def _split(self) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        """Return `(parts, settings)`. The settings must be hashable."""
        raise NotImplementedError

    @classmethod
    def _join(cls, parts: Any, settings: Any) -> Any:
        """Undo `_split`."""
        raise NotImplementedError


class Structure(NamedTuple):
    """A nest without its leaves. It is hashable, so it can be part of a cache's key."""

    kind: Any  # The container's class, or None for a leaf.
    children: tuple["Structure", ...] = ()
    keys: tuple[Any, ...] = ()


LEAF = Structure(None)


class _Keys(tuple[Any, ...]):
    """A dict's keys, sorted. The `order` to rebuild it in makes no two nests differ."""

    order: tuple[Any, ...]


def flatten(
    nest: Any, is_leaf: Callable[[Any], bool] | None = None, keeps_order: bool = False
) -> tuple[list[Any], Structure]:
    """Return the leaves of `nest` and its structure. As in Keras, a dict goes in sorted order.

    It is rebuilt in that order too, or with `keeps_order` in the one that it had.
    """
    leaves: list[Any] = []
    return leaves, _visit(nest, leaves, is_leaf, keeps_order, 0)


def _visit(item: Any, leaves: list[Any], is_leaf: Any, keeps_order: bool, depth: int) -> Structure:
    if not isinstance(item, list | tuple | dict | Branch) or (is_leaf and is_leaf(item)):
        leaves.append(item)
        return LEAF
    if depth == MAX_DEPTH:
        raise ValueError(f"Lists, tuples and dicts may be nested {MAX_DEPTH} deep at most.")
    parts: Iterable[Any]
    if isinstance(item, dict):
        keys: Any = _Keys(sorted(item, key=lambda key: (type(key).__name__, key)))
        keys.order = tuple(item if keeps_order else keys)
        parts = [item[key] for key in keys]
    else:
        parts, keys = item._split() if isinstance(item, Branch) else (item, ())
    children = tuple([_visit(part, leaves, is_leaf, keeps_order, depth + 1) for part in parts])
    return Structure(dict if isinstance(item, dict) else type(item), children, keys)


def unflatten(structure: Structure, leaves: Iterable[Any]) -> Any:
    """Undo `flatten`."""
    return _build(structure, iter(leaves))


def _build(structure: Structure, leaves: Iterator[Any]) -> Any:
    kind, children, keys = structure
    if kind is None:
        return next(leaves)
    parts = [_build(child, leaves) for child in children]
    if kind is dict:
        return dict.fromkeys(getattr(keys, "order", keys)) | dict(zip(keys, parts))
    if issubclass(kind, Branch):
        return kind._join(parts, keys)
    return kind(*parts) if hasattr(kind, "_fields") else kind(parts)


def leaves(nest: Any) -> list[Any]:
    return flatten(nest)[0]


def map_leaves(function: Callable[[Any], Any], nest: Any) -> Any:
    """Return a nest like `nest`, with `function` applied to each leaf."""
    items, structure = flatten(nest)
    return unflatten(structure, [function(item) for item in items])
