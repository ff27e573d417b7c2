"""An Account's folders are its alone."""

import shlex
import shutil

import pytest

from harness.clients import (
    ACME,
    COMMIT,
    GLOBEX,
    IDENTITY,
    KIM,
    WHO,
    bind,
    key_in,
    refused,
    which,
    worktree,
)
from harness.drops import KEPT_OUT, Program
from harness.podman import Podman
from harness.providers import REPLY
from harness.user import ABSENT, as_claude, made_up_key, wait_until, works


def test_claude_in_a_clients_folder_sends_that_key_and_commits_as_that_person(user, providers):
    user.add_key("acme")
    user.run("accounts", "default", "acme")
    shop = user.new_project("src/globex/shop")
    flags = ["--type", "apikey", "--key-stdin", "--folder", ".."]
    user.run("accounts", "add", "globex", *flags, input=made_up_key("globex"), cwd=shop)
    with (user.home / ".config/slop/config.yaml").open("a") as file:
        file.write("    git: {name: Kim Doe, email: kim@globex.example}\n")
    providers.command = COMMIT

    words = [*providers.flags, "claude", "-p", "hi", "--allowedTools", "Bash"]
    result = user.run(*words, cwd=shop)
    assert result.stdout == REPLY + "\n" and "with Account globex" in result.stderr
    assert providers.credentials == {made_up_key("globex")}
    assert user.git(*shlex.split(WHO)[1:], cwd=shop) == KIM


def test_folder_ranks_before_the_users_default_and_says_so(user, shop):
    bind(user, "defaultAccount: acme", globex=["~/src/globex"])
    assert key_in(user, shop) == made_up_key("globex")
    assert key_in(user, user.project) == made_up_key("acme")
    assert [which(user, cwd) for cwd in (shop, shop.parent, user.home)] == ["globex"] * 2 + ["acme"]

    why = f"{shop.parent} is bound to Account globex"
    assert user.json("accounts", "which", cwd=shop) == [{"name": "globex", "chosenBy": why}]
    (shown,) = user.json("accounts", "show", "globex", cwd=shop)
    assert (shown["chosenBy"], shown["folders"]) == (why, [str(shop.parent)])
    assert [row.get("chosenBy") for row in user.json("accounts", "list")] == [
        "defaultAccount in the user's file",
        None,
    ]
    row = {"kind": "account", "value": "globex", "source": why}
    assert row in user.json("validate", "--as", "claude", cwd=shop)
    assert row | {"kind": "accountSettings"} in user.json("validate", cwd=shop)


def test_which_prints_nothing_for_the_shared_login_and_leaves_nothing_behind(user):
    assert which(user, user.project) == "" and user.json("accounts", "which") == []
    assert not (user.state / "slop").exists()


def test_no_flag_variable_or_file_makes_it_anothers(user, shop):
    named = user.write("other.yaml", "defaultAccount: acme")
    for flags in (["--account", "acme"], ["--config", named], ["--dry-run", "--account", "acme"]):
        for more in ([], ["--no-project-config"], ["--profile", "full"]):
            line = refused(user, shop, *as_claude(), *flags, *more)
            assert "Account acme" in line and "is bound to Account globex" in line
    line = refused(user, shop, *as_claude(), env={"NIX_SLOP_DEV_ACCOUNT": "acme"})
    assert "(NIX_SLOP_DEV_ACCOUNT)" in line
    assert key_in(user, shop, "--account", "globex") == made_up_key("globex")

    user.write(shop / "slop.yaml", "defaultAccount: acme")
    user.run("trust", cwd=shop)
    assert "defaultAccount in the project's file" in refused(user, shop, *as_claude())
    assert key_in(user, shop, "--no-project-config") == made_up_key("globex")

    named.write_text("accountSettings: {acme: {folders: [~/src/globex/shop]}}")
    assert "in the user's file only" in refused(user, shop, *ACME, "--config", named)


def test_link_and_dots_lead_to_the_same_folder(user, shop):
    (user.home / "short").symlink_to("src/globex")
    assert which(user, user.home / "short/shop") == "globex"
    for path in ("../short/shop", "../app/../src/globex/shop/plan"):
        assert "is bound to Account globex" in refused(user, user.project, *ACME, "--ro", path)
    bind(user, globex=["~/short/"])
    assert which(user, shop) == "globex"
    assert which(user, user.new_project("src/globex-two")) == "acme"


