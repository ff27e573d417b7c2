"""Everyday jobs with git give the same result in a Jail as outside, or slop says why not."""

import re
import subprocess

import pytest

from harness.git import add_submodule, first_commit
from harness.parity import AUTHOR, COMMIT, REFUSING, outside, prepare, run_both, said, same, use
from harness.user import wait_until

OWN = "in the Jail only"


@pytest.fixture(autouse=True)
def repository(user):
    first_commit(user)


def configure(user, text):
    with (user.home / ".gitconfig").open("a") as file:
        file.write(text + "\n")


def same_but_told(user, script, *flags, unseen=()):
    """As same(), for a job whose settings hold in the Jail only, as slop must say."""
    without, within = run_both(user, script, flags, None, (), unseen)
    assert without.status == 0, without.stderr
    assert OWN in within.stderr, within.stderr
    within.stderr = re.sub(f"(?m)^.*{OWN}.*\n", "", within.stderr)
    assert within == without
    return within.stdout


@pytest.mark.parametrize(
    "condition",
    [
        "gitdir:~/app/",
        "gitdir:./app/",
        "gitdir:app/.git",
        "gitdir/i:~/APP/",
        "onbranch:main",
        "hasconfig:remote.*.url:git@work.invalid:*/**",
        "hasconfig:remote.*.pushurl:*",
    ],
)
def test_conditional_include_gives_the_address(user, condition):
    user.git("remote", "add", "origin", "git@work.invalid:team/app.git")
    user.write("conf/work", "\ufeff[include]\r\n\tpath = more\r\n")
    user.write("conf/more", "[user]\nemail = work@example.invalid")
    configure(user, f'[includeIf "{condition}"]\npath = conf/work')
    printed = same(user, f"{AUTHOR}; git switch -qc other; {AUTHOR}")
    assert printed.startswith("zoe@" if "pushurl" in condition else "work@")


def test_include_follows_the_link_by_which_the_user_came(user):
    (link := user.home / "work").symlink_to(user.project)
    user.write("conf", "[user]\nemail = work@example.invalid")
    configure(user, '[includeIf "gitdir:~/work/"]\npath = conf')
    assert prepare(user, f"cd {link}; git config user.email") == "work@example.invalid\n"
    assert user.sh(AUTHOR, cwd=link, env={"PWD": str(link)}).stdout == "work@example.invalid\n"


@pytest.mark.parametrize("setup", ["true", "git config core.hooksPath .husky/_"])
def test_commit_that_needs_another_clients_address_is_stopped(user, setup):
    prepare(user, setup)
    user.write("conf", "[user]\nemail = work@example.invalid")
    configure(user, '[includeIf "hasconfig:remote.*.url:https://work.invalid/**"]\npath = conf')
    said(user, f"git remote add origin https://work.invalid/a; {AUTHOR}", "launch again")
    assert same(user, AUTHOR) == "work@example.invalid\n"


def test_every_place_of_the_config_counts(user):
    user.write("xdg/git/config", "[alias]\na = !echo xdg")
    user.write("xdg/git/ignore", "*.swp")
    user.write("xdg/git/attributes", "*.txt eol=crlf")
    user.write("shared", "[alias]\nr = !echo repository")
    user.git("config", "include.path", "~/shared")
    env = {
        "XDG_CONFIG_HOME": f"{user.home}/xdg",
        "GIT_CONFIG_SYSTEM": str(user.write("system", "[alias]\ns = !echo system")),
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": "alias.e",
        "GIT_CONFIG_VALUE_0": "!echo variable",
    }
    job = "touch a.swp; git status -s; git check-attr eol a.txt; for x in a r s e; do git $x; done"
    assert same(user, job, env=env).split()[2:] == "crlf xdg repository system variable".split()
    env |= {"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": f"{user.home}/system"}
    assert same(user, "git config --name-only --get-regexp 'alias|user|lfs'", env=env) == (
        "alias.s\nalias.r\nalias.e\n"
    )


def test_variables_that_steer_git_come_in(user):
    user.write("template/info/exclude", "templated\n")
    env = {
        "GIT_TEMPLATE_DIR": f"{user.home}/template",
        "GIT_DEFAULT_HASH": "sha256",
        "GIT_NOTES_REF": "refs/notes/own",
    }
    job = """git init -qb main new; cd new; cat .git/info/exclude
        git rev-parse --show-object-format; git notes get-ref"""
    assert same(user, job, env=env) == "templated\nsha256\nrefs/notes/own\n"


