"""An Account as a client: its folders, and its entry under accountSettings."""

import json
import os
import shlex
import shutil

import pytest
import yaml

from harness.drops import KEPT_OUT, Program
from harness.podman import Podman
from harness.providers import REPLY
from harness.user import ABSENT, as_claude, finish, made_up_key, wait_until, works

ACME, GLOBEX = as_claude("acme"), as_claude("globex")
WHO = "git log -1 --format='%an <%ae>, %cn <%ce>'"
KIM = "Kim Doe <kim@globex.example>, Kim Doe <kim@globex.example>\n"
IDENTITY = {"git": {"name": "Kim Doe", "email": "kim@globex.example"}}
COMMIT = f"git commit -q --allow-empty -m x && {WHO}"


def bind(user, top="", **entries):
    """A list stands for an entry with those folders."""
    entries = {n: {"folders": e} if isinstance(e, list) else e for n, e in entries.items()}
    return user.configure(f"{top}\naccountSettings: {json.dumps(entries)}")


def which(user, cwd, *flags, **options):
    return user.run("accounts", "which", *flags, cwd=cwd, **options).stdout.strip()


def key_in(user, cwd, *flags):
    return user.sh('echo -n "$ANTHROPIC_API_KEY"', *as_claude(), *flags, cwd=cwd).stdout


def refused(user, cwd, *flags, **options):
    return user.refusal("run", *flags, "--", "true", cwd=cwd, **options)


def worktree(user, repository, name):
    user.git("worktree", "add", "-q", "--detach", user.home / name, cwd=repository)
    return user.home / name


@pytest.fixture
def shop(user):
    """A repository in ~/src/globex, which is bound. The default Account is acme."""
    user.add_key("acme")
    user.add_key("globex")
    user.run("accounts", "default", "acme")
    repository = user.new_project("src/globex/shop")
    user.write(repository / "plan", "globex's plan\n")
    user.git("add", ".", cwd=repository)
    user.git("commit", "-q", "-m", "first", cwd=repository)
    bind(user, globex=["~/src/globex"])
    return repository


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


def test_worktree_is_the_clients_wherever_it_lies(user, shop):
    user.run("run", "true")
    tree = worktree(user, shop, "trees/shop/fix")
    assert which(user, tree) == "globex"
    assert f"a worktree of {shop}" in refused(user, tree, *ACME)
    assert f"a worktree of {shop}" in refused(user, user.project, *ACME, "--ro", tree / "plan")
    assert not user.can("cat shop/fix/plan", *ACME, cwd=user.home / "trees")
    assert key_in(user, tree) == made_up_key("globex")
    assert user.can("git log", *as_claude(), cwd=tree)


@pytest.mark.parametrize(
    "change",
    [
        "rm $TREE/.git",
        "rm $TREE/.git && git init -q $TREE",
        "echo gitdir: $HOME/app/.git >$TREE/.git",
        "rm -r .git/worktrees",
    ],
)
def test_worktree_stays_the_clients_whatever_becomes_of_its_pointers(user, shop, change):
    user.run("run", "true")
    tree = worktree(user, shop, "fix")
    user.run("run", *as_claude(), "true", cwd=shop)  # a Jail could do it from here on
    assert os.system(f"cd {shop} && HOME={user.home} TREE={tree} && {change}") == 0

    assert which(user, tree) == "globex"
    assert "is bound to Account globex" in refused(user, tree, *ACME)
    assert which(user, tree.rename(user.home / "moved")) == "globex"
    assert which(user, user.new_project("fix")) == "acme"


def test_no_jail_gives_a_folder_to_another_account_by_gits_pointers(user, shop):
    user.sh(f"echo gitdir: {shop}/.git >.git", *ACME, cwd=user.write("loose/a", "").parent)
    assert "loose/.git.undone names" in refused(user, user.home / "loose", *as_claude())
    (user.home / "loose/.git.undone").unlink()
    assert which(user, user.home / "loose") == "acme"

    # Between them, two Jails can write both ends of a worktree.
    bind(user, acme=["~/app"], globex=["~/src/globex"])
    user.run("run", *as_claude(), "true", cwd=shop.parent)
    user.git("commit", "-q", "--allow-empty", "-m", "first")
    tree = worktree(user, user.project, "src/globex/planted")
    for who in (ACME, GLOBEX, as_claude(), []):
        assert "claimed for different Accounts" in refused(user, tree, *who)


