"""The arrays of a message, each of which is copied as plain bytes.

PyTorch and CuPy are looked for among the modules already imported. Only a reader that is sent one
of their arrays imports them, as unpickling would.
"""

import contextlib
import importlib
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

from evring import _native, _streams
from evring._native import Stream

# A description is a library, a size, whether the array was on a GPU, and that library's details.
Description = tuple[str, int, bool, Any]


class Piece(NamedTuple):
    description: Description
    owner: Any
    address: int
    is_on_gpu: bool


def of_buffer(buffer: bytes | bytearray | memoryview) -> Piece:
    return Piece(("", len(buffer), False, None), buffer, _native.address_of(buffer), False)


def of_array(array: Any, stream: Stream | None) -> Piece | None:
    """None for anything but a dense array of PyTorch or CuPy. `stream` is the one that was named."""
    torch: Any = sys.modules.get("torch")
    if torch and type(array) is torch.Tensor:
        return _of_tensor(torch, array, stream)
    cupy: Any = sys.modules.get("cupy")
    if cupy and type(array) is cupy.ndarray:
        with _on_cupy_stream(cupy, stream):
            dense = cupy.ascontiguousarray(array)
        description = ("cupy", dense.nbytes, True, (array.dtype, array.shape))
        return Piece(description, dense, dense.data.ptr, True)
    return None


def _of_tensor(torch: Any, tensor: Any, stream: Stream | None) -> Piece | None:
    is_on_gpu = tensor.is_cuda
    # The others pickle as the dense tensors that they are made of.
    if tensor.layout is not torch.strided or tensor.is_quantized or tensor.is_nested:
        return None
    if not is_on_gpu and not tensor.is_cpu:
        return None
    is_plain = tensor.is_contiguous()
    is_channels_last = not is_plain and tensor.is_contiguous(memory_format=torch.channels_last)
    dense = tensor
    if stream and is_on_gpu:
        with _on_torch_stream(torch, stream) as current:
            dense = _densified(tensor, is_channels_last)
            dense.record_stream(current)
    elif not is_plain or tensor.is_conj() or tensor.is_neg():
        dense = _densified(tensor, is_channels_last)
    strides = dense.stride() if is_channels_last else None
    details = (str(tensor.dtype), tuple(tensor.shape), strides, tensor.requires_grad)
    return Piece(("torch", dense.nbytes, is_on_gpu, details), dense, dense.data_ptr(), is_on_gpu)


def _densified(tensor: Any, is_channels_last: bool) -> Any:
    resolved = tensor.detach().resolve_conj().resolve_neg()
    return resolved if is_channels_last else resolved.contiguous()


def allocate(
    description: Description, gpu: int | None, device: Any, stream: Stream | None
) -> Piece:
    """Room for a piece: on `device` if that is given, and else where its original was.

    `gpu` is the channel's, or None for one in host memory.
    """
    library, nbytes, was_on_gpu, details = description
    if library == "torch":
        torch: Any = sys.modules.get("torch") or importlib.import_module("torch")
        if device is None and was_on_gpu and gpu is not None:
            device = gpu
        elif device is None:
            device = "cuda" if was_on_gpu and torch.cuda.is_available() else "cpu"
        if stream:
            with _on_torch_stream(torch, stream):
                tensor = _new_tensor(torch, device, *details)
        else:
            tensor = _new_tensor(torch, device, *details)
        return Piece(description, tensor, tensor.data_ptr(), tensor.is_cuda)
    if library == "cupy":
        cupy: Any = importlib.import_module("cupy")
        with cupy.cuda.Device(gpu), _on_cupy_stream(cupy, stream):
            array = cupy.empty(details[1], details[0])
        return Piece(description, array, array.data.ptr, True)
    return of_buffer(bytearray(nbytes))


def _new_tensor(
    torch: Any, device: Any, dtype: str, shape: Any, strides: Any, requires_grad: bool
) -> Any:
    kind = getattr(torch, dtype.removeprefix("torch."))
    if strides:
        return torch.empty_strided(
            shape, strides, dtype=kind, device=device, requires_grad=requires_grad
        )
    return torch.empty(shape, dtype=kind, device=device, requires_grad=requires_grad)


@contextlib.contextmanager
def _on_torch_stream(torch: Any, stream: Stream) -> Iterator[Any]:
    """The allocator reuses memory in the order of the stream that was current."""
    is_default = stream.pointer in (0, 1)
    named = torch.cuda.default_stream() if is_default else torch.cuda.ExternalStream(stream.pointer)
    with torch.cuda.stream(named):
        yield named


def _on_cupy_stream(cupy: Any, stream: Stream | None) -> Any:
    if stream is None or stream == _streams.from_cupy(cupy, cupy.cuda.get_current_stream()):
        return contextlib.nullcontext()
    return cupy.cuda.ExternalStream(stream.pointer)
