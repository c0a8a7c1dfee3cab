"""Small programs in TensorFlow 1's style. Each takes `tf.compat.v1`, inside a graph of its own."""

import contextlib

import numpy as np

RNG = np.random.default_rng(0)
X, W = RNG.normal(size=(12, 3)).astype("float32"), RNG.normal(size=(3, 4)).astype("float32")
LABELS = RNG.integers(0, 4, 12).astype("int32")
IMAGES = RNG.normal(size=(5, 6, 6, 2)).astype("float32")
LESSONS = {}


def lesson(function):
    LESSONS[function.__name__] = function
    return function


def run_lesson(name, v1, folder):
    function = LESSONS[name]
    with v1.Graph().as_default():
        return function(v1, folder) if function.__code__.co_argcount == 2 else function(v1)


@contextlib.contextmanager
def started(tf):
    with tf.Session(config=tf.ConfigProto(allow_soft_placement=True)) as session:
        session.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
        session.run(tf.tables_initializer())
        yield session


def fails(call, *kinds):
    try:
        call()
    except kinds:
        return True
    return False


def classifier(tf):
    x, y = tf.placeholder(tf.float32, [None, 3], "x"), tf.placeholder(tf.int32, [None], "y")
    logits = tf.nn.xw_plus_b(x, tf.Variable(W, name="w"), tf.Variable(tf.zeros([4]), name="b"))
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=y, logits=logits)
    return {x: X, y: LABELS}, tf.reduce_mean(losses, name="loss")


@lesson
def a_fetch_runs_only_what_it_needs(tf):
    feed, loss = classifier(tf)
    train = tf.train.GradientDescentOptimizer(0.5).minimize(loss)
    with started(tf) as session:
        before = [session.run(loss, feed), loss.eval(feed)]
        during = session.run({"loss": loss, "nothing": train}, feed)
        train.run(feed)
        return before, during, session.run("loss:0", {"x:0": X[:5], "y:0": LABELS[:5]})


@lesson
def any_tensor_can_be_fed(tf):
    a = tf.placeholder(tf.float32)
    b = a * 2 + tf.placeholder_with_default(1.0, [])
    c = tf.to_int32(tf.reduce_sum(b, reduction_indices=-1, keep_dims=True)) ** 2
    with tf.Session() as session:
        missing = fails(lambda: session.run(c), tf.errors.InvalidArgumentError)
        return missing, session.run([b, c], {a: X}), session.run(c, {b: [1, 2]})


@lesson
def shapes_are_known_before_a_run(tf):
    x, n = tf.placeholder(tf.float32, [None, 6, 6, 2]), tf.placeholder(tf.int32, [])
    flat = tf.reshape(x, [tf.shape(x)[0], -1])
    pooled = tf.nn.max_pool(value=x, ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding="SAME")
    parts = tf.split(pooled, 2, axis=3)
    ones = tf.ones([n, 2])
    known = [
        t.get_shape().as_list()
        for t in (pooled, parts[1], ones, x[:, 0], tf.argmax(x, dimension=1))
    ]
    with tf.Session() as session:
        wrong = fails(lambda: session.run(flat, {x: X}), ValueError)
        return (
            known,
            wrong,
            [session.run([flat, parts, ones], {x: IMAGES[:k], n: k}) for k in (2, 5)],
        )


@lesson
def each_session_has_its_own_values(tf):
    count = tf.Variable(0, name="count")
    double = tf.Variable(count.initial_value + 2)
    step = tf.assign_add(count, 1)
    first, second = tf.Session(), tf.Session()
    early = fails(lambda: first.run(count + 1), tf.errors.FailedPreconditionError)
    first.run(tf.global_variables_initializer())
    second.run(tf.variables_initializer([count]))
    steps = [session.run(step) for session in (first, first, second, first)]
    count.load(7, second)
    return early, steps, first.run([count, double]), second.run(count)


@lesson
def control_dependencies_pull_in_and_order(tf):
    v, w = tf.Variable(1.0), tf.Variable(0.0)
    with tf.control_dependencies([tf.assign(v, v * 3)]):
        after = tf.identity(v) + 0
        nothing = tf.no_op()
    both = tf.group(tf.assign_sub(w, 2.0), [nothing])
    with started(tf) as session:
        return session.run(after), session.run(after), session.run(both), session.run([v, w])


