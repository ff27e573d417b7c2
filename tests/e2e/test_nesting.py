"""A narrower Jail inside a Jail, and programs with a sandbox of their own."""

import shlex
import shutil
from pathlib import Path

import pytest

from harness.files import below
from harness.git import EVIL, host_runs_it
from harness.network import ONE, TWO
from harness.providers import REPLY
from harness.user import ABSENT, DENIAL, LOGIN, as_agent, as_claude, wait_until

# Root's Jail has parts of /proc covered, and so cannot mount another.
pytestmark = pytest.mark.user_only
LOOK_UP = "python3 -c \"import socket; socket.gethostbyname('api.anthropic.com')\""


@pytest.fixture
def folder(user):
    """The project is a folder of repositories."""
    for name in ("one", "two", "team/three"):
        user.write(user.new_project(f"src/{name}") / "name", name)
    user.write("src/one/.env", "made-up")
    user.project = user.home / "src"
    user.trust("nesting: true")
    return user.project


def inner(script, flags="", place="one"):
    return f"cd {place} && slop -q run {flags} -- sh -c {shlex.quote(script)}"


def test_without_nesting_slop_says_how_to_allow_it(user):
    said = user.sh("slop pi", status=125).stderr
    assert "already confined" in said and "nesting: true" in said
    assert not user.can("unshare -U true")
    user.configure("nesting: true")
    assert user.can("unshare -U true") and user.can("slop run true")


def test_pi_in_a_pane_of_tmux_sees_its_project_alone(user, folder, providers, tmux):
    key = user.add_key("ci", "openai")
    flags = shlex.join([*as_agent("pi", "ci"), *providers.flags])
    tmux.type(f"cd {folder}; clear; slop run {flags} -- tmux new bash --norc")
    tmux.expect("[0]")
    tmux.type("cd one; slop pi")
    tmux.expect("~/src/one")
    tmux.keys("-l", "hello there")
    tmux.expect("hello there")
    tmux.wait(lambda screen: REPLY in screen or tmux.keys("Enter"))
    assert providers.credentials == {f"Bearer {key}"}
    assert "You run in a Jail" in providers.bodies[-1].decode()

    tmux.type("!echo sees $(ls ..) $(tmux ls 2>&- || echo no-tmux) end")
    tmux.expect("sees one no-tmux end")
    assert len(user.json("ps")) == 1


@pytest.mark.parametrize(
    "probe", ["cat ../two/name", "cat ~/notes/a", "ls /tmp/outer", "unshare -U true"]
)
def test_inner_jail_loses_what_is_not_its_project(user, folder, probe):
    mount = ["--ro", user.write("notes/a", "").parent]
    assert user.can(f"touch /tmp/outer; cd one; {probe}", *mount)
    assert not user.can(
        f"touch /tmp/outer; {inner(probe)}", *mount, cause=f"{ABSENT}|not permitted"
    )


def test_what_an_inner_jail_leaves_beside_its_project_is_kept_and_reported(user, folder):
    assert user.sh(inner("echo >here")).stderr == ""
    told = user.sh(inner("mkdir ../x; echo 1 >../x/f; echo $SLOP_EXCHANGE_DIR"))
    (kept,) = Path(told.stdout.strip()).iterdir()
    assert f"such as {folder}/x/f. They are kept in {kept}." in told.stderr
    assert (kept / "src/x/f").read_text() == "1\n" and not (folder / "x").exists()


def test_root_of_a_nested_sandbox_reads_only_that_a_file_is_masked(user, folder):
    user.write(folder / "server.key", "made-up")
    assert user.sh("unshare -r cat server.key").stdout.startswith("slop has masked this file.")
    user.run("unmask", "server.key")
    assert user.sh("unshare -r cat server.key").stdout == "made-up"


def test_inner_jail_gains_no_path(user, folder):
    secret = user.write("private/a", "made-up")
    notes = user.write("notes/a", "").parent
    assert not user.can(inner("true", f"--ro {secret.parent}"), cause="there is no such file")
    assert user.can(inner(f"cat {notes}/a", f"--rw {notes}"), "--ro", notes)
    assert not user.can(inner(f"touch {notes}/b", f"--rw {notes}"), "--ro", notes)
    user.write("src/one/slop.yaml", "filesystem: {secrets: show}")
    user.run("trust", cwd=folder / "one")
    assert not user.can(inner("grep made-up .env"))


