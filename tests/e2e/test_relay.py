"""What the relay passes to an Endpoint, and how."""

import json
import os
import signal
import time

import pytest

from harness import processes
from harness.ollama import configuration
from harness.user import as_agent, finish, wait_until

OFFLINE = as_agent("pi-local")
PORT = 11435
CHAT = "/v1/chat/completions"
ASK = f"""curl -sS -N 127.0.0.1:{PORT}{CHAT} -d '{{"model": "%s"}}'"""

CONNECT = f'connection = socket.create_connection(("127.0.0.1", {PORT}))'

# Sends each line of its input, a JSON string, on one connection, and prints the statuses it gets.
CLIENT = f"""
import http.client, json, socket, sys
{CONNECT}
for line in sys.stdin:
    connection.sendall(json.loads(line).encode("latin-1"))
    reply = http.client.HTTPResponse(connection)
    reply.begin()
    print(json.dumps([reply.status, reply.read().decode()]))
"""


def post(body, path=CHAT, headers=""):
    body = body.encode().decode("latin-1")
    return f"POST {path} HTTP/1.1\r\nHost: x\r\n{headers}Content-Length: {len(body)}\r\n\r\n{body}"


def get(path):
    return f"GET {path} HTTP/1.1\r\nHost: x\r\n\r\n"


def chunked(*pieces):
    body = "".join(f"{len(piece):x}\r\n{piece}\r\n" for piece in (*pieces, ""))
    return f"POST {CHAT} HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n{body}"


def send(user, *requests):
    lines = "".join(json.dumps(request) + "\n" for request in requests)
    output = user.python(CLIENT, *OFFLINE, input=lines).stdout
    return [json.loads(line) for line in output.splitlines()]


@pytest.fixture
def server(user, endpoint):
    user.configure(configuration({"name": "big", "port": PORT, "models": ["mine", "alias"]}))
    server = endpoint(PORT, "mine:latest", "other:latest")
    server.remote = ["alias:latest"]
    return server


def in_namespace(members):
    return '{"model": "mine", "tools": [{"type": "namespace", "name": "mcp", ' + members + "}]}"


def showing(part, path=CHAT):
    return post(json.dumps({"model": "mine", "messages": [{"content": [part]}]}), path)


def each_way_to_show(source):
    return [
        showing({"type": "image_url", "image_url": {"url": source}}),
        showing({"type": "input_image", "image_url": source}, "/v1/responses"),
        showing({"type": "input_file", "FILE_URL": source}, "/v1/responses"),
        showing({"video_url": source}),
        showing({"type": "input_audio", "input_audio": {"data": source}}),
        showing({"type": "image", "image": [source]}),
        showing({"type": "tool_result", "content": [{"source": {"url": source}}]}, "/v1/messages"),
    ]


# llama.cpp's, vLLM's and LM Studio's.
ADMINISTRATION = """/props /slots/0 /lora-adapters /models/load /tools /v1/load_lora_adapter /sleep
    /collective_rpc /api/v1/models/load /api/v1/models/download /api/v1/chat""".split()

REFUSED = [
    *(post('{"model": "mine"}', path) for path in ADMINISTRATION),
    *map(get, ("/slots", "/cors-proxy?url=http://one.test", "/v1/responses/resp_1")),
    *each_way_to_show("http://one.test/a"),
    *each_way_to_show("file:///a"),
    showing({"type": "image_url", "image_url": {"url": "/a.png"}}),
    showing({"image_url": {"url": "data:,", "URL": "http://one.test/a"}}),
    post('{"model": "mine", "input": [{"tools": [{"type": "mcp"}]}]}', "/v1/responses"),
    post('{"model": "mine", "input": {"image_url": "http://one.test/a"}}', "/v1/embeddings"),
    post('{"model": "ollama-big/other"}'),
    *(post('{"model": "mine"}', f"/api/{verb}") for verb in ("pull", "push", "create", "copy")),
    post('{"model": "mine"}', "/api/delete").replace("POST", "DELETE"),
    post('{"model": "mine"}', "/api/experimental/web_search"),
    post('{"model": "mine"}', "/api/chat/../pull"),
    post('{"model": "mine"}', "/api/%70ull"),
    get("/v1/models/other"),
    *(post(json.dumps({"model": name})) for name in ("other", "alias", "mine:cloud", "mine ")),
    post('{"model": "mine", "model": "other"}'),
    post('{"model": "mine", "MODEL": "other"}'),
    post('{"model": "mine", "\\u006dodel": "other"}'),
    post('{"model": "mine", "name": "other"}', "/api/show"),
    post('{"model": "mine\\u0000"}'),
    post('{"model": "mine"} {"model": "other"}'),
    post('{"model": "mine", "toolſ": [{"type": "web_search"}]}'),
    post('{"model": "mine", "Tools": [{"TYPE": "web_search_20250305"}]}', "/v1/messages"),
    post('{"model": "mine", "tools": [{"type": "function", "Type": "web_search"}]}'),
    post(in_namespace('"tools": [{"type": "function"}, {"type": "web_search"}]')),
    post(in_namespace('"Tools": [{"type": "namespace", "tools": [{"Type": "web_search"}]}]')),
    post(in_namespace('"tools": [], "TOOLS": [{"type": "web_search"}]')),
    post(in_namespace('"toolſ": [{"type": "web_search"}]')),
    post(in_namespace('"tools": {"type": "web_search"}')),
    post('{"model": ["mine"]}'),
    post("[" * 100000),
    post('{"model": "mine\\'),
    post(""),
    post('{"model": "mine", "n": 1\0}'),
    post('{"model": "library/alias"}'),
    chunked('{"model": "mine", "mo', 'del": "other"}'),
]


