"""Nothing that a Jail writes beside its project vanishes unsaid."""

import tempfile
from pathlib import Path

import pytest

HINT = "is beside the project, where nothing would be kept"


def exchange(user):
    return Path(user.sh('printf %s "$SLOP_EXCHANGE_DIR"').stdout)


@pytest.mark.parametrize(
    "project, script",
    [
        ("app", "git worktree add -q ../x"),
        ("app", "echo >$PWD/../.x"),
        ("src/app", "git worktree add -q ~/src/x"),
        ("src/app", "mkdir -p ../x/y"),
        ("src/app", "touch f; mv f .. || ! test -e f"),
        ("src/deep/app", "cd ../..; ln -s a x"),
    ],
)
def test_making_something_beside_the_project_fails_with_a_hint(user, project, script):
    if project != "app":
        user.project = user.new_project(project)
    user.git("commit", "-qm", "first", "--allow-empty")
    result = user.sh(script, status=None)
    assert result.returncode != 0 and HINT in result.stderr
    assert "warning: the agent could not make" in result.stderr and "--rw" in result.stderr


def test_folder_beside_the_project_is_written_once_it_is_granted(user):
    project = user.new_project("src/app")
    (user.home / "src/x").mkdir()
    assert not user.can("mkdir -p ../x && echo kept >../x/f", cwd=project)
    for folder in ("../x", ".."):
        told = user.sh("mkdir -p ../x && echo kept >>../x/f", "--rw", folder, cwd=project).stderr
        assert told == ""
    assert (user.home / "src/x/f").read_text() == "kept\n" * 2


def test_files_left_in_the_home_are_kept_and_reported(user):
    script = "mkdir -p ~/out/a ~/.hidden; echo 1 >~/out/a/.f; ln -s a ~/out/l; echo 2 >~/.hidden/f"
    told = user.sh(f"{script}; echo 3 >~/run; chmod 700 ~/run; mkfifo ~/pipe").stderr
    (kept,) = exchange(user).iterdir()
    assert f"They are kept in {kept}." in told
    assert sorted(path.name for path in kept.iterdir()) == ["out", "run"]
    assert (kept / "out/l/.f").read_text() == "1\n" and (kept / "out/l").is_symlink()
    assert (kept / "run").stat().st_mode & 0o777 == 0o700
    assert not (user.home / "out").exists()

    for too_much in ("truncate -s 1G large", "d=$(seq -s/ 65); mkdir -p $d; echo >$d/f"):
        assert "Only some of them could be kept" in user.sh(f"cd; {too_much}").stderr


def test_files_left_beside_a_project_that_lies_directly_in_tmp_are_kept(user):
    with tempfile.TemporaryDirectory(dir="/tmp") as project:
        assert user.sh("f=$(mktemp -p /tmp); rm $f", cwd=project).stderr == ""
        told = user.sh("mkdir -p ../x; echo 1 >../x/f; echo $SLOP_EXCHANGE_DIR", cwd=project)
    (kept,) = Path(told.stdout.strip()).iterdir()
    assert f"such as /tmp/x/f. They are kept in {kept}." in told.stderr
    assert (kept / "x/f").read_text() == "1\n"


def test_programs_own_files_raise_no_alarm(user):
    script = "mkdir -p ~/Downloads ~/.config/x ../app/sub; touch ~/.config/x/f /tmp/f ~/f; rm ~/f"
    assert user.sh(script).stderr == ""
    assert list(exchange(user).iterdir()) == []


def test_worktree_in_a_temporary_folder_is_said_not_to_last(user):
    user.git("commit", "-qm", "first", "--allow-empty")
    assert "/tmp/x is gone when the launch ends" in user.sh("git worktree add -q /tmp/x").stderr
    assert user.sh("git worktree add -q .git/slop-worktrees/y").stderr == ""
