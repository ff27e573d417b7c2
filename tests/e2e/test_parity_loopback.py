"""A job that counts on a server of the host's is told which option leads there."""

import json
import socket
import tempfile

import pytest

from harness.parity import said, same
from harness.user import wait_until

HINT = "to reach yours, run `slop grant --forward"
KNOCK = "import socket\ndef knock(port): return socket.socket().connect_ex(('127.0.0.1', port))\n"


def denied(user):
    return sorted((row["host"], row["port"]) for row in user.json("log", "--verdict", "denied"))


def test_hosts_server_is_refused_with_the_option_that_forwards_it(user, listen):
    listen("127.0.0.1", 5432)
    job = "curl -s localhost:5432 || echo no database"
    said(user, job, f"denied localhost:5432: the Jail has a loopback of its own; {HINT} 5432`")
    assert "launch with --forward 5432" in user.run("log", "--summary").stdout
    assert same(user, job, "--forward", "5432") == "127.0.0.1"
    assert "--forward" not in user.run("log", "--summary").stdout


@pytest.mark.parametrize("mode", ["blocked", "whitelist", "ask", "unrestricted"])
def test_refusals_are_logged_only_where_the_host_listens(user, listen, mode):
    places = [("127.0.0.1", 5432), ("::1", 6379), ("0.0.0.0", 8080), ("::", 8081)]
    servers = [listen(*place) for place in [*places, ("127.0.0.1", 9000), ("192.0.2.21", 7001)]]
    urls = "127.0.0.1:5432 [::1]:6379 localhost:8080 127.0.0.1:8081 localhost:[7000-7001]"
    shell = user.shell("--net", mode, "-a", "10.0.0.0/8:5432")
    shell(f"curl -s {urls}")
    ports = [port for _, port in places]
    wait_until(lambda: sorted(r["port"] for r in json.loads(shell("slop log --json"))) == ports)

    report = shell.process.communicate()[1]
    advice = "launch with --net whitelist" if mode == "blocked" else "launch with"
    assert all(f"{advice} --forward {port}." in report for port in ports)
    assert report.count("denied") == len(ports)
    assert denied(user) == [("localhost", port) for port in ports]
    assert [server.connections for server in servers] == [0] * len(servers)


def test_polling_for_the_jobs_own_server_is_no_denial(user, listen):
    listen("127.0.0.1", 3000)
    shell = user.shell("--publish", "3001")
    shell("curl -s localhost:3000 localhost:3001")
    wait_until(lambda: f"{HINT} 3000" in shell("cat $SLOP_LOG_PATH"))
    shell("python3 -m http.server -b 127.0.0.1 3000 >/dev/null 2>&1 &")
    shell("until curl -so /dev/null localhost:3000; do sleep 0.05; done")
    shell("kill $!; wait; curl -s localhost:3000")
    wait_until(lambda: shell("cat $SLOP_LOG_PATH") == "")
    assert shell.process.communicate()[1] == "" and denied(user) == []


def test_port_that_nobody_serves_is_refused_alike(user):
    job = 'curl -s localhost:5432 || echo $?; python3 -c "$1\nprint(knock(6379))"'
    assert same(user, job.replace("$1", KNOCK)) == "7\n111\n"


def test_user_hears_while_the_launch_runs_but_a_scan_tells_the_jail_little(user, listen):
    for port in (2000, 2999, 40000):
        listen("127.0.0.1", port)
    shell = user.shell()
    shell(f'python3 -c "{KNOCK}for port in [*range(2000, 2040), 2999, 40000]: knock(port)"')
    wait_until(lambda: [port for _, port in denied(user)] == [2000, 2999, 40000])
    assert [row["port"] for row in json.loads(shell("slop log --json"))] == [2000, 40000]


@pytest.mark.parametrize(
    "name, advice",
    [
        (".s.PGSQL.5432", "launch with --ro {path}"),
        ("redis-server.sock", "launch with --ro {path}"),
        ("docker.sock", "set tools.podman"),
        ("bus", None),
    ],
)
def test_hosts_unix_socket_is_named_with_the_way_to_reach_it(user, name, advice):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        path = f"{folder}/{name}"
        job = f"socat -lf /dev/null -u /dev/null UNIX:{path},unix-tightsocklen=0; echo $?"
        assert user.sh(job).stderr == ""
        with socket.create_server(path, family=socket.AF_UNIX):
            refused = user.sh(job)
            assert refused.stdout == "1\n"
            if advice is None:
                assert refused.stderr == ""
            else:  # to the agent, and in the closing report
                assert refused.stderr.count(advice.format(path=path)) == 2
            if "--ro" in (advice or ""):
                granted = user.sh(job, "--ro", path)
                assert (granted.stdout, granted.stderr) == ("0\n", "")


def test_pythons_connection_to_a_unix_socket_is_whole_despite_signals(user):
    code = """
import signal, socket
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
server = socket.create_server("/tmp/own.sock", family=socket.AF_UNIX)
for _ in range(5000):
    with socket.socket(socket.AF_UNIX) as client:
        client.connect("/tmp/own.sock")
        client.getpeername()
        server.accept()[0].close()
signal.setitimer(signal.ITIMER_REAL, 0)
"""
    assert user.python(code).stderr == ""


def test_connection_for_which_the_gate_has_no_descriptor_is_logged(user):
    code = """
import contextlib, select, socket
with contextlib.suppress(ConnectionResetError):
    held = [socket.create_connection(("127.0.0.1", 7000), 60) for _ in range(200)]
    select.select(held, [], [], 60)
"""
    with socket.create_server(("127.0.0.1", 7000), backlog=4096):
        told = user.python(code, "--forward", "7000", wrap=["prlimit", "--nofile=256"]).stderr
    assert "raise ulimit -Hn" in told and denied(user) == [("localhost", 7000)]


def test_connection_past_the_limit_is_logged(user):
    code = """
import contextlib, resource, socket
resource.setrlimit(resource.RLIMIT_NOFILE, (5000, 5000))
held = [socket.create_connection(("127.0.0.1", 7000)) for _ in range(4096)]
with contextlib.suppress(ConnectionResetError):
    socket.create_connection(("127.0.0.1", 7000), 60).recv(1)
"""
    with socket.create_server(("127.0.0.1", 7000), backlog=4096):
        assert "4096 connections at once" in user.python(code, "--forward", "7000").stderr
    assert denied(user) == [("localhost", 7000)]
