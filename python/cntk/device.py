"""The devices on which models run."""

from collections.abc import Iterable
from enum import IntEnum
from typing import Any

from . import _cinetik
from ._cinetik import DeviceDescriptor, all_devices, cpu, gpu, use_default_device

__all__ = [
    "DeviceDescriptor",
    "DeviceKind",
    "all_devices",
    "cpu",
    "get_gpu_properties",
    "gpu",
    "set_excluded_devices",
    "try_set_default_device",
    "use_default_device",
]

_excluded: set[DeviceDescriptor] = set()


class DeviceKind(IntEnum):
    """What `DeviceDescriptor.type()` gives."""

    CPU = 0
    GPU = 1


def try_set_default_device(new_default_device: DeviceDescriptor, acquire_device_lock: bool = False) -> bool:
    """Makes a device the default and says whether it could. An excluded device cannot be, nor can a CPU be locked."""
    if new_default_device in _excluded or (acquire_device_lock and new_default_device == cpu()):
        return False
    return _cinetik.set_default_device(new_default_device)


def set_excluded_devices(excluded_devices: Iterable[DeviceDescriptor]) -> None:
    """Bars these devices, and only these, from being the default."""
    excluded = set(excluded_devices)
    allowed = [device for device in all_devices() if device not in excluded]
    if use_default_device() in excluded and allowed:
        _cinetik.set_default_device(allowed[0])
    _excluded.clear()
    _excluded.update(excluded)


def get_gpu_properties(device: DeviceDescriptor) -> Any:
    """The name, memory and compute capability of a GPU."""
    if device.type() != DeviceKind.GPU:
        raise ValueError(f"get_gpu_properties: {device} is not a GPU")
    return _cinetik.gpu_properties(device)
