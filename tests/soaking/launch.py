"""One launch of the soak: its plan, the blow that it may get, and what was wrong with it."""

import os
import select
import signal
import subprocess
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from harness import processes
from harness.user import PATIENCE, SLOP
from soaking.roles import DONE, ROLES, SECRET, Role

BROKER = "slop-broker"
ANY = "any"  # whatever is below the launcher at that instant, however short its life
NEW_BROKER = "new broker"  # the broker, and then its successor as that starts
VICTIMS = ["slop", "slop", "bwrap", "init", "slop-gate", "slop-guard", "sh", ANY, ANY]
SLOW_MOCK = "warning: Endpoint big"  # on a busy machine, a probe may not wait long enough
CRASHES = {signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGILL, signal.SIGSYS}


@dataclass(frozen=True)
class Plan:
    role: Role
    on_terminal: bool = False
    victim: str | None = None
    signal: int = signal.SIGKILL
    delay: float = 0  # from when the victim appears
    choice: int = 0  # among several of that name

    def __str__(self):
        blow = f", {self.signal.name} to {self.victim} after {self.delay:.4f} s"
        place = " on a terminal" if self.on_terminal else ""
        return f"{self.role.account} as {self.role.agent}{place}{blow if self.victim else ''}"


def draw_plan(chance, spare_broker):
    (role,) = chance.choices(ROLES, [role.weight for role in ROLES])
    on_terminal = chance.random() < 0.15
    own = [name for name in (role.relay, on_terminal and "slop-terminal") if name]
    luck = chance.random()
    if luck < 0.1 and not spare_broker:
        victim = chance.choice([BROKER, NEW_BROKER])
    elif luck < 0.5:
        victim = chance.choice(VICTIMS + own * 4)
    else:
        return Plan(role, on_terminal)

    # As many blows fall within a process's first milliseconds as in the rest of its life.
    delay = chance.choice([0, 10 ** chance.uniform(-3.5, -1.5), chance.uniform(0, 0.6)])
    number = chance.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM])
    return Plan(role, on_terminal, victim, number, delay, chance.randrange(1000))


def listed_pids():
    return {int(name) for name in os.listdir("/proc") if name.isdigit()}


class Family:
    """A launcher and what it starts. Each process is looked at once, so that looking is quick."""

    def __init__(self, process, strangers):
        self.process, self.members, self.seen = process, [process.pid], strangers

    def named(self, victim):
        now = listed_pids()
        for pid in sorted(now - self.seen):
            with suppress(KeyError):  # it has gone
                parent = int(processes.status(pid, "PPid"))
                if parent in self.members and processes.name(parent) != BROKER:
                    self.members.append(pid)
        self.seen = now

        if victim == "slop":
            return [self.process.pid]
        return [p for p in self.members[1:] if p in now and victim in (ANY, processes.name(p))]


def is_broker(pid):
    """Its children have its name too, until they run their programs; they lead no session."""
    with suppress(ProcessLookupError):
        return processes.name(pid) == BROKER and os.getsid(pid) == pid and processes.is_alive(pid)
    return False


def brokers():
    return sorted(filter(is_broker, listed_pids()))


def strike(find, plan, process):
    """Signals one of find() once there is any. Returns its pid, or None if it was too late."""
    while not find():
        if process.poll() is not None:
            return None
        time.sleep(0.001)
    time.sleep(plan.delay)
    if process.poll() is None and (found := find()):
        with suppress(ProcessLookupError):
            os.kill(pid := found[plan.choice % len(found)], plan.signal)
            return pid
    return None


def strike_broker(plan, process):
    first = strike(brokers, plan, process)
    if first and plan.victim == NEW_BROKER:
        at_once = Plan(plan.role, signal=plan.signal)
        strike(lambda: [pid for pid in brokers() if pid != first], at_once, process)
    return first


@dataclass
class Result:
    plan: Plan
    struck: bool
    status: int | None  # None if it hung, or left its output open
    output: str
    errors: str
    seconds: float

    def flaw(self):
        was_hit = self.struck and self.plan.victim not in (BROKER, NEW_BROKER)
        is_whole = DONE in self.output and self.plan.role.shows in self.output
        complaints = [line for line in self.errors.splitlines() if not line.startswith(SLOW_MOCK)]
        if self.status is None:
            return "it hung, or a process of its own outlived it"
        if SECRET in self.output:
            return "it read the masked file"
        if -self.status in CRASHES or "Sanitizer" in self.errors or "runtime error" in self.errors:
            return "it crashed"
        if not was_hit and (self.status != 0 or complaints or not is_whole):
            return "it failed or complained, and was not hit"
        if self.status == 125 and "error: " not in self.errors:
            return "it was refused without a reason"
        return None


def read_until_closed(fds, deadline):
    """What each gives, and whether all were closed by the deadline."""
    texts, waiting = dict.fromkeys(fds, b""), select.poll()
    for fd in (left := set(fds)):
        waiting.register(fd, select.POLLIN)
    while left and (events := waiting.poll(max(0, deadline - time.monotonic()) * 1000)):
        for fd, event in events:
            more = os.read(fd, 65536) if event & select.POLLIN else b""
            texts[fd] += more
            if not more:
                waiting.unregister(fd)
                left.remove(fd)
    return [texts[fd].decode(errors="replace") for fd in fds], not left


def run(project, env, plan):
    with ExitStack() as stack:
        output, theirs = os.openpty() if plan.on_terminal else os.pipe()
        stack.callback(os.close, output)
        strangers, began = listed_pids(), time.monotonic()
        process = subprocess.Popen(
            ["setsid", *["--ctty"] * plan.on_terminal, SLOP, *plan.role.arguments()],
            cwd=project,
            env=env,
            stdin=theirs if plan.on_terminal else subprocess.DEVNULL,
            stdout=theirs,
            stderr=subprocess.PIPE,
        )
        stack.enter_context(process)
        os.close(theirs)
        watchdog = threading.Timer(PATIENCE, process.kill)
        watchdog.start()
        stack.callback(watchdog.cancel)

        struck = None
        if plan.victim in (BROKER, NEW_BROKER):
            struck = strike_broker(plan, process)
        elif plan.victim:
            family = Family(process, strangers)
            struck = strike(lambda: family.named(plan.victim), plan, process)

        texts, closed = read_until_closed([output, process.stderr.fileno()], began + PATIENCE)
        process.wait()
        seconds = time.monotonic() - began
        status = process.returncode if closed and seconds < PATIENCE else None
        return Result(plan, bool(struck), status, *texts, seconds)
