"""Several nodes on this machine: a daemon for each, with loopback between them."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import evring

PROGRAMS = Path(evring.__path__[0], "bin")


@contextlib.contextmanager
def node() -> Iterator[str]:
    """Gives its daemon's socket."""
    with tempfile.TemporaryDirectory(prefix="evring-bench-", dir="/tmp") as folder:
        socket = f"{folder}/evring.sock"
        ready, tell = os.pipe()
        command = [f"{PROGRAMS}/evringd", "--socket", socket, "--ready-fd", str(tell)]
        with subprocess.Popen(command, pass_fds=[tell], stderr=subprocess.DEVNULL) as daemon:
            try:
                os.close(tell)
                os.read(ready, 1)
                yield socket
            finally:
                os.close(ready)
                daemon.kill()


@contextlib.contextmanager
def relay(socket: str, options: list[str]) -> Iterator[int]:
    """Gives its pid, once it listens."""
    command = [f"{PROGRAMS}/evring", "relay", "--socket", socket, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            if not (process.stdout and process.stdout.readline()):
                raise RuntimeError("a relay did not start")
            yield process.pid
        finally:
            process.kill()
