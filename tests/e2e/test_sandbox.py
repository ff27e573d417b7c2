"""The Host Whitelist and the Gate."""

import hashlib
import os
import random
import signal
import socket
import struct
import threading
import time

import pytest

from harness import processes
from harness.network import FAR, ONE, PRIVATE, TWO, read_all
from harness.user import finish, wait_until


def allow(*entries):
    return [word for entry in entries for word in ("--allow", entry)]


def connecting(user, host, port, *entries):
    """What a plain socket gets: the server's address, "reset", or the name of another error.

    The Gate accepts before it resets, so timing decides which call reports a reset.
    """
    code = f"""
import socket
try:
    connection = socket.create_connection(({host!r}, {port}), timeout=20)
    connection.sendall(b"GET /")
    print(connection.recv(1000).split()[-1].decode(), end="")
except (ConnectionResetError, BrokenPipeError):
    print("reset", end="")
except OSError as error:
    print(type(error).__name__, end="")
"""
    return user.python(code, *allow(*entries)).stdout


NO_NAME = "gaierror"
REFUSED = "ConnectionRefusedError"


@pytest.mark.parametrize(
    "entry, host, port, expected",
    [
        ("one.test", "one.test", 80, ONE),
        ("One.Test.", "ONE.test.", 443, ONE),
        ("one.test", "two.test", 80, NO_NAME),
        ("one.test", "one.test", 8080, REFUSED),
        ("one.test", ONE, 80, REFUSED),
        ("one.test:8080", "one.test", 8080, ONE),
        ("one.test:8080", "one.test", 80, REFUSED),
        ("wild.test", "a.wild.test", 80, NO_NAME),
        ("*.wild.test", "a.wild.test", 80, ONE),
        ("*.wild.test", "b.a.wild.test", 80, TWO),
        ("*.wild.test", "wild.test", 80, NO_NAME),
        ("*.wild.test", "notwild.test", 80, NO_NAME),
        (ONE, ONE, 80, ONE),
        (ONE, TWO, 80, REFUSED),
        (ONE, "one.test", 80, NO_NAME),
        ("192.0.2.0/25", TWO, 80, TWO),
        ("192.0.2.0/25", FAR, 80, REFUSED),
        ("192.0.2.0/25", ONE, 8080, REFUSED),
        ("192.0.2.0/25:8080", ONE, 8080, ONE),
        ("192.0.2.0/25:8080", FAR, 8080, REFUSED),
        ("192.0.0.0/16:8080", FAR, 8080, FAR),
        ("192.0.0.0/16:8080", PRIVATE, 8080, REFUSED),
        ("0.0.0.0/0", "127.0.0.1", 80, REFUSED),
        ("inner.wild.test", "inner.wild.test", 80, PRIVATE),
        ("*.wild.test", "inner.wild.test", 80, "reset"),
        ("loopback.test", "loopback.test", 80, "reset"),
    ],
)
def test_entry_lets_through_just_what_it_names(user, listen, entry, host, port, expected):
    server = listen("0.0.0.0", port)
    assert connecting(user, host, port, entry) == expected
    assert server.connections == expected[0].isdigit()


def test_names_and_ranges_work_side_by_side(user, listen):
    listen("0.0.0.0")
    entries = ("one.test", "*.test", "192.0.2.128/25", FAR)
    assert connecting(user, "one.test", 80, *entries) == ONE
    assert connecting(user, FAR, 80, *entries) == FAR


def test_hosts_add_up_from_the_agent_both_files_and_the_flag(user, listen):
    listen("0.0.0.0", 443)
    user.configure("network: {allow: [one.test]}")
    user.trust("network: {allow: [two.test]}")
    script = "for h in one.test two.test wild.test api.anthropic.com; do curl -s $h:443; echo; done"
    everything = user.sh(script, "--as", "claude", "-a", "wild.test").stdout.split()
    assert everything == [ONE, TWO, ONE, "192.0.2.10"]
    assert user.sh(script, "--no-project-config").stdout.split() == [ONE]


def test_programs_that_know_nothing_of_proxies_work(user, listen):
    listen(ONE)
    fetch = "node -e \"fetch('http://one.test').then(r => r.text()).then(console.log)\""
    for program in (fetch, "curl -4s one.test", "getent ahostsv4 one.test"):
        assert user.can(program, *allow("one.test"))
        assert not user.can(program)


