"""TLS hellos, IPv6, resolvers, a company's proxy and authority, and load."""

import http.server
import io
import json
import resource
import socket
import ssl
import tarfile

import pytest

from harness import network, processes
from harness.network import API, CLAUDE_V6, NAMES, ONE, ONE_V6, PROXY_PASSWORD, TWO, read_all
from harness.user import as_claude, files_holding, wait_until

FETCH = "node -e \"fetch('%s').then(r => console.log(r.status))\""


def hello(name):
    out = ssl.MemoryBIO()
    client = ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), out, server_hostname=name)
    with pytest.raises(ssl.SSLWantReadError):
        client.do_handshake()
    return out.read()


def in_records(record, size):
    parts = (record[at : at + size] for at in range(5, len(record), size))
    return b"".join(record[:3] + len(part).to_bytes(2, "big") + part for part in parts)


def deliver(user, listen, data, port=443):
    """What a server, which speaks first, gets of bytes that are sent a few at a time."""
    got = []

    def handle(connection):
        connection.sendall(b"220")
        try:
            got.append(read_all(connection))
        except OSError:
            got.append(b"")

    server = listen(ONE, port, handle)
    code = f"""
import contextlib, socket, time
connection, data = socket.create_connection(("one.test", {port})), {data!r}
connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
assert connection.recv(3) == b"220"
with contextlib.suppress(OSError):
    for at in range(0, len(data), 50):
        connection.sendall(data[at : at + 50])
        time.sleep(0.002)
"""
    user.python(code, "-a", f"one.test:{port}", "-a", f"two.test:{port}")
    wait_until(lambda: got)
    network.stop(server)
    return got[0]


@pytest.mark.parametrize("port, size", [(443, 9999), (443, 3), (8443, 40)])
def test_hello_passes_only_for_the_name_that_was_looked_up(user, listen, port, size):
    right, wrong = (in_records(hello(name), size) for name in ("one.test", "two.test"))
    assert deliver(user, listen, right, port) == right
    assert deliver(user, listen, wrong, port) == b""
    (entry,) = user.json("log", "--verdict", "denied")
    assert entry["reason"] == "its TLS hello names two.test"


def test_malformed_or_unfinished_hello_does_not_pass(user, listen):
    wrong = hello("two.test")
    for data in (wrong[:-1], b"\x15\3\1\0\2\1\x5a" + wrong, wrong[:43] + b"\xff" + wrong[44:]):
        assert deliver(user, listen, data) == b""
    assert deliver(user, listen, b"no TLS at all") == b"no TLS at all"


def test_curl_cannot_borrow_an_allowed_hosts_address(user, providers):
    borrow = "curl -sS --connect-to ::openrouter.ai: https://%s/"
    flags = [*providers.flags, "-a", "openrouter.ai"]
    assert user.can(borrow % "openrouter.ai", *flags)
    result = user.sh(borrow % "chatgpt.com", *flags, status=35)
    assert "denied openrouter.ai: its TLS hello names chatgpt.com" in result.stderr


@pytest.mark.parametrize("entry", [ONE_V6, "2001:db8::/32", "::/0", "2001:db8::20/126"])
def test_ipv6_entry_lets_through_just_what_it_names(user, listen, entry):
    listen("::")
    listen("::", 8080)
    urls = f"[{ONE_V6}] [{ONE_V6}]:8080 {ONE} [::1]"
    ask = f'for url in {urls}; do curl -gs $url; echo " $?"; done'
    assert user.sh(ask, "-a", entry).stdout.split() == [ONE_V6, "0", "7", "7", "7"]
    assert not user.can(f"curl -gs [{ONE_V6}]", "-a", "0.0.0.0/0")


def test_claude_has_its_providers_ipv6_range(user, listen):
    listen("::", 443)
    ask = f'for host in {CLAUDE_V6} {ONE_V6}; do curl -gs [$host]:443; echo " $?"; done'
    assert user.sh(ask, *as_claude()).stdout.split() == [CLAUDE_V6, "0", "7"]


def test_host_is_reached_at_whichever_address_works_now(user, listen, monkeypatch):
    for address in (ONE, TWO, ONE_V6):
        listen(address)
    shell = user.shell("-a", "moves.test")
    with socket.create_server((API, 80), backlog=0), socket.create_connection((API, 80)):
        for addresses, reached in [
            (ONE, ONE),
            (TWO, TWO),
            (ONE_V6, ONE_V6),
            (f"{CLAUDE_V6} {ONE}", ONE),  # refuses
            (f"{API} {TWO}", TWO),  # is silent, since its queue is full
            (f"::1 127.0.0.1 {TWO}", TWO),
        ]:
            monkeypatch.setitem(NAMES, "moves.test", addresses)
            assert shell("curl -s -m 9 moves.test") == reached


def test_slow_name_stalls_no_other(user, listen, names):
    listen(ONE)
    names.stalled = {"two.test"}
    code = """
import socket
held = [socket.create_connection(("two.test", 80)) for _ in range(400)]
connection = socket.create_connection(("one.test", 80), timeout=4)
connection.sendall(b"GET /")
print(connection.recv(99).split()[-1].decode())
"""
    assert user.python(code, "-a", "*.test").stdout == ONE + "\n"


def test_thousands_of_idle_connections_leave_the_gate_working(user, listen):
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    listen(TWO)
    with socket.create_server((ONE, 443), backlog=4096):
        shell = user.shell("-a", "*.test")
        shell("for n in {1..3000}; do exec {f}<>/dev/tcp/one.test/443; printf '\\26' >&$f; done")
        assert shell("curl -s two.test") == TWO
        inner = processes.named(shell.process.pid, "slop-gate")[1]
        assert processes.status(inner, "Seccomp") == "2"
    shell.process.kill()


