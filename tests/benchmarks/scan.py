"""The scan for secrets, and what the guard costs a build."""

import os
import random
import shutil
import statistics
import subprocess
import sysconfig
import tempfile
import time
from pathlib import Path

from harness import processes
from harness.user import SLOP, User

ROUNDS = 9
FILE_SIZE = 5000
PREFIXES = "sk-ant-|sk-or-v1-|sk-proj-|sk-svcacct-|sk-admin-|AIza|GOCSPX-|AKIA|ASIA|gh[pousr]_"
PREFIXES += "|github_pat_|gl(pat|dt|rt)-|npm_|pypi-AgE|hf_|xox[bp]-|xapp-|[sr]k_live_|dop_v1_"
PREFIXES += "|tskey-|AGE-SECRET-KEY-1"
RULES = f"({PREFIXES})[A-Za-z0-9_-]{{16,}}|T3BlbkFJ|PRIVATE KEY( BLOCK)?-----"

# Real code, since the speed of both depends on the text.
TEXT = b"".join(p.read_bytes() for p in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")))


def fill(project, first, last):
    places = random.Random(first)
    for number in range(first, last):
        folder = project / f"d{number // 1000}/d{number // 50}"
        folder.mkdir(parents=True, exist_ok=True)
        at = places.randrange(len(TEXT) - FILE_SIZE)
        (folder / f"f{number}.py").write_bytes(TEXT[at : at + FILE_SIZE])
    os.sync()
    time.sleep(2)


def timed(command, cwd, before=lambda: None):
    def once():
        before()
        time.sleep(0.1)  # the kernel is still taking the last launch's watches down
        start = time.perf_counter()
        result = subprocess.run(
            command, cwd=cwd, env=user.env, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL
        )
        assert result.returncode <= 1
        return (time.perf_counter() - start) * 1000

    return once


def in_turns(*runs, rounds=ROUNDS):
    return [
        statistics.median(times)
        for times in zip(*([run() for run in runs] for _ in range(rounds)), strict=True)
    ]


def forget():
    for cache in user.state.glob("slop/guard/*/scan-*"):
        cache.unlink()


def megabytes_from_disk():
    counters = dict(line.split() for line in Path("/proc/vmstat").read_text().splitlines())
    return int(counters["pgpgin"]) / 1024


def warm_up(read_all):
    """A machine may drop files from its cache once they are written, and then the disk is timed."""
    for _ in range(10):
        before = megabytes_from_disk()
        read_all()
        if megabytes_from_disk() - before < 1:
            return


def measure_scan():
    launch = [SLOP, "-q", "run", "true"]
    search = timed(["rg", "-l", "--no-ignore", RULES, "."], user.project)
    warm_up(search)
    read_before = megabytes_from_disk()
    empty, ripgrep, first, later, find = in_turns(
        timed(launch, nothing),
        search,
        timed(launch, user.project, forget),
        timed(launch, user.project),
        timed(["find", ".", "-name", ".git", "-prune", "-o", "-size", "+9G"], user.project),
    )
    from_disk = megabytes_from_disk() - read_before
    shell = user.shell()
    memory = int(
        processes.status(*processes.named(shell.process.pid, "slop-guard"), "VmHWM").split()[0]
    )
    shell.process.communicate()
    first, later = first - empty, later - empty
    print(f"  a first scan adds {first:.0f} ms, {first / ripgrep:.2f} times ripgrep")
    print(f"  a later launch adds {later:.0f} ms, {later / find:.2f} times find")
    print(f"  the guard's peak memory is {memory / 1024:.1f} MB")
    print(f"  {from_disk:.0f} MB came from the disk meanwhile")
    return {"a first scan": first, "a later launch": later, "memory": memory, "find": find}


def measure_inside(title, line, rounds):
    shell = user.shell()
    script = f"s=$(date +%s%N); {line}; echo $(($(date +%s%N) - s))"
    options = {"cwd": user.project, "env": user.env}
    outside, inside = in_turns(
        lambda: int(subprocess.check_output(["bash", "-c", script], **options)),
        lambda: int(shell(script)),
        rounds=rounds,
    )
    shell.process.communicate()
    print(f"  {title} {outside / 1e6:.0f} ms outside, {inside / outside:.2f} times that inside")


def measure_window():
    """A reader spins on a name, and notes for how long it got the content."""
    spin = """
import time
first = None
while True:
    try:
        size = len(open("new/.env").read())
    except OSError:
        continue
    now = time.monotonic()
    if size and first is None:
        first = now
    if not size:
        break
print((now - (first or now)) * 1000)
"""
    user.write("app/spin.py", spin)
    (user.project / "new").mkdir()
    shell, windows = user.shell(), []
    for _ in range(100):
        shell("python3 spin.py >$TMPDIR/window & sleep 0.05")
        user.write("draft", "made-up").rename(user.project / "new/.env")
        windows.append(float(shell("wait $!; cat $TMPDIR/window")))
        (user.project / "new/.env").unlink()
    shell.process.communicate()
    print(f"  a new secret shows for {statistics.median(windows):.2f} ms, up to {max(windows):.2f}")


user = User(tempfile.mkdtemp())
nothing = user.new_project("nothing")
fill(user.project, 0, 50_000)
print("50,000 files, 250 MB:")
small = measure_scan()
shutil.copytree(Path(__file__).parent.parent.parent / "source", user.project / "slop")
subprocess.run(
    ["meson", "setup", "slop/build", "slop"], cwd=user.project, stdout=subprocess.DEVNULL
)
measure_inside(
    "a build", "{ ninja -C slop/build clean; ninja -C slop/build slop-gate; } >/dev/null", 21
)
measure_window()
fill(user.project, 50_000, 500_000)
print("500,000 files:")
large = measure_scan()
print("  growth:", ", ".join(f"{what} {large[what] / small[what]:.1f} times" for what in small))
user.leave()
