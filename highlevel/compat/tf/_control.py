"""Branches and loops, with TensorFlow's signatures.

`parallel_iterations`, `swap_memory` and `infer_shape` are hints about speed, and change nothing.
"""

import functools
import itertools
from typing import Any

from highlevel.compat.tf._arguments import Function
from highlevel.compat.tf._front import op
from highlevel.compat.tf._tensor_array import TensorArray
from highlevel.data import RaggedTensorSpec
from highlevel.text import ragged
from lowlevel import context, dtypes, ops, tree
from lowlevel.ops.checks import check
from lowlevel.tracing import Trace, TracingError

_is_array = lambda x: isinstance(x, TensorArray)


def _constant_unless(back_prop: bool, results: Any) -> Any:
    stopped = lambda x: ops.stop_gradient(x) if ops.is_tensor(x) else x
    return results if back_prop else tree.map_leaves(stopped, results)


@op
def cond(pred: Any, true_fn: Any = None, false_fn: Any = None) -> Any:
    """Return `true_fn()` if `pred` holds, and `false_fn()` otherwise. Only one of them runs."""
    if not (callable(true_fn) and callable(false_fn)):
        raise TypeError("`true_fn` and `false_fn` must be functions, such as `lambda: x`.")
    return ops.cond(pred, true_fn, false_fn)


@op
def case(pred_fn_pairs: Any, default: Any = None, exclusive: bool = False) -> Any:
    """Call the function of the first pair whose condition holds, or else `default`."""
    conditions, branches = zip(*pred_fn_pairs)
    holds = ops.stack([*conditions, default is not None])
    is_clear = ops.any(holds) & (ops.sum(holds[:-1]) <= (1 if exclusive else len(conditions)))
    chosen = check(ops.argmax(holds), is_clear, _no_single_case)
    return ops.switch(chosen, [*branches, *[default] * (default is not None)])


def _no_single_case(values: Any, bad: Any) -> str:
    return "In `case`, no condition holds and there is no `default`, or several exclusive ones do."


@op
def switch_case(branch_index: Any, branch_fns: Any, default: Any = None) -> Any:
    """Call the function numbered `branch_index`. If there is none, call `default` or the last."""
    is_list = not isinstance(branch_fns, dict) and all(map(callable, branch_fns))
    by_number = dict(enumerate(branch_fns) if is_list else branch_fns)
    if set(by_number) != set(range(len(by_number))):
        raise ValueError(f"The branches must be numbered from 0 on, but are {sorted(by_number)}.")
    branches = [by_number[i] for i in range(len(by_number))] + [default] * (default is not None)
    return ops.switch(ops.where(ops.less(branch_index, 0), len(branches), branch_index), branches)


@op
def while_loop(
    cond: Function,
    body: Function,
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    maximum_iterations: Any = None,
) -> Any:
    """Replace `loop_vars` by `body(*loop_vars)` for as long as `cond(*loop_vars)` holds.

    A loop whose values change shape, as `shape_invariants` allows, is not compiled.
    """
    is_sequence = isinstance(loop_vars, list | tuple)
    leaves, structure = tree.flatten(loop_vars if is_sequence else [loop_vars], _is_array)
    as_value = lambda x: x if x is None or _is_array(x) else ops.convert_to_tensor(x)
    values = [as_value(x) for x in leaves]
    holds = lambda *values: cond(*tree.unflatten(structure, values))

    def step(*values: Any) -> list[Any]:
        results = tree.flatten(body(*tree.unflatten(structure, values)), _is_array)[0]
        if len(results) != len(values):
            raise ValueError(f"`body` is given {len(values)} values, but returns {len(results)}.")
        is_reshaped = lambda x, y: ops.is_tensor(x) and ops.is_tensor(y) and x.shape != y.shape
        may_change = context.current.trace and shape_invariants is not None
        if may_change and any(map(is_reshaped, values, results)):
            raise TracingError(f"{context.here()}: a value changes its shape in this loop.")
        return results

    if context.current.trace:
        values = ops.while_loop(holds, step, _with_stacks(values, step), maximum_iterations)
    else:
        for _ in itertools.count() if maximum_iterations is None else range(maximum_iterations):
            if not holds(*values):
                break
            values = [as_value(x) for x in step(*values)]
    results = _constant_unless(back_prop, tree.unflatten(structure, values))
    return results if is_sequence else results[0]


def _with_stacks(values: list[Any], step: Function) -> list[Any]:
    """Give each `TensorArray` room for all entries. A trial turn shows their shape, if need be."""
    filled = values
    if any(_is_array(x) and x._entry_shape() is None for x in values):
        with Trace(closed=True).recording():
            filled = step(*values)
    return [
        x._stacked(y._entry_shape() or ()) if _is_array(x) else x for x, y in zip(values, filled)
    ]


@op
def scan(
    fn: Function,
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    reverse: bool = False,
) -> Any:
    """Return each `total = fn(total, row)`, stacked. By default, the first row is the start."""
    twice = lambda total, row: (fn(total, row),) * 2
    if initializer is not None:
        return _constant_unless(back_prop, ops.scan(twice, initializer, elems, reverse=reverse)[1])
    rows, structure = tree.flatten(elems)
    rows = [ops.flip(x, 0) if reverse else ops.convert_to_tensor(x) for x in rows]
    first, rest = (tree.unflatten(structure, [x[key] for x in rows]) for key in (0, slice(1, None)))
    totals = tree.leaves(ops.scan(twice, first, rest)[1])
    totals = [ops.concatenate([x[:1], y]) for x, y in zip(rows, totals)]
    totals = [ops.flip(y, 0) if reverse else y for y in totals]
    return _constant_unless(back_prop, tree.unflatten(structure, totals))


@op
def foldl(
    fn: Function,
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
) -> Any:
    """Return the last `total = fn(total, row)`. By default, the first row is the start."""
    if initializer is None:
        part = lambda key: tree.map_leaves(functools.partial(ops.get_item, key=key), elems)
        initializer, elems = part(0), part(slice(1, None))
    total, _ = ops.scan(lambda total, row: (fn(total, row), None), initializer, elems)
    return _constant_unless(back_prop, total)


@op
def map_fn(
    fn: Function,
    elems: Any,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    fn_output_signature: Any = None,
) -> Any:
    """Apply `fn` to each row of `elems`, and stack the results, in the types of the signature."""
    signature = dtype if fn_output_signature is None else fn_output_signature
    if ragged.is_ragged(elems) or isinstance(signature, RaggedTensorSpec):
        # Rows differ in shape, so no one loop body fits them all.
        rows = [fn(elems[i]) for i in range(int(ragged.count_rows(elems)))]
        if signature is None or isinstance(signature, RaggedTensorSpec):
            return ragged.stack(rows)
        columns = zip(*map(tree.leaves, rows))
        results = tree.unflatten(tree.flatten(signature)[1], map(ops.stack, columns))
    else:
        results = ops.map(fn, elems)
    if signature is not None:
        specs, structure = tree.flatten(signature, lambda x: hasattr(x, "dtype"))
        types = [
            dtypes.standardize(x if isinstance(x, type) else getattr(x, "dtype", x)) for x in specs
        ]
        pairs = zip(tree.leaves(results), types, strict=True)
        results = tree.unflatten(structure, itertools.starmap(ops.cast, pairs))
    return _constant_unless(back_prop, results)


@op
def vectorized_map(fn: Function, elems: Any, fallback_to_while_loop: bool = True) -> Any:
    """Return `map_fn(fn, elems)`. It is a loop too, so ops on whole batches are quicker."""
    return ops.map(fn, elems)
