"""The devices on which models run."""

from collections.abc import Iterable
from enum import IntEnum
from importlib.util import find_spec
from pathlib import Path

from . import _cinetik
from ._cinetik import DeviceDescriptor, all_devices, allow_tf32, cpu, get_gpu_properties, gpu, use_default_device

__all__ = [
    "DeviceDescriptor",
    "DeviceKind",
    "all_devices",
    "allow_tf32",
    "cpu",
    "get_gpu_properties",
    "gpu",
    "set_excluded_devices",
    "try_set_default_device",
    "use_default_device",
]

_excluded: set[DeviceDescriptor] = set()

# NVIDIA's pip packages put their libraries where the system's loader does not look.
for _folder in getattr(find_spec("nvidia"), "submodule_search_locations", None) or []:
    _cinetik.add_cuda_directory(Path(_folder, "cu13", "lib"))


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
