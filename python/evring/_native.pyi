"""The compiled half of evring. Use the names in `evring` itself."""

from collections.abc import Generator, Iterable
from typing import Any, NoReturn, overload

import evring._types
from typing_extensions import Self


class Stream:
    """A raw cudaStream_t or hipStream_t with its kind, or the host."""

    def __init__(self, kind: evring._types.Kind, pointer: int = 0, device: int | None = None) -> None:
        """
        `device` says whose default stream is meant; without it, the thread's current GPU's.
        """

    @property
    def kind(self) -> evring._types.Kind:
        """'cuda', 'hip' or 'host'."""

    @property
    def pointer(self) -> int:
        """The vendor's stream."""

    def __eq__(self, other: object | None) -> bool: ...

    def __hash__(self) -> int: ...

    def __repr__(self) -> str: ...

    def __reduce__(self) -> tuple[Any, ...]: ...

def stream_for_record(stream: evring._types.StreamLike | None) -> Stream:
    """Return the stream on which record(stream) would record."""

def torch_stream() -> Stream | None:
    """
    Return PyTorch's current stream, if no other library can have work on a GPU.
    """

def has_gpu_context() -> bool:
    """
    Return whether a record on the host could complete before this process's GPU work.
    """

class Fence:
    """
    One record of one event, made yet or not. It pickles, and can be awaited.
    """

    @classmethod
    def from_ipc_handle(cls, handle: evring._types.HandleLike) -> Fence:
        """Open the bytes of Fence.ipc_handle(), or their text."""

    @classmethod
    def _unpickle(cls, handle: evring._types.HandleLike) -> Fence: ...

    def ipc_handle(self) -> bytes:
        """Return 64 bytes that name this record to another process."""

    @property
    def sequence(self) -> int:
        """The record's number, from 1. Fence 0 is always complete."""

    def query(self) -> bool:
        """Return whether the record has completed. Raise if it failed."""

    def synchronize(self, timeout: float | None = None) -> None:
        """
        Block until the record has completed, or raise Timeout after `timeout` seconds.
        """

    def wait(self, stream: evring._types.StreamLike | None = None, timeout: float | None = None, ahead: bool = False, break_after: float | None = ..., status: evring._types.StatusWord | None = None, *, checked: bool = False) -> Fence:
        """
        Make a stream wait for the record, and return this fence.

        The host first blocks, for up to `timeout` seconds, until the record has been made; with `ahead`
        it does not. The event breaks unless the record completes within `break_after` seconds. By default
        only a wait ahead does that, after 600 s and if nobody is left who could make the record.

        If the record fails, the work behind the wait runs only if the program has taken charge: it keeps
        this fence and checks it, says `checked`, or passes `status`, a 32-bit word that becomes 0 behind
        the wait if the record completed and else 1. Otherwise the GPU context fails or the process ends.

        With no stream named, another process's pending promise blocks the host too, unless `ahead`.
        """

    def elapsed_time(self, other: Event | Fence | PooledEvent) -> float:
        """
        Return the milliseconds from this record to another. Both events need enable_timing.
        """

    def on_done(self, callback: evring._types.Callback) -> None:
        """
        Call `callback(error)` once the record has completed, with None, or failed.

        Callbacks run one at a time, on a thread that they share.
        """

    def __await__(self) -> Generator[Any, None, None]: ...

    def __eq__(self, other: object | None) -> bool: ...

    def __hash__(self) -> int: ...

    def __reduce__(self) -> tuple[Any, ...]: ...

    def __repr__(self) -> str: ...

def peek(fence: Fence) -> str:
    """
    Return the name of the record's status, without counting as a check of its fence.
    """

class Promise:
    """
    A record that host code has begun. Dropping it breaks the event.

    A `with` block completes it, or fails it with the exception that ends the block.
    """

    @property
    def fence(self) -> Fence:
        """The fence of its record."""

    def complete(self) -> None:
        """Complete the record. Raise if the event has broken first."""

    def fail(self, reason: str | None = None) -> None:
        """Break the event. Its waiters get Aborted, with the reason."""

    def __enter__(self) -> Self: ...

    def __exit__(self, arg0: object | None, arg1: object | None, arg2: object | None, /) -> None: ...

    def __reduce__(self) -> NoReturn: ...

    def __repr__(self) -> str: ...

