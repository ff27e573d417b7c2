"""No login is lost: generations, restore, import, crashes, a full disk, an upgrade."""

import fcntl
import json
import os
import random
import resource
import signal
import socket
import struct
import threading
import time
from contextlib import suppress

import pytest

from harness import processes
from harness.files import below
from harness.providers import login
from harness.terminal import Pty
from harness.user import LOGIN, as_agent, as_claude, files_holding, finish, wait_until

ACME = as_claude("acme")
OLD, NEW = login("made-up-old"), login("made-up-new")
BLANKED = json.dumps(
    {"claudeAiOauth": {"accessToken": ""}, "mcpOAuth": {"a": {"accessToken": "x"}}}
)


def write_login(user, text):
    return user.sh(f"cat > {LOGIN}", *ACME, input=text)


def writing(text):
    return f"echo -n '{text}' > {LOGIN}.new && mv {LOGIN}.new {LOGIN}"


def generations(user):
    return user.json("accounts", "restore", "acme", "--list")


def test_half_written_files_never_push_out_the_last_good_login(user):
    user.add_login("acme", OLD)
    for length in range(10, 22):
        assert "cut short or malformed" in write_login(user, NEW[:length]).stderr
    assert user.login_of("acme") == OLD
    assert len(generations(user)) == 9


@pytest.mark.parametrize("loss", ["blanked", "deleted", "logout"])
def test_logout_is_honoured_and_restore_brings_the_login_back(user, loss):
    user.add_login("acme", OLD)
    write_login(user, NEW)
    if loss == "logout":
        user.run("accounts", "logout", "acme")
    else:
        user.sh(writing(BLANKED) if loss == "blanked" else f"rm {LOGIN}", *ACME)
    assert "made-up" not in user.login_of("acme")
    assert user.json("accounts", "list")[0]["logins"] == []

    user.run("accounts", "restore", "acme")
    assert user.login_of("acme") == NEW
    user.run("accounts", "restore", "acme", "--generation", generations(user)[-1]["generation"])
    assert user.login_of("acme") == OLD
    assert "no such earlier" in user.refusal(
        "accounts", "restore", "acme", "--generation=99", status=1
    )


def test_restore_and_logout_reach_running_launches(user):
    user.add_login("acme", OLD)
    launches = [user.hold(*ACME, first=writing(NEW), then=f"cat {LOGIN} || true") for _ in range(2)]
    user.run("accounts", "restore", "acme")
    assert finish(launches[0]) == OLD
    user.run("accounts", "logout", "acme")
    assert finish(launches[1]) == "" and user.login_of("acme") == "none"


def test_remove_asks_before_it_destroys_a_login(user):
    user.add_login("acme", OLD)
    assert "--yes" in user.refusal("accounts", "remove", "acme", status=1)
    for answer, status in ((b"\n", 1), (b"y\n", 0)):
        assert user.login_of("acme") == OLD
        pty = Pty(user, "accounts", "remove", "acme")
        pty.expect(b"[y/N]")
        pty.send(answer)
        assert pty.finish() == status
    assert user.query("SELECT * FROM records") == []


def test_remove_asks_for_a_blanked_login_too_but_not_after_a_logout(user):
    user.add_login("acme", OLD)
    write_login(user, BLANKED)
    user.refusal("accounts", "remove", "acme", status=1)
    user.run("accounts", "logout", "acme")
    user.run("accounts", "remove", "acme")


def test_import_replaces_a_login_only_when_told_to(user):
    user.add_login("acme", OLD)
    source = user.write(".claude/.credentials.json", NEW)
    assert "--yes" in user.refusal("accounts", "import", "acme", status=1)
    assert "--as" in user.refusal("accounts", "import", "acme", "--from", "auth.json", status=2)
    assert source.exists() and user.login_of("acme") == OLD
    user.run("accounts", "import", "acme", "--yes")
    assert user.login_of("acme") == NEW


def test_moving_the_link_aside_and_back_is_no_logout(user):
    user.write(user.state / "pi/shared/auth.json", OLD)
    script = "cd $PI_CODING_AGENT_DIR; mv auth.json bak; sleep 0.5; mv bak auth.json; cat auth.json"
    assert user.sh(script, *as_agent("pi")).stdout == OLD


