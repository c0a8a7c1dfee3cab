"""Files that Keras 2 writes predict the same here, and training goes on from where it was."""

import json

import numpy as np
import pytest
from support import keras2_models
from support.keras2_models import data_for

import highlevel
from highlevel import saving
from lowlevel import tree

pytestmark = [pytest.mark.oracle, pytest.mark.filterwarnings("ignore")]


@pytest.fixture(scope="module")
def k(tf):
    import tf_keras

    return tf_keras


@pytest.fixture(autouse=True)
def seeded_and_quick(k, monkeypatch):
    k.utils.set_random_seed(0)
    monkeypatch.setenv("LOWLEVEL_ENGINE", "numpy")


def alone(arrays):
    return arrays[0] if len(arrays) == 1 else arrays


def predictions(model, x):
    return [np.asarray(y) for y in tree.leaves(model(alone(x)))]


def assert_predicts(model, x, expected):
    for found, wanted in zip(predictions(model, x), expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-5, atol=2e-6)


def check_files(old, folder, forms):
    """Train, save and train on. Each file must give both predictions, and its weights the first."""
    x, y = data_for(old)
    old.train_on_batch(x, y)
    for whole, weights in forms:
        old.save(folder / whole)
        old.save_weights(str(folder / weights))
    before, logs = predictions(old, x), old.train_on_batch(x, y, return_dict=True)
    after = predictions(old, x)
    for whole, weights in forms:
        model = saving.load_model(folder / whole)
        assert_predicts(model, x, before)
        ours = model.train_on_batch(alone(x), alone(y), return_dict=True)
        assert ours == pytest.approx(logs, rel=1e-4)
        assert_predicts(model, x, after)
        model.load_weights(folder / weights)
        assert_predicts(model, x, before)
    return model, x, before


H5, ZIP = ("m.h5", "w.h5"), ("m.keras", "m.weights.h5")


@pytest.mark.parametrize("make", keras2_models.MODELS)
def test_each_family_of_layers_opens_and_can_be_passed_on_to_keras_3(make, k, tf, keras, tmp_path):
    old = make(k, tf)
    metrics = ["mae", k.metrics.RootMeanSquaredError()]
    old.compile(k.optimizers.SGD(0.01, momentum=0.9), "mse", metrics, run_eagerly=True)
    model, x, expected = check_files(old, tmp_path, [ZIP, H5])
    for name in ("again.keras", "again.h5"):
        model.save(tmp_path / name)
        assert_predicts(saving.load_model(tmp_path / name), x, expected)
        # Keras 3.16.0 drops the mask after a recurrent layer, so it is given no padding.
        whole = [np.maximum(x[0], 1)] if make is keras2_models.recurrent else x
        assert_predicts(keras.saving.load_model(tmp_path / name), whole, predictions(model, whole))
    from_json = highlevel.models.model_from_json(old.to_json())
    from_json.load_weights(tmp_path / "w.h5")
    assert_predicts(from_json, x, expected)


@pytest.mark.parametrize("name", keras2_models.OPTIMIZERS)
def test_each_optimizer_goes_on_with_its_state(name, k, tmp_path):
    old = keras2_models.stack(k, (3,), k.layers.Dense(3, "tanh"), k.layers.Dense(3))
    old.compile(keras2_models.OPTIMIZERS[name](k.optimizers), k.losses.Huber(), run_eagerly=True)
    # Keras 2 leaves the state of its older optimizers out of a `.keras` file.
    check_files(old, tmp_path, [H5] if name.startswith("legacy") else [H5, ZIP])


