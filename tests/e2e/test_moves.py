"""What slop keeps for a project follows it when its folder is moved."""

import random
import shutil
import time

import pytest

from harness.user import as_claude

SESSION = '"$CLAUDE_CONFIG_DIR/session"'


def talk(user, folder, text):
    user.sh(f"echo -n {text} > {SESSION}", *as_claude(), cwd=folder)


def session(user, folder):
    return user.sh(f"cat {SESSION} || true", *as_claude(), cwd=folder).stdout


def move(user, folder, name):
    (user.home / name).parent.mkdir(exist_ok=True)
    return folder.rename(user.home / name)


@pytest.mark.parametrize("name", ["renamed", "elsewhere/app", "other place/é"])
@pytest.mark.parametrize("config", [None, "projectName: app"])
def test_state_follows_a_move_and_gc_spares_it_before_and_after(user, name, config):
    if config:
        user.trust(config)
    talk(user, user.project, "said")
    state = user.path("state")
    moved = move(user, user.project, name)

    assert "--gone" in user.run("gc", "--yes", cwd=moved).stderr
    assert user.path("state", cwd=moved) == state
    assert session(user, moved) == "said"
    assert user.json("gc", "--gone", "--yes", cwd=moved) == []
    assert session(user, moved) == "said" and session(user, user.new_project("app")) == ""


def test_state_follows_when_a_link_is_left_at_the_old_path(user):
    talk(user, user.project, "said")
    user.project.symlink_to(move(user, user.project, "moved"))
    assert session(user, user.project) == "said"


def test_copy_gets_no_state_even_once_the_original_is_gone(user):
    talk(user, user.project, "said")
    copy = shutil.copytree(user.project, user.home / "copies/app")
    shutil.rmtree(user.project)
    assert session(user, copy) == ""


def test_project_that_moves_to_anothers_path_gets_its_own_state_and_trust(user):
    other = user.new_project("other")
    user.write(other / "slop.yaml", "agent: codex")
    user.run("trust", cwd=other)
    talk(user, other, "theirs")
    user.trust("agent: claude")
    talk(user, user.project, "ours")
    shutil.rmtree(other)

    move(user, user.project, "other")
    assert session(user, other) == session(user, other) == "ours"
    assert (user.state / "claude/projects/other/@shared/session").read_text() == "theirs"


def test_first_launches_after_a_move_all_find_the_state(user):
    user.trust("agent: claude")
    talk(user, user.project, "said")
    moved = move(user, user.project, "moved")
    launch = ["-q", "run", *as_claude(), "sh", "-c", f"cat {SESSION}"]
    racers = [user.start(*launch, cwd=moved) for _ in range(6)]
    assert [racer.communicate() for racer in racers] == [("said", "")] * 6


def test_trust_and_the_projects_hosts_follow_and_leave_the_old_path(user):
    user.trust("projectEnv: {MARK: set}")
    user.run("hosts", "add", "--project", "one.test")
    moved = move(user, user.project, "elsewhere/moved")
    assert user.sh("echo -n $MARK", cwd=moved).stdout == "set"
    assert "one.test" in user.run("hosts", "list", cwd=moved).stdout

    user.new_project("app")
    assert "one.test" not in user.run("hosts", "list").stdout
    user.write(user.project / "slop.yaml", "projectEnv: {MARK: set}")
    assert "is not trusted" in user.refusal("run", "true")


def test_file_whose_mount_now_leads_elsewhere_needs_trust_again(user):
    for name in ("library/a", "elsewhere/library/a"):
        user.write(name, "")
    user.trust("filesystem: {mounts: [{path: ../library, mode: rw}]}")
    renamed = move(user, user.project, "renamed")
    user.sh("true", cwd=renamed)
    moved = move(user, renamed, "elsewhere/app")
    user.run("--no-project-config", "run", "true", cwd=moved)
    assert "slop trust" in user.refusal("run", "true", cwd=moved)
    user.run("trust", cwd=moved)
    user.sh("true", cwd=moved)


def test_program_that_a_jail_planted_is_not_run_outside_after_a_move(user):
    user.sh(f"mkdir bin; printf '#!/bin/sh\\ntouch {user.home}/ran\\n' > bin/bwrap; chmod +x bin/*")
    moved = move(user, user.project, "moved")
    path = {"PATH": f"{moved}/bin:{user.env['PATH']}"}
    user.run("run", "true", cwd=user.new_project("other"), env=path, status=None)
    assert not (user.home / "ran").exists()


def test_secret_stays_masked_through_a_move_and_a_gc(user):
    user.write(user.project / ".env", "made-up")
    user.sh("true")
    (user.project / ".env").rename(user.project / "notes")
    moved = move(user, user.project, "elsewhere/moved")
    assert [row["kind"] for row in user.json("gc", "--yes", cwd=moved)] == ["masks"]
    assert not user.can("grep made-up notes", cwd=moved)


def test_launch_that_is_killed_as_it_follows_a_move_loses_nothing(user):
    user.trust("projectEnv: {MARK: set}")
    user.run("hosts", "add", "--project", "one.test")
    talk(user, user.project, "said")
    folder, chance = user.project, random.Random(3)
    for number in range(20):
        folder = move(user, folder, f"place{number}")
        launch = user.start("-q", "run", *as_claude(), "true", cwd=folder)
        time.sleep(chance.uniform(0, 0.015))
        launch.kill()
        launch.communicate()
        assert user.sh(f"cat {SESSION}; echo $MARK", *as_claude(), cwd=folder).stdout == "saidset\n"
    assert "one.test" in user.run("hosts", "list", cwd=folder).stdout
