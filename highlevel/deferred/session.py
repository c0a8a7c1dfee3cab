"""`Session`, which prunes a deferred graph to what is asked for, compiles that and runs it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any, NoReturn, Self

import numpy as np

import lowlevel
from highlevel.deferred.graph import Graph, current_graph, immediately, is_building, setting, state
from highlevel.deferred.tensors import Deferred, Operation, Run, ancestors, defer_declared
from highlevel.warn import warn_once
from lowlevel import Tensor, context, ops, shapes, storage, tree
from lowlevel.jit import CACHE_SIZE
from lowlevel.ops.conversion import Identity
from lowlevel.tracing import TracingError


class FailedPreconditionError(RuntimeError):
    """Something was used before it was ready, such as a variable that has no value yet."""


class _Plan:
    """The operations that some fetches need, given that some tensors are fed."""

    def __init__(self, fetches: Sequence[Any], fed: Sequence[Deferred]) -> None:
        self.fetches, self.fed = fetches, list(fed)
        needed = ancestors(fetches, set(fed))
        self.on_host = [op for op in needed if op._is_on_host]
        self.fed += [y for op in self.on_host for y in op.outputs]
        self.operations = [op for op in needed if op._function and not op._is_on_host]
        self.variables = [op.outputs[0] for op in needed if not op._function]
        self.watched = {x for op in self.operations for x in op._differentiates}
        # A variable needs a value beforehand, unless its first use here is to be given one.
        self.initialized: set[Deferred] = set()
        used: set[Deferred] = set()
        for op in self.operations:
            self.initialized.update(set(op._initializes) - used)
            used.update(set(op.inputs) - self.initialized)
        self.read = set(self.variables) - self.initialized
        # Making first values happens once, which is not worth compiling.
        is_start = self.initialized and not any(
            op.outputs for op in self.operations if op._initializes
        )
        self.function: Any = self.compute if is_start else lowlevel.jit(self.compute)
        self.constant_types = {"bool"}  # A flag such as `is_training` decides what is traced.

    def compute(self, fed: Sequence[Any]) -> list[Any]:
        run: Any = Run({x: x._example for x in self.variables})
        run.tape = lowlevel.GradientTape(persistent=True, watch_accessed_variables=False)

        def note(x: Deferred, value: Any) -> None:
            if x in self.watched:
                value = value if isinstance(value, lowlevel.Variable) else Identity()(value._read())
                run.tape.watch(value)
            run.values[x] = value

        with run.tape if self.watched else nullcontext():
            for x in self.variables:
                note(x, x._example)
            for x, value in zip(self.fed, fed):
                note(x, ops.convert_to_tensor(value, x.dtype))
            for op in self.operations:
                results = filter(ops.is_tensor, _naming_errors(run, op))
                for y, value in zip(op.outputs, results, strict=True):
                    note(y, run.values.get(y, value))
        return [run.values[y]._read() if isinstance(y, Deferred) else None for y in self.fetches]

    def run(self, arrays: list[np.ndarray]) -> list[Any]:
        while True:
            is_constant = lambda x: not x.ndim and x.dtype.name in self.constant_types
            try:
                return self.function(
                    [x.item() if is_constant(x) else Tensor._wrap(x) for x in arrays]
                )
            except TracingError as error:  # A trace that fails has assigned nothing.
                if "int32" not in self.constant_types:  # A fed number may be a size.
                    self.constant_types |= {"int32", "int64"}
                elif self.function == self.compute:
                    raise
                else:
                    self.function = self.compute
                    warn_once(f"This run cannot be compiled, so it goes op by op.\n{error}")


def _naming_errors(run: Run, op: Operation) -> list[Any]:
    try:
        with context.scope(op.name):
            return run.call(op)[0]
    except Exception as error:
        error.add_note(f"In '{op.name}', which was made at {op._place.file}:{op._place.line}.")
        raise


class Session:
    """Runs parts of a graph, and holds the values of its variables.

    In a `with` block, `eval` and `run` of the graph's tensors and operations use this session.
    """

    def __init__(self, *, graph: Graph | None = None) -> None:
        self.graph = graph or current_graph()
        self._values: dict[Any, Any] = {}  # The variables' arrays, while another session has them.
        self._initialized: set[Deferred] = set()
        self._iterators: dict[Any, Any] = {}  # Where each of the graph's has got to.
        self._is_new, self._is_closed = True, False
        self._blocks = ExitStack()

    def run(self, fetches: Any, feed_dict: Any = None) -> Any:
        """Return the values of `fetches`, nested as they are. An operation gives None.

        Only what they depend on runs, and each operation once. `feed_dict` has a value for each
        placeholder that they need, and may replace any other tensor too.
        """
        leaves, structure = tree.flatten(fetches, keeps_order=True)
        elements = tuple(map(self.graph.as_graph_element, leaves))
        feeds = dict(_feeds(self.graph, feed_dict or {}))
        with self._turn():
            return tree.unflatten(structure, self._run(elements, feeds))

    def _peek(self, variables: Collection[Deferred]) -> list[np.ndarray]:
        """Return the variables' values without copying them."""
        with self._turn():
            self._require(variables)
            return [variable._example._host() for variable in variables]

    def _load(self, values: Mapping[Any, Any]) -> None:
        with self._turn():
            for variable, array in values.items():
                variable._example.assign(array)
            self._initialized.update(values)

    def _require(self, variables: Collection[Deferred]) -> None:
        if missing := sorted(x.op.name for x in variables if x not in self._initialized):
            raise FailedPreconditionError(
                f"Variable {missing[0]} has no value in this session yet. Run "
                "`global_variables_initializer()`, or restore a checkpoint, first."
            )

    def _run(self, fetches: tuple[Any, ...], feeds: dict[Deferred, np.ndarray]) -> list[Any]:
        plans, key = self.graph._plans, (fetches, tuple(feeds))
        plan = plans[key] = plans.pop(key, None) or _Plan(*key)
        if len(plans) > CACHE_SIZE:
            del plans[next(iter(plans))]
        self._require(plan.read)
        feeds = dict(feeds)
        for op in plan.on_host:
            unfed = tuple(x for x in op.inputs if x not in feeds)
            values = feeds | dict(zip(unfed, self._run(unfed, feeds) if unfed else []))
            with setting(state, session=self):
                results = Run(values).call(op)[0]
            for y, result in zip(op.outputs, results):
                feeds.setdefault(y, storage.from_host(np.asarray(result), y.dtype))
        results = plan.run([feeds[x] for x in plan.fed])
        self._initialized |= plan.initialized
        return [None if y is None else y.numpy() for y in results]

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Compiled programs belong to the graph, so sessions take turns to fill its variables."""
        if self._is_closed:
            raise RuntimeError("This session is closed. Use it inside its `with` block.")
        graph = self.graph
        with graph._lock, immediately(), context.escape():
            if (other := graph._session) is not self:
                if other is not None and not other._is_closed:
                    other._values = {
                        variable: variable._cell.array for variable in graph._variables
                    }
                for variable, array in self._values.items():
                    variable._cell.array = array
                graph._session, self._values = self, {}
            if self._is_new and graph.seed is not None:
                lowlevel.random.set_seed(graph.seed)
            self._is_new = False
            yield

    @contextmanager
    def as_default(self) -> Iterator[Self]:
        """Make this the session of `eval` and `run` in a `with` block, without closing it after."""
        with setting(state, session=self):
            yield self

    def close(self) -> None:
        """End the session. Its variables' values are lost."""
        self._is_closed, self._values, self._iterators = True, {}, {}

    def __enter__(self) -> Self:
        self._blocks.enter_context(self.graph.as_default())
        return self._blocks.enter_context(self.as_default())

    def __exit__(self, *exception: object) -> None:
        self._blocks.close()
        self.close()


