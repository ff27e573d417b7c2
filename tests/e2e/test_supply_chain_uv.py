"""The release age beside uv's lockfile, which must record nothing of slop's."""

import re

import pytest

from harness.packages import AGE, FRESH, PYPROJECT, REGISTRY, SETTLED, UNDATED
from harness.parity import prepare, use
from harness.tools import MANAGERS


@pytest.fixture
def project(user, packages):
    return user.project


def locked(user, script, status=0):
    """The version in uv.lock, which does not record the age, and whether that was mentioned."""
    result = user.sh(script, status=status)
    lock = (user.project / "uv.lock").read_text()
    assert "exclude-newer" not in lock and "experimental" not in result.stderr
    return "".join(re.findall(r'name = "tiny"\nversion = "(.*)"', lock)), AGE in result.stderr


@pytest.mark.slow
@pytest.mark.user_only
def test_uv_locks_with_the_age_wherever_its_index_is_named(user, project):
    use(user, "uv")
    manifest = user.write("app/pyproject.toml", PYPROJECT)
    named = f"UV_DEFAULT_INDEX={REGISTRY}/simple"
    assert locked(user, f"{named} uv lock") == ("", False)
    assert locked(user, f"{named} uv add -q tiny=={FRESH}", status=1) == ("", True)
    assert manifest.read_text() == PYPROJECT
    assert locked(user, f"{named} uv add tiny && uv sync --locked") == (SETTLED, True)
    assert (
        f"tiny>={SETTLED}" in manifest.read_text() and "[[tool.uv.index]]" in manifest.read_text()
    )

    # The project names it now.
    others = (
        "uv lock -U; uv sync -P tiny; cd /; uv lock -U --project ~/app; uv --directory=$HOME/app"
    )
    assert locked(user, f"set -e; rm uv.lock; {others} run -U tiny") == (SETTLED, True)
    assert locked(user, f"rm uv.lock && {named} uv run tiny") == (SETTLED, True)
    lifted = "UV_EXCLUDE_NEWER=false uv lock -U && uv sync --locked && uv lock --check --refresh"
    assert locked(user, lifted) == (FRESH, False)

    manifest.write_text(PYPROJECT)
    assert locked(
        user, f"rm uv.lock; uv add --index a={REGISTRY}/simple tiny; uv lock --check"
    ) == (SETTLED, True)
    assert 'index = "a"' in manifest.read_text()

    # Now only the lockfile does, and uv leaves that alone.
    manifest.write_text(f'{PYPROJECT}dependencies = ["tiny"]\n')
    (uv,) = MANAGERS.glob("uv@*/bin/uv")
    assert locked(user, f"{named} uv lock && uv lock --check") == (SETTLED, False)
    assert locked(user, f"{uv} lock --check") == (SETTLED, False)


@pytest.mark.slow
@pytest.mark.user_only
def test_uv_has_the_age_for_pypi_past_the_wrapper_and_beside_an_undated_index(user, pypi):
    use(user, "uv")
    (uv,) = MANAGERS.glob("uv@*/bin/uv")
    manifest = user.write("app/pyproject.toml", PYPROJECT)
    result = user.sh(f"{uv} run -q --with tiny tiny && {uv} add -q tiny && {uv} run -qU tiny")
    assert result.stdout.split() == [SETTLED] * 2

    undated = f'[[tool.uv.index]]\nurl = "{REGISTRY}/undated/simple"\n'
    manifest.write_text(f'{PYPROJECT}dependencies = ["tiny"]\n{undated}')
    result = user.sh("uv run -U tiny; uv lock -U; cd /; uvx -q tiny")
    assert result.stdout.split() == [FRESH, SETTLED] and result.stderr.count(UNDATED) == 1


