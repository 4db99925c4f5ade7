"""The wheel that $EVRING_WHEEL names, in a clean environment outside the checkout."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import pytest
from harness import PATIENCE

CHECKOUT = Path(__file__).parents[3]
SYSTEM_LIBRARY = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|gcc_s|z))\.so")

PROGRAM = """
import importlib.metadata, os, subprocess, sys
def libraries(pid):
    return {line.split()[-1] for line in open(f"/proc/{pid}/maps") if ".so" in line}
import ctypes, multiprocessing.util, select
before = libraries("self")
import evring
assert evring.__version__ == importlib.metadata.version("evring")

event = evring.Event(name="ready")
subprocess.run(["evring", "record", "ready"], check=True, stdout=subprocess.DEVNULL)
event.fence(1).synchronize(60)
assert subprocess.run(["evring", "wait", "ready", "--sequence=2", "--timeout=0"]).returncode == 124
daemon = open(evring.socket_path() + ".lock").read().strip()
print(*(libraries("self") - before), *libraries(daemon), sep="\\n")
"""


@pytest.fixture(scope="module")
def home():
    """A virtual environment with nothing but the wheel."""
    if not (wheel := os.environ.get("EVRING_WHEEL")):
        pytest.skip("EVRING_WHEEL is not set")
    with tempfile.TemporaryDirectory(prefix="evring-wheel-") as folder:
        venv.create(folder, symlinks=True)
        pip = [sys.executable, "-m", "pip", "--python", f"{folder}/bin/python"]
        environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
        subprocess.run(
            [*pip, "install", "--quiet", "--no-index", wheel], check=True, env=environment
        )
        yield Path(folder)
        if (lock := Path(folder, "run", "evring.sock.lock")).exists():
            os.kill(int(lock.read_text()), signal.SIGTERM)


def test_the_first_event_works_with_nothing_but_the_wheel(home):
    result = subprocess.run(
        ["python", "-c", PROGRAM],
        env={"PATH": f"{home}/bin", "EVRING_EMBEDDED_DIR": f"{home}/run"},
        cwd=home,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    if "manylinux" not in os.environ["EVRING_WHEEL"]:
        return  # It was built for this machine, and uses its libraries.
    loaded = [Path(line) for line in result.stdout.splitlines() if line.startswith("/")]
    foreign = [
        path
        for path in loaded
        if not SYSTEM_LIBRARY.match(path.name) and "lib-dynload" not in path.parts
    ]
    assert any("libgrpc" in path.name for path in foreign)
    assert all(path.is_relative_to(home) for path in foreign)


def test_the_wheel_has_types_and_no_headers(home):
    (package,) = home.glob("lib/python*/site-packages/evring")
    assert {"py.typed", "_native.pyi"} <= {path.name for path in package.iterdir()}
    assert not list(home.rglob("evring.h"))


def test_a_missing_build_dependency_is_named_with_its_command(tmp_path):
    if not shutil.which("cmake") or not (CHECKOUT / "CMakeLists.txt").exists():
        pytest.skip("this is no checkout, or there is no CMake")
    absent = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("gRPC", "CLI11")]
    result = subprocess.run(
        ["cmake", "-GNinja", "-S", CHECKOUT, "-B", tmp_path, *absent],
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode != 0
    assert re.search(r"sudo apt-get install .*libgrpc\+\+-dev .*libcli11-dev", result.stderr)
