"""Puts a fence in the place of the CUDA IPC event that PyTorch hides in each shared CUDA tensor.

The receiver's stream waits for that event, for ever if the sender dies first. Every way to share a
tensor, be it a parameter, a sparse one or a direct call of `reduce_tensor`, comes down to two
methods of its storage, so those are what this module wraps:

    sender:    shared = storage._share_cuda_()                    records the event
    receiver:  storage = UntypedStorage._new_shared_cuda(*shared)  waits for it

The fence is recorded and waited for on the same streams as the event, and travels inside the
event's handle. The event stays valid, and orders the tensor wherever the fence cannot.
"""

import functools
import itertools
import os
import sys
import traceback
from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple

from evring._errors import Broken, Error, Expired, InvalidArgument, reason_for
from evring._native import Event, Fence

_LABEL = "shared tensor"

# A fence's handle is Expired only if its record may have failed.
_FAILURES = (Broken, Expired)


class _Shared(NamedTuple):
    """What `_share_cuda_` returns and `_new_shared_cuda` takes."""

    device: int
    memory_handle: bytes | None  # None if the storage is empty.
    size: int
    offset: int
    counter_handle: bytes | None
    counter_offset: int
    event_handle: bytes | None
    must_wait_for_event: bool | None


class _FencedHandle(bytes):
    """The handle of PyTorch's event, with that of the fence as an attribute."""

    fence_handle: bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return _HandleRebuilder(), (self + self.fence_handle, self.fence_handle)


class _HandleRebuilder:
    """Unpickles as `_rebuild_handle`, which imports evring in a receiver that has not done so yet.

    In a receiver without evring it unpickles as a function that leaves the event's plain handle.
    """

    def __call__(self, both_handles: bytes, fence_handle: bytes) -> _FencedHandle:
        return _rebuild_handle(both_handles, fence_handle)

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (_ThisModuleOrNone(), _rebuild_handle.__name__, bytes.removesuffix)


class _ThisModuleOrNone:
    def __reduce__(self) -> tuple[Any, ...]:
        import pydoc  # It has the standard library's only import that may find nothing.

        return pydoc.locate, (__name__,)


class _TorchWatcher:
    """An entry of `sys.meta_path` that finds no module, but notices when PyTorch has come."""

    has_seen_torch = False

    def find_spec(self, *_: object, **__: object) -> None:
        if not self.has_seen_torch:
            self.look()

    def look(self) -> None:
        torch = sys.modules.get("torch")
        # `import torch` imports this subpackage, and many more modules after it.
        if "multiprocessing" in getattr(torch, "__dict__", ()):
            _wrap_storage_methods(torch)
            self.has_seen_torch = True


@functools.cache
def protect() -> None:
    """Covers tensors from now on, or once PyTorch is imported. A process's first event calls it."""
    setting = os.environ.get("EVRING_PROTECT_TENSORS") or "1"
    if setting not in ("0", "1"):
        raise InvalidArgument(f"EVRING_PROTECT_TENSORS must be 0 or 1, not {setting!r}")
    if setting == "1":
        watcher = _TorchWatcher()
        watcher.look()
        if not watcher.has_seen_torch:
            sys.meta_path.insert(0, watcher)


def _wrap_storage_methods(torch: Any) -> None:
    if not _shares_through_storage_methods(torch):
        if torch.version.cuda or torch.version.hip:
            _say_unknown(torch)
        return
    storage_type = torch.UntypedStorage
    share, open_shared = storage_type._share_cuda_, storage_type._new_shared_cuda

    def share_with_fence(storage: object, *arguments: object, **keywords: object) -> Any:
        return _add_fence(torch, share(storage, *arguments, **keywords))

    def open_behind_fence(*shared: Any, **keywords: object) -> Any:
        open_storage = functools.partial(open_shared, **keywords)
        if not _is_known(shared):
            return open_storage(*shared)
        return _open(torch, open_storage, _Shared(*shared))

    storage_type._share_cuda_ = share_with_fence
    storage_type._new_shared_cuda = staticmethod(open_behind_fence)


def _shares_through_storage_methods(torch: Any) -> bool:
    members = getattr(getattr(torch.multiprocessing, "reductions", None), "__dict__", {}).values()
    codes = [each.__code__ for each in list(members) if type(each) is FunctionType]
    return {"_share_cuda_", "_new_shared_cuda"} <= {
        name for each in codes for name in each.co_names
    }


