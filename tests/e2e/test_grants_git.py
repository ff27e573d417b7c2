"""git in a folder that a running launch is granted works as it does after a launch with --rw."""

import shutil

import pytest

from harness.user import works

HOME = "[user]\nname = Me\nemail = me@home.example\n"
WORK = "[user]\nemail = me@work.example\n"


def commit(folder):
    return f"git -C {folder} commit -q --allow-empty -m Made 2>&1"


@pytest.mark.parametrize("is_cloned_anew", [False, True])
def test_git_is_protected_in_a_writable_sibling(user, is_cloned_anew):
    lib = user.new_project("lib")
    shell = user.shell()
    if is_cloned_anew:
        user.run("grant", "--rw", lib)
        assert works(shell, f"git -C {lib} status")
        shutil.rmtree(lib)
        user.new_project("lib")
    user.write("lib/.git/hooks/pre-push", "#!/bin/sh\n", 0o755)
    user.git("config", "core.editor", "users-own", cwd=lib)
    user.run("grant", "--rw", lib)
    shell(f"cd {lib}; touch file .envrc; git add file")
    assert works(shell, "git -c user.name=A -c user.email=a@b.c commit -m Made")
    shell("git config core.fsmonitor planted; echo planted > .git/hooks/post-commit")
    shell("git init -q inner; git -C inner config core.fsmonitor planted")
    assert not works(shell, "mv .git moved")

    assert "Made" in user.git("log", cwd=lib)
    assert "planted" not in (lib / ".git/config").read_text()
    assert not (lib / ".git/hooks/post-commit").exists()
    assert f"{lib}/.envrc" in shell.process.communicate()[1]
    assert "planted" not in (lib / "inner/.git/config").read_text()
    assert user.git("config", "core.editor", cwd=lib) == "users-own\n"
    assert (lib / ".git/hooks/pre-push").exists()


def test_worktree_of_the_project_works_once_granted(user):
    user.git("commit", "-q", "--allow-empty", "-m", "First")
    shell = user.shell()
    user.git("worktree", "add", "-q", "../second")
    user.run("grant", "--rw", "../second")
    shell("cd ../second")
    assert works(shell, "git -c user.name=A -c user.email=a@b.c commit --allow-empty -m Second")
    assert not works(shell, "echo gitdir: /tmp > .git")
    assert "Second" in user.git("log", "second")


def test_repository_made_since_the_launch_commits_with_its_own_include(user):
    user.write(".gitconfig", HOME)
    shell = user.shell()
    lib = user.new_project("lib")
    user.git("config", "include.path", str(user.write("work.inc", WORK)), cwd=lib)
    user.run("grant", "--rw", lib)
    assert shell(commit(lib)) == ""
    assert user.git("log", "--format=%ae", cwd=lib) == "me@work.example\n"


@pytest.mark.parametrize(
    "condition", ["gitdir:~/work/", "gitdir:work/", "hasconfig:remote.*.url:https://work.test/**"]
)
def test_users_include_comes_at_its_rank_with_the_folder_that_it_is_for(user, condition):
    later = "[user]\nname = Later\n"
    user.write(".gitconfig", f'{HOME}[includeIf "{condition}"]\npath = ~/work.inc\n{later}')
    named = "[core]\nhooksPath = ~/hooks\nexcludesFile = ~/work.ignore\n"
    user.write("work.inc", f"{WORK}name = Earlier\n{named}")
    user.write("work.ignore", "ignored\n")
    user.write("hooks/commit-msg", '#!/bin/sh\necho Hooked > "$1"\n', 0o755)
    user.write("hooks/.env", "TOKEN=made-up-secret-value\n")
    lib, other = user.new_project("work/lib"), user.new_project("other")
    user.git("remote", "add", "origin", "https://work.test/lib", cwd=lib)
    shell = user.shell()
    user.run("grant", "--rw", other, "--ro", lib)
    assert shell("grep -rl me@work /.slop/git ~/.gitconfig; ls ~/hooks") == ""

    user.run("grant", "--rw", lib)
    assert shell(f"{commit(lib)}; {commit(other)}; {commit('.')}") == ""
    log = ["log", "--format=%an %ae %s"]
    assert user.git(*log, cwd=lib) == "Later me@work.example Hooked\n"
    assert user.git(*log, cwd=other) == user.git(*log) == "Later me@home.example Made\n"
    assert works(shell, f"git -C {lib} check-ignore ignored")
    assert "made-up" not in shell("cat ~/hooks/.env")
    assert not works(shell, "touch ~/hooks/commit-msg")


def test_granted_repositorys_filter_is_required(user):
    lib = user.new_project("lib")
    user.write("lib/.gitattributes", "*.txt filter=crypt\n")
    user.write("lib/plain.txt", "plain")
    user.git("config", "filter.crypt.clean", "crypt", cwd=lib)
    shell = user.shell()
    user.run("grant", "--rw", lib)
    assert not works(shell, f"git -C {lib} add plain.txt")
    shell("mkdir /tmp/bin; ln -s $(command -v rev) /tmp/bin/crypt")
    assert works(shell, f"PATH=$PATH:/tmp/bin git -C {lib} add plain.txt")
    assert user.git("show", ":plain.txt", cwd=lib).strip() == "nialp"


def test_jail_cannot_lead_a_late_file_into_a_folder_of_the_hosts(user):
    mount = user.write("shared/inner/file", "").parent
    lib = user.new_project("lib")
    user.git("config", "include.path", str(user.write("own/inner/work.inc", WORK)), cwd=lib)
    shell = user.shell("--rw", mount)
    assert works(shell, "mv ~/shared ~/own")
    assert "cannot write" in user.refusal("grant", "--rw", lib, status=1)
    assert not (mount / "work.inc").exists()
    assert not works(shell, f"ls {lib}")
    shell("mv ~/own ~/shared")
    user.run("grant", "--rw", lib)
    assert shell(f"git -C {lib} config user.email") == "me@work.example\n"


def test_repository_that_was_refused_does_not_keep_another_out(user):
    user.write(".gitconfig", '[includeIf "gitdir:~/work/"]\npath = ~/work.inc\n')
    user.write("work.inc", "[core]\nhooksPath = ~/hooks\n")
    logs = user.write("hooks/logs/file", "").parent
    lib, other = user.new_project("work/lib"), user.new_project("other")
    shell = user.shell("--rw", logs)
    assert f"overlaps {logs}" in user.refusal("grant", "--rw", lib, status=1)
    user.run("grant", "--rw", other)
    assert works(shell, f"touch {logs}/file {other}/file") and not works(shell, f"ls {lib}")
