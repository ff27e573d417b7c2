"""A launch on a terminal behaves as its command would without slop, less the terminal's dangers."""

import os
import signal
import subprocess

import pytest

from harness import processes
from harness.terminal import Pty
from harness.user import wait_until


def script(user, text):
    user.write(user.project / "script", text)
    return "slop -q run -- bash script"


def test_command_has_a_named_terminal_that_is_not_the_users(user):
    pty = Pty(user, "-q", "run", "sh", "-c", "tty; stat -L -c device=%d /dev/stdin; : </dev/tty")
    assert pty.finish() == 0
    assert pty.output.startswith(b"/dev/pts/0\r\ndevice=")
    assert b"device=%d\r" % os.fstat(pty.slave).st_dev not in pty.output
    assert pty.is_as_before()


@pytest.mark.parametrize("tail", ["", " | cat"])
def test_resizing_reaches_the_command(user, tmux, tail):
    text = "trap 'stty size' WINCH; stty size; while :; do sleep 0.05; done"
    tmux.type(script(user, text) + tail)
    tmux.expect_line("50 150")
    tmux.tmux("resize-window", "-x", "101", "-y", "33")
    tmux.expect_line("33 101")


@pytest.mark.parametrize("redirection", ["", " </dev/null"])
def test_ctrl_c_interrupts_the_command(user, tmux, redirection):
    tmux.type(script(user, "echo ready; sleep 100") + redirection)
    tmux.expect_line("ready")
    tmux.keys("C-c")
    tmux.expect_prompt()
    tmux.type("echo status=$?")
    tmux.expect_line("status=130")


@pytest.mark.parametrize("tail", ["", " | cat"])
def test_ctrl_z_stops_the_command_and_fg_continues_it(user, tmux, tail):
    tmux.type(script(user, 'echo ready; read -r line; echo "got $line"') + tail)
    tmux.expect_line("ready")
    tmux.keys("C-z")
    tmux.expect("Stopped")
    (init,) = processes.named(int(tmux.tmux("display", "-p", "#{pane_pid}")), "init")
    command = processes.family(init)[1]
    assert processes.status(command, "State").startswith("T")

    tmux.type("echo $((6 * 7))")
    tmux.expect_line("42")
    tmux.type("fg")
    wait_until(lambda: processes.status(command, "State").startswith("S"))
    tmux.type("hello")
    tmux.expect_line("got hello")


def test_launch_in_the_background_leaves_the_keyboard_alone_until_fg(user, tmux):
    tmux.type(script(user, 'echo; echo ready; read -r line; echo "got $line"') + " &")
    tmux.expect_line("ready")
    tmux.type("echo $((6 * 7))")
    tmux.expect_line("42")
    tmux.type("clear; fg")
    tmux.wait(lambda screen: screen.strip() == "slop -q run -- bash script")
    tmux.type("hello")
    tmux.expect_line("got hello")


def test_shell_inside_has_job_control(user, tmux):
    tmux.type("SHELL=/bin/bash slop shell")
    tmux.expect("tester@slop")
    tmux.type("sh -c 'echo ready; sleep 100'")
    tmux.expect_line("ready")
    tmux.keys("C-z")
    tmux.expect("Stopped")
    tmux.type("echo $HOSTNAME")
    tmux.expect_line("slop")


def test_crash_in_raw_mode_leaves_the_terminal_usable(user, tmux):
    crash = script(user, r"stty raw -echo; printf '\e[?1049h\e[?25l\e[?1003h\e[?1h'; kill -SEGV $$")
    tmux.type(f"sh -c '{crash}; stty'")
    assert "-echo" not in tmux.expect("speed")
    flags = "#{alternate_on} #{cursor_flag} #{mouse_any_flag} #{keypad_cursor_flag}"
    assert tmux.tmux("display", "-p", flags) == "0 1 0 0\n"


def test_killed_launcher_leaves_the_terminal_usable(user):
    # With no session of its own, the terminal is not hung up when slop dies.
    master, slave = os.openpty()
    stty = ["stty", "-g"]
    before = subprocess.check_output(stty, stdin=slave)
    launch = user.start("-q", "run", "sh", "-c", "echo; sleep 100", stdin=slave, stdout=slave)
    os.read(master, 100)
    assert subprocess.check_output(stty, stdin=slave) != before
    members = processes.family(launch.pid)
    launch.kill()
    wait_until(lambda: not any(map(processes.is_alive, members)))
    assert subprocess.check_output(stty, stdin=slave) == before


@pytest.mark.parametrize("goes_on", [False, True])
def test_killed_relay_leaves_the_terminal_usable(user, goes_on):
    text = r"printf '\033[?1049hready'; sleep 100"
    pty = Pty(user, "-q", "run", "sh", "-c", "trap '' HUP; " * goes_on + text)
    pty.expect(b"ready")
    assert not pty.is_as_before()
    os.kill(*processes.named(pty.process.pid, "slop-terminal"), signal.SIGKILL)
    pty.expect(b"\033[?1049l")
    assert pty.is_as_before()
    if goes_on:
        pty.process.terminate()
    assert pty.finish() == 128 + (signal.SIGTERM if goes_on else signal.SIGHUP)
    assert b"the terminal relay died" in pty.output


def test_closing_the_terminal_hangs_up_the_command(user):
    text = "trap 'touch hung-up; exit 9' HUP; echo ready; sleep 100 & wait"
    pty = Pty(user, "run", "sh", "-c", text)
    pty.expect(b"ready")
    os.close(pty.master)
    assert pty.process.wait(30) == 9 and (user.project / "hung-up").exists()


