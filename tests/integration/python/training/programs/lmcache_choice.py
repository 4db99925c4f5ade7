"""Prints the device and the event back end that LMCache picks on a machine with an NVIDIA GPU."""

import evring.lmcache  # Before LMCache, which must still find the plugin.
import torch

torch.cuda.is_available = lambda: True
torch.version.cuda, torch.version.hip = "13.0", None


def main():
    from lmcache.v1 import platform
    from lmcache.v1.platform.base.event_ipc import EventIPCBackend, get_event_ipc_backend

    assert isinstance(evring.lmcache.EventBackend(), EventIPCBackend)
    assert {"evring", "evring-rocm"} <= platform._DEVICE_REGISTRY.keys()
    backend = type(get_event_ipc_backend(torch.device("cuda", 0)))
    print("picked", platform.current_device_spec.backend_name, backend.__module__)


main()
