"""The relay of a sealed Account, byte by byte."""

import gzip
import hashlib
import os
import signal
import threading
import time

import pytest

from harness import network, processes
from harness.providers import make_certificate
from harness.sealed import Provider, reply, request, send
from harness.user import as_claude, made_up_key, wait_until

KEY = made_up_key("ci")
FLAGS = as_claude("ci")
CURL = 'curl -sN -H "x-api-key: $ANTHROPIC_API_KEY" $ANTHROPIC_BASE_URL/v1/messages'
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


@pytest.fixture
def sealed(user, certificate):
    user.add_key("ci")
    user.run("accounts", "seal", "ci")
    user.env["SSL_CERT_FILE"] = str(certificate[2])


@pytest.fixture
def provider(sealed, names, certificate):
    made = Provider(*certificate)
    yield made
    network.stop(made.server)


def ask(user, text):
    (answer,), said = send(user, FLAGS, text)
    assert KEY not in answer + said
    return answer, said


def test_key_goes_into_the_authentication_header_only(user, provider):
    bodies = []
    provider.script = lambda tls, body: (bodies.append(body()), tls.sendall(reply()))
    fields = "x-api-key: KEY\r\nX-Note: KEY\r\nCookie: a=b\r\nX-HTTP-Method-Override: DELETE\r\n"
    fields += "Accept-Encoding: gzip\r\nanthropic-beta: a,b\r\n"
    text = request("POST /v1/messages?beta=true", fields + "Transfer-Encoding: chunked\r\n", "")
    ask(user, text + "6c;x=y\r\nKEY\r\n0\r\nx-api-key: KEY\r\n\r\n")
    (head,) = provider.heads
    assert head.startswith("POST /v1/messages?beta=true HTTP/1.1\r\nHost: api.anthropic.com\r\n")
    assert head.count(KEY) == 1 and f"\r\nx-api-key: {KEY}\r\n" in head
    assert "anthropic-beta: a,b" in head and bodies[0].endswith(b"placeholder-AA")
    assert not any(word in head for word in ("Cookie", "DELETE", "gzip", "relay"))
    ask(user, request("GET /v1/models", "Authorization: Bearer KEY\r\n", ""))
    assert f"Authorization: Bearer {KEY}\r\n" in provider.heads[1]


REFUSED = {
    403: [
        request("GET /v1/organizations/api_keys"),
        request("POST /v1/organizations/invites"),
        request("POST /v1/files"),
        request("POST /v1/messages/batches"),
        request("DELETE /v1/messages"),
        request("POST /v1/messages?key=other"),
        request("POST /v1/messages?beta=1;_method=DELETE"),
    ],
    401: [
        request(fields=""),
        request(fields="x-api-key: other\r\n"),
        request(fields="x-api-key: KEYx\r\n"),
        request(fields="x-api-key: KEY\r\nAuthorization: Bearer other\r\n"),
        request(fields="x-api-key: KEY\r\nx_api_key: other\r\n"),
    ],
    400: [
        request("GET /v1/models/../organizations/me"),
        request("GET /v1/models/%2e%2e/organizations/me"),
        request("POST //one.test/v1/messages"),
        request("POST https://one.test/v1/messages"),
        request("CONNECT one.test:443"),
        *(
            request(fields="x-api-key: KEY\r\n" + more)
            for more in (
                "x-api-key: KEY\r\n",
                "Host: one.test\r\n",
                "Content-Length: 2\r\nTransfer-Encoding: chunked\r\n",
                "Content-Length: 2\r\nContent-Length: 2\r\n",
                "Content-Length: +2\r\n",
                "Content-Length : 2\r\n",
                "Transfer-Encoding: gzip, chunked\r\n",
                "A: b\r\n folded\r\n",
                "A: b\nContent-Length: 2\r\n",
                "A: b\rc\r\n",
                "A: \0\r\n",
            )
        ),
        "\x16\x03\x01\x02\x00\n\n",
    ],
    413: [request(fields="x-api-key: KEY\r\nContent-Length: 134217729\r\n")],
    431: [request(fields=f"x-api-key: KEY\r\nA: {'a' * 40000}\r\n")],
}


@pytest.mark.parametrize("status", REFUSED)
def test_refused_request_never_reaches_the_provider(user, provider, status):
    answers, said = send(user, FLAGS, *REFUSED[status])
    for text, answer in zip(REFUSED[status], answers, strict=True):
        assert answer.startswith(f"HTTP/1.1 {status} ") and "[slop] BLOCKED: " in answer, text
    assert provider.connections == 0 and "denied api.anthropic.com: " in said
    assert {row["host"] for row in user.json("log")} == {"api.anthropic.com"}
    assert ask(user, request())[0].endswith("\r\n\r\nok")


