"""Registries of every kind in one server. Each has `tiny`; npm's and Python's in a settled and a
fresh version. Below /undated they do not say when those were published."""

import base64
import functools
import hashlib
import http.server
import io
import json
import tarfile
import urllib.parse
import zipfile
from datetime import UTC, datetime, timedelta

from harness.tools import MANAGERS

SETTLED, FRESH = "1.0.0", "1.1.0"
AGES = {SETTLED: timedelta(days=8), FRESH: timedelta(days=2)}  # pnpm 12 waits a day by itself
REGISTRY = "http://one.test"
AGE = "releases younger than 7 days"
UNDATED = "gives no upload times"
PYPROJECT = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3"\n'


def use_pip(user):
    """A recent one. Its own script names its Python by a path that the tests do not have."""
    (folder,) = MANAGERS.glob("uv@*/bin")
    pip = user.write("pip/bin/pip", '#!/bin/sh\nexec python3 -m pip "$@"\n', 0o755)
    user.env["PATH"] = f"{pip.parent}:{folder}:{user.env['PATH']}"


@functools.cache
def published(version):
    return f"{datetime.now(UTC) - AGES[version]:%Y-%m-%dT%H:%M:%S}.000Z"


def tarred(files):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(text), 0o755
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


# An install script leaves a file called script-ran in the package's folder. `native` has none, but
# the managers run node-gyp for it.
NPM_PACKAGES = {
    "tiny": {"scripts": {"postinstall": "touch script-ran"}, "bin": {"tiny": "tiny.sh"}},
    "native": {},
    "plain": {},
    "ms": {},  # for which slop asks a mirror
    "@corp/plain": {},
}


def manifest(name, version):
    return {"name": name, "version": version, **NPM_PACKAGES[name]}


@functools.cache
def tarball(name, version):
    files = {
        "package.json": json.dumps(manifest(name, version)),
        "tiny.sh": '#!/bin/sh\nls "$(dirname "$(realpath "$0")")"\n',
        **({"binding.gyp": "{}"} if name == "native" else {}),
    }
    return tarred({f"package/{path}": text for path, text in files.items()})


@functools.cache
def wheel(name, version):
    about = f"{name}-{version}.dist-info"
    return zipped(
        {
            # Of another size for each, or Python may take the other's bytecode.
            f"{name}.py": f"def main():\n    print('{version}')" + "\n" * AGES[version].days,
            f"{about}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}",
            f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any",
            f"{about}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
            f"{about}/RECORD": "",
        }
    )


def packument(name, base, dated):
    versions = {}
    for version in AGES:
        content = tarball(name, version)
        dist = {
            "tarball": f"{base}/{name}/-/{name.split('/')[-1]}-{version}.tgz",
            "integrity": f"sha512-{base64.b64encode(hashlib.sha512(content).digest()).decode()}",
        }
        versions[version] = manifest(name, version) | {"dist": dist}
        versions[version]["hasInstallScript"] = name in ("tiny", "native")
    times = {"time": {version: published(version) for version in AGES}} if dated else {}
    return {"name": name, "dist-tags": {"latest": FRESH}, "versions": versions, **times}


def project_page(project, base, dated):
    files = []
    for version in AGES:
        name = f"{project}-{version}-py3-none-any.whl"
        hashes = {"sha256": hashlib.sha256(wheel(project, version)).hexdigest()}
        time = {"upload-time": published(version)} if dated else {}
        files.append({"filename": name, "url": f"{base}/{name}", "hashes": hashes, **time})
    return {"meta": {"api-version": "1.1"}, "name": project, "versions": [*AGES], "files": files}


@functools.cache
def other_files():
    """Of a Go proxy, a sparse registry of crates and a Maven repository."""
    module, at = "module corp.test/tiny\n", "corp.test/tiny@v1.0.0"
    crate = tarred(
        {
            "tiny-1.0.0/Cargo.toml": '[package]\nname = "tiny"\nversion = "1.0.0"\n',
            "tiny-1.0.0/src/lib.rs": "",
        }
    )
    entry = {"name": "tiny", "vers": "1.0.0", "deps": [], "features": {}, "yanked": False}
    pom = (
        "<project><modelVersion>4.0.0</modelVersion><groupId>corp</groupId><artifactId>tiny"
        "</artifactId><version>1</version><packaging>pom</packaging></project>"
    )
    files = {
        "/go/corp.test/tiny/@v/list": "v1.0.0\n",
        "/go/corp.test/tiny/@v/v1.0.0.info": '{"Version": "v1.0.0"}',
        "/go/corp.test/tiny/@v/v1.0.0.mod": module,
        "/go/corp.test/tiny/@v/v1.0.0.zip": zipped(
            {f"{at}/go.mod": module, f"{at}/tiny.go": "package tiny\n"}
        ),
        "/crates/config.json": '{"dl": "http://one.test/crates/get"}',
        "/crates/ti/ny/tiny": json.dumps(entry | {"cksum": hashlib.sha256(crate).hexdigest()}),
        "/crates/get/tiny/1.0.0/download": crate,
        "/maven/corp/tiny/1/tiny-1.pom": pom,
        "/maven/corp/tiny/1/tiny-1.pom.sha1": hashlib.sha1(pom.encode()).hexdigest(),
    }
    return {path: x if isinstance(x, bytes) else x.encode() for path, x in files.items()}


class Handler(http.server.BaseHTTPRequestHandler):
    def find(self):
        whole = urllib.parse.unquote(self.path.partition("?")[0])
        path = whole.removeprefix("/undated")
        dated = path == whole
        base = f"http://{self.headers['Host']}{'' if dated else '/undated'}"
        name, _, file = path[1:].partition("/-/")
        for version in AGES:
            if name in NPM_PACKAGES and file.endswith(f"-{version}.tgz"):
                return "application/octet-stream", tarball(name, version)
            if path.endswith(f"-{version}-py3-none-any.whl"):
                return "application/octet-stream", wheel(name.partition("-")[0], version)
        if path in other_files():
            return "application/octet-stream", other_files()[path]
        if name in NPM_PACKAGES:
            return "application/json", json.dumps(packument(name, base, dated)).encode()
        if path in ("/simple/tiny/", "/simple/other/", "/simple/setuptools/"):
            page = json.dumps(project_page(path.split("/")[2], base, dated)).encode()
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
    def __init__(self, address, port=80):
        super().__init__((address, port), Handler)
