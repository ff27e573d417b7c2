"""No refresh is lost to a locked vault, across a reboot too. For faults of the disks, see
test_faults.py."""

import pytest

from harness.providers import login
from harness.user import LOGIN, as_claude, files_holding, finish, wait_until

ACME = as_claude("acme")
OLD, NEW = login("made-up-old"), login("made-up-new")
REFRESH = f"echo -n '{NEW}' > {LOGIN}.new && mv {LOGIN}.new {LOGIN}"
PASSPHRASE = "a made-up passphrase"


@pytest.fixture(autouse=True)
def vault(user):
    user.add_login("acme", OLD)
    user.run("vault", "rekey", "--to", "passphrase", input=PASSPHRASE)


def unlock(user):
    user.run("vault", "unlock", input=PASSPHRASE)


def pending(user):
    return user.json("vault", "status")[0]["pending"]


def states(user):
    return [row["state"] for row in user.json("accounts", "restore", "acme", "--list")]


def while_locked(user, script):
    launch = user.hold(*ACME, then=script)
    user.run("vault", "lock")
    finish(launch)


@pytest.mark.parametrize("cause", ["lock", "new broker"])
def test_refresh_while_the_vault_is_locked_outlasts_a_reboot(user, cause):
    launch = user.hold(*ACME, then=REFRESH)
    user.run("vault", "lock") if cause == "lock" else user.kill_broker()
    finish(launch)
    user.reboot()
    assert files_holding("made-up-new", user.home) == []
    assert "slop vault unlock" in user.refusal("run", *ACME, "true")

    unlock(user)
    result = user.sh(f"cat {LOGIN}", *ACME)
    assert (result.stdout, result.stderr) == (NEW, "") and pending(user) == []


def test_refresh_is_on_the_disk_before_the_launch_ends_and_a_crash_is_told_once(user):
    shell = user.shell(*ACME)
    user.run("vault", "lock")
    shell(REFRESH)
    wait_until(lambda: list(user.state.glob("slop/pending/*@good")))
    user.reboot()
    unlock(user)
    result = user.sh(f"cat {LOGIN}", *ACME)
    assert result.stdout == NEW and "a last refresh may be missing" in result.stderr
    assert user.sh("true", *ACME).stderr == ""


def test_status_and_doctor_show_what_waits_for_the_key_and_an_idle_launch_leaves_nothing(user):
    def diagnosis():
        (row,) = (row for row in user.json("doctor", status=None) if row["check"] == "logins")
        return row["status"], "acme@claude" in row["detail"]

    while_locked(user, "true")
    assert pending(user) == [] and diagnosis() == ("ok", False)
    unlock(user)
    while_locked(user, REFRESH)
    assert pending(user) == ["acme@claude"] and diagnosis() == ("advice", True)
    assert "pending: acme@claude" in user.run("vault", "status").stdout
    assert files_holding("made-up-new", "/dev/shm") == []
    unlock(user)
    assert diagnosis() == ("ok", False) and states(user) == ["good", "good"]


@pytest.mark.parametrize(
    "after, state", [(f"echo -n '{{\"cl' > {LOGIN}", "malformed"), (f"rm {LOGIN}", "logout")]
)
def test_what_follows_a_refresh_while_locked_does_not_take_its_place(user, after, state):
    shell = user.shell(*ACME)
    user.run("vault", "lock")
    shell(REFRESH)
    wait_until(lambda: pending(user))
    shell(after)
    finish(shell.process)
    user.reboot()
    unlock(user)
    assert states(user) == [state, "good", "good"]
    assert user.login_of("acme") == (NEW if state == "malformed" else "none")


def test_damaged_refresh_refuses_the_launch_and_is_not_passed_over(user):
    while_locked(user, REFRESH)
    (record,) = user.state.glob("slop/pending/*@good")
    record.write_bytes(record.read_bytes()[:-1])
    unlock(user)
    assert f"remove {record}" in user.refusal("run", *ACME, "true")
    user.refusal("vault", "rekey", "--to", "file", status=1)
    record.unlink()
    assert user.login_of("acme") == OLD


def test_refresh_does_not_open_for_another_account_and_goes_with_its_own(user):
    user.add_login("other")
    while_locked(user, REFRESH)
    (record,) = user.state.glob("slop/pending/*@good")
    user.write(record.with_name(record.name.replace("acme", "other")), record.read_bytes())
    user.run("accounts", "remove", "acme", "--yes")
    assert not record.exists()
    unlock(user)
    assert "is damaged" in user.refusal("run", *as_claude("other"), "true")


@pytest.mark.parametrize("refreshes", [True, False])
def test_running_launch_that_loses_both_the_key_and_the_runtime_directory_loses_no_login(
    user, refreshes
):
    shell = user.shell(*ACME)
    user.wipe_runtime()
    wait_until(lambda: shell(f"touch {LOGIN}.probe && echo yes") == "yes\n")
    if refreshes:
        shell(REFRESH)
    finish(shell.process)
    if refreshes:
        user.reboot()
    unlock(user)
    assert user.login_of("acme") == (NEW if refreshes else OLD)
