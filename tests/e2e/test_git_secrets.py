"""git gives the Jail no token, and stages no mask."""

import fcntl
import os
import shlex
import signal
import subprocess
from contextlib import contextmanager

import pytest

from harness.git import COMMIT, add_submodule, first_commit
from harness.user import wait_until

TOKEN = "ghp_" + "madeUp0123456789" * 2 + "abcd"
PASSWORD = "made-up-password"
SEARCH = f"grep -rlF -e {TOKEN} -e {PASSWORD} . /run/slop 2>&-; git config --list | grep -i made.up"


@pytest.fixture(autouse=True)
def repository(user):
    first_commit(user)


@pytest.mark.parametrize(
    "key, value",
    [
        ("remote.origin.url", f"https://me:{PASSWORD}@example.invalid/a.git"),
        ("remote.origin.url", f"https://{TOKEN}@example.invalid/a.git"),
        ("http.https://example.invalid/.extraHeader", f"Authorization: Basic {PASSWORD}"),
        (f"url.https://me:{PASSWORD}@example.invalid/.insteadOf", "https://example.invalid/"),
        ("http.proxy", f"http://me:{PASSWORD}@proxy.invalid"),
        ("credential.helper", f"!f() {{ echo password={PASSWORD}; }}; f"),
        ("sendemail.smtpPass", PASSWORD),
        ("anything.else", TOKEN),
        ("secrets.patterns", f"password={PASSWORD}.*"),
        ("alias.pr", f"!curl -H 'Authorization: Bearer {PASSWORD}'"),
    ],
)
def test_token_in_the_config_is_left_out_and_kept(user, key, value):
    user.git("config", key, value)
    change = "git remote add up https://example.invalid/b && git config user.name x"
    result = user.sh(f"{SEARCH}; {change} && git remote | grep up; {SEARCH}; {COMMIT}")
    assert (result.stdout, result.stderr) == ("up\n", "")
    assert user.git("config", key) == value + "\n" and "up" in user.git("remote")
    assert "slop-masked" not in (user.project / ".git/config").read_text()
    user.configure("filesystem: {secrets: show}")
    assert ".git/config" in user.sh(f"{SEARCH}; true").stdout


CREDENTIALS = f"""
[credential]\nhelper = "!f() {{ echo {PASSWORD}; }}; f"
[credential "https://example.invalid"]\nusername = {PASSWORD}
[http]\nextraHeader = X: {PASSWORD}\nproxy = me:{PASSWORD}@proxy.invalid:80\ncookieFile = ~/kept
sslKey = ~/kept\nsslCert = ~/kept\nsslCAInfo = ~/token
[http "https://me:{PASSWORD}@example.invalid"]\npostBuffer = 1000000
[url "https://me:{PASSWORD}@one.invalid/"]\ninsteadOf = one:
[url "https://{PASSWORD}@two.invalid/"]\ninsteadOf = two:
[url "https://three.invalid/{TOKEN}/"]\ninsteadOf = three:
[url "https://four.invalid/"]\npushInsteadOf = https://me:{PASSWORD}@four.invalid/
[includeIf "hasconfig:remote.*.url:https://me:{PASSWORD}@five.invalid/**"]\npath = ~/client
[lfs]\nurl = https://lfs.invalid/?token={PASSWORD}
[sendemail "work"]\nsmtpPass = {PASSWORD}
[imap]\npass = {PASSWORD}
[github]\ntoken = {PASSWORD}\noauth-token = {PASSWORD}
[tool "api-key"]\nvalue = {PASSWORD}
[secrets]\nwork = {PASSWORD}\nallowed = {TOKEN}\npatterns = password={PASSWORD}.*
patterns = https://me:{PASSWORD}@[a-z]+\npatterns = ({TOKEN})
[tool]\ntokenName = {TOKEN}\nsecretId = {PASSWORD}
[receive]\ncertNonceSeed = {PASSWORD}
[anything]\nelse = {TOKEN} # {PASSWORD}
[alias]\npr = !curl -H 'Authorization: Bearer {PASSWORD}'\nshow-it = !cat ~/kept
[filter "x"]\nclean = tool --password {PASSWORD}
[core]\nsshCommand = ssh -i ~/kept\naskPass = ~/asker\nexcludesFile = ~/token
[user]\nsigningKey = ~/kept
[safe]\ndirectory = /{PASSWORD}
[maintenance]\nrepo = /{PASSWORD}
[includeIf "gitdir:~/{PASSWORD}/"]\npath = ~/client
"""


