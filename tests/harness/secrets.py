"""Made-up secrets, and waiting for the guard."""

import itertools

from harness.user import wait_until

TOKEN = "ghp" + "_" + "aB3" * 12  # in pieces, so that this file holds none

_numbers = itertools.count()


def catch_up(folder, *shells):
    """Returns once the guards of these launches have dealt with every change so far."""
    mark = folder / f"mark{next(_numbers)}.key"
    draft = mark.with_suffix(".draft")
    draft.write_text("mark")
    draft.rename(mark)
    for shell in shells:
        wait_until(lambda shell=shell: shell(f"cat {mark} 2>&-") == "")
    mark.unlink()


def stored_records(user):
    """The text of all files of records."""
    return "".join(path.read_text() for path in (user.state / "slop").rglob("masks"))
