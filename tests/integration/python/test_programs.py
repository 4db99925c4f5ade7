"""Whole programs: what importing evring does, and how they end."""

import re
from pathlib import Path

import evring
import pytest
from harness import PATIENCE, run_python


def test_importing_starts_nothing_and_imports_no_framework():
    run_python("""
        import os, sys, evring
        assert len(os.listdir("/proc/self/task")) == 1
        evring.Event().record().synchronize()
        assert not {"torch", "cupy", "numpy", "grpc", "asyncio"} & set(sys.modules)
    """)


PRODUCER = """
import sys, evring
def produce():
    event = evring.Event.from_ipc_handle(None, sys.argv[1], producer=True)
    {ending}
produce()
"""


@pytest.mark.parametrize(
    ("ending", "exit_code", "cause"),
    [
        ("pass", 0, evring.ProducerLost),
        ("event.close()", 0, evring.ProducerClosed),
        ("cycle = [event]; cycle.append(cycle)", 0, evring.ProducerLost),
        ("sys.kept = event", 0, evring.ProducerClosed),
        ("sys.exit(0)", 0, evring.ProducerClosed),
        ("sys.exit(2)", 2, evring.ProducerLost),
        ("sys.kept = event; sys.exit(2)", 2, evring.ProducerLost),
        ("1 / 0", 1, evring.ProducerLost),
    ],
)
def test_a_program_s_ending_tells_closed_from_lost(ending, exit_code, cause):
    event = evring.Event()
    handle = evring.handle_to_text(event.ipc_handle())
    run_python(PRODUCER.format(ending=ending), handle, exit_code=exit_code)
    with pytest.raises(cause):
        event.fence(1).synchronize(PATIENCE)


@pytest.mark.parametrize(
    ("duty", "ending", "exit_code", "cause"),
    [
        ("event.declare_producer()", "1 / 0", 1, "ProducerLost"),
        ("event.declare_producer()", "pass", 0, "ProducerClosed"),
        ("event.declare_producer()", "raise SystemExit(3)", 3, "ProducerLost"),
        ("event.begin()", "1 / 0", 1, "Aborted"),
    ],
)
def test_an_ending_parent_releases_the_children_that_it_joins(duty, ending, exit_code, cause):
    source = f"""
        import multiprocessing, evring
        event = evring.Event()
        duty = {duty}
        multiprocessing.get_context("fork").Process(target=event.fence(1).synchronize).start()
        {ending}
    """
    assert f"evring.{cause}" in run_python(source, exit_code=exit_code).stderr


STORED_FAILURE = """
import concurrent.futures as futures, multiprocessing, sys, evring
def open_producer(index):
    return evring.Event.from_ipc_handle(None, sys.argv[index], producer=True)
def fail():
    event = open_producer(1)
    1 / 0
def target():
    held = open_producer(2)
    stored = futures.ThreadPoolExecutor(1).submit(fail)
    try:
        stored.result()
    except ZeroDivisionError:
        return held, stored
"""


@pytest.mark.parametrize(
    "start",
    ["kept = target()", "multiprocessing.get_context('fork').Process(target=target).start()"],
)
def test_a_producer_that_only_a_stored_exception_holds_at_a_clean_exit_is_lost(start):
    failed, held = evring.Event(), evring.Event()
    handles = [evring.handle_to_text(each.ipc_handle()) for each in (failed, held)]
    assert run_python(STORED_FAILURE + start, *handles).stderr == ""
    with pytest.raises(evring.ProducerLost):
        failed.fence(1).synchronize(PATIENCE)
    with pytest.raises(evring.ProducerClosed):
        held.fence(1).synchronize(PATIENCE)


def test_a_child_that_first_imports_evring_exits_cleanly():
    source = """
        import multiprocessing, sys
        def produce():
            import evring
            sys.kept = evring.Event.from_ipc_handle(None, sys.argv[1], producer=True)
        multiprocessing.get_context("fork").Process(target=produce).start()
    """
    event = evring.Event()
    run_python(source, evring.handle_to_text(event.ipc_handle()))
    with pytest.raises(evring.ProducerClosed):
        event.fence(1).synchronize(PATIENCE)


def test_exit_runs_the_callbacks_that_are_due_and_no_others():
    result = run_python("""
        import evring
        event = evring.Event(producer=True)
        event.fence(2).on_done(lambda error: print("too late"))
        event.fence(1).on_done(lambda error: print("due", error))
        event.record()
    """)
    assert (result.stdout, result.stderr) == ("due None\n", "")


def test_what_a_forked_child_s_last_callback_prints_is_not_lost():
    result = run_python("""
        import multiprocessing, sys, time, evring
        sys.stdout = open(1, "w", closefd=False)  # Buffered, whatever the environment says.
        def outlast_the_target(error):
            time.sleep(0.2)
            print("due", error)
        def target():
            evring.Event().record().on_done(outlast_the_target)
        multiprocessing.get_context("fork").Process(target=target).start()
    """)
    assert result.stdout == "due None\n"


