"""Running a user's function on elements: compiled over a whole block, or eagerly on each."""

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
        self.traces: dict[Any, Traced | None] = {}  # By the elements' spec.
        self.compiled: dict[Traced, Any] = {}

    def __call__(self, key: Tensor, element: Any) -> Any:
        with _drawing(_keys_from(key)):
            result = self.function(*element) if type(element) is tuple else self.function(element)
        return tuple(result) if isinstance(result, list) else result

    def result_spec(self, spec: Any) -> Any:
        """Return the spec of the results, or None if only running the function can tell."""
        traced = self._trace(spec)
        if traced is None:
            self._check_arguments(len(spec) if type(spec) is tuple else 1)
            return None
        return tree.unflatten(traced.structure, [TensorSpec(*x) for x in traced.results])

    def is_native(self, spec: Any) -> bool:
        """Whether elements of this spec will need no Python."""
        traced = None if spec is None else self._trace(spec)
        return traced is not None and _compiles(traced)

    def run(self, blocks: Sequence[Block], keys: np.ndarray, threads: int) -> list[Outcome]:
        """Return the results for all elements of `blocks`, in order."""
        jobs: list[Callable[[], Block]] = []
        outcomes: list[Outcome] = []
        for block in blocks:
            own, keys = keys[: block.size], keys[block.size :]
            traced = self._trace_for(block)
            if traced and traced.written:
                threads = 1  # It assigns variables, so the order matters.
            if traced and _compiles(traced) and (result := self._run_compiled(traced, block, own)):
                outcomes += [*_outcomes_of(jobs, threads), result]
                jobs = []
            else:
                jobs += [self._job(traced, block, i, own[i]) for i in range(block.size)]
        return outcomes + _outcomes_of(jobs, threads)

    def _run_compiled(self, traced: Traced, block: Block, keys: np.ndarray) -> Block | None:
        if traced not in self.compiled:
            self.compiled[traced] = lowlevel.jit(lambda *inputs: _replay(traced, inputs))
        columns = [np.require(x, requirements="CA") for x in block.columns]
        try:
            return Block(
                traced.structure, self.compiled[traced]._repeat(keys, *columns), block.size
            )
        except Exception:
            return None  # Running them one by one shows which element is at fault.

    def _job(
        self, traced: Traced | None, block: Block, index: int, key: Any
    ) -> Callable[[], Block]:
        if traced is None or traced.written or not _has_fixed_shapes(traced):
            return lambda: Block.of(self(Tensor._wrap(key), block.element(index)))

        def run_graph() -> Block:
            values = [variable.value._array for variable in traced.variables]
            results = traced.graph._run([key, *[x[index, ...] for x in block.columns], *values])
            return Block(traced.structure, [x[None] for x in results], 1)

        return run_graph

    def _trace_for(self, block: Block) -> Traced | None:
        if any(map(holds_objects, block.columns)):
            return None
        if block.form not in self.traces and len(self.traces) > MAX_SHAPES:
            return None
        return self.traces.get(block.form) or self._trace(spec_of(block))

    def _trace(self, spec: Any) -> Traced | None:
        leaves, structure = flatten(spec)
        if not all(isinstance(x, TensorSpec) and x.shape is not None for x in leaves):
            return None
        form = (structure, *[(x._spec.shape, dtypes.to_numpy(x.dtype)) for x in leaves])
        if form not in self.traces:
            stand_ins = tree.unflatten(structure, [x._spec for x in leaves])
            try:
                with apart():
                    self.traces[form] = Traced(self._as_tensors, (_KEY, stand_ins), {})
            except Exception:
                self.traces[form] = None  # If it is a mistake, the eager call will raise it.
        return self.traces[form]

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


def _drawing(keys: Any) -> Any:
    vars(context.current).setdefault("keys", None)
    return context.using(keys=keys)


def _keys_from(key: Tensor) -> Callable[[Any], Tensor]:
    trace, draws = context.current.trace, itertools.count()

    def next_key(generator: Any) -> Tensor:
        if context.current.trace is not trace:  # That code will run again, with other elements.
            with _drawing(None):
                return generator.next()
        offset = np.array([next(draws) * 0x9E3779B9 % 2**32, 0], "uint32")
        return generator.state.value * np.array([1, 0], "uint32") + key + offset

    return next_key


def _replay(traced: Traced, inputs: Sequence[Tensor]) -> list[Tensor]:
    return traced.graph._replay([*inputs, *[variable.value for variable in traced.variables]])


def _tensors_of(traced: Traced) -> list[Tensor]:
    return [*traced.graph.inputs, *[x for node in traced.graph.nodes for x in node.outputs]]


def _has_fixed_shapes(traced: Traced) -> bool:
    if not hasattr(traced, "has_fixed_shapes"):
        fixed = all(shapes.known(*x._spec.shape) for x in _tensors_of(traced))
        vars(traced)["has_fixed_shapes"] = fixed
    return vars(traced)["has_fixed_shapes"]


def _compiles(traced: Traced) -> bool:
    """Python in the middle would undo the gain, and its effects could not be run again."""
    calls_python = any(node.primitive.sizes_by_values for node in traced.graph.nodes)
    has_text = any(x.dtype == "string" for x in _tensors_of(traced))
    return not (calls_python or has_text or traced.written)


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