def test_refused_requests_never_arrive_and_the_connection_lives_on(user, server):
    *refused, passed = send(user, *REFUSED, post('{"model": "mine"}'))
    for request, (status, text) in zip(REFUSED, refused, strict=True):
        assert status == 403 and "BLOCKED" in json.loads(text)["error"]["message"], request[:200]
    assert passed[0] == 200 and "GET /v1/models/other" not in server.seen
    assert [line for line in server.seen if not line.startswith("GET")] == [f"POST {CHAT}"]

    entries = user.json("log", "--verdict", "denied")
    assert sum(entry["count"] for entry in entries) == len(REFUSED)
    assert {(e["agent"], e["port"], e["verdict"]) for e in entries} == {
        ("pi-local", PORT, "denied")
    }
    assert "POST /api/pull" in user.run("log").stdout


def test_inference_passes_byte_for_byte_without_the_jails_headers(user, server):
    seen = []

    def record(handler, request):
        seen.append((handler.body.decode(), handler.headers["Host"], handler.headers["X-Extra"]))
        handler.reply({"error": "as it is"}, 418)

    server.script = record
    bodies = [
        '{"Model": "MINE:latest", "seed": 123456789012345678901234567890}',
        '{"model": "mine", "user": "\\ud83d \\u0000 é \\\\u0000", "tools": [{"type": "function"}]}',
        in_namespace('"tools": [{"type": "function"}, {"type": "custom"}]'),
        json.dumps({"model": "mine", "images": ["x" * 20_000_000]}),
    ]
    requests = [post(body, "/api/embed?x", "X-Extra: 1\r\n") for body in bodies]
    replies = send(user, *requests, chunked('{"mod', 'el": "mine"}'))
    assert replies == [[418, '{"error": "as it is"}']] * 5
    assert seen == [(body, f"127.0.0.1:{PORT}", None) for body in [*bodies, '{"model": "mine"}']]


def test_message_may_hold_a_picture_and_speak_of_an_address(user, server):
    address = {"url": "http://one.test/a", "tools": 1}
    requests = [
        *each_way_to_show("data:image/png;base64,AAAA"),
        showing({"type": "image", "source": {"type": "base64", "data": "/9j/"}}),
        showing({"type": "text", "text": "http://one.test/a"}),
        showing({"type": "tool_use", "input": address}),
        post(json.dumps({"model": "mine", "tools": [{"input_schema": {"default": address}}]})),
    ]
    assert [status for status, _ in send(user, *requests)] == [200] * len(requests)


def test_unknown_field_is_left_out_and_reported_unless_it_is_a_number(user, server):
    server.script = lambda handler, _: handler.reply(handler.body.decode())
    kept = '"seed": 123456789012345678901234567890,"min_p":0.10,"stop": ["\\\\", "\\",}"] '
    peer = '"kv_transfer_params": {"remote_host": "one.test", "a": [{}]}'
    body = f' {{{peer},{kept},"Model": "mine", "enable_tools": true}} '
    assert json.loads(send(user, post(body))[0][1]) == f'{{"model":"mine",{kept}}}'
    assert "field 'kv_transfer_params', '" in user.run("log").stdout


