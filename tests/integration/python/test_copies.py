"""Pickles of other picklers and versions, copies, and errors that a framework wraps."""

import copy
import pickle

import evring
import pytest


def abort_error(event):
    event.abort("enough")
    with pytest.raises(evring.Aborted) as raised:
        event.fence(9).query()
    return raised.value


def test_cloudpickle_carries_events_fences_methods_and_errors():
    cloudpickle = pytest.importorskip("cloudpickle")

    def carry(item):
        return pickle.loads(cloudpickle.dumps(item))

    event, pooled = evring.Event(), evring.EventPool().record()
    assert carry(event).record() == carry(event.fence(1)) == event.fence()
    assert carry(lambda: event.record())() == event.fence(2)
    assert carry(event.record)() == event.fence(3)
    assert carry(pooled).fence() == pooled.fence
    error = abort_error(event)
    assert vars(carry(error)) == vars(error)


@pytest.mark.parametrize("kind", ["Event", "Fence"])
def test_a_pickle_of_version_0_1_loads(kind):
    event = evring.Event()
    fence = event.record()
    handle = (event if kind == "Event" else fence).ipc_handle()
    # getattr(evring.<kind>, "_unpickle")(handle)
    pickled = b"cbuiltins\ngetattr\n(cevring\n%s\nV_unpickle\ntR(C\x40%stR." % (
        kind.encode(),
        handle,
    )
    loaded = pickle.loads(pickled)
    assert (loaded.fence() if kind == "Event" else loaded) == fence


def test_a_deep_copy_of_an_event_is_refused_with_a_remedy_that_works():
    for event in (evring.Event(), evring.EventPool().acquire()):
        model = {"done": event}
        with pytest.raises(TypeError, match="release the original's waiters"):
            copy.deepcopy(model)
        assert copy.deepcopy(model, {id(event): event})["done"] is event


def test_a_shallow_copy_is_another_holder_of_the_same_event():
    event = evring.Event(producer=True)
    with copy.copy(event) as other:
        assert other.record() == copy.deepcopy(event.fence())
    assert not event.is_broken


def test_an_error_keeps_its_details_in_a_subclass_that_forwards_to_it():
    class AsRayRaisesIt(evring.Aborted):
        def __init__(self, cause):
            self.cause = cause

        def __getattr__(self, name):
            return getattr(self.cause, name)

    error = abort_error(evring.Event())
    wrapped = AsRayRaisesIt(pickle.loads(pickle.dumps(error)))
    assert (wrapped.culprit, wrapped.reason, wrapped.fence) == (
        error.culprit,
        "enough",
        error.fence,
    )


def test_an_error_that_a_data_loader_makes_from_a_message_has_empty_details():
    error = evring.ProducerLost("Caught ProducerLost in a worker")
    assert (error.culprit.pid, error.reason, error.fence) == (0, "", None)
