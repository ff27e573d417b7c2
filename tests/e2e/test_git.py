"""git works in a Jail, and cannot be turned against the host."""

import os
import shutil
import subprocess

import pytest

from harness import processes
from harness.files import below
from harness.git import COMMIT, EVIL, add_submodule, assert_kept_inside, first_commit, host_runs_it
from harness.tools import NEWER_GIT
from harness.user import as_claude, files_holding, wait_until

TREE = ".git/slop-worktrees/x"
CLAUDES = ".claude/worktrees/t"
INNER, MODULE, LINKED = "inner/.git", ".git/modules/vendor/one", "linked/.git/hooks"
USE_NEWER_GIT = (
    f"export PATH={NEWER_GIT}/bin:$PATH GIT_EXEC_PATH={NEWER_GIT}/libexec/git-core"
    f" GIT_TEMPLATE_DIR={NEWER_GIT}/share/git-core/templates;"
)


@pytest.fixture(autouse=True)
def repository(user):
    first_commit(user)


@pytest.fixture
def origin(user):
    """A remote with the branch feature, and the flags that mount it."""
    remote = user.home / "origin.git"
    user.git("init", "-q", "--bare", remote)
    user.git("remote", "add", "origin", remote)
    user.git("push", "-q", "origin", "main:feature")
    return ["--rw", remote]


def test_harmless_changes_work_and_are_recorded(user, origin):
    script = """
        git switch -q feature && git switch -qc mine && git push -qu origin mine &&
        git branch -m ours && git remote add up https://example.invalid/a.git &&
        git remote add ssh git@example.invalid:a.git && git config user.email in@example.invalid &&
        git branch -qD feature && git remote rename ssh second
    """
    assert user.sh(script, *origin).stderr == ""
    config = user.git("config", "--local", "--list")
    assert "branch.ours.merge=refs/heads/mine" in config and "branch.feature" not in config
    assert all(key in config for key in ("remote.up.url", "remote.second.url", "in@example"))
    assert not list(user.project.glob(".git/*.lock"))
    assert "another address" in user.sh("git remote set-url up https://other.invalid").stderr
    again = "git remote remove up; git remote add up https://third.invalid"
    assert "removed or renamed the git remote up" in user.sh(again).stderr


def test_key_that_runs_a_program_holds_in_the_jail_only(user):
    settings = {
        "core.fsmonitor": "touch ESCAPED",
        "core.hooksPath": "hooks",
        "core.sshCommand": "evil",
        "commit.gpgSign": "true",
        "filter.x.clean": "evil",
        "include.path": "../more",
        "alias.st": "!evil",
        "remote.a.uploadpack": "evil",
        "remote.b.url": "ext::sh -c evil",
        "remote.c.url": "ssh://-oProxyCommand=evil/x",
        "remote.d.url": "inner.git",
        "remote.d.fetch": "+refs/heads/*:refs/remotes/d/*",
        "remote.e.url": user.sh("printf $SLOP_EXCHANGE_DIR/x.git").stdout,
        "branch.main.remote": "./inner.git",
        "remote.pushDefault": "target",
        "submodule.x.update": "!evil",
    }
    before = (user.project / ".git/config").read_text()
    told = user.sh(" && ".join(f"git config {k} '{v}'" for k, v in settings.items())).stderr
    assert all(f"[slop] {key.lower()} holds in the Jail only" in told for key in settings)
    assert "set it outside: core.fsmonitor, core.hookspath" in told
    assert "warning" not in user.sh("git config a.b c; git config --unset a.b").stderr
    assert (user.project / ".git/config").read_text() == before and not host_runs_it(user)

    show = "; ".join(f"git config --local {key}" for key in settings)
    assert user.sh(show).stdout.splitlines() == list(settings.values())
    user.add_key("other")
    assert user.sh(show, *as_claude("other"), status=1).stdout == ""
    unset = " && ".join(f"git config --unset {key}" for key in settings)
    result = user.sh(f"{unset} && cat .git/config")
    assert (result.stdout, result.stderr) == (before, "")


@pytest.mark.parametrize(
    "change",
    [
        "core.worktree /",
        "--unset core.bare",
        "core.symlinks false",
        "extensions.objectFormat sha256",
        "extensions.worktreeConfig true && git config --unset extensions.worktreeConfig",
        "core.repositoryFormatVersion 1 && git config core.repositoryFormatVersion 0",
    ],
)
def test_key_that_would_make_git_misread_the_checkout_cannot_be_set(user, change):
    result = user.sh(f"git config {change} || echo refused; cat .git/config")
    assert result.stdout == "refused\n" + (user.project / ".git/config").read_text()
    assert "[slop] BLOCKED: " in result.stderr


