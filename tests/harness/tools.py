"""Where tests/isolate shows what tests/prepare.sh has installed."""

from pathlib import Path

TOOLS = Path(__file__).parents[2] / "tools"
MANAGERS = TOOLS / "managers"
NEWER_GIT = next(MANAGERS.glob("git@*"), None)