def test_traffic_goes_through_the_proxy_and_the_whitelist_still_holds(user, proxy, listen):
    listen("0.0.0.0")
    user.env["NO_PROXY"] = "localhost, .wild.test,192.0.2.128/25,one.test:81"
    allowed = ["one.test", "a.wild.test", "loopback.test", "192.0.2.200", ONE]
    flags = [word for host in allowed for word in ("-a", host)]
    result = user.sh(f"curl -s two.test {' '.join(allowed)}", *flags)
    assert result.stdout == ONE + ONE + "192.0.2.200" + ONE
    assert proxy() == {"one.test:80", f"{ONE}:80"}
    assert not user.can("curl -s -x localhost:3128 one.test", *flags)


def test_proxys_password_stays_outside_and_its_refusal_is_told(user, proxy, listen):
    listen(ONE)
    shell = user.shell("-a", "one.test")
    assert shell("curl -s one.test") == ONE
    seen = shell("env; cat /proc/*/environ /proc/*/cmdline") + user.run("--dry-run", "shell").stdout
    assert "pass.word" not in seen and not files_holding("pass.word", user.state, "/dev/shm")

    for url, words in [("me:wrong@127.0.0.1:3128", "user and password"), ("[::1]:9", "not answer")]:
        result = user.sh("curl -s one.test; true", "-a", "one.test", env={"https_proxy": url})
        assert result.stdout == "" and words in result.stderr
    line = user.refusal(
        "run", "true", env={"HTTPS_PROXY": f"socks5://me:{PROXY_PASSWORD}@localhost"}
    )
    assert "HTTPS_PROXY is not like" in line and PROXY_PASSWORD not in line


def test_company_authority_is_trusted_inside_without_its_key(user, proxy, providers, certificate):
    url, flags = "https://llm.corp.test/", ["-a", "llm.corp.test"]
    git = f"git ls-remote {url}x 2>&1 | tee /dev/stderr | grep 'not found'"
    bundle = user.write("corp/ca.pem", certificate[1].read_text() + certificate[2].read_text())
    for program in (f"curl -sS {url}", FETCH % url, git):
        assert not user.can(program, *flags, cause="certificate")
        assert user.can(program, *flags, env={"SSL_CERT_FILE": str(bundle)})
    inside = user.sh("cat $SSL_CERT_FILE", env={"SSL_CERT_FILE": str(bundle)}).stdout
    assert inside == certificate[2].read_text() and proxy() == {"llm.corp.test:443"}


class Registry(http.server.BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_GET(self):
        package = {"name": "tiny", "version": "1.0.0"}
        dist = {"dist": {"tarball": "http://one.test:4873/tiny.tgz"}}
        listing = {"name": "tiny", "dist-tags": {"latest": "1.0.0"}}
        body = json.dumps(listing | {"versions": {"1.0.0": package | dist}}).encode()
        if self.path.endswith(".tgz"):
            with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz") as archive:
                for name, text in {"package.json": json.dumps(package), "index.js": "//"}.items():
                    member = tarfile.TarInfo(f"package/{name}")
                    member.size = len(text)
                    archive.addfile(member, io.BytesIO(text.encode()))
            body = file.getvalue()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)


def test_npm_installs_once_its_registry_is_added(user, names):
    registry = network.serve(http.server.ThreadingHTTPServer((ONE, 4873), Registry))
    shell = user.shell()
    install = "npm install tiny --registry http://one.test:4873 --no-audit --fetch-retries 0 2>&1"
    assert "ENOTFOUND" in shell(install)
    user.run("hosts", "add", "--project", "one.test:4873")
    assert "added 1 package" in shell(install)
    assert (user.project / "node_modules/tiny/index.js").exists()
    network.stop(registry)


def test_name_server_on_a_named_link_is_asked(user, listen):
    listen(ONE)
    server = network.serve(network.NameServer("fe80::53%lo"))
    settings = user.write("resolv.conf", "nameserver fe80::53%lo\n")
    script = f'mount --bind {settings} /etc/resolv.conf && exec "$@"'
    wrap = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    user.run("accounts", "list")
    try:
        assert user.sh("curl -s one.test", "-a", "one.test", wrap=wrap).stdout == ONE
        assert "one.test" in server.asked
    finally:
        network.stop(server)


def test_silent_resolver_is_not_asked_again_behind_a_proxy(user, names, listen):
    names.stalled = {"one.test"}

    def tunnel(connection):
        connection.recv(999)
        connection.sendall(b"HTTP/1.0 200 OK\r\n\r\n")
        network.answer_http(connection)

    listen("127.0.0.1", 3128, tunnel)
    shell = user.shell("-a", "one.test", env={"HTTPS_PROXY": "127.0.0.1:3128"})
    assert shell("curl -s -m 4 one.test") == "127.0.0.1"
    names.asked.clear()
    assert shell("curl -s one.test") == "127.0.0.1" and names.asked == []


@pytest.mark.parametrize("end", [b"\r\n", b"\n"])
def test_proxys_reply_must_be_strict_and_what_follows_it_is_the_hosts(user, listen, end):
    def tunnel(connection):
        connection.recv(999)
        connection.sendall(b"HTTP/1.1 200 OK" + end * 2 + b"greeting")

    listen("127.0.0.1", 3128, tunnel)
    env = {"HTTPS_PROXY": "127.0.0.1:3128"}
    result = user.sh("bash -c 'cat </dev/tcp/one.test/22'; true", "-a", "one.test", env=env)
    is_strict = end == b"\r\n"
    assert result.stdout == ("greeting" if is_strict else "")
    assert ("not in HTTP/1" in result.stderr) != is_strict
