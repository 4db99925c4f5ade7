"""Random kills, stops, link drops, losses and partitions among 8 hosts. It needs root.

In each round a worker on each host runs in lock-step with all the others. They must outlast some
outages within the limit, and then all be told the truth about one fault that ends the round.
"""

import argparse
import collections
import mmap
import multiprocessing
import os
import random
import signal
import tempfile
import time
from pathlib import Path

import evring
from harness import PATIENCE, eventually
from hosts import SHARED, Network, link, new_credentials, open_shared, tls_options

HOSTS = 8
LIMIT = 0.5


class Round:
    def __init__(self, network, number):
        self._number = number
        # For each worker, the step whose work is done, and the step that it has seen all finish.
        self._done = memoryview(mmap.mmap(-1, 8 * HOSTS)).cast("Q")
        self._seen = memoryview(mmap.mmap(-1, 8 * HOSTS)).cast("Q")
        self._reports, self._reporter = multiprocessing.Pipe(duplex=False)
        self.workers = [host.run(self._work, index) for index, host in enumerate(network.hosts)]

    def _work(self, index):
        name = f"{self._number}/"
        own = evring.Event(name=f"{SHARED}{name}{index}", group=name, producer=True, blocking=True)
        events = [open_shared(f"{name}{other}") for other in range(HOSTS)]
        try:
            for step in range(1, 2**60):
                with own.begin():
                    time.sleep(random.uniform(0, 0.05))
                    self._done[index] = step
                for other, event in enumerate(events):
                    event.fence(step).synchronize()
                    assert self._done[other] >= step, "a false success"
                self._seen[index] = step
        except evring.Broken as error:
            self._reporter.send((index, type(error), error.culprit.host, error.culprit.pid))

    def expect_progress(self, may_lose_a_peer=False):
        """Returns whether the round goes on."""
        # The next step may have been sent before an outage, and so shows no link to be back.
        step = max(self._seen) + 2

        def is_decided():
            are_all_alive = all(worker.is_alive() for worker in self.workers)
            assert are_all_alive or self._reports.poll()
            return self._reports.poll() or min(self._seen) >= step

        eventually(is_decided)
        report = self._reports.recv() if self._reports.poll() else None
        is_excused = report and may_lose_a_peer and report[1] is evring.PeerLost
        assert not report or is_excused, f"a false failure: {report}"
        return not report

    def take_reports(self, count):
        reports = {}
        for _ in range(count):
            assert self._reports.poll(PATIENCE), f"a hang: only {reports} were told"
            index, *reports[index] = self._reports.recv()
        return reports

    def end(self):
        for worker in self.workers:
            worker.kill()
            worker.join()
            worker.close()


class Chaos:
    def __init__(self, network, seed):
        self._network, self._hosts, self._random = network, network.hosts, random.Random(seed)
        self.counts = collections.Counter()

    def play(self, number):
        self._round = Round(self._network, number)
        try:
            self._round.expect_progress()
            for _ in range(self._random.randint(1, 2)):
                # On a busy machine, mending can take them beyond the limit.
                if not self._round.expect_progress(self._short_outages() > LIMIT):
                    self.counts["outage that overran"] += 1
                    return
            endings = [self._kill_worker] * 4
            endings += [self._kill_relay, self._stop_relay, self._drop_link, self._partition]
            ending = self._random.choice(endings)
            kind, index = (
                ending.__name__.strip("_").replace("_", " "),
                self._random.randrange(HOSTS),
            )
            self.counts[kind] += 1
            print(f"round {number} ends: {kind}, host {index}", flush=True)
            ending(index)
        finally:
            self._round.end()

    def _short_outages(self):
        """Up to three at once, which end together. Returns how long they have lasted."""
        began, mends = time.monotonic(), []
        for index in self._random.sample(range(HOSTS), self._random.randint(1, 3)):
            kind = self._random.choice(["stop", "link drop", "loss", "partition", "daemon kill"])
            self.counts[f"short {kind}"] += 1
            print(f"a short {kind} of host {index}", flush=True)
            mends.append(self._begin(kind, index))
        time.sleep(max(0, began + self._random.uniform(0.3, 0.9) * LIMIT - time.monotonic()))
        for mend in mends:
            mend()
        lasted = time.monotonic() - began
        print(f"mended after {lasted:.2f} s", flush=True)
        return lasted

    def _begin(self, kind, index):
        """Returns what ends it."""
        host = self._hosts[index]
        if kind == "stop":
            pid = self._random.choice([host.relay, host.process, self._round.workers[index]]).pid
            os.kill(pid, signal.SIGSTOP)
            return lambda: os.kill(pid, signal.SIGCONT)
        if kind == "link drop":
            self._network.set_link(index, "down")
            return lambda: self._network.set_link(index, "up")
        if kind == "daemon kill":
            host.kill()
            return host.start
        if kind == "loss":
            self._network.lose(index, self._random.choice([10, 30, 60]))
        else:
            self._network.partition(self._side_with(index))
        return self._network.heal

    def _side_with(self, index):
        return {index, *self._random.sample(range(HOSTS), self._random.randrange(HOSTS // 2))}

    def _kill_worker(self, index):
        victim = self._round.workers[index]
        victim.kill()
        for report in self._round.take_reports(HOSTS - 1).values():
            assert report == [evring.ProducerLost, self._hosts[index].name, victim.pid]

    def _kill_relay(self, index):
        host = self._hosts[index]
        host.kill_relay()
        reports = self._round.take_reports(HOSTS)
        assert reports.pop(index)[::2] == [evring.ProducerLost, host.relay.pid]
        assert all(each == [evring.PeerLost, host.name, 0] for each in reports.values()), reports
        host.start_relay()

    def _stop_relay(self, index):
        host = self._hosts[index]
        host.relay.send_signal(signal.SIGSTOP)
        reports = self._round.take_reports(HOSTS - 1)
        assert all(each == [evring.PeerLost, host.name, 0] for each in reports.values()), reports
        host.relay.send_signal(signal.SIGCONT)
        assert self._round.take_reports(1)[index][0] is evring.PeerLost

    def _drop_link(self, index):
        self._network.set_link(index, "down")
        self._expect_split({index})
        self._network.set_link(index, "up")

    def _partition(self, index):
        side = self._side_with(index)
        self._network.partition(side)
        self._expect_split(side)
        self._network.heal()

    def _expect_split(self, side):
        names = [host.name for host in self._hosts]
        for index, (kind, host, _) in self._round.take_reports(HOSTS).items():
            assert kind is evring.PeerLost, f"a partition was told as {kind}"
            assert (index in side) != (names.index(host) in side), "it blames its own side"


def run(faults, seed):
    with Network(HOSTS) as network, tempfile.TemporaryDirectory() as folder:
        credentials = new_credentials(Path(folder, "job.pem"))
        link(network.hosts, *tls_options(credentials), "--silence-limit", str(LIMIT))
        chaos, number = Chaos(network, seed), 0
        while chaos.counts.total() < faults:
            chaos.play(number := number + 1)
        return chaos.counts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    print(dict(run(**vars(parser.parse_args()))))
