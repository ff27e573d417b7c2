"""What the tests of bound folders share, beside the fixture `shop`."""

import json

from harness.user import as_claude

ACME, GLOBEX = as_claude("acme"), as_claude("globex")
WHO = "git log -1 --format='%an <%ae>, %cn <%ce>'"
KIM = "Kim Doe <kim@globex.example>, Kim Doe <kim@globex.example>\n"
IDENTITY = {"git": {"name": "Kim Doe", "email": "kim@globex.example"}}
COMMIT = f"git commit -q --allow-empty -m x && {WHO}"


def bind(user, top="", **entries):
    """A list stands for an entry with those folders."""
    entries = {n: {"folders": e} if isinstance(e, list) else e for n, e in entries.items()}
    return user.configure(f"{top}\naccountSettings: {json.dumps(entries)}")


def which(user, cwd, *flags, **options):
    return user.run("accounts", "which", *flags, cwd=cwd, **options).stdout.strip()


def key_in(user, cwd, *flags):
    return user.sh('echo -n "$ANTHROPIC_API_KEY"', *as_claude(), *flags, cwd=cwd).stdout


def refused(user, cwd, *flags, **options):
    return user.refusal("run", *flags, "--", "true", cwd=cwd, **options)


def worktree(user, repository, name):
    user.git("worktree", "add", "-q", "--detach", user.home / name, cwd=repository)
    return user.home / name
