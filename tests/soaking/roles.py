"""What the soak launches: ten Accounts, and a stand-in agent that uses each one's credential."""

import json
from dataclasses import dataclass
from pathlib import Path

from harness import network
from harness.ollama import Scripted, configuration
from harness.sealed import Provider, reply
from harness.user import as_agent, made_up_key

SECRET = "made-up-secret-of-the-project"
DONE = "the agent is done"
ENDPOINT = 11435

START = "set -e; cat .env 2>/dev/null || true; test -s README\n"
END = f"sleep 0.1; echo {DONE}"

# It notes each login in a ledger after it has saved it. If it is killed in between, the ledger
# skips a number; if slop loses a login, the ledger repeats one.
REFRESH = r"""
file=/run/slop/login/%s
for way in rename overwrite; do
    exec 9< "$SLOP_EXCHANGE_DIR"
    flock 9
    IFS='"' read -r _ _ _ n _ < "$file"
    n=$((n + 1))
    if [ $way = rename ]; then
        echo "{\"refresh\": \"$n\"}" > "$file.new"
        mv "$file.new" "$file"
    else
        echo "{\"refresh\": \"$n\"}" 1<> "$file"
    fi
    echo $n >> "$SLOP_EXCHANGE_DIR/ledger"
    exec 9<&-
    sleep 0.02
done
"""
CALL = 'echo "$ANTHROPIC_API_KEY"; curl -fsS one.test\n'
CALL_SEALED = 'curl -fsS -H "x-api-key: $ANTHROPIC_API_KEY" $ANTHROPIC_BASE_URL/v1/messages -d {}\n'
# The relay gives the mock only a few seconds to list its models.
CALL_ENDPOINT = f"""
ask() {{ curl -fs 127.0.0.1:{ENDPOINT}/v1/chat/completions -d '{{"model": "mine"}}'; }}
ask || ask || ask
"""


@dataclass(frozen=True)
class Role:
    account: str
    agent: str
    weight: int  # light ones are often the only launch of their Account
    work: str
    shows: str = ""  # what its output must hold
    login: str | None = None  # the credential file's name
    relay: str | None = None

    def arguments(self):
        flags = [*as_agent(self.agent, self.account), "-a", "one.test"]
        return ["-q", "run", *flags, "--", "sh", "-c", START + self.work + END]


def with_login(account, agent, weight):
    file = ".credentials.json" if agent == "claude" else "auth.json"
    if agent != "pi":
        return Role(account, agent, weight, REFRESH % file, login=file)
    work = REFRESH % file + CALL_ENDPOINT
    return Role(account, agent, weight, work, "has answered", file, "slop-relay")


def with_key(account):
    return Role(account, "claude", 4, CALL, made_up_key(account))


ROLES = [
    with_login("busy", "claude", 12),
    with_login("both", "claude", 2),
    with_login("both", "codex", 2),
    with_login("local", "pi", 5),
    with_login("rare", "claude", 1),
    with_login("seldom", "opencode", 1),
    *map(with_key, ("stored", "spare", "file", "command")),
    Role("sealed", "claude", 5, CALL_SEALED, "the key is right", relay="slop-seal"),
]
LOGINS = [role for role in ROLES if role.login]


def furnish(user, certificate):
    """Makes the project and the Accounts. Returns the servers that it started."""
    user.write(user.project / "README", "A small project.\n")
    user.write(user.project / ".gitignore", ".env\n")
    user.git("add", ".")
    user.git("commit", "-qm", "Start")
    user.write(user.project / ".env", f"TOKEN={SECRET}\n")
    user.configure(configuration({"name": "big", "port": ENDPOINT, "models": ["mine"]}))
    user.env["SSL_CERT_FILE"] = str(certificate[2])

    for role in LOGINS:
        first = user.write("first-login", '{"refresh": "0"}\n')
        user.run("accounts", "import", "--yes", role.account, "--as", role.agent, "--from", first)
    for name in ("stored", "spare", "sealed"):
        user.add_key(name)
    user.run("accounts", "seal", "sealed")
    key_file = user.write("key", made_up_key("file"), 0o600)
    user.run("accounts", "add", "file", "--type", "apikey", "--key-file", key_file)
    command = f"echo {made_up_key('command')}"
    user.run("accounts", "add", "command", "--type", "apikey", "--key-command", command)

    def answer(tls, body):
        body()
        is_right = all(made_up_key("sealed") in head for head in provider.heads)
        tls.sendall(reply("the key is right" if is_right else "the key is wrong"))

    provider = Provider(*certificate)
    provider.script = answer
    others = [network.Server(network.ONE, 80, network.answer_http), Scripted(ENDPOINT, "mine")]
    for server in others:
        server.handle_error = lambda *_: None  # their clients get killed
    return [provider.server, *map(network.serve, others)]


def ledger_of(user, role):
    exchange = user.path("exchange", *as_agent(role.agent, role.account))
    return [int(line) for line in Path(exchange, "ledger").read_text().split()]


def login_of(user, role):
    text = user.sh(f"cat /run/slop/login/{role.login}", *as_agent(role.agent, role.account)).stdout
    return int(json.loads(text)["refresh"])
