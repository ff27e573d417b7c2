"""The memory (PSS) of slop's own processes, for each launch on a terminal."""

import tempfile

from harness import processes
from harness.terminal import Pty
from harness.user import User, as_claude


def start(user):
    pty = Pty(user, "-q", "run", *as_claude("key"), "sh", "-c", "echo ready; read -r line")
    pty.expect(b"ready")
    return pty.process.pid


def megabytes(pids, field="Pss"):
    return sum(processes.pss_kilobytes(pid, field) for pid in pids) / 1000


def main():
    user = User(tempfile.mkdtemp())
    user.add_key("key")
    launches = []

    print("Memory (PSS) of launcher, bubblewrap, init, Gate, guard and terminal relay:")
    for count in (1, 10):
        launches += [start(user) for _ in range(count - len(launches))]
        own = [p for pid in launches for p in processes.family(pid) if processes.name(p) != "sh"]
        each, broker = megabytes(own) / count, megabytes([user.broker()["pid"]])
        files = megabytes(own, "Pss_File") / count
        print(
            f"  {count:2} running: {each:.2f} MB each, {files:.2f} MB of it programs and libraries"
        )
        print(f"              {broker:.2f} MB for the one broker")
    user.leave()


main()
