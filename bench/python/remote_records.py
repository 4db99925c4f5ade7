"""Records between the two nodes of a Job, beside what PyTorch and TCP offer. Only evring's messages
are encrypted."""

import socket
import sys
from typing import Protocol

import evring
import evring.torch
import torch
import torch.distributed as dist
from pair import Pair, run_pair
from tally import Tally
from two_nodes import two_nodes

EVENTS = 1000


class Link(Protocol):
    def send(self, count: int) -> None: ...
    def receive(self, count: int) -> None: ...


class EvringLink:
    """Each record goes to the next of its events."""

    def __init__(self, job: evring.torch.Job, events: int) -> None:
        pairs = [job.exchange(f"{events}/{index}") for index in range(events)]
        self.own = [each[job.rank] for each in pairs]
        self._other = [each[1 - job.rank] for each in pairs]
        self._received = 0

    def send(self, count: int) -> None:
        record_in_turn(self.own, count)

    def receive(self, count: int) -> None:
        self._received += max(1, count // len(self._other))
        for event in self._other[:count]:
            event.fence(self._received).synchronize()


class GlooLink:
    def __init__(self, pair: Pair) -> None:
        self._other, self._word = 1 - pair.index, torch.zeros(1, dtype=torch.int64)

    def send(self, count: int) -> None:
        for _ in range(count):
            dist.send(self._word, self._other)

    def receive(self, count: int) -> None:
        for _ in range(count):
            dist.recv(self._word, self._other)


class StoreLink:
    def __init__(self, pair: Pair, store: dist.Store) -> None:
        self._store, self._index, self._sent, self._received = store, pair.index, 0, 0

    def send(self, count: int) -> None:
        for _ in range(count):
            self._sent += 1
            self._store.set(f"{self._index}/{self._sent}", "")

    def receive(self, count: int) -> None:
        self._received += count
        self._store.wait([f"{1 - self._index}/{self._received}"])


class TcpLink:
    def __init__(self, pair: Pair) -> None:
        with socket.create_server(("127.0.0.1", 0)) as server:
            address = pair.trade(server.getsockname())
            self._socket = server.accept()[0] if pair.leads else socket.create_connection(address)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def send(self, count: int) -> None:
        for _ in range(count):
            self._socket.send(b"12345678")

    def receive(self, count: int) -> None:
        self._socket.recv(8 * count, socket.MSG_WAITALL)


def record_in_turn(events: list[evring.Event], count: int) -> None:
    for _ in range(max(1, count // len(events))):
        for event in events[:count]:
            event.record(evring.HOST)


def there_and_back(pair: Pair, link: Link, count: int) -> None:
    if pair.leads:
        link.send(count)
        link.receive(1)
    else:
        link.receive(count)
        link.send(1)


def hop(pair: Pair, job: evring.torch.Job, peers: dict[str, Link]) -> None:
    def turn(link: Link, tally: Tally) -> None:
        for _ in range(2 if pair.quick else 50):
            tally.add(tally.time(lambda: there_and_back(pair, link, 1)), 2)

    pair.compete("", 40, turn, {"evring": EvringLink(job, 1), **peers})


def rate(pair: Pair, job: evring.torch.Job, peers: dict[str, Link]) -> None:
    """A sample is a burst of records, until the other node has answered that it has them all."""
    events = 10 if pair.quick else EVENTS
    count = 4 * events

    def burst(link: Link, tally: Tally) -> None:
        tally.add(tally.time(lambda: there_and_back(pair, link, count)), count)

    def long_burst(link: Link, tally: Tally) -> None:
        tally.add(tally.time(lambda: there_and_back(pair, link, 100 * events)), 100 * events)

    def calls(own: list[evring.Event], tally: Tally) -> None:
        tally.add(tally.time(lambda: record_in_turn(own, count if pair.leads else 0)), count)

    shared = EvringLink(job, events)
    pair.compete("mirrored", 8, burst, {"evring": shared, **peers})
    pair.compete("sustained", 8, long_burst, {"evring": shared})
    private = [evring.Event() for _ in range(events)]
    pair.compete("call", 20, calls, {"evring": shared.own, "evring, not shared": private})


def main(pair: Pair) -> None:
    with two_nodes(pair) as (job, store):
        peers: dict[str, Link] = {
            "Gloo": GlooLink(pair),
            "TCPStore": StoreLink(pair, store),
            "bare TCP": TcpLink(pair),
        }
        MEASURE(pair, job, peers)


if __name__ == "__main__":
    MEASURE = {"hop": hop, "rate": rate}[sys.argv.pop(1)]
    run_pair(main, __doc__)
