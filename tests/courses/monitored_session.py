"""TensorFlow 1: iterators that switch between data sets, in a `MonitoredTrainingSession`."""

import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_eager_execution()
tf.logging.set_verbosity(tf.logging.ERROR)

rng = np.random.RandomState(0)
features = rng.randn(80, 3).astype("float32")
targets = features @ np.float32([[2.0], [-1.0], [0.5]]) + 0.3


def train(last_step):
    with tf.Graph().as_default():
        train_data = tf.data.Dataset.from_tensor_slices((features[:64], targets[:64]))
        train_data = train_data.map(lambda x, y: ({"x": x}, y)).repeat().batch(16)
        test_x = tf.placeholder(tf.float32, [None, 3])
        test_data = tf.data.Dataset.from_tensor_slices(({"x": test_x}, targets[64:])).batch(8)

        handle = tf.placeholder(tf.string, shape=[])
        iterator = tf.data.Iterator.from_string_handle(
            handle, tf.data.get_output_types(train_data), tf.data.get_output_shapes(train_data)
        )
        batch, labels = iterator.get_next()
        train_iterator = train_data.make_one_shot_iterator()
        test_iterator = tf.data.make_initializable_iterator(test_data)
        handles = [train_iterator.string_handle(), test_iterator.string_handle()]

        with tf.variable_scope("linear", reuse=tf.AUTO_REUSE):
            w = tf.get_variable("w", initializer=tf.zeros([3, 1]))
            b = tf.get_variable("b", initializer=tf.constant(0.0))
        loss = tf.losses.mean_squared_error(labels, tf.matmul(batch["x"], w) + b)
        global_step = tf.train.get_or_create_global_step()
        with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
            train_op = tf.train.AdamOptimizer(0.1).minimize(loss, global_step=global_step)

        class LossHook(tf.train.SessionRunHook):
            def before_run(self, run_context):
                return tf.train.SessionRunArgs(global_step)

            def after_run(self, run_context, run_values):
                self.last_seen = run_values.results

        hook = LossHook()
        with tf.train.MonitoredTrainingSession(
            checkpoint_dir="logs",
            hooks=[tf.train.StopAtStepHook(last_step=last_step + 1), hook],
            config=tf.ConfigProto(log_device_placement=False),
        ) as sess:
            train_handle, test_handle = sess.run(handles)
            print("Starting at step", sess.run(global_step))
            while sess.run(global_step) < last_step:
                sess.run(train_op, feed_dict={handle: train_handle})

            sess.run(test_iterator.initializer, {test_x: features[64:]})
            test_losses = []
            while not sess.should_stop():
                test_losses.append(sess.run(loss, {handle: test_handle}))
                print("Test loss: {:.5f}, w: {}".format(test_losses[-1], sess.run(w).ravel()))
        assert hook.last_seen == last_step and len(test_losses) == 2
        return np.mean(test_losses)


early, late = train(20), train(80)
print(tf.train.latest_checkpoint("logs"))
assert late < 0.01 < early

dataset = tf.data.Dataset.range(5).batch(2)
next_element = tf.data.make_one_shot_iterator(dataset).get_next()
with tf.Session() as sess:
    try:
        while True:
            print(sess.run(next_element))
    except tf.errors.OutOfRangeError:
        print("Done")