class Event:
    """
    An event that processes and GPUs share, in place of torch.cuda.Event.

    Any holder may record on it, wait for it and query it. It pickles, and can be awaited. A `with`
    block closes it, or abandons it on an exception. A producer that is merely dropped counts as lost.

    A call that names no stream covers all of the caller's work: the current streams of PyTorch and
    CuPy, once they use a GPU, and the host in a process that uses none.
    """

    def __init__(self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = True, external: bool = False, *, device: evring._types.DeviceLike | None = None, name: str | None = None, group: str | None = None, producer: bool = False, label: str | None = None, wait_policy: evring._types.WaitPolicy | None = None) -> None:
        """
        Create an event. The first four arguments are torch.cuda.Event's.

        device: the GPU that this object records on; by default, that of its first stream record.
        name: lets other processes find it with Event.open().
        group: events of one group break together.
        producer: as declare_producer().
        label: shown beside the event by the `evring` command; need not be unique.
        wait_policy: how host waits pass the time. `blocking` is short for 'blocking'.
        """

    @classmethod
    def open(cls, name: str, timeout: float | None = 0.0, *, create: bool = False, device: evring._types.DeviceLike | None = None, producer: bool = False, wait_policy: evring._types.WaitPolicy | None = None) -> Self:
        """
        Open a named event, or raise NotFound if none appears in `timeout` seconds.

        create: create it if there is none. Any number of processes may do so at once.
        """

    @classmethod
    def from_ipc_handle(cls, device: evring._types.DeviceLike | None, handle: evring._types.HandleLike, *, producer: bool = False, wait_policy: evring._types.WaitPolicy | None = None) -> Self:
        """Open the bytes of ipc_handle(), or their text. `device` may be None."""

    @classmethod
    def _unpickle(cls, handle: evring._types.HandleLike) -> Self: ...

    def ipc_handle(self) -> bytes:
        """Return 64 bytes that name the event to another process."""

    def close(self) -> None:
        """
        End the producer role and let go of the event. Pending records and fences go on.
        """

    def abandon(self) -> None:
        """Close as one that is failing: the last producer counts as lost."""

    def __enter__(self) -> Self: ...

    def __exit__(self, arg0: object | None, arg1: object | None, arg2: object | None, /) -> None: ...

    def __reduce__(self) -> tuple[Any, ...]: ...

    def __deepcopy__(self, memo: object) -> NoReturn: ...

    def record(self, stream: evring._types.StreamLike | None = None, sequence: int | None = None, *, after: evring._types.Arrays | None = None) -> Fence:
        """
        Make the next record, behind the stream's work, and return its fence.

        On evring.HOST it completes at once. If `sequence` is not the one it would get, it is refused.
        `after` is an array, or lists, tuples and dicts of them, whose computation the record must also
        follow. JAX needs that, and its arrays block the host until they are ready.
        """

    def begin(self, sequence: int | None = None) -> Promise:
        """Make the next record now, and return the promise that completes it."""

    def wait(self, stream: evring._types.StreamLike | None = None, *, checked: bool = False) -> Fence:
        """
        Make a stream wait for the latest record, and return its fence. evring.HOST blocks.

        If the record fails, the work behind the wait runs only if the program keeps that fence and checks
        it, or says `checked`. Otherwise the GPU context fails or the process ends.

        With no stream named, another process's pending promise blocks the host too.
        """

    def query(self) -> bool:
        """
        Return whether the latest record, if any, has completed. Raise if it failed.
        """

    def synchronize(self, timeout: float | None = None) -> None:
        """
        Block until the latest record has completed, or raise Timeout after `timeout` seconds.
        """

    def fence(self, sequence: int | None = None) -> Fence:
        """
        Return the fence of a record, made yet or not; by default, of the latest.
        """

    @overload
    def elapsed_time(self, other: Event | Fence | PooledEvent) -> float:
        """
        Return the milliseconds from the latest record to another. Both need enable_timing.
        """

    @overload
    def elapsed_time(self, end_event: Event | Fence | PooledEvent) -> float:
        """The same, with PyTorch's keyword."""

    def declare_producer(self) -> None:
        """
        Say that records will come from here. The event breaks when its last producer goes.
        """

    def expect_producer(self, process: evring._types.ProcessLike) -> None:
        """
        Count a process as a producer from now on, even if it never gets to say so itself.

        `process` is a pid, a started multiprocessing.Process or a subprocess.Popen.
        """

    def abort(self, reason: str | None = None) -> None:
        """
        Break the event and its group. Their waiters get Aborted, with the reason.
        """

    def __await__(self) -> Generator[Any, None, None]: ...

    @property
    def device(self) -> Any:
        """
        The GPU that the event records on; None if there is none that this process sees.

        It is a torch.device if PyTorch has been imported, and else an evring.Device.
        """

    @property
    def is_recorded(self) -> bool:
        """Whether any holder has recorded on it."""

    @property
    def is_broken(self) -> bool:
        """
        Whether it has broken, even if its latest record had completed by then.
        """

    @property
    def is_producer(self) -> bool:
        """Whether this object is one."""

    @property
    def is_closed(self) -> bool:
        """Whether this object has been closed."""

    @property
    def enable_timing(self) -> bool:
        """Whether records are timed."""

    @property
    def blocking(self) -> bool:
        """Whether host waits sleep at once."""

    @property
    def interprocess(self) -> bool:
        """Whether it can be shared."""

    @property
    def external(self) -> bool:
        """Whether CUDA graphs can capture its records and waits."""

    @property
    def name(self) -> str | None:
        """Its name, until it breaks."""

    @property
    def group(self) -> str | None:
        """The group that it breaks with."""

    @property
    def label(self) -> str | None:
        """What all its holders and tools show beside it."""

    @label.setter
    def label(self, label: str | None) -> None: ...

    def __repr__(self) -> str: ...

