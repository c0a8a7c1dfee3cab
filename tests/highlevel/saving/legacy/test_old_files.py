"""Real files, and files laid out here as the releases that no longer run laid them out."""

import json
import warnings
from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy import signal

import highlevel
from highlevel import saving

MODELS = Path(__file__).parents[5] / "shared" / "data" / "models"
FILES = sorted(x for x in MODELS.glob("*") if x.suffix in (".h5", ".hdf5", ".keras"))
rng = np.random.default_rng(0)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*drops the mask", "error:Skipping")
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_every_real_file_gives_its_expected_output_also_when_saved_again(path, tmp_path):
    stem = path.name.removesuffix(path.suffix).removesuffix(".weights")
    if path.name.endswith(".weights.h5"):
        model = saving.load_model(MODELS / f"{stem}.keras")
        model.set_weights([np.zeros_like(array) for array in model.get_weights()])
        model.load_weights(path)
    else:
        model = saving.load_model(path)
    if not (MODELS / f"{stem}.expected.npz").exists():  # An oracle test has this one's outputs.
        assert model.built
        return
    expected = np.load(MODELS / f"{stem}.expected.npz")
    np.testing.assert_allclose(model.predict(expected["x"], verbose=0), expected["y"], atol=1e-5)
    for name in ("m.keras", "m.h5"):
        model.save(tmp_path / name)
        model = saving.load_model(tmp_path / name)
    np.testing.assert_allclose(model.predict(expected["x"], verbose=0), expected["y"], atol=1e-5)


def entry(class_name, name, **config):
    return {"class_name": class_name, "config": {"name": name, **config}}


def write(
    path, layers, groups, version="1.2.2", suffix=":0", training=None, slots=(), **attributes
):
    """Write a `Sequential`. `groups` has each layer's arrays by name."""

    def fill(group, arrays):
        group.attrs["weight_names"] = [(name + suffix).encode() for name in arrays]
        for name, array in arrays.items():
            group[name + suffix] = array

    with h5py.File(path, "w") as file:
        config = json.dumps({"class_name": "Sequential", "config": layers})
        file.attrs.update(keras_version=version, model_config=config, **attributes)
        top = file.create_group("model_weights")
        for i, name in enumerate(groups):  # As for a list that is too long for one attribute.
            top.attrs[f"layer_names{i}"] = [name.encode()]
            fill(top.create_group(name), groups[name])
        if training:
            file.attrs["training_config"] = json.dumps(training)
            fill(file.create_group("optimizer_weights"), {f"v{i}": x for i, x in enumerate(slots)})
    return path


def draw(*shape):
    return rng.normal(size=shape).astype("float32")


def dense(name, units, **more):
    return entry("Dense", name, output_dim=units, init="uniform", bias=False, **more)


def test_a_gru_of_keras_1_has_its_gates_apart_and_the_old_slope(tmp_path):
    shapes = {"W": (2, 3), "U": (3, 3), "b": (3,)}
    w = {f"{part}_{gate}": draw(*shapes[part]) for gate in "zrh" for part in shapes}
    settings = {"inner_activation": "hard_sigmoid", "consume_less": "cpu", "dropout_W": 0.0}
    layer = entry("GRU", "g", output_dim=3, batch_input_shape=[None, 4, 2], **settings)
    x, state = draw(5, 4, 2), np.zeros((5, 3))
    for step in x.swapaxes(0, 1):
        total = lambda g, h: step @ w[f"W_{g}"] + h @ w[f"U_{g}"] + w[f"b_{g}"]  # noqa: B023
        z, r = (np.clip(0.2 * total(gate, state) + 0.5, 0, 1) for gate in "zr")
        state = z * state + (1 - z) * np.tanh(total("h", r * state))
    model = saving.load_model(write(tmp_path / "no suffix", [layer], {"g": w}))
    for same in (model, highlevel.models.clone_model(model)):
        same.set_weights(model.get_weights())
        np.testing.assert_allclose(same(x), state, atol=1e-5)


