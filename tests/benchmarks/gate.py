"""Connections through the Gate, in turns with direct ones."""

import multiprocessing
import socket
import statistics
import subprocess
import tempfile

from harness import network
from harness.user import User

ROUNDS = 11
GIBIBYTE = 1 << 30

TIMED = "import socket, time\nstart = time.perf_counter()\n%s\nprint(time.perf_counter() - start)"
BULK = """
room, connection = bytearray(1 << 20), socket.create_connection(("one.test", 443))
while connection.recv_into(room):
    pass
"""
MANY = """
for _ in range(500):
    with socket.create_connection((%r, 80)) as connection:
        connection.sendall(b"GET / HTTP/1.0\\r\\n\\r\\n")
        assert connection.recv(99)
"""


def send_much(connection):
    block = bytes(1 << 20)
    for _ in range(GIBIBYTE // len(block)):
        connection.sendall(block)


def serve():
    network.serve(network.NameServer())
    network.serve(network.Server(network.ONE, 443, send_much))
    listener = socket.create_server((network.ONE, 80))
    while True:
        with listener.accept()[0] as connection:
            network.answer_http(connection)


server = multiprocessing.Process(target=serve, daemon=True)
server.start()
user = User(tempfile.mkdtemp())
while socket.socket().connect_ex((network.ONE, 80)):
    pass

print(f"Through the Gate, median of {ROUNDS}:")
for title, code in {
    "1 GiB on one connection": BULK,
    "500 requests by name": MANY % "one.test",
    "500 requests by address": MANY % network.ONE,
}.items():
    direct, gated = [], []
    for _ in range(ROUNDS):
        direct.append(float(subprocess.check_output(["python3", "-c", TIMED % code])))
        gated.append(float(user.python(TIMED % code, "-a", "one.test", "-a", network.ONE).stdout))
    direct, gated = (statistics.median(times) * 1000 for times in (direct, gated))
    print(f"  {title:26} {direct:5.0f} ms directly, {gated:5.0f} ms: {gated / direct:4.2f} times")
user.leave()
