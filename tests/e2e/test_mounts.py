"""Mounts, denials and variables."""

import json
import shutil
import socket

import pytest

from harness.user import as_claude, files_holding, wait_until, works


def test_mounts_are_read_only_unless_asked(user):
    notes = user.write("notes/a", "text").parent
    assert not user.can("cat ~/notes/a")
    assert user.can("cat ~/notes/a && ! touch ~/notes/b", "--ro", "../notes")
    assert user.can("touch ~/notes/b", "--rw", notes) and (notes / "b").exists()
    assert user.can("cat ~/notes/a && ! test -e ~/notes/b", "--ro", notes / "a")

    mounts = [{"path": "{home}/notes", "target": "/n", "mode": "rw"}]
    mounts += [{"path": "{log_path}", "target": "~/denied"}]
    told = user.trust(json.dumps({"filesystem": {"mounts": mounts}})).stderr
    assert "read and WRITE your {home}/notes" in told
    assert user.can("touch /n/c && cat ~/denied && ! test -e ~/notes") and (notes / "c").exists()


def test_read_only_and_denied_hold_also_after_the_host_replaces_them(user):
    for name in ("a/vendor/f", "a/private/f", "plan.txt"):
        user.write(user.project / name, "text")
    user.trust(
        "filesystem: {readOnly: [a/vendor], denied: [a/private, '{project}/plan.txt', later]}"
    )
    attacks = "touch a/vendor/g || mv a b || mv a/vendor a/v || cat a/private/f || grep . plan.txt"
    assert user.can("cat a/vendor/f && touch a/g && git add .") and not user.can(attacks)
    assert user.can("touch a/vendor/g && cat a/private/f plan.txt", "--no-project-config")

    shell = user.shell()
    (user.project / "a").rename(user.home / "gone")
    for name in ("a/vendor/f", "a/private/f", "later/f", "draft"):
        user.write(user.project / name, "text")
    (user.project / "draft").rename(user.project / "plan.txt")
    look = "test -w a/vendor && echo open; cat a/private/f later/f plan.txt"
    wait_until(lambda: shell(look) == "")


@pytest.mark.parametrize(
    "flag, path, words",
    [
        ("--ro", ".", "would expose"),
        ("--rw", ".local/state/slop", "would expose"),
        ("--ro", ".ssh", "credentials stay out"),
        ("--ro", ".config/gh/hosts.yml", "credentials stay out"),
        ("--rw", ".config/slop/config.yaml", "is read-only"),
        ("--rw", "app/.git/hooks", "is read-only"),
        ("--ro", "app/private/f", "is denied"),
        ("--ro", "app/link", "could have made a link"),
        ("--ro", "missing", "no such file"),
        ("--ro", "/proc/self", "its own /proc"),
        ("--ro", "/etc", "belongs to the system"),
    ],
)
def test_mount_that_would_undo_a_protection_is_refused(user, flag, path, words):
    for name in (".ssh/id", ".config/gh/hosts.yml", "app/private/f", "notes/a"):
        user.write(name, "made-up")
    user.configure("filesystem: {denied: [private]}")
    user.sh("ln -s ../notes link")
    assert words in user.refusal(flag, user.home / path, "run", "true")


def test_mount_has_credentials_hidden_and_slops_files_locked_at_any_target(user):
    user.write(".config/gh/hosts.yml", "made-up")
    user.write(".config/other/a", "text")
    user.configure("filesystem: {mounts: [{path: ~/.config, target: /c, mode: rw, secrets: show}]}")
    with socket.socket(socket.AF_UNIX) as agent:
        agent.bind(path := str(user.home / ".config/agent"))
        assert user.can("test -S /c/agent && touch /c/other/a")
        assert user.can("test -e /c/agent && ! test -S /c/agent", env={"SSH_AUTH_SOCK": path})
    for attack in ("cat /c/gh/hosts.yml", "mv /c/gh /c/x", "touch /c/slop/config.yaml"):
        assert not user.can(attack)


def test_mount_makes_nothing_in_the_project(user):
    user.write("notes/a", "")
    user.configure("filesystem: {mounts: [{path: ~/notes, target: notes}]}")
    assert "Choose another target" in user.refusal("run", "true")
    assert not (user.project / "notes").exists()


