"""Stores through the transfer module of LMCache's real server, on the CPU, behind evring's events."""

import argparse
import subprocess
import sys
import threading

import evring
import pytest
import torch
from evring.lmcache import EventBackend
from lmcache.utils import EngineType
from lmcache.v1.distributed.config import add_storage_manager_args, parse_args_to_config
from lmcache.v1.multiprocess.custom_types import IPCCacheServerKey
from lmcache.v1.multiprocess.engine_context import MPCacheServerContext
from lmcache.v1.multiprocess.futures import MessagingFuture
from lmcache.v1.multiprocess.modules.lmcache_driven_transfer import LMCacheDrivenTransferModule
from lmcache.v1.platform.kv_wrap import wrap_kv_caches

INSTANCE, TOKENS, BLOCKS = 1, 32, [[1, 2]]
WRITTEN = 7

STUCK_ENGINE = """
import sys, evring
event = evring.Event()
promise = event.begin()
print(event.ipc_handle().hex(), flush=True)
sys.stdin.read()
"""


class HostBackend(EventBackend):
    """LMCache's streams on the CPU are stubs. `meanwhile` runs once the server is about to wait."""

    meanwhile = None

    def record_event(self, event, stream):
        super().record_event(event, evring.HOST)

    def wait_event(self, event, stream):
        threading.Thread(target=self.meanwhile).start()
        super().wait_event(event, stream)


def key_of(request, first_token):
    tokens = range(first_token, first_token + TOKENS)
    return IPCCacheServerKey.from_token_ids("model", 1, 0, tokens, 0, TOKENS, request)


def main():
    parser = argparse.ArgumentParser()
    add_storage_manager_args(parser)
    options = "--l1-size-gb=0.01", "--no-l1-use-lazy", "--eviction-policy=LRU"
    context = MPCacheServerContext(parse_args_to_config(parser.parse_args(options)), TOKENS)
    server = LMCacheDrivenTransferModule(context)
    kv = torch.zeros(2, 4, 2, 16, 8, dtype=torch.float16)
    server.register_kv_cache(
        INSTANCE, wrap_kv_caches({"layer": kv}), "model", 1, EngineType.VLLM, {}, []
    )
    backend = server.get_and_touch_context_entry(INSTANCE).event_backend = HostBackend()
    backend.check_event_support("cpu")

    lost = key_of("lost", 0)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", STUCK_ENGINE], **pipes) as engine:
        backend.meanwhile = engine.kill
        with pytest.raises(evring.ProducerLost) as caught:
            server.store(lost, INSTANCE, BLOCKS, bytes.fromhex(engine.stdout.readline()))
    assert caught.value.culprit.pid == engine.pid

    kept, event = key_of("kept", 100), backend.create_event("cpu")
    promise = event.begin()
    backend.meanwhile = lambda: (kv.fill_(WRITTEN), promise.complete())
    reply = MessagingFuture()
    reply.set_result(server.store(kept, INSTANCE, BLOCKS, backend.export_event(event, "cpu")))
    done = reply.to_device_future("cpu", backend)
    assert done.result() is True and done.query()

    server.close()  # Runs the commits that are still queued.
    (cache,) = context.storage_manager.l1_managers()
    status = cache.report_status()
    assert (status["total_object_count"], status["write_locked_count"]) == (1, 0), status
    (chunk,) = context.resolve_obj_keys(kept, [0])[0]
    _, cached = cache.reserve_read([chunk])[chunk]
    assert cached.tensor.unique().tolist() == [WRITTEN]
    context.close()


main()
