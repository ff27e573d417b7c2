"""What a Jail can see and write."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.user import ABSENT, SLOP, User, as_claude, finish


def test_project_is_writable_and_the_rest_of_home_is_not_there(user):
    user.write(".ssh/id_ed25519", "made-up")
    other = user.new_project("other")
    assert user.can("echo hi > file")
    assert (user.project / "file").read_text() == "hi\n"
    assert not user.can("test -e ~/.ssh")
    assert not user.can(f"ls {other}")
    assert user.can(f"ls {other}", cwd=other)


def test_home_and_tmp_are_writable_private_and_forgotten(user):
    places = "~/mark /tmp/mark /run/mark /var/tmp/mark /dev/shm/mark"
    assert user.can(f"touch {places}")
    assert user.sh(f"ls {places} 2>/dev/null; true").stdout == ""
    assert not (user.home / "mark").exists() and not Path("/dev/shm/mark").exists()


@pytest.mark.parametrize("path", ["/usr/mark", "/etc/mark", "/etc/passwd", "/mark", "/.slop/mark"])
def test_system_is_read_only(user, path):
    assert "Read-only" in user.sh(f"touch {path}", status=1).stderr


def test_etc_has_what_programs_need_and_no_key(user):
    assert Path("/etc/shadow").exists()
    assert not user.can("test -e /etc/shadow || test -r /etc/ssl/private || test -e /sys/class")
    assert user.can("test -s /etc/ssl/certs/ca-certificates.crt && awk 'BEGIN {}'")
    assert user.sh("id -un; id -u").stdout == f"tester\n{os.getuid()}\n"


def test_kernel_settings_cannot_be_written(user):
    assert user.can("test -r /proc/sys/kernel/core_pattern")
    assert not user.can(": >>/proc/sys/kernel/core_pattern")


def test_scratch_exchange_and_cache_last_and_show_on_the_host(user):
    script = 'echo a > "$(mktemp)"; echo b > "$CLAUDE_EXCHANGE_DIR/b"; echo c > ~/.cache/c'
    user.sh(script, *as_claude())
    state = user.state / "claude/projects/app/@shared"
    assert [p.read_text() for p in (state / "tmp").iterdir()] == ["a\n"]
    assert user.path("exchange") == state / "exchange"

    (state / "exchange/reply").write_text("d\n")
    script = 'cat "$SLOP_EXCHANGE_DIR"/* ~/.cache/c'
    assert user.sh(script, *as_claude()).stdout == "b\nd\nc\n"
    assert not user.can(script, cause=ABSENT)
    assert (user.state / "slop-shell/projects/app/@shared/exchange").is_dir()


def test_sockets_fit_below_tmpdir_however_long_the_project_is_called(user):
    project = user.new_project("long" * 25)
    code = "import multiprocessing as m, tempfile; m.Manager().dict(); tempfile.mkstemp('.left')"
    user.python(code, cwd=project)
    assert list(user.state.glob("slop-shell/projects/long*/@shared/tmp/*.left"))


def test_state_replaced_by_a_link_is_not_followed(user):
    secret = user.write("private/secret", "made-up")
    user.sh(f'cd "$SLOP_EXCHANGE_DIR/.." && rmdir exchange && ln -s {secret.parent} exchange')
    assert "exchange should be a directory" in user.refusal("run", "true")
    (user.state / "slop-shell/projects/app/@shared/exchange").unlink()
    user.run("run", "true")


@pytest.mark.parametrize(
    "attack",
    [
        "echo x >> .git/config",
        "mv .git .git-old",
        "mv .git/hooks .git/hooks-old",
        "rm .git/config",
    ],
)
def test_git_hooks_and_config_cannot_be_changed(user, attack):
    before = (user.project / ".git/config").read_text()
    assert not user.can(attack)
    assert (user.project / ".git/config").read_text() == before
    subprocess.run(attack, shell=True, check=True, cwd=user.project, env=user.env)


def test_hooks_directory_that_the_jail_makes_stays_empty_outside(user):
    shutil.rmtree(user.project / ".git/hooks")
    assert user.can("mkdir -p .git/hooks && echo x > .git/hooks/pre-commit")
    assert list((user.project / ".git/hooks").iterdir()) == []


COMMIT = "echo x > f && git add . && git -c user.name=a -c user.email=a@b.invalid commit -qm inside"


def test_git_commits_from_a_subfolder_and_nothing_of_slop_is_left(user):
    (user.project / "sub").mkdir()
    assert user.can(COMMIT, cwd=user.project / "sub")
    assert user.git("ls-files") == "sub/f\n"
    assert user.git("status", "--porcelain", "--ignored") == ""


@pytest.fixture
def worktree(user):
    user.git("commit", "-qm", "first", "--allow-empty")
    user.git("worktree", "add", "-q", "../branch")
    return user.home / "branch"


def test_worktree_commits_shares_state_and_sees_only_the_git_directory(user, worktree):
    user.write(user.project / "main-only", "")
    assert user.can(COMMIT, cwd=worktree)
    assert "inside" in user.git("log", "branch")
    assert user.path("state", cwd=worktree) == user.path("state")
    assert not user.can(f"test -e {user.project}/main-only", cwd=worktree)
    user.sh(f"touch {user.project}/.git/hooks/x", cwd=worktree)
    assert not (user.project / ".git/hooks/x").exists()
    assert not user.can("echo 'gitdir: /elsewhere' > .git", cwd=worktree)


def test_git_pointer_counts_only_if_the_target_points_back(user, worktree):
    forged = user.write("forged/.git", (worktree / ".git").read_text()).parent
    assert not user.can(f"test -e {user.project}/.git", cwd=forged)
    assert user.path("state", cwd=forged) != user.path("state")


def test_two_checkouts_with_one_name_do_not_share_state(user):
    twin = user.new_project("elsewhere/app")
    user.run("run", "true")
    user.run("run", "true", cwd=twin)
    assert user.path("state").parent.name == "app"
    assert user.path("state", cwd=twin).parent.name.startswith("app-")


def test_home_its_parents_and_system_folders_are_no_projects(user):
    for place in (user.home, user.home.parent, "/"):
        assert "cannot be a project" in user.refusal("run", "true", cwd=place)
    assert "belongs to the system" in user.refusal("run", "true", cwd="/etc")


def test_home_that_is_a_checkout_does_not_become_the_project(user):
    user.git("init", "-q", cwd=user.home)
    notes = user.write("notes/a", "").parent
    assert user.can("test -e a && ! test -e ~/.git", cwd=notes)


@pytest.mark.parametrize("place", [".local", ".local/state/slop", ".local/state/slop-shell"])
def test_project_that_would_expose_slops_state_is_refused(user, place):
    user.run("run", "true")
    assert "would expose" in user.refusal("run", "true", cwd=user.home / place)


def test_dotfiles_project_cannot_change_slops_configuration(user):
    real = user.write(user.project / "config/slop/config.yaml", "")
    (user.home / ".config").symlink_to(user.project / "config")
    assert user.can("touch config/other")
    for attack in (f"echo x > {real}", "mv config/slop config/old", "mv config old"):
        assert not user.can(attack)


def test_project_that_holds_slop_cannot_change_it(user):
    shutil.copytree(Path(SLOP).parent.parent, user.project / "out/prefix")

    def status(script):
        command = ["out/prefix/bin/slop", "run", "sh", "-c", script]
        return subprocess.run(
            command, cwd=user.project, env=user.env, capture_output=True
        ).returncode

    assert status("touch out/mark") == 0
    assert status("touch out/prefix/bin/slop") == status("mv out old") == 1
    assert status("rm out/prefix/libexec/slop/slop-gate") == 1


def test_home_that_is_a_link_and_paths_with_odd_letters_work(user):
    real = user.home / "Zoë's\nhome"
    real.mkdir()
    (user.home / "link").symlink_to(real)
    odd = User(user.home / "link")
    try:
        project = odd.new_project(os.fsdecode(b"a b\n\x1b[31m\xff"))
        odd.add_login("acme", "made-up")
        result = odd.run("run", *as_claude("acme"), "sh", "-c", "touch f ~/g", cwd=project)
        assert (project / "f").exists() and "\x1b" not in result.stderr
    finally:
        odd.leave()


def test_file_given_as_a_stream_cannot_be_opened_another_way(user):
    notes, log = user.write("notes", "one\ntwo\n"), user.write("log", "earlier\n")
    with open(notes) as source, open(log, "a") as sink:
        script = (
            "read -r line; echo $line; echo next >&2; (echo x > /proc/self/fd/0); : > /dev/stdout"
        )
        user.sh(script, stdin=source, stdout=sink, stderr=sink)
    assert notes.read_text() == "one\ntwo\n"
    assert log.read_text() == "earlier\none\nnext\n"


def test_input_file_is_left_at_the_first_unread_byte(user):
    with open(user.write("list", "one\ntwo\n"), "rb", buffering=0) as source:
        user.sh("read -r line", stdin=source)
        assert source.read() == b"two\n"


def test_directories_get_in_neither_as_streams_nor_as_stray_descriptors(user):
    home = os.open(user.home, os.O_RDONLY)
    assert "Is a directory" in user.refusal("run", "true", stdin=home)
    assert user.sh("ls /proc/$$/fd", pass_fds=[home]).stdout.split() == ["0", "1", "2"]
    os.close(home)


def test_thirty_two_launches_at_once_start_one_broker_and_all_succeed(user):
    user.add_login("acme", "made-up")
    user.run("broker", "stop")
    script = "echo ready; read -r line; cat /run/slop/login/.credentials.json"
    launches = [user.start("run", *as_claude("acme"), "sh", "-c", script) for _ in range(32)]
    assert [launch.stdout.readline() for launch in launches] == ["ready\n"] * 32
    assert user.broker()["leases"] == 32
    assert [finish(launch) for launch in launches] == ["made-up"] * 32


def test_folder_swapped_for_a_link_just_before_the_mount_is_not_mounted(user):
    """A variable's command runs after the plan is made, and before it is carried out."""
    user.write("secrets/key", "made-up")
    user.write("notes/key", "harmless")
    assert user.sh("cat ~/notes/key", "--ro", user.home / "notes").stdout == "harmless"
    swap = f"mv {user.home}/notes {user.home}/old; ln -s secrets {user.home}/notes"
    user.configure(f"projectEnv: {{A: {{command: '{swap}'}}}}")
    line = user.refusal("run", "--ro", user.home / "notes", "cat", user.home / "notes/key")
    assert "was replaced by a link" in line


