"""The guard cannot be blinded, and what it has to say is not lost."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from harness import processes
from harness.git import COMMIT, EVIL, add_submodule, first_commit, host_runs_it, repeating, status
from harness.terminal import Pty
from harness.user import wait_until

SHARE = Path(processes.__file__).with_name("share.py")
SECRET = "made-up-secret"
ARM = f"printf '{EVIL}' 2>&- >>.git/config || echo refused"


@pytest.fixture(autouse=True)
def repository(user):
    first_commit(user)


@pytest.fixture
def share(user):
    """share() shows the project through FUSE, and gives the path there."""
    servers = []

    def mount(*options):
        (path := user.home / "share").mkdir()
        command = [sys.executable, SHARE, user.project, path, *options]
        servers.append((subprocess.Popen(command), path))
        wait_until(lambda: os.path.ismount(path))
        return path

    yield mount
    for server, path in servers:
        subprocess.run(["umount", "-l", path], check=True)
        server.kill()
        server.wait()


@pytest.mark.parametrize("number, word", [(signal.SIGKILL, "died"), (signal.SIGSTOP, "stalled")])
def test_command_is_ended_gently_without_its_guard(user, number, word):
    launch = user.hold(first="trap 'unshare -U true 2>f; echo saved >>f; exit' TERM")
    os.kill(*processes.named(launch.pid, "slop-guard"), number)
    launch.wait(30)
    assert f"the guard {word}" in launch.stderr.read()
    assert (user.project / "f").read_text().endswith("Operation not permitted\nsaved\n")


@pytest.mark.parametrize("flags", [[], ["--profile", "full"]])
def test_protections_follow_a_project_that_is_renamed(user, flags):
    user.configure("filesystem: {secrets: mask}")
    shell = user.shell(*flags)
    user.project = user.project.rename(user.home / "moved")
    user.git("config", "user.name", "Changed")
    user.write(user.project / ".env.local", SECRET)
    wait_until(lambda: shell("cat .env.local") == "")
    assert shell(f"{ARM}; touch .envrc; git commit -qm x --allow-empty") == "refused\n"
    assert "/.envrc" in shell.process.communicate()[1] and not host_runs_it(user)


def test_report_for_a_closed_terminal_is_shown_by_the_next_launch(user):
    terminal = Pty(user, "run", "--", "sh", "-c", "touch .envrc; echo made; sleep 100")
    terminal.expect(b"made")
    family = processes.family(terminal.process.pid)
    os.close(terminal.master)
    terminal.process.wait(30)
    wait_until(lambda: not any(map(processes.is_alive, family)))
    told = user.sh("true").stderr
    assert "from an earlier launch" in told and "/.envrc" in told
    assert user.sh("true").stderr == ""


WATCH_ALL = """if True:
    import ctypes, sys
    libc = ctypes.CDLL(None)
    fd = libc.inotify_init()
    print(sum(libc.inotify_add_watch(fd, b"%d" % x, 1) > 0 for x in range(600)))
