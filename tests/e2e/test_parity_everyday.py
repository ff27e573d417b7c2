"""The shell's tools and the languages' own libraries behave in a Jail as they do outside."""

import os
import pwd

import pytest

from harness.parity import same

pytestmark = pytest.mark.slow

JOBS = {
    "limits": "umask; ulimit -n -s -u -v; nproc; nice -n 5 nice; timeout 0.01 sleep 9 || echo $?",
    "identity": "id -un; id -gn; python3 -c 'import getpass; print(getpass.getuser())'",
    "pipes": """
        mkfifo pipe; echo a > pipe & cat pipe; wait; rm pipe
        diff <(echo a) <(echo a); flock lock echo locked; head -c4 /dev/urandom | wc -c
        echo a > /dev/full || echo full""",
    "files": """
        echo a > file; ln file hard; ln -s file soft; touch -d 2001-01-01 file
        install -m 2755 file program; fallocate -l 1M large; stat -c '%h %a %Y' file""",
    "archive": """
        echo a > file; tar --owner=7 --group=7 --mtime=2020-01-01 -czf file.tgz file
        rm file; tar --no-same-owner -xf file.tgz; tar --numeric-owner -tvf file.tgz""",
    "fakeroot": "fakeroot sh -c 'touch file; chown 7:7 file; stat -c %u file'",
    "terminal": "script -qec 'test -t 0 && tput colors' /dev/null",
    "make": r"""
        printf 'all: a b\na b:\n\t$(MAKE) $@.out\n%%.out:\n\techo $@ > $@\n' > Makefile
        make -sj4; cat *.out""",
    "debugger": """
        echo 'int main(void) { return *(volatile int *)0; }' > crash.c; cc -g crash.c
        gdb -q -batch -ex run -ex bt ./a.out 2>&1 | grep -o 'main () at crash.c:1'""",
    "ssh": "ssh-keygen -qt ed25519 -N '' -f $TMPDIR/key; ssh -TG one.test | grep '^user '",
    "pytest": """
        echo 'def test_one(tmp_path): assert tmp_path.is_dir()' > test_one.py
        python3 -B -m pytest -qp no:cacheprovider""",
    "node": """
        echo "const fs = require('fs'); require('node:test')('watch', (t, done) => {
            const watcher = fs.watch('.', () => { watcher.close(); done() })
            fs.mkdirSync('new')
        })" > one.test.js
        node --test --test-reporter=dot""",
}

PYTHON = """
import datetime, multiprocessing, os, pty, sqlite3, time, zoneinfo
from multiprocessing import shared_memory

with multiprocessing.Pool(2) as pool:
    print(pool.map(abs, [-1, -2]))
shared = shared_memory.SharedMemory(create=True, size=100_000_000)
shared.buf[-1] = 1
shared.close(), shared.unlink()

outer, inner = pty.openpty()
os.write(outer, b"typed\\n")
print(os.read(inner, 9))

database = sqlite3.connect("data.db")
print(database.execute("pragma journal_mode=wal").fetchall())
database.execute("create table one(two)")
database.close()

print(time.strftime("%H %Z", time.localtime(0)))
print(datetime.datetime.fromtimestamp(0, zoneinfo.ZoneInfo("Europe/Berlin")))
"""


@pytest.mark.parametrize("name", JOBS)
def test_job_gives_the_same_result(user, name):
    assert same(user, JOBS[name], env={"USER": pwd.getpwuid(os.getuid()).pw_name})


def test_pythons_library_has_processes_terminals_databases_and_time_zones(user):
    user.write("app/job.py", PYTHON)
    assert "09 JST" in same(user, "python3 job.py", env={"TZ": "Asia/Tokyo"})


def test_npm_script_needs_no_host(user):
    user.write("app/package.json", '{"scripts": {"test": "sleep 1"}}')
    assert user.sh("npm -s test").stderr == ""
    asked = user.sh("npm -s test", "-e", "npm_config_update_notifier=true").stderr
    assert "denied registry.npmjs.org" in asked
