"""Making a function see its outer names as they are now, even if it is called later.

TensorFlow traces a dataset's function at once, so a loop such as
`for layer in layers: data = data.map(lambda x: layer(x))` uses each layer. Python alone would use
the last one every time.
"""

import builtins
import dis
import functools
import types
from collections.abc import Callable, Iterator
from typing import Any


def frozen(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return a copy of `function` with its own copies of the outer names that it reads.

    One that assigns to them, or needs one that does not exist yet, is returned as it is.
    """
    if not isinstance(function, types.FunctionType):
        return function
    names = _globals_read(function.__code__)
    outer = function.__globals__
    if names is None or not all(name in outer or name in vars(builtins) for name in names):
        return function
    try:
        cells = tuple(types.CellType(cell.cell_contents) for cell in function.__closure__ or ())
    except ValueError:
        return function
    kept = {
        name: value for name, value in outer.copy().items() if name in names or name[:2] == "__"
    }
    copy = types.FunctionType(function.__code__, kept, None, function.__defaults__, cells)
    copy.__kwdefaults__ = function.__kwdefaults__
    vars(copy).update(vars(function))
    return copy


@functools.lru_cache(maxsize=256)
def _globals_read(code: types.CodeType) -> frozenset[str] | None:
    """Return None if the code assigns to an outer name."""
    names = set()
    for step in _instructions(code):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            names.add(step.argval)
        elif step.opname == "STORE_GLOBAL" or (
            step.opname == "STORE_DEREF" and step.argval in code.co_freevars
        ):
            return None
    return frozenset(names)


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from _instructions(inner)
