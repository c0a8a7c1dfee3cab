"""Each method of `Dataset` gives the elements, spec and cardinality that TensorFlow's does."""

import collections
import inspect

import numpy as np
import pytest
from support.tf_parity import assert_same, covers, each, parity_test

from highlevel.compat import tf as ours

Pair = collections.namedtuple("Pair", "left right")
TABLE = np.arange(24.0).reshape(8, 3)


def described(tf, spec):
    if type(spec).__name__ == "DatasetSpec":
        return ["dataset", described(tf, spec.element_spec)]
    if type(spec).__name__ == "NoneTensorSpec" or type(spec).__name__ == "NoneSpec":
        return "none"
    if isinstance(spec, tuple | dict):
        return tf.nest.map_structure(lambda leaf: repr(described(tf, leaf)), spec)
    sizes = None if spec.shape is None or spec.shape.rank is None else spec.shape.as_list()
    return [type(spec).__name__, sizes, spec.dtype.name]


def whole(make):
    def case(tf):
        data = make(tf.data.Dataset, tf)
        return list(data.take(40)), described(tf, data.element_spec), data.cardinality()

    return case


def elements(make):
    return lambda tf: list(make(tf.data.Dataset, tf))


def runs(D, tf):
    """[0], [0, 1], [0, 1, 2] and so on."""
    make = lambda: (np.arange(n) for n in (1, 4, 2, 6, 3, 1, 5))
    return D.from_generator(make, output_signature=tf.TensorSpec([None], tf.int32))


def halved_or_tripled(x):
    if x % 2 == 0:
        return x // 2
    return 3 * x + 1


def fails_at_two(tf):
    return lambda x: tf.gather([5, 6, 7], tf.where(x == 2, x + 9, x % 3))


def with_policy(tf):
    options = tf.data.Options()
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.DATA
    options.deterministic = False
    data = tf.data.Dataset.range(3).with_options(options).batch(2)
    kept = data.options()
    return list(data), int(kept.experimental_distribute.auto_shard_policy), kept.deterministic