def test_handlers_last_words_are_shown_after_sigterm(user):
    pty = Pty(
        user, "run", "sh", "-c", "trap 'seq 20000; exit 3' TERM; echo ready; sleep 100 & wait"
    )
    pty.expect(b"ready")
    pty.process.send_signal(signal.SIGTERM)
    assert pty.finish() == 3
    assert pty.output.endswith(b"".join(b"%d\r\n" % n for n in range(1, 20001)))
    assert pty.is_as_before()


def test_large_paste_arrives_whole(user):
    pty = Pty(user, "-q", "run", "sh", "-c", "stty raw -echo; echo ready; head -c 200000 | wc -c")
    pty.expect(b"ready")
    pty.send(b"x" * 200000)
    pty.expect(b"200000")


def test_redirected_output_is_the_commands_alone(user, tmux):
    tmux.type(r"printf 'a\n\033]52;c;?\a' | slop run -- cat > out; echo status=$?")
    tmux.expect_line("status=0")
    assert (user.project / "out").read_bytes() == b"a\n\033]52;c;?\a"


def test_typed_lines_and_ctrl_d_reach_a_command_whose_output_is_piped(user):
    pty = Pty(user, "-q", "run", "sh", "-c", "echo ready >&2; cat", stdout=subprocess.PIPE)
    pty.expect(b"ready")
    pty.send(b"helx\x7flo\n")
    assert pty.process.stdout.readline() == "hello\n"
    pty.send(b"\x04")
    assert pty.finish() == 0
    assert pty.output.count(b"hel") == 1 and pty.is_as_before()


def test_password_prompt_in_a_pipeline_is_not_echoed(user):
    code = "import getpass; print(len(getpass.getpass()))"
    pty = Pty(user, "run", "python3", "-c", code, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    pty.expect(b"Password:")
    pty.send(b"made-up\n")
    assert pty.finish() == 0 and pty.process.stdout.read() == "7\n"
    assert b"made-up" not in pty.output and pty.is_as_before()


def test_pager_after_slop_keeps_its_keys(user, tmux):
    pager = "sh -c 'read -r x; stty -icanon </dev/tty; echo paging; sleep 0.5; head -c1 </dev/tty'"
    tmux.type(f"{script(user, 'echo line; sleep 100')} | {pager}")
    tmux.expect_line("paging")
    tmux.keys("q")
    tmux.expect_line("qq")


CLIPBOARD_PROBE = r"""
stty raw -echo min 0 time 10
printf '\033]52;c;?\a'
answer=$(head -c 12)
stty sane
echo "answer of ${#answer} bytes"
"""


def test_asking_for_the_clipboard_gets_nothing(user, tmux):
    tmux.tmux("set", "-g", "set-clipboard", "on")
    tmux.tmux("set-buffer", "made-up clipboard")
    tmux.type(script(user, CLIPBOARD_PROBE))
    tmux.expect_line("answer of 0 bytes")
    tmux.type("bash script")
    tmux.expect_line("answer of 12 bytes")


def test_input_cannot_be_pushed_back(user):
    code = "import fcntl, termios; fcntl.ioctl(0, termios.TIOCSTI, b'x')"
    pty = Pty(user, "run", "python3", "-c", code)
    assert pty.finish() == 1 and b"Operation not permitted" in pty.output


def test_drawing_passes_and_dangerous_sequences_do_not(user):
    drawing = "\033[1;31mré\033[m\033]0;title\a\033]8;;https://example.com\033\\"
    drawing += "\033]99;i=1:p=title;done\033\\"
    dangerous = "\033]99;i=typed:a=report;click\a"
    dangerous += "\033[21t\033Ptmux;\033\033]52;c;?\a\033\\\033_Gt=f;L2V0Yw==\033\\"
    pty = Pty(user, "-q", "run", "printf", "%s", dangerous + drawing)
    assert (pty.finish(), pty.output) == (0, drawing.encode())


@pytest.mark.parametrize("shell", ["eval", "bash -c"])
def test_ctrl_c_ends_the_calling_loop(user, tmux, shell):
    launch = script(user, "echo round $1; sleep 100")
    tmux.type(f"{shell} 'for n in 1 2; do {launch} $n; done'")
    tmux.expect_line("round 1")
    tmux.keys("C-c")
    assert "round 2" not in tmux.expect_prompt()


def test_typing_is_taken_from_a_redirected_command_only_while_it_reads_the_terminal(user, tmux):
    launch = script(
        user, "echo ready; until test -e go; do sleep 0.05; done; head -n1 /dev/tty | rev"
    )
    tmux.type(f"sh -c '{launch} </dev/null & sleep 1; read -r x; echo got $x; touch go; wait'")
    tmux.expect_line("ready")
    tmux.type("first")
    tmux.expect_line("got first")
    tmux.type("second")
    tmux.expect_line("dnoces")


def test_command_that_stops_itself_stops_nobody_else(user, tmux):
    launch = script(user, "kill -STOP $$")
    tmux.type(f"sh -c '{launch} & sleep 1; echo still running; kill -CONT $!; wait'")
    assert "Stopped" not in tmux.expect_line("still running")


def test_relay_is_confined(user):
    pty = Pty(user, "run", "sh", "-c", "echo ready; read -r line")
    pty.expect(b"ready")
    (relay,) = processes.named(pty.process.pid, "slop-terminal")
    filters = [int(processes.status(pid, "Seccomp_filters")) for pid in (pty.process.pid, relay)]
    assert filters[1] == filters[0] + 1
