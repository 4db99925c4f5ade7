"""Makes a pair of processes the two nodes of a Job."""

import contextlib
import os
from collections.abc import Iterator

import evring.torch
import torch.distributed as dist
from nodes import node
from pair import Pair


@contextlib.contextmanager
def two_nodes(pair: Pair) -> Iterator[tuple[evring.torch.Job, dist.Store]]:
    with node() as socket:
        os.environ.update(EVRING_SOCKET=socket, GLOO_SOCKET_IFNAME="lo")
        store = dist.TCPStore("127.0.0.1", 0, is_master=True)
        port = pair.trade(store.port)
        store = store if pair.leads else dist.TCPStore("127.0.0.1", port)
        dist.init_process_group("gloo", store=store, rank=pair.index, world_size=2)
        with evring.torch.Job() as job:
            yield job, store
            pair.meet()
        dist.destroy_process_group()
