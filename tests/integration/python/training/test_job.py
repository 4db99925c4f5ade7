"""evring.torch"""

import signal
from pathlib import Path

import pytest
from harness import Daemon
from hosts import Network, needs_namespaces
from launching import PROGRAMS, finish, needs, start

pytestmark = needs("torch")


def start_rank(program, rank, folder, node, **options):
    harness = Path(__file__).parents[1]
    store = folder / "store"
    return start(PROGRAMS / program, rank, store, PYTHONPATH=harness, **node.environment, **options)


def test_ranks_share_events_and_failures_across_two_nodes(tmp_path, daemon):
    with (
        Daemon() as other_node,
        start_rank("rank.py", 0, tmp_path, daemon) as survivor,
        start_rank("rank.py", 1, tmp_path, daemon) as victim,
        start_rank("rank.py", 2, tmp_path, other_node) as far,
    ):
        finish(victim, -signal.SIGKILL)
        finish(survivor)
        finish(far)


@needs_namespaces
def test_a_partition_gets_both_sides_out_of_their_collectives(tmp_path):
    def start_on(index):
        where = {"launcher": network.launchers[index], "GLOO_SOCKET_IFNAME": "eth0"}
        return start_rank("cut_off.py", index, tmp_path, network.hosts[index], **where)

    with Network(2) as network, start_on(0) as first, start_on(1) as second:
        for rank in (first, second):
            assert any(line == "linked\n" for line in rank.stdout)
        network.partition({0})
        finish(first)
        finish(second)


@pytest.mark.gpu
def test_a_stream_waits_for_a_remote_stream_and_is_released_by_its_death(tmp_path, daemon):
    with (
        Daemon() as other_node,
        start_rank("remote_stream.py", 0, tmp_path, daemon) as waiter,
        start_rank("remote_stream.py", 1, tmp_path, other_node) as recorder,
    ):
        finish(recorder, -signal.SIGKILL)
        finish(waiter)
