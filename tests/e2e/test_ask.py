"""The ask mode, and notifications."""

import socket

import pytest

from harness import processes
from harness.desktop import Desktop
from harness.network import FAR, ONE
from harness.user import finish, wait_until

ASK = ["--net", "ask"]


@pytest.fixture
def desktop(user):
    server = Desktop(user)
    yield server
    server.stop()


def fetch(user, url):
    """A launch that is being held."""
    launch = user.start("-q", "run", *ASK, "--", "sh", "-c", f"curl -s {url} {url} || echo cut")
    wait_until(lambda: user.json("hosts", "review"))
    return launch


@pytest.mark.parametrize(
    "host, address, port", [("one.test", ONE, 80), ("one.test:8080", ONE, 8080), (FAR, FAR, 80)]
)
def test_new_host_is_held_and_once_lasts_for_the_launch(user, listen, names, host, address, port):
    server = listen(address, port)
    launch = fetch(user, host)
    (question,) = user.json("hosts", "review")
    assert (question["host"], question["project"]) == (host, "app")
    assert (server.connections, names.asked, launch.poll()) == (0, [], None)
    user.run("hosts", "review", host, "once")
    assert finish(launch) == address * 2
    assert not user.can(f"curl -s {host}")


def test_always_is_stored_and_frees_other_launches(user, listen):
    listen(ONE)
    first, second = fetch(user, "one.test"), fetch(user, "one.test")
    wait_until(lambda: len(user.json("hosts", "review")) == 2)
    user.run("hosts", "review", input="a\n")
    assert finish(first) == finish(second) == ONE * 2
    assert user.can("curl -s one.test")


def test_never_is_stored_and_outranks_an_entry(user, listen):
    server = listen(ONE)
    launch = fetch(user, "one.test")
    user.run("hosts", "review", "one.test", "never")
    assert finish(launch) == "cut\n"
    assert not user.can("curl -s one.test", *ASK, "-a", "*.test") and server.connections == 0
    assert '"never"' in user.run("hosts", "add", "one.test").stderr
    assert "you answered never" in user.sh("curl -s one.test; true").stderr
    shell = user.shell("-a", "one.test")
    with (file := user.state / "slop/whitelist").open("r+") as damaged:
        whole = damaged.read()
        damaged.write("?\n")
    (control,) = user.path("runtime").glob("gates/*.sock")
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as gate:
        gate.connect(str(control))
        gate.send(b"reload")
        assert b"damaged" in gate.recv(999) and shell("curl -s one.test") == ""
    file.write_text(whole)
    user.run("hosts", "remove", "--project", "one.test")
    assert user.can("curl -s one.test")


def test_unanswered_host_is_denied_in_time_while_others_work(user, listen):
    server = listen(ONE, 8080)
    listen(ONE)
    user.configure("network: {mode: ask, askSeconds: 1, allow: [one.test]}")
    own = "python3 -c \"import socket as s; l = s.create_server(('', 9000)); "
    own += "s.create_connection(('198.18.0.1', 9000), 5)\""
    result = user.sh(f"curl -s one.test:8080 & curl -s one.test; wait; {own}")
    assert result.stdout == ONE and "denied one.test:8080" in result.stderr
    assert server.connections == 0


def test_launch_that_ends_does_not_wait_for_its_question(user):
    result = user.sh("curl -s -m 0.5 one.test; true", *ASK)
    assert "denied one.test" in result.stderr and "warning" not in result.stderr


def test_flood_of_hosts_makes_only_so_many_questions(user):
    shell = user.shell(*ASK)
    shell("for n in $(seq 60); do exec {fd}<>/dev/tcp/n$n.test/80; done")
    wait_until(lambda: len(user.json("log")) == 28)
    assert len(user.json("hosts", "review")) == 32


def test_nothing_inside_can_answer(user, listen):
    listen(ONE)
    shell = user.shell(*ASK)
    shell("curl -s one.test >got &")
    wait_until(lambda: user.json("hosts", "review"))
    assert shell("find /run /dev/shm /tmp ~ -type s") == ""
    assert "no launch" in shell("env -u SLOP_LOG_PATH slop hosts review one.test once 2>&1")
    user.run("hosts", "review", "one.test", "once")
    assert shell("wait $!; cat got") == ONE


def test_review_waits_on_a_terminal_and_asks(user, listen, tmux):
    listen(ONE)
    tmux.type("slop hosts review")
    tmux.expect("No more questions for now")
    launch = fetch(user, "one.test")
    tmux.expect("in project app wants to connect to one.test")
    tmux.type("o")
    assert finish(launch) == ONE * 2
    tmux.wait(lambda screen: screen.count("No more questions") == 2)
    tmux.keys("Enter")
    tmux.expect_prompt()


def test_notification_answers_and_is_taken_back(user, listen, desktop):
    listen(ONE)
    launch = fetch(user, "one.test")
    ((summary, _, actions),) = wait_until(lambda: desktop.shown)
    assert summary == "Allow one.test?" and actions[::2] == ["once", "always", "never"]
    desktop.click(2, "never")
    desktop.click(1, "always")
    assert finish(launch) == ONE * 2
    assert wait_until(lambda: desktop.closed) == [1]


def test_notifier_is_confined_beyond_the_gate_that_starts_it(user, desktop):
    launch = fetch(user, "one.test")
    wait_until(lambda: desktop.shown)
    (notifier,) = processes.named(launch.pid, "slop-notify")
    assert processes.is_confined(notifier, beyond=processes.status(notifier, "PPid"))


def test_denial_is_notified_once_and_nothing_is_drawn_meanwhile(user, desktop, tmux):
    lookups = "for n in 1 1 $(seq 30); do getent hosts n$n.test; done"
    tmux.type(f"clear; slop -q run -- sh -c '{lookups}; echo done; read x'")
    assert tmux.expect_line("done").split() == ["done"]
    wait_until(lambda: len(desktop.shown) == 5)
    assert sorted(desktop.shown)[0][1].endswith("slop hosts add n1.test")
    tmux.keys("Enter")
    tmux.expect("the Sandbox denied n1.test")

    user.configure("network: {notify: false}")
    user.sh("getent hosts other.test; sleep 0.5")
    assert len(desktop.shown) == len({summary for summary, _, _ in desktop.shown}) == 5
