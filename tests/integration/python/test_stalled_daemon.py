"""A call that waits for the daemon lets other threads run."""

import os
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path

import evring
import pytest
from harness import PATIENCE, Daemon, eventually, finish, run_python, start


def is_stopped(pid):
    threads = Path(f"/proc/{pid}/task").iterdir()
    return all("T (stopped)" in (thread / "status").read_text() for thread in threads)


def open_sockets():
    targets = set()
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(FileNotFoundError):
            targets.add(os.readlink(descriptor))
    return {target for target in targets if target.startswith("socket:")}


def call_while_stalled(daemon, call):
    """Fails unless `call` asks the daemon for something, and lets go of the GIL meanwhile.

    The library opens a socket for each request. The daemon stays stopped until another thread has
    seen that socket, which it cannot do while `call` holds the GIL.
    """
    sys.setswitchinterval(PATIENCE)
    os.kill(daemon.process.pid, signal.SIGSTOP)
    eventually(lambda: is_stopped(daemon.process.pid))
    earlier = open_sockets()
    was_asked, has_returned = threading.Event(), threading.Event()

    def resume_when_asked():
        while not has_returned.wait(0.001) and not was_asked.is_set():
            if open_sockets() - earlier and not has_returned.is_set():
                was_asked.set()
                os.kill(daemon.process.pid, signal.SIGCONT)

    threading.Thread(target=resume_when_asked).start()
    try:
        call()
    finally:
        has_returned.set()
        assert was_asked.is_set(), "the call kept the GIL, or never asked the daemon"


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
    with Daemon() as other:
        source = "import evring; print(evring.Event().ipc_handle().hex())"
        foreign = run_python(source, env=os.environ | other.environment).stdout.strip()
    event = evring.Event()
    evring.Event.from_ipc_handle(None, event.ipc_handle())
    with pytest.raises(evring.WrongDomain):
        call_while_stalled(daemon, lambda: evring.Event.from_ipc_handle(None, foreign))
