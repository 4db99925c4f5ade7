"""What buffers and channels have in common: opening, pickling and closing."""

from __future__ import annotations

import collections
import contextlib
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

from evring import _children, _errors
from evring._errors import Error
from evring._native import Event
from evring._types import HandleLike

if TYPE_CHECKING:
    from typing_extensions import Self

_MOST_RECEIPTS = 256


class Shared:
    """A mixin for a compiled class that has these methods."""

    if TYPE_CHECKING:

        def _open(self, name: str, timeout: float | None) -> None: ...
        def _import(self, handle: HandleLike | None) -> None: ...
        def _fail(self, error: object) -> None: ...
        def _close(self, is_failing: bool) -> None: ...
        def _export_to_child(self) -> bytes: ...
        def _expect_child(self, pid: int) -> None: ...
        def ipc_handle(self) -> bytes: ...
        @property
        def name(self) -> str | None: ...

    # An event for each pickle, on which its receiver records once it has opened the memory.
    _receipts: collections.deque[Event] | None = None

    @classmethod
    def open(cls, name: str, timeout: float | None = 0) -> Self:
        """Open it by its name, waiting up to `timeout` for that to appear."""
        return cls._make(lambda self: self._open(name, timeout))

    @classmethod
    def from_ipc_handle(cls, handle: HandleLike) -> Self:
        """Open it by its handle. That is Expired once all holders have closed it or died."""
        return cls._make(lambda self: self._import(handle))

    def close(self) -> None:
        """Let go of it. The memory is freed when no process has it open or has an array in it."""
        self._close(False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._close(_errors.is_failure(error))

    def __reduce__(self) -> tuple[Any, ...]:
        if gift := _children.give(self):
            return _unpickle, (type(self), gift.handle, gift.receipt.ipc_handle())
        handle, receipt = self.ipc_handle(), Event()
        unread = [each for each in self._receipts or () if not each.fence(1).query()]
        self._receipts = collections.deque([*unread, receipt], _MOST_RECEIPTS)
        return _unpickle, (type(self), handle, receipt.ipc_handle())

    def __deepcopy__(self, memo: object) -> NoReturn:
        raise TypeError(f"a copy of an evring.{type(self).__name__} would share the memory")

    def __del__(self) -> None:
        """A queue drops what it has pickled before the receiver has opened it."""
        if sys.is_finalizing():
            return
        with contextlib.suppress(Error):
            _children.keep_if_dropped_by_start(self)
            for receipt in self._receipts or ():
                if not receipt.fence(1).query():
                    _children.keep_until_done([self.ipc_handle()], receipt.fence(1))

    @classmethod
    def _make(cls, begin: Callable[[Self], None]) -> Self:
        self = cls.__new__(cls)
        super(Shared, self).__init__()
        begin(self)
        self._note_opened()
        return self

    def _note_opened(self) -> None:
        self._opened_by = os.getpid()
        _children.note_opened(self)


def _unpickle(kind: type[Shared], handle: bytes, receipt: bytes) -> Shared:
    """An error is left for the first use, since a process pool hangs if unpickling raises."""
    try:
        opened = kind.from_ipc_handle(handle)
    except Error as error:
        opened = kind.__new__(kind)
        super(Shared, opened).__init__()
        opened._fail(error.with_traceback(None))
    with contextlib.suppress(Error):
        _children.acknowledge(receipt)
    return opened
