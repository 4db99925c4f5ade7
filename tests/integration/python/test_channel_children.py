"""A channel that is given to a Process, when parent or child leaves before it has used it."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys

import evring
import pytest
from harness import (
    PATIENCE,
    PROGRAMS,
    eventually,
    every_method,
    finish,
    run_python,
    running,
    start,
)
from test_channels import is_freed, put_three


def expect_items(channel, items):
    assert list(channel) == items


def expect_loss(channel, pid):
    with pytest.raises(evring.ProducerLost) as lost:
        channel.get(PATIENCE)
    assert lost.value.culprit.pid == pid


def exit_with(_, status):
    sys.exit(status)


def write_when_told(channel, go):
    go.fence(1).synchronize(PATIENCE)
    with channel:
        put_three(channel)


def close_and_stay(buffer):
    buffer.close()
    signal.pause()


@every_method
@pytest.mark.parametrize("items", [[0, 1, 2], []])
def test_a_child_gets_all_that_its_parent_sent_before_closing(method, items):
    with evring.Channel() as channel:
        child = start(expect_items, channel, items, method=method)
        os.kill(child.pid, signal.SIGSTOP)
        for item in items:
            channel.put(item)
    os.kill(child.pid, signal.SIGCONT)
    finish(child)


def test_a_forked_child_also_gets_what_it_reaches_through_a_closure():
    go = evring.Event()
    with evring.Channel() as channel, evring.Channel(name="unrelated"):
        handle = channel.ipc_handle()
        child = start(lambda: (go.fence(1).synchronize(PATIENCE), expect_items(channel, [0, 1, 2])))
        put_three(channel)
    eventually(lambda: "unrelated" not in evring.list_events())
    go.record()
    finish(child)
    eventually(lambda: is_freed(handle, evring.Channel))


def test_an_expected_writer_may_leave_the_writing_to_its_own_child():
    def delegate(channel):
        expected.fence(1).synchronize(PATIENCE)
        with channel:
            start(write_when_told, channel, go)
        delegated.record()

    channel, (expected, delegated, go) = evring.Channel(), (evring.Event() for _ in range(3))
    with running(delegate, channel) as child:
        channel.expect_producer(child)
        expected.record()
        delegated.fence(1).synchronize(PATIENCE)
        assert_that_it_waits(channel)
        go.record()
        assert list(channel) == [0, 1, 2]


def test_children_leave_no_event_behind():
    for number in range(20):
        with evring.Channel() as channel:
            child = start(exit_with, channel, 0)
            if number % 2 == 0:
                child.kill()
            child.join()
    del channel
    command = [PROGRAMS / "evring", "list", "--json"]
    eventually(lambda: not json.loads(subprocess.check_output(command))["events"])


@pytest.mark.parametrize(
    ("ending", "status", "seen"),
    [
        ("channel.put(1)", 0, "[1]"),
        ("pass", 0, "[]"),
        ("raise KeyError", 1, "lost"),
        ("os.kill(os.getpid(), 9)", -9, "lost"),
    ],
)
def test_a_parents_exit_releases_its_reader(ending, status, seen):
    source = f"""
        import evring, multiprocessing, os
        def read(channel):
            try:
                print(list(channel))
            except evring.ProducerLost:
                print("lost")
        channel = evring.Channel()
        multiprocessing.get_context("fork").Process(target=read, args=(channel,)).start()
        while not channel.readers:
            pass
        {ending}
    """
    assert run_python(source, exit_code=status).stdout == seen + "\n"


@every_method
def test_a_parent_that_fails_before_writing_is_lost_though_an_idle_child_closes_later(method):
    go = evring.Event()
    with pytest.raises(KeyError), evring.Channel() as channel:
        reader = start(expect_loss, channel, os.getpid(), method=method)
        idle = start(lambda _: go.fence(1).synchronize(PATIENCE), channel)
        raise KeyError
    go.record()
    finish(idle)
    finish(reader)


@every_method
@pytest.mark.parametrize(
    ("status", "error"), [(0, evring.ProducerClosed), (3, evring.ProducerLost)]
)
def test_a_child_that_ends_before_reading_releases_the_writer(method, status, error):
    channel = evring.Channel(slots=3)
    child = start(exit_with, channel, status, method=method)
    put_three(channel)
    with pytest.raises(error, match="no reader left") as raised:
        channel.put(3, PATIENCE)
    assert raised.value.culprit.pid == child.pid


@every_method
def test_a_child_that_fails_before_writing_is_told_once_and_can_be_replaced(method):
    channel = evring.Channel()
    expect_loss(channel, start(exit_with, channel, 3, method=method).pid)
    with running(put_three, channel, method=method):
        assert list(channel) == [0, 1, 2]


def assert_that_it_waits(channel):
    with pytest.raises(evring.Timeout):
        channel.get(timeout=0.2)


@every_method
def test_a_reader_waits_while_another_child_may_still_write(method):
    channel, go = evring.Channel(), evring.Event()
    with running(write_when_told, channel, go, method=method):
        finish(start(exit_with, channel, 3, method=method), 3)
        assert_that_it_waits(channel)
        go.record()
        assert list(channel) == [0, 1, 2]


@pytest.mark.parametrize("way", ["name", "handle", "pickle", "fork"])
def test_a_close_ends_nothing_if_a_stranger_may_still_write(way):
    channel = evring.Channel(name="c" if way == "name" else None)
    if way == "handle":
        channel.ipc_handle()
    elif way == "pickle":
        multiprocessing.SimpleQueue().put(channel)
    elif way == "fork":
        finish(start(int))
    finish(start(exit_with, channel, 0))
    assert_that_it_waits(channel)


def test_a_writer_waits_for_a_stranger_though_its_parent_has_dropped_the_channel():
    def write_too_much(channel):
        with channel:
            dropped.fence(1).synchronize(PATIENCE)
            put_three(channel)
            with pytest.raises(evring.Timeout):
                channel.put(3, timeout=0.05)

    dropped = evring.Event()
    child = start(write_too_much, evring.Channel(slots=3, name="c"))
    dropped.record()
    finish(child)


def test_a_death_is_told_though_a_stranger_may_come():
    channel = evring.Channel(name="c")
    expect_loss(channel, start(exit_with, channel, 3).pid)


@every_method
@pytest.mark.parametrize("is_killed", [False, True])
def test_memory_is_kept_only_until_the_child_has_opened_it_or_died(method, is_killed):
    with evring.Buffer(5) as buffer:
        handle, child = buffer.ipc_handle(), start(close_and_stay, buffer, method=method)
        if is_killed:
            child.kill()
    eventually(lambda: is_freed(handle))
    child.kill()