def test_no_mode_opens_the_outer_jails_home(user, folder):
    for profile in ("default", "full"):
        script = inner("cat ~/outer", f"--profile {profile}")
        assert not user.can(f"echo made-up >~/outer; {script}", cause=ABSENT)
    assert user.can("echo made-up >~/outer; cat ~/outer")


def test_inner_jail_has_the_outer_sandbox_and_no_more(user, folder, listen):
    listen(ONE)
    listen(TWO)
    user.write("src/one/slop.yaml", "network: {allow: [two.test]}")
    user.run("trust", cwd=folder / "one")
    assert user.can(inner("curl -s one.test"), "-a", "one.test")
    assert not user.can(inner("curl -s two.test"), "-a", "one.test")
    assert "outer launch" in user.sh(inner("true", "-a two.test"), status=125).stderr
    user.configure("localAi: {enable: true}")
    assert "outer launch" in user.sh("cd one; slop pi-local", "--as", "pi", status=125).stderr
    assert not user.can(
        inner("curl one.test", "--net blocked"), "-a", "one.test", cause="resolve host"
    )
    said = user.sh(inner("true", "--profile minimal --as pi"), "--as", "pi").stderr
    assert "network is the outer" in said


def test_inner_launch_that_would_be_weaker_than_its_policy_is_refused(user, folder):
    blocked = inner("true", "--profile minimal --as pi")
    said = user.sh(blocked, "--as", "pi", "-a", "one.test", status=125).stderr
    assert "reaches more than the mode blocked" in said

    user.write("src/one/slop.yaml", "filesystem: {secretNames: ['*.private']}")
    user.run("trust", cwd=folder / "one")
    assert "this project has its own" in user.sh(inner("true"), status=125).stderr
    user.sh(inner("true", place="two"))


def test_inner_agent_with_no_credential_takes_none_from_the_project(user, folder):
    user.write("src/one/.claude/settings.json", '{"apiKeyHelper": "echo made-up"}')
    assert "apiKeyHelper in" in user.sh("cd one; slop claude -p hi", status=125).stderr


def test_inner_jail_has_the_outer_credential_and_no_other(user, folder):
    key = user.add_key("ci")
    user.add_login("acme", '{"accessToken": "made-up"}')
    show = "echo $ANTHROPIC_API_KEY"
    assert user.sh(inner(show, "--as pi"), *as_claude("ci")).stdout == key + "\n"
    assert user.sh(inner(show), *as_claude("ci")).stdout == "\n"
    assert "no credential" in user.sh(inner(show, "--as pi")).stderr
    said = user.sh(inner(show, "--as pi --account acme"), *as_claude("ci"), status=125).stderr
    assert "outer Jail has Account ci" in said

    refreshed = '{"accessToken":"refreshed"}'
    script = f"grep -q made-up {LOGIN} && printf %s {shlex.quote(refreshed)} >{LOGIN}"
    user.sh(inner(script, "--as claude"), *as_claude("acme"))
    assert user.login_of("acme") == refreshed
    assert not user.can(
        inner("test -e /run/slop/login", "--as claude --account x"), cause="gets no other"
    )
    assert not user.can(
        inner("ls /run/slop/login/.cred*", "--as pi"), *as_claude("acme"), cause=ABSENT
    )


def test_inner_jails_keep_their_state_apart(user, folder):
    user.sh(inner("echo >$SLOP_EXCHANGE_DIR/mark"))
    (mark,) = user.state.rglob("mark")
    assert user.can(inner(f"ls {mark}"))
    assert not user.can(inner(f"ls {mark}", "", "two"), cause=ABSENT)


def test_only_a_file_that_was_trusted_outside_grants(user, folder):
    text = "{filesystem: {mounts: [../two], denied: [name]}, projectEnv: {A: a}}"
    user.write("src/one/slop.yaml", text)
    probes = {"cat ../two/name": ABSENT, ": ${A:?}": "not set", "cat name": DENIAL}
    assert "only its restrictions" in user.sh(inner("true")).stderr
    assert [user.can(inner(p), cause=probes[p]) for p in probes] == [False, False, False]
    user.run("trust", cwd=folder / "one")
    assert [user.can(inner(p), cause=probes[p]) for p in probes] == [True, True, False]
    for change in ("echo >>one/slop.yaml", "rm one/slop.yaml"):
        assert "not as it was trusted" in user.sh(f"{change}; {inner('true')}", status=125).stderr


