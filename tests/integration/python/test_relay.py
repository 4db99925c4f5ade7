"""Events of another host, through relays that an operator has started."""

import multiprocessing
import os
import resource
import signal
import subprocess
import time

import evring
import host_chaos
import pytest
from evring import _relay
from harness import PATIENCE, eventually, finish, stays_pending
from hosts import (
    SHARED,
    Network,
    link,
    needs_namespaces,
    new_credentials,
    on_loopback,
    open_shared,
    reserved_addresses,
    tls_options,
)


class Remote:
    """A process of another host, which runs the statements that it is sent. Make it before this
    process's first event."""

    def __init__(self, host):
        self._pipe, theirs = multiprocessing.Pipe()
        self.process = host.run(self._serve, theirs)

    @staticmethod
    def _serve(pipe):
        evring.set_label("far away")
        scope = {"evring": evring, "HOST": evring.HOST}
        while True:
            try:
                exec(pipe.recv(), scope)  # noqa: S102
                pipe.send(None)
            except evring.Error as error:
                pipe.send(error)

    def __call__(self, statements):
        self._pipe.send(statements)
        assert self._pipe.poll(PATIENCE)
        if error := self._pipe.recv():
            raise error


def join(hosts, tmp_path, *options):
    """Makes this process one of the first host, and returns a producer of "a" on the second."""
    link(hosts, *tls_options(new_credentials(tmp_path / "job.pem")), *options)
    remote = Remote(hosts[1])
    os.environ.update(hosts[0].environment)
    remote(f"a = evring.Event(name='{SHARED}a', producer=True, label='the first')")
    return remote


def test_a_remote_event_is_seen_by_its_name_and_cannot_be_recorded(tmp_path):
    with on_loopback(2) as hosts:
        remote = join(hosts, tmp_path)
        remote("private = evring.Event(name='private')")
        event = open_shared("a")
        assert event.label == "the first"
        remote("first, second = a.begin(), a.begin()")
        assert not event.query()
        remote("second.complete()")
        event.fence(2).synchronize(PATIENCE)
        assert stays_pending(event.fence(1))
        remote("first.complete()")
        event.fence(1).synchronize(PATIENCE)
        assert hosts[0].cli("wait", SHARED + "a", "--sequence", "2").returncode == 0
        assert "host1" in hosts[0].cli("show", SHARED + "a").stdout

        for misuse in (lambda: event.record(evring.HOST), event.begin, event.declare_producer):
            with pytest.raises(evring.Error, match="host"):
                misuse()
        assert hosts[0].cli("record", SHARED + "a").returncode != 0
        assert hosts[0].cli("delete", SHARED + "a").returncode != 0
        assert "private" not in evring.list_events()


def test_the_latest_record_is_never_older_than_one_heard_of_by_other_means(tmp_path):
    with on_loopback(2) as hosts:
        remote = join(hosts, tmp_path)
        event = open_shared("a")
        for sequence in range(1, 200):
            remote("promise = a.begin()")
            assert not event.query() and event.fence().sequence == sequence
            remote("promise.complete()")
            assert event.query()


def test_doctor_tells_of_a_name_that_both_hosts_have(tmp_path):
    with on_loopback(2) as hosts:
        for host in hosts:
            host.cli("create", SHARED + "a")
        link(hosts, *tls_options(new_credentials(tmp_path / "job.pem")))
        os.environ.update(hosts[0].environment)
        eventually(lambda: "both have job/a" in hosts[0].cli("doctor").stdout)
        hosts[0].cli("delete", SHARED + "a")
        hosts[1].cli("record", SHARED + "a")
        open_shared("a").fence(1).synchronize(PATIENCE)
        eventually(lambda: "1 of 1 link up" in hosts[0].cli("doctor").stdout)


def test_a_burst_arrives_whole(tmp_path):
    with on_loopback(2) as hosts:
        remote = join(hosts, tmp_path)
        remote(f"many = [evring.Event(name=f'{SHARED}{{i}}') for i in range(1000)]")
        events = [open_shared(str(index)) for index in range(1000)]
        remote("for event in many * 100: event.record(HOST)")
        evring.wait_all([event.fence(100) for event in events], PATIENCE)
        assert stays_pending(events[-1].fence(101))


def test_a_death_keeps_its_culprit_and_the_records_before_it(tmp_path):
    with on_loopback(2) as hosts:
        remote = join(hosts, tmp_path)
        event = open_shared("a")
        remote("a.record(HOST)")
        remote.process.kill()
        with pytest.raises(evring.ProducerLost, match=r"far away\) on host1") as caught:
            event.fence(2).synchronize(PATIENCE)
        culprit = caught.value.culprit
        assert (culprit.pid, culprit.host) == (remote.process.pid, "host1")
        assert event.fence(1).query()


def test_a_close_is_no_failure_and_an_abort_travels_back(tmp_path):
    with on_loopback(2) as hosts:
        remote = join(hosts, tmp_path)
        remote(f"b = evring.Event(name='{SHARED}b', producer=True)")
        closed, aborted = open_shared("a"), open_shared("b")
        remote("a.close()")
        with pytest.raises(evring.ProducerClosed):
            closed.fence(1).synchronize(PATIENCE)
        aborted.abort("enough")
        with pytest.raises(evring.Aborted, match="enough") as caught:
            remote("b.fence(1).synchronize()")
        assert (caught.value.culprit.pid, caught.value.culprit.host) == (os.getpid(), "host0")


