"""Other libraries' spellings of what highlevel does: `from highlevel.compat import tf`."""

import importlib
from typing import Any

__all__ = ["tf"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'highlevel.compat' has no attribute {name!r}")
    return importlib.import_module(f"highlevel.compat.{name}")
