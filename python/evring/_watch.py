"""Any number of fences behind one descriptor."""

import itertools
from collections.abc import Callable

from evring._native import Fence, Poller


class Watch:
    """Runs an action for each fence once its record has completed or failed."""

    def __init__(self) -> None:
        self._poller = Poller()
        self._tags = itertools.count()
        self._actions: dict[int, Callable[[], None]] = {}

    def fileno(self) -> int:
        """Readable when run_due() has something to do."""
        return self._poller.fileno()

    def add(self, fence: Fence, action: Callable[[], None]) -> int:
        tag = next(self._tags)
        self._actions[tag] = action  # First: another thread may run it at once.
        try:
            self._poller.add(fence, tag)
        except BaseException:
            self._actions.pop(tag, None)
            raise
        return tag

    def remove(self, tag: int) -> None:
        if self._actions.pop(tag, None):
            self._poller.remove(tag)

    def run_due(self) -> None:
        for tag in self._poller.take():
            if action := self._actions.pop(tag, None):
                action()
