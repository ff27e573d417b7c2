"""slop doctor, on hosts that are spoiled within a test's own namespaces."""

import ctypes
import errno
import json
import os
import shutil
import struct

import pytest

from harness.terminal import Pty
from harness.user import SLOP

BWRAP = shutil.which("bwrap")
AGENTS = ["claude", "codex", "opencode", "pi"]
NO_NAMESPACES = "echo 0 > /proc/sys/user/max_user_namespaces"
SUDO = "" if os.getuid() == 0 else "sudo "


def examine(user, *flags, status=0, **options):
    return {row["check"]: row for row in user.json("doctor", *flags, status=status, **options)}


def spoiled(*steps):
    """Runs slop as the root of new namespaces, after the steps."""
    script = f'(PATH={os.defpath} && {" && ".join(steps)}) && exec "$@"'
    return [shutil.which("unshare"), "--map-root-user", "--mount", "/bin/sh", "-c", script, "sh"]


def distribution(user, text):
    return f"mount --bind {user.write('os-release', text)} /etc/os-release"


def apparmor_restricts():
    setting = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"
    return f"mount -t tmpfs tmpfs /proc/sys/kernel && echo 1 > {setting}"


def program(user, path, script):
    return user.write(path, f"#!/bin/sh\nPATH={os.defpath}\n{script}\n", 0o755)


def bubblewrap(user, version, options="--disable-userns", otherwise="true", at="bin"):
    cases = f"--version) echo bubblewrap {version};; --help) echo {options};; *) {otherwise};;"
    return program(user, f"{at}/bwrap", f"case $1 in {cases} esac")


@pytest.fixture
def bare(user):
    """The one folder on PATH. It has pasta, but no bubblewrap."""
    (folder := user.home / "bin").mkdir()
    (folder / "pasta").symlink_to(shutil.which("pasta"))
    user.env["PATH"] = str(folder)
    return folder


@pytest.fixture
def ran(user, bare):
    """What stand-ins for sudo and apt-get were asked. Installing bubblewrap copies the real one."""
    record = user.write("ran", "")
    install = f'case "$*" in *install*bubblewrap) cp {BWRAP} {bare};; esac'
    for name in ("sudo", "apt-get"):
        program(user, bare / name, f'echo {name} "$@" >> {record}; echo chatter; {install}')
    return lambda: record.read_text().splitlines()


INSTALLING = [f"{SUDO}apt-get update", f"{SUDO}apt-get install -y bubblewrap"]


def test_healthy_host_passes_under_both_names_and_outside_a_project(user):
    rows = examine(user, cwd="/")
    for check in ("kernel", "namespaces", "apparmor", "landlock", *AGENTS):
        assert rows[check]["status"] == "ok", rows[check]
    assert BWRAP in rows["bubblewrap"]["detail"]
    assert not user.state.exists()

    user.write("app/slop.yaml", "network: {allow: [untrusted.test]}")
    table = user.run("doctor").stdout
    assert table.split()[:3] == ["CHECK", "STATUS", "DETAIL"]
    assert user.run("setup-linux", cwd=user.home).stdout == table


def test_in_a_jail_it_says_to_run_it_outside(user):
    assert "does not work inside a Jail" in user.sh("slop doctor", status=1).stderr


@pytest.mark.parametrize(
    ("release", "fix"),
    [
        ("ID=debian", "apt-get install -y bubblewrap"),
        ('ID=linuxmint\nID_LIKE="ubuntu debian"', "apt-get install -y bubblewrap"),
        ("ID=fedora", "dnf install -y bubblewrap"),
        ('ID="rocky"\nID_LIKE="rhel centos fedora"', "dnf install -y bubblewrap"),
        ("ID=manjaro\nID_LIKE=arch", "pacman -S --needed --noconfirm bubblewrap"),
        ('ID="opensuse-leap"\nID_LIKE="suse opensuse"', "zypper --non-interactive install bubb"),
        ("ID=alpine", "apk add bubblewrap"),
        ("ID=nixos", "environment.systemPackages = [ pkgs.bubblewrap ];"),
        ("ID=other", "Install your distribution's package of bubblewrap."),
        ("", "Install your distribution's package of bubblewrap."),
    ],
)
def test_missing_bubblewrap_fails_with_the_distributions_fix(user, bare, release, fix):
    output = user.run("doctor", wrap=spoiled(distribution(user, release)), status=1).stdout
    assert "bwrap was not found" in output and fix in output


@pytest.mark.parametrize(
    ("version", "options", "health"),
    [
        ("0.7.0", "--perms", "failed"),
        ("0.10.0", "--bind-fd", "failed"),
        ("0.8.0", "--disable-userns", "advice"),
        ("0.9.0", "--disable-userns --bind-fd", "advice"),
        ("0.11.1", "--disable-userns --bind-fd", "advice"),
        ("0.12.0", "--disable-userns --bind-fd", "ok"),
        ("1.0", "--disable-userns --bind-fd", "ok"),
    ],
)
def test_bubblewrap_is_judged_by_its_options_and_its_version(user, version, options, health):
    user.configure(f"bwrapPath: {bubblewrap(user, version, options)}")
    row = examine(user, status=int(health == "failed"))["bubblewrap"]
    assert (row["status"], row["commands"]) == (health, []) and version in row["detail"]


