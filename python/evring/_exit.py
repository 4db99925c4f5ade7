"""Ends producer roles and promises where the library's own exit handler would be late or absent.

That handler sees the exit status, and so tells a producer that closed from one that was lost. But
Python first joins its threads and children, which may be waiting for this process's records, and a
forked Process runs no exit handler at all.
"""

import atexit
import enum
import multiprocessing
import multiprocessing.util
import opcode
import os
import sys
import threading
from types import FrameType
from typing import Any, NoReturn

from evring import _callbacks, _errors, _native, _stored_exceptions


class _Ending(enum.Enum):
    """What is known of the exit status before the process exits."""

    SUCCESS = enum.auto()
    FAILURE = enum.auto()
    UNKNOWN = enum.auto()  # Python does not reveal the status of a program's sys.exit().


_ending: _Ending | None = None
_program_frame: FrameType | None = None


def install_hooks() -> None:
    _begin_process()
    os.register_at_fork(after_in_child=_begin_process)
    atexit.register(_callbacks.finish)
    _intercept_thread_joins()
    _add_finalizer(None)
    # A forked Process starts by forgetting its parent's finalizers.
    multiprocessing.util.register_after_fork(_native, _add_finalizer)


def _begin_process() -> None:
    global _ending, _program_frame
    _ending = None
    frame = sys._current_frames().get(threading.main_thread().ident or 0)
    while frame and frame.f_back:
        frame = frame.f_back
    # An application that embeds Python has no arguments, and goes on after its outermost frame.
    is_main = frame and frame.f_code.co_name in ("<module>", "_run_module_as_main")
    _program_frame = frame if is_main and sys.orig_argv else None


def _begin_exit() -> None:
    """Runs before threads are joined and before children are, in whichever order that comes."""
    global _ending, _program_frame
    if _ending is None:
        _ending = _ending_of_process() or _ending_of_program()
        _program_frame = None
        _release_dropped_producers()
        _native.release_target_frame()
    if _has_threads() or _has_children():
        # Unless the process has failed, its threads may still record on what is held.
        _native.end_obligations(_ending != _Ending.SUCCESS, only_orphans=_ending != _Ending.FAILURE)


def _before_joining_children() -> None:
    _begin_exit()
    if _has_children():
        if _has_threads():  # They may still record. A Process would join them after its children.
            threading._shutdown()  # type: ignore[attr-defined]
        _native.end_obligations(_ending != _Ending.SUCCESS)
    if multiprocessing.parent_process() is not None:
        _intercept_exit()


def _release_dropped_producers() -> None:
    """Frees the producers that only garbage or a stored exception still holds. They then count as
    lost, where an exit status of 0 would have made them count as closed."""
    if _ending != _Ending.FAILURE and _native.has_obligations():
        _stored_exceptions.release_frames(spared=_native.target_frame())


def _ending_of_process() -> _Ending | None:
    """None unless this is called by a multiprocessing.Process whose target has ended."""
    frame: FrameType | None = sys._getframe()
    while frame and not _is_bootstrap(frame):
        frame = frame.f_back
    if frame is None:
        return None
    # The variable is unset while the target's exception is still on its way.
    status, error = frame.f_locals.get("exitcode"), sys.exc_info()[1]
    if status is None and error is None:
        return _Ending.UNKNOWN
    has_failed = _errors.is_failure(error) if status is None else status != 0
    return _Ending.FAILURE if has_failed else _Ending.SUCCESS


def _is_bootstrap(frame: FrameType) -> bool:
    module = frame.f_globals.get("__name__")
    return frame.f_code.co_name == "_bootstrap" and module == "multiprocessing.process"


def _ending_of_program() -> _Ending:
    """A program whose outermost frame has run to its end exits with 0."""
    if _program_frame is None or hasattr(sys, "ps1"):  # A prompt has a frame for each statement.
        return _Ending.UNKNOWN
    last_instruction = _program_frame.f_code.co_code[_program_frame.f_lasti]
    if opcode.opname[last_instruction].startswith("RETURN_"):
        return _Ending.SUCCESS
    uncaught = getattr(sys, "last_traceback", None)
    return _Ending.FAILURE if uncaught and uncaught.tb_frame is _program_frame else _Ending.UNKNOWN


def _has_children() -> bool:
    return any(not child.daemon for child in multiprocessing.active_children())


def _has_threads() -> bool:
    main = threading.main_thread()
    return any(each is not main and not each.daemon for each in threading.enumerate())


def _add_finalizer(_: object) -> None:
    # 0 is the last priority to run before multiprocessing joins the process's children.
    multiprocessing.util.Finalize(None, _before_joining_children, exitpriority=0)


def _intercept_thread_joins() -> None:
    """Runs _begin_exit() before Python joins its threads. With threading._register_atexit(), an
    executor that is imported later would join its workers before that."""
    module: Any = threading
    real_shutdown = module._shutdown

    def release_and_join() -> None:
        try:
            _begin_exit()
            had_threads = _has_threads()
        finally:
            real_shutdown()
        if had_threads:  # One of them may have failed since.
            _release_dropped_producers()

    module._shutdown = release_and_join


def _intercept_exit() -> None:
    """A forked Process leaves by os._exit(), which runs no exit handler, so it would seem to have
    crashed. Wrapping that function is the only way to learn the status. This happens only once the
    target has returned, so the program's own calls of os._exit() are unaffected."""
    real_exit = os._exit

    def prepare_and_exit(status: int) -> NoReturn:
        try:
            _callbacks.finish()
            # The Process has flushed already, but the callbacks may have printed since.
            multiprocessing.util._flush_std_streams()  # type: ignore[attr-defined]
            _native.prepare_exit(status)
        finally:
            real_exit(status)

    os._exit = prepare_and_exit
