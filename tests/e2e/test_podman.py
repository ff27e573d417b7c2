"""The Podman filter, with a real rootless Podman and its own client."""

import json
import os
import signal
import socket
import subprocess

import pytest

from harness import processes
from harness.podman import API, IMAGE, Podman, exchange, request
from harness.user import finish, made_up_key, wait_until

RUN = "podman run --rm"
SECRET = made_up_key("env")
BLOCKED = "[slop] BLOCKED: "
rootless = pytest.mark.user_only


@pytest.fixture(scope="module")
def service():
    service = Podman()
    yield service
    service.close()


@pytest.fixture
def podman(service, user):
    """The user's own Podman, which their launches may use."""
    user.configure(f"tools: {{podman: {service.socket}}}")
    yield service
    service.clear()


@pytest.fixture
def send(podman, user):
    """Sends bytes to the filtered socket of a running launch."""
    (shell,) = processes.named(user.hold().pid, "sh")
    return lambda data: exchange(f"/proc/{shell}/root/run/slop/gate/podman.sock", data)


def is_refusal(reply):
    return reply[0] == 403 and json.loads(reply[1])["message"].startswith(BLOCKED)


@rootless
def test_container_runs_with_input_output_and_status(podman, user):
    script = f"{RUN} -i -e A=b box sh -c 'cat; echo $A; echo c >&2; exit 7'"
    result = user.sh(script, input="a\n", status=7)
    assert (result.stdout, result.stderr) == ("a\nb\n", "c\n")


@rootless
def test_client_follows_stops_and_removes_its_containers(podman, user):
    shell = user.shell()
    assert shell("podman images --format '{{.Repository}}'") == f"{IMAGE}\n"
    options = "--init --read-only --tmpfs /t:size=1m -v /data --cap-drop all --ulimit nofile=99"
    script = "echo up; until [ -e /t/end ]; do sleep 0.05; done; exit 3"
    full_id = shell(f"podman run -d --name one {options} box sh -c '{script}'").strip()
    assert shell("podman ps --format '{{.Names}}' --filter status=running") == "one\n"
    assert shell("podman inspect --format '{{.Id}}' one") == f"{full_id}\n"
    assert shell("echo in | podman exec -i one sh -c 'cat; exit 4'; echo $?") == "in\n4\n"
    assert shell("podman exec -d one touch /t/end >/dev/null; podman logs -f one") == "up\n"
    assert shell("podman wait one") == "3\n"
    assert shell("podman start one; podman stop -t 0 one; podman rm -v one").count("\n") == 3
    assert shell("podman container exists one; echo $?") == "1\n"
    assert shell(f"{RUN} -t box tty").strip() == "/dev/pts/0"
    assert shell(f"{RUN} --userns keep-id -v $PWD:/w box id -u") == f"{os.getuid()}\n"
    assert "BLOCKED" not in shell.process.communicate()[1]


@rootless
def test_large_streams_pass_whole(podman, user):
    script = f"head -c 8000000 /dev/urandom >sent; {RUN} -i box cat <sent | cmp - sent"
    user.sh(script)


@rootless
def test_project_is_mounted_with_its_masks_and_locks(podman, user):
    user.write("app/.env", f"A={SECRET}")
    user.write("app/src/a", "a\n")
    script = "cat /work/.env /src/a; echo b >/src/b; echo c >/work/.git/hooks/post-commit"
    flags = ["-v", f"{user.project}:/work", "-v", f"{user.project}/src:/src:Z"]

    result = user.run("-q", "run", "--", *RUN.split(), *flags, "box", "sh", "-c", script, status=1)
    assert result.stdout == "A=slop-masked\na\n" and "Read-only file system" in result.stderr
    assert (user.project / "src/b").read_text() == "b\n"
    assert not (user.project / ".git/hooks/post-commit").exists()

    assert SECRET in podman.run("run", "--rm", "--net=none", *flags[:2], "box", "cat", "/work/.env")


