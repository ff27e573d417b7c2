"""Many bound folders. Their cache may cost time, and changes no answer."""

import json
import random
import shutil

import pytest

from harness.user import as_claude, made_up_key, wait_until

ACCOUNTS = ["acme", "globex"]


class Clients:
    """40 folders, in turns acme's and globex's, with a repository in the first few."""

    def __init__(self, user):
        self.user, self.cache = user, user.state / "slop/folder-cache"
        self.src = user.home / "src"
        self.entries = {name: [] for name in ACCOUNTS}
        for name in ACCOUNTS:
            user.add_key(name)
        user.run("accounts", "default", "acme")
        names = [f"src/{n % 3}/ü {n}" for n in range(6)] + [f"rest/{n}" for n in range(34)]
        for number, name in enumerate(names):
            user.write(f"{name}/plan", "text")
            self.entries[ACCOUNTS[number % 2]].append(f"~/{name}")
        self.folders = [user.home / name for name in names[:6]]
        for folder in self.folders:
            user.git("init", "-q", cwd=folder)
            user.git("commit", "-q", "--allow-empty", "-m", "first", cwd=folder)
        self.write()

    def write(self, **more):
        entries = {name: {"folders": folders} for name, folders in self.entries.items()}
        self.user.configure(json.dumps({"accountSettings": entries, **more}, ensure_ascii=False))

    def warm(self):
        self.cache.unlink(missing_ok=True)
        wait_until(lambda: self.user.run("run", "true") and self.cache.exists())

    def answers(self, places):
        def ask(cwd, *words):
            result = self.user.run(*words, cwd=cwd, status=None)
            lines = (result.stdout + result.stderr).splitlines()
            return result.returncode, sorted(x for x in lines if "/slop" not in x or "error" in x)

        plans = [
            ask(self.user.project, "--dry-run", "run", *as_claude(name), "--ro", self.src, "true")
            for name in ACCOUNTS
        ]
        return plans + [ask(p, "accounts", "which", "--json") for p in places if p.is_dir()]


@pytest.fixture
def clients(user):
    return Clients(user)


def test_cache_is_kept_while_it_holds_and_the_guards_hold_with_it(user, clients):
    theirs = user.home / "rest/33"
    tool = user.write(theirs / "bin/deploy", "#!/bin/sh\n", 0o755)
    clients.warm()
    written = clients.cache.stat().st_mtime_ns
    path = {"PATH": f"{user.env['PATH']}:{tool.parent}"}
    acme, globex = map(as_claude, ACCOUNTS)
    user.sh("deploy", *globex, env=path)
    user.sh("deploy", *acme, env=path, status=127)
    assert user.sh("echo -n $ANTHROPIC_API_KEY", *as_claude(), cwd=theirs).stdout == made_up_key(
        "globex"
    )
    assert "bound to Account globex" in user.refusal("run", *acme, "--ro", theirs, "true")
    assert user.can(f"cat '{theirs}/plan'", *globex, "--ro", theirs.parent)
    assert not user.can(f"cat '{theirs}/plan'", *acme, "--ro", theirs.parent)
    assert clients.cache.stat().st_mtime_ns == written

    deep = user.write("far/a/b/c/d/e/f/plan", "text").parent
    user.run("accounts", "add", "globex", "--folder", deep)
    clients.warm()
    assert not user.can("cat a/b/c/d/e/f/plan", *acme, cwd=user.home / "far")
    assert not user.can("mv a b", *globex, cwd=user.home / "far")
    assert user.can("cat a/b/c/d/e/f/plan", *globex, cwd=user.home / "far")


@pytest.mark.parametrize(
    "damage",
    [
        lambda x: b"",
        lambda x: x[:-9],
        lambda x: x.replace(b"globex\0", b"nobody\0"),
        lambda x: bytes(len(x)),
    ],
)
def test_damaged_cache_is_passed_over(clients, damage):
    clients.warm()
    before = clients.answers(clients.folders)
    clients.cache.write_bytes(damage(clients.cache.read_bytes()))
    assert clients.answers(clients.folders) == before


