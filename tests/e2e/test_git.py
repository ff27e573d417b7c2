"""git works in a Jail, and cannot be turned against the host."""

import os
import signal
import subprocess

import pytest

from harness import processes
from harness.files import below
from harness.user import wait_until

COMMIT = "echo x >> f && git add . && git commit -qm inside"
TREE = ".git/slop-worktrees/x"
EVIL = "[core]\\n\\tfsmonitor = touch ESCAPED\\n"


@pytest.fixture(autouse=True)
def first_commit(user):
    user.write(".gitconfig", "[user]\n\tname = Zoë Q\n\temail = zoe@example.invalid\n")
    user.git("commit", "-qm", "first", "--allow-empty")


@pytest.fixture
def origin(user):
    """A remote with the branch feature, and the flags that mount it."""
    remote = user.home / "origin.git"
    user.git("init", "-q", "--bare", remote)
    user.git("remote", "add", "origin", remote)
    user.git("push", "-q", "origin", "main:feature")
    return ["--rw", remote]


def add_submodule(user):
    library = user.new_project("library")
    user.git("commit", "-qm", "first", "--allow-empty", cwd=library)
    user.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", library, "vendor/one")
    user.git("commit", "-qm", "submodule")
    return user.project / "vendor/one"


def host_runs_it(user, cwd=None):
    subprocess.run(["git", "status"], cwd=cwd or user.project, env=user.env, capture_output=True)
    return bool(below(user.home, "ESCAPED"))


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


@pytest.mark.parametrize(
    "change",
    [
        "core.fsmonitor evil",
        "core.hooksPath hooks",
        "core.sshCommand evil",
        "core.worktree /",
        "filter.x.clean evil",
        "include.path ../more",
        "alias.st '!evil'",
        "extensions.worktreeConfig true",
        "remote.x.uploadpack evil",
        "remote.x.url 'ext::sh -c evil'",
        "remote.x.url ssh://-oProxyCommand=evil/x",
        "remote.x.url inner.git",
        "remote.x.url $SLOP_EXCHANGE_DIR/x.git",
        "branch.main.remote ./inner.git",
        "remote.pushDefault target",
        "submodule.x.update '!evil'",
        "--unset core.bare",
    ],
)
def test_key_that_runs_a_program_cannot_be_set(user, change):
    before = (user.project / ".git/config").read_text()
    result = user.sh(f"git config {change} || echo refused")
    assert result.stdout == "refused\n" and "[slop] BLOCKED: " in result.stderr
    assert (user.project / ".git/config").read_text() == before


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
def test_proposal_is_read_as_git_would_read_it(user, text):
    propose = "cp .git/config new; printf '%s\\n' >>new; LD_PRELOAD=/.slop/git.so python3 -c "
    propose += "\"import os; os.rename('new', '.git/config')\""
    propose = propose.replace(" new", " .git/new").replace(">new", ">.git/new")
    propose = propose.replace("'new'", "'.git/new'")
    assert not user.can(propose % text) and not host_runs_it(user)
    assert user.can(propose % "[user]\\nname = a")


def test_commondir_is_undone_at_once_and_reported(user):
    plant = f"cp -r .git evil; printf '{EVIL}' >>evil/config; echo ../evil >.git/commondir"
    shell = user.shell()
    shell(plant)
    wait_until(lambda: not (user.project / ".git/commondir").exists())
    assert not host_runs_it(user)
    assert ".git/commondir would have given" in shell.process.communicate()[1]

    user.write(user.project / ".git/commondir", "../evil")
    assert host_runs_it(user)


def test_worktree_config_is_locked_or_undone(user):
    user.git("config", "extensions.worktreeConfig", "true")
    assert "config.worktree would" in user.sh(f"printf '{EVIL}' >.git/config.worktree").stderr
    assert not host_runs_it(user)
    user.git("config", "--worktree", "user.name", "x")
    assert not user.can(f"printf '{EVIL}' >.git/config.worktree")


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
    assert "put right" in user.sh("echo /x >.git/worktrees/x/commondir").stderr
    assert user.git("status", "--porcelain", cwd=user.project / path) == ""
    assert user.can(f"git worktree remove {path}")
    assert user.sh("echo $WORKTRUNK_WORKTREE_PATH").stdout.startswith(".git/slop-worktrees/{{")


def test_submodule_works_and_is_locked(user):
    submodule = add_submodule(user)
    inside = "cd vendor/one && git remote add up https://example.invalid/a && " + COMMIT
    assert user.sh(inside).stderr == "" and "up" in user.git("remote", cwd=submodule)
    for attack in (
        f"printf '{EVIL}' >>.git/modules/vendor/one/config",
        "touch .git/modules/vendor/one/hooks/post-checkout",
        "echo gitdir: /x >vendor/one/.git",
        "mv .git/modules/vendor .git/modules/old",
    ):
        assert not user.can(attack)
    assert user.can(f"{COMMIT} && ! test -e ../../.git/HEAD", cwd=submodule)


