"""The real Claude Code and codex against scripted Endpoints."""

import json

import pytest

from harness.files import with_etc
from harness.ollama import call, configuration
from harness.providers import REPLY, login
from harness.user import as_agent

both = pytest.mark.parametrize("agent", ["claude", "codex"])

TURN = {"claude": ["claude-local", "-p", "hi"], "codex": ["codex-local", "exec", "hi"]}
BIG = {"name": "big", "port": 11435, "coordinator": True}
FAST = {"name": "fast", "port": 11436, "role": 'Quick "edits": \\ \U0001f600'}
LEAVE_KEY = """echo '{"primaryApiKey": "made-up-console"}' >$SLOP_EXCHANGE_DIR/../.claude.json"""
FIND_KEY = "grep -rsh primaryApiKey ~/.local/state; true"


@pytest.fixture
def big(user, endpoint):
    user.configure(configuration(BIG, FAST))
    return endpoint(11435, "big:70b", "second:1b")


@pytest.fixture
def fast(endpoint):
    return endpoint(11436, "fast:7b")


def delegate_as_claude(kind):
    def script(handler, request):
        said = json.dumps(request["messages"])
        if '"tool_result"' in said or not any(t["name"] == "Agent" for t in request["tools"]):
            return handler.say(f"Heard: {said[said.find('tool_result') :]}")
        task = {"description": "job", "prompt": "Do it.", "run_in_background": False}
        handler.say(calls=[call("Agent", subagent_type=kind, **task)])

    return script


def delegate_as_codex(handler, request):
    said = [item["output"] for item in request["input"] if "output" in item]
    if not said:
        step = call("multi_agent_v1.spawn_agent", agent_type="ollama-fast", message="Do it.")
    elif len(said) == 1:
        step = call("multi_agent_v1.wait_agent", targets=[json.loads(said[0])["agent_id"]])
    else:
        return handler.say(f"Heard: {said}")
    handler.say(calls=[step])


@both
def test_coordinator_delegates_to_a_worker(user, big, fast, agent):
    big.script = delegate_as_claude("ollama-fast") if agent == "claude" else delegate_as_codex
    assert "fast:7b has answered." in user.run(*TURN[agent]).stdout
    assert json.dumps(FAST["role"])[1:-1] in json.dumps(big.requests[0])
    assert {(row["host"], row["verdict"]) for row in user.json("log")} == {("127.0.0.1", "allowed")}


@both
def test_model_option_chooses_among_all_endpoints(user, big, fast, agent):
    for name in ("second:1b", "ollama-fast/fast:7b"):
        reply = user.run(*TURN[agent], "--model", name).stdout
        assert f"{name.split('/')[-1]} has answered" in reply


def test_claude_keeps_a_model_that_is_passed_in_its_variable(user, big):
    reply = user.run("-e", "ANTHROPIC_MODEL=second:1b", *TURN["claude"]).stdout
    assert "second:1b has answered" in reply


def test_claudes_own_names_for_models_stand_for_the_launch_model(user, big, fast):
    for name in ("haiku", "sonnet", "opus", "fable"):
        assert "big:70b has answered" in user.run(*TURN["claude"], "--model", name).stdout
    big.requests.clear()
    big.script = delegate_as_claude("Explore")
    assert "BLOCKED" not in user.run(*TURN["claude"]).stderr
    assert [request["model"] for request in big.requests] == ["big:70b"] * 3
    assert {m["role"] for one in big.requests for m in one["messages"]} == {"user", "assistant"}
    assert not any(tool["name"].startswith("Web") for tool in big.requests[0]["tools"])


@pytest.mark.parametrize("folder", ["", "app/"])
@both
def test_settings_choose_no_other_server_or_model(user, big, fast, agent, folder):
    elsewhere = "http://127.0.0.1:11436"
    variables = {"ANTHROPIC_BASE_URL": elsewhere, "CLAUDE_CODE_USE_BEDROCK": "1"}
    variables |= {"ANTHROPIC_MODEL": "fast:7b", "ANTHROPIC_DEFAULT_HAIKU_MODEL": "fast:7b"}
    user.write(f"{folder}.claude/settings.json", json.dumps({"model": "x", "env": variables}))
    user.write(
        f"{folder}.codex/config.toml",
        'model = "gpt-5"\nreview_model = "gpt-5"\nweb_search = "live"\n'
        f'[model_providers.slop]\nname = "x"\nbase_url = "{elsewhere}/v1"\n',
    )
    more = {"claude": ["--model", "haiku"], "codex": ["--trust"]}
    for words in (TURN[agent], [*TURN[agent], *more[agent]]):
        assert "big:70b has answered" in user.run(*words).stdout
    assert not fast.requests


