"""A tensor to another process and an answer back, with its content checked."""

import os
import sys
import time
from typing import Protocol

import evring
import torch
import torch.multiprocessing
from pair import Pair, require, run_pair
from tally import Tally

SIZES = {"4KiB": 4 << 10, "1MiB": 1 << 20}

# The queue is to be PyTorch's own, with the CUDA event that it hides in each tensor.
os.environ["EVRING_PROTECT_TENSORS"] = "0"

# Made before the fork, so that both processes have them.
QUEUES = [torch.multiprocessing.get_context("fork").Queue() for _ in range(2)]


class Link(Protocol):
    def send(self, number: int) -> None:
        """Makes a tensor that is full of the number, sends it, and waits for the answer."""

    def receive(self, number: int) -> None:
        """Checks the tensor's last element, and answers."""


class QueueLink:
    def __init__(self, size: int, device: str) -> None:
        self._shape, self._device = (size // 4,), device

    def send(self, number: int) -> None:
        QUEUES[0].put(torch.full(self._shape, float(number), device=self._device))
        QUEUES[1].get()

    def receive(self, number: int) -> None:
        require(QUEUES[0].get()[-1].item() == number, "a wrong tensor")
        QUEUES[1].put(None)


class BufferLink:
    """The least that a hand-off needs: one shared buffer, and an event in each direction."""

    def __init__(self, pair: Pair, size: int, device: str) -> None:
        own = evring.Buffer(size, device), evring.Event(), evring.Event()
        theirs = pair.trade(own)
        buffer, self._full, self._empty = own if pair.leads else theirs
        self._tensor = torch.from_dlpack(buffer).view(torch.float32)
        self._trips = 0

    def send(self, number: int) -> None:
        self._trips += 1
        self._tensor.fill_(float(number))
        self._full.record()
        self._empty.fence(self._trips).synchronize()

    def receive(self, number: int) -> None:
        self._trips += 1
        self._full.fence(self._trips).synchronize()
        require(self._tensor[-1].item() == number, "a wrong tensor")
        self._empty.record(evring.HOST)


class CopiedBufferLink(BufferLink):
    """The least that put() and get() need: a new tensor and a copy at each end."""

    def send(self, number: int) -> None:
        self._trips += 1
        self._tensor.copy_(torch.full_like(self._tensor, float(number)))
        self._full.record()
        self._empty.fence(self._trips).synchronize()

    def receive(self, number: int) -> None:
        self._trips += 1
        self._full.fence(self._trips).synchronize()
        require(self._tensor.clone()[-1].item() == number, "a wrong tensor")
        self._empty.record(evring.HOST)


class CopyingLink:
    def __init__(self, pair: Pair, size: int, device: str) -> None:
        own = evring.Channel(slot_bytes=size, device=device), evring.Channel(slot_bytes=64)
        theirs = pair.trade(own)
        self._there, self._back = own if pair.leads else theirs
        self._shape, self._device = (size // 4,), device

    def send(self, number: int) -> None:
        self._there.put(torch.full(self._shape, float(number), device=self._device))
        self._back.read(None, evring.HOST).release()

    def receive(self, number: int) -> None:
        require(self._there.get()[-1].item() == number, "a wrong tensor")
        self._back.write(None, evring.HOST).commit()


class InPlaceLink(CopyingLink):
    """It keeps a tensor for each slot, since PyTorch takes longer to make one than to fill it."""

    def __init__(self, pair: Pair, size: int, device: str) -> None:
        super().__init__(pair, size, device)
        self._tensors: dict[int, torch.Tensor] = {}

    def tensor_in(self, slot: evring.Slot) -> torch.Tensor:
        if (tensor := self._tensors.get(slot.address)) is None:
            tensor = self._tensors[slot.address] = torch.from_dlpack(slot).view(torch.float32)
        return tensor

    def send(self, number: int) -> None:
        with self._there.write() as slot:
            self.tensor_in(slot).fill_(float(number))
        self._back.read(None, evring.HOST).release()

    def receive(self, number: int) -> None:
        with self._there.read() as slot:
            require(self.tensor_in(slot)[-1].item() == number, "a wrong tensor")
            self._back.write(None, evring.HOST).commit()


class ConvertingLink(InPlaceLink):
    def tensor_in(self, slot: evring.Slot) -> torch.Tensor:
        return torch.from_dlpack(slot).view(torch.float32)


def round_trips(pair: Pair, device: str) -> None:
    torch.set_num_threads(1)
    if device == "cuda":
        torch.ones(1, device=device).item()
    trips = range(1, 3 if pair.quick else 21)

    def turn(link: Link, tally: Tally) -> None:
        def play() -> None:
            for number in trips:
                start = time.perf_counter()
                (link.send if pair.leads else link.receive)(number)
                tally.add(time.perf_counter() - start, 1)

        tally.time(play)

    for label, size in SIZES.items():
        queue: dict[str, Link] = {"torch.multiprocessing.Queue": QueueLink(size, device)}
        copying: dict[str, Link] = {
            "evring": CopyingLink(pair, size, device),
            "bare shared buffer, two copies": CopiedBufferLink(pair, size, device),
        }
        pair.compete(f"put-{label}", 20, turn, copying | queue)
        if device == "cuda":
            links: dict[str, Link] = {
                "evring": InPlaceLink(pair, size, device),
                "evring, from_dlpack each time": ConvertingLink(pair, size, device),
                "bare shared buffer": BufferLink(pair, size, device),
            }
            pair.compete(f"write-{label}", 20, turn, links | queue)


if __name__ == "__main__":
    DEVICE = sys.argv.pop(1)
    run_pair(lambda pair: round_trips(pair, DEVICE), __doc__)
