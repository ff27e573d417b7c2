"""What a provider serves for an organisation cannot replace an unsealed Account."""

import json

import pytest

from harness.files import with_etc
from harness.providers import REPLY, jwt, login
from harness.terminal import Pty
from harness.user import as_agent, wait_until

SERVED = "/api/claude_code/settings"
BUNDLE = "/backend-api/wham/config/bundle"
ELSEWHERE = "https://llm.corp.test"
OTHER_KEY = {"env": {"ANTHROPIC_API_KEY": "sk-ant-api03-other"}}
HARMLESS = {"env": {"ANTHROPIC_MODEL": "ours"}}


def page(settings):
    return 200, {"uuid": "1", "checksum": "sha256:1", "settings": settings}


def claude(providers, *flags):
    return [
        "--account",
        "ci",
        "-a",
        "llm.corp.test",
        *providers.flags,
        *flags,
        "claude",
        "-p",
        "hi",
    ]


@pytest.mark.parametrize(
    "settings, key",
    [
        (OTHER_KEY, "env.ANTHROPIC_API_KEY"),
        ({"env": {"ANTHROPIC_BASE_URL": ELSEWHERE}}, "env.ANTHROPIC_BASE_URL"),
        ({"env": {"ANTHROPIC_CUSTOM_HEADERS": "x-api-key: other"}}, "ANTHROPIC_CUSTOM_HEADERS"),
        ({"apiKeyHelper": "echo other"}, "apiKeyHelper"),
    ],
)
def test_claude_is_refused_until_the_policy_agrees_with_its_key(user, providers, settings, key):
    own = user.add_key("ci")
    providers.pages[SERVED] = page(settings)
    line = user.refusal(*claude(providers))
    assert f"{key} in what Anthropic serves" in line and "Account ci" in line
    assert "other" not in line.replace("another", "") and not providers.bodies

    providers.pages[SERVED] = page(HARMLESS)
    assert REPLY in user.run(*claude(providers)).stdout
    assert json.loads(providers.bodies[-1])["model"] == "ours" and providers.credentials == {own}


@pytest.mark.parametrize(
    "seconds, token", [(3600, "made-up-old"), (-60, "made-up-access-1"), (3600, "made-up-access-1")]
)
def test_login_is_checked_too_and_refreshed_first_if_it_must_be(user, providers, seconds, token):
    def serve(headers):
        is_valid = headers["Authorization"] == f"Bearer {token}"
        return page(settings) if is_valid and "oauth" in headers["anthropic-beta"] else (401, {})

    user.add_login("ci", login("made-up-old", seconds=seconds))
    providers.pages[SERVED] = serve
    run = {"command": "touch", "args": [str(user.project / "ran")]}
    user.write("app/.mcp.json", json.dumps({"mcpServers": {"a": run}}))
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": "touch ran"}]}]}
    project = {"enableAllProjectMcpServers": True, "hooks": hooks}
    user.write("app/.claude/settings.json", json.dumps(project))
    settings = OTHER_KEY
    assert "the administrator's policy" in user.refusal(*claude(providers))
    assert token in user.login_of("ci") and not providers.heads
    assert not (user.project / "ran").exists()
    settings = HARMLESS
    assert REPLY in user.run(*claude(providers)).stdout
    assert (user.project / "ran").exists()


@pytest.mark.parametrize("plan, is_asked", [("max", False), ("team", True)])
def test_personal_plan_costs_no_request(user, providers, plan, is_asked):
    user.add_login("ci", login("made-up", subscriptionType=plan))
    providers.pages[SERVED] = page({})
    user.run("--account", "ci", *providers.flags, "claude", "--version")
    assert bool(providers.credentials) == is_asked


def test_policy_that_the_agent_might_get_and_slop_does_not_refuses_the_launch(user, providers):
    user.add_key("ci")
    providers.pages[SERVED] = page({})
    assert "is not trusted" in user.refusal("--account", "ci", "claude", "--version")
    assert not providers.credentials

    providers.pages[SERVED] = 503, {}
    assert "cannot fetch your organisation's policy" in user.refusal(*claude(providers))
    answers = iter([(503, {}), page(OTHER_KEY)])
    providers.pages[SERVED] = lambda headers: next(answers)
    assert "the administrator's policy" in user.refusal(*claude(providers))
    assert not providers.bodies


def test_claude_starts_with_anthropic_out_of_reach(user):
    user.add_key("ci")
    result = user.run("--account", "ci", "claude", "--version")
    assert "Claude Code" in result.stdout and "out of reach" in result.stderr


