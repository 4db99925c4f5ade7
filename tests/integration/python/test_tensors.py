"""The fence that travels with a shared CUDA tensor, on the simulated driver."""

import copy
import ctypes
import importlib.util
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
from contextlib import contextmanager
from multiprocessing.reduction import ForkingPickler
from types import SimpleNamespace

import evring
import evring._tensors
import pytest
from harness import PATIENCE, Daemon, churn, finish, gated, run_python, start, stays_pending
from simulator import Cuda, install_torch

EVENT_HANDLE = b"e" * 64


class Storage:
    """Shares itself as PyTorch's does, and notes what it was asked on opening."""

    memory_is_gone = False

    def __init__(self, size=4, device="cuda:0"):
        self.size, self.device = size, int(device.removeprefix("cuda:"))

    def _share_cuda_(self):
        if self.size == 0:
            return self.device, None, 0, 0, None, 0, None, None
        return self.device, b"memory", self.size, 0, b"counter", 0, EVENT_HANDLE, True

    @staticmethod
    def _new_shared_cuda(device, _memory, size, _offset, _counter, _at, event_handle, must_wait):
        if Storage.memory_is_gone:
            raise RuntimeError("CUDA error: invalid resource handle")
        storage = Storage(size, f"cuda:{device}")
        storage.awaited_event = event_handle if must_wait else None
        return storage

    def __reduce__(self):
        return rebuild, self._share_cuda_()


def rebuild(*shared):
    return Storage._new_shared_cuda(*shared)


def use_gpu():
    """Returns the driver, and PyTorch's current stream of each device. Device 0 is current."""
    cuda, torch, streams = Cuda(), install_torch("private"), {}
    for device in (1, 0):
        cuda.use(device)
        streams[device] = torch.cuda.Stream(cuda.new_stream(), device)
    torch.local.stream = streams[0]
    torch.cuda.current_stream = streams.__getitem__
    torch.__version__, torch.version.cuda, torch.UntypedStorage = "9.9", "13.0", Storage
    reductions = SimpleNamespace(reduce=Storage.__reduce__, rebuild=rebuild)
    torch.multiprocessing = SimpleNamespace(reductions=reductions)
    return cuda, streams


def finishes(cuda, stream):
    return cuda._driver.cuStreamSynchronize(ctypes.c_void_p(stream.cuda_stream)) == 0


def is_fenced(storage):
    return b"evring" in pickle.dumps(storage)


def send_unwritten(pipe, device):
    _, streams = use_gpu()
    with gated(streams[device]):
        ready = evring.Event()
        ready.record(streams[device])
        pipe.send((pickle.dumps(Storage(device=f"cuda:{device}")), ready.ipc_handle()))
        pipe.recv()
    evring.flush(PATIENCE)


class Sender:
    """A process whose stream has yet to write `tensor`, a pickle. It has also recorded `ready`."""

    def __init__(self, device=0):
        self._pipe, theirs = multiprocessing.Pipe()
        self.process = start(send_unwritten, theirs, device)
        assert self._pipe.poll(PATIENCE)
        self.tensor, self.ready = self._pipe.recv()

    def write_and_exit(self):
        self._pipe.send(None)
        finish(self.process)

    def kill(self):
        os.kill(self.process.pid, signal.SIGKILL)
        finish(self.process, -signal.SIGKILL)

    def kill_and_await_break(self):
        ready = evring.Event.from_ipc_handle(None, self.ready)
        self.kill()
        with pytest.raises(evring.ProducerLost):
            ready.synchronize(PATIENCE)


@pytest.mark.parametrize("device", [0, 1])
def test_the_stream_of_the_tensor_s_device_waits_for_the_fence_and_not_the_event(device):
    sender = Sender(device)
    _, streams = use_gpu()
    assert pickle.loads(sender.tensor).awaited_event is None
    behind = evring.Event().record(streams[device])
    evring.Event().record(streams[1 - device]).synchronize(PATIENCE)
    assert stays_pending(behind)
    sender.write_and_exit()
    behind.synchronize(PATIENCE)


def test_a_written_tensor_opens_after_its_sender_has_gone():
    sender = Sender()
    sender.write_and_exit()
    _, streams = use_gpu()
    churn()
    assert pickle.loads(sender.tensor).awaited_event is None
    evring.Event().record(streams[0]).synchronize(PATIENCE)


def test_the_fence_survives_a_process_that_only_passes_the_handles_on():
    use_gpu()
    evring.Event()
    passed_on = copy.deepcopy(pickle.loads(pickle.dumps(Storage()._share_cuda_())))
    assert passed_on[6] == EVENT_HANDLE
    assert rebuild(*pickle.loads(pickle.dumps(passed_on))).awaited_event is None