def wait_all(items: Iterable[Event | Fence | PooledEvent], timeout: float | None = None) -> None:
    """
    Block until all the fences, and the events' latest records, have completed.

    A failed one raises at once, wherever it stands among them.
    """

def wait_any(items: Iterable[Event | Fence | PooledEvent], timeout: float | None = None) -> int:
    """
    Block until one of them has completed, and return its index. A failed one raises.
    """

def record_all(events: Iterable[Event], stream: evring._types.StreamLike | None = None, *, after: evring._types.Arrays | None = None) -> list[Fence]:
    """
    Record on each event in one call to the driver, and return the fences.

    If some are broken or full, the rest are still recorded, and the first error is raised.
    """

def stream_wait_all(items: Iterable[Event | Fence | PooledEvent], stream: evring._types.StreamLike | None = None, timeout: float | None = None, ahead: bool = False, break_after: float | None = ..., status: evring._types.StatusWord | None = None, *, checked: bool = False) -> list[Fence]:
    """
    Fence.wait() for many in one call to the driver. Return the fences to check.

    A fence among the items is returned as itself. A status word tells whether any failed.
    """

class PooledEvent:
    """
    An event for one record, which goes back to its pool when dropped.

    It unpickles as an Event.
    """

    def __deepcopy__(self, memo: object) -> NoReturn: ...

    def record(self, stream: evring._types.StreamLike | None = None, *, after: evring._types.Arrays | None = None) -> Fence:
        """
        Make its one record, which cannot fail for lack of events, and return the fence.
        """

    def wait(self, stream: evring._types.StreamLike | None = None, *, checked: bool = False) -> Fence:
        """
        Make a stream wait for that record, as Fence.wait() does, and return the fence.
        """

    def query(self) -> bool:
        """
        Return whether that record has been made and has completed. Raise if it failed.
        """

    def synchronize(self, timeout: float | None = None) -> None:
        """
        Block until that record has completed, or raise Timeout after `timeout` seconds.
        """

    def __await__(self) -> Generator[Any, None, None]: ...

    @property
    def fence(self) -> Fence:
        """The fence of that record, made yet or not."""

    @property
    def order(self) -> int:
        """
        Counts the pool's records from 1, as they were enqueued; 0 before the record.
        """

    def ipc_handle(self) -> bytes:
        """Return a handle for Event.from_ipc_handle()."""

    def close(self) -> None:
        """Give it back. Waits and fences are unaffected."""

    def __enter__(self) -> Self: ...

    def __exit__(self, arg0: object | None, arg1: object | None, arg2: object | None, /) -> None: ...

    def __reduce__(self) -> tuple[Any, ...]: ...

    def __repr__(self) -> str: ...

