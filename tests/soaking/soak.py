"""The soak's course, and its audit of what is left afterwards."""

import multiprocessing
import os
import random
import tempfile
from collections import Counter
from contextlib import suppress
from functools import partial
from itertools import pairwise
from pathlib import Path

from harness import network, processes
from harness.files import below
from harness.user import wait_until
from soaking import launch, roles

AT_ONCE = 32
SETTLE_SECONDS = 30


class Soak:
    """Collects `flaws`. Whoever makes one runs a name server."""

    def __init__(self, user, certificate, seed):
        self.user, self.chance = user, random.Random(seed)
        self.flaws, self.results = [], []
        # Processes, each in a session: the scheduler would starve threads, and their blows be late.
        self.pool = multiprocessing.get_context("fork").Pool(AT_ONCE, os.setsid)
        self.strangers = launch.listed_pids()
        self.mounts = Path("/proc/self/mountinfo").read_text()

        self.runtime = Path(tempfile.mkdtemp(dir="/dev/shm"))
        (user.home / "tmp").mkdir()
        user.env |= {"XDG_RUNTIME_DIR": str(self.runtime), "TMPDIR": str(user.home / "tmp")}
        self.servers = roles.furnish(user, certificate)
        self.run_each_role()
        self.files = self.list_files()

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.pool.terminate()
        self.pool.join()
        for server in self.servers:
            network.stop(server)

    def list_files(self):
        """But for the guards' journals: there are as many as launches have run at once. And
        but for the list of copied paths, which the first launch on a terminal makes."""
        files = below(self.user.home) | below(self.runtime)
        return {x for x in files if not x.match("guard/*/launch-*") and not x.match("slop/copied")}

    def expect(self, what, find_leaks):
        """Waits for a set of leaks to be empty."""
        with suppress(AssertionError):
            wait_until(lambda: not find_leaks(), SETTLE_SECONDS)
        if leaks := find_leaks():
            self.flaws.append(f"{what}: {sorted(map(str, leaks))}")
        return leaks

    def stray_processes(self):
        """Zombies too."""
        strays = launch.listed_pids() - self.strangers - set(launch.brokers()[:1])
        return {(pid, processes.name(pid)) for pid in strays}

    def run(self, plans):
        results = self.pool.map(partial(launch.run, self.user.project, self.user.env), plans, 1)
        for result in results:
            if flaw := result.flaw():
                said = f"status {result.status}, {result.output!r}, {result.errors!r}"
                self.flaws.append(f"{result.plan}: {flaw} ({said})")
        self.strangers |= {
            pid for pid, _ in self.expect("processes are left", self.stray_processes)
        }
        return results

    def run_each_role(self):
        self.run([launch.Plan(role) for role in roles.ROLES])

    def storm(self, count, spare_broker):
        self.results += self.run(
            [launch.draw_plan(self.chance, spare_broker) for _ in range(count)]
        )

    def measure_broker(self):
        """Its pid, its own memory in kB, and how many descriptors it has, if root asks."""
        if (broker := self.user.broker())["leases"] != 0:
            self.flaws.append(f"{broker['leases']} Leases outlast their launches")
        pid = broker["pid"]
        memory = int(processes.status(pid, "RssAnon").split()[0])
        return pid, memory, self.count_descriptors(pid) if os.getuid() == 0 else None

    @staticmethod
    def count_descriptors(pid):
        """The least of many looks, since it may still have its last client or probe."""
        return min(len(os.listdir(f"/proc/{pid}/fd")) for _ in range(200))

    def calm(self, count, stretches):
        """Launches while one broker lives. Returns its memory and descriptors, by stretch."""
        self.run_each_role()
        figures = [self.measure_broker()]
        for _ in range(stretches):
            self.storm(count // stretches, spare_broker=True)
            figures.append(self.measure_broker())

        pids, memory, descriptors = zip(*figures, strict=True)
        if len(set(pids)) > 1:
            self.flaws.append(f"the broker died by itself: {pids}")
        if len(set(descriptors)) > 1:
            self.flaws.append(f"the broker's descriptors are not flat: {descriptors}")
        return memory, descriptors

    def audit_logins(self):
        """From the vault alone. Returns how many refreshes there were."""
        refreshes = 0
        for role in roles.LOGINS:
            ledger = roles.ledger_of(self.user, role)
            ledger.append(roles.login_of(self.user, role) + 1)
            if lost := [before for before, after in pairwise(ledger) if after <= before]:
                self.flaws.append(f"{role.account} lost its {role.agent} logins {lost}")
            refreshes += len(ledger) - 1
        return refreshes

    def audit(self):
        """Returns how many refreshes there were."""
        self.run_each_role()  # a killed guard's draft stays until the next one writes
        self.expect("files have come or gone", lambda: self.list_files() ^ self.files)
        if changes := self.user.git("status", "--porcelain"):
            self.flaws.append(f"the project has changed: {changes}")
        if Path("/proc/self/mountinfo").read_text() != self.mounts:
            self.flaws.append("the mounts have changed")
        if said := (self.user.state / "slop/broker.log").read_text():
            self.flaws.append(f"the broker complained: {said}")

        self.user.run("broker", "stop")
        self.expect("the broker left files", lambda: set(self.runtime.glob("slop/*")))
        self.expect("a broker is left", launch.brokers)
        return self.audit_logins()

    def blows(self):
        return Counter(result.plan.victim for result in self.results if result.struck)
