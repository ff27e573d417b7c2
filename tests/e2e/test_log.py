"""The log of connections."""

import json
import shlex

from harness.network import FAR, ONE, ONE_V6, TWO, read_all
from harness.user import as_claude


def brief(entries):
    return {(entry["host"], entry["port"], entry["verdict"], entry["count"]) for entry in entries}


def test_log_has_who_reached_what_with_repeats_folded(user, listen):
    listen(ONE, 80, lambda connection: connection.sendall(read_all(connection) * 10))
    user.add_key("ci")
    code = f"""
import socket
for host in ["one.test"] * 20 + ["{FAR}"] * 3 + ["{ONE_V6}"]:
    try:
        with socket.create_connection((host, 80)) as connection:
            connection.sendall(b"12345")
            connection.shutdown(socket.SHUT_WR)
            connection.makefile().read()
    except OSError:
        pass
"""
    user.python(code, *as_claude("ci"), "-a", "one.test")
    entries = user.json("log")
    denied = {(FAR, 80, "denied", 3), (ONE_V6, 80, "denied", 1)}
    assert brief(entries) == {("one.test", 80, "allowed", 20), *denied}
    (entry,) = user.json("--log", "--verdict", "allowed")
    assert (entry["project"], entry["account"], entry["agent"]) == ("app", "ci", "claude")
    assert (entry["sent"], entry["received"]) == (100, 1000) and entry["time"].endswith("Z")


def test_filters(user):
    user.add_key("ci")
    user.sh("getent hosts a.test; true", *as_claude("ci"))
    user.sh("getent hosts b.test; true", cwd=user.new_project("other"))
    for flags, hosts in {
        "--since 1h": ["a.test", "b.test"],
        "--project": ["a.test"],
        "--project=other": ["b.test"],
        "--account ci": ["a.test"],
        "--agent slop-shell": ["b.test"],
        "--host B.*": ["b.test"],
        "--verdict allowed": [],
    }.items():
        assert [entry["host"] for entry in user.json("log", *flags.split())] == hosts, flags


def test_summary_ends_with_a_command_that_allows_the_denied(user, listen):
    listen("::", 8080)
    listen("0.0.0.0")
    script = f"curl -gs two.test one.test:8080 [{ONE_V6}]:8080 loopback.test; true"
    flags = ["-a", "one.test", "-a", "loopback.test"]
    assert user.sh(script, *flags).stdout == ""
    command = shlex.split(user.run("log", "--summary").stdout.splitlines()[-1])
    assert command == ["slop", "hosts", "add", "two.test", "one.test:8080", f"[{ONE_V6}]:8080"]
    user.run(*command[1:])
    assert user.sh(script, *flags).stdout == f"{TWO}::ffff:{ONE}{ONE_V6}"
    assert "hosts add" not in user.run("log", "--summary").stdout


def test_follow_shows_a_running_launch_also_across_a_rotation(user):
    user.sh("getent ahostsv4 early.test; true")
    follower = user.start("log", "--follow", "--json")
    assert json.loads(follower.stdout.readline())["host"] == "early.test"
    with (user.state / "slop/log.jsonl").open("a") as log:
        log.write("damaged\n" * (1 << 19))

    shell = user.shell()
    for host in ("one.test", "two.test"):
        shell(f"getent ahostsv4 {host}")  # one query: a repeat could be a line of its own
        assert json.loads(follower.stdout.readline())["host"] == host
    assert (user.state / "slop/log.jsonl").stat().st_size < 1000
    assert [entry["count"] for entry in user.json("log")] == [1, 1, 1]


def test_flood_pushes_nothing_out(user):
    user.sh("getent hosts early.test; true")
    code = """
import socket
for n in range(20000):
    try:
        socket.gethostbyname(f"{'x' * 60}.n{n % 5000}.test")
    except OSError:
        pass
"""
    user.python(code)
    entries = user.json("log")
    assert entries[0]["host"] == "early.test" and len(entries) == 502
    assert sum(entry["count"] for entry in entries[1:]) == 20000
    assert (user.state / "slop/log.jsonl").stat().st_size < 400_000


def test_agent_reads_its_own_denials_and_cannot_write_them(user):
    user.sh("getent hosts early.test; true")
    shell = user.shell()
    shell("getent hosts one.test; until [ -s $SLOP_LOG_PATH ]; do sleep 0.01; done")
    assert json.loads(shell("cat $SLOP_LOG_PATH"))["host"] == "one.test"
    assert shell("slop log --summary").endswith("slop hosts add one.test\n")
    assert "Read-only" in shell("(echo forged >>$SLOP_LOG_PATH) 2>&1")
    assert shell(f"ls {user.state}/slop") == ""