@lesson
def gradients_of_any_order(tf):
    x, unused = tf.placeholder(tf.float32, [None, 3]), tf.Variable(1.0)
    w = tf.Variable(W)
    hidden = tf.tanh(tf.matmul(x, w))
    y = tf.reduce_sum(hidden**2) + tf.stop_gradient(unused)
    dx, dw, dh, none = tf.gradients(y, [x, w, hidden, unused])
    second = tf.gradients(tf.reduce_sum(dx**2), w)
    weighted = tf.gradients(hidden, [x], grad_ys=[2 * tf.ones_like(hidden)])
    with started(tf) as session:
        return none, session.run([dx, dw, dh, second, weighted], {x: X})


def _optimizer_lesson(name, **settings):
    def function(tf):
        feed, loss = classifier(tf)
        table = tf.Variable(W, name="table")
        loss += tf.reduce_sum(tf.nn.embedding_lookup(table, [0, 2, 0]) ** 2)
        step = tf.train.get_or_create_global_step()
        rate = tf.train.exponential_decay(0.2, step, 2, 0.5, staircase=True)
        with tf.control_dependencies([rate]):
            train = getattr(tf.train, name)(rate, **settings).minimize(loss, global_step=step)
        with started(tf) as session:
            for _ in range(5):
                session.run(train, feed)
            return session.run(tf.trainable_variables()), tf.train.global_step(session, step)

    LESSONS[f"{name}{settings or ''}"] = function


for _name in "GradientDescent", "Adam", "Adagrad", "Adadelta", "RMSProp":
    _optimizer_lesson(f"{_name}Optimizer")
_optimizer_lesson("MomentumOptimizer", momentum=0.9)
_optimizer_lesson("MomentumOptimizer", momentum=0.5, use_nesterov=True)
_optimizer_lesson("RMSPropOptimizer", decay=0.8, momentum=0.5, centered=True)
_optimizer_lesson("ProximalAdagradOptimizer", l1_regularization_strength=0.1)
_optimizer_lesson("ProximalGradientDescentOptimizer", l2_regularization_strength=0.1)


@lesson
def gradients_may_be_changed_before_they_are_applied(tf):
    feed, loss = classifier(tf)
    rate = tf.placeholder(tf.float32, [])
    optimizer = tf.train.FtrlOptimizer(rate, l1_regularization_strength=0.01)
    pairs = optimizer.compute_gradients(loss, tf.trainable_variables("w"))
    train = optimizer.apply_gradients([(tf.clip_by_value(g, -0.1, 0.1), v) for g, v in pairs])
    with started(tf) as session:
        for value in 1.0, 0.5:
            session.run(train, {**feed, rate: value})
        return session.run(tf.trainable_variables())


@lesson
def rates_decay(tf):
    step, train = tf.placeholder(tf.int64, []), tf.train
    rates = [
        train.inverse_time_decay(0.1, step, 4, 0.5),
        train.natural_exp_decay(0.1, step, 4, 0.5, staircase=True),
        train.polynomial_decay(0.1, step, 4, 0.01, 2.0, cycle=True),
        train.cosine_decay(0.1, step, 8, 0.1),
        train.piecewise_constant(step, [3, 7], [1.0, 0.5, 0.1]),
    ]
    with tf.Session() as session:
        return [session.run(rates, {step: n}) for n in (0, 3, 5, 11)]


@lesson
def scopes_share_variables(tf):
    def layer(x):
        w = tf.get_variable("w", [3, 3], initializer=tf.constant_initializer(0.5))
        return tf.matmul(x, w) + tf.get_variable("b", initializer=tf.ones([3]))

    with tf.variable_scope("net", regularizer=lambda w: tf.reduce_sum(w * w)) as scope:
        with tf.name_scope("ignored"), tf.variable_scope("one"):
            y = layer(X)
        for _ in range(2):
            with tf.variable_scope(None, default_name="block"):
                y = layer(y)
    with tf.variable_scope(scope, reuse=True), tf.variable_scope("one"):
        y = layer(y)
        unknown = fails(lambda: tf.get_variable("v", [1]), ValueError)
        misfit = fails(lambda: tf.get_variable("w", [2]), ValueError)
    for _ in range(2):
        with tf.variable_scope("auto", reuse=tf.AUTO_REUSE):
            y = layer(y)
    with tf.variable_scope("auto"):
        clash = fails(lambda: layer(y), ValueError)
        tf.get_variable_scope().reuse_variables()
        y = layer(y)
    with tf.name_scope("outer"):
        plain = [tf.Variable(0, name="n", trainable=False) for _ in range(2)]
    tf.add_to_collection("mine", y)
    names = [
        v.name
        for v in tf.global_variables()
        + tf.get_collection(tf.GraphKeys.TRAINABLE_VARIABLES, "net/block")
    ]
    with started(tf) as session:
        values = session.run(
            [*tf.get_collection("mine"), tf.losses.get_regularization_loss(), plain]
        )
    return names, unknown, misfit, clash, values


