"""Any number of fences behind one descriptor."""

import itertools
from collections.abc import Callable

from evring._native import Fence, Poller


class Watch:
    """Runs an action for each fence once its record has completed or failed."""

    def __init__(self, *, is_blocking: bool = False) -> None:
        self.poller = Poller(is_blocking)
        self._tags = itertools.count()
        self._actions: dict[int, Callable[[], None]] = {}

    def fileno(self) -> int:
        """Readable when run_due() has something to do."""
        return self.poller.fileno()

    def new_tag(self, action: Callable[[], None]) -> int:
        """A tag for the caller to add to the poller, with any number of fences."""
        tag = next(self._tags)
        self._actions[tag] = action
        return tag

    def add(self, fence: Fence, action: Callable[[], None]) -> int:
        tag = self.new_tag(action)  # First: another thread may run it at once.
        try:
            self.poller.add(fence, tag)
        except BaseException:
            self._actions.pop(tag, None)
            raise
        return tag

    def remove(self, tag: int) -> None:
        if self._actions.pop(tag, None):
            self.poller.remove(tag)

    def run_due(self) -> None:
        for tag in self.poller.take():
            if action := self._actions.pop(tag, None):
                action()
