"""A full disk, a read-only home, a damaged registry, a runtime directory that vanishes."""

import errno
import itertools
import os
import re
import resource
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
from harness.user import LOGIN, User, as_agent, as_claude, files_holding, finish, wait_until, works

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
        shell("mount", "-t", "tmpfs", "-o", "size=16m,nr_inodes=4000,mode=700", "disk", mounted[-1])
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


def is_in_vault(user):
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
    user.sh("true", *ACME)
    with full(user.home, of):
        result = user.sh(f"cat .env; cat {LOGIN}", *ACME)
        assert result.stdout == OLD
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
def test_refresh_on_a_full_disk_is_saved_unasked_once_there_is_room(user, of):
    launch = user.hold(*ACME, then=REFRESH)
    with full(user.home, of):
        errors = launch.communicate()[1]
        assert "is not in the vault, and stays in" in errors and NO_SPACE in errors
        assert launch.returncode == 0 and not is_in_vault(user)
    wait_until(lambda: is_in_vault(user))
    assert_in_the_vault_alone(user, NEW)


@pytest.mark.root_only
@pytest.mark.parametrize("of", ["bytes", "files"])
def test_refresh_on_a_full_disk_outlasts_a_reboot_and_the_old_login_is_not_served(user, of):
    launch = user.hold(*ACME, then=REFRESH)
    with full(user.home, of):
        finish(launch)
        user.reboot()
    with full(user.home, of):  # the launch has freed a file as it ended
        assert user.refusal("run", *ACME, "true").endswith(NO_SPACE)
        assert user.json("vault", "status")[0]["pending"] == ["acme@claude"]
    assert user.login_of("acme") == NEW


def test_refresh_that_no_disk_takes_shows_as_unsaved_and_is_missed_aloud_after_a_reboot(user):
    launch = user.hold(*ACME, then=REFRESH)
    resource.prlimit(user.broker()["pid"], resource.RLIMIT_FSIZE, (1, 1))
    errors = launch.communicate()[1]
    (status,) = user.json("vault", "status")
    (row,) = (row for row in user.json("doctor", status=None) if row["check"] == "logins")
    user.reboot()
    assert "a last refresh may be missing" in user.sh("true", *ACME).stderr
    assert "a reboot would lose it" in errors and status["unsaved"] == ["acme@claude"]
    assert "only in memory: acme@claude" in row["detail"]


@pytest.mark.root_only
def test_init_and_trust_on_a_full_disk_leave_no_part_of_a_file(user):
    other = user.new_project("other")
    user.trust("agent: claude")
    user.write(user.project / "slop.yaml", "agent: codex")
    with full(user.home, "bytes"):
        assert user.refusal("init", cwd=other, status=1).endswith(NO_SPACE)
        user.refusal("trust", status=1)
    user.run("init", cwd=other)
    assert all(path.stat().st_size > 0 for path in other.glob("slop-env/*.md"))
    assert [path.name for path in other.glob("slop-env/.*")] == []
    user.write(user.project / "slop.yaml", "agent: claude")
    user.sh("true")


@pytest.mark.root_only
def test_refresh_on_a_full_disk_outlasts_the_broker(user):
    launch = user.hold(*ACME, then=REFRESH)
    with full(user.home, "files"):
        user.kill_broker()
        assert "is not in the vault, and stays in" in launch.communicate()[1]
        user.kill_broker()
        assert user.login_of("acme") == NEW
    wait_until(lambda: is_in_vault(user))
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
    launch = user.hold(*ACME, then=REFRESH)
    with read_only(user.home) as words:
        assert words in user.refusal("run", *as_agent("codex", "acme"), "true")
        assert words in user.refusal("accounts", "add", "x", "--type", "oauth", status=1)
        errors = launch.communicate()[1]
        assert "is not in the vault, and stays in" in errors and f"registry.db: {words}" in errors
    wait_until(lambda: is_in_vault(user))
    assert_in_the_vault_alone(user, NEW)


def test_login_as_somebody_else_is_noticed_while_the_home_is_read_only(user):
    kim, lee = (login("made-up", accountUuid=x, organizationUuid="1") for x in ("kim", "lee"))
    launch = user.hold(*ACME, first=f"echo '{kim}' >{LOGIN}", then=f"echo '{lee}' >{LOGIN}")
    wait_until(lambda: is_in_vault(user))
    with read_only(user.home):
        launch.communicate()
        assert "has changed" in user.refusal("run", *ACME, "true")
    assert "has changed" in user.refusal("run", *ACME, "true")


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
def test_refresh_after_the_runtime_directory_has_vanished_outlasts_a_reboot(user, how):
    shell = user.shell(*ACME)
    vanish(user, how)
    wait_until(lambda: shell(f"cat {LOGIN}") == OLD)
    shell(REFRESH)
    finish(shell.process)
    user.reboot()
    result = user.sh(f"cat {LOGIN}", *ACME)
    assert (result.stdout, result.stderr) == (NEW, "")