def test_the_old_nadam_keeps_its_state_though_its_momentum_rises_faster_now(k, tmp_path):
    old = keras2_models.stack(k, (3,), k.layers.Dense(2))
    old.compile(k.optimizers.legacy.Nadam(), "mse", run_eagerly=True)
    old.train_on_batch(*data_for(old))
    old.save(tmp_path / "m.h5")
    steps, product, m0, m1, v0, v1 = old.optimizer.get_weights()
    ours = saving.load_model(tmp_path / "m.h5").optimizer.variables
    for found, wanted in zip(ours, [steps, 0.001, m0, v0, m1, v1, product], strict=True):
        np.testing.assert_allclose(found, wanted)


def test_a_subclassed_model_finds_its_weights_in_the_tree_of_keras_2(k, tmp_path):
    def make(k):
        class Net(k.Model):
            def __init__(self):
                super().__init__()
                self.zeta, self.alpha = k.layers.Dense(3), k.layers.Dense(3)
                self.stack = [k.layers.Dense(3), k.layers.Dense(3)]
                self.blocks = [k.layers.Dense(3)]

            def call(self, x):
                for layer in (self.zeta, self.alpha, *self.stack, *self.blocks):
                    x = layer(x)
                return x

        return Net()

    old, x = make(k), [np.ones((2, 3), "float32")]
    old.compile("sgd", "mse", run_eagerly=True)
    old.train_on_batch(x[0], x[0])
    for name in ("w.weights.h5", "w.h5"):
        old.save_weights(str(tmp_path / name))
        predictions(ours := make(highlevel), x)
        ours.load_weights(tmp_path / name)
        assert_predicts(ours, x, predictions(old, x))


def test_custom_layers_and_lambdas_come_from_custom_objects(k, tmp_path):
    def scale(k):
        class Scale(k.layers.Layer):
            def build(self, shape):
                self.factor = self.add_weight(name="factor", shape=shape[-1:])

            def call(self, x):
                return x * self.factor

        return Scale

    double = lambda x: 2 * x
    old = keras2_models.stack(k, (3,), scale(k)(), k.layers.Lambda(double, name="double"))
    x, _ = data_for(old)
    for name in ("m.h5", "m.keras"):
        old.save(tmp_path / name)
        with pytest.raises(ValueError, match="Lambda 'double' holds its function as Python bytec"):
            saving.load_model(tmp_path / name, {"Scale": scale(highlevel)}, safe_mode=False)
        model = saving.load_model(tmp_path / name, {"Scale": scale(highlevel), "double": double})
        assert_predicts(model, x, predictions(old, x))


def test_vocabularies_come_from_the_archive(k, tf, tmp_path):
    words = np.array([["a b"], ["b c c"]])
    vectorize, look_up = k.layers.TextVectorization(output_mode="tf_idf"), k.layers.StringLookup()
    vectorize.adapt(words)
    look_up.adapt(words)
    text = k.Input((1,), dtype="string")
    old = k.Model(text, [k.layers.Dense(2)(vectorize(text)), look_up(text)])
    old.save(tmp_path / "m.keras")
    model = saving.load_model(tmp_path / "m.keras")
    assert_predicts(model, [words], predictions(old, [tf.constant(words)]))


@pytest.mark.parametrize("name", ["LSTM", "GRU"])
def test_cudnn_weights_are_rearranged_as_keras_2_does(name, k, tmp_path):
    layers = k.layers
    cudnn = getattr(k.src.layers, f"CuDNN{name}")(3, bias_initializer="random_normal")
    old = keras2_models.stack(k, (4, 2), layers.Bidirectional(cudnn))
    old.save(tmp_path / "m.h5")
    plain = keras2_models.stack(k, (4, 2), layers.Bidirectional(getattr(layers, name)(3)))
    plain.load_weights(str(tmp_path / "m.h5"))
    x, _ = data_for(plain)
    assert_predicts(saving.load_model(tmp_path / "m.h5"), x, predictions(plain, x))


