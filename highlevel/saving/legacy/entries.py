"""Small tools for the `{"class_name": ..., "config": ...}` entries that configs are made of."""

from collections.abc import Mapping
from typing import Any

from highlevel import registry

Config = dict[str, Any]


def is_entry(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("class_name"), str)


def labelled(kind: str, class_name: str, config: Any) -> Config:
    """Return the entry for one of our objects, or for a custom object of that name."""
    return {"module": registry.MODULES[kind], "class_name": class_name, "config": config}


def relabelled(kind: str, entry: Config, config: Config) -> Config:
    """Return `entry` with new settings. An `.h5` file does not say which module a class is from."""
    if is_foreign(entry):
        return {**entry, "config": config}
    return labelled(kind, entry["class_name"], config)


def is_foreign(entry: Config) -> bool:
    """Whether the entry says that its class is the user's, whatever it is called."""
    return "module" in entry and str(entry["module"]).split(".")[0] not in ("keras", "tf_keras")


def renamed(config: Config, names: Mapping[str, str]) -> Config:
    return {names.get(key, key): value for key, value in config.items()}


def without(config: Config, *keys: str) -> Config:
    return {key: value for key, value in config.items() if key not in keys}


def layer_name(name: str) -> str:
    """Keras 2 allowed `conv1/bn`. The models that came with it have `conv1_bn` in Keras 3."""
    return name.replace("/", "_")


def untagged(value: Any) -> Any:
    """Undo the ways in which old releases wrote tuples, shapes and arrays in JSON."""
    match value:
        case {"class_name": "__tuple__", "config": {"value": list(items)}}:
            return tuple(map(untagged, items))
        case {"class_name": "__tuple__" | "TensorShape"}:
            items = value.get("items", value.get("config"))
            return None if items is None else tuple(map(untagged, items))
        case {"type": "ndarray", "value": array}:
            return array
        case dict():
            return {key: untagged(item) for key, item in value.items()}
        case list():
            return list(map(untagged, value))
    return value
