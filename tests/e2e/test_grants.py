"""slop grant and slop unmask reach a launch that is running."""

import json
import os
import shutil
import signal
import socket
import subprocess

import pytest

from harness import processes
from harness.desktop import Desktop
from harness.terminal import Pty
from harness.user import SLOP, as_claude, finish, wait_until, works

SECRET = "TOKEN=made-up-secret-value\n"
SERVE = "python3 -m http.server {} --bind 127.0.0.1 >/dev/null 2>&1 &"


def refusal(user, *args, status=1, **options):
    return user.refusal("grant", *args, status=status, **options)


def serve(shell, port):
    shell(SERVE.format(port))
    wait_until(lambda: works(shell, f"curl localhost:{port}"))


def is_open(port):
    with socket.socket() as client:
        if client.connect_ex(("127.0.0.1", port)) != 0:
            return False
        client.sendall(b"GET / HTTP/1.0\r\n\r\n")
        return client.recv(12) == b"HTTP/1.0 200"


@pytest.mark.parametrize("settings", ["", "nesting: true"])
def test_folder_comes_read_only_and_then_writable_until_the_launch_ends(user, settings):
    user.configure(settings)
    notes = user.write("notes/today", "text")
    shell = user.shell()
    assert not works(shell, f"cat {notes}")

    user.run("grant", "--ro", "../notes")
    assert shell(f"cat {notes}") == "text"
    assert "Read-only" in shell(f"touch {notes.parent}/new 2>&1")
    assert str(notes.parent) in json.loads(shell("slop status --json"))[0]["readOnly"]

    user.run("grant", "--rw", notes.parent)
    shell(f"echo new > {notes.parent}/new")
    assert (notes.parent / "new").read_text() == "new\n"
    (status,) = json.loads(shell("slop status --json"))
    assert str(notes.parent) in set(status["writable"]) - set(status["readOnly"])
    finish(shell.process)
    assert not user.can(f"cat {notes}")


@pytest.mark.parametrize("download", [".cache/Cypress/1.0/program", "unused"])
def test_file_socket_link_and_cache_come_at_their_own_paths(user, download):
    user.write(download, "")
    file = user.write("one/file", "file")
    user.write("one/beside", "")
    user.write("real/linked", "linked")
    (user.home / "link").symlink_to("real")
    model = user.write(".cache/models/weights", "weights")
    server = socket.create_server(str(user.home / "db.sock"), family=socket.AF_UNIX)
    connect = "socat -u /dev/null UNIX:$HOME/db.sock"
    shell = user.shell()
    assert not works(shell, connect)

    paths = [file, user.home / "link", model.parent, user.home / "db.sock"]
    user.run("grant", *(word for path in paths for word in ("--ro", path)))
    assert shell(f"cat {file} ~/link/linked {model}; ls ~/one") == "filelinkedweightsfile\n"
    assert works(shell, connect)
    server.close()


@pytest.mark.parametrize("at_launch", [False, True])
def test_what_was_replaced_comes_when_it_is_granted_again(user, at_launch):
    file, folder = user.write("notes", "old"), user.write("lib/dist/file", "old").parent
    both = ["--rw", file, "--ro", folder]
    shell = user.shell(*both * at_launch)
    user.run("grant", *both)
    for text in ("second", "third"):
        user.write("draft", text).rename(file)
        shutil.rmtree(folder)
        user.write("lib/dist/file", text)
        user.write("lib/dist/key.pem", SECRET)
        assert text not in shell(f"cat {file} {folder}/file 2>&1")
        user.run("grant", "--rw", file, "--ro", folder / "file")
        assert shell(f"cat {file} {folder}/file; echo -n ! >> {file}") == text * 2
        assert file.read_text() == f"{text}!"
        assert not works(shell, f"cat {folder}/key.pem")
        assert not works(shell, f"touch {folder}/new")
    user.write("lib/dist/.env", SECRET)
    wait_until(lambda: "slop-masked" in shell(f"cat {folder}/.env"))


def test_file_that_an_editor_has_kept_as_a_backup_is_granted_again(user):
    file = user.write("notes", "old")
    shell = user.shell("--ro", file)
    file.rename(user.home / "notes~")
    user.write("notes", "new")
    user.run("grant", "--ro", file)
    assert shell(f"cat {file}") == "new"
    assert not works(shell, f"touch {file}")


