"""Adds the homes of the slop in build/. From the top of the checkout:

tests/isolate build root python3 -m releases.write "$PWD/tests/releases"
"""

import json
import shutil
import sys
from pathlib import Path

from harness.user import User, as_agent, as_claude, made_up_key
from releases import HOME, PASSPHRASE, SOURCES

KEPT = [
    ".config/slop/config.yaml",
    ".local/share/slop/vault.key",
    ".local/state/slop/agents/*",
    ".local/state/slop/log.jsonl",
    ".local/state/slop/masks",
    ".local/state/slop/registry.db",
    ".local/state/slop/trust/*",
    ".local/state/slop/whitelist",
    "app/slop.yaml",
    "key",
]
CONFIG = """\
providers:
  corp: {variable: CORP_KEY, hosts: ["llm.corp.test:443"]}
agents:
  own: {binary: sh}
"""
PROJECT = "projectName: named\nprojectEnv: {TRUSTED: indeed}\n"


def save_login(user, account, agent, content):
    file = ".credentials.json" if agent == "claude" else "auth.json"
    user.sh(f"cat > /run/slop/login/{file}", *as_agent(agent, account), input=content)


def add_logins(user):
    for name in ("acme", "left", "new"):
        user.add_login(name)
    for content in ("made-up-first", "", "made-up-second", "made-up-third"):
        save_login(user, "acme", "claude", json.dumps({"claudeAiOauth": {"accessToken": content}}))
    save_login(user, "acme", "claude", '{"claudeAiOauth": {"acc')
    for agent in ("codex", "opencode", "pi"):
        save_login(user, "acme", agent, json.dumps({"openai": {"access": f"made-up-{agent}"}}))
    save_login(user, "left", "claude", json.dumps({"accessToken": "made-up-left"}))
    user.run("accounts", "logout", "left")
    user.run("accounts", "default", "acme")


def add_keys(user):
    for name, provider in [("stored", "anthropic"), ("sealed", "anthropic"), ("corp", "corp")]:
        user.add_key(name, provider)
    user.run("accounts", "seal", "sealed")
    key_file = user.write("key", made_up_key("file"), 0o600)
    user.run("accounts", "add", "file", "--type", "apikey", "--key-file", key_file)
    command = ["--provider", "openai", "--key-command", f"echo {made_up_key('command')}"]
    user.run("accounts", "add", "command", "--type", "apikey", *command)


def use_projects(user):
    """The second "named" gets a hash after its name."""
    user.sh("true", cwd=user.new_project("other/named"))
    user.sh("true", *as_agent("own", "new"))
    user.run("hosts", "add", "one.test")
    user.run("hosts", "add", "--project", "two.test:8080")
    user.write(user.project / ".env", "made-up")
    user.sh("curl -s wild.test || true", *as_claude("stored"))
    user.run("unmask", ".env")


def write(source, releases):
    user = User(HOME)
    user.configure(CONFIG)
    user.trust(PROJECT)
    user.run("vault", "rekey", "--to", source, input=PASSPHRASE)
    add_logins(user)
    add_keys(user)
    use_projects(user)
    version = user.run("--version").stdout.split()[1]
    user.leave()

    (target := releases / version / source).mkdir(parents=True)
    for path in (path for pattern in KEPT for path in HOME.glob(pattern)):
        (copy := target / path.relative_to(HOME)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    shutil.rmtree(HOME)


if __name__ == "__main__":
    for source in SOURCES:
        write(source, Path(sys.argv[1]))
