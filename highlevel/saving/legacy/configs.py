"""A model's config, from any earlier form to that of Keras 3."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from highlevel import registry
from highlevel.layers import Layer
from highlevel.saving.legacy import graphs, keras1, keras2
from highlevel.saving.legacy.entries import (
    Config,
    is_entry,
    is_foreign,
    labelled,
    layer_name,
    renamed,
    untagged,
    without,
)
from highlevel.saving.legacy.masking import HandedItsMask
from highlevel.saving.legacy.tf_functions import TFOpLambda
from highlevel.saving.legacy.tf_nodes import TensorFlowOpLayer
from highlevel.serialization import dicts_in, lookup

_FUNCTION_CLASSES = {
    "InstanceMethod": TFOpLambda,
    "SlicingOpLambda": TFOpLambda,
    "TFOpLambda": TFOpLambda,
    "TensorFlowOpLayer": TensorFlowOpLayer,
}
_INNER_LAYERS = ("activation", "backward_layer", "cell", "cells", "layer", "recurrent_activation")


def generation(version: Any, config: Any = None) -> int:
    """Return 1, 2 or 3: which Keras wrote `config`. Without a version, its keys tell."""
    if (major := str(version).partition(".")[0]).isdecimal():
        return min(max(int(major), 1), 3)
    keys = {key for entry in dicts_in(config) for key in entry}
    if "batch_input_shape" not in keys:
        return 3
    return 1 if keys & {"W_regularizer", "input_dtype"} else 2


def make_model(entry: Mapping[str, Any], keras: int) -> Any:
    """Make the model that this generation of Keras described. It is not compiled."""
    if not is_entry(entry) or "config" not in entry:
        raise ValueError("Its config does not describe a model.")
    old = dict(entry) if keras == 3 else untagged(dict(entry))
    model = lookup(
        "layer", _upgrade(old, keras), _FUNCTION_CLASSES | {"HandedItsMask": HandedItsMask}
    )
    if not isinstance(model, Layer):
        raise ValueError(f"Its config describes a {type(model).__name__}, and not a model.")
    return model


def _upgrade(entry: Config, keras: int) -> Config:
    if keras == 3:
        return _with_labels(entry)
    class_name, config = entry["class_name"], entry["config"]
    if class_name == "Sequential":
        return _sequential(entry, keras) | _identity(entry)
    if "input_layers" in config:
        config = graphs.upgrade(config, partial(_upgrade, keras=keras))
        return labelled("model", "Functional", _named(config)) | _identity(entry)
    if class_name in _FUNCTION_CLASSES:
        return labelled("layer", class_name, _named(config))
    return _layer(entry, keras)


def _with_labels(entry: Config) -> Config:
    """Keras 3 leaves the modules out of an `.h5` file. Otherwise its configs are as today's."""
    for item in list(dicts_in(entry)):
        if not is_entry(item) or not isinstance(config := item.get("config"), dict):
            continue
        if item["class_name"] == "Lambda":
            item["config"] = keras2.lambda_settings(config)
        if "module" not in item and "inbound_nodes" in item:
            # `Multiply` may be the layer or the function, and only a layer can be trainable.
            is_function = "trainable" not in config and item["inbound_nodes"]
            if is_function and item["class_name"] in registry.table("operation"):
                item["module"] = registry.MODULES["operation"]
    return entry


def _named(config: Config) -> Config:
    return config | {"name": layer_name(config["name"])} if config.get("name") else config


def _sequential(entry: Config, keras: int) -> Config:
    layers = graphs.listed(entry["config"])
    settings = _named(entry["config"]) if isinstance(entry["config"], dict) else {}
    if layers and layers[0]["class_name"] == "Merge":
        graph = graphs.from_branches(layers, _input_for)
        return _upgrade({"class_name": "Model", "config": graph}, keras)
    if layers and layers[0]["class_name"] != "InputLayer" and (first := _input_for(layers[0])):
        layers.insert(0, first)
    upgraded = [_upgrade(layer, keras) for layer in layers]
    new = labelled("model", "Sequential", {**settings, "layers": upgraded})
    if shape := settings.get("build_input_shape"):
        new["build_config"] = {"input_shape": shape}
    return new


def _input_for(entry: Config) -> Config | None:
    """Return the old-style `InputLayer` that a first layer implies, if it implies one."""
    if entry["class_name"] == "Sequential":
        inner = graphs.listed(entry["config"])
        return _input_for(inner[0]) if inner else None
    config = entry["config"]
    if not config.get("batch_input_shape"):
        return None
    settings = {
        "name": f"{config.get('name')}_input",
        "batch_input_shape": config["batch_input_shape"],
        "dtype": config.get("input_dtype") or config.get("dtype"),
    }
    return {"class_name": "InputLayer", "config": settings}


def _layer(entry: Config, keras: int) -> Config:
    class_name, config = entry["class_name"], _named(entry["config"])
    custom = registry.get_registered_object(entry.get("registered_name") or class_name)
    if class_name == "InputLayer":
        config = renamed(config, {"batch_input_shape": "batch_shape", "input_dtype": "dtype"})
    config = without(config, "batch_input_shape", "input_dtype")
    is_own = is_foreign(entry) or (custom is not None and custom not in registry.entries)
    if not is_own:
        class_name, config = _built_in(class_name, config, keras)
    elif parent := _built_in_parent(custom):
        config = keras2.upgrade(parent, config)
    frozen = {} if config.get("trainable", True) else {"trainable": False}
    for key, value in config.items():
        config[key] = keras2.setting(
            key, _inner(value, keras, frozen) if key in _INNER_LAYERS else value
        )
    if not is_own:
        return labelled("layer", class_name, config) | _identity(entry)
    kept = without(entry, "compile_config", "inbound_nodes")
    return {"module": None, "registered_name": class_name, **kept, "config": config}


def _built_in(class_name: str, config: Config, keras: int) -> tuple[str, Config]:
    if class_name == "Merge":
        class_name, config = keras1.merge(config)
    elif keras == 1:
        class_name, config = keras1.upgrade(class_name, config)
    if class_name == "Lambda":
        return class_name, keras2.lambda_settings(config)
    class_name, implied = keras2.REPLACED.get(class_name, (class_name, {}))
    config = keras2.upgrade(class_name, config | implied)
    return class_name, without(config, "causal")  # It has become an argument of the call.


def _built_in_parent(cls: Any) -> str | None:
    parents = (parent for parent in getattr(cls, "__mro__", ()) if parent in registry.entries)
    name = next((parent.__name__ for parent in parents), None)
    return None if name in ("Layer", "Model", "Wrapper") else name


def _inner(value: Any, keras: int, frozen: Config) -> Any:
    """Upgrade the layers in a setting. Early wrappers did not pass `trainable` on to them."""
    if isinstance(value, list | tuple):
        return [_inner(item, keras, frozen) for item in value]
    if not is_entry(value) or value["class_name"] == "function":
        return value
    new = _upgrade(value, keras)
    return {**new, "config": new["config"] | frozen}


def _identity(entry: Config) -> Config:
    return {key: entry[key] for key in ("shared_object_id",) if key in entry}