def _feeds(graph: Graph, feed_dict: Any) -> Iterator[tuple[Deferred, np.ndarray]]:
    for key, value in feed_dict.items():
        if isinstance(key, tuple):
            yield from _feeds(graph, dict(zip(key, value, strict=True)))
            continue
        x = graph.as_graph_element(key)
        if not isinstance(x, Deferred) or isinstance(value, Deferred):
            raise TypeError(
                f"A feed gives a tensor numbers, text or an array, but {x} got {value!r:.80}."
            )
        array = storage.from_host(value, x.dtype)
        if not x._is_guess and not shapes.agree(array.shape, x._spec.shape):
            raise ValueError(
                f"Cannot feed a value of shape {array.shape} for '{x.name}', which has shape "
                f"{tuple(x.shape)}."
            )
        yield x, array


def placeholder(dtype: Any, shape: Any = None, name: str | None = None) -> Deferred:
    """Return a tensor whose value each run has to be fed. None in `shape` allows any size."""
    if not is_building():
        raise RuntimeError(
            "A placeholder is part of a graph. Call `disable_eager_execution()` first, or make it "
            "inside `with Graph().as_default():`."
        )

    def missing() -> NoReturn:
        raise ValueError(f"You must feed a value for placeholder {x}, with `feed_dict`.")

    sizes = None if shape is None else shapes.one_or_many(shape)
    with current_graph().control_dependencies(None):
        (x,) = defer_declared(missing, (), [(sizes, dtype)], name or "Placeholder", True).outputs
    x.op.type = "Placeholder"
    return x
