"""With CuPy on a real GPU."""

import mmap
import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import evring
import pytest
from harness import PATIENCE, gated, run_python, running, stays_pending

pytestmark = pytest.mark.gpu


def use_gpu():
    cupy = pytest.importorskip("cupy")
    cupy.zeros(1).get()
    return cupy


def test_none_is_the_current_stream():
    cupy = use_gpu()
    event = evring.Event(device=cupy.cuda.Device(0))
    for stream in (cupy.cuda.Stream.null, cupy.cuda.Stream(non_blocking=True)):
        with stream, gated(stream):
            fence = event.record()
            assert stays_pending(fence)
        fence.synchronize(PATIENCE)
    assert event.device.index == 0


def test_a_thread_that_has_never_used_the_gpu_records_on_the_default_stream():
    cupy = use_gpu()
    with ThreadPoolExecutor(1) as pool, gated(cupy.cuda.Stream.null):
        fence = pool.submit(evring.Event().record).result(PATIENCE)
        assert stays_pending(fence)
    fence.synchronize(PATIENCE)


def test_a_status_word_tells_each_outcome():
    cupy = use_gpu()
    event, status = evring.Event(), cupy.zeros(1, dtype="uint32")
    stream = cupy.cuda.Stream(non_blocking=True)
    for end, expected in ((evring.Promise.complete, 0), (evring.Promise.fail, 1)):
        promise = event.begin()
        promise.fence.wait(stream, status=status)
        assert not stream.done
        end(promise)
        stream.synchronize()
        assert status.get()[0] == expected


def echo_on_a_stream(ping, pong, rounds):
    stream = use_gpu().cuda.Stream(non_blocking=True)
    for sequence in range(1, rounds + 1):
        ping.fence(sequence).wait(stream, ahead=True)
        pong.record(stream)
    stream.synchronize()


def test_streams_of_two_processes_answer_each_other():
    pytest.importorskip("cupy")
    ping, pong, rounds = evring.Event(), evring.Event(), 100
    with running(echo_on_a_stream, ping, pong, rounds, method="spawn"):
        with use_gpu().cuda.Stream(non_blocking=True):
            for sequence in range(1, rounds + 1):
                ping.record()
                pong.fence(sequence).wait(timeout=PATIENCE)
        pong.fence(rounds).synchronize(PATIENCE)


SPIN = """extern "C" __global__ void spin(long long cycles) {
  for (long long start = clock64(); clock64() - start < cycles;) {}
}"""
CYCLES = 300_000_000  # About 0.2 s.


def use_both_libraries():
    torch, cupy = pytest.importorskip("torch"), use_gpu()
    torch.zeros(1, device="cuda").item()
    return torch, cupy


def test_beside_pytorch_a_record_comes_after_a_kernel_on_cupy_s_stream():
    _, cupy = use_both_libraries()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        cupy.RawKernel(SPIN, "spin")((1,), (1,), (cupy.int64(CYCLES),))
        evring.Event().record().synchronize(PATIENCE)
        assert stream.done


def test_a_record_and_a_wait_cover_the_current_streams_of_both_libraries():
    torch, cupy = use_both_libraries()
    side, default = torch.cuda.Stream(), torch.cuda.default_stream()
    own, null = cupy.cuda.Stream(non_blocking=True), cupy.cuda.Stream.null
    for of_torch, of_cupy in ((default, null), (default, own), (side, null), (side, own)):
        with torch.cuda.stream(of_torch), of_cupy:
            for stream in (of_torch, of_cupy):
                with gated(stream):
                    fence = evring.Event().record()
                    assert stays_pending(fence)
                fence.synchronize(PATIENCE)
            with evring.Event().begin() as promise:
                promise.fence.wait()
                behind = [evring.Event().record(stream) for stream in (of_torch, of_cupy)]
                assert all(map(stays_pending, behind))
            evring.wait_all(behind, PATIENCE)


def test_cupy_that_is_only_imported_does_not_tie_a_side_stream_to_the_default_one():
    torch = pytest.importorskip("torch")
    pytest.importorskip("cupy")
    torch.zeros(1, device="cuda").item()
    with torch.cuda.stream(torch.cuda.Stream()):
        evring.Event().record().synchronize(PATIENCE)
        with gated(torch.cuda.default_stream()):
            evring.Event().record().synchronize(5)


def fill_on_the_host(ready, batch, pipe):
    with ready.begin():
        pipe.send("begun")
        pipe.recv()
        batch[0] = 1


def test_a_wait_still_guards_a_cpu_batch_once_the_gpu_is_in_use():
    pytest.importorskip("torch")
    pytest.importorskip("cupy")
    ready, batch, (ours, theirs) = evring.Event(), mmap.mmap(-1, 1), multiprocessing.Pipe()
    with running(fill_on_the_host, ready, batch, theirs):  # Forked before CUDA starts.
        use_both_libraries()
        assert ours.poll(PATIENCE)
        threading.Timer(0.2, ours.send, ["fill"]).start()
        ready.wait()
        assert batch[0] == 1


def test_a_record_on_a_named_stream_follows_arrays_through_dlpack():
    torch, cupy = use_both_libraries()
    of_torch, of_cupy, named = (
        torch.cuda.Stream(),
        cupy.cuda.Stream(non_blocking=True),
        torch.cuda.Stream(),
    )
    arrays = {"weights": [torch.ones(1, device="cuda", requires_grad=True)], "batch": cupy.ones(1)}
    with torch.cuda.stream(of_torch), of_cupy:
        for stream in (of_torch, of_cupy):
            with gated(stream):
                fence = evring.Event().record(named, after=arrays)
                assert stays_pending(fence)
            fence.synchronize(PATIENCE)


def test_cupy_that_is_only_imported_means_the_host():
    pytest.importorskip("cupy")
    run_python("""
        import cupy, evring
        event = evring.Event()
        assert event.record().query() and event.device is None
    """)