def test_no_query_leaves_for_a_name_that_is_not_whitelisted(user, listen, names):
    listen(ONE)
    user.sh("curl -s secret.two.test; curl -s one.test", *allow("one.test"))
    assert set(names.asked) == {"one.test"}


def test_udp_fails_at_once_even_to_a_whitelisted_host(user, names):
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind((ONE, 443))
        server.setblocking(False)
        for host in (ONE, "one.test"):
            code = f"import socket; socket.socket(type=2).sendto(b'x', ({host!r}, 443))"
            assert "unreachable" in user.python(code, *allow(host), status=1).stderr
        with pytest.raises(BlockingIOError):
            server.recv(1)


def test_hosts_loopback_and_abstract_sockets_are_out_of_reach(user, listen):
    server = listen("127.0.0.1", 8080)
    assert connecting(user, "localhost", 8080, "one.test:8080") == REFUSED
    assert server.connections == 0

    code = "import socket; socket.socket(socket.AF_UNIX).connect('\\0made-up')"
    with socket.socket(socket.AF_UNIX) as abstract:
        abstract.bind("\0made-up")
        abstract.listen()
        assert "refused" in user.python(code, status=1).stderr


def test_jail_can_serve_on_its_own_loopback_at_a_whitelisted_port(user, listen):
    listen(ONE, 5432)
    code = """
import socket
socket.create_connection(("one.test", 5432))
with socket.create_server(("127.0.0.1", 5432)) as own:
    socket.create_connection(("localhost", 5432)).sendall(b"mine")
    print(own.accept()[0].recv(4))
"""
    result = user.python(code, *allow("one.test:5432", "192.0.2.0/28:5432"))
    assert (result.stdout, result.stderr) == ("b'mine'\n", "")


DATA = random.Random(3).randbytes(24 << 20)
DIGEST = hashlib.sha256(DATA).hexdigest()
CLIENT = """
import hashlib, random, socket, time
connection = socket.create_connection(("one.test", 80))
data = lambda: random.Random(3).randbytes(24 << 20)
read_all = lambda: b"".join(iter(lambda: connection.recv(1 << 16), b""))
"""


def client(user, code):
    return user.python(CLIENT + code, *allow("one.test")).stdout.strip()


def test_every_byte_arrives_when_the_server_closes_right_after_its_reply(user, listen):
    listen(ONE, 80, lambda connection: connection.sendall(DATA))
    assert client(user, "time.sleep(0.3); print(hashlib.sha256(read_all()).hexdigest())") == DIGEST


def test_every_byte_arrives_both_ways_after_a_half_close(user, listen):
    listen(ONE, 80, lambda connection: connection.sendall(read_all(connection)))
    code = "connection.sendall(data()); connection.shutdown(1)\n"
    assert client(user, code + "print(hashlib.sha256(read_all()).hexdigest())") == DIGEST


def test_client_can_go_on_sending_after_the_server_half_closes(user, listen):
    received = []

    def handle(connection):
        connection.shutdown(socket.SHUT_WR)
        received.append(read_all(connection))

    listen(ONE, 80, handle)
    client(user, "assert read_all() == b''; connection.sendall(data())")
    assert wait_until(lambda: received) == [DATA]


@pytest.mark.parametrize("size", [5, 1 << 20])
def test_every_byte_arrives_when_the_command_writes_and_exits(user, listen, size):
    received = []

    def handle(connection):
        time.sleep(0.5)
        received.append(len(read_all(connection)))

    listen(ONE, 80, handle)
    user.run(
        "run", *allow("one.test"), "bash", "-c", f"head -c {size} /dev/zero >/dev/tcp/one.test/80"
    )
    assert wait_until(lambda: received) == [size]


def test_reset_is_passed_on_after_the_bytes_before_it(user, listen):
    def handle(connection):
        connection.recv(1)
        connection.sendall(b"too large")
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    listen(ONE, 80, handle)
    code = """
connection.sendall(b"x")
print(connection.recv(100))
try:
    connection.recv(1)
except ConnectionResetError:
    print("reset")
"""
    assert client(user, code) == "b'too large'\nreset"


def test_hundreds_of_connections_at_once_all_work(user, listen):
    listen(ONE)
    code = """
all = [socket.create_connection(("one.test", 80)) for _ in range(300)]
for each in all:
    each.sendall(b"GET /")
print(sum(each.recv(100).startswith(b"HTTP") for each in all))
"""
    assert client(user, code) == "300"


