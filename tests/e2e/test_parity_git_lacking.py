"""git says so, or is stopped, where a repository has settings or hooks that the Jail lacks."""

import re
import shlex

import pytest

from harness.git import first_commit
from harness.parity import AUTHOR, COMMIT, REFUSING, prepare, said, same


@pytest.fixture(autouse=True)
def repository(user):
    first_commit(user)


@pytest.mark.parametrize("place", ["app/third/party", "library"])
def test_repository_further_off_says_what_its_config_lacks(user, place):
    folder = user.new_project(place)
    user.write("conf", "[user]\nemail = work@example.invalid")
    user.write("ignored", "*.swp")
    user.write("hooks/pre-push", REFUSING, 0o755)
    for name in ("linked", "filter"):
        user.write(name, REFUSING, 0o755)
    prepare(
        user,
        f"""cd {folder}; git config include.path ~/conf; git config --add include.path ~/none
        git config core.excludesFile '~/ignored'; git config core.hooksPath ~/hooks; {COMMIT}
        ln -s ~/linked .git/hooks/update; git config filter.x.clean 'sh ~/filter'; touch a.swp""",
    )
    flags = ["--ro", folder] if place == "library" else []
    job = f"cd {folder}; git status -s; git config user.email; git push -q . main:other"
    within = said(user, job, "Ask the user to run: slop grant", *flags, status=1)
    lacking = set(re.findall(r"--ro '(\S+)'", within.stderr))
    assert lacking == {f"{user.home}/{x}" for x in ("conf", "ignored", "hooks", "linked", "filter")}
    assert within.status == 128 and "other" not in user.git("branch", cwd=folder)
    for commit in (f"-C {folder} -c a.b=c commit", f"--git-dir {folder}/.git commit"):
        told = user.sh(f"{COMMIT} && ! git {commit} --allow-empty -qm x", *flags).stderr
        assert told.count("BLOCKED") == 1
    flags += [word for path in lacking for word in ("--ro", path)]
    assert same(user, job, *flags, status=1) == "work@example.invalid\n"


@pytest.mark.parametrize(
    ("condition", "meeting"),
    [
        ("onbranch:work/", "git switch -qc work/x"),
        (
            "onbranch:work/",
            "git branch work/x; git symbolic-ref refs/heads/a refs/heads/work/x;"
            " git symbolic-ref HEAD refs/heads/a",
        ),
        ("gitdir:~/app/third/party/.git/worktrees/", "git worktree add -q ../tree; cd ../tree"),
    ],
)
def test_repository_further_off_lacks_an_include_only_while_its_condition_holds(
    user, condition, meeting
):
    folder = user.new_project("app/third/party")
    user.write("conf", "[user]\nemail = work@example.invalid")
    prepare(user, f"cd {folder}; {COMMIT}; git config 'includeIf.{condition}.path' ~/conf")
    job = f"cd {folder}; {COMMIT} && echo made; {meeting}; {COMMIT}"
    result = user.sh(job, status=128)
    assert result.stdout == "made\n" and "BLOCKED: git lacks" in result.stderr


@pytest.mark.parametrize("condition", ["gitdir:~/link/", "gitdir:link/", "gitdir:~/*/third/"])
def test_include_that_may_hold_through_a_link_stops_a_repository_further_off(user, condition):
    folder = user.new_project("app/third/party")
    user.write("conf", "")
    prepare(user, f"ln -s app ~/link; git -C {folder} config 'includeIf.{condition}.path' ~/conf")
    assert "BLOCKED: git lacks" in user.sh(f"cd {folder}; {COMMIT}", status=128).stderr


LIBGIT2_COMMIT = """/usr/bin/python3 -c 'import pygit2; it = pygit2.Repository(".")
me, head = it.default_signature, it.head.peel()
it.create_commit("HEAD", me, me, "x", head.tree_id, [head.id]); print(me.email)'"""


@pytest.mark.parametrize("place", ["app/node_modules/x", "app/third/party"])
def test_commit_without_an_include_is_stopped_whichever_git_makes_it(user, place):
    folder = user.new_project(place)
    user.write("conf", "[user]\nemail = work@example.invalid")
    prepare(
        user,
        f"""cd {folder}; git config include.path ~/conf; git config --add include.path ~/none
        {COMMIT}; git worktree add -q ../tree; mkdir sub; git config alias.ci commit""",
    )
    empty = "--allow-empty -qm x"
    jobs = [
        f"cd {folder}/sub; /usr/bin/git commit {empty}",
        f"cd /; GIT_DIR={folder}/.git /usr/bin/git commit {empty}",
        f"cd {folder}; /usr/bin/git -C .. -C tree ci {empty}2",
        f"cd {folder}; {LIBGIT2_COMMIT}",
    ]
    script = "".join(f"({job}) >/dev/null; echo $?\n" for job in jobs)
    result = user.sh(f"{script} cd {folder}; git add sub; (set -C; : >yarn.lock); echo $?")
    assert result.stdout.split() == ["128", "128", "128", "1", "0"]
    assert result.stderr.count("BLOCKED: git lacks") == len(jobs)
    advice = f"To show them, give slop grant, or the next launch: --ro '{user.home}/conf'"
    assert f"hooks of {folder}. {advice}\n" in result.stderr
    assert user.git("log", "--all", "--format=%s", cwd=folder) == "x\n"

    result = user.sh(script, "--ro", "../conf")
    assert result.stdout == "0\n" * len(jobs) and "lacks" not in result.stderr
    assert user.git("log", "--all", "--format=%ae", cwd=folder) == "work@example.invalid\n" * 5


