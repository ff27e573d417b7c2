"""A TLS server that plays api.anthropic.com and platform.claude.com."""

import http.server
import json
import ssl
import subprocess
import threading
import time

from harness.network import API

REPLY = "The mock has answered."


def make_certificate(directory):
    """A self-signed certificate for both names, and its key."""
    certificate, key = directory / "certificate.pem", directory / "key.pem"
    names = "subjectAltName=DNS:api.anthropic.com,DNS:platform.claude.com"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=mock"
    arguments = ["-days", "2", "-addext", names, "-out", certificate, "-keyout", key]
    subprocess.run([*command.split(), *arguments], check=True, capture_output=True)
    return certificate, key


def login(access, refresh="made-up-refresh-0", seconds=3600):
    """Claude Code's credential file."""
    fields = {
        "accessToken": access,
        "refreshToken": refresh,
        "expiresAt": int((time.time() + seconds) * 1000),
        "scopes": ["user:inference", "user:profile"],
    }
    return json.dumps({"claudeAiOauth": fields})


def events(block, delta, stop_reason):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "mock"}
    steps = [
        {"type": "message_start", "message": message | {"content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage},
        {"type": "message_stop"},
    ]
    return "".join(f"event: {step['type']}\ndata: {json.dumps(step)}\n\n" for step in steps)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *args):
        pass

    def reply(self, status, text="{}", kind="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(text.encode())

    def do_GET(self):
        self.reply(404)

    do_HEAD = do_GET

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        route = self.path.partition("?")[0]
        if route == "/v1/messages":
            self.answer(json.loads(body))
        elif route == "/v1/oauth/token":
            self.reply(*self.server.refresh(json.loads(body)))
        else:
            self.reply(404)

    def answer(self, request):
        mock = self.server
        mock.credentials.add(self.headers.get("x-api-key") or self.headers.get("Authorization"))
        blocks = [b for m in request["messages"] for b in m["content"] if isinstance(b, dict)]
        results = [b["content"] for b in blocks if b["type"] == "tool_result"]
        mock.tool_results += results

        has_bash = any(tool["name"] == "Bash" for tool in request.get("tools", []))
        if mock.command and has_bash and not results:
            block = {"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {}}
            arguments = json.dumps({"command": mock.command})
            text = events(
                block, {"type": "input_json_delta", "partial_json": arguments}, "tool_use"
            )
        else:
            block = {"type": "text", "text": ""}
            text = events(block, {"type": "text_delta", "text": REPLY}, "end_turn")
        self.reply(200, text, "text/event-stream")


class Anthropic(http.server.ThreadingHTTPServer):
    """If `command` is set, has the Bash tool run it before it replies. Rotates refresh tokens."""

    def __init__(self, certificate, key):
        super().__init__((API, 443), Handler)
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(certificate, key)
        self.command = None
        self.credentials = set()
        self.tool_results = []
        self.refreshes = 0
        self.on_refresh = lambda: None
        self.lock = threading.Lock()

    def finish_request(self, request, client):
        try:
            super().finish_request(self.context.wrap_socket(request, server_side=True), client)
        except OSError:
            pass  # the agent has gone

    def refresh(self, request):
        with self.lock:
            if request.get("refresh_token") != f"made-up-refresh-{self.refreshes}":
                return 400, json.dumps({"error": "invalid_grant"})
            self.refreshes += 1
            tokens = {
                "access_token": f"made-up-access-{self.refreshes}",
                "refresh_token": f"made-up-refresh-{self.refreshes}",
                "expires_in": 3600,
                "scope": "user:inference user:profile",
            }
        self.on_refresh()
        return 200, json.dumps(tokens)
