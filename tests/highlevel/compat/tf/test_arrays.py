import copy
import json
import pickle

import numpy as np
import pytest
from support.tf_parity import each, parity_test

import highlevel
from highlevel.compat import tf

X = np.arange(24, dtype="float32").reshape(2, 3, 4)
M = np.int32([[3, 1, 3], [0, 5, 2]])
TYPES = "bool complex64 complex128 double float16 float32 float64 half int8 int16 int32 int64"
TYPES += " uint8 uint16 uint32 uint64 string bfloat16"

test_arrays_match_tensorflow = parity_test(
    {
        "constant": lambda tf: [
            *map(tf.constant, [1, 1.5, True, "a", [], 2**40, np.ones(2), [np.float64(1)], 1j]),
            tf.constant(3, shape=[2, 2]),
            tf.constant([1, 2, 3, 4], tf.float32, (2, 2)),
        ],
        "convert_to_tensor": lambda tf: [
            tf.convert_to_tensor([tf.constant(1.0), 2]),
            tf.convert_to_tensor(np.ones(2), tf.float32),
            tf.convert_to_tensor([1, 2], dtype_hint=tf.float64),
            tf.convert_to_tensor(1.5, dtype_hint=tf.int32),
        ],
        "cast": lambda tf: [tf.cast([1.8, -1.8], tf.int32), tf.cast(M, tf.bool)],
        "saturate_cast": lambda tf: tf.saturate_cast([-1.0, 300.0], tf.uint8),
        "complex": lambda tf: tf.complex(X, X + 1),
        **each("identity stop_gradient zeros_like ones_like shape size rank", lambda f, tf: f(M)),
        "shape: of a scalar": lambda tf: tf.shape(1.0, tf.int64),
        **each("zeros ones", lambda f, tf: [f([2, 1]), f(3, tf.int64), f(tf.shape(M))]),
        "fill": lambda tf: [tf.fill([2], 7), tf.fill((1, 2), "a")],
        "range": lambda tf: [
            tf.range(4),
            tf.range(5, 0, -2),
            tf.range(0, 1, 0.25),
            tf.range(3, dtype=tf.float32),
            tf.range(tf.shape(X)[2]),
            tf.range(1.0, tf.cast(tf.shape(X)[2], tf.float32)),
            tf.range(np.int64(40)),
        ],
        "linspace": lambda tf: [tf.linspace(0.0, 1.0, 5), tf.linspace(0, 1, 3)],
        "eye": lambda tf: [tf.eye(2), tf.eye(2, 3, [2], tf.int32)],
        "one_hot": lambda tf: [tf.one_hot([0, -1, 2], 3), tf.one_hot(M, 4, 5, -1, axis=0)],
        "sequence_mask": lambda tf: [tf.sequence_mask([1, 3]), tf.sequence_mask(M, 2, tf.float32)],
        "meshgrid": lambda tf: [tf.meshgrid([1, 2], [3, 4, 5], indexing=i) for i in ("xy", "ij")],
        "ensure_shape": lambda tf: tf.ensure_shape(M, [None, 3]),
        "reshape": lambda tf: [tf.reshape(X, [tf.shape(X)[0], -1]), tf.reshape([1], [])],
        "expand_dims": lambda tf: tf.expand_dims(M, -1),
        "squeeze": lambda tf: [tf.squeeze(X[:1, :1]), tf.squeeze(X[:1, :1], [1])],
        "transpose": lambda tf: [tf.transpose(X), tf.transpose(X, perm=[0, 2, 1])],
        "broadcast_to": lambda tf: tf.broadcast_to([1, 2], [3, 2]),
        "concat": lambda tf: [tf.concat([M, M], -1), tf.concat([[7], tf.shape(X, tf.int64)], 0)],
        "stack": lambda tf: [tf.stack([M, M], 1), tf.stack([1, tf.constant(2)])],
        "unstack": lambda tf: tf.unstack(M, axis=1),
        "split": lambda tf: [tf.split(X, 2, -1), tf.split(X, [1, -1, 1], 2)],
        "tile": lambda tf: tf.tile(M, [2, 1]),
        "repeat": lambda tf: [tf.repeat(M, 2), tf.repeat(M, [2, 0, 1], axis=1)],
        "pad": lambda tf: [
            tf.pad(M, [[1, 0], [0, 2]], constant_values=9),
            tf.pad(M, tf.constant([[1, 1], [2, 0]]), "REFLECT"),
        ],
        "reverse": lambda tf: tf.reverse(X, [0, -1]),
        "reverse_sequence": lambda tf: tf.reverse_sequence(X, [2, 3], 1, 0),
        "roll": lambda tf: [tf.roll(M, 1, 1), tf.roll(X, [1, -1], [0, 2])],
        "slice": lambda tf: tf.slice(X, [0, 1, 1], [1, -1, 2]),
        "gather": lambda tf: [
            tf.gather(X, [1, 0]),
            tf.gather(X, [[1], [0]], axis=-1),
            tf.gather(X, [[1, 2], [0, 0]], batch_dims=1),
            tf.gather(X, [[1, 2], [0, 3]], axis=2, batch_dims=1),
            tf.gather(M, [2, 0], axis=1, batch_dims=1),
        ],
        "gather_nd": lambda tf: [
            tf.gather_nd(X, [[0, 1], [1, 2]]),
            tf.gather_nd(X, [[[0, 1]], [[2, 3]]], batch_dims=1),
        ],
        "scatter_nd": lambda tf: tf.scatter_nd([[1], [1], [3]], [1.0, 2.0, 4.0], [5]),
        **each(
            " ".join(f"tensor_scatter_nd_{v}" for v in ("update", "add", "sub", "max", "min")),
            lambda f, tf: f(M, [[0, 1], [1, 1]], [4, 2]),
        ),
        "where": lambda tf: [tf.where(M > 2), tf.where(M > 2, M, 0), tf.where(M > 2, 1.0, 0.0)],
        "boolean_mask": lambda tf: [
            tf.boolean_mask(X, M > 2),
            tf.boolean_mask(X, [True, False, True], axis=1),
        ],
        "dynamic_partition": lambda tf: tf.dynamic_partition(X[0], [1, 0, 1], 3),
        **each("unique unique_with_counts", lambda f, tf: [f([4, 1, 4, 2]), f(["b", "a", "b"])]),
        **each("sort argsort", lambda f, tf: [f(M), f(M, 0), f(M, direction="DESCENDING")]),
        "searchsorted": lambda tf: [
            tf.searchsorted([1, 3, 3], [3, 0], "right"),
            tf.searchsorted(X[0], X[0, :, 1:3]),
        ],
        "newaxis": lambda tf: tf.constant(M)[:, tf.newaxis],
    },
    compiled=True,
)

