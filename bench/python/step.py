"""A training step of about 10 ms that ends in a host wait. The CPU use is that of the wait alone."""

import argparse
import time
from typing import Any

import evring
import torch
from tally import Tally, shuffled_turns
from torch import nn

WIDTH = 4096
SECONDS = 0.01


def main(quick: bool) -> None:
    layers = [part for _ in range(4) for part in (nn.Linear(WIDTH, WIDTH), nn.ReLU())]
    model = nn.Sequential(*layers).to("cuda", torch.bfloat16)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-6)

    def time_step(batch: torch.Tensor, event: Any, tally: Tally) -> float:
        start = time.perf_counter()
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()
        event.record()
        tally.time(event.synchronize)
        return time.perf_counter() - start

    events: dict[str, Any] = {"evring": evring.Event(), "torch.cuda.Event": torch.cuda.Event()}
    rows = 8192
    for _ in range(3):  # Fits the batch to this GPU.
        batch = torch.randn(rows, WIDTH, device="cuda", dtype=torch.bfloat16)
        taken = min(time_step(batch, event, Tally()) for event in [*events.values()] * 3)
        rows = max(256, round(rows * SECONDS / taken / 256) * 256)

    tallies = {name: Tally(time.thread_time) for name in events}
    for name in shuffled_turns(events, 1 if quick else 40):
        steps = [time_step(batch, events[name], tallies[name]) for _ in range(10)]
        tallies[name].add(sum(steps), len(steps))
    for name, tally in tallies.items():
        tally.publish(name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only prove that it runs")
    main(parser.parse_args().quick)