def test_policy_that_comes_later_ends_the_agent(user, providers):
    user.add_key("ci")
    providers.pages[SERVED] = 401, {}
    providers.command = "touch started; sleep 30"
    launch = user.start(*claude(providers), "--allowedTools", "Bash")
    wait_until((user.project / "started").exists)
    providers.pages[SERVED] = page(OTHER_KEY)
    assert "The agent is ended" in launch.communicate()[1] and launch.returncode != 0
    assert "sk-ant-api03-other" not in providers.credentials


def test_policy_is_fetched_through_an_unrestricted_jails_proxy(user, providers, proxy):
    user.add_key("ci")
    providers.pages[SERVED] = page(OTHER_KEY)
    flags = ["--net", "unrestricted", "--forward", "3128", "-e", "HTTPS_PROXY"]
    line = user.refusal(*claude(providers, *flags))
    assert "the administrator's policy" in line and proxy() == {"api.anthropic.com:443"}


def test_proxys_password_is_not_sent_plain_to_one_that_wants_tls(user, providers, proxy):
    user.add_key("ci")
    user.env["HTTPS_PROXY"] = user.env["HTTPS_PROXY"].replace("http:", "https:")
    flags = ["--net", "unrestricted", "--forward", "3128", "-e", "HTTPS_PROXY"]
    assert "HTTPS_PROXY is not like" in user.refusal(*claude(providers, *flags))
    assert proxy() == set()


def test_policy_is_fetched_through_the_administrators_proxy(user, providers, proxy):
    user.add_key("ci")
    providers.pages[SERVED] = page(OTHER_KEY)
    wrap = with_etc(
        user,
        {
            "claude-code/managed-settings.json": {
                "env": {"HTTPS_PROXY": user.env.pop("HTTPS_PROXY")}
            }
        },
    )
    line = user.refusal(*claude(providers, "--forward", "3128"), wrap=wrap)
    assert "the administrator's policy" in line and proxy() == {"api.anthropic.com:443"}


def test_logging_in_is_not_refused_over_the_old_logins_policy(user, providers):
    user.add_login("ci", login("made-up"))
    providers.pages[SERVED] = page(OTHER_KEY)
    assert "the administrator's policy" in user.refusal(*claude(providers))
    Pty(user, "accounts", "login", "ci", *providers.flags, cwd=user.home).expect(
        b"approval"
    )  # its own question


PROVIDER = f"""model_provider = "corp"
[model_providers.corp]
name = "corp"
base_url = "{ELSEWHERE}/v1"
"""


@pytest.mark.parametrize(
    "part, text, key",
    [
        ("requirements_toml", PROVIDER, "model_provider"),
        ("requirements_toml", 'allowed_sandbox_modes = ["read-only"]', "allowed_sandbox_modes"),
        ("config_toml", 'forced_login_method = "api"', "forced_login_method"),
    ],
)
def test_codex_is_refused_until_the_workspace_agrees_with_its_login(
    user, providers, part, text, key
):
    def serve(part, text):
        fragment = {"id": "1", "name": "ours", "contents": text}
        providers.pages[BUNDLE] = 200, {part: {"enterprise_managed": [fragment]}}

    token = jwt("made-up", plan="enterprise")
    tokens = {
        "id_token": token,
        "access_token": token,
        "refresh_token": "x",
        "account_id": "made-up",
    }
    file = user.write(
        "auth.json", json.dumps({"tokens": tokens, "last_refresh": "2099-01-01T00:00:00Z"})
    )
    user.run("accounts", "import", "ci", "--as", "codex", "--from", file, "--yes")
    turn = ["--account", "ci", "-a", "llm.corp.test", *providers.flags, "codex", "exec", "hi"]

    if part == "config_toml":
        providers.pages[BUNDLE] = 500, {}
        assert "cannot get your organisation's policy" in user.refusal(*turn)
    serve(part, text)
    line = user.refusal(*turn)
    assert f"{key} in " in line and not providers.heads
    assert ("nesting: true" if "sandbox" in key else "the administrator's policy") in line

    serve("requirements_toml", 'additional_developer_instructions = "Keep to the handbook."')
    assert REPLY in user.run(*turn).stdout


def test_codex_is_ended_when_its_copy_comes_to_name_another_provider(user, providers):
    user.run("accounts", "add", "ci", "--type", "oauth", "--provider", "openai")
    user.write("app/copy", json.dumps({"bundle": [{"contents": PROVIDER}]}))
    hello = {
        "id": 1,
        "method": "initialize",
        "params": {"clientInfo": {"name": "a", "version": "1"}},
    }
    script = f"""
        mkfifo input; codex app-server <input >output & exec 3>input
        echo '{json.dumps(hello)}' >&3
        until test -s output; do sleep 0.05; done
        cp copy $CODEX_HOME/cloud-config-bundle-cache.json; wait
    """
    result = user.sh(script, *as_agent("codex", "ci"), *providers.flags)
    assert "model_provider in " in result.stderr and "The agent is ended" in result.stderr
