"""Buffers and channels on the host, and on the simulated GPU."""

import asyncio
import collections
import gc
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time

import evring
import numpy as np
import pytest
from harness import (
    PATIENCE,
    eventually,
    every_method,
    finish,
    run_python,
    running,
    start,
)
from simulator import use_gpu

Sample = collections.namedtuple("Sample", "name pixels")


def is_freed(handle, kind=evring.Buffer):
    try:
        kind.from_ipc_handle(handle).close()
    except evring.Expired:
        return True
    return False


def put_three(channel):
    for number in range(3):
        channel.put(number)


def put_and_die(channel):
    channel.put("last")
    os.kill(os.getpid(), signal.SIGKILL)


def test_an_item_comes_back_as_a_copy_whatever_it_is_made_of():
    pixels = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    arrays = [pixels, pixels.T, pixels[:, ::2], np.zeros((0, 3)), np.array(7), np.array(["é", "b"])]
    with evring.Channel(slots=1, slot_bytes=4096) as channel:
        channel.put({"samples": [Sample("a", each) for each in arrays], "view": memoryview(b"ab")})
        item = channel.get()
        channel.put(bytes(4096))
        assert channel.get() == bytes(4096)
    assert item["view"] == b"ab"
    for got, sent in zip(item["samples"], arrays, strict=True):
        assert got.pixels.dtype == sent.dtype and got.pixels.flags.writeable
        np.testing.assert_array_equal(got.pixels, sent)


def test_arrays_may_fill_a_slot_exactly_and_a_byte_more_is_refused():
    channel = evring.Channel(slots=1, slot_bytes=3 + 8 + 64)
    item = [np.ones(3, np.uint8), np.ones(1), np.ones(16, np.float32)]
    for too_large in ([*item, np.ones(1, np.uint8)], bytes(76)):
        with pytest.raises(evring.InvalidArgument, match="76 bytes, and a slot holds 75"):
            channel.put(too_large)
    with pytest.raises(evring.InvalidArgument, match="a slot holds 75"):
        channel.put("x" * 100)
    with pytest.raises(TypeError, match="pickle"):
        channel.put(threading.Lock())
    channel.put(item, timeout=0)
    assert [each.sum() for each in channel.get()] == [3, 1, 16]


@pytest.mark.parametrize("device", [None, "cuda:0"])
def test_an_outline_too_long_for_the_note_goes_into_the_slot(device):
    if device:
        use_gpu()
    channel = evring.Channel(slot_bytes=1 << 21, device=device)
    channel.put((list(range(100_000)), np.arange(5)))
    numbers, array = channel.get()
    assert numbers == list(range(100_000)) and array.tolist() == [0, 1, 2, 3, 4]


def test_a_slot_is_the_memory_itself_and_an_exception_withdraws_it():
    channel = evring.Channel(slots=1, slot_bytes=8, mode="broadcast")
    with pytest.raises(evring.Timeout):
        channel.get(timeout=0)
    with pytest.raises(KeyError), channel.write() as slot:
        raise KeyError
    with channel.write(timeout=0) as slot:
        np.from_dlpack(slot)[:3] = 1, 2, 3
        slot.nbytes, slot.note = 3, b"step 12"
        with pytest.raises(evring.InvalidArgument, match="4097 bytes"):
            slot.note = bytes(4097)
    assert slot.sequence == 1
    with channel.read() as slot:
        view = memoryview(slot)
        assert (slot.sequence, slot.note, view.readonly) == (1, b"step 12", True)
    with pytest.raises(evring.InvalidArgument, match="given back"):
        memoryview(slot)
    channel.close()
    assert bytes(view) == b"\1\2\3"  # It keeps the memory mapped.


def test_a_buffer_is_freed_once_it_is_closed_and_no_array_is_in_it():
    buffer = evring.Buffer(16, name="b")
    handle, array = buffer.ipc_handle(), np.from_dlpack(buffer)
    memoryview(evring.Buffer.open("b"))[0] = 7
    buffer.close()
    assert array[0] == 7 and not is_freed(handle)
    del array
    eventually(lambda: is_freed(handle))


@every_method
def test_iteration_ends_with_the_last_writer_and_a_death_is_raised_once(method):
    channel = evring.Channel()
    with running(put_three, channel, method=method):
        assert list(channel) == [0, 1, 2]
    victim = start(put_and_die, channel, method=method)
    channel.expect_producer(victim)
    assert next(channel) == "last"
    with pytest.raises(evring.ProducerLost) as lost:
        next(channel)
    assert lost.value.culprit.pid == victim.pid
    with pytest.raises(evring.Timeout):
        channel.get(timeout=0.05)


@every_method
@pytest.mark.parametrize("is_joined_first", [False, True])
def test_an_expected_writer_that_succeeds_without_writing_has_closed(method, is_joined_first):
    channel = evring.Channel()
    idle = start(time.sleep, 0.05, method=method)
    if is_joined_first:
        finish(idle)
    channel.expect_producer(idle)
    assert list(channel) == [] and channel.writers == 0


def test_a_writer_that_is_dropped_or_fails_is_lost():
    reader = evring.Channel(name="c")
    evring.Channel.open("c").put(1)
    with pytest.raises(KeyError), evring.Channel.open("c") as writer:
        writer.put(2)
        raise KeyError
    for number in (1, 2):
        assert reader.get() == number
        with pytest.raises(evring.ProducerLost, match="dropped it without closing"):
            reader.get()


