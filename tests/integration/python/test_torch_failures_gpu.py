"""A sender dies before its work has run, with PyTorch on a real GPU and default options.

Each process runs its kernels once before any stream waits, since loading one would block until the
wait ends. The tests' own process imports PyTorch but starts no GPU until it has forked the others.
"""

import multiprocessing
import os
import signal
import time
from contextlib import contextmanager

import evring
import pytest
from harness import PATIENCE, eventually, start
from test_torch_gpu import import_torch

pytestmark = pytest.mark.gpu

SIZE = 1024
CYCLES_PER_SECOND = 1_700_000_000
LONGER_THAN_A_TEST = 100
"""Seconds of a kernel that only a kill ends."""
LONGER_THAN_THE_GRACE = 2.5
"""Seconds after which a failed wait that nobody had taken charge of would have failed its stream."""


def warm_up():
    torch = import_torch()
    batch = torch.zeros(SIZE, device="cuda")
    batch.fill_(1).copy_(batch.clone()).sum().item()
    torch.cuda._sleep(1)
    torch.cuda.synchronize()
    return torch


def keep_busy(seconds):
    import_torch().cuda._sleep(int(seconds * CYCLES_PER_SECOND))


def pipe():
    import_torch()  # Once, for every process that is forked afterwards.
    return multiprocessing.Pipe()


def receive(end):
    assert end.poll(PATIENCE), "the other process hangs"
    return end.recv()


@contextmanager
def child(target, *arguments):
    """Yields the process, and the end of a pipe whose other end is the target's first argument."""
    ours, theirs = pipe()
    with theirs:
        process = start(target, theirs, *arguments)
    try:
        yield process, ours
    finally:
        process.kill()
        process.join()


def assert_publishes_nothing(process, end):
    with pytest.raises(EOFError):
        pytest.fail(f"it published {receive(end)}")
    process.join(PATIENCE)
    assert process.exitcode not in (None, 0)


def share_zeros(out):
    """Returns a buffer that is already with the receiver, so that only events order its use."""
    torch = warm_up()
    buffer = torch.zeros(SIZE, device="cuda")
    torch.cuda.synchronize()
    out.send(buffer)
    return buffer


def fill_too_late(test, out, ready):
    buffer = share_zeros(out)
    receive(test)
    keep_busy(LONGER_THAN_A_TEST)
    buffer.fill_(1)
    ready.record()
    out.send("recorded")
    signal.pause()


def take_zeros(test, source):
    """Returns the buffer of `fill_too_late`, once that has made its record."""
    warm_up()
    buffer = receive(source)
    assert buffer.sum().item() == 0
    test.send("has the buffer")
    receive(source)
    return buffer


@contextmanager
def waiting_for_a_buffer(receiver, *arguments):
    """Yields the sender and the receiver, with its pipe, once the receiver says that it waits."""
    (source, out), ready = pipe(), evring.Event()
    with (
        child(fill_too_late, out, ready) as (sender, to_sender),
        child(receiver, source, ready, *arguments) as (process, end),
    ):
        to_sender.send(receive(end))
        receive(end)
        yield sender, process, end


def sum_as_with_cuda_s_event(test, source, ready):
    buffer = take_zeros(test, source)
    ready.wait()
    total = buffer.sum()
    test.send("waiting")
    test.send(total.item())


def test_a_program_that_changed_only_the_class_name_publishes_no_garbage(capfd):
    with waiting_for_a_buffer(sum_as_with_cuda_s_event) as (sender, receiver, end):
        sender.kill()
        assert_publishes_nothing(receiver, end)
    assert f"pid {sender.pid}" in capfd.readouterr().err


def copy_and_record(test, source, ready, copied):
    buffer = take_zeros(test, source)
    fence = ready.wait()
    buffer.clone()
    copied.record()
    test.send("waiting")
    with pytest.raises(evring.ProducerLost):
        fence.synchronize(PATIENCE)
    signal.pause()


def test_the_third_process_of_a_chain_learns_of_the_first_one_s_death():
    copied = evring.Event()
    with waiting_for_a_buffer(copy_and_record, copied) as (first, _, _):
        first.kill()
        with pytest.raises(evring.ProducerLost) as raised:
            copied.fence(1).synchronize(PATIENCE)
    assert raised.value.culprit.pid == first.pid


