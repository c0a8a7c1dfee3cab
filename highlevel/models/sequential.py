"""`Sequential`, a plain stack of layers."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any, Self

from highlevel import dtype_policies
from highlevel.layers import InputLayer, Layer, masks
from highlevel.layers.calls import scope_of
from highlevel.models.functional import Connected
from highlevel.models.graph import LayerGraph
from highlevel.serialization import (
    builtin,
    custom_object_scope,
    lookup,
    serialize_keras_object,
    sharing,
)
from highlevel.symbolic import KerasTensor, is_shape
from lowlevel import dtypes
from lowlevel.tracing import TracingError


@builtin("model")
class Sequential(Connected):
    """A model in which each layer takes the output of the one before.

    Begin with an `Input`, and the weights are made at once. Otherwise, they are made when the
    model first meets data.

    >>> model = highlevel.Sequential([highlevel.Input((4,)), layers.Dense(8, activation="relu")])
    >>> model.add(layers.Dense(1))
    >>> model.output_shape
    (None, 1)
    """

    _meets_text = False

    def __init__(
        self, layers: Iterable[Any] | None = None, trainable: bool = True, name: str | None = None
    ) -> None:
        Layer.__init__(self, trainable=trainable, name=name)
        self._input_layer: InputLayer | None = None
        self._layers = []
        self._results: list[Any] = []  # The symbolic output of each layer, as far as it is known.
        if isinstance(layers, Layer):
            raise TypeError("`Sequential` takes a list of layers: `Sequential([first, second])`.")
        for layer in layers or ():
            self.add(layer)

    def add(self, layer: Any, rebuild: bool = True) -> None:
        """Put a layer on top. Without `rebuild`, its weights wait until they are needed."""
        if isinstance(layer, KerasTensor) and layer._node and not layer._node.inputs:
            layer = layer._node.operation
        self._check_addition(layer)
        if isinstance(layer, InputLayer):
            self._input_layer = layer
            return
        before = self._input_layer
        if before is None and not self._layers:
            self._input_layer = _input_declared_by(layer)
        self._layers.append(layer)
        self._forget_steps()  # They were compiled for other layers.
        try:
            self._connect(rebuild)
        except BaseException:
            self._input_layer = before
            self.pop()
            raise

    def _check_addition(self, layer: Any) -> None:
        if not isinstance(layer, Layer):
            hint = " Make one first, with `(...)`." if isinstance(layer, type) else ""
            raise ValueError(f"A `Sequential` holds layers only, but got {layer!r}.{hint}")
        if isinstance(layer, InputLayer) and (self._input_layer or self._layers):
            raise ValueError(f"Model '{self.name}' takes one `Input`, before all of its layers.")
        if any(other.name == layer.name and other is not layer for other in self._layers):
            raise ValueError(f"Model '{self.name}' already has a layer named '{layer.name}'.")

    def pop(self, rebuild: bool = True) -> Layer:
        """Take the top layer off, and return it."""
        if not self._layers:
            raise IndexError(f"Model '{self.name}' has no layer to take off.")
        layer = self._layers.pop()
        self._forget_steps()
        del self._results[len(self._layers) :]
        self._connect(rebuild)
        return layer

    def _connect(self, wanted: bool = True) -> None:
        """Call the layers that have not been called yet on the symbolic input, if there is one."""
        vars(self).pop("_layer_graph", None)
        self.built = False
        if wanted and self._input_layer and self._layers:
            with scope_of(self):
                for layer in self._layers[len(self._results) :]:
                    last = self._results[-1] if self._results else self._input_layer.output
                    self._results.append(layer(last))
            self._build_shapes, self.built = {"input_shape": self._input_layer.batch_shape}, True

    @functools.cached_property
    def _layer_graph(self) -> LayerGraph | None:  # type: ignore[override]
        if self._input_layer and self._layers and len(self._results) == len(self._layers):
            return LayerGraph(self._input_layer.output, self._results[-1])
        return None

    def build(self, input_shape: Any = None) -> None:
        """Make the weights for inputs of this shape, the batch axis included."""
        if not self._layers:
            raise ValueError(f"Model '{self.name}' has no layers. Give it some with `add`.")
        if self._input_layer is not None:
            self._connect()
        elif is_shape(input_shape):
            self._input_layer = InputLayer(batch_shape=input_shape, dtype=self.input_dtype)
            try:
                self._connect()
            except BaseException as error:
                self._input_layer, self._results = None, []
                if not isinstance(error, TracingError):  # Such a layer is built by real data.
                    raise
        elif input_shape is None:
            raise ValueError(f"Model '{self.name}' has no `Input`, so `build` needs a shape.")

    def _build_for(self, arguments: Any) -> None:
        self._note_text(arguments.first)
        super()._build_for(arguments)

    def _note_text(self, x: Any) -> None:
        """`build` is told only a shape, and a first layer such as `Hashing` takes numbers too."""
        self._meets_text = hasattr(x, "dtype") and dtypes.standardize(x.dtype) == "string"

    def _build_from_example(self, x: Any) -> None:
        self._note_text(x)
        if not self.built and hasattr(x, "shape"):
            self.build((None, *x.shape[1:]))
        if self._layer_graph is None:
            super()._build_from_example(x)

    @property
    def input_dtype(self) -> str:
        """The type that the input is cast to."""
        if self._meets_text and not self._input_layer:
            return "string"
        first = self._input_layer or next(iter(self._layers), None)
        return self.compute_dtype if first is None else first.input_dtype

    def call(self, inputs: Any, training: bool | None = None, mask: Any = None) -> Any:
        # `training` reaches the layers by itself, and masks ride on their tensors.
        x = masks.with_masks(inputs, mask)
        if self._layer_graph is not None:
            (x,) = self._conformed(x, check_sizes=False)
        for layer in self._layers:
            x = layer(x)
        return x

    def compute_output_spec(self, *args: Any, **kwargs: Any) -> Any:
        if self._layer_graph is None or type(self).call is not Sequential.call or len(args) != 1:
            return super().compute_output_spec(*args, **kwargs)
        return self._output_spec_by_layers(self._conformed(args[0], check_sizes=False))

    def get_config(self) -> dict[str, Any]:
        """Return the layers, the input included, in the format of Keras 3."""
        return {
            "name": self.name,
            "trainable": self.trainable,
            "dtype": dtype_policies.serialize(self.dtype_policy),
            "layers": serialize_keras_object([*filter(None, [self._input_layer]), *self._layers]),
        }

    @classmethod
    def from_config(cls, config: Mapping[str, Any], custom_objects: Any = None) -> Self:
        """Make the model that `get_config` described, with new weights."""
        model = cls(name=config.get("name"))
        with custom_object_scope(custom_objects), sharing():
            for entry in config["layers"]:
                model.add(lookup("layer", entry))
        model._trainable = bool(config.get("trainable", True))  # Each layer has its own flag.
        return model


def _input_declared_by(layer: Layer) -> InputLayer | None:
    """Return the input that a first layer implies, by `input_shape=` or by being a model."""
    if layer._declared_shape is not None:
        return InputLayer(layer._declared_shape, dtype=layer.input_dtype)
    if isinstance(layer, Connected) and layer._layer_graph and len(layer.inputs) == 1:
        return InputLayer(batch_shape=layer.inputs[0].shape, dtype=layer.inputs[0].dtype)
    return None
