"""`tf.Variable`, `tf.Module`, and the initializers at the top level."""

import functools
from collections.abc import Callable
from typing import Any, Self

import lowlevel
from highlevel import deferred, initializers
from highlevel.compat.tf import _function, _runtime, random
from highlevel.compat.tf._creation import constant
from highlevel.compat.tf._tensors import TensorShape, with_methods
from highlevel.deferred.tensors import once
from highlevel.deferred.variables import GraphVariable
from highlevel.serialization import snake_case
from lowlevel import IndexedSlices, Tensor, context, ops, tree
from lowlevel.ops.creation import Iota


class Variable(lowlevel.Variable):
    """A tensor that can be assigned to. Tapes watch it, and layers and modules find it.

    Args:
        initial_value: The first value, or a function that returns it. It fixes the shape.
        trainable: Whether tapes watch it without being asked. By default, they do.
        name: What listings and errors call it.
        dtype: The type of the elements. By default, that of `initial_value`.
        constraint: A function that optimizers apply to it after each update.
        shape: The shape that `initial_value` must have.

    `validate_shape` must be true. The other arguments concern devices, and there is only one.

    >>> from highlevel.compat import tf
    >>> v = tf.Variable([1, 2])
    >>> v[0].assign(5).numpy()
    array([5, 2], dtype=int32)
    """

    regularizer = None

    def __new__(
        cls, initial_value: Any = None, trainable: Any = None, *args: Any, **kwargs: Any
    ) -> Any:
        if initial_value is None or not (deferred.is_building() or deferred.graph.state.run):
            return super().__new__(cls)
        settings = {key: kwargs.pop(key, None) for key in ("name", "dtype")}
        if args or kwargs:
            raise TypeError("In a graph, `tf.Variable` takes `trainable`, `name` and `dtype` only.")
        return once(lambda: GraphVariable(initial_value, trainable, **settings))

    def __init__(
        self,
        initial_value: Any = None,
        trainable: bool | None = None,
        validate_shape: bool = True,
        caching_device: Any = None,
        name: str | None = None,
        *,
        dtype: Any = None,
        constraint: Callable[..., Any] | None = None,
        synchronization: Any = None,
        aggregation: Any = None,
        shape: Any = None,
    ) -> None:
        if initial_value is None:
            raise ValueError("A `tf.Variable` needs an `initial_value`.")
        if not validate_shape or not (shape is None or TensorShape(shape).is_fully_defined()):
            raise NotImplementedError(
                "A variable keeps the shape of its first value, so `shape` cannot be left open, "
                "nor `validate_shape` be false."
            )
        self.path = "/".join(filter(None, [context.current.scope, name or "Variable"]))
        is_trained = trainable is None or bool(trainable)
        super().__init__(initial_value, dtype=dtype, trainable=is_trained, name=f"{self.path}:0")
        TensorShape(shape).assert_is_compatible_with(self.shape)
        self.constraint = constraint
        _function.state.variables_made += 1

    def read_value(self) -> Tensor:
        """Return the tensor that the variable holds now."""
        return self.value

    def scatter_update(self, sparse_delta: IndexedSlices) -> Self:
        """Replace the rows that `sparse_delta` names."""
        return self.assign_rows(sparse_delta.indices, sparse_delta.values)

    def scatter_add(self, sparse_delta: IndexedSlices) -> Self:
        """Add to the rows that `sparse_delta` names."""
        return self.scatter_nd_add(sparse_delta.indices[:, None], sparse_delta.values)

    def scatter_sub(self, sparse_delta: IndexedSlices) -> Self:
        """Subtract from the rows that `sparse_delta` names."""
        return self.scatter_nd_sub(sparse_delta.indices[:, None], sparse_delta.values)

    def scatter_nd_update(self, indices: Any, updates: Any) -> Self:
        """Put `updates[i]` at the position `indices[i]`."""
        return self.assign(ops.scatter_update(self, indices, updates))

    def scatter_nd_add(self, indices: Any, updates: Any) -> Self:
        """Add `updates[i]` at the position `indices[i]`."""
        return self.assign(ops.scatter_update(self, indices, updates, "add"))

    def scatter_nd_sub(self, indices: Any, updates: Any) -> Self:
        """Subtract `updates[i]` at the position `indices[i]`."""
        return self.scatter_nd_add(indices, -ops.cast(updates, self.dtype))

    def __getitem__(self, key: Any) -> Tensor:
        return with_methods(self.value[key], assign=lambda _, value: self._assign_part(key, value))

    def _assign_part(self, key: Any, value: Any) -> Self:
        places = ops.reshape(Iota(self._spec.size)(), self.shape)[key]
        values = ops.broadcast_to(ops.cast(value, self.dtype), places.shape)
        flat = ops.scatter_update(ops.ravel(self), places[..., None], values)
        return self.assign(ops.reshape(flat, self.shape))