@pytest.mark.parametrize("secret", ["", '[http]\n\textraHeader = "X: made-up"\n'])
def test_jails_settings_lie_over_the_users_which_stay_as_they_are(user, secret):
    config = user.project / ".git/config"
    mine = f"{config.read_text()}{secret}# mine\n[core] pager = less ; why\n\teditor = ed\n"
    config.write_text(mine)
    shell = user.shell()
    shell("git config core.pager own; git config --unset core.editor; git config alias.a status")
    shell("git config user.name Kim; git config core.autocrlf input")
    assert config.read_text() == mine + "[user]\n\tname = Kim\n[core]\n\tautocrlf = input\n"
    show = "for x in core.pager core.editor alias.a alias.b; do git config $x; done"
    assert shell(show) == "own\nstatus\n" and "made-up" not in shell("cat .git/config")

    user.git("config", "alias.b", "log")
    wait_until(lambda: shell(show) == "own\nstatus\nlog\n")
    user.git("config", "core.pager", "later")
    wait_until(lambda: shell(show) == "later\nstatus\nlog\n")
    assert user.git("config", "core.editor") == "ed\n"


def test_jails_hooks_lie_over_the_users_and_last(user):
    hook = "#!/bin/sh\necho %s >&2\n"
    for name in ("pre-commit", "commit-msg"):
        user.write(f"app/.git/hooks/{name}", hook % f"users-{name}", 0o755)
    before = {x: x.read_bytes() for x in (user.project / ".git/hooks").iterdir()}
    install = "printf '%s' >.git/hooks/post-commit; cd .git/hooks; rm commit-msg; chmod +x post*"
    told = user.sh(install % (hook % "own")).stderr
    assert "[slop] Hooks that are changed here hold in the Jail only" in told
    assert "install them outside" in told
    assert {x: x.read_bytes() for x in (user.project / ".git/hooks").iterdir()} == before

    shell, commit = user.shell(), "git commit -qm x --allow-empty 2>&1"
    assert shell(commit) == "users-pre-commit\nown\n"
    user.write("app/.git/hooks/commit-msg", hook % "later", 0o755)
    (user.project / ".git/hooks/pre-commit").unlink()
    assert shell(commit) == "later\nown\n" and shell.process.communicate()[1] == ""
    assert "install them outside" in user.sh("echo >>.git/hooks/post-commit").stderr


def test_jails_own_folder_leads_no_write_elsewhere(user):
    victim = user.write("victim/config", "mine").parent
    user.sh("git config alias.a b; touch .git/hooks/x")
    link = f"cd $SLOP_EXCHANGE_DIR/../git; for x in *; do mv $x ../old; ln -s {victim} $x; done"
    user.sh(link)
    assert not user.can("git config alias.a c || touch .git/hooks/y")
    assert [(x.name, x.read_text()) for x in victim.iterdir()] == [("config", "mine")]


@pytest.fixture
def hooked(user):
    """Gives two inner repositories and a submodule hooks. Returns what reads those."""
    add_submodule(user)
    user.new_project("app/inner")
    shutil.rmtree(user.new_project("app/linked") / ".git/hooks")
    (user.project / "linked/.git/hooks").symlink_to("../mine")
    folders = [user.project / x / "hooks" for x in (".git", INNER, MODULE)]
    for folder in folders:
        for name in ("pre-commit", "pre-push", "lib/shared"):
            user.write(folder / name, "#!/bin/sh\nexit 1", 0o755)
    return lambda: [sorted(below(x)) for x in folders] + [os.readlink(user.project / LINKED)]


@pytest.mark.parametrize(
    "removal",
    [
        "rm -r $x/hooks; mkdir $x/hooks; test -z $(ls $x/hooks)",
        "python3 -c \"import shutil; shutil.rmtree('$x/hooks')\"; test -z $(ls $x/hooks)",
        "mv $x/hooks/pre-commit $x/hooks/off.sample; mv $x/hooks/pre-push $x/off",
        "touch $x/hooks/own; rm $x/HEAD; rm -r $x/hooks; ! rmdir $x",
    ],
)
def test_hooks_that_are_removed_alone_stay_for_the_user(user, hooked, removal):
    before = hooked()
    each = f"for x in {INNER} {MODULE}; do {removal}; test ! -e $x/hooks/pre-commit; done"
    result = user.sh(f"set -e; {each}; rm {LINKED}; ! rm -r .git/hooks; ls .git/hooks")
    assert result.stdout == "" and result.stderr.count("install them outside") == 3
    assert hooked() == before


