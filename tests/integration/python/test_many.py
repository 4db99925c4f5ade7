"""Batches and pools on the host."""

import array
import asyncio
import pickle
import threading

import evring
import pytest


def test_wait_all_takes_events_and_fences_from_any_iterable():
    events = [evring.Event() for _ in range(3)]
    fences = [event.fence(1) for event in events]
    with pytest.raises(evring.Timeout):
        evring.wait_all([*events, *fences], timeout=0)
    threading.Thread(target=evring.record_all, args=[events]).start()
    evring.wait_all(iter([*events, *fences]))
    assert all(fence.query() for fence in fences)


def test_wait_any_gives_the_index():
    events = [evring.Event() for _ in range(3)]
    threading.Thread(target=events[2].record).start()
    assert evring.wait_any(event.fence(1) for event in events) == 2


@pytest.mark.parametrize("wait", [evring.wait_all, evring.wait_any, evring.stream_wait_all])
def test_a_failure_ends_a_wait_for_many_and_names_its_fence(wait):
    idle, doomed = evring.Event(), evring.Event()
    threading.Thread(target=doomed.abort).start()
    with pytest.raises(evring.Aborted) as raised:
        wait([idle.fence(1), doomed.fence(1)])
    assert raised.value.fence == doomed.fence(1)


def test_a_batch_records_the_rest_when_one_is_broken():
    first, broken, last = (evring.Event() for _ in range(3))
    broken.abort()
    with pytest.raises(evring.Aborted) as raised:
        evring.record_all([first, broken, last])
    assert raised.value.fence == broken.fence(1)
    assert evring.record_all([first, last]) == [first.fence(2), last.fence(2)]


def test_a_status_word_tells_the_outcome():
    event = evring.Event()
    word = array.array("I", [7])
    event.record().wait(status=word)
    assert word[0] == 0
    event.abort()
    with pytest.raises(evring.Aborted):
        evring.stream_wait_all([event.fence(1), event.fence(2)], status=word)
    assert word[0] == 1


def test_a_pooled_event_has_one_record():
    pool = evring.EventPool()
    late, early = pool.acquire(), pool.record()
    assert (late.order, late.fence.query(), early.fence.query()) == (0, False, True)
    assert late.record() == late.fence
    assert (early.order, late.order) == (1, 2)
    with pytest.raises(evring.InvalidArgument):
        late.record()


def test_a_pooled_event_comes_back_with_a_new_handle():
    pool = evring.EventPool()
    with pool.record() as first:
        handle = first.ipc_handle()
    assert pool.count_free() == pool.count_free("cpu") == 1
    with pytest.raises(evring.InvalidArgument, match="pool"):
        first.record()
    second = pool.acquire()
    assert second.ipc_handle() != handle
    assert evring.Event.from_ipc_handle(None, handle).query()


def test_a_pool_without_reuse_keeps_nothing():
    pool = evring.EventPool(reuse=False)
    pool.record()
    assert pool.count_free() == 0


def test_the_process_has_one_pool():
    evring.EventPool.instance().record()
    assert evring.EventPool.instance().count_free() == 1


def test_a_pooled_event_unpickles_as_an_event():
    pooled = evring.EventPool(enable_timing=True).record()
    event = pickle.loads(pickle.dumps(pooled))
    assert event.enable_timing
    assert event.fence() == pooled.fence


def test_a_pooled_event_pickles_after_it_has_gone_back():
    with evring.EventPool().record() as pooled:
        fence = pooled.fence
    assert pickle.loads(pickle.dumps(pooled)).fence() == fence


def test_a_wait_for_a_pooled_event_is_for_its_one_record():
    pooled = evring.EventPool().acquire()
    assert not pooled.query()
    for wait in (pooled.synchronize, lambda timeout: evring.wait_all([pooled], timeout)):
        with pytest.raises(evring.Timeout):
            wait(0)

    async def record_and_wait():
        asyncio.get_running_loop().call_soon(pooled.record)
        await pooled

    asyncio.run(record_and_wait())
    assert pooled.query()
    assert pooled.wait() == pooled.fence
