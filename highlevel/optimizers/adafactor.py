"""Adafactor, from Shazeer and Stern (2018)."""

from typing import Any

from highlevel.optimizers import hyperparameters
from highlevel.optimizers.optimizer import Optimizer, Slots
from highlevel.serialization import builtin
from lowlevel import Tensor, Variable, ops

_AXIS_AVERAGED = {"rows": -1, "columns": -2}


@builtin("optimizer")
class Adafactor(Optimizer):
    """Like `RMSprop`, but estimate a matrix's mean squares from those of its rows and columns.

    Args:
        learning_rate: The size of a step, as a share of the weight's own size. From step `t` on it
            is at most `1 / sqrt(t)`. `Optimizer` describes it and the further arguments.
        beta_2_decay: The newest gradient's share of the means is `t ** beta_2_decay`.
        epsilon_1: Added to each square, so that nothing is divided by zero.
        epsilon_2: The least size that a weight counts as having, so that zeros can grow.
        clip_threshold: The greatest root mean square of a step, before the rate is applied.
        relative_step: Kept for configs. As in Keras, steps are relative with either value.
    """

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta_2_decay: float = -0.8,
        epsilon_1: float = 1e-30,
        epsilon_2: float = 1e-3,
        clip_threshold: float = 1.0,
        relative_step: bool = True,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, *args, **kwargs)
        self.beta_2_decay = hyperparameters.number("beta_2_decay", beta_2_decay, high=0)
        self.epsilon_1 = hyperparameters.number("epsilon_1", epsilon_1, 0)
        self.epsilon_2 = hyperparameters.number("epsilon_2", epsilon_2, 0)
        self.clip_threshold = hyperparameters.positive("clip_threshold", clip_threshold)
        self.relative_step = relative_step

    def _slot_groups(self) -> list[tuple[str, ...]]:
        return [("rows", "columns", "velocity")]

    def _new_slot(self, name: str, weight: Variable) -> Variable:
        if name not in _AXIS_AVERAGED:
            return super()._new_slot(name, weight)
        if weight.ndim < 2:  # It is never used, but it has a place in Keras's files.
            return self.add_variable((), dtype="int32", name=f"{weight.name}_{name}")
        shape = list(weight.shape)
        del shape[_AXIS_AVERAGED[name]]
        return self.add_variable(shape, dtype=weight.dtype, name=f"{weight.name}_{name}")

    def _unlisted_when_wrapped(self) -> list[Any]:
        return [x for (name, w), x in self._slots.items() if name in _AXIS_AVERAGED and w.ndim < 2]

    def _update(self, weight: Tensor, grad: Tensor, slots: Slots, rate: Tensor) -> Tensor:
        count = self._count(weight.dtype)
        square, kept = grad * grad + self.epsilon_1, 1 - count**self.beta_2_decay
        blend = lambda name, new: kept * slots[name] + (1 - kept) * new
        if weight.ndim < 2:
            slots["velocity"] = blend("velocity", square)
        else:
            for name, axis in _AXIS_AVERAGED.items():
                slots[name] = blend(name, ops.mean(square, axis))
            shares = slots["rows"] / ops.mean(slots["rows"], -1, keepdims=True)
            slots["velocity"] = ops.expand_dims(shares, -1) * ops.expand_dims(slots["columns"], -2)
        step = grad / ops.sqrt(slots["velocity"])
        step = step / ops.maximum(1, _size(step) / self.clip_threshold)
        rate = ops.minimum(rate, ops.rsqrt(count)) * ops.maximum(self.epsilon_2, _size(weight))
        return weight - rate * step


def _size(x: Tensor) -> Tensor:
    return ops.sqrt(ops.mean(x * x))
