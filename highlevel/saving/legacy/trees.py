"""The weights in the `.keras` and `.weights.h5` files of Keras 2.13 to 2.15.

The paths are nearly those of `saving.paths`. But attributes were visited in another order, some
had an underscore in front, and an object that was stored already did not use up a number.
"""

from collections.abc import Mapping
from typing import Any

from highlevel.saving import limits, paths
from highlevel.saving.hdf5 import Store

_LAYERS_IN_2_13 = "_layer_checkpoint_dependencies"


def is_from_keras_2(stores: Mapping[str, Store]) -> bool:
    """A file of weights names no version, but only Keras 2 has one of these groups."""
    steps = {step for path in stores for step in path.split("/")}
    return "metrics" in stores or bool(steps & {_LAYERS_IN_2_13, "_query_dense"})


def moved(model: Any, stores: Mapping[str, Store]) -> dict[str, Store]:
    """Return the groups of `model`'s layers, under the paths that they have today."""
    groups = {_modern(path): store for path, store in stores.items()}
    known = {
        "/".join(path.split("/")[:n]) for path in groups for n in range(1, path.count("/") + 2)
    }
    found: dict[int, tuple[Any, str]] = {}  # The object is kept, so that its `id` stays its own.

    def visit(obj: Any, path: str) -> None:
        found[id(obj)] = obj, path
        if isinstance(obj, paths.CONTAINERS):
            items = obj.values() if isinstance(obj, dict) else obj
            children = list(paths.items([x for x in items if id(x) not in found]))
        else:  # What has a group under an attribute's name is left out of `layers`.
            children = sorted(paths.attributes(obj), key=lambda child: child[0] == "layers")
        for name, child in children:
            is_new = isinstance(child, paths.HOLDERS) and id(child) not in found
            if is_new and (place := path + name.lstrip("_")) in known:
                visit(child, place + "/")

    visit(model, "")
    stops = [stop for stop in paths.walk(model) if id(stop.obj) in found]
    return {stop.group: groups.get(found[id(stop.obj)][1] + "vars", Store()) for stop in stops}


def _modern(path: str) -> str:
    steps = path.replace(_LAYERS_IN_2_13, "layers").split("/")[: limits.MAX_DEPTH]
    return "/".join(step.lstrip("_") for step in steps)
