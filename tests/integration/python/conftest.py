"""Each test has a daemon of its own, and runs in a forked process of its own.

The library keeps its daemon for the life of a process, and CUDA does not survive a fork. So pytest's
own process, and with it fixtures and module-level code, must use neither events nor a GPU.
"""

import faulthandler
import functools
import multiprocessing
import os
import signal
import sys
import time
import traceback
from contextlib import suppress

import pytest
from harness import Daemon, run_python

TIME_LIMIT = 300

# Lets torch.cuda.is_available() answer without initialising CUDA.
os.environ.setdefault("PYTORCH_NVML_BASED_CUDA_CHECK", "1")


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a real GPU, and is skipped without one")


@functools.cache
def has_gpu():
    source = "import evring; print(evring.device_count('cuda') + evring.device_count('hip'))"
    return int(run_python(source).stdout) > 0


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not has_gpu():
        pytest.skip("there is no GPU")


@pytest.fixture(autouse=True)
def daemon(monkeypatch):
    with Daemon() as own:
        monkeypatch.setenv("EVRING_SOCKET", own.socket)
        yield own


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    arguments = {name: pyfuncitem.funcargs[name] for name in pyfuncitem._fixtureinfo.argnames}
    verdict, text = call_in_child(functools.partial(pyfuncitem.obj, **arguments))
    if verdict == "skipped":
        pytest.skip(text)
    if verdict == "failed":
        pytest.fail(text, pytrace=False)
    return True


def call_in_child(test):
    receiver, sender = multiprocessing.Pipe(duplex=False)
    pid = os.fork()
    if pid == 0:
        try:
            os.setpgid(0, 0)
            # A shell's background job starts with this ignored.
            signal.signal(signal.SIGINT, signal.default_int_handler)
            faulthandler.register(signal.SIGUSR2, file=2)
            result = verdict_of(test)
            sys.stdout.flush()
            sender.send(result)
        finally:
            os._exit(0)
    verdict = "failed"
    try:
        verdict, text = await_verdict(pid, receiver)
        return verdict, text
    finally:
        # Whatever the test left running. SIGTERM lets multiprocessing's tracker tidy up.
        with suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL if verdict == "failed" else signal.SIGTERM)
        os.waitpid(pid, 0)
        receiver.close()
        sender.close()


def verdict_of(test):
    try:
        test()
    except pytest.skip.Exception as skip:
        return "skipped", str(skip)
    except BaseException:  # noqa: BLE001 - pytest.fail() raises one.
        return "failed", traceback.format_exc()
    return "passed", ""


def await_verdict(pid, receiver):
    deadline = time.monotonic() + TIME_LIMIT
    while not receiver.poll(0.1):
        end = os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        if end and not receiver.poll():
            return "failed", f"the test's process died: {end}"
        if time.monotonic() > deadline:
            os.kill(pid, signal.SIGUSR2)
            receiver.poll(1)
            return "failed", f"still running after {TIME_LIMIT} s; its stacks are in stderr"
    return receiver.recv()
