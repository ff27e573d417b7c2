"""Declaring Endpoints, probing them, and what an offline launch gets."""

import json
import time

import pytest

from harness import network, processes
from harness.network import ONE
from harness.ollama import configuration
from harness.user import as_agent, finish, wait_until

BIG = {"name": "big", "port": 11435, "models": [{"id": "big:70b"}]}
FAST = {"name": "fast", "port": 11436, "models": ["fast:7b"]}
OFFLINE = as_agent("opencode-local")


def offered(user, agent="opencode-local", *flags):
    text = user.sh('echo "${OPENCODE_CONFIG_CONTENT:-null}"', *as_agent(agent), *flags).stdout
    return json.loads(text)


def warnings(user):
    """A probe that is slow to start is told of when the launch ends."""
    return user.sh("sleep 1.1", *OFFLINE).stderr


@pytest.mark.parametrize(
    "endpoints, words",
    [
        ([BIG | {"coordinator": True}, FAST | {"coordinator": True}], "both the coordinator"),
        ([BIG | {"default": True}, FAST | {"default": True}], "both the default"),
        ([BIG, FAST | {"name": "Big"}], "the same name"),
        ([BIG, FAST | {"port": 11435}], "the same port"),
        ([BIG | {"host": "one.test"}], "has no host, only a port"),
        ([BIG | {"port": "one.test:80"}], "port must be a whole number from 1 to 65535"),
        ([BIG | {"port": 65536}], "port must be"),
        ([{"name": "big"}], "needs a name and a port"),
        ([BIG | {"name": "a/b"}], "an Endpoint's name"),
        ([BIG | {"default": "yes"}], "default must be true or false"),
        ([BIG | {"models": ["x:120b-Cloud"]}], "is a cloud model"),
        ([BIG | {"models": [{"name": "x"}]}], "needs an id"),
        ([{"name": f"e{n}", "port": 1 + n} for n in range(33)], "32 Endpoints"),
    ],
)
def test_bad_endpoints_are_refused_with_their_line(user, endpoints, words):
    user.configure("\n" + configuration(*endpoints))
    line = user.refusal("pi-local")
    assert "config.yaml:2: " in line and words in line


def test_disabled_block_is_inert(user, endpoint):
    server = endpoint(11435, "big:70b")
    user.configure(configuration(BIG, BIG).replace("true", "false"))
    assert offered(user, "opencode") is None
    assert not user.can("curl -s 127.0.0.1:11435", *as_agent("pi"))
    assert "localAi is turned off" in user.refusal("pi-local")
    assert user.json("localai", "status") == [] and server.seen == []


def test_enabled_with_no_endpoints_offers_the_local_models_on_the_usual_port(user, endpoint):
    server = endpoint(11434, "nomic-embed-text:latest", "a:1", "b:2", "c:cloud")
    server.remote = ["alias:latest"]
    user.configure("localAi: {enable: true}")
    assert user.json("localai", "status")[0]["models"] == ["a:1", "b:2"]
    config = offered(user, "opencode")
    provider = config["provider"]["ollama-local"]
    assert provider["options"]["baseURL"] == "http://127.0.0.1:11434/v1"
    assert list(provider["models"]) == ["a:1", "b:2"] and "model" not in config

    network.stop(server)
    user.run("broker", "stop")
    assert offered(user)["model"] == "ollama-local/a:1"


@pytest.mark.parametrize(
    "first, second, online, offline, workers",
    [
        ({}, {}, None, "big", []),
        ({}, {"default": True}, "fast", "fast", []),
        ({"default": True}, {"coordinator": True}, "fast", "fast", ["big"]),
    ],
)
def test_launch_model_and_workers(user, first, second, online, offline, workers):
    user.configure(configuration(BIG | first, FAST | second))
    models = {None: None, "big": "ollama-big/big:70b", "fast": "ollama-fast/fast:7b"}
    assert offered(user, "opencode").get("model") == models[online]
    assert offered(user)["model"] == models[offline] and list(offered(user)["agent"]) == workers


def test_projects_endpoints_need_trust_and_replace_the_users(user):
    user.configure(configuration(BIG))
    user.write(user.project / "slop.yaml", configuration(FAST))
    assert "not trusted" in user.refusal("pi-local")
    assert "your port 11436, as Endpoint fast" in user.run("trust").stderr
    assert list(offered(user)["provider"]) == ["ollama-fast"]


def test_offline_launch_has_no_account_no_credential_and_no_host(user, listen, endpoint):
    listen(ONE)
    endpoint(11435, "big:70b")
    key = user.add_key("ci")
    user.write(user.state / "pi/shared/auth.json", "made-up-shared")
    user.configure(configuration(BIG, network={"allow": ["one.test"]}, defaultAccount="ci"))
    look = "env; cat $PI_CODING_AGENT_DIR/auth.json /run/slop/login/*; curl -s one.test; true"

    online = user.sh(look, *as_agent("pi")).stdout
    assert key in online and online.endswith(ONE)
    result = user.sh(look, *as_agent("pi-local"), "-a", ONE, env={"NIX_SLOP_DEV_ACCOUNT": "typo"})
    assert not any(text in result.stdout for text in (key, "made-up-shared", ONE))
    assert "--allow has no effect" in result.stderr
    assert "hosts: none" in user.run("--dry-run", "pi-local").stdout
    assert "has no login" in user.refusal("accounts", "login", "ci", "--as", "pi-local", status=2)


