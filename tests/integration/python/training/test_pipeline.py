"""examples/training/pipeline.py"""

import signal
import socket

import pytest
from launching import EXAMPLES, finish, needs, numbered, on_each_device, run, start

pytestmark = needs("torch")

PIPELINE = EXAMPLES / "pipeline.py"
TORCHRUN = (
    *("-m", "torch.distributed.run", "--nproc-per-node", 2, "--local-addr", "127.0.0.1"),
    *("--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0", "--rdzv-conf", "is_host=1"),
)


def losses(output):
    return numbered("step {}: loss {}", output)


def losses_of_one_process(device):
    expected = losses(run(PIPELINE, "--device", device, "--single"))
    assert list(expected) == list(range(1, 61))
    assert expected[60] < expected[1] / 4
    return pytest.approx(expected, abs=1e-5)


@on_each_device
def test_restarts_after_a_kill_and_has_the_losses_of_one_process(device, tmp_path):
    options = "--device", device, "--checkpoint", tmp_path / "pipeline.pt", "--kill-at", 25
    output = run(*TORCHRUN, "--max-restarts", 1, PIPELINE, *options)
    assert "rank 0 resumes after step 20" in output
    assert "rank 1 resumes after step 20" in output
    assert losses(output) == losses_of_one_process(device)


@pytest.mark.gpu
@pytest.mark.parametrize("events", ["evring", "cuda"])
def test_has_the_same_losses_with_no_wait_ahead(events):
    output = run(*TORCHRUN, PIPELINE, "--device=cuda", "--events", events, EVRING_NO_WAIT_AHEAD=1)
    assert losses(output) == losses_of_one_process("cuda")


@on_each_device
def test_survivor_names_the_killed_rank_and_saves_nothing(device, tmp_path):
    """Without torchrun, which would end the survivor first. Step 10 is one with a checkpoint."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    job = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "WORLD_SIZE": 2}
    checkpoint = tmp_path / "pipeline.pt"
    command = PIPELINE, "--device", device, "--checkpoint", checkpoint, "--kill-at", 10
    with start(*command, **job, RANK=0) as first, start(*command, **job, RANK=1) as second:
        assert list(losses(finish(second, -signal.SIGKILL))) == list(range(1, 10))
        _, _, complaint = finish(first, 1).partition("rank 0 stops: ProducerLost")
    assert "rank 1" in complaint
    assert str(second.pid) in complaint
    assert not checkpoint.exists()