def test_global_config_in_the_xdg_folder_is_read_and_set(user):
    configure(user, "[user]\nsigningKey = ABC")
    prepare(user, "mkdir -p ~/.config/git; mv ~/.gitconfig ~/.config/git/config")
    same_but_told(user, "git config --global user.email; git config --global alias.a '!echo a'")
    assert user.sh("git a; git config --global user.name").stdout == "a\nZoë Q\n"
    assert "alias" not in user.git("config", "-l")
    assert user.can("git config gpg.ssh.program", "--ro", user.home / ".config/git")
    configure(user, "[alias]\nb = !echo b")
    assert same_but_told(user, "git config --global alias.c b; git c") == "b\n"


def test_two_launches_keep_each_others_global_keys(user):
    for name, shell in {"a": user.shell(), "b": user.shell()}.items():
        shell(f"git config --global alias.{name} status")
    assert user.sh("git config --name-only --get-regexp alias").stdout == "alias.a\nalias.b\n"


@pytest.mark.slow
def test_many_filters_do_not_delay_a_launch(user):
    user.write("folder/x/.git/config", "".join(f'[filter "{i}"]\nclean=a\n' for i in range(40000)))
    user.sh("true", cwd=user.home / "folder", timeout=30)


def test_files_and_scripts_that_the_config_names_come_in(user):
    user.write("dot/hello", "#!/bin/sh\necho hello $1", 0o755)
    user.write("dot/upper.sh", "tr a-z A-Z")
    user.write("dot/attributes", "f filter=upper")
    user.write("dot/message", "From the template\n")
    user.write("dot/template/info/exclude", "templated\n")
    configure(
        user,
        """[alias]\nhi = !~/dot/hello\nst = status -s
        [filter "upper"]\nclean = sh $HOME/dot/upper.sh
        [core]\nattributesFile = ~/dot/attributes\n[commit]\ntemplate = ~/dot/message
        [init]\ntemplateDir = ~/dot/template""",
    )
    job = """git hi you; echo x >f; git add f; git st; git -c core.editor='sed -i 1s/$/!/' commit -q
        git show --format=%s; rm f; git checkout -q f; git init -qb main $TMPDIR/new
        cat $TMPDIR/new/.git/info/exclude"""
    assert {"hello", "template!", "+X", "templated"} <= set(same(user, job).split())


def test_filter_that_is_not_there_makes_git_fail(user):
    script = user.write("away/upper", "#!/bin/sh\ntr a-z A-Z", 0o755)
    user.git("config", "filter.upper.clean", script)
    user.write("app/.gitattributes", "f filter=upper")
    said(user, COMMIT, "filter 'upper' failed")
    assert same(user, f"{COMMIT}; git show :f", "--ro", script).startswith("X")


def test_global_hook_refuses(user):
    user.write("hooks/lib.sh", REFUSING)
    user.write("hooks/pre-commit", '#!/bin/sh\n. "$(dirname "$0")/lib.sh"', 0o755)
    user.write("hooks/commit-msg", REFUSING, 0o755)
    configure(user, "[core]\nhooksPath = ~/hooks")
    same(user, COMMIT, status=1)
    assert not user.can("touch ~/hooks/x")
    user.write("hooks/pre-commit", "#!/bin/sh\nexit 0 # ghp_" + "madeUp0123456789" * 2 + "abcd")
    (user.home / "hooks/commit-msg").unlink()
    assert not user.can(COMMIT)


@pytest.mark.parametrize(
    "setup", ["git config core.hooksPath ~/hooks", "ln -s ~/hooks/pre-commit .git/hooks"]
)
def test_hook_that_a_jail_could_have_chosen_is_not_skipped(user, setup):
    user.write("hooks/pre-commit", "#!/bin/sh\necho ran", 0o755)
    prepare(user, setup)
    assert said(user, COMMIT, "with --ro").status == 1
    same(user, COMMIT, "--ro", user.home / "hooks")


def test_address_is_rewritten(user):
    prepare(user, "git clone -q --bare . ~/mirror/app.git")
    configure(user, f'[url "{user.home}/mirror/"]\ninsteadOf = https://forge.invalid/')
    assert "main" in same(user, "git ls-remote https://forge.invalid/app.git", "--ro", "../mirror")


