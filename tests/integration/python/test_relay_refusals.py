"""What a relay refuses, and that its own peers are none the worse."""

import itertools
import os
import re
import socket
import subprocess
import threading
from contextlib import contextmanager

import pytest
from harness import PATIENCE, PROGRAMS, eventually
from hosts import SERVER_NAME, SHARED, link, new_credentials, on_loopback, open_shared, tls_options

FOLLOW = "/evring.internal.v1.relay.Relay/Follow"


def field(number, content):
    return bytes([number << 3 | 2, len(content)]) + content


def hello(job=b""):
    return field(1, field(1, job) + b"\x11" + bytes([7] * 8) + field(3, b"stranger"))


def refresh(event_id):
    return field(2, b"\x09" + event_id.to_bytes(8, "little") + b"\x10\x01")


@contextmanager
def working_pair(tmp_path):
    """Two linked hosts, which must still be linked at the end of the block."""
    credentials = new_credentials(tmp_path / "job.pem")
    with on_loopback(3) as hosts:
        link(hosts[:2], *tls_options(credentials))
        hosts[1].cli("create", SHARED + "secret")
        os.environ.update(hosts[0].environment)
        event = open_shared("secret")
        yield hosts, credentials
        hosts[1].cli("record", SHARED + "secret")
        event.fence(1).synchronize(PATIENCE)


def follow(host, authority, identity, requests):
    """Calls a relay as its peers do. Returns all that it has answered, and its last word."""
    grpc = pytest.importorskip("grpc")
    own = identity and identity.read_bytes()
    credentials = grpc.ssl_channel_credentials(authority.read_bytes(), own, own)
    options = [("grpc.ssl_target_name_override", SERVER_NAME), ("grpc.enable_http_proxy", 0)]
    answers, is_over = [], threading.Event()

    def send():
        yield from requests
        is_over.wait()  # The relay takes the end of the requests for a hang-up.

    with grpc.secure_channel(host.address, credentials, options) as channel:
        call = channel.stream_stream(FOLLOW)(send(), timeout=PATIENCE)
        try:
            for answer in call:
                answers.append(answer)
                if b"secret" in answer:
                    is_over.set()
        except grpc.RpcError as error:
            assert error.code() != grpc.StatusCode.DEADLINE_EXCEEDED
        is_over.set()
        return b"".join(answers), call.details()


def test_only_a_peer_with_the_certificate_and_the_job_is_told_anything(tmp_path):
    other = new_credentials(tmp_path / "other.pem")
    with working_pair(tmp_path) as (hosts, right):
        assert b"secret" in follow(hosts[1], right, right, [hello()])[0]
        for identity in (None, other):
            assert follow(hosts[1], right, identity, [hello()])[0] == b""
        told, why = follow(hosts[1], right, right, [hello(b"another")])
        assert told == b"" and "different jobs" in why


def padded_hello(kibibytes):
    """Well-formed at any size, since a parser skips the fields that it does not know."""
    return hello() + field(15, bytes(126)) * (8 * kibibytes)


def test_a_well_formed_message_is_refused_for_its_size_alone(tmp_path):
    with working_pair(tmp_path) as (hosts, right):
        flood = map(refresh, itertools.count(1))  # It keeps the call open until the relay ends it.
        told, _ = follow(hosts[1], right, right, itertools.chain([padded_hello(1000)], flood))
        assert b"secret" in told
        assert (
            follow(hosts[1], right, right, itertools.chain([padded_hello(1025)], flood))[0] == b""
        )


@pytest.mark.parametrize("request_", [b"\xff" * 100, b"", refresh(1), b"\x00" * (3 << 20)], ids=len)
def test_a_malformed_or_oversized_message_ends_only_its_call(tmp_path, request_):
    with working_pair(tmp_path) as (hosts, right):
        assert follow(hosts[1], right, right, [request_, hello()])[0] == b""


def test_a_flood_is_cut_off(tmp_path):
    with working_pair(tmp_path) as (hosts, right):
        flood = itertools.chain([hello()], map(refresh, itertools.count(1)))
        assert "not shared" in follow(hosts[1], right, right, flood)[1]


def test_idle_and_garbled_connections_hurt_nothing(tmp_path):
    with working_pair(tmp_path) as (hosts, _):
        address, port = hosts[1].address.split(":")
        connections = [socket.create_connection((address, int(port))) for _ in range(500)]
        for connection in connections[::2]:
            connection.sendall(b"GET / HTTP/1.0\r\n\r\n")


@pytest.mark.parametrize("wrong", ["certificate", "job"])
def test_a_relay_of_another_job_gets_no_events_and_doctor_says_so(tmp_path, wrong):
    with working_pair(tmp_path) as (hosts, right):
        options = [*tls_options(right), "--job", "another"]
        if wrong == "certificate":
            options = tls_options(new_credentials(tmp_path / "other.pem"))
        hosts[2].start_relay("--peer", hosts[1].address, *options)
        causes = {"job": "different jobs", "certificate": "certificate verify failed|self-signed"}
        eventually(lambda: re.search(causes[wrong], hosts[2].cli("doctor").stdout.lower()))
        assert "secret" not in hosts[2].cli("list").stdout


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--peer", "a:b"], "HOST:PORT"),
        (["--silence-limit", "0"], "from 0.1"),
        (["--cert", "/nowhere.pem"], "/nowhere.pem"),
        (["--key", "/etc/passwd"], "/etc/passwd"),
        (["--listen", "nonsense:x"], "HOST:PORT"),
        (["--cert", ""], "--cert"),
    ],
)
def test_a_bad_option_is_named(tmp_path, options, cause):
    words = ["--peer", "127.0.0.1:1", "--share", "a", "--listen", "127.0.0.1:0"]
    words += [*tls_options(new_credentials(tmp_path / "job.pem")), *options]
    given = dict(zip(words[::2], words[1::2], strict=True))
    command = [PROGRAMS / "evring", "relay", *itertools.chain(*given.items())]
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=False)
    assert result.returncode != 0 and cause in result.stderr
