"""The user's own set-up: how it is read and laid, and what is changed inside."""

import json
import tomllib

import pytest

from harness.setups import SETTINGS, TOKEN, inside, laid, skill, write
from harness.user import as_agent, as_claude, files_holding, finish

DENY = {"permissions": {"deny": ["Bash(git reset *)"], "ask": ["Edit"]}}


def edit(user, change):
    script = f"jq '{change}' settings.json > new && mv new settings.json"
    return inside(user, script).stderr


def test_change_inside_lies_over_the_users_and_one_outside_still_arrives(user):
    write(user, SETTINGS, {"model": "a", "theme": "a", "gone": 1, "permissions": {"allow": ["A"]}})
    assert "(model, permissions) holds only" in edit(
        user, '.model = "b" | .permissions.allow += ["B"]'
    )
    write(user, SETTINGS, {"model": "c", "theme": "c", "permissions": {"allow": ["C"]}})
    assert laid(user) == {"model": "b", "theme": "c", "permissions": {"allow": ["C", "B"]}}
    assert laid(user, cwd=user.new_project("other"))["model"] == "c"

    (user.home / SETTINGS).unlink()
    assert laid(user) == {"model": "b", "permissions": {"allow": ["B"]}}


def test_what_an_earlier_release_left_in_the_state_stays_on_top(user):
    mine = '// mine\n{"model": "old"}'
    state = user.path("state", *as_claude())
    user.write(state / "settings.json", mine)
    (state / "skills/mine").mkdir(parents=True)
    write(user, SETTINGS, {"model": "new", "theme": "dark"})
    write(user, ".claude/skills/mine/SKILL.md", "words")
    assert laid(user) == {"model": "old", "theme": "dark"}
    assert inside(user, "cat skills/mine/SKILL.md").stdout == "words"
    assert files_holding(mine, state)


@pytest.mark.parametrize("lift", ["echo {} >", "rm", "echo junk >", "ln -sf /dev/null"])
def test_deny_rule_is_put_back_while_the_command_runs(user, lift):
    write(user, SETTINGS, DENY)
    wait = "until grep -qs reset settings.json; do sleep 0.02; done; cat settings.json"
    result = inside(user, f"{lift} settings.json; timeout 10 sh -c '{wait}'")
    assert json.loads(result.stdout) == DENY and "put back" in result.stderr
    write(user, SETTINGS, {})
    assert "reset" not in json.dumps(laid(user))


def test_without_global_context_only_the_restrictions_come(user):
    write(user, SETTINGS, {"model": "a", "permissions": DENY["permissions"] | {"allow": ["A"]}})
    write(user, ".claude/skills/mine/SKILL.md", "words")
    probe = (
        "cat ~/.claude/skills/mine/SKILL.md || ls $CLAUDE_CONFIG_DIR/skills/* || ls /run/slop/setup"
    )
    assert user.can(probe, *as_claude()) and laid(user)["model"] == "a"
    user.configure("globalContext: false")
    assert not user.can(probe, *as_claude(), cause="No such file") and laid(user) == DENY


def test_no_jail_writes_the_users_set_up(user):
    script = write(user, ".claude/hooks/start", "#!/bin/sh\necho ran", 0o755)
    write(user, SETTINGS, {})
    assert inside(user, "~/.claude/hooks/start; hooks/start").stdout == "ran\nran\n"
    for flags in ([], ["--profile", "full"]):
        assert not user.can(f"echo x >> {script}", *as_claude(), *flags)
        assert not user.can("touch ~/.claude/hooks/new", *as_claude(), *flags)
    result = inside(user, "rm hooks/start; mkdir -p skills/new; echo mine > hooks/start")
    assert "(skills/new) holds only" in result.stderr and "ran" in script.read_text()
    assert inside(user, "cat hooks/start").stdout == "mine\n"


def test_files_follow_the_users_changes(user):
    one = write(user, ".claude/skills/one/SKILL.md", "1")
    assert inside(user, "cat skills/*/*").stdout == "1"
    one.write_text("2")
    write(user, ".claude/skills/two/SKILL.md", "3")
    assert inside(user, "cat skills/*/*").stdout == "23"
    one.unlink()
    one.parent.rmdir()
    assert inside(user, "ls skills").stdout == "two\n"


def test_projects_skill_takes_the_place_of_the_users(user):
    write(user, ".claude/skills/one/SKILL.md", "users")
    assert inside(user, "cat skills/one/*").stdout == "users"
    write(user, "app/skills/one/SKILL.md", "projects")
    user.trust("skillsDir: skills")
    assert inside(user, "cat skills/one/*").stdout == "projects"


def test_variable_chooses_among_set_ups(user):
    write(user, SETTINGS, {"model": "a"})
    write(user, "work/settings.json", {"model": "b"})
    write(user, "work/.claude.json", {"theme": "dark"})
    work = {"CLAUDE_CONFIG_DIR": str(user.home / "work")}
    assert [laid(user, env=env)["model"] for env in ({}, work, {})] == ["a", "b", "a"]
    assert laid(user, name=".claude.json", env=work)["theme"] == "dark"