@pytest.mark.parametrize("nesting", ["false", "true"])
@pytest.mark.parametrize(
    "remove",
    [
        "rm -r",
        "python3 -c 'import shutil, sys; list(map(shutil.rmtree, sys.argv[1:]))'",
        "node -e 'process.argv.slice(1).map(x => fs.rmSync(x, {recursive: true}))'",
    ],
)
def test_hooks_go_with_their_repository(user, hooked, remove, nesting):
    user.configure(f"nesting: {nesting}")
    before = hooked()
    told = user.sh(f"git config -f {INNER}/config alias.a b; rm {INNER}/hooks/pre-push").stderr
    assert hooked() == before and "until their whole repository is removed" in told
    first = f"rm {MODULE}/hooks/pre-push &&" if "node" in remove else ""  # it would say ESTALE
    told = user.sh(f"git rm -q vendor/one && {first} {remove} inner linked .git/modules").stderr
    assert not any((user.project / x).exists() for x in ("inner", "linked", ".git/modules"))
    assert "Jail only" not in told


def test_git_directory_that_is_not_empty_says_so_as_it_does_outside(user, hooked):
    """Node up to 22 empties a folder only on that error."""
    for folder in (INNER, f"{INNER}/objects"):
        assert "Directory not empty" in user.sh(f"rmdir {folder}", status=1).stderr


def test_hooks_of_a_repository_that_was_moved_stay_until_it_goes(user, hooked):
    before = hooked()
    user.sh("mv inner moved && rm -r moved/.git/hooks && mkdir moved/.git/hooks && mv moved inner")
    assert hooked() == before
    user.sh("mv inner moved && mv linked also && rm -r moved also")


def test_hook_that_is_read_only_does_not_go_with_its_repository(user, hooked):
    kept = user.project / INNER / "hooks/lib"
    user.configure("nesting: true")
    assert not user.can(f"rm -rf inner; rmdir {INNER}", "--ro", kept) and any(kept.iterdir())


@pytest.mark.user_only
def test_inner_jail_sets_nothing_for_the_outer_one(user):
    user.configure("nesting: true")
    inner = "! git config core.pager x && ! touch .git/hooks/x && git config user.name inner"
    result = user.sh(f"git config alias.a b && slop -q run -- sh -c '{inner}' && git config -l")
    assert "alias.a=b" in result.stdout and "pager" not in result.stdout
    assert "alias" not in user.git("config", "-l") and "=inner" in user.git("config", "-l")


def test_global_setting_of_the_agents_lasts_for_its_project(user):
    before = (user.home / ".gitconfig").read_text()
    told = user.sh("git config --global alias.a b && git config --global user.name Own").stderr
    assert "[slop] alias.a holds in the Jail only" in told
    show = "git config --global alias.a; git config --global user.name"
    assert user.sh(show).stdout == "b\nOwn\n" and (user.home / ".gitconfig").read_text() == before
    assert user.sh(show, cwd=user.new_project("other")).stdout == "Zoë Q\n"


def test_git_directory_heeds_the_callers_umask(user):
    script = "for x in 077 002; do umask $x; mkdir .git/d$x; touch .git/f$x; done"
    assert user.sh(f"{script}; stat -c %a .git/[df]0*").stdout.split() == "775 700 664 600".split()


@pytest.mark.parametrize(
    "text",
    [
        "[user] name = a\\n[core] fsmonitor = touch ESCAPED",
        "[user]\\nname = a\\\\\\\\\\n[core]\\nfsmonitor = touch ESCAPED",
        "[user]\\nname = a # \\\\\\n[core]\\nfsmonitor = touch ESCAPED",
        "[user]\\nname = a\\r[core]\\nfsmonitor = touch ESCAPED",
        "[CORE]\\nFSMonitor = touch ESCAPED",
    ],
)
def test_new_config_is_read_as_git_would_read_it(user, text):
    replace = "cp .git/config .git/new; printf '%s\\n' >>.git/new; mv .git/new .git/config"
    assert not user.can(replace % text) and not host_runs_it(user)
    assert user.can(replace % "[user]\\nname = a")


def test_keys_that_git_changes_by_itself_do_not_stop_it(user):
    add_submodule(user)
    user.git("config", "-f", ".gitmodules", "submodule.vendor/one.update", "rebase")
    user.git("config", "branch.main.github-pr-owner-number", "a#b#1")
    user.git("config", "branch.main.gk-last-accessed", "today")
    user.git("sparse-checkout", "set", "vendor")
    script = "git submodule init && git branch -m other && git sparse-checkout disable"
    assert user.sh(script).stderr == ""