def test_killed_broker_comes_back_and_saves_while_the_agent_carries_on(user):
    user.add_login("acme", OLD)
    launch = user.hold(*ACME, then=f"{writing(NEW)}; read -r line")
    user.kill_broker()
    wait_until(lambda: user.json("broker", "status", status=None))
    launch.stdin.write("go\n")
    launch.stdin.flush()
    wait_until(lambda: user.query("SELECT count(*) FROM records") == [(2,)])
    assert launch.poll() is None


def test_vault_wins_over_an_older_live_file_after_a_crash(user):
    user.add_login("acme", NEW)
    launch = user.hold(*ACME)
    (live,) = below(user.path("runtime"), ".credentials.json")
    members = processes.family(launch.pid)
    launch.send_signal(signal.SIGSTOP)
    user.kill_broker()
    launch.kill()
    wait_until(lambda: not any(map(processes.is_alive, members)))

    live.write_text(OLD)
    os.utime(live, (1, 1))
    assert user.login_of("acme") == NEW
    assert len(generations(user)) == 3


def test_full_disk_keeps_the_live_file_and_says_so(user):
    user.add_login("acme", OLD)
    launch = user.hold(*ACME, then=writing(NEW))
    broker = user.broker()["pid"]
    before = resource.prlimit(broker, resource.RLIMIT_FSIZE)
    resource.prlimit(broker, resource.RLIMIT_FSIZE, (1, before[1]))
    assert "is not in the vault, and stays in" in launch.communicate()[1]
    assert user.login_of("acme") == NEW

    resource.prlimit(broker, resource.RLIMIT_FSIZE, before)
    user.run("broker", "stop")
    assert files_holding("made-up", "/dev/shm") == []
    assert user.login_of("acme") == NEW


def test_older_broker_is_replaced(user):
    user.add_login("acme", OLD)
    user.run("broker", "stop")
    asked = []

    def serve(listener, lock):
        with listener, lock:
            while "stop" not in asked:
                with listener.accept()[0] as connection:
                    asked.append(json.loads(connection.recv(65536)[16:])["op"])
                    body = b"{}" if "stop" in asked else b'{"error": "protocol"}'
                    if "stop" in asked:
                        listener.shutdown(socket.SHUT_RD)
                    connection.sendall(struct.pack("<4sIII", b"slop", 0, len(body), 0) + body)

    lock = open(user.state / "slop/broker.lock")
    fcntl.flock(lock, fcntl.LOCK_EX)
    listener = socket.create_server(str(user.state / "slop/broker.sock"), family=socket.AF_UNIX)
    threading.Thread(target=serve, args=(listener, lock), daemon=True).start()
    assert user.login_of("acme") == OLD
    assert asked == ["launch", "stop"]


# It tells of each rotation before it saves it, as a provider would know first, and like an agent it
# finishes a rotation before it obeys SIGTERM.
ROTATE = r"""
trap 'stop=1' TERM
trap '' PIPE
put() { echo "$2" > "$1" || echo "$2" > "$1"; }  # TERM can interrupt the open
file=$CLAUDE_SECURESTORAGE_CONFIG_DIR/.credentials.json
IFS='"' read -r _ _ _ n _ < "$file"
echo "$n"
for round in 1 2 3 4 5 6; do
    [ -z "$stop" ] || exit 0
    n=$((n + 1))
    put rotated "$n"
    if [ $((n % 2)) = 0 ]; then
        put "$file" "{\"refresh\": \"$n\"}"
    else
        put "$file.new" "{\"refresh\": \"$n\"}"
        (trap '' TERM; exec mv "$file.new" "$file") || mv "$file.new" "$file"
    fi
    sleep 0.003
done
"""


