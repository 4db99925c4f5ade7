"""examples/training/data_parallel.py"""

import re
import socket

from harness import Daemon
from launching import EXAMPLES, finish, needs, numbered, on_each_device, start

pytestmark = needs("torch")


@on_each_device
def test_all_name_the_killed_rank_and_resume(tmp_path, daemon, device):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # NCCL lets ranks share a GPU only if it takes them to be on different hosts.
    each_node = 2 if device == "cpu" else 1
    torchrun = f"""-m torch.distributed.run --nnodes 2 --nproc-per-node {each_node} --max-restarts 1
        --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:{port} --local-addr 127.0.0.1
        --monitor-interval 1""".split()
    example = [EXAMPLES / "data_parallel.py", "--checkpoint", tmp_path / "run.pt"]
    command = [*torchrun, *example, "--device", device, "--kill-at", 25]
    with (
        Daemon() as other_node,
        start(*command, NCCL_HOSTID="a", NCCL_SOCKET_IFNAME="lo", **daemon.environment) as first,
        start(*command, NCCL_HOSTID="b", NCCL_SOCKET_IFNAME="lo", **other_node.environment) as last,
    ):
        output = finish(first) + finish(last)

    victim = 2 * each_node - 1
    stops = re.findall(
        r"rank (\d) stops: ProducerLost: the job has failed through rank (\d)", output
    )
    assert sorted(stops) == [(str(rank), str(victim)) for rank in range(victim)], output
    assert output.count("resumes at step 21") == victim + 1
    losses = numbered("step {}: loss {}", output)
    assert sorted(losses) == [10, 20, 30, 40, 50] and losses[50] < losses[10]
