"""The sequences of draws of the ops that have seeds of their own."""

import operator
import random as python_random
import weakref
from typing import Any

from highlevel import deferred
from lowlevel import context, random
from lowlevel.random import SeedGenerator

_global_seed: int | None = None
_eager: dict[tuple[str, int], SeedGenerator] = {}  # By the op's kind and seed.
_traced: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()  # Each state's start.


def source_for(kind: str, seed: Any) -> Any:
    """Return what `lowlevel.random` takes as the seed, for an op of `kind` with `seed`."""
    if seed is None or isinstance(seed, SeedGenerator) or getattr(seed, "shape", ()) == (2,):
        return seed
    key = kind, operator.index(seed)
    if key in _eager and not context.current.trace:
        return _eager[key]
    start = python_random.Random(f"{_global_seed} {key[1]}").getrandbits(32)
    generator = SeedGenerator(start)
    if context.current.trace:  # Each op of a graph counts its own runs.
        _traced[generator.state] = start
    else:
        _eager[key] = generator
    return generator


def set_seed(seed: int | None) -> None:
    """Restart all sequences of draws, from `seed`."""
    global _global_seed
    _global_seed = seed if seed is None else operator.index(seed)
    if deferred.is_building():
        deferred.current_graph().seed = seed
    _eager.clear()
    with context.escape():
        random.set_seed(python_random.SystemRandom().getrandbits(32) if seed is None else seed)
        for state, start in list(_traced.items()):
            state.assign([start, 0])
