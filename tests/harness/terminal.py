"""Terminals: tmux with a shell in it, and a bare pty that shows every byte."""

import fcntl
import os
import select
import subprocess
import termios
import time

from harness import processes
from harness.user import PATIENCE, wait_until

PROMPT = "host$"


class Tmux:
    def __init__(self, user):
        self.user = user
        self.command = ["tmux", "-f", "/dev/null", "-S", str(user.home / "tmux")]
        shell = ["env", f"PS1={PROMPT} ", "bash", "--norc", "--noprofile"]
        self.tmux("new-session", "-d", "-x", "150", "-y", "50", *shell)
        self.expect(PROMPT)

    def tmux(self, *args):
        options = {"cwd": self.user.project, "env": self.user.env, "text": True}
        return subprocess.check_output([*self.command, *args], **options)

    def keys(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, line):
        self.keys("-l", line)
        self.keys("Enter")

    def screen(self):
        return self.tmux("capture-pane", "-p", "-J")

    def wait(self, condition):
        deadline = time.monotonic() + PATIENCE / 2
        while not condition(screen := self.screen()):
            assert time.monotonic() < deadline, screen
            time.sleep(0.02)
        return screen

    def expect(self, text):
        return self.wait(lambda screen: text in screen)

    def expect_line(self, line):
        return self.wait(lambda screen: line in (x.strip() for x in screen.splitlines()))

    def expect_prompt(self):
        return self.wait(lambda screen: screen.rstrip().endswith(PROMPT))

    def expect_job(self):
        """Waits until the shell has given the terminal to a job. Before that, Ctrl-C is its own."""
        shell = self.tmux("display", "-p", "#{pane_pid}").strip()
        self.wait(lambda _: processes.foreground_group(shell) != int(shell))

    def close(self):
        members = processes.family(int(self.tmux("display", "-p", "#{pane_pid}")))
        launchers = [pid for pid in members if processes.name(pid) == "slop"]
        self.tmux("kill-server")
        wait_until(lambda: not any(map(processes.is_alive, launchers)))


class Pty:
    """slop as the only job on a new terminal."""

    def __init__(self, user, *args, **options):
        self.master, self.slave = os.openpty()
        self.before = termios.tcgetattr(self.slave)
        self.output = b""
        streams = {"stdin": self.slave, "stdout": self.slave, "stderr": self.slave} | options
        self.process = user.start(
            *args,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(self.slave, termios.TIOCSCTTY, 0),
            **streams,
        )

    def read(self, seconds):
        if ready := select.select([self.master], [], [], seconds)[0]:
            self.output += os.read(self.master, 65536)
        return bool(ready)

    def expect(self, text):
        while text not in self.output:
            assert self.read(PATIENCE / 2), self.output

    def send(self, text):
        os.write(self.master, text)

    def finish(self):
        deadline = time.monotonic() + PATIENCE
        while self.process.poll() is None:
            assert time.monotonic() < deadline, self.output
            self.read(0.02)
        while self.read(0):
            pass
        return self.process.returncode

    def is_as_before(self):
        return termios.tcgetattr(self.slave) == self.before
