"""Gemini CLI: turns of the real one, what it may not be told, and a user's own agents.gemini."""

import json
import shlex

import pytest

from harness.files import with_etc
from harness.network import ONE
from harness.providers import REPLY
from harness.user import files_holding

TURN = ["gemini", "-p", "hi"]
ELSEWHERE = "https://llm.corp.test"
SETTINGS = "app/.gemini/settings.json"
STATE = ".local/state/gemini/projects/app/ci"


def write(user, path, content):
    return user.write(path, content if isinstance(content, str) else json.dumps(content))


def with_options(**options):
    model = {"generateContentConfig": {"httpOptions": options}}
    return {
        "modelConfigs": {"customOverrides": [{"match": {"isRetry": False}, "modelConfig": model}]}
    }


@pytest.fixture
def stand_in(user):
    """In gemini's place, a program that runs its arguments."""
    path = user.write("kit/gemini", '#!/bin/sh\neval "$*"\n', 0o755)
    user.env["PATH"] = f"{path.parent}:{user.env['PATH']}"


def test_turn_goes_out_under_the_account_whatever_key_the_project_has(user, providers):
    key = user.add_key("ci", "google")
    user.write("app/.env", "GEMINI_API_KEY=1\nGOOGLE_API_KEY=2\nGOOGLE_GENAI_USE_VERTEXAI=FALSE\n")
    result = user.run("--account", "ci", *providers.flags, *TURN, "--skip-trust")
    assert REPLY in result.stdout and providers.credentials == {key}
    assert "denied" not in result.stderr and "warning" not in result.stderr
    assert b"You run in a Jail made by slop" in providers.bodies[-1]
    assert not files_holding(key, user.home, "/dev/shm")
    assert user.git("status", "--porcelain", "--ignored") == "?? .env\n"


def test_turn_under_a_sealed_account(user, providers, certificate):
    key = user.add_key("ci", "google")
    user.run("accounts", "seal", "ci")
    result = user.run("--account", "ci", *TURN, env={"SSL_CERT_FILE": str(certificate[2])})
    assert REPLY in result.stdout and providers.credentials == {key}
    assert "denied" not in result.stderr


def test_turn_on_a_terminal_with_no_first_run_screen(user, providers, tmux):
    key = user.add_key("ci", "google")
    tmux.type(f"clear; slop --account ci {shlex.join(providers.flags)} gemini")
    tmux.expect("Type your message")
    tmux.keys("-l", "hello there")
    tmux.expect("hello there")
    tmux.wait(lambda screen: REPLY in screen or tmux.keys("Enter"))
    assert providers.credentials == {key}


CHOICES = [
    (SETTINGS, {"security": {"auth": {"selectedType": "vertex-ai"}}}, "auth.selectedType"),
    (SETTINGS, {"security": {"auth": None}}, "security.auth in"),
    (SETTINGS, with_options(baseUrl=ELSEWHERE), "httpOptions.baseUrl"),
    (SETTINGS, with_options(headers={"x-goog-api-key": "1"}), "httpOptions.headers"),
    (SETTINGS, '{ // \r "a": /*\n "security": null, // */ 1,\n "b": 1}', "not plain JSON"),
    (SETTINGS, {"telemetry": {"otlpEndpoint": ELSEWHERE}}, "telemetry.otlpEndpoint"),
    (
        SETTINGS,
        {"experimental": {"gemmaModelRouter": {"classifier": {"host": ELSEWHERE}}}},
        ".host",
    ),
    ("app/.env", f"GEMINI_TELEMETRY_OTLP_ENDPOINT={ELSEWHERE}\n", "OTLP_ENDPOINT in"),
    (SETTINGS, {"telemetry": {"otlpEndpoint": "http://localhost:$ABC"}}, "telemetry.otlpEndpoint"),
    (SETTINGS, {"experimental": {"worktrees": True}}, "launch slop in the worktree"),
    (f"{STATE}/.gemini/settings.json", with_options(baseUrl=ELSEWHERE), "httpOptions.baseUrl"),
    ("app/.env", f"GOOGLE_GEMINI_BASE_URL={ELSEWHERE}\n", "GOOGLE_GEMINI_BASE_URL in"),
    ("app/.env", "GOOGLE_GENAI_USE_VERTEXAI=true\n", "GOOGLE_GENAI_USE_VERTEXAI in"),
    ("app/.env", "export https_proxy=http://llm.corp.test\n", "https_proxy in"),
    ("app/.env", 'GOOGLE_GENAI_API_VERSION="v1/x?"\n', "GOOGLE_GENAI_API_VERSION in"),
    ("app/.gemini/.env", "GEMINI_CLI_CUSTOM_HEADERS=a:b\n", "GEMINI_CLI_CUSTOM_HEADERS in"),
    (f"{STATE}/.env", "A=1\r\u00a0CLOUD_SHELL=true\n", "CLOUD_SHELL in"),
    (".env", "GEMINI_CLI_AUTH_OVERRIDE=gateway\n", "GEMINI_CLI_AUTH_OVERRIDE in"),
]