@pytest.mark.slow
def test_lfs_commits_checks_out_and_pushes(user):
    user.env["GIT_CONFIG_NOSYSTEM"] = "1"
    prepare(
        user, "git lfs install; git init -q --bare ~/o.git; git remote add o file://$HOME/o.git"
    )
    job = """git lfs track '*.bin'; seq 999 >a.bin; git add .; git commit -qm big; rm a.bin
        git checkout -q a.bin; git push -q o main >/dev/null 2>&1
        git cat-file -s :a.bin; find ~/o.git/lfs/objects -type f -printf '%s\\n'"""
    assert same(user, job, "--rw", "../o.git").split()[-2:] == ["129", "3888"]
    assert same(user, "git clone -q . copy; wc -l <copy/a.bin") == "999\n"
    assert (user.project / "copy/.git/hooks/pre-push").exists()
    arm = "cd new/.git/hooks; echo touch ESCAPED >>pre-push; ln post-merge ../../kept"
    assert user.sh(f"git clone -q . new; {arm}").stderr.count("set aside") == 2


@pytest.mark.slow
def test_lfs_is_set_up_inside_and_lasts(user):
    user.env["GIT_CONFIG_NOSYSTEM"] = "1"
    same_but_told(user, "git lfs install; git lfs track '*.bin'")
    job = "seq 999 >a.bin; git add .; git cat-file -s :a.bin"
    assert user.sh(job).stdout == "129\n" and "filter" not in user.git("config", "-l")


