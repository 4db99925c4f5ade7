"""evring.torch"""

import signal

from harness import Daemon
from launching import PROGRAMS, finish, needs, start

pytestmark = needs("torch")


def test_ranks_share_events_within_each_of_two_nodes(tmp_path):
    program, store = PROGRAMS / "rank.py", tmp_path / "store"
    with (
        Daemon() as other_node,
        start(program, 0, store) as survivor,
        start(program, 1, store) as victim,
        start(program, 2, store, **other_node.environment) as far,
    ):
        finish(victim, -signal.SIGKILL)
        finish(survivor)
        finish(far)
