"""CPU workers feed a trainer, which replaces those that die and goes on.

    python loader.py --workers 2 --kill-every 25

The workers never touch a GPU. The trainer's GPU copies each batch straight out of its slot.
"""

import argparse
import itertools
import multiprocessing
import os
import signal

import evring
import torch
from basics import add_device_argument, make_classifier, make_spirals, pick_device, say


def load(batches: evring.Channel, worker: int, kill_after: int | None) -> None:
    evring.set_label(f"worker {worker}")
    for count in itertools.count(1):
        try:
            batches.put(make_spirals(1_000_000 * worker + count, 256, torch.device("cpu")))
        except evring.ProducerClosed:
            return  # The trainer has had enough.
        if count == kill_after:
            os.kill(os.getpid(), signal.SIGKILL)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_device_argument(parser)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--kill-every", type=int, metavar="BATCHES", help="of each worker's")
    args = parser.parse_args()

    model = make_classifier(device := pick_device(args.device))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.2, momentum=0.9)
    spawn, numbers = multiprocessing.get_context("spawn"), itertools.count()
    with evring.Channel(slot_bytes=1 << 16, name=f"batches/{os.getpid()}") as batches:

        def start_worker() -> None:
            worker = spawn.Process(target=load, args=(batches, next(numbers), args.kill_every))
            worker.start()
            batches.expect_producer(worker)  # In case it dies before its first batch.

        for _ in range(args.workers):
            start_worker()
        for step in range(1, args.steps + 1):
            while True:
                try:
                    points, labels = batches.get(device=device)
                    break
                except evring.ProducerLost as lost:
                    say(f"trainer replaces {lost.culprit.label}")
                    start_worker()
            optimizer.zero_grad()
            loss = torch.nn.functional.cross_entropy(model(points), labels)
            torch.autograd.backward(loss)
            optimizer.step()
            if step == 1 or step % 10 == 0:
                say(f"step {step}: loss {loss.item():.6f}")


if __name__ == "__main__":
    main()
