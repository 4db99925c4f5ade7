"""How the two ranks of pipeline.py tell each other that a shared tensor has been written."""

from collections.abc import Iterator
from contextlib import contextmanager

import evring
import evring.torch
import torch
import torch.distributed as dist
from basics import stream_of


class EvringLink:
    """The n-th wait is for the other rank's n-th record, whether or not that has been made yet."""

    def __init__(self, device: torch.device, events: evring.torch.RankEvents) -> None:
        self._ours, self._theirs = events[dist.get_rank()], events[1 - dist.get_rank()]
        self._stream = stream_of(device)
        self._waits = 0
        self._unchecked: list[evring.Fence] = []

    def record(self) -> None:
        self._ours.record(self._stream)

    def wait(self) -> None:
        self._waits += 1
        # Holding the fence makes a failure an exception in check(), and not a failed stream.
        self._unchecked.append(self._theirs.fence(self._waits).wait(self._stream, ahead=True))

    def check(self) -> None:
        """Raises evring.Broken if a wait ended by a break, so that the stream read stale data."""
        evring.wait_all(self._unchecked)
        self._unchecked.clear()


class CudaLink:
    """The same with CUDA's events, to compare.

    Their waits are for the latest record, so a message must first say that it has been made.
    """

    def __init__(self, device: torch.device) -> None:
        self._peer = 1 - dist.get_rank()
        self._ours = torch.cuda.Event(interprocess=True)
        handles = [b"", b""]
        dist.all_gather_object(handles, self._ours.ipc_handle())
        self._theirs = torch.cuda.Event.from_ipc_handle(device, handles[self._peer])
        self._message = torch.zeros(1)
        self._sends: list[dist.Work | None] = []

    def record(self) -> None:
        self._ours.record()
        self._sends.append(dist.isend(self._message, self._peer))

    def wait(self) -> None:
        dist.recv(torch.empty(1), self._peer)
        self._theirs.wait()

    def finish_sends(self) -> None:
        for send in filter(None, self._sends):
            send.wait()
        self._sends.clear()

    def check(self) -> None:
        self.finish_sends()
        torch.cuda.current_stream().synchronize()


Link = EvringLink | CudaLink


@contextmanager
def open_link(kind: str, device: torch.device) -> Iterator[Link]:
    if kind == "cuda":
        yield CudaLink(device)
    else:
        # If an exception ends the block, the other rank gets ProducerLost.
        with evring.torch.Job().exchange("written") as events:
            yield EvringLink(device, events)
