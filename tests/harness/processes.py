"""Looking at processes. The tests have a process namespace of their own, so all are theirs.

A listed process can end before it is looked at. Only status(), foreground_group() and
pss_kilobytes() need it alive.
"""

from pathlib import Path


def read(pid, part):
    """One of its files in /proc; empty if it has gone."""
    try:
        return Path(f"/proc/{pid}/{part}").read_bytes()
    except (FileNotFoundError, ProcessLookupError):
        return b""


def _status(pid):
    lines = read(pid, "status").decode(errors="replace").splitlines()
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


def name(pid):
    return _status(pid).get("Name", "")


def status(pid, field):
    return _status(pid)[field]


def is_alive(pid):
    return not _status(pid).get("State", "X").startswith(("Z", "X"))


def foreground_group(pid):
    """Of its terminal."""
    return int(read(pid, "stat").rpartition(b")")[2].split()[5])


def all_pids():
    return [int(p.name) for p in Path("/proc").iterdir() if p.name.isdigit() and is_alive(p.name)]


def family(pid):
    """The process and its descendants, parents first."""
    parents = {p: int(_status(p).get("PPid", 0)) for p in all_pids()}
    members = [pid]
    for member in members:
        members += [child for child, parent in parents.items() if parent == member]
    return members


def named(pid, wanted):
    return [member for member in family(pid) if name(member) == wanted]


def holding(text, part):
    """Those with the text in that file of theirs in /proc."""
    return [pid for pid in all_pids() if text.encode() in read(pid, part)]


def pss_kilobytes(pid, field="Pss"):
    for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines():
        if line.startswith(f"{field}:"):
            return int(line.split()[1])
    raise AssertionError(f"no figure for {pid}")


def is_helper(pid):
    return name(pid).startswith(("slop-", "init"))


def is_confined(pid, beyond="self"):
    """Whether it has a system call filter beyond those of another process; not if it has gone."""
    return int(_status(pid).get("Seccomp_filters", 0)) > int(status(beyond, "Seccomp_filters"))
