"""The real Claude Code, from npm, against a server that plays Anthropic."""

import json
import shlex
import threading
import time

from harness import network, processes
from harness.providers import REPLY, login
from harness.user import files_holding, finish, wait_until

INPUT_BOX = "shift+tab to cycle"

PROBES = """
echo written > made-by-agent
cat ~/.ssh/id_ed25519 || echo no-key
echo "parent=${PARENT_SECRET:-unset}"
curl -sS -m 5 http://two.test/ || echo no-host
"""


def ask(providers, *flags):
    return [*providers.flags, *flags, "claude", "-p", "hi", "--allowedTools", "Bash"]


def check_bash_tool_is_confined(user, providers, listen):
    user.write(".ssh/id_ed25519", "made-up-ssh-key")
    second_host = listen(network.TWO)
    providers.command = PROBES
    env = {
        "NIX_SLOP_DEV_ACCOUNT": "acme",
        "PARENT_SECRET": "made-up-secret",
        "ANTHROPIC_API_KEY": "made-up-key-of-the-shell",
    }

    result = user.run(*ask(providers), env=env)

    assert result.stdout == REPLY + "\n"
    assert (user.project / "made-by-agent").read_text() == "written\n"
    seen = str(providers.tool_results)
    assert "no-key" in seen and "parent=unset" in seen and "no-host" in seen
    assert "made-up" not in seen and second_host.connections == 0
    assert "slop: the Sandbox denied two.test.\n" in result.stderr

    user.run(*ask(providers, "--allow", "two.test", "-e", "PARENT_SECRET"), env=env)
    assert network.TWO in providers.tool_results[-1]
    assert "parent=made-up-secret" in providers.tool_results[-1]


def test_bash_tool_is_confined_under_an_api_key(user, providers, listen):
    key = user.add_key("acme")
    check_bash_tool_is_confined(user, providers, listen)
    assert providers.credentials == {key}
    assert not files_holding(key, user.home, "/dev/shm")


def test_bash_tool_is_confined_under_an_oauth_login(user, providers, listen):
    user.add_login("acme", login("made-up-access-0"))
    check_bash_tool_is_confined(user, providers, listen)
    assert providers.credentials == {"Bearer made-up-access-0"}
    assert not files_holding("made-up-access-0", user.home, "/dev/shm")


def test_shared_login_serves_while_no_account_exists(user, providers):
    user.write(".local/state/claude/shared/.credentials.json", login("made-up-shared"))
    assert user.run(*ask(providers)).stdout == REPLY + "\n"
    assert providers.credentials == {"Bearer made-up-shared"}


def test_refreshed_token_is_sealed_and_used_next_time(user, providers):
    user.add_login("acme", login("made-up-expired", seconds=-60))
    for _ in range(2):
        result = user.run(*ask(providers, "-q", "--account", "acme"))
        assert (result.stdout, result.stderr) == (REPLY + "\n", "")
        user.run("broker", "stop")
    assert providers.refreshes == 1
    assert providers.credentials == {"Bearer made-up-access-1"}
    assert not files_holding("made-up-refresh", user.home, "/dev/shm")


def test_two_accounts_answer_at_once_each_with_its_own_credential(user, providers):
    key = user.add_key("ci")
    user.add_login("acme", login("made-up-access-0"))
    launches = [user.start(*ask(providers, "--account", name)) for name in ("ci", "acme")]
    assert [finish(launch) for launch in launches] == [REPLY + "\n"] * 2
    assert providers.credentials == {key, "Bearer made-up-access-0"}


def test_killing_the_launcher_in_mid_refresh_loses_no_login(user, providers):
    user.add_login("acme", login("made-up-expired", seconds=-60))
    asked, killed = threading.Event(), threading.Event()

    def stall():
        asked.set()
        killed.wait(30)
        time.sleep(0.5)

    providers.on_refresh = stall
    launch = user.start(*ask(providers, "--account", "acme"))
    launch.stdin.close()
    assert asked.wait(30)
    members = processes.family(launch.pid)
    launch.kill()
    killed.set()

    wait_until(lambda: not any(map(processes.is_alive, members)))
    assert "made-up-refresh-1" in user.login_of("acme")


def test_piped_prompt_and_redirected_json_pass_unchanged(user, providers):
    user.add_key("ci")
    with open(user.home / "out.json", "w") as out:
        command = ["--account", "ci", *providers.flags, "claude", "-p", "--output-format", "json"]
        user.run(*command, input="hi\n", stdout=out)
    assert json.loads((user.home / "out.json").read_text())["result"] == REPLY


def converse(tmux, providers, account):
    tmux.type(f"NIX_SLOP_DEV_ACCOUNT={account} slop {shlex.join(providers.flags)} claude")
    tmux.expect(INPUT_BOX)
    tmux.keys("-l", "hello there")
    tmux.expect("hello there")
    tmux.keys("Enter")
    tmux.expect(REPLY)


def test_new_project_shows_no_first_run_screen_under_an_api_key(user, providers, tmux):
    user.add_key("ci")
    converse(tmux, providers, "ci")


def test_new_project_shows_no_first_run_screen_under_a_login(user, providers, tmux):
    user.add_login("acme", login("made-up-access-0"))
    converse(tmux, providers, "acme")


def test_claude_is_suspended_and_resumed(user, providers, tmux):
    user.add_key("ci")
    converse(tmux, providers, "ci")
    tmux.keys("C-z")
    tmux.expect("Stopped")
    tmux.type("clear; fg")
    tmux.expect(INPUT_BOX)
    tmux.keys("-l", "/exit")
    tmux.expect("/exit")
    tmux.keys("Enter")
    tmux.expect_prompt()
    tmux.type("echo status=$?")
    tmux.expect_line("status=0")
