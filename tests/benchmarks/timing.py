"""Timing commands against each other."""

import os
import random
import shutil
import statistics
import time

ROUNDS = 300
WARM_UP = 20

BARE = [shutil.which("bwrap"), "--unshare-all", "--ro-bind", "/", "/"]


def milliseconds(command, env, at_once=1):
    """Until the last of them has ended. All must succeed."""
    quiet = [(os.POSIX_SPAWN_OPEN, fd, "/dev/null", os.O_RDWR, 0) for fd in range(3)]
    start = time.perf_counter()
    pids = [os.posix_spawn(command[0], command, env, file_actions=quiet) for _ in range(at_once)]
    statuses = [os.waitpid(pid, 0)[1] for pid in pids]
    assert not any(statuses), (command, statuses)
    return (time.perf_counter() - start) * 1000


def interleave(title, runs, rounds=ROUNDS, at_once=1):
    """Prints each median and its ratio to the first. `runs` maps names to (command, user)."""
    # Shuffled, since each run pays for the kernel's cleaning up after the one before.
    order, samples = random.Random(1), {name: [] for name in runs}
    for _ in range(WARM_UP + rounds):
        for name in order.sample(list(runs), len(runs)):
            command, user = runs[name]
            os.chdir(user.project)
            samples[name].append(milliseconds(command, user.env, at_once))

    medians = {name: statistics.median(times[WARM_UP:]) for name, times in samples.items()}
    first = next(iter(medians.values()))
    print(f"{title}, median of {rounds}:")
    for name, median in medians.items():
        print(f"  {name:42} {median:5.1f} ms  {median / first:4.2f} times")
