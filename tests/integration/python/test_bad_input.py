"""Each mistake gets an error that names it, and leaves the event as it was."""

import array
import asyncio
import math
import multiprocessing
import pickle

import evring
import pytest
from evring import Event, InvalidArgument, InvalidHandle

MISTAKES = {
    "negative timeout": (lambda e: e.synchronize(-1), InvalidArgument, "timeout"),
    "NaN timeout": (lambda e: evring.wait_all([e], math.nan), InvalidArgument, "timeout"),
    "stream as timeout": (lambda e: e.synchronize(evring.HOST), TypeError, "timeout"),
    "sequence 0": (lambda e: e.record(sequence=0), InvalidArgument, "from 1"),
    "negative fence": (lambda e: e.fence(-1), InvalidArgument, "from 1"),
    "huge fence": (lambda e: e.fence(2**63 - 1).query(), InvalidArgument, "beyond"),
    "bare pointer": (lambda e: e.record(0), TypeError, r"evring\.Stream\('cuda', pointer\)"),
    "text as stream": (lambda e: e.wait("cuda"), TypeError, "not str"),
    "text as array": (lambda e: e.record(after=["loss"]), TypeError, "`after`.*not str"),
    "stream kind": (lambda e: evring.Stream("gpu", 1), InvalidArgument, "'gpu'"),
    "name as flag": (lambda e: Event("ready"), TypeError, "True or False"),
    "null in name": (lambda e: Event(name="a\0b"), InvalidArgument, "null"),
    "empty name": (lambda e: Event(name=""), InvalidArgument, "name"),
    "long label": (lambda e: setattr(e, "label", "x" * 64), InvalidArgument, "label"),
    "policy": (lambda e: Event(wait_policy="nap"), InvalidArgument, "'nap'"),
    "two policies": (lambda e: Event(blocking=True, wait_policy="spin"), InvalidArgument, "contra"),
    "device name": (lambda e: Event(device="tpu:0"), InvalidArgument, "tpu:0"),
    "device type": (lambda e: Event(device=1.5), TypeError, "not float"),
    "absent device": (lambda e: Event(device="cuda:99"), evring.Error, "(?i)cuda|99"),
    "empty handle": (lambda e: Event.from_ipc_handle(None, b""), InvalidHandle, "64"),
    "long handle": (lambda e: Event.from_ipc_handle(None, e.ipc_handle() * 2), InvalidHandle, "64"),
    "zero handle": (lambda e: Event.from_ipc_handle(None, bytes(64)), InvalidHandle, "handle"),
    "number as handle": (lambda e: Event.from_ipc_handle(None, 64), TypeError, "not int"),
    "handle text": (lambda e: evring.handle_from_text("xyz"), InvalidHandle, "handle"),
    "event as fence": (lambda e: evring.Fence.from_ipc_handle(e.ipc_handle()), InvalidHandle, "ev"),
    "untimed": (lambda e: e.elapsed_time(e), evring.Unsupported, "tim"),
    "any of none": (lambda e: evring.wait_any([]), InvalidArgument, "never end"),
    "stranger in wait": (lambda e: evring.wait_all([e, None]), TypeError, "NoneType"),
    "stranger in batch": (lambda e: evring.record_all([e, 3]), TypeError, "not int"),
    "twice in batch": (lambda e: evring.record_all([e, e]), InvalidArgument, "twice"),
    "callback": (lambda e: e.fence().on_done(3), TypeError, "callable"),
    "read-only status": (
        lambda e: e.fence().wait(status=memoryview(bytes(4)).cast("I")),
        InvalidArgument,
        "can write",
    ),
    "short status": (lambda e: e.fence().wait(status=array.array("H", [0])), InvalidArgument, "32"),
    "address on host": (lambda e: e.fence().wait(status=4096), InvalidArgument, "GPU"),
    "negative break_after": (
        lambda e: e.fence().wait(evring.HOST, ahead=True, break_after=-1),
        evring.InvalidArgument,
        "break_after",
    ),
    "text as break_after": (lambda e: e.fence().wait(break_after="1"), TypeError, "break_after"),
    "name as process": (lambda e: e.expect_producer("worker"), TypeError, "pid.*not str"),
    "negative pid": (lambda e: e.expect_producer(-1), InvalidArgument, "not a pid"),
    "unstarted": (lambda e: e.expect_producer(multiprocessing.Process()), InvalidArgument, "start"),
    "coroutine": (lambda e: e.fence().on_done(asyncio.sleep), TypeError, "await fence"),
    "host as a GPU": (lambda e: evring.synchronize("cpu"), evring.InvalidArgument, "needs a GPU"),
    "count of hosts": (lambda e: evring.device_count("host"), InvalidArgument, "'cuda' or 'hip'"),
    "pickled stream": (lambda e: pickle.dumps(evring.Stream("cuda", 7)), TypeError, "another"),
}


def test_a_mistake_is_named_and_harms_nothing():
    event = Event()
    event.record()
    for mistake, (make, error, words) in MISTAKES.items():
        print(mistake)
        with pytest.raises(error, match=words):
            make(event)
        assert event.fence().sequence == 1
        assert not event.is_broken


def test_a_missing_daemon_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("EVRING_SOCKET", str(tmp_path / "absent"))
    monkeypatch.setenv("EVRING_DAEMON_TIMEOUT", "0.1")
    with pytest.raises(evring.Unavailable, match="absent"):
        Event()