@lesson
def loops_and_branches_reach_tensors_by_closure(tf):
    xs, flag = tf.placeholder(tf.float32, [None, 3]), tf.placeholder(tf.bool, [])

    def step(state, x):
        w = tf.get_variable("w", [3, 3], initializer=tf.constant_initializer(0.3))
        return tf.tanh(tf.matmul(state[None], w)[0] + x * scale)

    scale = tf.cond(flag, lambda: tf.reduce_max(xs), lambda: tf.constant(1.0))
    with tf.variable_scope("rnn"):
        states = tf.scan(step, xs, initializer=tf.zeros([3]))
    _, grown = tf.while_loop(lambda i, x: i < 3, lambda i, x: (i + 1, x * scale), [0, 1.0])
    grads = tf.gradients(states, tf.trainable_variables())
    with started(tf) as session:
        return [session.run([states, grown, grads], {xs: X, flag: f}) for f in (True, False)]


@lesson
def layers_and_losses(tf):
    x, training = (
        tf.placeholder(tf.float32, [None, 6, 6, 2]),
        tf.placeholder_with_default(False, ()),
    )
    first = lambda *shape: tf.constant_initializer(np.random.default_rng(1).normal(size=shape) / 4)
    y = tf.layers.conv2d(
        x, 3, 3, padding="same", activation=tf.nn.relu, kernel_initializer=first(3, 3, 2, 3)
    )
    y = tf.layers.batch_normalization(y, momentum=0.5, training=training)
    y = tf.layers.max_pooling2d(y, 2, 2) + tf.layers.average_pooling2d(y, 2, 2)
    y = tf.layers.dropout(tf.layers.flatten(y), 0.0, training=training)
    y = tf.nn.dropout(
        tf.layers.dense(y, 4, kernel_initializer=first(27, 4), name="top"), keep_prob=1.0
    )
    hot = tf.one_hot(LABELS[:5], 4)
    parts = [
        tf.losses.sparse_softmax_cross_entropy(LABELS[:5], y, weights=[1, 0, 2, 1, 0]),
        tf.losses.softmax_cross_entropy(hot, y),
        tf.losses.sigmoid_cross_entropy(hot, y),
        tf.losses.mean_squared_error(hot, y),
        tf.nn.softmax_cross_entropy_with_logits(labels=hot, logits=y),
        tf.nn.softmax_cross_entropy_with_logits_v2(labels=hot, logits=y),
    ]
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        train = tf.train.GradientDescentOptimizer(0.01).minimize(tf.losses.get_total_loss())
    with started(tf) as session:
        for _ in range(2):
            session.run(train, {x: IMAGES, training: True})
        return [v.name for v in tf.global_variables()], session.run(parts, {x: IMAGES})


def drain(tf, session, fetches, feed=None):
    found = []
    with contextlib.suppress(tf.errors.OutOfRangeError):
        while True:
            found.append(session.run(fetches, feed))
    return found


@lesson
def iterators_start_again_and_take_placeholders(tf):
    rows, size = tf.placeholder(tf.float32, [None, 3]), tf.placeholder(tf.int64, [])
    dataset = (
        tf.data.Dataset.from_tensor_slices({"x": rows})
        .map(lambda r: (tf.square(r["x"]), r))
        .batch(size)
    )
    iterator = dataset.make_initializable_iterator()
    squares, given = iterator.get_next()
    once = tf.data.make_one_shot_iterator(tf.data.Dataset.range(3)).get_next()
    with tf.Session() as session:
        found = [fails(lambda: session.run(squares), tf.errors.FailedPreconditionError)]
        for n in 5, 12:
            session.run(iterator.initializer, {rows: X, size: n})
            found.append(drain(tf, session, [squares - given["x"], tf.shape(squares)]))
        return found, squares.shape.as_list(), drain(tf, session, [once, once * 2])


