"""Functions that have changed since Keras 2. Keras 3 keeps them under the same label as we do."""

from typing import Any

from highlevel import ops
from highlevel.serialization import builtin


@builtin("legacy")
def hard_sigmoid(x: Any) -> Any:
    """Return `0.2 * x + 0.5`, kept between 0 and 1. Since Keras 3, the slope is 1/6."""
    return ops.clip(ops.multiply(x, 0.2) + 0.5, 0, 1)
