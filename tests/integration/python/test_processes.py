"""Events on their way to other processes, under each start method."""

import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import evring
import pytest
from harness import (
    PATIENCE,
    Daemon,
    churn,
    eventually,
    every_method,
    finish,
    running,
    start,
    stays_pending,
)


def answer(ping, pong):
    for sequence in range(1, 101):
        ping.fence(sequence).synchronize(PATIENCE)
        pong.record(sequence=sequence)


@every_method
def test_ping_pong_through_process_arguments(method):
    ping, pong = evring.Event(), evring.Event()
    with running(answer, ping, pong, method=method):
        for _ in range(100):
            pong.fence(ping.record().sequence).synchronize(PATIENCE)
    assert not pong.is_broken


def record_when_told(go, event, replies):
    go.fence(1).synchronize(PATIENCE)
    replies.send((event.record().sequence, event.name))


@every_method
@pytest.mark.parametrize("name", [None, "named"])
def test_an_argument_that_only_start_held_reaches_the_child(method, name):
    go = evring.Event()
    ours, theirs = multiprocessing.Pipe()
    child = multiprocessing.get_context(method).Process(
        target=record_when_told, args=(go, evring.Event(name=name), theirs)
    )
    child.start()
    churn()
    go.record()
    finish(child)
    assert ours.recv() == (1, name)
    assert evring.Event(name=name).name == name


def test_an_event_dropped_after_a_fork_reaches_the_child():
    go, event = evring.Event(), evring.Event()
    ours, theirs = multiprocessing.Pipe()
    child = start(record_when_told, go, event, theirs)
    del event
    churn()
    go.record()
    finish(child)
    assert ours.recv() == (1, None)


def test_an_unrecorded_event_outlives_its_sender_s_reference():
    sent = pickle.dumps(evring.Event())
    churn()
    assert pickle.loads(sent).record().sequence == 1


def test_kept_events_give_way_to_the_limit():
    with Daemon("[limits]\nevents_per_domain = 128\n") as small:
        os.environ.update(small.environment)
        for _ in range(1000):
            pickle.dumps(evring.Event())


def send_and_drop(queue):
    for _ in range(200):
        with evring.Event() as event:
            queue.put((event, event.record()))


@every_method
def test_a_sender_may_close_and_exit_at_once(method):
    queue = multiprocessing.get_context(method).Queue()
    with running(send_and_drop, queue, method=method):
        for _ in range(200):
            event, fence = queue.get(timeout=PATIENCE)
            assert event.is_recorded
            assert fence.query()


class Crash(Exception):
    pass


def produce_and(ending, handle):
    event = evring.Event.from_ipc_handle(None, handle, producer=True)
    event.record()
    if ending == "raise":
        raise Crash
    if ending.startswith("exit"):
        sys.exit(int(ending[-1]))
    if ending == "drop":
        del event
    if ending == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    if ending == "keep":
        produce_and.kept = event


@every_method
def test_a_child_s_ending_tells_closed_from_lost(method):
    for ending, exit_code, cause in [
        ("return", 0, evring.ProducerClosed),
        ("keep", 0, evring.ProducerClosed),
        ("exit 0", 0, evring.ProducerClosed),
        ("drop", 0, evring.ProducerLost),
        ("raise", 1, evring.ProducerLost),
        ("exit 3", 3, evring.ProducerLost),
        ("kill", -signal.SIGKILL, evring.ProducerLost),
    ]:
        print(ending)
        event = evring.Event()
        child = start(produce_and, ending, event.ipc_handle(), method=method)
        with pytest.raises(cause) as raised:
            event.fence(2).synchronize(PATIENCE)
        assert raised.value.culprit.pid == child.pid
        assert event.fence(1).query()
        finish(child, exit_code)


@pytest.mark.parametrize("spelling", ["pid", "Popen", "Process"])
def test_an_expected_producer_that_dies_before_declaring_itself_is_lost(spelling):
    event = evring.Event()
    worker = start(signal.pause) if spelling == "Process" else subprocess.Popen(["sleep", "600"])
    event.expect_producer(worker.pid if spelling == "pid" else worker)
    assert stays_pending(event.fence(1))
    worker.kill()
    with pytest.raises(evring.ProducerLost) as raised:
        event.fence(1).synchronize(PATIENCE)
    assert raised.value.culprit.pid == worker.pid


def test_a_child_s_exit_leaves_its_parent_s_duties_alone():
    event = evring.Event(producer=True)
    promise = event.begin()
    finish(start(event.close))
    promise.complete()
    assert event.record().query()


def test_a_method_can_be_a_target():
    event = evring.Event()
    finish(start(event.record, evring.HOST, method="spawn"))
    finish(start(evring.Event.record, event, method="spawn"))
    assert event.fence().sequence == 2


def test_a_break_comes_back_from_a_process_pool():
    event = evring.Event()
    event.abort("enough")
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        error = pool.submit(evring.wait_all, [event.fence(1)]).exception(PATIENCE)
    assert (type(error), error.reason, error.fence) == (evring.Aborted, "enough", event.fence(1))