@pytest.mark.parametrize(
    "text, probe, cause",
    [
        ("accounts: {other: {type: oauth}}", inner("true", "--as pi"), "another Account"),
        (
            "network: {mode: blocked}",
            inner(LOOK_UP),
            "gaierror",
        ),
        (
            "{profile: own, profiles: {own: {filesystem: {mode: strict}}}}",
            inner("touch x"),
            "Read-only",
        ),
    ],
)
def test_restrictions_of_an_untrusted_file_apply(user, folder, text, probe, cause):
    user.add_key("ci")
    assert user.can(probe, *as_claude("ci"))
    user.write("src/one/slop.yaml", text)
    assert not user.can(probe, *as_claude("ci"), cause=cause)


def test_no_command_of_a_trusted_file_runs_inside(user, folder):
    variable = "{command: echo run}"
    text = f"""
projectEnv: {{A: {variable}}}
profile: own
profiles: {{own: {{projectEnv: {{B: {variable}}}}}}}
agents: {{pi: {{env: {{C: {variable}}}}}}}
"""
    user.write("src/one/slop.yaml", text)
    user.run("trust", cwd=folder / "one")
    script = "export A=a B=b C=c; " + inner("echo $A $B $C", "--as pi")
    assert user.sh(script).stdout == "a b c\n"
    assert user.sh("echo $A $B $C", "--as", "pi", cwd=folder / "one").stdout == "run run run\n"


def test_defined_agent_keeps_its_entry_inside(user, folder):
    user.write("notes/a", "noted")
    user.configure("agents: {mine: {binary: sh, mounts: ['~/notes'], workingDirectory: .git}}")
    output = user.sh("cd one; slop mine -c 'cat ~/notes/a; pwd'", "--as", "mine").stdout
    assert output == f"noted{folder}/one/.git\n"


def test_inner_jail_can_limit_its_tools(user, folder):
    assert user.can(inner("cat name && ! curl -V && ! touch x", "--profile minimal"))


@pytest.mark.parametrize("place", ["one", "team/three"])
def test_git_works_and_is_guarded_inside(user, folder, place):
    user.write(folder / place / ".env", "made-up")
    script = "git add . && git ls-files && git remote add up https://example.invalid/a"
    assert user.sh(inner(script, "", place)).stdout == "name\n"
    assert user.git("remote", cwd=folder / place) == "up\n"
    for attack in ("touch .git/hooks/x", "git config core.pager x", "mv .git old"):
        assert not user.can(inner(attack, "", place))


def test_secret_that_appears_later_is_masked_inside(user, folder):
    shell = user.shell()
    shell.process.stdin.write("cd one; exec slop -q run bash\n")
    shell.process.stdin.flush()
    wait_until(lambda: below(user.state, "nested/slop-shell/projects/one*/*/exchange"))
    assert shell("ls ..") == "one\n"
    user.write("src/one/new/.env", "made-up")
    user.write("draft", "made-up").rename(folder / "one/.env")
    wait_until(lambda: shell("cat .env new/.env") == "")


def test_secret_that_appears_while_an_inner_jail_starts_is_masked_there(user, folder):
    """The inner bubblewrap holds back init, and so the builder, until the secret is masked."""
    script = f"""#!/bin/bash
        if [[ -e /.slop/init && ! -e {folder}/go ]]; then
            exec 30< <(sleep 1; touch {folder}/held; until [[ -e {folder}/go ]]; do sleep .1; done)
            set -- --block-fd 30 "$@"
        fi
        exec {shutil.which("bwrap")} "$@"
    """
    wrapper = user.write("bin/slow-bwrap", script, 0o755)
    user.env["PATH"] += f":{wrapper.parent}"
    user.configure(f"bwrapPath: {wrapper}")
    shell = user.shell()
    shell(f"({inner('cat name .env.late')}) >read 2>/dev/null &")
    wait_until((folder / "held").exists)
    user.write("src/one/.env.late", "made-up")
    wait_until(lambda: shell("cat one/.env.late") == "")
    user.write("src/go", "")
    shell("wait")
    assert (folder / "read").read_text() == "one"