@pytest.mark.parametrize("status", [0, 3])
def test_an_exit_closes_a_writer_only_with_status_zero(status):
    reader = evring.Channel(name="c")
    source = (
        "import evring, sys; c = evring.Channel.open('c'); c.put(1); sys.exit(int(sys.argv[1]))"
    )
    run_python(source, str(status), exit_code=status)
    assert reader.get() == 1
    with pytest.raises(evring.ProducerLost if status else evring.ProducerClosed):
        reader.get()


def test_a_reader_that_exits_frees_the_workers_that_it_is_about_to_join():
    source = """
        import evring, multiprocessing
        def work(channel):
            try:
                while True:
                    channel.put(0)
            except evring.ProducerClosed:
                print("freed")
        channel = evring.Channel()
        multiprocessing.get_context("fork").Process(target=work, args=(channel,)).start()
        channel.get()
    """
    assert run_python(source).stdout == "freed\n"


def check_buffer(go, buffer):
    go.wait(PATIENCE)
    assert evring.Buffer.from_ipc_handle(buffer.ipc_handle()).nbytes == 5


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_process_keeps_the_arguments_that_its_parent_drops(method):
    context = multiprocessing.get_context(method)
    go = context.Event()
    process = context.Process(target=check_buffer, args=(go, evring.Buffer(5)))
    process.start()
    go.set()
    finish(process)


def test_a_pickle_keeps_dropped_memory_until_it_is_loaded_and_not_closed_memory():
    buffer = evring.Buffer(5)
    handle, dropped = buffer.ipc_handle(), pickle.dumps(buffer)
    del buffer
    gc.collect()
    assert not is_freed(handle)
    pickle.loads(dropped).close()
    eventually(lambda: is_freed(handle))

    with evring.Channel() as channel:
        handle, closed = channel.ipc_handle(), pickle.dumps(channel)
    eventually(lambda: is_freed(handle, evring.Channel))
    late = pickle.loads(closed)
    with pytest.raises(evring.Expired):
        late.put(1)


def test_a_worker_that_dies_as_it_starts_to_write_is_lost_only_once():
    def write_for_ever(go, channel):
        go.wait(PATIENCE)
        while True:
            channel.put(0)

    channel = evring.Channel(slots=1, mode="latest")
    for _ in range(400):  # Few rounds hit the moment.
        go = multiprocessing.Event()
        worker = start(write_for_ever, go, channel)
        channel.expect_producer(worker)
        go.set()
        # Its own entry is there beside the expected one, or has just replaced it.
        sequence = channel.sequence
        while channel.writers == 1 and channel.sequence == sequence:
            pass
        worker.kill()
        with pytest.raises(evring.ProducerLost, match="its last") as lost:
            list(channel)
        assert lost.value.culprit.pid == worker.pid and channel.writers == 0
        worker.join()
    with pytest.raises(evring.Timeout):
        channel.get(timeout=0.05)


def test_a_wait_releases_the_gil_and_answers_a_signal():
    channel = evring.Channel()
    threading.Timer(0.05, channel.put, ["from a thread"]).start()
    assert channel.get() == "from a thread"
    threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        channel.get()


def test_awaiting_loses_nothing_to_a_timeout_or_a_cancellation():
    async def write(channel):
        with channel:
            for number in range(20):
                await channel.put_async(number)

    async def main():
        channel = evring.Channel(slots=1, name="c")
        with pytest.raises(evring.Timeout):
            await channel.get_async(timeout=0.01)
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(channel.get_async(), 0.01)
        writing = asyncio.create_task(write(evring.Channel.open("c")))
        assert [each async for each in channel] == list(range(20))
        await writing
        victim = start(put_and_die, channel)
        channel.expect_producer(victim)
        assert await channel.get_async() == "last"
        with pytest.raises(evring.ProducerLost):
            await channel.get_async()

    asyncio.run(main())
    assert "torch" not in sys.modules


def test_a_channel_that_is_always_ready_lets_other_tasks_run():
    async def main():
        channel = evring.Channel()
        put_three(channel)
        asyncio.get_running_loop().call_soon(asyncio.current_task().cancel)
        with pytest.raises(asyncio.CancelledError):
            await channel.get_async()
        assert channel.get(timeout=0) == 0

    asyncio.run(main())


def test_a_queues_block_argument_is_not_taken_for_a_second():
    channel = evring.Channel()
    with pytest.raises(TypeError, match="block"):
        channel.put(1, True, 5)
    with pytest.raises(TypeError, match="block"):
        channel.get(True, 5)


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"mode": "newest"}, evring.InvalidArgument, "queue, broadcast, latest"),
        ({"slots": -1}, evring.InvalidArgument, "slots is -1"),
        ({"slots": 2000}, evring.InvalidArgument, "1 to 1024"),
        ({"slot_bytes": 1 << 70}, evring.InvalidArgument, "out of range"),
        ({"slot_bytes": 1.5}, TypeError, "float"),
        ({"device": "tpu"}, evring.InvalidArgument, "not a device"),
    ],
)
def test_bad_arguments_are_named(arguments, error, words):
    with pytest.raises(error, match=words):
        evring.Channel(**arguments)
