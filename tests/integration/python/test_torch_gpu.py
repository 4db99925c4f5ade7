"""With PyTorch on a real GPU. Kernels are run once before any gate, since loading one blocks."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import evring
import pytest
from harness import PATIENCE, finish, gated, running, start, stays_pending

pytestmark = pytest.mark.gpu

SLOW_KERNEL_CYCLES = 50_000_000


def import_torch():
    torch = pytest.importorskip("torch")
    if torch.version.cuda is None and torch.version.hip is None:
        pytest.skip("this PyTorch is for the CPU only")
    return torch


def use_gpu():
    torch = import_torch()
    torch.zeros(1, device="cuda")
    torch.cuda.synchronize()
    return torch


def test_none_is_the_current_stream():
    torch = use_gpu()
    event = evring.Event()
    for stream in (torch.cuda.default_stream(), torch.cuda.Stream()):
        with torch.cuda.stream(stream), gated(stream):
            fence = event.record()
            assert stays_pending(fence)
        fence.synchronize(PATIENCE)
    assert event.device == torch.device("cuda", 0)


def test_a_stream_that_was_set_before_any_tensor_is_the_current_one():
    torch = import_torch()
    stream = torch.cuda.Stream()
    torch.cuda.set_stream(stream)
    with gated(stream):
        fence = evring.Event().record()
        assert stays_pending(fence)
    fence.synchronize(PATIENCE)


def test_the_quickest_way_to_the_current_stream_is_still_there():
    torch = use_gpu()
    assert torch.version.hip or evring._streams.torch_calls().current_stream_in_c
    assert evring._streams.torch_calls().device_count == torch.cuda.device_count()


def test_every_spelling_of_a_stream_is_that_stream():
    torch = use_gpu()
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        generic = torch.accelerator.current_stream()
    raw = evring.Stream("hip" if torch.version.hip else "cuda", stream.cuda_stream)
    with gated(stream):
        fences = [
            evring.Event().record(each)
            for each in (stream, generic, raw, torch.cuda.ExternalStream(stream.cuda_stream))
        ]
        fences.append(stream.record_event(evring.Event()).fence())
        assert all(map(stays_pending, fences))
    evring.wait_all(fences, PATIENCE)


def test_a_stream_waits_and_the_host_does_not():
    torch = use_gpu()
    stream, event = torch.cuda.Stream(), evring.Event()
    for wait in (stream.wait_event, evring.Event.wait):
        with torch.cuda.stream(stream), event.begin():
            wait(event)
            assert stays_pending(evring.Event().record())
            assert not stream.query()
        stream.synchronize()


def test_a_thread_that_has_never_used_the_gpu_records_on_the_default_stream():
    torch = use_gpu()
    with ThreadPoolExecutor(1) as pool, gated(torch.cuda.default_stream()):
        fence = pool.submit(evring.Event().record).result(PATIENCE)
        assert stays_pending(fence)
    fence.synchronize(PATIENCE)


def test_another_gpu_s_default_stream_is_not_taken_for_this_one_s():
    torch = use_gpu()
    if torch.cuda.device_count() < 2:
        pytest.skip("there is no second GPU")
    event = evring.Event()
    event.record(torch.cuda.default_stream(1)).synchronize(PATIENCE)
    assert (event.device.index, torch.cuda.current_device()) == (1, 0)


def double_when_ready(event_type, requests, replies):
    torch = use_gpu()
    data, ready, device, handle = requests.get(timeout=PATIENCE)
    done = event_type.from_ipc_handle(device=device, handle=handle)
    replies.put("opened")
    requests.get(timeout=PATIENCE)
    torch.cuda.current_stream().wait_event(ready)
    torch.cuda._sleep(SLOW_KERNEL_CYCLES)
    data.mul_(2)
    done.record()
    replies.put("recorded")
    requests.get(timeout=PATIENCE)


@pytest.mark.parametrize("library", ["torch", "evring"])
def test_one_program_runs_with_either_event(library):
    torch = use_gpu()
    event_type = torch.cuda.Event if library == "torch" else evring.Event
    context = torch.multiprocessing.get_context("spawn")
    requests, replies = context.Queue(), context.Queue()
    data = torch.zeros(1 << 20, device="cuda")
    ready, done = event_type(interprocess=True), event_type(False, False, True)
    assert ready.device is None
    assert ready.query()
    with running(double_when_ready, event_type, requests, replies, method="spawn"):
        requests.put((data, ready, data.device, done.ipc_handle()))
        replies.get(timeout=PATIENCE)
        torch.cuda._sleep(10 * SLOW_KERNEL_CYCLES)
        data.fill_(21)
        ready.record()
        requests.put("recorded")
        replies.get(timeout=PATIENCE)
        done.wait()
        assert data.cpu().eq(42).all()
        done.synchronize()
        assert done.query()
        assert ready.device == data.device
        requests.put("finished")


def test_elapsed_time_lies_within_pytorch_s():
    torch = use_gpu()
    evring.prepare()
    ours = [evring.Event(enable_timing=True) for _ in range(2)]
    theirs = [torch.cuda.Event(enable_timing=True) for _ in range(4)]
    for each in (theirs[0], ours[0], theirs[1]):
        each.record()
    torch.cuda._sleep(SLOW_KERNEL_CYCLES)
    for each in (theirs[2], ours[1], theirs[3]):
        each.record()
    torch.cuda.synchronize()
    inner, outer = theirs[1].elapsed_time(theirs[2]), theirs[0].elapsed_time(theirs[3])
    assert 0.99 * inner <= ours[0].elapsed_time(ours[1]) <= 1.01 * outer


def record_behind_a_gate(event, recorded):
    torch = use_gpu()
    with gated(torch.cuda.current_stream()):
        event.record()
        recorded.record(evring.HOST)
        signal.pause()


def test_a_killed_recorder_releases_the_stream_and_sets_its_status_word():
    event, recorded = evring.Event(), evring.Event()
    child = start(record_behind_a_gate, event, recorded)
    torch = use_gpu()
    status = torch.zeros(1, dtype=torch.int32, device="cuda")
    recorded.fence(1).synchronize(PATIENCE)
    fence = event.fence().wait(status=status)
    assert not torch.cuda.current_stream().query()
    os.kill(child.pid, signal.SIGKILL)
    assert status.item() == 1
    with pytest.raises(evring.ProducerLost) as raised:
        fence.query()
    assert raised.value.culprit.pid == child.pid
    finish(child, -signal.SIGKILL)


def record_behind_work_and_return(event):
    use_gpu().cuda._sleep(10 * SLOW_KERNEL_CYCLES)
    event.record()


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_child_that_returns_with_a_record_pending_is_no_failure(method):
    pytest.importorskip("torch")
    event = evring.Event()
    finish(start(record_behind_work_and_return, event, method=method))
    assert event.fence(1).query()


def test_a_worker_forked_after_the_gpu_is_in_use_records_on_the_host():
    torch = use_gpu()
    event, behind = evring.Event(), evring.Event()
    behind.record().synchronize(PATIENCE)
    event.fence(1).wait(ahead=True)
    fence = behind.record()
    finish(start(event.record))
    torch.cuda.synchronize()
    assert fence.query()


def test_batches_and_pools():
    torch = use_gpu()
    stream, events, pool = (
        torch.cuda.Stream(),
        [evring.Event() for _ in range(8)],
        evring.EventPool(),
    )
    with gated(stream):
        fences = evring.record_all(events, stream)
        assert evring.stream_wait_all(events) == fences
        pooled = pool.record()
        assert stays_pending(pooled.fence)
    evring.flush(PATIENCE)
    assert all(fence.query() for fence in [*fences, pooled.fence])
    pooled.close()
    assert pool.count_free(torch.device("cuda", 0)) == pool.count_free(0) == 1


def test_each_replay_of_a_graph_is_the_next_record():
    torch = use_gpu()
    count = torch.zeros(1, device="cuda").add_(0)
    event, graph = evring.Event(external=True), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        count.add_(1)
        event.record()
    for replay in range(1, 4):
        graph.replay()
        event.fence(replay).synchronize(PATIENCE)
        assert count.item() == replay


def test_a_compiled_function_waits_and_records_in_its_stream():
    torch = use_gpu()
    ready, done, batch = evring.Event(), evring.Event(), torch.ones(1, device="cuda")

    @torch.compile(backend="aot_eager")
    def step():
        ready.wait()
        result = batch * 2
        done.record()
        return result

    assert step().item() == 2
    with ready.begin():
        result = step()
        assert stays_pending(done.fence(2))
    done.synchronize(PATIENCE)
    assert result.item() == 2


def test_a_status_word_that_its_writer_cannot_reach_is_refused():
    torch = use_gpu()
    fence, word = evring.Event().fence(), torch.zeros(1, dtype=torch.int32)
    for stream, status in ((None, word), (evring.HOST, word.cuda())):
        with pytest.raises(evring.InvalidArgument, match="can write"):
            fence.wait(stream, status=status)


def test_a_generic_stream_refuses_to_wait():
    torch = use_gpu()
    with pytest.raises(RuntimeError, match="Event device type META"):
        torch.accelerator.current_stream().wait_event(evring.Event())


def test_each_misuse_raises_the_builtin_error_that_pytorch_does():
    torch = use_gpu()

    def recorded(kind, **options):
        event = kind(**options)
        event.record()
        return event

    def time_a_pending_record(kind):
        gate = evring.Event()
        with gate.begin():
            gate.wait()
            event = recorded(kind, enable_timing=True)
            event.elapsed_time(event)

    recorded(evring.Event, enable_timing=True).synchronize()
    for misuse in (
        lambda kind: recorded(kind).elapsed_time(recorded(kind)),
        lambda kind: kind(enable_timing=True).elapsed_time(kind(enable_timing=True)),
        time_a_pending_record,
        lambda kind: kind.from_ipc_handle(0, b"short"),
        lambda kind: kind.from_ipc_handle(0, bytes(64)).query(),
        lambda kind: recorded(kind, interprocess=False).ipc_handle(),
    ):
        with pytest.raises((ValueError, RuntimeError)) as theirs:
            misuse(torch.cuda.Event)
        with pytest.raises(ValueError if theirs.errisinstance(ValueError) else RuntimeError):
            misuse(evring.Event)
