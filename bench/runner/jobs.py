"""Runs each job in processes of its own, so that one that fails or hangs harms no other."""

import contextlib
import importlib.metadata
import importlib.util
import os
import platform
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from .catalogue import GPU, PYTHON_JOBS
from .model import Run

PYTHON_FOLDER = Path(__file__).resolve().parents[1] / "python"


class Jobs:
    def __init__(self, build: Path, *, quick: bool, simulate: bool, timeout: float) -> None:
        self._programs = build.resolve() / "bin"
        if not (self._programs / "evring-bench").exists():
            raise ValueError(
                f"{self._programs} has no evring-bench; run without --from to build it"
            )
        self._quick, self._simulate, self._timeout = quick, simulate, timeout
        self._environment = dict(os.environ)
        if simulate:
            folders = [str(build.resolve() / "lib" / "sim"), os.environ.get("LD_LIBRARY_PATH")]
            self._environment["LD_LIBRARY_PATH"] = ":".join(filter(None, folders))
        gpu, self._no_gpu = self._run([self._programs / "evring-bench", "--gpu"], {})
        self._gpu = gpu.strip() or None
        if simulate and self._no_gpu:
            raise ValueError(f"cannot simulate a GPU: {self._no_gpu}")

    def describe_run(self) -> Run:
        model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        packages = {"Python": platform.python_version()}
        for package in ("torch", "iceoryx2"):
            with contextlib.suppress(importlib.metadata.PackageNotFoundError):
                packages[package] = importlib.metadata.version(package)
        return Run(
            date=time.strftime("%Y-%m-%d", time.gmtime()),
            cpu=f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} CPUs",
            kernel=f"{platform.system()} {platform.release()}",
            gpu=self._gpu,
            packages=packages,
            quick=self._quick,
        )

    def obstacle(self, job: str) -> str | None:
        """Why the job cannot run on this machine."""
        _, needs = PYTHON_JOBS.get(job, ("", ()))
        if self._no_gpu and (job.startswith("gpu/") or GPU in needs):
            return f"no GPU: {self._no_gpu}"
        if self._simulate and GPU in needs:
            return "PyTorch cannot use the simulated GPU"
        missing = [each for each in needs if each != GPU and not importlib.util.find_spec(each)]
        return f"{sys.executable} lacks {' and '.join(missing)}" if missing else None

    def run(self, job: str) -> tuple[str, str | None]:
        """Returns what the job printed, and why it failed if it did."""
        options = ["--quick"] if self._quick else []
        if job not in PYTHON_JOBS:
            return self._run([self._programs / "evring-bench", job, *options], {})
        with self._daemon() as socket:
            script, *arguments = PYTHON_JOBS[job][0].split()
            command = [sys.executable, str(PYTHON_FOLDER / script), *arguments, *options]
            return self._run([*command], {"EVRING_SOCKET": socket})

    def _run(self, command: list[str | Path], settings: dict[str, str]) -> tuple[str, str | None]:
        # Files and not pipes, which a process that outlives the job would keep open.
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
            environment = self._environment | settings
            job = subprocess.Popen(
                command, stdout=out, stderr=err, env=environment, start_new_session=True
            )
            try:
                failure = f"exit status {job.returncode}" if job.wait(self._timeout) else None
            except subprocess.TimeoutExpired:
                failure = f"still running after {self._timeout:g} s"
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(job.pid, signal.SIGKILL)
                job.wait()
            out.seek(0)
            err.seek(0)
            complaint = err.read().strip()
            if failure and complaint:
                failure = complaint if job.returncode > 0 else f"{complaint}\n{failure}"
            return out.read(), failure

    @contextlib.contextmanager
    def _daemon(self) -> Iterator[str]:
        with tempfile.TemporaryDirectory(prefix="evring-bench-", dir="/tmp") as folder:
            socket = f"{folder}/evring.sock"
            ready, tell = os.pipe()
            command = [f"{self._programs}/evringd", "--socket", socket, "--ready-fd", str(tell)]
            with subprocess.Popen(command, pass_fds=[tell], stderr=subprocess.DEVNULL) as daemon:
                try:
                    os.close(tell)
                    os.read(ready, 1)  # If it ends instead, the job will say that nobody answers.
                    yield socket
                finally:
                    os.close(ready)
                    daemon.kill()
