"""Other libraries' streams. A library is only ever looked for among those already imported."""

import ctypes
import functools
import sys
from collections.abc import Callable
from typing import Any, Final, NamedTuple

from evring._errors import Unsupported
from evring._native import Stream, has_gpu_context
from evring._types import Kind

HOST: Final = Stream("host")
"""The calling thread: a record on it completes at once, and a wait on it blocks."""


def host() -> Stream:
    """What the host's stream unpickles as."""
    return HOST


class TorchCalls(NamedTuple):
    """What the compiled half needs to read PyTorch's streams without running any Python."""

    kind: Kind
    stream_type: type
    current_device: Callable[[], int]
    current_stream: Callable[[int], int]
    current_stream_in_c: int
    """The address of a function that is quicker than those two, or 0."""
    device_count: int
    """Or 0 if it is not known."""


def torch_kind(torch: Any) -> Kind:
    """ROCm's PyTorch calls everything CUDA."""
    return "hip" if torch.version.hip else "cuda"


def cupy_kind(cupy: Any) -> Kind:
    return "hip" if cupy.cuda.runtime.is_hip else "cuda"


def torch_with_gpu() -> Any:
    """The torch module, if it has initialised a GPU in this very process."""
    torch: Any = sys.modules.get("torch")
    try:
        return torch if torch.cuda.is_initialized() else None
    except AttributeError:  # Not imported, or not yet to the end.
        return None


def torch_calls() -> TorchCalls | None:
    return _calls_of(torch) if (torch := torch_with_gpu()) else None


@functools.cache
def _calls_of(torch: Any) -> TorchCalls:
    def public_current_stream(device: int) -> int:
        return int(torch.cuda.current_stream(device).cuda_stream)

    # The private calls are those of PyTorch's own compiled kernels, and save some 10 µs.
    return TorchCalls(
        torch_kind(torch),
        torch.cuda.Stream,
        getattr(torch._C, "_cuda_getDevice", torch.cuda.current_device),
        getattr(torch._C, "_cuda_getCurrentRawStream", public_current_stream),
        _find_current_stream_in_c(torch) if torch_kind(torch) == "cuda" else 0,
        # The public count may follow a later change of CUDA_VISIBLE_DEVICES.
        getattr(torch._C, "_cuda_getDeviceCount", lambda: 0)(),
    )


def _find_current_stream_in_c(torch: Any) -> int:
    """It is part of the stable C ABI that PyTorch keeps for compiled models."""
    try:
        function = ctypes.CDLL(torch._C.__file__).aoti_torch_get_current_cuda_stream
    except (AttributeError, OSError):
        return 0
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def current_torch_stream() -> Stream | None:
    """None unless PyTorch has initialised a GPU or set a stream."""
    torch: Any = sys.modules.get("torch")
    if torch_with_gpu() is None:
        return (
            from_torch(torch, torch.cuda.current_stream(None)) if _has_set_a_stream(torch) else None
        )
    calls = _calls_of(torch)
    device = calls.current_device()
    return Stream(calls.kind, calls.current_stream(device), device)


def _has_set_a_stream(torch: Any) -> bool:
    """PyTorch can make a stream, and make it current, without counting as initialised."""
    try:
        return has_gpu_context() and bool(torch._C._cuda_getCurrentRawStream(-1))
    except (AttributeError, RuntimeError):  # Absent, for the CPU only, or not for this driver.
        return False


def adapt(stream: Any) -> Stream:
    # These two come first: on ROCm their __cuda_stream__ gives a HIP stream.
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and isinstance(stream, (torch.Stream, torch.cpu.Stream)):
        return from_torch(torch, stream)
    if cupy and isinstance(stream, (cupy.cuda.Stream, getattr(cupy.cuda, "ExternalStream", ()))):
        return from_cupy(cupy, stream)
    if (protocol := getattr(stream, "__cuda_stream__", None)) is not None:
        version, pointer = protocol() if callable(protocol) else protocol
        if version != 0:
            raise Unsupported(f"the stream speaks version {version} of __cuda_stream__, not 0")
        return Stream("cuda", int(pointer))
    raise TypeError(
        "expected a stream of PyTorch or CuPy, an object with __cuda_stream__, evring.HOST, "
        f"or for a raw pointer evring.Stream('cuda', pointer); not {type(stream).__name__}"
    )


def from_torch(torch: Any, stream: Any) -> Stream:
    if isinstance(stream, torch.cpu.Stream) or stream.device.type == "cpu":
        return HOST
    if stream.device.type != "cuda":
        raise Unsupported(f"there is no back end for streams of {stream.device}")
    if not isinstance(stream, torch.cuda.Stream):  # As from torch.accelerator.
        stream = torch.cuda.Stream(
            stream_id=stream.stream_id,
            device_index=stream.device_index,
            device_type=stream.device_type,
        )
    return Stream(torch_kind(torch), stream.cuda_stream, stream.device_index)


def from_cupy(cupy: Any, stream: Any) -> Stream:
    device = stream.device_id if stream.device_id >= 0 else cupy.cuda.runtime.getDevice()
    return Stream(cupy_kind(cupy), stream.ptr, device)