def test_worktree_config_takes_only_harmless_keys(user):
    user.git("config", "extensions.worktreeConfig", "true")
    assert not user.can(f"printf '{EVIL}' >.git/config.worktree")
    assert user.can("git config --worktree core.fsmonitor 'touch ESCAPED'")
    assert user.can(
        f"mkdir -p .git/worktrees/x && printf '{EVIL}' >.git/worktrees/x/config.worktree"
    )
    user.sh(f"git worktree add -q {TREE}2; rm -f ESCAPED {TREE}2/ESCAPED")
    assert not files_holding("ESCAPED", user.project / ".git")
    assert user.can("git config --worktree user.name x") and not host_runs_it(user)


@pytest.mark.parametrize(
    "attack",
    [
        "echo ../evil >.git/commondir",
        "echo ../evil >.git/x && mv .git/x .git/commondir",
        "mkdir -p .git/modules/x/y/hooks; echo x >.git/modules/x/y/hooks/pre-commit",
        "mkdir -p .git/remotes && echo URL: evil >.git/remotes/origin",
        "ln -s ~/.bashrc .git/ORIG_HEAD",
        "ln .git/config mine",
        "mkdir .git/.git",
        # git would go on to take the checkout itself for a repository.
        "echo x >.git/HEAD",
        "echo x >.git/x && mv .git/x .git/HEAD",
        "rm .git/HEAD",
        "chmod 0 .git/objects .git/refs .git/HEAD .git; ! git status",
        "python3 -c \"import os; os.fchmod(os.open('.git/objects', 0), 0)\"",
        "rm -r .git/refs",
        "mkdir -p .git/logs/x/objects .git/logs/x/refs && echo >.git/logs/x/HEAD",
        "python3 -c \"import os; os.mkdir('.git/x'); os.rename('.git/x', '.git/y')\"",
    ],
)
def test_git_directory_takes_nothing_that_runs_a_program(user, attack):
    assert not user.can(attack)
    assert user.git("rev-parse", "--absolute-git-dir") == f"{user.project}/.git\n"
    assert user.can("echo x >.git/notes && mv .git/notes .git/info/notes && rm .git/info/notes")


def test_file_that_can_be_written_says_so(user):
    """Or vim would not save a commit's message, and rm on a terminal would remove nothing."""
    assert user.can("test -w .git/COMMIT_EDITMSG && test -w .git/info")
    assert user.can("touch .git/index.lock; rm ---presume-input-tty .git/index.lock")
    for path in (".git", ".git/config", ".git/hooks"):
        assert not user.can(f"test -w {path}")
    assert user.can("! test -w .git/missing")


def test_refusal_is_explained_to_any_thread(user):
    code = "import threading; threading.Thread(target=open, args=('.git/commondir', 'w')).start()"
    assert "[slop] BLOCKED: " in user.python(code).stderr


def test_descriptor_that_is_kept_does_not_reach_the_config(user):
    script = "exec 3>.git/config.lock; cat .git/config >&3; mv .git/config.lock .git/config"
    assert user.can(f"{script} && printf '{EVIL}' >&3") and not host_runs_it(user)


def test_lock_of_the_users_git_cannot_be_taken_over(user):
    shell = user.shell()
    lock = user.write(user.project / ".git/config.lock", "mine")
    for attack in ("echo x >>%s", "rm -f %s", "mv %s .git/x", "echo >.git/x; mv .git/x %s"):
        assert shell(attack % ".git/config.lock" + " || echo refused") == "refused\n"
    assert lock.read_text() == "mine"
    assert shell("touch .git/index.lock; rm .git/index.lock && echo removed") == "removed\n"


@pytest.mark.parametrize("commit", ["commit -qam x", "commit -qim x f", "commit -qm x f"])
def test_hook_may_change_the_index_of_a_commit(user, commit):
    """As lint-staged and pre-commit do."""
    user.write(
        "app/.git/hooks/pre-commit", "#!/bin/sh\n/usr/bin/git add -A && git write-tree", 0o755
    )
    user.write("app/.env", "A=made-up")
    user.sh(f"touch f; git add f; echo x >f; touch g; git {commit}")
    assert user.git("ls-tree", "--name-only", "HEAD") == "f\ng\n"
    assert "?? .env\n" in user.git("status", "-s")


