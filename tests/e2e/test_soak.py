"""A short soak, and each kill that a long one has shown to matter, at its exact moment."""

import json
import os
import resource
import shutil

from harness import processes
from harness.user import SLOP, wait_until
from soaking.soak import Soak


def test_hundred_launches_with_random_kills_leak_and_lose_nothing(user, names, certificate):
    with Soak(user, certificate, seed=1) as soak:
        soak.storm(50, spare_broker=False)
        soak.calm(50, stretches=1)
        refreshes = soak.audit()
    assert not soak.flaws, "\n".join(soak.flaws)
    assert soak.blows().total() > 10 and refreshes > 10


def with_broker_that_dies(user, times):
    """A copy of the installation, whose broker is killed as it starts, that many times."""
    prefix = user.home / "prefix"
    shutil.copytree(os.path.dirname(os.path.dirname(SLOP)), prefix)
    (broker,) = prefix.rglob("slop-broker")
    real = broker.rename(f"{broker}.real")
    starts = user.write("starts", "")
    script = f'echo >> {starts}; [ "$(wc -l < {starts})" -gt {times} ] || kill -9 $$'
    user.write(broker, f'#!/bin/sh\n{script}\nexec {real} "$@"\n', 0o755)
    return ["sh", "-c", f'shift; exec {prefix}/bin/slop "$@"', "-"]


def test_launch_outlasts_a_broker_that_is_killed_as_it_starts(user):
    assert user.sh("echo ran", wrap=with_broker_that_dies(user, 2)).stdout == "ran\n"


def test_broker_that_always_dies_is_an_error(user):
    wrap = with_broker_that_dies(user, 1000)
    assert "died as it started" in user.refusal("run", "true", wrap=wrap)


def test_bubblewrap_that_is_killed_before_it_releases_its_child_leaves_no_process(user):
    closing = 'for fd in /proc/self/fd/*; do eval "exec ${fd##*/}>&-"; done'
    script = (
        f"#!/bin/bash\n({closing}; exec sleep 600) &\necho $! > {user.home}/child\nkill -9 $$\n"
    )
    user.configure(f"bwrapPath: {user.write('bin/bwrap', script, 0o755)}")
    user.refusal("run", "true")
    child = int((user.home / "child").read_text())
    wait_until(lambda: not processes.is_alive(child))


def test_draft_of_a_killed_guard_is_gone_after_the_next_launch(user):
    shell = user.shell()
    launch = shell.process
    (guard,) = processes.named(launch.pid, "slop-guard")
    user.write(user.project / ".env", "made-up")
    (masks,) = wait_until(lambda: list(user.state.glob("slop/guard/*/masks")))
    wait_until(lambda: json.loads(shell("slop status --json"))[0]["masked"])

    # That list is the last file that it writes. Writing the next records kills it.
    resource.prlimit(guard, resource.RLIMIT_CORE, (0, 0))
    resource.prlimit(guard, resource.RLIMIT_FSIZE, (0, 0))
    user.write(user.project / ".env", "made-up, and changed")
    wait_until(lambda: not processes.is_alive(guard))
    launch.communicate()
    assert len(list(masks.parent.glob("masks*"))) == 2

    user.sh("true")
    assert list(masks.parent.glob("masks*")) == [masks]