def test_flood_of_names_and_malformed_queries_leaves_the_gate_working(user, listen):
    listen(ONE)
    code = """
for n in range(1500):
    socket.gethostbyname(f"n{n}.wild.test")
noise, query = random.Random(4), b"\\0\\1\\1\\0\\0\\1" + bytes(6)
for n in range(100):
    socket.socket(type=2).sendto(query + noise.randbytes(n * 7), ("127.0.0.53", 53))
connection = socket.create_connection(("one.test", 80))
connection.sendall(b"GET /")
print(read_all().split()[-1].decode())
"""
    assert user.python(CLIENT + code, *allow("one.test", "*.wild.test")).stdout.strip() == ONE


def test_one_note_names_what_was_denied_and_its_advice_works(user, listen):
    listen("0.0.0.0")
    listen("0.0.0.0", 8080)
    script = f"curl -s two.test; curl -s two.test; curl -s one.test:8080; curl -s {FAR}; true"
    denied, advice = user.sh(script, *allow("one.test")).stderr.splitlines()
    assert denied == f"slop: the Sandbox denied two.test, one.test:8080, {FAR}."

    flags = advice.partition("launch with ")[2].partition(",")[0].split()
    result = user.sh(script, *flags)
    assert (result.stdout, result.stderr) == (TWO * 2 + ONE + FAR, "")


def test_note_stays_short_however_much_is_denied(user):
    note = user.sh("for n in $(seq 100); do getent hosts n$n.test; done; true").stderr
    assert "n8.test and more." in note and len(note.splitlines()) == 2


def test_name_with_a_forbidden_address_is_named_in_the_note(user, listen):
    note = user.sh("curl -s inner.wild.test; true", *allow("*.wild.test")).stderr
    assert "denied inner.wild.test: it resolves to" in note


@pytest.mark.parametrize("half", [0, 1])
def test_jail_has_no_network_once_the_gate_dies_and_the_user_is_told(user, listen, half):
    listen(ONE)
    launch = user.hold(*allow(ONE), first=f"curl -s {ONE} >&2", then=f"curl -s {ONE} || echo cut")
    gate = processes.named(launch.pid, "slop-gate")
    os.kill(gate[half], signal.SIGKILL)
    wait_until(lambda: not any(map(processes.is_alive, gate)))
    output, errors = launch.communicate()
    assert output == "cut\n" and errors.startswith(ONE + "warning: the Gate died")


def test_gate_outlives_a_killed_launcher_for_the_commands_last_request(user, listen):
    listen(ONE)
    launch = user.hold(*allow("one.test"), first="trap 'sleep 0.2; curl -s one.test' TERM")
    launch.kill()
    assert launch.stdout.read() == ONE


@pytest.mark.parametrize(
    "entry, advice",
    [
        ("https://user:made-up@github.com/x", 'write "github.com"'),
        ("bücher.example", 'write "xn--bcher-kva.example"'),
        ("192.0.2.7/24", 'write "192.0.2.0/24"'),
        ("localhost:3000", "loopback"),
        ("127.0.0.1", "loopback"),
        ("*", "*.example.com"),
    ],
)
def test_misspelled_entry_is_refused_with_the_right_spelling(user, entry, advice):
    line = user.refusal("--allow", entry, "run", "true")
    assert advice in line and "made-up" not in line


def test_launches_do_not_share_their_whitelists(user, listen):
    listen(ONE)
    allowed = user.hold(*allow("one.test"), then="curl -s one.test")
    assert not user.can("curl -s one.test")
    assert finish(allowed) == ONE


def test_upload_that_is_given_up_on_ends_in_a_reset_and_a_warning(user, listen):
    given_up, endings = threading.Event(), []

    def handle(connection):
        given_up.wait(30)
        try:
            endings.append(len(read_all(connection)))
        except ConnectionResetError:
            endings.append("reset")

    listen(ONE, 80, handle)
    code = """
connection.settimeout(0.5)
try:
    while True:  # the kernel's buffers grow, so no fixed size is sure to fill them
        connection.send(bytes(1 << 20))
except TimeoutError:
    print("stuck")
"""
    launch = user.start("-q", "run", *allow("one.test"), "python3", "-c", CLIENT + code)
    assert launch.stdout.readline() == "stuck\n", finish(launch)
    wait_until(lambda: "init" not in map(processes.name, processes.family(launch.pid)))
    launch.terminate()
    assert "did not take the last" in launch.communicate()[1]
    given_up.set()
    assert wait_until(lambda: endings) == ["reset"]
