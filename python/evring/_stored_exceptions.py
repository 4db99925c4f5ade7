"""An exception that is stored, as in a thread pool's future, keeps the variables of the frames that
it ended. At exit they are freed, so that a producer among them is lost and not taken for held."""

import contextlib
import gc
import traceback
from types import AsyncGeneratorType, CoroutineType, FrameType, GeneratorType

from evring._errors import is_failure


def release_frames(spared: object) -> None:
    """Frees the variables of every finished frame in a traceback but `spared`, and all garbage."""
    _clear_frames(spared)
    gc.collect()


def _clear_frames(spared: object) -> None:
    in_tracebacks: set[FrameType] = set()
    suspended: set[FrameType] = set()
    for each in gc.get_objects():
        # Not isinstance(), which would run the code of lazy proxies.
        kind = type(each)
        if issubclass(kind, BaseException) and is_failure(each):
            in_tracebacks.update(frame for frame, _ in traceback.walk_tb(each.__traceback__))
        elif kind is GeneratorType:
            suspended.add(each.gi_frame)
        elif kind is CoroutineType:
            suspended.add(each.cr_frame)
        elif kind is AsyncGeneratorType:
            suspended.add(each.ag_frame)
    for frame in in_tracebacks - suspended - {spared}:
        with contextlib.suppress(RuntimeError):  # It is still running.
            frame.clear()