DATASETS = {
    "from_tensor_slices": lambda D, tf: D.from_tensor_slices(TABLE),
    "from_tensor_slices: nest": lambda D, tf: D.from_tensor_slices(
        ({"a": [1, 2], "b": ["x", "é"]}, Pair([1.5, 2], [[1], [2]]))
    ),
    "from_tensor_slices: arrays": lambda D, tf: D.from_tensor_slices([TABLE[0], TABLE[1]]),
    "from_tensor_slices: ragged": lambda D, tf: D.from_tensor_slices(
        tf.ragged.constant([[1, 2], [], [3]])
    ).batch(2),
    "from_tensor_slices: datasets": lambda D, tf: D.from_tensor_slices(
        [D.range(2), D.range(3)]
    ).flat_map(lambda x: x),
    "from_tensors": lambda D, tf: D.from_tensors((TABLE, "text", 1)),
    "from_generator": runs,
    "from_generator: types": lambda D, tf: D.from_generator(
        lambda n: ((i, "a" * i) for i in range(n)), (tf.int64, tf.string), args=[3]
    ),
    "from_generator: shapes": lambda D, tf: D.from_generator(
        lambda: [{"x": [1, 2]}], {"x": tf.float32}, {"x": [2]}
    ),
    "range": lambda D, tf: D.range(9, 1, -3, output_type=tf.float32),
    "counter": lambda D, tf: D.counter(3, 2),
    "map": lambda D, tf: D.from_tensor_slices((TABLE, TABLE[:, 0])).map(
        lambda x, y: [x / 2, {"y": y > 5}, 1]
    ),
    "map: batches": lambda D, tf: (
        D.from_tensor_slices(TABLE).batch(3).map(lambda x: x[:, :2], tf.data.AUTOTUNE)
    ),
    "map: branches": lambda D, tf: D.range(7).map(halved_or_tripled, num_parallel_calls=2),
    "map: named": lambda D, tf: D.from_tensor_slices(Pair([1, 2], [3, 4])).map(
        lambda p: p.left + p.right
    ),
    "map: strings": lambda D, tf: D.from_tensor_slices(["a B", "c"]).map(tf.strings.upper),
    "filter": lambda D, tf: D.range(20).filter(lambda x: x % 3 == 1),
    "take_while": lambda D, tf: D.counter().take_while(lambda x: x < 4),
    "scan": lambda D, tf: D.range(5).scan(np.int64(1), lambda total, x: (total + x, total * x)),
    "batch": lambda D, tf: D.from_tensor_slices((TABLE, list("abcdefgh"))).batch(3),
    "batch: dropped": lambda D, tf: D.range(8).batch(3, drop_remainder=True).batch(2),
    "padded_batch": lambda D, tf: runs(D, tf).padded_batch(3),
    "padded_batch: given": lambda D, tf: (
        runs(D, tf).enumerate().padded_batch(3, ([], [7]), (None, -1), True)
    ),
    "padded_batch: strings": lambda D, tf: (
        D.from_tensors({"a": ["x"]}).repeat(3).padded_batch(2, {"a": 2})
    ),
    "ragged_batch": lambda D, tf: runs(D, tf).enumerate().ragged_batch(3),
    "bucket_by_sequence_length": lambda D, tf: runs(D, tf).bucket_by_sequence_length(
        lambda x: tf.shape(x)[0], [3, 5], [2, 2, 3]
    ),
    "bucket_by_sequence_length: boundary": lambda D, tf: runs(D, tf).bucket_by_sequence_length(
        lambda x: tf.shape(x)[0], [3, 8], [2, 3, 1], padding_values=9, pad_to_bucket_boundary=True
    ),
    "unbatch": lambda D, tf: D.from_tensor_slices((TABLE, TABLE)).unbatch(),
    "unbatch: varying": lambda D, tf: runs(D, tf).unbatch(),
    "rebatch": lambda D, tf: D.range(9).batch(4).rebatch(3),
    "rebatch: sizes": lambda D, tf: D.range(9).batch(4).rebatch([1, 3]),
    "repeat": lambda D, tf: D.range(3).repeat(2),
    "repeat: endless": lambda D, tf: D.range(3).repeat(),
    "repeat: empty": lambda D, tf: D.range(0).repeat(),
    "repeat: never": lambda D, tf: runs(D, tf).repeat(0),
    "take": lambda D, tf: D.range(3).repeat().take(tf.constant(5, tf.int64)).take(-1),
    "skip": lambda D, tf: D.range(2000).skip(1990),
    "skip: all": lambda D, tf: D.range(5).skip(-1),
    "shard": lambda D, tf: D.range(11).shard(3, 1).batch(3),
    "zip": lambda D, tf: D.zip((D.range(9), {"a": runs(D, tf), "b": D.counter()})),
    "zip: arguments": lambda D, tf: D.zip(D.range(9).batch(2), D.range(3).repeat()),
    "enumerate": lambda D, tf: D.from_tensor_slices(["a", "b"]).enumerate(5),
    "concatenate": lambda D, tf: (
        D.from_tensors([1, 2]).concatenate(D.from_tensors([3])).concatenate(D.from_tensors([4]))
    ),
    "window": lambda D, tf: D.range(9).window(3, 2, 2).flat_map(lambda w: w.batch(3)),
    "window: gaps": lambda D, tf: (
        D.range(11)
        .window(2, 4, drop_remainder=True)
        .flat_map(lambda w: w.batch(2, True))
        .map(lambda w: (w[:-1], w[-1]))
    ),
    "window: pairs": lambda D, tf: (
        D.from_tensor_slices((TABLE, TABLE[:, 0]))
        .window(3, 1)
        .flat_map(lambda x, y: D.zip(x.batch(3), y.batch(3)))
    ),
    "flat_map": lambda D, tf: D.from_tensor_slices(TABLE).flat_map(D.from_tensor_slices),
    "interleave": lambda D, tf: D.from_tensor_slices(np.array([3, 0, 5, 1, 4, 2])).interleave(
        lambda n: D.range(10 * n, 11 * n), 3, 2
    ),
    "interleave: singly": lambda D, tf: D.range(5).interleave(
        lambda n: D.from_tensors(n).repeat(n), 2, num_parallel_calls=2
    ),
    "cache": lambda D, tf: runs(D, tf).cache().repeat(2),
    "prefetch": lambda D, tf: runs(D, tf).prefetch(tf.data.AUTOTUNE),
    "apply": lambda D, tf: D.range(4).apply(lambda data: data.batch(2)),
    "ignore_errors": lambda D, tf: D.range(7).map(fails_at_two(tf)).ignore_errors(),
    "ignore_errors: batches": lambda D, tf: (
        D.range(9).map(fails_at_two(tf)).take(9).batch(2).ignore_errors()
    ),
    "ignore_errors: pairs": lambda D, tf: D.zip(
        D.range(6), D.range(6).map(fails_at_two(tf)), D.range(6)
    ).ignore_errors(),
    "choose_from_datasets": lambda D, tf: D.choose_from_datasets(
        [D.range(2), D.range(5, 9)], D.range(2).repeat(9), False
    ),
    "sample_from_datasets": lambda D, tf: D.sample_from_datasets(
        [D.range(2), D.range(5, 9).filter(lambda x: x > 5)], [0.0, 1.0]
    ),
}
APPLIED = {
    "assert_cardinality": lambda f, D, tf: runs(D, tf).apply(f(7)),
    "bucket_by_sequence_length": lambda f, D, tf: runs(D, tf).apply(
        f(lambda x: tf.shape(x)[0], [3], [2, 2])
    ),
    "dense_to_ragged_batch": lambda f, D, tf: runs(D, tf).apply(f(4)),
    "enumerate_dataset": lambda f, D, tf: D.range(3).apply(f(2)),
    "ignore_errors": lambda f, D, tf: D.range(4).map(fails_at_two(tf)).apply(f()),
    "map_and_batch": lambda f, D, tf: D.range(5).apply(f(lambda x: -x, 2)),
    "scan": lambda f, D, tf: D.range(4).apply(f(np.int64(0), lambda a, x: (a + x, a))),
    "shuffle_and_repeat": lambda f, D, tf: D.range(3).apply(f(1, 2)),
    "take_while": lambda f, D, tf: D.range(4).apply(f(lambda x: x < 2)),
    "unbatch": lambda f, D, tf: runs(D, tf).apply(f()),
    "Counter": lambda f, D, tf: f(2).take(3),
    "choose_from_datasets": lambda f, D, tf: f([D.range(1), D.range(5, 9)], D.range(2).repeat(9)),
    "sample_from_datasets": lambda f, D, tf: f([D.range(3)]),
}
OTHERS = {
    "data.Dataset.as_numpy_iterator data.NumpyIterator": lambda tf: list(
        tf.data.Dataset.from_tensor_slices((TABLE[:2], [1, 2], ["a", "b"])).as_numpy_iterator()
    ),
    "data.Dataset.reduce": lambda tf: tf.data.Dataset.range(5).reduce(
        (np.int64(0), 1.0), lambda s, x: (s[0] + x, s[1] * 2)
    ),
    "data.Dataset.get_single_element": lambda tf: (
        tf.data.Dataset.range(3).batch(3).get_single_element()
    ),
    "data.Dataset.cardinality data.Dataset": lambda tf: [
        len(tf.data.Dataset.range(9).window(3, 2, 2, drop)) for drop in (True, False)
    ],
    "data.Dataset.element_spec data.DatasetSpec": lambda tf: described(
        tf, tf.data.Dataset.range(4).window(2).element_spec
    ),
    "data.Dataset.with_options data.Options data.experimental.AutoShardPolicy": with_policy,
    "data.Iterator": lambda tf: (
        isinstance(it := iter(tf.data.Dataset.range(2)), tf.data.Iterator),
        it.get_next(),
        next(it),
    ),
    "data.experimental.cardinality": lambda tf: tf.data.experimental.cardinality(
        tf.data.Dataset.range(3)
    ),
    "data.experimental.get_single_element": lambda tf: tf.data.experimental.get_single_element(
        tf.data.Dataset.range(1)
    ),
    "TensorSpec": lambda tf: [
        (s := tf.TensorSpec([None, 2], name="x")).shape,
        s.dtype,
        s.name,
        s.is_compatible_with(tf.zeros([3, 2])),
        s == tf.TensorSpec([None, 2]),
        described(tf, tf.TensorSpec.from_tensor(tf.zeros([1]))),
    ],
    "RaggedTensorSpec": lambda tf: [
        (s := tf.RaggedTensorSpec([2, None], tf.int32)).shape,
        s.dtype,
        s.ragged_rank,
    ],
}
for module in ("data", "data.experimental"):
    OTHERS |= each(
        f"{module}.AUTOTUNE {module}.INFINITE_CARDINALITY {module}.UNKNOWN_CARDINALITY",
        lambda x, tf: x,
    )