def test_folder_that_was_moved_away_must_be_deleted_first(user):
    folder = user.write("lib/dist/file", "old").parent
    shell = user.shell("--ro", folder)
    former = folder.rename(user.home / "former")
    user.write("lib/dist/file", "new")
    assert "was moved away" in refusal(user, "--ro", folder)
    shutil.rmtree(former)
    user.run("grant", "--ro", folder)
    assert shell(f"cat {folder}/file") == "new"


def test_replaced_folder_is_not_granted_again_over_the_mounts_in_it(user):
    inner = user.write("lib/conf/file", "").parent
    shell = user.shell("--rw", inner.parent, "--ro", inner)
    shutil.rmtree(inner.parent)
    user.write("lib/conf/file", "")
    assert "holds another" in refusal(user, "--rw", inner.parent)
    assert not works(shell, f"touch {inner}/file")


def test_secret_that_was_moved_out_of_a_replaced_folder_stays_masked(user):
    part = user.write("lib/part/.env", SECRET).parent
    shell = user.shell("--ro", part.parent)
    assert "slop-masked" in shell(f"cd {part}; cat .env")
    part.rename(user.home / "kept")
    part.parent.rmdir()
    part.parent.mkdir()
    user.run("grant", "--ro", part.parent)
    assert "made-up" not in shell("cat .env 2>&1")


def test_folder_comes_where_the_jails_root_is_read_only(user):
    shell = user.shell()
    assert not works(shell, "ls /var/lib/apt")
    user.run("grant", "--ro", "/var/lib/apt")
    assert works(shell, "ls /var/lib/apt/lists")
    assert not works(shell, "mkdir /var/lib/other")


NESTED = "unshare --map-root-user --mount --propagation slave"
WATCH = """
import os, sys
seen = set()
while not os.path.exists(sys.argv[1] + "/plain"):
    for folder, _, names in [*os.walk("/.slop/staging"), (sys.argv[1], 0, [".env"])]:
        for name in names:
            try:
                seen.add(open(f"{folder}/{name}").read())
            except OSError:
                pass
print(*seen, open(sys.argv[1] + "/.env").read())
"""


@pytest.mark.parametrize("wrap", ["", pytest.param(NESTED, marks=pytest.mark.user_only)])
def test_secret_is_masked_before_the_jail_can_see_its_folder(user, wrap):
    user.configure("nesting: true" if wrap else "")
    for number in range(200):
        user.write(f"lib/{number}/.env", SECRET)
    lib = user.write("lib/.env", SECRET).parent
    user.write("lib/plain", "")
    user.write("app/watch.py", WATCH)
    launch = user.hold(first=f"{{ {wrap} python3 watch.py {lib} & }}", then="wait")
    assert "201 files are masked" in user.run("grant", "--ro", lib).stderr
    assert set(finish(launch).split()) == {"TOKEN=slop-masked"}


def test_secret_that_appears_later_is_masked_also_beneath_a_second_grant(user):
    lib = user.write("lib/plain", "").parent
    shell = user.shell()
    user.run("grant", "--ro", lib)
    shell(f"cd {lib}")
    user.run("grant", "--rw", lib)
    user.write("lib/.env", SECRET)
    wait_until(lambda: shell(f"cat .env {lib}/.env") == "TOKEN=slop-masked\n" * 2)


def test_secret_is_masked_in_a_folder_that_has_replaced_one_of_an_earlier_grant(user):
    early, late = (user.write(f"lib/{name}/plain", "").parent for name in ("early", "late"))
    shell = user.shell()
    user.run("grant", "--ro", early, "--ro", late)

    def replace(folder):
        folder.rename(user.home / folder.name)
        user.write(folder / ".env", SECRET)

    replace(early)
    user.run("grant", "--ro", "../lib")
    assert shell(f"cat {early}/.env") == "TOKEN=slop-masked\n"
    replace(late)
    wait_until(lambda: shell(f"cat {late}/.env") == "TOKEN=slop-masked\n")


def test_what_is_denied_or_read_only_is_so_in_a_granted_folder(user):
    user.configure("filesystem: {denied: [~/lib/deep/private], readOnly: [~/lib/fixed]}")
    for name in ("deep/private/file", "fixed/file", "key", "open"):
        user.write(f"lib/{name}", "text", 0o600)
    shell = user.shell()
    user.run("accounts", "add", "late", "--type", "apikey", "--key-file", user.home / "lib/key")
    user.run("grant", "--rw", user.home / "lib")
    shell("cd ~/lib")
    assert works(shell, "cat open fixed/file && touch open")
    for line in ("cat deep/private/file", "mv deep moved", "touch fixed/file", "cat key"):
        assert not works(shell, line), line


