"""Buffers and channels."""

import functools
import operator
import os
from collections.abc import AsyncIterator, Iterator
from typing import Any, get_args

from evring import _devices, _messages, _native, _pieces, _processes, _unnamed
from evring._errors import Error, InvalidArgument, ProducerClosed
from evring._messages import Message
from evring._native import Slot, Stream
from evring._sharing import Shared
from evring._streams import HOST
from evring._types import DeviceLike, Kind, Mode, ProcessLike, StreamLike

_MODES: tuple[Mode, ...] = get_args(Mode)
_NO_BLOCK_ARGUMENT = (
    "the timeout is in seconds or None, not True; a channel has no `block` argument"
)


class Buffer(Shared, _native.BufferBase):
    """Memory that processes share, for DLPack or memoryview(). It pickles.

    It outlives its creator, and is freed when its last holder has closed it or died.
    """

    def __init__(
        self, nbytes: int, device: DeviceLike | None = None, name: str | None = None
    ) -> None:
        super().__init__()
        self._create(operator.index(nbytes), device, name)
        self._note_opened()

    def __repr__(self) -> str:
        try:
            return f"<evring.Buffer {_name_in_repr(self.name)}of {self.nbytes} bytes>"
        except Error:
            return "<evring.Buffer, closed>"

    def _export_to_child(self) -> bytes:
        return self.ipc_handle()

    def _expect_child(self, pid: int) -> None:
        """Nobody waits on a buffer."""


