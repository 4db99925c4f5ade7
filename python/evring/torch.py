"""For PyTorch programs: events among the ranks of a process group, and safe shared tensors."""

from __future__ import annotations

import contextlib
import os
import secrets
import socket
import sys
import threading
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import torch.distributed as dist

import evring
from evring import _collectives, _relay, _tensors

__all__ = ["Job", "RankEvents", "protect_tensors"]

_T = TypeVar("_T")
_SECONDS_FOR_NEWS = 1

# A rank that merely drops its Job has not failed.
_joined: set[Job] = set()


class _Introduction(NamedTuple):
    host: str
    group: str
    handle: bytes
    across_nodes: bool


def protect_tensors() -> None:
    """Keeps the CUDA tensors that this process sends from hanging their receivers if it dies.

    A process's first event does the same, so only a sender that has none needs this. Receivers
    need no call. It does nothing if EVRING_PROTECT_TENSORS is 0.
    """
    _tensors.protect()


class RankEvents(dict[int, evring.Event]):
    """One event for each rank, by global rank.

    That of a rank on another node can be queried, waited for and aborted, but not recorded. A
    `with` block closes them all, or abandons them on an exception, so that the other ranks see
    this one as lost.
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
            f"rank {rank}, on {self._hosts[rank]}, uses another daemon or domain; with "
            f"across_nodes=False, this rank can share events only with ranks {sorted(self)}"
        )


class Job:
    """One run of a process group: its ranks, its names, and a group for its events.

    The constructor, `exchange` and `all_gather` are collective: every rank of `process_group`
    calls them, in the same order. If one fails on any rank, it raises on all. The constructor also
    labels this process "rank N", which is how other processes' errors will name it.

    A rank is in the job until it calls `close()` or exits with status 0. If it ends in any other
    way, the job fails on every node. A `with` block closes it, or fails it on an exception.

    Args:
        across_nodes: Whether to link the nodes, with a relay on each. Without, no port is opened,
            and a rank knows only of its own node's events and failures.
        abort_collectives: Whether a failure aborts the process groups of the job's ranks. An
            aborted NCCL collective leaves garbage and may raise nothing, so call `check()`.
        silence_limit: The longest outage of a node, in seconds, that does not fail the job.

    Attributes:
        rank: This process's global rank.
        local_ranks: The ranks that share its daemon and domain, itself included.
        group: The evring group of the job's events. No other `Job` has it, so neither a break nor
            a name outlasts an elastic restart.
    """

    def __init__(
        self,
        process_group: dist.ProcessGroup | None = None,
        *,
        across_nodes: bool = True,
        abort_collectives: bool = False,
        silence_limit: float = 10,
    ) -> None:
        if not dist.is_initialized():
            raise evring.InvalidArgument("call torch.distributed.init_process_group() first")
        self.rank: int = dist.get_rank()
        if dist.get_rank(process_group) < 0:
            raise evring.InvalidArgument(f"rank {self.rank} is not in the process group")
        self._process_group = process_group
        self._relay: _relay.Relay | None = None  # Only the first rank of a node has it.
        self._is_abort_due = abort_collectives
        self._abort_lock = threading.Lock()
        evring.set_label(f"rank {self.rank}")

        # A rank is local if its handle opens. Host names can't tell: containers differ in them and
        # may share a daemon.
        probes: list[evring.Event] = []

        def introduce() -> _Introduction:
            if not 0.1 <= silence_limit <= 86400:
                raise evring.InvalidArgument("silence_limit must be from 0.1 to 86400 seconds")
            probes.append(evring.Event())
            handle = probes[0].ipc_handle()
            return _Introduction(socket.gethostname(), _fresh_group(), handle, across_nodes)

        ranks = self._gather(introduce)
        self._hosts = {rank: each.host for rank, each in ranks.items()}
        self.group: str = ranks[min(ranks)].group
        handles = {rank: each.handle for rank, each in ranks.items()}
        self.local_ranks: tuple[int, ...] = tuple(sorted(self._open(probes[0], handles)))
        self._is_linked = len(self.local_ranks) < len(ranks) and all(
            each.across_nodes for each in ranks.values()
        )
        self._join(silence_limit)
        if abort_collectives:
            self.on_failure(lambda _: self._abort_collectives())

    def name(self, name: str) -> str:
        """Returns `name` made unique to this job, and the same on every rank."""
        return f"{self.group}/{name}"

    def exchange(self, name: str, **options: Any) -> RankEvents:
        """Creates an event on every rank, and returns them all.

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
        """Takes an existing event from every rank, and returns them all."""
        return self._share(lambda: event)

    def check(self) -> None:
        """Raises the job's first failure, if it has had one.

        While a collective's error is being handled, it waits up to a second for the true cause.
        """
        handled = sys.exc_info()[1]
        try:
            if isinstance(handled, RuntimeError) and not isinstance(handled, evring.Error):
                self._end.synchronize(_SECONDS_FOR_NEWS)
            self._end.query()
        except (evring.Timeout, evring.ProducerClosed):
            return
        except evring.Broken as error:
            self._abort_collectives()  # Now, before the caller makes a new process group.
            _reword(error)
            raise

    def on_failure(self, callback: Callable[[evring.Broken], object]) -> None:
        """Calls `callback` with the job's first failure, on another thread."""
        if not callable(callback):
            raise TypeError(f"expected a callable, not {type(callback).__name__}")

        def tell(error: evring.Error | None) -> None:
            if isinstance(error, evring.Broken) and not isinstance(error, evring.ProducerClosed):
                _reword(error)
                callback(error)

        self._end.on_done(tell)

    def close(self) -> None:
        """Takes this rank out of the job, which goes on without it. Its events stay as they are."""
        self._leave(self._membership.close)

    def __enter__(self) -> Job:  # noqa: PYI034 - Self needs 3.11.
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """Replaces the error of a collective with the failure that has caused it."""
        try:
            if isinstance(error, RuntimeError) and not isinstance(error, evring.Error):
                self.check()
        finally:
            self._leave(lambda: self._membership.__exit__(kind, error, traceback))

    def __repr__(self) -> str:
        return f"<evring.torch.Job {self.group!r} rank={self.rank} local_ranks={self.local_ranks}>"

    def _join(self, silence_limit: float) -> None:
        """Makes this rank the producer of an event that is never recorded. Since all those events
        are of one group, it breaks if any rank dies."""
        self._membership = evring.Event(
            name=f"{self.group}.rank{self.rank}", group=self.group, producer=True
        )
        self._end = self._membership.fence(1)
        _joined.add(self)
        try:
            if self._is_linked:
                self._start_relay(silence_limit)
            handles = self._gather(self._membership.ipc_handle)
            if self._is_linked:
                self._mirror(handles)
        except Exception:
            self.close()
            raise

    def _leave(self, end_membership: Callable[[], object]) -> None:
        with self._abort_lock:
            self._is_abort_due = False
        if self in _joined:
            _joined.remove(self)
            end_membership()
            if self._relay:
                self._relay.hang_up()

    def _abort_collectives(self) -> None:
        with self._abort_lock:
            if self._is_abort_due:
                self._is_abort_due = False
                _collectives.abort(self._hosts)

    def _start_relay(self, silence_limit: float) -> None:
        first = min(self._hosts)
        made = self._gather(lambda: _relay.new_credentials() if self.rank == first else "")

        def start() -> str | None:
            if self.rank == self.local_ranks[0]:
                self._relay = _relay.Relay(made[first], silence_limit)
            return self._relay.address if self._relay else None

        addresses = self._gather(start)
        peers = [each for rank, each in addresses.items() if each and rank != self.rank]
        self._with_relays(lambda relay: relay.follow(peers))

    def _with_relays(self, step: Callable[[_relay.Relay], _T]) -> _T:
        """Runs `step` on every node, and returns this node's result."""

        def run() -> _T | None:
            try:
                return step(self._relay) if self._relay else None
            except evring.Unavailable:
                self.check()  # A relay ends with its job.
                raise

        return cast("_T", self._gather(run)[self.local_ranks[0]])

    def _mirror(self, handles: dict[int, bytes]) -> dict[int, bytes]:
        """Returns the handles of this node's stand-ins for the other nodes' events."""
        far = {rank: handle for rank, handle in handles.items() if rank not in self.local_ranks}
        self._with_relays(lambda relay: relay.share(handles[rank] for rank in self.local_ranks))
        return self._with_relays(lambda relay: relay.mirror(far))

    def _share(self, make_event: Callable[[], evring.Event]) -> RankEvents:
        own: list[evring.Event] = []

        def export() -> bytes:
            if self not in _joined:
                raise evring.InvalidArgument("this rank has left the job")
            own.append(make_event())
            return own[0].ipc_handle()

        handles = self._gather(export)
        near = {rank: handles[rank] for rank in self.local_ranks}
        if not self._is_linked:
            return self._open(own[0], near)
        try:
            return self._open(own[0], near | self._mirror(handles))
        finally:
            if self._relay:
                self._relay.release()

    def _open(self, own: evring.Event, handles: dict[int, bytes]) -> RankEvents:
        events = RankEvents(self._hosts)

        def open_local() -> None:
            for rank, handle in sorted(handles.items()):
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


def _reword(error: evring.Broken) -> None:
    """The library's message starts with an event that the program has never heard of."""
    who = error.culprit
    culprit = f"{who.label or who.command} (pid {who.pid} on {who.host})" if who.pid else who.host
    error.args = (f"the job has failed through {culprit}: {error.reason}",)


def _fresh_group() -> str:
    # The random part makes it fresh: torchrun does not count a restart for a change of members.
    run = os.environ.get("TORCHELASTIC_RUN_ID", "torch").encode()[:36].decode(errors="ignore")
    restarts = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")
    return f"{run}.{restarts}.{secrets.token_hex(6)}"
