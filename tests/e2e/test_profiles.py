"""Profiles and file modes, each from both sides."""

import shlex

import pytest

from harness.network import API, ONE
from harness.providers import REPLY
from harness.user import ABSENT, DENIAL, as_claude

MINIMAL, IMMUTABLE, FULL = (["--profile", name] for name in ("minimal", "immutable", "full"))


def reach(host):
    return f"bash -c 'exec 3<>/dev/tcp/{host}/80'"


@pytest.mark.parametrize(
    "probe, minimal, immutable, default, full",
    [
        ("cat README", 1, 1, 1, 1),
        ("echo >$TMPDIR/a && echo >$SLOP_EXCHANGE_DIR/a", 1, 1, 1, 1),
        ("echo >new", 0, 1, 1, 1),
        ("echo >>slop.yaml && echo -n >slop.yaml", 0, 0, 1, 1),
        ("echo >.git/new", 0, 0, 1, 1),
        ("git status && python3 -c 1 && jq -n 1", 0, 1, 1, 1),
        ("npm --version", 0, 0, 1, 1),
        ("cat ~/notes && echo >>~/notes", 0, 0, 0, 1),
        (": ${npm_config_script_shell:?}", 1, 1, 1, 0),
        ("echo >>.git/config", 0, 0, 0, 0),
        ("grep made-up .env", 0, 0, 0, 0),
    ],
)
def test_profile_allows_what_its_row_says(user, probe, minimal, immutable, default, full):
    for path in ("notes", "app/README", "app/.env"):
        user.write(path, "made-up")
    user.trust("")
    flags = (MINIMAL, IMMUTABLE, [], FULL)
    cause = f"{DENIAL}|notes: {ABSENT}|(git|npm): not found|not set"
    assert [user.can(probe, *each, cause=cause) for each in flags] == [
        minimal,
        immutable,
        default,
        full,
    ]


def test_agent_keeps_its_provider_and_no_other_host(user, listen):
    listen(ONE)
    listen(API, 443)
    user.configure("network: {allow: [one.test]}")
    provider = "bash -c 'exec 3<>/dev/tcp/api.anthropic.com/443'"
    assert user.can(reach("one.test"))
    for flags in (MINIMAL, IMMUTABLE):
        assert user.can(provider, *flags, *as_claude()) and not user.can(provider, *flags)
        assert not user.can(reach("one.test"), *flags, *as_claude())


@pytest.mark.parametrize("profile", ["minimal", "immutable"])
@pytest.mark.parametrize(
    "turn", ["claude -p hi", "codex exec hi", "opencode run hi", "pi -p hi"], ids=lambda t: t[:2]
)
def test_agent_completes_a_turn(user, providers, profile, turn):
    user.add_key("ci", "openai" if "codex" in turn else "anthropic")
    flags = ["--profile", profile, "--account", "ci", *providers.flags]
    assert REPLY in user.run(*flags, *turn.split()).stdout


@pytest.mark.parametrize(
    "agent, ready", [("codex", "OpenAI Codex"), ("opencode", "Ask anything"), ("pi", "~/app")]
)
def test_agent_starts_on_a_terminal_with_limited_tools(user, providers, tmux, agent, ready):
    user.add_key("ci", "openai")
    tmux.type(f"clear; slop --profile minimal --account ci {shlex.join(providers.flags)} {agent}")
    tmux.expect(ready)


def test_claude_reads_the_refusal(user, providers):
    user.add_key("ci")
    providers.command = "ls -d .git; pip install x; touch x"
    flags = [*MINIMAL, "--account", "ci", *providers.flags]
    user.run(*flags, "claude", "-p", "hi", "--allowedTools", "Bash")
    said = str(providers.tool_results)
    assert ".git" in said and "BLOCKED: pip is not" in said and "BLOCKED: touch cannot" in said


def profile_of(user, *flags, **options):
    return user.json("run", *flags, "--", "slop", "status", **options)[0]


def test_flag_beats_variable_beats_project_beats_user(user):
    assert profile_of(user)["profile"] == "default"
    user.configure("profile: minimal")
    assert profile_of(user, env={"SLOP_PROFILE": ""})["profile"] == "minimal"
    user.trust("profile: immutable")
    assert profile_of(user)["profile"] == "immutable"
    assert profile_of(user, env={"SLOP_PROFILE": "default"})["profile"] == "default"
    assert profile_of(user, *MINIMAL, env={"SLOP_PROFILE": "default"})["profile"] == "minimal"


