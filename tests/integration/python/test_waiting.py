"""Waits among threads, signals, asyncio and callbacks."""

import asyncio
import gc
import os
import queue
import signal
import sys
import threading

import evring
import pytest
from harness import PATIENCE, eventually, finish, start

BLOCKING_CALLS = {
    "synchronize": lambda event: event.synchronize(),
    "wait": lambda event: event.wait(evring.HOST),
    "fence": lambda event: event.fence(2).wait(),
    "wait_all": lambda event: evring.wait_all([event, event.fence(2)]),
    "wait_any": lambda event: evring.wait_any([event, event.fence(2)]),
    "stream_wait_all": lambda event: evring.stream_wait_all([event]),
    "open": lambda event: evring.Event.open("absent", timeout=None),
}


def once_blocked(action):
    """Runs `action` on another thread as soon as this one gives up the GIL of its own accord."""
    sys.setswitchinterval(1000)
    go = threading.Lock()
    go.acquire()
    threading.Thread(target=lambda: go.acquire() and action()).start()
    go.release()


@pytest.mark.parametrize("call", BLOCKING_CALLS)
def test_a_wait_lets_threads_run_and_answers_ctrl_c(call):
    event = evring.Event()
    with event.begin():
        once_blocked(lambda: os.kill(os.getpid(), signal.SIGINT))
        with pytest.raises(KeyboardInterrupt):
            BLOCKING_CALLS[call](event)
    assert event.query()


def test_a_spinning_wait_answers_ctrl_c():
    fence = evring.Event(wait_policy="spin").fence(1)
    once_blocked(lambda: os.kill(os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        fence.synchronize()


def test_a_wait_goes_on_after_a_handler_that_returns():
    event, other = evring.Event(), evring.Event()

    def handler(*_):
        with pytest.raises(evring.Timeout):
            other.fence(1).synchronize(0.001)
        event.record()

    signal.signal(signal.SIGUSR1, handler)
    once_blocked(lambda: os.kill(os.getpid(), signal.SIGUSR1))
    event.fence(1).synchronize(PATIENCE)


def test_closing_an_event_under_its_waiter_is_safe():
    event = evring.Event()
    promise = event.begin()
    once_blocked(lambda: (event.close(), promise.complete()))
    event.synchronize(PATIENCE)
    assert event.is_closed


def test_a_thousand_awaits_take_no_thread():
    async def main():
        events = [evring.Event() for _ in range(1000)]
        threads = len(os.listdir("/proc/self/task"))
        waits = asyncio.gather(*(event.fence(1) for event in events))
        await asyncio.sleep(0)
        assert len(os.listdir("/proc/self/task")) == threads
        assert not waits.done()
        evring.record_all(events)
        await waits
        await events[0]

    asyncio.run(main())


def test_an_await_raises_a_break():
    async def main():
        event = evring.Event()
        asyncio.get_running_loop().call_soon(event.abort, "enough")
        with pytest.raises(evring.Aborted, match="enough"):
            await event.fence(1)

    asyncio.run(main())


def test_a_cancelled_await_lets_go_of_its_event():
    async def main():
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(evring.Event(name="ready").fence(1), 0.01)

    asyncio.run(main())
    gc.collect()
    eventually(lambda: not is_taken("ready"))


def is_taken(name):
    try:
        return bool(evring.Event.open(name))
    except evring.NotFound:
        return False


async def record_and_await(event):
    asyncio.get_running_loop().call_soon(event.record)
    await event.fence(event.fence().sequence + 1)


def test_awaits_work_in_later_loops_and_in_a_forked_child():
    event = evring.Event()
    asyncio.run(record_and_await(event))
    finish(start(lambda: asyncio.run(record_and_await(event))))
    asyncio.run(record_and_await(event))
    assert event.fence().sequence == 3


def test_callbacks_get_the_outcome():
    event, outcomes = evring.Event(), queue.Queue()
    event.fence(1).on_done(outcomes.put)
    event.fence(2).on_done(outcomes.put)
    event.record()
    assert outcomes.get(timeout=PATIENCE) is None
    event.abort()
    assert outcomes.get(timeout=PATIENCE).fence == event.fence(2)


def test_a_callback_s_event_is_freed_without_the_cyclic_collector():
    gc.disable()
    ran = queue.Queue()
    evring.Event(name="step").record().on_done(ran.put)
    evring.Event().record().on_done(ran.put)  # Callbacks run one at a time.
    assert [ran.get(timeout=PATIENCE) for _ in range(2)] == [None, None]
    assert evring.Event(name="step").name == "step"


def test_a_callback_that_raises_is_reported_and_stops_no_other():
    seen = queue.Queue()
    sys.excepthook = lambda kind, *_: seen.put(kind)
    fence = evring.Event().record()
    fence.on_done(lambda _: 1 / 0)
    assert seen.get(timeout=PATIENCE) is ZeroDivisionError
    fence.on_done(seen.put)
    assert seen.get(timeout=PATIENCE) is None


def test_a_forked_child_has_its_own_callbacks():
    trigger, parents, childs = evring.Event(), evring.Event(), evring.Event()
    trigger.fence(1).on_done(lambda _: parents.record())
    finish(start(lambda: trigger.record().on_done(lambda _: childs.record())))
    parents.fence(1).synchronize(PATIENCE)
    assert (parents.fence().sequence, childs.fence().sequence) == (1, 1)


def test_a_host_wait_ahead_breaks_the_event_at_its_deadline():
    with pytest.raises(evring.Aborted, match="break_after"):
        evring.Event().fence(1).wait(evring.HOST, PATIENCE, ahead=True, break_after=0.01)


def test_callbacks_outlive_an_excepthook_that_raises():
    sys.excepthook = lambda *_: 1 / 0
    event, ran = evring.Event(), threading.Event()
    event.fence(1).on_done(lambda _: (event.record(), 1 / 0))
    event.fence(2).on_done(lambda _: ran.set())
    event.record()
    assert ran.wait(PATIENCE)