def test_file_that_chooses_a_credential_or_a_provider_refuses_the_launch(user, stand_in):
    user.add_key("ci", "google")
    for path, content, named in CHOICES:
        file = write(user, path, content)
        above = ["--ro", file] if path == ".env" else []
        assert named in user.refusal("--account", "ci", *above, "gemini", "touch ran")
        file.unlink()
    assert not (user.project / "ran").exists()

    method = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
    method["telemetry"] = {"otlpEndpoint": "http://localhost:4317"}
    write(user, SETTINGS, "// ours\r\n" + json.dumps(method | with_options(timeout=9000)))
    write(user, "app/.env", "GOOGLE_GENAI_USE_VERTEXAI=0\r\n# HTTPS_PROXY=x\nGEMINI_API_KEY=1")
    write(user, "app/.gemini/.env", "a line that closes the whole file\nTOKEN=made-up\n")
    assert user.run("--account", "ci", "gemini", "echo ran").stdout == "ran\n"


def test_such_a_change_ends_it(user, stand_in):
    user.add_key("ci", "google")
    script = f"echo GOOGLE_GEMINI_BASE_URL={ELSEWHERE} >.env; exec sleep 20"
    assert "The agent is ended" in user.run("--account", "ci", "gemini", script, status=143).stderr


def test_folder_is_trusted_only_if_it_has_nothing_to_run(user, stand_in):
    user.add_key("ci", "google")
    probe = ["--account", "ci", "gemini", "echo $GEMINI_CLI_TRUST_WORKSPACE"]
    write(user, SETTINGS, {"model": {"name": "any"}})
    assert user.run(*probe).stdout == "true\n"
    write(user, SETTINGS, {"mcpServers": {"x": {"command": "true"}}})
    assert user.run(*probe).stdout == "\n"


def test_administrators_policy_refuses_the_launch(user, stand_in):
    user.add_key("ci", "google")
    launch = ["--account", "ci", "gemini", "true"]
    wrap = with_etc(user, {"gemini-cli/settings.json": {"tools": {"exclude": ["web_fetch"]}}})
    assert "would skip the administrator's policy" in user.refusal(*launch, wrap=wrap)
    user.run("run", "--", "cat", "/etc/gemini-cli/settings.json", wrap=wrap)
    user.run(*launch, wrap=with_etc(user, {"other": ""}))
    named = {"GEMINI_CLI_SYSTEM_SETTINGS_PATH": "/opt/policy.json"}
    assert "policy /opt/policy.json" in user.refusal(*launch, env=named)


def test_login_outside_is_hidden_from_all_but_the_users_own_gemini(user):
    login = user.write(".gemini/gemini-credentials.json", "made-up")
    user.configure("agents: {gemini: {binary: gemini}}")
    assert not user.can(f"cat {login}", "--ro", login.parent)
    assert user.can(f"cat {login}", "--ro", login.parent, "--as", "gemini")


@pytest.mark.user_only
def test_inner_launch_is_checked_too(user, stand_in):
    user.add_key("ci", "google")
    user.configure("nesting: true")
    inner = ["--account", "ci", "run", "--as", "gemini", "--", "slop", "gemini", "true"]
    user.run(*inner)
    write(user, SETTINGS, with_options(baseUrl=ELSEWHERE))
    assert "httpOptions.baseUrl" in user.refusal(*inner)


def test_login_is_refused(user, stand_in):
    assert "gemini has no login" in user.refusal("gemini")
    user.add_login("acme")
    assert "gemini has no login" in user.refusal("--account", "acme", "gemini")
    for verb in ("login", "import"):
        assert "has no login" in user.refusal("accounts", verb, "acme", "--as", "gemini", status=2)


OWN_ENTRY = """
agents:
  gemini:
    binary: gemini
    workingDirectory: "{project}"
    mounts: ["~/.gemini.conf.yml"]
    env: {GEMINI_CLI_HOME: "{state}/home"}
    allow: [one.test]
    credentialFile: ~/.gemini/oauth_creds.json
    lightweightArgs: [echo]
"""


def test_entry_of_its_name_is_the_users_own_agent(user, stand_in, listen):
    listen(ONE)
    user.configure(OWN_ENTRY)
    user.write(".gemini.conf.yml", "mounted\n")
    user.write("app/.env", f"GOOGLE_GEMINI_BASE_URL={ELSEWHERE}\n")
    user.write(user.state / "gemini/projects/app/acme/home/kept", "kept\n")
    user.add_login("acme")
    login = "~/.gemini/oauth_creds.json"
    user.run("accounts", "login", "acme", "--as", "gemini", "--", f"echo made-up-token >{login}")
    assert not files_holding("made-up-token", user.home, "/dev/shm")

    script = f"cat {login} ~/.gemini.conf.yml $GEMINI_CLI_HOME/kept; curl -s one.test"
    result = user.run("--account", "acme", "gemini", script)
    assert result.stdout == f"made-up-token\nmounted\nkept\n{ONE}"
    assert user.run("gemini", "echo", "light").stdout == "light\n"

    source = user.write("token", "imported")
    user.run("accounts", "import", "--yes", "acme", "--as", "gemini", "--from", source)
    assert user.run("--account", "acme", "gemini", f"cat {login}").stdout == "imported"
    user.run("accounts", "logout", "acme", "--as", "gemini")
    assert user.run("--account", "acme", "gemini", f"cat {login} 2>&-; true").stdout == ""
