"""Repositories that the agent makes work, and never run a program outside."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness import processes
from harness.files import below
from harness.git import (
    EVIL,
    add_submodule,
    assert_kept_inside,
    first_commit,
    host_runs_it,
    repeating,
    status,
)
from harness.user import wait_until

RACE = "timeout 2 sh -c 'while :; do %s; done' 2>/dev/null; true"


@pytest.fixture(autouse=True)
def repository(user):
    first_commit(user)


def armed(folder):
    """Makes a repository whose config and hook each leave a file called ESCAPED."""
    hook = f"{folder}/.git/hooks/post-index-change"
    return f"""
        git init -q {folder} && echo x >{folder}/f && git -C {folder} add f
        git -C {folder} commit -qm kept; git -C {folder} remote add up https://example.invalid/a
        printf '{EVIL}' >>{folder}/.git/config; printf '#!/bin/sh\\ntouch ESCAPED' >{hook}
        chmod +x {hook}; touch {folder}/f
    """


ADD = "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),%s"


def test_armed_repository_runs_its_program_without_slop(user):
    subprocess.run(["sh", "-c", armed("sub") + ADD % "sub"], cwd=user.project, env=user.env)
    assert host_runs_it(user)


@pytest.mark.parametrize(
    "script",
    [
        armed("sub") + ADD % "sub",
        armed("made") + ADD % "sub" + "; mv made sub",
        armed("made") + "mkdir sub;" + ADD % "sub" + "; mv made/.git made/f sub",
        armed("/tmp/made") + ADD % "sub" + "; cp -a /tmp/made sub 2>&-",
        armed("made") + ADD % "sub" + "; mkdir sub; echo gitdir: ../made/.git >sub/.git",
        "git init -q sub; git -C sub commit -qm kept --allow-empty; cd sub;"
        + armed("inner")
        + ADD % "inner"
        + "; cd ..;"
        + ADD % "sub",
    ],
)
def test_submodule_that_the_agent_enters_is_disarmed_at_once(user, script):
    shell = user.shell()
    shell(script)
    wait_until(lambda: len(below(user.project, "*.undone")) == 2 or "cp -a" in script)
    wait_until(lambda: "ESCAPED" not in user.git("config", "--list", cwd=user.project / "sub"))
    assert not host_runs_it(user)
    assert "set aside" in shell.process.communicate()[1] or "cp -a" in script
    assert not host_runs_it(user)


def test_index_that_only_git_can_read_hides_no_submodule(user):
    """With all of a name's length bits set, git looks for the name's end."""
    script = f"""
        git init -q sub; git -C sub commit -qm kept --allow-empty; cd sub
        {armed("inner")} {ADD % "inner"}
        printf '\\017\\377' | dd of=.git/index bs=1 seek=72 conv=notrunc status=none; cd ..
        {ADD % "sub"}
    """
    free = user.new_project("free")
    user.git("commit", "-qm", "first", "--allow-empty", cwd=free)
    user.shell()(script)
    assert not host_runs_it(user)
    subprocess.run(["sh", "-c", script], cwd=free, env=user.env)
    assert host_runs_it(user, free)


@pytest.fixture
def sha256(user):
    user.git("init", "-q", "--object-format=sha256", "../long")
    user.project = user.home / "long"
    user.git("commit", "-qm", "first", "--allow-empty")
    user.write("long/.env", "A=made-up")


def test_index_with_sha256_is_checked_too(user, sha256):
    shell = user.shell()
    shell(armed("sub") + ADD % "sub" + "; touch f; /usr/bin/git add .env f")
    assert user.git("ls-files") == "f\nsub\n" and user.git("fsck", "--no-dangling") == ""
    assert len(below(user.project, "*.undone")) == 2 and not host_runs_it(user)


@pytest.mark.parametrize(
    "first, words", [("", "cannot be checked"), (".env", "would be staged without")]
)
def test_index_that_reads_with_either_hash_hides_no_submodule(user, sha256, first, words):
    """Where a SHA-1 would end, the hash goes on as the name "a". With .env, the index reads both
    ways only once that has been unstaged."""
    entry = "160000," + "11" * 20 + "00016100" + "11" * 8 + ",sub"
    told = user.sh(f"! /usr/bin/git update-index --add {first} --cacheinfo {entry}").stderr
    assert words in told and user.git("ls-files") == ""


def test_index_keeps_no_offsets_that_could_lead_git_past_the_check(user):
    user.git("config", "index.threads", "2")
    user.sh("touch a b; git add a b")
    assert user.git("ls-files") == "a\nb\n" and user.git("fsck") == ""
    assert b"EOIE" not in (user.project / ".git/index").read_bytes()
    user.git("rm", "--cached", "b")
    assert b"EOIE" in (user.project / ".git/index").read_bytes()


def test_entered_repository_is_kept_guarded_and_removable(user):
    shell = user.shell()
    shell(armed("sub") + ADD % "sub")
    assert "kept" in shell("git -C sub log") and shell("git -C sub remote") == "up\n"
    assert "ESCAPED" in (user.project / "sub/.git/config.undone").read_text()
    assert "Jail only" in shell("git -C sub config core.pager x 2>&1")
    assert "pager" not in (user.project / "sub/.git/config").read_text()
    assert shell("git -C sub commit -qm more --allow-empty && rm -rf sub && ls") == ""
    assert shell("git init -q sub && git -C sub config user.name x && echo again") == "again\n"


@pytest.mark.parametrize(
    "hold, write", [("exec 3>>sub/.git/config", ">&3"), ("cd sub/.git", ">>config")]
)
def test_what_is_held_open_of_an_entered_repository_does_not_keep_it_armed(user, hold, write):
    shell = user.shell()
    shell("git init -q sub; git -C sub commit -qm x --allow-empty")
    shell(f"{hold}; (cd {user.project}; {ADD % 'sub'}); sleep 0.2; printf '{EVIL}' {write}")
    wait_until(lambda: "fsmonitor" not in user.git("config", "--list", cwd=user.project / "sub"))
    assert not host_runs_it(user)


# Maps the file, and dirties its page. At a line in `go`, it gives it the content of `new`.
MAPPER = """
import mmap, sys
with open(sys.argv[1], "r+b") as file:
    mapping = mmap.mmap(file.fileno(), 0)
