"""Forwarded and published ports, and the unrestricted mode."""

import os
import signal
import socket
import subprocess
import time
import urllib.request

import pytest

from harness import processes
from harness.network import FAR, ONE, ONE_V6, read_all
from harness.ollama import configuration, is_listening
from harness.user import wait_until

OPEN = ["--net", "unrestricted"]
MODES = pytest.mark.parametrize("mode", ["whitelist", "ask", "unrestricted"])


def tell_port(connection):
    connection.recv(1000)
    connection.sendall(b"HTTP/1.0 200 OK\r\n\r\n%d " % connection.getsockname()[1])


@MODES
def test_forward_reaches_just_those_ports_of_the_hosts_loopback(user, listen, mode):
    for port in (2828, 8000, 8001, 8002):
        listen("127.0.0.1", port, tell_port)
    listen("::1", 5432, tell_port)
    user.configure("network: {forward: [2828]}")
    flags = ["--net", mode, "--forward", "9000-9001:8000-8001", "--forward", "80:5432"]
    urls = "127.0.0.1:2828 [::1]:2828 localhost:[9000-9002] localhost localhost:8000"
    result = user.sh(f"curl -s {urls}; true", *flags, "-a", "10.0.0.0/8")
    assert result.stdout == "2828 2828 8000 8001 5432 "
    assert {entry["host"] for entry in user.json("log")} == {"localhost"}


@pytest.mark.parametrize(
    "mode, inside",
    [("whitelist", "127.0.0.1"), ("whitelist", "::1"), ("ask", "0.0.0.0"), ("unrestricted", "::")],
)
def test_published_server_is_reached_on_the_hosts_loopback_only(user, mode, inside):
    user.write(user.project / "big", "x" * 5_000_000)
    shell = user.shell("--net", mode, "--publish", "8080:3000")
    shell(f"python3 -m http.server -b {inside} 3000 >/dev/null 2>&1 &")
    shell("until curl -so /dev/null localhost:3000; do sleep 0.05; done")
    assert len(urllib.request.urlopen("http://127.0.0.1:8080/big").read()) == 5_000_000
    assert not is_listening(3000)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((ONE, 8080))

    assert "cannot publish port 8080" in user.refusal("--publish", "8080", "run", "true")
    shell.process.communicate()
    assert not is_listening(8080)
    user.run("--publish", "8080", "run", "true")


@pytest.mark.parametrize(
    "flags, words",
    [
        ("--forward 0", "is not like 3000"),
        ("--publish 0.0.0.0:80:80", "is not like 3000"),
        ("--forward 1-3:5-6", "is not like 3000"),
        ("--forward 1-2000", "1024 ports"),
        ("--forward 80:81 --forward 80", "both 81 and 80"),
        ("--forward 3000 --publish 3000", "both forwarded and published"),
        ("--forward 1:11434 --as pi", "an Endpoint's"),
    ],
)
def test_bad_ports_are_refused(user, flags, words):
    user.configure(configuration())
    assert words in user.refusal("run", *flags.split(), "true")


def test_trust_tells_of_every_opening(user):
    told = user.trust(
        "network: {mode: unrestricted, forward: [1-3], publish: [4:5], sshAgent: true}"
    )
    assert all(words in told.stderr for words in ("every host", "1-3", "4:5", "ssh agent"))


def test_unrestricted_reaches_any_name_port_and_udp(user, listen):
    listen(ONE, 12345)
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind((FAR, 9))
        server.settimeout(10)
        result = user.run(
            *OPEN, "run", "bash", "-c", f"echo >/dev/udp/{FAR}/9; curl one.test:12345"
        )
        assert result.stdout == ONE and server.recv(9) == b"\n"
    assert "every host" in result.stderr and "warning" not in result.stderr
    assert [(entry["host"], entry["port"]) for entry in user.json("log")] == [(ONE, 12345)]
    wait_until(lambda: not any("past" in processes.name(pid) for pid in processes.all_pids()))


@pytest.mark.root_only
def test_unrestricted_takes_after_the_hosts_default_route(user, listen):
    listen(ONE_V6)
    listen(ONE)
    commands = (
        "link add v0 up type veth peer v1\nlink set v1 up\naddress add 203.0.113.1/24 dev v0\n"
    )
    commands += "address add 2001:db8:1::1/64 dev v0 nodad\nroute add default via 203.0.113.2\n"
    commands += "route add default via 2001:db8:1::2\n"
    subprocess.run(["ip", "-batch", "-"], input=commands, text=True, check=True)
    try:
        script = f"curl -s one.test; curl -gs --retry 5 --retry-all-errors [{ONE_V6}]"
        assert user.sh(script, *OPEN).stdout == ONE + ONE_V6
    finally:
        subprocess.run(["ip", "link", "delete", "v0"], check=True)


def test_unrestricted_keeps_the_hosts_loopback_and_abstract_sockets_out(user, listen):
    server = listen("127.0.0.1", 8080)
    code = """
import contextlib, socket, time
for address in ("127.0.0.1", "127.0.0.2", "0.0.0.0", "198.18.0.1", "198.18.0.2"):
    for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
        for device in (b"", b"eth0"):
            with contextlib.suppress(OSError), socket.socket(type=kind) as probe:
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, device)
                probe.settimeout(0.2)
                probe.connect((address, 8080))
                probe.send(b"x")
print(socket.socket(socket.AF_UNIX).connect_ex("\\0made-up"))
"""
    with socket.socket(socket.AF_UNIX) as abstract, socket.socket(type=socket.SOCK_DGRAM) as udp:
        abstract.bind("\0made-up")
        abstract.listen()
        udp.bind(("127.0.0.1", 8080))
        assert user.python(code, *OPEN).stdout == "111\n"
        with pytest.raises(BlockingIOError):
            udp.recv(1, socket.MSG_DONTWAIT)
    assert server.connections == 0
    assert user.can("curl -s 127.0.0.1:8080", *OPEN, "--forward", "8080")


def test_unrestricted_delivers_the_last_bytes(user, listen):
    received = []
    listen(ONE, 80, lambda peer: (time.sleep(0.5), received.append(len(read_all(peer)))))
    user.run(*OPEN, "run", "bash", "-c", f"head -c 1000000 /dev/zero >/dev/tcp/{ONE}/80")
    assert wait_until(lambda: received) == [1000000]


def test_unrestricted_jail_has_no_network_once_the_gate_dies(user, listen):
    listen(ONE)
    shell = user.shell(*OPEN)
    assert shell(f"curl -s {ONE}") == ONE
    family = processes.family(processes.named(shell.process.pid, "slop-gate")[0])
    os.kill(family[0], signal.SIGKILL)
    wait_until(lambda: not any(map(processes.is_alive, family)))
    assert shell(f"curl -s -m 1 {ONE}") == ""
    assert "the Gate died" in shell.process.communicate()[1]
