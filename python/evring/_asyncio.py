"""`await fence`. Each event loop reads one descriptor, and no wait takes a thread."""

import asyncio
import os
import weakref
from collections.abc import Generator
from typing import Any

from evring._native import Fence
from evring._watch import Watch

_watches: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, Watch] = weakref.WeakKeyDictionary()
os.register_at_fork(after_in_child=_watches.clear)


def await_fence(fence: Fence) -> Generator[Any, None, None]:
    if fence.query():
        return
    loop = asyncio.get_running_loop()
    if (watch := _watches.get(loop)) is None:
        watch = _watches[loop] = Watch()
        loop.add_reader(watch.fileno(), watch.run_due)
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