def test_no_login_is_lost_when_broker_or_launcher_is_killed_at_200_moments(user):
    user.add_login("acme", '{"refresh": "0"}\n')
    rotated = user.write(user.project / "rotated", "0")
    chance = random.Random(5)

    for _ in range(200):
        expected = rotated.read_text().strip()
        others = set(processes.all_pids())
        launch = user.start("-q", "run", *ACME, "sh", "-c", ROTATE)
        assert launch.stdout.readline().strip() == expected
        time.sleep(chance.uniform(0, 0.04))

        victims = chance.choice([["slop"], ["slop-broker"], ["slop", "slop-broker"]])
        if "slop" in victims:
            launch.kill()
        for pid in processes.all_pids() if "slop-broker" in victims else []:
            if processes.name(pid) == "slop-broker":
                with suppress(ProcessLookupError):  # a child that has its name, and has ended
                    os.kill(pid, signal.SIGKILL)
        launch.communicate()
        wait_until(
            lambda others=others: (
                {processes.name(p) for p in set(processes.all_pids()) - others} <= {"slop-broker"}
            )
        )
        if chance.random() < 0.2:
            user.run("accounts", "list")
            user.run("broker", "stop")
            assert files_holding("refresh", "/dev/shm") == []

    assert int(rotated.read_text()) > 200
    assert json.loads(user.login_of("acme"))["refresh"] == rotated.read_text().strip()


@pytest.mark.parametrize(
    "agent, source",
    [
        ("claude", ".claude/.credentials.json"),
        ("claude", ".local/state/claude/accounts/acme/.credentials.json"),
        ("codex", ".codex/auth.json"),
        ("opencode", ".local/share/opencode/auth.json"),
        ("pi", ".pi/agent/auth.json"),
    ],
)
def test_import_moves_a_login_in(user, agent, source):
    user.write(source, OLD)
    command = ["accounts", "import", "acme", "--as", agent]
    assert "--yes" in user.refusal(*command, status=1) and (user.home / source).exists()
    assert "will be logged out" in user.run(*command, "--yes").stderr
    assert files_holding("made-up", user.home, "/dev/shm") == []
    user.kill_broker()
    assert (
        user.sh("find /run/slop/login -type f | xargs cat", *as_agent(agent, "acme")).stdout == OLD
    )


def test_import_keeps_the_source_unless_the_vault_has_it(user):
    source = user.write(".claude/.credentials.json", OLD[:20])
    assert "holds no login" in user.refusal("accounts", "import", "acme", "--yes", status=1)
    source.write_text(OLD)
    user.add_key("ci")
    assert "is an API key" in user.refusal("accounts", "import", "ci", "--yes", status=1)

    pty = Pty(user, "accounts", "import", "acme")
    pty.expect(b"[y/N]")
    pty.send(b"n\n")
    assert pty.finish() == 1
    user.path("vaultKey").unlink()
    user.refusal("accounts", "import", "acme", "--yes", status=1)
    assert source.read_text() == OLD


def test_all_of_nix_slop_devs_accounts_are_imported_but_no_link_of_a_jails(user):
    for name in ("acme", "other"):
        user.write(user.state / f"claude/accounts/{name}/.credentials.json", login(name))
    user.run("accounts", "import", "--yes")
    assert [row["logins"] for row in user.json("accounts", "list")] == [["claude"]] * 2

    victim = user.write(".claude/.credentials.json", NEW)
    (user.state / "claude/accounts/acme/.credentials.json").symlink_to(victim)
    assert "a Jail could have made" in user.refusal("accounts", "import", status=1)
    assert victim.exists()


def test_nix_slop_devs_project_state_is_kept(user):
    project = user.state / "claude/projects/app"
    for name in (".claude.json", "exchange/note", "projects/p/session", "acme/.claude.json"):
        user.write(project / name, json.dumps({"mark": name}))

    listing = 'cd "$CLAUDE_CONFIG_DIR"; grep -rl mark . | sort'
    found = user.sh(listing, *as_claude()).stdout.split()
    assert found == ["./.claude.json", "./exchange/note", "./projects/p/session"]
    user.add_login("acme")
    assert user.sh(listing, *ACME).stdout == "./.claude.json\n"

    (project / "linked").symlink_to(user.home)
    user.add_login("linked")
    user.refusal("run", *as_claude("linked"), "true")