def test_repository_made_above_a_bound_folder_does_not_take_it_over(user, shop):
    papers = user.write("src/globex/papers/a", "").parent
    user.sh("git init -q", *ACME, cwd=user.home / "src")
    assert "src/.git has appeared above a bound folder" in refused(user, papers, *as_claude())
    assert key_in(user, shop) == made_up_key("globex")
    shutil.rmtree(user.home / "src/.git")
    assert which(user, papers) == "globex"


def test_folder_that_was_bound_inside_a_checkout_is_launched_in(user, shop):
    part = user.write("app/part/a", "").parent
    user.run("accounts", "add", "globex", "--folder", part)
    assert key_in(user, part) == made_up_key("globex")


def test_jail_above_its_own_folder_writes_it_and_cannot_move_it(user, shop):
    src = user.home / "src"
    assert user.can("touch globex/new && mkdir other && mv other moved", *GLOBEX, cwd=src)
    assert not user.can("mv globex moved/", *GLOBEX, cwd=src)


def test_jail_cannot_make_the_folder_above_a_worktree(user, shop):
    mine = user.new_project("src/mine")
    git = "git -C globex/shop worktree"
    script = f"{git} add -q --detach ../../t && mv t/.git . && {git} repair $PWD"
    user.sh(script, *GLOBEX, cwd=mine.parent)
    assert key_in(user, mine) == made_up_key("acme")


def test_granted_folder_above_its_own_is_written_and_not_moved(user, shop):
    shell = user.shell(*GLOBEX)
    user.run("grant", "--rw", user.home / "src")
    assert works(shell, "cd ~/src && touch globex/new && mkdir other && mv other moved")
    assert not works(shell, "mv ~/src/globex ~/src/moved/")


@pytest.mark.parametrize("who", [as_claude(), []])
def test_worktree_that_a_jail_made_chooses_no_account_until_the_user_has(user, shop, who):
    notes = user.write("notes/diary", "text").parent
    script = f"git worktree add -q --detach t && mv t/.git {notes} && git worktree repair {notes}"
    user.sh(script, *GLOBEX, "--rw", notes, cwd=shop)
    assert "a Jail could have chosen the Account here" in refused(user, notes, *who)
    assert "is bound to Account globex" in refused(user, notes, *ACME)

    user.run("accounts", "default", "globex")
    assert key_in(user, notes) == made_up_key("globex")
    user.run("accounts", "default", "acme")
    assert "once with --account" in refused(user, notes, *who)
    user.run("run", *GLOBEX, "true", cwd=notes)
    assert key_in(user, notes) == made_up_key("globex")


def test_worktrees_that_jails_have_had_choose_once_bound_and_when_made_again(user, shop):
    user.configure("")
    tree = worktree(user, shop, "fix")
    assert key_in(user, tree) == made_up_key("acme")
    said = user.run("accounts", "add", "globex", "--folder", shop).stderr
    assert f"{tree}, a worktree of {shop}, is bound to Account globex" in said
    assert key_in(user, tree) == made_up_key("globex")

    for _ in range(2):
        assert key_in(user, tree := worktree(user, shop, "again")) == made_up_key("globex")
        user.git("worktree", "remove", tree, cwd=shop)


def test_moved_worktree_and_one_inside_it_need_no_word_from_the_user(user, shop):
    user.run("run", "true")
    assert key_in(user, tree := worktree(user, shop, "fix")) == made_up_key("globex")
    user.git("worktree", "move", tree, moved := user.home / "moved", cwd=shop)
    for place in (shop, moved):
        assert key_in(user, place) == made_up_key("globex")
    assert key_in(user, worktree(user, moved, "moved/.worktrees/x")) == made_up_key("globex")


