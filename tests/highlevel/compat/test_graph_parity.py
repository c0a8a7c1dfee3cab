import functools
import os

import numpy as np
import pytest
from support.graph_lessons import LESSONS, W, classifier, run_lesson, started
from support.tf_parity import assert_same

from highlevel.compat.tf.compat import v1

pytestmark = pytest.mark.oracle


@pytest.fixture(scope="module")
def expected(tf, tmp_path_factory):
    import tf_keras.api._v1.keras.__internal__.legacy.layers as old_layers

    class Real:
        """Keras 3 has dropped the layer functions, so they come from Keras 2."""

        layers = old_layers
        __getattr__ = staticmethod(functools.partial(getattr, tf.compat.v1))

    return functools.cache(
        lambda name: run_lesson(name, Real(), str(tmp_path_factory.mktemp("tf")))
    )


@pytest.mark.filterwarnings("error:.*op by op")
@pytest.mark.parametrize("name", LESSONS)
def test_a_lesson_gives_tensorflows_results(name, engine, expected, tmp_path):
    assert_same(run_lesson(name, v1, str(tmp_path)), expected(name), atol=1e-5)


def test_a_saver_restores_tensorflows_checkpoint(tf, tmp_path):
    with tf.Graph().as_default():
        feed, loss = classifier(tf.compat.v1)
        train = tf.compat.v1.train.AdamOptimizer(0.1).minimize(loss)
        with started(tf.compat.v1) as session:
            session.run(train, feed)
            path = tf.compat.v1.train.Saver().save(session, os.path.join(tmp_path, "model"))
            session.run(train, feed)
            wanted = session.run(tf.compat.v1.trainable_variables())
    with v1.Graph().as_default(), v1.Session() as session:
        feed, loss = classifier(v1)
        train = v1.train.AdamOptimizer(0.1).minimize(loss)
        v1.train.Saver().restore(session, path)
        session.run(train, feed)
        assert_same(session.run(v1.trainable_variables()), wanted)
    assert not np.allclose(wanted[0], W)
