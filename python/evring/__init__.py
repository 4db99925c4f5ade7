"""Events shared between processes and GPUs, in place of torch.cuda.Event(interprocess=True).

    ready = evring.Event()
    queue.put(ready)        # Events and fences pickle.
    ready.record()          # On PyTorch's or CuPy's current stream, or the host.

    ready.wait()            # In another process.
    ready.synchronize()     # Raises evring.ProducerLost if the recorder has died.

A Channel hands over whole tensors, and a Buffer is plain shared memory.

Importing this package imports neither PyTorch nor CuPy, and starts nothing.
"""

from typing import Final

from evring import _children, _compiling, _exit, _native, _pickling
from evring._channels import Buffer, Channel
from evring._devices import Device
from evring._errors import (
    Aborted,
    AlreadyExists,
    Broken,
    Culprit,
    DeviceError,
    Error,
    Expired,
    InvalidArgument,
    InvalidHandle,
    NotFound,
    NotReady,
    PeerLost,
    PermissionDenied,
    ProducerClosed,
    ProducerLost,
    QuotaExceeded,
    RingFull,
    Timeout,
    Unavailable,
    Unsupported,
    WrongDomain,
)
from evring._native import (
    Event,
    EventPool,
    Fence,
    PooledEvent,
    Promise,
    Slot,
    Stream,
    attach,
    device_count,
    flush,
    handle_from_text,
    handle_to_text,
    list_events,
    prepare,
    record_all,
    set_label,
    socket_path,
    stream_wait_all,
    synchronize,
    wait_all,
    wait_any,
)
from evring._streams import HOST
from evring._types import DeviceLike, StreamLike

__all__ = [
    "HOST",
    "Aborted",
    "AlreadyExists",
    "Broken",
    "Buffer",
    "Channel",
    "Culprit",
    "Device",
    "DeviceError",
    "DeviceLike",
    "Error",
    "Event",
    "EventPool",
    "Expired",
    "Fence",
    "InvalidArgument",
    "InvalidHandle",
    "NotFound",
    "NotReady",
    "PeerLost",
    "PermissionDenied",
    "PooledEvent",
    "ProducerClosed",
    "ProducerLost",
    "Promise",
    "QuotaExceeded",
    "RingFull",
    "Slot",
    "Stream",
    "StreamLike",
    "Timeout",
    "Unavailable",
    "Unsupported",
    "WrongDomain",
    "attach",
    "device_count",
    "flush",
    "handle_from_text",
    "handle_to_text",
    "list_events",
    "prepare",
    "record_all",
    "set_label",
    "socket_path",
    "stream_wait_all",
    "synchronize",
    "wait_all",
    "wait_any",
]

__version__: Final = _native.version()

# Tracebacks, help() and pickles then use the public names.
for _name in __all__:
    if isinstance(_member := globals()[_name], type):
        _member.__module__ = __name__

_compiling.register()
_pickling.register()
_exit.install_hooks()
_children.install_hooks()
