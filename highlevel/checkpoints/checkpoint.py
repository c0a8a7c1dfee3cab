"""`Checkpoint`, which saves and restores whatever it is given."""

import os
import time
from typing import Any

from highlevel.checkpoints import directory, late, native, objects
from highlevel.checkpoints.directory import Path
from highlevel.checkpoints.reader import open_tensors
from highlevel.checkpoints.restoring import Restoration, is_counter, listed
from highlevel.checkpoints.status import Status
from highlevel.warn import warn_once
from lowlevel import Module, Variable, context
from lowlevel.tracing import TracingError


class Checkpoint(Module):
    """Saves the values of some objects in a file, and restores them into the same code's objects.

    The objects are variables, modules, layers, models, optimizers, metrics, anything that has the
    methods `get_state()` and `set_state(state)`, and lists, tuples and dicts of all those.

    Args:
        root: An object whose attributes count as the checkpoint's own.
        **kwargs: The objects, by names of your choice. They become attributes; you may set more.

    >>> import tempfile
    >>> folder, step = tempfile.TemporaryDirectory(), Variable(7)
    >>> checkpoint = highlevel.saving.Checkpoint(step=step)
    >>> path = checkpoint.save(f"{folder.name}/ckpt")
    >>> _ = step.assign(0)
    >>> _ = checkpoint.restore(path).assert_consumed()
    >>> int(step), path.endswith("ckpt-1")
    (7, True)
    >>> folder.cleanup()
    """

    def __init__(self, root: Any = None, **kwargs: Any) -> None:
        for name, obj in kwargs.items() if root is None else [("root", root), *kwargs.items()]:
            if not objects.is_tracked(obj):
                raise ValueError(
                    f"`{name}` is a {type(obj).__name__}, which a `Checkpoint` cannot hold. Put "
                    "the value in a `Variable`, or give its class `get_state` and `set_state`."
                )
            if name != "root" and objects.edges(root).get(name, obj) is not obj:
                raise ValueError(f"`root` has another `{name}` already. Choose a different name.")
            setattr(self, name, obj)

    def __setattr__(self, name: str, value: Any) -> None:
        waiter = late.waiter_for(self)
        if waiter and name not in vars(self) and objects.is_tracked(value):
            index = waiter.restoration.nodes[waiter.node].children.get(name)
            if index is not None:
                waiter.restoration.add([(value, index), *self._waiting_optimizers(waiter)])
        vars(self)[name] = value

    @staticmethod
    def _waiting_optimizers(waiter: late.Waiter) -> list[tuple[Any, int]]:
        """They may have slots for weights that are only now part of the checkpoint."""
        pairs = late.waiting_for(waiter.restoration)
        return [(obj, index) for obj, index in pairs if waiter.restoration.nodes[index].slots]

    @property
    def save_counter(self) -> Variable:
        """How many times `save` has been called. It is saved too, and numbers the files."""
        if "save_counter" not in vars(self):
            with context.escape():
                counter = Variable(0, dtype="int64", trainable=False, name="save_counter")
            self.__setattr__("save_counter", counter)
        return vars(self)["save_counter"]

    def _roots(self) -> list[Any]:
        root = vars(self).get("root")
        return [self, root] if objects.is_tracked(root) else [self]

    def write(self, file_prefix: Path, options: None = None) -> str:
        """Write the file `file_prefix + ".state.h5"`, and return `file_prefix`.

        If that fails or is killed, a file that was there before is still whole.
        """
        _check_call("write", options)
        prefix = os.fspath(file_prefix)
        nodes, arrays = objects.capture(self._roots())
        self._warn_if_waiting()
        native.write(prefix, arrays, nodes=nodes)
        return prefix

    def _warn_if_waiting(self) -> None:
        waiter = late.waiter_for(self)
        if waiter and waiter.restoration.warning.alive:
            names = [x for x in waiter.restoration.unused.values() if not is_counter(x)]
            if names:
                warn_once(
                    f"Some restored values have no variable yet, so they are not saved again: "
                    f"{listed(names)}. Take a step before saving, or call `expect_partial()`."
                )

    def save(self, file_prefix: Path, options: None = None) -> str:
        """Write the next of `file_prefix-1`, `file_prefix-2` and so on, and return that prefix.

        It becomes its folder's `latest_checkpoint`. To delete old ones, use a `CheckpointManager`.
        """
        prefix = self._write_numbered(os.fspath(file_prefix), None, options)
        directory.write_listing(os.path.dirname(prefix), {prefix: time.time()})
        return prefix

    def _write_numbered(self, stem: str, number: Any, options: None) -> str:
        _check_call("save", options)
        count = int(self.save_counter.assign_add(1))
        try:
            return self.write(f"{stem}-{count if number is None else int(number)}")
        except BaseException:
            self.save_counter.assign_sub(1)
            raise

    def read(self, save_path: Path | None, options: None = None) -> Status:
        """Undo `write`. It is `restore`, except that it makes no `save_counter`."""
        _check_call("restore", options, in_trace=True)
        if save_path is None:
            return Status(self, None)
        saved = open_tensors(save_path)
        if not saved.nodes:
            raise ValueError(
                f"'{saved.path}' holds tensors by name, and not the objects of a `Checkpoint`. "
                "Use `warm_start`, `load_checkpoint`, or for Keras's files `model.load_weights`."
            )
        return Status(self, Restoration(saved, self._roots()))

    def restore(self, save_path: Path | None, options: None = None) -> Status:
        """Give the objects their saved values. If the file is damaged or misfits, none changes.

        A variable that is made later, such as a weight of an unbuilt layer or an optimizer's slot,
        gets its value then. Values that match nothing are no error unless you ask: the result has
        `assert_consumed()` and `assert_existing_objects_matched()`.

        Args:
            save_path: What `save` or `latest_checkpoint` returned, also TensorFlow's. With None,
                nothing happens.
            options: Not supported.
        """
        _ = self.save_counter
        return self.read(save_path, options)

    def sync(self) -> None:
        """Wait for saves to finish. Each has, by the time that `save` returns."""


def _check_call(method: str, options: None, in_trace: bool = False) -> None:
    if options is not None:
        raise ValueError(f"`{method}` does not support `options`. Leave them out.")
    if context.current.trace and not in_trace:
        raise TracingError(
            f"`{method}` was called in a function that is being compiled, where variables have "
            "no values yet. Call it outside, between the steps."
        )
