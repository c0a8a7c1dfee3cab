"""What `get_state` returns, split into a JSON document and the arrays that it points to."""

import base64
import io
import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from highlevel.layers import Layer
from highlevel.saving import assets
from lowlevel import ops

MAX_DEPTH = 30  # A level takes up to three in JSON.


def has_state(obj: Any) -> bool:
    """Return whether `obj` has more to save than variables."""
    return _defines(obj, "get_state", "set_state") or _defines(obj, "save_assets", "load_assets")


def _defines(obj: Any, *methods: str) -> bool:
    return all(callable(getattr(type(obj), name, None)) for name in methods)


def get(obj: Any) -> Any:
    """Return the state of an object. That of a layer with assets is what it gives to a file."""
    if _defines(obj, "get_state", "set_state"):
        return obj.get_state()
    store: dict[str, Any] = {}
    if type(obj).save_own_variables is not Layer.save_own_variables:
        obj.save_own_variables(store)
    with tempfile.TemporaryDirectory() as root:
        (folder := Path(root, assets.PREFIX)).mkdir()
        obj.save_assets(str(folder))
        files = {name: np.fromfile(Path(root, name), np.uint8) for name in assets.names_in(root)}
    return {"variables": store, "assets": files}


def put(obj: Any, state: Any) -> None:
    """Undo `get`."""
    if _defines(obj, "get_state", "set_state"):
        return obj.set_state(state)
    if state["variables"]:
        obj.load_own_variables(state["variables"])
    files = {name: partial(io.BytesIO, data) for name, data in state["assets"].items()}
    with assets.unpacked(files) as root:
        if root:
            obj.load_assets(str(Path(root, assets.PREFIX)))


def encode(state: Any, key: str, arrays: dict[str, Any]) -> Any:
    """Return `state` as JSON values. Its arrays go to `arrays`, under names below `key`."""
    first = len(arrays)

    def visit(x: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise ValueError(f"The state of '{key}' nests deeper than {MAX_DEPTH} levels.")
        if isinstance(x, np.str_ | np.bytes_):
            x = x.item()
        if isinstance(x, np.ndarray | np.generic) or ops.is_tensor(x):
            arrays[name := f"{key}/.STATE/{len(arrays) - first}"] = x
            return {_kind_of_array(x): name}
        if x is None or isinstance(x, bool | int | float | str):
            return x
        if isinstance(x, bytes):
            return {"bytes": base64.b64encode(x).decode()}
        if isinstance(x, list | tuple):
            items = [visit(item, depth + 1) for item in x]
            return items if isinstance(x, list) else {"tuple": items}
        if isinstance(x, Mapping):
            return {"dict": [[visit(k, depth + 1), visit(v, depth + 1)] for k, v in x.items()]}
        raise TypeError(
            f"The state of '{key}' holds a {type(x).__name__}. `get_state` may return numbers, "
            "text, bytes, None and arrays, in lists, tuples and dicts."
        )

    return [visit(state, 0)]  # In a list, since a node without state has None.


def _kind_of_array(x: Any) -> str:
    if ops.is_tensor(x):
        return "tensor"
    return "scalar" if isinstance(x, np.generic) else "text" if x.dtype.kind == "U" else "array"


def decode(document: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """Undo `encode`."""

    def visit(x: Any) -> Any:
        match x:
            case list():
                return [visit(item) for item in x]
            case {"tuple": items}:
                return tuple(visit(items))
            case {"dict": pairs}:
                return dict(visit(pairs))
            case {"bytes": text}:
                return base64.b64decode(text)
            case {"array": name}:
                return arrays[name]
            case {"scalar": name}:
                return arrays[name][()]
            case {"tensor": name}:
                return ops.convert_to_tensor(arrays[name])
            case {"text": name}:
                return np.char.decode(arrays[name].astype(bytes))
        return x

    return visit(document)[0]