@pytest.mark.parametrize("place", ["bound", "denied", "a/b/c/d/e/fix"])
def test_launch_leaves_the_hooks_in_a_hidden_folder_alone(user, shop, place):
    user.run("run", "true")
    worktree(user, shop, "app/a/b/c/d/e/fix")
    (user.project / "bound").mkdir()
    bind(user, "filesystem: {denied: [denied, late]}", globex=["~/src/globex", "~/app/bound"])
    folder = user.new_project(f"app/{place}/lib") / ".git/hooks"
    hooks = [user.write(folder / "pre-commit", "#!/bin/sh\n", 0o755)]
    shell = user.shell(*ACME)
    hooks.append(user.write(folder / "pre-push", "#!/bin/sh\n", 0o755))
    shell("git init -q made/lib && cp /bin/true made/lib/.git/hooks/pre-commit && mv made late")
    shell.process.communicate()
    assert all(hook.exists() for hook in hooks)
    assert (user.project / "late/lib/.git/hooks/pre-commit.undone").exists()


def test_worktree_that_lies_deep_in_anothers_project_is_hidden(user, shop):
    user.run("run", "true")
    tree = worktree(user, shop, "app/a/b/c/d/e/fix")
    user.write(tree / ".env", "PASSWORD=secret")
    assert not user.can(f"cat {tree}/plan", *ACME)
    assert not user.can("mv a b", *ACME)
    assert f"{tree} is hidden, since it is a worktree" in user.sh("true", *ACME).stderr
    assert user.can(f"cat {tree}/plan", *GLOBEX)
    user.run("accounts", "add", "acme", "--folder", tree)
    assert user.can(f"cat {tree}/plan", *ACME)


@pytest.mark.parametrize("how", ["add", "move", "copy"])
def test_worktree_that_is_made_in_anothers_running_launch_ends_that(user, shop, how):
    elsewhere = worktree(user, shop, "elsewhere")
    own, other = user.shell(*GLOBEX), user.shell(*ACME)
    if how == "copy":
        shutil.copytree(elsewhere, user.home / "copy").rename(user.project / "fix")
    elif how == "move":
        user.git("worktree", "move", elsewhere, user.project / "fix", cwd=shop)
    else:
        worktree(user, shop, "app/fix")
    assert other.process.wait(30) != 0
    assert "fix has become a worktree of another Account's" in other.process.stderr.read()
    assert works(own, "cat fix/plan") and not user.can("cat fix/plan", *ACME)


@pytest.mark.parametrize("name", [".git", ".git.undone"])
def test_copy_of_a_worktree_is_refused_to_others_while_it_points_there(user, shop, name):
    copy = shutil.copytree(worktree(user, shop, "fix"), user.home / "copy")
    pointer = (copy / ".git").rename(copy / name)
    (copy / "src").mkdir()
    for place in (copy, copy / "src"):
        mounted = refused(user, user.project, *ACME, "--ro", place)
        for line in (mounted, refused(user, place, *as_claude())):
            assert "is bound to Account globex" in line and f"{pointer} names" in line
    assert key_in(user, copy, "--account", "globex") == made_up_key("globex")
    user.run("accounts", "add", "acme", "--folder", copy / "src")
    assert user.can(f"ls {copy}/src", *ACME, "--ro", copy / "src")
    pointer.unlink()
    assert key_in(user, copy) == made_up_key("acme")


def test_pointer_that_lies_beside_a_real_one_hides_nothing(user, shop):
    user.sh(f"echo 'gitdir: {shop}/.git/worktrees/none' >.git.undone", *ACME)
    assert user.can("cat .git/HEAD", *ACME)


def test_worktree_follows_a_folder_that_is_moved_and_listed_anew(user, shop):
    tree = worktree(user, shop, "fix")
    user.run("run", "true", cwd=tree)
    shop.parent.rename(user.home / "globex")
    bind(user, globex=["~/globex"])
    assert key_in(user, tree) == made_up_key("globex")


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


