"""An event back end for LMCache's multiprocess mode, selected by LMCACHE_DEVICE_BACKEND=evring."""

from __future__ import annotations

import functools
import logging
from dataclasses import dataclass
from typing import Any, NoReturn

import evring

__all__ = ["EventBackend"]

# What the other process's end looks like. A handle is Expired only if its record may have failed.
_PEER_GONE = (evring.ProducerLost, evring.ProducerClosed, evring.Expired)


@dataclass(frozen=True)
class _ExpiredEvent:
    """Raises when it is used. LMCache opens handles inside calls where it expects no error."""

    message: str

    def query(self) -> NoReturn:
        raise evring.Expired(self.message)

    synchronize = query


class EventBackend:
    """LMCache's `EventIPCBackend` on evring's events."""

    device_type = "cuda"  # PyTorch's name for ROCm's devices too.

    def check_event_support(self, device: object) -> None:
        """Raises `evring.Error`, a `RuntimeError`, if there is no daemon to be had."""
        evring.attach()

    def create_event(self, device: object) -> evring.Event:
        """Returns an event, whose device will be that of the stream that records it."""
        return evring.Event(label="lmcache")

    def export_event(self, event: evring.Event, device: object) -> bytes:
        return event.ipc_handle()

    def import_event(self, handle: bytes, device: object) -> evring.Event | _ExpiredEvent:
        try:
            return evring.Event.from_ipc_handle(None, handle)
        except evring.Expired as error:
            return _ExpiredEvent(str(error))

    def record_event(self, event: evring.Event, stream: Any) -> None:
        event.record(stream)

    def wait_event(self, event: evring.Event | _ExpiredEvent, stream: object) -> None:
        """Blocks the host until the record has completed, and raises if it fails.

        LMCache commits whatever its stream goes on to copy, and checks nothing. So a failed wait on
        the stream would either cache garbage or, left unchecked, end the server for every engine.
        """
        event.synchronize()

    def query_event(self, event: evring.Event | _ExpiredEvent) -> bool:
        """Whether the record has completed. That of a server that has died never does.

        The engine polls this where an exception would end it. Its heartbeat notices the same death,
        fails the pending requests and goes on without the cache. Any other failure does raise: the
        server still answers the heartbeat then, so its requests would be pending for ever.
        """
        try:
            return event.query()
        except _PEER_GONE as error:
            _log_once(f"{type(error).__name__}: {error}")
            return False

    def synchronize_event(self, event: evring.Event | _ExpiredEvent, device: object) -> None:
        event.synchronize()


@functools.lru_cache
def _log_once(failure: str) -> None:
    logging.getLogger(__name__).error("an LMCache transfer will never finish: %s", failure)