class Module(lowlevel.Module):
    """A base class for things with variables, which it finds in its attributes.

    They are listed by the attributes' names, before those of any modules and layers inside it.
    """

    def __init__(self, name: str | None = None) -> None:
        if name is not None and not name.isidentifier():
            raise ValueError(f"A module's name must be a Python identifier, but got {name!r}.")
        self._name = name

    @property
    def name(self) -> str:
        """The name that it was given, or else that of its class."""
        return getattr(self, "_name", None) or snake_case(type(self).__name__)

    @property
    def name_scope(self) -> Any:
        """A `with` block in which the names of new variables begin with this module's."""
        return _runtime.name_scope(self.name)

    @classmethod
    def with_name_scope(cls, method: Callable[..., Any]) -> Callable[..., Any]:
        """Decorate a method so that it runs in `name_scope`."""

        @functools.wraps(method)
        def scoped(self: Module, *args: Any, **kwargs: Any) -> Any:
            with self.name_scope:
                return method(self, *args, **kwargs)

        return scoped

    @property
    def variables(self) -> Any:
        """Every variable of this module, and of the modules and layers inside it."""
        return tuple(x for x in self._members({}).values() if not isinstance(x, lowlevel.Module))

    @property
    def trainable_variables(self) -> Any:
        """The variables that training should change."""
        return tuple(super().trainable_variables)

    @property
    def non_trainable_variables(self) -> Any:
        """The other variables."""
        return tuple(super().non_trainable_variables)

    @property
    def submodules(self) -> Any:
        """Every module and layer inside this one."""
        found = self._members({}).values()
        return tuple(x for x in found if isinstance(x, lowlevel.Module) and x is not self)

    def _members(self, found: dict[int, Any]) -> dict[int, Any]:
        kinds = lowlevel.Variable | GraphVariable | lowlevel.Module
        held = tree.leaves({k: v for k, v in vars(self).items() if k != "_jitted_methods"})
        new = {id(x): x for x in held if isinstance(x, kinds) and id(x) not in found}
        found |= new
        for member in new.values():
            if isinstance(member, Module):
                member._members(found)
            elif isinstance(member, lowlevel.Module):
                found |= {id(x): x for x in member.variables}
        return found


class constant_initializer(initializers.Constant):
    """Starts from one number, or from as many as the shape has entries."""

    def __init__(self, value: Any = 0) -> None:
        super().__init__(value)

    def __call__(self, shape: Any, dtype: Any = None) -> Tensor:
        return constant(self.value, dtype, shape)


class random_normal_initializer(initializers.RandomNormal):
    """Draws from the bell curve, anew on each call, as `tf.random.normal` does."""

    def __call__(self, shape: Any, dtype: Any = None) -> Tensor:
        return random.normal(shape, self.mean, self.stddev, dtype or "float32", self.seed)


class random_uniform_initializer(initializers.RandomUniform):
    """Draws evenly from `minval` up to `maxval`, anew on each call, as `tf.random.uniform` does."""

    def __call__(self, shape: Any, dtype: Any = None) -> Tensor:
        return random.uniform(shape, self.minval, self.maxval, dtype or "float32", self.seed)


zeros_initializer, ones_initializer = initializers.Zeros, initializers.Ones
