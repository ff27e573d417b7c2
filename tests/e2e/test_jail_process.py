"""What a Jail's processes can do, and how a launch starts and ends."""

import errno
import os
import platform
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import processes
from harness.files import below
from harness.user import SLOP, as_agent, as_claude, wait_until


def test_environment_is_a_short_allowlist(user):
    outer = {"SSH_AUTH_SOCK": "/x", "HTTPS_PROXY": "http://x", "TOKEN": "made-up", "LC_TIME": "C"}
    user.configure("supplyChain: false")
    lines = user.run("-q", "run", "env", env=outer).stdout.splitlines()
    assert {line.partition("=")[0] for line in lines} == {
        *(
            "HOME",
            "USER",
            "LOGNAME",
            "SHELL",
            "PATH",
            "PWD",
            "TMPDIR",
            "GIT_CONFIG_PARAMETERS",
            "SLOP_EXCHANGE_DIR",
        ),
        *("TERM", "LANG", "LC_TIME", "SLOP_LOG_PATH", "WORKTRUNK_WORKTREE_PATH"),
        *("FAKEROOTDONTTRYCHOWN", "UV_LINK_MODE", "npm_config_update_notifier"),
    }
    assert not user.can("grep -a made-up /proc/*/environ -q", env=outer)
    assert user.can("grep -a made-up /proc/*/environ -q", "-e", "TOKEN", env=outer)
    assert user.sh('echo "$A"', "--env", "A=b=c d").stdout == "b=c d\n"


def test_every_namespace_is_new_and_no_capability_is_left(user):
    for kind in ("user", "mnt", "pid", "net", "ipc", "uts", "cgroup"):
        link = f"/proc/self/ns/{kind}"
        assert user.sh(f"readlink {link}").stdout.strip() != os.readlink(link)
    lines = user.sh("grep ^Cap /proc/self/status").stdout.splitlines()
    assert {int(line.split()[1], 16) for line in lines} == {0}
    assert not user.can(f"kill -0 {os.getpid()}", cause="No such process")


def test_init_is_out_of_the_commands_reach(user):
    assert user.can("ls /proc/$$/fd")
    assert not user.can("readlink -v /proc/1/fd/3")
    assert not user.can("strace -p 1")


NUMBERS = {
    "x86_64": {
        "keyctl": 250,
        "bpf": 321,
        "userfaultfd": 323,
        "perf_event_open": 298,
        "clone": 56,
        "open_by_handle_at": 304,
    },
    "aarch64": {
        "keyctl": 219,
        "bpf": 280,
        "userfaultfd": 282,
        "perf_event_open": 241,
        "clone": 220,
        "open_by_handle_at": 265,
    },
}[platform.machine()]

CALLS = {
    "keyctl": f"c.syscall({NUMBERS['keyctl']}, 0, -3, 0)",
    "bpf": f"c.syscall({NUMBERS['bpf']}, -1, L(1), L(1 << 20))",
    "userfaultfd": f"c.syscall({NUMBERS['userfaultfd']}, 1)",
    "perf_event_open": f"c.syscall({NUMBERS['perf_event_open']}, 0, 0, 0, 0, -1)",
    "io_uring": "c.syscall(426, -1, 0, 0, 0, 0, 0)",
    "mount": "c.mount(None, b'/nowhere', None, 0, None)",
    "user namespace": "c.unshare(0x10000000)",
    "clone into a user namespace": f"c.syscall({NUMBERS['clone']}, L(0x10000200), 0, 0, 0, 0)",
    "open_by_handle_at": f"c.syscall({NUMBERS['open_by_handle_at']}, -1, 0, 0)",
    "TIOCSTI": "c.ioctl(0, L(0x5412), b'x')",
    "TIOCSTI with high bits": "c.ioctl(0, L(0x100005412), b'x')",
    "TIOCLINUX": "c.ioctl(0, L(0x541C), b'x')",
}


def errno_of(call):
    setup = "import ctypes; c = ctypes.CDLL(None, use_errno=True); L = ctypes.c_long"
    return f"{setup}; print(ctypes.get_errno() if {call} < 0 else 0)"


def outside(code):
    return subprocess.check_output(["python3", "-c", code], stdin=subprocess.DEVNULL, text=True)


@pytest.mark.parametrize("name", CALLS)
def test_seccomp_refuses(user, name):
    assert int(user.python(errno_of(CALLS[name])).stdout) == errno.EPERM
    assert int(outside(errno_of(CALLS[name]))) != errno.EPERM