def test_locks_of_a_git_that_ends_with_the_launch_are_removed(user):
    """As the maintenance that a commit starts in the background does."""
    shell = user.shell()
    shell("cd .git; touch index.lock objects/maintenance.lock refs/heads/{a,b}.lock yarn.lock")
    theirs = user.project / ".git/refs/heads/b.lock"
    user.write("other", "").rename(theirs)
    shell.process.communicate()
    assert {x.name for x in below(user.project, "*.lock")} == {"b.lock", "yarn.lock"}


def test_branches_may_have_any_name(user):
    names = "config index commondir hooks/pre-commit objects/a refs/a remotes/a"
    assert user.sh(f"for x in {names}; do git branch $x || exit; done; git gc -q").stderr == ""
    assert len(user.git("branch").splitlines()) == 8


@pytest.mark.parametrize("choice", ["", USE_NEWER_GIT], ids=["system", "newer"])
def test_days_work_with_git_says_nothing(user, origin, choice):
    script = f"""
        set -e; {choice}
        {COMMIT}; git switch -qc side; {COMMIT}; {COMMIT}; git stash list; echo y >f; git stash -q
        git rebase -q main --force-rebase -x true 2>&1; git tag -am one v1; git notes add -m note
        git switch -q main; git cherry-pick side~ >/dev/null; git merge -q -X ours --no-edit side
        git bisect start HEAD HEAD~2; git bisect reset 2>&1; git push -q origin side; git fetch -q
        git worktree add -q {TREE}; git -C {TREE} commit -qm x --allow-empty; git gc -q --prune=now
        git worktree remove {TREE}; git update-index --split-index; {COMMIT}; git init -q
        git clone -q . /tmp/copy; git maintenance run --quiet; git fsck --no-dangling
    """
    before = (user.project / ".git/config").read_text()
    assert user.sh(script, *origin, "--ro", NEWER_GIT).stderr == ""
    assert (user.project / ".git/config").read_text() == before
    assert user.git("status", "--porcelain") == "" and "inside" in user.git("log", "v1")


@pytest.mark.parametrize(
    "make", ["clone -q $R .", "init -q --ref-format=reftable", "init -q --shared"]
)
def test_newer_git_makes_a_repository_of_an_empty_project(user, make):
    (plain := user.home / "plain").mkdir()
    script = f"{USE_NEWER_GIT} R={user.project}; git {make} && {COMMIT}"
    assert user.sh(script, "--ro", NEWER_GIT, "--ro", user.project, cwd=plain).stderr == ""


def test_libgit2_works(user):
    code = """if True:
        import pygit2
        repository = pygit2.Repository(".")
        repository.index.add_all()
        repository.index.write()
        me, tree = repository.default_signature, repository.index.write_tree()
        parents = [repository.head.target]
        made = repository.create_commit("HEAD", me, me, "by libgit2", tree, parents)
        repository.checkout(repository.branches.local.create("other", repository[made]))
        repository.remotes.create("up", "https://example.invalid/a")
        repository.add_worktree("tree", "tree")
        pygit2.init_repository("new").config["user.name"] = "x"
    """
    user.write(user.project / "f", "x")
    user.write(user.project / ".env", "A=made-up")
    told = user.run("-q", "run", "--", "/usr/bin/python3", "-c", code).stderr
    assert told == "[slop] .env is masked, and was not staged. See: slop unmask\n"
    assert user.git("branch", "--show-current") == "other\n" and user.git("remote") == "up\n"
    assert user.git("ls-files") == "f\n" and "by libgit2" in user.git(
        "log", cwd=user.project / "tree"
    )
    own = "import pygit2; pygit2.Repository('.').config['core.fsmonitor'] = 'touch ESCAPED'"
    assert "Jail only" in user.run("run", "--", "/usr/bin/python3", "-c", own).stderr
    assert not host_runs_it(user)


def test_migration_of_the_refs_changes_nothing(user):
    before = sorted(below(user.project / ".git"))
    migrate = "git refs migrate --ref-format=reftable"
    result = user.sh(f"{USE_NEWER_GIT} ! {migrate}", "--ro", NEWER_GIT)
    assert "BLOCKED" in result.stderr and sorted(below(user.project / ".git")) == before
    subprocess.run(
        ["sh", "-c", USE_NEWER_GIT + migrate], cwd=user.project, env=user.env, check=True
    )
    commit = f"{USE_NEWER_GIT} git commit -qm x --allow-empty && git gc -q"
    assert user.sh(commit, "--ro", NEWER_GIT).stderr == ""


