"""Starting a script whose options are `flags`."""

import sys
from collections.abc import Callable
from typing import Any, NoReturn

from highlevel.compat.tf._front import absent
from highlevel.compat.tf.compat.v1 import flags
from highlevel.compat.tf.compat.v1._absl import absl

__all__ = ["flags", "run"]
__getattr__ = absent(__name__)


def run(main: Callable[[list[str]], Any] | None = None, argv: Any = None) -> NoReturn:  # type: ignore[misc]
    """Parse the options, call `main` or the script's own with the other arguments, and exit."""
    parse = lambda arguments: flags.FLAGS(arguments, known_only=True)
    absl("app").run(main or sys.modules["__main__"].main, argv, parse)