@pytest.mark.parametrize("how", ["emptied", "taken away"])
def test_launches_from_before_and_after_the_runtime_directory_vanished_share_a_login(
    user, listen, how
):
    listen(ONE)
    before = [user.shell(*ACME, "-a", "one.test") for _ in range(2)]
    vanish(user, how)
    after = user.shell(*ACME)
    after(f"touch {LOGIN}.mark")
    for shell in before:
        wait_until(lambda shell=shell: shell(f"cat {LOGIN}.mark {LOGIN} 2>&1") == OLD)
    before[0](REFRESH)
    assert before[1](f"cat {LOGIN}") == after(f"cat {LOGIN}") == NEW
    assert before[0]("curl -s one.test") == ONE and len(user.json("ps")) == 3
    for shell in (after, *before):
        finish(shell.process)
    assert user.login_of("acme") == NEW


@pytest.mark.parametrize("config", ["nesting: true", "profile: immutable"])
def test_running_launch_outlasts_removals_that_race_with_its_recovery(user, config):
    user.configure(config)
    shell = user.shell(*ACME)
    for number in range(8):
        fresh = login(f"made-up-{number}")
        shell(REFRESH.replace(NEW, fresh))
        wait_until(
            lambda number=number: (
                user.query("SELECT max(generation) FROM records") >= [(number + 2,)]
            )
        )
        subprocess.run(["rm", "-rf", user.runtime / "slop"], capture_output=True)
        wait_until(lambda fresh=fresh: shell(f"cat {LOGIN}") == fresh)
    finish(shell.process)
    assert user.login_of("acme") == fresh


@pytest.mark.root_only
@pytest.mark.parametrize("call, times", [("umount2", 1), ("move_mount", 12)])
def test_running_launch_outlasts_removals_in_the_middle_of_its_recovery(user, call, times):
    """strace stops it after that call, for another removal. Twelve outnumber its tries."""
    shell = user.shell(*ACME)
    launcher = shell.process.pid
    log = user.home / "calls"
    stop = ["-e", f"trace={call}", "-e", f"inject={call}:signal=STOP", "-o", log]
    tracer = subprocess.Popen(["strace", "-q", "-f", "-b", "execve", *stop, "-p", str(launcher)])
    wait_until(lambda: processes.status(launcher, "TracerPid") != "0")

    vanish(user, "emptied")
    for count in range(times):
        stopped = wait_until(
            lambda count=count: re.findall(r"(\d+) +--- stopped by", log.read_text())[count:]
        )
        vanish(user, "emptied")
        assert not works(shell, REFRESH)  # or it would be lost unsaid
        if count == times - 1:
            tracer.terminate()
            tracer.wait()
        os.kill(int(stopped[0]), signal.SIGCONT)

    wait_until(lambda: shell(f"cat {LOGIN}") == OLD)
    shell(REFRESH)
    finish(shell.process)
    assert user.login_of("acme") == NEW


def test_agents_lock_holds_for_other_jails_after_the_runtime_directory_has_vanished(user):
    user.add_key("ci")
    lock = "$PI_CODING_AGENT_DIR/mcp-auth-refresh-1.lock"
    one = user.shell(*as_agent("pi", "ci"))
    two = user.shell(*as_agent("pi", "ci"), cwd=user.new_project("two"))
    assert works(one, f"mkdir {lock} && rmdir {lock}")
    vanish(user, "emptied")
    wait_until(lambda: works(one, "touch /run/slop/mcp/x") and works(two, "ls /run/slop/mcp/x"))
    assert works(one, f"mkdir {lock}")
    assert "File exists" in two(f"mkdir {lock} 2>&1")


def test_refresh_as_the_launcher_dies_is_kept_after_the_runtime_directory_has_vanished(user):
    user.write(user.project / "refresh", REFRESH)
    shell = user.shell(*ACME)
    vanish(user, "emptied")
    wait_until(lambda: shell(f"cat {LOGIN}") == OLD)
    trap = "trap 'sleep 0.2; sh refresh; exit' TERM"
    shell(f"({trap}; touch armed; while :; do sleep 1; done) >/dev/null 2>&1 &")
    wait_until((user.project / "armed").exists)
    shell.process.kill()
    wait_until(lambda: is_in_vault(user))
    assert user.login_of("acme") == NEW


def test_jail_cannot_have_a_mask_taken_off_in_place_of_its_lost_login(user):
    user.write(user.project / "private/notes", "made-up-private")
    user.trust("filesystem: {denied: [private]}")
    shell = user.shell(*ACME)
    shell(f"mv /run/slop /run/aside; mkdir /run/slop; ln -s {user.project}/private /run/slop/login")
    assert shell("readlink /run/slop/login") == f"{user.project}/private\n"
    broker = user.broker()["pid"]
    vanish(user, "emptied")
    wait_until(lambda: not processes.is_alive(broker) and user.json("ps"))
    assert shell("cat private/notes || ls private") == ""
    assert "the Jail got no other" in shell.process.communicate()[1]
    assert user.login_of("acme") == OLD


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
