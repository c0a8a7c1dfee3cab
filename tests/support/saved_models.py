"""Models for the tests of saving. Each is made from `keras`, which is ours or the real one."""

import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest

import highlevel

X = np.random.default_rng(0).normal(size=(16, 4)).astype("float32")
Y = np.random.default_rng(1).normal(size=(16, 2)).astype("float32")


def sequential(keras):
    layers = keras.layers
    stack = [
        keras.Input((4,)),
        layers.Rescaling(0.5, offset=0.25),
        layers.Dense(5, "tanh", kernel_regularizer=keras.regularizers.L2(0.1)),
        layers.BatchNormalization(momentum=0.5),
        layers.Dropout(0.0),
        layers.Dense(2, kernel_constraint=keras.constraints.MaxNorm(0.7)),
    ]
    return keras.Sequential(stack), {}


def convolutional(keras):
    layers = keras.layers

    class ToImage(layers.Layer):
        def call(self, x):
            return keras.ops.reshape(keras.ops.tile(x, (1, 9)), (-1, 6, 6, 1))

    stack = [
        keras.Input((4,)),
        ToImage(),
        layers.Conv2D(3, 3, padding="same", kernel_initializer="he_normal"),
        layers.Activation("tanh"),
        layers.MaxPooling2D(),
        layers.Flatten(),
        layers.Dense(2),
    ]
    return keras.Sequential(stack), {"ToImage": ToImage}


def nested_and_shared(keras):
    """The compatibility fixtures hold this model, so it must not change."""
    layers = keras.layers
    shared, frozen = layers.Dense(4, "tanh"), layers.Dense(4, trainable=False)
    inner_input = keras.Input((4,))
    inner = keras.Model(inner_input, frozen(layers.Dense(4, "tanh")(inner_input)))
    stack = keras.Sequential(
        [keras.Input((4,)), layers.Dense(4, use_bias=False), layers.BatchNormalization()]
    )
    x = keras.Input((4,))
    mixed = inner(inner(x)) * 2.0 + stack(shared(shared(x)))
    return keras.Model(x, layers.Dense(2)(mixed)), {}


def subclassed(keras):
    layers = keras.layers

    class Block(layers.Layer):
        def __init__(self, units, activation="tanh", **kwargs):
            super().__init__(**kwargs)
            self.by_key = {"z": layers.Dense(units, activation), "a": layers.Dense(units)}
            self.rows = [[layers.Dense(units)], (3,), [layers.Dense(units)]]
            self._last = layers.Dense(units)
            self.shift = self.add_weight(shape=(units,), trainable=False)
            self.scale = self.add_weight(shape=(), initializer="ones")

        def build(self, input_shape):
            for layer in self.parts():
                layer.build(input_shape)
                input_shape = (None, layer.units)

        def parts(self):
            return [*self.by_key.values(), self.rows[0][0], self.rows[2][0], self._last]

        def call(self, x):
            for layer in self.parts():
                x = layer(x)
            return x * self.scale + self.shift

    class Net(keras.Model):
        def __init__(self, width=3, **kwargs):
            super().__init__(**kwargs)
            self.zeta = layers.Dense(width)
            self.alpha = layers.Dense(width)
            self.block = Block(width)
            self.stack = [layers.Dense(width), layers.BatchNormalization()]
            self._head = layers.Dense(2)
            self.gain = self.add_weight(shape=(2,), initializer="ones")

        def call(self, x):
            for layer in [self.zeta, self.alpha, self.block, *self.stack, self._head]:
                x = layer(x)
            return x * self.gain

    model = Net()
    model(X)
    return model, {"Net": Net, "Block": Block}


