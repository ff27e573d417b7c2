"""A real rootless Podman of one user's, with one image."""

import http.client
import io
import json
import os
import shutil
import signal
import socket
import subprocess
import tarfile
import tempfile
from pathlib import Path

from harness.user import PATIENCE, wait_until

IMAGE = "localhost/box"
API = "/v4.0.0/libpod"
SETTINGS = """
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
[network]
network_config_dir = "{home}/networks"
"""


def busybox_archive():
    program = Path(shutil.which("busybox"))
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        entry = tarfile.TarInfo("bin/busybox")
        entry.size, entry.mode = program.stat().st_size, 0o755
        tar.addfile(entry, io.BytesIO(program.read_bytes()))
        for name in set(subprocess.check_output([program, "--list"], text=True).split()):
            entry = tarfile.TarInfo(f"bin/{name}")
            entry.type, entry.linkname = tarfile.SYMTYPE, "busybox"
            if name != "busybox":
                tar.addfile(entry)
    return archive.getvalue()


def exchange(path, request):
    """Sends bytes to a socket, and gives the status and the body of the reply."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(PATIENCE)
        connection.connect(str(path))
        connection.sendall(request)
        reply = http.client.HTTPResponse(connection)
        reply.begin()
        return reply.status, reply.read().decode()


def request(method, path, body=""):
    body = body if isinstance(body, str) else json.dumps(body)
    head = f"{method} {API}/{path} HTTP/1.1\r\nHost: d\r\nContent-Length: {len(body)}\r\n\r\n"
    return (head + body).encode()


class Podman:
    def __init__(self):
        self.home = Path(tempfile.mkdtemp(prefix=""))
        self.runtime = self.home / "run"
        self.socket = self.runtime / "podman/podman.sock"
        self.socket.parent.mkdir(parents=True)
        settings = self.home / ".config/containers/containers.conf"
        settings.parent.mkdir(parents=True)
        settings.write_text(SETTINGS.format(home=self.home))
        self.env = {
            "HOME": str(self.home),
            "PATH": os.environ["PATH"] + ":/usr/sbin",
            "XDG_RUNTIME_DIR": str(self.runtime),
            "http_proxy": "http://made-up:password@192.0.2.9",
            "MADE_UP": "of the service",
        }
        command = ["podman", "import", "-q", "-", IMAGE]
        subprocess.run(command, input=busybox_archive(), env=self.env, check=True, timeout=PATIENCE)
        self.start()

    def start(self):
        self.service = subprocess.Popen(
            ["podman", "system", "service", "-t", "0", f"unix://{self.socket}"], env=self.env
        )
        wait_until(self.socket.exists)

    def stop(self):
        self.service.terminate()
        self.service.wait(PATIENCE)
        self.socket.unlink(missing_ok=True)

    def run(self, *args, check=True):
        """The client, at the real socket."""
        command = ["podman", "--url", f"unix://{self.socket}", *map(str, args)]
        options = {"capture_output": True, "text": True, "timeout": PATIENCE}
        result = subprocess.run(command, env=self.env, stdin=subprocess.DEVNULL, **options)
        assert result.returncode == 0 or not check, result.stderr
        return result.stdout

    def containers(self):
        return json.loads(exchange(self.socket, request("GET", "containers/json?all=true"))[1])

    def clear(self):
        for container in self.containers():
            path = f"containers/{container['Id']}?force=true&timeout=0"
            exchange(self.socket, request("DELETE", path))

    def close(self):
        self.stop()
        # Its files belong to ids that only its namespace has.
        storage = self.home / ".local/share/containers"
        subprocess.run(["podman", "unshare", "chown", "-hR", "0:0", storage], env=self.env)
        os.kill(int((self.runtime / "libpod/tmp/pause.pid").read_text()), signal.SIGKILL)
