"""What the user's own set-up adds to a launch."""

import tempfile

from benchmarks.timing import interleave
from harness import setups
from harness.user import SLOP, User, as_claude

plain, equipped = User(tempfile.mkdtemp()), User(tempfile.mkdtemp())
for number in range(50):
    for name in ("SKILL.md", "notes.md", "scripts/run.py"):
        setups.write(equipped, f".claude/skills/s{number}/{name}", setups.skill(f"s{number}"))
names = [f"kit{number}" for number in range(5)]
setups.outside(equipped, "claude", "plugin", "marketplace", "add", setups.market(equipped, names))
for name in names:
    setups.outside(equipped, "claude", "plugin", "install", f"{name}@shop")
setups.amend(equipped, ".claude/settings.json", permissions={"deny": ["Bash(git reset *)"]})

for user in (plain, equipped):
    user.env["PATH"] = ":".join(p for p in user.env["PATH"].split(":") if "/node/" not in p)
for words in (["run", *as_claude(), "--", "true"], ["claude", "--version"]):
    command = [SLOP, "-q", *words]
    runs = {"no set-up": (command, plain), "50 skills and 5 plugins": (command, equipped)}
    interleave(f"slop {' '.join(words)}", runs)
for user in (plain, equipped):
    user.leave()
