"""What the relay of a sealed Account adds to a launch and to a token, and what it holds."""

import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.timing import interleave
from harness import network, processes
from harness.providers import make_certificate
from harness.sealed import Provider, reply
from harness.user import SLOP, User, as_claude

TOKENS = 2000

# Each token is the time at which it was sent.
READER = """
import os, statistics, time, urllib.request
url = os.environ.get("ANTHROPIC_BASE_URL", "https://api.anthropic.com") + "/v1/messages"
key = {"x-api-key": os.environ.get("ANTHROPIC_API_KEY", "")}
lines = urllib.request.urlopen(urllib.request.Request(url, b"{}", key))
print(statistics.median(time.monotonic() - float(line) for line in lines) * 1000)
"""


def send_tokens(tls, body):
    body()
    tls.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
    for _ in range(TOKENS // 4):
        time.sleep(0.002)
        token = b"%f\n" % time.monotonic()
        tls.sendall(b"%x\r\n%s\r\n" % (len(token), token))
    tls.sendall(b"0\r\n\r\n")


certificate = make_certificate(Path(tempfile.mkdtemp()))
network.serve(network.NameServer())
provider = Provider(*certificate)
user = User(tempfile.mkdtemp())
user.env["SSL_CERT_FILE"] = str(certificate[2])
user.add_key("plain")
user.add_key("sealed")
user.run("accounts", "seal", "sealed")

launches = {
    name: ([SLOP, "-q", "run", *as_claude(name), "--", "true"], user)
    for name in ("plain", "sealed")
}
interleave("Launch time with an API key", launches, 100)

provider.script = send_tokens
direct, relayed = [], []
for _ in range(4):
    direct.append(float(subprocess.check_output(["python3", "-c", READER], env=user.env)))
    relayed.append(float(user.python(READER, *as_claude("sealed")).stdout))
direct, relayed = statistics.median(direct), statistics.median(relayed)
print(f"A streamed token, median of {TOKENS}:")
print(
    f"  directly {direct:.3f} ms, through the relay {relayed:.3f} ms: {relayed / direct:.2f} times"
)

provider.script = lambda tls, body: tls.sendall(reply("x" * len(body())))
user.write("app/big", os.urandom(1 << 20) * 50)
shell = user.shell(*as_claude("sealed"))
curl = (
    'curl -s -H "x-api-key: $ANTHROPIC_API_KEY" $ANTHROPIC_BASE_URL/v1/messages --data-binary @big'
)
assert shell(f"for i in 1 2 3 4; do {curl} & done | wc -c") == f"{200 << 20}\n"
(relay,) = processes.named(shell.process.pid, "slop-seal")
peak = int(processes.status(relay, "VmHWM").split()[0])
print("The relay, after four bodies of 50 MB at once, each way:")
print(f"  PSS {processes.pss_kilobytes(relay) / 1024:.1f} MB, peak RSS {peak / 1024:.1f} MB")
user.leave()
