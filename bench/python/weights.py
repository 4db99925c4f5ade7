"""1 GiB of weights to 3 readers: the time until all have them, and how long the trainer stalls."""

import os
import sys
import time
from collections.abc import Callable
from typing import Any

import evring
import torch
import torch.multiprocessing
from pair import require
from tally import Tally, shuffled_turns

READERS = 3
LAYERS = 16
LAYER_ELEMENTS = (1 << 30) // LAYERS // 4
QUEUE = "queue and device synchronize"

# The queue is to be PyTorch's own, with the CUDA event that it hides in each tensor.
os.environ["EVRING_PROTECT_TENSORS"] = "0"


def read(orders: Any, channel: evring.Channel, queue: Any, done: evring.Event) -> None:
    torch.ones(1, device="cuda").item()
    for name, version in iter(orders.recv, None):
        if name == QUEUE:
            weights = {key: each.clone() for key, each in queue.get().items()}
        else:
            weights = channel.get()
        require(weights[f"layer{LAYERS - 1}"][-1].item() == version, "wrong weights")
        del weights
        done.record(evring.HOST)


def main(quick: bool) -> None:
    spawn = torch.multiprocessing.get_context("spawn")
    channel = evring.Channel(slots=2, slot_bytes=1 << 30, device="cuda", mode="latest")
    pipes, queues = [spawn.Pipe() for _ in range(READERS)], [spawn.Queue() for _ in range(READERS)]
    answers = [evring.Event() for _ in range(READERS)]
    for pipe, queue, done in zip(pipes, queues, answers, strict=True):
        reader = spawn.Process(target=read, args=(pipe[1], channel, queue, done), daemon=True)
        reader.start()
        done.expect_producer(reader)
    weights = {f"layer{n}": torch.zeros(LAYER_ELEMENTS, device="cuda") for n in range(LAYERS)}

    def snapshot() -> dict[str, torch.Tensor]:
        return {key: each.clone() for key, each in weights.items()}

    def by_queue() -> None:
        copy = snapshot()
        torch.cuda.synchronize()
        for queue in queues:
            queue.put(copy)

    def bare_copies() -> None:
        """As many as the channel makes, in one process, which spares the GPU its switches."""
        first = snapshot()
        for _ in range(READERS):
            last = [each.clone() for each in first.values()][-1]
        last[-1].item()

    ways: dict[str, Callable[[], object]] = {
        "evring": lambda: channel.put(weights),
        QUEUE: by_queue,
        "bare device copies": bare_copies,
    }
    updates, stalls = ({name: Tally() for name in ways} for _ in range(2))
    rounds = 0
    for version, name in enumerate(shuffled_turns(ways, 3 if quick else 30), 1):
        for each in weights.values():
            each.fill_(version)
        torch.cuda.synchronize()
        is_shared = ways[name] is not bare_copies
        for pipe in pipes if is_shared else ():
            pipe[0].send((name, version))
        time.sleep(0.001)  # For the readers to begin their wait.
        rounds += is_shared
        start = time.perf_counter()
        ways[name]()
        stall = time.perf_counter() - start
        evring.wait_all([each.fence(rounds) for each in answers])
        if version > 2 * len(ways):
            updates[name].add(time.perf_counter() - start, 1)
            stalls[name].add(stall, 1)
    for name in ways:
        updates[name].publish(name, "update", has_cpu=False)
    for name in ("evring", QUEUE):
        stalls[name].publish(name, "stall", has_cpu=False)


if __name__ == "__main__":
    main("--quick" in sys.argv)
