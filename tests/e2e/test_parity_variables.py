"""Exported variables steer a job in a Jail as they do outside, or slop says why not."""

import json

import pytest

from harness.parity import prepare, said, same
from harness.providers import REPLY, login
from harness.user import as_agent, as_claude

TOKEN = "ghp_" + "madeUp0123456789" * 2 + "abcd"


@pytest.mark.slow
def test_make_takes_the_exported_compiler_flags_and_date(user):
    user.write("app/hello.c", '#include <stdio.h>\nint main(void) { puts(WORD " " __DATE__); }\n')
    user.write("app/pc/word.pc", "Name: word\nDescription: x\nVersion: 7\n")
    env = {
        "CC": "gcc -std=c11",
        "CFLAGS": "-O1 -I/usr/include -I/not/there -DWORD='\"hi\"'",
        "MAKEFLAGS": "-s -j2",
        "SOURCE_DATE_EPOCH": "86400",
        "PKG_CONFIG_PATH": f"{user.project}/pc:/usr/lib/pkgconfig",
    }
    job = "make hello; ./hello; pkg-config --modversion word"
    assert same(user, job, env=env) == "hi Jan  2 1970\n7\n"


@pytest.mark.slow
def test_node_and_python_take_their_modes_and_paths(user):
    user.write("app/src/own.py", "print(hash('a'))")
    user.write("app/first.js", "console.log(process.env.NODE_ENV, process.env.CI)")
    env = {"NODE_ENV": "production", "CI": "true", "NODE_OPTIONS": "--require ./first.js"}
    env |= {"PYTHONPATH": "src", "PYTHONHASHSEED": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    assert same(user, "node -e 1; python3 -m own", env=env).startswith("production true\n")


def test_git_takes_the_exported_author_and_editor(user):
    env = {f"GIT_{who}_NAME": "Kim Doe" for who in ("AUTHOR", "COMMITTER")}
    env |= {"EMAIL": "kim@example.invalid", "EDITOR": "sed -i 1s/^/edited/"}
    job = "git commit -q --allow-empty; git log --format='%an %ae %s'"
    assert same(user, job, env=env) == "Kim Doe kim@example.invalid edited\n"


@pytest.mark.slow
def test_go_and_cargo_take_their_flags(user):
    prepare(user, "cargo init -q --vcs none --name app")
    user.write("app/src/main.rs", 'fn main() { println!("{}", cfg!(steered)); }')
    env = {"RUSTFLAGS": "--cfg steered -Awarnings", "CARGO_TARGET_DIR": f"{user.project}/out"}
    env |= {"GOFLAGS": "-tags=steered", "GOOS": "plan9", "CGO_ENABLED": "0"}
    job = "cargo run -q --offline; ls out/debug/app; go env GOFLAGS GOOS CGO_ENABLED"
    shown = same(user, job, env=env, unseen=["out"])
    assert shown.split() == ["true", "out/debug/app", "-tags=steered", "plan9", "0"]


def test_path_that_the_jail_lacks_is_named_and_not_mounted(user):
    folder = user.write("my libs/colorsys.py", "print('mine')").parent
    (link := user.project / "link").symlink_to(folder)
    env = {"PYTHONPATH": f"/usr/lib:{folder}", "PYTHONDONTWRITEBYTECODE": "1"}
    job = "python3 -c 'import colorsys'"
    hint = "PYTHONPATH names a path that the Jail does not have. "
    hint += "To change that, run slop grant, or launch, with"
    assert said(user, job, f"{hint} --ro '{folder}'\n", env=env).stdout == ""
    assert same(user, job, "--ro", folder, env=env) == "mine\n"

    env = {"CFLAGS": f"-O2 -I{link}", "CARGO_TARGET_DIR": f"{user.home}/out"}
    for warnings in (user.sh("true", env=env).stderr, user.run("validate", env=env).stderr):
        assert f"--ro {link}\n" in warnings and f"--rw {user.home}/out\n" in warnings


def test_value_that_looks_secret_or_names_a_proxy_stays_out_unless_asked_for(user):
    env = {
        "CFLAGS": f"-DKEY={TOKEN}",
        "GOFLAGS": "-ldflags=-X=main.db=postgres://me:made-up@db/x",
        "MAVEN_OPTS": "-Xmx1g -Dhttps.proxyHost=made-up.test",
        "VITE_SECRET": "made-up",
    }
    result = said(user, 'echo "$CFLAGS"; env >&2', "CFLAGS is left out", env=env)
    assert "made" not in result.stderr and "launch with -e GOFLAGS" in result.stderr
    assert "MAVEN_OPTS is left out: it names a proxy" in result.stderr
    flags = [word for name in env for word in ("-e", name)]
    assert same(user, "echo $CFLAGS", *flags, env=env) == f"-DKEY={TOKEN}\n"


def test_make_that_starts_slop_keeps_its_jobs_inside(user):
    user.write("app/Makefile", "outer:\n\t+@slop -q run make inner\ninner:\n\t@echo $(MAKEFLAGS)\n")
    assert "-j3" in prepare(user, 'test -z "$(make -s -j3 2>&1 >shown)"; cat shown')


def test_desktop_editor_gives_way_to_the_terminals(user):
    env = {"VISUAL": "'/opt/vs code/code' --wait", "EDITOR": "nano"}
    result = user.sh("git var GIT_EDITOR", env=env)
    assert (result.stdout, result.stderr) == ("nano\n", "")


def test_no_variable_lets_a_project_run_code_in_the_agent(user):
    user.add_key("ci")
    user.configure("agents: {own: {binary: sh}}")

    def passed(flags, **env):
        result = user.sh("env", *flags, env=env)
        return [name for name in env if f"\n{name}={env[name]}\n" in f"\n{result.stdout}"]

    harmful = {
        "NODE_OPTIONS": "--max-old-space-size=4096 -r ./x.js",
        "NODE_PATH": f"{user.project}/lib",
        "LD_LIBRARY_PATH": "/usr/lib:",
        "PYTHONPATH": ".",
    }
    never = {"BASH_ENV": "x", "BUN_OPTIONS": "-r x", "NODE_TLS_REJECT_UNAUTHORIZED": "0"}
    assert passed([], **harmful, **never) == list(harmful)
    assert passed(as_agent("pi", "ci"), **harmful, **never) == ["PYTHONPATH"]
    assert passed(as_agent("own", "ci"), **harmful) == []
    warnings = user.sh("true", *as_claude("ci"), env=harmful).stderr
    assert all(f"launch with -e {name}\n" in warnings for name in list(harmful)[:3])

    plain = {"NODE_OPTIONS": "--max-old-space-size=4096 --no-warnings", "NODE_PATH": "/usr/lib"}
    assert passed(as_agent("pi", "ci"), **plain) == list(plain)


@pytest.mark.slow
def test_login_is_used_whatever_the_modes_say(user, providers):
    user.add_login("acme", login("made-up-token"))
    for name in (".env.test", ".env.production"):
        user.write(user.project / name, "ANTHROPIC_BASE_URL=https://llm.corp.test\n")
    user.git("add", ".")
    env = {"CI": "true", "NODE_ENV": "test"}
    result = user.run("--account", "acme", *providers.flags, "claude", "-p", "hi", env=env)
    assert REPLY in result.stdout and "llm.corp.test" not in result.stderr
    assert providers.credentials == {"Bearer made-up-token"}


def test_validate_and_status_name_what_was_left_out(user):
    env = {"DATABASE_URL": "made-up", "CFLAGS": TOKEN, "CC": "cc", "ASKED": "x", "SHLVL": "1"}
    rows = user.json("validate", "-e", "ASKED", env=env)
    (status,) = json.loads(user.sh("slop status --json", "-e", "ASKED", env=env).stdout)
    left_out = [row["value"] for row in rows if row["kind"] == "variableLeftOut"]
    assert left_out == status["variablesLeftOut"] == ["CFLAGS", "DATABASE_URL"]
    for result in (user.run("validate", env=env), user.sh("slop status", env=env)):
        assert "DATABASE_URL" in result.stdout and "-e NAME" in result.stdout
        assert "made" not in result.stdout + result.stderr


def test_java_options_with_a_secret_property_stay_out(user):
    env = {"GRADLE_OPTS": "-Dorg.gradle.project.nexusPass=made-up", "SBT_OPTS": "-Dgpr.key=made-up"}
    env |= {"MAVEN_OPTS": "-Dsonar.login=made-up", "JAVA_OPTS": "-Xmx1g -Dbypass=a -Da.key=false"}
    result = user.sh("env", env=env)
    assert "made-up" not in result.stdout and "JAVA_OPTS=" in result.stdout
    assert result.stderr.count("looks secret") == 3
