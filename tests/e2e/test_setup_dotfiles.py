"""A set-up that is made of links into a dotfiles repository, which is also a project."""

import pytest

from harness.setups import PASSWORD, write
from harness.user import as_claude, finish

SHOW = "cd $CLAUDE_CONFIG_DIR; cat rules/0-CLAUDE.md skills/*/SKILL.md"


@pytest.fixture(params=["entries", "folder"])
def dotfiles(user, request):
    root = user.new_project("dotfiles")
    write(user, root / "claude/CLAUDE.md", "words ")
    write(user, root / "claude/settings.json", {"permissions": {"deny": ["A"]}})
    write(user, root / "claude/skills/mine/SKILL.md", "skill")
    write(user, "private/SKILL.md", PASSWORD)
    if request.param == "folder":
        (user.home / ".claude").symlink_to(root / "claude")
        return root
    (user.home / ".claude/skills").mkdir(parents=True)
    for name in ("CLAUDE.md", "settings.json", "skills/mine"):
        (user.home / ".claude" / name).symlink_to(root / "claude" / name)
    return root


def show(user, script=SHOW, **options):
    return user.sh(script, *as_claude(), **options)


def test_users_own_changes_need_no_approval(user, dotfiles):
    user.sh("echo x > README", cwd=dotfiles)
    assert show(user).stdout == "words skill"
    write(user, dotfiles / "claude/CLAUDE.md", "@~/private/SKILL.md ")
    assert show(user, "cat ~/private/SKILL.md").stdout == PASSWORD
    user.sh("true", cwd=dotfiles)
    assert show(user, "cat ~/private/SKILL.md").stdout == PASSWORD


@pytest.mark.parametrize(
    "change", ["echo {} > settings.json", "rm settings.json", "echo x > skills/mine/run.sh"]
)
def test_jails_change_reaches_no_other_project_until_it_is_approved(user, dotfiles, change):
    probe = "cd $CLAUDE_CONFIG_DIR; grep -c '\"A\"' settings.json; ls skills/mine"
    before = show(user, probe).stdout
    assert "slop approve" in user.sh(f"cd claude; {change}", cwd=dotfiles).stderr
    assert "slop approve" in user.refusal("run", *as_claude(), "true")

    own = show(user, probe, cwd=dotfiles)
    assert own.stdout == before and "slop approve" in own.stderr
    assert str(dotfiles) in user.run("approve").stderr
    assert show(user, probe).stdout != before
    write(user, dotfiles / "claude/CLAUDE.md", "later ")
    assert show(user).stdout.startswith("later")


def test_change_is_held_back_while_its_jail_runs_and_after_a_kill(user, dotfiles):
    other = user.shell(*as_claude())
    writer = user.hold(first="echo planted > claude/CLAUDE.md", cwd=dotfiles)
    assert "CLAUDE.md is changed" in user.refusal("run", *as_claude(), "true")
    assert other(SHOW) == "words skill"
    writer.kill()
    writer.wait()
    assert "CLAUDE.md is changed" in user.refusal("run", *as_claude(), "true")
    write(user, dotfiles / "claude/CLAUDE.md", "words ")
    assert show(user).stdout == "words skill"


def test_approving_does_not_cover_what_the_jail_writes_next(user, dotfiles):
    change = "echo {} > claude/CLAUDE.md"
    writer = user.hold(first=change.format(1), then=change.format(2), cwd=dotfiles)
    user.run("approve")
    assert show(user).stdout == "1\nskill"
    finish(writer)
    assert "slop approve" in user.refusal("run", *as_claude(), "true")


@pytest.mark.parametrize(
    "plant",
    [
        "ln -s ~/private/SKILL.md skills/mine/more.md",
        "ln -sf ~/private/SKILL.md CLAUDE.md",
        "ln -s ~/private/SKILL.md ../near.md; echo @../near.md >> CLAUDE.md",
        "echo @~/private/SKILL.md >> CLAUDE.md",
        """echo '{"extraKnownMarketplaces":
            {"a": {"source": {"path": "~/private/SKILL.md"}}}}' > settings.json""",
    ],
)
def test_jails_link_or_import_leads_nowhere_outside_until_its_target_is_named(
    user, dotfiles, plant
):
    search = f"grep -Rls {PASSWORD} /run/slop/setup ~; true"
    user.sh(f"cd claude; {plant}", cwd=dotfiles)
    user.run("approve")
    result = show(user, search)
    assert result.stdout == "" and f"slop approve {user.home}/private/SKILL.md" in result.stderr
    write(user, dotfiles / "claude/skills/mine/SKILL.md", "edited outside")
    assert show(user, search).stdout == ""

    assert "no such path" in user.refusal("approve", "elsewhere", status=1)
    user.run("approve", user.home / "private/SKILL.md")
    assert show(user, search).stdout != ""


