"""A full disk, a read-only home, a damaged registry, a runtime directory that vanishes."""

import errno
import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import processes
from harness.files import below
from harness.network import ONE
from harness.providers import login
from harness.user import LOGIN, User, as_agent, as_claude, files_holding, finish, wait_until

ACME = as_claude("acme")
OLD, NEW = login("made-up-old"), login("made-up-new")
REFRESH = f"echo -n '{NEW}' > {LOGIN}.new && mv {LOGIN}.new {LOGIN}"
NO_SPACE = "No space left on device. Free some space there."


def shell(*command):
    subprocess.run(command, check=True)


@pytest.fixture
def disk():
    """disk() mounts a small filesystem for the length of the test."""
    mounted = []

    def mount():
        mounted.append(Path(tempfile.mkdtemp()))
        shell("mount", "-t", "tmpfs", "-o", "size=4m,nr_inodes=400,mode=700", "disk", mounted[-1])
        return mounted[-1]

    yield mount
    for path in filter(os.path.ismount, mounted):
        shell("umount", "-l", path)


@pytest.fixture
def user(request):
    """With a login, and a runtime directory; for root, each on a disk of its own."""
    if os.getuid() == 0:
        disk = request.getfixturevalue("disk")
        home, runtime = disk(), disk()
    else:
        home, runtime = tempfile.mkdtemp(), Path(tempfile.mkdtemp(dir="/dev/shm"))
    user = User(home)
    user.runtime = runtime
    user.env["XDG_RUNTIME_DIR"] = str(runtime)
    user.add_login("acme", OLD)
    yield user
    user.leave()
    shutil.rmtree(f"{runtime}.moved", ignore_errors=True)  # other tests search /dev/shm for logins


@contextmanager
def full(folder, of):
    """No room is left for "bytes", or for "files"."""
    (fillers := folder / "fillers").mkdir()
    with pytest.raises(OSError) as failure:
        for number in itertools.count():
            (fillers / str(number)).write_bytes(bytes(1 << 20 if of == "bytes" else 0))
    assert failure.value.errno == errno.ENOSPC
    try:
        yield
    finally:
        shutil.rmtree(fillers)


@contextmanager
def read_only(folder):
    """By a mount for root, whom no mode stops; by modes for others. Gives what slop should say."""
    if os.getuid() == 0:
        shell("mount", "--bind", "-o", "ro", folder, folder)
        undo, words = ["umount", "-l"], "Read-only file system. Mount it writable."
    else:
        shell("chmod", "-R", "a-w", folder)
        undo, words = ["chmod", "-R", "u+w"], "Permission denied. Check its owner and mode"
    try:
        yield words
    finally:
        shell(*undo, folder)


def is_sealed(user):
    return user.query("SELECT count(*) FROM records") == [(2,)]


def assert_in_the_vault_alone(user, text):
    user.run("accounts", "list")
    user.run("broker", "stop")
    assert files_holding("made-up-", user.runtime) == []
    assert user.login_of("acme") == text


@pytest.mark.root_only
@pytest.mark.parametrize("of", ["bytes", "files"])
def test_full_disk_lets_a_known_project_launch_with_its_masks_and_refuses_changes(user, of):
    other = user.new_project("other")
    user.write(user.project / ".env", "made-up-secret")
    with full(user.home, of):
        result = user.sh(f"cat .env; cat {LOGIN}", *ACME)
        assert result.stdout == OLD and "masks: No space left on device" in result.stderr
        assert user.refusal("run", "true", cwd=other).endswith(f"registry.db: {NO_SPACE}")
        for change in ("accounts add x --type oauth", "vault rekey", "hosts add one.test"):
            assert user.refusal(*change.split(), status=1).endswith(NO_SPACE)

    assert [row["name"] for row in user.json("accounts", "list")] == ["acme"]
    assert os.listdir(user.path("vaultKey").parent) == ["vault.key"]
    user.run("run", "true", cwd=other)
    assert_in_the_vault_alone(user, OLD)


@pytest.mark.root_only
@pytest.mark.parametrize("of", ["bytes", "files"])
def test_first_launch_on_a_full_disk_is_refused_and_spoils_nothing(user, of):
    env = {"XDG_STATE_HOME": str(user.home / "new")}
    with full(user.home, of):
        assert "No space left on device. Free some space" in user.refusal("run", "true", env=env)
    user.run("run", "true", env=env)
    user.run("broker", "stop", env=env)


@pytest.mark.root_only
@pytest.mark.parametrize("of", ["bytes", "files"])
def test_refresh_on_a_full_disk_is_sealed_unasked_once_there_is_room(user, of):
    launch = user.hold(*ACME, then=REFRESH)
    with full(user.home, of):
        errors = launch.communicate()[1]
        assert "is not sealed, and stays in" in errors and NO_SPACE in errors
        assert launch.returncode == 0 and not is_sealed(user)
    wait_until(lambda: is_sealed(user))
    assert_in_the_vault_alone(user, NEW)


@pytest.mark.root_only
def test_refresh_on_a_full_disk_outlasts_the_broker(user):
    launch = user.hold(*ACME, then=REFRESH)
    with full(user.home, "files"):
        user.kill_broker()
        assert "is not sealed, and stays in" in launch.communicate()[1]
        user.kill_broker()
        assert user.login_of("acme") == NEW
    wait_until(lambda: is_sealed(user))
    assert_in_the_vault_alone(user, NEW)


