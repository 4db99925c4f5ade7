"""The exceptions, one for each status of the C ABI."""

import os
import traceback
from typing import Any, NamedTuple

from evring._native import Fence


class _Process(NamedTuple):
    pid: int
    command: str
    label: str


class Culprit(_Process):
    """The process that an event's break is blamed on: its pid, command and label, and its `host`.

    For a host that has gone silent, the pid is 0.
    """

    host: str = ""


class Error(RuntimeError):
    """The base of evring's exceptions."""


class Timeout(Error, TimeoutError):
    """The record is still pending, or has not been made."""


class Broken(Error):
    """The event broke, and the record failed.

    fence: the record that failed, or None where its event is not open in this process.
    culprit: the process that died, failed or aborted.
    reason: what an abort or a failed promise gave as one.
    sequence: that of the record or the channel's message that failed; 0 if it is about none.
    """

    def __init__(self, *args: object) -> None:
        super().__init__(*args)
        # Not defaults of the class: Ray raises an instance of a subclass that asks the original
        # error only for the attributes that it cannot find.
        self.fence: Fence | None = None
        self.culprit: Culprit = Culprit(0, "", "")
        self.reason: str = ""
        self.sequence: int = 0

    def __reduce__(self) -> tuple[Any, ...]:
        # An error must arrive even where its fence cannot be opened, or a process pool hangs.
        state = dict(vars(self), fence=None)
        try:
            handle = self.fence.ipc_handle() if self.fence else None
        except Error:
            handle = None
        return _rebuild_broken, (type(self), self.args, state, handle)


class ProducerLost(Broken):
    """A process died with a record unfinished, or as the last producer."""


class ProducerClosed(Broken):
    """The last producer closed the event, or exited normally."""


class Aborted(Broken):
    """Somebody aborted, a promise was failed or dropped, or a wait ahead passed its deadline."""


class DeviceError(Broken):
    """A recorder's GPU context faulted or was destroyed."""


class PeerLost(Broken):
    """Another host has been silent for too long. Whether its processes live is not known."""


class Expired(Error):
    """The event or the timestamp is gone, and the answer went with it."""


class InvalidHandle(Error):
    """The bytes are truncated, altered or no handle."""


class WrongDomain(Error):
    """The handle is another user's, daemon's or machine's."""


class NotFound(Error):
    """No event has the name."""


class AlreadyExists(Error):
    """Another event has the name."""


class NotReady(Error):
    """The record is pending, so it has no time yet."""


class RingFull(Error):
    """A host record or promise, while the record 32 before it is pending."""


class InvalidArgument(Error, ValueError):
    """The call cannot be made like this. The message says why."""


class Unsupported(Error, ValueError):
    """This event, stream, GPU or build cannot do that."""


class PermissionDenied(Error):
    """The daemon or its folder is not for this user."""


class QuotaExceeded(Error):
    """A limit of the daemon was reached. The message names it."""


class Unavailable(Error):
    """No daemon answered in time, or the system refused a resource."""


_BY_NAME = {each.__name__: each for each in Error.__subclasses__()}
BROKEN_BY_NAME = {each.__name__: each for each in Broken.__subclasses__()}


def make(name: str, message: str) -> Error:
    return _BY_NAME.get(name, Error)(message)


def make_broken(
    name: str, message: str, fence: Fence | None, sequence: int, reason: str, *culprit: Any
) -> Broken:
    error = BROKEN_BY_NAME[name](message)
    error.fence, error.sequence, error.reason = fence, sequence, reason
    error.culprit = Culprit(*culprit[:3])
    error.culprit.host = culprit[3] or os.uname().nodename
    return error


def _rebuild_broken(
    kind: type[Broken], args: tuple[Any, ...], state: dict[str, Any], handle: bytes | None
) -> Broken:
    error = kind(*args)
    vars(error).update(state)
    try:
        error.fence = Fence.from_ipc_handle(handle) if handle else None
    except Error:
        pass
    return error


def is_failure(error: BaseException | None) -> bool:
    """Whether code that is left by this exception has failed."""
    if isinstance(error, SystemExit):
        return error.code not in (None, 0)
    return error is not None


def reason_for(error: BaseException) -> str:
    """The exception on one line that the library accepts."""
    text = " ".join("".join(traceback.format_exception_only(error)).replace("\0", " ").split())
    return text.encode(errors="replace").decode()