@pytest.mark.parametrize("memory_is_gone", [False, True])
def test_a_tensor_whose_sender_died_before_writing_it_raises_and_spares_the_stream(memory_is_gone):
    sender = Sender()
    _, streams = use_gpu()
    sender.kill_and_await_break()
    Storage.memory_is_gone = memory_is_gone
    with pytest.raises(evring.ProducerLost, match="shared tensor") as raised:
        pickle.loads(sender.tensor)
    assert raised.value.culprit.pid == sender.process.pid
    evring.Event().record(streams[0]).synchronize(PATIENCE)


def test_a_tensor_that_does_not_open_leaves_no_wait_on_the_stream():
    sender = Sender()
    _, streams = use_gpu()
    Storage.memory_is_gone = True
    with pytest.raises(RuntimeError, match="invalid resource handle"):
        pickle.loads(sender.tensor)
    evring.Event().record(streams[0]).synchronize(PATIENCE)


@contextmanager
def receiving(receiver, sender):
    """Runs `receiver(sender, pipe)`, kills the sender on its word, and yields the pipe."""
    ours, theirs = multiprocessing.Pipe()
    process = start(receiver, sender, theirs)
    theirs.close()
    assert ours.poll(PATIENCE)
    ours.recv()
    sender.kill()
    yield ours
    process.kill()


def outcome(pipe):
    assert pipe.poll(PATIENCE), "it hangs"
    try:
        return pipe.recv()
    except EOFError:
        return "ended"


def use_without_checking(sender, pipe):
    cuda, streams = use_gpu()
    pickle.loads(sender.tensor)
    pipe.send("waiting")
    pipe.send("ran" if finishes(cuda, streams[0]) else "failed")


def test_work_on_a_tensor_that_is_never_written_does_not_finish(capfd):
    sender = Sender()
    with receiving(use_without_checking, sender) as pipe:
        assert outcome(pipe) in ("failed", "ended")
    assert f"pid {sender.process.pid}" in capfd.readouterr().err


def block_and_then_check(sender, pipe):
    cuda, streams = use_gpu()
    pickle.loads(sender.tensor)
    fence = evring.Event.from_ipc_handle(None, sender.ready).wait(streams[0])
    pipe.send("waiting")
    assert finishes(cuda, streams[0])
    with pytest.raises(evring.ProducerLost):
        fence.query()
    evring.Event().record(streams[0]).synchronize(PATIENCE)
    pipe.send("the stream is usable")


def test_a_receiver_that_holds_a_fence_of_the_same_sender_keeps_its_stream():
    with receiving(block_and_then_check, Sender()) as pipe:
        assert outcome(pipe) == "the stream is usable"


def forward_a_copy(sender, pipe):
    use_gpu()
    pickle.loads(sender.tensor)
    fence = evring.Event.from_ipc_handle(None, sender.ready).wait()
    copied = Storage()._share_cuda_()[6].fence_handle
    pipe.send("waiting")
    pipe.send(copied)
    pipe.recv()
    del fence


def test_a_tensor_that_was_computed_from_an_unwritten_one_fails_too():
    sender = Sender()
    with receiving(forward_a_copy, sender) as pipe, pytest.raises(evring.ProducerLost) as raised:
        evring.Fence.from_ipc_handle(outcome(pipe)).synchronize(PATIENCE)
    assert raised.value.culprit.pid == sender.process.pid


class Pickled:
    """Arrives as what the bytes unpickle as."""

    def __init__(self, data):
        self.data = data

    def __reduce__(self):
        return pickle.loads, (self.data,)


def start_worker():
    global worker_s_gpu
    worker_s_gpu = use_gpu()


def run_on_stream(_tensor):
    cuda, streams = worker_s_gpu
    return "ran" if finishes(cuda, streams[0]) else "failed"


def test_a_pool_s_task_fails_on_an_unwritten_tensor_and_is_not_lost(capfd):
    sender = Sender()
    sender.kill_and_await_break()
    with multiprocessing.get_context("fork").Pool(1, start_worker) as pool:
        assert pool.apply_async(run_on_stream, [Pickled(sender.tensor)]).get(PATIENCE) == "failed"
    assert f"pid {sender.process.pid}" in capfd.readouterr().err


def test_a_receiver_on_another_daemon_waits_for_pytorch_s_event_and_says_so_once(capfd):
    sender = Sender()
    use_gpu()
    with Daemon() as other:
        os.environ.update(other.environment)
        assert [pickle.loads(sender.tensor).awaited_event for _ in range(2)] == [EVENT_HANDLE] * 2
    assert capfd.readouterr().err.count("does not open here (WrongDomain)") == 1


