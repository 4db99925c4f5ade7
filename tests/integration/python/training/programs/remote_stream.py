"""remote_stream.py RANK STORE_FILE: a stream of rank 0 waits for one of rank 1, on another node."""

import os
import signal
import sys

import evring
import evring.torch
import pytest
import torch
import torch.distributed as dist
from harness import gated, stays_pending

RANK = int(sys.argv[1])

dist.init_process_group("gloo", f"file://{sys.argv[2]}", rank=RANK, world_size=2)
stream = torch.cuda.current_stream()
torch.ones(1, device="cuda").item()
events = evring.torch.Job().exchange("ready")
event = events[1]

for is_fatal in (False, True):
    if RANK == 1:
        with gated(stream):
            event.record(stream)
            dist.barrier()
            dist.barrier()
            if is_fatal:
                os.kill(os.getpid(), signal.SIGKILL)
        continue
    dist.barrier()
    fence = event.wait(stream, checked=True)
    assert stays_pending(fence) and not stream.query()
    dist.barrier()
    stream.synchronize()
    if is_fatal:
        with pytest.raises(evring.ProducerLost, match="rank 1"):
            fence.query()
    else:
        assert fence.query() and fence.sequence == 1
dist.destroy_process_group()