def test_the_very_last_finalizer_may_record():
    event = evring.Event()
    source = """
        import codecs, os, sys, evring
        class Late:
            event, host = evring.Event.from_ipc_handle(None, sys.argv[1]), evring.HOST
            def __call__(self, name):
                return None
            def __del__(self, write=os.write):
                write(1, b"recorded %d" % self.event.record(self.host).sequence)
        codecs.register(Late())  # Its registry outlives the modules.
    """
    # Python ignores an exception in a finalizer, so the exit code alone would prove nothing.
    assert run_python(source, event.ipc_handle().hex()).stdout == "recorded 1"
    assert event.fence(1).query()


def test_daemon_threads_may_wake_while_python_shuts_down():
    result = run_python("""
        import threading, time, evring
        class Waker:
            def __del__(self, sleep=time.sleep):
                self.event.record(self.host)
                sleep(0.2)
        waker = Waker()
        waker.event, waker.host = evring.Event(), evring.HOST
        for _ in range(4):
            threading.Thread(target=waker.event.fence(1).synchronize, daemon=True).start()
    """)
    assert result.stderr == ""


def test_daemon_threads_may_be_in_python_code_that_the_binding_called():
    result = run_python("""
        import threading, time, evring
        inside = threading.Semaphore(0)
        def linger(*_):
            inside.release()
            while True:
                time.sleep(0.001)
        class Slow:
            __cuda_stream__ = __hash__ = __bool__ = __int__ = __iter__ = __repr__ = linger
        event = evring.Event()
        calls = [event.record, evring.wait_all, evring.record_all, evring.Event, evring.Stream]
        for call in [*calls, evring.synchronize]:
            threading.Thread(target=call, args=[Slow()], daemon=True).start()
            inside.acquire()
        class Delay:
            def __del__(self, sleep=time.sleep):
                sleep(0.1)
        time.delay = Delay()
    """)
    assert result.stderr == ""


JOINER = """
import concurrent.futures as futures, multiprocessing, threading, evring
fork = multiprocessing.get_context("fork")
def wait(fence):
    try:
        fence.synchronize()
    except evring.Broken as error:
        print(type(error).__name__, fence.sequence, flush=True)
def main():
    global event, pool
    event = evring.Event(producer=True)
    {body}
{start}
"""
IN_A_PROCESS = "fork.Process(target=main).start()"
A_THREAD = "threading.Thread(target=wait, args=[event.fence(1)]).start()"
A_POOL = "pool = futures.ProcessPoolExecutor(1, fork); pool.submit(wait, event.fence(1))"
A_CHILD = "fork.Process(target=wait, args=[event.fence(1)]).start()"


# Before Python 3.13, a Process that leaves a pool open can hang whatever the pool's tasks do.
@pytest.mark.parametrize(
    ("waiter", "start", "exit_code"),
    [
        (A_THREAD, "main()", 1),
        (A_POOL, "main()", 1),
        (A_THREAD, IN_A_PROCESS, 0),
        (A_CHILD, IN_A_PROCESS, 0),
    ],
)
def test_a_failed_process_releases_the_waiters_that_it_joins(waiter, start, exit_code):
    source = JOINER.format(body=f"{waiter}; 1 / 0", start=start)
    assert run_python(source, exit_code=exit_code).stdout == "ProducerLost 1\n"


@pytest.mark.parametrize(
    ("ending", "start", "exit_code", "cause"),
    [
        ("pass", IN_A_PROCESS, 0, "ProducerClosed"),
        ("raise SystemExit(0)", IN_A_PROCESS, 0, "ProducerClosed"),
        ("raise SystemExit(3)", IN_A_PROCESS, 0, "ProducerLost"),
        ("raise SystemExit(3)", "main()", 3, "ProducerLost"),
    ],
)
def test_a_producer_that_the_exit_drops_releases_the_threads(ending, start, exit_code, cause):
    body = f"{A_THREAD}; local = event; del event; {ending}"
    source = JOINER.format(body=body, start=start)
    assert run_python(source, exit_code=exit_code).stdout == f"{cause} 1\n"


def test_a_finished_process_lets_its_threads_record_and_then_releases_its_children():
    body = """
    fork.Process(target=wait, args=[event.fence(2)]).start()
    pool = futures.ThreadPoolExecutor(1)
    pool.submit(int)
    def record_last():
        threading.main_thread().join()
        event.record()
        print(event.fence(1).query(), flush=True)
    threading.Thread(target=record_last).start()
    """
    start = f"try: 1 / 0\nexcept Exception: {IN_A_PROCESS}"  # Not the child's own failure.
    result = run_python(JOINER.format(body=body, start=start))
    assert result.stdout == "True\nProducerClosed 2\n"


def test_the_first_callback_may_come_from_an_exit_handler():
    result = run_python("""
        import atexit, evring
        atexit.register(lambda: evring.Event().record().on_done(print))
    """)
    assert (result.stdout, result.stderr) == ("None\n", "")


def test_an_earlier_interrupt_check_is_still_called_after_a_fork():
    source = """
        import ctypes, os, sys
        check = ctypes.CFUNCTYPE(ctypes.c_bool)(lambda: True)
        ctypes.CDLL(sys.argv[1]).evring_set_interrupt_check(check)
        import evring
        if os.fork() != 0:
            sys.exit(os.wait()[1] != 0)
        try:
            evring.Event().fence(1).synchronize()
        except evring.Timeout:
            print("interrupted")
    """
    library = re.search(r"/\S*/libevring[^/\s]*", Path("/proc/self/maps").read_text())[0]
    assert run_python(source, library).stdout == "interrupted\n"