@pytest.mark.parametrize(
    ("version", "marks", "compute"),
    [
        ("1.2.2", {}, signal.correlate),
        ("1.2.2", {"suffix": ""}, signal.convolve),
        ("2.0.8", {"backend": "theano"}, signal.convolve),
        ("2.0.8", {"backend": "tensorflow"}, signal.correlate),
    ],
)
def test_kernels_from_theano_are_turned_back(version, marks, compute, tmp_path):
    x, kernel = draw(1, 2, 5, 5), draw(4, 2, 3, 2)
    common = {"batch_input_shape": [None, 2, 5, 5]}
    if version == "1.2.2":
        sizes = {"nb_filter": 4, "nb_row": 3, "nb_col": 2}
        layer = entry("Convolution2D", "c", **sizes, dim_ordering="th", bias=False, **common)
    else:
        sizes = {"filters": 4, "kernel_size": [3, 2]}
        layer = entry(
            "Conv2D", "c", **sizes, data_format="channels_first", use_bias=False, **common
        )
    stored = kernel if version == "1.2.2" else kernel.transpose(2, 3, 1, 0)
    path = write(tmp_path / "m.h5", [layer], {"c": {"W": stored}}, version, **marks)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = saving.load_model(path)
    assert any("Theano" in str(x.message) for x in caught) == ("suffix" in marks)
    expected = [sum(compute(a, b, "valid") for a, b in zip(x[0], each)) for each in kernel]
    np.testing.assert_allclose(model(x)[0], expected, atol=1e-5)


def test_a_text_model_of_keras_1_opens(tmp_path):
    table, kernel = draw(5, 3), draw(2, 1, 3, 4)
    first = {"batch_input_shape": [None, 5], "input_dtype": "int32", "input_length": 5}
    restraints = {
        "W_regularizer": {"name": "WeightRegularizer", "l1": 0.0, "l2": 0.5},
        "W_constraint": {"name": "MaxNorm", "m": 3, "axis": 0},
    }
    layers = [
        entry("Embedding", "e", input_dim=5, output_dim=3, init="uniform", dropout=0.0, **first),
        entry("Dropout", "d", p=0.25),
        entry("Convolution1D", "c", nb_filter=4, filter_length=2, bias=False, **restraints),
        entry("MaxPooling1D", "p", pool_length=4, stride=4, border_mode="valid"),
    ]
    model = saving.load_model(
        write(tmp_path / "m", layers, {"e": {"W": table}, "c": {"W": kernel}})
    )
    ids = np.array([[0, 4, 2, 2, 1]])
    steps = table[ids[0, :-1]] @ kernel[0, 0] + table[ids[0, 1:]] @ kernel[1, 0]
    np.testing.assert_allclose(model(ids)[0, 0], steps.max(0), atol=1e-5)
    assert float(model.losses[0]) == pytest.approx(0.5 * np.sum(kernel**2))
    assert model.get_layer("c").kernel_constraint.max_value == 3


@pytest.mark.parametrize(
    ("mode", "merge"),
    [("sum", np.add), ("mul", np.multiply), ("concat", lambda a, b: np.hstack([a, b]))],
)
def test_a_merge_of_two_stacks_becomes_a_functional_model(mode, merge, tmp_path):
    stack = lambda name: [dense(name, 2, batch_input_shape=[None, 3])]
    branches = [{"class_name": "Sequential", "config": stack(name)} for name in "ab"]
    layers = [entry("Merge", "m", mode=mode, mode_type="raw", concat_axis=-1, layers=branches)]
    a, b, x, y = draw(3, 2), draw(3, 2), draw(4, 3), draw(4, 3)
    model = saving.load_model(
        write(tmp_path / "m", layers, {"a": {"W": a}, "b": {"W": b}, "m": {}})
    )
    np.testing.assert_allclose(model([x, y]), merge(x @ a, y @ b), atol=1e-5)


