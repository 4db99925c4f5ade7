"""Awaiting fences and slots. Each event loop reads one descriptor, and no wait takes a thread."""

import asyncio
import os
import weakref
from collections.abc import Callable, Generator
from typing import Any

from evring._native import Fence, Poller, Slot
from evring._watch import Watch

_watches: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, Watch] = weakref.WeakKeyDictionary()
os.register_at_fork(after_in_child=_watches.clear)


def _watch_of(loop: asyncio.AbstractEventLoop) -> Watch:
    if (watch := _watches.get(loop)) is None:
        watch = _watches[loop] = Watch()
        loop.add_reader(watch.fileno(), watch.run_due)
    return watch


def await_fence(fence: Fence) -> Generator[Any, None, None]:
    if fence.query():
        return
    loop = asyncio.get_running_loop()
    watch = _watch_of(loop)
    done: asyncio.Future[None] = loop.create_future()

    def wake() -> None:
        if not done.cancelled():
            done.set_result(None)

    tag = watch.add(fence, wake)
    try:
        yield from done
    finally:
        watch.remove(tag)
    fence.query()  # Raises if it failed.


async def await_slot(
    attempt: Callable[[Poller, int], Slot | None], timeout: float | None
) -> Slot | None:
    """None once the time is up. A cancellation loses nothing, since no wait holds a slot."""
    loop = asyncio.get_running_loop()
    watch = _watch_of(loop)
    await asyncio.sleep(0)  # Or a channel that is always ready would starve the other tasks.
    end = None if timeout is None else loop.time() + timeout
    while end is None or loop.time() < end:
        changed = asyncio.Event()
        tag = watch.new_tag(changed.set)
        timer = None if end is None else loop.call_at(end, changed.set)
        try:
            if (slot := attempt(watch.poller, tag)) is not None:
                return slot
            await changed.wait()
        finally:
            watch.remove(tag)
            watch.poller.remove(tag)  # The fences that have not woken it.
            if timer:
                timer.cancel()
    return None
