"""How long a launch takes, interleaved with a bare bubblewrap."""

import os
import random
import shutil
import statistics
import tempfile
import time

from harness.user import SLOP, User, as_claude

ROUNDS = 300
WARM_UP = 20

BARE = [shutil.which("bwrap"), "--unshare-all", "--ro-bind", "/", "/"]


def launch(account):
    return [SLOP, "-q", "run", *as_claude(account), "--", "true"]


COMMANDS = {
    "bwrap --unshare-all --ro-bind / / true": [*BARE, "true"],
    "the same with --proc and --dev": [*BARE, "--proc", "/proc", "--dev", "/dev", "true"],
    "slop, API key Account and Gate": launch("key"),
    "slop, OAuth Account and Gate": launch("login"),
}


def milliseconds(command, env):
    quiet = [(os.POSIX_SPAWN_OPEN, fd, "/dev/null", os.O_RDWR, 0) for fd in range(3)]
    start = time.perf_counter()
    _, status = os.waitpid(os.posix_spawn(command[0], command, env, file_actions=quiet), 0)
    assert status == 0, command
    return (time.perf_counter() - start) * 1000


def main():
    user = User(tempfile.mkdtemp())
    user.add_key("key")
    user.add_login("login", "made-up")
    os.chdir(user.project)

    # Shuffled, since each run pays for the kernel's cleaning up after the one before.
    order, samples = random.Random(1), {name: [] for name in COMMANDS}
    for _ in range(WARM_UP + ROUNDS):
        for name in order.sample(list(COMMANDS), len(COMMANDS)):
            samples[name].append(milliseconds(COMMANDS[name], user.env))
    user.leave()

    medians = {name: statistics.median(times[WARM_UP:]) for name, times in samples.items()}
    bare = next(iter(medians.values()))
    print(f"Launch time, median of {ROUNDS}:")
    for name, median in medians.items():
        print(f"  {name:42} {median:5.1f} ms  {median / bare:4.2f} times")


main()