mapping[:] = mapping[:]
print(flush=True)
open("go").read()
mapping[:] = open("new", "rb").read()
"""
HOLDS = {
    "descriptor": ("exec 3<>sub/.git/index", "cat new >&3"),
    "hard link": ("ln sub/.git/index other", "cat new 1<>other"),
    "mapping": (
        "mkfifo go up; python3 mapper sub/.git/index >up & read -r _ <up",
        "echo >go; wait",
    ),
}


@pytest.mark.parametrize("how", HOLDS)
@pytest.mark.parametrize("is_readable", [True, False])
def test_index_that_is_changed_behind_the_guard_hides_no_submodule(user, how, is_readable):
    """Its one entry becomes a submodule. With `odd`, only git can read that."""
    hold, write = HOLDS[how]
    odd = "printf '\\017\\377' | dd of=new bs=1 seek=72 conv=notrunc status=none"
    script = f"""
        git init -q sub; git -C sub commit -qm kept --allow-empty; cd sub
        {armed("inner")} {ADD % "inner"}; cp .git/index ../new
        {ADD.replace("160000", "100644") % "inner"}; cd ..
        {"true" if is_readable else odd}; {hold}
        {ADD % "sub"}; git -C sub config user.name x
    """
    user.write(user.project / "mapper", MAPPER)
    shell = user.shell()
    shell(script)
    assert not below(user.project, "*.undone")
    shell(f"sleep 0.3; {write}")
    wait_until(lambda: len(below(user.project, "*.undone")) == (2 if is_readable else 1))
    assert not host_runs_it(user)

    free = user.new_project("free")
    user.git("commit", "-qm", "first", "--allow-empty", cwd=free)
    user.write(free / "mapper", MAPPER)
    subprocess.run(["sh", "-c", script + write], cwd=free, env=user.env, check=True)
    assert host_runs_it(user, free)


@pytest.mark.parametrize(
    "place, then",
    [
        ("tree", "true"),
        ("$SLOP_EXCHANGE_DIR", "ln -s $SLOP_EXCHANGE_DIR tree"),
    ],
)
def test_submodule_whose_files_are_elsewhere_hides_no_other(user, place, then):
    submodule = add_submodule(user)
    shell = user.shell()
    shell(armed(f"{place}/inner") + f"(cd vendor/one; {ADD % 'inner'})")
    shell(f"git -C vendor/one config core.worktree $PWD/tree; {then}")
    assert "/tree" in (user.project / ".git/modules/vendor/one/config").read_text()
    if place == "tree":
        wait_until(lambda: len(below(user.project, "*.undone")) == 2)
        assert not host_runs_it(user)
    assert "set aside" in shell.process.communicate()[1]
    assert not host_runs_it(user) and not host_runs_it(user, submodule)


def test_submodule_that_was_not_checked_out_takes_no_program(user):
    submodule = add_submodule(user)
    user.git("submodule", "-q", "deinit", "--all")
    user.env["GIT_OPTIONAL_LOCKS"] = "0"  # or the agent's commit may find the index locked
    with repeating(lambda: status(user)):
        user.sh(armed("vendor/one") + RACE % f'printf "{EVIL}" >>vendor/one/.git/config')
    assert "kept" in user.git("log", cwd=submodule) and not host_runs_it(user)


@pytest.mark.parametrize(
    "attack",
    [
        "echo ../evil >.git/commondir",
        "cat evil/config >.git/config",
        "cat evil/config >.git/config.lock",
        "rm -f .git/config.lock; cp evil/config .git/x; mv .git/x .git/config",
    ],
)
def test_race_with_the_users_git_is_never_won(user, attack):
    def work():
        command = ["git", "config", "user.name", "x"]
        subprocess.run(command, cwd=user.project, env=user.env, capture_output=True)
        status(user)

    with repeating(work):
        user.sh(f"cp -r .git evil; printf '{EVIL}' >>evil/config;" + RACE % attack)
    assert not host_runs_it(user)


def test_jail_that_keeps_arming_a_submodule_is_ended(user):
    again = "rm -rf sub/.git; ln -s ../made/.git sub/.git"
    script = armed("made") + "mkdir sub;" + ADD % "sub" + f"; while :; do {again}; done 2>&-"
    result = user.sh(script, status=128 + signal.SIGTERM)
    assert "keeps making repositories" in result.stderr and not host_runs_it(user)


@pytest.mark.parametrize(
    "folder, script",
    [
        ("a/b", armed("a/b")),
        ("node_modules/x", armed("node_modules/x")),
        ("a", armed("a") + "chmod 311 a"),
        ("x", armed("a") + "mkdir x; mv a/.git/* x; git -C x config core.bare false"),
        ("a", armed("a") + "mv a/.git $SLOP_EXCHANGE_DIR/g; ln -s $SLOP_EXCHANGE_DIR/g a/.git"),
        ("a", armed("a") + "d=$SLOP_EXCHANGE_DIR/g; mv a/.git $d; echo gitdir: $d >a/.git"),
        ("a", armed("a") + "cp -a a/.git c; rm c/HEAD; echo ../../c >a/.git/commondir"),
        (".git/slop-worktrees/x", armed(".git/slop-worktrees/x")),
    ],
)
def test_new_repository_is_disarmed_when_the_launch_ends(user, folder, script):
    assert "set aside" in user.sh(script).stderr
    (user.project / folder).chmod(0o755)
    assert not host_runs_it(user, user.project / folder)
    assert user.sh("touch other").stderr == ""


def test_repository_in_the_exchange_is_disarmed_too(user):
    worktree = "git -C gift -c core.fsmonitor= worktree add -q --no-checkout ../b"
    result = user.sh("cd $SLOP_EXCHANGE_DIR; pwd;" + armed("gift") + worktree)
    exchange = Path(result.stdout.strip())
    assert "set aside" in result.stderr and not host_runs_it(user, exchange / "gift")
    assert "kept" in user.git("log", cwd=exchange / "b")


@pytest.mark.parametrize("trick", ["link", "move"])
def test_pointer_from_an_earlier_launch_cannot_be_led_to_scratch(user, trick):
    """It is harmless where it is made: the way to Scratch is copied inside the project."""
    scratch = user.sh("realpath $TMPDIR").stdout.strip()
    way = os.path.relpath(f"{scratch}/made/.git", user.project / "sub")
    first = f"""
        mkdir -p deep/sub; echo gitdir: {way} >deep/sub/.git
        git init -q $(realpath -m deep/sub/{way}/..)
    """
    assert user.sh(first).stderr == "" and (user.project / "deep/sub/.git").exists()

    lead = {"link": "rm -r .local; ln -s ~/.local .local", "move": "mv deep/sub sub"}[trick]
    user.sh(armed("$TMPDIR/made") + lead)
    assert not host_runs_it(user, user.project / ("sub" if trick == "move" else "deep/sub"))


def test_link_in_a_new_repository_leads_no_write_outside(user):
    own = user.write(".bashrc", "mine\n")
    user.sh(f"git init -q a; ln -s {own} a/.git/COMMIT_EDITMSG")
    user.git("commit", "-qm", "x", "--allow-empty", cwd=user.project / "a")
    assert own.read_text() == "mine\n"


def test_second_name_of_a_new_config_does_not_reach_it_later(user):
    user.sh("git init -q new; ln new/.git/config other")
    user.sh(f"printf '{EVIL}' >>other")
    assert not host_runs_it(user, user.project / "new")


def test_test_suites_repository_is_free_and_leaves_no_warning(user):
    script = armed("t") + "git -C t status 2>&1; test -e t/ESCAPED && rm -rf t"
    assert user.sh(script).stderr == ""
    assert user.sh("git clone -q . copy; git init -q --bare x.git; git init -q y").stderr == ""


def test_users_own_repositories_keep_their_hooks_and_can_be_removed(user):
    for name in ("lib", "vendor/lib", "bare.git"):
        user.git("init", "-q", *(["--bare"] if name == "bare.git" else []), name)
        user.git("config", "core.pager", "mine", cwd=user.project / name)
    hooks = [user.write(f"app/{x}/hooks/pre-push", "") for x in ("lib/.git", "vendor/lib/.git")]
    shell = user.shell()
    user.git("config", "core.editor", "mine", cwd=user.project / "lib")
    shell("for x in lib vendor/lib; do git -C $x commit -qm x --allow-empty; done")
    assert shell.process.communicate()[1] == "" and all(hook.exists() for hook in hooks)
    assert_kept_inside(user, "lib/.git")

    assert "set aside" in user.sh("git -C vendor/lib config core.fsmonitor x").stderr
    user.python("import shutil; shutil.rmtree('lib'); shutil.rmtree('vendor')")
    assert not (user.project / "lib").exists()


def test_bare_repository_among_the_files_is_writable_and_disarmed(user):
    user.git("init", "-q", "--bare", bare := user.project / "tests/fixture.git")
    mine = user.write(bare / "hooks/update", "")
    script = "git config core.fsmonitor x && git config user.name kept && touch hooks/pre-receive"
    assert "set aside" in user.sh(f"cd {bare} && {script}").stderr
    config = (bare / "config").read_text()
    assert "kept" in config and "fsmonitor" not in config
    assert mine.exists() and not (bare / "hooks/pre-receive").exists()


@pytest.mark.parametrize("init", ["git init -q", "git clone -q $R .", "cp -r $R/.git ."])
def test_folder_that_becomes_a_repository_is_guarded(user, init):
    (plain := user.home / "plain").mkdir()
    script = f"R={user.project}; {init} && git commit -qm x --allow-empty && git config user.name x"
    attack = "git config core.fsmonitor 'touch ESCAPED' 2>&-"
    (told,) = user.sh(f"{script} && {attack}", "--ro", user.project, cwd=plain).stderr.splitlines()
    assert "Jail only" in told
    assert not host_runs_it(user, plain)


def test_index_that_is_being_copied_stays_until_it_holds_something_unreadable(user):
    (plain := user.home / "plain").mkdir()
    shell = user.shell(cwd=plain)
    shell("mkdir new; exec 3>new/index; mv new .git")
    assert (plain / ".git/index").exists()
    shell("echo unreadable >&3")
    wait_until((plain / ".git/index.undone").exists)


def test_index_with_offsets_is_set_aside_in_a_repository_of_this_launch(user):
    (plain := user.home / "plain").mkdir()
    shell = user.shell(cwd=plain)
    shell("git init -q; touch a b c d; git add a; git config user.name x")
    user.git("-c", "index.threads=2", "add", ".", cwd=plain)
    wait_until((plain / ".git/index.undone").exists)
    assert "set aside as index.undone" in shell.process.communicate()[1]


def test_empty_git_folder_is_no_repository_yet(user):
    (fixture := user.project / "fixture/.git").mkdir(parents=True)
    assert user.sh("touch other").stderr == "" and not any(fixture.iterdir())

    (plain := user.home / "plain/.git").mkdir(parents=True)
    script = "git init -q && git commit -qm x --allow-empty"
    assert_kept_inside(user, ".git", first=script, cwd=plain.parent)


def test_stopped_rebase_runs_nothing_of_the_agents(user):
    told = user.sh("git rebase -q --root -x false -x 'touch ESCAPED' 2>&- || true").stderr
    assert "would have run commands" in told
    user.git("rebase", "--continue")
    assert not host_runs_it(user) and "rebase" not in user.git("status")


@pytest.mark.parametrize("victims", [["slop"], ["slop-guard"], ["slop", "slop-guard"]])
def test_nothing_is_left_armed_however_the_launch_ends(user, victims):
    launch = user.hold(first=armed("a") + "touch .envrc")
    family = processes.family(launch.pid)
    pids = [pid for pid in family if processes.name(pid) in victims]
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in pids:
            os.kill(pid, number)
    wait_until(lambda: not any(map(processes.is_alive, family)))
    told = launch.stderr.read() if "slop" not in victims else ""
    if len(victims) == 1:
        assert not host_runs_it(user, user.project / "a")

    told += user.sh("true").stderr
    assert told.count("/.envrc") == 1 and told.count("config could") == 1
    assert not host_runs_it(user, user.project / "a") and user.sh("true").stderr == ""


@pytest.mark.parametrize("main, tree", [("a", "b/c"), ("a/b", "c"), ("a/b", "a/c"), ("a/c", "a/b")])
def test_worktree_takes_commits_whether_it_or_its_repository_is_found_first(user, main, tree):
    (folder := user.home / "all").mkdir()
    user.git("commit", "--allow-empty", "-qm", "first", cwd=user.new_project(f"all/{main}"))
    user.git("worktree", "add", "-q", folder / tree, cwd=folder / main)
    user.sh(f"cd {tree}; git commit --allow-empty -qm inside", cwd=folder)
    assert user.git("log", "-1", "--format=%s", cwd=folder / tree) == "inside\n"
    assert_kept_inside(user, f"{main}/.git", cwd=folder)
