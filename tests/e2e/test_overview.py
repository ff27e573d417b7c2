"""Seeing what there is: accounts list, ps, the title, and gc."""

import shutil

import pytest

from harness.providers import login
from harness.user import as_agent, as_claude, finish

FILL = 'touch "$TMPDIR/a" ~/.cache/b "$CLAUDE_CONFIG_DIR/session"'


def test_list_and_ps_show_running_launches_and_no_secret(user):
    user.add_login("acme", login("made-up-token"))
    user.add_key("ci")
    launches = [user.hold(*as_claude("acme")), user.hold(*as_agent("pi", "acme")), user.hold()]

    rows = [(r["pid"], r["account"], r["agent"], r["project"]) for r in user.json("ps")]
    assert sorted(rows) == [
        (launches[0].pid, "acme", "claude", "app"),
        (launches[1].pid, "acme", "pi", "app"),
        (launches[2].pid, None, "slop-shell", "app"),
    ]
    acme, ci = user.json("accounts", "list")
    assert (acme["logins"], acme["running"], ci["running"], ci["lastUsed"]) == (
        ["claude"],
        2,
        0,
        None,
    )
    for verb in (["ps"], ["accounts", "list"], ["accounts", "show", "ci"], ["vault", "status"]):
        assert "made-up" not in user.run(*verb).stdout + user.run(*verb, "--json").stdout

    for launch in launches:
        finish(launch)
    user.run("broker", "stop")
    assert user.json("ps") == []
    assert user.json("accounts", "list")[0]["lastUsed"] == acme["lastUsed"] is not None


def test_title_names_the_account_whatever_the_command_sets(user, tmux):
    def title():
        return tmux.tmux("display", "-p", "#{pane_title}").strip()

    user.add_key("ci")
    before = title()
    user.write(user.project / "script", r"echo one; read a; printf '\033]2;busy\atwo\n'; read a")
    tmux.type("slop run --as claude --account ci sh script")
    for line, expected in (("one", "[ci]"), ("two", "[ci] busy")):
        tmux.expect_line(line)
        assert title() == expected
        tmux.keys("Enter")
    tmux.expect_prompt()
    assert title() == before


def found(user, *flags):
    projects = f"{user.state}/claude/projects/"
    return sorted(
        (r["kind"], r["path"].removeprefix(projects))
        for r in user.json("gc", "--gone", *flags)
        if r["kind"] != "masks"
    )


@pytest.mark.parametrize("agent", ["claude", "codex", "opencode", "pi"])
def test_gc_spares_an_offline_agents_scratch_while_it_runs(user, agent):
    launch = user.hold("--as", f"{agent}-local", first="touch $TMPDIR/a")
    scratch = user.path("scratch", "--as", f"{agent}-local")
    assert user.json("gc", "--yes") == [] and (scratch / "a").exists()
    finish(launch)
    assert str(scratch) in {row["path"] for row in user.json("gc", "--yes")}
    assert not scratch.exists()


def test_gc_lists_and_when_asked_removes_but_never_an_exchange_with_files(user):
    gone, kept, busy = (user.new_project(name) for name in ("gone", "kept", "busy"))
    precious = user.write("precious/file", "")
    user.sh(f'{FILL}; ln -s {precious.parent} "$TMPDIR/link"', *as_claude())
    user.sh(FILL, *as_claude(), cwd=gone)
    user.sh(f'{FILL}; touch "$SLOP_EXCHANGE_DIR/result"', *as_claude(), cwd=kept)
    user.hold(*as_claude(), first=FILL, cwd=busy)
    shutil.rmtree(gone)
    shutil.rmtree(kept)

    expected = [
        ("cache", "app/@shared/.cache"),
        ("cache", "kept/@shared/.cache"),
        ("scratch", "app/@shared/tmp"),
        ("scratch", "kept/@shared/tmp"),
        ("state", "gone/@shared"),
    ]
    assert "state" not in {row["kind"] for row in user.json("gc")}
    assert found(user) == found(user, "--yes") == expected
    assert found(user) == []

    projects = user.state / "claude/projects"
    for path in ("app/@shared/session", "kept/@shared/exchange/result", "busy/@shared/tmp/a"):
        assert (projects / path).exists()
    assert precious.exists() and not (projects / "gone").exists()
    assert user.can(FILL, *as_claude())
    assert user.path("state", cwd=user.new_project("elsewhere/gone")).parent.name == "gone"
    assert user.path("state", cwd=user.new_project("elsewhere/kept")).parent.name != "kept"
