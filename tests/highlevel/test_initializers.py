"""Initializers, variables and seeds."""

import os
import subprocess
import sys

import numpy as np
import pytest

import highlevel
from highlevel import initializers, utils

SEEDED_RUN = """
import numpy as np, highlevel as keras
keras.utils.set_random_seed(7)
model = keras.Sequential([keras.layers.Dense(8), keras.layers.Dropout(0.5)])
noise = keras.random.normal((1, 4)) + np.random.rand(4)
print(model(noise, training=True).numpy().tobytes().hex())
"""


@pytest.mark.slow
def test_one_seed_gives_the_same_bits_in_every_process():
    def run(hash_seed):
        environment = {**os.environ, "PYTHONHASHSEED": hash_seed}
        return subprocess.check_output([sys.executable, "-c", SEEDED_RUN], env=environment)

    assert run("1") == run("2")


def test_an_instance_repeats_itself_unless_its_seed_is_a_generator():
    same = lambda a, b: np.array_equal(a((3, 3)), b((3, 3)))
    fixed = initializers.GlorotUniform()
    assert same(fixed, fixed)
    assert not same(fixed, initializers.deserialize(initializers.serialize(fixed)))
    assert same(initializers.HeNormal(seed=1), initializers.HeNormal(seed=1))
    moving = initializers.RandomNormal(seed=highlevel.random.SeedGenerator(1))
    assert not same(moving, moving)


@pytest.mark.parametrize(
    ("initializer", "variance"),
    [
        (initializers.GlorotUniform(0), 2 / (200 + 400)),
        (initializers.HeNormal(0), 2 / 200),
        (initializers.LecunUniform(0, input_axes=[1], output_axes=[0, 2]), 1 / 50),
        (initializers.VarianceScaling(3, "fan_out", "untruncated_normal", 0), 3 / 400),
    ],
)
def test_the_variance_follows_the_fans(initializer, variance):
    assert initializer((4, 50, 100)).numpy().var() == pytest.approx(variance, rel=0.03)


@pytest.mark.parametrize("shape", [(3, 5), (2, 3, 4)])
def test_orthogonal_is_orthogonal(shape):
    matrix = initializers.Orthogonal(gain=2)(shape).numpy().reshape(-1, shape[-1])
    np.testing.assert_allclose(np.linalg.svd(matrix)[1], 2, rtol=1e-5)


def test_a_variable_takes_a_value_a_name_or_a_function():
    assert highlevel.Variable(np.ones(2)).dtype == "float64"
    assert highlevel.Variable("ones", (2,), "int32").numpy().tolist() == [1, 1]
    assert highlevel.Variable(lambda shape, dtype: np.full(shape, 3), (1,)).numpy() == [3]
    with pytest.raises(ValueError, match="needs a `shape`"):
        highlevel.Variable("ones")
    with pytest.raises(ValueError, match="every size"):
        highlevel.Variable("ones", (None, 2))
    with pytest.raises(ValueError, match=r"should have shape \(3,\)"):
        highlevel.Variable(np.ones(2), (3,))


def test_default_names_count_up_until_the_session_is_cleared():
    highlevel.backend.clear_session(free_memory=False)
    names = [highlevel.layers.MaxPool2D().name for _ in range(2)]
    assert names == ["max_pooling2d", "max_pooling2d_1"]


def test_to_categorical():
    assert utils.to_categorical([[1], [0]], 3).tolist() == [[0, 1, 0], [1, 0, 0]]
    assert utils.to_categorical(highlevel.ops.array([1, 0])).numpy().tolist() == [[0, 1], [1, 0]]
    with pytest.raises(IndexError, match="label 3"):
        utils.to_categorical([3], 3)
