"""Functional, sequential and subclassed models, apart from their training."""

import gc
import json
import pickle
import weakref

import numpy as np
import pytest
from support.layer_graphs import assert_same_values, data_for, dicts, every_graph, nested, residual

import highlevel
import lowlevel
from highlevel import Input, Model, Sequential, layers, ops
from highlevel.layers import Dense

ONES = np.ones((2, 3), "float32")


class Net(Model):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.hidden, self.head = Dense(4, name="hidden"), Dense(1, name="head")

    def call(self, x):
        return self.head(self.hidden(x))


def from_json(model, edit=lambda config: None):
    config = json.loads(json.dumps(model.get_config()))
    edit(config)
    return type(model).from_config(config)


def summary_of(model, **options):
    texts = []
    model.summary(print_fn=texts.append, **options)
    return "\n".join(texts)


@every_graph
def test_a_graph_comes_back_from_its_config(make):
    model = make(highlevel)
    copy = from_json(model)
    copy.set_weights(model.get_weights())
    assert json.dumps(copy.get_config()) == json.dumps(model.get_config())
    assert_same_values(copy(data_for(model)), model(data_for(model)))


@every_graph
def test_a_graph_compiles_and_pickles(make, engine):
    model = make(highlevel)
    x = data_for(model)
    assert_same_values(lowlevel.jit(pickle.loads(pickle.dumps(model)))(x), model(x))


@pytest.mark.slow
def test_depth_is_not_limited_by_the_stack():
    y = x = Input((1,))
    for _ in range(1100):
        y = y + 1
    model = pickle.loads(pickle.dumps(from_json(Model(x, y), lambda c: c["layers"].reverse())))
    assert model(np.zeros((1, 1))).numpy().item() == 1100


def test_a_layer_shared_with_a_nested_model_stays_shared():
    shared, x = Dense(3), Input((3,))
    model = Model(x, shared(Sequential([Input((3,)), shared])(x)))
    assert len(from_json(model).weights) == len(model.weights) == 2


def test_a_nested_models_calls_count_from_one_among_the_outputs_only():
    config = nested(highlevel).get_config()
    assert config["output_layers"] == [["stack", 1, 0], ["inner", 3, 0]]
    second_call = config["layers"][1]["inbound_nodes"][1]
    assert second_call["args"][0]["config"]["keras_history"] == ["inner", 0, 0]


@pytest.mark.parametrize(
    ("origin", "words"),
    [
        (["last", 0, 0], "cycle"),
        (["nowhere", 0, 0], "'nowhere', which is missing"),
        (["x", 3, 0], "call 3 of 'x'"),
        (["x", 0, 2], "Output 2"),
        (["x", -1, 0], r"\[layer, call, output\]"),
    ],
)
def test_a_config_with_a_broken_link_is_refused(origin, words):
    def edit(config):
        config["layers"][1]["inbound_nodes"][0]["args"][0]["config"]["keras_history"] = origin

    with pytest.raises(ValueError, match=words):
        from_json(residual(highlevel), edit)


def test_parts_of_a_model_share_its_weights():
    model = Sequential([Input((3,)), Dense(4, name="hidden"), Dense(2)])
    middle = model.get_layer("hidden").output
    front, back = Model(model.inputs, middle), Model(middle, model.output)
    assert_same_values(back(front(ONES)), model(ONES))
    assert from_json(back).input_shape == (None, 4)


def test_inputs_are_matched_by_name_cast_and_given_their_last_axis():
    a, b = Input((1,), name="a", dtype="int32"), Input((), name="b")
    model = Model([a, b], [a * 2, b * 2])
    first, second = model({"b": np.array([[1], [2]]), "a": np.array([3.0, 4.0]), "spare": ONES})
    assert (first.dtype, first.numpy().tolist()) == ("int32", [[6], [8]])
    assert (second.dtype, second.numpy().tolist()) == ("float32", [2, 4])


def test_an_optional_input_may_be_left_out():
    class AddIfGiven(layers.Layer):
        def call(self, x, extra=None):
            return x if extra is None else x + extra

    x, extra = Input((3,), name="x"), Input((3,), name="extra", optional=True)
    model = Model({"x": x, "extra": extra}, AddIfGiven()(x, extra))
    assert model({"x": ONES}).numpy().max() == 1
    assert model({"x": ONES, "extra": ONES}).numpy().max() == 2


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ({"wide": ONES}, r"without \['deep'\]"),
        ([ONES, ONES], "expected a dict"),
        ({"wide": ONES, "deep": ONES}, r"\(None, 2\) for its input 'wide'.*\(2, 3\)"),
        ({"wide": ONES[:, :2], "deep": ONES[0]}, "add a batch axis"),
    ],
)
def test_data_that_does_not_fit_is_explained(data, words):
    with pytest.raises(ValueError, match=words):
        dicts(highlevel)(data)


def test_graphs_that_make_no_sense_are_refused():
    x, other = Input((3,)), Input((3,), name="other")
    with pytest.raises(ValueError, match="depend on 'other'"):
        Model(x, x + other)
    with pytest.raises(ValueError, match="2 layers are named 'same'"):
        Model(x, Dense(1, name="same")(Dense(1, name="same")(x)))
    with pytest.raises(ValueError, match="twice"):
        Model([x, x], x + 1)
    with pytest.raises(ValueError, match="`outputs` must be symbolic"):
        Model(x, Dense(1))