def test_only_ordinary_socket_families_exist(user):
    vsock_of_no_type = errno_of("c.socket(40, 0x4000, 0)")
    assert int(user.python(vsock_of_no_type).stdout) == errno.EAFNOSUPPORT
    assert int(outside(vsock_of_no_type)) == errno.EINVAL
    assert int(user.python(errno_of("c.socket(1, 1, 0)")).stdout) == 0


def test_clone3_is_hidden_so_that_libc_falls_back(user):
    call = errno_of("c.syscall(435, 0, 0)")
    assert (int(user.python(call).stdout), int(outside(call))) == (errno.ENOSYS, errno.EINVAL)


def test_everyday_tools_work(user):
    user.write(user.project / "main.c", "int main(void) { return 0; }")
    assert user.can("gcc main.c && strace -f ./a.out")
    assert "Breakpoint 1, " in user.sh("gdb -batch -ex 'break main' -ex run ./a.out").stdout
    assert user.can("python3 -m venv --without-pip v && v/bin/python -c pass")
    user.python("import multiprocessing as m; assert m.Pool(2).map(abs, [-1]) == [1]")
    user.python("import socket; socket.socket(socket.AF_UNIX).bind('/tmp/socket')")


def test_core_dumps_are_off(user):
    code = "import resource as r; print(r.getrlimit(r.RLIMIT_CORE)[1])"
    assert int(user.python(code).stdout) in (0, 1)


def test_exit_status_is_the_commands(user):
    user.sh("exit 42", status=42)
    user.sh("kill -SEGV $$", status=128 + signal.SIGSEGV)
    user.write(user.project / "plain", "")
    assert "Permission denied" in user.refusal("run", "./plain", status=126)
    assert "no-such-program" in user.refusal("run", "no-such-program", status=127)


def test_streams_pass_byte_for_byte(user):
    data = random.Random(1).randbytes(3 << 20) + b"\x1b]52;c;?\x07\r\n"
    assert user.run("run", "cat", input=data, text=False).stdout == data
    with open(user.write("in", data)) as source, open(user.home / "out", "w") as sink:
        user.run("run", "cat", stdin=source, stdout=sink)
    assert (user.home / "out").read_bytes() == data


def test_closed_streams_do_not_stop_a_launch(user):
    user.run("run", "touch", "done", wrap=["sh", "-c", '"$@" <&- >&- 2>&-', "sh"])
    assert (user.project / "done").exists()


@pytest.mark.parametrize("name", ["TERM", "HUP", "INT", "QUIT", "USR1"])
def test_signal_reaches_the_commands_handler_whose_status_is_slops(user, name):
    launch = user.hold(first=f"trap 'echo handled; exit 7' {name}")
    launch.send_signal(signal.Signals[f"SIG{name}"])
    assert (launch.stdout.read(), launch.wait()) == ("handled\n", 7)


def test_what_the_command_leaves_running_is_asked_to_end_and_then_ended(user):
    polite = "trap 'touch saved; exit' TERM; touch a; sleep 100 & wait"
    deaf = "trap '' TERM; touch b; sleep 100"
    user.sh(f"({polite}) & ({deaf}) & until test -e a -a -e b; do sleep 0.01; done")
    assert (user.project / "saved").exists()
    assert "sleep" not in [processes.name(pid) for pid in processes.all_pids()]


def test_killed_launcher_leaves_no_process_and_no_file(user):
    user.add_login("acme", "made-up-old")
    runtime = user.path("runtime")
    files_before, pids_before = below(runtime), set(processes.all_pids())

    save = "sleep 0.5; echo -n made-up-new > /run/slop/login/.credentials.json"
    first = f"trap '{save}' TERM; (trap '' TERM; sleep 100) & :"
    launch = user.hold(*as_claude("acme"), first=first, then="sleep 100")
    assert below(runtime) > files_before
    launch.kill()

    wait_until(lambda: set(processes.all_pids()) <= pids_before)
    wait_until(lambda: below(runtime) == files_before)
    assert user.git("status", "--porcelain", "--ignored") == ""
    assert user.login_of("acme") == "made-up-new"


def test_launcher_killed_at_any_moment_of_its_start_leaves_nothing(user):
    user.add_login("acme", "made-up")
    runtime = user.path("runtime")
    files_before, pids_before = below(runtime), set(processes.all_pids())

    moments = random.Random(2)
    for _ in range(150):
        launch = user.start("run", *as_claude("acme"), "sleep", "100")
        time.sleep(moments.uniform(0, 0.025))
        launch.kill()
        launch.communicate()

    wait_until(lambda: set(processes.all_pids()) <= pids_before)
    wait_until(lambda: below(runtime) == files_before)
    assert user.login_of("acme") == "made-up"


