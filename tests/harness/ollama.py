"""Endpoints: a scripted one, and a real ollama and llama-server with a model that is made here."""

import http.server
import json
import re
import select
import socket
import subprocess
import urllib.request
from pathlib import Path

from harness import providers
from harness.tools import TOOLS
from harness.user import PATIENCE, wait_until

BIN = TOOLS / "ollama/bin"


def configuration(*endpoints, **more):
    block = {"enable": True, "settings": {"endpoints": endpoints}}
    return json.dumps({"localAi": block, **more})


def call(name, number=0, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"index": number, "id": f"call_{number}", "type": "function", "function": function}


def tool_results(request):
    return [json.dumps(m["content"]) for m in request["messages"] if m["role"] == "tool"]


def messages_reply(text, function):
    if not function:
        delta = {"type": "text_delta", "text": text}
        return providers.events({"type": "text", "text": ""}, delta, "end_turn")
    block = {"type": "tool_use", "id": "toolu_1", "name": function["name"], "input": {}}
    delta = {"type": "input_json_delta", "partial_json": function["arguments"]}
    return providers.events(block, delta, "tool_use")


def responses_reply(text, function):
    if not function:
        return providers.responses_reply().replace(providers.REPLY, json.dumps(text)[1:-1])
    namespace, _, name = function["name"].rpartition(".")
    item = function | {"type": "function_call", "call_id": name, "name": name}
    done = {"type": "response.output_item.done", "item": item | {"namespace": namespace or None}}
    return providers.stream([done, {"type": "response.completed", "response": {"id": "1"}}])


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def reply(self, value, status=200):
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def begin(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()

    def piece(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def stream(self, events):
        self.begin()
        self.piece(events.encode())
        self.piece(b"")

    def say(self, text=None, calls=None):
        """In the protocol that was asked in."""
        function = calls[0]["function"] if calls else None
        if self.path == "/v1/messages":
            return self.stream(messages_reply(text, function))
        if self.path == "/v1/responses":
            return self.stream(responses_reply(text, function))
        delta = {"role": "assistant", **({"tool_calls": calls} if calls else {"content": text})}
        self.begin()
        for choice in (
            {"delta": delta},
            {"delta": {}, "finish_reason": "tool_calls" if calls else "stop"},
        ):
            event = {"id": "1", "model": "scripted", "choices": [{"index": 0, **choice}]}
            self.piece(f"data: {json.dumps(event)}\n\n".encode())
        self.piece(b"data: [DONE]\n\n")
        self.piece(b"")

    def wait_for_hang_up(self):
        if select.select([self.connection], [], [], PATIENCE)[0]:
            self.server.hang_ups += 1

    def do_GET(self):
        server = self.server
        server.seen.append(f"{self.command} {self.path}")
        models = [{"name": name, "model": name} for name in server.models]
        models += [{"name": name, "remote_host": "https://one.test"} for name in server.remote]
        loaded = [{"name": name, "context_length": size} for name, size in server.loaded.items()]
        pages = server.pages or {
            "/api/tags": {"models": models},
            "/api/ps": {"models": loaded},
            "/v1/models": {"data": [{"id": model["name"]} for model in models]},
        }
        self.reply(pages.get(self.path, {}), 200 if self.path in pages else server.otherwise)

    def do_POST(self):
        self.server.seen.append(f"{self.command} {self.path}")
        self.body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append(request := json.loads(self.body))
        self.server.script(self, request)


class Scripted(http.server.ThreadingHTTPServer):
    """Lists its models as ollama does, and has script(handler, request) answer each POST."""

    request_queue_size = 128

    def __init__(self, port, *models):
        super().__init__(("127.0.0.1", port), Handler)
        self.models, self.remote, self.loaded = list(models), [], {}
        self.pages, self.otherwise = None, 200  # to play another server
        self.seen, self.requests, self.hang_ups = [], [], 0
        self.script = lambda handler, request: handler.say(f"{request['model']} has answered.")


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def make_model(path):
    subprocess.run([BIN / "python", Path(__file__).with_name("tiny_model.py"), path], check=True)
    return path


class Ollama:
    """`ollama serve` on its usual port, with the models tiny and other."""

    def __init__(self, home):
        self.log = home / "ollama.log"
        self.options = {"cwd": home, "env": {"HOME": str(home), "OLLAMA_NO_CLOUD": "1"}}
        with self.log.open("w") as log:
            command = [BIN / "ollama", "serve"]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **self.options)
        make_model(home / "tiny.gguf")
        template = "{{ if .Tools }}tools{{ end }}{{ range .Messages }}{{ .Role }}{{ end }}:"
        (home / "Modelfile").write_text(f'FROM ./tiny.gguf\nTEMPLATE "{template}"\n')
        wait_until(lambda: is_listening(11434), PATIENCE)
        self.run("ollama", "create", "other")
        self.run("ollama", "create", "tiny")

    def run(self, program, *args):
        command = [BIN / program, *args]
        return subprocess.check_output(command, stderr=subprocess.STDOUT, text=True, **self.options)

    def seen(self):
        found = re.findall(r'^\[GIN\].*\| (\w+) +"(.*)"$', self.log.read_text(), re.MULTILINE)
        return [" ".join(request) for request in found]

    def stop(self):
        self.process.terminate()
        self.process.wait(PATIENCE)


class Llama:
    """`llama-server` on its usual port."""

    PORT = 8080

    def __init__(self, folder, *options):
        command = [TOOLS / "llama/bin/llama-server", "--threads", "1", *options]
        with (folder / "llama.log").open("w") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, cwd=folder, env={})
        wait_until(self.is_ready, PATIENCE)

    def is_ready(self):
        try:
            return urllib.request.urlopen(f"http://127.0.0.1:{self.PORT}/health").close() is None
        except OSError:
            return False

    def stop(self):
        self.process.terminate()
        self.process.wait(PATIENCE)
