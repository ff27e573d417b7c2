"""What the guard remembers: its records, its cache, and each project's store."""

import os
import shutil
import time

import pytest

from harness.secrets import TOKEN, catch_up, stored_records
from harness.user import finish, wait_until

SETTLED = 0.15  # seconds, after which the cache takes a file


def put(user, name, text=TOKEN):
    return user.write(user.project / name, text)


def shown(user, *flags, where=".", **options):
    return user.sh(f"grep -rlsF {TOKEN} {where}; true", *flags, **options).stdout.split()


def stores(user):
    return sorted(path.parent for path in (user.state / "slop/guard").glob("*/project"))


def old_line(state, path, reason="its%20name"):
    """As release 0.1.0 wrote it."""
    born = os.popen(f"stat -c %.9W {path}").read().strip().replace(".", "")
    status = path.stat()
    return f"{state} {status.st_ino} {born} {status.st_mtime_ns} {status.st_size} {reason} {path}\n"


def write_old_records(user, lines):
    return user.write(user.state / "slop/masks", "slop-masks 1\n" + "".join(lines))


def many_old_lines(count=12000):
    return [f"m {n + 10**9} {n + 1} 1 1 its%20name /gone/p{n}/.env\n" for n in range(count)]


def test_revoked_lift_masks_again_whatever_the_cache_holds(user):
    put(user, "settings.ini")
    time.sleep(1.2)
    assert shown(user) == []
    user.run("unmask", "settings.ini")
    assert shown(user) == shown(user) == ["./settings.ini"]
    user.run("unmask", "--revoke", "settings.ini")
    assert shown(user) == []


def test_damaged_records_refuse_and_their_removal_costs_no_mask(user):
    put(user, "settings.ini")
    time.sleep(1.2)
    assert shown(user) == []
    (masks,) = (user.state / "slop").rglob("masks")
    for damage in ("m 12", "\0\0\0\n", "m 1 2 x 4 5 6 why /a\n"):
        masks.write_text(masks.read_text() + damage)
        assert f"{masks}:" in user.refusal("run", "true")
        masks.unlink()
        assert shown(user) == []


def test_damaged_cache_costs_no_mask(user):
    put(user, "settings.ini")
    put(user, "plain", "nothing")
    time.sleep(SETTLED)
    for junk in (b"", b"odd", b"\xff" * 4096, bytes(range(256)) * 9):
        assert shown(user) == []
        (cache,) = (c for c in stores(user)[0].glob("scan-*") if not c.suffix)
        cache.write_bytes(junk)
    assert shown(user) == []


def test_first_launches_at_once_all_mask_beside_many_old_records(user):
    projects = [user.new_project(f"p{number}") for number in range(12)]
    for project in projects:
        user.write(project / "settings.ini", TOKEN)
    write_old_records(user, many_old_lines())
    time.sleep(1.2)
    for project in projects:
        command = ("-q", "run", "--", "sh", "-c", "! cat settings.ini")
        launches = []
        for _ in range(4):
            launches.append(user.start(*command, cwd=project))
            time.sleep(0.015)
        assert [finish(launch) for launch in launches] == [""] * 4


def test_records_of_the_first_release_all_count_and_move_to_the_project(user):
    masked = put(user, "node_modules/a/notes", "no rule finds this")
    own, lifted = put(user, "own.key", "own"), put(user, "lifted.key", "lifted")
    mounted = user.write("notes/plain", "nor this")
    other = user.write(user.new_project("other") / "plain", "nor that")
    lines = [old_line("m", path) for path in (masked, mounted, other)]
    common = write_old_records(user, [*lines, old_line("o", own), old_line("l", lifted)])

    for _ in range(2):
        script = f"cat {masked} {mounted} {own} {lifted} || true"
        assert user.sh(script, "--ro", mounted.parent).stdout == "ownlifted"
    assert [line.split()[-1] for line in common.read_text().splitlines()[1:]] == [str(other)]
    assert not user.can("cat plain", cwd=other.parent)


def test_store_follows_a_renamed_project_and_a_new_one_gets_its_own(user):
    put(user, "config/notes")
    put(user, "lifted.key")
    user.run("unmask", "lifted.key")
    user.sh(f"echo {TOKEN} >own; mkdir node_modules; mv config node_modules")
    (store,) = stores(user)

    renamed = user.project.rename(user.home / "renamed")
    assert sorted(shown(user, cwd=renamed)) == ["./lifted.key", "./own"]
    assert stores(user) == [store]
    user.new_project("app")
    put(user, "lifted.key")
    assert shown(user) == [] and len(stores(user)) == 2


def test_project_on_a_filesystem_without_birth_times_keeps_its_masks(user):
    script = f"""
        mount -t ramfs ramfs ~/ram && cd ~/ram && mkdir -p app/config && cd app
        [ "$(stat -c %W .)" = 0 ] && echo {TOKEN} >config/notes
        slop -q run -- sh -c 'echo own >own.key; mkdir node_modules; mv config node_modules'
        slop -q run -- sh -c 'cat own.key node_modules/config/notes || true'
        cd ..; mv app renamed; cd renamed
        slop -q run -- sh -c 'cat own.key node_modules/config/notes || true'
        slop broker stop
    """
    (user.home / "ram").mkdir()
    wrap = ["unshare", "-Urm", "sh", "-ec", script]
    assert user.run(wrap=wrap).stdout == "own\nown\n"


