"""Pairing the arrays of a legacy file with a model's variables."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from highlevel.layers import Layer
from highlevel.saving.hdf5 import Store
from highlevel.saving.legacy import layouts
from highlevel.saving.legacy.entries import layer_name
from highlevel.saving.legacy.file import Saved
from highlevel.saving.weights import Mismatch, check_fit

Pairs = list[tuple[Any, Saved]]  # Variables, each with its values.


class Origin(NamedTuple):
    """What wrote a file, as far as that decides the order and the layout of its arrays."""

    keras: int
    mirrored: bool = False
    layer_names: Mapping[str, list[str]] = {}  # For each model inside, if the config is known.


class Run(NamedTuple):
    """Some of one layer's own variables, and the arrays that they were saved as."""

    owner: Layer
    variables: list[Any]
    saved: list[Saved]


class _InMemory(Store):
    """Holds an array that had to be rearranged."""

    def __init__(self, array: np.ndarray) -> None:
        super().__init__()
        self._array = array

    def dtype(self, key: str) -> np.dtype:
        return self._array.dtype

    def _read(self, key: str) -> Iterator[Any]:
        yield ..., self._array


def owners_of(layer: Layer, origin: Origin) -> dict[Any, Layer]:
    """Return each weight of `layer`, in the order of a legacy file, with the layer that made it."""
    owners: dict[Any, Layer] = {}
    pending, seen = [layer], set()
    while pending:
        if id(owner := pending.pop()) not in seen:
            seen.add(id(owner))
            owners |= {weight: owner for weight in owner._own_weights if weight not in owners}
            places = {name: i for i, name in enumerate(origin.layer_names.get(owner.name, ()))}
            pending += sorted(owner._find_members(Layer), key=lambda x: places.get(x.name, 0))[::-1]
    trainable_first = sorted(owners, key=lambda w: not (w.trainable and layer.trainable))
    return {weight: owners[weight] for weight in trainable_first}


def runs_of(layer: Layer, owners: dict[Any, Layer], saved: list[Saved], keras: int) -> list[Run]:
    """Share out the arrays of one group among the layers that own the weights."""
    is_split = keras == 1 and len(saved) != len(owners)
    runs, left = [], iter(saved)
    kind = lambda weight: (id(owners[weight]), weight.trainable)
    needed = 0
    for _, group in itertools.groupby(_as_named(owners, saved), kind):
        owner = owners[(variables := list(group))[0]]
        count = len(variables) * (len(layouts.gates_of(owner)) if is_split else 1)
        runs.append(Run(owner, variables, list(itertools.islice(left, count))))
        needed += count
    if needed != len(saved):
        raise Mismatch(
            f"Layer '{layer.name}' has {len(owners)} weights, but the file has {len(saved)} for it."
        )
    return runs


def _as_named(owners: dict[Any, Layer], saved: list[Saved]) -> list[Any]:
    """The order depends on what was frozen at the time. So if the names tell, they decide."""
    by_name = {f"{owner.name}/{weight.name}": weight for weight, owner in owners.items()}
    names = ["/".join(array.name.split(":")[0].split("/")[-2:]) for array in saved]
    if len(by_name) == len(owners) and sorted(by_name) == sorted(names):
        return [by_name[name] for name in names]
    return list(owners)


def converted(owner: Layer, saved: list[Saved], origin: Origin) -> list[Saved]:
    """Return a run's arrays, or an optimizer's slots for them, one for each variable."""
    if not layouts.may_differ(owner, [x.shape for x in saved], origin.keras, origin.mirrored):
        return saved
    arrays = [x.store[x.key] for x in saved]
    arrays = layouts.rearranged(owner, arrays, origin.keras, origin.mirrored)
    return [Saved(old.name, new.shape, _InMemory(new), "") for old, new in zip(saved, arrays)]


def checked(pairs: Pairs) -> Pairs:
    for variable, saved in pairs:
        check_fit(variable, saved.shape, saved.store.dtype(saved.key))
    return pairs


def pairs_of(runs: list[Run], origin: Origin) -> Pairs:
    """Return the variables with their values, if every one of them fits."""
    pairs = (zip(run.variables, converted(run.owner, run.saved, origin)) for run in runs)
    return checked(list(itertools.chain.from_iterable(pairs)))


def by_position(model: Any, groups: Mapping[str, list[Saved]]) -> list[tuple[Layer, list[Saved]]]:
    """Pair the layers that have weights with the groups that have arrays, in order."""
    layers = [layer for layer in getattr(model, "layers", ()) if layer.weights]
    filled = [arrays for arrays in groups.values() if arrays]
    if len(layers) != len(filled):
        raise ValueError(
            f"Layer count mismatch: '{model.name}' has {len(layers)} layers with weights, but the "
            f"file has {len(filled)}. To load those that have the same names, pass `by_name=True`."
        )
    return list(zip(layers, filled))


def by_name(model: Any, groups: Mapping[str, list[Saved]]) -> list[tuple[Layer, list[Saved]]]:
    """Pair layers with the groups that are named like them, in the file's order."""
    layers = {layer.name: layer for layer in getattr(model, "layers", ())}
    named = ((layers.get(layer_name(name)), arrays) for name, arrays in groups.items())
    return [(layer, arrays) for layer, arrays in named if layer is not None]