def test_providers_name_leads_to_its_endpoint_and_under_its_rules(user, endpoint):
    fast = {"name": "fast", "port": 11436, "models": ["fast:7b"]}
    user.configure(configuration({"name": "big", "port": PORT}, fast))
    big, fast = endpoint(PORT, "big:70b"), endpoint(11436, "fast:7b", "big:70b")
    names = ["ollama-fast/fast:7b", "ollama-fast/big:70b", "fast:7b", "ollama-big/default"]
    replies = send(user, *(post(json.dumps({"model": name})) for name in names))
    assert [status for status, _ in replies] == [200, 403, 403, 200]
    assert (big.requests, fast.requests) == ([{"model": "big:70b"}], [{"model": "fast:7b"}])


@pytest.mark.parametrize("tags, status", [(404, 200), (200, 200), (500, 424), (503, 424)])
def test_only_a_server_that_lacks_ollamas_list_goes_by_the_other(user, endpoint, tags, status):
    user.configure(configuration({"name": "big", "port": PORT}))
    server = endpoint(PORT)
    server.pages, server.otherwise = {"/v1/models": {"data": [{"id": "/m/Mine@q4"}]}}, tags
    names = ["/m/Mine@q4", "default", "/m/mine@q4", "library//m/Mine@q4"]
    replies = send(user, *(post(json.dumps({"model": name})) for name in names))
    assert [one for one, _ in replies] == [status] * 2 + [max(status, 403)] * 2
    assert server.requests == [{"model": "/m/Mine@q4"}] * (2 if status == 200 else 0)


def test_request_hidden_in_anothers_framing_does_not_arrive(user, server):
    hidden = post('{"model": "mine"}', "/api/pull")
    both = chunked('{"model": "mine"}').replace("Host: x", "Host: x\r\nContent-Length: 4") + hidden
    in_get = post(hidden, "/api/version").replace("POST", "GET", 1)
    as_proxy = post('{"model": "mine"}', "http://127.0.0.1/api/pull")
    requests = (both, in_get, post('{"model": "mine"}') + hidden, as_proxy)
    assert [send(user, request)[0][0] for request in requests] == [400, 200, 200, 403]
    assert "POST /api/pull" not in server.seen


def test_request_past_a_limit_or_in_doubt_is_refused_and_one_within_passes(user, server):
    mine = '{"model": "mine"}'
    statuses = {
        post(mine, headers=f"A: {'a' * 65000}\r\n"): 200,
        post(mine, headers=f"A: {'a' * 66000}\r\n"): 431,
        f"POST {CHAT} HTTP/1.1\r\nContent-Length: {(64 << 20) + 1}\r\n\r\n": 413,
        post(mine, headers="A: b\nC: d\r\n"): 400,
        get("/v1/models/mine%3Alatest"): 200,
        get("/v1/models/mine%00"): 403,
        post('{"model": "other", "deep": ' + "[" * 2000 + "]" * 2000 + "}"): 403,
    }
    script = CLIENT.replace("connection.sendall", f"{CONNECT}; connection.sendall")
    lines = "".join(json.dumps(request) + "\n" for request in statuses)
    output = user.python(script, *OFFLINE, input=lines).stdout
    assert [json.loads(line)[0] for line in output.splitlines()] == list(statuses.values())


def test_client_that_expects_a_continue_or_speaks_http_1_0_is_served(user, server):
    ask = ASK % "mine"
    script = f"{ask} -i -H Expect:100-continue --expect100-timeout 99; {ask} -0 --raw"
    output = user.sh(script, *OFFLINE).stdout
    assert output.startswith("HTTP/1.1 100 Continue") and output.count("mine has answered") == 2
    assert output.endswith("data: [DONE]\n\n")


# Starts requests that stay under way, and prints the first answer that any of them gets.
CROWD = f"""
import select, socket, sys
count, sent, announced = map(int, sys.stdin.read().split())
body = b'{{"model": "mine"}}'.ljust(sent)
connections = [socket.create_connection(("127.0.0.1", {PORT})) for _ in range(count)]
for connection in connections:
    connection.sendall(b"POST {CHAT} HTTP/1.1\\r\\nContent-Length: %d\\r\\n\\r\\n" % announced)
    connection.sendall(body)
for connection in connections:
    connection.sendall(b" " * (announced - sent))
print(select.select(connections, [], [])[0][0].recv(1000).decode())
"""


