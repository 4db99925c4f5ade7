"""Channels with PyTorch and CuPy. Each test's own process imports them."""

import importlib.util
import multiprocessing
import os
import signal
import time

import evring
import pytest
from harness import PATIENCE, eventually, finish, gated, start

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")
gpu = pytest.mark.gpu


def assorted(torch, device):
    numbers = torch.arange(24, device=device).reshape(2, 3, 4)
    kinds = torch.bfloat16, torch.float8_e4m3fn, torch.bool, torch.complex64, torch.uint8
    return {
        **{str(kind): numbers.to(kind) for kind in kinds},
        "strided": numbers.permute(2, 0, 1)[::2],
        "conjugate": (numbers * 1j).conj(),
        "channels last": numbers[None].contiguous(memory_format=torch.channels_last),
        "empty": numbers[:0],
        "scalar": numbers.sum(),
        "trained": torch.nn.Parameter(numbers.float()),
        "on the host": torch.ones(3),
    }


@pytest.mark.parametrize(
    ("memory", "device"),
    [
        (None, "cpu"),
        pytest.param("cuda", "cuda", marks=gpu),
        pytest.param(None, "cuda", marks=gpu),
        pytest.param("cuda", "cpu", marks=gpu),
    ],
)
def test_tensors_of_every_kind_come_back_equal_and_where_they_were(memory, device):
    import torch

    channel = evring.Channel(device=memory)
    sent = assorted(torch, device)
    state = torch.nn.BatchNorm1d(3).to(device).state_dict()
    channel.put((sent, state, torch.eye(3, device=device).to_sparse()))
    got, got_state, sparse = channel.get()
    for name, tensor in sent.items():
        same = got[name]
        assert (type(same), same.dtype, same.device) == (type(tensor), tensor.dtype, tensor.device)
        assert same.requires_grad == tensor.requires_grad and same.shape == tensor.shape
        assert same.tolist() == tensor.tolist(), name
    assert got["channels last"].stride() == sent["channels last"].stride()
    assert list(got_state) == list(state) and got_state._metadata == state._metadata
    assert sparse.to_dense().tolist() == torch.eye(3).tolist()

    with channel.write() as slot:
        torch.from_dlpack(slot).view(torch.float32).fill_(2)
    with channel.read() as slot:
        assert torch.from_dlpack(slot).view(torch.float32)[-1] == 2
    channel.put(sent["strided"])
    assert channel.get(device="cpu").equal(sent["strided"].cpu())


def test_a_tensor_keeps_its_attributes():
    import torch

    tensor = torch.ones(2)
    tensor.mask = torch.zeros(3)
    channel = evring.Channel()
    channel.put(tensor)
    channel.put([tensor])
    for got in (channel.get(), *channel.get()):
        assert got.tolist() == [1, 1] and got.mask.tolist() == [0, 0, 0]


def test_tied_weights_are_sent_once_and_a_get_that_fails_loses_nothing():
    import torch

    weight = torch.ones(256)
    channel = evring.Channel(slot_bytes=weight.nbytes)
    channel.put({"in": weight.detach(), "out": weight.detach()})
    with pytest.raises((RuntimeError, AssertionError)):
        channel.get(device="cuda:99")
    got = channel.get(timeout=0)
    assert got["in"] is got["out"] and got["in"].equal(weight)


@gpu
def test_no_host_waits_for_a_gpu_and_other_streams_are_ordered_too():
    import torch

    channel = evring.Channel(device="cuda", mode="broadcast")
    with pytest.raises(evring.Timeout):
        channel.get(timeout=0)
    writing, reading, third = (torch.cuda.Stream() for _ in range(3))
    tensor = torch.zeros(1000, device="cuda")
    for stream in (writing, reading, third):  # Kernels and memory, before any stream waits.
        with torch.cuda.stream(stream):
            tensor.fill_(0).view(torch.uint8).clone()
    torch.cuda.synchronize()
    with gated(writing):
        with torch.cuda.stream(writing):
            channel.put(tensor.fill_(5))
        channel.put(tensor, stream=writing)
        got = channel.get(timeout=0, stream=reading)
        with torch.cuda.stream(reading):
            slot = channel.read(timeout=0)
        with torch.cuda.stream(third):
            other = torch.from_dlpack(slot).clone()
        time.sleep(0.05)
        assert not reading.query() and not third.query()
    torch.cuda.synchronize()
    assert got.tolist() == other.view(torch.float32).tolist() == [5] * 1000


@gpu
def test_cupy_and_pytorch_share_a_message_and_a_buffer():
    cupy = pytest.importorskip("cupy")
    channel = evring.Channel(device="cuda:0")
    channel.put(cupy.arange(12).reshape(3, 4).T)
    assert channel.get().tolist() == cupy.arange(12).reshape(3, 4).T.tolist()

    import torch

    with cupy.cuda.Stream(non_blocking=True):
        channel.put([cupy.ones(5), torch.ones(5, device="cuda")])
        assert [float(each.sum()) for each in channel.get()] == [5, 5]
    buffer = evring.Buffer(8, device="cuda")
    torch.from_dlpack(buffer).fill_(3)
    assert cupy.from_dlpack(buffer).tolist() == [3] * 8


def feed_without_a_gpu(channel):
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    import torch

    with channel:
        for number in range(20):
            channel.put(torch.full((1 << 18,), number, dtype=torch.int32))


@gpu
def test_a_process_with_no_gpu_feeds_one_through_pinned_slots():
    channel = evring.Channel()
    feeder = start(feed_without_a_gpu, channel)
    import torch

    batches = [channel.get(device="cuda") for _ in range(19)]
    with channel.read() as slot:
        assert torch.from_dlpack(slot).is_pinned()
    assert [each.is_cuda and each.unique().item() for each in batches] == list(range(19))
    finish(feeder)


def publish_and_die(name, version):
    """Dies with the next version unfinished, and a slot in its hands."""
    import torch

    channel = evring.Channel.open(name)
    weights = torch.full((1 << 22,), version, device="cuda", dtype=torch.int32)
    torch.cuda._sleep(1)
    channel.put(weights)
    evring.flush()
    torch.cuda._sleep(10**10)
    channel.put(weights.fill_(-1))
    with channel.write():
        os.kill(os.getpid(), signal.SIGKILL)


@gpu
def test_fifty_killed_writers_leave_their_last_weights_and_no_memory():
    server = multiprocessing.get_context("forkserver")
    server.set_forkserver_preload(["torch"])
    import torch

    def free():
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info()[0]

    torch.ones(1 << 22, device="cuda", dtype=torch.int32).unique()
    with evring.Channel(device="cuda") as warm_up:
        warm_up.put(torch.ones(1, device="cuda"))
        warm_up.get()
    time.sleep(0.5)
    before = free()
    with evring.Channel(slot_bytes=1 << 24, device="cuda", mode="latest", name="w") as channel:
        while_open = free()
        for version in range(50):
            writer = server.Process(target=publish_and_die, args=("w", version))
            writer.start()
            finish(writer, -signal.SIGKILL)
            assert channel.get(PATIENCE).unique().tolist() == [version]
            with pytest.raises(evring.ProducerLost):
                channel.get(PATIENCE)
        eventually(lambda: free() >= while_open)
    eventually(lambda: free() >= before)
