"""What `Checkpoint.restore` returns: the means to check how well the objects matched the file."""

from collections.abc import Iterable, Iterator
from typing import Any, Self

from highlevel.checkpoints import objects, states
from highlevel.checkpoints.restoring import Restoration, is_counter, label, listed
from highlevel.optimizers import Optimizer
from lowlevel import Variable
from lowlevel.random import SeedGenerator


class Status:
    """The outcome of a `restore`. Its checks count the variables that were made since, too."""

    def __init__(self, root: Any, restoration: Restoration | None) -> None:
        self._root, self._restoration = root, restoration

    def assert_consumed(self) -> Self:
        """Raise an `AssertionError` unless the objects and the saved values match one to one."""
        self.assert_existing_objects_matched()
        self._refuse("These saved values have no object to go to", self._latest().unused.values())
        return self

    def assert_existing_objects_matched(self) -> Self:
        """Raise an `AssertionError` unless every object has got a value. More may be saved."""
        restoration = self._latest()
        missed = [label(x) for x in self._holders(restoration) if not restoration.has_restored(x)]
        self._refuse("These objects have no saved value", missed)
        return self

    def assert_nontrivial_match(self) -> Self:
        """Raise an `AssertionError` if nothing at all has been restored."""
        restoration = self._latest()
        restored = filter(restoration.has_restored, self._holders(restoration))
        if all(is_counter(label(obj)) for obj in restored):
            raise AssertionError(f"Nothing in '{restoration.saved.path}' matches these objects.")
        return self

    def expect_partial(self) -> Self:
        """Say that saved values may go unused. Otherwise they are logged, at the latest on exit."""
        if self._restoration:
            self._restoration.warning.detach()
        return self

    def _latest(self) -> Restoration:
        if self._restoration is None:
            raise AssertionError("No checkpoint was given, so nothing has been restored.")
        self._restoration.catch_up()
        return self._restoration

    def _holders(self, restoration: Restoration) -> Iterator[Any]:
        """Yield the objects that should have got a value. TensorFlow saves no layer's seeds."""
        skipped = SeedGenerator if restoration.saved.is_tensorflows else ()
        for obj in objects.reachable(self._root, lambda obj: not isinstance(obj, skipped)):
            if isinstance(obj, Variable) or states.has_state(obj):
                yield obj
            elif isinstance(obj, Optimizer):
                yield from obj._slots.values()

    def _refuse(self, problem: str, names: Iterable[str]) -> None:
        if (names := [name for name in names if not is_counter(name)]) and self._restoration:
            path = self._restoration.saved.path
            raise AssertionError(f"'{path}' is not an exact match. {problem}: {listed(names)}.")
