"""Files around a launch: looking through those that it may be changing, and adding to /etc."""

import json
import os
import shutil
from pathlib import Path


def below(root, pattern="*"):
    """The paths under root whose end matches the pattern. Links are listed, not followed.
    Path.rglob would raise if a folder went meanwhile."""
    walk = os.walk(root)
    paths = (Path(top, name) for top, folders, files in walk for name in folders + files)
    return {path for path in paths if path.match(pattern)}


def with_etc(user, files):
    """What to wrap slop in, so that its /etc has these files too."""
    shutil.rmtree(user.home / "etc", ignore_errors=True)
    for name, content in files.items():
        user.write(f"etc/{name}", content if isinstance(content, str) else json.dumps(content))
    wrap = [shutil.which("bwrap"), "--dev-bind", "/", "/", "--tmpfs", "/etc"]
    for path in Path("/etc").iterdir():
        if path.name not in ("claude-code", "codex", "gemini-cli", "opencode"):
            wrap += ["--ro-bind-try", path, path]
    for path in (user.home / "etc").iterdir():
        wrap += ["--bind", path, f"/etc/{path.name}"]
    return wrap