def test_why_names_the_host_and_the_process_that_owes_the_record(tmp_path):
    with on_loopback(2) as hosts:
        remote = join(hosts, tmp_path)
        waiter = hosts[0].run(lambda: open_shared("a").fence(1).synchronize())
        eventually(lambda: "far away) on host1" in hosts[0].cli("why").stdout)
        assert f"pid {remote.process.pid}" in hosts[0].cli("why").stdout
        remote("a.record(HOST)")
        finish(waiter)


def test_a_silent_host_is_lost_and_cannot_undo_that(tmp_path):
    with on_loopback(2) as hosts:
        remote = join(hosts, tmp_path, "--silence-limit", "0.5")
        event = open_shared("a")
        eventually(lambda: "1 of 1 link up" in hosts[0].cli("doctor").stdout)
        hosts[1].relay.send_signal(signal.SIGSTOP)
        with pytest.raises(evring.PeerLost, match="host1"):
            event.fence(1).synchronize(PATIENCE)
        assert f"{hosts[1].address} is down" in hosts[0].cli("doctor").stdout

        remote(f"a.record(HOST); b = evring.Event(name='{SHARED}b'); b.record(HOST)")
        hosts[1].relay.send_signal(signal.SIGCONT)
        open_shared("b").fence(1).synchronize(PATIENCE)
        for stale in (event.fence(1), event):
            with pytest.raises(evring.PeerLost):
                stale.query()


def test_a_crowd_of_absent_peers_does_not_cut_a_host_off_from_the_others(tmp_path):
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    tls = tls_options(new_credentials(tmp_path / "job.pem"))
    with on_loopback(2) as (here, there), reserved_addresses(2000) as absent:
        here.start_relay(*(f"--peer={each}" for each in [*absent, there.address]), *tls)
        there.start_relay("--peer", here.address, *tls)
        remote = Remote(there)
        os.environ.update(here.environment)
        remote(f"a = evring.Event(name='{SHARED}a', producer=True)")
        event = open_shared("a")
        for sequence in range(1, 101):
            remote("a.record(HOST)")
            event.fence(sequence).synchronize(PATIENCE)


@pytest.mark.parametrize(
    ("ending", "error"), [(signal.SIGKILL, evring.ProducerLost), (signal.SIGTERM, evring.PeerLost)]
)
def test_the_end_of_its_own_relay_releases_a_waiter(tmp_path, ending, error):
    with on_loopback(2) as hosts:
        join(hosts, tmp_path)
        event = open_shared("a")
        hosts[0].relay.send_signal(ending)
        with pytest.raises(error, match="relay"):
            event.fence(1).synchronize(PATIENCE)


def test_certificates_of_an_authority_and_a_peer_by_name(tmp_path):
    key = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    for rest in (
        "-subj /CN=authority -keyout ca.key -out ca.pem",
        """-subj /CN=relay -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key
        -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE""",
    ):
        subprocess.run(f"{key} {rest}".split(), cwd=tmp_path, check=True)
    files = [f"--{name}={tmp_path}/{name}.pem" for name in ("cert", "key", "ca")]
    with on_loopback(2) as hosts:
        for host, peer in zip(hosts, reversed(hosts), strict=True):
            host.start_relay("--peer", peer.address.replace("127.0.0.1", "localhost"), *files)
        hosts[1].cli("create", SHARED + "a")
        hosts[1].cli("record", SHARED + "a")
        os.environ.update(hosts[0].environment)
        open_shared("a").fence(1).synchronize(PATIENCE)


def test_a_jobs_relay_does_not_outlive_its_job_and_its_daemon():
    def share_and_crash(daemon_pid):
        relay = _relay.Relay(_relay.new_credentials(), silence_limit=0.1)
        event = evring.Event(producer=True)
        relay.share([event.ipc_handle()])
        os.kill(daemon_pid, signal.SIGKILL)
        os.kill(os.getpid(), signal.SIGKILL)

    with on_loopback(1) as (host,):
        os.environ.update(GLOO_SOCKET_IFNAME="lo", EVRING_DAEMON_TIMEOUT="0.1")
        relay_has_ended, errors = os.pipe()
        rank = host.run(lambda: (os.dup2(errors, 2), share_and_crash(host.process.pid)))
        os.close(errors)
        finish(rank, -signal.SIGKILL)
        with open(relay_has_ended) as output:
            output.read()


@needs_namespaces
def test_an_outage_within_the_limit_loses_nothing(tmp_path):
    with Network(2) as network:
        remote = join(network.hosts, tmp_path, "--silence-limit", "4")
        event = open_shared("a")
        network.partition({0})
        remote("a.record(HOST)")
        remote.process.kill()
        time.sleep(3.5)  # The outage itself.
        assert stays_pending(event.fence(1))
        network.heal()
        event.fence(1).synchronize(PATIENCE)
        with pytest.raises(evring.ProducerLost):
            event.fence(2).synchronize(PATIENCE)


@needs_namespaces
def test_chaos_among_eight_hosts():
    assert host_chaos.run(faults=40, seed=1).total() >= 40
