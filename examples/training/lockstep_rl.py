"""Forked CPU simulators in lock-step with a policy on the GPU, whose waits are enqueued ahead.

    python lockstep_rl.py --workers 4

Record n of a worker's event says that its n-th states are on the board, and record n of the
trainer's says the same of the forces. The trainer enqueues a whole rollout without waiting, and the
GPU and the workers then take turns with no help from it.
"""

import argparse
import itertools
import multiprocessing
import os
import time
import uuid
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

import evring
from basics import add_device_argument, pick_device, say, stream_of
from lockstep_task import ROLLOUT_STEPS, Agent, Board, Simulator


def simulate(index: int, board: Board, acted: evring.Event, group: str, pipe: Connection) -> None:
    evring.set_label(f"worker {index}")
    simulator = Simulator(board, index)
    try:
        with evring.Event(group=group, producer=True) as observed:
            pipe.send(observed)
            for step in itertools.count(1):
                observed.record(evring.HOST)
                acted.fence(step).synchronize()
                simulator.step()
    except evring.Broken:
        pass  # The trainer has finished or died, or will report which worker has.


class Workers:
    """The simulators' processes. Make this before anything initialises CUDA, since it forks."""

    def __init__(self, board: Board) -> None:
        # In one group, so that every event reports the worker that died, and none reports another
        # that has merely stopped because of it.
        group = f"lockstep-{uuid.uuid4()}"
        # A GPU's write wakes no sleeper, so workers that have a core each do better to spin.
        spin = board.simulators < len(os.sched_getaffinity(0)) - 1
        self._acted = evring.Event(
            group=group, producer=True, wait_policy="spin" if spin else "adaptive"
        )
        self._observed: list[evring.Event] = []
        self._step = 1
        self.processes: list[BaseProcess] = []
        fork = multiprocessing.get_context("fork")
        for index in range(board.simulators):
            receiver, sender = fork.Pipe(duplex=False)
            with receiver:
                with sender:
                    arguments = (index, board, self._acted, group, sender)
                    self.processes.append(
                        fork.Process(target=simulate, args=arguments, daemon=True)
                    )
                    self.processes[-1].start()
                self._observed.append(receiver.recv())

    def __enter__(self) -> "Workers":  # noqa: PYI034 - Self needs 3.11.
        return self

    def __exit__(self, *ending: object) -> None:
        self._acted.__exit__(*ending)  # Which ends the workers.
        for process in self.processes:
            process.join()

    def roll_out(self, agent: Agent) -> None:
        """Returns when the board holds a whole rollout, or raises evring.Broken."""
        stream = stream_of(agent.device)
        for _ in range(ROLLOUT_STEPS):
            # The check is `acted.synchronize()` below: a record behind a failed wait fails too.
            evring.stream_wait_all(self._observations(), stream, ahead=True, checked=True)
            agent.act()
            acted = self._acted.record(stream)
            self._step += 1
        acted.synchronize()  # Sleeping on the workers' events now would cost each a wake a step.
        # A worker makes this record only after it has seen every action of the rollout complete.
        evring.wait_all(self._observations())

    def _observations(self) -> list[evring.Fence]:
        return [event.fence(self._step) for event in self._observed]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add_device_argument(parser)
    parser.add_argument("--workers", type=int, default=4)
    parser.add_argument("--rollouts", type=int, default=20)
    args = parser.parse_args()
    if args.workers < 1:
        parser.error("--workers must be at least 1")

    board = Board(args.workers)
    try:
        with Workers(board) as workers:
            say(f"workers: {' '.join(str(process.pid) for process in workers.processes)}")
            agent = Agent(board, pick_device(args.device))
            for rollout in range(1, args.rollouts + 1):
                start = time.perf_counter()
                workers.roll_out(agent)
                rate = ROLLOUT_STEPS / (time.perf_counter() - start)
                say(f"rollout {rollout}: distance {agent.learn():.6f}, {rate:.0f} steps a second")
    except evring.Broken as error:
        raise SystemExit(f"trainer stops: {type(error).__name__}: {error}") from None


if __name__ == "__main__":
    main()
