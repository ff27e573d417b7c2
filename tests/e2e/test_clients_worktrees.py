"""A worktree is its repository's Account's, and no Jail changes that."""

import os
import shutil

import pytest

from harness.clients import ACME, GLOBEX, bind, key_in, refused, which, worktree
from harness.user import as_claude, made_up_key, works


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
    if name == ".git":  # a launch there would get the whole copy
        assert f"{pointer} names" in refused(user, copy / "src", *ACME)
    pointer.unlink()
    assert key_in(user, copy) == made_up_key("acme")


def test_copy_that_was_set_aside_in_anothers_project_is_not_launched_in(user, shop):
    copy = shutil.copytree(worktree(user, shop, "fix"), user.project / "copy")
    pointer = (copy / ".git").rename(copy / ".git.undone")
    assert f"{pointer} names" in refused(user, copy, *ACME)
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
