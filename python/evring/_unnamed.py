"""What a call that names no stream means: all of the caller's work, whichever library has it.

The compiled half answers by itself for a process with no GPU context, and for PyTorch alone.
"""

import sys
from typing import Any

from evring import _arrays, _native, _streams
from evring._errors import InvalidArgument
from evring._native import Event, Stream, has_gpu_context
from evring._streams import HOST


def stream_for_record(named: Stream | None, after: object) -> Stream:
    """The stream to record on, which has been put behind `after` and the other current streams."""
    arrays = [] if after is None else _arrays.flatten(after)
    streams = [named] if named else _current_streams()
    if after is None and not named and _jax_has_gpu():
        raise InvalidArgument(
            "JAX uses a GPU in this process and shows no stream, so the record could complete "
            "before its work; say what to wait for with record(after=array), or pass a stream"
        )
    if not streams and after is None:
        _require_no_context()
    stream, *others = streams or [_arrays.stream_near(arrays)]
    _arrays.order_before(arrays, stream)
    return _put_behind(stream, *others)


def streams_for_wait() -> list[Stream]:
    """The streams that must all wait. JAX shows none, so its work is held by blocking the host."""
    streams = [HOST, *_current_streams()] if _jax_has_gpu() else _current_streams()
    if not streams:
        _require_no_context()
    return streams or [HOST]


def current_stream() -> Stream:
    """Where a record would go, for a call that only prepares for one."""
    return (_current_streams() or streams_for_wait())[0]


def stream_for_slot() -> Stream:
    """The one stream that may work on a slot, or else the host, which then waits for the message."""
    streams = _current_streams()
    return streams[0] if len(streams) == 1 and not _jax_has_gpu() else HOST


def stream_after_slot(device: str | None) -> Stream:
    """A stream that is behind all the work that may use a slot on that GPU, or on the host."""
    if device and (_jax_has_gpu() or not _current_streams()):
        _native.synchronize(device)
    return stream_for_copies() or HOST


def stream_for_copies() -> Stream | None:
    """A stream that is behind the work of PyTorch and CuPy, if either uses a GPU."""
    streams = _current_streams()
    return _put_behind(*streams) if streams else None


def has_one_stream() -> bool:
    return len(_current_streams()) == 1


def _put_behind(stream: Stream, *others: Stream) -> Stream:
    for other in others:
        # One of evring's events, so that a failed wait on the other stream fails this record too.
        Event(interprocess=False).record(other).wait(stream, checked=True)
    return stream


def _require_no_context() -> None:
    if has_gpu_context():
        raise InvalidArgument(
            "this process has a GPU context, but neither PyTorch nor CuPy has started on it, so "
            "there is no current stream; pass a stream or evring.HOST, or call torch.cuda.init()"
        )


def _current_streams() -> list[Stream]:
    """Those of the libraries that are in use, without repeats. PyTorch's is first."""
    of_torch = _streams.current_torch_stream()
    cupy: Any = sys.modules.get("cupy")
    current = _current_cupy_stream(cupy) if cupy and (of_torch or has_gpu_context()) else None
    if current is None:
        return [of_torch] if of_torch else []
    of_cupy = _streams.from_cupy(cupy, current)
    if of_torch is None or of_torch == of_cupy:
        return [of_cupy]
    is_cupy_in_use = current.ptr or _cupy_has_worked(cupy)
    # A graph has only the work of the stream that is being captured.
    if not is_cupy_in_use or sys.modules["torch"].cuda.is_current_stream_capturing():
        return [of_torch]
    return [of_cupy] if of_cupy.kind == "cuda" and current.is_capturing() else [of_torch, of_cupy]


def _current_cupy_stream(cupy: Any) -> Any:
    try:
        return cupy.cuda.get_current_stream()
    except (AttributeError, RuntimeError):  # Not yet imported to the end, or not for this driver.
        return None


def _cupy_has_worked(cupy: Any) -> bool:
    """Many packages import CuPy and never use it. Its stream is then also PyTorch's default one,
    and tying that to a side stream of PyTorch's would undo the overlap that the program wants."""
    # This gains an entry with the first kernel. A CuPy that lacks it counts as in use.
    has_kernels = getattr(cupy.cuda.compiler, "_empty_file_preprocess_cache", True)
    return bool(has_kernels or cupy.get_default_memory_pool().total_bytes())


def _jax_has_gpu() -> bool:
    if not sys.modules.get("jax"):
        return False
    # JAX's public calls would start its back ends. With a JAX that hides them, assume the worst.
    started = getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", None)
    if started is None:
        return has_gpu_context()
    return any(backend.platform in ("gpu", "cuda", "rocm") for backend in list(started.values()))
