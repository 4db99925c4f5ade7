"""Several hosts on one machine, each with a daemon and a relay: on loopback, or in namespaces."""

import multiprocessing
import os
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager

import evring
import pytest
from harness import PATIENCE, PROGRAMS, Daemon

SHARED = "job/"
SERVER_NAME = "evring-relay"


def _has_namespaces():
    if os.geteuid() != 0 or not shutil.which("ip") or not shutil.which("nft"):
        return False
    return subprocess.run(["unshare", "--net", "nft", "add table t"], check=False).returncode == 0


needs_namespaces = pytest.mark.skipif(
    not _has_namespaces(), reason="needs root, network namespaces, iproute2 and nftables"
)


def new_credentials(path):
    path.write_bytes(subprocess.check_output([PROGRAMS / "evring", "relay", "--new-credentials"]))
    return path


def tls_options(path):
    return ["--cert", path, "--key", path, "--ca", path, "--server-name", SERVER_NAME]


class Host(Daemon):
    """`launcher` is what a command starts with to run there."""

    def __init__(self, name, address, launcher=()):
        super().__init__(launcher=launcher)
        self.name, self.address, self.relay = name, address, None

    def start_relay(self, *options, **popen_options):
        self._options = options or self._options
        command = [PROGRAMS / "evring", "relay", "--listen", self.address, "--host", self.name]
        self.relay = subprocess.Popen(
            [*self._launcher, *command, "--share", SHARED, *self._options],
            env=os.environ | self.environment,
            stdout=subprocess.PIPE,
            **popen_options,
        )
        with self.relay.stdout:
            assert self.relay.stdout.readline().startswith(b"listening")

    def kill_relay(self):
        self.relay.kill()
        self.relay.wait()

    def cli(self, *arguments):
        command = [PROGRAMS / "evring", *arguments, "--socket", self.socket]
        return subprocess.run(
            command, capture_output=True, text=True, timeout=PATIENCE, check=False
        )

    def run(self, target, *arguments):
        """Forks a process of this host. The caller must not have used events itself."""

        def main():
            os.environ.update(self.environment)
            target(*arguments)

        process = multiprocessing.get_context("fork").Process(target=main)
        process.start()
        return process

    def __exit__(self, *ending):
        if self.relay:
            self.kill_relay()
        super().__exit__(*ending)


def link(hosts, *options):
    peers = [word for host in hosts for word in ("--peer", host.address)]
    for host in hosts:
        host.start_relay(*peers, *options)


def open_shared(name):
    return evring.Event.open(SHARED + name, PATIENCE)


@contextmanager
def reserved_addresses(count):
    """A socket that is only bound keeps others off its port, and lets a relay listen there."""
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for each in sockets:
            each.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            each.bind(("127.0.0.1", 0))
        yield [f"127.0.0.1:{each.getsockname()[1]}" for each in sockets]


@contextmanager
def on_loopback(count):
    with reserved_addresses(count) as addresses, ExitStack() as stack:
        yield [stack.enter_context(Host(f"host{n}", each)) for n, each in enumerate(addresses)]


class Network:
    """Namespaces whose veths meet at a bridge. Each lasts only while a process is in it."""

    def __init__(self, count):
        self._count, self._stack, self._filtered = count, ExitStack(), set()

    def __enter__(self):
        _, self._switch = self._new_namespace()
        self._ip(self._switch, "link add bridge0 type bridge", "link set bridge0 up")
        self.launchers = [self._plug_in(index) for index in range(self._count)]
        self.hosts = [
            self._stack.enter_context(Host(f"host{index}", f"{self.ip_of(index)}:7420", launcher))
            for index, launcher in enumerate(self.launchers)
        ]
        return self

    def __exit__(self, *ending):
        self._stack.__exit__(*ending)

    @staticmethod
    def ip_of(index):
        return f"10.74.20.{index + 1}"

    def set_link(self, index, state):
        self._ip(self._switch, f"link set port{index} {state}")

    def partition(self, side):
        others = set(range(self._count)) - set(side)
        for here, there in ((side, others), (others, side)):
            for index in here:
                self._drop(index, f"ip saddr {{ {', '.join(map(self.ip_of, there))} }}")

    def lose(self, index, percent):
        self._drop(index, f"numgen random mod 100 < {percent}")

    def heal(self):
        while self._filtered:
            self._nft(self._filtered.pop(), "delete table ip faults")

    def _drop(self, index, condition):
        self._filtered.add(index)
        chain = "chain input { type filter hook input priority 0;"
        self._nft(index, f"table ip faults {{ {chain} iifname eth0 {condition} drop; }}; }}")

    def _nft(self, index, command):
        subprocess.run([*self.launchers[index], "nft", command], check=True)

    @staticmethod
    def _ip(launcher, *commands):
        script = "\n".join(commands).encode()
        subprocess.run([*launcher, "ip", "-batch", "-"], input=script, check=True)

    def _new_namespace(self):
        holder = subprocess.Popen(
            ["unshare", "--net", "sh", "-c", "echo; exec cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self._stack.enter_context(holder)
        self._stack.callback(holder.kill)
        holder.stdout.readline()
        return holder.pid, ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]

    def _plug_in(self, index):
        pid, launcher = self._new_namespace()
        self._ip(
            self._switch,
            f"link add port{index} type veth peer name eth0 netns {pid}",
            f"link set port{index} master bridge0 up",
        )
        address = f"address add {self.ip_of(index)}/24 dev eth0"
        self._ip(launcher, address, "link set eth0 up", "link set lo up")
        return launcher
