"""Running one job outside a Jail and inside, from the same home at the same path."""

import hashlib
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness.files import below
from harness.tools import MANAGERS
from harness.user import PATIENCE

# So that a commit has the same hash on both sides.
PROLOGUE = "export GIT_{AUTHOR,COMMITTER}_DATE=2020-02-02T00:00:00Z\nset -eo pipefail\n"
DURATION = r"\b\d+(\.\d+)? ?m?s\b"
LEFTOVER = r"slop: .* was still running in the background.*\n"  # as a daemon may be, for a moment
GIT_STATE = "git for-each-ref; git symbolic-ref -q HEAD; git ls-files -st; git stash list"

# For jobs with git.
COMMIT = "echo x >>f; git add f; git commit -qm x"
AUTHOR = f"{COMMIT}; git log -1 --format=%ae"
REFUSING = "#!/bin/sh\necho refused by a hook >&2; exit 1\n"


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str
    tree: dict
    git: str


def use(user, *tools):
    """Puts tools of tests/prepare.sh on the user's PATH: "uv", "pnpm@10"."""
    for tool in tools:
        (folder,) = MANAGERS.glob(f"{tool}*" if "@" in tool else f"{tool}@*")
        user.env["PATH"] = f"{folder}/bin:{user.env['PATH']}"


def outside(user, script, env=None):
    """Runs a script without slop. Its temporary files lie where the next run does not find them."""
    (scratch := user.home / ".scratch").mkdir(exist_ok=True)
    return subprocess.run(
        ["bash", "-c", PROLOGUE + script],
        cwd=user.project,
        env=user.env | {"TMPDIR": str(scratch)} | (env or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )


def prepare(user, script):
    """What the user did before the job."""
    result = outside(user, script)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def describe(path, varies):
    if path.is_symlink():
        return os.readlink(path)
    is_compared = path.is_file() and not any(map(path.match, varies))
    content = hashlib.sha256(path.read_bytes()).hexdigest() if is_compared else None
    return oct(path.stat().st_mode), content


def observe(user, result, varies, unseen):
    paths = (path.relative_to(user.project) for path in below(user.project))
    tree = {
        str(path): describe(user.project / path, varies)
        for path in paths
        if not {".git", *unseen} & set(path.parts)
    }
    stdout, stderr = (re.sub(DURATION, "TIME", x) for x in (result.stdout, result.stderr))
    stderr = re.sub(LEFTOVER, "", stderr)
    git = outside(user, f"set +e; {GIT_STATE}").stdout
    return Outcome(result.returncode, stdout, stderr, tree, git)


def run_both(user, script, flags, env, varies, unseen):
    def entries(folder):
        return [path for path in Path(folder).iterdir() if path.name != ".local"] + [
            path for path in Path(folder).glob(".local/*") if path.name != "state"
        ]

    before = Path(f"{user.home}.before")
    subprocess.run(["cp", "-a", user.home, before], check=True)
    without = observe(user, outside(user, script, env), varies, unseen)

    subprocess.run(["chmod", "-R", "u+rwX", user.home], check=True)  # Go's cache is read-only
    subprocess.run(["rm", "-rf", *entries(user.home)], check=True)
    for path in entries(before):
        path.rename(user.home / path.relative_to(before))
    shutil.rmtree(before)

    command = ["-q", "run", *flags, "--", "bash", "-c", PROLOGUE + script]
    return without, observe(user, user.run(*command, env=env, status=None), varies, unseen)


def same(user, script, *flags, status=0, env=None, varies=(), unseen=()):
    """The job has this status, the same output and the same tree on both sides; returns what it
    prints. The content of files that match `varies` differs between any two runs, as do the names
    in the folders called `unseen`."""
    without, within = run_both(user, script, flags, env, varies, unseen)
    assert without.status == status, without.stdout + without.stderr
    for part, value in vars(without).items():
        assert getattr(within, part) == value, (part, within.stderr, getattr(within, part), value)
    return within.stdout


def said(user, script, message, *flags, status=0, env=None, varies=(), unseen=()):
    """The job, which has this status outside, has another result inside, and slop says so with this
    message. Returns that result."""
    without, within = run_both(user, script, flags, env, varies, unseen)
    assert without.status == status, without.stdout + without.stderr
    assert message in within.stderr and message not in without.stderr, within.stderr
    without.stderr = within.stderr
    assert within != without
    return within
