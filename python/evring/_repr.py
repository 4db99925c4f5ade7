"""Reprs say what somebody who is debugging a wait wants to know, and never raise.

A repr does not count as a check of a fence: logging one does not handle its failure.
"""

from evring._errors import BROKEN_BY_NAME, Error
from evring._native import Event, Fence, peek


def of_fence(fence: Fence, title: str) -> str:
    try:
        return _bracket(fence, title, f"sequence={fence.sequence}", _outcome(fence))
    except Error as error:
        return _bracket(fence, title, type(error).__name__)


def of_event(event: Event, title: str) -> str:
    if event.is_closed:
        return _bracket(event, title, "closed")
    try:
        latest = event.fence()
        return _bracket(
            event,
            title,
            f"sequence={latest.sequence}",
            _outcome(latest) if event.is_recorded else "unrecorded",
            "broken" if event.is_broken else "",
            "producer" if event.is_producer else "",
            f"device={event.device}" if event.device else "",
        )
    except Error as error:
        return _bracket(event, title, type(error).__name__)


def _outcome(fence: Fence) -> str:
    status = peek(fence)
    if status in BROKEN_BY_NAME:
        return f"failed={status}"
    return {"Ok": "completed", "NotReady": "pending"}.get(status, status)


def _bracket(subject: object, title: str, *facts: str) -> str:
    kind = type(subject)
    words = [f"{kind.__module__}.{kind.__qualname__}", title and repr(title), *facts]
    return f"<{' '.join(filter(None, words))}>"