MISTAKES = {
    "sizes that differ": lambda D, tf: D.from_tensor_slices(([1, 2], [1])),
    "a scalar to slice": lambda D, tf: D.from_tensor_slices(3),
    "no signature": lambda D, tf: D.from_generator(lambda: [1]),
    "a list to zip": lambda D, tf: D.zip([D.range(1), D.range(1)]),
    "types that differ": lambda D, tf: D.range(1).concatenate(D.from_tensors(1.0)),
    "a scalar to unbatch": lambda D, tf: D.range(1).unbatch(),
    "too many arguments": lambda D, tf: D.range(1).map(lambda x, y: x),
    "a number as a verdict": lambda D, tf: list(D.range(1).filter(lambda x: x)),
    "an endless length": lambda D, tf: len(D.range(1).repeat()),
}


def applied(name, make):
    return elements(lambda D, tf: make(getattr(tf.data.experimental, name), D, tf))


test_matches_tensorflow = parity_test(
    {f"data.Dataset.{key}": whole(make) for key, make in DATASETS.items()}
    | {f"data.experimental.{name}": applied(name, make) for name, make in APPLIED.items()}
    | OTHERS
)


@pytest.mark.oracle
@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_raises_what_it_does_in_tensorflow(mistake, tf):
    with pytest.raises((TypeError, ValueError)) as expected:
        MISTAKES[mistake](tf.data.Dataset, tf)
    with pytest.raises(expected.type):
        MISTAKES[mistake](ours.data.Dataset, ours)


