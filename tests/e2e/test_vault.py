"""Where the vault's key comes from: a real gnome-keyring, a passphrase, or a file."""

import os
import shutil
import signal
import subprocess

import pytest

from harness import processes
from harness.providers import login
from harness.terminal import Pty
from harness.user import LOGIN, as_claude, files_holding, finish, wait_until

OLD, NEW = login("made-up-old"), login("made-up-new")
PASSPHRASE = "a made-up passphrase"
BUS = """<busconfig><type>session</type><listen>unix:path={}</listen><policy context="default">
<allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>"""


def status(user):
    return user.json("vault", "status")[0]


def rekey(user, source):
    user.run("vault", "rekey", "--to", source, input=PASSPHRASE + "\n")


@pytest.fixture
def bus(user):
    """A session bus on which nothing can be started."""
    config = user.write("bus.conf", BUS.format(user.home / "bus"))
    command = ["dbus-daemon", "--nofork", f"--config-file={config}"]
    daemon = subprocess.Popen(command, stderr=subprocess.DEVNULL)
    wait_until((user.home / "bus").exists)
    user.env["DBUS_SESSION_BUS_ADDRESS"] = f"unix:path={user.home}/bus"
    yield
    daemon.terminate()
    daemon.wait()


def call(user, method, *arguments):
    command = ["dbus-send", "--session", "--print-reply", "--dest=org.freedesktop.secrets"]
    command += ["/org/freedesktop/secrets", f"org.freedesktop.Secret.Service.{method}", *arguments]
    return subprocess.run(command, env=user.env, capture_output=True, text=True).stdout


