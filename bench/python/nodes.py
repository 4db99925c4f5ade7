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
def running(command: list[str], socket: str) -> Iterator[subprocess.Popen[bytes]]:
    """Starts one of evring's programs, and waits for its first output."""
    with subprocess.Popen(
        [str(PROGRAMS / command[0]), *command[1:]],
        env=os.environ | {"EVRING_SOCKET": socket},
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:
        try:
            if not (process.stdout and process.stdout.read(1)):
                raise RuntimeError(f"this did not start: {command}")
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def node() -> Iterator[str]:
    """Gives its daemon's socket."""
    with tempfile.TemporaryDirectory(prefix="evring-bench-", dir="/tmp") as folder:
        socket = f"{folder}/evring.sock"
        with running(["evringd", "--socket", socket, "--ready-fd", "1"], socket):
            yield socket