@pytest.mark.parametrize("who", [ACME, []])
def test_launch_or_mount_above_a_bound_folder_does_not_see_it(user, shop, who):
    notes, src = user.write("src/notes", "text"), user.home / "src"
    read = f"cat {shop}/plan"
    assert user.can(f"cat {notes}", *who, cwd=src)
    assert not user.can(read, *who, cwd=src)
    assert f"{shop.parent} is hidden, since" in user.sh("true", *who, cwd=src).stderr
    assert not user.can("mv globex taken", *who, cwd=src)
    assert not user.can(read, *who, "--rw", src)
    assert user.sh(read, *GLOBEX, cwd=src).stderr == user.sh("true", *who).stderr == ""
    assert user.can(read, *GLOBEX, "--ro", shop)


def test_writable_home_does_not_show_a_bound_folder_or_its_worktrees(user, shop):
    user.run("run", "true")
    tree = worktree(user, shop, "trees/deep/fix")
    bind(user, "filesystem: {mode: permissive}", globex=["~/src/globex"])
    for place in (shop, tree):
        assert not user.can(f"cat {place}/plan", *ACME)
        assert user.can(f"cat {place}/plan", *GLOBEX)


def test_grant_is_refused_also_for_a_folder_that_was_bound_after_the_start(user, shop):
    late = user.write("late/plan", "text").parent
    notes = user.write("src/notes", "text")
    shell = user.shell(*ACME)
    user.run("accounts", "add", "globex", "--folder", late)
    for path in (shop, late):
        assert "is bound to Account globex" in user.refusal("grant", "--ro", path, status=1)
    user.run("grant", "--ro", notes.parent)
    assert works(shell, f"cat {notes}") and not works(shell, f"cat {shop}/plan")

    user.run("accounts", "add", "globex", "--folder", user.project)
    user.run("grant", "--ro", user.write("more/a", "text"))
    assert works(shell, "cat ~/more/a && touch b")

    own = user.shell(*GLOBEX, cwd=shop)
    user.run("grant", "--ro", late, cwd=shop)
    assert works(own, f"cat {late}/plan")

    bind(user, acme=["~/src/globex"])
    assert "when the launch began" in user.refusal("grant", "--ro", shop, status=1)


def test_drop_from_a_bound_folder_reaches_only_its_account(user, shop):
    brief = user.write("src/globex/brief.txt", "text")
    assert KEPT_OUT in Program(user, *ACME).paste(str(brief))
    assert KEPT_OUT not in Program(user, *GLOBEX).paste(str(brief))


def test_local_agent_in_a_bound_folder_has_that_folder_and_no_other(user, shop):
    bind(user, acme=["~/app"], globex=["~/src/globex"])
    who = ["--as", "pi-local"]
    assert (
        user.sh('cat plan; echo "$ANTHROPIC_API_KEY"', *who, cwd=shop).stdout == "globex's plan\n\n"
    )
    assert "bound to Account acme" in refused(user, shop, *who, "--ro", user.project)


def test_path_set_up_and_git_settings_are_no_roads_into_it(user, shop):
    tool = user.write("src/globex/bin/deploy", "#!/bin/sh\necho globex-only", 0o755)
    skill = user.write("src/globex/skills/audit/SKILL.md", "globex-only")
    (user.home / ".claude/skills").mkdir(parents=True)
    (user.home / ".claude/skills/audit").symlink_to(skill.parent)
    user.write(".claude/CLAUDE.md", "@~/src/globex/rules.md")
    user.write("src/globex/rules.md", "globex-only")
    user.write("src/globex/gitconfig", "[alias]\nours = globex-only")
    user.write(".gitconfig", '[includeIf "gitdir:~/src/globex/"]\npath = ~/src/globex/gitconfig')
    env = {"PATH": f"{user.env['PATH']}:{tool.parent}"}

    def found(who):
        script = "grep -Rls globex-only /.slop ~/src | xargs -rn1 basename"
        return set(user.sh(script, *who, "--rw", shop.parent.parent, env=env).stdout.split())

    copies = "grep -Rls globex-only /run/slop/setup || :"
    assert "SKILL.md" in user.sh(copies, *GLOBEX).stdout and user.sh(copies, *ACME).stdout == ""
    assert user.sh("deploy", *GLOBEX, env=env).stdout == "globex-only\n"
    user.sh("deploy", *ACME, env=env, status=127)
    assert found(ACME) == set()
    user.run("approve")
    assert {"SKILL.md", "rules.md", "deploy"} < found(GLOBEX)


