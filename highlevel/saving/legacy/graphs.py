"""How a functional model's layers are connected, from Keras 1 and 2 to Keras 3.

An old call is its input, in which each tensor is `[layer, call, output, keyword arguments]`.
"""

from collections.abc import Callable, Iterator
from typing import Any

from highlevel.saving.legacy.entries import Config, labelled, layer_name, without
from highlevel.warn import warn_once

_CONSTANT = "_CONSTANT_VALUE"  # In place of a layer's name. The value is in the output's place.
_OPTIONAL = ("constants", "initial_state", "mask", "training")
_RECURRENT = ("Bidirectional", "GRU", "LSTM", "RNN")  # The endings of those classes' names.


def upgrade(config: Config, upgrade_layer: Callable[[Config], Config]) -> Config:
    """Return the config of a functional model, whose layers are given to `upgrade_layer`."""
    graph = _Graph(config)
    layers = [graph.connected(old, upgrade_layer(old)) for old in graph.needed_layers()]
    functional = {layer["name"] for layer in layers if "input_layers" in layer["config"]}

    def endpoint(origin: Any) -> list[Any]:
        name, call, output = graph.history(origin)
        return [name, call + (name in functional), output]  # See `graph_config.CountsFromOne`.

    ends = {key: graph.map(endpoint, config[key]) for key in ("input_layers", "output_layers")}
    if isinstance(inputs := ends["input_layers"], list) and len(inputs) == 1:
        ends["input_layers"] = inputs[0]
    return {**config, "layers": layers, **ends}


class _Graph:
    def __init__(self, config: Config) -> None:
        self.layers = {layer["name"]: layer for layer in config["layers"]}
        if len(self.layers) < len(config["layers"]):
            raise ValueError(f"Two layers of '{config.get('name')}' have the same name.")
        self.ends = [config["input_layers"], config["output_layers"]]
        # Most releases count the calls of a nested model from 1, but not of all kinds of model.
        calls = [layer["inbound_nodes"] for layer in config["layers"]]
        self.from_zero = {name for name, call, *_ in self.origins([self.ends, calls]) if call == 0}

    def is_origin(self, x: Any) -> bool:
        match x:
            case [str(name), int(), int()]:
                return name in self.layers or name == _CONSTANT
            case [str(), int(), _, dict()]:
                return True
        return False

    def origins(self, nest: Any) -> Iterator[Any]:
        if self.is_origin(nest):
            yield nest
            yield from self.origins(nest[3:])
        elif isinstance(nest, list | tuple | dict):
            for item in nest.values() if isinstance(nest, dict) else nest:
                yield from self.origins(item)

    def map(self, function: Callable[[Any], Any], nest: Any) -> Any:
        if self.is_origin(nest):
            return function(nest)
        if isinstance(nest, dict):
            return {key: self.map(function, item) for key, item in nest.items()}
        if isinstance(nest, list | tuple):
            return type(nest)(self.map(function, item) for item in nest)
        return nest

    def history(self, origin: Any) -> list[Any]:
        name, call, output = origin[:3]
        is_model = name in self.layers and _is_model(self.layers[name])
        return [layer_name(name), call - (is_model and name not in self.from_zero), output]

    def needed_layers(self) -> list[Config]:
        """Leave out what only `add_loss` and `add_metric` use. A graph has no place for it now."""
        needed, pending = set(), [origin[0] for origin in self.origins(self.ends)]
        while pending:
            if (name := pending.pop()) in self.layers and name not in needed:
                needed.add(name)
                pending += [x[0] for x in self.origins(self.layers[name]["inbound_nodes"])]
        for name, layer in self.layers.items():
            if layer["class_name"] in ("AddLoss", "AddMetric"):
                warn_once(
                    f"'{name}' is left out: since Keras 3, `add_loss` and `add_metric` do not take "
                    "symbolic tensors. Predictions are the same, but training would go without it."
                )
        return [layer for name, layer in self.layers.items() if name in needed]

    def connected(self, old: Config, new: Config) -> Config:
        calls = [self._call(call, old, new["class_name"]) for call in old["inbound_nodes"]]
        if any("initial_state" in call["kwargs"] for call in calls):
            new = labelled("layer", "HandedItsMask", {"layer": new})
        return {**new, "name": layer_name(old["name"]), "inbound_nodes": calls}

    def _call(self, call: Any, old: Config, class_name: str) -> Config:
        first: Any = next(self.origins(call), [])
        kwargs = self.map(self._tensor, first[3]) if len(first) > 3 else {}
        inputs = self.map(self._tensor, call)
        if isinstance(inputs, list) and not self.is_origin(call):
            if len(inputs) == 1:
                inputs = inputs[0]
            elif class_name.endswith(_RECURRENT) or class_name.startswith("ConvLSTM"):
                inputs, kwargs = inputs[0], kwargs | {"initial_state": inputs[1:]}
        if class_name in ("Attention", "AdditiveAttention") and old["config"].get("causal"):
            kwargs["use_causal_mask"] = True
        unset = [key for key in _OPTIONAL if kwargs.get(key) is None]
        return {"args": [inputs], "kwargs": without(kwargs, *unset)}

    def _tensor(self, origin: Any) -> Any:
        if origin[0] == _CONSTANT:
            return origin[2]
        return {"class_name": "__keras_tensor__", "config": {"keras_history": self.history(origin)}}


def _is_model(entry: Config) -> bool:
    return entry["class_name"] == "Sequential" or "input_layers" in entry["config"]


def from_branches(entries: list[Config], input_for: Callable[[Config], Any]) -> Config:
    """Return an old-style graph for a `Sequential` that starts with a `Merge` of other models."""
    layers: dict[str, Config] = {}
    inputs: list[Any] = []

    def call(entry: Config, sources: list[Any]) -> list[Any]:
        name = entry["config"]["name"]
        calls = layers.setdefault(name, {**entry, "name": name, "inbound_nodes": []})[
            "inbound_nodes"
        ]
        if not sources:
            inputs.extend([] if [name, 0, 0] in inputs else [[name, 0, 0]])
            return [name, 0, 0]
        calls.extend([] if sources in calls else [sources])
        return [name, calls.index(sources), 0]

    def chain(entries: Any) -> list[Any]:
        first = entries[0]
        if first["class_name"] == "Merge":
            sources = [chain(listed(branch["config"])) for branch in first["config"]["layers"]]
        else:
            sources = [] if first["class_name"] == "InputLayer" else [call(input_for(first), [])]
        for entry in entries:
            sources = [call(entry, sources)]
        return sources[0]

    output = chain(entries)
    return {"layers": list(layers.values()), "input_layers": inputs, "output_layers": [output]}


def listed(config: Any) -> list[Config]:
    """Return a `Sequential`'s layers. Until Keras 2.2.2, its config was the bare list."""
    return list(config["layers"] if isinstance(config, dict) else config)