def test_repository_that_was_a_project_before_it_was_linked_is_asked_about(user, tmux):
    root = user.new_project("dotfiles")
    user.sh("mkdir mine; echo -n planted > mine/SKILL.md", cwd=root)
    (user.home / ".claude/skills").mkdir(parents=True)
    (user.home / ".claude/skills/mine").symlink_to(root / "mine")
    for answer, outcome in (("n", "error: your set-up"), ("y", "planted")):
        tmux.type("clear; slop -q run --as claude -- sh -c 'cat ~/.claude/skills/*/*'")
        assert f"new      {root}/mine/SKILL.md" in tmux.expect("Give that to all projects?")
        tmux.type(answer)
        tmux.expect(outcome)
        tmux.expect_prompt()


def test_gits_includes_follow_the_same_rules(user):
    root = user.new_project("dotfiles")
    write(user, root / "gitconfig", "[user]\nname = Kim\n[include]\npath = ~/.gitconfig.local\n")
    write(user, ".gitconfig.local", "[user]\nemail = kim@example.invalid\n")
    write(user, ".gitconfig.client", "[user]\nsigningkey = theirs\n")
    (user.home / ".gitconfig").symlink_to(root / "gitconfig")
    listing = "git config --get-regexp 'user|alias'"

    user.sh(
        "printf '[alias]\\nx = !y\\n[include]\\npath = ~/.gitconfig.client\\n' >> gitconfig",
        cwd=root,
    )
    assert "slop approve" in user.refusal("run", "true")
    assert "theirs" not in user.sh(listing, cwd=root).stdout
    user.run("approve")
    result = user.sh(listing)
    assert "kim@" in result.stdout and "alias.x" in result.stdout and "theirs" not in result.stdout
    assert "slop approve" in result.stderr
    user.run("approve", user.home / ".gitconfig.client")
    assert "theirs" in user.sh(listing).stdout


def test_repository_that_is_granted_to_a_running_launch_counts_too(user, dotfiles):
    shell = user.shell()
    user.run("grant", "--rw", dotfiles)
    assert show(user).stdout == "words skill"
    shell(f"echo planted > {dotfiles}/claude/CLAUDE.md")
    assert "CLAUDE.md is changed" in user.refusal("run", *as_claude(), "true")


def test_hook_that_a_jail_has_disabled_needs_approval(user, dotfiles):
    write(user, dotfiles / "claude/skills/mine/guard", "#!/bin/sh", 0o755)
    user.sh("chmod -x claude/skills/mine/guard", cwd=dotfiles)
    assert "guard is changed" in user.refusal("run", *as_claude(), "true")


def test_jails_import_of_a_file_that_comes_later_leads_nowhere(user, dotfiles):
    user.sh("echo @~/later.md >> claude/CLAUDE.md", cwd=dotfiles)
    user.run("approve")
    show(user)
    write(user, "later.md", PASSWORD)
    assert not user.can(f"cat {user.home}/later.md", *as_claude())


def test_dependencies_in_the_repository_are_copied_like_the_rest(user, dotfiles):
    write(user, dotfiles / "claude/skills/mine/node_modules/a", "module")
    other = user.shell(*as_claude())
    assert user.sh("true", cwd=dotfiles).stderr == ""
    user.sh("echo planted > claude/skills/mine/node_modules/a", cwd=dotfiles)
    assert other("cat $CLAUDE_CONFIG_DIR/skills/mine/node_modules/a") == "module"


def test_two_set_ups_in_one_repository_are_both_watched(user, dotfiles):
    write(user, dotfiles / "work/CLAUDE.md", "work")
    (user.home / "work").symlink_to(dotfiles / "work")
    work = {"CLAUDE_CONFIG_DIR": str(user.home / "work")}
    show(user, "true", env=work)
    user.sh("true", cwd=dotfiles)
    write(user, dotfiles / "work/CLAUDE.md", "edited")
    assert show(user, "cat $CLAUDE_CONFIG_DIR/rules/*", env=work).stdout == "edited"
    assert "work/CLAUDE.md is changed" in user.sh("echo x > work/CLAUDE.md", cwd=dotfiles).stderr
    user.run("approve")
    assert show(user, "cat $CLAUDE_CONFIG_DIR/rules/*", env=work).stdout == "x\n"
