import logging
import subprocess
import sys

import numpy as np
import pytest
from support.graph_lessons import X, classifier, started

import highlevel
from highlevel.compat.tf.compat import v1 as tf


@pytest.fixture(autouse=True)
def graph():
    with tf.Graph().as_default() as graph:
        yield graph


def test_fetching_the_loss_never_trains_and_a_step_compiles_once(graph, engine):
    feed, loss = classifier(tf)
    train = tf.train.AdamOptimizer(0.1).minimize(loss)
    with started(tf) as session:
        assert session.run(loss, feed) == session.run(loss, feed)
        losses = [session.run([loss, train], feed)[0] for _ in range(5)]
    assert losses == sorted(set(losses), reverse=True)
    (version,) = list(graph._plans.values())[-1].function._versions.values()
    assert engine == "numpy" or version.program.fallback_nodes == 0


def test_a_clash_says_where_the_variable_was_first_made():
    line = sys._getframe().f_lineno + 1
    tf.get_variable("w", [2])
    with pytest.raises(ValueError, match=rf"test_graph.py:{line}\. .*AUTO_REUSE"):
        tf.get_variable("w", [2])


def test_an_error_in_a_run_names_the_line_that_made_the_operation():
    x = tf.placeholder(tf.float32)
    line, y = sys._getframe().f_lineno, tf.matmul(x, X, name="product")
    with tf.Session() as session, pytest.raises(ValueError) as caught:
        session.run(y, {x: X})
    assert f"'product', which was made at {__file__}:{line}." in caught.value.__notes__[0]


def test_shapes_that_cannot_fit_are_refused_while_building(graph):
    x = tf.placeholder(tf.float32, [None, 3])
    with pytest.raises(ValueError):
        tf.matmul(x, X)
    assert graph.get_operations() == [x.op]


def test_a_tensor_has_no_value_outside_a_run():
    with pytest.raises(TypeError, match=r"Session\.run"):
        bool(tf.constant(1) > 0)


def test_a_tensor_of_another_graph_is_refused():
    with tf.Graph().as_default():
        foreign = tf.constant(1)
    with pytest.raises(ValueError, match="another graph"):
        tf.constant(1) + foreign
    with pytest.raises(ValueError, match="another graph"):
        tf.Session().run(foreign)


def test_random_values_differ_between_runs_and_repeat_between_seeded_sessions():
    tf.set_random_seed(1)
    noise, weight = tf.random_normal([3]), tf.get_variable("w", [2, 2])
    draws = []
    for _ in range(2):
        with started(tf) as session:
            draws.append(
                [x.tolist() for x in [*session.run([weight, noise, noise + 0]), noise.eval()]]
            )
    assert draws[0] == draws[1]
    assert draws[0][1] == draws[0][2] != draws[0][3]


def test_a_keras_layer_brings_its_weights_into_the_graph():
    x = tf.placeholder(tf.float32, [None, 3])
    layer = highlevel.layers.Dense(1, name="top")
    loss = tf.reduce_mean((layer(x) - 1) ** 2)
    assert [v.name for v in tf.trainable_variables()] == ["top/kernel:0", "top/bias:0"]
    train = tf.train.GradientDescentOptimizer(0.2).minimize(loss, var_list=layer.trainable_weights)
    with started(tf) as session:
        losses = [session.run([loss, train], {x: X})[0] for _ in range(40)]
    assert losses[-1] < losses[0] / 100


def test_python_functions_run_in_every_run_that_needs_them():
    seen = []
    x = tf.placeholder(tf.float32, [None])
    y = tf.py_func(lambda x: seen.append(x.tolist()) or x[x > 0], [x], tf.float32)
    total = tf.reduce_sum(y)
    with tf.Session() as session:
        assert [session.run(total, {x: values}) for values in ([1, -1], [2, 3], [2, 3])] == [
            1,
            5,
            5,
        ]
    assert seen == [[1, -1], [2, 3], [2, 3]]


def test_a_restore_that_does_not_fit_changes_nothing(tmp_path):
    a, b = tf.Variable([1.0], name="a"), tf.Variable([2.0, 3.0], name="b")
    with started(tf) as session:
        path = tf.train.Saver({"a": a, "b": a}).save(session, tmp_path / "model")
        a.load([5.0])
        with pytest.raises(ValueError, match=r"'b' is float32\[2\] in the graph, but float32\[1\]"):
            tf.train.Saver().restore(session, path)
        with pytest.raises(tf.errors.NotFoundError, match="no variable 'c'"):
            tf.train.Saver({"a": a, "c": b}).restore(session, path)
        assert a.eval() == [5.0]


def test_a_monitored_session_logs_and_stops_on_nan(caplog):
    value = tf.Variable(2.0)
    loss = tf.sqrt(tf.assign_sub(value, 1.0))
    hooks = [tf.train.LoggingTensorHook({"loss": loss}, 2), tf.train.NanTensorHook(loss)]
    logger = logging.getLogger("tensorflow")
    logger.addHandler(caplog.handler)
    with (
        caplog.at_level(logging.INFO, "tensorflow"),
        pytest.raises(tf.train.NanLossDuringTrainingError),
        tf.train.MonitoredTrainingSession(hooks=hooks) as session,
    ):
        with pytest.raises(RuntimeError, match="finalized"):
            tf.constant(1)
        for _ in range(3):
            session.run(loss)
    logger.removeHandler(caplog.handler)
    assert list(dict.fromkeys(caplog.messages)) == ["loss = 1.0", "loss = nan"]


@pytest.mark.parametrize("name", ["train.start_queue_runners", "train.shuffle_batch", "FIFOQueue"])
def test_queues_point_to_data_sets(name):
    module, _, last = name.rpartition(".")
    with pytest.raises(AttributeError, match=r"tf\.data\.Dataset"):
        getattr(getattr(tf, module) if module else tf, last)


def test_every_listed_name_exists():
    for module in [tf, *[getattr(tf, name) for name in tf._MODULES]]:
        assert all(getattr(module, name) is not None for name in module.__all__)


def test_initializers_draw_what_they_say():
    normal = tf.get_variable("a", [4000], initializer=tf.random_normal_initializer(3, 2))
    cut = tf.get_variable("b", [4000], initializer=tf.truncated_normal_initializer())
    even = tf.get_variable("c", [4000], initializer=tf.random_uniform_initializer())
    with started(tf) as session:
        normal, cut, even = session.run([normal, cut, even])
    found = [normal.mean(), normal.std(), cut.max(), even.min(), even.max()]
    np.testing.assert_allclose(found, [3, 2, 2, 0, 1], atol=0.1)


@pytest.mark.slow
def test_a_script_takes_flags_and_logs(tmp_path):
    (tmp_path / "script.py").write_text(
        "import tensorflow.compat.v1 as tf\n"
        "tf.disable_v2_behavior()\n"
        "tf.app.flags.DEFINE_integer('size', 1, 'How many.')\n"
        "def main(argv):\n"
        "    tf.logging.set_verbosity(tf.logging.INFO)\n"
        "    tf.logging.info('starting')\n"
        "    tf.InteractiveSession()\n"
        "    print(tf.range(tf.flags.FLAGS.size).eval(), argv[1:])\n"
        "tf.app.run()\n"
    )
    command = [sys.executable, "-m", "highlevel_cli", "run", "script.py", "--size=3", "rest"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "[0 1 2] ['rest']\n"), done.stderr
    assert done.stderr.count("starting") == 1
