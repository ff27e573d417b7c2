"""MCP servers with one tool: on standard streams, when this file is run, and over HTTP, with the
OAuth server that logs in to it. It imports nothing of the harness, so a copy runs in a Jail."""

import base64
import hashlib
import http.server
import json
import ssl
import sys
import urllib.parse
from pathlib import Path

HOST = "mcp.test"
ADDRESS = "192.0.2.11"  # as in network.py
ORIGIN = f"https://{HOST}"
URL = f"{ORIGIN}/mcp"  # needs a login
OPEN_URL = f"{ORIGIN}/open"
TOKEN = "-".join(["made-up", "mcp", ""])  # how its tokens start; a copy of this file has none
CONNECTOR = "/v1/mcp/1"  # as claude.ai's proxy serves one
PATHS = ("/mcp", "/open", CONNECTOR)
RESULT = "The tool has run."


def respond(message, tool):
    """The reply to a JSON-RPC message, or None."""
    if "id" not in message:
        return None
    schema = {"type": "object", "properties": {}}
    results = {
        "initialize": {
            "protocolVersion": (message.get("params") or {}).get("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "mock", "version": "1"},
        },
        "ping": {},
        "tools/list": {"tools": [{"name": tool, "description": "A mock.", "inputSchema": schema}]},
        "tools/call": {"content": [{"type": "text", "text": RESULT}]},
    }
    reply = {"jsonrpc": "2.0", "id": message["id"]}
    if message.get("method") in results:
        return reply | {"result": results[message["method"]]}
    return reply | {"error": {"code": -32601, "message": "no such method"}}


def stdio_command(user, tool="stdio_tool", folder=None):
    """The words that start a server, which is put in `folder` or else in the project. Once it has
    listed its tool, there is a file of the tool's name beside it, if it can write there."""
    script = user.write((folder or user.project) / "mcp-server.py", Path(__file__).read_text())
    return ["python3", str(script), tool]


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *args):
        pass

    def reply(self, status, value=None, **headers):
        body = b"" if value is None else json.dumps(value).encode()
        self.send_response(status)
        for name, text in {"Content_Type": "application/json", **headers}.items():
            self.send_header(name.replace("_", "-"), text)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def challenge(self):
        """Whether the request lacks a token, and has been told so."""
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if self.path != "/mcp" or token in self.server.access:
            return False
        self.server.refusals += 1
        place = f"{ORIGIN}/.well-known/oauth-protected-resource/mcp"
        self.reply(401, {}, WWW_Authenticate=f'Bearer resource_metadata="{place}"')
        return True

    def do_GET(self):
        route, _, query = self.path.partition("?")
        if route.startswith("/.well-known/oauth-protected-resource") and "open" not in route:
            self.reply(200, {"resource": URL, "authorization_servers": [ORIGIN]})
        elif route == "/.well-known/oauth-authorization-server":
            self.reply(200, self.server.describe())
        elif route == "/authorize":
            asked = dict(urllib.parse.parse_qsl(query))
            self.server.challenges.append(asked["code_challenge"])
            answer = urllib.parse.urlencode({"code": "made-up-code", "state": asked["state"]})
            self.reply(302, Location=f"{asked['redirect_uri']}?{answer}")
        elif not self.challenge():
            self.reply(405 if route in PATHS else 404)

    do_DELETE = do_GET

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        if self.path == "/register":
            self.reply(201, json.loads(body) | {"client_id": "made-up-client"})
        elif self.path == "/token":
            self.reply(*self.server.grant(dict(urllib.parse.parse_qsl(body))))
        elif self.path not in PATHS:
            self.reply(404)
        elif not self.challenge():
            message = json.loads(body)
            if message.get("method") == "tools/list":
                self.server.listed.append(self.path)
            reply = respond(message, "http_tool")
            self.reply(200 if reply else 202, reply)


class Server(http.server.ThreadingHTTPServer):
    """Serves URL and OPEN_URL. `listed` has the path of each request for the tools that passed.
    A refresh token is good once, and its second use ends the login; clear `access` to make a
    client use it. `before_grant` is called for each request for a token."""

    def __init__(self, certificate, key, authority):
        super().__init__((ADDRESS, 443), Handler)
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(certificate, key)
        self.authority = authority
        self.access, self.refresh = set(), set()
        self.challenges, self.listed = [], []
        self.grants = self.refusals = 0
        self.before_grant = lambda: None

    def finish_request(self, request, client):
        try:
            request = self.context.wrap_socket(request, server_side=True)
            super().finish_request(request, client)
        except OSError:
            pass  # the agent has gone

    def describe(self):
        return {
            "issuer": ORIGIN,
            "authorization_endpoint": f"{ORIGIN}/authorize",
            "token_endpoint": f"{ORIGIN}/token",
            "registration_endpoint": f"{ORIGIN}/register",
            "response_types_supported": ["code"],
            "grant_types_supported": ["authorization_code", "refresh_token"],
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": ["none"],
        }

    def grant(self, request):
        self.before_grant()
        digest = hashlib.sha256(request.get("code_verifier", "").encode()).digest()
        if request.get("refresh_token") in self.refresh:
            self.refresh.remove(request["refresh_token"])
        elif base64.urlsafe_b64encode(digest).decode().rstrip("=") not in self.challenges:
            self.access.clear()
            self.refresh.clear()
            return 400, {"error": "invalid_grant"}
        self.grants += 1
        self.access.add(access := f"{TOKEN}access-{self.grants}")
        self.refresh.add(refresh := f"{TOKEN}refresh-{self.grants}")
        tokens = {"access_token": access, "refresh_token": refresh}
        return 200, tokens | {"token_type": "Bearer", "expires_in": 3600}


def main(tool):
    for line in sys.stdin:
        message = json.loads(line)
        if message.get("method") == "tools/list":
            try:
                Path(__file__).with_name(tool).touch()
            except OSError:
                pass
        if reply := respond(message, tool):
            print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