@pytest.mark.slow
@pytest.mark.user_only
@pytest.mark.parametrize("index", ["", f"--index {REGISTRY}/simple"], ids=["pypi", "own"])
def test_uv_keeps_a_young_release_that_is_locked(user, pypi, index):
    use(user, "uv")
    user.write("app/pyproject.toml", PYPROJECT)
    prepare(user, f"uv add {index} tiny; cp uv.lock first")
    edit = """sed -i 's/^dependencies = ./&"other",/' pyproject.toml"""
    script = f"""set -e; uv add other; uv run other; uv run tiny; cp uv.lock second
        uv remove other; uv lock -U; cmp uv.lock first
        {edit}; uv run other; uv run tiny; uv sync --locked"""
    result = user.sh(script)
    assert result.stdout.split() == [SETTLED, FRESH] * 2 and "warning" not in result.stderr
    prepare(user, "! grep options second uv.lock && cp uv.lock third; uv lock; cmp uv.lock third")


@pytest.mark.user_only
def test_uv_is_started_once_to_run_in_a_project_that_is_up_to_date(user, project):
    (uv,) = MANAGERS.glob("uv@*/bin/uv")
    use(user, "uv")
    count = user.write("tools/bin/uv", f'#!/bin/sh\necho "$*" >>seen; exec {uv} "$@"', 0o755)
    user.env["PATH"] = f"{count.parent}:{user.env['PATH']}"
    more = f'[tool.uv.workspace]\nmembers = ["part"]\n[[tool.uv.index]]\nurl = "{REGISTRY}/simple"'
    user.write("app/pyproject.toml", PYPROJECT + more)
    part = user.write("app/part/pyproject.toml", PYPROJECT.replace("app", "part"))
    run = "uv run --all-packages"
    # After a second, the next launch has another cutoff.
    assert AGE not in user.sh(f"uv sync; {run} true -w 4; rm seen; sleep 1").stderr
    assert user.sh(f"{run} true; cat seen").stdout == "run --all-packages true\n"

    part.write_text(part.read_text() + 'dependencies = ["tiny"]\n')
    assert locked(user, f"{run} tiny") == (SETTLED, True)


@pytest.mark.user_only
def test_uv_that_is_killed_leaves_no_age_in_the_project(user, project):
    """Whenever a uv ends, the files are looked at, as if nothing ran after it."""
    (uv,) = MANAGERS.glob("uv@*/bin/uv")
    watch = f'#!/bin/sh\n{uv} "$@"; status=$?\ncat uv.lock pyproject.toml >>seen 2>&-; exit $status'
    use(user, "uv")
    env = {"PATH": f"{user.write('tools/bin/uv', watch, 0o755).parent}:{user.env['PATH']}"}
    user.write("app/pyproject.toml", PYPROJECT)
    user.sh(f"UV_DEFAULT_INDEX={REGISTRY}/simple uv add tiny", env=env)
    seen = (project / "seen").read_text()
    assert f"tiny-{SETTLED}" in seen and FRESH not in seen and "exclude-newer" not in seen


def lock_young_release(user):
    """The user has locked one, from the project's own index. Returns the path of uv."""
    use(user, "uv")
    user.write("app/pyproject.toml", PYPROJECT)
    prepare(user, f"uv add --no-sync --default-index {REGISTRY}/simple 'tiny>=1'")
    return next(MANAGERS.glob("uv@*/bin/uv"))


def kill_after_locking(user, uv, script):
    """Kills the command's process group as soon as a uv that has an exemption has ended."""
    killer = f'#!/bin/sh\n{uv} "$@" || exit\ncase "$*" in *newer-package*) kill -9 0; esac'
    env = {"PATH": f"{user.write('tools/bin/uv', killer, 0o755).parent}:{user.env['PATH']}"}
    return user.sh(f"setsid {script}", env=env, status=137)


@pytest.mark.user_only
def test_uv_that_is_killed_beside_a_young_release_leaves_no_exemption(user, project):
    uv = lock_young_release(user)
    before = (project / "uv.lock").read_text()
    for command in ("uv add other", "uv run other"):
        assert "uv.lock" not in kill_after_locking(user, uv, command).stderr
        assert [path.read_text() for path in project.glob("uv.lock*")] == [before]


