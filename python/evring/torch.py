"""For PyTorch programs: events among the ranks of a process group, and safe shared tensors."""

from __future__ import annotations

import contextlib
import os
import secrets
import socket
from collections.abc import Callable
from typing import Any, TypeVar

import torch.distributed as dist

import evring
from evring import _tensors

__all__ = ["Job", "RankEvents", "protect_tensors"]

_T = TypeVar("_T")


def protect_tensors() -> None:
    """Keeps the CUDA tensors that this process sends from hanging their receivers if it dies.

    A process's first event does the same, so only a sender that has none needs this. Receivers
    need no call. It does nothing if EVRING_PROTECT_TENSORS is 0.
    """
    _tensors.protect()


class RankEvents(dict[int, evring.Event]):
    """One event for each rank of this node, by global rank.

    Asking for that of a rank on another node raises `evring.WrongDomain`. A `with` block closes
    them all, or abandons them on an exception, so that the other ranks see this one as lost.
    """

    def __init__(self, hosts: dict[int, str]) -> None:
        super().__init__()
        self._hosts = hosts

    def __enter__(self) -> RankEvents:  # noqa: PYI034 - Self needs 3.11.
        return self

    def __exit__(self, *ending: object) -> None:
        for event in self.values():
            event.__exit__(*ending)

    def __missing__(self, rank: int) -> evring.Event:
        if rank not in self._hosts:
            raise KeyError(f"rank {rank!r} is not in the process group")
        raise evring.WrongDomain(
            f"rank {rank}, on {self._hosts[rank]}, uses another daemon or domain; "
            f"this rank can share events only with ranks {sorted(self)}"
        )


class Job:
    """One run of a process group: its ranks, its names, and a group for its events.

    The constructor, `exchange` and `all_gather` are collective: every rank of `process_group`
    calls them, in the same order. If one fails on any rank, it raises on all. The constructor also
    labels this process "rank N", which is how other processes' errors will name it.

    Attributes:
        rank: This process's global rank.
        local_ranks: The ranks that share its daemon and domain, itself included.
        group: The evring group of the job's events. No other `Job` has it, so neither a break nor
            a name outlasts an elastic restart.
    """

    def __init__(self, process_group: dist.ProcessGroup | None = None) -> None:
        if not dist.is_initialized():
            raise evring.InvalidArgument("call torch.distributed.init_process_group() first")
        self.rank: int = dist.get_rank()
        if dist.get_rank(process_group) < 0:
            raise evring.InvalidArgument(f"rank {self.rank} is not in the process group")
        self._process_group = process_group
        evring.set_label(f"rank {self.rank}")

        # A rank is local if its handle opens. Host names can't tell: containers differ in them and
        # may share a daemon.
        probes: list[evring.Event] = []

        def introduce() -> tuple[str, str, bytes]:
            probes.append(evring.Event())
            return socket.gethostname(), _fresh_group(), probes[0].ipc_handle()

        ranks = self._gather(introduce)
        self._hosts = {rank: host for rank, (host, _, _) in ranks.items()}
        self.group: str = ranks[min(ranks)][1]
        handles = {rank: handle for rank, (_, _, handle) in ranks.items()}
        self.local_ranks: tuple[int, ...] = tuple(sorted(self._open(probes[0], handles)))

    def name(self, name: str) -> str:
        """Returns `name` made unique to this job, and the same on every rank."""
        return f"{self.group}/{name}"

    def exchange(self, name: str, **options: Any) -> RankEvents:
        """Creates an event on every rank, and returns those of this node.

        Each rank is the producer of its own, whose full name is `job.name(f"{name}/{rank}")`. All
        are in the job's group, so the death of one rank breaks them all. `options` go to
        `evring.Event`, and may override `producer` and `group`.
        """
        options = {"producer": True, "group": self.group, **options}
        created: list[evring.Event] = []

        def create() -> evring.Event:
            created.append(evring.Event(name=self.name(f"{name}/{self.rank}"), **options))
            return created[0]

        try:
            return self._share(create)
        except Exception:
            for event in created:
                event.close()  # Dropped, it would be a lost producer and break the job's events.
            raise

    def all_gather(self, event: evring.Event) -> RankEvents:
        """Takes an existing event from every rank, and returns those of this node."""
        return self._share(lambda: event)

    def __repr__(self) -> str:
        return f"<evring.torch.Job {self.group!r} rank={self.rank} local_ranks={self.local_ranks}>"

    def _share(self, make_event: Callable[[], evring.Event]) -> RankEvents:
        own: list[evring.Event] = []

        def export() -> bytes:
            own.append(make_event())
            return own[0].ipc_handle()

        handles = self._gather(export)
        return self._open(own[0], {rank: handles[rank] for rank in self.local_ranks})

    def _open(self, own: evring.Event, handles: dict[int, bytes]) -> RankEvents:
        events = RankEvents(self._hosts)

        def open_local() -> None:
            for rank, handle in handles.items():
                with contextlib.suppress(evring.WrongDomain):
                    events[rank] = (
                        own if rank == self.rank else evring.Event.from_ipc_handle(None, handle)
                    )

        self._gather(open_local)  # Also keeps each rank from closing before the rest have opened.
        return events

    def _gather(self, step: Callable[[], _T]) -> dict[int, _T]:
        """Runs `step` and returns every rank's result. A rank that fails still takes part."""
        result, error = None, None
        try:
            result = step()
        except Exception as caught:  # noqa: BLE001  # Raised below, once the others know.
            error = caught
        failure = None if error is None else f"{type(error).__name__}: {error}"
        gathered: list[Any] = [None] * dist.get_world_size(self._process_group)
        dist.all_gather_object(gathered, (self.rank, result, failure), self._process_group)
        if error is not None:
            raise error
        for rank, _, failure in gathered:
            if failure is not None:
                raise evring.Error(f"rank {rank} failed to share its events: {failure}")
        return {rank: result for rank, result, _ in gathered}


def _fresh_group() -> str:
    # The random part makes it fresh: torchrun does not count a restart for a change of members.
    run = os.environ.get("TORCHELASTIC_RUN_ID", "torch").encode()[:36].decode(errors="ignore")
    restarts = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")
    return f"{run}.{restarts}.{secrets.token_hex(6)}"
