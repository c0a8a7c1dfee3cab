"""The arguments of one call of a layer, matched to the parameters of its `call`."""

import inspect
from collections.abc import Callable
from typing import Any

from highlevel.symbolic import KerasTensor, shapes_of
from highlevel.text import RaggedTensor
from lowlevel import tree
from lowlevel.operators import Operators


class Signature:
    """The parameters of a `call`, looked up once, because `inspect` is slow."""

    def __init__(self, function: Callable[..., Any]) -> None:
        parameters = inspect.signature(function).parameters.values()
        named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        self.names = [p.name for p in named]
        self.positional = [p.name for p in named if p.kind is not p.KEYWORD_ONLY]
        self.defaults = {p.name: p.default for p in named if p.default is not p.empty}


class Arguments:
    """Positional and keyword arguments, which can be read and set by name either way."""

    def __init__(
        self, signature: Signature, args: Any, kwargs: Any, convert: Callable[[Any], Any]
    ) -> None:
        self.signature, self.is_symbolic = signature, False
        self.args = [self._converted(value, convert) for value in args]
        self.kwargs = {name: self._converted(value, convert) for name, value in kwargs.items()}

    def _converted(self, value: Any, convert: Callable[[Any], Any]) -> Any:
        if isinstance(value, list | tuple | dict | RaggedTensor):
            leaves, structure = tree.flatten(value)
            return tree.unflatten(structure, [self._converted(x, convert) for x in leaves])
        if isinstance(value, KerasTensor):
            self.is_symbolic = True
            return value
        if hasattr(value, "__array__"):
            return convert(value)
        return convert(value.toarray()) if hasattr(value, "toarray") else value  # From SciPy.

    def named(self) -> dict[str, Any]:
        """Return the arguments that were given to a named parameter, in the parameters' order."""
        given = dict(zip(self.signature.positional, self.args), **self.kwargs)
        return {name: given[name] for name in self.signature.names if name in given}

    def get(self, name: str) -> Any:
        if name in self.signature.positional[: len(self.args)]:
            return self.args[self.signature.positional.index(name)]
        return self.kwargs.get(name)

    def offer(self, name: str, value: Any) -> None:
        """Pass `value` as `name` if `call` has such a parameter, and otherwise leave it out."""
        if name in self.signature.positional[: len(self.args)]:
            self.args[self.signature.positional.index(name)] = value
        elif name in self.signature.names:
            self.kwargs[name] = value
        else:
            self.kwargs.pop(name, None)

    @property
    def first(self) -> Any:
        """The main input."""
        return self.args[0] if self.args else next(iter(self.named().values()), None)

    def tensors(self) -> dict[str, Any]:
        """Return the named arguments that hold tensors, masks aside."""
        return {
            name: value
            for name, value in self.named().items()
            if name != "mask"
            and not name.endswith("_mask")
            and any(isinstance(x, Operators) for x in tree.leaves(value))
        }

    def shapes(self) -> dict[str, Any]:
        """Return `{"inputs_shape": ...}` and so on, for each argument that holds tensors."""
        tensors = self.tensors() or ({"input": self.first} if self.args else {})
        return {f"{name}_shape": shapes_of(value) for name, value in tensors.items()}


def call_with_shapes(method: Callable[..., Any], shapes: dict[str, Any]) -> Any:
    """Call `build` or `compute_output_shape` with the shapes that its parameters ask for.

    A lone parameter gets the first shape, whatever its name, and a config's lone `input_shape` goes
    to the first parameter. Otherwise, `query_shape` gets the shape of the argument `query`.
    """
    signature = Signature(method)
    is_lone = len(signature.names) == 1 or (signature.names and list(shapes) == ["input_shape"])
    if is_lone and signature.names[0] not in shapes:
        return method(next(iter(shapes.values()), None))
    if not signature.names and inspect.signature(method).parameters:  # Only `*args`.
        return method(*list(shapes.values())[:1])
    wanted = {name: shapes[name] for name in signature.names if name in shapes}
    for name in signature.names:
        if name not in wanted and name not in signature.defaults:
            if not name.endswith("_shape") or not wanted:
                raise ValueError(
                    f"`{method.__qualname__}` has several parameters, so each must be named after "
                    f"an argument of `call`, as in {', '.join(shapes)}. `{name}` is not."
                )
            wanted[name] = None
    return method(**wanted)
