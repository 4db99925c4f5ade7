"""Daemons, child processes and waits for the Python tests."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import textwrap
import time
from contextlib import contextmanager
from pathlib import Path

import evring
import pytest

PROGRAMS = Path(evring.__path__[0], "bin")
START_METHODS = ("fork", "forkserver", "spawn")
every_method = pytest.mark.parametrize("method", START_METHODS)
PATIENCE = 60
"""Seconds to wait for what must happen. No test relies on how long anything takes."""


class Daemon:
    """An evringd with a socket of its own. `environment` makes a process use it."""

    def __init__(self, config="", launcher=()):
        self._launcher = launcher
        # Not pytest's tmp_path, which can be too long for a socket.
        self._folder = tempfile.TemporaryDirectory(prefix="evring-test-")
        self._config = Path(self._folder.name, "evringd.toml")
        self._config.write_text(config)
        self.socket = str(Path(self._folder.name, "evring.sock"))
        self.environment = {"EVRING_SOCKET": self.socket}
        self.start()

    def start(self):
        read_end, write_end = os.pipe()
        arguments = [
            "--socket",
            self.socket,
            "--config",
            self._config,
            "--ready-fd",
            f"{write_end}",
        ]
        command = [*self._launcher, PROGRAMS / "evringd", *arguments]
        self.process = subprocess.Popen(command, pass_fds=[write_end])
        os.close(write_end)
        with open(read_end, "rb") as ready:
            assert ready.read(1), "evringd did not start"

    def kill(self):
        """Only for the process that started it."""
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self._folder.cleanup()


def start(target, *arguments, method="fork"):
    process = multiprocessing.get_context(method).Process(target=target, args=arguments)
    process.start()
    return process


def finish(process, exit_code=0):
    process.join(PATIENCE)
    assert process.exitcode == exit_code


@contextmanager
def running(target, *arguments, method="fork"):
    """A child that must have ended well by the end of the block."""
    process = start(target, *arguments, method=method)
    yield process
    finish(process)


def run_python(source, *arguments, exit_code=0, **options):
    """Runs a whole program, for what happens at import and at exit."""
    result = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(source), *arguments],
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        check=False,
        **options,
    )
    assert result.returncode == exit_code, result.stderr
    return result


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.005)


@contextmanager
def gated(stream):
    """Holds a GPU's stream until the block ends. The first launch of a kernel in it would hang."""
    gate = evring.Event()
    gate.fence(1).wait(stream, ahead=True)
    try:
        yield
    finally:
        gate.record(evring.HOST)


def churn():
    """Reuses every ring that nobody holds."""
    for _ in range(1000):
        evring.Event().record()


def stays_pending(fence):
    try:
        fence.synchronize(0.05)
    except evring.Timeout:
        return True
    return False
