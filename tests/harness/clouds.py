"""What the providers' mock lacks to play Bedrock, Vertex and GitHub Copilot too."""

import base64
import json
import struct
import time
import zlib

from harness.providers import REPLY, Handler, events

GITHUB_TOKEN = "made-up-github-token"
COPILOT_TOKEN = "tid=made-up;proxy-ep=proxy.individual.githubcopilot.com"


def frame(kind, payload):
    """One message of an AWS event stream."""
    fields = {":event-type": kind, ":message-type": "event", ":content-type": "application/json"}
    head = b"".join(
        struct.pack(f"!B{len(k)}sBH{len(v)}s", len(k), k.encode(), 7, len(v), v.encode())
        for k, v in fields.items()
    )
    body = json.dumps(payload).encode()
    start = struct.pack("!II", len(head) + len(body) + 16, len(head))
    message = start + struct.pack("!I", zlib.crc32(start)) + head + body
    return message + struct.pack("!I", zlib.crc32(message))


def anthropic_stream():
    return events({"type": "text", "text": ""}, {"type": "text_delta", "text": REPLY}, "end_turn")


def invoke_stream():
    steps = [x[6:] for x in anthropic_stream().splitlines() if x.startswith("data: ")]
    return b"".join(frame("chunk", {"bytes": base64.b64encode(x.encode()).decode()}) for x in steps)


def converse_stream():
    usage = {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2}
    steps = {
        "messageStart": {"role": "assistant"},
        "contentBlockDelta": {"contentBlockIndex": 0, "delta": {"text": REPLY}},
        "contentBlockStop": {"contentBlockIndex": 0},
        "messageStop": {"stopReason": "end_turn"},
        "metadata": {"usage": usage, "metrics": {"latencyMs": 1}},
    }
    return b"".join(frame(*step) for step in steps.items())


AWS = "application/vnd.amazon.eventstream"
MESSAGE = {"type": "message", "role": "assistant", "content": [], "usage": {"input_tokens": 1}}
DEVICE = {"device_code": "1", "user_code": "A", "interval": 1, "expires_in": 600}
ANSWERS = {
    "/invoke-with-response-stream": (invoke_stream(), AWS),
    "/converse-stream": (converse_stream(), AWS),
    ":streamRawPredict": (anthropic_stream().encode(), "text/event-stream"),
    "/invoke": MESSAGE,
    ":rawPredict": MESSAGE,
    "/login/device/code": DEVICE | {"verification_uri": "https://github.com/login/device"},
    "/login/oauth/access_token": {"access_token": GITHUB_TOKEN},
    "/copilot_internal/v2/token": {"token": COPILOT_TOKEN, "expires_at": time.time() + 86400},
}


class CloudHandler(Handler):
    """Records each request in the server, and refuses the keys in its `expired`."""

    def serve(self, usual):
        route = self.path.partition("?")[0]
        key = self.headers["x-api-key"] or self.headers["x-goog-api-key"]
        key = key or (self.headers["Authorization"] or "").removeprefix("Bearer ")
        self.server.seen.append((self.headers["Host"], route, key))
        self.server.requests.append(f"{self.path}\n{self.headers}")
        answer = next((value for end, value in ANSWERS.items() if route.endswith(end)), None)
        if answer is None and key not in self.server.expired:
            return usual()

        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if key in self.server.expired:
            return self.reply(401, json.dumps({"error": {"message": "the token has expired"}}))
        if isinstance(answer, dict):
            return self.reply(200, json.dumps(answer))
        self.send_response(200)
        self.send_header("Content-Type", answer[1])
        self.send_header("Content-Length", str(len(answer[0])))
        self.end_headers()
        return self.wfile.write(answer[0])

    def do_GET(self):
        self.serve(super().do_GET)

    def do_POST(self):
        self.serve(super().do_POST)


def play_clouds(providers):
    providers.RequestHandlerClass = CloudHandler
    providers.seen, providers.requests, providers.expired = [], [], set()
    return providers
