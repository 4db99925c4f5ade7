"""The `lmcache.device_plugins` entry points: LMCache's own GPU devices, with evring's events.

LMCache loads this while it is itself being imported, so nothing else may import it first.
"""

import os

from lmcache.v1.platform.devices.cuda import CudaDeviceSpec
from lmcache.v1.platform.devices.rocm import RocmDeviceSpec

from evring.lmcache import EventBackend


def _is_selected(name: str) -> bool:
    # LMCache refuses to start if two back ends are available for one device and neither is named.
    return os.environ.get("LMCACHE_DEVICE_BACKEND", "").strip().lower() == name


class CudaSpec(CudaDeviceSpec):  # type: ignore[misc, unused-ignore]
    backend_name = "evring"
    event_ipc_backend = EventBackend()

    def is_available(self) -> bool:
        return _is_selected(self.backend_name) and super().is_available()


class RocmSpec(RocmDeviceSpec):  # type: ignore[misc, unused-ignore]
    backend_name = "evring-rocm"
    event_ipc_backend = EventBackend()

    def is_available(self) -> bool:
        return _is_selected(self.backend_name) and super().is_available()
