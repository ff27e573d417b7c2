"""A trusted slop.yaml that chose an Account is never done without, unless the user says so."""

import subprocess

import pytest

from harness.terminal import Pty
from harness.user import as_claude, made_up_key

CHOICE = "defaultAccount: client\n"
LAUNCH = ["-q", "run", *as_claude(), "sh", "-c", "echo -n $ANTHROPIC_API_KEY"]


@pytest.fixture(autouse=True)
def accounts(user):
    for name in ("own", "client"):
        user.add_key(name)
    user.run("accounts", "default", "own")
    user.git("commit", "-qm", "first", "--allow-empty")


def runs_under(user, name, **options):
    return user.run(*LAUNCH, **options).stdout == made_up_key(name)


def add_worktree(user, name):
    user.git("worktree", "add", "-q", user.home / name)
    return user.home / name


@pytest.mark.parametrize(
    "change",
    ["rm slop.yaml", "mv slop.yaml slop.yml", ": > slop.yaml", "echo 'agent: claude' > slop.yaml"],
)
def test_script_is_refused_once_the_jail_has_undone_the_choice(user, change):
    user.trust(CHOICE)
    assert runs_under(user, "client")
    user.sh(change)
    assert "slop trust" in user.refusal(*LAUNCH)
    assert "slop trust" in user.refusal("--dry-run", "claude")

    assert "NO LONGER selects Account client" in user.run("trust").stderr
    assert runs_under(user, "own")


def test_terminal_is_told_which_choice_it_would_do_without(user):
    user.trust(CHOICE + "accounts: {client: {type: apikey}}")
    user.sh("rm slop.yaml")
    pty = Pty(user, "run", "true")
    for words in (b"selects Account client", b"limits the Accounts", b"[y/N]"):
        pty.expect(words)
    pty.send(b"n\n")
    assert pty.finish() == 125
    user.write(user.project / "slop.yaml", CHOICE + "accounts: {client: {type: apikey}}")
    assert runs_under(user, "client")


def test_init_does_not_trust_its_file_in_place_of_the_choice(user):
    user.trust(CHOICE)
    user.sh("rm slop.yaml")
    assert "slop trust" in user.run("init").stderr
    assert "has changed" in user.refusal(*LAUNCH)


@pytest.mark.parametrize(
    "tampering", ["true", "echo /x > .git/worktrees/wt/gitdir", "rm -r .git/worktrees/wt"]
)
def test_worktree_without_the_untracked_file_is_refused(user, tampering):
    worktree = add_worktree(user, "wt")
    user.run("trust", cwd=worktree)  # there is nothing to do without yet
    user.trust(CHOICE)
    subprocess.run(tampering, shell=True, cwd=user.project, check=True)
    assert f"{user.project}/slop.yaml was trusted" in user.refusal(*LAUNCH, cwd=worktree)

    named = ["--config", user.project / "slop.yaml"]
    assert user.run(*named, *LAUNCH, cwd=worktree).stdout == made_up_key("client")
    user.write(worktree / "slop.yaml", CHOICE)
    user.run("trust", cwd=worktree)
    assert runs_under(user, "client", cwd=worktree)


def test_choice_made_in_one_worktree_is_missed_in_the_others_but_in_no_other_repository(user):
    first, second = add_worktree(user, "first"), add_worktree(user, "second")
    assert runs_under(user, "own", cwd=second)
    user.write(first / "slop.yaml", CHOICE)
    user.run("trust", cwd=first)
    for checkout in (second, user.project):
        assert f"{first}/slop.yaml was trusted" in user.refusal(*LAUNCH, cwd=checkout)
    assert runs_under(user, "own", cwd=user.new_project("app2"))


def test_checkout_that_the_jail_made_is_refused(user):
    user.trust(CHOICE)
    user.sh("git init -q src")
    assert "none of its own" in user.refusal(*LAUNCH, cwd=user.project / "src")


@pytest.mark.parametrize("outer_file", [False, True])
def test_checkout_that_loses_its_git_directory_does_not_join_the_one_around_it(user, outer_file):
    if outer_file:
        user.trust("defaultAccount: own")
    inner = user.new_project("app/inner")
    user.write(inner / "slop.yaml", CHOICE)
    user.run("trust", cwd=inner)
    (inner / ".git").rename(inner / "aside")
    assert f"{inner}/slop.yaml" in user.refusal(*LAUNCH, cwd=inner)
    assert runs_under(user, "own")

    assert "NO LONGER selects Account client" in user.run("trust", cwd=inner).stderr
    assert runs_under(user, "own", cwd=inner)


@pytest.mark.parametrize("is_old_path_reused", [False, True])
def test_move_does_not_shed_the_choice(user, is_old_path_reused):
    user.trust(CHOICE)
    user.sh("rm slop.yaml")
    moved = user.project.rename(user.home / "moved")
    if is_old_path_reused:
        user.new_project("app")
    assert "slop.yaml was trusted" in user.refusal(*LAUNCH, cwd=moved)


def test_damaged_trust_record_still_counts(user):
    user.trust(CHOICE)
    (user.project / "slop.yaml").unlink()
    (record,) = (user.state / "slop/trust").iterdir()
    record.unlink()
    record.mkdir()
    line = user.refusal(*LAUNCH)
    assert "was trusted and is gone" in line and "Put it back" in line


def test_users_file_behind_a_broken_link_is_not_taken_for_none(user):
    real = user.write("dotfiles/slop.yaml", CHOICE)
    link = user.home / ".config/slop/config.yaml"
    link.parent.mkdir(parents=True)
    link.symlink_to(real)
    assert runs_under(user, "client")
    real.unlink()
    assert "leads nowhere" in user.refusal(*LAUNCH)
    link.unlink()
    assert runs_under(user, "own")
