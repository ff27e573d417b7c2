"""Looking at processes. The tests have a process namespace of their own, so all are theirs."""

from pathlib import Path


def _status(pid):
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except OSError:
        return None
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


def name(pid):
    return (_status(pid) or {}).get("Name")


def status(pid, field):
    return _status(pid)[field]


def is_alive(pid):
    found = _status(pid)
    return found is not None and not found["State"].startswith("Z")


def all_pids():
    return [int(p.name) for p in Path("/proc").iterdir() if p.name.isdigit() and is_alive(p.name)]


def family(pid):
    """The process and its descendants, parents first."""
    parents = {p: int((_status(p) or {"PPid": 0})["PPid"]) for p in all_pids()}
    members = [pid]
    for member in members:
        members += [child for child, parent in parents.items() if parent == member]
    return members


def named(pid, wanted):
    return [member for member in family(pid) if name(member) == wanted]


def pss_kilobytes(pid, field="Pss"):
    for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines():
        if line.startswith(f"{field}:"):
            return int(line.split()[1])
    raise AssertionError(f"no figure for {pid}")


def is_helper(pid):
    return (name(pid) or "").startswith(("slop-", "init"))


def is_confined(pid, beyond="self"):
    """Whether it has a system call filter beyond those of another process."""
    return int(status(pid, "Seccomp_filters")) > int(status(beyond, "Seccomp_filters"))