@rootless
def test_mounts_beyond_the_jail_are_refused_in_any_spelling(podman, user):
    user.write("app/.env", SECRET)
    user.write("app/private/a", "")
    user.write(".ssh/key", SECRET)
    user.configure(f"tools: {{podman: {podman.socket}}}\nfilesystem: {{denied: [private]}}")
    shell = user.shell()
    shell("ln -s .env e; ln -s .git/hooks h; ln -s ~/.ssh s; ln -s /proc/1/root r; mkfifo pipe")
    for source, why in {
        "$PWD/.env": "masked",
        "$PWD/e": "masked",
        "$PWD/private": "masked",
        "$PWD/.git/hooks": "read-only in the Jail",
        "$PWD//.git/refs/../hooks/.": "read-only in the Jail",
        "$PWD/h": "read-only in the Jail",
        "$PWD/.git/config": "read-only in the Jail",
        "/usr": "read-only in the Jail",
        "$HOME/.ssh": "no such file",
        "$PWD/s": "no such file",
        "$PWD/r/tmp": "no such file",
        str(podman.socket): "no such file",
        "$PWD/pipe": "neither a folder nor a plain file",
        "/": "slop's own",
        "/run": "slop's own",
        "/proc": "processes",
        "/dev/null": "devices",
    }.items():
        said = shell(f"podman create -v {source}:/x box true 2>&1")
        assert BLOCKED in said and why in said, source
    assert podman.containers() == []

    script = "ls /x/ >/dev/null && ! touch /x/a 2>/dev/null && echo read-only"
    assert shell(f"{RUN} -v $PWD/h:/x:ro box sh -c '{script}'") == "read-only\n"
    assert shell(f"{RUN} -v $HOME:/x box find /x/.ssh /.slop -mindepth 1") == "/.slop/jail\n"
    outside = ["run", "--rm", "--net=none", "-v", f"{user.project}/s:/x", "box", "cat", "/x/key"]
    assert podman.run(*outside) == SECRET


@rootless
def test_source_that_is_swapped_after_the_check_stays_what_it_was(podman, user):
    user.write("outside/a", "the host's")
    swap = "mv src moved; ln -s ~/outside src"
    create = "mkdir src; echo -n own >src/a; podman create --net=none -v $PWD/src:/x box cat /x/a"
    script = f"id=$({create}); {swap}; podman start -a $id; rm -r src moved"
    assert user.sh(script).stdout == "own"

    env = podman.env | {"CONTAINER_HOST": f"unix://{podman.socket}", "HOME": str(user.home)}
    outside = subprocess.check_output(script, shell=True, cwd=user.project, env=env, text=True)
    assert outside == "the host's"


@rootless
def test_running_container_gets_later_masks_and_restored_locks(podman, user):
    shell = user.shell()
    shell("podman run -d --name one -v $PWD:/work -w /work box sleep 100")
    user.write("app/late.env", f"#{SECRET}")
    user.git("config", "made.up", "value")
    wait_until(lambda: shell("cat late.env; test -w .git/config || echo locked") == "locked\n")

    script = "cat late.env; grep -c value .git/config; echo >>.git/config || echo locked"
    assert shell(f"podman exec one sh -c '{script}'") == "1\nlocked\n"

    shell(f"podman rm -f -t 0 one; {RUN} box true")  # which takes the first one's mounts down
    assert shell("cat late.env; test -w .git/config || echo locked") == "locked\n"


@rootless
def test_container_has_the_jails_system_call_filter(podman, user):
    command = ["box", "unshare", "-Urm", "true"]
    podman.run("run", "--rm", "--net=none", *command)
    result = user.run("run", "--", *RUN.split(), *command, status=1)
    assert "Operation not permitted" in result.stderr


SENDER = """
import os, socket
server = socket.socket(socket.AF_UNIX)
server.bind("shared/socket")
server.listen()
print(flush=True)
socket.send_fds(server.accept()[0], [b"x"], [os.open(".git", os.O_RDONLY)])
"""
RECEIVER = """
import os, socket
client = socket.socket(socket.AF_UNIX)
client.connect("/shared/socket")
folder = socket.recv_fds(client, 1, 1)[1][0]
try:
    os.rename("hooks", "moved", src_dir_fd=folder, dst_dir_fd=folder)
except OSError as error:
    print(error.strerror)
"""


@rootless
def test_descriptor_from_the_jail_does_not_let_a_container_move_a_lock(podman, user):
    user.write("app/send.py", SENDER)
    user.write("app/shared/receive.py", RECEIVER)
    system = [
        f"-v/{name}:/{name}:ro" for name in ("usr", "lib", "lib64") if os.path.exists(f"/{name}")
    ]
    flags = ["--net=none", *system, f"-v{user.project}/shared:/shared"]
    command = [*flags, "box", "/usr/bin/python3", "/shared/receive.py"]
    shell = user.shell()
    listen = "rm -f shared/socket; read -r < <(python3 send.py)"

    assert shell(f"{listen}; {RUN} {' '.join(command)}") == "Read-only file system\n"
    shell.process.communicate()
    subprocess.run(["bash", "-c", listen], cwd=user.project, env=user.env, check=True)
    assert podman.run("run", "--rm", *command) == ""
    assert (user.project / ".git/moved").exists()


