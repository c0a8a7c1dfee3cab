"""Variables that are found by name, so that two parts of a graph can share them."""

import dataclasses
import enum
import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from highlevel import initializers
from highlevel.deferred.graph import GraphKeys, current_graph, setting
from highlevel.deferred.tensors import Deferred, defer, once
from highlevel.deferred.variables import GraphVariable
from lowlevel import dtypes, shapes


class _Reuse(enum.Enum):
    AUTO_REUSE = 1


AUTO_REUSE = _Reuse.AUTO_REUSE  # Share a variable if it exists, and make it if not.


@dataclasses.dataclass(eq=False)
class VariableScope:
    """The beginning of the names that `get_variable` gives, and its defaults."""

    name: str = ""
    reuse: Any = False
    initializer: Any = None
    regularizer: Any = None
    dtype: Any = "float32"

    def reuse_variables(self) -> None:
        """From here to the scope's end, `get_variable` finds variables instead of making them."""
        self.reuse = True

    def trainable_variables(self) -> list[GraphVariable]:
        """Return the trainable variables in this scope."""
        return current_graph().get_collection(GraphKeys.TRAINABLE_VARIABLES, self.name + "/")

    def global_variables(self) -> list[GraphVariable]:
        """Return the global variables in this scope."""
        return current_graph().get_collection(GraphKeys.GLOBAL_VARIABLES, self.name + "/")

    def _inside(self, name: str) -> str:
        return f"{self.name}/{name}" if self.name else name


class _Scopes:
    """A graph's named variables, and the scopes that have been opened."""

    def __init__(self) -> None:
        self.current = self.root = VariableScope()
        self.variables: dict[str, GraphVariable] = {}
        self.opened: set[str] = set()


def _scopes() -> _Scopes:
    graph = current_graph()
    graph._scopes = graph._scopes or _Scopes()
    return graph._scopes


def get_variable_scope() -> VariableScope:
    """Return the innermost open scope."""
    return _scopes().current


@contextmanager
def variable_scope(
    name_or_scope: Any,
    default_name: str | None = None,
    *,
    initializer: Any = None,
    regularizer: Any = None,
    reuse: Any = None,
    dtype: Any = None,
) -> Iterator[VariableScope]:
    """Open a scope inside the current one, or open an earlier scope again.

    Without a name, it is `default_name` with the first number that is free. `reuse` is True to
    find variables, `AUTO_REUSE` to find or make them, and otherwise as in the scope around it.
    """
    scopes = _scopes()
    if isinstance(name_or_scope, VariableScope):
        scope = dataclasses.replace(name_or_scope)
    else:
        if name_or_scope is None and default_name is None:
            raise TypeError("`variable_scope` needs a name, a scope or a `default_name`.")
        numbered = (f"{default_name}_{n}" if n else str(default_name) for n in itertools.count())
        free = lambda: next(n for n in numbered if scopes.current._inside(n) not in scopes.opened)
        name = once(free) if name_or_scope is None else name_or_scope
        scope = dataclasses.replace(scopes.current, name=scopes.current._inside(name))
    given = {"initializer": initializer, "regularizer": regularizer, "dtype": dtype}
    vars(scope).update({key: value for key, value in given.items() if value is not None})
    scope.reuse = reuse or scope.reuse
    scopes.opened.add(scope.name)
    graph, last = current_graph(), scope.name.rpartition("/")[2]
    try:
        with setting(scopes, current=scope), graph.name_scope(last or graph._prefix):
            yield scope
    finally:
        if scope.name != scopes.current.name:  # Opening it again then numbers its parts alike.
            scopes.opened -= {name for name in scopes.opened if name.startswith(scope.name + "/")}


def get_variable(
    name: str,
    shape: Any = None,
    dtype: Any = None,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool | None = None,
    collections: Any = None,
) -> GraphVariable:
    """Make the variable `name` in the current scope, or find it if the scope reuses variables.

    `initializer` is a function of a shape and a type, or the first value itself. By default, floats
    are drawn as by `GlorotUniform`, and all else is zero.
    """
    scopes, scope = _scopes(), get_variable_scope()
    name = scope._inside(name)
    initializer = scope.initializer if initializer is None else initializer

    def make() -> GraphVariable:
        if name in scopes.variables:
            return _shared(scopes.variables[name], scope.reuse, shape, dtype)
        if scope.reuse is True:
            raise ValueError(
                f"Variable {name} does not exist, or was not made with `get_variable`. To make it "
                "here if need be, open the scope with `reuse=AUTO_REUSE`."
            )
        first = _first_value(name, initializer, shape, dtype or scope.dtype)
        graph = current_graph()
        with graph.name_scope(None):
            variable = GraphVariable(first, trainable, collections, name=name, dtype=dtype)
        penalize = regularizer or scope.regularizer
        if penalize and isinstance(
            penalty := defer(penalize, (variable,), {}, "Regularizer"), Deferred
        ):
            graph.add_to_collection(GraphKeys.REGULARIZATION_LOSSES, penalty)
        scopes.variables[name] = variable
        return variable

    return once(make)


def _shared(variable: GraphVariable, reuse: Any, shape: Any, dtype: Any) -> GraphVariable:
    name, place = variable.op.name, variable.op._place
    if not reuse:
        raise ValueError(
            f"Variable {name} already exists: it was first made at {place.file}:{place.line}. To "
            "share it, open the scope with `reuse=True` or `reuse=AUTO_REUSE`. To start again, as "
            "when a notebook's cell is run twice, call `reset_default_graph()` first."
        )
    wanted = variable.shape if shape is None else shapes.as_shape(shape)
    if wanted != variable.shape or dtypes.standardize(dtype or variable.dtype) != variable.dtype:
        raise ValueError(
            f"Variable {name} cannot be shared with shape {tuple(wanted)} and type "
            f"{dtype or variable.dtype}: it is {variable._spec}, of {place.file}:{place.line}."
        )
    return variable


def _first_value(name: str, initializer: Any, shape: Any, dtype: Any) -> Any:
    dtype = dtypes.standardize(dtype)
    if initializer is None:
        initializer = initializers.get("glorot_uniform" if dtypes.is_float(dtype) else "zeros")
    if not callable(initializer):
        if shape is not None:
            raise ValueError(f"Variable {name} starts from a constant, so leave out its `shape`.")
        return initializer
    if shape is None:
        if isinstance(initializer, type | initializers.Initializer):
            raise ValueError(f"Variable {name} is new, so it needs a `shape`.")
        return initializer
    draw = initializer() if isinstance(initializer, type) else initializer
    return lambda: defer(draw, (shapes.as_shape(shape),), {"dtype": dtype}, "Initializer")
