"""Hooks, which a monitored session calls around each of its runs."""

import logging
import math
import os
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from highlevel.deferred.graph import current_graph
from highlevel.deferred.saver import Saver, get_checkpoint_state
from highlevel.deferred.variables import get_global_step

_logger = logging.getLogger("tensorflow")  # The one that `tf.get_logger` returns.


class SessionRunArgs(NamedTuple):
    """What a hook adds to a run."""

    fetches: Any
    feed_dict: Any = None


class SessionRunValues(NamedTuple):
    """The values of the fetches that a hook has added."""

    results: Any


class SessionRunContext:
    """The run that is under way: its `original_args`, and the plain `session`."""

    def __init__(self, original_args: SessionRunArgs, session: Any) -> None:
        self.original_args, self.session, self.stop_requested = original_args, session, False

    def request_stop(self) -> None:
        """Make `should_stop` true after this run."""
        self.stop_requested = True


class SessionRunHook:
    """Override any of these methods. They are called in this order."""

    def begin(self) -> None:
        """Called while operations can still be added to the graph."""

    def after_create_session(self, session: Any, coord: None) -> None:
        """Called once the variables have their first or their restored values."""

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        """Called before each run. Return what else it should fetch or be fed."""

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        """Called after each run, with the values that `before_run` asked for."""

    def end(self, session: Any) -> None:
        """Called before the session closes, unless an error other than the data's end closes it."""


class _Timer:
    """Says when something is due, every so many steps or seconds."""

    def __init__(self, seconds: float | None, steps: int | None, names: str) -> None:
        if (seconds is None) == (steps is None) or (steps is not None and steps < 1):
            raise ValueError(f"Give exactly one of {names}, as a positive number.")
        self.seconds, self.steps = seconds, steps
        self.last: tuple[float, int] | None = None

    def is_due(self, step: int) -> bool:
        if self.last is None:
            return True
        if self.steps is not None:
            return step >= self.last[1] + self.steps
        return step != self.last[1] and time.monotonic() >= self.last[0] + (self.seconds or 0)

    def note(self, step: int) -> None:
        self.last = time.monotonic(), step


class _StepHook(SessionRunHook):
    def begin(self) -> None:
        self._step = get_global_step()
        if self._step is None:
            raise RuntimeError(
                f"{type(self).__name__} needs a global step. Call `get_or_create_global_step()`, "
                "and give it to `minimize`."
            )

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        return SessionRunArgs(self._step)  # A variable is fetched as the run leaves it.


class StopAtStepHook(_StepHook):
    """Stop after `num_steps` more steps, or when the global step reaches `last_step`."""

    def __init__(self, num_steps: int | None = None, last_step: int | None = None) -> None:
        if (num_steps is None) == (last_step is None):
            raise ValueError("Give exactly one of `num_steps` and `last_step`.")
        self._num_steps, self._last_step = num_steps, last_step

    def after_create_session(self, session: Any, coord: None) -> None:
        if self._num_steps is not None:
            self._last_step = session.run(self._step) + self._num_steps

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if run_values.results >= self._last_step:
            run_context.request_stop()


class StepCounterHook(_StepHook):
    """Log how many steps a second are taken, at level INFO."""

    def __init__(self, every_n_steps: int | None = 100, every_n_secs: float | None = None) -> None:
        self._timer = _Timer(every_n_secs, every_n_steps, "`every_n_steps` and `every_n_secs`")

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if self._timer.is_due(step := run_values.results):
            if last := self._timer.last:
                seconds = max(time.monotonic() - last[0], 1e-9)
                _logger.info("global_step/sec: %g", (step - last[1]) / seconds)
            self._timer.note(step)


class CheckpointSaverHook(_StepHook):
    """Save the variables in `checkpoint_dir`: at the start, every so often, and at the end."""

    def __init__(
        self,
        checkpoint_dir: Any,
        save_secs: float | None = None,
        save_steps: int | None = None,
        saver: Saver | None = None,
        checkpoint_basename: str = "model.ckpt",
    ) -> None:
        self._timer = _Timer(save_secs, save_steps, "`save_secs` and `save_steps`")
        self._path, self._saver = os.path.join(checkpoint_dir, checkpoint_basename), saver

    def begin(self) -> None:
        super().begin()
        if self._saver is None:
            self._saver, listed = Saver(), get_checkpoint_state(os.path.dirname(self._path))
            own = [p for p in (listed[1] if listed else ()) if p.startswith(f"{self._path}-")]
            self._saver.recover_last_checkpoints(own)

    def after_create_session(self, session: Any, coord: None) -> None:
        self._save(session, session.run(self._step))

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if self._timer.is_due(run_values.results):
            self._save(run_context.session, run_values.results)

    def end(self, session: Any) -> None:
        if self._timer.last and (step := session.run(self._step)) != self._timer.last[1]:
            self._save(session, step)

    def _save(self, session: Any, step: int) -> None:
        assert self._saver is not None
        _logger.info("Saved %s.", self._saver.save(session, self._path, step))
        self._timer.note(step)


class LoggingTensorHook(SessionRunHook):
    """Log the values of `tensors`, a list or a dict of tensors or their names, at level INFO."""

    def __init__(
        self,
        tensors: Any,
        every_n_iter: int | None = None,
        every_n_secs: float | None = None,
        at_end: bool = False,
        formatter: Callable[[dict[Any, Any]], str] | None = None,
    ) -> None:
        only_at_end = at_end and every_n_iter is None and every_n_secs is None
        names = "`every_n_iter` and `every_n_secs`"
        self._timer = None if only_at_end else _Timer(every_n_secs, every_n_iter, names)
        labelled = lambda: {getattr(x, "name", x): x for x in tensors}
        self._tensors = dict(tensors) if isinstance(tensors, dict) else labelled()
        self._at_end, self._formatter, self._runs = at_end, formatter, 0

    def begin(self) -> None:
        find = current_graph().as_graph_element
        self._tensors = {label: find(x) for label, x in self._tensors.items()}

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        is_due = self._timer is not None and self._timer.is_due(self._runs)
        return SessionRunArgs(self._tensors) if is_due else None

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if self._timer is not None and run_values.results is not None:
            self._log(run_values.results)
            self._timer.note(self._runs)
        self._runs += 1

    def end(self, session: Any) -> None:
        if self._at_end:
            self._log(session.run(self._tensors))

    def _log(self, values: dict[Any, Any]) -> None:
        listed = lambda: ", ".join(f"{label} = {values[label]}" for label in self._tensors)
        _logger.info("%s", self._formatter(values) if self._formatter else listed())


class NanLossDuringTrainingError(RuntimeError):
    """`NanTensorHook` has seen a loss that is not a number."""


class NanTensorHook(SessionRunHook):
    """Raise an error if `loss_tensor` becomes NaN, or else warn and stop."""

    def __init__(self, loss_tensor: Any, fail_on_nan_loss: bool = True) -> None:
        self._loss, self._fails = loss_tensor, fail_on_nan_loss

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        return SessionRunArgs(self._loss)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if math.isnan(run_values.results):
            message = "The loss is NaN. Try a lower learning rate, and check the data for NaN."
            if self._fails:
                raise NanLossDuringTrainingError(message)
            _logger.warning(message)
            run_context.request_stop()