def test_writable_mount_chooses_no_program_afterwards(user):
    tool = user.write("tools/bwrap", "#!/bin/sh\nexit 9", 0o755)
    env = {"PATH": f"{tool.parent}:{user.env['PATH']}"}
    user.refusal("run", "true", env=env)
    user.run("--rw", tool.parent, "run", "true", env=env)
    user.run("run", "true", env=env)


def test_variables_come_from_values_commands_and_outside(user):
    user.write("token", "made-up-token\r\n")
    user.configure("projectEnv: {A: users, B: users}\npassEnv: [EDITOR, UNSET, ANTHROPIC_API_KEY]")
    told = user.trust("""
projectEnv:
  B: '{project}/x ${HOME} {"a": 1}'
  TOKEN: {command: cat token}
""").stderr
    assert "run outside the Jail: cat token" in told
    outside = {"EDITOR": "made-up-ed", "ANTHROPIC_API_KEY": "made-up-other", "OTHER": "x"}
    key = user.add_key("ci")
    show = 'echo "$A|$B|$TOKEN|$EDITOR|${UNSET-no}|$OTHER|$ANTHROPIC_API_KEY"'
    seen = user.sh(show, *as_claude("ci"), "-e", "A=flag", env=outside).stdout
    assert (
        seen == f'flag|{user.project}/x ${{HOME}} {{"a": 1}}|made-up-token|made-up-ed|no||{key}\n'
    )
    assert "made-up" not in user.run("--dry-run", "run", "true", env=outside).stdout
    assert not files_holding("made-up-token", user.state, "/dev/shm")

    (user.home / "token").unlink()
    assert "projectEnv's TOKEN gives no value" in user.refusal("run", "true")


@pytest.mark.parametrize(
    "text, words",
    [
        ("filesystem: {mounts: [{path: '{hom}/x'}]}", "unknown template variable {hom}"),
        ("filesystem: {mounts: [{path: x, mode: write}]}", "mode must be ro or rw"),
        ("filesystem: {denied: ['*.db']}", "takes no patterns"),
        ("filesystem: {secretPatterns: ['(']}", "regular expressions"),
        ("projectEnv: {A-B: c}", "a variable must be a name"),
    ],
)
def test_bad_setting_is_refused_with_its_line(user, text, words):
    user.configure("\n" + text)
    line = user.refusal("run", "true")
    assert "config.yaml:2: " in line and words in line


@pytest.mark.parametrize("is_home_writable", [False, True])
def test_read_only_mount_in_a_writable_one_stays_so_when_the_host_replaces_it(
    user, is_home_writable
):
    file = user.write("lib/etc/conf", "old")
    user.configure("filesystem: {mode: permissive}" if is_home_writable else "")
    shell = user.shell(*([] if is_home_writable else ["--rw", user.home / "lib"]), "--ro", file)
    assert not works(shell, "mv ~/lib/etc ~/lib/moved")
    user.write("lib/draft", "new").rename(file)
    wait_until(lambda: not works(shell, f"test -w {file}"))
    assert shell(f"cat {file}") == "new" and works(shell, f"touch {file.parent}/other")


def test_folder_above_a_read_only_mount_stays_in_place_when_the_host_replaces_it(user):
    file = user.write("lib/etc/conf", "old")
    shell = user.shell("--rw", user.home / "lib", "--ro", file)
    shutil.rmtree(file.parent)
    user.write(file, "new")
    wait_until(lambda: not works(shell, f"test -w {file}"))
    assert not works(shell, "mv ~/lib/etc ~/lib/moved")
    assert works(shell, "mkdir ~/lib/own && mv ~/lib/own ~/lib/moved")


def test_read_only_mount_between_writable_ones_stays_so_when_the_host_replaces_it(user):
    user.project = user.new_project("src/group/app")
    group = user.project.parent
    out = user.write("src/conf/out/file", "").parent
    flags = ["--rw", group.parent, "--ro", group, "--ro", out.parent, "--rw", out]
    shell = user.shell(*flags)
    assert works(shell, f"touch {out}/made made && git add made")
    assert not works(shell, f"touch {group}/made") and not works(shell, f"touch {out}/../made")
    shutil.rmtree(out.parent)
    out.parent.mkdir()
    wait_until(lambda: not works(shell, f"test -w {out.parent}"))
    assert works(shell, "touch more")
    user.configure("filesystem: {mounts: [{path: '~/src', mode: rw}, {path: '~/src/group'}]}")
    user.run("check")
