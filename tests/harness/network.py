"""The test's own hosts: a name server, and TCP servers on its own addresses."""

import ipaddress
import socket
import socketserver
import struct
import threading

API = "192.0.2.10"
MCP = "192.0.2.11"
ONE = "192.0.2.21"
TWO = "192.0.2.22"
FAR = "192.0.2.200"
PRIVATE = "10.77.0.1"
ONE_V6 = "2001:db8::21"
CLAUDE_V6 = "2607:6bc0::10"
PROXY_PASSWORD = "made-up_pass.word"

# A name may have several addresses, with spaces between.
NAMES = {
    "api.anthropic.com": API,
    "platform.claude.com": API,
    "api.openai.com": API,
    "auth.openai.com": API,
    "chatgpt.com": API,
    "openrouter.ai": API,
    "generativelanguage.googleapis.com": API,
    "bedrock-runtime.eu-west-1.amazonaws.com": API,
    "bedrock.eu-west-1.amazonaws.com": API,
    "bedrock-mantle.eu-west-1.api.aws": API,
    "us-east5-aiplatform.googleapis.com": API,
    "api.githubcopilot.com": API,
    "api.individual.githubcopilot.com": API,
    "llm.corp.test": API,
    "mcp.test": MCP,
    "mcp-proxy.anthropic.com": MCP,
    "one.test": ONE,
    "two.test": TWO,
    "wild.test": ONE,
    "notwild.test": ONE,
    "a.wild.test": ONE,
    "b.a.wild.test": TWO,
    "inner.wild.test": PRIVATE,
    "loopback.test": "127.0.0.1",
}


def serve(server):
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    return server


def stop(server):
    server.shutdown()
    server.server_close()


class NameServer(socketserver.UDPServer):
    """Answers from NAMES, unless the name is `stalled`, and records what it is asked."""

    def __init__(self, address="127.0.0.1"):
        self.address_family, *_, place = socket.getaddrinfo(address, 53)[0]
        super().__init__(place, None)
        self.asked, self.stalled = [], set()

    def finish_request(self, request, client):
        query, channel = request
        labels, at = [], 12
        while size := query[at]:
            labels.append(query[at + 1 : at + 1 + size].decode())
            at += 1 + size
        name = ".".join(labels)
        self.asked.append(name)

        if name in self.stalled:
            return

        kind, answers = query[at + 2], []
        for address in NAMES.get(name, "").split():
            packed = ipaddress.ip_address(address).packed
            if kind == {4: 1, 16: 28}[len(packed)]:
                answers.append(struct.pack("!HHHIH", 0xC00C, kind, 1, 0, len(packed)) + packed)
        answer = b"".join(answers)
        header = struct.pack("!5H", 0x8180 if name in NAMES else 0x8183, 1, len(answers), 0, 0)
        channel.sendto(query[:2] + header + query[12 : at + 5] + answer, client)


class Server(socketserver.ThreadingTCPServer):
    """Calls handle(socket) for each connection."""

    allow_reuse_address = True
    request_queue_size = 1024

    def __init__(self, address, port, handle):
        self.address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
        super().__init__((address, port), None)
        self.handle = handle
        self.connections = 0

    def finish_request(self, request, client):
        self.connections += 1
        self.handle(request)

    def shutdown_request(self, request):
        request.close()


def answer_http(connection):
    """Replies to any request with the address that it came to."""
    if connection.recv(65536):
        body = connection.getsockname()[0].encode()
        connection.sendall(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))


def read_all(connection):
    return b"".join(iter(lambda: connection.recv(1 << 20), b""))
