"""Masking secrets."""

import os
import time

import pytest

from harness.user import wait_until

# In pieces, so that this file holds none.
TOKEN = "ghp" + "_" + "aB3" * 12
PEM = "-----BEGIN OPENSSH PRIVATE " + "KEY-----\nmade-up\n"
SECRET = "made-up-secret"


def put(user, name, text=SECRET):
    return user.write(user.project / name, text)


def listed(user, *flags):
    rows = user.json("validate", *flags)
    rows = [row for row in rows if row["kind"] == "secret"]
    return {
        os.path.relpath(row["path"], user.project): (row["state"], row["reason"]) for row in rows
    }


def visible(user, *flags, **options):
    return user.sh(f"grep -rlsF -e {SECRET} -e {TOKEN} .; true", *flags, **options).stdout.split()


def test_secrets_are_masked_by_name_and_by_content_and_stay_whole(user):
    secrets = {
        ".env": (SECRET, "its name"),
        "a b/\n/.env.local": (SECRET, "its name"),
        "tls/server.key": (SECRET, "its name"),
        "src/config.js": (f'{"x" * 200000}\nconst t = "{TOKEN}";', "a GitHub token"),
        "deploy": (PEM + SECRET, "a private key"),
        "aws.txt": (f"{SECRET} AKIA" + "MADEUP0123456789", "an AWS access key"),
    }
    for name, (text, _) in secrets.items():
        put(user, name, text)
    put(user, "plain.txt", "npm_config_a_rather_long_name_of_a_setting sk-ant-short")
    put(user, "ca.pem", "-----BEGIN CERTIFICATE-----\n")
    put(user, "node_modules/x/.env")

    assert listed(user) == {name: ("masked", reason) for name, (_, reason) in secrets.items()}
    assert ".env (its name)" in user.run("validate").stdout
    assert "; 6 files masked" in user.run("run", "true").stderr
    assert visible(user) == ["./node_modules/x/.env"]
    for attack in (
        "echo x >.env",
        "rm .env",
        "mv .env e",
        "ln .env e",
        "chmod 0 .env",
        "rm -r tls",
    ):
        assert not user.can(attack)
    assert all((user.project / name).read_text() == text for name, (text, _) in secrets.items())

    user.trust("filesystem: {secrets: show}")
    assert user.can(f"grep {SECRET} .env")


def test_git_sees_no_difference_and_commits_no_mask(user):
    put(user, ".env")
    assert user.sh("git status --porcelain").stdout == user.git("status", "--porcelain")
    commit = "git -c user.name=a -c user.email=a@b.invalid"
    user.sh(f"touch a; git add -A && {commit} commit -qm a && touch b && {commit} stash -qu")
    user.sh("git clean -fdq")
    assert user.git("ls-files") == "a\n" and (user.project / ".env").read_text() == SECRET


@pytest.mark.parametrize(
    "init, update",
    [("", "--index-version=2"), ("", "--index-version=4"), ("", "--split-index"), ("sha256", "-q")],
)
def test_tracked_file_is_reported_and_not_masked(user, init, update):
    project = user.home / "other"
    user.git("init", "-q", f"--object-format={init or 'sha1'}", project)
    for name in (".env.example", "tests/a.txt", "tests/a.key", ".env"):
        user.write(project / name, SECRET)
    user.git("add", ".env.example", "tests", cwd=project)
    user.git("update-index", update, cwd=project)
    result = user.sh("git diff --stat; cat .env.example tests/a.key .env", cwd=project, status=1)
    assert result.stdout == SECRET * 2 and "git tracks files that look like" in result.stderr
    assert "1 tracked file looks like a secret" in user.run("run", "true", cwd=project).stderr


@pytest.mark.parametrize(
    "trick",
    [
        "git add -f config",
        "mkdir node_modules; mv config node_modules",
        "mv config .git/hidden || true",
        "mkdir -p a/venv; mv config a/venv; chmod 0 a",
        "mv config other; git -C other init -q; git -C other add -f .",
    ],
)
def test_mask_is_remembered_and_follows_the_file(user, trick):
    put(user, "config/.env", f"A={SECRET}")
    put(user, "config/notes", TOKEN)
    user.sh(trick, status=None)
    assert user.sh(f"chmod -R u+rwX . 2>&-; grep -rlF -e {SECRET} -e {TOKEN} .; true").stdout == ""
    if (user.project / "other").exists():
        assert visible(user, cwd=user.project / "other") == []


def test_only_the_user_lifts_a_mask(user):
    put(user, ".env")
    user.sh("env -u SLOP_LOG_PATH slop unmask .env")
    assert visible(user) == []
    user.run("unmask", ".env")
    assert visible(user) == ["./.env"]
    user.run("unmask", "--revoke", ".env")
    assert visible(user) == []