def test_package_managers_settings_come_only_by_their_own_name(user):
    for name in (".config/pip/pip.conf", ".config/uv/uv.toml", ".pypirc"):
        user.write(name, "# mine\n")
    shell = user.shell("--ro", user.home / ".pypirc")
    user.run("grant", "--ro", user.home / ".config/pip")
    user.run("grant", "--ro", user.home / ".config")
    assert works(shell, "grep mine ~/.config/pip/pip.conf")
    assert not works(shell, "grep mine ~/.config/uv/uv.toml")


def test_grant_is_refused_as_the_option_is_and_changes_nothing(user):
    user.configure("filesystem: {denied: [~/private]}")
    good = user.write("good/file", "").parent
    for name in (".ssh/config", "private/file"):
        user.write(name, "")
    (user.project / "link").symlink_to(good)
    shell = user.shell()
    for option, path in [
        ("--ro", user.home / ".ssh"),
        ("--ro", user.home),
        ("--ro", user.home / "private"),
        ("--ro", user.home / "missing"),
        ("--ro", user.project / "link"),
        ("--ro", "/proc"),
        ("--rw", "/etc"),
        ("--rw", user.home / ".config/slop"),
        ("--rw", user.project / ".git/hooks"),
    ]:
        at_launch = user.refusal("run", option, path, "--", "true").removeprefix("error: ")
        assert refusal(user, "--rw", good, option, path).endswith(at_launch)
    assert not works(shell, f"ls {good}")
    assert str(good) not in map(os.readlink, (user.state / "slop/exposed").iterdir())


@pytest.mark.parametrize("settings", ["", "nesting: true"])
def test_folder_with_slops_own_files_is_not_granted_writable_with_nesting(user, settings):
    user.configure(settings)
    shell = user.shell()
    result = user.run("grant", "--rw", "../.config", status=1 if settings else 0)
    assert ("cannot stay read-only" in result.stderr) == bool(settings)
    assert works(shell, "test -e ~/.config/slop/config.yaml") != bool(settings)


def test_what_a_running_jail_cannot_take_is_refused(user):
    project = user.new_project("src/app")
    (project / "part").mkdir()
    shell = user.shell(cwd=project)
    assert f"overlaps {project}" in refusal(user, "--ro", "..", cwd=project)
    assert "nothing can be taken" in refusal(user, "--ro", "part", cwd=project)
    user.run("grant", "--rw", "part", cwd=project)

    notes = user.write("notes/file", "").parent
    shell("ln -s /tmp ~/notes")
    first = user.write("first", "")
    assert "link on the way" in refusal(user, "--ro", first, "--ro", notes, cwd=project)
    assert refusal(user, "--ro", "/etc/apt", cwd=project).endswith("Launch with that mount.")
    assert not works(shell, f"cat {first}")
    shell("rm ~/notes")
    user.run("grant", "--ro", notes, cwd=project)
    assert works(shell, "cat ~/notes/file")


@pytest.mark.root_only
def test_folder_that_cannot_be_scanned_is_refused_and_the_launch_goes_on(user):
    closed = user.write("lib/closed/.env", SECRET).parent
    os.chown(closed, 4242, 4242)
    closed.chmod(0o711)
    shell = user.shell()
    assert "cannot look for secrets" in refusal(user, "--ro", closed.parent)
    assert not works(shell, "ls ~/lib")
    finish(shell.process)


def test_writable_folder_counts_as_exposed_from_then_on(user):
    lib, notes = user.write("lib/file", "").parent, user.write("notes/file", "").parent
    (lib / "link").symlink_to(notes)
    assert user.can(f"ls {notes}", "--ro", lib / "link")
    user.shell()
    user.run("grant", "--rw", lib)
    assert "could have made a link" in user.refusal("run", "--ro", lib / "link", "--", "true")
    assert "could have made a link" in refusal(user, "--ro", lib / "link")


@pytest.mark.parametrize("settings, runs", [("", True), ("tools: {only: [bash, cat]}", False)])
def test_granted_folder_has_no_programs_under_limited_tools(user, settings, runs):
    user.configure(settings)
    program = user.write("lib/program", "#!/bin/bash\n", 0o755)
    shell = user.shell()
    user.run("grant", "--rw", program.parent)
    assert works(shell, program) == runs
    (line,) = (x for x in shell("cat /proc/self/mounts").splitlines() if f"{program.parent} " in x)
    assert ("noexec" in line) != runs