def send_a_batch_too_late(test, queue, with_event):
    torch = warm_up()
    batch, source = torch.zeros(SIZE, device="cuda"), torch.ones(SIZE, device="cuda")
    receive(test)
    keep_busy(LONGER_THAN_A_TEST)
    batch.copy_(source)
    if with_event:
        ready = evring.Event()
        ready.record()
        queue.put((batch, ready))
    else:
        import evring.torch as evring_torch

        evring_torch.protect_tensors()
        queue.put(batch)
    signal.pause()


@contextmanager
def waiting_for_a_batch(receiver, *arguments, with_event):
    """As `waiting_for_a_buffer`, for a tensor that comes through a queue and is not yet written."""
    queue = import_torch().multiprocessing.Queue()
    with (
        child(send_a_batch_too_late, queue, with_event) as (sender, to_sender),
        child(receiver, queue, *arguments) as (process, end),
    ):
        to_sender.send(receive(end))
        receive(end)
        yield sender, process, end


def receive_as_the_readme_does(test, queue, blocks_first):
    torch = warm_up()
    test.send("warm")
    batch, ready = queue.get(timeout=PATIENCE)
    fence = ready.wait()
    batch.sum()
    test.send("waiting")
    if blocks_first:
        torch.cuda.synchronize()
        time.sleep(LONGER_THAN_THE_GRACE)
    with pytest.raises(evring.ProducerLost) as raised:
        fence.synchronize(PATIENCE)
    torch.cuda.synchronize()
    total = torch.zeros(SIZE, device="cuda").fill_(1).sum()
    evring.Event().record().synchronize(PATIENCE)
    test.send((raised.value.culprit.pid, total.item()))
    signal.pause()


@pytest.mark.parametrize("blocks_first", [False, True], ids=["checks", "blocks-then-checks"])
def test_a_receiver_that_holds_its_fence_is_told_and_keeps_its_stream(blocks_first):
    receiver = receive_as_the_readme_does
    with waiting_for_a_batch(receiver, blocks_first, with_event=True) as (sender, _, end):
        sender.kill()
        assert receive(end) == (sender.pid, SIZE)


def sum_a_batch(test, queue):
    warm_up()
    test.send("warm")
    batch = queue.get(timeout=PATIENCE)
    total = batch.sum()
    test.send("waiting")
    test.send(total.item())


def test_protect_tensors_ends_a_receiver_that_would_hang(capfd):
    with waiting_for_a_batch(sum_a_batch, with_event=False) as (sender, receiver, end):
        sender.kill()
        assert_publishes_nothing(receiver, end)
    assert f"pid {sender.pid}" in capfd.readouterr().err


def send_slowly_written_tensors(test, queue):
    torch = warm_up()
    evring.Event()
    tensors = [torch.zeros(SIZE, device="cuda") for _ in range(2)]
    receive(test)
    for tensor, wrap in zip(tensors, (lambda same: same, torch.nn.Parameter), strict=True):
        keep_busy(0.3)
        queue.put(wrap(tensor.fill_(1)))
        receive(test)
    signal.pause()


@pytest.mark.parametrize("setting", ["1", "0"], ids=["by-a-fence", "by-pytorch-s-event"])
def test_a_tensor_from_a_queue_is_ordered_after_its_sender_s_work(setting):
    os.environ["EVRING_PROTECT_TENSORS"] = setting
    torch = import_torch()
    queue, waits_for_event = torch.multiprocessing.Queue(), []
    open_shared = torch.UntypedStorage._new_shared_cuda

    def note_and_open(*shared):
        waits_for_event.append(shared[-1])
        return open_shared(*shared)

    torch.UntypedStorage._new_shared_cuda = staticmethod(note_and_open)
    with child(send_slowly_written_tensors, queue) as (_, sender):
        warm_up()
        for kind in (torch.Tensor, torch.nn.Parameter):
            sender.send("go")
            tensor = queue.get(timeout=PATIENCE)
            assert (type(tensor), tensor.sum().item()) == (kind, SIZE)
            del tensor
    # On ROCm, PyTorch has no such event, and its sender synchronises instead.
    assert waits_for_event == [setting == "0" and not torch.version.hip] * 2


def test_an_explicit_deadline_frees_a_stream_from_a_recorder_that_is_stuck():
    torch = warm_up()
    event, stream = evring.Event(), torch.cuda.Stream()
    promise = event.begin()
    fence = promise.fence.wait(stream, ahead=True, break_after=0.2)
    eventually(stream.query)
    with pytest.raises(evring.Aborted):
        fence.query()
    evring.Event().record(stream).synchronize(PATIENCE)