def test_file_that_appears_or_is_replaced_is_masked(user):
    put(user, ".env")
    plain = put(user, "plain", "nothing")
    shell = user.shell()
    put(user, "new/deep/id_rsa")
    plain.write_text(TOKEN)
    put(user, "draft").rename(user.project / ".env")
    user.write("outside/folder/notes", TOKEN).parent.rename(user.project / "moved")
    wait_until(lambda: shell(f"grep -rlF -e {SECRET} -e {TOKEN} .") == "")
    assert plain.read_text() == TOKEN


def test_file_that_the_agent_wrote_stays_readable_until_the_host_changes_it(user):
    shell = user.shell()
    shell(f"echo {SECRET} >.env; mkdir -p a/b; echo {TOKEN} >a/b/t; echo {SECRET} >x; mv x x.key")
    shell(f"echo {TOKEN} >$TMPDIR/t; mv $TMPDIR/t moved; sed -i s/^/x=/ .env; sleep 0.3")
    put(user, "hosts.key")
    wait_until(lambda: shell("cat hosts.key") == "")
    shell.process.communicate()
    assert sorted(visible(user)) == ["./.env", "./a/b/t", "./moved", "./x.key"]

    shell = user.shell()
    shell(f"echo {SECRET} >new.key; sleep 0.1")
    for name in (".env", "new.key"):
        put(user, name, "the real one")
    wait_until(lambda: shell("cat .env new.key") == "")


def test_file_that_the_hosts_git_checks_out_is_not_left_masked(user):
    user.git("commit", "-qm", "first", "--allow-empty")
    user.git("switch", "-qc", "other")
    put(user, "test.key")
    user.git("add", ".")
    user.git("commit", "-qm", "key")
    user.git("switch", "-q", "main")
    shell = user.shell()
    user.git("switch", "-q", "other")
    time.sleep(0.2)
    wait_until(lambda: shell("cat test.key; git status --porcelain") == SECRET)


def test_cache_hides_no_change(user):
    plain = put(user, "a/plain", "nothing" * 9)
    old = user.write("outside/old", TOKEN)
    put(user, "a/known", TOKEN)
    time.sleep(1.2)
    assert visible(user) == []
    status = plain.stat()
    plain.write_text(TOKEN.ljust(status.st_size))
    os.utime(plain, ns=(status.st_atime_ns, status.st_mtime_ns))
    old.parent.rename(user.project / "moved")
    (user.project / "a").rename(user.project / "b")
    assert visible(user) == []


def test_mounts_and_path_folders_in_the_home_are_covered(user):
    user.write("notes/.env", SECRET)
    tool = user.write("bin/tool", f"#!/bin/sh\necho {TOKEN}", 0o755)
    user.env["PATH"] += f":{tool.parent}"
    assert user.sh(f"cat {tool} ~/notes/.env", "--ro", user.home / "notes", status=1).stdout == ""
    user.configure("filesystem: {mounts: [{path: ~/notes, target: /n, secrets: show}]}")
    assert user.sh("cat /n/.env").stdout == SECRET


def test_own_rules_and_a_scanner_add_to_the_masks(user):
    for name in ("a.mine", "b", "c", "d"):
        put(user, name, f"{SECRET} corp-{name}")
    user.sh("true")
    report = (
        """grep -l corp-c * | sed 's/.*/[{"File": "&", "RuleID": "corp"}]/'; touch made; exit 1"""
    )
    scanner = user.write("bin/scan", f"#!/bin/sh\n{report}", 0o755)
    user.env["PATH"] += f":{scanner.parent}"
    user.configure(
        "filesystem: {secretNames: ['*.mine'], secretPatterns: ['p-b$'], secretScanner: scan}"
    )
    assert listed(user)["c"] == ("masked", "your scanner: corp")
    assert visible(user) == ["./d"] and not (user.project / "made").exists()

    for broken in ("no-such-program", "echo nonsense"):
        user.configure(f"filesystem: {{secretScanner: {broken}}}")
        assert "secretScanner" in user.refusal("run", "true")


def test_large_tree_is_scanned_whole(user):
    for number in range(2000):
        put(user, f"{number % 40}/{number}", TOKEN if number % 7 == 0 else "plain")
    for _ in range(20):
        assert visible(user) == []
    assert len(listed(user)) == 286


def test_agents_worktrees_are_covered(user):
    put(user, ".git/slop-worktrees/x/.env")
    assert visible(user) == []


def test_secrets_that_git_gives_away_are_reported(user):
    put(user, "private/a")
    user.git("add", ".")
    user.configure("filesystem: {denied: [private]}")
    told = user.sh("true").stderr
    assert "private is denied, but git tracks it" in told


def test_repositorys_own_ignore_file_counts_beside_the_masks(user):
    put(user, ".env")
    user.git("config", "core.excludesFile", put(user, ".git/mine", "*.log"))
    assert user.sh("touch a.log b; git add -A; git ls-files").stdout == "b\n"
