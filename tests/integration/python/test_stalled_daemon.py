"""A call that waits for the daemon lets other threads run."""

import os
import signal
import sys
import threading

import evring
import pytest
from harness import PATIENCE, Daemon, finish, run_python, start


def call_while_stalled(daemon, call):
    """Only another thread resumes the daemon, and it runs only if `call` lets go of the GIL."""
    sys.setswitchinterval(PATIENCE)
    stalled = threading.Event()

    def resume():
        stalled.wait()
        os.kill(daemon.process.pid, signal.SIGCONT)

    threading.Thread(target=resume).start()
    os.kill(daemon.process.pid, signal.SIGSTOP)
    stalled.set()
    call()


def test_creating_beyond_the_lease(daemon):
    evring.Event()
    call_while_stalled(daemon, lambda: [evring.Event() for _ in range(2000)])


def test_acquiring_beyond_the_lease(daemon):
    pool = evring.EventPool()
    pool.record()
    call_while_stalled(daemon, lambda: [pool.acquire() for _ in range(2000)])


def test_recording_beyond_the_lease(daemon):
    events = [evring.Event() for _ in range(2000)]
    call_while_stalled(daemon, lambda: [event.record() for event in events])


@pytest.mark.parametrize("use", ["query", "record", "fence.query", "fence.ipc_handle"])
def test_the_first_use_of_what_a_fork_left(daemon, use):
    event = evring.Event()
    owner = event.record() if use.startswith("fence.") else event
    finish(start(call_while_stalled, daemon, getattr(owner, use.removeprefix("fence."))))


def test_opening_the_first_handle_of_an_arena(daemon):
    """The binding tells arenas apart by a handle's bytes, so this pins where they are."""
    with Daemon() as other:
        source = "import evring; print(evring.Event().ipc_handle().hex())"
        foreign = run_python(source, env=os.environ | other.environment).stdout.strip()
    event = evring.Event()
    evring.Event.from_ipc_handle(None, event.ipc_handle())
    with pytest.raises(evring.WrongDomain):
        call_while_stalled(daemon, lambda: evring.Event.from_ipc_handle(None, foreign))