@lesson
def one_step_switches_between_data_sets(tf):
    train, test = tf.data.Dataset.range(100).batch(2), tf.data.Dataset.range(-5, 0).batch(3)
    kind = tf.data.get_output_types(train), tf.data.get_output_shapes(train)
    handle = tf.placeholder(tf.string, [])
    total = tf.reduce_sum(tf.data.Iterator.from_string_handle(handle, *kind).get_next())
    shared = tf.data.Iterator.from_structure(*kind)
    element = shared.get_next()
    with tf.Session() as session:
        one, other = (
            session.run(d.make_one_shot_iterator().string_handle()) for d in (train, test)
        )
        found = [session.run(total, {handle: h}) for h in (one, other, one, other, one)]
        for dataset in train.take(2), test:
            session.run(shared.make_initializer(dataset))
            found.append(drain(tf, session, element))
        return found


@lesson
def a_saver_keeps_the_latest(tf, folder):
    feed, loss = classifier(tf)
    step = tf.train.create_global_step()
    train = tf.train.AdamOptimizer(0.1).minimize(loss, step)
    saver = tf.train.Saver(max_to_keep=2)
    with started(tf) as session:
        for _ in range(3):
            session.run(train, feed)
            saver.save(session, f"{folder}/model", global_step=step)
    state = tf.train.get_checkpoint_state(folder)
    with tf.Session() as session:
        saver.restore(session, state.model_checkpoint_path)
        session.run(train, feed)
        kept = [
            path[len(folder) :]
            for path in [*state.all_model_checkpoint_paths, *saver.last_checkpoints]
        ]
        gone = fails(lambda: saver.restore(session, f"{folder}/model-1"), ValueError, OSError)
        return kept, gone, session.run([loss, step], feed)


@lesson
def a_monitored_session_resumes_and_calls_hooks(tf, folder):
    calls = []

    class Spy(tf.train.SessionRunHook):
        def begin(self):
            calls.append("begin")

        def after_create_session(self, session, coord):
            calls.append(session.run(step))

        def before_run(self, context):
            return tf.train.SessionRunArgs(loss)

        def after_run(self, context, values):
            calls.append(values.results)

        def end(self, session):
            calls.append(session.run(step))

    for batches, last in (9, 3), (9, 5), (2, 99):
        with tf.Graph().as_default():
            x = tf.data.Dataset.from_tensors(X).repeat(batches).make_one_shot_iterator().get_next()
            loss, step = (
                tf.reduce_mean(tf.matmul(x, tf.Variable(W)) ** 2),
                tf.train.get_or_create_global_step(),
            )
            train = tf.train.MomentumOptimizer(0.1, 0.9).minimize(loss, step)
            hooks = [tf.train.StopAtStepHook(last_step=last), tf.train.NanTensorHook(loss), Spy()]
            quiet = {
                "save_summaries_steps": None,
                "save_summaries_secs": None,
                "log_step_count_steps": None,
            }
            with tf.train.MonitoredTrainingSession(
                checkpoint_dir=folder, hooks=hooks, **quiet
            ) as session:
                while not session.should_stop():
                    session.run(train)
    return calls


@lesson
def scores_that_add_up(tf):
    logits, labels = tf.placeholder(tf.float32, [None, 4]), tf.placeholder(tf.int32, [None])
    accuracy, update = tf.metrics.accuracy(labels=labels, predictions=tf.argmax(logits, 1))
    _, add = tf.metrics.mean(tf.nn.in_top_k(logits, labels, 2), weights=labels)
    with started(tf) as session:
        feeds = [{logits: X[rows] @ W, labels: LABELS[rows]} for rows in (slice(5), slice(5, 12))]
        results = [session.run([update, add], feed) for feed in feeds] + [session.run(accuracy)]
        session.run(tf.local_variables_initializer())
        return results, session.run(accuracy)


@lesson
def older_spellings(tf):
    quotients = [tf.div(-7, 2), tf.div(X, 2.0), tf.mod(-7, 2)]
    matrices = [tf.diag(X[0]), tf.matrix_transpose(X), tf.nn.l2_normalize(X, dim=1)]
    with started(tf) as session:
        return session.run(quotients + matrices), tf.__version__ == tf.VERSION
