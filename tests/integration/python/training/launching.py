"""Runs PyTorch programs as a user would. The tests' own process never imports PyTorch."""

import contextlib
import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import evring
import pytest

ROOT = Path(__file__).resolve().parents[4]
EXAMPLES = ROOT / "examples" / "training"
PROGRAMS = Path(__file__).resolve().parent / "programs"
PACKAGE_FOLDER = str(Path(evring.__file__).parents[1])
PATIENCE = 240

SETTINGS = {
    "GLOO_SOCKET_IFNAME": "lo",
    "LMCACHE_TRACK_USAGE": "false",
    "OMP_NUM_THREADS": "1",
}


def needs(module):
    return pytest.mark.skipif(not importlib.util.find_spec(module), reason=f"needs {module}")


on_each_device = pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
)


@contextlib.contextmanager
def start(*arguments, launcher=(), **environment):
    """Starts Python with the package under test, and with stderr mixed into stdout."""
    given = {name: str(value) for name, value in environment.items()}
    path = PACKAGE_FOLDER, given.get("PYTHONPATH"), os.environ.get("PYTHONPATH")
    environment = {**os.environ, **SETTINGS, **given, "PYTHONPATH": ":".join(filter(None, path))}
    with subprocess.Popen(
        [*launcher, sys.executable, *map(str, arguments)],
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.terminate()  # torchrun passes this on to its ranks.


def finish(process, status=0):
    """Returns the output, which ends only when the process's children have ended too."""
    output, _ = process.communicate(timeout=PATIENCE)
    assert process.returncode == status, output
    return output


def run(*arguments, **environment):
    with start(*arguments, **environment) as process:
        return finish(process)


def numbered(pattern, output):
    """{3: 0.5} for the line "step 3: loss 0.5" and the pattern "step {}: loss {}"."""
    expression = "^" + pattern.format(r"(\d+)", r"([\d.]+)")
    return {int(n): float(value) for n, value in re.findall(expression, output, re.MULTILINE)}
