"""The legacy `.h5` format, to Keras 3 and from it."""

import numpy as np
import pytest

import highlevel
from highlevel import saving

pytestmark = [pytest.mark.oracle, pytest.mark.filterwarnings("ignore")]
X, Y = np.random.default_rng(0).random((2, 4, 3, 2), "float32")


def functional(k):
    inner = k.Sequential([k.layers.Dense(2, trainable=False), k.layers.BatchNormalization()])
    x = inner(inputs := k.Input((3, 2)))
    x = k.layers.Bidirectional(k.layers.GRU(1, return_sequences=True))(x)
    return k.Model(inputs, k.layers.Multiply()([x, inner(x)]) * inputs)


def sequential(k):
    return k.Sequential([k.Input((3, 2)), k.layers.Conv1D(2, 1), k.layers.LayerNormalization()])


def trained(k, make, loss="mse"):
    model = make(k)
    model.compile(k.optimizers.Adam(0.01), loss, metrics=["mae"], run_eagerly=True)
    model.train_on_batch(X, Y)
    return model


@pytest.mark.parametrize("make", [functional, sequential])
def test_we_go_on_from_the_file_of_keras_3(make, keras, tmp_path):
    theirs = trained(keras, make, keras.losses.Huber())
    theirs.save(tmp_path / "m.h5")
    ours = saving.load_model(tmp_path / "m.h5")
    for model in (ours, theirs):
        model.train_on_batch(X, Y)
    np.testing.assert_allclose(ours(X), theirs(X), atol=1e-5)


@pytest.mark.parametrize("make", [functional, sequential])
def test_keras_3_goes_on_from_our_file_with_a_fresh_optimizer(make, keras, tmp_path):
    ours = trained(highlevel, make)
    ours.save(tmp_path / "m.h5")
    theirs = keras.saving.load_model(tmp_path / "m.h5")
    np.testing.assert_allclose(ours(X), theirs(X), atol=1e-5)
    theirs.run_eagerly = True
    ours.compile(highlevel.optimizers.Adam(0.01), "mse", run_eagerly=True)
    for model in (ours, theirs):
        model.train_on_batch(X, Y)
    np.testing.assert_allclose(ours(X), theirs(X), atol=1e-5)
