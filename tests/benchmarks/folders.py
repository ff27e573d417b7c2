"""What bound folders add to a launch, and to `slop accounts which`."""

import tempfile

from benchmarks.timing import interleave
from harness.user import SLOP, User, as_claude


def user_with(count):
    """That many folders, spread over 10 Accounts. The project lies in the first."""
    user = User(tempfile.mkdtemp())
    user.env["PATH"] = ":".join(p for p in user.env["PATH"].split(":") if "/node/" not in p)
    user.project = user.new_project("src/client0/folder0/app")
    lines = ["accountSettings:" if count else "defaultAccount: client0"]
    for client in range(10):
        user.add_key(f"client{client}")
        folders = [f"src/client{client}/folder{n}" for n in range(client, count, 10)]
        for folder in folders:
            (user.home / folder).mkdir(parents=True, exist_ok=True)
        if folders:
            lines += [f"  client{client}:", "    folders:", *(f"      - ~/{f}" for f in folders)]
    user.configure("\n".join(lines))
    return user


users = {f"{count} folders bound": user_with(count) for count in (0, 10, 1000)}
for words in (["run", *as_claude(), "--", "true"], ["claude", "--version"], ["accounts", "which"]):
    runs = {name: ([SLOP, "-q", *words], user) for name, user in users.items()}
    interleave(f"slop {' '.join(words)}", runs)
for user in users.values():
    user.leave()
