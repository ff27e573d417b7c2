"""Looking through folders that slop may be changing. Path.rglob raises if one goes meanwhile."""

import os
from pathlib import Path


def below(root, pattern="*"):
    """The paths under root whose end matches the pattern. Links are listed, not followed."""
    walk = os.walk(root)
    paths = (Path(top, name) for top, folders, files in walk for name in folders + files)
    return {path for path in paths if path.match(pattern)}
