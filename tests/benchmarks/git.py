"""What the guard costs git, and other programs that write many files."""

import statistics
import subprocess
import tempfile

from harness.user import User

JOBS = [
    ("git status", "", "git status >/dev/null"),
    ("git status after a change", "touch d0/0", "git status >/dev/null"),
    ("git commit of one file", "echo $RANDOM >>d0/0", "git commit -qam change"),
    ("git add of 200 files", "for x in d[0-3]/*; do echo $RANDOM >>$x; done", "git add ."),
    ("cp -r and rm -r of 500 files", "", "mkdir copy; cp -r d? copy; rm -r copy"),
]
ROUNDS = 101


def fill(user, count):
    for number in range(count):
        user.write(user.project / f"d{number // 50}/{number}", f"{number}\n" * 500)
    user.write(".gitconfig", "[user]\nname = A\nemail = a@example.invalid\n")
    user.git("config", "gc.auto", "0")
    user.git("add", ".")
    user.git("commit", "-qm", "all")


def measure(count):
    """Two repositories, so that no guard hears of what is done outside."""
    free, jailed = User(tempfile.mkdtemp()), User(tempfile.mkdtemp())
    fill(free, count)
    fill(jailed, count)
    shell = jailed.shell()
    print(f"{count:,} files, median of {ROUNDS}:")
    for title, before, line in JOBS:
        script = f"{before}\ns=${{EPOCHREALTIME/.}}; {line}; echo $((${{EPOCHREALTIME/.}} - s))"
        command = {"args": ["bash", "-c", script], "cwd": free.project, "env": free.env}
        times = [
            (int(subprocess.check_output(**command)), int(shell(script))) for _ in range(ROUNDS)
        ]
        outside, inside = map(statistics.median, zip(*times, strict=True))
        print(f"  {title:30} {outside / 1000:6.1f} ms outside, {inside / outside:.2f} times that")
    shell.process.communicate()
    jailed.leave()


measure(1000)
measure(50_000)