@pytest.mark.parametrize("mode", ["whitelist", "ask", "unrestricted"])
def test_ports_are_forwarded_and_published(user, listen, mode):
    listen("127.0.0.1", 5432)
    listen("127.0.0.1", 5433)
    shell = user.shell("--net", mode)
    serve(shell, 3000)
    assert not works(shell, "curl localhost:5432") and not is_open(3000)

    user.run("grant", "--forward", "5432", "--publish", "3000")
    assert shell("curl -s localhost:5432") == "127.0.0.1" and is_open(3000)
    assert not works(shell, "curl localhost:5433")
    user.run("grant", "--forward", "6000:5433", "--publish", "8080:3000")
    assert works(shell, "curl localhost:6000") and is_open(8080) and is_open(3000)
    (status,) = json.loads(shell("slop status --json"))
    assert (status["forward"], status["publish"]) == ("5432, 6000:5433", "3000, 8080:3000")

    members = processes.family(shell.process.pid)
    assert "localhost:5432" not in shell.process.communicate()[1]
    wait_until(lambda: not any(map(processes.is_alive, members)))
    assert not is_open(3000)


def test_port_that_cannot_be_had_refuses_the_whole_grant(user, listen):
    notes = user.write("notes/file", "").parent
    listen("127.0.0.1", 4000)
    shell = user.shell("--publish", "3000")
    serve(shell, 5000)
    for option, port, words in [
        ("--publish", "4000", "cannot publish port 4000"),
        ("--forward", "5000", "cannot forward port 5000"),
        ("--forward", "3000", "both forwarded and published"),
    ]:
        assert words in refusal(user, "--ro", notes, "--publish", "5001:5000", option, port)
    assert not works(shell, f"ls {notes}") and not is_open(5001)
    assert "is not like 3000" in refusal(user, "--forward", "x", status=2)


def test_blocked_and_sealed_launches_refuse_ports_as_at_their_start(user):
    blocked = user.hold("--net", "blocked")
    assert "blocked" in refusal(user, "--forward", "5432")
    finish(blocked)

    user.add_key("work")
    user.run("accounts", "seal", "work")
    shell = user.shell(*as_claude("work"))
    port = shell("echo -n ${SLOP_RELAY_URL##*:}")
    assert "is the relay's" in refusal(user, "--forward", port)
    user.run("grant", "--forward", "5432")


def test_grant_reaches_this_projects_launches_of_one_account(user):
    notes = user.write("notes/file", "")
    assert "no launch is running" in refusal(user, "--ro", notes)
    assert "takes --ro" in refusal(user, status=2)
    elsewhere = user.shell(cwd=user.new_project("other"))
    first, second = user.shell(), user.shell()
    assert "only one launch" in refusal(user, "--publish", "3000")
    user.run("grant", "--ro", notes)
    assert [works(x, f"cat {notes}") for x in (first, second, elsewhere)] == [True, True, False]

    user.add_key("work")
    more = user.write("more", "")
    work = user.shell(*as_claude("work"))
    assert f"--launch {work.process.pid} (work)" in refusal(user, "--ro", more)
    assert "no running launch" in refusal(user, "--ro", more, "--launch", os.getpid())
    user.run("grant", "--ro", more, "--launch", work.process.pid, cwd="/")
    assert [works(x, f"cat {more}") for x in (first, work)] == [False, True]


def test_nothing_inside_can_grant(user):
    user.configure("nesting: true")
    notes = user.write("notes/file", "")
    shell = user.shell()
    for line in (f"grant --ro {notes}", f"unmask {notes}"):
        assert "does not work inside a Jail" in shell(f"{SLOP} {line} 2>&1")
    assert shell("find /run /.slop /dev/shm -type s") == ""
    assert not works(shell, f"cat {notes}")


def test_launch_that_is_stopped_takes_a_grant_and_stays_stopped(user, tmux):
    notes = user.write("notes/file", "the notes\n")
    tmux.type(f"slop run -- sh -c 'echo re''ady; read line; cat {notes}'")
    tmux.expect_line("ready")
    (launch,) = user.json("ps")
    tmux.keys("C-z")
    tmux.expect("Stopped")
    tmux.type("slop grant --ro ../notes")
    tmux.expect("has it")
    state = ["ps", "-o", "state=", str(launch["pid"])]
    wait_until(lambda: subprocess.check_output(state) == b"T\n")
    tmux.type("fg")
    wait_until(lambda: subprocess.check_output(state) != b"T\n")
    tmux.type("")
    tmux.expect_line("the notes")