def test_training_given_when_the_graph_was_made_wins():
    x = Input((50,))
    model = Model(x, [layers.Dropout(0.5)(x, training=flag) for flag in (False, True, None)])
    dropped = lambda **kw: [y.numpy().min() == 0 for y in model(np.ones((1, 50)), **kw)]
    assert dropped(training=True) == [False, True, True]
    assert dropped(training=False) == dropped() == [False, True, False]


def test_symbolic_tensors_have_no_values_and_yield_to_no_other_operand():
    x = Input((3,))
    for use in (np.asarray, float, lowlevel.ops.exp):
        with pytest.raises(ValueError, match="symbolic"):
            use(x)
    with pytest.raises(TypeError, match="symbolic"):
        bool(x > 0)
    model = Model(x, (ONES[0] + x) * ops.ones((3,)) + x[:, [2, 0, 1]])
    assert from_json(model)(np.array([[1, 2, 3]])).numpy().tolist() == [[5, 4, 6]]
    assert (ops.shape(x), ops.ndim(x), x in [Input((3,)), x]) == ((None, 3), 2, True)


def test_a_sequential_without_an_input_is_built_by_data():
    model = Sequential([Dense(4), Dense(1)])
    assert (model.built, model.weights) == (False, [])
    model(np.ones((2, 5, 3)))
    assert model.count_params() == 21
    assert model(np.ones((1, 7, 3))).shape == (1, 7, 1)


@pytest.mark.parametrize("declared", [{"input_shape": (3,)}, {"input_dim": 3}])
def test_the_first_layer_may_declare_the_input(declared):
    assert Sequential([Dense(4, **declared), Dense(2)]).input_shape == (None, 3)


def test_add_and_pop_change_what_predict_computes():
    model = Sequential([Input((3,)), Dense(4)])
    assert model.predict(ONES, verbose=0).shape == (2, 4)
    model.add(top := Dense(2), rebuild=False)
    assert model.predict(ONES, verbose=0).shape == (2, 2)
    assert model.pop() is top
    assert (model.output_shape, len(model.weights)) == ((None, 4), 2)


@pytest.mark.parametrize(
    "make",
    [lambda: layers.Conv2D(1, 1), lambda: Dense, lambda: Input((3,)), lambda: Dense(1, name="d")],
)
def test_a_refused_layer_leaves_the_sequential_as_it_was(make):
    model = Sequential([Input((3,)), Dense(4, name="d")])
    with pytest.raises(ValueError):
        model.add(make())
    assert (len(model.layers), model.output_shape, model.built) == (1, (None, 4), True)


def test_a_subclass_finds_its_layers_and_is_built_without_computing():
    model = Net()
    model._build_from_example(ONES)
    assert (model.built, model.count_params()) == (True, 21)
    assert model.get_layer("head") is model.get_layer(index=-1) is model.head
    with pytest.raises(ValueError, match="hidden"):
        model.get_layer("tail")


def test_a_subclass_may_pass_its_own_graph_to_super():
    class Tower(Model):
        def __init__(self, width, **kwargs):
            x = Input((3,))
            super().__init__(inputs=x, outputs=Dense(width)(x), **kwargs)

    class Plain(Model):
        pass

    x = Input((3,))
    for model in (Tower(5), Tower(5), Plain(x, Dense(5)(x))):
        assert model(ONES).shape == (2, 5)
        assert type(from_json(model)) is type(model)
        assert from_json(model).output_shape == (None, 5)


def test_a_dropped_model_is_collected_even_if_its_base_lives_on():
    base, x = Dense(3), Input((3,))
    model = Model(x, Dense(1)(base(x)))
    model.predict(ONES, verbose=0)
    dropped = [weakref.ref(model), weakref.ref(model.layers[-1].kernel)]
    del model
    gc.collect()
    assert [reference() for reference in dropped] == [None, None]


def test_the_summary_of_a_stack():
    parts = [Dense(400, name="wide"), layers.BatchNormalization(name="norm")]
    assert summary_of(Sequential([Input((3,)), *parts], name="net")).splitlines() == [
        'Model: "net"',
        "================================================",
        "Layer (type)               Output Shape  Param #",
        "------------------------------------------------",
        "wide (Dense)               (None, 400)     1,600",
        "norm (BatchNormalization)  (None, 400)     1,600",
        "================================================",
        "Total params: 3,200 (12.50 KB)",
        "Trainable params: 2,400 (9.38 KB)",
        "Non-trainable params: 800 (3.12 KB)",
    ]


def test_the_summarys_options():
    model = nested(highlevel)
    assert "inner[1][0]" in summary_of(model) and "inside" not in summary_of(model)
    assert "| inside (Dense)" in summary_of(model, expand_nested=True)
    assert "stack (" not in summary_of(model, layer_range=["x", "inner"])
    assert max(map(len, summary_of(model, line_length=50).splitlines())) == 50
    header = summary_of(model, line_length=106, positions=[0.5, 0.7, 0.8, 1]).splitlines()[2]
    assert header.index("Output Shape") == 52
    model.get_layer("stack").trainable = False
    flags = [line[-1] for line in summary_of(model, show_trainable=True).splitlines()[4:7]]
    assert flags == ["-", "Y", "N"]


def test_the_summary_of_a_subclass_before_and_after_building():
    model = Net()
    assert "0 (unbuilt)" in summary_of(model)
    model(ONES)
    assert "(2, 4)" in summary_of(model)
