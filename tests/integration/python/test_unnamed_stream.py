"""A call that names no stream covers the work of every GPU library, on the simulated driver."""

import ctypes
import multiprocessing
from concurrent.futures import ThreadPoolExecutor, wait
from types import SimpleNamespace

import evring
import pytest
from harness import PATIENCE, finish, gated, start, stays_pending
from simulator import install_cupy, install_jax, install_torch, use_gpu

RECORDS = {
    "event": lambda **options: evring.Event().record(**options),
    "batch": lambda **options: evring.record_all([evring.Event()], **options)[0],
    "pool": lambda **options: evring.EventPool().record(**options).fence,
    "pooled": lambda **options: evring.EventPool().acquire().record(**options),
}
WAITS = {
    "event": lambda event, **options: event.wait(**options),
    "fence": lambda event, **options: event.fence().wait(**options),
    "batch": lambda event, **options: evring.stream_wait_all([event], **options),
}
NULL_STREAM = evring.Stream("cuda", 0, 0)


def use_torch_on(stream):
    torch = install_torch()
    torch.local.stream = torch.cuda.Stream(stream.pointer)
    return torch


def use_both_libraries():
    """Returns the current streams of PyTorch and CuPy."""
    cuda, of_torch = use_gpu()
    of_cupy = evring.Stream("cuda", cuda.new_stream())
    use_torch_on(of_torch)
    install_cupy(of_cupy.pointer)
    return of_torch, of_cupy


def is_behind(stream, record):
    with gated(stream):
        fence = record()
        was_held = stays_pending(fence)
    fence.synchronize(PATIENCE)
    return was_held


def test_a_record_comes_after_the_current_streams_of_both_libraries():
    for stream in use_both_libraries():
        for kind, record in RECORDS.items():
            assert is_behind(stream, record), kind


def test_a_wait_holds_the_current_streams_of_both_libraries():
    streams = use_both_libraries()
    for kind, wait_for in WAITS.items():
        event = evring.Event()
        with event.begin():
            wait_for(event)
            behind = [evring.Event().record(stream) for stream in streams]
            assert all(map(stays_pending, behind)), kind
        evring.wait_all(behind, PATIENCE)


def test_a_failed_wait_on_cupy_s_stream_fails_a_record_that_names_none():
    _, of_cupy = use_both_libraries()
    upstream = evring.Event().begin()
    held = upstream.fence.wait(of_cupy)
    downstream = evring.Event().record()
    upstream.fail("no batch")
    for fence in (downstream, held):
        with pytest.raises(evring.Aborted, match="no batch"):
            fence.synchronize(PATIENCE)


def keep_a_promise_when_told(event, pipe):
    with event.begin():
        pipe.send("begun")
        pipe.recv()


@pytest.mark.parametrize("kind", WAITS)
def test_another_process_s_promise_blocks_the_host_unless_a_stream_is_named(kind):
    event, (ours, theirs) = evring.Event(), multiprocessing.Pipe()
    worker = start(keep_a_promise_when_told, event, theirs)
    _, stream = use_gpu()
    install_torch()
    assert ours.recv() == "begun"
    with pytest.raises(evring.Timeout):
        event.fence().wait(timeout=0.01)
    evring.Event().record().synchronize(PATIENCE)  # The timeout has left no wait on the stream.
    WAITS[kind](event, stream=stream)
    event.fence().wait(ahead=True)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(WAITS[kind], event)
        was_blocked = not wait([waiting], 0.1).done
        ours.send("complete")
        waiting.result(PATIENCE)
    assert was_blocked and event.query()
    finish(worker)


def test_a_named_stream_is_tied_to_no_other():
    of_torch, of_cupy = use_both_libraries()
    with gated(of_cupy):
        evring.Event().record(of_torch).synchronize(PATIENCE)


def test_a_status_word_needs_one_stream():
    use_both_libraries()
    with pytest.raises(evring.InvalidArgument, match="pass the stream"):
        evring.Event().fence().wait(status=4096)


def test_libraries_that_share_the_default_stream_simply_work():
    use_gpu()
    install_torch()
    install_cupy(0).allocated = 512
    assert is_behind(NULL_STREAM, RECORDS["event"])
    # With two streams, the word would be refused for another reason.
    with pytest.raises(evring.InvalidArgument, match="GPU can write"):
        evring.Event().fence().wait(status=ctypes.c_uint32())


@pytest.mark.parametrize("work", ["memory", "kernel"])
def test_cupy_s_default_stream_counts_once_cupy_has_worked(work):
    _, side = use_gpu()
    use_torch_on(side)
    cupy = install_cupy(0)
    with gated(NULL_STREAM):
        evring.Event().record().synchronize(PATIENCE)
    if work == "memory":
        cupy.allocated = 512
    else:
        cupy.cuda.compiler._empty_file_preprocess_cache["options"] = ""
    assert is_behind(NULL_STREAM, RECORDS["event"])


class JaxArray:
    def __init__(self):
        self.computed = evring.Event()

    def block_until_ready(self):
        self.computed.fence(1).synchronize(PATIENCE)


@pytest.mark.parametrize("with_torch", [False, True])
def test_with_jax_on_a_gpu_a_record_must_say_what_it_follows(with_torch):
    _, stream = use_gpu()
    install_jax("cpu", "gpu")
    if with_torch:
        use_torch_on(stream)
    for kind, record in RECORDS.items():
        with pytest.raises(evring.InvalidArgument, match=r"record\(after=array\)"):
            record()
        array = JaxArray()
        with ThreadPoolExecutor(1) as pool:
            recording = pool.submit(record, after={"layers": [(array, None)], "step": 3})
            assert not wait([recording], 0.05).done, kind
            array.computed.record(evring.HOST)
        recording.result().synchronize(PATIENCE)
    evring.Event().record(stream).synchronize(PATIENCE)
    assert is_behind(stream, lambda: evring.Event().record(after=[])) == with_torch


def test_with_jax_on_a_gpu_a_wait_blocks_the_host():
    _, stream = use_gpu()
    install_jax("gpu")
    use_torch_on(stream)
    with gated(stream), pytest.raises(evring.Timeout):
        evring.Event().record(stream).wait(timeout=0.01)


def test_jax_on_the_cpu_does_not_stand_in_pytorch_s_way():
    _, stream = use_gpu()
    install_jax("cpu")
    use_torch_on(stream)
    assert is_behind(stream, RECORDS["event"])


def array_computed_on(stream):
    """An array of some library that follows DLPack's rules for streams."""

    def export(*, stream):
        assert stream != 0
        consumer = evring.Stream("cuda", 0 if stream == 1 else stream, 0)
        evring.Event().record(producer).wait(consumer)

    producer = stream
    return SimpleNamespace(__dlpack__=export, __dlpack_device__=lambda: (2, 0))


def test_a_record_follows_an_array_through_dlpack_without_blocking():
    cuda, hidden = use_gpu()
    array = array_computed_on(hidden)
    for stream in (None, evring.Stream("cuda", cuda.new_stream())):
        assert is_behind(hidden, lambda on=stream: evring.Event().record(on, after=array))
    with pytest.raises(evring.InvalidArgument, match="cannot wait for it"):
        evring.Event().record(evring.HOST, after=array)