def test_graph_nodes_compute_what_they_did(k, tf, tmp_path):
    def compute(x):
        a, b = tf.split(x[..., 1:, None] * 2.0, 2, axis=1)
        y = tf.concat([tf.reduce_mean(a, 1, keepdims=True), tf.nn.leaky_relu(0.5 - b, 0.1)], 1)
        return tf.cast(
            tf.stack([tf.squeeze(y, -1)[:, 0], tf.reshape(y, (-1, 3))[:, 2]], 1), "float64"
        )

    graph = tf.function(compute).get_concrete_function(tf.TensorSpec((None, 5))).graph
    source, *operations = graph.get_operations()
    tensors = {source.outputs[0].name: (inputs := k.Input((5,)))}
    for op in (op for op in operations if op.type != "Const"):
        values = {
            i: tf.get_static_value(x) for i, x in enumerate(op.inputs) if x.name not in tensors
        }
        layer = k.src.engine.base_layer.TensorFlowOpLayer(
            op.node_def.SerializeToString(), op.name, values
        )
        results = layer([tensors[x.name] for x in op.inputs if x.name in tensors])
        tensors |= dict(zip([y.name for y in op.outputs], tf.nest.flatten(results)))
    text = k.Model(inputs, results).to_json()
    assert "TensorFlowOpLayer" in {
        layer["class_name"] for layer in json.loads(text)["config"]["layers"]
    }
    x = np.random.default_rng(0).random((2, 5), "float32")
    assert_predicts(highlevel.models.model_from_json(text), [x], [compute(x)])


FUNCTIONS = [
    lambda tf, x: tf.argmax(x, 1) + tf.argmin(x, axis=1),
    lambda tf, x: tf.add_n([x, tf.identity(x), tf.ones_like(x), tf.zeros_like(x)]),
    lambda tf, x: tf.gather(tf.reverse(x, [1]), [2, 0], axis=1),
    lambda tf, x: tf.tile(x[..., None], [1, 1, 2, 2]),
    lambda tf, x: tf.norm(x, axis=-1) + tf.math.reduce_variance(x, -1) + tf.reduce_max(x, [2]),
    lambda tf, x: tf.nn.leaky_relu(x - 0.5) + tf.nn.gelu(x) + tf.nn.log_softmax(x, 1) + abs(-x),
    lambda tf, x: tf.split(x, [1, -1], 2)[1] + tf.unstack(x, axis=2)[0][:, :, tf.newaxis],
    lambda tf, x: tf.math.squared_difference(x, 0.5) + tf.maximum(x, 0.5) + x % 0.3 + x // 0.3,
    lambda tf, x: tf.image.resize(x[..., None], (6, 2)),
    lambda tf, x: tf.one_hot(tf.cast(x * 3, tf.int32), 3),
    lambda tf, x: tf.reshape(x, (tf.shape(x)[0], -1)) / tf.cast(tf.shape(x)[1], "float32"),
    lambda tf, x: tf.reshape(x, tf.stack([tf.shape(x)[0] * 3, 4])),
    lambda tf, x: tf.tensordot(x, np.ones((4, 2), "float32"), 1) + tf.repeat(x[:, :, :1], 2, 2),
    lambda tf, x: tf.where((x > 0.2) & ~(x > 0.8), tf.nn.silu(x), 0.0) + tf.nn.sigmoid(x),
]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_tensorflows_functions_compute_what_they_did(function, k, tf):
    old = k.Model(inputs := k.Input((3, 4)), function(tf, inputs))
    x = [np.random.default_rng(0).random((2, 3, 4), "float32")]
    assert_predicts(highlevel.models.model_from_json(old.to_json()), x, predictions(old, x))


def test_a_loss_on_symbolic_tensors_is_left_out_with_a_warning(k, tf):
    old = k.Model(inputs := k.Input((3,)), k.layers.Dense(2)(inputs))
    old.add_loss(tf.reduce_sum(tf.math.lgamma(inputs)))
    with pytest.warns(UserWarning, match="is left out"):
        assert highlevel.models.model_from_json(old.to_json()).output_shape == (None, 2)