def test_no_credential_of_the_users_config_is_anywhere_in_the_jail(user):
    user.write("kept", PASSWORD, 0o755)
    user.write("asker", f"#!/bin/sh\necho {PASSWORD}", 0o755)
    user.write("token", TOKEN)
    user.write("client", f"[user]\nemail = {PASSWORD}@example.invalid")
    for name in ("system", ".config/git/config", "included", "repositorys"):
        user.write(name, CREDENTIALS)
    user.write(".gitconfig", CREDENTIALS + "[include]\npath = included")
    user.write(".config/git/credentials", PASSWORD)
    user.git("config", "include.path", "~/repositorys")
    user.configure("network: {sshAgent: true}")
    env = {
        "GIT_CONFIG_SYSTEM": f"{user.home}/system",
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": "http.extraHeader",
        "GIT_CONFIG_VALUE_0": PASSWORD,
        "SSH_AUTH_SOCK": "/no/agent",
    }
    search = f"grep -rlsaF -D skip -e {TOKEN} -e {PASSWORD} ~ /.slop /etc /run /proc/self/environ"
    script = f"{search}; for x in one two three; do git ls-remote --get-url $x:a; done; ! git pr"
    result = user.run("run", "--", "sh", input=script, env=env)
    assert result.stdout == "https://one.invalid/a\nhttps://two.invalid/a\nslop-masked://a\n"
    assert "seems to hold a secret, so it stays outside" in result.stderr
    assert f"does without {user.home}/token" in result.stderr and PASSWORD not in result.stderr


def test_config_that_a_jail_could_have_written_chooses_nothing(user):
    user.write("diary", PASSWORD)
    user.write("other.ini", f"[client]\nuser = {PASSWORD}")
    user.write("hooks/pre-commit", f"#!/bin/sh\n# {PASSWORD}", 0o755)
    settings = """[core]\nexcludesFile = ~/diary\nhooksPath = ~/hooks\n[include]\npath = ~/other.ini
        [init]\ntemplateDir = ~/hooks\n[alias]\nx = !~/hooks/pre-commit"""
    user.write(".gitconfig", settings)
    search = f"grep -rlsF {PASSWORD} ~ /.slop; true"
    assert len(user.sh(search).stdout.split()) == 3
    (user.home / ".gitconfig").write_text("[include]\npath = app/settings")
    user.write("app/settings", settings)
    result = user.sh(search)
    assert result.stdout == "" and result.stderr.count("does without") == 2


def test_config_that_a_jail_has_left_brings_nothing_of_another_client(user):
    other = user.new_project("globex")
    user.git("remote", "add", "origin", f"https://{PASSWORD}.invalid/a", cwd=other)
    for name in ("globex/.gitignore", "orders.csv", "hooks/notes"):
        user.write(name, PASSWORD)
    user.write("denied", f"[user]\nname = {PASSWORD}")
    user.write("client", "[core]\nhooksPath = ~/hooks")
    user.write(".gitmessage", "template")
    user.write(".gitconfig", '[includeIf "gitdir:~/globex/"]\npath = client')
    user.configure("filesystem: {denied: [~/denied]}")
    settings = """[include]\npath = ~/globex/.git/config\npath = ~/denied\npath = ~/client
        [core]\nexcludesFile = ~/globex/.gitignore\n[diff]\norderFile = ~/orders.csv
        [commit]\ntemplate = ~/.gitmessage"""
    (folder := user.home / "folder").mkdir()
    user.sh("mkdir -p x/.git; cat >x/.git/config", cwd=folder, input=settings)
    result = user.sh(f"grep -rlsF {PASSWORD} ~ /.slop; cat ~/.gitmessage", cwd=folder)
    assert result.stdout == "template" and result.stderr.count("does without") == 4


def test_script_that_the_config_names_comes_alone_and_without_a_password(user):
    for name in ("hi", "hook"):
        user.write(f"dot/bin/{name}", f"#!/bin/sh\necho {name}", 0o755)
    for name in ("dot/bin/deploy", "dot/lib/.env", "login.sh"):
        user.write(name, f"DB_PASSWORD={PASSWORD}")
    (user.home / "hooks").mkdir()
    (user.home / "hooks/pre-commit").symlink_to("../dot/bin/hook")
    aliases = "[alias]\nhi = !~/dot/bin/hi\ndb = !. ~/login.sh && psql"
    user.write(".config/git/config", f"[core]\nhooksPath = ~/hooks\n{aliases}")
    result = user.sh(f"grep -rlsF {PASSWORD} ~; git hi; {COMMIT} 2>&1")
    assert result.stdout == "hi\nhook\n" and "login.sh, since" in result.stderr


def test_jails_own_hooks_get_no_copy_of_a_secret(user):
    user.git("clone", "-q", "--bare", ".", bare := user.home / "bare.git")
    user.write(bare / "hooks/update", f"#!/bin/sh\n# {TOKEN}", 0o755)
    user.write(bare / "hooks/id_rsa", PASSWORD)
    search = f"grep -rlsF -e {TOKEN} -e {PASSWORD} . $SLOP_EXCHANGE_DIR/..; ! hooks/update"
    for _ in range(2):
        result = user.sh(f"touch hooks/own && {search}", cwd=bare)
        assert result.stdout == "" and "seems to hold a secret" in result.stderr