@rootless
def test_guard_outlasts_the_containers(podman, user):
    user.git("init", "-q", "made", "--template=")
    arm = "mkdir -p new/.git/objects new/.git/refs new/.git/hooks; cp made/.git/HEAD new/.git"
    script = f"{arm}; while :; do echo >new/.git/hooks/pre-commit; done"
    start = f"podman run -d -v $PWD:/w -w /w box sh -c '{script}' >/dev/null"
    launch = user.hold(first=start)
    wait_until((hook := user.project / "new/.git/hooks/pre-commit").exists)
    finish(launch)
    assert podman.containers() == [] and not hook.exists()


@rootless
def test_folder_that_a_container_closes_to_the_guard_is_reported(podman, user):
    script = "mkdir -m 700 hidden; chown 7:7 hidden; sleep 0.2; chmod 711 hidden"
    try:
        said = user.sh(f"{RUN} -v $PWD:/w -w /w box sh -c '{script}'", status=None).stderr
    finally:
        podman.run(
            "run", "--rm", "--net=none", f"-v{user.project}:/w", "box", "chown", "-R", "0:0", "/w"
        )
    assert "hidden cannot be checked" in said and "cannot look for secrets in" in said


@rootless
def test_privileges_devices_and_namespaces_are_refused_in_words(podman, user):
    shell = user.shell()
    for option in [
        "--privileged",
        "--cap-add sys_admin",
        "--device /dev/null",
        "--security-opt seccomp=unconfined",
        "--security-opt unmask=ALL",
        "--pid host",
        "--ipc host",
        "--uts host",
        "--cgroupns host",
        "--userns host",
        "--network host",
        "--network slirp4netns:allow_host_loopback=true",
        "-p 8080:80",
        "-v named:/x",
        "-v $PWD:/x:O",
        "-v $PWD:/x:U",
        "-v $PWD:/x:rshared",
        "-v $PWD:/proc/x",
        "-v $PWD:/etc",
        "-v $PWD:/x -v /x/inner",
        "--mount type=devpts,dst=/x",
        "--restart always",
        "--health-cmd true",
        "--log-opt path=/tmp/log",
        "--annotation run.oci.keep_original_groups=1",
        "--label io.containers.autoupdate=registry",
        "--label slop.launch=other",
    ]:
        assert BLOCKED in shell(f"podman create {option} box true 2>&1"), option
    assert podman.containers() == []
    assert "slop: BLOCKED: a container cannot have privileged" in shell.process.communicate()[1]
    podman.run("create", "--privileged", "--pid=host", "--network=host", "box", "true")


@rootless
def test_body_is_rebuilt_from_known_keys(podman, send):
    usual = {"image": IMAGE, "command": ["true"]}
    for more in [
        {"Privileged": True},
        {"privileged": "true"},
        {"MOUNTS": [{"type": "bind", "source": "/", "destination": "/x"}]},
        {"mounts": [{"type": "bind", "source": "/tmp", "Source": "/", "destination": "/x"}]},
        {"mounts": [{"type": "tmpfs", "destination": "/x", "options": ["size=1,bind"]}]},
        {"mounts": [{"type": "bind", "source": "/tmp", "destination": "//x/../proc"}]},
        {"mounts": [{"type": "bind", "source": "tmp", "destination": "/x"}]},
        {"mounts": [7]},
        {"netns": {"NSMode": "host"}},
        {"netns": {"nsmode": "none", "value": "x"}},
        {"resource_limits": {"devices": [{"allow": True}]}},
        {"idmappings": {"UIDMap": [{"size": 1}]}},
        {"env": {"A": None}},
        {"env_host": True},
        {"secret_env": {"A": "a"}},
        {"rootfs": "/"},
        {"image": "dir:/tmp"},
        {"image": "containers-storage:[vfs@/tmp/made-up]box"},
        {"init_path": "/etc/passwd"},
        {"conmon_pid_file": "/tmp/x"},
        {"volumes_from": ["other"]},
        {"pod": "other"},
        {"oci_runtime": "/bin/sh"},
        {"from_a_later_podman": 1},
    ]:
        assert is_refusal(send(request("POST", "containers/create", usual | more))), more
    assert podman.containers() == []

    assert send(request("POST", "containers/create", usual | {"Privileged": False}))[0] == 201
    create = request("POST", "containers/create", usual | {"Privileged": True})
    made = json.loads(exchange(podman.socket, create)[1])["Id"]
    assert podman.run("inspect", "--format", "{{.HostConfig.Privileged}}", made) == "true\n"