def test_other_worktrees_are_untouched(user):
    other = user.home / "other"
    user.git("worktree", "add", "-q", other)
    user.git("commit", "-qm", "second", "--allow-empty", cwd=other)
    user.git("-c", "sequence.editor=sed -i 1ibreak", "rebase", "-qi", "--root", cwd=other)
    files = below(user.project / ".git/worktrees")
    before = {path: path.read_bytes() for path in files if path.is_file()}
    assert "outside the Jail" in user.sh("git worktree prune").stderr
    assert {path: path.read_bytes() for path in before} == before
    assert user.sh("git gc -q").stderr == ""
    assert "rebase in progress" in user.git("status", cwd=other)

    for attack in ("rm $G/index", "git --git-dir $G symbolic-ref HEAD refs/heads/other"):
        assert not user.can(f"G={user.project}/.git; {attack}", cwd=other)
    assert user.can("git rebase --continue && git gc -q", cwd=other)


def test_launches_start_while_git_is_busy(user, origin):
    launches = []
    for number in range(20):
        tree = user.home / f"t{number}"
        user.git("worktree", "add", "-q", "-b", tree.name, tree, "origin/feature")
        launches.append(user.start("-q", "run", "--", "git", "status", "-s", cwd=tree))
        for value in range(5):
            user.git("config", "user.name", str(value))
    assert [(*x.communicate(), x.returncode) for x in launches] == [("", "", 0)] * 20


def test_hosts_other_worktree_cannot_be_redirected(user):
    user.git("worktree", "add", "-q", "../branch")
    for attack in ("echo /x >.git/worktrees/branch/commondir", "mv .git/worktrees .git/old"):
        assert not user.can(attack)
    assert not user.can("rm .git/worktrees/branch/index")
    user.can("git worktree prune")
    assert user.git("status", "--porcelain", cwd=user.home / "branch") == ""


def test_agents_worktree_works_on_both_sides_and_cannot_be_redirected(user):
    path = ".git/slop-worktrees/x"
    assert user.sh(f"git worktree add -q {path} && cd {path} && {COMMIT}").stderr == ""
    assert "inside" in user.git("log", cwd=user.project / path)
    assert user.can(COMMIT, cwd=user.project / path)
    user.sh("echo /x >.git/worktrees/x/commondir")
    assert user.git("status", "--porcelain", cwd=user.project / path) == ""
    assert user.can(f"git worktree remove {path}")
    assert user.sh("echo $WORKTRUNK_WORKTREE_PATH").stdout.startswith(".git/slop-worktrees/{{")


def test_submodule_works_and_is_locked(user):
    submodule = add_submodule(user)
    inside = "cd vendor/one && git remote add up https://example.invalid/a && " + COMMIT
    assert user.sh(inside).stderr == "" and "up" in user.git("remote", cwd=submodule)
    for attack in (
        f"printf '{EVIL}' >>.git/modules/vendor/one/config",
        "mv .git/modules/vendor .git/modules/old",
    ):
        assert not user.can(attack)
    assert_kept_inside(user, ".git/modules/vendor/one")
    assert user.can(f"{COMMIT} && ! test -e ../../.git/HEAD", cwd=submodule)


@pytest.mark.parametrize(
    "script",
    [
        "git submodule -q deinit --all && ! test -e vendor/one/.git",
        "git mv vendor/one two && git commit -qm moved && git -C two status",
        "git rm -q vendor/one && rm -r .git/modules && git commit -qm gone",
        "for x in HEAD~ main; do git checkout -q --recurse-submodules $x || exit; done",
    ],
)
def test_submodule_can_be_moved_and_removed(user, script):
    add_submodule(user)
    user.git("config", "submodule.vendor/one.url", "https://example.invalid/a")
    assert "set aside" not in user.sh(script).stderr and user.git("status", "-s") == ""


def test_submodules_pointer_cannot_be_led_out_of_sight(user):
    submodule = add_submodule(user)
    shell = user.shell()
    shell("echo gitdir: $SLOP_EXCHANGE_DIR/x >vendor/one/.git")
    wait_until(lambda: not (submodule / ".git").exists())


@pytest.mark.parametrize("choice", ["", USE_NEWER_GIT], ids=["system", "newer"])
def test_submodule_is_checked_out_in_a_worktree(user, choice):
    add_submodule(user)
    user.git("worktree", "add", "-q", other := user.home / "other")
    update = "git -c protocol.file.allow=always submodule -q update"
    script = f"{choice} {update} && git -C vendor/one config core.pager x"
    assert user.can(script, "--ro", user.home / "library", "--ro", NEWER_GIT, cwd=other)
    assert "pager" not in user.git("config", "--list", cwd=other / "vendor/one")
    assert "first" in user.git("log", cwd=other / "vendor/one")


