"""Vocabularies, hashes, `FeatureSpace` and the `Tokenizer` against real Keras."""

import json
import random

import numpy as np
import pytest
from support.layer_graphs import assert_same_values
from support.tf_parity import assert_same

import highlevel
from highlevel.compat import tf as our_tf

pytestmark = pytest.mark.oracle

TEXTS = np.array(["The cat; the HAT.", "Été <br> a cat", "", "b a\tc  a", "[UNK] z-z"], object)
UNSEEN = np.array(["a dog, the Cat", "", "z"], object)
TOKENS = np.array([["b", "a", ""], ["c", "[UNK]", "b"], ["é", "a", "a"]], object)
OTHERS = np.array([["a", "x", ""], ["y", "zz", "é"]], object)
IDS, OTHER_IDS = np.array([[3, 10, 2], [2, -1, 0], [-5, 3, 7]]), np.array([[2, -4, 0], [8, 9, 3]])
MODES = ["int", "one_hot", "multi_hot", "count", "tf_idf"]
TABLE = {
    "size": np.array([1.0, 4.0, 2.0, 8.0]),
    "age": np.array([1, 3, 5, 9]),
    "pet": np.array(["cat", "dog", "cat", "eel"]),
    "town": np.array(["A", "B", "B", "C"]),
    "id": np.array([7, 7, 1000, -3]),
    "zip": np.array([11, 12, 13, 14]),
    "raw": np.array([0.5, 0.0, 1.0, 2.0]),
}

ADAPTED = [
    *[("StringLookup", {"output_mode": mode, "mask_token": ""}, TOKENS, OTHERS) for mode in MODES],
    ("StringLookup", {"num_oov_indices": 3, "max_tokens": 5, "salt": 4}, TOKENS, OTHERS),
    ("StringLookup", {"output_mode": "tf_idf", "mask_token": ""}, TOKENS.ravel(), OTHERS[0]),
    ("StringLookup", {"output_mode": "count", "max_tokens": 4}, TOKENS, TOKENS.reshape(1, 3, 3)),
    ("StringLookup", {"invert": True, "mask_token": ""}, TOKENS, IDS),
    ("IntegerLookup", {"num_oov_indices": 3, "mask_token": 0}, IDS, OTHER_IDS),
    ("IntegerLookup", {"num_oov_indices": 5, "oov_method": "farmhash"}, IDS, OTHER_IDS),
    ("IntegerLookup", {"output_mode": "tf_idf", "max_tokens": 4}, IDS, OTHER_IDS),
    *[
        ("TextVectorization", options, TEXTS, UNSEEN)
        for options in [
            *[{"output_mode": mode} for mode in MODES if mode != "one_hot"],
            {"output_mode": "tf_idf", "max_tokens": 30, "pad_to_max_tokens": True, "ngrams": 2},
            {"ngrams": (3, 1), "standardize": "lower", "output_sequence_length": 5},
            {"split": "character", "standardize": None, "max_tokens": 9},
            {"split": None, "standardize": "strip_punctuation"},
        ]
    ],
]
every_adapted = pytest.mark.parametrize(("name", "options", "data", "x"), ADAPTED)


def adapted(k, name, options, data):
    layer = getattr(k.layers, name)(**options, name="layer")
    layer.adapt(data)
    return layer


@every_adapted
def test_adapt_finds_the_same_vocabulary_and_numbers(name, options, data, x, keras):
    ours, theirs = (adapted(k, name, options, data) for k in (highlevel, keras))
    assert ours.get_vocabulary() == theirs.get_vocabulary()
    assert {"ragged": False} | ours.get_config() == {"ragged": False} | theirs.get_config()
    assert_same(ours(x), theirs(x))


@every_adapted
def test_each_side_loads_the_vocabulary_of_the_other(name, options, data, x, keras, tmp_path):
    for writer, reader in [(keras, highlevel), (highlevel, keras)]:
        inputs = writer.Input(x.shape[1:], dtype="string" if x.dtype == object else "int64")
        layer = adapted(writer, name, options, data)
        writer.Model(inputs, layer(inputs)).save(path := tmp_path / "model.keras")
        if reader is keras and options.get("pad_to_max_tokens"):
            continue  # Keras cannot load padded tf-idf weights, even from its own files.
        loaded = reader.models.load_model(path).layers[1]
        assert loaded.get_vocabulary() == layer.get_vocabulary()
        assert_same(*[{writer: layer, reader: loaded}[k](x) for k in (highlevel, keras)])


def test_keras_loads_tokens_that_its_own_files_cannot_hold(keras, tmp_path):
    layer = highlevel.layers.StringLookup(output_mode="tf_idf")
    layer.adapt(tokens := np.array([["a\nb", "a\nb"], ["c\r", ""]], object))
    highlevel.Sequential([highlevel.Input((2,), dtype="string"), layer]).save(tmp_path / "m.keras")
    assert_same(layer(tokens), keras.models.load_model(tmp_path / "m.keras").layers[0](tokens))


