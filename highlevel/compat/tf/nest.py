"""`tf.nest`: working on the leaves of nested lists, tuples and dicts."""

from collections.abc import Callable
from typing import Any

from highlevel.compat.tf._front import absent
from highlevel.compat.tf._tensors import TensorShape
from lowlevel import tree

__all__ = ["assert_same_structure", "flatten", "is_nested", "map_structure", "pack_sequence_as"]
__getattr__ = absent(__name__)


def is_nested(seq: Any) -> bool:
    """Return whether `seq` is a list, a tuple or a dict."""
    return isinstance(seq, list | tuple | dict) and not isinstance(seq, TensorShape)


def _split(nest: Any, expand_composites: bool) -> tuple[list[Any], tree.Structure]:
    is_opened = lambda x: is_nested(x) or (expand_composites and isinstance(x, tree.Branch))
    return tree.flatten(nest, lambda x: not is_opened(x))


def flatten(structure: Any, expand_composites: bool = False) -> list[Any]:
    """Return the leaves, with a dict's in the order of its sorted keys.

    With `expand_composites`, a ragged tensor or the like gives the tensors that it is made of.
    """
    return _split(structure, expand_composites)[0]


def pack_sequence_as(structure: Any, flat_sequence: Any, expand_composites: bool = False) -> Any:
    """Return a nest like `structure` whose leaves are `flat_sequence`."""
    leaves, form = _split(structure, expand_composites)
    if len(leaves) != len(flat_sequence):
        raise ValueError(f"The structure has {len(leaves)} leaves, but got {len(flat_sequence)}.")
    return _in_order_of(structure, tree.unflatten(form, flat_sequence))


def _in_order_of(model: Any, nest: Any) -> Any:
    """Return `nest` with the keys of its dicts in the order that they have in `model`."""
    if isinstance(model, dict):
        return {key: _in_order_of(model[key], nest[key]) for key in model}
    if not is_nested(model):
        return nest
    parts = list(map(_in_order_of, model, nest))
    return type(model)(*parts) if hasattr(model, "_fields") else type(model)(parts)


def _outline(form: tree.Structure) -> Any:
    return form.kind is None, form.keys, [_outline(child) for child in form.children]


def assert_same_structure(
    nest1: Any, nest2: Any, check_types: bool = True, expand_composites: bool = False
) -> None:
    """Raise unless the two are nested alike. With `check_types`, a list differs from a tuple."""
    first, second = (_split(nest, expand_composites)[1] for nest in (nest1, nest2))
    if first != second and (_outline(first) != _outline(second) or check_types):
        error = ValueError if _outline(first) != _outline(second) else TypeError
        raise error(f"These are not nested alike: {nest1!r:.200} and {nest2!r:.200}.")


def map_structure(
    func: Callable[..., Any],
    *structure: Any,
    check_types: bool = True,
    expand_composites: bool = False,
) -> Any:
    """Return a nest of what `func` gives for the matching leaves of each `structure`."""
    if not structure:
        raise ValueError("`map_structure` needs at least one structure.")
    for other in structure[1:]:
        assert_same_structure(structure[0], other, check_types, expand_composites)
    results = list(map(func, *[flatten(nest, expand_composites) for nest in structure]))
    return pack_sequence_as(structure[0], results, expand_composites)