def open_from_elsewhere(environment, handle):
    os.environ.update(environment)
    with pytest.raises(evring.WrongDomain):
        evring.Event.from_ipc_handle(None, handle)


def test_another_daemon_s_handle_is_refused():
    event = evring.Event()
    with Daemon() as other:
        finish(start(open_from_elsewhere, other.environment, event.ipc_handle()))


def fail_as_producer(handle):
    with evring.Event.from_ipc_handle(None, handle, producer=True):
        raise Crash


def test_with_reports_a_failure_whose_exception_is_stored():
    event = evring.Event()
    with ThreadPoolExecutor(1) as pool:
        stored = pool.submit(fail_as_producer, event.ipc_handle())
        with pytest.raises(evring.ProducerLost):
            event.fence(1).synchronize(PATIENCE)
    assert isinstance(stored.exception(), Crash)


def in_a_pool(*task):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        pool.apply_async(task[0], task[1:])
        pool.close()
        pool.join()


def in_a_process_pool(*task):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        pool.submit(*task)


def in_a_thread_pool(*task):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(*task)


def in_a_thread(*task):
    threading.excepthook = lambda _: None  # pytest's would store the exception.
    threading.Thread(target=task[0], args=task[1:]).start()


@pytest.mark.parametrize("run", [in_a_pool, in_a_process_pool, in_a_thread_pool, in_a_thread])
def test_a_failure_that_a_worker_catches_is_not_the_end_of_the_stream(run):
    event = evring.Event()
    run(produce_and, "raise", event.ipc_handle())
    with pytest.raises(evring.ProducerLost):
        event.fence(2).synchronize(PATIENCE)
    assert event.fence(1).query()


class Subclassed(multiprocessing.get_context("fork").Process):
    def run(self):
        event = evring.Event.from_ipc_handle(None, self.handle, producer=True)
        event.record()


def test_the_variables_of_a_subclass_s_run_are_held_to_the_exit():
    event, child = evring.Event(), Subclassed()
    child.handle = event.ipc_handle()
    child.start()
    with pytest.raises(evring.ProducerClosed):
        event.fence(2).synchronize(PATIENCE)
    finish(child)


def use_from_elsewhere(environment, pickled):
    os.environ.update(environment)
    event, fence = pickle.loads(pickle.dumps(pickle.loads(pickled)))
    for use in (event.query, event.record, event.wait, event.fence, fence.query, fence.wait):
        with pytest.raises(evring.WrongDomain):
            use()
    for item in (event, fence):
        assert "WrongDomain" in repr(item)
        with pytest.raises(evring.WrongDomain):
            evring.wait_any([evring.Event(), item])
    assert fence in {fence}
    assert not event.is_closed
    event.close()
    assert event.is_closed


def test_what_cannot_be_opened_unpickles_and_raises_when_used():
    event = evring.Event()
    pickled = pickle.dumps((event, event.record()))
    with Daemon() as other:
        finish(start(use_from_elsewhere, other.environment, pickled))


def failed_event():
    event = evring.Event()
    event.begin().fail("bad batch")
    return event


def has_expired(pickled):
    churn()
    with pytest.raises((evring.Aborted, evring.Expired)) as raised:
        pickle.loads(pickled).query()
    is_expired = raised.type is evring.Expired
    del raised  # Its fence would hold the ring until the next collection of cycles.
    return is_expired


def test_an_expired_event_unpickles_and_raises_when_used():
    pickled = pickle.dumps(failed_event())
    eventually(lambda: has_expired(pickled))


def check_in(arrived, everybody):
    with evring.Event.open("meeting", create=True) as meeting:
        meeting.record(evring.HOST)
        arrived.record(evring.HOST)
        everybody.fence(1).synchronize(PATIENCE)


def test_processes_that_want_the_same_name_share_one_event():
    arrived, everybody = evring.Event(), evring.Event()
    workers = [start(check_in, arrived, everybody) for _ in range(8)]
    for sequence in range(1, 9):
        arrived.fence(sequence).synchronize(PATIENCE)
    assert evring.Event.open("meeting").fence().sequence == 8
    everybody.record()
    for worker in workers:
        finish(worker)


def test_names_are_listed_by_prefix_over_many_pages():
    names = [f"job/{number:03}" for number in range(600)]
    events = [evring.Event(name=name) for name in (None, "étape", "broken", *reversed(names))]
    events[2].abort()
    assert evring.list_events("job/") == names
    assert evring.list_events() == [*names, "étape"]
    assert evring.list_events("nothing") == []


def come_and_go_as_a_producer():
    for _ in range(300):
        evring.Event.open("shift", create=True, producer=True).close()


def test_a_name_whose_last_producer_is_just_leaving_gets_a_new_event():
    for worker in [start(come_and_go_as_a_producer) for _ in range(4)]:
        finish(worker)