rows = lambda tf: tf.ragged.constant([[1.0, 4.0], [2.0], [3.0, 9.0, 6.0]])
test_ordinary_ops_on_ragged_tensors_match_tensorflow = parity_test(
    {
        **each("sqrt size zeros_like", lambda f, tf: f(rows(tf))),
        "add where": lambda tf: tf.where(rows(tf) > 2, tf.add(rows(tf), 1.0), 0.0),
        "concat": lambda tf: [
            tf.concat([tf.fill([3, 1], 0.0), rows(tf), rows(tf)], axis=1),
            tf.concat([rows(tf), [[5.0]]], 0),
        ],
        "gather cast": lambda tf: [
            tf.gather(rows(tf), [2, 0]),
            tf.gather(tf.range(10) * 2, tf.cast(rows(tf), tf.int32)),
        ],
        **each(
            "reduce_sum reduce_mean reduce_max", lambda f, tf: [f(rows(tf)), f(rows(tf), axis=1)]
        ),
    },
    compiled=True,
)

test_types_and_shapes_match_tensorflow = parity_test(
    {
        **each(
            TYPES,
            lambda t, tf: [
                t.name,
                t.is_floating,
                t.is_integer,
                t.is_complex,
                t.is_bool,
                t.is_unsigned,
            ],
        ),
        "DType as_dtype": lambda tf: [
            tf.as_dtype(np.uint8).max,
            tf.float32.min,
            tf.float64.as_numpy_dtype,
            tf.int16.size,
            tf.complex64.real_dtype,
            tf.constant(1.0).dtype == np.float32,
            tf.constant(1.0).dtype != tf.float32,
            isinstance(tf.constant(1).dtype, tf.DType),
        ],
        "TensorShape": lambda tf: [
            (shape := tf.constant(X).get_shape()).as_list(),
            shape.rank,
            shape == [2, 3, 4],
            shape != (2, 3),
            shape[1:].num_elements(),
            (shape[:1] + [None]).is_fully_defined(),
            shape.concatenate([1]),
            shape.is_compatible_with([None, 3, 4]),
            tf.TensorShape(None).rank,
            tf.TensorShape(None).is_compatible_with(shape),
            tf.TensorShape(3),
            str(shape),
        ],
        "Tensor is_tensor": lambda tf: [
            isinstance(x := tf.constant(1), tf.Tensor),
            [tf.is_tensor(y) for y in (x, tf.Variable(1), M)],
            x.ref() in {x.ref()},
        ],
    }
)