def test_unmask_and_its_revocation_reach_every_launch_that_sees_the_file(user):
    env = user.write("app/.env", SECRET)
    user.git("remote", "add", "origin", "https://me:made-up-password@one.test/app")
    here, granted = user.shell(), user.shell(cwd=user.new_project("other"))
    user.run("grant", "--ro", user.project, "--launch", granted.process.pid)

    def is_shown():
        seen = here(f"cat {env} .git/config") + granted(f"cat {env} ../app/.git/config")
        assert seen.count("made-up") in (0, 4), seen
        assert (str(env) in json.loads(here("slop status --json"))[0]["masked"]) != (SECRET in seen)
        return SECRET in seen

    assert not is_shown()
    user.run("unmask", ".env", ".git/config")
    assert is_shown()
    assert here("git status --short") == "?? .env\n"
    assert works(here, "cp .env new && mv new .env")
    user.write("app/.env.new", SECRET).rename(env)
    user.run("unmask", "--revoke", ".env", ".git/config")
    assert not is_shown()


def test_guard_reloads_its_records_while_the_jail_changes_gits_config(user):
    user.run("unmask", *(user.write(f"notes/{number}", "") for number in range(3000)))
    shell = user.shell()
    change = "git config remote.origin.url https://one.test/$RANDOM"
    shell(f"for _ in 1 2 3; do while :; do {change}; done >/dev/null 2>&1 & done")
    for number in range(300):
        user.write(f"app/{number}.env", SECRET)
        wait_until(lambda: works(shell, f"grep {number}.env /run/slop/gate/masked"))  # noqa: B023
    assert shell("cat 299.env") == "TOKEN=slop-masked\n"


def test_user_is_told_once_of_a_server_that_lasts_and_is_not_published(user, tmux):
    desktop = Desktop(user)
    servers = " ".join(SERVE.format(port) for port in (45000, 4000, 3000))
    brief = "timeout 1 python3 -m http.server 5000 >/dev/null 2>&1;"
    user.write("app/serve", f"{servers} {brief} cat")
    bus = user.env["DBUS_SESSION_BUS_ADDRESS"]
    tmux.type(f"DBUS_SESSION_BUS_ADDRESS={bus} slop run -a one.test --publish 4000 -- sh serve")
    screen = tmux.expect("slop grant --publish 3000")
    ((summary, body, _),) = wait_until(lambda: desktop.shown)
    assert screen.count("has a server") == 1 and "3000" in summary

    assert not is_open(3000)
    user.run(*body.split("slop ")[-1].split(), cwd="/")
    assert is_open(3000)
    desktop.stop()


def test_nothing_is_drawn_over_an_agents_screen_for_its_server(user):
    script = f"#!/bin/sh\nstty raw -echo; {SERVE.format(3000)} head -c1 >/dev/null; kill $!\n"
    user.env["PATH"] += f":{user.write('tools/own', script, 0o755).parent}"
    user.configure("agents: {own: {}}")
    terminal = Pty(user, "own")
    terminal.expect(b"\033]9;slop: the Jail has a server at port 3000.")
    terminal.send(b"q")
    terminal.finish()
    assert terminal.output.count(b"has a server") == 1
    assert b"had a server at port 3000" in terminal.output


def test_granted_folder_is_disarmed_even_if_the_guard_is_killed(user):
    lib = user.new_project("lib")
    shell = user.shell()
    user.git("config", "core.editor", "users-own", cwd=lib)
    user.run("grant", "--rw", lib)
    shell(f"cd {lib}; git init -q inner; git -C inner config core.fsmonitor planted")
    os.kill(*processes.named(shell.process.pid, "slop-guard"), signal.SIGKILL)
    shell.process.communicate()
    assert "planted" not in (lib / "inner/.git/config").read_text()
    assert user.git("config", "core.editor", cwd=lib) == "users-own\n"


def test_server_behind_an_agent_is_told_to_tmux(user, tmux):
    log = user.home / "told"
    user.write("kit/tmux", f'#!/bin/sh\necho "$@" > {log}', 0o755)
    user.configure("agents: {own: {binary: python3}}")
    tmux.type(f"PATH={user.home}/kit:$PATH slop own -m http.server 8123")
    wait_until(lambda: log.exists() and "slop grant --publish 8123" in log.read_text())
    words = log.read_text().split(maxsplit=3)
    assert tmux.tmux(words[0], "-p", *words[1:]).strip() == words[3].strip()
