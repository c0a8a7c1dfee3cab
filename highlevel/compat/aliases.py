"""Making `import keras` and `import tensorflow` give our modules, in this process only.

`import` asks each finder in `sys.meta_path` in turn. Ours comes first, and answers with a module
that is already loaded under its own name, so `keras.layers` *is* `highlevel.layers`.
"""

import difflib
import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import highlevel

_ALIASES = {"keras": "highlevel", "tensorflow": "highlevel.compat.tf"}
_INTERNALS = {"keras.src": "keras", "keras.engine": "keras", "tensorflow.python": "tensorflow"}


def install() -> None:
    """Begin to answer for `keras` and `tensorflow`. A second call changes nothing."""
    if _Aliases in sys.meta_path:
        return
    for name in _ALIASES:
        if sys.modules.get(name) is not None:
            raise ImportError(
                f"The real `{name}` is imported already, so highlevel cannot take its place. "
                f"Restart the kernel, and run `%load_ext highlevel` before any `import {name}`."
            )
    sys.meta_path[:] = [_Aliases, *sys.meta_path, _Absences]
    highlevel.__version__ = f"3.16.0+highlevel.{highlevel._RELEASE}"  # Lessons check it.


def uninstall() -> None:
    """Let later imports find the real packages. Names that were imported before stay ours."""
    if _Aliases not in sys.meta_path:
        return
    sys.meta_path[:] = [finder for finder in sys.meta_path if finder not in (_Aliases, _Absences)]
    highlevel.__version__ = highlevel._RELEASE
    for name in [name for name in sys.modules if name.partition(".")[0] in _ALIASES]:
        module = sys.modules.pop(name)
        if getattr(module, "__path__", None) == []:
            del module.__path__


class _Aliases:
    """Finds and loads each public module of ours under its other name."""

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name.partition(".")[0] not in _ALIASES:
            return None
        if (module := _module_for(name)) is None:
            # Left to the next finder, a private file of ours would run again under this name.
            _refuse(name)
            return None
        loader: Any = cls
        return ModuleSpec(name, loader, origin=module.__file__, is_package=True)

    @staticmethod
    def create_module(spec: ModuleSpec) -> None:
        """Ask for a blank one. If this returned ours, `import` would overwrite its `__spec__`."""

    @staticmethod
    def exec_module(blank: ModuleType) -> None:
        module: Any = _module_for(blank.__name__)
        vars(module).setdefault("__path__", [])  # Only for a package is a finder asked about parts.
        sys.modules[blank.__name__] = module


class _Absences:
    """The last finder. `from keras.layers import X` ends up here, as `highlevel.layers.X`."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> None:
        for alias, home in reversed(_ALIASES.items()):
            if name.startswith(f"{home}."):
                _refuse(alias + name.removeprefix(home))
                return


def _module_for(name: str) -> ModuleType | None:
    parent_name, _, child = name.rpartition(".")
    if not parent_name:
        return importlib.import_module(_ALIASES[name])
    parent = _module_for(parent_name)
    found = getattr(parent, child) if child in getattr(parent, "__all__", ()) else None
    return found if isinstance(found, ModuleType) else None


def _refuse(name: str) -> None:
    """Raise an error with advice, unless the caller only asks whether there is such a module."""
    asker = sys._getframe(3)  # Behind the finder and Python's loop over the finders.
    parent_name, _, child = name.rpartition(".")
    if asker.f_globals["__name__"] == "importlib.util" or not (parent := _module_for(parent_name)):
        return
    advice = _advice(name, parent, parent_name, child)
    raise ModuleNotFoundError(f"highlevel has no `{name}` to import. {advice}", name=name)


def _advice(name: str, parent: ModuleType, parent_name: str, child: str) -> str:
    if name in _INTERNALS:
        return f"It was never public: import the same names from `{_INTERNALS[name]}`."
    try:
        getattr(parent, child)
    except AttributeError as error:
        if str(error).startswith("highlevel has no"):  # The TensorFlow front has its own advice.
            return str(error).partition("`. ")[2]
    names = getattr(parent, "__all__", ())
    if child in names:
        return f"It is not a module: write `from {parent_name} import {child}`."
    for nearest in difflib.get_close_matches(child, names, 1):
        return f"The nearest is `{parent_name}.{nearest}`."
    return f"Import from `{parent_name}` itself: `dir({parent_name})` lists what it has."