class Channel(Shared, _native.ChannelBase):
    """Hands messages from any number of writers to any number of readers. It pickles.

    queue: a message goes to one reader, and a slow reader holds up the writers.
    broadcast: it goes to every reader that has joined, with the same effect.
    latest: a reader gets the newest message that it has not had, and holds up nobody.

    Each Channel object becomes a writer with its first put() or write(), and a reader with its first
    get() or read(). A reader gets ProducerLost once for each writer that dies, and can then go on.
    When all writers have closed and no message is left, it gets ProducerClosed and iteration ends.
    """

    # These stand for a channel that could not be unpickled, whose first use then says why.
    _mode, _slots, _slot_bytes = 0, 0, 1 << 40
    _kind: Kind = "host"

    def __init__(
        self,
        slots: int = 4,
        slot_bytes: int = 1 << 20,
        device: DeviceLike | None = None,
        mode: Mode = "queue",
        name: str | None = None,
    ) -> None:
        super().__init__()
        if mode not in _MODES:
            raise InvalidArgument(f"{mode!r} is not one of the modes {', '.join(_MODES)}")
        sizes = operator.index(slots), operator.index(slot_bytes)
        self._create(*sizes, device, _MODES.index(mode), name)
        self._note_opened()

    @property
    def mode(self) -> Mode:
        """Who gets a message: 'queue', 'broadcast' or 'latest'."""
        return _MODES[self._mode]

    @property
    def slots(self) -> int:
        """How many messages it has room for."""
        return self._slots

    @property
    def slot_bytes(self) -> int:
        """The size of the largest message."""
        return self._slot_bytes

    def put(
        self, item: object, timeout: float | None = None, stream: StreamLike | None = None
    ) -> None:
        """Copy an item into a slot: tensors and arrays, nested in anything that pickles."""
        if timeout is True:
            raise TypeError(_NO_BLOCK_ARGUMENT)
        message = self._pack(item, stream)
        self._fill(self.write(timeout, HOST), message, stream)

    def get(
        self,
        timeout: float | None = None,
        stream: StreamLike | None = None,
        *,
        device: DeviceLike | None = None,
        finished: bool = False,
    ) -> Any:
        """Copy the next item out of its slot. The caller may keep it.

        A tensor that was on a GPU comes back on one, unless `device` says where PyTorch's tensors
        are to go. `finished` is as for read().
        """
        if timeout is True:
            raise TypeError(_NO_BLOCK_ARGUMENT)
        on, finished = self._terms_of_get(stream, device, finished)
        return self._empty(
            self._retry() or self.read(timeout, on, finished=finished), stream, device
        )

    async def put_async(
        self, item: object, timeout: float | None = None, stream: StreamLike | None = None
    ) -> None:
        """put(), for asyncio."""
        message = self._pack(item, stream)
        self._fill(await self.write_async(timeout, HOST), message, stream)

    async def get_async(
        self,
        timeout: float | None = None,
        stream: StreamLike | None = None,
        *,
        device: DeviceLike | None = None,
        finished: bool = False,
    ) -> Any:
        """get(), for asyncio."""
        on, finished = self._terms_of_get(stream, device, finished)
        slot = self._retry() or await self.read_async(timeout, on, finished=finished)
        return self._empty(slot, stream, device)

    async def write_async(
        self, timeout: float | None = None, stream: StreamLike | None = None
    ) -> Slot:
        """write(), for asyncio."""
        from evring._asyncio import await_slot

        slot = await await_slot(functools.partial(self._poll, True, stream, False), timeout)
        return slot or self.write(_what_is_left_of(timeout), stream)

    async def read_async(
        self,
        timeout: float | None = None,
        stream: StreamLike | None = None,
        *,
        finished: bool = False,
    ) -> Slot:
        """read(), for asyncio."""
        from evring._asyncio import await_slot

        slot = await await_slot(functools.partial(self._poll, False, stream, finished), timeout)
        return slot or self.read(_what_is_left_of(timeout), stream, finished=finished)

    def expect_producer(self, process: ProcessLike) -> None:
        """Count a process as a writer from now on, even if it never gets as far as writing.

        `process` is a pid, a started multiprocessing.Process or a subprocess.Popen.
        """
        if 0 in (getattr(process, "exitcode", None), getattr(process, "returncode", None)):
            # Only Python still knows that it has succeeded, so a writer closes in its place.
            with type(self).from_ipc_handle(self.ipc_handle()) as stand_in:
                stand_in._expect_producer(os.getpid())
        else:
            self._expect_producer(_processes.pid_of(process))

    def abandon(self) -> None:
        """Close as one that is failing: its writer counts as lost."""
        self._close(True)

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        try:
            return self.get()
        except ProducerClosed as error:
            if _is_about_a_message(error):
                raise
            raise StopIteration from None

    def __aiter__(self) -> AsyncIterator[Any]:
        return self

    async def __anext__(self) -> Any:
        try:
            return await self.get_async()
        except ProducerClosed as error:
            if _is_about_a_message(error):
                raise
            raise StopAsyncIteration from None

    def __repr__(self) -> str:
        try:
            name = _name_in_repr(self.name)
        except Error:
            return "<evring.Channel, closed>"
        return f"<evring.Channel {name}{self.mode}, {self.slots} slots of {self.slot_bytes} bytes>"

    def _note_opened(self) -> None:
        super()._note_opened()
        self._mode, self._slots, self._slot_bytes, self._kind = self._shape()

    def _pack(self, item: object, stream: StreamLike | None) -> Message:
        message = _messages.pack(item, _gpu_stream(stream))
        if message.nbytes > self._slot_bytes:
            raise InvalidArgument(
                f"the message has {message.nbytes} bytes, and a slot holds {self._slot_bytes} "
                "(slot_bytes)"
            )
        return message

    def _fill(self, slot: Slot, message: Message, stream: StreamLike | None) -> None:
        note, pieces, offsets, nbytes = message
        is_on_gpu = self._kind != "host"
        with slot:
            places = [each.is_on_gpu for each in pieces]
            slot._describe(note, nbytes, is_on_gpu and not all(places))
            if any(places):
                slot._move_to(_gpu_stream(stream) or _native.torch_stream() or _any_stream(slot))
            elif is_on_gpu and pieces:
                slot._move_to(_gpu_stream(stream) or _any_stream(slot))
            start = slot.address
            for piece, offset in zip(pieces, offsets, strict=True):
                # The caller may change host memory as soon as put() has returned.
                blocks = stream is HOST or not piece.is_on_gpu
                size = piece.description[1]
                slot._copy(
                    start + offset, piece.address, size, is_on_gpu or piece.is_on_gpu, blocks
                )

    def _terms_of_get(
        self, stream: StreamLike | None, device: DeviceLike | None, finished: bool
    ) -> tuple[StreamLike | None, bool]:
        """A host channel's memory is pinned only once some tensor is to go to a GPU."""
        to_host = device is not None and _devices.parse(device)[0] == "host"
        return (HOST if self._kind == "host" else stream), finished or to_host

    def _retry(self) -> Slot | None:
        pid, slot = vars(self).pop("_unread", (0, None))
        return slot if slot and pid == os.getpid() else None

    def _close(self, is_failing: bool) -> None:
        self._retry()
        super()._close(is_failing)

    def _empty(self, slot: Slot, stream: StreamLike | None, device: DeviceLike | None) -> Any:
        is_on_gpu = self._kind != "host"
        descriptions, body = _messages.outline_of(slot, self._read_to_end)
        offsets, end = _messages.lay_out(descriptions)
        if end > slot.nbytes:
            slot.release()
            raise InvalidArgument(f"a message claims to have {end} bytes, and has fewer")
        try:
            named = _gpu_stream(stream)
            gpu = slot.__dlpack_device__()[1] if is_on_gpu else None
            target = None if device is None else _torch_device(device)
            pieces = [_pieces.allocate(each, gpu, target, named) for each in descriptions]
        except BaseException:
            vars(self)["_unread"] = (
                os.getpid(),
                slot,
            )  # For the next get(), as after freeing memory.
            raise
        with slot:
            blocks = stream is HOST
            uses_gpu = bool(pieces) if is_on_gpu else any(each.is_on_gpu for each in pieces)
            if uses_gpu and named and not is_on_gpu:
                slot._move_to(named)
            elif (
                uses_gpu and not named and not (slot._is_on_torch_stream and _native.torch_stream())
            ):
                # Allocating may have started a library, and the caller may go on with either.
                slot._move_to(_any_stream(slot))
                blocks = blocks or not _unnamed.has_one_stream()
            start = slot.address
            for piece, offset in zip(pieces, offsets, strict=True):
                size, on_gpu = piece.description[1], piece.is_on_gpu
                slot._copy(
                    piece.address, start + offset, size, is_on_gpu or on_gpu, blocks or not on_gpu
                )
        return _messages.unpack(body, pieces)

    def _read_to_end(self, slot: Slot, offset: int) -> bytearray:
        copy = bytearray(slot.nbytes - offset)
        is_on_gpu = self._kind != "host"
        if is_on_gpu:
            slot._move_to(_any_stream(slot))
        slot._copy(_native.address_of(copy), slot.address + offset, len(copy), is_on_gpu, True)
        return copy


def _gpu_stream(stream: StreamLike | None) -> Stream | None:
    """The GPU's stream that the caller has named, if any."""
    found = None if stream is None else _native.stream_for_record(stream)
    return None if found is None or found == HOST else found


def _any_stream(slot: Slot) -> Stream:
    """The current one, or where no library has one, the default stream of the slot's GPU."""
    if current := _unnamed.stream_for_copies():
        return current
    kind, index = slot.__dlpack_device__()
    return Stream("cuda" if kind == 2 else "hip", 0, index)


def _torch_device(device: DeviceLike) -> str | int:
    kind, index, _ = _devices.parse(device)
    return "cpu" if kind == "host" else index


def _is_about_a_message(error: ProducerClosed) -> bool:
    """Whether a message has failed because its writer's own input had ended."""
    return error.sequence != 0


def _what_is_left_of(timeout: float | None) -> float | None:
    """After it has run out. One that is negative or NaN stays so, and is refused."""
    return 0 if timeout is not None and timeout >= 0 else timeout


def _name_in_repr(name: str | None) -> str:
    return f"{name!r}, " if name else ""
