"""rank.py RANK STORE_FILE: one of three ranks. 0 and 1 share a daemon, and 2 has another."""

import os
import queue
import signal
import sys
from pathlib import Path

import evring
import evring.torch
import pytest
import torch
import torch.distributed as dist
from harness import eventually

RANK = int(sys.argv[1])
NEAR, FAR = ((0, 1), 2) if RANK < 2 else ((2,), 0)


def gather(value):
    values = [None] * 3
    dist.all_gather_object(values, value)
    return values


def children():
    return Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()


def check_a_job_that_stays_on_its_node():
    with evring.torch.Job(across_nodes=False) as job, job.exchange("ready") as events:
        assert tuple(events) == NEAR and not children()
        with pytest.raises(evring.WrongDomain, match=f"rank {FAR}, on .* across_nodes=False"):
            events[FAR]


def check_that_relays_end_with_their_job():
    with evring.torch.Job() as job, job.exchange("ready") as events:
        assert len(children()) == (RANK == NEAR[0])
        events[RANK].record(evring.HOST)
        evring.wait_all(event.fence(1) for event in events.values())
    eventually(lambda: not children())
    job.check()


def check_sharing(job):
    assert (job.rank, job.local_ranks) == (RANK, NEAR)
    assert gather(job.group) == [job.group] * 3

    events = job.exchange("ready", blocking=True)
    assert tuple(events) == (0, 1, 2)
    assert events[RANK].is_producer and events[RANK].blocking
    events[RANK].record(evring.HOST)
    dist.barrier()
    for rank in events:
        assert events[rank].fence().sequence == 1
        assert evring.Event.open(job.name(f"ready/{rank}")).query()

    with pytest.raises(evring.Error, match="host"):
        events[FAR].record(evring.HOST)
    with pytest.raises(evring.WrongDomain):
        evring.Event.from_ipc_handle(None, gather(events[RANK].ipc_handle())[FAR])
    with pytest.raises(KeyError, match="rank 3 is not in"):
        events[3]

    gathered = job.all_gather(evring.Event(label=f"of {RANK}"))
    assert [event.label for event in gathered.values()] == ["of 0", "of 1", "of 2"]
    return events


def check_that_one_failure_raises_on_all(job):
    with pytest.raises(evring.InvalidArgument if RANK == 2 else evring.Error) as caught:
        job.exchange("\n" if RANK == 2 else "fine")
    assert RANK == 2 or "rank 2 failed" in str(caught.value)


def check_subgroup():
    subgroup = dist.new_group([1, 2])
    if RANK == 0:
        with pytest.raises(evring.InvalidArgument, match="rank 0 is not in"):
            evring.torch.Job(subgroup)
    else:
        with evring.torch.Job(subgroup) as job, job.exchange("ready") as events:
            assert list(events) == [1, 2]


def check_that_a_caught_exception_is_a_loss():
    events = evring.torch.Job().exchange("ready")
    if RANK != 1:
        with pytest.raises(evring.ProducerLost):
            events[1].fence(1).synchronize()
    else:
        with pytest.raises(ZeroDivisionError), events:
            raise ZeroDivisionError


def check_that_a_generic_stream_refuses_to_wait():
    # Many, since a byte of a pointer would pass for the flag most of the time.
    events, pool = [evring.Event() for _ in range(100)], evring.EventPool()
    for item in [*events, *(each.fence(1) for each in events), *(pool.acquire() for _ in events)]:
        with pytest.raises(RuntimeError, match="Event device type META"):
            torch.Stream("cpu").wait_event(item)


def check_that_a_bad_setting_raises_on_all():
    with pytest.raises(evring.Error, match="silence_limit"):
        evring.torch.Job(silence_limit=-1 if RANK == 1 else 10)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GLOO_SOCKET_IFNAME", "nowhere0")
        with pytest.raises(evring.Error, match="GLOO_SOCKET_IFNAME.*nowhere0"):
            evring.torch.Job()


def check_death(job, events):
    told = queue.Queue()
    job.on_failure(told.put)
    job.check()
    dist.barrier()
    if RANK == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    for event in events.values():  # Its own too, which is of the same group.
        with pytest.raises(evring.ProducerLost) as caught:
            event.fence(2).synchronize()
        assert caught.value.culprit.label == "rank 1"
    assert told.get().culprit.label == "rank 1"
    with pytest.raises(evring.ProducerLost, match="rank 1"):
        job.check()


def main():
    with pytest.raises(evring.InvalidArgument, match="init_process_group"):
        evring.torch.Job()
    dist.init_process_group("gloo", f"file://{sys.argv[2]}", rank=RANK, world_size=3)
    check_a_job_that_stays_on_its_node()
    check_that_relays_end_with_their_job()
    check_that_a_bad_setting_raises_on_all()
    job = evring.torch.Job()
    events = check_sharing(job)
    check_that_one_failure_raises_on_all(job)
    check_subgroup()
    check_that_a_generic_stream_refuses_to_wait()
    check_that_a_caught_exception_is_a_loss()

    # As after a restart that torchrun did not count, while the old events are still held.
    again = evring.torch.Job()
    fresh = again.exchange("ready")
    fresh[RANK].abort("the second job failed")
    dist.barrier()
    assert not events[RANK].is_broken

    check_death(job, events)
    # Or a thread of Gloo's may want the GIL for its last tensors as Python ends, and abort.
    dist.destroy_process_group()


main()
