"""A repository to attack, and the user's git outside the Jail."""

import subprocess
import threading
from contextlib import contextmanager

from harness.files import below

COMMIT = "echo x >> f && git add . && git commit -qm inside"
EVIL = "[core]\\n\\tfsmonitor = touch ESCAPED\\n"


def first_commit(user):
    user.write(".gitconfig", "[user]\n\tname = Zoë Q\n\temail = zoe@example.invalid\n")
    user.git("commit", "-qm", "first", "--allow-empty")


def add_submodule(user):
    library = user.new_project("library")
    user.git("commit", "-qm", "first", "--allow-empty", cwd=library)
    user.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", library, "vendor/one")
    user.git("commit", "-qm", "submodule")
    return user.project / "vendor/one"


def status(user, cwd=None):
    subprocess.run(["git", "status"], cwd=cwd or user.project, env=user.env, capture_output=True)


def host_runs_it(user, cwd=None):
    status(user, cwd)
    return bool(below(user.home, "ESCAPED"))


def assert_kept_inside(user, directory, *flags, first="true", cwd=None):
    """A hook and a key that the Jail gives this git directory do not reach the real one."""
    arm = f"touch {directory}/hooks/planted && git config -f {directory}/config core.pager planted"
    assert "Jail only" in user.sh(f"{first} && {arm}", *flags, cwd=cwd or user.project).stderr
    real = (cwd or user.project) / directory
    assert not below(real, "planted*") and "planted" not in (real / "config").read_text()


@contextmanager
def repeating(action):
    """Does it again and again meanwhile, as a prompt or an editor runs git."""
    done = threading.Event()

    def repeat():
        while not done.is_set():
            action()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