@pytest.mark.root_only
@pytest.mark.parametrize("of", ["bytes", "files"])
def test_full_runtime_directory_refuses_a_login_and_does_not_lose_it(user, of):
    with full(user.runtime, of):
        assert user.refusal("run", *ACME, "true").endswith(NO_SPACE)
    assert_in_the_vault_alone(user, OLD)


@pytest.mark.root_only
def test_refresh_that_a_full_runtime_directory_cuts_short_keeps_the_last_login(user):
    launch = user.hold(*ACME, then=f"printf '{{%9000s}}' '' > {LOGIN}")
    with full(user.runtime, "bytes"):
        assert "the last good claude login of Account acme is kept" in launch.communicate()[1]
    assert_in_the_vault_alone(user, OLD)


def test_read_only_home_refuses_a_broker_and_names_a_way_out(user):
    user.run("broker", "stop")
    with read_only(user.home):
        assert "Make it writable, or set XDG_STATE_HOME" in user.refusal("run", *ACME, "true")
        env = {"XDG_STATE_HOME": tempfile.mkdtemp()}
        assert user.sh("echo ran", env=env).stdout == "ran\n"
        user.run("broker", "stop", env=env)
    assert_in_the_vault_alone(user, OLD)


def test_home_that_turns_read_only_refuses_changes_and_loses_no_refresh(user):
    with read_only(user.home) as words:
        assert words in user.refusal("run", *as_agent("codex", "acme"), "true")
        assert words in user.refusal("accounts", "add", "x", "--type", "oauth", status=1)
        errors = user.sh(REFRESH, *ACME).stderr
        assert "is not sealed, and stays in" in errors and f"registry.db: {words}" in errors
    wait_until(lambda: is_sealed(user))
    assert_in_the_vault_alone(user, NEW)


@pytest.mark.user_only
def test_registry_that_was_read_only_at_the_brokers_start_says_what_to_do(user):
    user.run("broker", "stop")
    add = ["accounts", "add", "x", "--type", "oauth"]
    with read_only(user.state / "slop/registry.db") as words:
        assert words in user.refusal(*add, status=1)
    assert "slop broker stop" in user.refusal(*add, status=1)
    user.run("broker", "stop")
    user.run(*add)


@pytest.mark.parametrize("broker", ["lives", "dies"])
@pytest.mark.parametrize("remedy", ["backup", "anew"])
def test_refresh_outlasts_a_registry_that_is_damaged_during_the_launch(user, broker, remedy):
    launch = user.hold(*ACME, then=REFRESH)
    registry = user.state / "slop/registry.db"
    backup = user.write("backup", registry.read_bytes())
    registry.write_bytes(garbage := b"not a database" * 4000)
    if broker == "dies":
        user.kill_broker()

    errors = launch.communicate()[1]
    assert "and stays in" in errors and "is damaged" in errors and "from a backup" in errors
    assert launch.returncode == 0 and registry.read_bytes() == garbage
    assert "is damaged" in user.refusal("run", *ACME, "true")

    if remedy == "backup":
        backup.rename(registry)
    else:
        registry.rename(user.home / "damaged")
        user.add_login("acme")
    assert user.login_of("acme") == NEW
    assert_in_the_vault_alone(user, NEW)


def vanish(user, how):
    if how == "emptied":
        os.kill(broker := user.broker()["pid"], signal.SIGSTOP)  # or it would help, and be replaced
        shutil.rmtree(user.runtime / "slop")
        os.kill(broker, signal.SIGCONT)
    elif os.getuid() == 0:
        shell("umount", "-l", user.runtime)
        user.runtime.rmdir()
    else:
        user.runtime.rename(f"{user.runtime}.moved")


@pytest.mark.parametrize("how", ["emptied", "taken away"])
def test_runtime_directory_that_vanishes_between_launches_is_replaced(user, how):
    broker = user.broker()["pid"]
    user.sh(REFRESH, *ACME)
    vanish(user, how)
    assert user.login_of("acme") == NEW
    wait_until(lambda: not processes.is_alive(broker))


@pytest.mark.parametrize("how", ["emptied", "taken away"])
def test_runtime_directory_that_vanishes_during_a_launch_is_reported(user, listen, how):
    listen(ONE)
    launch = user.hold(*ACME, "-a", "one.test", first=REFRESH, then="curl -s one.test")
    wait_until(lambda: is_sealed(user))
    vanish(user, how)
    assert user.login_of("acme") == NEW

    output, errors = launch.communicate()
    assert (launch.returncode, output) == (0, ONE)
    assert "the runtime directory vanished" in errors and "enable-linger" in errors
    assert user.login_of("acme") == NEW


def test_broker_that_leaves_in_the_middle_of_a_wipe_records_no_logout(user):
    launch = user.hold(*ACME)
    broker = user.broker()
    (live,) = below(user.runtime, ".credentials.json")
    live.unlink()
    Path(broker["runtime"], "broker.sock").unlink()
    wait_until(lambda: not processes.is_alive(broker["pid"]))
    wait_until(lambda: user.json("broker", "status", status=None))
    shutil.rmtree(live.parent.parent)

    finish(launch)
    assert user.login_of("acme") == OLD