@rootless
def test_request_that_is_unknown_or_cannot_be_parsed_is_refused(podman, send):
    ping = f"GET {API}/_ping HTTP/1.1\r\nHost: d\r\n".encode()
    create = f"POST {API}/containers/create HTTP/1.1\r\nHost: d\r\n".encode()
    unknown = [request("GET", path) for path in ("info", "volumes/json", "secrets/json")]
    for data in [
        *unknown,
        request("POST", "build"),
        request("DELETE", "images/box"),
        request("GET", "images/box/get"),
        request("GET", "images/..%2F..%2Finfo%3F/json"),
        request("GET", "images/tarball:-/json"),
        request("GET", "images/json?filters=%7B%22reference%22:%5B%22dir:/%22%5D%7D"),
        request("GET", "containers/x/../../info"),
        request("GET", "containers/json?external=true"),
        request("GET", "containers/json?filters=%7B"),
        request("GET", "containers/json?all=%zz"),
        request("GET", "containers/json?all=%ff"),
        request("GET", "events?filters=%7B%22label%22:%5B%22a%22%5D%7D"),
        request("POST", "containers/create", '{"image": "box", "image": "box"}'),
        request("POST", "containers/create", '{"image": "box"} {}'),
        request("POST", "containers/create", '{"image": "box\\u0000"}'),
        request("POST", "containers/create", "[" * 5000),
        b"GET /v1.41/containers/json HTTP/1.1\r\nHost: d\r\n\r\n",
        b"nonsense\r\n\r\n",
        b"\r\n\r\n\r\n\r\n",
        b"\0",
        ping + b"A: b\nContent-Length: 2\r\n\r\n",
        ping + b"A: " + b"a" * 20000 + b"\r\n\r\n",
        create + b"Transfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n",
        create + b"Content-Length: 2\r\nContent-Length: 2\r\n\r\n{}",
        create + b"Content-Length: 2000000\r\n\r\n",
    ]:
        assert is_refusal(send(data)), data[:100]
    assert send(ping + b"\r\n") == (200, "OK")
    assert exchange(podman.socket, unknown[1])[0] == 200


@rootless
def test_nothing_rides_behind_a_request(podman, send):
    body = {"image": IMAGE, "command": ["true"], "name": "one"}
    send(request("POST", "containers/create", body))
    rider = request("POST", "containers/create", body | {"name": "rider"})
    send(request("GET", "_ping") + rider)
    attach = request("POST", "containers/one/attach?stream=false")
    assert send(attach.replace(b"Host", b"Upgrade: tcp\r\nHost") + rider)[0] == 400
    assert [c["Names"] for c in podman.containers()] == [["one"]]


@rootless
def test_other_peoples_containers_are_out_of_reach(podman, user):
    run = ["run", "-d", "--net=none", "--name", "users", "--label", "a=b", "box", "sleep", "100"]
    full_id = podman.run(*run).strip()
    session = podman.run("exec", "-d", "users", "sleep", "100").strip()
    other = user.shell()
    other("podman run -d --name others --label a=b box sleep 100")

    shell = user.shell()
    assert shell("podman ps -aq; podman ps -aq --filter label=a=b; podman rm -af") == ""
    for name in ("users", "others", full_id[:12]):
        for verb in ("inspect {}", "exec {} true", "stop {}", "kill {}", "rm -f {}", "attach {}"):
            assert BLOCKED in shell(f"podman {verb.format(name)} 2>&1"), verb
    curl = f"curl -s --unix-socket ${{CONTAINER_HOST#unix://}} http://d{API}"
    assert BLOCKED in shell(f"{curl}/containers/users/logs?stdout=true")
    assert BLOCKED in shell(f"{curl}/exec/{session}/json")

    shell(f"{RUN} --name own box true")
    events = shell("podman events --since 1h --stream=false --format '{{.Name}} {{.Status}}'")
    assert "own died" in events and {line.split()[0] for line in events.splitlines()} == {"own"}
    finish(shell.process)
    assert sorted(c["Names"][0] for c in podman.containers() if c["State"] == "running") == [
        "others",
        "users",
    ]


