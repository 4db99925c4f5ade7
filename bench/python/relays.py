"""How soon a death is known on other nodes, and what an idle relay costs."""

import argparse
import contextlib
import multiprocessing
import os
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path

import evring
from nodes import PROGRAMS, node, relay
from pair import require
from tally import Tally, shuffled_turns

FORK = multiprocessing.get_context("fork")
TCP = "bare TCP, no culprit"


@contextlib.contextmanager
def linked(count: int) -> Iterator[dict[str, int]]:
    """Gives each node's socket, with the pid of its relay."""
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(node()) for _ in range(count)]
        pem = Path(sockets[0]).with_name("job.pem")
        pem.write_bytes(
            subprocess.check_output([PROGRAMS / "evring", "relay", "--new-credentials"])
        )
        options = ["--share=job/", "--server-name=evring-relay"]
        options += [f"--{name}={pem}" for name in ("cert", "key", "ca")]
        addresses = []
        for _ in sockets:
            reserved = stack.enter_context(socket.socket())
            reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            reserved.bind(("127.0.0.1", 0))
            addresses.append(f"127.0.0.1:{reserved.getsockname()[1]}")
        options += [f"--peer={address}" for address in addresses]
        yield {
            path: stack.enter_context(
                relay(path, [*options, f"--listen={address}", f"--host={address}"])
            )
            for path, address in zip(sockets, addresses, strict=True)
        }


def be_victim(path: str, name: str, server: socket.socket | None, waiters: int) -> None:
    os.environ["EVRING_SOCKET"] = path
    _event = None if server else evring.Event(name=name, group=name, producer=True)
    _connections = [server.accept() for _ in range(waiters)] if server else []
    signal.pause()


def be_waiter(path: str, orders: Connection) -> None:
    os.environ["EVRING_SOCKET"] = path
    while True:
        name, address, victim = orders.recv()
        if address:
            with socket.create_connection(address) as connection:
                orders.send("ready")
                connection.recv(1)
        else:
            fence = evring.Event.open(name, 60).fence(1)
            orders.send("ready")
            try:
                fence.synchronize()
            except evring.ProducerLost as error:
                require(error.culprit.pid == victim, "the wrong culprit")
        orders.send(time.monotonic())


def kill(count: int, samples: int) -> None:
    tallies = {"evring": Tally(), TCP: Tally()}
    with linked(count) as nodes, socket.create_server(("127.0.0.1", 0)) as server:
        first, *others = nodes
        pipes = []
        for path in others:
            ours, theirs = FORK.Pipe()
            FORK.Process(target=be_waiter, args=(path, theirs), daemon=True).start()
            theirs.close()
            pipes.append(ours)
        for number, contestant in enumerate(shuffled_turns(tallies, samples)):
            name, used = f"job/{number}", server if contestant == TCP else None
            victim = FORK.Process(target=be_victim, args=(first, name, used, len(pipes)))
            victim.start()
            for pipe in pipes:
                pipe.send((name, used and used.getsockname(), victim.pid))
            for pipe in pipes:
                pipe.recv()
            time.sleep(0.02)  # Until all are asleep.
            killed = time.monotonic()
            victim.kill()
            tallies[contestant].add(max(pipe.recv() for pipe in pipes) - killed, 1)
            victim.join()
        for waiter in FORK.active_children():
            waiter.kill()
    for contestant, tally in tallies.items():
        tally.publish(contestant, str(count), has_cpu=False)


def idle(seconds: float) -> None:
    """One of two relays, which shares 8 events."""
    with linked(2) as nodes:
        os.environ["EVRING_SOCKET"], pid = next(iter(nodes.items()))
        _events = [evring.Event(name=f"job/{index}") for index in range(8)]
        time.sleep(seconds / 4)
        clock = ~pid << 3 | 2  # What clock_getcpuclockid() gives.
        before = time.clock_gettime(clock)
        time.sleep(seconds)
        percent = 100 * (time.clock_gettime(clock) - before) / seconds
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    for part, value in (("cpu", percent), ("memory", pages * os.sysconf("SC_PAGESIZE"))):
        Tally(samples_us=[value]).publish("evring", part, has_cpu=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["kill", "idle"])
    parser.add_argument("--quick", action="store_true", help="only prove that it runs")
    options = parser.parse_args()
    if options.measure == "idle":
        idle(0.2 if options.quick else 6)
    else:
        for size in (2, 32):
            kill(size, 1 if options.quick else 200 if size == 2 else 100)
