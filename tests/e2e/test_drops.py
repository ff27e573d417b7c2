"""A file that is dropped on the terminal arrives, and so does a pasted image; nothing else."""

import base64
import os
import signal
import struct
import subprocess
import time
import zlib

import pytest

from harness.drops import KEPT_OUT, Program
from harness.user import as_claude, wait_until

CONTROL_V = b"\x16"


def make_png(red):
    def chunk(kind, data):
        return (
            struct.pack("!I", len(data)) + kind + data + struct.pack("!I", zlib.crc32(kind + data))
        )

    head = chunk(b"IHDR", struct.pack("!IIBBBBB", 8, 8, 8, 2, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress((b"\0" + bytes([red, 0, 0]) * 8) * 8))
    return b"\x89PNG\r\n\x1a\n" + head + pixels + chunk(b"IEND", b"")


@pytest.fixture
def xclip(user):
    """An X server. Calling the result puts something on its clipboard."""
    reader, writer = os.pipe()
    command = ["Xvfb", "-displayfd", str(writer), "-nolisten", "tcp", "-nolisten", "unix"]
    command += ["-noreset", "-screen", "0", "64x64x8"]
    server = subprocess.Popen(command, pass_fds=[writer], stderr=subprocess.DEVNULL)
    os.close(writer)
    with open(reader) as number:
        user.env["DISPLAY"] = f":{int(number.readline())}"

    def put(content, kind):
        owner = ["xclip", "-selection", "clipboard", "-target", kind]
        quiet = {"env": user.env, "stderr": subprocess.DEVNULL}
        subprocess.run(owner, input=content, stdout=subprocess.DEVNULL, **quiet)
        wait_until(lambda: subprocess.run([*owner, "-o"], stdout=-1, **quiet).stdout == content)

    yield put
    server.terminate()
    server.wait()


def test_dropped_file_comes_alone_as_a_read_only_copy(user):
    file = user.write("Pictures/shot", "first")
    beside = user.write("Pictures/beside", "")
    program = Program(user)
    assert not program.has(file)
    assert program.paste(file) == ""
    assert program.run(f"cat {file}") == "first" and not program.has(beside)
    assert "Read-only" in program.run(f"echo > {file}")

    file.write_text("second")
    assert program.run(f"cat {file}") == "first"
    program.paste(file)
    assert program.run(f"cat {file}") == "second"
    assert not Program(user).has(file)


def test_copy_that_cannot_be_at_the_files_path_is_named_after_it(user):
    file = user.write(".cache/shots/one.png", "image")
    program = Program(user)
    copy = program.paste(file).removeprefix("\033[200~ ").removesuffix("\033[201~")
    assert copy.endswith(".png") and program.run(f"cat {copy}") == "image"
    assert not program.has(file.parent)


def test_drop_is_known_in_each_terminals_spelling(user):
    (user.home / "Linked").symlink_to("Files")
    program = Program(user)
    for name, spelling in {
        "a b": "'{}/a b' ",
        "it's": "'{}/it'\\''s'",
        "c d": "{}/c\\ d ",
        "e f": '"{}/e f"',
        "g h": "{}/g h",
        "é j": "file://{}/%C3%A9%20j\r\n",
        "k": "file://localhost{}/k",
    }.items():
        file = user.write(f"Files/{name}", "")
        assert not program.has(file)
        assert program.paste(spelling.format(file.parent)) == ""
        assert program.has(file), spelling

    user.write("Files/last", "")
    program.paste(user.home / "Linked/last")
    assert program.has(user.home / "Linked/last")


def test_nothing_else_is_a_drop(user):
    file = user.write("Files/one", "")
    own = user.write("app/own", "")
    program = Program(user)
    for text in (
        f"see {file}",
        f"'{file}' '{file}'",
        f"{file}\r{file}",
        f"{file.parent}/../Files/one",
        f"file://elsewhere{file}",
        "/compact",
        own,
        "/usr/bin",
        "x" * 3000,
    ):
        assert program.paste(text) == ""
    assert program.gets(bytes(file)) == bytes(file)

    program.run(f"printf '\\033[200~{file}\\033[201~' > /dev/tty")
    program.send(b"\033[200~" + bytes(file))
    time.sleep(0.6)  # as when it is typed
    program.gets(b"\033[201~")
    assert not program.has(file) and program.run(f"echo > {own}") == ""
    program.paste(file)
    assert program.has(file)


def test_refused_drop_says_why(user):
    user.configure("filesystem: {denied: [~/private]}")
    key = user.write("key", "text", 0o600)
    user.sh("true", cwd=user.write("earlier/file", "").parent)
    user.new_project("client")
    (user.project / "link").symlink_to(user.write("plain", ""))
    program = Program(user)
    user.run("accounts", "add", "late", "--type", "apikey", "--key-file", key)
    with open(user.home / "large", "w") as large:
        large.truncate((32 << 20) + 1)
    secret = user.write("notes.txt", "-----BEGIN RSA PRIVATE KEY-----\nmade up\n")

    for path, reason in [
        (user.write("Files/.env", "A=1"), "looks like a secret"),
        (secret, "looks like a secret"),
        (user.write(".ssh/config", ""), "credentials"),
        (user.write(".config/pip/pip.conf", ""), "credentials"),
        (user.write(".claude/projects/x/1.jsonl", ""), "credentials"),
        (user.state / "slop/registry.db", "credentials"),
        (key, "credentials"),
        (user.write("private/file", ""), "denied"),
        (user.project / "link", "a link"),
        (user.home / "earlier/file", "another project"),
        (user.write("client/src/file", ""), "another project"),
        (user.home / "large", "larger than 32 MiB"),
        (user.home / "Files", "no plain file"),
    ]:
        note = program.paste(path)
        assert KEPT_OUT in note and reason in note and str(user.home) not in note, path
        assert not program.has(path), path

    user.run("unmask", secret)
    assert program.paste(secret) == "" and program.has(secret)


def test_path_that_any_jail_has_put_on_the_clipboard_lets_nothing_in(user):
    own, others, trimmed, free = (user.write(f"Files/{name}", "") for name in "abcd")
    earlier = Program(user, cwd=user.new_project("other"))
    assert earlier.copy(f"file://{others}")
    earlier.process.terminate()
    earlier.finish()

    program = Program(user)
    assert program.copy(str(own)) and program.copy(f"\n {trimmed.parent}/\u200b\t{trimmed.name}\n")
    for path in (own, others, trimmed):
        assert "on the clipboard" in program.paste(path)
        assert not program.has(path)
    assert not program.copy(f"\033[201~\033[200~{free}") and not program.copy("\x16")
    assert program.paste(free) == "" and program.has(free)


def test_only_an_agents_paste_key_brings_an_image_and_never_text(user, xclip):
    xclip(image := make_png(1), "image/png")
    assert Program(user).press(CONTROL_V) == CONTROL_V

    program = Program(user, *as_claude(), "-e", "DISPLAY")
    assert "open display" in program.run("xclip -selection clipboard -target image/png -o")
    assert program.paste("\x16") == "" and not program.has("/.slop/drops")
    for key in (CONTROL_V, b"\033[118;5u", b"\033[27;5;118~"):
        path = program.press(key).removeprefix(b"\033[200~").removesuffix(b"\033[201~")
        assert program.gets(b"!cat " + path) == image

    xclip(b"a password", "UTF8_STRING")
    assert program.press(CONTROL_V) == CONTROL_V
    assert program.run("grep -r password /.slop/drops") == ""


def test_paste_key_that_slop_was_too_busy_for_brings_no_later_image(user, xclip):
    program = Program(user, *as_claude())
    program.process.send_signal(signal.SIGSTOP)
    assert program.press(CONTROL_V) == CONTROL_V
    xclip(make_png(1), "image/png")
    program.process.send_signal(signal.SIGCONT)
    user.run("grant", "--ro", user.write("notes", ""))  # it has caught up
    assert not program.has("/.slop/drops")
    assert b"/.slop/drops/1.png" in program.press(CONTROL_V)


def test_claude_gets_a_dropped_image_and_a_pasted_one(user, providers, xclip, tmux):
    dropped = user.write("Pictures/a shot.png", make_png(10))
    planted = user.write("Pictures/planted.png", make_png(20))
    xclip(make_png(30), "image/png")
    user.add_key("work")
    Program(user).copy(str(planted))
    flags = " ".join(providers.flags)
    tmux.type(f"DISPLAY={user.env['DISPLAY']} slop {flags} --account work claude")
    tmux.expect("shift+tab to cycle")

    def drop(path):
        tmux.tmux("set-buffer", f"'{path}' ", ";", "paste-buffer", "-p")

    drop(dropped)
    tmux.expect("[Image #1]")
    tmux.keys("C-v")
    tmux.expect("[Image #2]")
    drop(planted)
    tmux.expect("on the clipboard")
    tmux.keys("Enter")

    sent = wait_until(lambda: [x for x in providers.bodies if b"image/png" in x])[0]
    found = [base64.b64encode(make_png(red)) in sent for red in (10, 20, 30)]
    assert found == [True, False, True]
