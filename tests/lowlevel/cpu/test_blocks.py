import numpy as np
import pytest
from support.programs import (
    assert_generated_code_is_exact,
    cpu_program,
    kernels,
    names,
    treat_everything_as_large,
    whole,
    with_gradients,
)

import lowlevel
from lowlevel import ops
from lowlevel.compiler.blocks import Blocks


def blocks_of(program):
    return [node.primitive for node in program.graph.nodes if isinstance(node.primitive, Blocks)]


def conv_and_pool(x, kernel, bias):
    return ops.max_pool(ops.relu(ops.conv(x, kernel) + bias), 2)


def test_a_convolutions_result_reaches_its_pooling_without_being_stored_whole(target):
    arrays = whole(48, 28, 28, 1), whole(3, 3, 1, 32), whole(32)
    program = assert_generated_code_is_exact(conv_and_pool, *arrays, target=target)
    (blocks,) = blocks_of(program)
    assert kernels(blocks.body) == [["conv", "add", "relu"], ["max_pool"]]
    assert program.plan.arena_bytes < 26 * 26 * 32 * 4


def test_the_totals_of_blocks_add_up_to_the_gradients():
    arrays = whole(48, 28, 28, 1), whole(3, 3, 1, 32), whole(32)
    program = assert_generated_code_is_exact(with_gradients(conv_and_pool), *arrays)
    assert any(["conv_kernel_grad"] in kernels(blocks.body) for blocks in blocks_of(program))
    for got, expected in zip(program.graph._run(arrays), program.run(arrays), strict=True):
        np.testing.assert_array_equal(got, expected)


def test_attention_is_one_pass_over_the_batch():
    attend = lambda q, k, v: ops.softmax(q @ ops.swapaxes(k, -1, -2)) @ v
    arrays = [whole(32, 4, 64, 16, seed=seed) / 4 for seed in range(3)]
    program = cpu_program(attend, *arrays)
    assert names(program.graph) == ["blocks"]
    np.testing.assert_allclose(program.run(arrays)[0], attend(*arrays), atol=1e-5)


def test_blocks_whose_temporaries_outgrow_a_threads_room_get_their_own():
    def function(x):
        parts = [x * ops.max(x + n, axis=1, keepdims=True) + x[:, ::-1] for n in range(4)]
        return ops.concatenate([part[:, ::-7] for part in parts], axis=1)

    program = assert_generated_code_is_exact(function, whole(16, 100_000))
    (repeat,) = [call for calls in program.calls.values() for call in calls]
    assert repeat.blocks == 16
    assert repeat.operands[0].shape[0] > 16 * 2**20


@pytest.mark.parametrize(
    "function",
    [
        lambda x: ops.max(x, axis=1, keepdims=True) * x[::-1],
        lambda x: (x - ops.sum(x, axis=0)) * ops.sum(x, axis=1, keepdims=True),
        lambda x: (ops.max(x, axis=1, keepdims=True) * x) @ ops.transpose(x),
        lambda x: (y := x * ops.max(x, axis=1, keepdims=True)) * y[0] + ops.transpose(y),
        lambda x: ops.concatenate([x * 2, x], axis=0) * ops.arange(24.0)[:, None],
        lambda x: ops.pad(x * 2, [(1, 1), (0, 0)])[2:] + ops.pad(x * 3, [(0, 0), (1, 1)])[:, 2:],
        lambda x: ops.sum(ops.reshape(x * ops.sum(x, axis=1)[:, None], (18, 8)), axis=1),
        lambda x: ops.reshape(ops.ravel(x * 2)[3:135], (12, 11)) * ops.max(x, axis=1)[:, None],
    ],
)
def test_rows_that_meet_are_not_parted(function, monkeypatch):
    treat_everything_as_large(monkeypatch)
    assert_generated_code_is_exact(function, whole(12, 12))


def recurrence(mix):
    def function(first, xs, weights, bias):
        def step(h, x):
            h = ops.clip(mix(h) @ weights + bias + x, -2.5, 2.5)
            return h, h * 2

        return lowlevel.scan(step, first, xs)[1]

    return with_gradients(function)


@pytest.mark.parametrize(
    ("mix", "rows", "expected"),
    [
        (lambda h: h, 64, 4),
        (lambda h: h, 50, 2),
        (lambda h: h, 37, 1),
        (lambda h: h[::-1], 64, 1),
        (lambda h: h - ops.max(h, axis=0), 64, 1),
        (lambda h: h * np.sign(whole(64, 20)), 64, 4),
    ],
)
def test_a_loop_is_shared_out_by_rows_if_they_never_meet(mix, rows, expected):
    arrays = whole(rows, 20), whole(3, rows, 20), np.sign(whole(20, 20)), whole(20)
    program = cpu_program(recurrence(mix), *arrays)
    loops = [call for calls in program.calls.values() for call in calls if hasattr(call, "body")]
    assert [loop.blocks for loop in loops] == [expected] * 2
    wanted = recurrence(mix)(*map(ops.convert_to_tensor, arrays))
    for got, eager in zip(program.run(arrays), wanted, strict=True):
        np.testing.assert_allclose(got, eager, rtol=1e-5, atol=1e-3)


def test_a_convolutional_step_has_work_for_sixteen_cores():
    def function(x, first, bias, second):
        return conv_and_pool(conv_and_pool(x, first, bias), second, 1)

    arrays = whole(128, 28, 28, 1), whole(3, 3, 1, 32), whole(32), whole(3, 3, 32, 64)
    program = cpu_program(with_gradients(function), *arrays)
    large = [
        n for n in program.calls if max(x._spec.nbytes for x in [*n.inputs, *n.outputs]) > 2**21
    ]
    shares = [[getattr(c, "blocks", None) or len(c.tasks) for c in program.calls[n]] for n in large]
    assert len(shares) >= 5
    assert min(map(max, shares)) >= 16
