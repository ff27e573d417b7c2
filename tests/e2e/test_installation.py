"""What is installed beside the programs: man pages, systemd's units, the AppArmor profile."""

import os
import re
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import processes
from harness.user import (
    LOGIN,
    SLOP,
    as_claude,
    assert_no_sanitizer_report,
    finish,
    wait_until,
)

PREFIX = Path(SLOP).parent.parent
SHARE = PREFIX / "share"
BROKER = PREFIX / "libexec/slop/slop-broker"
PROFILE = SHARE / "slop/apparmor/slop-bwrap"


def test_man_pages_are_well_formed():
    pages = [SHARE / "man/man1/slop.1", SHARE / "man/man5/slop.yaml.5"]
    subprocess.run(["mandoc", "-Tlint", "-Wwarning", *pages], check=True)
    assert not any(re.search("@[A-Z]+@", page.read_text()) for page in pages)


def test_man_page_has_every_verb_and_option_and_no_other_option(user):
    def offered(*words):
        return user.run("complete", "--", *words).stdout.split()[1:]

    command = ["mandoc", "-Tascii", "-Owidth=500", SHARE / "man/man1/slop.1"]
    page = re.sub(".\b", "", subprocess.check_output(command, text=True))
    options = set(re.findall(r"--[a-z-]+", user.run("--help").stdout))
    options |= {"--wl-add", "--wl-del", "--wl-list", "--log"}
    for verb in [*offered(""), "complete"]:
        if verb in offered("--as", ""):
            assert verb in page
            continue
        for words in [[verb, action] for action in offered(verb, "")] or [[verb]]:
            assert re.search(rf"^ {{7}}(slop .*, )?slop {' '.join(words)}\b", page, re.M), words
            options |= set(offered(*words, "-"))
    assert set(re.findall(r"--[a-z][a-z-]+", page)) - {"--user", "--now"} == options


def test_apparmor_profile_parses_as_far_as_this_parser_can():
    """AppArmor 3 knows neither the userns rule nor its ABI, and reads only the rest."""
    text = PROFILE.read_text()
    if not Path("/etc/apparmor.d/abi/4.0").exists():
        text = text.replace("<abi/4.0>", "<abi/3.0>").replace("userns,", "")
    command = ["/sbin/apparmor_parser", "--skip-kernel-load", "--skip-cache", "--names"]
    assert subprocess.check_output(command, input=text, text=True) == "slop-bwrap\n"


def test_doctor_offers_the_installed_profile(user):
    script = "case $1 in --version) echo bubblewrap 0.12.0;; --help) echo --disable-userns"
    script += ";; *) echo bwrap: setting up uid map: Permission denied >&2; exit 1;; esac"
    denied = user.write("bin/bwrap", f"#!/bin/sh\n{script}\n", 0o755)
    user.configure(f"bwrapPath: {denied}")
    restrict = "mount -t tmpfs tmpfs /proc/sys/kernel && "
    restrict += 'echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns && exec "$@"'
    rows = user.json("doctor", wrap=["unshare", "-rm", "sh", "-c", restrict, "sh"], status=1)

    (write, _), *_ = (row["commands"] for row in rows if row["check"] == "apparmor")
    line = PROFILE.read_text().splitlines()[-1].replace("/usr/bin/bwrap", str(denied))
    assert write == f"echo '{line}' | tee /etc/apparmor.d/{PROFILE.name}"


@pytest.fixture
def activation(user):
    """Where the socket unit listens, for this user."""
    user.env["XDG_RUNTIME_DIR"] = tempfile.mkdtemp(dir="/dev/shm")
    unit = (SHARE / "systemd/user/slop-broker.socket").read_text()
    assert "\nAccept=yes\n" in unit
    path = Path(re.search("ListenStream=(.*)", unit)[1].replace("%t", user.env["XDG_RUNTIME_DIR"]))
    path.parent.mkdir(0o700)
    return path


@pytest.fixture
def systemd(user, activation):
    """systemd(program) does what the units do, and gives its pid."""
    started = []

    def start(program=BROKER):
        command = ["systemd-socket-activate", "--accept", "--listen", activation, program]
        started.append(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        assert "Listening" in started[-1].stderr.readline()
        return started[-1].pid

    yield start
    user.run("broker", "stop")
    for process in started:
        process.terminate()
        assert_no_sanitizer_report(process.communicate()[1])


def test_units_pass_systemd_analyze(user, activation):
    for unit in (SHARE / "systemd/user").iterdir():
        text = re.sub('ExecStart="/.*/libexec/', f'ExecStart="{PREFIX}/libexec/', unit.read_text())
        user.write(f"units/{unit.name}", text)
    command = ["systemd-analyze", "--user", "--man=no", "verify", *user.home.glob("units/*")]
    result = subprocess.run(command, env=user.env, capture_output=True, text=True)
    assert result.returncode == 0 and "slop-broker" not in result.stdout + result.stderr, result


def test_systemd_runs_the_broker_which_still_stops_and_starts_again(user, activation, systemd):
    manager = systemd()
    user.run("broker", "status", status=1)
    key = user.add_key("ci")
    first = user.broker()["pid"]
    assert first in processes.family(manager)
    assert user.sh("echo $ANTHROPIC_API_KEY", *as_claude("ci")).stdout == key + "\n"
    assert not user.can(f"test -e {activation}")
    assert not user.can(f"test -e {activation}", "--profile", "full", "--net", "blocked")

    user.run("broker", "stop")
    wait_until(lambda: not processes.is_alive(first))
    user.run("broker", "status", status=1)

    for racer in [user.start("accounts", "list") for _ in range(8)]:
        finish(racer)
    assert user.broker()["pid"] in processes.family(manager)


def test_a_live_login_passes_from_a_plain_broker_to_systemds(user, systemd):
    user.add_login("acme", '{"n": 1}')
    launch = user.hold(*as_claude("acme"), then=f"""echo '{{"n": 2}}' > {LOGIN}""")
    manager = systemd()
    user.run("broker", "stop")
    user.run("ps")
    assert user.broker()["pid"] in processes.family(manager)
    finish(launch)
    assert user.login_of("acme") == '{"n": 2}\n'


def test_failure_of_systemds_broker_reaches_the_user(user, systemd):
    systemd()
    user.write(user.state / "slop/registry.db", "")
    assert "registry.db" in user.refusal("accounts", "list", status=1)


@pytest.mark.parametrize("program", ["another installation's", "broken"])
def test_a_unit_with_the_wrong_program_is_passed_over(user, systemd, program):
    manager = systemd("/bin/false" if program == "broken" else shutil.copy(BROKER, user.home))
    user.add_key("ci")
    assert user.broker()["pid"] not in processes.family(manager)


def test_a_socket_that_nobody_serves_is_passed_over(user, activation):
    with socket.socket(socket.AF_UNIX) as silent:
        silent.bind(os.fspath(activation))
        silent.listen()
        user.add_key("ci")
        assert silent.accept()[0].recv(1) == b""
