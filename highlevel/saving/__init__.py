"""Models and weights to files and back, in Keras's formats.

`api` has what users call. `archive` is the zip, `hdf5` the weights file inside it, `paths` says
where in that file each object goes, and `weights` moves the values. `assets` is for the files that
layers keep, `shards` for weights in several files, and `masks` for a quirk of one Keras release.
"""

import importlib
from typing import TYPE_CHECKING, Any

from highlevel.registry import (
    CustomObjectScope,
    custom_object_scope,
    get_custom_objects,
    get_registered_name,
    get_registered_object,
    register_keras_serializable,
)
from highlevel.saving.api import load_model, load_weights, save_model, save_weights
from highlevel.serialization import deserialize_keras_object, serialize_keras_object

if TYPE_CHECKING:
    from highlevel.checkpoints.checkpoint import Checkpoint
    from highlevel.checkpoints.directory import latest_checkpoint
    from highlevel.checkpoints.manager import CheckpointManager
    from highlevel.checkpoints.reader import list_variables, load_checkpoint, load_variable
    from highlevel.checkpoints.vocabularies import VocabInfo
    from highlevel.checkpoints.warm_starting import warm_start

__all__ = [
    "Checkpoint",
    "CheckpointManager",
    "CustomObjectScope",
    "VocabInfo",
    "custom_object_scope",
    "deserialize_keras_object",
    "get_custom_objects",
    "get_registered_name",
    "get_registered_object",
    "latest_checkpoint",
    "list_variables",
    "load_checkpoint",
    "load_model",
    "load_variable",
    "load_weights",
    "register_keras_serializable",
    "save_model",
    "save_weights",
    "serialize_keras_object",
    "warm_start",
]

_CHECKPOINT_HOMES = {
    "Checkpoint": "checkpoint",
    "CheckpointManager": "manager",
    "VocabInfo": "vocabularies",
    "latest_checkpoint": "directory",
    "list_variables": "reader",
    "load_checkpoint": "reader",
    "load_variable": "reader",
    "warm_start": "warm_starting",
}


def __getattr__(name: str) -> Any:
    """Import checkpoints on first use: they need `models`, which needs this package."""
    if name not in _CHECKPOINT_HOMES:
        raise AttributeError(f"module 'highlevel.saving' has no attribute {name!r}")
    module = importlib.import_module(f"highlevel.checkpoints.{_CHECKPOINT_HOMES[name]}")
    return getattr(module, name)


def __dir__() -> list[str]:
    return list(__all__)