@pytest.mark.user_only
def test_project_below_another_takes_no_exemption_from_its_lockfile(user, project):
    lock_young_release(user)
    prepare(user, "uv init -q --bare --no-workspace example; uv init -q --bare member")
    add = f"uv add --no-sync --default-index {REGISTRY}/simple"
    user.sh(f"cd example; {add} tiny && uv lock --check")
    lock = (project / "example/uv.lock").read_text()
    assert f"tiny-{SETTLED}" in lock and "exclude-newer" not in lock
    assert locked(user, f"cd member; {add} other")[0] == FRESH


@pytest.mark.user_only
def test_two_uvs_at_once_beside_a_young_release_both_reach_the_lockfile(user, project):
    lock_young_release(user)
    (project / "uv.lock").chmod(0o664)
    both = "uv sync; uv add other & uv add --dev setuptools; wait; uv lock --check"
    assert locked(user, both)[0] == FRESH
    assert (project / "uv.lock").stat().st_mode & 0o777 == 0o664


@pytest.mark.user_only
def test_uv_whose_turn_at_the_lockfile_does_not_come_fails(user, project):
    lock_young_release(user)
    before = (project / "uv.lock").read_text()
    no_sleep = "strace -o /dev/null -e inject=clock_nanosleep:retval=0"
    told = user.sh(f"flock -o . {no_sleep} uv add other", status=1).stderr
    assert "waiting for another uv" in told and "another uv is still changing" in told
    assert (project / "uv.lock").read_text() == before


@pytest.mark.user_only
def test_young_release_that_was_locked_before_the_launch_is_blamed_on_nobody(user, project):
    lock_young_release(user)
    for job in ("uv tree --outdated", "uv pip install --refresh --target t tiny; uv add other"):
        assert "past slop's" not in user.sh(job).stderr


@pytest.mark.user_only
def test_exemption_that_no_lease_kept_out_is_reported_and_mended(user, project):
    uv = lock_young_release(user)
    with (project / "uv.lock").open("a"):  # a file that is open for writing cannot be leased
        told = kill_after_locking(user, uv, "uv add other").stderr
    assert "uv.lock still has slop's exemption" in told
    assert locked(user, "uv run other")[0] == FRESH


@pytest.mark.user_only
def test_uv_past_the_wrapper_has_the_age_for_the_projects_index(user, project):
    uv = lock_young_release(user)
    script = f"{uv} sync -q --locked && {uv} run -q --with other other && {uv} run -qU tiny"
    result = user.sh(script)
    assert result.stdout.split() == [SETTLED] * 2
    prepare(user, "uv lock --check")
    lift = re.search("past slop's wrapper.* launch with (.*)", result.stderr)[1]
    lifted = user.sh(f"{uv} run -qU tiny", *lift.split())
    assert (lifted.stdout, lifted.stderr) == (f"{FRESH}\n", "")

    manifest = project / "pyproject.toml"
    manifest.write_text(manifest.read_text() + "exclude-newer = false\n")
    assert user.sh("uv run -qU tiny").stdout == f"{FRESH}\n"


@pytest.mark.user_only
def test_young_release_is_reported_only_if_a_uv_without_the_age_chose_it(user, project):
    uv = lock_young_release(user)
    (project / "uv.lock").rename(project / "theirs")
    assert "past slop's" not in user.sh("cp theirs uv.lock && uv add --no-sync other").stderr

    old = f"env -i HOME=$HOME PATH=$PATH {uv}"  # as one that knows none of the variables
    told = user.sh(f"{old} lock -U && uv lock -U").stderr
    assert re.search("locked young releases of (other tiny|tiny other). .*7 days", told)
    assert user.sh(f"{old} sync -q --locked").stderr == ""


@pytest.mark.user_only
def test_uv_runs_a_script_with_the_age_and_without_the_project(user, project):
    use(user, "uv")
    user.write("app/pyproject.toml", '[project]\nname = "app"\nversion = "1"\n')
    user.write(
        "app/a.py", '# /// script\n# dependencies = ["tiny"]\n# ///\nimport tiny\ntiny.main()'
    )
    script = "uv run a.py && uv run --no-project --with tiny tiny"
    result = user.sh(f"export UV_DEFAULT_INDEX={REGISTRY}/simple; {script}")
    assert result.stdout.split() == [SETTLED] * 2 and not (project / "uv.lock").exists()