@pytest.mark.parametrize(
    "crowd, limit", [((257, 20, 20), "256 requests"), ((10, 63 << 20, 64 << 20), "512 MiB")]
)
def test_requests_under_way_are_limited_in_number_and_size(user, server, crowd, limit):
    server.script = lambda handler, _: handler.wait_for_hang_up()
    said = user.python(CROWD, *OFFLINE, input=" ".join(map(str, crowd))).stdout
    assert said.startswith("HTTP/1.1 403") and limit in said


# Prints whether the last connection within the limit is answered, then the next one, and then that
# one again once another has left.
QUEUE = f"""
import select, socket
def is_answered(connection, seconds):
    return bool(select.select([connection], [], [], seconds)[0])
first, *_, last, extra = [socket.create_connection(("127.0.0.1", {PORT}), 20) for _ in range(513)]
for connection in (extra, last):
    connection.sendall({get("/api/version").encode()})
print(is_answered(last, 20), is_answered(extra, 1))
first.close()
print(is_answered(extra, 20) and extra.recv(12).decode())
"""


def test_connection_past_the_limit_waits_until_another_leaves(user, server):
    assert user.python(QUEUE, *OFFLINE).stdout == "True False\nHTTP/1.1 200\n"


def test_lists_show_only_the_endpoints_own_models(user, server):
    server.loaded = {"other:latest": 32768}
    tags, models, loaded = (
        json.loads(text)
        for _, text in send(user, *map(get, ("/api/tags", "/v1/models", "/api/ps")))
    )
    assert [model["name"] for model in tags["models"]] == ["mine:latest"]
    assert (models, loaded) == ({"data": [{"id": "mine:latest"}]}, {"models": []})


def test_each_piece_arrives_before_the_next_is_sent_and_a_cut_shows(user, server):
    got = []

    def stream(handler, request):
        handler.begin()
        for number in range(3):
            handler.piece(b"%d\n" % number)
            wait_until(lambda number=number: len(got) > number)
        handler.close_connection = True

    server.script = stream
    launch = user.hold(*OFFLINE, then=ASK % "mine" + "; echo $?")
    launch.stdin.write("go\n")
    launch.stdin.flush()
    for _ in range(3):
        got.append(launch.stdout.readline())
    assert got == ["0\n", "1\n", "2\n"] and finish(launch) == "18\n"


def test_slow_reader_gets_all_of_a_large_reply(user, server):
    server.script = lambda handler, request: handler.reply("x" * 30_000_000)
    assert user.sh(ASK % "mine" + " | (sleep 1; wc -c)", *OFFLINE).stdout == "30000002\n"


@pytest.mark.parametrize("begun", [False, True])
def test_leaving_cancels_the_servers_work(user, server, begun):
    server.script = lambda handler, _: (begun and handler.begin(), handler.wait_for_hang_up())
    launch = user.hold(*OFFLINE, first=ASK % "mine" + " -m 1", then="curl -s 127.0.0.1:11435")
    wait_until(lambda: server.hang_ups == 1)
    assert finish(launch) == "{}"


def test_endpoint_that_comes_up_later_just_works(user, endpoint):
    user.configure(configuration({"name": "big", "port": PORT}))
    launch = user.hold(*OFFLINE, first=ASK % "default" + " >down", then=ASK % "default")
    assert "Endpoint big is down" in (user.project / "down").read_text()
    endpoint(PORT, "an-embedder:1", "first:1", "second:1")
    assert "first:1 has answered" in finish(launch)


def test_tunnel_that_hangs_gives_an_error(user, listen):
    listen("127.0.0.1", PORT, lambda connection: time.sleep(60))
    user.configure(configuration({"name": "big", "port": PORT, "models": ["mine"]}))
    assert "Endpoint big is down" in user.sh(ASK % "mine" + " -m 30", *OFFLINE).stdout


def test_relay_is_confined_and_its_death_closes_the_port(user, server):
    launch = user.hold(*OFFLINE, then=f"curl -s 127.0.0.1:{PORT} || echo closed")
    (relay,) = processes.named(launch.pid, "slop-relay")
    assert processes.status(relay, "Seccomp") == "2"
    os.kill(relay, signal.SIGKILL)
    wait_until(lambda: not processes.is_alive(relay))
    output, errors = launch.communicate()
    assert output == "closed\n" and "the relay died" in errors
    assert not processes.named(user.hold(*as_agent("claude")).pid, "slop-relay")
