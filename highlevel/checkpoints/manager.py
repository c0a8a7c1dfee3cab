"""`CheckpointManager`, which keeps the last few checkpoints of a run."""

import os
import time
from collections.abc import Callable
from numbers import Integral
from typing import Any

from highlevel.checkpoints import directory as folders
from highlevel.checkpoints.checkpoint import Checkpoint
from highlevel.checkpoints.directory import Path
from highlevel.checkpoints.tensors import DamageError
from highlevel.warn import warn_once


class CheckpointManager:
    """Saves numbered checkpoints in a folder, and deletes the old ones, also after a restart.

    An old one goes only when the new one is safely on the disk. Use one manager for a folder.

    Args:
        checkpoint: The `Checkpoint` to save.
        directory: The folder. It is made when it is needed.
        max_to_keep: How many to keep. None keeps all.
        keep_checkpoint_every_n_hours: Also keep one for good, each time this long has passed.
        checkpoint_name: What comes before the number in a file's name.
        step_counter: A variable that counts steps, for `checkpoint_interval`.
        checkpoint_interval: `save` does nothing until this many steps after the last one.
        init_fn: What `restore_or_initialize` calls if there is no checkpoint.
        last_checkpoint_step: The step from which the first interval is counted.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        directory: Path,
        max_to_keep: int | None,
        keep_checkpoint_every_n_hours: float | None = None,
        checkpoint_name: str = "ckpt",
        step_counter: Any = None,
        checkpoint_interval: int | None = None,
        init_fn: Callable[[], Any] | None = None,
        last_checkpoint_step: int | None = None,
    ) -> None:
        if not isinstance(checkpoint, Checkpoint):
            raise TypeError(
                f"`checkpoint` must be a `Checkpoint`, but got a {type(checkpoint).__name__}. "
                "Wrap it, as in `Checkpoint(model=model)`."
            )
        if max_to_keep is not None and not (isinstance(max_to_keep, Integral) and max_to_keep > 0):
            raise ValueError(f"`max_to_keep` is a positive integer or None, not {max_to_keep!r}.")
        if checkpoint_interval is not None and step_counter is None:
            raise ValueError("`checkpoint_interval` needs a `step_counter` to count the steps.")
        self._checkpoint, self._directory = checkpoint, os.fspath(directory)
        self._max_to_keep, self._hours = max_to_keep, keep_checkpoint_every_n_hours
        self._stem, self._init_fn = os.path.join(self._directory, checkpoint_name), init_fn
        self._step_counter, self._interval = step_counter, checkpoint_interval
        self._last_step = last_checkpoint_step
        self._times, preserved_time = folders.read_listing(self._directory)
        self._preserved_time = min(preserved_time or time.time(), time.time())

    @property
    def checkpoint(self) -> Checkpoint:
        """The `Checkpoint` that is saved."""
        return self._checkpoint

    @property
    def directory(self) -> str:
        """The folder."""
        return self._directory

    @property
    def checkpoint_interval(self) -> int | None:
        """The least number of steps between two checkpoints."""
        return self._interval

    @property
    def checkpoints(self) -> list[str]:
        """The prefixes of the checkpoints, oldest first, without those that are kept for good."""
        return list(self._times)

    @property
    def latest_checkpoint(self) -> str | None:
        """The prefix of the newest checkpoint, or None."""
        return next(reversed(self._times), None)

    def save(
        self, checkpoint_number: Any = None, check_interval: bool = True, options: None = None
    ) -> str | None:
        """Save a checkpoint, and return its prefix, or None if `checkpoint_interval` is not up.

        Args:
            checkpoint_number: The number in its name. By default, the `save_counter`.
            check_interval: If False, save even within the interval, unless no step has been taken.
            options: Not supported.
        """
        if not self._is_due(check_interval):
            return None
        folders.remove_drafts(self._stem)
        prefix = self._checkpoint._write_numbered(self._stem, checkpoint_number, options)
        self._note_step()
        self._times.pop(prefix, None)
        self._times[prefix] = time.time()
        # The old ones stay listed until they are gone, so a kill leaves none behind for ever.
        self._write_listing()
        if self._max_to_keep and (old := self.checkpoints[: -self._max_to_keep]):
            for other in old:
                self._retire(other)
            self._write_listing()
        return prefix

    def _is_due(self, check_interval: bool) -> bool:
        if self._interval is None or self._last_step is None:
            return True
        steps = int(self._step_counter) - self._last_step
        return steps != 0 and (steps >= self._interval or not check_interval)

    def _note_step(self) -> None:
        if self._interval is not None:
            self._last_step = int(self._step_counter)

    def _write_listing(self) -> None:
        folders.write_listing(self._directory, self._times, self._preserved_time)

    def _retire(self, prefix: str) -> None:
        if self._hours and self._times[prefix] >= self._preserved_time + 3600 * self._hours:
            self._preserved_time = self._times[prefix]
        else:
            folders.remove(prefix)
        del self._times[prefix]

    def restore_or_initialize(self) -> str | None:
        """Restore the newest checkpoint and return its prefix. With none, call `init_fn`.

        A damaged one is passed over with a warning, as long as there is an older one.
        """
        for prefix in reversed(self.checkpoints):
            try:
                self._checkpoint.restore(prefix)
            except DamageError as error:
                if len(self._times) == 1:
                    raise
                warn_once(f"{error} The checkpoint before it is used instead.")
                del self._times[prefix]  # So that it takes no good one's place.
            else:
                self._note_step()
                return prefix
        if self._init_fn is not None:
            self._init_fn()
        return None

    def sync(self) -> None:
        """Wait for saves to finish. Each has, by the time that `save` returns."""