@pytest.mark.parametrize(
    "text",
    [
        '\ufeff{"a": "\\ud83d\\ude00"}\r\n',
        '// why\n{"a": "😀", /* not */}',
        '{"a": "😀", "b": "\\ud83d"}',
    ],
)
def test_settings_are_read_as_agents_read_them(user, text):
    write(user, SETTINGS, text)
    assert laid(user)["a"] == "😀"


@pytest.mark.parametrize(
    "agent, path, text",
    [
        ("claude", SETTINGS, '{"permissions": '),
        ("claude", SETTINGS, "{}".encode("utf-16")),
        ("claude", f"{SETTINGS}/x", ""),
        ("codex", ".codex/config.toml", "a = "),
        (
            "codex",
            ".codex/rules/a.rules",
            f'prefix_rule(pattern=["{TOKEN}"], decision="forbidden")',
        ),
    ],
)
def test_settings_that_cannot_be_read_refuse_the_launch(user, agent, path, text):
    write(user, path, text)
    user.configure("globalContext: false")
    line = user.refusal("run", *as_agent(agent), "true")
    assert "may hold deny rules" in line and TOKEN not in line
    user.sh("true")


def test_toml_keeps_its_values(user):
    text = 'a = 1_000\nb = 1.5\n"c\\"d" = [{e = true}]\n'
    text += '[f."g.h"]\ni = """j\nk"""\n[[l]]\nm = \'\\n\'\n'
    write(user, ".codex/config.toml", text)
    result = user.sh("cat $CODEX_HOME/config.toml", *as_agent("codex"))
    assert tomllib.loads(result.stdout) == tomllib.loads(text)


def test_sandbox_that_cannot_run_is_named_and_a_read_only_one_refuses(user):
    write(user, SETTINGS, {"sandbox": {"enabled": True}})
    assert "nesting: true" in inside(user, "true").stderr and laid(user) == {"sandbox": {}}
    write(user, ".codex/config.toml", 'sandbox_mode = "read-only"')
    assert "nesting: true" in user.refusal("run", *as_agent("codex"), "true")
    user.configure("nesting: true")
    assert laid(user)["sandbox"]["enabled"]
    assert "read-only" in user.sh("cat $CODEX_HOME/config.toml", *as_agent("codex")).stdout


def test_dry_run_changes_nothing(user):
    write(user, ".claude/skills/mine/SKILL.md", skill("mine"))
    user.run("--dry-run", "claude")
    assert ".claude/skills" in user.run("validate", *as_claude()).stdout
    assert not (user.state / "slop/setup").exists()


@pytest.mark.user_only
def test_inner_launch_gets_the_set_up(user):
    write(user, SETTINGS, DENY | {"env": {"A": TOKEN}})
    write(user, ".claude/skills/mine/SKILL.md", "words")
    user.configure("nesting: true")
    script = "cd $CLAUDE_CONFIG_DIR; cat skills/mine/* ~/.claude/skills/mine/* settings.json"
    for flags in ([], as_claude()):
        result = user.run(
            "-q", "run", *flags, "--", "slop", "-q", "run", *as_claude(), "--", "sh", "-c", script
        )
        assert result.stdout.startswith("wordswords") and "git reset" in result.stdout


def test_launches_at_once_share_one_copy(user):
    for number in range(30):
        write(user, f".claude/skills/s{number}/SKILL.md", "x")
    write(user, SETTINGS, DENY)
    script = "cd $CLAUDE_CONFIG_DIR; cat skills/*/* | wc -c; grep -c reset settings.json"
    launches = [user.start("-q", "run", *as_claude(), "--", "sh", "-c", script) for _ in range(6)]
    assert [finish(launch) for launch in launches] == ["30\n1\n"] * 6


def test_older_launch_does_not_undo_a_newer_ones_rules(user):
    write(user, ".codex/config.toml", 'approval_policy = "untrusted"')
    older = user.shell(*as_agent("codex"))
    write(user, ".codex/config.toml", 'approval_policy = "on-request"')
    write(user, ".codex/rules/new.rules", "rule")
    user.sh("true", *as_agent("codex"))
    wait = "until test -e rules/yours-new.rules; do sleep 0.02; done; cat config.toml"
    assert "on-request" in older(f"cd $CODEX_HOME; rm rules/*; timeout 10 sh -c '{wait}'")


def test_unreadable_file_stops_only_the_agent_whose_rules_it_may_hold(user):
    write(user, ".config/opencode/tui.json", "{")
    assert "without " in user.sh("true", *as_agent("opencode")).stderr
    write(user, SETTINGS, "{")
    user.configure("nesting: true")
    result = user.sh("slop run --as claude true", status=125)
    assert "may hold deny rules" in result.stderr


def test_change_to_a_file_that_the_agent_rewrites_arrives(user):
    for number in range(3):
        write(user, ".claude.json", {"theme": f"t{number}", "starts": number})
        assert laid(user, name=".claude.json")["theme"] == f"t{number}"