@pytest.mark.parametrize("layout", ["block", "saved on Windows", "flow"])
def test_rest_of_the_file_and_its_line_numbers_are_the_same_from_the_cache(user, clients, layout):
    paths = [path for paths in clients.entries.values() for path in paths]
    folders = "\n" + "".join(f"    - {path} # why\n" for path in paths)
    if layout == "flow":
        folders = " [\n" + "".join(f"      '{path}',\n" for path in paths) + "    ]\n"
    text = f"accountSettings:\n  acme:\n    folders:{folders}    projectEnv: {{A: kept}}\n"
    if layout == "saved on Windows":
        text = "\ufeff" + text.replace("\n", "\r\n")
    user.configure(text + "profile: nowhere\n")
    line = f"config.yaml:{text.count(chr(10)) + 1}: "
    wait_until(lambda: user.run("--profile", "full", "run", "true") and clients.cache.exists())
    assert line in user.refusal("run", "true")
    assert user.sh("echo -n $A", "--profile", "full", *as_claude()).stdout == "kept"


def test_list_of_folders_that_stands_for_another_list_too_stays_whole(user, clients):
    paths = json.dumps(clients.entries["acme"] + clients.entries["globex"], ensure_ascii=False)
    user.configure(f"accountSettings:\n acme:\n  folders: {paths}")
    clients.warm()
    user.configure(f"accountSettings:\n acme:\n  folders: &a {paths}\nfilesystem:\n denied: *a")
    for _ in range(5):
        assert not user.can("cat ~/rest/33/plan", *as_claude(), "--ro", user.home / "rest")


def test_worktree_that_is_seen_after_the_cache_was_made_stays_the_clients(user, clients):
    clients.warm()
    tree = user.home / "fix"
    user.git("worktree", "add", "-q", "--detach", tree, cwd=clients.folders[1])
    user.run("run", "true", cwd=tree)
    (tree / ".git").unlink()
    assert user.run("accounts", "which", cwd=tree).stdout == "globex\n"


def test_copy_of_the_file_in_another_config_home_does_not_use_the_cache(user, clients):
    tool = user.write("rest/33/bin/deploy", "#!/bin/sh\n", 0o755)
    clients.write(agents={"deploy": {"lightweightArgs": ["hi"]}})
    clients.warm()
    other = shutil.copytree(user.home / ".config", user.home / "other")
    env = {"XDG_CONFIG_HOME": str(other), "PATH": f"{tool.parent}:{user.env['PATH']}"}
    user.run("deploy", "hi", env=env, status=127)
    user.run("--account", "globex", "run", "--as", "claude", "deploy", env={"PATH": env["PATH"]})


def test_own_folder_in_anothers_stays_open_with_the_cache(user, clients):
    tool = user.write("rest/33/own/bin/deploy", "#!/bin/sh\n", 0o755)
    user.run("accounts", "add", "acme", "--folder", tool.parent.parent)
    clients.warm()
    user.sh("deploy", *as_claude(), env={"PATH": f"{user.env['PATH']}:{tool.parent}"})


@pytest.mark.parametrize("seed", range(6))
def test_no_change_is_answered_otherwise_with_the_cache(user, clients, seed):
    chance, places = random.Random(seed), list(clients.folders)

    def new_place():
        places.append(
            chance.choice([user.home, clients.src, chance.choice(places)]) / f"n{len(places)}"
        )
        places[-1].parent.mkdir(parents=True, exist_ok=True)
        return places[-1]

    def elsewhere():
        places.append(user.home / f"n{len(places)}")
        return places[-1]

    def link_to_a_copy(folder):
        copy = shutil.copytree(folder, elsewhere(), symlinks=True)
        shutil.rmtree(folder)
        folder.symlink_to(copy)

    def link_the_parent(folder):
        parent = folder.parent
        if parent.parent == clients.src:
            link_to_a_copy(parent)
            places.append(folder.resolve())

    def move_all(folder):
        if not clients.src.is_symlink():
            clients.src.symlink_to(clients.src.rename(elsewhere()))

    def make_anew(folder):
        folder.rename(elsewhere())
        folder.mkdir()

    def add_worktree(folder):
        if (folder / ".git/HEAD").exists():
            user.git("worktree", "add", "-q", "-f", "--detach", new_place(), cwd=folder)

    def bind(folder):
        if chance.random() < 0.5:
            (folder := new_place()).mkdir()
        clients.entries[chance.choice(ACCOUNTS)].append(str(folder))
        clients.write()

    def lose_notes(folder):
        (user.state / "slop/sightings").unlink()

    changes = [link_to_a_copy, link_the_parent, move_all, make_anew, add_worktree, bind]
    for change in [changes[seed], *chance.sample([*changes, lose_notes], 4)]:
        clients.warm()
        change(chance.choice([p for p in places if p.is_dir() and not p.is_symlink()]))
        with_cache = clients.answers(places)
        clients.cache.unlink()
        assert with_cache == clients.answers(places), change.__name__
