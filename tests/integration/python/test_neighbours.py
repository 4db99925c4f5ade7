"""evring beside PyTorch and grpcio."""

import importlib.util
import itertools
import os
import signal
import subprocess
import sys

import evring
import pytest
from harness import PATIENCE, START_METHODS

ORDERS = list(itertools.permutations(["torch", "grpc", "evring"]))

# Uses all three, forks workers that use events, and lives until it is killed.
PARENT = """
import importlib, os, sys
for name in sys.argv[1:]:
    importlib.import_module(name)
import evring, grpc, torch

with grpc.insecure_channel("unix:" + evring.socket_path()) as channel:
    assert channel.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout=60)
assert torch.ones(3).sum() == 3
step = evring.Event.open("step", producer=True)
for name in ("worker 0", "worker 1"):
    if os.fork() == 0:
        worker = evring.Event.open(name)
        worker.record()
        try:
            step.fence(1).synchronize()
        except evring.ProducerLost:
            worker.record()
        sys.stdin.read()
        os._exit(0)
sys.stdin.read()
"""


@pytest.mark.parametrize("order", ORDERS, ids="-".join)
def test_any_import_order_survives_a_fork_and_children_hide_no_death(order):
    for name in order:
        if importlib.util.find_spec(name) is None:
            pytest.skip(f"{name} is not installed")
    step = evring.Event(name="step")
    workers = [evring.Event(name=f"worker {index}") for index in range(2)]
    with subprocess.Popen([sys.executable, "-c", PARENT, *order], stdin=subprocess.PIPE) as parent:
        evring.wait_all([worker.fence(1) for worker in workers], 4 * PATIENCE)
        os.kill(parent.pid, signal.SIGKILL)
        with pytest.raises(evring.ProducerLost) as raised:
            step.fence(1).synchronize(PATIENCE)
        assert raised.value.culprit.pid == parent.pid
        evring.wait_all([worker.fence(2) for worker in workers], PATIENCE)


class Samples:
    """Records on an event that came from the loader's process, and sends one of its own back."""

    def __init__(self, loaded):
        self.loaded = loaded

    def __len__(self):
        return 8

    def __getitem__(self, index):
        self.loaded.record()
        return evring.Event().record()


def test_events_go_into_data_loader_workers_and_fences_come_back():
    data = pytest.importorskip("torch.utils.data")
    for method in START_METHODS:
        loaded = evring.Event()
        loader = data.DataLoader(
            Samples(loaded), None, num_workers=1, multiprocessing_context=method
        )
        assert [fence.query() for fence in loader] == [True] * 8, method
        assert (loaded.fence().sequence, loaded.is_broken) == (8, False), method


def test_a_data_loader_s_worker_that_fails_is_lost_though_it_exits_with_0():
    data = pytest.importorskip("torch.utils.data")
    loaded = evring.Event(name="loaded")

    class Shards(data.IterableDataset):
        def __iter__(self):
            ready = evring.Event.open("loaded", producer=True)
            yield ready.record().sequence
            raise OSError("bad shard")

    with pytest.raises(OSError, match="bad shard"):
        list(data.DataLoader(Shards(), None, num_workers=1, multiprocessing_context="fork"))
    with pytest.raises(evring.ProducerLost):
        loaded.fence(2).synchronize(PATIENCE)


def test_pytorch_on_the_cpu_means_the_host():
    torch = pytest.importorskip("torch")
    event = evring.Event(interprocess=1, device=torch.device("cpu"))
    word = torch.ones(1, dtype=torch.int32)
    for stream in (None, torch.cpu.Stream(), torch.Stream("cpu")):
        assert event.record(stream).wait(stream, status=word).query()
    assert word.item() == 0
    with pytest.raises(evring.InvalidArgument, match="GPU can write"):
        event.fence().wait(evring.Stream("cuda"), status=word)
    assert not torch.cuda.is_initialized()


def test_a_compiled_function_may_use_events_and_breaks_its_graph_there():
    torch = pytest.importorskip("torch")
    ready, done, graphs = evring.Event(), evring.Event(), []

    def backend(graph, _inputs):
        graphs.append(graph)
        return graph

    @torch.compile(backend=backend)
    def step(batch):
        batch = batch + 1
        ready.record().synchronize()
        done.record(evring.HOST)
        return batch * 2

    assert [step(torch.ones(1)).item() for _ in range(3)] == [4, 4, 4]
    assert (ready.fence().sequence, done.fence().sequence, len(graphs)) == (3, 3, 2)
