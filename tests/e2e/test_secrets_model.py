"""Random work on a project, from outside and inside, against a plain model of whose each file is.

For more seeds: SEEDS=100-199 as in `tests/isolate build user env SEEDS=100-199 python3 -m pytest …`
"""

import itertools
import os
import random
import signal
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import processes
from harness.secrets import TOKEN, catch_up, stored_records
from harness.user import wait_until

STEPS = 70
FIRST, LAST = map(int, os.environ.get("SEEDS", "1-3").split("-"))


@dataclass(eq=False)
class File:
    path: Path
    text: str = ""
    is_users_secret: bool = False
    is_lifted: bool = False
    lift_changed: int = -1  # the step; a launch from before it may go either way


class World:
    def __init__(self, user, seed):
        self.user, self.random = user, random.Random(seed)
        self.numbers = itertools.count()
        self.root = user.project
        user.new_project("app/sub")
        self.outside = user.home / "outside"
        self.outside.mkdir()
        self.files, self.launches, self.step, self.log = [], [], 0, []

    # What the steps are made of.

    def pick(self, items):
        items = list(items)
        if not items:
            raise LookupError
        return self.random.choice(items)

    def folders(self, top):
        """Those that hold files, and are not skipped."""
        tops = [self.root, self.root / "sub"]
        return [f for t in tops for f in sorted(t.glob("d*")) if f.is_relative_to(top)]

    def new_path(self, top, ending=None):
        if not self.folders(top) or self.random.random() < 0.3:
            (self.pick(sorted({top, self.root / "sub"})) / self.name("d")).mkdir()
        ending = ending or self.pick([".key", ".txt", ".txt"])
        return self.pick(self.folders(top)) / (self.name("f") + ending)

    def name(self, start):
        return f"{start}{next(self.numbers)}"

    def text(self):
        return self.name("text") + self.pick(["", f" {TOKEN}", f" {TOKEN}"])

    def within(self, top, skipped=True):
        files = [file for file in self.files if file.path.is_relative_to(top)]
        return [file for file in files if skipped or "node_modules" not in file.path.parts]

    def note_move(self, source, target):
        self.log.append(f"  {source} -> {target}")
        for file in self.within(source):
            file.path = target / file.path.relative_to(source)

    def movable(self, top):
        return [f for f in self.folders(top) if not any(x.is_lifted for x in self.within(f))]

    def agents_file(self, launch):
        files = self.within(launch.top)
        return self.pick(file for file in files if not file.is_users_secret)

    def inside(self, launch, script):
        self.log.append(f"  launch {self.launches.index(launch)}: {script}")
        assert launch(f"{{ {script}; }} 2>&1 && echo done") == "done\n", self.story(launch, [])

    def note_user_wrote(self, file):
        self.log.append(f"  {file.path}: {file.text}")
        file.is_users_secret |= file.path.suffix == ".key" or TOKEN in file.text

    # The steps.

    def user_creates(self):
        self.files.append(file := File(self.new_path(self.root), self.text()))
        file.path.write_text(file.text)
        self.note_user_wrote(file)

    def user_edits(self):
        file = self.pick(self.within(self.root, skipped=False))
        file.text = self.name("text") + f" {TOKEN}" if file.is_users_secret else self.text()
        if self.random.random() < 0.5:
            file.path.write_text(file.text)
        else:
            (self.outside / "draft").write_text(file.text)
            (self.outside / "draft").rename(file.path)
        self.note_user_wrote(file)

    def user_removes(self):
        file = self.pick(file for file in self.files if not file.is_lifted)
        file.path.unlink()
        self.files.remove(file)

    def user_moves(self, source, target):
        source.rename(target)
        self.note_move(source, target)

    def user_renames_or_brings_back(self):
        file = self.pick(file for file in self.files if not file.is_lifted)
        self.user_moves(file.path, self.new_path(self.root, file.path.suffix))

    def user_moves_a_folder_out(self):
        self.user_moves(self.pick(self.movable(self.root)), self.outside / self.name("d"))

    def user_moves_a_folder_back(self):
        top = self.pick([self.root, self.root / "sub"])
        self.user_moves(self.pick(sorted(self.outside.glob("d*"))), top / self.name("d"))

    def user_renames_the_project(self):
        if any(file.is_lifted for file in self.files):
            raise LookupError
        while self.launches:
            self.launches.pop().process.communicate()
        former, self.root = self.root, self.user.home / self.name("app")
        self.user_moves(former, self.root)
        self.user.project = self.root

    def user_unmasks_or_revokes(self):
        files = self.within(self.root, skipped=False)
        file = self.pick(file for file in files if file.is_users_secret)
        self.user.run("unmask", *(["--revoke"] if file.is_lifted else []), file.path)
        self.log.append(f"  {file.path}")
        file.is_lifted, file.lift_changed = not file.is_lifted, self.step

    def user_loses_the_caches(self):
        for cache in (self.user.state / "slop").rglob("scan-*"):
            cache.unlink(missing_ok=True)

    def user_runs_gc(self):
        self.user.run("gc", "--yes")

    def agent_creates(self):
        launch = self.pick(self.launches)
        self.files.append(file := File(self.new_path(launch.top), self.text()))
        self.agent_writes(launch, file)

    def agent_edits(self):
        launch = self.pick(self.launches)
        file = self.agents_file(launch)
        if "node_modules" in file.path.parts:  # nothing is known of what is written there
            raise LookupError
        if self.random.random() < 0.5:
            more = " " + self.text()
            file.text += more
            self.inside(launch, f"printf '{more}' >>{file.path}")
        else:
            file.text = self.text()
            self.agent_writes(launch, file)

    def agent_writes(self, launch, file):
        put, path = f"printf '{file.text}'", file.path
        ways = [
            f"{put} >{path}",
            f"{put} >{path}.new; mv {path}.new {path}",
            f"{put} >$TMPDIR/t; cp -p $TMPDIR/t {path}",
            f"exec 7>{path}; sleep 0.04; {put} >&7; exec 7>&-",
            f"{put} >{path}; touch -c -d 2001-01-01 {path}",
        ]
        self.inside(launch, self.pick(ways))

    def agent_opens_and_writes_nothing(self):
        launch = self.pick(self.launches)
        path = self.agents_file(launch).path
        ways = [f": >>{path}", f": <>{path}", f"! dd of={path} conv=excl </dev/null 2>&-"]
        self.inside(launch, self.pick(ways))

    def agent_renames(self):
        launch = self.pick(self.launches)
        source = self.agents_file(launch).path
        self.inside(launch, f"mv {source} {(target := self.new_path(launch.top, source.suffix))}")
        self.note_move(source, target)

    def agent_moves_a_folder(self):
        launch = self.pick(self.launches)
        source = self.pick(self.movable(launch.top))
        target = launch.top / self.pick([".", "node_modules"]) / self.name("d")
        self.inside(launch, f"mkdir -p {target.parent}; mv {source} {target}")
        self.note_move(source, target)

    def launch_starts(self):
        if len(self.launches) == 3:
            raise LookupError
        top = self.pick([self.root, self.root, self.root / "sub"])
        launch = self.user.shell(cwd=top)
        launch.top, launch.step = top, self.step
        self.launches.append(launch)
        self.log.append(f"  in {top}")
        assert not (shown := self.shown_secrets(launch)), self.story(launch, shown)

    def launch_ends_or_is_killed(self):
        launch = self.pick(self.launches)
        (guard,) = processes.named(launch.process.pid, "slop-guard")
        victim = self.pick([None, launch.process.pid, guard])
        if victim == guard:  # what it has not stored yet is lost
            mark = launch.top / f"{self.name('stored')}.key"
            self.inside(launch, f"echo >{mark}")
            wait_until(lambda: f"/{mark.name}\n" in stored_records(self.user))
        self.log.append(f"  launch {self.launches.index(launch)}, killing {victim}")
        self.launches.remove(launch)
        if victim is not None:
            os.kill(victim, signal.SIGKILL)
        launch.process.communicate()

    # The checks.

    def read(self, launch, files):
        script = "".join(f"cat {file.path} 2>&-; echo; " for file in files)
        return zip(files, launch(script + "true").splitlines(), strict=True)

    def decided(self, launch):
        return [file for file in self.within(launch.top) if file.lift_changed < launch.step]

    def shown_secrets(self, launch):
        files = [f for f in self.decided(launch) if f.is_users_secret and not f.is_lifted]
        return [file for file, text in self.read(launch, files) if text]

    def hidden_files(self, launch):
        files = [f for f in self.decided(launch) if not f.is_users_secret or f.is_lifted]
        return [file for file, text in self.read(launch, files) if text != file.text]

    def story(self, launch, files):
        records = stored_records(self.user).splitlines()
        records = [line for line in records if any(file.path.name in line for file in files)]
        lines = [*self.log, f"in launch {self.launches.index(launch)}: {files}", *records]
        return "\n".join(lines).replace(str(self.user.home), "~").replace(TOKEN, "TOKEN")

    def check(self):
        for launch in self.launches:
            catch_up(launch.top, launch)
            assert not (shown := self.shown_secrets(launch)), self.story(launch, shown)
        for launch in self.launches:
            deadline = time.monotonic() + 10  # until another launch has stored what it knows
            while hidden := self.hidden_files(launch):
                assert time.monotonic() < deadline, self.story(launch, hidden)
                time.sleep(0.01)

    def take_a_step(self):
        steps = [name for name in dir(self) if name.startswith(("user_", "agent_", "launch_"))]
        steps = [name for name in steps if name not in ("user_moves", "agent_writes")]
        steps += ["user_creates", "user_edits", "agent_creates", "agent_edits", "launch_starts"] * 2
        while True:
            self.step += 1
            self.log.append(name := self.pick(steps))
            try:
                return getattr(self, name)()
            except LookupError:
                self.log.pop()


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_users_secrets_are_never_readable_and_other_files_always_are(user, seed):
    world = World(user, seed)
    for _ in range(STEPS):
        world.take_a_step()
        world.check()
