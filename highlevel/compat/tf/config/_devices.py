"""The CPU, as the one physical device, and the logical devices that it may be divided into."""

from typing import Any, NamedTuple


class PhysicalDevice(NamedTuple):
    name: str
    device_type: str


class LogicalDevice(NamedTuple):
    name: str
    device_type: str


class LogicalDeviceConfiguration(NamedTuple):
    """One part of a physical device. Only a GPU's has a `memory_limit`."""

    memory_limit: float | None = None


_CPU = PhysicalDevice("/physical_device:CPU:0", "CPU")
_parts = [LogicalDeviceConfiguration()]


def list_physical_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    """Return the devices of that type, or of any. Only the CPU is used."""
    return [_CPU] if device_type in (None, "CPU") else []


get_visible_devices = list_physical_devices


def list_logical_devices(device_type: str | None = None) -> list[LogicalDevice]:
    """Return the parts that the devices of that type, or of any, are divided into."""
    count = len(_parts) * len(list_physical_devices(device_type))
    return [LogicalDevice(f"/device:CPU:{i}", "CPU") for i in range(count)]


def set_logical_device_configuration(device: Any, logical_devices: Any) -> None:
    """Divide the CPU into as many parts as there are `logical_devices`."""
    if device != _CPU or any(part.memory_limit is not None for part in logical_devices):
        raise ValueError(f"Only {_CPU} can be divided, and its parts take no `memory_limit`.")
    _parts[:] = logical_devices


def set_visible_devices(devices: Any, device_type: str | None = None) -> None:
    """Use only these devices of that type. The CPU cannot be hidden."""
    if (devices if isinstance(devices, list) else [devices]) != list_physical_devices(device_type):
        raise ValueError(f"The visible device is always {_CPU}, but got {devices}.")