def test_inner_of_two_nested_folders_wins_and_neither_sees_the_other(user, shop):
    own = user.write(user.new_project("src/own") / "diary", "text")
    above = user.write("src/CLAUDE.md", "acme's rules")
    bind(user, acme=["~/src"], globex=["~/src/globex"])
    assert (which(user, shop), which(user, own.parent)) == ("globex", "acme")
    assert which(user, worktree(user, shop, "src/globex-fix")) == "globex"

    assert user.can(f"cat {above}", *ACME, cwd=own.parent)
    assert not user.can(f"cat {above}", *GLOBEX, cwd=shop)
    for path in (own, above.parent):
        assert "bound to Account acme" in refused(user, shop, *GLOBEX, "--ro", path)
    for name in ("globex/shop", "globex-fix"):
        assert not user.can(f"cat {name}/plan", *ACME, cwd=above.parent)

    bind(user, "filesystem: {mode: permissive}", acme=["~/src"], globex=["~/src/globex"])
    assert user.can("cat plan", *GLOBEX, cwd=shop)
    assert not user.can(f"cat {own}", *GLOBEX, cwd=shop)


def test_mount_is_refused_if_anothers_folder_in_it_cannot_be_hidden_whole(user, shop):
    bind(user, acme=["~/src/globex"], globex=["~/src/globex/shop"])
    assert "bound to Account acme" in refused(user, shop, *GLOBEX, "--ro", user.home / "src")
    assert "further down" in refused(user, user.home / "src", *GLOBEX)


def test_folder_of_several_accounts_takes_any_of_them_and_chooses_none(user, shop):
    user.add_key("initech")
    bind(user, globex=["~/src/globex"], initech=["~/src/../src/globex"])
    assert "the Accounts globex, initech" in refused(user, shop, *as_claude())
    for name in ("globex", "initech"):
        assert key_in(user, shop, "--account", name) == made_up_key(name)
    assert user.can("cat plan", cwd=shop)
    user.run("accounts", "default", "--clear")
    assert "no Account selected" in refused(user, shop, *as_claude())
    user.run("accounts", "default", "initech")
    assert which(user, shop) == "initech"


def test_missing_file_releases_no_folder(user, shop):
    tree = worktree(user, shop, "fix")
    user.run("run", "true", cwd=tree)
    elsewhere = {"XDG_CONFIG_HOME": str(user.home / "empty")}
    assert "XDG_CONFIG_HOME leads to" in refused(user, shop, *as_claude(), env=elsewhere)
    user.configure("").unlink()
    assert "config.yaml is missing" in refused(user, tree, *as_claude())
    assert not user.can(f"cat {shop}/plan", *ACME, cwd=user.home / "src")
    assert key_in(user, user.project) == made_up_key("acme")
    user.configure("")
    assert key_in(user, shop) == made_up_key("acme")


def test_file_in_another_config_home_releases_and_rebinds_no_folder(user, shop):
    user.run("run", "true")
    other = user.write("other/slop/config.yaml", "defaultAccount: acme")
    env = {"XDG_CONFIG_HOME": str(user.home / "other")}
    assert "XDG_CONFIG_HOME leads to" in refused(user, shop, *as_claude(), env=env)
    assert not user.can(f"cat {shop}/plan", *ACME, cwd=user.home / "src", env=env)
    user.run("run", *as_claude(), "true", env=env)
    line = user.refusal("accounts", "add", "acme", "--folder", shop, env=env, status=1)
    assert "XDG_CONFIG_HOME leads to" in line and other.read_text() == "defaultAccount: acme"

    other.write_text("accountSettings: {acme: {folders: [~/src/globex/shop]}}")
    assert "XDG_CONFIG_HOME leads to" in refused(user, shop, *as_claude(), env=env)
    (user.home / "alias").symlink_to(".config")
    user.run("run", *GLOBEX, "true", cwd=shop, env={"XDG_CONFIG_HOME": str(user.home / "alias")})
    (user.home / "alias").unlink()
    assert "XDG_CONFIG_HOME leads to" in refused(user, shop, *as_claude(), env=env)
    user.configure("").unlink()
    user.run("run", *ACME, "true", cwd=shop, env=env)
    user.configure("")
    assert "XDG_CONFIG_HOME leads to" in refused(user, shop, *GLOBEX)


def test_renamed_folder_stays_bound_and_so_does_the_one_in_its_place(user, shop):
    user.run("run", "true")
    old = shop.parent.rename(user.home / "src/old")
    assert which(user, old / "shop") == "globex"
    assert not user.can("cat old/shop/plan", *ACME, cwd=old.parent)
    assert which(user, user.new_project("src/globex/new")) == "globex"
    assert which(user, worktree(user, old / "shop", "fix")) == "globex"
    user.configure("")
    assert which(user, old / "shop") == "acme"