def with_own_functions(keras):
    def bump(x):
        return keras.ops.exp(-x * x)

    @keras.saving.register_keras_serializable("tests")
    class Twice(keras.layers.Layer):
        def __init__(self, inner, **kwargs):
            super().__init__(**kwargs)
            self.inner = inner

        def build(self, input_shape):
            if not self.inner.built:
                self.inner.build(input_shape)

        def call(self, x):
            return self.inner(self.inner(x))

        def get_config(self):
            inner = keras.saving.serialize_keras_object(self.inner)
            return {**super().get_config(), "inner": inner}

        @classmethod
        def from_config(cls, config):
            return cls(keras.saving.deserialize_keras_object(config.pop("inner")), **config)

    x = keras.Input((4,))
    y = keras.layers.Dense(2, keras.ops.sin)(Twice(keras.layers.Dense(4, bump))(x))
    return keras.Model(x, y), {"bump": bump}


def functional_subclass(keras):
    def define():
        class Custom(keras.Model):
            def compute_loss(self, x=None, y=None, y_pred=None, sample_weight=None, training=True):
                return keras.ops.mean(keras.ops.abs(y - y_pred))

        return Custom

    # Making a functional model changes its class, so loading gets one that has not been used.
    x = keras.Input((4,))
    return define()(x, keras.layers.Dense(2)(x)), {"Custom": define()}


MAKERS = [
    sequential,
    convolutional,
    nested_and_shared,
    subclassed,
    with_own_functions,
    functional_subclass,
]


def train(model, epochs=1):
    return model.fit(X, Y, batch_size=8, epochs=epochs, shuffle=False, verbose=0).history


def trained(keras, make=sequential, optimizer="adam"):
    """Return a model that has taken two steps, and the custom objects that loading it needs."""
    model, custom_objects = make(keras)
    model.compile(optimizer, "mse", metrics=["mae"])
    train(model)
    return model, custom_objects


def state(model):
    """Return a copy of every weight of the model and of its optimizer."""
    optimizer = getattr(model, "optimizer", None)
    return [np.array(v.numpy()) for v in model.weights + (optimizer.variables if optimizer else [])]


def assert_same(first, second, tolerance=0.0):
    assert [x.shape for x in first] == [x.shape for x in second]
    for a, b in zip(first, second):
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance)


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_members(path, contents, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)


def edit_json(path, change, name="config.json"):
    """Rewrite an archive, with valid checksums, after `change` has altered one of its documents."""
    contents = members(path)
    change(document := json.loads(contents[name]))
    write_members(path, {**contents, name: json.dumps(document)})


def with_assets(keras):
    """The compatibility fixture holds this model, so it must not change."""

    class Offsets(keras.layers.Layer):
        """Adds numbers that it keeps in files, and not in weights."""

        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            self.offsets = [0.0, 0.0]

        def call(self, x):
            return x + sum(self.offsets)

        def save_assets(self, folder):
            os.makedirs(os.path.join(folder, "più"))
            for name, offset in zip(["first.txt", "più/second.txt"], self.offsets):
                Path(folder, name).write_text(str(offset))

        def load_assets(self, folder):
            names = ["first.txt", "più/second.txt"]
            self.offsets = [float(Path(folder, name).read_text()) for name in names]

    outer, inner = Offsets(), Offsets()
    outer.offsets, inner.offsets = [0.5, 0.25], [-2.0, 8.0]
    nested = keras.Sequential([keras.Input((4,)), inner, keras.layers.Dense(2)])
    return keras.Sequential([keras.Input((4,)), outer, nested]), {"Offsets": Offsets}


def small(units=2):
    """Return a compiled model of ours, whose optimizer is not built."""
    layers = highlevel.layers
    stack = [highlevel.Input((4,)), layers.Dense(3), layers.Dense(units, name="head")]
    model = highlevel.Sequential(stack)
    model.compile("adam", "mse")
    return model


def stepped(model):
    """Give every slot of the optimizer a value, without compiling anything."""
    weights = model.trainable_weights
    model.optimizer.apply([np.ones(w.shape, "float32") for w in weights], weights)
    return model


def assert_refused(path, cause, target=None):
    """`load_weights` names the file and the cause, and changes nothing."""
    target = target or small()
    before = state(target)
    with pytest.raises(ValueError, match=cause) as caught:
        target.load_weights(path)
    assert str(path) in str(caught.value)
    assert_same(state(target), before)
    assert not target.optimizer.built
