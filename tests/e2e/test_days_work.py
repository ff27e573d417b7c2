"""Whole projects, built and tested inside."""

import functools
import http.server
import json
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from harness import network
from harness.network import ONE

pytestmark = pytest.mark.user_only

SOURCE = Path(__file__).parent.parent.parent / "source"
COMMIT = "git add . && git commit -qm inside"


@pytest.fixture
def registry(user, names):
    """A folder that is served at one.test."""
    user.write(".gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n")
    user.run("hosts", "add", "one.test")
    (folder := user.home / "registry").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    server = network.serve(http.server.ThreadingHTTPServer((ONE, 80), handler))
    yield folder
    network.stop(server)


@pytest.mark.slow
def test_slop_builds_a_part_of_itself_and_passes_its_unit_tests(user):
    shutil.copytree(SOURCE, user.project, dirs_exist_ok=True)
    script = "meson setup build -Dtests=enabled -Dbuildtype=plain && meson test -C build record"
    assert "Fail:               0" in user.sh(script, timeout=600).stdout


def test_node_project_installs_tests_and_commits(user, registry):
    package = {"name": "tiny", "version": "1.0.0"}
    user.write(registry / "package/package.json", json.dumps(package))
    user.write(registry / "package/index.js", "module.exports = 42")
    subprocess.run(["tar", "czf", "tiny.tgz", "package"], cwd=registry, check=True)
    versions = {"1.0.0": package | {"dist": {"tarball": "http://one.test/tiny.tgz"}}}
    user.write(registry / "tiny", json.dumps({"name": "tiny", "versions": versions}))

    user.write("app/package.json", '{"scripts": {"test": "node --test"}}')
    user.write("app/a.test.js", "require('assert').equal(require('tiny'), 42)")
    user.write("app/.gitignore", "node_modules")
    install = "npm install tiny@1.0.0 --registry http://one.test --no-audit"
    user.sh(f"{install} && npm test && {COMMIT}")
    assert "package-lock.json" in user.git("ls-files")
    user.sh("rm -r node_modules && npm ci --offline && npm test", "--net", "blocked")


def test_python_project_installs_tests_and_commits(user, registry):
    (registry / "tiny").mkdir()
    with zipfile.ZipFile(registry / "tiny/tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "ANSWER = 42")
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("tiny-1.dist-info/RECORD", "")

    user.write("app/test_a.py", "import tiny\nassert tiny.ANSWER == 42")
    user.write("app/.gitignore", ".venv")
    install = ".venv/bin/pip install tiny -i http://one.test --trusted-host one.test"
    user.sh(f"python3 -m venv .venv && {install} && .venv/bin/python test_a.py && {COMMIT}")
    assert "test_a.py" in user.git("ls-files")
