"""Running a user's function on elements: compiled over a whole block, or eagerly on each."""

import functools
import inspect
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import lowlevel
from highlevel.data.blocks import Block, flatten, holds_objects, is_opaque, map_leaves
from highlevel.data.closures import frozen
from highlevel.data.reader import Outcome
from highlevel.data.specs import TensorSpec, spec_of
from highlevel.data.stage import apart
from lowlevel import context, dtypes, ops, shapes, tree
from lowlevel.shapes import Spec
from lowlevel.tensor import Tensor
from lowlevel.tracing import Traced, TracingError

MAX_SHAPES = 4  # Compiling costs more than it saves where most elements have a shape of their own.
_KEY = Spec((2,), "uint32")


class Plan:
    """A function as traced for one form of element, and the fastest way to run that graph."""

    def __init__(self, traced: Traced) -> None:
        self.traced, nodes = traced, traced.graph.nodes
        specs = [x._spec for x in [*traced.graph.inputs, *[y for n in nodes for y in n.outputs]]]
        self.assigns = bool(traced.written)
        self.stands_alone = not self.assigns and all(shapes.known(*x.shape) for x in specs)
        # Python in the middle would undo the gain, and effects could not be run a second time.
        calls_python = any(n.primitive.sizes_by_values or n.primitive.has_effects for n in nodes)
        has_text = any(x.dtype == "string" for x in specs)
        self.compiles = not (calls_python or has_text or self.assigns)
        values = lambda: [variable.value for variable in traced.variables]
        self.jitted: Any = lowlevel.jit(lambda *inputs: traced.graph._replay([*inputs, *values()]))

    def run_block(self, block: Block, keys: np.ndarray) -> Block | None:
        """Run on all elements in one native call, or return None if that fails."""
        columns = [np.require(x, requirements=["C", "A"]) for x in block.columns]
        try:
            return Block(self.traced.structure, self.jitted._repeat(keys, *columns), block.size)
        except (ArithmeticError, IndexError, ValueError):
            return None  # Running them one by one shows which element is at fault.

    def run_one(self, block: Block, index: int, key: np.ndarray) -> Block:
        """Run on one element, node by node."""
        values = [variable.value._array for variable in self.traced.variables]
        results = self.traced.graph._run([key, *[x[index, ...] for x in block.columns], *values])
        return Block(self.traced.structure, [np.asarray(x)[None] for x in results], 1)


