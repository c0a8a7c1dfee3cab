"""Whether recurrent layers pass their masks on, which depends on what wrote the file.

Keras 3.16.0 drops a mask there, unlike the releases before it and unlike us. A model that it saved
has been trained that way, so it keeps that behaviour, also after it is saved again.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from highlevel import registry
from highlevel.layers import RNN, Bidirectional, TimeDistributed
from highlevel.saving.paths import walk

KEY = "highlevel_masks_dropped"


def describe(model: Any) -> dict[str, Any]:
    """Return the metadata that `restore` needs."""
    groups = [stop.group for stop in _recurrent(model) if not stop.obj.supports_masking]
    return {KEY: groups} if groups else {}


def restore(model: Any, metadata: Mapping[str, Any]) -> None:
    """Have the layers of a loaded model drop masks where they did when it was saved."""
    all_drop = metadata.get("keras_version") == "3.16.0" and "highlevel_version" not in metadata
    if all_drop or KEY in metadata:
        for stop in _recurrent(model):
            if all_drop or stop.group in metadata[KEY]:
                stop.obj.supports_masking = False


def _recurrent(model: Any) -> Iterator[Any]:
    for stop in walk(model):
        is_kind = isinstance(stop.obj, RNN | Bidirectional | TimeDistributed)
        # A user's subclass decides for itself, and a wrapper for the layers inside it.
        if (
            is_kind
            and type(stop.obj) in registry.entries
            and type(stop.holder) is not Bidirectional
        ):
            yield stop
