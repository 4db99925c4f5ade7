"""Fence.on_done(). Callbacks run on a thread of Python's own, not on the library's, where waiting
for the GIL would delay the search for GPU faults and would be fatal while Python shuts down."""

import inspect
import itertools
import os
import sys
import threading

from evring._errors import Error
from evring._native import Fence
from evring._types import Callback
from evring._watch import Watch

_EXIT_PATIENCE_SECONDS = 5


class _Dispatcher:
    """The thread that runs callbacks, and the fences that they are waiting for."""

    def __init__(self) -> None:
        self._watch = Watch(is_blocking=True)
        self._waiting: dict[int, tuple[Fence, Callback]] = {}
        self._tickets = itertools.count()
        self._is_stopped = False
        self._thread = threading.Thread(target=self._run, name="evring-callbacks", daemon=True)
        try:
            self._thread.start()
        except RuntimeError:  # Python 3.12 starts no thread in an exit handler.
            main = threading.main_thread()
            if main.is_alive() or threading.current_thread() is not main:
                raise

    def add(self, fence: Fence, callback: Callback) -> None:
        ticket = next(self._tickets)
        self._waiting[ticket] = fence, callback
        try:
            self._watch.add(fence, lambda: self._call(ticket))
        except Error:
            del self._waiting[ticket]
            raise
        if not self._thread.is_alive():
            self._run_done()

    def stop(self) -> None:
        self._is_stopped = True
        self._watch.poller.wake()
        if not self._thread.is_alive():
            self._run_done()
        elif self._thread is not threading.current_thread():
            self._thread.join(_EXIT_PATIENCE_SECONDS)

    def _run(self) -> None:
        while not self._is_stopped:
            self._watch.poller.wait()
            self._watch.run_due()
        self._run_done()

    def _run_done(self) -> None:
        # The library may not have noticed yet what the program knows to be done.
        for ticket, (fence, _) in self._waiting.copy().items():
            if _outcome_of(fence)[0]:
                self._call(ticket)

    def _call(self, ticket: int) -> None:
        if waiting := self._waiting.pop(ticket, None):
            fence, callback = waiting
            _run_callback(callback, _outcome_of(fence)[1])


def _run_callback(callback: Callback, error: Error | None) -> None:
    """Never raises: the other callbacks must still run."""
    try:
        callback(error)
    except BaseException as raised:  # noqa: BLE001
        try:
            sys.excepthook(type(raised), raised, raised.__traceback__)
        except BaseException as also:  # noqa: BLE001
            sys.__excepthook__(type(also), also, also.__traceback__)


def _outcome_of(fence: Fence) -> tuple[bool, Error | None]:
    """Whether the record is done, and why it failed."""
    try:
        return fence.query(), None
    except Error as error:
        return True, error


_lock = threading.Lock()
_dispatcher: _Dispatcher | None = None


def call_when_done(fence: Fence, callback: Callback) -> None:
    global _dispatcher
    if not callable(callback):
        raise TypeError(f"expected a callable, not {type(callback).__name__}")
    if inspect.iscoroutinefunction(callback):
        raise TypeError("on_done() would never await a coroutine function; use `await fence`")
    with _lock:
        _dispatcher = _dispatcher or _Dispatcher()
    _dispatcher.add(fence, callback)


def finish() -> None:
    """Run the callbacks of the records that are done, and wait for no others from now on."""
    if _dispatcher:
        _dispatcher.stop()


def _forget_parent() -> None:
    global _lock, _dispatcher
    _lock, _dispatcher = threading.Lock(), None


os.register_at_fork(after_in_child=_forget_parent)
