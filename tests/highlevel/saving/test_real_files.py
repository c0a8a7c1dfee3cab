"""Files that releases of Keras 3 wrote."""

from pathlib import Path

import numpy as np
import pytest
from support import saved_models
from support.layer_graphs import assert_same_values
from support.saved_models import assert_same, state

import highlevel
from highlevel import layers, saving

pytestmark = pytest.mark.filterwarnings("ignore:.*drops the mask", "error:Skipping")


def shared_file(name):
    path = Path(__file__).parents[4] / "shared" / "data" / "models" / name
    return path if path.exists() else pytest.skip(f"{name} is not beside the checkout")


@pytest.mark.parametrize("name", ["k3.16_nested_shared", "k3.9.2_price_lstm"])
def test_real_files_of_keras_3_give_their_recorded_outputs(name):
    model = saving.load_model(shared_file(f"{name}.keras"))
    expected = np.load(shared_file(f"{name}.expected.npz"))
    np.testing.assert_allclose(model(expected["x"]), expected["y"], rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(model.predict(expected["x"], verbose=0), expected["y"], atol=1e-5)


def test_a_real_weights_file_holds_what_its_archive_holds():
    model = saving.load_model(shared_file("k3.16_nested_shared.keras"))
    expected = state(model)
    model.set_weights([np.zeros_like(array) for array in model.get_weights()])
    model.load_weights(shared_file("k3.16_nested_shared.weights.h5"))
    assert_same(state(model), expected)


@pytest.mark.parametrize("version", ["3.15.1", "3.16.0"])
def test_masks_end_where_they_did_in_the_keras_that_wrote_the_file(version, tmp_path):
    def as_if_from_keras(metadata):
        metadata.clear()
        metadata["keras_version"] = version

    recurrent = layers.Bidirectional(layers.SimpleRNN(2, return_sequences=True))
    stack = [layers.Embedding(5, 3, mask_zero=True), recurrent, layers.GlobalAveragePooling1D()]
    model, ids = highlevel.Sequential(stack), np.array([[1, 4, 0, 0]])
    masked = model(ids)  # The steps of padding give zeros, which halve the mean if they count.
    model.save(path := tmp_path / "m.keras")
    saved_models.edit_json(path, as_if_from_keras, "metadata.json")
    for _ in range(2):
        loaded = saving.load_model(path)
        np.testing.assert_allclose(loaded(ids), masked / (2 if version == "3.16.0" else 1), 1e-6)
        loaded.save(path)


@pytest.mark.oracle
def test_a_real_file_with_vocabularies_gives_what_keras_gives_there_and_back(keras, tf, tmp_path):
    path = shared_file("k3.16_assets.keras")
    theirs, ours = keras.saving.load_model(path), saving.load_model(path)
    words = saved_models.members(path)["assets/layers/text_vectorization/vocabulary.txt"].split()
    text = np.array([[word.decode()] for word in [*words, b" ".join(words), b"x", b"unknown"]])
    numbers = np.linspace(-1, 5, len(text), dtype="float32")[:, None]
    expected = theirs([tf.constant(text), tf.constant(numbers)])
    assert_same_values(ours([text, numbers]), expected)
    ours.save(tmp_path / "m.keras")
    again = keras.saving.load_model(tmp_path / "m.keras")
    assert_same_values(again([tf.constant(text), tf.constant(numbers)]), expected)
