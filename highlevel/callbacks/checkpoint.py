"""Saving the model while it trains."""

import os
from typing import Any

import numpy as np

from highlevel.callbacks.callback import Logs
from highlevel.callbacks.monitor import MonitorCallback
from highlevel.optimizers.hyperparameters import optional


class ModelCheckpoint(MonitorCallback):
    """Save the model after each epoch, or only after those that set a new record.

    Args:
        filepath: Where to. It may mention the epoch, from 1, and any logged value, as in
            `"runs/{epoch:02d}-{val_loss:.3f}.keras"`. Folders are made as needed.
        monitor: The logged value that decides which model is the best.
        verbose: If 1, say what is saved.
        save_best_only: Whether to save only when `monitor` is better than ever before.
        save_weights_only: Whether to call `save_weights` instead of `save`. The name then ends in
            `.weights.h5` instead of `.keras`.
        mode: Whether the best is the `"min"` or the `"max"`. `"auto"` tells from the metric.
        save_freq: `"epoch"`, or a number of batches. `filepath` may then mention `{batch}`.
        initial_value_threshold: The value that the first best model has to beat.
    """

    _state = ("best", "_batches_seen")

    def __init__(
        self,
        filepath: str | os.PathLike[str],
        monitor: str = "val_loss",
        verbose: int = 0,
        save_best_only: bool = False,
        save_weights_only: bool = False,
        mode: str = "auto",
        save_freq: int | str = "epoch",
        initial_value_threshold: float | None = None,
    ) -> None:
        best = optional("initial_value_threshold", initial_value_threshold)
        super().__init__(monitor, mode, best=best)
        save_freq = int(save_freq) if isinstance(save_freq, np.integer) else save_freq
        self.filepath, self.verbose, self.save_freq = os.fspath(filepath), verbose, save_freq
        self.save_best_only, self.save_weights_only = save_best_only, save_weights_only
        if save_freq != "epoch" and not (isinstance(save_freq, int) and save_freq > 0):
            raise ValueError(f"`save_freq` is 'epoch' or a number of batches, not {save_freq!r}.")
        suffix = ".weights.h5" if save_weights_only else ".keras"
        if not self.filepath.endswith(suffix if save_weights_only else (suffix, ".h5", ".hdf5")):
            raise ValueError(
                f"With `save_weights_only={save_weights_only}`, `filepath` must end in `{suffix}`, "
                f"but got '{self.filepath}'."
            )
        self._epoch = self._batches_seen = 0

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        self._epoch = epoch

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        if self.save_freq == "epoch":
            self._save_if_due(logs or {}, epoch=epoch + 1)

    def on_train_batch_end(self, batch: int, logs: Logs | None = None) -> None:
        if isinstance(self.save_freq, int):
            self._batches_seen += 1
            if self._batches_seen % self.save_freq == 0:
                self._save_if_due(logs or {}, epoch=self._epoch + 1, batch=batch + 1)

    def _needs_every_batch(self, mode: str) -> bool:
        is_idle = self.save_freq == "epoch" and type(self) is ModelCheckpoint
        return not is_idle and super()._needs_every_batch(mode)

    def _save_if_due(self, logs: Logs, **position: int) -> None:
        path, news = self._path(logs | position), ""
        # A model that cannot be compared is saved all the same, since it may be the only one.
        value = self._current(logs) if self.save_best_only else None
        if value is not None and not self._is_better(value, self.best):
            self._say(position["epoch"], f"{self.monitor} did not improve on {self.best}")
            return
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        save = self.model.save_weights if self.save_weights_only else self.model.save
        save(path, overwrite=True)
        if value is not None:
            self.best, news = value, f"{self.monitor} improved to {value:.5f}, "
        self._say(position["epoch"], f"{news}saved to {path}")

    def _path(self, fields: dict[str, Any]) -> str:
        try:
            return self.filepath.format(**fields)
        except KeyError as error:
            raise KeyError(
                f"The `filepath` '{self.filepath}' mentions {error}, but there are only "
                f"{sorted(fields)}."
            ) from None

    def _say(self, epoch: int, message: str) -> None:
        if self.verbose:
            print(f"Epoch {epoch}: {message}")
