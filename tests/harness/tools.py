"""Where tests/prepare.sh puts the package managers and version managers."""

import shutil
from pathlib import Path

MANAGERS = Path(shutil.which("claude")).parent.parent / "managers"
(NEWER_GIT,) = MANAGERS.glob("git@*")