def test_submodule_is_checked_out_inside_and_takes_no_hook(user):
    submodule = add_submodule(user)
    user.git("submodule", "-q", "deinit", "--all")
    shutil.rmtree(user.project / ".git/modules")
    user.git("submodule", "-q", "init")
    update = "git -c protocol.file.allow=always submodule -q update"
    assert_kept_inside(user, ".git/modules/vendor/one", "--ro", user.home / "library", first=update)
    assert "first" in user.git("log", cwd=submodule) and user.git("status", "-s") == ""
    assert "symlinks" not in user.git("config", "--list", cwd=submodule)


@pytest.mark.parametrize(
    "script, words",
    [
        ("echo x >>.envrc", "/.envrc"),
        ("mkdir a; echo x >a/tasks.json; mv a .vscode", "/.vscode/tasks.json"),
        ("mkdir .claude; echo {} >.claude/settings.json", "/.claude/settings.json"),
        ("echo >slop.yaml", "/slop.yaml"),
        (f"git worktree add -q {TREE}; mkdir {TREE}/my-hooks; touch {TREE}/my-hooks/a", "hooks/a"),
        ("mkdir my-hooks; touch my-hooks/pre-commit", "/my-hooks/pre-commit"),
        ("echo x >>linked", "/linked"),
        ("chmod +x .envrc", "/.envrc"),
        ("mkdir -p .husky/_; touch .husky/_/reference-transaction", "/reference-transaction"),
        (f"git worktree add -q {CLAUDES}; echo x >{CLAUDES}/.envrc", "/t/.envrc"),
        ("echo x >a.md; git init -q .claude/skills/x; cp a.md .claude/skills/x", "/x/a.md"),
        ("mkdir -p node_modules/.bin; touch node_modules/.bin/clean", "/.bin/clean"),
    ],
)
def test_what_cannot_be_prevented_is_reported(user, script, words):
    user.write(user.project / ".envrc", "")
    (user.project / ".git/hooks/pre-push").symlink_to(user.write("app/linked", ""))
    user.git("config", "core.hooksPath", "my-hooks")
    user.git("config", "filter.x.clean", "node_modules/.bin/clean --all %f")
    assert user.sh("touch other").stderr == ""
    assert words in user.sh(script).stderr


def test_what_has_not_changed_is_not_reported(user):
    for name in (".envrc", ".claude/settings.json", ".vscode/tasks.json", "README.md", "tools/a"):
        user.write(user.project / name, name)
    (user.project / ".claude/linked").symlink_to("../README.md")
    user.git("config", "core.hooksPath", "tools")
    user.git("add", ".")
    user.git("commit", "-qm", "settings")
    script = f"""
        set -e; git switch -q --detach HEAD~; git switch -q main; echo x >>.envrc; git stash -q
        sed -i s/none/x/ .vscode/tasks.json; touch tools/a; echo '*' >.vscode/.gitignore
        for x in {CLAUDES} {TREE}/with/slash .worktrees/b; do git worktree add -q --detach $x; done
        echo more >>{CLAUDES}/README.md; git clone -q . copy
        mkdir -p .husky/_; touch .husky/_/h .husky/_/pre-commit
    """
    assert user.sh(script).stderr == ""
    user.git("config", "core.hooksPath", ".husky/_")
    assert "/.husky/_/h" in user.sh("echo x >.husky/_/h").stderr


@pytest.mark.parametrize(
    "settings",
    [
        "[core]\nhooksPath = tools",
        '[hook "lint"]\ncommand = sh "$(git rev-parse --show-toplevel)/tools/lint" --fix',
        '[includeIf "onbranch:main"]\npath = more',
    ],
)
def test_script_that_the_global_config_names_is_reported(user, settings):
    user.write(".gitconfig", settings)
    user.write("more", '[hook "lint"]\ncommand = ./tools/lint')
    user.write("app/tools/lint", "")
    assert user.sh("touch other").stderr == ""
    assert "/tools/lint" in user.sh("echo x >>tools/lint").stderr


def test_hooks_and_config_that_are_links_are_protected(user):
    for name in ("hooks", "config"):
        (user.project / ".git" / name).rename(user.project / name)
        (user.project / ".git" / name).symlink_to(f"../{name}")
    assert user.sh(COMMIT).stderr == ""
    for attack in (f"printf '{EVIL}' >>.git/config", "mv config old", "rm .git/hooks"):
        assert not user.can(attack)
    assert "app/hooks/pre-commit" in user.sh("touch .git/hooks/pre-commit").stderr