def test_a_launch_needs_no_option_that_bubblewrap_0_8_lacks_and_0_7_is_refused(user):
    """The stand-in reads the launch's arguments, and passes them on if it knows them all."""
    old = "args info-fd cap-drop as-pid-1 hostname perms file proc symlink ro-bind unshare-[a-z]*"

    def configure(options):
        known = " ".join(f"-e '--{option}'" for option in options.split())
        unknown = f"tr '\\0' '\\n' < /proc/self/fd/$2 | grep -e ^-- | grep -v -x {known}"
        refuse = 'echo "bwrap: Unknown option $option" >&2; exit 1'
        script = f'if option=$({unknown}); then {refuse}; fi; exec {BWRAP} "$@"'
        user.configure(f"bwrapPath: {program(user, 'old/bwrap', script)}")

    configure(f"{old} disable-userns")
    assert user.run("run", "echo", "ran").stdout == "ran\n"
    configure(old)
    assert "too old: slop needs 0.8 or later" in user.refusal("run", "true")


def test_only_a_packaged_bubblewrap_is_upgraded_as_a_package(user):
    old = f"mount --bind {bubblewrap(user, '0.6.1', 'none')} {BWRAP}"
    rows = examine(user, wrap=spoiled(old, distribution(user, "ID=fedora")), status=1)
    assert rows["bubblewrap"]["commands"] == ["dnf upgrade -y bubblewrap"]
    assert rows["namespaces"]["status"] == "unknown"


@pytest.mark.parametrize("path", ["/nowhere/bwrap", "/bin/false"])
def test_wrong_bwrap_path_is_to_be_corrected(user, path):
    user.configure(f"bwrapPath: {path}")
    assert "Correct bwrapPath" in examine(user, status=1)["bubblewrap"]["advice"]


@pytest.mark.user_only
def test_bubblewrap_that_hangs_is_given_up_on(user):
    user.configure(f"bwrapPath: {bubblewrap(user, '0.12.0', otherwise='sleep 600')}")
    assert "did not finish" in examine(user, status=1)["namespaces"]["detail"]


def test_nothing_that_a_jail_could_have_written_is_run(user):
    user.run("run", "true")
    for name in ("bwrap", "sudo", "apt-get", "claude"):
        program(user, f"app/bin/{name}", f"touch {user.home}/ran")
    options = {"env": {"PATH": f"{user.project}/bin"}, "cwd": "/", "status": 1}

    rows = examine(user, **options)
    for check in ("bubblewrap", "claude"):
        assert "a Jail could have written it" in rows[check]["detail"]

    (folder := user.home / "bin").mkdir()
    for name in ("sudo", "apt-get"):
        (folder / name).symlink_to(user.project / "bin" / name)
    options["env"]["PATH"] = str(folder)
    wrap = spoiled(distribution(user, "ID=debian"))
    assert "is not on PATH" in user.refusal("doctor", "--fix", "--yes", wrap=wrap, **options)
    assert not (user.home / "ran").exists()


def test_old_kernel_fails(user):
    row = examine(user, wrap=["setarch", "--uname-2.6"], status=1)["kernel"]
    assert row["status"] == "failed" and "5.12" in row["advice"]


@pytest.mark.parametrize("kind", ["user", "net"])
def test_namespaces_that_are_turned_off_are_turned_on_for_good(user, bare, kind):
    """With the real sysctl, but no package manager. These limits are the namespace's own."""
    shutil.copy(BWRAP, bare)
    (bare / "tee").symlink_to(shutil.which("tee"))
    setting = f"user.max_{kind}_namespaces"
    (folder := user.home / "sysctl.d").mkdir()
    wrap = spoiled(
        f"echo 0 > /proc/sys/user/max_{kind}_namespaces", f"mount --bind {folder} /etc/sysctl.d"
    )
    row = examine(user, wrap=wrap, status=1)["namespaces"]
    assert row["detail"] == f"{setting} is 0"
    assert row["commands"][0] == f"sysctl -w {setting}=16384"
    assert list(folder.iterdir()) == []

    assert examine(user, "--fix", "--yes", wrap=wrap)["namespaces"]["status"] == "ok"
    assert [file.read_text() for file in folder.glob("*.conf")] == [f"{setting}=16384\n"]


def test_nixos_is_told_its_own_way_to_set_it(user):
    wrap = spoiled(NO_NAMESPACES, distribution(user, "ID=nixos"))
    row = examine(user, wrap=wrap, status=1)["namespaces"]
    assert 'boot.kernel.sysctl."user.max_user_namespaces" = 16384;' in row["advice"]
    assert row["commands"] == []


