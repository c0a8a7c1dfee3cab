"""Habits of courses that their lists of names do not show."""

import numpy as np
import pytest
from support.tf_parity import each, parity_test

import highlevel
from highlevel.compat import tf

X = np.float32([[0.5, -1.5, 2.0], [1.0, 0.25, -3.0]])
SHARES = np.float32([[0.2, 0.3, 0.5], [0.6, 0.1, 0.3]])
CUBE = np.arange(24, dtype="float32").reshape(2, 3, 4) % 7


def backend(names, case):
    names, colon, label = names.partition(":")
    names = " ".join(f"keras.backend.{name}" for name in names.split())
    return each(names + colon + label, lambda f, tf: case(f, tf.constant(X), tf))


def sparse(tf):
    return tf.SparseTensor([[0, 1], [1, 0], [1, 2]], [1.0, 2.0, 3.0], [3, 3])


def rows(tf):
    return tf.ragged.constant([[3, 1, 4], [], [5, 9]])


def set_and_get(tf):
    variable = tf.keras.backend.variable([1, 2])
    tf.keras.backend.set_value(variable, [3, 4])
    return tf.keras.backend.get_value(variable)


test_older_keras_names_match_tensorflow = parity_test(
    {
        **backend(
            """abs all any argmax argmin batch_flatten cos count_params cumsum dtype eval exp
            expand_dims flatten int_shape l2_normalize max mean min ndim ones_like prod relu round
            shape sigmoid sign sin softmax softplus sqrt square std stop_gradient sum tanh transpose
            var variable zeros_like""",
            lambda f, x, tf: f(x),
        ),
        **backend(
            "all any max mean min prod std sum var: axis",
            lambda f, x, tf: f(x, axis=-1, keepdims=True),
        ),
        **backend("mean std var: flags", lambda f, x, tf: f(x > 0)),
        **backend(
            "equal greater greater_equal less less_equal maximum minimum not_equal pow",
            lambda f, x, tf: f(x, 2.0),
        ),
        **backend("concatenate stack", lambda f, x, tf: f([x, x])),
        **backend("ones zeros", lambda f, x, tf: f((2, 1))),
        **backend("repeat", lambda f, x, tf: f(x, 2)),
        **backend("repeat_elements", lambda f, x, tf: f(x, 2, 1)),
        **backend("gather permute_dimensions", lambda f, x, tf: f(x, [1, 0])),
        **backend("reshape tile", lambda f, x, tf: f(x, [3, 2])),
        **backend("squeeze", lambda f, x, tf: f(x[:1, :1], 0)),
        **backend("cast", lambda f, x, tf: f(x, "int32")),
        **backend("constant", lambda f, x, tf: f(1, shape=(2,))),
        **backend("log", lambda f, x, tf: f(x * x)),
        **backend("one_hot", lambda f, x, tf: f([0, 2], 3)),
        **backend("clip", lambda f, x, tf: [f(x, 0.0, 1.0), f(x, 1e-7, None)]),
        **backend("dot", lambda f, x, tf: [f(x, tf.constant(X.T)), f(x, tf.constant(CUBE))]),
        **backend("switch", lambda f, x, tf: [f(x > 0.7, x, -x), f(x[0, 0] > 0, x, -x)]),
        **backend(
            "binary_crossentropy categorical_crossentropy",
            lambda f, x, tf: [f(SHARES, tf.constant(SHARES)), f(SHARES, x, from_logits=True)],
        ),
        **backend("sparse_categorical_crossentropy", lambda f, x, tf: f([0, 2], x, True)),
        **backend("random_normal truncated_normal", lambda f, x, tf: f((2,), mean=3, stddev=0)),
        **backend("random_uniform", lambda f, x, tf: f((2,), minval=3, maxval=3)),
        "keras.backend.set_value keras.backend.get_value": set_and_get,
        **each(
            " ".join(
                f"keras.{module}.{name}"
                for module in ("losses", "metrics")
                for name in ("KLD", "MAE", "MSE", "logcosh", "mae", "mape", "mse", "msle")
            ),
            lambda f, tf: f(SHARES, SHARES[::-1]),
        ),
        "keras.losses.Reduction": lambda tf: tf.keras.losses.Huber(
            reduction=tf.keras.losses.Reduction.NONE
        )(X, SHARES),
    }
)

