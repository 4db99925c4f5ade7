"""Events, fences and promises on the host, in one process."""

import copy
import gc
import pickle
import time
import weakref

import evring
import pytest


@pytest.mark.parametrize(("is_timed", "is_recorded"), [(False, True), (True, False)])
def test_a_time_that_cannot_be_had_is_a_value_error_as_in_pytorch(is_timed, is_recorded):
    event = evring.Event(enable_timing=is_timed)
    if is_recorded:
        event.record()
    with pytest.raises(ValueError, match="timed|not been made"):
        event.elapsed_time(event)


def test_an_event_never_recorded_is_complete():
    event = evring.Event()
    assert event.query()
    assert not event.is_recorded
    assert event.wait().sequence == 0
    event.synchronize(timeout=0)


def test_records_are_numbered_from_one():
    event = evring.Event()
    assert [event.record().sequence, event.record(evring.HOST).sequence] == [1, 2]
    assert event.fence().sequence == 2
    assert event.is_recorded


def test_a_record_with_the_wrong_sequence_is_refused_and_harms_nothing():
    event = evring.Event()
    with pytest.raises(evring.InvalidArgument):
        event.record(sequence=2)
    assert event.record(sequence=1).query()


def test_a_fence_stays_with_its_record():
    event = evring.Event()
    first = event.record()
    promise = event.begin()
    assert (first.query(), event.query(), event.fence(3).query()) == (True, False, False)
    promise.complete()
    assert promise.fence.query()


def test_a_timeout_is_also_pythons():
    with pytest.raises(TimeoutError, match="record 1") as raised:
        evring.Event().fence(1).synchronize(timeout=0.01)
    assert isinstance(raised.value, evring.Timeout)
    assert isinstance(raised.value, RuntimeError)


def test_a_with_block_completes_a_promise():
    event = evring.Event()
    with event.begin() as promise:
        assert not promise.fence.query()
    assert event.query()


def test_an_exception_fails_a_promise_and_goes_on():
    event = evring.Event()
    with pytest.raises(ValueError, match="bad"), event.begin():
        raise ValueError("bad\nbatch \0\udc80" + "é" * 1000)
    with pytest.raises(evring.Aborted) as raised:
        event.query()
    assert raised.value.reason.startswith("ValueError: bad batch")


def test_a_dropped_promise_breaks_the_event():
    event = evring.Event()
    event.begin()
    with pytest.raises(evring.Aborted, match="dropped"):
        event.synchronize()


def test_a_promise_ends_once():
    promise = evring.Event().begin()
    promise.complete()
    for end in (promise.complete, promise.fail):
        with pytest.raises(evring.InvalidArgument, match="already"):
            end()
    assert promise.fence.query()


def test_a_break_names_the_fence_and_the_culprit():
    evring.set_label("rank 3")
    event = evring.Event()
    done = event.record()
    event.abort("enough")
    with pytest.raises(evring.Aborted) as raised:
        event.fence(2).query()
    assert raised.value.fence == event.fence(2)
    assert (raised.value.culprit.label, raised.value.reason) == ("rank 3", "enough")
    assert event.is_broken
    assert done.query()


def test_a_break_pickles_with_its_details():
    event = evring.Event()
    event.begin().fail("no data")
    with pytest.raises(evring.Aborted) as raised:
        event.query()
    copied = pickle.loads(pickle.dumps(raised.value))
    assert (type(copied), str(copied)) == (evring.Aborted, str(raised.value))
    assert vars(copied) == vars(raised.value)


def test_a_group_breaks_together():
    first, second = evring.Event(group="job"), evring.Event(group="job")
    first.abort()
    with pytest.raises(evring.Aborted):
        second.fence(1).synchronize()


def test_a_producer_that_is_dropped_is_lost():
    event = evring.Event(producer=True)
    next_record = event.fence(1)
    del event
    with pytest.raises(evring.ProducerLost):
        next_record.synchronize()


@pytest.mark.parametrize(
    ("leaving", "cause"),
    [
        (KeyError(), evring.ProducerLost),
        (SystemExit(1), evring.ProducerLost),
        (SystemExit(0), evring.ProducerClosed),
        (GeneratorExit(), evring.ProducerLost),
        (KeyboardInterrupt(), evring.ProducerLost),
    ],
)
def test_a_with_block_tells_a_failure_from_a_close(leaving, cause):
    with pytest.raises(type(leaving)), evring.Event(producer=True) as event:
        next_record = event.fence(1)
        raise leaving
    with pytest.raises(cause):
        next_record.synchronize()