@rootless
def test_services_environment_stays_out(podman, user):
    assert "made-up" not in user.sh(f"{RUN} --http-proxy box env").stdout
    assert "made-up" in podman.run("run", "--rm", "--net=none", "box", "env")


@rootless
def test_network_is_only_for_an_unrestricted_jail_and_never_the_loopback(podman, user, listen):
    listen("192.0.2.7", 80)
    loopback = listen("127.0.0.1", 80)
    fetch = f"{RUN} box timeout 2 wget -qO- http://"
    assert not user.can(f"{fetch}192.0.2.7", cause="Network is unreachable")

    shell = user.shell("--net", "unrestricted")
    assert shell(f"{fetch}192.0.2.7") == "192.0.2.7"
    assert shell(f"{RUN} --network none box ls /sys/class/net") == "lo\n"
    assert shell(f"{RUN} box cat /etc/resolv.conf") == shell("cat /etc/resolv.conf")
    routes = f"{RUN} box ip route show table local dev eth0"
    assert "127.0.0.0/8" in shell(routes)
    tries = "for a in 127.0.0.1 198.18.0.1 198.18.0.2; do timeout 0.3 wget -qO- http://$a; done"
    shell(f"{RUN} box sh -c '{tries}'")
    assert loopback.connections == 0


@rootless
@pytest.mark.parametrize("mode", ["whitelist", "unrestricted"])
def test_no_image_is_pulled(podman, user, listen, mode):
    registry = listen("127.0.0.1", 5000)
    image = "127.0.0.1:5000/made-up"
    for command in (f"pull {image}", f"run {image}", "run --pull always box true"):
        result = user.sh(f"podman {command}", "--net", mode, status=125)
        assert f"{BLOCKED}a Jail cannot pull" in result.stderr
    assert registry.connections == 0

    exchange(podman.socket, request("POST", f"images/pull?reference={image}&retry=0"))
    assert registry.connections > 0


@rootless
def test_containers_are_limited_and_removed_ones_make_room(podman, send):
    def create():
        return send(request("POST", "containers/create", {"image": IMAGE, "command": ["true"]}))

    made = [create() for _ in range(64)]
    assert {status for status, _ in made} == {201} and is_refusal(create())
    send(request("DELETE", f"containers/{json.loads(made[0][1])['Id']}"))
    assert create()[0] == 201


@rootless
@pytest.mark.parametrize("killed", [[], ["slop"], ["slop-containers"], ["slop-containers", "slop"]])
def test_containers_end_with_the_launch_however_it_ends(podman, user, killed):
    launch = user.hold(first="podman run -d -v $PWD:/w -v /data box sleep 100 >/dev/null")
    volume = podman.run("volume", "ls", "-q")
    members = processes.family(launch.pid)
    assert len(podman.containers()) == 1 and volume
    for pid in [processes.named(launch.pid, name)[0] for name in killed]:
        os.kill(pid, signal.SIGKILL)

    if "slop" not in killed:
        assert ("filter died" in launch.communicate()[1]) == bool(killed)
    wait_until(lambda: not any(map(processes.is_alive, members)))
    if len(killed) == 2:
        user.sh("true")
    assert podman.containers() == [] and podman.run("volume", "ls", "-q") == ""
    pause = (podman.runtime / "libpod/tmp/pause.pid").read_text()
    with open(f"/proc/{pause}/mountinfo") as mounts:
        assert ".containers" not in mounts.read()


@rootless
def test_worker_is_confined_and_holds_nothing_of_the_supervisors(podman, user):
    launch = user.hold()
    (shell,) = processes.named(launch.pid, "sh")
    with socket.socket(socket.AF_UNIX) as idle:
        idle.connect(f"/proc/{shell}/root/run/slop/gate/podman.sock")
        (worker,) = wait_until(lambda: processes.named(launch.pid, "slop-containers")[1:])
        wait_until(lambda: processes.status(worker, "NoNewPrivs") == "1")
        wait_until(lambda: processes.status(worker, "Seccomp") == "2")
        finish(launch)
    assert not processes.is_alive(worker)


@rootless
def test_podman_may_restart_during_a_launch(podman, user):
    shell = user.shell()
    podman.stop()
    try:
        assert "Podman cannot be reached" in shell(
            f"curl -s --unix-socket ${{CONTAINER_HOST#unix://}} http://d{API}/_ping"
        )
    finally:
        podman.start()
    assert shell(f"{RUN} -v $PWD:/w box ls -d /w/.git 2>&1") == "/w/.git\n"


