"""git over ssh, against a real sshd and a real ssh-agent."""

import socket
import subprocess

import pytest

from harness.network import ONE
from harness.user import wait_until

pytestmark = pytest.mark.user_only  # as root, sshd needs a system user and a folder of its own

ON = "network: {sshAgent: true, allow: [one.test]}"


@pytest.fixture
def remote(user, names):
    """The address of a repository, for which the user's agent holds the key."""

    def run(*command):
        return subprocess.check_output(command, cwd=user.home, env=user.env, text=True)

    (user.home / ".ssh").mkdir()
    for key in (".ssh/id_ed25519", "host"):
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    user.write(".ssh/known_hosts", "one.test " + (user.home / "host.pub").read_text())
    user.git("init", "-q", "--bare", user.home / "remote.git")
    user.git("commit", "-q", "--allow-empty", "-m", "first")

    rules = f"ListenAddress {ONE}\nHostKey {user.home}/host\nStrictModes no\nPidFile none\n"
    rules += f"AuthorizedKeysFile {user.home}/.ssh/id_ed25519.pub\n"
    user.env["SSH_AUTH_SOCK"] = str(user.home / "agent")
    servers = [
        subprocess.Popen(command, stdout=subprocess.DEVNULL)
        for command in (
            ["/usr/sbin/sshd", "-D", "-f", user.write("sshd_config", rules)],
            ["ssh-agent", "-D", "-a", user.env["SSH_AUTH_SOCK"]],
        )
    ]
    wait_until(lambda: (user.home / "agent").exists() and not socket.socket().connect_ex((ONE, 22)))
    run("ssh-add", "-q", ".ssh/id_ed25519")
    yield f"one.test:{user.home}/remote.git"
    for server in servers:
        server.terminate()
        server.wait()


def test_push_needs_both_the_host_and_the_agent(user, remote):
    push = f"git push {remote} main"
    for half in ("network: {sshAgent: true}", "network: {allow: [one.test]}"):
        user.configure(half)
        assert not user.can(push, cause="Sandbox denied one.test|Host key verification")

    user.configure(ON)
    result = user.run("run", "sh", "-c", push)
    assert "the ssh agent is on" in result.stderr and "denied" not in result.stderr
    assert "first" in user.git("log", "main", cwd=user.home / "remote.git")
    assert not user.can(f"grep -rs 'PRIVATE KEY' ~/.ssh /etc/ssh /run || test -e {user.home}/agent")


def test_agent_lists_and_signs_and_does_nothing_else(user, remote):
    user.configure(ON)
    shell = user.shell()
    shell("ssh-add -L >key.pub; ssh-keygen -q -t ed25519 -N '' -f own")
    for refused in ("-D", "-d key.pub", "own", "-s /usr/lib/x.so </dev/null", "-x </dev/null"):
        assert shell(f"ssh-add {refused} 2>/dev/null; echo $?") == "1\n", refused
    shell("head -c 99999 /dev/urandom | curl -s -m 1 --unix-socket $SSH_AUTH_SOCK -T - x")
    assert shell("ssh-add -T key.pub; echo $?; ssh-add -l | wc -l") == "0\n1\n"
    assert "only lists keys and signs" in user.run("log").stdout


def test_missing_agent_is_told(user):
    user.configure(ON)
    assert "names no agent" in user.sh('test -z "$SSH_AUTH_SOCK"').stderr