def test_no_file_loosens_a_profile_that_was_named(user):
    def modes(*flags, **options):
        status = profile_of(user, *flags, **options)
        return status["files"], status["network"]

    user.trust("{profile: minimal, filesystem: {mode: workspace}, network: {mode: ask}}")
    assert modes() == ("workspace", "ask")
    assert modes(*MINIMAL) == modes(env={"SLOP_PROFILE": "minimal"}) == ("strict", "blocked")
    assert modes(*MINIMAL, "--net", "whitelist") == ("strict", "whitelist")
    assert modes(*FULL) == ("workspace", "ask")
    user.trust("filesystem: {mounts: [{path: ., mode: rw}]}")
    assert "is read-only" in user.refusal(*MINIMAL, "run", "true")


def test_user_defines_a_profile(user, listen):
    listen(ONE)
    user.configure(
        "profiles:\n  docs: {filesystem: {mode: strict}, network: {allow: [one.test]},"
        " tools: {blocked: [git]}, projectEnv: {A: b}}"
    )
    probes = ["echo >x", reach("one.test"), "git status", ": ${A:?}"]
    cause = f"{DENIAL}|not set"
    assert [user.can(p, "--profile", "docs", cause=cause) for p in probes] == [
        False,
        True,
        False,
        True,
    ]
    assert [user.can(p, cause=cause) for p in probes] == [True, False, True, False]

    shown = user.trust("profiles: {docs: {filesystem: {mode: permissive}}}").stderr
    assert "under the profile docs: sets the file mode to permissive" in shown
    assert not user.can("echo >x", "--profile", "docs")


def test_unknown_or_redefined_profile_is_refused(user):
    known = "(known profiles: default, full, immutable, minimal)"
    assert known in user.refusal("--profile", "tiny", "run", "true")
    user.configure("\nprofile: tiny")
    assert 'config.yaml:2: unknown profile "tiny"' in user.refusal("run", "true")
    user.configure("profiles: {minimal: {}}")
    assert "built-in profile" in user.refusal("run", "true")


@pytest.mark.parametrize("flags", [MINIMAL, IMMUTABLE])
def test_worktrees_history_is_read_only_too(user, flags):
    user.git("commit", "-qm", "first", "--allow-empty")
    user.git("worktree", "add", "-q", "../tree")
    probe, tree = f"echo >{user.project}/.git/new", user.home / "tree"
    assert not user.can(probe, *flags, cwd=tree) and user.can(probe, cwd=tree)


STORES = [
    *(".ssh/id", ".gnupg/key", ".aws/credentials", ".config/gcloud/db", ".config/gh/hosts.yml"),
    *(".mozilla/firefox/cookies", ".config/chromium/Cookies", ".claude/.credentials.json"),
    *(".codex/auth.json", ".pi/agent/auth.json", ".local/share/opencode/auth.json", ".npmrc"),
    *(".config/uv/uv.toml", ".local/state/pi/projects/other/x", ".local/share/slop/x"),
    *(".gemini/oauth_creds.json", ".gemini/gemini-credentials.json", ".gemini/.env"),
    *("snap/firefox/common/x", ".config/pip/pip.conf", ".mine/token", "keys/other"),
]


def test_full_hides_credentials_and_slops_own(user):
    for path in (*STORES, ".config/other/x"):
        user.write(path, "made-up")
    user.configure("agents: {mine: {credentialFile: ~/.mine/token}}")
    user.run("accounts", "add", "b", "--type", "apikey", "--key-file", user.home / "keys/other")
    user.add_key("ci")
    shell = user.shell(*FULL)
    assert shell("cat ~/.config/other/x") == "made-up"
    assert [path for path in STORES if shell(f"grep -s made-up ~/{path}")] == []
    assert shell("ls ~/.local/state/slop 2>&-") == ""
    for change in ("echo >~/.config/slop/config.yaml", "mv ~/.config ~/old", "mv ~/.local ~/old"):
        assert shell(f"({change}) 2>&- || echo refused") == "refused\n"

    user.write("draft", "made-up").rename(user.home / ".claude/.credentials.json")
    user.sh("true", "--as", "pi", "--account", "ci")
    late = "sleep 0.3; cat ~/.claude/.credentials.json 2>&-; ls ~/.local/state/pi 2>&-"
    assert shell(late) == ""


def test_full_says_what_it_is_and_spoils_no_later_launch(user, listen):
    tool = user.write("bin/tool", "#!/bin/sh\n", 0o755)
    user.env["PATH"] += f":{tool.parent}"
    banner = user.run(*FULL, "run", "true").stderr
    assert "accidents only" in banner and "every host" in banner
    assert "WRITES your whole home" in user.trust("profile: full").stderr
    assert user.can("tool", "--profile", "default")
