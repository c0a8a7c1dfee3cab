"""Whole sequence models against real Keras: their training, and their files."""

import numpy as np
import pytest
from support.layer_case import keeping_masks
from support.layer_graphs import assert_same_values

import highlevel

pytestmark = [pytest.mark.oracle, pytest.mark.filterwarnings("ignore:As in Keras")]

IDS = np.array([[1, 4, 2, 0, 0], [3, 3, 6, 5, 1], [0, 2, 0, 6, 0]], "int32")


def embedded(k, **more):
    ids = k.Input((5,), dtype="int32", **more)
    return ids, k.layers.Embedding(7, 4, embeddings_initializer="he_normal", mask_zero=True)(ids)


def tagger(k):
    ids, x = embedded(k)
    for layer in [
        k.layers.Bidirectional(k.layers.LSTM(3, return_sequences=True)),
        k.layers.RNN([k.layers.GRUCell(2), k.layers.SimpleRNNCell(3)], return_sequences=True),
        k.layers.TimeDistributed(k.layers.Dense(2)),
    ]:
        x = keeping_masks(layer)(x)
    return k.Model(ids, x)


def encoder_and_decoder(k):
    ids, x = embedded(k)
    _, *states = k.layers.LSTM(3, return_state=True)(x)
    told = k.layers.LSTM(3)(x, initial_state=states, mask=k.ops.not_equal(ids, 0))
    return k.Model(ids, k.layers.GRU(3)(x, initial_state=told))  # This one is not given the mask.


def stateful(k):
    ids, x = embedded(k, batch_size=3)
    return k.Model(ids, k.layers.GRU(3, stateful=True, reset_after=False)(x))


def transformer(k):
    ids, x = embedded(k)
    x = k.layers.MultiHeadAttention(2, 3, use_gate=True)(x, x, use_causal_mask=True)
    return k.Model(ids, k.layers.GroupQueryAttention(3, 4, 2)(x, x))


def one_head(k):
    ids, x = embedded(k)
    y = k.layers.Attention(use_scale=True)([x, x])
    return k.Model(ids, k.layers.AdditiveAttention()([y, x]))


def film(k):
    ids = k.Input((5,), dtype="int32")
    x = k.layers.EinsumDense("abc,cde->abde", (None, 4, 2))(k.layers.Embedding(7, 3)(ids))
    return k.Model(ids, k.layers.ConvLSTM1D(2, 3)(x))


def trained(model):
    model.compile("sgd", "mse", run_eagerly=not isinstance(model, highlevel.Model))
    targets = np.random.default_rng(0).normal(size=(3, *model.output_shape[1:]))
    history = model.fit(IDS, targets, epochs=2, shuffle=False, verbose=0).history
    return np.float32(history["loss"]), model.get_weights()


@pytest.fixture(
    scope="module", params=[tagger, encoder_and_decoder, stateful, transformer, one_head, film]
)
def make(request):
    return request.param


@pytest.fixture(scope="module")
def training_in_keras(make, keras):
    keras.utils.set_random_seed(0)
    model = make(keras)
    return model.get_weights(), trained(model)


def test_two_steps_of_training_give_the_same_losses_and_weights(make, training_in_keras, engine):
    start, expected = training_in_keras
    model = make(highlevel)
    model.set_weights(start)
    assert_same_values(trained(model), expected)


@pytest.mark.filterwarnings("ignore:.*(drops|destroy) the mask")
def test_we_open_the_file_of_keras(make, keras, tmp_path):
    model = make(keras)
    model.save(tmp_path / "model.keras")
    # No file of Keras records `keeping_masks`, so the oracle is what Keras makes of its own file.
    ours, theirs = (k.models.load_model(tmp_path / "model.keras") for k in (highlevel, keras))
    assert_same_values(ours(IDS), theirs(IDS))


def test_keras_opens_our_file(make, keras, tmp_path):
    model = make(highlevel)
    model.save(tmp_path / "model.keras")
    loaded = keras.models.load_model(tmp_path / "model.keras")
    for layer in loaded.layers:
        keeping_masks(layer)
    assert_same_values(model(IDS), loaded(IDS))


def test_keras_still_drops_the_mask_after_a_recurrent_layer(keras):
    """When this fails, `keeping_masks` can go, and so can that entry among the differences."""
    with pytest.warns(UserWarning, match="destroy the mask"):
        keras.layers.GRU(2, return_sequences=True)(keras.layers.Masking()(np.ones((1, 2, 3))))