def test_helpers_have_no_environment(user):
    launch = user.hold(env={"TOKEN": "made-up"})
    (bubblewrap,) = processes.named(launch.pid, "bwrap")
    with open(f"/proc/{bubblewrap}/environ") as environment:
        assert environment.read() == ""


def test_every_helper_of_a_launch_is_confined(user, endpoint):
    user.add_key("ci")
    user.run("accounts", "seal", "ci")
    endpoint(11434, "small:1b")
    user.configure("localAi: {enable: true}")
    user.hold(*as_agent("pi", "ci"), "--publish", "3000")
    helpers = [pid for pid in processes.all_pids() if processes.is_helper(pid)]
    names = {processes.name(pid) for pid in helpers}
    assert names >= {"init", "slop-broker", "slop-gate", "slop-guard", "slop-relay", "slop-seal"}
    loose = [pid for pid in helpers if not processes.is_confined(pid) and processes.is_alive(pid)]
    assert list(map(processes.name, loose)) == []
    assert not processes.is_confined(os.getpid())


@pytest.mark.user_only
def test_builder_and_guard_are_confined_before_they_gather_a_mount(user):
    """Root's builder first takes the system's trees, which needs the host's namespaces."""
    user.run("accounts", "list")
    wrap = ["strace", "-ff", "-e", "trace=prctl,open_tree", "-o", user.home / "calls"]
    user.run("run", "true", wrap=wrap, env={"ASAN_OPTIONS": "detect_leaks=0"})
    traces = [log.read_text() for log in user.home.glob("calls.*")]
    starts = [trace.partition("open_tree(")[0] for trace in traces if "open_tree(" in trace]
    assert len(starts) == 2 and all("PR_SET_SECCOMP" in start for start in starts)


def test_inspector_is_confined_before_it_has_a_login():
    program = Path(SLOP).parents[1] / "libexec/slop/slop-inspect"
    with subprocess.Popen([program], stdin=subprocess.PIPE) as inspector:
        wait_until(lambda: processes.is_confined(inspector.pid))


def test_gate_keeps_only_the_rights_to_bind_low_ports_and_filter_sockets(user):
    gate = processes.named(user.hold().pid, "slop-gate")[1]
    assert int(processes.status(gate, "CapPrm"), 16) == 1 << 10 | 1 << 12


def test_output_that_cannot_be_written_fails_the_launch(user):
    with open(user.write("out", "")) as read_only:
        result = user.sh("echo lost", stdout=read_only, status=125)
    assert "cut short" in result.stderr


def test_missing_bubblewrap_is_refused_with_the_fix(user):
    line = user.refusal("run", "/bin/touch", "ran", env={"PATH": str(user.home)})
    assert "apt-get install bubblewrap" in line
    user.configure("bwrapPath: /nowhere/bwrap")
    assert "Correct bwrapPath" in user.refusal("run", "touch", "ran")
    assert not (user.project / "ran").exists()

    user.configure(f"bwrapPath: {shutil.which('bwrap')}")
    user.run("run", "/bin/true", env={"PATH": str(user.home)})


def within_user_namespace(script):
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", f'{script} && exec "$@"', "sh"]


def test_disabled_user_namespaces_are_refused_with_the_fix(user):
    user.run("accounts", "list")
    wrap = within_user_namespace("echo 0 > /proc/sys/user/max_user_namespaces")
    assert "sysctl -w user.max_user_namespaces" in user.refusal("run", "touch", "ran", wrap=wrap)
    assert not (user.project / "ran").exists()
    user.run("run", "true", wrap=within_user_namespace("true"))


def test_too_few_mount_namespaces_are_refused_with_the_fix(user):
    user.run("accounts", "list")
    wrap = within_user_namespace("echo 12 > /proc/sys/user/max_mnt_namespaces")
    assert "user.max_mnt_namespaces" in user.refusal("run", "true", wrap=wrap)


def test_container_that_masks_proc_is_refused_with_the_fix(user):
    user.run("accounts", "list")
    wrap = within_user_namespace("mount --bind /dev/null /proc/meminfo")
    assert "systempaths=unconfined" in user.refusal("run", "touch", "ran", wrap=wrap)
    assert not (user.project / "ran").exists()