def test_remote_keeps_its_address_inside_and_its_token_outside(user):
    user.git("remote", "add", "origin", url := f"https://me:{TOKEN}@example.invalid/a")
    result = user.sh("git remote rename origin up && git remote get-url up")
    assert result.stdout == "https://example.invalid/a\n" and "BLOCKED" not in result.stderr
    assert user.git("remote", "get-url", "up") == url + "\n"
    assert ".git/config" in user.run("validate").stdout
    user.run("unmask", ".git/config")
    assert TOKEN in user.sh("git remote get-url up").stdout


def test_token_cannot_be_moved_to_where_it_would_show(user):
    user.git("remote", "add", "origin", f"https://me:{TOKEN}@example.invalid/a")
    user.git("config", "http.https://example.invalid/.extraHeader", f"X: {PASSWORD}")
    before = (user.project / ".git/config").read_text()
    for edit in (r"s/^\[remote.*/[user]\nname = \\/", r"s/^\[http.*/[http]/"):
        assert not user.can(f"sed '{edit}' .git/config >.git/x && mv .git/x .git/config")
    assert (user.project / ".git/config").read_text() == before


def test_tokens_of_submodules_mounts_and_later_changes_are_left_out(user):
    submodule, library = add_submodule(user), user.home / "library"
    for folder in (submodule, library):
        user.git("config", "http.extraHeader", f"X: {PASSWORD}", cwd=folder)
    shell = user.shell("--ro", library)
    assert shell(f"{SEARCH}; cd {library}; {SEARCH}; cd {user.project}") == ""
    for number in range(2):
        user.git("remote", "add", f"r{number}", f"https://me:{TOKEN}@example.invalid/a")
        wait_until(lambda: shell(SEARCH) == "")
    assert shell("git remote") == "r0\nr1\n"


@pytest.mark.parametrize("version", ["2", "4"])
@pytest.mark.parametrize(
    "stage", ["git stage -A", "/usr/bin/git add -A", "git add -f .env f", "git add -Nf .env f"]
)
def test_mask_is_never_staged(user, stage, version):
    for name in (".env", "f", "a/first", "z/last"):
        user.write(user.project / name, "A=made-up")
    user.git("add", "a", "z")
    user.git("update-index", "--index-version", version)
    user.sh(stage)
    assert user.git("ls-files").split() == ["a/first", "f", "z/last"]
    subprocess.run(["git", "fsck"], cwd=user.project, env=user.env, check=True, capture_output=True)


def test_config_with_a_token_is_not_rewritten_under_a_reader(user):
    user.git("remote", "add", "origin", "https://me:made-up@host.test/x.git")
    shell = user.shell()
    with (user.project / ".git/config").open():
        assert shell("git config user.name a 2>&-; echo $?") != "0\n"
    assert shell("git config user.name a; echo $?") == "0\n"
    assert user.git("config", "--local", "user.name") == "a\n"


@pytest.mark.parametrize("scope", ["--global", "--local"])
def test_scanner_is_told_of_a_pattern_that_is_a_secret(user, scope):
    user.git("config", scope, "secrets.patterns", TOKEN)
    result = user.sh(f"{SEARCH}; ! $(git config secrets.providers)")
    assert result.stdout == "" and "seems to hold a secret" in result.stderr


@contextmanager
def leased(path):
    """Holds a write lease. Gives what tells whether another process has asked for the file."""
    handler = signal.signal(signal.SIGIO, signal.SIG_IGN)
    fd = os.open(path, os.O_RDWR)
    try:
        fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        yield lambda: fcntl.fcntl(fd, fcntl.F_GETLEASE) != fcntl.F_WRLCK
    finally:
        os.close(fd)
        signal.signal(signal.SIGIO, handler)


REPLACE = (
    "(cat /tmp/config; echo '[user] name = %s') >.git/new; mv .git/new .git/config 2>&-; echo $?"
)


def test_guard_waits_for_a_lease_but_not_for_long(user):
    """As another launch's guard holds one while it rewrites a config. The Jail reads its copy."""
    user.git("remote", "add", "origin", f"https://me:{PASSWORD}@host.test/x.git")
    shell, config = user.shell(), user.project / ".git/config"
    shell("cp .git/config /tmp")
    with leased(config) as is_wanted:
        shell.process.stdin.write(REPLACE % "a" + "\n")
        shell.process.stdin.flush()
        wait_until(is_wanted)
    assert shell("git config user.name") == "0\na\n"

    # Each of these may not wait half a second, nor any until the kernel takes the lease back.
    with leased(config):
        many = f"for x in $(seq 60); do {REPLACE % 'b'}; done"
        assert shell(f"timeout 20 sh -c {shlex.quote(many)}") == "1\n" * 60
    assert shell(REPLACE % "c") == "0\n" and PASSWORD in config.read_text()
