"""Callbacks that change the learning rate between epochs. Nothing is compiled again for that."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from highlevel.callbacks.callback import Callback, Logs
from highlevel.callbacks.monitor import MonitorCallback
from highlevel.optimizers.hyperparameters import number


def _log_rate(model: Any, logs: Logs | None) -> float:
    rate = float(model.optimizer.learning_rate)
    if logs is not None:
        logs["learning_rate"] = rate
    return rate


class LearningRateScheduler(Callback):
    """Before each epoch, set the learning rate to `schedule(epoch, learning_rate)`.

    Epochs count from 0, and `schedule` may also take the epoch alone. The rate is logged as
    `"learning_rate"`, and printed if `verbose` is 1.

    >>> model = highlevel.Sequential([layers.Dense(1)])
    >>> model.compile(highlevel.optimizers.SGD(1.0), "mse")
    >>> halve = highlevel.callbacks.LearningRateScheduler(lambda epoch, rate: rate / 2)
    >>> record = model.fit(np.ones((1, 1)), np.ones(1), epochs=3, verbose=0, callbacks=[halve])
    >>> record.history["learning_rate"]
    [0.5, 0.25, 0.125]
    """

    def __init__(self, schedule: Callable[..., Any], verbose: int = 0) -> None:
        if not callable(schedule):
            raise TypeError(f"`schedule` must be a function of the epoch, but got {schedule!r}.")
        self.schedule, self.verbose = schedule, verbose

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        arguments = [epoch, float(self.model.optimizer.learning_rate)]
        try:
            inspect.signature(self.schedule).bind(*arguments)
        except TypeError:
            arguments.pop()
        rate = self.schedule(*arguments)
        if np.ndim(rate) != 0 or np.asarray(rate).dtype.kind not in "fiu":
            raise ValueError(f"`schedule` must return a float, but returned {rate!r}.")
        self.model.optimizer.learning_rate = float(rate)
        if self.verbose:
            print(f"Epoch {epoch + 1}: setting the learning rate to {float(rate):.4g}.")

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        _log_rate(self.model, logs)


class ReduceLROnPlateau(MonitorCallback):
    """Lower the learning rate when a logged value has stopped getting better.

    Args:
        monitor: The name of the value, as it is in the history.
        factor: What the rate is multiplied by. It is less than 1.
        patience: Lower it after this many epochs in a row that were not better.
        verbose: If 1, say when it is lowered.
        mode: Whether the best is the `"min"` or the `"max"`. `"auto"` tells from the metric.
        min_delta: By how much the value must beat its best so far, to count as better.
        cooldown: How many epochs to wait afterwards, before patience begins to count again.
        min_lr: The rate is not lowered beyond this.
    """

    _state = ("best", "wait", "cooldown_counter")

    def __init__(
        self,
        monitor: str = "val_loss",
        factor: float = 0.1,
        patience: int = 10,
        verbose: int = 0,
        mode: str = "auto",
        min_delta: float = 1e-4,
        cooldown: int = 0,
        min_lr: float = 0.0,
    ) -> None:
        super().__init__(monitor, mode, min_delta)
        if number("factor", factor, 0) >= 1:
            raise ValueError(f"`factor` must be less than 1 to lower the rate, but got {factor}.")
        self.factor, self.min_lr, self.verbose = factor, number("min_lr", min_lr), verbose
        self.patience = number("patience", patience, 0)
        self.cooldown = number("cooldown", cooldown, 0)
        self.wait = self.cooldown_counter = 0

    def on_train_begin(self, logs: Logs | None = None) -> None:
        self.best, self.wait, self.cooldown_counter = None, 0, 0

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        rate, value = _log_rate(self.model, logs), self._current(logs)
        if value is None:
            return
        self.cooldown_counter = max(0, self.cooldown_counter - 1)
        is_stuck = not self._improves(value) and not self.cooldown_counter
        self.wait = self.wait + 1 if is_stuck else 0
        # The rate is kept in float32, where `min_lr` may have been rounded up.
        if is_stuck and self.wait >= self.patience and rate > float(np.float32(self.min_lr)):
            self.model.optimizer.learning_rate = rate = max(rate * self.factor, self.min_lr)
            self.wait, self.cooldown_counter = 0, self.cooldown
            if self.verbose:
                print(f"Epoch {epoch + 1}: lowering the learning rate to {rate:.4g}.")