def test_shapes_and_types_are_stored_as_plain_values():
    x = tf.ones([2, 3])
    for copied in (
        pickle.loads(pickle.dumps([x.shape, x.dtype])),
        copy.deepcopy([x.shape, x.dtype]),
    ):
        assert list(map(type, copied)) == [tuple, str]
    assert json.dumps([x.shape, x.dtype]) == '[[2, 3], "float32"]'
    assert {(2, 3): 1, "float32": 2}[x.shape] == 1


def test_a_list_that_is_extended_by_a_shape_stays_a_list():
    sizes = [1]
    sizes += tf.ones([2]).shape
    assert type(sizes) is list


def test_known_sizes_stay_known_beside_an_unknown_batch():
    def flatten(x):
        shape = tf.shape(x)
        batch, rows, columns = tf.unstack(shape)
        return [
            tf.reshape(x, [batch, rows * columns]),
            tf.reshape(x, tf.concat([shape[:-1], [2, 2]], 0)),
            tf.zeros([shape[0], tf.reduce_prod(shape[1:])]),
            tf.tile(tf.range(shape[1])[None], [batch, 1]),
            tf.range(tf.cast(batch, tf.float32)),
        ]

    outputs = highlevel.layers.Lambda(flatten)(highlevel.Input((3, 4)))
    assert [y.shape for y in outputs] == [
        (None, 12),
        (None, 3, 2, 2),
        (None, 12),
        (None, 3),
        (None,),
    ]


def test_sizes_may_depend_on_the_arguments_of_a_compiled_function(recwarn):
    @tf.function
    def sized(n):
        return tf.range(n[0]), tf.repeat([5, 6], n), tf.sequence_mask(n), tf.where(n > 1)

    for n in ([2, 1], [3, 4]):
        for compiled, eager in zip(sized(np.int32(n)), sized.python_function(tf.constant(n))):
            assert compiled.numpy().tolist() == eager.numpy().tolist()
    assert not recwarn


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: tf.Session, AttributeError, "tf.compat.v1"),
        (lambda: tf.reduce_meen, AttributeError, "nearest is `tf.reduce_mean`"),
        (lambda: tf.constant([1, 2, 3], shape=[2]), TypeError, "3 entries"),
        (lambda: tf.constant(1.5, tf.int32), TypeError, "whole"),
        (lambda: tf.ensure_shape(M, [3, None]), ValueError, "incompatible"),
        (lambda: tf.split(X, [1, 2], 2), ValueError, "cannot be split"),
        (lambda: tf.boolean_mask(X, [True] * 3), ValueError, "does not fit"),
        (lambda: tf.TensorShape(None).as_list(), ValueError, "rank"),
    ],
)
def test_mistakes_are_explained(call, error, message):
    with pytest.raises(error, match=message):
        call()
