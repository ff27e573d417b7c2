"""Seeing the policy: slop validate, slop status and slop check."""

import shutil

import pytest

from harness.files import below
from harness.user import SLOP, as_claude, wait_until


def test_validate_says_where_each_part_comes_from(user):
    notes = user.write("notes/a", "").parent
    config = user.configure(
        "{network: {allow: [one.test]}, projectEnv: {A: made-up-value},"
        " agents: {claude: {allow: [two.test]}}, profiles: {mine: {tools: {blocked: [pip]}}}}"
    )
    user.trust("{profile: mine, filesystem: {denied: [private]}, supplyChain: false}")
    user.run("hosts", "add", "wild.test")
    flags = ["validate", *as_claude(), "--ro", notes, "-a", "a.test", "-e", "B=made-up-value"]
    own = str(user.project / "slop.yaml")
    assert {(r["kind"], r["value"], r["source"]) for r in user.json(*flags)} >= {
        ("profile", "mine", own),
        ("filesystem.mode", "workspace", "built in"),
        ("filesystem.denied", "private", own),
        ("filesystem.mounts", f"{notes} (ro)", "--ro"),
        ("network.allow", "api.anthropic.com:443", "agent claude"),
        ("network.allow", "two.test", f"agent claude in {config}"),
        ("network.allow", "one.test", str(config)),
        ("network.allow", "wild.test", "slop hosts"),
        ("network.allow", "a.test", "--allow"),
        ("tools.blocked", "pip", f"profile mine in {config}"),
        ("supplyChain", "false", own),
        ("variable", "A", str(config)),
    }
    text = user.run(*flags).stdout
    assert f"one.test ({config})" in text and "made-up-value" not in text


def test_status_answers_from_inside_only(user):
    key = user.add_key("ci")
    flags = ["--profile", "immutable", *as_claude("ci")]
    (status,) = user.json("run", *flags, "--", "slop", "status")
    assert (status["account"], status["agent"], status["profile"]) == ("ci", "claude", "immutable")
    assert status["readOnly"] == [f"{user.project}/.git"] and "jq" in status["toolsOnly"]
    text = user.sh("slop status", *flags).stdout
    assert "network: blocked" in text and "api.anthropic.com" in text and key not in text
    assert "not a Jail" in user.refusal("status", status=1)


def test_status_works_when_slop_is_not_on_path(user):
    assert SLOP not in ("/usr/bin/slop", "/bin/slop")
    assert "project: app" in user.sh("slop status", env={"PATH": "/usr/bin:/bin"}).stdout


def results(user, *flags, status=0):
    return {row["promise"]: row["result"] for row in user.json("check", *flags, status=status)}


@pytest.mark.parametrize("profile", ["minimal", "immutable", "default", "full"])
def test_check_passes_and_leaves_nothing(user, profile):
    user.write(".ssh/id", "made-up")
    user.write(".npmrc", "registry=http://one.test/\n//one.test/:_authToken=made-up\n")
    for name in ("notes/a", "out/a", "app/vendor/a", "app/private/a"):
        user.write(name, "made-up")
    user.configure("{filesystem: {readOnly: [vendor], denied: [private]}, tools: {blocked: [id]}}")
    mounts = ["--ro", user.home / "notes", "--rw", user.home / "out"]
    found = results(user, "--profile", profile, *mounts)
    assert set(found.values()) == {"pass"} and len(found) > 30
    assert ("the loader runs no file" in found) == (profile in ("minimal", "immutable"))
    assert not below(user.home, ".slop-check*")


def test_check_that_is_killed_leaves_no_canary(user):
    script = f'#!/bin/sh\nsleep 1\nexec {shutil.which("bwrap")} "$@"\n'
    user.configure(f"bwrapPath: {user.write('kit/bwrap', script, 0o755)}")
    check = user.start("check")
    wait_until(lambda: len(below(user.home, ".slop-check*")) == 4)
    check.kill()
    wait_until(lambda: not below(user.home, ".slop-check*"))


def test_check_uses_an_accounts_slop_env(user):
    user.add_login("acme", '{"accessToken": "made-up"}')
    assert "pass    the home is hidden" in user.run("check", *as_claude("acme")).stdout
    assert user.json("ps") == []


WRITABLE_USR = "--tmpfs /usr " + " ".join(
    f"--ro-bind-try /usr/{name} /usr/{name}" for name in ("bin", "lib", "lib64")
)


@pytest.mark.parametrize(
    "flaw, broken",
    [
        pytest.param(WRITABLE_USR, "the system is read-only", marks=pytest.mark.user_only),
        ("--cap-add CAP_CHOWN", "it has no capability"),
    ],
)
def test_check_fails_when_a_protection_is_really_missing(user, flaw, broken):
    """This bubblewrap does more than it is told."""
    script = f'#!/bin/sh\nexec {shutil.which("bwrap")} "$1" "$2" {flaw} "$3"\n'
    wrapper = user.write("kit/bwrap", script, 0o755)
    user.configure(f"bwrapPath: {wrapper}")
    found = results(user, status=1)
    assert found[broken] == "fail"
    assert found["your variables stay outside"] == "pass"
    assert "promises are not kept" in user.run("check", status=1).stderr
