"""OAuth logins: live in one shared directory, and encrypted in the vault."""

import os
import signal

import pytest

from harness import processes
from harness.files import below
from harness.user import LOGIN, as_claude, files_holding, finish, wait_until

ACME = as_claude("acme")


def replace_login(text):
    return f"echo -n {text} > {LOGIN}.new && mv {LOGIN}.new {LOGIN}"


def live_files(user):
    return sorted(below(user.path("runtime"), ".credentials.json"))


@pytest.fixture(autouse=True)
def acme(user):
    user.add_login("acme", "made-up-old")


def test_launches_in_any_project_share_one_live_file_until_the_last_ends(user):
    reader = user.hold(*ACME, then=f"cat {LOGIN}", cwd=user.new_project("other"))
    user.sh(replace_login("made-up-new"), *ACME)
    assert files_holding("made-up-new", user.home, "/dev/shm") == live_files(user) != []

    assert finish(reader) == "made-up-new"
    assert files_holding("made-up", user.home, "/dev/shm") == []
    user.run("broker", "stop")
    assert user.login_of("acme") == "made-up-new"


def test_change_is_saved_while_the_launch_still_runs(user):
    user.hold(*ACME, first=replace_login("made-up-new"))
    wait_until(lambda: user.query("SELECT count(*) FROM records") == [(2,)])


def test_deleting_the_file_is_a_logout(user):
    user.sh(f"rm {LOGIN}", *ACME)
    assert user.login_of("acme") == "none"


@pytest.mark.parametrize(
    "damage",
    [
        f": > {LOGIN}",
        f"ln -sf ~/secret {LOGIN}",
        f"rm {LOGIN}; mkfifo {LOGIN}",
        f"rm {LOGIN}; mkdir -p {LOGIN}/a/b; chmod 0 {LOGIN}/a /run/slop/login",
        f"truncate -s 2M {LOGIN}",
    ],
)
def test_file_that_is_no_login_does_not_replace_the_last_good_one(user, damage):
    user.write("secret", "made-up-secret")
    assert "the last good claude login of Account acme is kept" in user.sh(damage, *ACME).stderr
    assert user.login_of("acme") == "made-up-old"
    assert list((user.path("runtime") / "logins").iterdir()) == []
    assert (user.home / "secret").exists()


def test_new_broker_keeps_the_live_file_of_a_running_launch(user):
    launch = user.hold(*ACME, then=f"cat {LOGIN}; {replace_login('made-up-new')}")
    user.kill_broker()
    assert user.login_of("acme") == "made-up-old"
    assert user.broker()["leases"] == 1

    wait_until(lambda: user.json("broker", "status", status=None))
    user.kill_broker()
    assert finish(launch) == "made-up-old"
    assert live_files(user) == []
    assert user.login_of("acme") == "made-up-new"


def test_login_left_live_by_a_crash_is_saved_by_the_next_broker(user):
    launch = user.hold(*ACME, then=replace_login("made-up-new"))
    members = processes.family(launch.pid)[1:]
    launch.send_signal(signal.SIGSTOP)
    user.kill_broker()
    launch.stdin.close()
    wait_until(lambda: not any(map(processes.is_alive, members)))
    launch.kill()
    launch.wait()

    elsewhere = {"XDG_RUNTIME_DIR": "/dev/shm"}
    user.run("accounts", "list", env=elsewhere)
    assert files_holding("made-up", "/dev/shm") == []
    assert user.login_of("acme") == "made-up-new"


def test_wiped_runtime_directory_is_no_logout(user):
    launch = user.hold(*ACME)
    broker = user.broker()["pid"]
    os.system(f"rm -r {user.path('runtime')}")
    wait_until(lambda: not processes.is_alive(broker))
    finish(launch)
    assert user.login_of("acme") == "made-up-old"


def test_runtime_directory_on_a_disk_holds_no_login(user):
    user.run("broker", "stop")
    (user.home / "run").mkdir(mode=0o700)
    user.hold(*ACME, env={"XDG_RUNTIME_DIR": str(user.home / "run")})
    assert files_holding("made-up", user.home) == [] != files_holding("made-up", "/dev/shm")


def test_login_that_lands_in_the_state_directory_is_reported(user):
    result = user.sh('touch "$CLAUDE_CONFIG_DIR/.credentials.json"', *ACME)
    assert "neither encrypted nor shared" in result.stderr


def test_record_moved_to_another_account_does_not_open(user):
    user.add_login("thief")
    user.query("UPDATE records SET account = 'thief'")
    assert "belongs to another Account" in user.refusal("run", *as_claude("thief"), "true")
    user.query("UPDATE records SET account = 'acme'")
    assert user.login_of("acme") == "made-up-old"


def test_vault_key_is_private_and_never_replaced(user):
    key = user.path("vaultKey")
    assert key.stat().st_mode & 0o777 == 0o600 and user.state not in key.parents

    good = key.read_bytes()
    key.unlink()
    assert "Restore it" in user.refusal("run", *ACME, "true")
    user.run("accounts", "add", "ci", "--type", "apikey", "--key-stdin", input="made-up", status=1)
    assert not key.exists() and len(user.json("accounts", "list")) == 1

    user.write(key, bytes(32), 0o600)
    assert "is not the key" in user.refusal("run", *ACME, "true")
    user.write(key, good, 0o644)
    assert "mode 600" in user.refusal("run", *ACME, "true")
    key.chmod(0o600)
    assert user.login_of("acme") == "made-up-old"


def test_login_that_cannot_be_saved_stays_live_until_it_can(user):
    key = user.path("vaultKey")
    launch = user.hold(*ACME, then=replace_login("made-up-new"))
    key.rename(user.home / "aside")
    assert "is not in the vault, and stays in" in launch.communicate()[1]

    (user.home / "aside").rename(key)
    assert user.login_of("acme") == "made-up-new"
    assert live_files(user) == []
