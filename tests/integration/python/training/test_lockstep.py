"""examples/training/lockstep_rl.py, and the benchmark that is built on it."""

import json
import os
import signal

from launching import EXAMPLES, ROOT, finish, needs, numbered, on_each_device, run, start

pytestmark = needs("torch")

LOCKSTEP = EXAMPLES / "lockstep_rl.py"


@on_each_device
def test_learns_the_same_with_and_without_waiting_ahead(device):
    command = LOCKSTEP, "--device", device, "--workers", 3, "--rollouts", 12
    ahead = numbered("rollout {}: distance {}", run(*command))
    assert ahead[12] < ahead[1] / 2
    assert numbered("rollout {}: distance {}", run(*command, EVRING_NO_WAIT_AHEAD=1)) == ahead


@on_each_device
def test_names_a_killed_worker_and_leaves_no_process(device):
    with start(LOCKSTEP, "--device", device, "--workers", 3, "--rollouts", 10**6) as trainer:
        pids = next(line for line in trainer.stdout if line.startswith("workers:")).split()[1:]
        next(line for line in trainer.stdout if line.startswith("rollout 1:"))
        os.kill(int(pids[1]), signal.SIGKILL)
        _, _, complaint = finish(trainer, 1).partition("trainer stops: ProducerLost")
    assert "worker 1" in complaint


@on_each_device
def test_computes_what_pipes_and_flags_do(device):
    """The benchmark fails if they differ."""
    output = run(ROOT / "bench/python/lockstep.py", "--device", device, "--workers", 1, "--quick")
    rows = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    assert [row["contestant"] for row in rows] == ["evring", "pipes", "spinning flags"]
