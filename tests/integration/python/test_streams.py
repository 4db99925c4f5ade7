"""Which stream a call runs on, with the simulated driver and its two devices."""

import array
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from types import SimpleNamespace

import evring
import pytest
from evring.lmcache import EventBackend
from harness import PATIENCE, finish, gated, start, stays_pending
from simulator import Cuda, install_cupy, install_torch, use_gpu


def assert_runs_on(stream, spelling):
    event = evring.Event()
    with gated(stream):
        fence = event.record(spelling)
        assert stays_pending(fence)
    fence.synchronize(PATIENCE)
    with event.begin():
        event.wait(spelling)
        fence = evring.Event().record(stream)
        assert stays_pending(fence)
    fence.synchronize(PATIENCE)


def test_none_is_the_host_only_while_there_is_no_context():
    cuda, event = Cuda(), evring.Event()
    assert event.record().query()
    cuda.use(0)
    for call in (event.record, event.wait):
        with pytest.raises(evring.InvalidArgument, match="pass a stream"):
            call()
    assert event.record(evring.HOST).sequence == 2


def test_a_stream_s_repr_makes_an_equal_one():
    for stream in (evring.HOST, evring.Stream("hip", 4096), evring.Stream("cuda", 0, 1)):
        assert eval(repr(stream)) == stream


def test_the_cuda_stream_protocol():
    _, stream = use_gpu()
    assert_runs_on(stream, SimpleNamespace(__cuda_stream__=lambda: (0, stream.pointer)))
    assert_runs_on(stream, SimpleNamespace(__cuda_stream__=(0, stream.pointer)))
    with pytest.raises(evring.Unsupported, match="version 1"):
        evring.Event().record(SimpleNamespace(__cuda_stream__=lambda: (1, stream.pointer)))


@pytest.mark.parametrize("offers", ["public", "private", "C"])
def test_none_is_pytorch_s_current_stream(offers):
    _, stream = use_gpu()
    torch = install_torch(offers)
    assert_runs_on(evring.Stream("cuda", 0), None)
    torch.local.stream = torch.cuda.Stream(stream.pointer)
    assert_runs_on(stream, None)
    assert_runs_on(stream, torch.local.stream)


@pytest.mark.parametrize("devices", [1, 2])
def test_pytorch_is_asked_for_the_stream_of_its_current_device(devices):
    cuda, torch = Cuda(), install_torch()
    cuda.use(devices - 1)
    torch._C._cuda_getDeviceCount = lambda: devices
    torch.local.stream = torch.cuda.Stream(cuda.new_stream(), device_index=devices - 1)
    assert_runs_on(evring.Stream("cuda", torch.local.stream.cuda_stream), None)


def test_the_thread_s_context_is_not_taken_for_pytorch_s_current_device():
    cuda, _ = Cuda(), install_torch()
    cuda.use(1)  # As torch.empty(1, device="cuda:1") leaves it, with device 0 still current.
    assert_runs_on(evring.Stream("cuda", 0, device=0), None)
    assert cuda.current_device() == 1


def test_a_stream_that_pytorch_has_set_counts_before_it_is_initialised():
    _, stream = use_gpu()
    torch = install_torch()
    torch.cuda.is_initialized = lambda: False
    with pytest.raises(evring.InvalidArgument, match=r"torch\.cuda\.init"):
        evring.Event().record()
    torch.local.stream = torch.cuda.Stream(stream.pointer)
    assert_runs_on(stream, None)


def test_cupy_s_streams():
    _, stream = use_gpu()
    cupy = install_cupy(stream.pointer)
    assert_runs_on(stream, None)
    assert_runs_on(stream, cupy.cuda.Stream())


def test_a_generic_stream_of_pytorch_is_its_gpu_s():
    _, stream = use_gpu()
    torch = install_torch()
    assert_runs_on(stream, torch.Stream(stream.pointer))
    with pytest.raises(evring.Unsupported, match="no back end"):
        evring.Event().record(torch.Stream(0, "xpu"))


def test_the_streams_of_rocm_builds_are_hip_s():
    torch, cupy = install_torch("private"), install_cupy(0)
    torch.version.hip, cupy.cuda.runtime.is_hip = "7.0", True
    # The refusal of an absent device names its kind, with or without a driver.
    torch.local.stream = torch.cuda.Stream(0, device_index=99)
    cupy.cuda.Stream.device_id = 99
    for stream in (None, torch.local.stream, cupy.cuda.Stream()):
        with pytest.raises(evring.InvalidArgument, match="hip:99"):
            evring.Event().record(stream)


