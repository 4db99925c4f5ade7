"""Polls LMCache's real adapter for vLLM, as the engine does, while its server dies in a transfer."""

import subprocess
import sys
from unittest import mock

import evring
import pytest
from evring.lmcache import EventBackend

# The adapter imports these, which the tests neither install nor reach.
for unused in "prometheus_client", "requests":
    sys.modules[unused] = mock.MagicMock()

from lmcache.integration.vllm import vllm_multi_process_adapter as vllm
from lmcache.v1.multiprocess.futures import MessagingFuture

BLOCKS = [3, 4]

STUCK_SERVER = """
import sys, evring
event = evring.Event()
promise = event.begin()
print(event.ipc_handle().hex(), flush=True)
sys.stdin.read()
"""


def connect():
    with mock.patch.multiple(
        vllm,
        RequestClientFactory=mock.DEFAULT,
        get_lmcache_chunk_size=lambda *_, **__: 32,
        get_experimental=lambda *_, **__: set(),
    ):
        return vllm.LMCacheMPWorkerAdapter("unused", None, "model", 1, 0, 16)


def reply_with(handle):
    """The server has enqueued the transfer, and says that it succeeds when this event completes."""
    reply = MessagingFuture()
    reply.set_result((handle, True))
    return reply.to_device_future("cpu", EventBackend())


def main():
    engine, nothing = connect(), (set(), set())
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", STUCK_SERVER], **pipes) as server:
        handle = bytes.fromhex(server.stdout.readline())
        engine.store_futures["store"] = reply_with(handle)
        engine.retrieve_futures["load"] = reply_with(handle), BLOCKS
        assert engine.get_finished(set()) == nothing
        event = evring.Event.from_ipc_handle(None, handle)
        server.kill()
    with pytest.raises(evring.ProducerLost):
        event.synchronize(60)
    assert engine.get_finished(set()) == nothing

    # A reply that is read only after its event's ring has been reused.
    with mock.patch.object(evring.Event, "from_ipc_handle", side_effect=evring.Expired("gone")):
        engine.retrieve_futures["late load"] = reply_with(handle), [5]
        assert engine.get_finished(set()) == nothing

    engine._health_event.clear()  # As the heartbeat does.
    assert engine.get_finished(set()) == (set(), {"load", "late load"})
    assert engine.error_block_ids == {*BLOCKS, 5}

    # No heartbeat would end the wait for a server that has failed and lives on.
    with evring.Event() as failed, pytest.raises(evring.Aborted):
        failed.begin().fail("the copy failed")
        reply_with(failed.ipc_handle()).query()


main()