@rootless
def test_true_means_the_socket_in_the_runtime_directory(podman, user):
    user.configure("tools: {podman: true}")
    env = {"XDG_RUNTIME_DIR": str(podman.runtime)}
    result = user.run("run", "--", "sh", "-c", f"! ls {podman.socket} && podman ps", env=env)
    assert "Podman is on" in result.stderr


@rootless
def test_socket_that_is_missing_in_reach_or_not_podmans_refuses_the_launch(podman, user):
    def refusal(path, *flags):
        user.configure(f"tools: {{podman: {path}}}")
        return user.refusal("run", *flags, "--", "true")

    assert "systemctl --user enable" in refusal(user.home / "missing")
    assert "would see" in refusal(podman.socket, "--ro", podman.socket.parent)
    (user.project / "link").symlink_to(podman.socket)
    assert "could reach or replace" in refusal(user.project / "link")

    with socket.socket(socket.AF_UNIX) as other:
        other.bind(str(user.home / "other"))
        assert "does not answer" in refusal(user.home / "other")
        other.listen()
        launch = user.start("run", "--", "true")
        with other.accept()[0] as connection:
            connection.recv(1000)
            connection.send(b"HTTP/1.1 200 OK\r\n\r\n")
            said = launch.communicate()[1]
    assert launch.returncode == 125 and "not a rootless Podman" in said


@rootless
def test_launch_that_may_not_run_podman_gets_no_socket(podman, user):
    look = "test -S /run/slop/gate/podman.sock"
    assert user.can(look)
    result = user.sh(f"! {look}", "--profile", "immutable")
    assert "tools.podman has no effect" in result.stderr


@rootless
def test_inner_jail_does_not_get_the_outer_ones_socket(podman, user):
    user.configure(f"nesting: true\ntools: {{podman: {podman.socket}}}")
    ping = f"curl -s --unix-socket /run/slop/gate/podman.sock http://d{API}/_ping || echo closed"
    shell = user.shell()
    assert shell(ping) == "OK"
    assert shell(f"slop -q run -- sh -c '{ping}'") == "closed\n"
    assert "not permitted" in shell(f"{RUN} box unshare -U true 2>&1")


@pytest.mark.root_only
def test_root_gets_no_containers(user):
    user.configure("tools: {podman: true}")
    assert "ordinary user" in user.refusal("run", "--", "true")


def test_when_it_is_off_nothing_of_it_runs(user):
    launch = user.hold(then='echo "$CONTAINER_HOST"; ls /run/slop/gate')
    assert processes.named(launch.pid, "slop-containers") == []
    assert "podman" not in finish(launch)


@rootless
def test_container_with_a_bind_mount_starts_only_once(podman, user):
    shell = user.shell()
    shell("podman run --name bound -v $PWD:/w box true; podman run --name plain box true")
    for verb in ("start", "restart"):
        assert "starts only once" in shell(f"podman {verb} bound 2>&1")
    assert shell("podman start -a plain; echo $?") == "0\n"


@rootless
def test_volumes_go_with_their_container(podman, user):
    shell = user.shell()
    shell("podman run --name one -v /data box true")
    assert podman.run("volume", "ls", "-q") != ""
    shell("podman rm one")
    assert podman.run("volume", "ls", "-q") == ""


@rootless
def test_check_probes_the_filter(podman, user):
    results = [row["result"] for row in user.json("check") if "Podman" in row["promise"]]
    assert results == ["pass", "pass"]


@rootless
def test_supervisor_is_confined(podman, user):
    (supervisor,) = processes.named(user.hold().pid, "slop-containers")
    assert processes.is_confined(supervisor)


@rootless
def test_container_gets_a_granted_folder_with_its_masks(podman, user):
    env = user.write("lib/.env", f"KEY={SECRET}\n")
    shell = user.shell()
    line = f"{RUN} -v {env.parent}:/lib:ro box cat /lib/.env 2>&1"
    assert BLOCKED in shell(line)
    user.run("grant", "--ro", env.parent)
    assert shell(line) == "KEY=slop-masked\n"


@rootless
def test_podmans_own_socket_cannot_be_granted(podman, user):
    shell = user.shell()
    for path in (podman.socket, os.path.dirname(podman.socket)):
        assert "would expose" in user.refusal("grant", "--ro", path, status=1)
    assert shell(f"test -e {podman.socket} || {RUN} box echo filtered") == "filtered\n"