def test_a_receiver_without_evring_gets_what_pytorch_sent():
    use_gpu()
    plain = Storage()._share_cuda_()
    evring.Event()
    fenced = pickle.dumps(Storage()._share_cuda_())
    assert b"evring" in fenced
    source = "import pickle, sys; print(pickle.load(sys.stdin.buffer))"
    bare_python = sys.executable, "-I", "-S"
    printed = subprocess.check_output([*bare_python, "-c", source], input=fenced, timeout=PATIENCE)
    assert printed.decode() == f"{plain}\n"


def test_a_sender_without_a_daemon_sends_pytorch_s_event_and_says_so_once(daemon, capfd):
    use_gpu()
    os.environ["EVRING_SOCKET"] = f"{daemon.socket}/not-a-folder/evring.sock"
    os.environ["EVRING_DAEMON_TIMEOUT"] = "0.05"
    evring._tensors.protect()
    assert [is_fenced(Storage()) for _ in range(2)] == [False, False]
    assert capfd.readouterr().err.count("no fence could be recorded") == 1


@pytest.mark.parametrize("use", ["create", "open a fence", "take from a pool"])
def test_tensors_are_fenced_from_the_first_use_of_evring_on(use):
    ours, theirs = multiprocessing.Pipe()
    finish(start(lambda: theirs.send_bytes(evring.Event().record().ipc_handle())))
    use_gpu()
    assert not is_fenced(Storage())
    if use == "create":
        evring.Event()
    elif use == "open a fence":
        evring.Fence.from_ipc_handle(ours.recv_bytes())
    else:
        evring.EventPool().acquire()
    assert is_fenced(Storage())
    assert not is_fenced(Storage(size=0))


def test_the_switch_turns_it_off_for_sending_and_receiving():
    sender = Sender()
    os.environ["EVRING_PROTECT_TENSORS"] = "0"
    use_gpu()
    evring.Event()
    assert not is_fenced(Storage())
    assert pickle.loads(sender.tensor).awaited_event == EVENT_HANDLE


def test_another_value_of_the_switch_is_refused():
    os.environ["EVRING_PROTECT_TENSORS"] = "off"
    for _ in range(2):
        with pytest.raises(evring.InvalidArgument, match="must be 0 or 1, not 'off'"):
            evring.Event()


@pytest.mark.parametrize("change", ["other methods", "other fields"])
def test_an_unknown_pytorch_keeps_its_own_event_and_that_is_said_once(change, capfd):
    use_gpu()
    if change == "other methods":
        sys.modules["torch"].multiprocessing.reductions = SimpleNamespace(rebuild=rebuild)
    else:
        Storage._share_cuda_ = lambda _: (0, b"memory", EVENT_HANDLE)
    evring.Event()
    assert [is_fenced(Storage()) for _ in range(2)] == [False, False]
    assert capfd.readouterr().err.count("PyTorch 9.9 shares them in a way") == 1


needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")


@needs_torch
def test_pytorch_is_covered_even_if_it_is_imported_after_the_first_event():
    source = """
        import sys, evring
        evring.Event()
        assert "torch" not in sys.modules
        import torch
        print(torch.UntypedStorage._share_cuda_.__module__)
    """
    assert run_python(source).stdout == "evring._tensors\n"


@needs_torch
def test_pytorch_s_own_reducers_carry_the_fence_for_every_kind_of_tensor():
    """With CPU memory that passes for a GPU's while it is pickled, and travels in its handle."""
    import evring.torch
    import torch

    def share(storage):
        data = bytes(storage.tolist())
        return 0, data, len(data), 0, b"counter", 0, EVENT_HANDLE, True

    def open_shared(_device, data, *rest):
        waits_for_event.append(rest[-1])
        return torch.UntypedStorage(list(data))

    waits_for_event = []
    torch.UntypedStorage._share_cuda_ = share
    torch.UntypedStorage._new_shared_cuda = staticmethod(open_shared)
    torch.cuda.current_stream, torch.cuda._lazy_init = lambda device: evring.HOST, lambda: None
    evring.torch.protect_tensors()

    sent = torch.arange(3), torch.nn.Parameter(torch.ones(2)), torch.eye(4).mul(7).to_sparse()
    torch.UntypedStorage.device = torch.device("cuda")
    message = ForkingPickler.dumps(sent)
    del torch.UntypedStorage.device
    for ours, theirs in zip(sent, pickle.loads(message), strict=True):
        assert type(ours) is type(theirs)
        assert ours.to_dense().equal(theirs.to_dense())
    assert waits_for_event == [False] * 4  # The sparse one has indices and values.
