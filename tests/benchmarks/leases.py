"""The broker under 100 Leases over 10 Accounts, and launches with a full registry."""

import json
import os
import socket
import statistics
import struct
import tempfile
import time

from benchmarks.timing import BARE, interleave, milliseconds
from harness import processes
from harness.providers import login
from harness.user import PROTOCOL, SLOP, User, as_claude

ROUNDS = 300


def lease_milliseconds(user, account):
    """From connecting to having the Lease's descriptor, with the request that a launch sends."""
    request = {
        "op": "launch",
        "project": {"repository": str(user.project), "name": "app"},
        "visible": [str(user.project), *user.env["PATH"].split(":")],
        "agent": "claude",
        "credentialFile": ".credentials.json",
        "named": account,
        "pid": os.getpid(),
    }
    body = json.dumps(request).encode()
    frame = struct.pack("<4sIII", b"slop", PROTOCOL, len(body), 0) + body
    address = str(user.state / "slop/broker.sock")
    with socket.socket(socket.AF_UNIX) as connection:
        start = time.perf_counter()
        connection.connect(address)
        connection.sendall(frame)
        _, (lease,), _, _ = socket.recv_fds(connection, 65536, 1)
        elapsed = time.perf_counter() - start
    os.close(lease)
    return elapsed * 1000


def new_user():
    user = User(tempfile.mkdtemp())
    for n in range(5):
        user.add_key(f"key{n}")
        user.add_login(f"login{n}", login("made-up"))
    return user


def hundred_leases(user):
    accounts = [row["name"] for row in user.json("accounts", "list")]
    for n in range(100):
        user.hold(*as_claude(accounts[n % 10]))
    assert user.broker()["leases"] == 100

    samples = {"bare": [], "key": [], "login": []}
    for n in range(ROUNDS):
        samples["bare"].append(milliseconds([*BARE, "true"], user.env))
        for kind in ("key", "login"):
            time.sleep(0.01)  # for the kernel, and the broker, to clean up after the last
            samples[kind].append(lease_milliseconds(user, f"{kind}{n % 5}"))

    bare = statistics.median(samples.pop("bare"))
    print(f"With 100 Leases over 10 Accounts; a bare bubblewrap takes {bare:.1f} ms:")
    for kind, times in samples.items():
        median = statistics.median(times)
        print(f"  a Lease of a {kind:5} {median:.2f} ms  {median / bare:.3f} times")
    print(f"  the broker's PSS   {processes.pss_kilobytes(user.broker()['pid']) / 1000:.1f} MB")
    user.leave()


def full_registry():
    few, many = new_user(), new_user()
    many.trust("accounts:\n" + "".join(f"  a{n}: {{type: oauth}}\n" for n in range(9990)))
    (many.project / "slop.yaml").unlink()
    many.run("trust", "--revoke")
    command = [SLOP, "-q", "run", *as_claude("key0"), "true"]
    interleave(
        "Launch time by the number of Accounts",
        {"10": (command, few), "10,000": (command, many)},
    )
    few.leave()
    many.leave()


hundred_leases(new_user())
full_registry()
