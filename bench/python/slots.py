"""A host slot there and an answer back, with no copy, beside iceoryx2's publish and subscribe."""

import ctypes
import os
import time
from typing import Any, Protocol

import evring
import iceoryx2  # type: ignore[import-not-found, import-untyped, unused-ignore]
from pair import Pair, require, run_pair
from tally import Tally

SIZE = 4096


class Link(Protocol):
    def send(self, byte: int) -> None: ...
    def receive(self) -> int: ...


class EvringLink:
    def __init__(self, pair: Pair) -> None:
        self._out = evring.Channel(slot_bytes=SIZE)
        self._in = pair.trade(self._out)

    def send(self, byte: int) -> None:
        with self._out.write() as slot:
            memoryview(slot)[-1] = byte  # type: ignore[arg-type]

    def receive(self) -> int:
        with self._in.read() as slot:
            return memoryview(slot)[-1]  # type: ignore[arg-type]


class IceoryxLink:
    """Its subscriber spins, which is its quickest way: it can block only by a separate event."""

    def __init__(self, pair: Pair) -> None:
        self._node = iceoryx2.NodeBuilder.new().create(iceoryx2.ServiceType.Ipc)

        def service(name: str) -> Any:
            builder = self._node.service_builder(iceoryx2.ServiceName.new(name))
            return builder.publish_subscribe(Payload).open_or_create()

        name = f"evring-bench/{os.getpid()}/slots"
        self._publisher = service(name).publisher_builder().create()
        self._subscriber = service(pair.trade(name)).subscriber_builder().create()
        pair.meet()
        self._publisher.update_connections()

    def send(self, byte: int) -> None:
        sample = self._publisher.loan_uninit()
        sample.payload().contents.last = byte
        sample.assume_init().send()

    def receive(self) -> int:
        while (sample := self._subscriber.receive()) is None:
            pass
        return int(sample.payload().contents.last)


class Payload(ctypes.Structure):
    _fields_ = [("rest", ctypes.c_uint8 * (SIZE - 1)), ("last", ctypes.c_uint8)]


def round_trips(pair: Pair) -> None:
    trips = range(1, 3 if pair.quick else 101)

    def turn(link: Link, tally: Tally) -> None:
        def play() -> None:
            for number in trips:
                start = time.perf_counter()
                if pair.leads:
                    link.send(number)
                    require(link.receive() == number, "a wrong answer")
                else:
                    link.send(link.receive())
                tally.add(time.perf_counter() - start, 1)

        tally.time(play)

    iceoryx2.set_log_level(iceoryx2.LogLevel.Error)
    links: dict[str, Link] = {"evring": EvringLink(pair), "iceoryx2, polled": IceoryxLink(pair)}
    pair.compete("", 50, turn, links)


if __name__ == "__main__":
    run_pair(round_trips, __doc__)
