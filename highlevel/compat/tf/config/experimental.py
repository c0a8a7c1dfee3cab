"""`tf.config.experimental`: older names that lessons still use."""

from highlevel.compat.tf._front import absent
from highlevel.compat.tf.config._devices import (
    list_logical_devices,
    list_physical_devices,
    set_visible_devices,
)

__all__ = [
    "enable_op_determinism",
    "list_logical_devices",
    "list_physical_devices",
    "set_visible_devices",
]
__getattr__ = absent(__name__, {"set_memory_growth": "It concerns GPUs, and none is listed."})


def enable_op_determinism() -> None:
    """Ask that seeded runs give the same bits. They always do, so nothing has to change."""
