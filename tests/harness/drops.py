"""A program in a Jail, on a terminal, that reports what is pasted into it."""

import base64
import select

from harness.terminal import Pty
from harness.user import wait_until

KEPT_OUT = "slop kept this out"

# It asks for bracketed pastes. At each NUL it reports what came before; after "!", it runs that.
PROGRAM = r"""
import os, subprocess, sys, tty
tty.setraw(0)
os.write(1, b"\033[?2004hready")
typed = b""
while True:
    typed += os.read(0, 65536)
    while b"\0" in typed:
        got, typed = typed.split(b"\0", 1)
        if got.startswith(b"!"):
            got = subprocess.run(got[1:], shell=True, stdout=-1, stderr=-2).stdout
        os.write(1, b"<<" + got.hex().encode() + b">>")
"""


class Program(Pty):
    def __init__(self, user, *flags, **options):
        super().__init__(user, "-q", "run", *flags, "--", "python3", "-c", PROGRAM, **options)
        self.expect(b"ready")

    def gets(self, typed=b""):
        self.output = b""
        self.send(typed + b"\0")
        self.expect(b">>")
        return bytes.fromhex(self.output.split(b"<<")[1].split(b">>")[0].decode())

    def run(self, line):
        return self.gets(f"!{line}".encode()).decode()

    def paste(self, text):
        """What slop adds to the paste, which itself must come unchanged."""
        sent = f"\033[200~{text}\033[201~".encode()
        got = self.gets(sent)
        assert got.startswith(sent)
        return got[len(sent) :].decode()

    def press(self, key):
        self.send(key)
        wait_until(lambda: not select.select([self.slave], [], [], 0)[0])  # a read of its own
        return self.gets()

    def has(self, path):
        return self.run(f'test -e "{path}" && echo -n yes') == "yes"

    def copy(self, text):
        """Returns whether the terminal was told to put the text on the clipboard."""
        data = base64.b64encode(text.encode()).decode()
        self.run(f"printf '\\033]52;c;{data}\\a' > /dev/tty")
        return data.encode() in self.output