@pytest.fixture
def keyring(user, bus):
    command = ["gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    daemon = subprocess.Popen(command, env=user.env, stdin=subprocess.PIPE, **quiet)
    daemon.stdin.write(b"made-up")
    daemon.stdin.close()
    wait_until(lambda: "collection/login" in call(user, "ReadAlias", "string:default"))
    yield daemon
    daemon.kill()
    daemon.wait()


def items(user):
    command = ["secret-tool", "search", "--all", "application", "slop"]
    return subprocess.run(command, env=user.env, capture_output=True).stdout.count(b"label =")


def lock_keyring(user):
    call(user, "Lock", "array:objpath:/org/freedesktop/secrets/collection/login")


def diagnosis(user):
    (row,) = (row for row in user.json("doctor") if row["check"] == "keyring")
    return row["advice"]


def test_doctor_tells_a_working_keyring_from_a_locked_a_stuck_and_a_missing_one(user, keyring):
    assert diagnosis(user) is None and items(user) == 0
    lock_keyring(user)
    assert "it is locked" in diagnosis(user)
    keyring.send_signal(signal.SIGSTOP)
    assert "does not answer" in diagnosis(user)
    del user.env["DBUS_SESSION_BUS_ADDRESS"]
    assert "rekey --to passphrase" in diagnosis(user)


def test_key_goes_to_the_keyring_where_one_answers(user, keyring):
    user.add_login("acme")
    racers = [user.start("run", *as_claude("acme"), "true") for _ in range(6)]
    for racer in racers:
        finish(racer)
    user.add_login("acme", OLD)
    assert status(user)["source"] == "keyring" and items(user) == 1
    assert not user.path("vaultKey").exists()
    user.run("broker", "stop")
    assert status(user)["locked"] and user.login_of("acme") == OLD


def test_key_goes_to_a_file_where_the_bus_has_no_keyring(user, bus):
    assert status(user)["source"] == "none"
    user.add_login("acme", OLD)
    assert (status(user)["source"], status(user)["locked"]) == ("file", False)
    assert "no Secret Service" in user.refusal("vault", "rekey", "--to", "keyring", status=1)
    assert user.login_of("acme") == OLD


def test_locked_missing_or_emptied_keyring_is_an_error_and_no_new_key_is_made(user, keyring):
    user.add_login("acme", OLD)
    before = status(user)
    user.run("vault", "lock")
    launch = ["run", *as_claude("acme"), "true"]
    assert "no Secret Service" in user.refusal(*launch, env={"DBUS_SESSION_BUS_ADDRESS": ""})

    attributes = ["application", "slop", "key", before["keyId"]]
    backup = subprocess.check_output(["secret-tool", "lookup", *attributes], env=user.env)
    subprocess.run(["secret-tool", "clear", *attributes], env=user.env, check=True)
    assert "is not in it" in user.refusal(*launch)
    user.refusal("vault", "rekey", "--to", "file", status=1)
    store = ["secret-tool", "store", "--label=slop", *attributes]
    subprocess.run(store, env=user.env, input=backup, check=True)
    assert user.login_of("acme") == OLD and status(user) == before

    user.run("vault", "lock")
    lock_keyring(user)
    assert "it is locked" in user.refusal(*launch)
    assert not user.path("vaultKey").exists()


def test_locked_keyring_is_not_silently_passed_over_for_a_file(user, keyring):
    lock_keyring(user)
    user.add_login("acme")
    assert "rekey --to" in user.refusal("run", *as_claude("acme"), "true")
    rekey(user, "file")
    user.run("run", *as_claude("acme"), "true")


def test_hanging_keyring_gives_an_error_and_stalls_no_other_launch(user, keyring):
    user.add_login("acme", OLD)
    user.run("accounts", "add", "ci", "--type", "apikey", "--key-command", "echo made-up")
    user.run("vault", "lock")
    keyring.send_signal(signal.SIGSTOP)

    stuck = user.start("run", *as_claude("acme"), "true")
    (helper,) = wait_until(lambda: processes.named(stuck.pid, "slop-keyring"))
    wait_until(lambda: processes.is_confined(helper))
    stuck.send_signal(signal.SIGSTOP)
    user.run("run", *as_claude("ci"), "true")
    stuck.send_signal(signal.SIGCONT)
    assert "does not answer" in stuck.communicate()[1] and stuck.returncode == 125


def test_broker_that_comes_back_gets_its_key_from_the_keyring(user, keyring):
    user.add_login("acme", OLD)
    launch = user.hold(*as_claude("acme"), then=f"echo -n '{NEW}' > {LOGIN}")
    user.kill_broker()
    assert launch.communicate() == ("", "")
    assert files_holding("made-up-new", "/dev/shm") == [] and user.login_of("acme") == NEW


def test_rekey_moves_between_all_sources_with_every_generation(user, keyring):
    key = user.add_key("ci")
    user.add_login("acme", OLD)
    user.add_login("acme", NEW)
    seen = {status(user)["keyId"]}

    for source in ("file", "file", "passphrase", "keyring", "keyring", "passphrase", "file"):
        rekey(user, source)
        user.kill_broker()
        user.run("vault", "unlock", input=PASSPHRASE + "\r\n")
        assert status(user)["source"] == source and status(user)["keyId"] not in seen
        seen.add(status(user)["keyId"])
        assert user.path("vaultKey").exists() == (source == "file")
        assert items(user) == (source == "keyring")
        assert user.sh("echo $ANTHROPIC_API_KEY", *as_claude("ci")).stdout == key + "\n"
    user.run("accounts", "restore", "acme")
    assert user.login_of("acme") == OLD


def test_rekey_that_fails_half_way_changes_nothing(user):
    user.add_login("bad", OLD)
    user.add_login("acme", NEW)
    user.query("UPDATE records SET record = x'00' WHERE account = 'bad'")
    before = status(user)
    for source in ("file", "passphrase"):
        user.refusal("vault", "rekey", "--to", source, input=PASSPHRASE, status=1)
    assert status(user) == before and user.login_of("acme") == NEW


def test_rekey_cut_short_after_its_commit_is_finished(user):
    user.add_login("acme", OLD)
    path = user.path("vaultKey")
    old = path.read_bytes()
    rekey(user, "file")
    os.rename(path, f"{path}.{status(user)['keyId']}")
    user.write(path, old, 0o600)
    assert user.login_of("acme") == OLD


def test_rekey_leaves_another_registrys_key_file_alone(user):
    user.add_login("acme", OLD)
    other = {"XDG_STATE_HOME": str(user.home / "other")}
    for source in ("file", "file", "passphrase"):
        user.run("vault", "rekey", "--to", source, input=PASSPHRASE, env=other)
    user.run("broker", "stop", env=other)
    assert user.login_of("acme") == OLD
    assert len(list(user.path("vaultKey").parent.iterdir())) == 1


def test_passphrase_is_asked_for_on_a_terminal_and_refused_elsewhere(user):
    user.add_login("acme", OLD)
    pty = Pty(user, "vault", "rekey", "--to", "passphrase")
    for question in (b"New passphrase", b"again"):
        pty.expect(question)
        pty.send(PASSPHRASE.encode() + b"\n")
    assert pty.finish() == 0 and b"made-up" not in pty.output

    user.run("vault", "lock")
    assert "slop vault unlock" in user.refusal("run", *as_claude("acme"), "true")
    assert "not the vault's passphrase" in user.refusal("vault", "unlock", input="wrong", status=1)
    pty = Pty(user, "run", *as_claude("acme"), "true")
    pty.expect(b"passphrase")
    pty.send(PASSPHRASE.encode() + b"\n")
    assert pty.finish() == 0 and user.login_of("acme") == OLD
    assert not files_holding(PASSPHRASE, user.home, "/dev/shm")


def test_backup_of_the_registry_and_the_key_file_restores(user):
    user.add_login("acme", OLD)
    places = [user.path("registry"), user.path("vaultKey")]
    user.run("broker", "stop")
    saved = [path.read_bytes() for path in places]
    shutil.rmtree(user.home / ".local")
    for path, content in zip(places, saved, strict=True):
        user.write(path, content, 0o600)
    assert user.login_of("acme") == OLD