def test_entry_lies_between_the_two_files_however_the_account_was_chosen(user, shop):
    entry = {"projectEnv": {"B": "entry", "C": "entry"}, "filesystem": {"denied": ["private"]}}
    bind(user, "projectEnv: {A: user, B: user}", acme=entry, globex=["~/src/globex"])
    user.write("app/private", "text")
    user.trust("projectEnv: {C: project}")
    show = "echo -n $A $B $C; cat private 2>&- || :"
    assert user.sh(show, *as_claude()).stdout == "user entry project"
    assert user.sh(show, *ACME).stdout == "user entry project"
    assert user.sh(show, *GLOBEX).stdout == user.sh(show).stdout == "user user projecttext"


def test_entry_of_a_folders_account_holds_without_a_credential_too(user, shop):
    entry = {"folders": ["~/src/globex"], "projectEnv": {"A": "entry"}, **IDENTITY}
    entry |= {"network": {"allow": ["docs.globex.example"]}, "tools": {"blocked": ["bash"]}}
    bind(user, globex=entry)
    assert user.sh(f"echo $A $ANTHROPIC_API_KEY; {COMMIT}", cwd=shop).stdout == "entry\n" + KIM
    assert user.run("-q", "shell", input="echo $0", cwd=shop).stdout == "/bin/sh\n"
    assert "docs.globex.example" in user.run("hosts", "list", cwd=shop).stdout
    assert "docs.globex.example" not in user.run("hosts", "list").stdout


def test_default_chooses_among_a_folders_accounts_without_a_credential_too(user, shop):
    entry = {"folders": ["~/src/globex"], "projectEnv": {"WHOSE": "acme's"}}
    bind(user, globex=["~/src/globex"], acme=entry)
    assert user.sh("echo -n $WHOSE", cwd=shop).stdout == "acme's"


def test_entry_can_turn_the_users_set_up_off(user, shop):
    user.write(".claude/CLAUDE.md", "my own rules")
    bind(user, globex={"globalContext": False})
    read = 'grep -Rsh "my own" "$CLAUDE_CONFIG_DIR" || :'
    assert user.sh(read, *ACME).stdout == "my own rules\n"
    assert user.sh(read, *GLOBEX).stdout == ""


@pytest.mark.parametrize("mode", ["workspace", "permissive"])
def test_accounts_identity_outranks_the_users_and_the_repositorys(user, shop, mode):
    user.write(".gitconfig", "[user]\nname = Me\nemail = me@home.example")
    bind(user, f"filesystem: {{mode: {mode}}}", globex={"folders": ["~/src/globex"], **IDENTITY})
    assert user.sh(COMMIT, *ACME).stdout.startswith("Me <me@home.example>")
    assert user.sh(COMMIT, *GLOBEX).stdout == KIM

    user.git("config", "user.email", "old@home.example", cwd=shop)
    user.git("config", "author.name", "Old", cwd=shop)
    env = {"GIT_COMMITTER_NAME": "Exported", "GIT_AUTHOR_EMAIL": "exported@home.example"}
    assert user.sh(COMMIT, *as_claude(), cwd=shop, env=env).stdout == KIM
    asked = user.sh(COMMIT, *as_claude(), "-e", "GIT_COMMITTER_NAME", cwd=shop, env=env)
    assert ", Exported <" in asked.stdout
    assert "kim" not in (shop / ".git/config").read_text()


def test_identity_holds_in_deep_repositories_and_not_in_a_tests_own(user, shop):
    bind(user, globex={"folders": ["~/src/globex"], **IDENTITY})
    deep = [user.new_project(name) for name in ("src/globex/shop/a/b/lib", "more/a/b/lib")]
    for repository in deep:
        user.git("config", "user.email", "old@home.example", cwd=repository)
        user.git("config", "author.name", "Old", cwd=repository)
        script = f"cd {repository} && {COMMIT}"
        assert user.sh(script, *as_claude(), "--rw", user.home / "more", cwd=shop).stdout == KIM

    script = f"git init -q /tmp/t && cd /tmp/t && git config user.email t@test.example && {COMMIT}"
    assert user.sh(script, *as_claude(), cwd=shop).stdout.startswith("Kim Doe <t@test.example>")
    script = COMMIT.replace("git commit", "git -c user.name=Bot commit")
    assert user.sh(script, *as_claude(), cwd=shop).stdout.startswith("Bot <kim@globex.example>")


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


