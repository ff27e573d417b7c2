"""The persistent Host Whitelist, and steering a launch while it runs."""

import signal
import time

import pytest

from harness.network import FAR, ONE, ONE_V6, TWO, read_all
from harness.user import as_agent, finish, wait_until


def test_added_host_reaches_a_running_launch_and_later_ones(user, listen):
    listen(ONE)
    shell = user.shell()
    assert shell("curl -s one.test") == ""
    user.run("hosts", "add", "One.Test.")
    assert shell("curl -s one.test") == ONE
    assert user.can("curl -s one.test", cwd=user.new_project("other"))

    user.run("hosts", "remove", "one.test")
    assert shell("curl -s one.test") == "" and not user.can("curl -s one.test")


@pytest.mark.parametrize(
    "entry, address, url",
    [
        ("one.test:8080", ONE, "one.test:8080"),
        (f"{FAR}:8080", FAR, f"{FAR}:8080"),
        ("192.0.0.0/16:8080", FAR, f"{FAR}:8080"),
        ("[2001:db8::/32]:8080", ONE_V6, f"[{ONE_V6}]:8080"),
    ],
)
def test_new_port_or_range_comes_and_goes_at_once(user, listen, entry, address, url):
    listen(address, 8080)
    shell = user.shell("-a", "one.test", "-a", "10.0.0.0/8:8080")
    ask = f"curl -gs {url} || echo -n $?"
    assert shell(ask) == "7"
    user.run("hosts", "add", entry)
    assert shell(ask) == address
    user.run("hosts", "remove", entry)
    assert shell(ask) == "7"


def test_removing_a_host_closes_its_connections_and_no_others(user, listen):
    ended = []
    listen(ONE, 80, lambda connection: ended.append(pytest.raises(OSError, read_all, connection)))
    listen(TWO)
    user.run("hosts", "add", "one.test", "two.test")
    shell = user.shell()
    shell("exec 3<>/dev/tcp/one.test/80 4<>/dev/tcp/two.test/80")
    wait_until(lambda: len(user.json("log")) == 2)
    user.run("hosts", "remove", "one.test")
    assert "reset" in shell("cat <&3 2>&1") and wait_until(lambda: ended)
    assert shell("echo GET >&4; cat <&4").endswith(TWO)


def test_projects_entry_holds_for_that_project_alone(user, listen):
    listen(ONE)
    other = user.new_project("other")
    elsewhere = user.shell(cwd=other)
    user.run("hosts", "add", "--project", "one.test")
    assert user.can("curl -s one.test") and elsewhere("curl -s one.test") == ""
    assert "was not added" in user.refusal("hosts", "remove", "one.test", cwd=other, status=1)
    assert user.git("status", "--porcelain") == ""


def test_entry_for_a_time_ends_by_itself(user, listen):
    listen(ONE, 80, lambda connection: (connection.sendall(b"hello\n"), time.sleep(30)))
    shell = user.shell()
    user.run("hosts", "add", "one.test", "--for", "3s")
    assert shell("cat </dev/tcp/one.test/80 2>&1").startswith("hello\ncat: -: Connection reset")
    assert all(row["source"] != "user" for row in user.json("hosts", "list"))


def test_list_says_where_each_entry_comes_from(user):
    config = user.configure("network: {allow: [one.test]}")
    user.trust("network: {allow: [two.test]}")
    user.run("--wl-add", "@npm", "--for", "1h")
    user.run("hosts", "add", "--project", "*.wild.test")
    rows = {row["host"]: row for row in user.json("--wl-list")}
    assert {host: row["source"] for host, row in rows.items()} == {
        "api.anthropic.com:443": "agent claude",
        "platform.claude.com:443": "agent claude",
        "[2607:6bc0::/32]:443": "agent claude",
        "one.test": str(config),
        "two.test": "slop.yaml",
        "@npm": "user",
        "*.wild.test": "project",
    }
    assert rows["@npm"]["expires"] and "registry.npmjs.org:443" in rows["@npm"]["members"]
    assert "its source is slop.yaml" in user.refusal("--wl-del", "two.test", status=1)


@pytest.mark.parametrize(
    "words, advice",
    [
        (["two.test", "https://github.com/"], 'write "github.com"'),
        (["@nmp"], "@npm"),
        (["one.test", "--for", "1 hour"], "such as 90s"),
        ([], "one host or more"),
        (["--project=other", "one.test"], "takes no value"),
    ],
)
def test_bad_entry_adds_nothing(user, words, advice):
    assert advice in user.refusal("hosts", "add", *words, status=2)
    assert not (user.state / "slop/whitelist").exists()


def test_changes_at_one_moment_are_all_kept(user):
    for process in [user.start("hosts", "add", f"n{n}.test") for n in range(16)]:
        finish(process)
    assert sum(row["source"] == "user" for row in user.json("hosts", "list")) == 16


def test_damaged_file_refuses_a_launch_and_is_not_overwritten(user):
    file = user.write(user.state / "slop/whitelist", "slop-whitelist 1\r\nallow a.test - -\r\n?\n")
    assert "whitelist:3: " in user.refusal("run", "true")
    assert "whitelist:3: " in user.refusal("hosts", "add", "b.test", status=1)
    assert "a.test" in file.read_text()


def test_change_reaches_a_launch_whose_broker_and_launcher_are_out_of_action(user, listen):
    listen(ONE)
    shell = user.shell()
    user.kill_broker()
    shell.process.send_signal(signal.SIGSTOP)
    user.run("hosts", "add", "one.test", env={"XDG_RUNTIME_DIR": str(user.home)})
    assert shell("curl -s one.test") == ONE


def test_blocked_mode_leaves_only_the_agents_provider(user, listen):
    listen("0.0.0.0", 443)
    user.configure("network: {mode: blocked, allow: [one.test]}")
    shell = user.shell(*as_agent("claude"))
    user.run("hosts", "add", "two.test")
    ask = "for h in one.test two.test api.anthropic.com; do curl -s $h:443; done"
    assert shell(ask) == "192.0.2.10"
    assert user.sh(ask + "; true", "--net", "whitelist").stdout == ONE + TWO
    assert "unknown network mode" in user.refusal("--net", "open", "run", "true")


def test_jail_cannot_change_the_whitelist(user, listen):
    listen(ONE)
    assert "does not work inside a Jail" in user.sh("slop hosts add one.test", status=1).stderr
    unaware = "env -u SLOP_LOG_PATH slop hosts add one.test"
    assert not user.can(f"{unaware}; curl -s one.test") and not user.can("curl -s one.test")
