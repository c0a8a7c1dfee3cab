"""Pairing the saved state of an optimizer from Keras 1 or 2 with the variables of today's.

Until 2.10, a file has every weight's first slot, then every weight's second, and so on. From 2.11
the order is today's. Neither has the learning rate, which is in the config.
"""

from typing import Any

from highlevel.optimizers import SGD, Adafactor, Adam, Ftrl, Nadam
from highlevel.saving.legacy.file import Saved
from highlevel.saving.legacy.weights import Origin, Pairs, Run, checked, converted
from highlevel.saving.weights import Mismatch

_Slot = tuple[str, int]  # Its name, and the `id` of the saved weight that it is for.


def pairs_of(
    optimizer: Any, saved: list[Saved], runs: list[Run], origin: Origin, before_2_11: bool
) -> Pairs:
    """Return a built optimizer's variables with their values. `runs` has the model's weights."""
    if origin.keras == 3:
        return _in_order(optimizer.variables, saved)
    if not optimizer._slots and type(optimizer) is not SGD:  # It is the user's own.
        variables = [x for x in optimizer.variables if x is not optimizer._learning_rate]
        return _in_order(variables, saved)
    counters, saved = [optimizer._iterations], list(saved)
    if isinstance(optimizer, Nadam) and before_2_11:
        counters.append(optimizer._product)
    # The earliest releases saved fewer of these.
    pairs = [(counter, saved.pop(0)) for counter in counters if saved and saved[0].shape == ()]
    trained = {run.variables[0]: run for run in reversed(runs)}
    runs = [
        r for r in runs if r.variables[0] in optimizer._weights and trained[r.variables[0]] is r
    ]
    slots = _identified(
        optimizer, saved, [x for run in runs for x in run.saved], origin, before_2_11
    )
    for name in dict.fromkeys(name for name, _ in slots):
        for run in runs:
            found = [slots[name, id(x)] for x in run.saved if (name, id(x)) in slots]
            variables = [x for x in run.variables if _is_saved(name, x.shape)]
            values = converted(run.owner, found, origin)
            pairs += [(optimizer._slots[name, x], y) for x, y in zip(variables, values)]
    return checked(pairs)


def _in_order(variables: list[Any], saved: list[Saved]) -> Pairs:
    if len(variables) != len(saved):
        raise Mismatch(f"It has {len(variables)} variables, but the file holds {len(saved)}.")
    return checked(list(zip(variables, saved)))


def _is_saved(name: str, shape: tuple[int, ...]) -> bool:
    return len(shape) > 1 or name not in ("rows", "columns")  # Those are `Adafactor`'s.


def _identified(
    optimizer: Any, saved: list[Saved], weights: list[Saved], origin: Origin, before_2_11: bool
) -> dict[_Slot, Saved]:
    groups = [("average",)] * optimizer.use_ema + optimizer._slot_groups()
    if before_2_11 and not isinstance(optimizer, Ftrl):
        groups = [(name,) for group in groups for name in group]
    # These saved one more slot for each weight, even when they had no use for it.
    spare = len(weights) if isinstance(optimizer, SGD | Adam) else 0
    by_name = sorted(weights, key=lambda weight: weight.name)  # As Keras did until 2.0.
    for order in [by_name, weights] if origin.keras == 1 else [weights, by_name]:
        slots = [(n, x) for group in groups for x in order for n in group if _is_saved(n, x.shape)]
        fits = all(x.shape == slot.shape for (_, x), slot in zip(slots, saved))
        if len(saved) - len(slots) in (0, spare) and (fits or isinstance(optimizer, Adafactor)):
            return {(name, id(x)): slot for (name, x), slot in zip(slots, saved)}
    raise Mismatch(f"The file's {len(saved)} slots do not fit the {len(weights)} trained weights.")