FILES = {
    "empty": "",
    "comments": "# mine\n# more",
    "other keys": "# mine ü\nnesting: true  # why\nprojectEnv:\n  A: |\n    text\n\n# end\n",
    "no last newline": "nesting: true",
    "document": "\ufeff---\r\nnesting: true # ü\r\n...\r\n",
    "no entries": "accountSettings:  # soon\nnesting: true\n",
    "another entry": "accountSettings: # all\n    # Acme\n    acme:\n        folders: [~/app]\n",
    "no folders": "accountSettings:\n  globex:\n    # ü\n    git: {name: Kim}\n",
    "null": "accountSettings:\n  globex:\n    folders: ~ # none\n",
    "empty list": "accountSettings:\n  globex: {folders: []}\n",
    "block list": "accountSettings:\n  globex:\n    folders:\n    - ~/app # ü\n    nesting: true\n",
    "JSON": '{"nesting": true, "accountSettings": {"acme": {}}}',
}


def test_adding_folders_only_inserts_text_into_the_users_file(user, shop):
    odd = user.write('o "d" #d: ü/a', "").parent
    for name, before in FILES.items():
        config = user.configure(before)
        for _ in range(2):
            user.run("accounts", "add", "globex", "--folder", "../src/globex", "--folder", odd)
        after = config.read_bytes().decode()

        expected = yaml.safe_load(before) or {}
        entries = expected["accountSettings"] = expected.get("accountSettings") or {}
        entry = entries.setdefault("globex", {})
        entry["folders"] = [*(entry.get("folders") or []), "~/src/globex", f"~/{odd.name}"]
        assert (json.loads if name == "JSON" else yaml.safe_load)(after) == expected, after
        rest = iter(after)
        assert all(letter in rest for letter in before.replace("~ #", " #")), after
        assert which(user, odd) == "globex"


def test_adding_a_folder_keeps_a_link_and_a_mode_and_loses_none_at_once(user, shop):
    real = user.write("dotfiles/slop.yaml", "# mine\n", 0o640)
    config = user.configure("")
    config.unlink()
    config.symlink_to(real)
    folders = [user.write(f"many/{number}/a", "").parent for number in range(6)]
    for process in [
        user.start("accounts", "add", "globex", "--folder", f, umask=0o77) for f in folders
    ]:
        finish(process)
    assert config.is_symlink() and real.stat().st_mode & 0o777 == 0o640
    assert sorted(user.json("accounts", "show", "globex")[0]["folders"]) == list(map(str, folders))


def test_folder_that_cannot_be_added_changes_nothing(user, shop):
    def attempt(folder, complaint, text="# mine\n", mode=0o600):
        config = user.write(".config/slop/config.yaml", text, mode)
        flags = ["--type", "oauth", "--folder", shop, "--folder", folder]
        assert complaint in user.refusal("accounts", "add", "new", *flags, status=1)
        assert config.read_text() == text and len(user.json("accounts", "list")) == 2

    user.sh("ln -s ../src link")
    attempt(shop, "as it is written", "projectEnv:\n  TEXT: |\n    no newline")
    attempt("missing", "there is no such folder")
    attempt(shop / "plan", "there is no such folder")
    attempt(user.home, "holds your home directory")
    attempt("link", "a Jail could have made a link")
    attempt(user.write("{x}/a", "").parent, "Rename it")
    attempt(shop, "Put this there yourself", "accountSettings: {acme: &a {folders: []}, new: *a}")
    assert "new" in user.refusal("accounts", "add", "new", "--folder", shop, status=1)
    attempt(shop, "Where that file comes from, add: accountSettings", mode=0o444)