class EventPool:
    """Hands out events for one record each, from a free list per device."""

    def __init__(self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = True, *, reuse: bool = True, wait_policy: evring._types.WaitPolicy | None = None) -> None:
        """
        The options are Event's. Without `reuse`, events that come back are closed.
        """

    @staticmethod
    def instance() -> EventPool:
        """Return the process-wide pool."""

    def acquire(self, stream: evring._types.StreamLike | None = None) -> PooledEvent:
        """Return a new event with all that a record on the stream needs."""

    def record(self, stream: evring._types.StreamLike | None = None, *, after: evring._types.Arrays | None = None) -> PooledEvent:
        """Acquire an event and record it."""

    def count_free(self, device: evring._types.DeviceLike | None = None) -> int:
        """Count the free events of one GPU, of 'cpu', or by default of all."""

    def __repr__(self) -> str: ...

class Poller:
    """A descriptor that is readable while any of its fences is done."""

    def __init__(self, is_blocking: bool) -> None:
        """A blocking one is for wait(), and not for fileno()."""

    def wait(self) -> None: ...

    def wake(self) -> None: ...

    def fileno(self) -> int: ...

    def add(self, fence: Fence, tag: int) -> None: ...

    def remove(self, tag: int) -> None: ...

    def take(self) -> list[int]:
        """Return the tags of the fences that are done. Never blocks."""

class BufferBase:
    """The compiled half of evring.Buffer."""

    def __init__(self) -> None: ...

    def __dlpack__(self, *, stream: object | None = None, max_version: tuple[int, int] | None = None, dl_device: object | None = None, copy: bool | None = None) -> object:
        """Export the memory as one dimension of uint8."""

    def __dlpack_device__(self) -> tuple[int, int]: ...

    @property
    def address(self) -> int:
        """Where the memory starts, on its device."""

    def _open(self, name: str, timeout: float | None) -> None: ...

    def _import(self, handle: evring._types.HandleLike | None) -> None: ...

    def _fail(self, error: object) -> None: ...

    def _close(self, is_failing: bool) -> None: ...

    def ipc_handle(self) -> bytes:
        """Return 64 bytes that name it to another process."""

    @property
    def name(self) -> str | None:
        """Its name, if it has one."""

    def _create(self, nbytes: int, device: evring._types.DeviceLike | None, name: str | None) -> None: ...

    @property
    def nbytes(self) -> int:
        """Its size."""

    @property
    def device(self) -> Any:
        """Its GPU, or None for the host."""

    def prepare(self, stream: evring._types.StreamLike | None = None) -> None:
        """
        Let a GPU's stream use it: host memory is pinned, and another GPU's is opened to it.
        """

class Slot:
    """
    One message in a channel's memory, for DLPack or memoryview().

    The end of a `with` block gives it back, after the work that is then on the stream. That commits a
    writer's message, unless an exception ends the block. Do not use its memory afterwards.
    """

    def __dlpack__(self, *, stream: object | None = None, max_version: tuple[int, int] | None = None, dl_device: object | None = None, copy: bool | None = None) -> object:
        """Export the memory as one dimension of uint8."""

    def __dlpack_device__(self) -> tuple[int, int]: ...

    @property
    def address(self) -> int:
        """Where the memory starts, on its device."""

    @property
    def sequence(self) -> int:
        """The message's number, from 1. A writer's is 0 until it commits."""

    @property
    def nbytes(self) -> int:
        """
        The message's size. That is the whole slot's, unless its writer lowers it.
        """

    @nbytes.setter
    def nbytes(self, arg: int, /) -> None: ...

    @property
    def note(self) -> bytes:
        """Up to 4,096 bytes that the host can read at once."""

    @note.setter
    def note(self, arg: bytes | bytearray | memoryview, /) -> None: ...

    @property
    def device(self) -> Any:
        """Its GPU, or None for the host."""

    def commit(self) -> None:
        """Give a writer's slot back, with its message."""

    def release(self) -> None:
        """Give the slot back. A writer's message is withdrawn."""

    def __enter__(self) -> Self: ...

    def __exit__(self, arg0: object | None, arg1: object | None, arg2: object | None, /) -> None: ...

    def _describe(self, note: bytes, size: int, is_for_host: bool) -> None: ...

    def _copy(self, to: int, source: int, nbytes: int, on_gpu: bool, blocks: bool) -> None: ...

    def _move_to(self, stream: Stream) -> None: ...

    @property
    def _is_on_torch_stream(self) -> bool: ...

