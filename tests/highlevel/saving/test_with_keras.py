"""Real Keras opens our files, and we open its files."""

import io
import json

import h5py
import numpy as np
import pytest
from support import saved_models
from support.layer_cases import CASES
from support.layer_graphs import assert_same_values
from support.saved_models import MAKERS, X, Y, assert_same, state, train, trained

import highlevel
import lowlevel
from highlevel.serialization import NEWER_KEYS, dicts_in
from lowlevel import tree

pytestmark = [pytest.mark.oracle, pytest.mark.filterwarnings("error:Skipping")]

TOLERANCE = 2e-5


@pytest.fixture(params=["ours_to_keras", "keras_to_ours"])
def sides(request, keras):
    """The library that writes, and the one that reads."""
    return (highlevel, keras) if request.param == "ours_to_keras" else (keras, highlevel)


def assert_training_agrees(model, loaded):
    assert_same(state(loaded), state(model))
    history, expected = train(loaded, epochs=2), train(model, epochs=2)
    assert history == {name: pytest.approx(values, rel=1e-4) for name, values in expected.items()}
    assert_same(state(loaded), state(model), TOLERANCE)


@pytest.mark.parametrize("make", MAKERS)
def test_the_other_side_goes_on_training_to_the_same_weights(make, sides, tmp_path):
    writer, reader = sides
    # A large epsilon keeps Adam from magnifying the rounding in gradients that should be zero.
    model, _ = trained(writer, make, writer.optimizers.Adam(0.01, epsilon=0.01))
    model.save(tmp_path / "m.keras")
    model.save_weights(tmp_path / "m.weights.h5")
    twin, custom_objects = make(reader)
    twin.load_weights(tmp_path / "m.weights.h5")
    assert_same(twin.get_weights(), model.get_weights())
    assert_training_agrees(model, reader.saving.load_model(tmp_path / "m.keras", custom_objects))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("SGD", {}),
        ("SGD", {"momentum": 0.9, "nesterov": True, "clipnorm": 0.5, "use_ema": True}),
        ("RMSprop", {"momentum": 0.5, "centered": True, "weight_decay": 0.1}),
        ("Adam", {"amsgrad": True, "gradient_accumulation_steps": 3}),
    ],
)
def test_optimizer_state_and_compile_settings_cross_over(name, arguments, sides, tmp_path):
    writer, reader = sides
    model = writer.Sequential([writer.Input((4,)), writer.layers.Dense(2, "sigmoid")])
    model.compile(
        getattr(writer.optimizers, name)(0.02, **arguments),
        writer.losses.MeanSquaredError(reduction="sum"),
        metrics=[writer.metrics.MeanSquaredError(name="squares"), writer.losses.mean_squared_error],
        weighted_metrics=["mae"],
    )
    train(model)
    model.save(tmp_path / "m", zipped=False)
    assert_training_agrees(model, reader.saving.load_model(tmp_path / "m"))


def step(library, tape, model, x):
    """Take a step without `fit`, whose tracing is slow in Keras. Return the outputs before it."""
    with tape:
        outputs = tree.leaves(model(x, training=False))
        floats = [y for y in outputs if "float" in str(y.dtype)]
        loss = sum(library.ops.sum(library.ops.sin(y)) for y in floats)
    if weights := model.trainable_weights:
        model.optimizer.apply(tape.gradient(loss, weights), weights)
    return outputs


def assert_step_agrees(ours, theirs, x, keras, tf):
    assert_same(state(ours), state(theirs))
    expected = step(keras, tf.GradientTape(), theirs, x)
    assert_same_values(step(highlevel, lowlevel.GradientTape(), ours, x), expected)
    assert_same(state(ours), state(theirs), TOLERANCE)


ONE_CASE_EACH = {case.layer: case for case in CASES}
# In a graph, Keras takes these layers only with two inputs of the same width.
for name, shape in [("GroupQueryAttention", (3, 4, 2)), ("HashedCrossing", (5, 1))]:
    ONE_CASE_EACH[name] = ONE_CASE_EACH[name]._replace(shape=[shape, shape])