@pytest.mark.parametrize(
    ("step", "advice"),
    [
        ("echo 1 > /proc/sys/user/max_user_namespaces", "Raise the user.max_*_namespaces"),
        ("mount --bind /dev/null /proc/meminfo", "systempaths=unconfined"),
    ],
)
def test_other_obstacles_get_the_advice_that_a_launch_gives(user, step, advice):
    user.run("accounts", "list")
    said = examine(user, wrap=spoiled(step), status=1)["namespaces"]["advice"]
    assert advice in said and said in user.refusal("run", "true", wrap=spoiled(step))


def test_apparmor_gets_a_profile_for_the_real_path_only_if_it_denies(user):
    denial = "echo bwrap: setting up uid map: Permission denied >&2; exit 1"
    real = bubblewrap(user, "0.12.0", otherwise=denial)
    (link := user.home / "link").symlink_to(real)
    user.configure(f"bwrapPath: {link}")
    wrap = spoiled(apparmor_restricts())

    write, load = examine(user, wrap=wrap, status=1)["apparmor"]["commands"]
    assert f"profile slop-bwrap {real} flags=(unconfined) {{ userns, }}' | tee /etc/" in write
    assert load == "apparmor_parser -r /etc/apparmor.d/slop-bwrap"
    assert examine(user, status=1)["apparmor"]["commands"] == []

    user.configure(f"bwrapPath: {bubblewrap(user, '0.12.0', otherwise=denial, at='a*')}")
    assert examine(user, wrap=wrap, status=1)["apparmor"]["commands"] == []
    user.configure(f"bwrapPath: {bubblewrap(user, '0.12.0')}")
    assert "allows" in examine(user, wrap=wrap)["apparmor"]["detail"]


def failing_landlock(number):
    """A preexec_fn, after which landlock_create_ruleset fails with that errno."""
    steps = [(0x20, 0, 0, 0), (0x15, 0, 1, 444), (6, 0, 0, 0x50000 | number), (6, 0, 0, 0x7FFF0000)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    prctl, no_new_privileges, set_seccomp, with_filter = ctypes.CDLL(None).prctl, 38, 22, 2

    def install():
        prctl(no_new_privileges, 1, 0, 0, 0)
        prctl(set_seccomp, with_filter, struct.pack("HP", len(steps), ctypes.addressof(code)))

    return install


@pytest.mark.parametrize(
    ("number", "advice"), [(errno.ENOSYS, "5.19"), (errno.EOPNOTSUPP, "lsm=landlock")]
)
def test_missing_landlock_is_only_advice(user, number, advice):
    row = examine(user, preexec_fn=failing_landlock(number))["landlock"]
    assert row["status"] == "advice" and advice in row["advice"]


def test_missing_pasta_or_its_device_is_only_advice(user, bare):
    (bare / "bwrap").symlink_to(BWRAP)
    assert examine(user)["pasta"]["status"] == "ok"
    row = examine(user, wrap=spoiled("mount -t tmpfs tmpfs /dev/net"))["pasta"]
    assert "modprobe tun" in row["advice"]
    (bare / "pasta").unlink()
    assert examine(user)["pasta"]["commands"][-1] == f"{SUDO}apt-get install -y passt"


def test_link_to_slop_is_not_the_agent(user, bare):
    (bare / "bwrap").symlink_to(BWRAP)
    (bare / "claude").symlink_to(SLOP)
    row = examine(user)["claude"]
    assert "npm install -g @anthropic-ai/claude-code" in row["advice"] and row["commands"] == []
    real = program(user, ".local/bin/claude", "true")
    assert examine(user)["claude"]["detail"] == str(real)


def test_fix_runs_what_it_showed_and_checks_again(user, ran):
    result = user.run("doctor", "--fix", "--yes", "--json")
    assert ran() == INSTALLING
    assert all(f"  {command}\n" in result.stderr for command in ran())
    assert {r["check"]: r["status"] for r in json.loads(result.stdout)}["namespaces"] == "ok"


def test_fix_needs_a_terminal_or_yes(user, ran):
    assert "Pass --yes" in user.refusal("doctor", "--fix", status=1, input="y\n")
    assert "needs --fix" in user.refusal("doctor", "--yes", status=2)
    assert ran() == []


@pytest.mark.parametrize(("answer", "status", "run"), [(b"y\n", 0, INSTALLING), (b"\n", 1, [])])
def test_fix_asks_first(user, ran, answer, status, run):
    terminal = Pty(user, "doctor", "--fix")
    terminal.expect(b"Go ahead?")
    assert b"install -y bubblewrap" in terminal.output and ran() == []
    terminal.send(answer)
    assert (terminal.finish(), ran()) == (status, run)


def test_fix_stops_at_a_command_that_fails(user, bare, ran):
    for name in ("sudo", "apt-get"):
        program(user, bare / name, f"echo once >> {user.home}/ran; exit 100")
    line = user.refusal("doctor", "--fix", "--yes", status=1)
    assert "apt-get update` failed" in line and "status was 100" in line and ran() == ["once"]


def test_fix_that_does_not_help_is_tried_once(user, bare, ran):
    for name in ("sudo", "apt-get"):
        program(user, bare / name, f"echo tried >> {user.home}/ran")
    assert examine(user, "--fix", "--yes", status=1)["bubblewrap"]["status"] == "failed"
    assert len(ran()) == len(INSTALLING)
