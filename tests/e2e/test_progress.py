"""What slop itself draws on a terminal: progress, and no colour."""

import re

from harness.terminal import Pty


def test_slow_work_shows_progress_only_on_a_terminal_and_unless_quiet(user):
    user.configure("filesystem: {secretScanner: \"sleep 2.5; echo '[]'\"}")
    shown, quiet = Pty(user, "run", "true"), Pty(user, "-q", "run", "true")
    assert " s)" not in user.run("run", "true").stderr
    assert shown.finish() == quiet.finish() == 0
    assert b"slop: running the secretScanner (2 s)\r\n" in shown.output
    assert quiet.output == b""


def test_progress_ends_before_the_command_starts(user):
    terminal = Pty(user, "run", "--", "sh", "-c", "echo started; sleep 2.5")
    assert terminal.finish() == 0
    assert b"slop:" not in terminal.output.split(b"started")[1]


def test_nothing_is_forked_while_the_progress_thread_starts(user):
    """A child would inherit the locks that the start holds. strace draws the start out."""
    user.run("accounts", "list")
    log = user.home / "calls"
    calls = "trace=clone,clone3,set_robust_list"
    delay = "inject=set_robust_list:delay_enter=300ms"
    wrap = ["strace", "-f", "-b", "execve", "-e", calls, "-e", delay, "-o", log]
    terminal = Pty(user, "run", "true", wrap=wrap, env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert terminal.finish() == 0, terminal.output

    # Of what clone3 makes, only a thread has that call before an execve.
    trace = log.read_text()
    made = re.findall(r"clone3.* = (\d+)$", trace, re.M)
    starts = [re.search(rf"(?s)= {pid}\n(.*?)(?m:^){pid} [^\n]*DELAYED", trace) for pid in made]
    assert any(starts) and not any("clone" in start[1] for start in starts if start), trace


def test_no_color_holds_for_slop_and_reaches_the_command(user):
    user.env["NO_COLOR"] = "1"
    user.add_key("ci")
    for line in ["--help", "typo", "doctor", "validate --as pi --account ci", "accounts list"]:
        terminal = Pty(user, *line.split())
        terminal.finish()
        assert terminal.output and b"\033" not in terminal.output

    terminal = Pty(user, "run", "--", "sh", "-c", "echo NO_COLOR=$NO_COLOR; curl -s two.test")
    terminal.finish()
    assert b"NO_COLOR=1" in terminal.output and b"two.test" in terminal.output
    assert not re.search(rb"\033\[[0-9;]+m", terminal.output)
