"""How late each way of waiting from Python learns that another process's GPU record has completed.

It is timed as in ../jobs/gpu_wakes.cpp: the record is held behind a gate, and lateness counts from
when the recorder, spinning, sees it complete until it sees the waiter's answer.
"""

import asyncio
import mmap
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

import evring
import torch
from pair import Pair, require, run_pair
from tally import Tally
from two_nodes import two_nodes

SECONDS = 0.01
LENGTHS = {"steady": (0.98, 1.02), "irregular": (0.5, 2)}
GOLDEN = 0.6180339887

answers = memoryview(mmap.mmap(-1, 8)).cast("Q")


def answer() -> None:
    answers[0] += 1


class EventWay:
    """`wait` gets each fence, and must call answer() as soon as it has completed."""

    def __init__(self, event: evring.Event, wait: Callable[[evring.Fence], object]) -> None:
        self._event, self._wait, self._count = event, wait, 0

    def send(self) -> None:
        self._event.record()

    def receive(self) -> None:
        self._count += 1
        self._wait(self._event.fence(self._count))


class ChannelWay:
    def __init__(self, channel: evring.Channel) -> None:
        self._channel = channel

    def send(self) -> None:
        self._channel.write().commit()

    def receive(self) -> None:
        with self._channel.read(finished=True):
            answer()


def by_synchronize(fence: evring.Fence) -> None:
    fence.synchronize()
    answer()


def by_wait_any(fence: evring.Fence) -> None:
    evring.wait_any([fence])
    answer()


def by_callback(fence: evring.Fence) -> None:
    called = threading.Event()

    def call(_: object) -> None:
        answer()
        called.set()

    fence.on_done(call)
    called.wait()


async def by_await(fence: evring.Fence) -> None:
    await fence
    answer()


def local_ways(pair: Pair) -> dict[str, EventWay | ChannelWay]:
    def leaders(item: Any) -> Any:
        theirs = pair.trade(item)
        pair.meet()
        return item if pair.leads else theirs

    loop = asyncio.new_event_loop()
    waits: dict[str, Callable[[evring.Fence], object]] = {
        "synchronize": by_synchronize,
        "any": by_wait_any,
        "await": lambda fence: loop.run_until_complete(by_await(fence)),
        "callback": by_callback,
    }
    channel = leaders(evring.Channel(slot_bytes=4096, device="cuda"))
    ways = {name: EventWay(leaders(evring.Event()), wait) for name, wait in waits.items()}
    return {**ways, "channel": ChannelWay(channel)}


def measure(pair: Pair, name: str, way: EventWay | ChannelWay) -> None:
    gate, passed, stream = evring.Event(), evring.Event(), torch.cuda.current_stream()
    turns = 0

    def turn(lengths: tuple[float, float], tally: Tally) -> None:
        nonlocal turns
        turns += 1
        if not pair.leads:
            pair.meet()
            tally.time(way.receive)
            return
        before = answers[0]
        gate.fence(turns).wait(stream, ahead=True)
        fence = passed.record()
        way.send()
        pair.meet()
        shortest, longest = lengths
        end = time.perf_counter() + SECONDS * (
            shortest + (longest - shortest) * (turns * GOLDEN % 1)
        )
        while time.perf_counter() < end:
            pass
        require(answers[0] == before, "a wait ended early")
        gate.record(evring.HOST)
        while not fence.query():
            pass
        start = time.perf_counter()
        while answers[0] == before:
            pass
        tally.add(time.perf_counter() - start, 1)

    for rhythm, lengths in LENGTHS.items():
        pair.compete(f"{name}-{rhythm}", 80, turn, {"evring": lengths})


def main(pair: Pair) -> None:
    torch.ones(1, device="cuda").item()
    if not IS_REMOTE:
        for name, way in local_ways(pair).items():
            measure(pair, name, way)
        return
    with two_nodes(pair) as (job, _), job.exchange("wakes") as events:
        measure(pair, "relay", EventWay(events[0], by_synchronize))


if __name__ == "__main__":
    IS_REMOTE = sys.argv.pop(1) == "remote"
    run_pair(main, __doc__)