def two_layers(path, slots, optimizer="Adam", **training):
    layers = [dense("z", 2, batch_input_shape=[None, 2]), dense("a", 2)]
    groups = {name: {f"{name}_W": draw(2, 2)} for name in "za"}
    settings = {"lr": 0.5, "decay": 0.25, "clipnorm": 1.0}
    training = {"optimizer_config": {"class_name": optimizer, "config": settings}, **training}
    return write(path, layers, groups, training={"loss": "mse", **training}, slots=slots)


def test_keras_1_kept_its_slots_in_the_order_of_the_weights_names(tmp_path):
    m_a, m_z, v_a, v_z = draw(4, 2, 2)
    optimizer = saving.load_model(two_layers(tmp_path / "m", [4.0, m_a, m_z, v_a, v_z])).optimizer
    for found, wanted in zip(optimizer.variables, [4, m_z, v_z, m_a, v_a], strict=True):
        np.testing.assert_array_equal(found, wanted)
    assert (float(optimizer.learning_rate), optimizer.global_clipnorm) == (0.25, 1.0)


def test_slots_that_do_not_fit_leave_the_whole_optimizer_fresh(tmp_path):
    with pytest.warns(UserWarning, match="Skipping variable loading for optimizer"):
        model = saving.load_model(two_layers(tmp_path / "m", [4.0, *draw(3, 2, 2)]))
    assert not any(np.any(variable) for variable in model.optimizer.variables)


@pytest.mark.parametrize(
    "unknown", [{"loss": "mine"}, {"metrics": ["mine"]}, {"optimizer": "Mine"}]
)
def test_an_unknown_part_of_training_points_to_compile_false(unknown, tmp_path):
    path = two_layers(tmp_path / "m", [], **unknown)
    with pytest.raises(ValueError, match=r"(?i)'mine'.*custom_objects.*compile=False"):
        saving.load_model(path)
    assert not saving.load_model(path, compile=False).compiled


@pytest.mark.parametrize(
    ("layer", "cause"),
    [
        (entry("Lambda", "f", function=["4wE=", None, None], function_type="lambda"), "'f' holds"),
        (entry("Lambda", "f", function="system", module="os", function_type="function"), "Unknown"),
        (entry("TFOpLambda", "f", function="io.read_file"), "'f' calls.*not supported"),
        (entry("LSTM", "f", units=1, time_major=True), "'f' has `time_major=True`"),
        (entry("Dense", "f", units=10**9), "far larger"),
        (entry("Highway", "f"), "Unknown layer 'Highway'"),
    ],
)
def test_what_cannot_be_made_is_refused_by_name(layer, cause, tmp_path):
    layers = [entry("InputLayer", "x", batch_input_shape=[None, 2, 2]), layer]
    with pytest.raises(ValueError, match=cause):
        saving.load_model(write(tmp_path / "m.h5", layers, {}, "2.2.4-tf"), safe_mode=False)


def test_old_json_is_told_by_its_keys_and_loses_the_slashes_in_its_names():
    layer = entry("Activation", "a/b", activation="hard_sigmoid", batch_input_shape=[None, 1])
    text = json.dumps({"class_name": "Sequential", "config": [layer]})
    model = highlevel.models.model_from_json(text)
    assert (float(model(np.ones((1, 1)))[0, 0]), model.layers[0].name) == (
        pytest.approx(0.7),
        "a_b",
    )


def test_a_graph_with_a_cycle_is_refused():
    node = lambda name, source: (
        entry("ReLU", name) | {"name": name, "inbound_nodes": [[[source, 0, 0]]]}
    )
    ends = {"input_layers": [["a", 0, 0]], "output_layers": [["b", 0, 0]]}
    config = entry("Model", "m", layers=[node("a", "b"), node("b", "a")], **ends)
    with pytest.raises(ValueError, match="cycle"):
        highlevel.models.model_from_json(json.dumps(config | {"keras_version": "2.1.0"}))
