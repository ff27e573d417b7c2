"""An npm registry and a Python index in one. Both have `tiny`, in a settled and a fresh version.
Below /undated they do not say when those were published."""

import base64
import functools
import hashlib
import http.server
import io
import json
import tarfile
import zipfile
from datetime import UTC, datetime, timedelta

SETTLED, FRESH = "1.0.0", "1.1.0"
AGES = {SETTLED: timedelta(days=8), FRESH: timedelta(days=2)}  # pnpm 12 waits a day by itself


def published(version):
    return f"{datetime.now(UTC) - AGES[version]:%Y-%m-%dT%H:%M:%S}.000Z"


def manifest(version):
    """Its install script leaves a file called script-ran in the package's folder."""
    return {"name": "tiny", "version": version, "scripts": {"postinstall": "touch script-ran"}}


@functools.cache
def tarball(version):
    content = json.dumps(manifest(version)).encode()
    member = tarfile.TarInfo("package/package.json")
    member.size = len(content)
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


@functools.cache
def wheel(version):
    about = f"tiny-{version}.dist-info"
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("tiny.py", f"print('{version}')")
        archive.writestr(
            f"{about}/METADATA", f"Metadata-Version: 2.1\nName: tiny\nVersion: {version}"
        )
        archive.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        archive.writestr(f"{about}/RECORD", "")
    return packed.getvalue()


def packument(base, dated):
    versions = {}
    for version in AGES:
        digest = base64.b64encode(hashlib.sha512(tarball(version)).digest()).decode()
        dist = {"tarball": f"{base}/tiny/-/tiny-{version}.tgz", "integrity": f"sha512-{digest}"}
        versions[version] = manifest(version) | {"dist": dist, "hasInstallScript": True}
    times = {"time": {version: published(version) for version in AGES}} if dated else {}
    return {"name": "tiny", "dist-tags": {"latest": FRESH}, "versions": versions, **times}


def project_page(base, dated):
    files = []
    for version in AGES:
        name = f"tiny-{version}-py3-none-any.whl"
        hashes = {"sha256": hashlib.sha256(wheel(version)).hexdigest()}
        time = {"upload-time": published(version)} if dated else {}
        files.append({"filename": name, "url": f"{base}/{name}", "hashes": hashes, **time})
    return {"meta": {"api-version": "1.1"}, "name": "tiny", "versions": [*AGES], "files": files}


class Handler(http.server.BaseHTTPRequestHandler):
    def find(self):
        path = self.path.removeprefix("/undated")
        dated = path == self.path
        base = f"http://{self.headers['Host']}{'' if dated else '/undated'}"
        for version in AGES:
            if path == f"/tiny/-/tiny-{version}.tgz":
                return "application/octet-stream", tarball(version)
            if path == f"/tiny-{version}-py3-none-any.whl":
                return "application/octet-stream", wheel(version)
        if path == "/tiny":
            return "application/json", json.dumps(packument(base, dated)).encode()
        if path == "/simple/tiny/":
            page = json.dumps(project_page(base, dated)).encode()
            return "application/vnd.pypi.simple.v1+json", page
        return None, b""

    def do_HEAD(self):
        kind, self.body = self.find()
        self.send_response(200 if kind else 404)
        self.send_header("Content-Type", kind or "text/plain")
        self.send_header("Content-Length", str(len(self.body)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.body)

    def log_message(self, *_):
        pass


class Packages(http.server.ThreadingHTTPServer):
    def __init__(self, address):
        super().__init__((address, 80), Handler)