def test_a_vocabulary_that_keras_garbled_is_refused(keras, tmp_path):
    layer, inputs = adapted(keras, "StringLookup", {}, ["a\nb"]), keras.Input((1,), dtype="string")
    keras.Model(inputs, layer(inputs)).save(tmp_path / "m.keras")
    with pytest.raises(ValueError, match="newline"):
        highlevel.models.load_model(tmp_path / "m.keras")


@pytest.mark.parametrize("options", [{}, {"ragged": True}, {"output_mode": "one_hot"}])
def test_functions_of_tf_strings_standardize_and_split(options, tf):
    def run(tf):
        clean = lambda x: tf.strings.regex_replace(tf.strings.lower(x), "<br>|[[:punct:]]", "")
        split = lambda x: tf.strings.split(x, " ")
        layer = tf.keras.layers.TextVectorization(None, clean, split, **options)
        layer.adapt(tf.data.Dataset.from_tensor_slices(TEXTS).batch(2))
        mapped = tf.data.Dataset.from_tensor_slices(UNSEEN).map(layer)
        return layer.get_vocabulary(), layer(UNSEEN[:, None]), list(mapped)

    assert_same(run(our_tf), run(tf))


def test_crosses_of_text_and_integers_match(keras):
    features = [TABLE["pet"], TABLE["id"], TABLE["town"]]
    assert_same(*[k.layers.HashedCrossing(2**40)(features) for k in (highlevel, keras)])


def feature_space(k, output_mode):
    space = k.utils.FeatureSpace
    features = {
        "size": "float_normalized",
        "town": "string_categorical",
        "age": space.float_discretized(2),
        "pet": space.string_categorical(max_tokens=3),
        "id": "integer_categorical",
        "zip": "integer_hashed",
        "raw": "float",
    }
    result = space(features, output_mode, [("town", "id"), space.cross(("age", "pet"), 3)], 5, 4)
    result.adapt(TABLE, verbose=0)
    return result


@pytest.mark.parametrize("output_mode", ["concat", "dict"])
def test_feature_spaces_match_and_pass_between_the_two(output_mode, keras, tmp_path):
    ours, theirs = feature_space(highlevel, output_mode), feature_space(keras, output_mode)
    expected, sample = theirs(TABLE), {name: column[1].item() for name, column in TABLE.items()}
    assert_same_values([ours(TABLE), ours(sample)], [expected, theirs(sample)])
    for space, writer, reader in [(ours, highlevel, keras), (theirs, keras, highlevel)]:
        space.save(path := tmp_path / "space.keras")
        assert_same_values(reader.models.load_model(path)(TABLE), expected)
        writer.Model(space.get_inputs(), space.get_encoded_features()).save(path)
        columns = {
            k: (x.astype(object) if x.dtype.kind == "U" else x)[:, None] for k, x in TABLE.items()
        }
        assert_same_values(reader.models.load_model(path)(columns), expected)


@pytest.mark.parametrize(
    "options", [{}, {"num_words": 4}, {"num_words": 5, "oov_token": "?"}, {"char_level": True}]
)
def test_tokenizers_match(options, tf):
    def run(text):
        tokenizer = text.Tokenizer(**options)
        tokenizer.fit_on_texts([*TEXTS, ["A", "list"]])
        config = json.loads(tokenizer.to_json())["config"]
        tables = {k: json.loads(v) for k, v in config.items() if k.startswith(("word", "index"))}
        tokenizer = text.tokenizer_from_json(tokenizer.to_json())
        return [
            config | tables,
            tokenizer.texts_to_sequences(UNSEEN),
            tokenizer.sequences_to_texts([[0, 1, 2, 6, 99]]),
            [tokenizer.texts_to_matrix(UNSEEN, m) for m in ("binary", "count", "freq", "tfidf")],
            text.hashing_trick(TEXTS[0], 50, "md5"),
            text.one_hot(TEXTS[1], 50),
        ]

    assert_same(run(highlevel.preprocessing.text), run(tf.keras.preprocessing.text))


def test_the_helpers_for_sequences_match(tf):
    def run(sequence):
        series, table = np.arange(40.0).reshape(20, 2), sequence.make_sampling_table(9, 0.1)
        windows = sequence.TimeseriesGenerator(series, series[:, 0], 5, 2, 3, 1, 18, False, True, 2)
        random.seed(0)
        pairs = sequence.skipgrams([1, 2, 0, 3, 8, 2], 9, 2, 1.5, True, True, table, seed=3)
        return [windows[i] for i in range(len(windows))], table, pairs

    assert_same(run(highlevel.preprocessing.sequence), run(tf.keras.preprocessing.sequence))
