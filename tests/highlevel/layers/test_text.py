"""Raw text in models, pipelines and files."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from support.layer_graphs import assert_same_values

import highlevel
import lowlevel
from highlevel import layers
from highlevel.data import Dataset
from highlevel.text import RaggedTensor, hashes

pytestmark = pytest.mark.filterwarnings("error")

TEXTS = ["good", "bad film", "a good, good film", "so bad", "Good fun!", "bad bad bad"]
LABELS = np.array([1.0, 0, 1, 0, 1, 0])
SAMPLE = Path(__file__).parents[4] / "shared/data/models/k3.16_assets.keras"


def adapted(kind=layers.TextVectorization, data=TEXTS, **options):
    layer = kind(**options)
    layer.adapt(data)
    return layer


def stack():
    embedding = layers.Embedding(9, 4, mask_zero=True)
    return [adapted(), embedding, layers.GlobalAveragePooling1D(), layers.Dense(1)]


def functional():
    x = inputs = highlevel.Input((1,), dtype="string")
    for layer in stack():
        x = layer(x)
    return highlevel.Model(inputs, x)


@highlevel.utils.register_keras_serializable("text")
class Subclassed(highlevel.Model):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.words, self.dense = layers.TextVectorization(9, **PADDED), layers.Dense(1)

    def call(self, x):
        return self.dense(self.words(x))


PADDED = {"output_mode": "tf_idf", "pad_to_max_tokens": True}


def subclassed():
    model = Subclassed()
    model.words.adapt(TEXTS)
    return model


def hashed():
    return highlevel.Sequential([layers.Hashing(50, output_mode="one_hot"), layers.Dense(1)])


def trained(make, *data, **options):
    highlevel.utils.set_random_seed(0)
    model = make()
    model.compile(highlevel.optimizers.SGD(0.1), "mse", **options)
    model.fit(*data, batch_size=3, epochs=2, shuffle=False, verbose=0)
    return model


@pytest.mark.slow
@pytest.mark.parametrize(
    "make", [functional, lambda: highlevel.Sequential(stack()), subclassed, hashed]
)
def test_a_model_trains_compiled_on_strings_and_is_saved_with_its_vocabulary(make, tmp_path):
    model, eager = (trained(make, TEXTS, LABELS, run_eagerly=flag) for flag in (False, True))
    expected = eager.predict(TEXTS, verbose=0)
    assert_same_values(model(np.array(TEXTS)), expected)
    model.save(tmp_path / "model.keras")
    for copy in (
        highlevel.models.load_model(tmp_path / "model.keras"),
        pickle.loads(pickle.dumps(model)),
    ):
        assert_same_values(copy(np.array(TEXTS)), expected)


def test_every_form_of_data_gives_the_same_predictions():
    model = functional()
    name, expected = model.inputs[0].name, model(np.array(TEXTS))
    forms = [TEXTS, np.array(TEXTS, object), np.array(TEXTS, "S")[:, None], {name: TEXTS}]
    for x in [*forms, Dataset.from_tensor_slices(TEXTS).batch(4)]:
        assert_same_values(model.predict(x, verbose=0), expected)


@pytest.mark.oracle
def test_pandas_columns_are_read_and_a_missing_value_is_named():
    import pandas

    frame, model = pandas.DataFrame({"text": TEXTS}), functional()
    for x in frame, frame["text"], frame["text"].astype("category"), frame.astype("string"):
        assert adapted(data=x).get_vocabulary() == adapted().get_vocabulary()
        assert_same_values(model.predict(x, verbose=0), model(np.array(TEXTS)))
    for use in adapted(), adapted().adapt, model.predict:
        with pytest.raises(ValueError, match="fillna"):
            use(pandas.Series(["a", None]))


@pytest.mark.parametrize("options", [{}, {"output_sequence_length": 3}, {"output_mode": "tf_idf"}])
def test_only_the_text_step_is_left_to_python(options, monkeypatch):
    monkeypatch.setenv("LOWLEVEL_ENGINE", "cpu")
    is_counted = "output_mode" in options
    rest = layers.Dense(2) if is_counted else layers.Embedding(9, 2)
    step = lowlevel.jit(highlevel.Sequential([adapted(**options), rest]))
    texts = np.array([[x.encode() for x in TEXTS]], object)
    # Where the length varies, it runs before the program, which is chosen by its result's shape.
    assert step._prepare_repeat(texts)[0].program.fallback_nodes == bool(options)


def test_layers_work_in_map_before_and_after_batch():
    layer, texts = adapted(output_sequence_length=3), Dataset.from_tensor_slices(TEXTS)
    for numbers in (
        texts.map(layer).batch(6),
        texts.batch(6).map(layer),
        texts.map(adapted()).padded_batch(6),
    ):
        assert_same_values(next(iter(numbers))[:, :3], layer(TEXTS))


def test_adapt_reads_pieces_batches_and_steps(monkeypatch):
    expected = adapted(output_mode="tf_idf")(TEXTS)
    monkeypatch.setattr("highlevel.layers.vocabularies.ROWS_AT_ONCE", 4)
    for data in TEXTS, Dataset.from_tensor_slices(TEXTS), iter([TEXTS[:1], TEXTS[1:]]):
        assert_same_values(adapted(data=data, output_mode="tf_idf")(TEXTS), expected)
    (layer := layers.TextVectorization()).adapt(Dataset.from_tensor_slices(TEXTS).repeat(), steps=1)
    assert layer.get_vocabulary(False) == ["good"]


def test_a_compiled_function_follows_a_new_vocabulary_or_says_that_it_cannot():
    numbers, counts, x = adapted(), adapted(output_mode="count"), np.array(["new"])
    steps = [lowlevel.jit(layer) for layer in (numbers, counts)]
    for step, layer in zip(steps, (numbers, counts)):
        step(x), layer.adapt(x)
    assert steps[0](x).numpy().tolist() == [[2]]
    with pytest.raises(ValueError, match="was compiled for 7"):
        steps[1](x)


@pytest.mark.parametrize("odd", ["a\nb", "a\r", "", " ", "a\0", b"\xff", "\u2028", "\ufeffa"])
@pytest.mark.parametrize("mode", ["int", "tf_idf"])
def test_an_odd_token_survives_saving(odd, mode, tmp_path):
    tokens = np.array([["z", "z"], [odd, "z"]], object)
    layer = adapted(layers.StringLookup, tokens, output_mode=mode)
    highlevel.Sequential([highlevel.Input((2,), dtype="string"), layer]).save(tmp_path / "m.keras")
    loaded = highlevel.models.load_model(tmp_path / "m.keras")
    assert loaded.layers[0].get_vocabulary() == layer.get_vocabulary()
    assert_same_values(loaded(tokens), layer(tokens))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_users_vocabulary_file_is_read_but_not_one_that_a_config_names(encoding, tmp_path):
    (path := tmp_path / "words.txt").write_bytes("é\r\nb c\r\n\r\n".encode(encoding))
    for kind in layers.StringLookup, layers.TextVectorization:
        layer = kind(vocabulary=path)
        assert layer.get_vocabulary(False) == ["é", "b c"]
        assert layer.get_config()["vocabulary"] is None
        with pytest.raises(ValueError, match="never reads other files"):
            kind.from_config(layer.get_config() | {"vocabulary": str(path)})


@pytest.mark.skipif(not SAMPLE.exists(), reason="needs the shared sample files")
def test_a_file_of_keras_with_assets_loads():
    model = highlevel.models.load_model(SAMPLE)
    tokens = model.get_layer("string_lookup").get_vocabulary()
    numbers, weighted, *_ = model([np.array(tokens)[:, None], np.zeros((3, 1))])
    assert numbers.numpy().tolist() == [[0], [1], [2]]
    assert weighted.shape == (3, 4) and weighted.numpy().sum(1).all()


def test_a_feature_space_feeds_a_model_from_a_pipeline_or_inside_it():
    table = {"word": np.array(TEXTS), "size": np.arange(6), "id": np.arange(6) % 2}
    kinds = {"word": "string_hashed", "size": "float_discretized", "id": "integer_categorical"}
    space = highlevel.utils.FeatureSpace(kinds, "concat", [("id", "word")], 3, 4, 2)
    with pytest.raises(ValueError, match="Call `adapt`"):
        space(table)
    space.adapt(samples := Dataset.from_tensor_slices(table), verbose=0)
    model = highlevel.Model(space.get_inputs(), space.get_encoded_features())
    expected = space(table)
    assert expected.shape == (6, 4 + 2 + 3 + 3) and (expected.numpy().sum(1) == 4).all()
    assert_same_values(model.predict(table, verbose=0), expected)
    assert_same_values(next(iter(samples.map(space).batch(6))), expected)
    with pytest.raises(ValueError, match="Expected a dict with the features"):
        space({"word": TEXTS})


def test_ragged_tokens_are_looked_up_and_counted():
    tokens = RaggedTensor.from_row_lengths(["a", "b", "b"], [1, 0, 2])
    assert adapted(layers.StringLookup, tokens)(tokens).to_list() == [[2], [], [1, 1]]
    counts = adapted(layers.StringLookup, tokens, output_mode="count")(tokens)
    assert counts.numpy().tolist() == [[0, 0, 1], [0, 0, 0], [0, 2, 0]]
    assert layers.Hashing(1, output_mode="count")(tokens).numpy().tolist() == [[1], [0], [2]]


def test_a_ragged_tensor_passes_between_the_layers_of_a_model():
    class Pad(layers.Layer):
        def call(self, rows):
            return rows.to_tensor()

    model = highlevel.Sequential([highlevel.Input((), dtype="string"), adapted(ragged=True), Pad()])
    assert model.output_shape == (None, None)
    assert_same_values(model.predict(TEXTS, verbose=0), adapted()(TEXTS))
    with pytest.raises(ValueError, match="cannot join ragged"):
        highlevel.Sequential(model.layers[:1]).predict(TEXTS, verbose=0)


def test_a_hash_does_not_depend_on_the_other_strings(monkeypatch):
    strings = np.array([bytes(range(n)) for n in (200, 0, 3, 7, 15, 32, 64, 65, 129)], object)
    key = np.frombuffer(bytes(range(16)), "<u8")
    both = lambda: [hashes.fingerprint(strings).tolist(), hashes.siphash(strings, key).tolist()]
    together = both()
    monkeypatch.setattr(hashes, "_BLOCK", 1)
    assert both() == together
    assert together[1][4] == 0xA129CA6149BE45E5  # The example in SipHash's paper.


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: layers.StringLookup()(["a"]), "no vocabulary"),
        (lambda: layers.StringLookup(vocabulary=["a", "a"]), r"repeats \['a'\]"),
        (lambda: layers.StringLookup(vocabulary=[]), "list of tokens"),
        (lambda: layers.StringLookup(vocabulary=[1]), "not a token"),
        (lambda: layers.StringLookup(vocabulary="absent.txt"), "does not exist"),
        (lambda: layers.StringLookup(2, vocabulary=["a", "b"]), "max_tokens"),
        (lambda: layers.StringLookup(vocabulary=["a"]).adapt(["b"]), "was given"),
        (lambda: layers.StringLookup(vocabulary=["a"])([1]), "expected text"),
        (lambda: layers.StringLookup(None, 0, vocabulary=["a"])(["b"]), "but got .b'b'"),
        (lambda: layers.StringLookup(vocabulary=["a"], output_mode="tf_idf"), "idf_weights"),
        (lambda: layers.IntegerLookup().adapt(["a"]), "expected integers"),
        (lambda: layers.TextVectorization(vocabulary=["a", ""]), "reserved token ''"),
        (lambda: layers.TextVectorization(split="comma"), "`split` must be"),
        (lambda: layers.TextVectorization().adapt([]), "no data"),
        (lambda: adapted()([["a", "b"]]), "one text"),
        (lambda: layers.Hashing(3, salt=[1]), "`salt`"),
        (lambda: layers.HashedCrossing(3)([[1], [0.5]]), "Discretize"),
    ],
)
def test_a_mistake_is_explained(mistake, message):
    with pytest.raises((ValueError, TypeError, RuntimeError), match=message):
        mistake()