@pytest.mark.parametrize("place", ["app/node_modules/x", "library"])
def test_push_without_its_hook_is_stopped_though_it_writes_nothing(user, either_git, place):
    folder = user.new_project(place)
    user.write("hooks/pre-push", REFUSING, 0o755)
    prepare(user, f"cd {folder}; git config core.hooksPath ~/hooks; {COMMIT}")
    git = prepare(user, "command -v git").strip()
    flags = ["--ro", folder] if place == "library" else []
    job = f"{git} -C {folder} push -q {user.project} main:other"
    assert "BLOCKED: git lacks" in user.sh(job, *flags, status=128).stderr
    told = user.sh(job, *flags, "--ro", "../hooks", status=1).stderr
    assert "refused by a hook" in told and "lacks" not in told
    assert "other" not in user.git("branch")


def test_worktree_made_in_the_jail_lacks_what_its_repository_does(user):
    folder = user.new_project("app/third/party")
    user.write("hooks/pre-push", REFUSING, 0o755)
    prepare(user, f"cd {folder}; {COMMIT}; git config core.hooksPath ~/hooks")
    job = f"git -C {folder} worktree add -q ../tree; cd third/tree; git push -q ~/app HEAD:other"
    assert "BLOCKED: git lacks" in user.sh(job, status=128).stderr
    assert "other" not in user.git("branch")


def test_jail_cannot_ask_through_a_config_which_files_the_host_has(user):
    user.write("conf", "")
    prepare(user, "git init -q node_modules/x")
    job = f"""cd node_modules/x; includes='[include]\\npath = ~/conf\\npath = ~/none\\n'
        printf "$includes" >>.git/config; git status -s
        cd ..; git init -q new; cd new; printf "$includes" >>.git/config; {COMMIT}"""
    told = user.sh(job).stderr
    assert f"grant --ro '{user.home}/conf' --ro '{user.home}/none'" in told
    assert told.count("git lacks") == 1


def test_jail_cannot_ask_through_a_condition_which_folders_the_host_has(user):
    prepare(user, "git init -q node_modules/x")
    job = """cd node_modules/x
        printf '[includeIf "gitdir:~/none/"]\\npath = ~/conf\\n' >>.git/config; git status -s"""
    assert "git lacks" in user.sh(job).stderr


def test_link_out_of_the_git_directory_is_not_passed_over(user):
    names = ("info/exclude", "info/attributes", "hooks/pre-commit.d/lint", "config")
    user.write("away/exclude", "*.swp")
    user.write("away/attributes", "f eol=lf")
    user.write("away/lint", REFUSING, 0o755)
    links = "; ".join(f"ln -sf ~/away/$(basename {x}) .git/{x}" for x in names)
    prepare(user, f"mkdir .git/hooks/pre-commit.d; mv .git/config ~/away; {links}; touch a.swp")
    job = f"git status -s; git check-attr eol f; {COMMIT}"
    within = said(user, job, "BLOCKED: git lacks")
    assert all(f"--ro '{user.home}/away/{x.split('/')[-1]}" in within.stderr for x in names)
    assert same(user, job, "--ro", "../away").endswith("f: eol: lf\n")


def test_commit_goes_on_without_a_file_that_cannot_change_it(user):
    user.write("it's away", "")
    names = "info/exclude hooks/pre-commit.sample hooks/pre-commit.old hooks/pre-receive"
    prepare(
        user,
        f"""git init -q a/b; git -C a/b config commit.template "$HOME/it's away"
        for x in {names}; do ln -sf ~/"it's away" .git/$x; done
        ln -sf ~/.gitconfig a/b/.git/info/x; touch ~/sample; ln -sf ~/sample .git/hooks/a.sample""",
    )
    for folder in (".", "a/b"):
        told = user.sh(f"cd {folder}; {COMMIT}").stderr
        assert told.startswith("[slop] git lacks") and "sample" not in told
        advice = shlex.split(told.splitlines()[0].split("slop grant")[1])
        assert advice == ["--ro", f"{user.home}/it's away"]


def test_include_behind_a_link_of_the_users_is_not_passed_over(user):
    user.write("dotfiles/work", "[user]\nemail = work@example.invalid")
    prepare(
        user, "ln -s dotfiles ~/own; git init -q a/b; git -C a/b config include.path ~/own/work"
    )
    told = user.sh("cd a/b; ! git commit --allow-empty -m x").stderr
    assert "BLOCKED" in told and f"--ro '{user.home}/own/work'" in told
    assert user.sh(f"cd a/b; {AUTHOR}", "--ro", "../own/work").stdout == "work@example.invalid\n"


@pytest.mark.parametrize("place", ["remotes", "remotes/x.git"])
def test_push_is_refused_if_its_target_lacks_a_hook(user, place):
    user.write("hooks/pre-receive", REFUSING, 0o755)
    prepare(
        user,
        """git init -q --bare ~/remotes/x.git; git -C ~/remotes/x.git config core.hooksPath ~/hooks
        git init -q --bare free.git; mkdir sub
        git remote add up ../remotes/x; git config remote.pushDefault up""",
    )
    flags = ["--rw", user.home / place]
    job = """git push -q free.git main; cd sub; git -c push.default=current push
        git push up main; git push -o x file://$HOME/remotes/x.git main"""
    assert user.sh(job, *flags, status=128).stderr.count("BLOCKED: git lacks") == 3
    told = user.sh("git push up main", *flags, "--ro", "../hooks", status=1).stderr
    assert "refused by a hook" in told and "[slop]" not in told