def test_nested_namespace_cannot_lift_a_mask_or_a_lock(user, folder):
    for attack in (
        "umount one/.env; grep made-up one/.env",
        "mount --bind one /tmp && grep made-up /tmp/.env",
        "mount -o remount,bind,rw one/.git/hooks; touch one/.git/hooks/x",
    ):
        assert not user.can(
            f"unshare -Urm sh -c '{attack}'", cause="mount: .*(not mounted|wrong fs)"
        )
    assert user.can("unshare -Urm mount -t tmpfs tmpfs /tmp")


def test_git_directory_that_is_swapped_from_a_nested_namespace_is_disarmed(user, folder):
    """A name can be moved once no mount of the namespace is on it."""
    swap = """if True:
        import ctypes, os
        one, libc = os.open("one", os.O_PATH), ctypes.CDLL(None)
        assert libc.mount(b"tmpfs", b"/tmp", b"tmpfs", 0, None) == 0
        os.chdir("/tmp")
        assert libc.pivot_root(b".", b".") == 0 and libc.umount2(b".", 2) == 0
        os.rename(".git", "old", src_dir_fd=one, dst_dir_fd=one)
        os.rename("made/.git", ".git", src_dir_fd=one, dst_dir_fd=one)
    """
    shell = user.shell()
    shell(f"git init -q one/made; printf '{EVIL}' >>one/made/.git/config")
    assert shell(f"unshare -Urm python3 -c {shlex.quote(swap)} 2>&1") == ""
    wait_until((folder / "one/.git/config.undone").exists)
    assert (folder / "one/old/HEAD").exists() and not host_runs_it(user, folder / "one")


def test_nesting_is_refused_where_slops_own_files_could_be_moved(user):
    user.configure("nesting: true")
    assert "cannot stay read-only" in user.refusal("--rw", user.home / ".config", "run", "true")


def test_endpoints_carry_into_the_inner_jail(user, folder, endpoint):
    server = endpoint(11434, "small:1b")
    user.sh("cd one; slop pi-local -p hi", "--as", "pi-local")
    assert server.requests


def test_codex_runs_commands_in_its_own_sandbox(user):
    probe = "codex sandbox -- sh -c 'cat .git/HEAD && ! touch /tmp/../run/x'"
    config = "cat /etc/codex/config.toml"
    assert not user.can(
        probe.replace("sandbox", "-c sandbox_mode=read-only sandbox"), "--as", "codex"
    )
    assert "danger" in user.sh(config, "--as", "codex").stdout
    user.configure("nesting: true")
    assert user.can(probe, "--as", "codex")
    assert "danger" not in user.sh(config, "--as", "codex").stdout


def test_chromium_runs_with_its_own_sandbox(user):
    user.write("app/page.html", "<script>document.write(6 * 7)</script>")
    script = (
        "chromium --headless --disable-gpu --disable-background-networking --dump-dom page.html"
    )
    result = user.sh(script, status=None)
    assert result.returncode != 0 and "[slop] BLOCKED: a program cannot make a" in result.stderr
    assert "was refused a sandbox of its own. To allow that, put `nesting: true`" in result.stderr
    user.configure("nesting: true")
    assert "42" in user.sh(script).stdout


@pytest.mark.slow
def test_claude_codes_own_sandbox_fails_with_the_setting_that_allows_it(user, providers):
    user.add_key("ci")
    user.write("app/.claude/settings.json", '{"sandbox": {"enabled": true}}')
    providers.command = "echo $((6 * 7))"
    turn = ("--account", "ci", *providers.flags, "claude", "-p", "hi", "--allowedTools", "Bash")
    assert "`nesting: true`" in user.run(*turn).stderr
    assert "`nesting: true`" in str(providers.tool_results.pop())
    user.configure("nesting: true")
    assert "`nesting: true`" not in user.run(*turn).stderr
    assert "42" in str(providers.tool_results.pop())