def test_project_that_holds_the_session_bus_is_refused(user):
    runtime = user.home / "run"
    user.write(runtime / "systemd/x", "")
    assert user.can("true", cwd=runtime / "systemd")
    env = {"XDG_RUNTIME_DIR": str(runtime)}
    assert "would expose" in user.refusal("run", "true", cwd=runtime / "systemd", env=env)


def test_every_mount_is_nosuid_and_only_devices_are_devices(user):
    user.write("notes/a", "")
    table = user.sh("cat /proc/self/mountinfo", "--rw", user.home / "notes").stdout
    mounts = {line.split()[4]: line.split()[5].split(",") for line in table.splitlines()}
    assert all("nosuid" in options for options in mounts.values())
    devices = {"full", "null", "pts", "random", "tty", "urandom", "zero"}
    assert {path for path in mounts if "nodev" not in mounts[path]} == {
        f"/dev/{d}" for d in devices
    }
    assert "ro" in mounts["/"] and "rw" in mounts[f"{user.home}/notes"]


def test_mount_below_a_read_only_one_is_read_only_too(user):
    inner = user.write("notes/inner/a", "").parent
    mount = f'mount -t tmpfs tmpfs {inner} && exec "$@"'
    wrap = ["unshare", "--map-current-user", "--keep-caps", "--mount", "sh", "-c", mount, "sh"]
    wrap += ["setpriv", "--inh-caps=-all", "--ambient-caps=-all"]
    user.run("accounts", "list")
    assert not user.can(f"touch {inner}/new", "--ro", inner.parent, wrap=wrap)
    assert user.can(f"touch {inner}/new && ! test -e {inner}/a", "--rw", inner.parent, wrap=wrap)


def test_harness_takes_no_typo_for_a_denial(user):
    user.write("notes", "text")
    assert not user.can("cat ~/notes")
    for typo in ("cta ~/notes", "cat ~/ntoes", "test -e ~/ntoes", "echo >missing/file"):
        with pytest.raises(AssertionError):
            user.can(typo)