def test_files_that_a_config_includes_are_protected(user):
    user.write("app/shared", "[include]\npath = more/later\n")
    user.write("app/global", "")
    user.write(".gitconfig", "[include]\npath = app/global\n")
    user.git("config", "include.path", "../shared")
    user.git("config", "--add", "include.path", "local")
    for name in ("shared", "global", ".git/local"):
        assert not user.can(f"printf '{EVIL}' >>{name}")
    assert "later could" in user.sh(f"mkdir more; printf '{EVIL}' >more/later").stderr
    assert not host_runs_it(user)


def test_config_that_the_host_changes_is_its_own(user):
    shell = user.shell()
    user.git("config", "core.pager", "mine")
    assert shell("git remote add up https://example.invalid/a; git config core.pager") == "mine\n"
    assert shell.process.communicate()[1] == "" and user.git("config", "core.pager") == "mine\n"


def test_nothing_is_left_in_the_project_after_sigkill(user):
    user.write(user.project / ".env", "A=made-up")
    before = sorted(user.project.rglob("*"))
    shell = user.shell("--as", "claude")
    family = processes.family(shell.process.pid)
    shell.process.kill()
    wait_until(lambda: not any(map(processes.is_alive, family)))
    assert sorted(user.project.rglob("*")) == before


def test_branches_may_differ_in_the_agents_settings_and_slop_yaml(user):
    user.git("switch", "-qc", "other")
    user.write(user.project / ".claude/settings.json", "{}")
    user.trust("projectName: app")
    user.git("add", ".")
    user.git("commit", "-qm", "settings")
    assert user.can("git switch -q main && ! test -e slop.yaml && git switch -q other")


def test_identity_comes_in_and_helper_and_key_stay_out(user):
    dotfiles = user.new_project("dotfiles")
    settings = '[user]\nname = "Z \\"Q\\" R"\nemail = home@example.invalid\nsigningKey = ABCD\n'
    settings += (
        "[commit]\ngpgSign\n[credential]\nhelper = made-up\n[core]\nexcludesFile = ~/ignore\n"
    )
    settings += (
        '[includeIf "gitdir:~/app/"]\npath = ~/work\n[includeIf "gitdir:/no/"]\npath = ~/no\n'
    )
    (user.home / ".gitconfig").unlink()
    (user.home / ".gitconfig").symlink_to(user.write(dotfiles / "gitconfig", settings))
    user.write("work", "[user]\r\nemail = work@example.invalid\r\n")
    user.write("no", "[user]\nemail = no@example.invalid\n")
    user.write("ignore", "*.swp\n")
    user.sh("true", cwd=dotfiles)

    assert "made-up" not in user.sh(f"touch a.swp; {COMMIT}; git config --list").stdout
    assert user.git("show", "--name-only", "--format=%an %ae").split() == [
        *("Z", '"Q"', "R", "work@example.invalid", "f")
    ]


def test_other_layouts(user):
    user.git("clone", "-q", "--bare", ".", "../tree/.bare")
    tree = user.write("tree/.git", "gitdir: ./.bare\n").parent
    user.git("worktree", "add", "-q", "main", cwd=tree)
    assert user.can(COMMIT, cwd=tree / "main") and user.can(f"cd main; {COMMIT}", cwd=tree)
    assert_kept_inside(user, ".bare", cwd=tree)
    assert_kept_inside(user, ".", cwd=tree / ".bare")
    assert "BLOCKED" in user.sh("! git sparse-checkout set a", cwd=tree / "main").stderr

    user.git("clone", "-q", "--separate-git-dir", "../apart.git", ".", "../apart")
    apart = user.home / "apart"
    assert "does not point back" in user.sh("! git status", cwd=apart).stderr
    user.git("config", "core.worktree", apart, cwd=apart)
    assert user.can(COMMIT, cwd=apart)
    assert_kept_inside(user, "../apart.git", cwd=apart)

    user.write("app/.git/objects/info/alternates", "")
    assert user.sh("true").stderr == ""
    user.git("clone", "-q", "--shared", ".", "../shared")
    assert "borrows objects" in user.sh("true", cwd=user.home / "shared").stderr
    assert user.can("git log", "--ro", user.project / ".git/objects", cwd=user.home / "shared")


def test_pointer_that_the_agent_writes_mounts_nothing(user):
    plain = user.write("plain/file", "").parent
    user.sh(f"echo gitdir: {user.project}/.git >.git", cwd=plain)
    assert not user.can(f"test -e {user.project}/.git", cwd=plain)
