"""Follows the buffers and channels that a multiprocessing.Process is given.

The parent may close one before the child has opened it, and either may end before it has used it.
Python has no hook for the start of a Process, so this module wraps that method.
"""

from __future__ import annotations

import contextlib
import functools
import os
import threading
import weakref
from collections.abc import Sequence
from multiprocessing.process import BaseProcess
from typing import TYPE_CHECKING, Any, NamedTuple

from evring._errors import Error
from evring._native import Event, Fence
from evring._streams import HOST

if TYPE_CHECKING:
    from evring._sharing import Shared


class Gift(NamedTuple):
    shared: Shared
    handle: bytes
    receipt: Event  # The child records on it once it has opened the memory.


class _Start(threading.local):
    """The Process that this thread is starting, and its gifts by the ids of their objects."""

    process: BaseProcess | None = None
    gifts: dict[int, Gift] = {}  # noqa: RUF012 - Each start has its own.
    inherited: Sequence[bytes] = ()  # The handles of what else a fork has passed on.


_start = _Start()
_all: weakref.WeakValueDictionary[int, Shared] = weakref.WeakValueDictionary()


def install_hooks() -> None:
    real_start = BaseProcess.start

    @functools.wraps(real_start)
    def start(process: BaseProcess) -> None:
        _start.process, _start.gifts = process, {}
        try:
            _give_arguments(process)
            real_start(process)
            for gift in _start.gifts.values():
                _follow(gift, process)
            if _start.inherited:
                _keep_until_its_end(process, _start.inherited)
        finally:
            vars(_start).clear()

    BaseProcess.start = start  # type: ignore[assignment, method-assign]
    os.register_at_fork(before=_note_inheritance, after_in_child=_open_gifts)


def note_opened(shared: Shared) -> None:
    _all[id(shared)] = shared


def give(shared: Shared) -> Gift | None:
    """None unless this thread is starting a Process."""
    if _start.process is None:
        return None
    if id(shared) not in _start.gifts:
        _start.gifts[id(shared)] = Gift(shared, shared._export_to_child(), Event())
    return _start.gifts[id(shared)]


def keep_if_dropped_by_start(shared: Shared) -> None:
    """start() drops its arguments, and a fork does not reveal one that is nested deep inside them."""
    if _start.process is not None:
        kept = vars(_start.process).setdefault("_evring_arguments", [])
        kept.append(anchor_of(shared.ipc_handle()))


def anchor_of(handle: bytes) -> Event:
    """The event behind a handle, which keeps the memory for as long as it is open."""
    return Event.from_ipc_handle(None, handle)


def keep_until_done(handles: Sequence[bytes], fence: Fence) -> None:
    anchors = [anchor_of(each) for each in handles]

    def release(_: Error | None) -> None:
        for anchor in anchors:
            anchor.close()

    fence.on_done(release)


def acknowledge(receipt: bytes) -> None:
    with Event.from_ipc_handle(None, receipt, producer=True) as event:
        event.record(HOST)


def _give_arguments(process: Any) -> None:
    """A fork pickles nothing. Its target and arguments are among the attributes of the Process."""
    for attribute in vars(process).values():
        items = attribute.values() if type(attribute) is dict else attribute
        for item in items if type(attribute) in (dict, tuple, list) else [attribute]:
            if id(item) in _all:
                with contextlib.suppress(Error):  # It is closed.
                    give(item)


def _follow(gift: Gift, child: BaseProcess) -> None:
    """Never raises, since the child is running."""
    try:
        gift.shared._expect_child(child.pid or 0)
    except Error:
        with contextlib.suppress(Error):
            gift.shared.ipc_handle()  # The child is a stranger then.
    with contextlib.suppress(Error), gift.receipt:  # The child may have closed it already.
        gift.receipt.expect_producer(child)
        keep_until_done([gift.handle], gift.receipt.fence(1))


def _keep_until_its_end(child: BaseProcess, handles: Sequence[bytes]) -> None:
    """That takes no memory, which the child's inherited descriptors hold anyway."""
    with contextlib.suppress(Error), Event() as life:
        life.expect_producer(child)
        keep_until_done(handles, life.fence(1))


def _note_inheritance() -> None:
    """A forked child can also reach what it was not given, as through a global.

    Exporting tells a channel of such a stranger. What has a name is not kept for it, since whoever
    closes that expects the name to go.
    """
    inherited = []
    for reference in _all.valuerefs():
        if (shared := reference()) is not None and id(shared) not in _start.gifts:
            with contextlib.suppress(Error):
                handle = shared.ipc_handle()
                if _start.process and shared._opened_by == os.getpid() and not shared.name:
                    inherited.append(handle)
    _start.inherited = inherited


def _open_gifts() -> None:
    gifts = _start.gifts
    vars(_start).clear()
    for gift in gifts.values():
        with contextlib.suppress(Error):  # The child's first use will raise it.
            _ = gift.shared.name  # Any use makes a forked child a holder.
            acknowledge(gift.receipt.ipc_handle())
