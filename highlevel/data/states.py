"""Turning what a reader holds into JSON values and plain arrays, and back. No pickle is used."""

import builtins
from collections import deque
from typing import Any

import numpy as np

from highlevel.data.blocks import Block, as_array, boxed, holds_objects
from lowlevel import SparseTensor, tree
from lowlevel.tensor import Tensor


def encode(value: Any) -> Any:
    """Return a JSON value, a block, an error or a list of them as JSON values and arrays."""
    if isinstance(value, Block):
        return {"size": value.size, "columns": [_encode_column(x) for x in value.columns]}
    if isinstance(value, Exception):
        kind = next(c for c in type(value).__mro__ if c.__module__ == "builtins")
        return {"error": kind.__name__, "message": str(value)}
    if isinstance(value, list | tuple | deque):
        return [encode(item) for item in value]
    return {"items": value} if isinstance(value, dict) else value


def decode(value: Any, stage: Any) -> Any:
    """Undo `encode`. Any blocks hold elements of `stage`, which knows their structure."""
    if isinstance(value, list | tuple):
        return [decode(item, stage) for item in value]
    if not isinstance(value, dict):
        return value
    if "error" in value:
        kind: Any = getattr(builtins, value["error"], None)
        is_plain = isinstance(kind, type) and issubclass(kind, Exception)
        return (kind if is_plain and "Unicode" not in kind.__name__ else ValueError)(
            value["message"]
        )
    if "items" in value:
        return value["items"]
    columns = [_decode_column(column, stage) for column in value["columns"]]
    return Block(stage._structure, columns, value["size"])


def _encode_column(column: np.ndarray) -> dict[str, Any]:
    if holds_objects(column):
        return {"objects": [_encode_object(item) for item in column]}
    if not column.dtype.hasobject:
        return {"values": column.copy()}
    lengths = np.array([len(text) for text in column.flat], "int64").reshape(column.shape)
    return {"lengths": lengths, "text": np.frombuffer(b"".join(column.flat), "uint8")}


def _decode_column(column: dict[str, Any], stage: Any) -> np.ndarray:
    if "objects" in column:
        return boxed([_decode_object(item, stage) for item in column["objects"]])
    if "values" in column:
        return np.array(column["values"])
    lengths, text = np.asarray(column["lengths"]), np.asarray(column["text"]).tobytes()
    ends = lengths.ravel().cumsum().tolist()
    return boxed([text[a:b] for a, b in zip([0, *ends], ends)]).reshape(lengths.shape)


def _encode_object(item: Any) -> Any:
    if item is None:
        return None
    if isinstance(item, Tensor):
        return {"tensor": _encode_column(as_array(item)[None])}
    if isinstance(item, SparseTensor):
        return {"sparse": [_encode_object(part) for part in item._split()[0]]}
    if hasattr(item, "row_splits"):
        parts, settings = item._split()
        return {"ragged": [_encode_object(part) for part in parts], "settings": list(settings)}
    if (blocks := getattr(item, "_stored", None)) is not None:
        return {"window": encode(blocks)}
    raise ValueError(
        f"An element that holds a {type(item).__name__} cannot be saved. Turn it into tensors "
        "first, for example with `flat_map`."
    )


def _decode_object(item: Any, stage: Any) -> Any:
    if item is None:
        return None
    if "tensor" in item:
        return Tensor._wrap(_decode_column(item["tensor"], stage)[0, ...])
    if "sparse" in item:
        return SparseTensor(*[_decode_object(part, stage) for part in item["sparse"]])
    if "ragged" in item:
        from highlevel.text.ragged import RaggedTensor

        parts = [_decode_object(part, stage) for part in item["ragged"]]
        return RaggedTensor._join(parts, item["settings"])
    columns = [_decode_column(block["columns"][0], stage) for block in item["window"]]
    return stage._of_blocks([Block(tree.LEAF, [column], len(column)) for column in columns])