def test_only_declared_ports_cross_and_only_for_agents_that_use_them(user, endpoint):
    endpoint(11435, "big:70b")
    endpoint(11436, "fast:7b")
    user.configure(configuration(BIG))
    assert user.can("curl -sf 127.0.0.1:11435/api/tags && curl -sf localhost:11435", *OFFLINE)
    assert not user.can("curl -s 127.0.0.1:11436/api/tags", *OFFLINE)
    assert not user.can("curl -s 127.0.0.1:11435/api/tags")
    for agent in ("claude", "codex"):
        assert user.can("curl -sf 127.0.0.1:11435/api/tags", *as_agent(f"{agent}-local"))
        assert not user.can("curl -s 127.0.0.1:11435/api/tags", *as_agent(agent))


def test_probe_warns_with_the_fix_and_the_launch_goes_on(user, endpoint, listen):
    user.configure(configuration(BIG))
    assert "is down. Start its server, or its tunnel, as in: ssh -N -L 11435:" in warnings(user)

    other = listen("127.0.0.1", 11435)
    assert "is not ollama" in warnings(user)
    network.stop(other)

    server = endpoint(11435, "another:1b")
    assert "OLLAMA_HOST=127.0.0.1:11435 ollama pull big:70b" in warnings(user)
    server.models, server.loaded = ["big:70b"], {"big:70b": 4096}
    assert warnings(user).count("OLLAMA_CONTEXT_LENGTH=32768") == 1
    server.loaded = {"big:70b": 32768}
    assert warnings(user) == ""


def listing(**members):
    return {"/v1/models": {"data": [{"id": "org/m", **members}]}}


LOADED = {"models": [{"loaded_instances": [{"id": "org/m", "config": {"context_length": 4096}}]}]}


@pytest.mark.parametrize(
    "pages, otherwise, name, advice",
    [
        (listing(owned_by="vllm", max_model_len=4096), 404, "vLLM", "--max-model-len 32768"),
        (listing() | {"/api/v1/models": LOADED}, 200, "LM Studio", "--context-length 32768"),
        (listing(max_model_len=4096), 404, "other", "Raise it to 32768"),
    ],
)
def test_server_is_probed_as_what_it_is(user, endpoint, pages, otherwise, name, advice):
    server = endpoint(11434)
    server.pages, server.otherwise = pages, otherwise
    (row,) = user.json("localai", "status")
    assert (row["state"], row["server"], row["models"]) == ("up", name, ["org/m"])
    assert [advice in problem for problem in row["problems"]] == [True]

    user.configure(configuration({"name": "a", "port": 11434, "models": ["typo"]}))
    assert "does not list typo" in user.run("localai", "status").stderr


def test_server_that_is_loading_is_not_taken_to_have_its_last_model(user, endpoint):
    server = endpoint(11434, "last:1")
    assert user.json("localai", "status")[0]["models"] == ["last:1"]
    server.pages, server.otherwise = {"/health": {}}, 503
    assert user.json("localai", "status")[0]["state"] == "loading"
    assert offered(user)["model"] == "ollama-local/default"
    assert "still be loading" in user.sh("curl -s 127.0.0.1:11434/v1/models", *OFFLINE).stdout


def test_probe_follows_no_redirect_and_no_proxy(user, listen):
    elsewhere = listen(ONE)

    def redirect(connection):
        connection.recv(65536)
        connection.sendall(b"HTTP/1.0 302 Found\r\nLocation: http://%s/\r\n\r\n" % ONE.encode())

    server = listen("127.0.0.1", 11435, redirect)
    user.configure(configuration(BIG))
    proxies = dict.fromkeys(("http_proxy", "ALL_PROXY"), f"http://{ONE}")
    assert user.json("localai", "status", env=proxies)[0]["state"] == "not-ollama"
    assert server.connections > 0 and elsewhere.connections == 0


def test_endpoint_that_hangs_stops_neither_a_launch_nor_the_status(user, listen, endpoint):
    listen("127.0.0.1", 11435, lambda connection: time.sleep(10))
    endpoint(11436, "fast:7b")
    user.configure(configuration(BIG, FAST))
    assert "big (port 11435) has not answered yet" in user.sh("true", *OFFLINE).stderr
    assert [row["state"] for row in user.json("localai", "status")] == ["unresponsive", "up"]


def test_probe_is_confined_beyond_the_broker_that_starts_it(user, listen):
    server = listen("127.0.0.1", 11435, lambda connection: time.sleep(10))
    user.configure(configuration(BIG))
    user.start("localai", "status")
    wait_until(lambda: server.connections)
    (probe,) = processes.named(1, "slop-probe")
    (broker,) = processes.named(1, "slop-broker")
    assert processes.is_confined(probe, beyond=broker)


def test_status_shows_state_latency_models_and_who_uses_them(user, endpoint):
    endpoint(11435, "big:70b")
    user.configure(configuration(BIG | {"coordinator": True}, FAST))
    launch = user.hold(*as_agent("pi-local"))
    user.hold()
    big, fast = user.json("localai", "status", cwd=user.home)
    assert (big["state"], big["use"], big["models"]) == ("up", "coordinator", ["big:70b"])
    assert big["latencyMs"] > 0 and [one["pid"] for one in big["launches"]] == [launch.pid]
    assert (fast["state"], fast["use"], fast["latencyMs"]) == ("down", "worker", None)
    assert "pi-local:app" in user.run("localai", "status").stdout
    finish(launch)

    watch = user.start("localai", "status", "--watch", "--json")
    assert json.loads(watch.stdout.readline())[1]["state"] == "down"
    endpoint(11436, "fast:7b")
    assert json.loads(watch.stdout.readline())[1]["state"] == "up"
