"""Batches of 16 MiB from CPU workers into GPU memory. A sample is the time for each batch."""

import itertools
import multiprocessing
import sys
from collections.abc import Callable, Iterator

import evring
import torch
from pair import require
from tally import Tally, shuffled_turns
from torch.utils.data import DataLoader, IterableDataset

WORKERS = 4
BYTES = 16 << 20


def batches() -> Iterator[torch.Tensor]:
    """Making a batch costs nothing, so that the transport is all that is measured."""
    torch.set_num_threads(1)
    made = [torch.full((BYTES // 4,), float(number)) for number in (1, 2)]
    # A new view each time, or the DataLoader would move a tensor into shared memory only once.
    return (torch.from_numpy(each.numpy()) for each in itertools.cycle(made))


class Batches(IterableDataset[torch.Tensor]):
    def __iter__(self) -> Iterator[torch.Tensor]:
        return batches()


def feed(channel: evring.Channel) -> None:
    for batch in batches():
        channel.put(batch)


def main(quick: bool) -> None:
    channel = evring.Channel(slots=2 * WORKERS, slot_bytes=BYTES)
    for _ in range(WORKERS):
        multiprocessing.get_context("fork").Process(
            target=feed, args=[channel], daemon=True
        ).start()
    loader = iter(DataLoader(Batches(), batch_size=None, num_workers=WORKERS, pin_memory=True))
    pinned = next(batches()).pin_memory()
    sources: dict[str, Callable[[], torch.Tensor]] = {
        "evring": lambda: channel.get(device="cuda"),
        "DataLoader": lambda: next(loader).cuda(non_blocking=True),
        "bare pinned copy": lambda: pinned.cuda(non_blocking=True),
    }
    # Many times what either keeps ready, so that a block measures the steady rate.
    count = 2 if quick else 200

    def take(name: str) -> None:
        ends = [sources[name]()[-1:].clone() for _ in range(count)]
        require(set(torch.cat(ends).tolist()) <= {1, 2}, "a wrong batch")

    tallies = {name: Tally() for name in sources}
    for name in sources:
        take(name)
    for name in shuffled_turns(sources, 1 if quick else 5):
        tallies[name].add(tallies[name].time(lambda: take(name)), count)  # noqa: B023
    for name, tally in tallies.items():
        tally.publish(name, has_cpu=False)


if __name__ == "__main__":
    main("--quick" in sys.argv)
