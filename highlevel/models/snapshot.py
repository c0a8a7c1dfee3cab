"""What training changes in a model, listed in an order that is the same in every process."""

import itertools
from typing import Any

from highlevel.layers import RNN, Layer
from highlevel.optimizers import Optimizer
from lowlevel import Variable, tree
from lowlevel.random import SeedGenerator


def variables_of(model: Any) -> list[Variable]:
    """Return the weights, seeds and recurrent states, the optimizers' slots, and metric totals."""
    return [variable for part in _parts(model) for variable in _own_variables(part)]


def describe(model: Any) -> list[str]:
    """Return a line for each part and variable. Names are left out, as they count what was made."""
    lines = [f"the loss {_kind(t.rule)}" for t in tree.leaves(model._scoring.loss.terms) if t]
    for part in _parts(model):
        lines.append(_kind(part))
        lines += [f"{_kind(part)} with {v.dtype} of shape {v.shape}" for v in _own_variables(part)]
    return lines


def first_difference(saved: list[str], present: list[str]) -> str | None:
    """Say where two descriptions part, if they do."""
    for then, now in itertools.zip_longest(saved, present, fillvalue="nothing more"):
        if then != now:
            return f"it has {then}, where this run has {now}"
    return None


def _parts(model: Any) -> list[Any]:
    """An optimizer may be in any attribute: a GAN has two, and neither is `optimizer`."""
    layers = list(model._all_layers())
    held = [x for layer in layers for value in vars(layer).values() for x in _items(value)]
    optimizers = [x for x in [model.optimizer, *held] if isinstance(x, Optimizer)]
    return [*layers, *{id(x): x for x in optimizers}.values(), *model.metrics]


def _items(value: Any) -> list[Any]:
    if isinstance(value, dict | list | tuple):
        members = value.values() if isinstance(value, dict) else value
        return [x for member in members for x in _items(member)]
    return [value]


def _own_variables(part: Any) -> list[Variable]:
    if not isinstance(part, Layer):
        return part.variables
    states = tree.leaves(part.states or []) if isinstance(part, RNN) else []
    return part._own_weights + [g.state for g in part._find_members(SeedGenerator)] + states


def _kind(part: Any) -> str:
    function = getattr(part, "activation", None) or getattr(part, "fn", None)
    name = getattr(function, "__name__", None)
    return type(part).__name__ + (f"({name})" if name else "")
