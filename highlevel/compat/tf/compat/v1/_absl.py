"""TensorFlow 1's `app` and `flags` were absl-py's, so here they are too."""

import importlib
from typing import Any


def absl(module: str) -> Any:
    try:
        return importlib.import_module(f"absl.{module}")
    except ImportError:
        raise ImportError(f"`tf.{module}` needs one more package: pip install absl-py") from None
