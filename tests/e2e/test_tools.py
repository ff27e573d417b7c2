"""tools.only and tools.blocked: what the kernel enforces, and the words on top."""

import os
import shutil
from pathlib import Path

import pytest

from harness.user import DENIAL

UNRUNNABLE = f"{DENIAL}|: not found|Exec format error|failed to map|not implemented"
LOADER = os.path.realpath(next(p for p in os.scandir("/lib64") if p.name.startswith("ld-")).path)


def only(user, *names):
    user.configure(f"tools: {{only: [{', '.join(names)}]}}")


@pytest.mark.parametrize(
    "probe",
    [
        "id",
        "/usr/bin/id",
        "test -e /bin/id",
        "./id",
        f"{LOADER} ./id",
        f"{LOADER} /usr/bin/id",
        "/usr/lib/git-core/git version",
        f"{LOADER} /usr/lib/git-core/git version",
        f"cp {LOADER} loader && ./loader /usr/lib/git-core/git version",
        *(
            f"cp id {folder}/id && ({folder}/id || {LOADER} {folder}/id)"
            for folder in ("$TMPDIR", "$SLOP_EXCHANGE_DIR", "~", "/tmp", "/dev/shm", "/run", ".git")
        ),
        "printf '#!/bin/sh\\n' >script && chmod +x script && ./script",
        "python3 -c \"import ctypes; ctypes.CDLL('./library.so')\"",
        "python3 -c \"import os; f = os.memfd_create('x');"
        " os.write(f, open('id', 'rb').read()); os.execve(f, ['id'], {})\"",
    ],
)
def test_no_way_round_the_list(user, probe):
    shutil.copy("/usr/bin/id", user.project)
    shutil.copy(os.path.dirname(LOADER) + "/libz.so.1", user.project / "library.so")
    assert user.can(probe)
    only(user, "sh", "cp", "chmod", "python3")
    assert user.can("cp id other && chmod +x other && python3 -c 'import ssl'")
    assert not user.can(probe, cause=UNRUNNABLE)


def test_listed_program_brings_its_interpreter_and_its_parts(user):
    tool = user.write("kit/tool", "#!/usr/bin/env python3\nprint('ran')", 0o755)
    user.write("kit/other", "#!/bin/sh\n", 0o755)
    user.write("kit/data", "kept\n")
    user.write("app/.env", "made-up")
    user.write("app/a", "")
    user.env["PATH"] += f":{tool.parent}"
    only(user, "bash", "git", "tool")
    script = f"""
        tool; read -r line <{tool.parent}/data; echo $line; other 2>&-; echo $?; cat a 2>&-; echo $?
        git add . && git ls-files && git remote add up https://example.invalid/a && git remote
    """
    assert user.sh(script).stdout.split() == ["ran", "kept", "126", "127", "a", "up"]


def test_path_allows_a_folder_of_programs(user):
    only(user, "sh", "/usr/lib/git-core")
    assert user.can("/usr/lib/git-core/git version") and not user.can(
        "git version", cause="git: not found"
    )


def test_path_meets_a_name_in_another_list(user):
    only(user, "sh", "/usr/bin/git")
    assert user.can("git version", "--profile", "immutable")
    assert not user.can("git version", "--profile", "minimal", cause="git: not found")
    only(user, "gti")
    assert "has gti, which is not installed" in user.run("validate").stderr


def test_read_only_mount_is_not_executable(user):
    library = user.write("other/a.so", Path(LOADER).with_name("libz.so.1").read_bytes())
    probe = f"python3 -c \"import ctypes; ctypes.CDLL('{library}')\""
    assert user.can(probe, "--ro", library.parent)
    assert not user.can(
        probe, "--ro", library.parent, "--profile", "immutable", cause="failed to map"
    )


def test_lists_intersect_and_a_block_wins(user):
    only(user, "sh", "id", "uname", "date")
    user.trust("tools: {only: [sh, id, date, ls], blocked: [date]}")
    assert [user.can(name, cause=UNRUNNABLE) for name in ("id", "uname", "ls", "date")] == [
        True,
        False,
        False,
        False,
    ]


def test_read_only_project_is_not_executable_either(user):
    shutil.copy(os.path.dirname(LOADER) + "/libz.so.1", user.project / "library.so")
    probe = "python3 -c \"import ctypes; ctypes.CDLL('./library.so')\""
    user.configure("filesystem: {mode: strict}")
    assert user.can(probe)
    user.configure("{filesystem: {mode: strict}, tools: {only: [sh, python3]}}")
    assert not user.can(probe, cause="failed to map")