def address_of(buffer: object) -> int:
    """Return where a contiguous buffer starts."""

NOTE_SIZE: int = 262144

class ChannelBase:
    """The compiled half of evring.Channel."""

    def __init__(self) -> None: ...

    def _open(self, name: str, timeout: float | None) -> None: ...

    def _import(self, handle: evring._types.HandleLike | None) -> None: ...

    def _fail(self, error: object) -> None: ...

    def _close(self, is_failing: bool) -> None: ...

    def ipc_handle(self) -> bytes:
        """Return 64 bytes that name it to another process."""

    @property
    def name(self) -> str | None:
        """Its name, if it has one."""

    def _create(self, slots: int, slot_bytes: int, device: evring._types.DeviceLike | None, mode: int, name: str | None) -> None: ...

    def write(self, timeout: float | None = None, stream: evring._types.StreamLike | None = None) -> Slot:
        """Wait for a free slot, to fill in a `with` block."""

    def read(self, timeout: float | None = None, stream: evring._types.StreamLike | None = None, *, finished: bool = False) -> Slot:
        """
        Wait for a message, to use in a `with` block. The stream waits for the writer's GPU.

        With `finished` the host waits for that instead, so the message cannot turn out to have failed.
        """

    def _poll(self, is_for_writing: bool, stream: evring._types.StreamLike | None, finished: bool, poller: Poller, tag: int) -> Slot | None: ...

    def _expect_producer(self, pid: int) -> None: ...

    def _export_to_child(self) -> bytes: ...

    def _expect_child(self, pid: int) -> None: ...

    def _shape(self) -> tuple[int, int, int, evring._types.Kind]: ...

    @property
    def writers(self) -> int:
        """How many writers it has now, with those that are expected."""

    @property
    def readers(self) -> int:
        """How many readers it has now."""

    @property
    def sequence(self) -> int:
        """The number of the latest message; 0 if there is none."""

    @property
    def device(self) -> Any:
        """
        Its GPU. None for the host, and until this process has started the GPU's driver.
        """

def has_obligations() -> bool:
    """Return whether this process has a producer role or an open promise."""

def end_obligations(is_failing: bool, only_orphans: bool = False) -> None:
    """
    End this process's producer roles and drop its promises.

    The orphans are the roles whose events the exit has dropped already.
    """

def target_frame() -> object:
    """
    Return the frame of this Process's target, if it is held for a producer's sake.
    """

def release_target_frame() -> None:
    """
    Free that frame's variables. Producers that go with them become orphans.
    """

def version() -> str:
    """Return the version of libevring."""

def flush(timeout: float | None = None) -> None:
    """
    Block until this process's stream records have completed or failed.

    A normal exit does so for up to 5 seconds.
    """

def attach() -> None:
    """
    Connect to the daemon now, starting it if need be, instead of at the first event.
    """

def list_events(prefix: str = '') -> list[str]:
    """Return the names of the events that start with `prefix`, sorted."""

def socket_path() -> str:
    """Return the socket of the daemon that this process uses or would use."""

def set_label(label: str) -> None:
    """Name this process in other processes' errors and in tools: 'rank 3'."""

def prepare(stream: evring._types.StreamLike | None = None) -> None:
    """
    Load the kernels of timed records and status words now.

    Loading them on first use blocks while any stream of the GPU waits.
    """

def device_count(kind: evring._types.Kind = 'cuda') -> int:
    """
    Count the usable GPUs of a kind. This initialises their driver, but no context.
    """

def synchronize(device: evring._types.DeviceLike) -> None:
    """Block until a GPU has done all of this process's work."""

def handle_to_text(handle: evring._types.HandleLike) -> str:
    """
    Return a handle as the 128 hex digits that the command line and gRPC use.
    """

def handle_from_text(text: evring._types.HandleLike) -> bytes:
    """Return the bytes of a handle's text."""

def prepare_exit(status: int) -> None:
    """Do what exit() would, for a process that is about to call _exit()."""

def show_getter(type: type, getter: object) -> None:
    """Replace the __get__ that inspecting a type finds."""
