"""What the Python jobs share: the order of their blocks, their clocks and their output."""

import json
import random
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

T = TypeVar("T")


def shuffled_turns(contestants: Collection[T], blocks: int) -> Iterator[T]:
    """Nobody always runs first, or after the same rival. Every process draws the same order."""
    same_everywhere = random.Random(0)
    for _ in range(blocks):
        yield from same_everywhere.sample(list(contestants), len(contestants))


@dataclass
class Tally:
    """What one process has noted of one contestant."""

    cpu_clock: Callable[[], float] = time.process_time
    samples_us: list[float] = field(default_factory=list)
    cpu_seconds: float = 0
    wall_seconds: float = 0

    def time(self, work: Callable[[], object]) -> float:
        """Returns the seconds that `work` took, and counts it towards the CPU use."""
        outset, cpu = time.perf_counter(), self.cpu_clock()
        start = time.perf_counter()
        work()
        end = time.perf_counter()
        self.cpu_seconds += self.cpu_clock() - cpu
        self.wall_seconds += end - outset
        return end - start

    def add(self, seconds: float, steps: int) -> None:
        self.samples_us.append(seconds / steps * 1e6)

    def publish(self, contestant: str, part: str = "", *, has_cpu: bool = True) -> None:
        """Without `has_cpu`, other processes have done part of the work."""
        percent = 100 * self.cpu_seconds / self.wall_seconds if has_cpu else None
        line = {"part": part, "contestant": contestant, "cpu_percent": percent}
        print(json.dumps(line | {"samples": self.samples_us}), flush=True)
