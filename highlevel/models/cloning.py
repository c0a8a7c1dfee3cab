"""Making a model again, with new weights: from the model itself, or from its JSON."""

from collections.abc import Callable, Mapping
from typing import Any

from highlevel.layers import Input, Layer
from highlevel.models.functional import Functional
from highlevel.models.sequential import Sequential
from highlevel.saving import limits
from highlevel.serialization import (
    custom_object_scope,
    knowing_own_code,
    lookup,
    serialize_keras_object,
    sharing,
)
from highlevel.symbolic import KerasTensor, Operation
from lowlevel import tree


def clone_model(
    model: Any,
    input_tensors: Any = None,
    clone_function: Callable[[Any], Any] | None = None,
    call_function: Callable[..., Any] | None = None,
    recursive: bool = False,
) -> Any:
    """Return a model like `model`, with new layers and newly drawn weights.

    A subclass is made again from its config. The other arguments are for models that have a graph.

    Args:
        model: The model. If it is compiled, so is the clone, with an optimizer of its own.
        input_tensors: The `Input`s to start from, arranged like `model.input`.
        clone_function: Given a layer, return the one to use in its place. By default that is a
            new layer with the same config. Return the layer itself to share its weights.
        call_function: What to do in place of `layer(*args, **kwargs)`, given the new layer and
            those arguments. It can put more layers in. Not for a `Sequential`.
        recursive: Whether to go into nested models, and not treat each as one layer.

    >>> model = highlevel.Sequential([highlevel.Input((4,)), layers.Dense(2)])
    >>> twin = highlevel.models.clone_model(model)
    >>> twin.set_weights(model.get_weights())
    """
    if not isinstance(model, Layer):
        raise ValueError(f"`clone_model` takes a model, but got {model!r:.80}.")
    for name, function in {
        "clone_function": clone_function,
        "call_function": call_function,
    }.items():
        if function is not None and not callable(function):
            raise ValueError(f"`{name}` must be a function, but got {function!r}.")
    return _Cloner(clone_function, call_function, recursive).model(model, input_tensors)


class _Cloner:
    def __init__(self, clone_function: Any, call_function: Any, recursive: bool) -> None:
        self.clone_function, self.call_function = clone_function, call_function
        self.recursive = recursive
        self.clones: dict[Operation, Any] = {}  # So that a shared layer stays shared.

    def model(self, model: Any, inputs: Any = None) -> Any:
        is_plain = inputs is None and not (self.clone_function or self.call_function)
        if isinstance(model, Sequential):
            clone = self.sequential(model, inputs)
        elif isinstance(model, Functional) and (model._is_made_from_tensors() or not is_plain):
            clone = self.functional(model, inputs)
        elif is_plain and not self.recursive:
            with knowing_own_code():
                return lookup("layer", serialize_keras_object(model))
        else:
            raise ValueError(
                f"{type(model).__name__} is neither sequential nor functional, so `clone_model` "
                "takes no `input_tensors`, `clone_function`, `call_function` or `recursive` for it."
            )
        if model.compiled and type(clone) is type(model):
            with knowing_own_code():
                clone.compile_from_config(model.get_compile_config())
        return clone

    def sequential(self, model: Sequential, inputs: Any) -> Any:
        if self.call_function:
            raise ValueError(
                f"`call_function` is for functional models, but '{model.name}' is a `Sequential`."
            )
        first = model._input_layer and model._input_layer.output
        inputs = _inputs_like(first, inputs) if first is not None or inputs is not None else []
        clone = Sequential([*tree.leaves(inputs), *map(self.layer, model.layers)], name=model.name)
        clone._trainable = model.trainable  # Each layer has its own flag.
        return clone

    def functional(self, model: Functional, inputs: Any) -> Any:
        inputs, graph = _inputs_like(model.input, inputs), model._layer_graph
        call = self.call_function or (lambda layer, *args, **kwargs: layer(*args, **kwargs))
        run = lambda operation, args, kwargs: call(self.layer(operation), *args, **kwargs)
        cls = type(model) if model._is_made_from_tensors() else Functional
        return cls(inputs=inputs, outputs=graph.run(tree.leaves(inputs), run), name=model.name)

    def layer(self, layer: Any) -> Any:
        if layer not in self.clones:
            is_entered = self.recursive and isinstance(layer, Sequential | Functional)
            clone = (self.model if is_entered else self.clone_function or _from_own_config)(layer)
            if not isinstance(clone, Operation):
                raise ValueError(
                    f"`clone_function` must return a layer, but for '{layer.name}' it returned "
                    f"{clone!r:.80}."
                )
            self.clones[layer] = clone
        return self.clones[layer]


def _from_own_config(layer: Any) -> Any:
    with knowing_own_code():
        with sharing():
            config = layer.get_config()
        return type(layer).from_config(config)


def _inputs_like(originals: Any, given: Any) -> Any:
    """Return the `given` inputs arranged like the `originals`, or else new ones like those."""
    if given is None:
        return tree.map_leaves(_new_input, originals)
    tensors, (old, structure) = tree.leaves(given), tree.flatten(originals)
    if len(tensors) != len(old) or not all(isinstance(x, KerasTensor) for x in tensors):
        raise ValueError(
            f"`input_tensors` must be {len(old)} symbolic tensor(s), one for each input of the "
            f"model, but got {given!r:.200}."
        )
    return tree.unflatten(structure, tensors)


def _new_input(x: Any) -> KerasTensor:
    layer = x._node.operation
    return Input(batch_shape=x.shape, dtype=x.dtype, name=layer.name, optional=layer.optional)


def model_from_json(
    json_string: str | bytes, custom_objects: Mapping[str, Any] | None = None
) -> Any:
    """Make the model that `Model.to_json` described, in any release, with new weights.

    `custom_objects` maps names to your own classes and functions.
    """
    from highlevel.saving.legacy import configs

    text = json_string.encode() if isinstance(json_string, str) else json_string
    config = limits.parse_json(text, "The text")
    if (keras := configs.generation(config.get("keras_version"), config)) < 3:
        with custom_object_scope(custom_objects):
            return configs.make_model(config, keras)
    model = lookup("layer", config, custom_objects)
    if not isinstance(model, Layer):
        raise ValueError(f"The text describes a {type(model).__name__}, and not a model.")
    return model
