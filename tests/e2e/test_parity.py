"""Jobs that meet a mask, or the edge of the project, give the same result or slop says why not."""

import pytest

from harness.parity import prepare, said, same, use

pytestmark = pytest.mark.slow

PEM = "-----BEGIN PRIVATE " + "KEY-----\\nmade-up"
ENV = "VITE_API_URL=https://api.example.com/v1\nPORT=8123\nNODE_ENV=production\nAPI_KEY=made-up\n"


def test_c_program_is_made_and_run(user):
    user.write("app/hello.c", '#include <stdio.h>\nint main(void) { puts("hello"); }\n')
    assert same(user, "make -s hello; ./hello") == "hello\n"


def test_vite_builds_with_the_address_from_an_untracked_env_file(user):
    use(user, "vite")
    user.write("app/.env", ENV)
    user.write("app/index.html", '<script type="module" src="/main.js"></script>')
    user.write("app/main.js", "console.log(import.meta.env.VITE_API_URL)")
    assert "https://api.example.com/v1" in same(user, "vite build -l error; cat dist/assets/*.js")


@pytest.mark.parametrize(
    "script",
    [
        "node --env-file .env -p 'process.env.PORT + process.env.NODE_ENV'",
        "set -a; . ./.env; echo $PORT$NODE_ENV",
        "export $(xargs <.env); echo $PORT$NODE_ENV",
        "make -s -f .env -f - <<<'all: ; echo $(PORT)$(NODE_ENV)'",
    ],
    ids=["node", "source", "xargs", "make"],
)
def test_program_reads_its_settings_from_an_env_file(user, script):
    user.write("app/.env", ENV)
    assert same(user, script) == "8123production\n"


def test_failing_test_in_a_masked_file_does_not_pass(user):
    user.write("app/test_a.py", "def test_a(): pass\n")
    user.write("app/test_key.py", f'KEY = "{PEM}"\ndef test_key(): assert not KEY\n')
    script = "python3 -B -m pytest -q -p no:cacheprovider >/dev/null || echo failed"
    assert same(user, script) == "failed\n"


def test_worktree_beside_the_project_is_refused_with_a_hint(user):
    prepare(user, "git -c user.name=a -c user.email=a@b.invalid commit -qm a --allow-empty")
    assert said(user, "git worktree add -q ../x", "is beside the project").status != 0


def test_program_that_makes_a_sandbox_is_told_of_nesting(user):
    assert said(user, "unshare -U true", "`nesting: true`").status != 0
    user.configure("nesting: true")
    same(user, "unshare -U true")


def test_background_job_that_is_ended_with_the_launch_is_named(user):
    result = user.run(
        "-q",
        "run",
        "--",
        "bash",
        "-c",
        "sleep 60 & until [ $(</proc/$!/comm) = sleep ]; do :; done",
    )
    assert "slop: sleep was still running in the background" in result.stderr
    assert user.sh("sleep 0.01 & wait").stderr == ""


def test_busy_background_job_gets_a_moment_to_finish(user):
    def leave(work):
        return user.run("-q", "run", "--", "bash", "-c", f"exec >f; {{ {work}; echo done; }} &")

    now = "${EPOCHREALTIME/./}"
    assert leave(f"end=$(({now} + 500000)); while (({now} < end)); do :; done").stderr == ""
    assert (user.project / "f").read_text() == "done\n"
    assert "bash was still running" in leave("while :; do :; done").stderr
