"""cut_off.py RANK STORE_FILE: one of two ranks, which is in an all-reduce that rank 1 never joins."""

import sys

import evring
import evring.torch
import pytest
import torch
import torch.distributed as dist

RANK = int(sys.argv[1])

dist.init_process_group("gloo", f"file://{sys.argv[2]}", rank=RANK, world_size=2)
dist.new_group([1])  # Rank 0 has only a placeholder for this one.
subgroup = dist.new_group()
with (
    pytest.raises(evring.PeerLost),
    evring.torch.Job(abort_collectives=True, silence_limit=0.5) as job,
):
    dist.barrier()
    print("linked", flush=True)
    if RANK == 0:
        dist.all_reduce(torch.ones(1), group=subgroup)
    else:
        dist.recv(torch.ones(1), 0)
dist.destroy_process_group()