def test_a_closed_event_refuses_but_its_fences_go_on():
    event = evring.Event()
    fence = event.record()
    event.close()
    event.close()
    with pytest.raises(evring.InvalidArgument, match="closed"):
        event.record()
    assert event.is_closed
    assert fence.query()


def test_a_name_is_unique_while_its_event_is_held():
    event = evring.Event(name="naïve")
    with pytest.raises(evring.AlreadyExists):
        evring.Event(name="naïve")
    assert evring.Event.open("naïve").record() == event.fence()
    del event
    with pytest.raises(evring.NotFound):
        evring.Event.open("naïve")


def test_a_handle_opens_from_any_buffer_and_from_text():
    event = evring.Event()
    handle = event.ipc_handle()
    text = evring.handle_to_text(handle)
    assert (len(handle), len(text), evring.handle_from_text(text)) == (64, 128, handle)
    for form in (handle, bytearray(handle), memoryview(handle), text):
        assert evring.Event.from_ipc_handle(device=None, handle=form).record() == event.fence()


def test_fences_are_equal_when_they_name_one_record():
    event = evring.Event()
    fence = event.record()
    assert len({fence, evring.Fence.from_ipc_handle(fence.ipc_handle()), copy.copy(fence)}) == 1
    assert fence not in (event.fence(2), evring.Event().record(), None)


def test_options_can_be_read_back_by_every_holder():
    event = evring.Event(True, True, name="n", group="g", label="l", producer=True)
    opened = evring.Event.open("n")
    for each in (event, opened):
        assert (each.enable_timing, each.blocking, each.interprocess) == (True, True, True)
        assert (each.name, each.group, each.label, each.device) == ("n", "g", "l", None)
    assert (event.is_producer, opened.is_producer, event.external) == (True, False, False)
    opened.label = "step 2"
    assert event.label == "step 2"
    opened.label = None
    assert event.label is None


def test_a_local_event_works_but_cannot_leave():
    event = evring.Event(interprocess=False)
    assert event.record().query()
    for export in (event.ipc_handle, lambda: pickle.dumps(event)):
        with pytest.raises(evring.InvalidArgument, match="this process alone"):
            export()


def test_elapsed_time_is_in_milliseconds():
    start, end = evring.Event(enable_timing=True), evring.Event(enable_timing=True)
    before = time.monotonic()
    first = start.record()
    time.sleep(0.01)
    last = end.record()
    assert 10 <= start.elapsed_time(end) <= (time.monotonic() - before) * 1000
    assert (
        start.elapsed_time(end_event=end) == first.elapsed_time(last) == -last.elapsed_time(start)
    )
    with end.begin(), pytest.raises(evring.NotReady):
        start.elapsed_time(end)


class Tagged(evring.Event):
    pass


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_a_subclass_pickles_as_itself(protocol):
    event = Tagged()
    event.tag = 7
    copied = pickle.loads(pickle.dumps(event, protocol))
    assert (type(copied), copied.tag) == (Tagged, 7)
    assert copied.record() == event.fence()


def test_an_event_in_a_cycle_is_collected():
    event = evring.Event()
    event.itself = event
    alive = weakref.ref(event)
    del event
    gc.collect()
    assert alive() is None


def test_reprs_show_the_state():
    event = evring.Event(name="ready", producer=True)
    assert repr(event) == "<evring.Event 'ready' sequence=0 unrecorded producer>"
    promise = event.begin()
    assert repr(promise) == "<evring.Promise of <evring.Fence 'ready' sequence=1 pending>>"
    promise.fail()
    assert "sequence=1 failed=Aborted broken" in repr(event)
    event.close()
    assert repr(event) == "<evring.Event closed>"


class Slotted(evring.Event):
    __slots__ = ("step",)


class Forgetful(evring.Event):
    def __getstate__(self):
        return {"step": self.step + 1}


@pytest.mark.parametrize(("kind", "step"), [(Slotted, 1), (Forgetful, 2)])
def test_a_subclass_chooses_its_pickled_state(kind, step):
    event = kind()
    event.step = 1
    assert pickle.loads(pickle.dumps(event)).step == step


def test_streams_compare_by_value_and_the_host_unpickles_as_itself():
    assert pickle.loads(pickle.dumps(evring.HOST)) is evring.HOST
    kinds = [("host",), ("cuda", 0), ("cuda", 0, 1), ("cuda", 8), ("hip", 8)]
    assert len({evring.Stream(*each) for each in kinds * 2}) == len(kinds)
