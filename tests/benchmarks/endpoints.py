"""What Endpoints add to a launch, and the relay to a streamed token."""

import statistics
import subprocess
import tempfile
import time

from benchmarks.timing import interleave
from harness import network
from harness.ollama import Scripted, configuration
from harness.user import SLOP, User, as_agent

TOKENS = 2000
PORTS = range(11500, 11508)

# Each token is the time at which it was sent.
READER = """
import http.client, statistics, time
server = http.client.HTTPConnection("127.0.0.1", 11434)
server.request("POST", "/v1/chat/completions", '{"model": "m"}')
print(statistics.median(time.monotonic() - float(line) for line in server.getresponse()) * 1000)
"""


def send_tokens(handler, request):
    handler.begin()
    for _ in range(TOKENS // 4):
        time.sleep(0.002)
        handler.piece(b"%f\n" % time.monotonic())
    handler.piece(b"")


def user_with(*ports):
    user = User(tempfile.mkdtemp())
    if ports:
        user.configure(configuration(*({"name": f"e{port}", "port": port} for port in ports)))
    return user


server = network.serve(Scripted(11434, "m:latest"))
server.script = send_tokens
for port in PORTS:
    network.serve(network.Server("127.0.0.1", port, network.read_all))

users = {
    "no Endpoint": user_with(),
    "1 that answers": user_with(11434),
    "8 that accept and hang": user_with(*PORTS),
}
launch = [SLOP, "-q", "run", *as_agent("pi"), "--", "true"]
interleave("Launch time with Endpoints", {name: (launch, u) for name, u in users.items()}, 100)

user = users["1 that answers"]
direct, relayed = [], []
for _ in range(4):
    direct.append(float(subprocess.check_output(["python3", "-c", READER])))
    relayed.append(float(user.python(READER, *as_agent("pi")).stdout))
direct, relayed = statistics.median(direct), statistics.median(relayed)
print(f"A streamed token, median of {TOKENS}:")
print(
    f"  directly {direct:.3f} ms, through the relay {relayed:.3f} ms: {relayed / direct:.2f} times"
)
for user in users.values():
    user.leave()
