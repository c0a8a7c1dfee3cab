"""Watching one of the logged values, to tell whether training still makes it better."""

import math
import re
from typing import Any

from highlevel.callbacks.callback import Logs, StatefulCallback
from highlevel.optimizers.hyperparameters import number
from highlevel.warn import warn_once

# Searched for in the names of our own metrics' classes.
_RISING = r"Accuracy|AUC|Precision|Recall|Sensitivity|IoU|Score|Similarity|Correlation|^True"
_FALLING = r"Error|Crossentropy|Hinge|Divergence|Poisson|^False"


class MonitorCallback(StatefulCallback):
    """A callback that keeps the `best` value so far of the log called `monitor`."""

    def __init__(self, monitor: str, mode: str, min_delta: float = 0, best: Any = None) -> None:
        if mode not in ("auto", "min", "max"):
            warn_once(f"`mode` is 'auto', 'min' or 'max', but got {mode!r}. Using 'auto'.")
            mode = "auto"
        self.monitor, self.mode, self.best = monitor, mode, best
        self.min_delta = abs(number("min_delta", min_delta))

    def _current(self, logs: Logs | None) -> Any:
        """Return the monitored value. If there is none, warn and return None."""
        logs = logs or {}
        if logs.get(self.monitor) is None:
            warn_once(
                f"{type(self).__name__} monitors {self.monitor!r}, but the logs have only "
                f"{sorted(logs)}. Set `monitor` to one of them, or give `fit` validation data."
            )
        elif getattr(logs[self.monitor], "shape", ()) != ():
            raise ValueError(
                f"{type(self).__name__} can monitor only a single number, but {self.monitor!r} has "
                f"shape {logs[self.monitor].shape}. Have the metric average its results."
            )
        return logs.get(self.monitor)

    def _is_better(self, value: Any, other: Any) -> bool:
        """Whether `value` beats `other` by more than `min_delta`. Anything but NaN beats None."""
        mode = _mode_for(self.monitor, self.model) if self.mode == "auto" else self.mode
        sign = 1 if mode == "max" else -1
        return sign * value - self.min_delta > (-math.inf if other is None else sign * other)

    def _improves(self, value: Any) -> bool:
        """Whether `value` is a new best. If so, it is kept as that."""
        if is_better := self._is_better(value, self.best):
            self.best = value
        return is_better


def _mode_for(monitor: str, model: Any) -> str:
    """Work out whether a logged value should rise or fall, from its metric or else its name."""
    name = monitor.removeprefix("val_")
    if mode := _mode_of(_metrics_by_log(model).get(name)):
        return mode
    if name.endswith("loss"):
        return "min"
    if name.endswith(("acc", "accuracy", "auc")):
        return "max"
    raise ValueError(
        f"Cannot tell whether {monitor!r} should rise or fall. Pass `mode='max'` or `mode='min'`."
    )


def _metrics_by_log(model: Any) -> dict[str, Any]:
    found = {}
    for metric in getattr(model, "metrics", ()):
        found[metric.name] = metric
        found |= {name: x.metric for name, x in (getattr(metric, "_logged", None) or {}).items()}
    return found


def _mode_of(metric: Any) -> str | None:
    if direction := getattr(metric, "_direction", None):  # How a user's metric tells Keras.
        return "max" if direction == "up" else "min"
    ours = [c.__name__ for c in type(metric).__mro__ if c.__module__.startswith("highlevel.")]
    for mode, pattern in [("max", _RISING), ("min", _FALLING)]:
        if any(re.search(pattern, name) for name in ours):
            return mode
    wrapped = getattr(getattr(metric, "_fn", None), "__module__", None) or ""
    return "min" if wrapped.startswith("highlevel.losses") else None