class ElementFunction:
    """The function of a `map`, a `filter` or the like. A tuple's parts are its arguments.

    Each call has a key, which stands for the element's place in the data. Its random draws follow
    from that, so they do not depend on block sizes, threads or what else draws in between.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise TypeError(
                f"Expected a function to call on each element, but got {function!r:.80}."
            )
        self.function = frozen(function)
        self.plans: dict[Any, Plan | None] = {}  # By the elements' form.

    def __call__(self, key: Tensor, element: Any) -> Any:
        with context.using(keys=_keys_from(key)):
            result = self.function(*element) if type(element) is tuple else self.function(element)
        return tuple(result) if isinstance(result, list) else result

    def result_spec(self, spec: Any) -> Any:
        """Return the spec of the results, or None if only running the function can tell."""
        if not (plan := self._plan(spec)):
            self._check_arguments(len(spec) if type(spec) is tuple else 1)
            return None
        return tree.unflatten(plan.traced.structure, [TensorSpec(*x) for x in plan.traced.results])

    def facts(self, spec: Any) -> dict[str, Any]:
        """Return what a stage must know of how the function will run on such elements."""
        if (plan := self._plan(spec)) and plan.compiles:
            return {"waits": False, "has_variables": bool(plan.traced.variables)}
        return {"waits": True}

    def run(self, blocks: Sequence[Block], keys: np.ndarray, threads: int) -> list[Outcome]:
        """Return the results for all elements of `blocks`, in order."""
        jobs: list[Callable[[], Block]] = []
        outcomes: list[Outcome] = []
        for block in blocks:
            own, keys = keys[: block.size], keys[block.size :]
            plan = self._plan_for(block)
            threads = 1 if plan and plan.assigns else threads  # Then the order matters.
            if plan and plan.compiles and (result := plan.run_block(block, own)):
                outcomes += [*_outcomes_of(jobs, threads), result]
                jobs = []
            else:
                one = plan.run_one if plan and plan.stands_alone else self._run_eagerly
                jobs += [functools.partial(one, block, i, key) for i, key in enumerate(own)]
        return outcomes + _outcomes_of(jobs, threads)

    def _run_eagerly(self, block: Block, index: int, key: np.ndarray) -> Block:
        return Block.of(self(Tensor._wrap(key), block.element(index)))

    def _plan_for(self, block: Block) -> Plan | None:
        if any(map(holds_objects, block.columns)):
            return None
        if block.form in self.plans or len(self.plans) > MAX_SHAPES:
            return self.plans.get(block.form)
        return self._plan(spec_of(block))

    def _plan(self, spec: Any) -> Plan | None:
        leaves, structure = flatten(spec)
        if not all(isinstance(x, TensorSpec) and x.shape is not None for x in leaves):
            return None
        form = (structure, *[(x._spec.shape, dtypes.to_numpy(x.dtype)) for x in leaves])
        if form not in self.plans:
            stand_ins = tree.unflatten(structure, [x._spec for x in leaves])
            try:
                with apart():
                    self.plans[form] = Plan(Traced(self._as_tensors, (_KEY, stand_ins), {}))
            except Exception:
                self.plans[form] = None  # If it is a mistake, the eager call will raise it.
        return self.plans[form]

    def _as_tensors(self, key: Tensor, element: Any) -> Any:
        result = self(key, element)
        if any(map(is_opaque, flatten(result)[0])):
            raise TracingError("Only tensors can be the results of compiled code.")
        return map_leaves(ops.convert_to_tensor, result)

    def _check_arguments(self, count: int) -> None:
        try:
            inspect.signature(self.function).bind(*range(count))
        except ValueError:  # A built-in function may have no signature.
            pass
        except TypeError as error:
            raise TypeError(
                f"Each element gives the function {count} argument{'s' * (count != 1)}, one for "
                f"each part of a tuple, but it cannot take that: {error}."
            ) from None


def element_keys(entropy: Sequence[int], first: int, count: int) -> np.ndarray:
    """Return the keys of `count` elements of one pass, from number `first` on."""
    keys = np.empty((count, 2), "uint32")
    keys[:, 0] = hash(tuple(entropy)) % 2**32  # Hashes of integers are the same in every process.
    keys[:, 1] = np.arange(first, first + count)
    return keys


def _keys_from(key: Tensor) -> Callable[[Any], Tensor]:
    trace, draws = context.current.trace, itertools.count()

    def next_key(generator: Any) -> Tensor:
        if context.current.trace is not trace:  # That code will run again, with other elements.
            with context.using(keys=None):
                return generator.next()
        offset = np.array([next(draws) * 0x9E3779B9 % 2**32, 0], "uint32")
        return generator.state.value * np.array([1, 0], "uint32") + key + offset

    return next_key


def _outcomes_of(jobs: Sequence[Callable[[], Block]], threads: int) -> list[Outcome]:
    if min(threads, len(jobs)) <= 1:
        return [_outcome_of(job) for job in jobs]
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(threads, "highlevel-map")  # Its threads end with this block.
    try:
        return list(pool.map(_outcome_of, jobs))
    finally:
        pool.shutdown(cancel_futures=True)


def _outcome_of(job: Callable[[], Block]) -> Outcome:
    try:
        with apart():
            return job()
    except StopIteration as error:  # It would pass for the end of the data.
        return RuntimeError(f"A dataset's function raised {error!r}.")
    except Exception as error:
        return error
