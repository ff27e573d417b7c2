"""How long a launch takes, interleaved with a bare bubblewrap."""

import tempfile

from benchmarks.timing import BARE, interleave
from harness.providers import login
from harness.user import SLOP, User, as_claude


def launch(account, *flags):
    return [SLOP, "-q", "run", *flags, *as_claude(account), "--", "true"]


COMMANDS = {
    "bwrap --unshare-all --ro-bind / / true": [*BARE, "true"],
    "the same with --proc and --dev": [*BARE, "--proc", "/proc", "--dev", "/dev", "true"],
    "slop, API key Account and Gate": launch("key"),
    "slop, OAuth Account and Gate": launch("login"),
    "slop, API key Account, profile immutable": launch("key", "--profile", "immutable"),
}

user = User(tempfile.mkdtemp())
# Claude Code needs no node, and each folder on PATH is a mount.
user.env["PATH"] = ":".join(p for p in user.env["PATH"].split(":") if "/node/" not in p)
user.add_key("key")
user.add_login("login", login("made-up"))
runs = {name: (command, user) for name, command in COMMANDS.items()}
interleave("Launch time", runs)
interleave("32 at once", runs, rounds=30, at_once=32)
user.leave()
