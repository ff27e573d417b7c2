"""Work that an agent leaves in the background gets done, or the user is told."""

import fcntl
import re
import shlex

import pytest

from harness.providers import REPLY
from harness.user import wait_until

WAITS = "so this one waits for them"
JOB = "touch started; until test -e go; do sleep 0.1; done; touch result"


@pytest.fixture
def claude(user, providers):
    user.add_key("ci")
    providers.command = JOB
    return ["--account", "ci", *providers.flags, "claude"]


def start_session(user, claude, name="work"):
    """The launch, once it waits, and a function that gives what it has said."""
    with (log := user.home / name).open("w") as stream:
        launch = user.start(*claude, "--bg", "--allowedTools", "Bash", "--", name, stderr=stream)
    wait_until(lambda: WAITS in log.read_text(), 45)
    return launch, log.read_text


def await_job(user):
    wait_until((user.project / "started").exists, 45)


def test_each_launch_lasts_until_its_session_is_done_and_is_listed_meanwhile(user, claude):
    launches = {name: start_session(user, claude, name) for name in ("first", "second")}
    await_job(user)
    assert {row["pid"] for row in user.json("ps")} == {x.pid for x, _ in launches.values()}

    (user.project / "go").touch()
    for name, (launch, said) in launches.items():
        assert launch.wait(45) == 0, said()
        assert re.findall('session "(.*)" (.*?)\\.', said()) == [(name, "has ended its turn")]
        assert "still running" not in said()
    assert (user.project / "result").exists()


@pytest.mark.parametrize("is_at_once", [True, False])
def test_launches_in_one_project_leave_each_others_sessions_alone(
    user, claude, providers, is_at_once
):
    providers.command = f"echo >>runs; {JOB}"
    runs = user.write(user.project / "runs", "")
    launches = {}
    for name in ("first", "second"):
        launches[name] = user.start(*claude, "--bg", "--allowedTools", "Bash", "--", name)
        if not is_at_once:
            await_job(user)
    wait_until(lambda: runs.read_text() == "\n\n", 45)
    assert len(user.json(*claude, "agents", "--all")) == 2

    (user.project / "go").touch()
    for name, launch in launches.items():
        said = launch.communicate(timeout=45)[1]
        assert re.findall('session "(.*)" (.*?)\\.', said) == [(name, "has ended its turn")]
        assert launch.returncode == 0


def test_launch_says_that_it_waits_for_its_turn_to_start_a_session(user, claude):
    program = user.write("fake/claude", "#!/bin/sh\ntouch started", 0o755)
    user.env["PATH"] = f"{program.parent}:{user.env['PATH']}"
    with user.write(user.state / "claude/projects/app/ci/.slop-turn", "").open() as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        launch = user.start(*claude, "--bg")
        assert any("waiting for another launch" in line for line in launch.stderr)
        assert not (user.project / "started").exists()
    assert launch.wait(45) == 0 and (user.project / "started").exists()


@pytest.mark.slow
def test_session_that_needs_an_answer_is_named_with_a_command_that_opens_it(user, claude, tmux):
    result = user.run(*claude, "--bg", "--permission-mode", "default", "work", status=1)
    (name,) = re.findall("needs your answer.*: slop --account ci claude attach (.*)", result.stderr)
    tmux.type(f"slop {shlex.join(claude)} attach {name}")
    tmux.expect("❯ work")


def test_session_that_is_sent_back_from_the_terminal_is_awaited_until_ctrl_c(user, claude, tmux):
    tmux.type(f"slop {shlex.join(claude)} --allowedTools Bash -- work")
    await_job(user)
    tmux.keys("-l", "/bg")
    tmux.expect("/background")
    tmux.keys("Enter")
    tmux.expect(WAITS)
    tmux.keys("C-z")
    tmux.expect("Stopped")
    tmux.type("bg; echo back $((6 * 7)); fg")
    tmux.expect_line("back 42")
    tmux.expect_job()
    tmux.keys("C-c")
    tmux.expect("may not have finished")
    wait_until(lambda: user.json("ps") == [])
    assert not (user.project / "result").exists()


def test_ctrl_c_names_the_sessions_though_a_listing_is_under_way(user, claude, tmux):
    script = """#!/bin/sh
        mkdir -p /tmp/cc-daemon-$(id -u)
        test "$1" = agents || exit 0
        test -e listed && trap '' TERM && touch started && sleep 15
        touch listed
        echo '[{"id": "1", "kind": "background", "status": "busy"}]'"""
    program = user.write("fake/claude", script, 0o755)
    tmux.type(f"PATH={program.parent}:$PATH slop {shlex.join(claude)} --bg")
    await_job(user)
    tmux.keys("C-c")
    assert "may not have finished" in tmux.expect_prompt()


def test_ctrl_c_works_as_soon_as_the_launch_says_that_it_waits(user, claude, tmux):
    script = """#!/bin/sh
        mkdir -p /tmp/cc-daemon-$(id -u)
        echo '[{"id": "1", "kind": "background", "status": "busy"}]'"""
    program = user.write("fake/claude", script, 0o755)
    tmux.type(f"PATH={program.parent}:$PATH slop {shlex.join(claude)} --bg")
    tmux.expect(WAITS)
    tmux.keys("C-c")
    tmux.expect("may not have finished")


@pytest.mark.slow
def test_settings_are_still_watched_during_the_wait(user, claude):
    launch, said = start_session(user, claude)
    user.write(user.project / ".claude/settings.json", '{"apiKeyHelper": "echo other"}')
    launch.wait(45)
    errors = said()
    assert launch.returncode == 1 and "apiKeyHelper" in errors and "was stopped" in errors


@pytest.mark.parametrize("failures, status", [(1, 0), (100, 1)])
def test_sessions_are_given_up_only_if_listing_them_keeps_failing(user, claude, failures, status):
    script = f"""#!/bin/sh
        mkdir -p /tmp/cc-daemon-$(id -u)
        test "$1" = agents && echo >>asked && test $(wc -l <asked) -gt {failures} || exit 0
        echo '[{{"id": "1", "kind": "background", "status": "idle"}}]'"""
    user.env["PATH"] = f"{user.write('fake/claude', script, 0o755).parent}:{user.env['PATH']}"
    said = user.run(*claude, "--bg", status=status).stderr
    assert ("was stopped" if status else "has ended its turn") in said


def test_any_other_leftover_of_an_agents_is_named_with_advice_that_fits(user):
    user.add_key("ci")
    program = user.write("fake/pi", "#!/bin/sh\nsleep 60 &", 0o755)
    user.env["PATH"] = f"{program.parent}:{user.env['PATH']}"
    errors = user.run("--account", "ci", "pi").stderr
    assert "sleep was still running" in errors and "slop --account ci shell --as pi" in errors


def test_codex_starts_no_daemon_that_would_seem_to_go_on(user, providers, tmux):
    user.add_key("ci", "openai")
    tmux.type("IGNOREEOF=1000")  # the last Ctrl-D may reach the shell
    tmux.type(f"slop --account ci {shlex.join(providers.flags)} codex hi; echo status $?")
    tmux.expect(REPLY)
    screen = tmux.wait(lambda screen: "status 0" in screen or tmux.keys("C-d"))
    assert "Disconnected" not in screen and "still running" not in screen
