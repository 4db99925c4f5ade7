"""record(after=arrays): putting a record behind the work that computes some arrays."""

from collections.abc import Mapping
from typing import Any

from evring._errors import InvalidArgument, Unsupported
from evring._native import Stream
from evring._streams import HOST
from evring._types import Kind

# By DLPack's DLDeviceType: the CPU, CUDA, CUDA's pinned memory, ROCm, ROCm's pinned memory, and
# CUDA's managed memory.
_KINDS: dict[int, Kind] = {1: "host", 2: "cuda", 3: "host", 10: "hip", 11: "host", 13: "cuda"}
_CUDA_NULL_STREAM = 1  # DLPack forbids 0 for CUDA.


def flatten(nested: object) -> list[Any]:
    if hasattr(nested, "block_until_ready") or hasattr(nested, "__dlpack__"):
        return [nested]
    if isinstance(nested, (list, tuple, Mapping)):
        items = nested.values() if isinstance(nested, Mapping) else nested
        return [array for item in items for array in flatten(item)]
    if nested is None or isinstance(nested, (int, float, complex)):  # A state dict has these too.
        return []
    raise TypeError(
        "expected `after` to be an array, or lists, tuples and dicts of arrays; "
        f"not {type(nested).__name__}"
    )


def stream_near(arrays: list[Any]) -> Stream:
    """For a caller with no current stream: the first GPU array's default stream, or the host."""
    return next((each for each in map(_default_stream_of, arrays) if each != HOST), HOST)


def order_before(arrays: list[Any], stream: Stream) -> None:
    for array in arrays:
        if hasattr(array, "block_until_ready"):
            array.block_until_ready()  # JAX reports a failed computation only so.
        elif (own := _default_stream_of(array)) != HOST:
            if own.kind != stream.kind:
                raise InvalidArgument(
                    f"an array in `after` is on a {own.kind} device, so {stream!r} cannot wait for "
                    "it; pass a stream of that device, or none"
                )
            pointer = stream.pointer or (_CUDA_NULL_STREAM if stream.kind == "cuda" else 0)
            # PyTorch exports no tensor that needs a gradient.
            exportable = array.detach() if getattr(array, "requires_grad", False) else array
            exportable.__dlpack__(stream=pointer)


def _default_stream_of(array: Any) -> Stream:
    """The host for an array that needs no stream to wait for it."""
    if hasattr(array, "block_until_ready"):
        return HOST
    device_type, index = array.__dlpack_device__()
    if (kind := _KINDS.get(device_type)) is None:
        raise Unsupported(f"there is no back end for arrays of DLPack's device type {device_type}")
    return HOST if kind == "host" else Stream(kind, 0, index)
