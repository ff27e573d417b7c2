"""What stays out of the user's own set-up: secrets, and other projects' data."""

import pytest

from harness.setups import PASSWORD, SETTINGS, TOKEN, inside, laid, skill, write
from harness.user import as_agent, as_claude, files_holding, wait_until


def test_secret_values_stay_out_until_their_variable_is_passed(user):
    random = "a1b2c3d4e5f6a7b8c9d0e1f2"
    servers = {
        "db": {
            "command": "x",
            "args": ["--password", PASSWORD, "-v"],
            "env": {"DB_KEY": PASSWORD, "N": "1"},
        },
        "web": {
            "url": "https://one.test/",
            "headers": {"Authorization": "Bearer ${HUB}", "X-Id": random},
        },
        "zap": {"url": f"https://one.test/{random}/mcp"},
    }
    write(user, ".claude.json", {"mcpServers": servers, "primaryApiKey": PASSWORD})
    rules = {"allow": [f"Bash(curl -u me:{PASSWORD} x)", "A"], "deny": ["Bash(export TOKEN=*)"]}
    write(user, SETTINGS, {"env": {"MAX_TOKENS": "128000", "A": TOKEN}, "permissions": rules})

    got = laid(user, name=".claude.json")["mcpServers"]
    assert got["db"] == {
        "command": "x",
        "args": ["--password", "slop-masked", "-v"],
        "env": {"N": "1"},
    }
    assert got["web"]["headers"] == {"Authorization": "Bearer ${HUB}"}
    assert laid(user)["env"] == {"MAX_TOKENS": "128000"}
    assert laid(user)["permissions"]["deny"] == rules["deny"]
    assert not any(files_holding(secret, user.state) for secret in (PASSWORD, TOKEN, random))

    got = laid(user, "-e", "DB_KEY=1", "-e", "ZAP_URL=2", name=".claude.json")["mcpServers"]
    assert got["db"]["env"]["DB_KEY"] == "${DB_KEY}" and got["zap"]["url"] == "${ZAP_URL}"

    write(
        user,
        ".codex/config.toml",
        f'[mcp_servers.db]\ncommand = "x"\nenv = {{DB_KEY = "{PASSWORD}"}}',
    )
    result = user.sh("cat $CODEX_HOME/config.toml", *as_agent("codex"), "-e", "DB_KEY=1")
    assert 'env_vars = ["DB_KEY"]' in result.stdout


def test_file_with_a_secret_is_closed_until_it_is_unmasked(user):
    script = write(user, ".claude/hooks/tell.sh", f"echo {TOKEN}")
    assert f"slop unmask {script}" in inside(user, "true").stderr
    assert not user.can(f"cat {script}", *as_claude()) and not files_holding(TOKEN, user.state)
    shell = user.shell(*as_claude())
    user.run("unmask", script, cwd=user.home)
    assert TOKEN in shell(f"cat {script}") and user.can(f"cat {script}", *as_claude())
    user.run("unmask", "--revoke", script)
    assert TOKEN not in shell(f"cat {script}")
    assert not user.can(f"cat {script}", *as_claude())


def test_what_is_denied_is_denied_in_the_copy(user):
    notes = write(user, ".claude/skills/mine/notes", "words")
    probe = "cat $CLAUDE_CONFIG_DIR/skills/mine/notes"
    assert user.can(probe, *as_claude())
    user.trust(f"filesystem: {{denied: ['{notes}']}}")
    shell = user.shell(*as_claude())
    notes.write_text("other words")
    assert user.can(probe, *as_claude(), cwd=user.new_project("other"))
    wait_until(lambda: "words" not in shell(probe))


@pytest.mark.parametrize(
    "target", [".ssh", ".claude/projects", ".claude", ".codex/sessions", ".", ".local/state"]
)
def test_link_to_credentials_or_history_brings_nothing(user, target):
    write(user, f"{target}/private.md", PASSWORD)
    write(user, ".claude/skills/mine/SKILL.md", skill("mine"))
    (user.home / ".claude/skills/more").symlink_to(user.home / target)
    result = inside(user, f"grep -Rs {PASSWORD} /run/slop/setup; true")
    assert result.stdout == "" and "holds credentials, or what other projects did" in result.stderr


def test_secrets_that_look_like_something_else_are_masked_and_lookalikes_are_not(user):
    secrets = {"A_KEY": "/Jalr/K7MDENG", "PGPASSWORD": "~tilde", "B_PASSWORD": "$ecret"}
    plain = {"KEY_FILE": "~/key", "C_TOKEN": "$C_TOKEN"}
    pinned = ["--from", "git+https://one.test/a@" + "0a1b" * 10]
    servers = {"env_tools": {"env": secrets | plain | {"D": TOKEN}, "args": pinned}}
    write(user, ".claude.json", {"mcpServers": servers})
    got = laid(user, name=".claude.json")["mcpServers"]["env_tools"]
    assert got == {"env": plain, "args": pinned}

    hooks = {
        "a": "curl https://one.test/hooks/1/aB3dE5gH7jK9mN1pQ2rS4tU",
        "b": r"grep 'API_KEY=\S'",
    }
    file = write(user, SETTINGS, hooks)
    assert f"slop unmask {file}" in inside(user, "true").stderr
    assert laid(user) == hooks | {"a": "slop-masked"}
    user.run("unmask", file)
    assert laid(user) == hooks


def test_servers_of_plugins_and_subagents_lose_their_secrets_and_name_their_hosts(user):
    server = {"url": "https://one.test/mcp", "headers": {"X-Api-Key": PASSWORD}}
    write(user, ".claude/plugins/cache/shop/kit/1/.mcp.json", {"web": server})
    result = inside(user, "cat ~/.claude/plugins/cache/*/*/*/.mcp.json")
    assert "one.test" in result.stdout and "slop hosts add one.test" in result.stderr
    write(user, ".codex/agents/a.toml", f'[mcp_servers.db]\nenv = {{DB_PASSWORD = "{PASSWORD}"}}')
    assert "slop-masked" in user.sh("cat $CODEX_HOME/agents/*", *as_agent("codex")).stdout
    assert not files_holding(PASSWORD, user.state)


def test_what_hooks_have_recorded_stays_out_and_a_skill_is_searched_by_any_name(user):
    for path in ("hooks/logs/chat.json", "hooks/memory.db", "skills/vendor/.env"):
        write(user, f".claude/{path}", PASSWORD)
    write(user, ".claude/skills/vendor/SKILL.md", "words")
    script = f"cat skills/vendor/SKILL.md; grep -Rls {PASSWORD} /run/slop/setup; true"
    assert inside(user, script).stdout == "words"


def test_project_that_holds_the_agents_folder_does_not_show_its_histories(user):
    for name in ("projects/-other/1.jsonl", "notes"):
        write(user, f"app/claude/{name}", "words")
    assert user.can("cat claude/projects/*/*")
    (user.home / ".claude").symlink_to(user.project / "claude")
    assert not user.can("ls claude/projects") and user.can("cat claude/notes")
