"""Work behind a failed stream wait runs only if the program has taken charge of the failure."""

import asyncio
import copy
import multiprocessing
import os
import signal
import threading

import evring
import pytest
from harness import PATIENCE, eventually, finish, start
from simulator import use_gpu


def promise_and_stall(events, pipe):
    promises = [event.begin() for event in events]
    pipe.send(len(promises))
    signal.pause()


class Sender:
    """A process with a pending record on each of its events."""

    def __init__(self, count=1):
        self.events = [evring.Event() for _ in range(count)]
        ours, theirs = multiprocessing.Pipe()
        self.process = start(promise_and_stall, self.events, theirs)
        assert ours.poll(PATIENCE)

    def kill(self):
        """Returns once its events have broken, which does not tell the program."""
        os.kill(self.process.pid, signal.SIGKILL)
        eventually(lambda: all(event.is_broken for event in self.events))


def runs_after_the_death(sender, cuda, stream, then=lambda: None):
    has_run = threading.Event()
    cuda.enqueue(stream, has_run.set)
    sender.kill()
    then()
    assert cuda.finishes(stream) == has_run.is_set()
    return has_run.is_set()


def keep_only_copies(event, stream):
    fence = event.wait(stream)
    fence.wait(stream)
    return event.fence(), copy.copy(fence)


DROPS = {
    "event": lambda event, stream: event.wait(stream).sequence,
    "batch": lambda event, stream: len(evring.stream_wait_all([event, event.fence()], stream)),
    "copies": keep_only_copies,
}


@pytest.mark.parametrize("kind", DROPS)
def test_a_dropped_fence_stops_the_work_and_names_the_culprit(kind, capfd):
    sender = Sender()
    cuda, stream = use_gpu()
    kept = DROPS[kind](sender.events[0], stream)
    # Neither what is kept nor a look at the event is a check.
    assert not runs_after_the_death(sender, cuda, stream, lambda: repr((kept, sender.events)))
    assert f"pid {sender.process.pid}" in capfd.readouterr().err


def wait_twice(event, stream):
    fence = event.wait(stream).wait(stream)
    evring.wait_any([fence, evring.Event()])  # Temporary copies must not drop it.
    return fence


def keep_what_was_passed(event, stream):
    fence = event.fence()
    evring.stream_wait_all([fence], stream)
    return fence


HOLDS = {
    "event": lambda event, stream: event.wait(stream),
    "fence": lambda event, stream: event.fence().wait(stream),
    "twice": wait_twice,
    "returned": lambda event, stream: evring.stream_wait_all([event], stream)[0],
    "passed": keep_what_was_passed,
}


@pytest.mark.parametrize("kind", HOLDS)
def test_a_held_fence_keeps_the_stream_and_tells_the_failure(kind):
    sender = Sender()
    cuda, stream = use_gpu()
    fence = HOLDS[kind](sender.events[0], stream)
    assert runs_after_the_death(sender, cuda, stream)
    with pytest.raises(evring.ProducerLost):
        fence.query()
    evring.Event().record(stream).synchronize(PATIENCE)


CHECKED = {
    "event": lambda event, stream: event.wait(stream, checked=True),
    "fence": lambda event, stream: event.fence().wait(stream, checked=True),
    "batch": lambda event, stream: evring.stream_wait_all([event], stream, checked=True),
}


@pytest.mark.parametrize("kind", CHECKED)
def test_a_checked_wait_needs_no_fence(kind):
    sender = Sender()
    cuda, stream = use_gpu()
    CHECKED[kind](sender.events[0], stream)
    assert runs_after_the_death(sender, cuda, stream)


def test_a_checked_wait_for_an_external_event_must_name_its_record():
    _, stream = use_gpu()
    with pytest.raises(evring.InvalidArgument, match=r"fence\(n\)"):
        evring.Event(external=True).wait(stream, checked=True)


@pytest.mark.parametrize("checked", [False, True])
def test_a_pooled_event_s_wait_is_held_or_checked(checked):
    cuda, stream = use_gpu()
    upstream, other = evring.Event().begin(), evring.Stream("cuda", cuda.new_stream())
    upstream.fence.wait(other, checked=True)
    fence = evring.EventPool().record(other).wait(stream, checked=checked)
    if checked:
        del fence
    upstream.fail()
    assert cuda.finishes(stream)


def test_the_same_death_told_on_another_event_is_a_check():
    sender = Sender(2)
    cuda, stream = use_gpu()
    sender.events[0].wait(stream)

    def hear_of_it():
        with pytest.raises(evring.ProducerLost):
            sender.events[1].query()

    assert runs_after_the_death(sender, cuda, stream, hear_of_it)


def test_a_fence_that_is_being_awaited_is_held_while_its_loop_is_blocked():
    sender = Sender()
    cuda, stream = use_gpu()

    async def main():
        awaiting = asyncio.ensure_future(sender.events[0].wait(stream))
        await asyncio.sleep(0)
        assert runs_after_the_death(sender, cuda, stream)
        with pytest.raises(evring.ProducerLost):
            await awaiting

    asyncio.run(main())


def pass_on(upstream, downstream, pipe):
    _, stream = use_gpu()
    fence = upstream.wait(stream)
    downstream.record(stream)
    pipe.send(fence.sequence)
    signal.pause()


def test_a_death_reaches_the_end_of_a_chain_with_the_first_culprit():
    sender, downstream, (ours, theirs) = Sender(), evring.Event(), multiprocessing.Pipe()
    start(pass_on, sender.events[0], downstream, theirs)
    assert ours.poll(PATIENCE)
    sender.kill()
    with pytest.raises(evring.ProducerLost) as raised:
        downstream.synchronize(PATIENCE)
    assert raised.value.culprit.pid == sender.process.pid


def return_after_a_failed_wait(sender, checks):
    cuda, stream = use_gpu()
    fence = sender.events[0].wait(stream)
    assert runs_after_the_death(sender, cuda, stream)
    if checks:
        with pytest.raises(evring.ProducerLost):
            fence.query()


@pytest.mark.parametrize("checks", [False, True])
def test_a_forked_child_that_never_checks_its_failed_fence_fails(checks, capfd):
    sender = Sender()
    finish(start(return_after_a_failed_wait, sender, checks), 0 if checks else 1)
    assert (f"pid {sender.process.pid}" in capfd.readouterr().err) != checks