INSTALLERS = (
    "nix nix-shell nix-env nix-build flox apt apt-get dnf yum brew snap flatpak pip pip3 npm npx"
    " yarn pnpm cargo go gem composer uv docker podman"
).split()


def test_each_installer_is_told_why(user):
    commands = INSTALLERS + [f"python3 -m {name}" for name in ("pip", "ensurepip", "venv")]
    script = "".join(f"{command} x 2>&1; echo $?\n" for command in commands)
    lines = user.sh(script, "--profile", "immutable").stdout.splitlines()
    assert lines[1::2] == ["126"] * len(commands)
    for command, line in zip(commands, lines[::2], strict=True):
        assert line.startswith(f"[slop] BLOCKED: {command.split()[-1]} is not available")


@pytest.mark.parametrize("command", ["pip", "curl", "/usr/bin/curl"])
def test_command_that_is_not_listed_exits_126(user, command):
    result = user.run("--profile", "minimal", "run", command, status=126)
    assert f"[slop] BLOCKED: {command} is not available" in result.stderr


def test_shell_that_is_not_listed_gives_way(user):
    options = {"env": {"SHELL": "/bin/dash"}, "input": "echo $SHELL"}
    assert user.run("--profile", "minimal", "shell", **options).stdout == "/bin/bash\n"


def test_blocked_program_is_hidden_under_each_name(user):
    kit = user.write("kit/bin/pip3.11", "#!/bin/sh\n", 0o755).parent
    os.link(user.write("kit/bin/tool", "#!/bin/sh\n", 0o755), kit / "twin")
    user.env["PATH"] += f":{kit}"
    npm = shutil.which("npm")
    probes = [
        *(
            "curl -V",
            "/bin/curl -V",
            "cp /usr/bin/curl . && ./curl -V && ./curl -V | grep -q ^curl",
        ),
        *(f"{LOADER} /usr/bin/curl -V", f"{npm} -v", f"node {os.path.realpath(npm)} -v"),
        *("git version", "pip3.11", f"{kit}/twin", "python3 -m venv --without-pip $TMPDIR/v"),
    ]
    assert all(map(user.can, probes))
    user.configure("tools: {blocked: [curl, npm, git, pip, tool]}")
    assert not any(user.can(probe, cause=f"{DENIAL}|SyntaxError") for probe in probes)
    assert user.can("node -v && python3 -c 1")
    assert "BLOCKED: curl is not" in user.run("run", "/usr/bin/curl", status=126).stderr


def test_one_name_of_a_program_that_is_many_is_blocked_alone(user):
    kit = user.write("kit/bin/busybox", "#!/bin/sh\n", 0o755).parent
    for name in ("one", "two"):
        (kit / name).symlink_to("busybox")
    user.env["PATH"] += f":{kit}"
    user.configure("tools: {blocked: [one]}")
    assert not user.can(f"{kit}/one") and user.can("two")


@pytest.mark.parametrize(
    "command",
    ["touch {}/a", "mkdir -p {}/a/b", "cp f {}", "cp -t {} f", "echo | tee {}/a", "mv f {}"],
)
def test_file_command_says_why_it_cannot_write(user, command):
    def status(place, *flags):
        user.write("app/f", "")
        result = user.sh(command.format(place), *flags, status=None)
        return result.returncode, "[slop] BLOCKED" in result.stderr

    immutable = ["--profile", "immutable"]
    assert status(".git", *immutable) == status("/etc", *immutable) == (126, True)
    assert status("$TMPDIR", *immutable) == (0, False)
    assert status("/etc") == (1, False)


def test_file_command_that_fails_otherwise_is_left_alone(user):
    result = user.sh(
        "cp /etc/nothing $TMPDIR; mkdir -m 9 $TMPDIR/d", "--profile", "minimal", status=1
    )
    assert "BLOCKED" not in result.stderr


@pytest.mark.parametrize(
    "text, words",
    [
        ("{nesting: true, tools: {only: [sh]}}", "cannot be enforced with nesting"),
        ("{profile: full, tools: {only: [sh]}}", "file mode permissive"),
        ("tools: {only: bash}", ":1: only must hold a list"),
        ("tools: {blocked: ['pip*']}", "no pattern"),
        ("tools: {blocked: [/bin/ls]}", "one program's name"),
    ],
)
def test_what_cannot_be_enforced_is_refused(user, text, words):
    user.configure(text)
    assert words in user.refusal("run", "true")
