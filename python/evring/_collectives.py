"""Gets this process out of PyTorch's collectives, which would wait for a rank that is gone."""

import contextlib
import datetime
from collections.abc import Collection

import torch
import torch.distributed as dist

# Gloo has a set of connections for each network interface, and picks one by the tag.
_GLOO_TAGS = range(0x6576_7200, 0x6576_7208)


def abort(ranks: Collection[int]) -> None:
    """Aborts every process group that has only these ranks."""
    groups = dist.distributed_c10d._world.pg_group_ranks.copy()
    for group, members in groups.items():
        # A group that this rank is not in is listed too, under a number.
        if isinstance(group, dist.ProcessGroup) and all(rank in ranks for rank in members):
            if torch.device("cpu") in group._device_types:
                _abort_gloo(group)
            group.abort()


def _abort_gloo(group: dist.ProcessGroup) -> None:
    """Gloo ignores abort(). But a receive that times out closes all of the group's connections."""
    for tag in _GLOO_TAGS:
        with contextlib.suppress(RuntimeError):
            group.recv_anysource([torch.empty(1)], tag).wait(datetime.timedelta(milliseconds=1))
