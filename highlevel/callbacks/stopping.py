"""Callbacks that end training before its last epoch."""

from typing import Any

import numpy as np

from highlevel.callbacks.callback import Callback, Logs
from highlevel.callbacks.monitor import MonitorCallback
from highlevel.optimizers.hyperparameters import number, optional


class EarlyStopping(MonitorCallback):
    """Stop training when a logged value has stopped getting better.

    Args:
        monitor: The name of the value, as it is in the history.
        min_delta: By how much it must beat its best so far, to count as better.
        patience: Stop after this many epochs in a row without that.
        verbose: If 1, say when training is stopped.
        mode: Whether the best is the `"min"` or the `"max"`. `"auto"` tells from the metric.
        baseline: Until the value beats this, even a better epoch uses up patience.
        restore_best_weights: Whether training ends with the weights of the best epoch.
        start_from_epoch: How many epochs to let pass before watching.

    >>> model = highlevel.Sequential([layers.Dense(1)])
    >>> model.compile(highlevel.optimizers.SGD(0.0), "mse")
    >>> stop = highlevel.callbacks.EarlyStopping("loss", patience=2)
    >>> model.fit(np.ones((1, 1)), np.ones(1), epochs=50, verbose=0, callbacks=[stop]).epoch
    [0, 1, 2]
    """

    _state = ("best", "wait", "stopped_epoch", "best_epoch", "best_weights")

    def __init__(
        self,
        monitor: str = "val_loss",
        min_delta: float = 0,
        patience: int = 0,
        verbose: int = 0,
        mode: str = "auto",
        baseline: float | None = None,
        restore_best_weights: bool = False,
        start_from_epoch: int = 0,
    ) -> None:
        super().__init__(monitor, mode, min_delta)
        self.patience, self.verbose = number("patience", patience, 0), verbose
        self.baseline = optional("baseline", baseline)
        self.restore_best_weights = restore_best_weights
        self.start_from_epoch = number("start_from_epoch", start_from_epoch, 0)
        self._reset()

    def _reset(self) -> None:
        self.wait = self.stopped_epoch = self.best_epoch = 0
        self.best = None
        self.best_weights: Any = None

    def on_train_begin(self, logs: Logs | None = None) -> None:
        self._reset()

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        value = self._current(logs)
        if value is None or epoch < self.start_from_epoch:
            return
        is_best = self._improves(value)
        if is_best or (self.restore_best_weights and self.best_weights is None):
            self.best_epoch = epoch
            self.best_weights = self.model.get_weights() if self.restore_best_weights else None
        self.wait = 0 if is_best and self._is_better(value, self.baseline) else self.wait + 1
        if not is_best and self.wait >= self.patience and epoch > 0:
            self.stopped_epoch, self.model.stop_training = epoch, True

    def on_train_end(self, logs: Logs | None = None) -> None:
        if self.stopped_epoch and self.verbose:
            print(f"Epoch {self.stopped_epoch + 1}: early stopping")
        if self.best_weights is not None:
            if self.verbose:
                print(f"Restoring the weights of epoch {self.best_epoch + 1}, the best.")
            self.model.set_weights(self.best_weights)


class TerminateOnNaN(Callback):
    """Stop training at the first batch whose loss is NaN or infinite.

    With `raise_error`, raise a `RuntimeError` there, so that no other callback ends the epoch.
    """

    def __init__(self, raise_error: bool = False) -> None:
        self.raise_error = raise_error

    def on_batch_end(self, batch: int, logs: Logs | None = None) -> None:
        loss = (logs or {}).get("loss")
        if loss is None or np.isfinite(loss).all():
            return
        message = f"Batch {batch}: the loss is {loss}, so training stops."
        if self.raise_error:
            raise RuntimeError(message)
        print(message)
        self.model.stop_training = True