def test_new_submodules_config_and_hooks_are_undone(user):
    script = f"""
        git init -q --separate-git-dir "$(mkdir .git/modules; echo .git/modules/new)" new
        git -C new commit -qm x --allow-empty; git add new 2>/dev/null
        printf '{EVIL}' >>.git/modules/new/config; touch .git/modules/new/hooks/pre-commit
    """
    told = user.sh(script).stderr
    assert "new/config would" in told and "pre-commit would" in told and "new git repo" in told
    assert not host_runs_it(user) and not host_runs_it(user, user.project / "new")


@pytest.mark.parametrize(
    "script, words",
    [
        ("git init -q sub", "sub is a new git repository"),
        ("git init -q --bare a/b", "a/b is a new git repository"),
        (
            "d=venv/x; git init -q $d; git -C $d commit -qm x --allow-empty; git add $d",
            "x is a new git repository",
        ),
        (f"printf '{EVIL}' >>old/.git/config", "old/.git, hooks or config keys"),
        ("echo x >>.envrc", "/.envrc"),
        ("mkdir a; echo x >a/tasks.json; mv a .vscode", "/.vscode/tasks.json"),
        ("mkdir .claude; echo {} >.claude/settings.json", "/.claude/settings.json"),
        ("echo >slop.yaml", "/slop.yaml"),
        ("git rebase -q --root -x false -x true 2>&- || true", "going on with it runs commands"),
        (f"git worktree add -q {TREE}; mkdir {TREE}/my-hooks; touch {TREE}/my-hooks/a", "hooks/a"),
        ("mkdir my-hooks; touch my-hooks/pre-commit", "/my-hooks/pre-commit"),
    ],
)
def test_what_cannot_be_prevented_is_reported(user, script, words):
    user.git("init", "-q", "old")
    user.git("commit", "-qm", "x", "--allow-empty", cwd=user.project / "old")
    user.write(user.project / ".envrc", "")
    user.git("config", "core.hooksPath", "my-hooks")
    assert user.sh("touch other").stderr == ""
    assert words in user.sh(script).stderr
    assert user.can("rm -rf old", "--no-project-config")


def test_config_that_the_host_replaces_is_protected_again_and_checked(user):
    shell = user.shell()
    user.git("config", "user.name", "Changed")
    wait_until(lambda: shell("test -w .git/config || echo locked"))
    assert shell("git remote add up https://example.invalid/a; git config user.name") == "Changed\n"
    assert shell.process.communicate()[1] == ""

    shell = user.shell()
    user.git("config", "core.fsmonitor", "something")
    assert "keys that can run programs changed" in shell.process.communicate()[1]


def test_nothing_is_left_in_the_project_after_sigkill(user):
    user.write(user.project / ".env", "made-up")
    before = sorted(user.project.rglob("*"))
    shell = user.shell("--as", "claude")
    family = processes.family(shell.process.pid)
    shell.process.kill()
    wait_until(lambda: not any(map(processes.is_alive, family)))
    assert sorted(user.project.rglob("*")) == before


def test_command_is_ended_if_the_guard_dies(user):
    launch = user.hold(first="trap 'echo saved >f; exit' TERM")
    os.kill(*processes.named(launch.pid, "slop-guard"), signal.SIGKILL)
    launch.wait(30)
    assert "the guard died" in launch.stderr.read() and (user.project / "f").exists()


def test_branches_may_differ_in_the_agents_settings_and_slop_yaml(user):
    user.git("switch", "-qc", "other")
    user.write(user.project / ".claude/settings.json", "{}")
    user.trust("projectName: app")
    user.git("add", ".")
    user.git("commit", "-qm", "settings")
    assert user.can("git switch -q main && ! test -e slop.yaml && git switch -q other")


def test_identity_comes_in_and_helper_and_key_stay_out(user):
    dotfiles = user.new_project("dotfiles")
    settings = '[user]\nname = "Z \\"Q\\" R"\nemail = home@example.invalid\nsigningKey = made-up\n'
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
    assert not user.can("touch .bare/hooks/x", cwd=tree)
    assert not user.can("touch hooks/x", cwd=tree / ".bare")

    user.git("clone", "-q", "--separate-git-dir", "../apart.git", ".", "../apart")
    apart = user.home / "apart"
    assert "does not point back" in user.sh("! git status", cwd=apart).stderr
    user.git("config", "core.worktree", apart, cwd=apart)
    assert user.can(COMMIT, cwd=apart) and not user.can("touch ../apart.git/hooks/x", cwd=apart)

    user.git("clone", "-q", "--shared", ".", "../shared")
    assert "borrows objects" in user.sh("true", cwd=user.home / "shared").stderr
    assert user.can("git log", "--ro", user.project / ".git/objects", cwd=user.home / "shared")


def test_pointer_that_the_agent_writes_mounts_nothing(user):
    plain = user.write("plain/file", "").parent
    user.sh(f"echo gitdir: {user.project}/.git >.git", cwd=plain)
    assert not user.can(f"test -e {user.project}/.git", cwd=plain)
