"""Data-parallel training on several nodes that survives the death of a rank.

On each of two nodes, with a checkpoint in a folder that both can reach:

    torchrun --nnodes 2 --nproc-per-node 2 --max-restarts 1 --rdzv-backend c10d \\
        --rdzv-endpoint NODE0:29400 data_parallel.py --checkpoint /shared/run.pt --kill-at 25

The last rank is killed while the others are in an all-reduce. Each of them leaves it and names
that rank. torchrun then starts them again, and they resume from the checkpoint.
"""

import argparse
import os
import signal
import sys
from pathlib import Path

import evring
import evring.torch
import torch
import torch.distributed as dist
from basics import (
    add_device_argument,
    join_process_group,
    make_classifier,
    make_spirals,
    pick_device,
    say,
)
from torch import nn


def train(job: evring.torch.Job, device: torch.device, options: argparse.Namespace) -> None:
    ranks = dist.get_world_size()
    model = make_classifier(device)
    first = 1
    if options.checkpoint.exists():
        first, weights = torch.load(options.checkpoint, map_location=device)
        model.load_state_dict(weights)
        say(f"rank {job.rank} resumes at step {first}")
    parallel = nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

    for step in range(first, options.steps + 1):
        points, labels = make_spirals(step * ranks + job.rank, 256, device)
        loss = nn.functional.cross_entropy(parallel(points), labels)
        if step == options.kill_at and first == 1 and job.rank == ranks - 1:
            os.kill(os.getpid(), signal.SIGKILL)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        value = loss.item()  # It waits for the GPU, and so for the all-reduce.
        job.check()  # An aborted all-reduce leaves garbage, which must not be saved.
        if job.rank == 0 and step % 10 == 0:
            say(f"step {step}: loss {value:.6f}")
            draft = options.checkpoint.with_suffix(".draft")
            torch.save((step + 1, model.state_dict()), draft)
            draft.replace(options.checkpoint)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--checkpoint", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--kill-at", type=int, help="a step after the first checkpoint, at 10")
    add_device_argument(parser)
    options = parser.parse_args()

    device = pick_device(options.device, int(os.environ["LOCAL_RANK"]))
    join_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        with evring.torch.Job(abort_collectives=True) as job:
            train(job, device, options)
    except evring.Broken as error:
        say(f"rank {dist.get_rank()} stops: {type(error).__name__}: {error}")
        return 1
    finally:
        dist.destroy_process_group()
    return 0


if __name__ == "__main__":
    sys.exit(main())