test_idioms_match_tensorflow = parity_test(
    {
        "constant: f-strings": lambda tf: [
            f"{tf.constant(value)}" for value in (0.1, 3, True, "a", [1.5, 2], [["a"]])
        ],
        "version.VERSION": lambda tf: tf.__version__ == tf.version.VERSION,
        "autograph.set_verbosity": lambda tf: tf.autograph.set_verbosity(0),
        "sparse.sparse_dense_matmul": lambda tf: [
            tf.sparse.sparse_dense_matmul(sparse(tf), X.T),
            tf.sparse.sparse_dense_matmul(sparse(tf), X, adjoint_a=True, adjoint_b=True),
            tf.sparse.sparse_dense_matmul(X, sparse(tf)),
        ],
        "nn.max_pool: over channels": lambda tf: tf.nn.max_pool(
            CUBE[None], (1, 1, 1, 2), (1, 1, 1, 2), "VALID"
        ),
        "map_fn: ragged": lambda tf: [
            tf.map_fn(tf.square, rows(tf)),
            tf.map_fn(tf.reduce_sum, rows(tf), fn_output_signature=tf.int32),
        ],
        "random.Generator: split": lambda tf: len(
            {float(part.normal([])) for part in tf.random.Generator.from_seed(1).split(3)}
        ),
    }
)


def test_a_tensor_without_values_can_be_put_in_an_f_string():
    seen = []
    tf.function(lambda x: seen.append(f"{x}"))(tf.ones(2))
    assert "shape=(2,)" in seen[0]


def test_names_that_tensorflow_lacks_too_stay_absent():
    with pytest.raises(AttributeError, match="no attribute 'learning_phase'"):
        tf.keras.backend.learning_phase()


def test_autograph_cannot_be_asked_to_log():
    with pytest.raises(ValueError, match="no AutoGraph"):
        tf.autograph.set_verbosity(3)


@pytest.mark.parametrize(
    "make",
    [
        lambda **options: highlevel.layers.Dense(2, **options),
        lambda **options: highlevel.layers.Conv1D(2, 1, **options),
        lambda **options: highlevel.layers.EinsumDense("abc,cd->abd", (3, 2), **options),
    ],
)
def test_setting_the_activation_to_none_takes_it_off(make):
    layer = make(activation="softmax", kernel_initializer="ones")
    layer.activation = None
    np.testing.assert_allclose(layer(CUBE)[..., 0], CUBE.sum(-1))
    assert type(layer).from_config(layer.get_config()).activation is highlevel.activations.linear


def test_a_placeholder_can_be_sliced_beside_an_array():
    v1 = tf.compat.v1
    with v1.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder("float32", [None, 3, 4])
        data = v1.data.Dataset.from_tensor_slices((x, X)).batch(2)
        iterator = v1.data.make_initializable_iterator(data)
        session.run(iterator.initializer, {x: CUBE})
        np.testing.assert_equal(session.run(iterator.get_next()), (CUBE, X))


@pytest.mark.parametrize("suffix", ["keras", "h5"])
def test_a_model_with_tf_functions_as_activations_loads_again(suffix, tmp_path):
    names = [name for name in highlevel.activations.__all__ if hasattr(tf.nn, name)]
    inputs = highlevel.Input((3,))
    outputs = [highlevel.layers.Activation(getattr(tf.nn, name))(inputs) for name in names]
    model = highlevel.Model(inputs, outputs)
    model.save(tmp_path / f"model.{suffix}")
    assert {"relu", "softmax", "tanh", "gelu"} < set(names)
    loaded = highlevel.models.load_model(tmp_path / f"model.{suffix}")
    np.testing.assert_allclose(loaded(X), [getattr(tf.nn, name)(X) for name in names], rtol=1e-6)