@pytest.mark.filterwarnings("ignore:.*has never been adapted", "ignore:As in Keras")
@pytest.mark.filterwarnings("ignore:You passed `rms_scaling")
@pytest.mark.parametrize("case", ONE_CASE_EACH.values(), ids=ONE_CASE_EACH)
def test_every_layer_goes_to_keras_and_back_in_the_middle_of_training(case, keras, tf, tmp_path):
    inputs, x, path = case.symbols(highlevel), case.data(), tmp_path / "m.keras"
    outputs = case._replace(masked=False).call(highlevel, case.make(highlevel), inputs)
    ours = highlevel.Model(inputs, outputs)
    ours.compile(highlevel.optimizers.Adam(0.01, epsilon=0.1), "mse")
    ours.optimizer.build(ours.trainable_weights)
    step(highlevel, lowlevel.GradientTape(), ours, x)
    ours.save(path)
    assert_step_agrees(ours, theirs := keras.saving.load_model(path), x, keras, tf)
    theirs.save(path)
    assert_step_agrees(highlevel.saving.load_model(path), theirs, x, keras, tf)


@pytest.mark.parametrize(
    "name",
    [
        "Adadelta",
        "Adafactor",
        "Adagrad",
        "AdamW",
        "Adamax",
        "Ftrl",
        "Lamb",
        "Lion",
        "Nadam",
        "RMSprop",
    ],
)
@pytest.mark.parametrize("scaled", [False, True], ids=["plain", "scaled"])
def test_every_optimizer_goes_to_keras_and_back(name, scaled, keras, tf, tmp_path):
    optimizers, path = highlevel.optimizers, tmp_path / "m.keras"
    optimizer = getattr(optimizers, name)(0.01)
    ours = highlevel.Sequential([highlevel.Input((4,)), highlevel.layers.Dense(2)])
    ours.compile(optimizers.LossScaleOptimizer(optimizer, 4.0) if scaled else optimizer, "mse")
    for _ in range(3):
        step(highlevel, lowlevel.GradientTape(), ours, X)
    ours.save(path)
    theirs = keras.saving.load_model(path)
    assert int(theirs.optimizer.iterations) == 3
    theirs.save(path)
    back = highlevel.saving.load_model(path)
    assert_same(state(back), state(ours), 1e-6)
    if not (scaled and name == "Nadam"):  # There, Keras starts one variable afresh at each load.
        step(highlevel, lowlevel.GradientTape(), back, X), step(keras, tf.GradientTape(), theirs, X)
        assert_same(back.get_weights(), theirs.get_weights(), TOLERANCE)


def test_a_schedule_and_the_users_own_objects_cross_over(sides, tmp_path):
    def own_objects(k):
        class Cubed(k.losses.Loss):
            def call(self, y_true, y_pred):
                return k.ops.mean(k.ops.abs(y_true - y_pred) ** 3, axis=-1)

        class Halving(k.optimizers.schedules.LearningRateSchedule):
            def __call__(self, step):
                return 0.1 * 0.5 ** k.ops.cast(step, "float32")

            def get_config(self):
                return {}

        def worst(y_true, y_pred):
            return k.ops.max(y_true - y_pred, axis=-1)

        return {"Cubed": Cubed, "Halving": Halving, "worst": worst}

    writer, reader = sides
    own = own_objects(writer)
    model = writer.Sequential([writer.Input((4,)), writer.layers.Dense(Y.shape[1])])
    model.compile(writer.optimizers.Adam(own["Halving"]()), own["Cubed"](), metrics=[own["worst"]])
    train(model)
    model.save(tmp_path / "m.keras")
    loaded = reader.saving.load_model(tmp_path / "m.keras", own_objects(reader))
    assert_training_agrees(model, loaded)