def test_link_that_a_jail_leaves_in_a_bound_folders_place_is_not_followed(user, shop):
    user.run("run", "true")
    shutil.rmtree(shop.parent)
    user.sh("ln -s ../app globex", *GLOBEX, cwd=user.home / "src")
    result = user.sh("echo -n $ANTHROPIC_API_KEY", *as_claude())
    assert result.stdout == made_up_key("acme") and "could have made a link" in result.stderr


def test_deleted_folder_and_removed_account_stop_no_other_launch(user, shop):
    gone = user.write("src/gone/deep/a", "").parent
    user.run("accounts", "add", "globex", "--folder", gone)
    shutil.rmtree(gone.parent)
    assert "its folders take no other" in user.run("accounts", "remove", "globex").stderr
    user.run("gc", "--gone", "--yes")

    assert key_in(user, user.project) == made_up_key("acme")
    assert "Account globex is not declared" in refused(user, shop, *as_claude())
    assert "is bound to Account globex" in refused(user, shop, *ACME)

    above = user.shell(*ACME, cwd=user.home / "src")
    back = user.write(gone / "a", "text")
    wait_until(lambda: not works(above, f"cat {back}"))
    assert "is bound to Account globex" in refused(user, gone, *ACME)


@pytest.mark.parametrize(
    ("entries", "complaint"),
    [
        ({"globex": ["~/src/globx"]}, "there is no such folder"),
        ({"globex": ["~/src/globex/shop/plan"]}, "there is no such folder"),
        ({"globex": ["~/"]}, "holds your home directory"),
        ({"globex": ["src"]}, "folders must start with /"),
        ({"globex": {"folders": "~/src"}}, "folders must hold a list"),
        ({"globex": {"git": "Kim"}}, "git must hold keys"),
        ({"globex": {"git": {"email": "<kim@a.test>"}}}, "email must be one line"),
        ({"globex": {"defaultAccount": "acme"}}, 'unknown key "defaultAccount"'),
        ({"globx": {"nesting": False}}, "an entry for globx, and there is no such Account"),
    ],
)
def test_bad_entry_is_one_error_and_changes_nothing(user, shop, entries, complaint):
    config = bind(user, **entries)
    before = sorted(user.state.rglob("*"))
    line = refused(user, user.project, *ACME)
    assert complaint in line and str(config) in line
    assert complaint in user.refusal("validate", status=1)
    assert sorted(user.state.rglob("*")) == before


def test_dry_run_notes_nothing_and_a_torn_note_is_passed_over(user, shop):
    notes = user.state / "slop/sightings"
    user.run("--dry-run", "claude", cwd=shop)
    assert not notes.exists()
    tree = worktree(user, shop, "odd\tname\\\nü")
    notes.write_text("\nw\t0\t12")
    user.run("run", "true", cwd=shop)
    (tree / ".git").unlink()
    assert which(user, tree) == "globex"


@pytest.mark.user_only
def test_inner_launch_keeps_the_identity_and_the_hidden_folders(user, shop):
    bind(user, acme={"nesting": True, **IDENTITY}, globex=["~/src/globex"])
    user.new_project("src/own")
    inner = f"cd own && slop -q run -- sh -c {shlex.quote(COMMIT)}"
    assert user.sh(inner, *as_claude(), cwd=user.home / "src").stdout == KIM
    inner = "slop -q run -- cat globex/shop/plan"
    assert not user.can(inner, *as_claude(), cwd=user.home / "src")


@pytest.mark.user_only
def test_container_does_not_see_a_bound_folder(user, shop):
    podman = Podman()
    try:
        bind(user, f"tools: {{podman: {podman.socket}}}", globex=["~/src/globex"])
        script = "podman run --rm -v $PWD:/src box cat /src/globex/shop/plan"
        assert user.can(script, *GLOBEX, cwd=user.home / "src")
        assert not user.can(script, *ACME, cwd=user.home / "src", cause=ABSENT)
    finally:
        podman.clear()
        podman.close()


def test_login_and_lightweight_launch_do_not_wait_for_other_entries(user, shop):
    user.add_login("initech")
    bind(user, "agents: {echo: {lightweightArgs: [hi]}}", nobody=["~/none"])
    user.run("accounts", "login", "initech", "--dry-run")
    assert user.run("-q", "echo", "hi", cwd=shop).stdout == "hi\n"
    assert "no such Account" in user.refusal("echo", "other")
