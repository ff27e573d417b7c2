"""Where a launch's processor time goes, by perf's samples."""

import subprocess
import tempfile
from collections import Counter

from harness.user import SLOP, User, as_claude

LAUNCHES = 300
PLACES = {"[kernel.kallsyms]": "kernel", "ld-linux": "dynamic loader", "": "programs and libraries"}


def show(title, counts):
    print(f"Processor time of {LAUNCHES} launches, by {title}:")
    for name, count in counts.most_common():
        print(f"  {name:24} {count / counts.total():4.0%}")


user = User(tempfile.mkdtemp())
user.env["PATH"] = ":".join(p for p in user.env["PATH"].split(":") if "/node/" not in p)
user.add_key("key")
data = user.home / "perf.data"
record = ["perf", "record", "-q", "-e", "cpu-clock", "-F", "5000", "-o", data, "--"]
loop = ["sh", "-ec", f'for _ in $(seq {LAUNCHES}); do "$@" </dev/null; done', "sh"]
launch = [SLOP, "-q", "run", *as_claude("key"), "--", "true"]
subprocess.run([*record, *loop, *launch], env=user.env, cwd=user.project, check=True)

report = ["perf", "report", "-q", "-i", data, "-t", ",", "-F", "sample,comm,dso"]
programs, places = Counter(), Counter()
for line in filter(None, subprocess.check_output(report, text=True).splitlines()):
    count, program, file = map(str.strip, line.split(","))
    if program not in ("sh", "seq"):
        programs[program] += int(count)
        places[next(name for start, name in PLACES.items() if file.startswith(start))] += int(count)
show("program", programs)
show("place", places)
user.leave()