@pytest.mark.parametrize("first", ["above", "below"])
def test_mask_holds_in_a_project_above_or_below(user, first):
    below = user.new_project("app/below")
    user.write(below / "config/notes", TOKEN)
    order = [user.project, below] if first == "above" else [below, user.project]
    user.sh(f"cd {below}; mkdir node_modules; mv config node_modules; echo >own.key", cwd=order[0])
    assert shown(user, cwd=order[1]) == []
    assert user.sh(f"cat {below}/own.key", cwd=order[1]).stdout == "\n"


def test_mask_in_a_shared_mount_outlasts_the_project_that_made_it(user):
    shared = user.write("shared/config/notes", TOKEN).parent.parent
    user.sh(f"cd {shared}; mkdir node_modules; mv config node_modules", "--rw", shared)
    second, third = user.new_project("second"), user.new_project("third")
    assert shown(user, "--ro", shared, where=shared, cwd=second) == []
    shutil.rmtree(user.project)
    shutil.rmtree(second)
    user.run("gc", "--yes", cwd=third)
    assert shown(user, "--ro", shared, where=shared, cwd=third) == []


def test_mask_follows_a_file_into_another_project(user):
    notes = put(user, "notes")
    assert shown(user) == []
    notes.write_text("no rule finds this")
    other = user.new_project("other")
    user.sh("true", cwd=other)
    notes.rename(other / "notes")
    assert not user.can("cat notes", cwd=other)


def test_masked_file_that_leaves_and_comes_back_is_masked(user):
    notes = put(user, "notes")
    assert shown(user) == []
    notes.write_text("no rule finds this")
    away = notes.rename(user.home / "away")
    user.sh("true")
    away.rename(user.project / "back")
    assert not user.can("cat back")


def test_file_of_the_agents_in_a_moved_ones_place_does_not_lift_its_mask(user):
    put(user, "config/.env")
    user.sh("mkdir node_modules; mv config node_modules; mkdir config; echo own >config/.env")
    assert shown(user) == [] and user.sh("cat config/.env").stdout == "own\n"


def test_lift_does_not_pass_to_a_masked_file_that_is_moved_to_its_path(user):
    put(user, "open/.env", "harmless")
    put(user, "closed/.env")
    user.run("unmask", "open/.env")
    user.sh("mv open former; mv closed open")
    assert shown(user) == shown(user) == []


def test_lift_holds_for_the_file_that_an_editor_puts_in_its_place(user):
    put(user, ".env")
    running = user.shell()
    user.run("unmask", ".env")
    put(user, "draft", f"new {TOKEN}").rename(user.project / ".env")
    catch_up(user.project, running)
    finish(running.process)
    assert shown(user) == ["./.env"]


def test_revoked_lift_masks_a_successor_that_the_agent_has_moved(user):
    put(user, "config/.env")
    user.run("unmask", "config/.env")
    put(user, "draft").rename(user.project / "config/.env")
    running = user.shell()
    user.run("unmask", "--revoke", "config/.env")
    running("mkdir node_modules; mv config node_modules")
    finish(running.process)
    assert shown(user) == []


def test_tracked_file_that_an_editor_saves_is_not_left_masked(user):
    put(user, "fixture")
    user.git("add", "fixture")
    running = user.shell()
    draft = put(user, "draft", f"new {TOKEN}")
    catch_up(user.project, running)
    draft.rename(user.project / "fixture")
    catch_up(user.project, running)
    assert running("cat fixture") == f"new {TOKEN}"
    finish(running.process)
    assert shown(user) == ["./fixture"]


def test_file_that_one_launch_writes_is_readable_in_another(user):
    one, other = user.shell(), user.shell()
    one("echo own >fixture.key")
    catch_up(user.project, one, other)
    wait_until(lambda: other("cat fixture.key") == "own\n")
    put(user, "fixture.key")
    catch_up(user.project, one, other)
    assert one("cat fixture.key") == other("cat fixture.key") == ""


def test_another_projects_damaged_records_refuse_only_that_project(user):
    put(user, ".env")
    user.sh("true")
    (stores(user)[0] / "masks").write_text("damaged")
    user.sh("true", cwd=user.new_project("other"))
    assert "damaged" in user.refusal("run", "true")


def test_gc_removes_the_records_of_projects_that_are_gone(user):
    gone = user.new_project("gone")
    user.write(gone / ".env", TOKEN)
    put(user, ".env")
    write_old_records(user, many_old_lines())
    user.sh("true")
    kept = stores(user)
    user.sh("true", cwd=gone)
    shutil.rmtree(gone)
    user.run("gc", "--yes")
    assert stores(user) == kept
    assert "gone" not in stored_records(user) and stored_records(user).count("\n") < 1010


@pytest.mark.parametrize("target", ["renamed", "far/away"])
def test_gc_costs_a_moved_project_no_mask_and_no_file_of_the_agents(user, target):
    put(user, "config/notes")
    user.sh(f"echo {TOKEN} >own; mkdir node_modules; mv config node_modules")
    (user.home / "far").mkdir()
    moved = user.project.rename(user.home / target)
    user.run("gc", "--yes", cwd=user.home)
    assert len(stores(user)) == (target == "renamed")
    assert shown(user, cwd=moved) == ["./own"]


def test_mask_that_cannot_be_stored_refuses_or_ends_the_launch(user):
    put(user, "known.key")
    running = user.shell()
    (stores(user)[0] / "masks.new").mkdir()
    assert shown(user) == []
    put(user, "new.key")
    assert running.process.wait(15) != 0 and "cannot be remembered" in running.process.stderr.read()
    assert "cannot be remembered" in user.refusal("run", "true")