@pytest.mark.parametrize(
    "body", ["2\r\nabc\r\n0\r\n\r\n", "-1\r\n", "2\nab\r\n", "f" * 17 + "\r\n"]
)
def test_malformed_chunks_end_the_request(user, provider, body):
    text = request(fields="x-api-key: KEY\r\nTransfer-Encoding: chunked\r\n", body=body)
    assert "chunks are malformed" in ask(user, text)[0]


def test_another_launchs_placeholder_is_refused(user, provider):
    other = user.sh("printf %s $ANTHROPIC_API_KEY", *FLAGS).stdout
    assert "401" in ask(user, request(fields=f"x-api-key: {other}\r\n"))[0]
    held = user.hold(*FLAGS)
    assert not user.can("curl 127.0.0.1:61443", cause="Failed to connect") and held.poll() is None


@pytest.mark.parametrize(
    "status, fields",
    [
        ("429 Too Many Requests", "retry-after: 7\r\nanthropic-ratelimit-tokens-remaining: 0\r\n"),
        ("529 Overloaded", "request-id: 1\r\n"),
        ("307 Temporary Redirect", "Location: https://api.anthropic.com/v1/models\r\n"),
    ],
)
def test_reply_passes_as_it_is_and_no_redirect_is_followed(user, provider, status, fields):
    provider.script = lambda tls, body: (body(), tls.sendall(reply("said", status, fields)))
    answer, _ = ask(user, request())
    assert answer.startswith(f"HTTP/1.1 {status}\r\n{fields}") and answer.endswith("\r\n\r\nsaid")
    assert len(provider.heads) == 1


def test_echoed_key_stays_outside_wherever_it_is_cut(user, provider):
    def echo(tls, body):
        body()
        tls.sendall(CHUNKED.replace(b"OK\r\n", f"{KEY}\r\nX-Echo: {KEY}\r\n".encode()))
        for cut in range(len(KEY) + 1):
            tls.sendall(chunk(f"<{KEY[:cut]}".encode()) + chunk(f"{KEY[cut:]}>".encode()))
        tls.sendall(chunk(KEY[:9].encode()) + f"0\r\nX-Echo: {KEY}\r\n\r\n".encode())

    provider.script = echo
    ask(user, request())
    body = user.sh(f"{CURL} -d x", *FLAGS).stdout
    assert body == f"<{'*' * len(KEY)}>" * (len(KEY) + 1) + KEY[:9]


def test_compressed_reply_is_not_passed(user, provider):
    packed = gzip.compress(KEY.encode())
    head = b"HTTP/1.1 401 No\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n" % len(packed)
    provider.script = lambda tls, body: (body(), tls.sendall(head + packed))
    assert "502" in ask(user, request())[0]


def test_connections_are_kept_alive_and_opened_again(user, provider):
    answer, _ = ask(user, request(close=False) * 2 + request())
    assert answer.count("200 OK") == 3 and provider.connections == 1

    provider.script = lambda tls, body: (body(), tls.sendall(reply()), False)[-1]
    script = f"{CURL} -d x --rate 5/s $ANTHROPIC_BASE_URL/v1/messages -w %{{num_connects}}"
    assert user.sh(script, *FLAGS).stdout == "ok1ok0" and provider.connections == 3


def test_stream_is_unbuffered_and_cancelled(user, provider):
    cancelled = threading.Event()

    def drip(tls, body):
        body()
        tls.sendall(CHUNKED + chunk(b"first\n"))
        assert tls.recv(1) == b""
        cancelled.set()

    provider.script = drip
    shell = user.shell(*FLAGS)
    shell(f"{CURL} -d x >out & true")
    wait_until(lambda: (user.project / "out").exists() and shell("cat out") == "first\n")
    assert not cancelled.is_set()
    shell("kill $!")
    assert cancelled.wait(10)


@pytest.mark.parametrize("framing", ["", "-H Transfer-Encoding:chunked"])
def test_large_bodies_pass_in_both_directions(user, provider, framing):
    data = os.urandom(1 << 20) * 40
    user.write("app/big", data)

    def mirror(tls, body):
        received = body()
        tls.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(received) + received)

    provider.script = mirror
    result = user.sh(f"{CURL} {framing} --data-binary @big | sha256sum", *FLAGS)
    assert result.stdout.split()[0] == hashlib.sha256(data).hexdigest()


