"""A provider that a test scripts byte by byte, and a client for a Jail that does likewise."""

import json
import ssl

from harness import network

CLIENT = """
import json, os, socket, sys
for line in sys.stdin:
    with socket.create_connection(("127.0.0.1", 61443)) as relay:
        text = json.loads(line).replace("KEY", os.environ["ANTHROPIC_API_KEY"])
        relay.sendall(text.encode("latin-1"))
        print(json.dumps(relay.makefile("rb").read().decode("latin-1")), flush=True)
"""


def request(line="POST /v1/messages", fields="x-api-key: KEY\r\n", body="{}", close=True):
    length = "" if "ength" in fields or "ransfer" in fields else f"Content-Length: {len(body)}\r\n"
    ending = "Connection: close\r\n" if close else ""
    return f"{line} HTTP/1.1\r\nHost: relay\r\n{fields}{length}{ending}\r\n{body}"


def reply(body="ok", status="200 OK", fields=""):
    return f"HTTP/1.1 {status}\r\nContent-Length: {len(body)}\r\n{fields}\r\n{body}".encode()


def read_body(stream, head):
    if "chunked" not in head:
        return stream.read(int(head.partition("Content-Length: ")[2].partition("\r")[0] or 0))
    chunks = []
    while size := int(stream.readline(), 16):
        chunks.append(stream.read(size + 2)[:-2])
    stream.readline()
    return b"".join(chunks)


class Provider:
    """Has script(tls, body) answer each request. `body` is a function that reads it."""

    def __init__(self, certificate, key, authority):
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(certificate, key)
        self.heads, self.connections = [], 0
        self.script = lambda tls, body: (body(), tls.sendall(reply()))
        self.server = network.serve(network.Server(network.API, 443, self.handle))

    def handle(self, connection):
        self.connections += 1
        try:
            with self.context.wrap_socket(connection, server_side=True) as tls:
                stream = tls.makefile("rb")
                while head := b"".join(
                    iter(lambda: stream.readline() or b"\r\n", b"\r\n")
                ).decode():
                    self.heads.append(head)
                    if self.script(tls, lambda head=head: read_body(stream, head)) is False:
                        break
                stream.close()
        except (OSError, ValueError):
            pass  # the relay has gone


def send(user, flags, *requests):
    """What the relay answers to each, and what slop says at the end."""
    lines = "".join(json.dumps(text) + "\n" for text in requests)
    result = user.python(CLIENT, *flags, input=lines)
    return [json.loads(line) for line in result.stdout.splitlines()], result.stderr