@pytest.mark.oracle
def test_methods_take_tensorflows_arguments(tf):
    names = lambda f: list(inspect.signature(f).parameters)
    for name, method in inspect.getmembers(ours.data.Dataset, inspect.isroutine):
        if not name.startswith("_") and name not in ("range", "element_spec"):
            assert names(method) == names(getattr(tf.data.Dataset, name)), name


@covers("data.Dataset.list_files")
def test_list_files_finds_the_same_paths(tf, tmp_path):
    for name in ("b.txt", "a.txt", ".c.txt", "d.csv"):
        (tmp_path / name).touch()
    patterns = [str(tmp_path / "*.txt"), str(tmp_path / "?.csv")]
    found = lambda tf, **how: list(tf.data.Dataset.list_files(patterns, **how).as_numpy_iterator())
    assert_same(found(ours, shuffle=False), found(tf, shuffle=False))
    assert sorted(found(ours)) == sorted(found(tf))


@covers("data.Dataset.shuffle")
@pytest.mark.parametrize("reshuffles", [True, False])
def test_shuffle_has_the_same_properties(tf, reshuffles):
    def properties(tf):
        make = lambda: tf.data.Dataset.range(3000).shuffle(10, 1, reshuffles).batch(3000)
        read = lambda data: np.concatenate(list(data.as_numpy_iterator()))
        data = make()
        first, second, again = read(data), read(data), read(make())
        early = first - np.arange(3000)
        return [
            sorted(first) == list(range(3000)),
            early.max(),
            round(np.mean(early == 9), 1),
            (first == second).all(),
            (first == again).all(),
            np.array_equal(*read(make().repeat(2)).reshape(2, -1)),
        ]

    assert properties(ours) == properties(tf)