def test_body_without_end_is_cut_at_the_limit(user, provider):
    provider.script = lambda tls, body: all(iter(lambda: tls.recv(1 << 20), b""))
    assert (
        "larger than 128 MiB"
        in user.sh(f"{CURL} -X POST -T - </dev/zero", *FLAGS, status=None).stdout
    )


def test_early_reply_to_a_large_body_arrives(user, provider):
    provider.script = lambda tls, body: (tls.sendall(reply("too big", "413 No")), time.sleep(3))
    user.write("app/big", b"x" * (40 << 20))
    assert user.sh(f"{CURL} --data-binary @big", *FLAGS).stdout == "too big"


def test_stalled_provider_gives_an_error(user, provider):
    user.configure("network: {providerSeconds: 1}")
    provider.script = lambda tls, body: (body(), tls.recv(1))
    answer, said = ask(user, request())
    assert answer.startswith("HTTP/1.1 504") and "silent for 1 seconds" in said

    provider.script = lambda tls, body: (body(), tls.sendall(CHUNKED + chunk(b"half")), tls.recv(1))
    result = user.sh(f"{CURL} -d x", *FLAGS, status=18)
    assert result.stdout == "half" and "silent for 1 seconds" in result.stderr


def test_provider_that_is_down_or_mute_gives_an_error(user, sealed, listen):
    user.configure("network: {providerSeconds: 1}")
    assert "cannot be reached" in ask(user, request())[0]
    listen(network.API, 443, network.read_all)
    assert "did not answer within 1 seconds" in ask(user, request())[0]


def test_wrong_certificate_gets_no_key(user, provider, certificate, tmp_path, monkeypatch):
    def is_refused():
        return "certificate is not trusted" in ask(user, request())[0] and not provider.heads

    user.env["SSL_CERT_FILE"] = str(user.write("app/ca.pem", certificate[2].read_bytes()))
    assert is_refused()
    del user.env["SSL_CERT_FILE"]
    assert is_refused()

    with monkeypatch.context() as patch:
        patch.delitem(network.NAMES, "api.anthropic.com")
        for_others = make_certificate(tmp_path)
    provider.context.load_cert_chain(*for_others[:2])
    user.env["SSL_CERT_FILE"] = str(for_others[2])
    assert is_refused() and "mismatch" in ask(user, request())[0]


def test_relay_is_confined_and_its_death_is_told(user, provider):
    held = user.hold(*FLAGS, then=f"{CURL} -d x; true")
    (relay,) = processes.named(held.pid, "slop-seal")
    assert (
        processes.status(relay, "Seccomp") == "2"
        and int(processes.status(relay, "CapEff"), 16) == 0
    )
    os.kill(relay, signal.SIGKILL)
    wait_until(lambda: not processes.is_alive(relay))
    output, errors = held.communicate()
    assert output == "" and "the relay died" in errors

    user.run("accounts", "unseal", "ci")
    assert not processes.named(user.hold(*FLAGS).pid, "slop-seal")


def test_cuts_in_a_reply_do_not_tell_a_right_guess_from_a_wrong_one(user, provider):
    def echo(tls, body):
        tls.sendall(CHUNKED + chunk(body()) + chunk(b" and so on") + b"0\r\n\r\n")

    provider.script = echo
    guesses = [KEY[:20], KEY[:19] + "Z"]
    right, wrong = send(user, FLAGS, *(request(body=f"is it {guess}") for guess in guesses))[0]
    assert guesses[1] in wrong and right.replace(*guesses) == wrong


def test_usual_routes_lie_below_the_base_url(user, names, certificate):
    made = Provider(*certificate)
    user.env["SSL_CERT_FILE"] = str(certificate[2])
    user.configure(
        "providers: {corp: {variable: ANTHROPIC_API_KEY, baseUrl: 'https://llm.corp.test/a'}}"
    )
    user.add_key("ci", "corp")
    user.run("accounts", "seal", "ci")
    passed = ["POST /a/messages", "POST /a/v1/messages"]
    refused = ["POST /b/v1/messages", "POST /a/v1/threads/t/messages", "GET /a/admin/models/x/keys"]
    answers, _ = send(user, FLAGS, *map(request, passed + refused))
    network.stop(made.server)
    assert [answer.split()[1] for answer in answers] == ["200"] * 2 + ["403"] * 3