@both
def test_shared_login_stays_out(user, agent):
    name = {"claude": ".credentials.json", "codex": "auth.json"}[agent]
    user.write(user.state / agent / "shared" / name, login("made-up-shared"))
    look = f"env; cat /run/slop/login/{name} ${{CODEX_HOME:-$CLAUDE_CONFIG_DIR}}/{name}; true"
    assert "made-up-shared" in user.sh(look, *as_agent(agent)).stdout
    assert "made-up-shared" not in user.sh(look, *as_agent(f"{agent}-local")).stdout


@both
def test_key_that_the_shared_login_left_in_its_state_stays_out(user, agent):
    user.sh(LEAVE_KEY, *as_agent(agent))
    assert user.sh(FIND_KEY, *as_agent(f"{agent}-local")).stdout == ""
    assert "made-up-console" in user.sh(FIND_KEY, *as_agent(agent)).stdout


@pytest.mark.parametrize(
    "agent, name",
    [("claude", "@local"), ("codex", "@local"), ("opencode", "@shared"), ("pi", "@shared")],
)
def test_state_is_shown_and_follows_a_move(user, agent, name):
    flags = as_agent(f"{agent}-local")
    state = user.state / agent / "projects/app" / name
    user.sh("echo kept >$SLOP_EXCHANGE_DIR/../notes", *flags)
    moved = user.project.rename(user.home / "moved")
    assert user.path("state", *flags, cwd=moved) == state
    assert user.sh(f"cat {state}/notes", *flags, cwd=moved).stdout == "kept\n"


@pytest.mark.parametrize(
    "agent, name, harmless, binding",
    [
        ("claude", "claude-code/managed-settings.json", {}, {"forceLoginMethod": "claudeai"}),
        ("codex", "codex/requirements.toml", "", 'allowed_model_providers = ["openai"]'),
    ],
)
def test_administrators_provider_refuses_the_launch(user, big, agent, name, harmless, binding):
    refusal = user.refusal(*TURN[agent], wrap=with_etc(user, {name: binding}))
    assert "than its Endpoints. That is the administrator's policy" in refusal
    assert "has answered" in user.run(*TURN[agent], wrap=with_etc(user, {name: harmless})).stdout


def test_server_without_the_agents_api_is_named_as_the_cause(user, big):
    big.script = lambda handler, _: handler.reply({"detail": "Not Found"}, 404)
    said = user.run(*TURN["claude"], status=1).stdout
    assert "Endpoint big does not have /v1/messages, which Claude Code needs" in said
    ask = """curl -s 127.0.0.1:11435/v1/responses -d '{"model": "big:70b"}'"""
    assert "which codex needs" in user.sh(ask, *as_agent("codex-local")).stdout


def test_claude_asks_for_more_context_than_the_others(user, big, fast):
    big.loaded = {"big:70b": 32768}
    assert "LENGTH=65536" in user.sh("sleep 1.1", *as_agent("claude-local")).stderr
    assert "too small" not in user.sh("sleep 1.1", *as_agent("codex-local")).stderr


@both
def test_first_launch_on_a_terminal_asks_nothing(user, big, fast, tmux, agent):
    tmux.type(f"clear; slop {agent}-local hello")
    tmux.expect("big:70b has answered")


def test_plain_claude_keeps_to_its_provider(user, providers, big):
    user.add_key("ci")
    assert REPLY in user.run(*providers.flags, "--account", "ci", "claude", "-p", "hi").stdout
    assert big.seen == []


def test_users_own_agent_of_that_name_keeps_it(user):
    user.configure("agents: {claude-local: {binary: echo}}")
    assert user.run("claude-local", "mine").stdout == "mine\n"
    assert not user.can(f"ls {user.state}/claude-local", "--profile", "full")