MANAGERS = {
    "husky": (".husky/pre-commit", "echo refused; exit 1", "husky"),
    "lefthook": (
        "lefthook.yml",
        "output: [execution_out]\npre-commit: {commands: {x: {run: echo refused; exit 1}}}",
        "lefthook install",
    ),
    "pre-commit": (
        ".pre-commit-config.yaml",
        "repos: [{repo: local, hooks: [{id: x, name: x, entry: refused, language: fail}]}]",
        "pre-commit install",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("manager", MANAGERS)
def test_hook_manager_is_set_up_inside_and_lasts(user, manager):
    name, text, install = MANAGERS[manager]
    use(user, *{manager} - {"pre-commit"})
    user.write(user.project / name, text)
    prepare(user, "git add .; git commit -qm hooks")
    commit = "touch f; git add f; git commit -qm x 2>&1 || echo stopped"
    assert re.search("(?s)refused.*stopped", same_but_told(user, f"{install}; {commit}"))
    assert "stopped" in user.sh(commit).stdout and prepare(user, commit) == ""


@pytest.fixture
def signing(user):
    """The user signs with an ssh key, which is in their agent."""
    prepare(
        user,
        """mkdir ~/.ssh; ssh-keygen -qt ed25519 -N '' -f ~/.ssh/id
        echo "* $(cat ~/.ssh/id.pub)" >~/ok
        git config --global gpg.format ssh; git config --global user.signingKey '~/.ssh/id'
        git config --global gpg.ssh.allowedSignersFile '~/ok'
        git config --global commit.gpgSign true; git config --global tag.gpgSign true""",
    )
    socket = user.home.parent / f"{user.home.name}.agent"
    with subprocess.Popen(["ssh-agent", "-Da", socket], stdout=subprocess.DEVNULL) as agent:
        user.env["SSH_AUTH_SOCK"] = str(socket)
        wait_until(lambda: outside(user, "ssh-add -q ~/.ssh/id").returncode == 0)
        yield
        agent.terminate()


def test_ssh_agent_signs_when_it_is_granted(user, either_git, signing):
    job = f"{COMMIT}; git tag -m one v1; git log -1 --format=%G?"
    within = said(user, job, "[slop] This is NOT SIGNED")
    assert (within.status, within.stdout) == (0, "N\n") and "are NOT SIGNED" in within.stderr
    user.git("fsck", "--strict")
    assert user.sh("git status -s").stderr == ""

    user.configure("network: {sshAgent: true}")
    assert same(user, f"{job.replace('v1', 'v2')}; git verify-tag v2") == "G\n"
    assert not user.can("test -e ~/.ssh/id")


@pytest.mark.parametrize("scope, form", [("--global", "openpgp"), ("--local", "x509")])
def test_user_who_signs_otherwise_is_told(user, either_git, scope, form):
    signer = user.write(
        "signer", "#!/bin/sh\ncat >&2; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo mark", 0o755
    )
    for key, value in (
        ("gpg.format", form),
        (f"gpg.{form}.program", signer),
        ("commit.gpgSign", "1"),
    ):
        user.git("config", scope, key, value)
    within = said(user, f"{COMMIT}; git cat-file commit @", "NOT SIGNED")
    assert within.status == 0 and "gpgsig" not in within.stdout
    assert "NOT SIGNED" in user.sh(COMMIT, "--profile", "full").stderr


def test_sparse_checkout_is_set_up_inside_and_read_outside(user, either_git):
    prepare(user, "mkdir a b; touch a/f b/f; git add .; git commit -qm two")
    job = """git status -s; git sparse-checkout set --sparse-index a
        git worktree add -q .git/slop-worktrees/x
        ls . .git/slop-worktrees/x; git -C .git/slop-worktrees/x sparse-checkout list"""
    assert "b" not in same(user, job).split()
    assert prepare(user, "git status -s; git sparse-checkout list") == "a\n"
    assert "b" in same(user, "git sparse-checkout disable; ls")


@pytest.mark.parametrize("either_git", ["newer"], indirect=True)
def test_worktree_with_relative_paths(user, either_git):
    same(user, f"git worktree add -q --relative-paths tree; cd tree; {COMMIT}; cat .git")
    assert prepare(user, "git -C tree log -1 --format=%s") == "x\n"


def test_local_clone_works_and_a_first_partial_fetch_is_refused(user, either_git):
    prepare(
        user,
        f"""git clone -q . ~/o; git remote add o file://$HOME/o
        cd ~/o; git config uploadpack.allowFilter true; {COMMIT}""",
    )
    same(user, "git clone -q --template= --local . copy")
    fetch = "git fetch -q --filter=blob:none o; git show o/main:f"
    assert said(user, fetch, "remote.o.promisor cannot be changed", "--ro", "../o").status != 0
    prepare(user, "git fetch -q --filter=blob:none o")
    assert same(user, fetch, "--ro", "../o") == "x\n"


def test_git_outside_is_not_made_to_ask_a_host_by_itself(user):
    user.git("remote", "add", "a", "https://a.invalid/x")
    assert user.can("git remote set-url a https://b.invalid/x")
    assert not user.can("git config remote.a.promisor true")
    user.git("config", "remote.a.promisor", "true")
    assert not user.can("git remote set-url a https://c.invalid/x")
    assert not user.can("git config --unset remote.a.url")
    user.sh("git init -q new; git -C new config remote.planted.promisor true")
    assert "promisor" not in user.git("config", "-l", cwd=user.project / "new")


def test_submodule_is_updated(user):
    add_submodule(user)
    configure(user, '[protocol "file"]\nallow = always')
    prepare(user, f"git submodule -q deinit --all; git submodule -q init; cd ~/library; {COMMIT}")
    job = "git submodule -q update --init --remote; git commit -qam newer; git submodule status"
    same(user, job, "--ro", "../library")


def test_submodules_own_include_counts(user):
    user.write("conf", "[user]\nemail = work@example.invalid")
    user.git("config", "include.path", "~/conf", cwd=add_submodule(user))
    assert same(user, f"cd vendor/one; {AUTHOR}") == "work@example.invalid\n"


@pytest.mark.parametrize("scope", ["--global", "--local"])
@pytest.mark.parametrize("start", ["~tester", "%(prefix)/..", "%(prefix)/"])
def test_path_is_spelled_in_any_of_gits_ways(user, scope, start):
    """That user's home is the root."""
    user.write("conf", "[user]\nemail = work@example.invalid")
    user.write("ignored", "*.swp")
    user.write("hooks/post-commit", "#!/bin/sh\necho hook", 0o755)
    user.write("app/shared", "")
    condition = (
        f"If.gitdir:{start}{user.project}/" if (scope, start) == ("--global", "%(prefix)/") else ""
    )
    for key, name in {
        f"include{condition}.path": "conf",
        "includeIf.onbranch:main.path": "app/shared",
        "core.excludesFile": "ignored",
        "core.hooksPath": "hooks",
    }.items():
        user.git("config", scope, key, f"{start}{user.home}/{name}")
    flags = ["--ro", "../hooks"] if scope == "--local" else []
    printed = same(user, f"touch a.swp; git status -s; exec 2>&1; {AUTHOR}", *flags)
    assert printed == "?? shared\nhook\nwork@example.invalid\n"
    assert not user.can("echo >>shared")


PATTERNS = [
    "(A3T[A-Z0-9]|AKIA|AGPA|AIDA|AROA|AIPA|ANPA|ANVA|ASIA)[A-Z0-9]{16}",
    r"""("|')?(SECRET|secret)?_?(KEY|key)("|')?\s*(:|=>|=)\s*("|')?[A-Za-z0-9/\+=]{40}""",
    r"password\s*=\s*.+",
    "password=.+",
    "token = [a-f0-9]{32}",
    "https://[^:]+:[^@]+@",
    "BEGIN RSA PRIVATE KEY",
]


@pytest.mark.parametrize("scope", ["--global", "--local"])
def test_keys_that_only_sound_secret_come_in(user, scope):
    provider = user.write("provider", "#!/bin/sh\necho provided", 0o755)
    settings = [("secrets.patterns", pattern) for pattern in PATTERNS] + [
        ("secrets.allowed", "AKIAIOSFODNN7EXAMPLE"),
        ("secrets.allowed", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"),
        ("secrets.providers", provider if scope == "--global" else "echo provided"),
        ("gitleaks.secretRegex", "secret=[0-9]+"),
        ("hooks.bypass", "lint"),
        ("hooks.refuseSecret", "True"),
        ("hooks.secretScanner", "gitleaks"),
        ("git-crypt.keyName", "team"),
        ("http.pinnedPubkey", "sha256//aB3dE5fG7hI9"),
        ("lint.tokenizer", "words"),
        ("lint.maxTokenLength", "72"),
        ("transfer.credentialsInUrl", "die"),
    ]
    for key, value in settings:
        user.git("config", scope, "--add", key, value)
    job = f"git config {scope} -l | sort; $(git config secrets.providers)"
    assert same(user, job).endswith("\nprovided\n")


@pytest.mark.user_only
def test_inner_jail_has_the_same_git(user):
    user.configure("nesting: true")
    user.write("conf", "[user]\nemail = work@example.invalid")
    user.write("hooks/post-commit", "#!/bin/sh\necho hook", 0o755)
    configure(user, '[includeIf "gitdir:~/app/"]\npath = conf\n[core]\nhooksPath = ~/hooks')
    env = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "alias.a", "GIT_CONFIG_VALUE_0": "!echo a"}
    result = user.sh(f"slop -q run -- sh -c '{AUTHOR}; git a' 2>&1", env=env)
    assert result.stdout == "hook\nwork@example.invalid\na\n"


def test_moving_a_git_directory_is_refused_with_a_hint(user):
    prepare(user, "git clone -q . sub; git submodule -q add ./sub sub")
    said(user, "git submodule absorbgitdirs", "run this command outside")
    assert user.git("log", "--format=%s", cwd=user.project / "sub") == "first\n"


def test_rebase_stash_bisect_and_gc(user, either_git):
    configure(user, "[rebase]\nautoSquash\n[rerere]\nenabled\n[log]\ndate = iso\n[diff]\nnoprefix")
    job = f"""for x in 1 2 3; do {COMMIT}$x; done; echo y >g; git add g; git commit -q --fixup @~
        git -c sequence.editor=: rebase -qi @~3; echo z >f; git stash -q; git stash show -p
        git bisect start @ @~3 >/dev/null; git bisect run test ! -e g; git bisect reset
        git gc -q; git log -p"""
    same(user, job)


def test_exported_parameters_come_in_without_credentials(user):
    env = {
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": "a.old",
        "GIT_CONFIG_VALUE_0": "outranked",
        "GIT_CONFIG_PARAMETERS": r"""'a.old=x=y' 'a.b=c.new'='it'\''s'\!'' 'a.on' 'a.too'= 'a.no'=''
            'http.extraHeader'='X: hunter2'""",
    }
    job = """git config a.old; git config a.b=c.new
        for x in on too no; do git config --bool a.$x; done"""
    assert same(user, job, env=env) == "x=y\nit's!\ntrue\ntrue\nfalse\n"
    assert "hunter2" not in user.sh("git config -l; env", env=env).stdout


def test_relative_folder_of_templates_is_not_sought_at_the_root(user):
    secret = user.write("private/a", "a")
    env = {"GIT_TEMPLATE_DIR": str(secret.parent)[1:]}
    assert user.sh(f"test -e {secret}; echo $?", env=env).stdout == "1\n"