def _is_known(shared: object) -> bool:
    match shared:
        case (int(), None, int(), int(), None, int(), None, None):
            return True
        case (int(), bytes(), int(), int(), bytes(), int(), bytes(), bool()):
            return True
    return False


def _add_fence(torch: Any, shared: Any) -> Any:
    if not _is_known(shared):
        _say_unknown(torch)
        return shared
    fields = _Shared(*shared)
    if fields.event_handle is None:
        return shared
    handle = _FencedHandle(fields.event_handle)
    try:
        # An event for each tensor, so that a failure spoils no tensor that is sent later. The
        # record outlives the event, and the fence's handle goes on to tell how it ended.
        fence = Event(label=_LABEL).record(torch.cuda.current_stream(fields.device))
        handle.fence_handle = fence.ipc_handle()
    except Broken:
        raise  # evring now takes the program to know of this failure, so it must not be hidden.
    except Error as error:
        _say_unprotected(f"no fence could be recorded ({type(error).__name__})")
        return shared
    return tuple(fields._replace(event_handle=handle))


def _rebuild_handle(both_handles: bytes, fence_handle: bytes) -> _FencedHandle:
    """Pickles name this function, and may come from another version of evring."""
    protect()
    handle = _FencedHandle(both_handles.removesuffix(fence_handle))
    handle.fence_handle = fence_handle
    return handle


def _open(torch: Any, open_shared: Callable[..., Any], fields: _Shared) -> Any:
    if not isinstance(fields.event_handle, _FencedHandle):
        return open_shared(*fields)
    stream = torch.cuda.current_stream(fields.device)
    try:
        return _open_and_wait(open_shared, fields, fields.event_handle.fence_handle, stream)
    except _FAILURES as failure:
        if not _is_called_by_a_pool():
            raise
        unwritten = torch.UntypedStorage(fields.size, device=f"cuda:{fields.device}")
        _fail_stream(stream, failure)
        return unwritten


def _open_and_wait(
    open_shared: Callable[..., Any], fields: _Shared, fence_handle: bytes, stream: Any
) -> Any:
    try:
        fence = Fence.from_ipc_handle(fence_handle)
    except _FAILURES:
        raise
    except Error as error:
        _say_unprotected(f"the sender's fence does not open here ({type(error).__name__})")
        return open_shared(*fields)

    # The wait comes last, so that a tensor that does not arrive leaves none on the stream.
    try:
        storage = open_shared(*fields._replace(must_wait_for_event=False))
    except RuntimeError:
        fence.query()  # If the memory went with its sender, this says who that was.
        raise
    try:
        _wait(fence, stream)
    except _FAILURES:
        del storage  # The sender gets its memory back now, and not when the traceback goes.
        raise
    return storage


def _wait(fence: Fence, stream: Any) -> None:
    """Nobody keeps the fence, so if the wait fails, it is an unchecked one."""
    try:
        fence.wait(stream)
    except _FAILURES:
        raise
    except Error:  # This GPU's streams cannot wait for evring's records.
        fence.synchronize()


def _is_called_by_a_pool() -> bool:
    """Whether a `multiprocessing.Pool` is unpickling a task or a result.

    An exception would lose that message, and the pool would wait for it for ever.
    """
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    return any(
        callee.f_code.co_name in ("get", "recv")
        and caller.f_globals.get("__name__") == "multiprocessing.pool"
        for callee, caller in itertools.pairwise(frames)
    )


def _fail_stream(stream: Any, failure: Error) -> None:
    """Leaves a failed wait that nobody checks, so that no later work on the stream finishes."""
    promise = Event(label=_LABEL).begin()
    promise.fence.wait(stream)
    promise.fail(reason_for(failure))


def _say_unknown(torch: Any) -> None:
    _say_unprotected(f"PyTorch {torch.__version__} shares them in a way that evring does not know")


@functools.cache
def _say_unprotected(why: str) -> None:
    # Not a warning: a filter could make that an exception, and a queue would drop its message.
    print(
        f"evring: shared CUDA tensors keep PyTorch's own event, which hangs its receiver if the "
        f"sender dies: {why}",
        file=sys.stderr,
    )