@pytest.mark.parametrize(("name", "zipped"), [("m.keras", True), ("m", False)])
def test_assets_cross_over(name, zipped, sides, tmp_path):
    writer, reader = sides
    model = saved_models.with_assets(writer)[0]
    model.save(tmp_path / name, zipped=zipped)
    loaded = reader.saving.load_model(tmp_path / name, saved_models.with_assets(reader)[1])
    assert_same_values(loaded(X), model(X))


def test_shards_cross_over(sides, tmp_path):
    writer, reader = sides
    model, _ = trained(writer, saved_models.subclassed)
    model.save_weights(tmp_path / "m.weights.json", max_shard_size=200 / 2**30)
    assert len(list(tmp_path.glob("m_0*.weights.h5"))) > 5
    twin, _ = saved_models.subclassed(reader)
    twin.compile("adam", "mse")
    twin.optimizer.build(twin.trainable_weights)
    twin.load_weights(tmp_path / "m.weights.json")
    assert_same(state(twin), state(model))


def test_json_crosses_over(sides):
    writer, reader = sides
    model, _ = saved_models.nested_and_shared(writer)
    twin = reader.models.model_from_json(model.to_json())
    twin.set_weights(model.get_weights())
    assert_same_values(twin(X), model(X))


def test_named_inputs_and_outputs_cross_over(sides, tmp_path):
    writer, reader = sides
    a, b = writer.Input((4,), name="a"), writer.Input((4,), name="b")
    outputs = {
        "p": writer.layers.Dense(1, name="p")(a - b),
        "q": writer.layers.Dense(3, name="q")(b),
    }
    model = writer.Model({"a": a, "b": b}, outputs)
    model.compile("sgd", {"p": "mse", "q": "mae"}, loss_weights={"p": 0.5, "q": 2.0})
    model.save(tmp_path / "m.keras")
    loaded = reader.saving.load_model(tmp_path / "m.keras")
    data = {"a": X, "b": X[::-1]}, {"p": X[:, :1], "q": X[:, 1:]}
    scores = [m.evaluate(*data, verbose=0, return_dict=True) for m in (model, loaded)]
    assert scores[0] == pytest.approx(scores[1], rel=1e-5)


def layout(library, make, path):
    """Return the shape of each dataset in a saved model, and the class and keys of each config."""
    model, _ = make(library)
    model.compile("adam", "mse", metrics=["mae"])
    model.optimizer.build(model.trainable_weights)
    model.save(path)
    contents, shapes = saved_models.members(path), {}
    with h5py.File(io.BytesIO(contents["model.weights.h5"])) as file:
        file.visititems(lambda name, x: shapes.update({name: getattr(x, "shape", None)}))
    objects = {
        (entry["module"], entry["class_name"], entry["registered_name"]): set(entry["config"])
        for entry in dicts_in(json.loads(contents["config.json"]))
        if "module" in entry and isinstance(entry["config"], dict)
    }
    return shapes, objects


@pytest.mark.parametrize("make", MAKERS)
def test_our_layout_is_keras_s_without_the_newer_keys(make, keras, tmp_path):
    shapes, objects = layout(keras, make, tmp_path / "theirs.keras")
    left_out = {*NEWER_KEYS, "activity_regularizer", "autocast"}  # All are at their defaults.
    expected = {label: keys - left_out for label, keys in objects.items()}
    our_shapes, our_objects = layout(highlevel, make, tmp_path / "ours.keras")
    assert our_shapes == shapes
    # Keras records the module of a user's class, so that it can import it. We import nothing.
    plain = lambda found: {label[1:]: keys for label, keys in found.items()}
    assert plain(our_objects) == plain(expected)
    assert {label for label in our_objects if label[0]} <= set(expected)


def test_keras_opens_the_compatibility_fixture(keras, request):
    fixtures = request.path.parent / "fixtures"
    expected = np.load(fixtures / "version_1.expected.npz")
    model = keras.saving.load_model(fixtures / "version_1.keras")
    model.train_on_batch(expected["x"], expected["y"])
    np.testing.assert_allclose(model(expected["x"]), expected["output_after_step"], atol=1e-5)