def test_a_status_word_must_be_where_its_writer_can_write():
    _, stream = use_gpu()
    fence = evring.Event().record(evring.HOST)

    def on_gpu(is_read_only):
        facts = {"typestr": "<i4", "shape": (1,), "data": (4096, is_read_only)}
        return SimpleNamespace(__cuda_array_interface__=facts)

    on_host = array.array("I", [7])
    for where, word in (stream, on_host), (stream, on_gpu(True)), (evring.HOST, on_gpu(False)):
        with pytest.raises(evring.InvalidArgument, match="can write"):
            fence.wait(where, status=word)


def test_the_lmcache_back_end_knows_the_outcome_before_its_wait_returns():
    _, stream = use_gpu()
    event = evring.Event()
    with ThreadPoolExecutor(1) as pool, event.begin() as promise:
        waiting = pool.submit(EventBackend().wait_event, event, stream)
        assert not wait([waiting], 0.2).done
        promise.fail()
    assert isinstance(waiting.exception(), evring.Aborted)


def test_a_default_stream_is_its_own_device_s_on_any_thread():
    cuda, _ = use_gpu()
    torch = install_torch()
    event = evring.Event()
    event.record(torch.cuda.Stream(0, device_index=1)).synchronize(PATIENCE)
    assert (event.device, cuda.current_device()) == ("torch.device(cuda:1)", 0)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(assert_runs_on, evring.Stream("cuda", 0, device=0), None).result(PATIENCE)
        assert pool.submit(cuda.current_device).result(PATIENCE) is None
    with pytest.raises(evring.InvalidArgument, match="cuda:7"):
        evring.Event().record(torch.cuda.Stream(0, device_index=7))


def test_an_event_keeps_to_its_device():
    _, stream = use_gpu()
    for device in (1, "cuda:1", evring.Device("cuda", 1)):
        event = evring.Event(device=device)
        assert event.device == evring.Device("cuda", 1)
        with pytest.raises(evring.InvalidArgument, match="device 1"):
            event.record(stream)
    opened = evring.Event.from_ipc_handle("cuda", event.ipc_handle())
    opened.record(stream).synchronize(PATIENCE)
    assert repr(opened).endswith("completed device=cuda:0>")


def test_a_forked_child_forgets_pytorch_s_gpu():
    use_gpu()
    install_torch()
    event = evring.Event()
    event.record().synchronize(PATIENCE)
    finish(start(event.record))
    assert event.fence(2).query()


def return_with_a_record_pending(event):
    _, stream = use_gpu()
    gate = evring.Event()
    gate.fence(1).wait(stream, ahead=True)
    event.record(stream)
    opener = threading.Timer(0.2, gate.record, [evring.HOST])
    opener.daemon = True
    opener.start()


def test_a_child_that_returns_with_a_record_pending_is_no_failure():
    event = evring.Event()
    child = start(return_with_a_record_pending, event)
    use_gpu()
    finish(child)
    assert event.fence(1).query()


def test_batches_pools_and_flush():
    _, stream = use_gpu()
    events, pool = [evring.Event() for _ in range(3)], evring.EventPool()
    fences = evring.stream_wait_all([event.fence(1) for event in events], stream, ahead=True)
    pooled = pool.record(stream)
    with pytest.raises(evring.Timeout):
        evring.flush(0.05)
    assert evring.record_all(events, evring.HOST) == fences
    evring.flush(PATIENCE)
    assert pooled.fence.query()
    pooled.close()
    assert (pool.count_free(0), pool.count_free(1)) == (1, 0)


def test_the_fence_of_a_captured_record_does_not_pass_for_completed():
    cuda, stream = use_gpu()
    events = [evring.Event(external=True) for _ in range(2)]
    with cuda.capturing(stream):
        fences = [events[0].record(stream), *evring.record_all(events[1:], stream)]
    for fence in fences:
        assert fence.sequence == 0
        for use in (
            fence.query,
            fence.synchronize,
            fence.ipc_handle,
            lambda f=fence: f.wait(stream),
        ):
            with pytest.raises(evring.Unsupported, match=r"event\.fence\(k\)"):
                use()


def test_a_wait_ahead_breaks_its_event_at_the_deadline():
    _, stream = use_gpu()
    fence = evring.Event().fence(1).wait(stream, ahead=True, break_after=0.01)
    evring.synchronize(0)
    with pytest.raises(evring.Aborted):
        fence.query()


def test_an_explicit_deadline_covers_a_record_that_has_been_made():
    _, stream = use_gpu()
    for where in (stream, evring.HOST):
        stuck = evring.Event().begin()
        with pytest.raises(evring.Aborted):
            stuck.fence.wait(where, break_after=0.01).synchronize(PATIENCE)