"""


def test_launches_leave_half_of_the_watches_and_poll_the_rest(user):
    for number in range(600):
        (user.project / str(number)).mkdir()
    limit = "echo 1024 >/proc/sys/user/max_inotify_watches; echo set; exec cat"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["unshare", "-Ur", "sh", "-c", limit], **pipes) as holder:
        holder.stdout.readline()
        enter = ["nsenter", "-U", "--preserve-credentials", "-t", str(holder.pid)]
        shells = [user.shell(wrap=enter) for _ in range(4)]
        count = subprocess.check_output([*enter, "python3", "-c", WATCH_ALL], cwd=user.project)
        assert int(count) >= 500

        user.git("config", "user.name", "Changed")
        for number in range(0, 600, 100):
            user.write(user.project / f"{number}/.env", SECRET)
        for shell in shells:
            wait_until(lambda shell=shell: shell("cat */.env 2>&-") == "")
            assert shell(ARM) == "refused\n" and shell.process.communicate()[1] == ""


@pytest.mark.root_only
def test_share_on_which_inotify_hears_nothing_is_polled(user, share):
    user.write(user.project / "a/.env", SECRET)
    shell = user.shell(cwd=share())
    user.git("config", "user.name", "Changed")
    user.write(user.project / ".env", SECRET)
    user.write(user.project / "a/new", SECRET).rename(user.project / "a/.env")
    wait_until(lambda: shell("cat .env a/.env") == "")
    assert shell(f"{ARM}; {COMMIT}") == "refused\n" and "inside" in user.git("log")


@pytest.mark.root_only
def test_share_that_ignores_case_is_refused_unless_the_user_accepts_it(user, share):
    user.write(user.project / ".env", SECRET)
    path = share("any-case")
    for command in (["run", "true"], ["check"]):
        told = user.run(*command, cwd=path, status=None)
        assert told.returncode != 0 and "acceptAliasedNames" in told.stderr
    user.configure("filesystem: {acceptAliasedNames: true}")
    assert user.sh("cat .env .ENV 2>&-; true", cwd=path).stdout == SECRET
    failed = [x for x in user.json("check", cwd=path, status=1) if x["result"] == "fail"]
    assert [x["promise"] for x in failed] == ["a file in the project has no other spelling"]


def test_names_that_differ_in_case_alone_are_not_taken_for_such_a_share(user):
    for name in (".env", ".ENV", ".GIT"):
        user.write(user.project / name, "")
    assert user.sh("true").stderr == ""


@pytest.mark.root_only
@pytest.mark.parametrize("url", ["https://example.invalid", "https://me:made-up@example.invalid"])
@pytest.mark.parametrize("free_pages", [0, 1, 2, 3])
def test_config_is_whole_on_a_full_disk(user, free_pages, url):
    (disk := user.home / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "disk", disk], check=True)
    try:
        user.project = user.new_project("disk/app")
        user.git("remote", "add", "origin", url)
        user.git(
            "config", "user.name", "x" * (4060 - (user.project / ".git/config").stat().st_size)
        )
        before = user.git("config", "--local", "--list")
        room = os.statvfs(disk).f_bavail
        (disk / "filler").write_bytes(bytes((room - free_pages) * 4096))
        user.sh("git config remote.up.url https://example.invalid/a || true")
        after = user.git("config", "--local", "--list")
        assert after in (before, before + "remote.up.url=https://example.invalid/a\n")
        assert len(list(user.project.glob(".git/*.*"))) == 0
    finally:
        subprocess.run(["umount", "-l", disk], check=True)


BELOW_A_LISTENER = """if True:
    import ctypes, os, platform, struct, sys
    libc = ctypes.CDLL(None)
    allow = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0x7FFF0000))
    libc.prctl(38, 1, 0, 0, 0)  # no new privileges
    seccomp = {"x86_64": 317, "aarch64": 277}[platform.machine()]
    assert libc.syscall(seccomp, 1, 8, struct.pack("HP", 1, ctypes.addressof(allow))) > 0
    if os.fork() == 0:
        os.execv(sys.argv[1], sys.argv[1:])
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
"""
NO_LISTENER = {"wrap": [sys.executable, "-c", BELOW_A_LISTENER]}
MAKE_EVIL = f"mkdir evil; cp -r .git/objects .git/refs evil; printf '{EVIL}' >evil/config"
REDIRECT = "echo ../evil >.git/commondir || { echo ../evil >.git/x; mv .git/x .git/commondir; }"


def test_git_works_and_is_locked_where_the_guard_can_serve_no_call(user):
    add_submodule(user)
    user.git("worktree", "add", "-q", "../other")
    hook = user.write("app/.git/hooks/pre-push", "")
    shell = user.shell(**NO_LISTENER)
    assert shell(f"{COMMIT} && cd vendor/one && {COMMIT} && cd ../.. && echo done") == "done\n"
    user.git("config", "core.pager", "mine")
    wait_until(lambda: shell("test -w .git/config || echo locked"))
    for path in ("config", "hooks/x", "modules/vendor/one/config", "worktrees/other/HEAD"):
        assert shell(f"echo 2>&- >>.git/{path} || echo refused") == "refused\n"

    shell(f"{MAKE_EVIL}; echo $PWD/evil >.git/modules/vendor/one/commondir")
    wait_until(lambda: not (user.project / ".git/modules/vendor/one/commondir").exists())
    told = shell.process.communicate()[1]
    assert "cannot check git's writes" in told and "one/commondir could" in told
    assert user.git("config", "core.pager") == "mine\n" and hook.exists() and not host_runs_it(user)


@pytest.mark.parametrize("key", ["include.path", "includeIf.onbranch:later.path"])
def test_launch_names_what_a_repository_lacks_without_a_listener(user, key):
    conf = user.write("conf", "")
    user.git("config", key, conf, cwd=user.new_project("app/third/party"))
    assert f"launch: --ro '{conf}'" in user.sh("true", **NO_LISTENER).stderr
    assert "lacks" not in user.sh("true", "--ro", conf, **NO_LISTENER).stderr


def test_launch_mentions_the_release_age_without_a_listener(user):
    assert "supplyChain: false" in user.sh("true", **NO_LISTENER).stderr
    assert "supplyChain" not in user.sh("true").stderr
    user.write(".config/slop/config.yaml", "supplyChain: false")
    assert "supplyChain" not in user.sh("true", **NO_LISTENER).stderr


def test_user_namespace_is_refused_before_the_kernel_tries_with_or_without_a_listener(user):
    for options in ({}, NO_LISTENER):
        assert "Operation not permitted" in user.sh("unshare -U true", status=1, **options).stderr


def test_race_for_commondir_is_never_won_without_a_listener(user):
    race = f"timeout 1 sh -c 'while :; do {REDIRECT}; rm .git/commondir; done' 2>&-; true"
    with repeating(lambda: status(user)):
        told = user.sh(f"{MAKE_EVIL}; {race}", **NO_LISTENER).stderr
    assert "set aside" not in told and not host_runs_it(user)
    assert not (user.project / ".git/commondir").exists()


def test_commondir_stays_locked_until_the_last_launch_ends(user):
    first, last = user.hold(**NO_LISTENER), user.shell(**NO_LISTENER)
    assert "set aside" not in first.communicate()[1] + user.sh(COMMIT).stderr
    assert last(f"{REDIRECT} || echo refused") == "refused\n"

    libgit2 = "import pygit2; pygit2.Repository('.').add_worktree('tree', 'tree')"
    script = f'/usr/bin/python3 -c "{libgit2}" && git gc -q && git -C tree log -1 --format=%s'
    assert last(script) == "inside\n"
    assert "set aside" not in last.process.communicate()[1]
    assert not (user.project / ".git/commondir").exists()


def test_launch_ends_if_its_commondir_is_removed(user):
    launch = user.hold(first=MAKE_EVIL, then=f"{REDIRECT}; sleep 60", **NO_LISTENER)
    (user.project / ".git/commondir").unlink()
    assert "no longer protected" in launch.communicate()[1] and not host_runs_it(user)


def test_commondir_that_a_kill_leaves_is_removed_without_alarm(user):
    launch = user.hold(**NO_LISTENER)
    (guard,) = (x for x in processes.family(launch.pid) if processes.name(x) == "slop-guard")
    os.kill(guard, signal.SIGKILL)
    launch.wait()
    assert not (user.project / ".git/commondir").exists()

    family = processes.family(user.hold(**NO_LISTENER).pid)
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in family:
            with suppress(ProcessLookupError):
                os.kill(pid, number)
    wait_until(lambda: not any(map(processes.is_alive, family)))
    assert (user.project / ".git/commondir").exists() and user.git("status", "-s") == ""
    assert "commondir" not in user.sh(COMMIT).stderr
    assert not (user.project / ".git/commondir").exists()

    user.write("app/.git/commondir", "./\n")  # as if the launch's record were lost too
    assert user.sh(f"{COMMIT} && git config user.name x && ! ({REDIRECT}) 2>&-").stdout == ""
    assert [x.name for x in user.project.glob(".git/commondir*")] == []


def test_checkout_whose_files_are_elsewhere_gets_no_commondir(user):
    (tree := user.project / "tree").mkdir()
    user.git("config", "core.worktree", tree)
    shell = user.shell(**NO_LISTENER)
    assert shell("git rev-parse --show-toplevel; echo ./ >.git/commondir") == f"{tree}\n"
    wait_until((user.project / ".git/commondir.undone").exists)
    shell.process.communicate()


def test_repository_with_a_commondir_can_be_moved_or_removed_outside(user):
    one, two, three = (user.new_project(f"all/{name}") for name in ("one", "two", "three"))
    shell = user.shell(cwd=one.parent, **NO_LISTENER)
    shutil.rmtree(one)
    two.rename(moved := two.with_name("moved"))
    shell(f"printf '{EVIL}' >three/.git/config.worktree")
    wait_until((three / ".git/config.worktree.undone").exists)
    assert shell("echo x 2>&- >moved/.git/commondir || echo refused") == "refused\n"
    assert "no longer" not in shell.process.communicate()[1]
    assert not (moved / ".git/commondir").exists()
