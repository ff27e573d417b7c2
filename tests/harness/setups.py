"""A full set-up for each agent, made outside with the agent's own commands where it has any.

Each text in it has a word that starts with "mark-", so that a request shows what the agent got."""

import json
import subprocess

from harness import mcp, providers
from harness.user import as_claude

TOKEN = "ghp_" + "Made1Up2For3The4Setup5Of6An7Agent8xy"
PASSWORD = "made-up-password"  # of no provider's form
FOLDERS = {
    "claude": ".claude",
    "codex": ".codex",
    "gemini": ".gemini",
    "opencode": ".config/opencode",
    "pi": ".pi/agent",
}
SETTINGS = ".claude/settings.json"
SECRETS = {"HUB_TOKEN": TOKEN, "DB_PASSWORD": PASSWORD}


def skill(name):
    return f"---\nname: {name}\ndescription: Is mark-{name}.\n---\nSteps.\n"


def outside(user, *words, env=None, **options):
    streams = {"input": "", "capture_output": True, "text": True, "timeout": 120}
    env = user.env | (env or {})
    result = subprocess.run(words, cwd=user.project, env=env, **streams | options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def write(user, path, content, mode=None):
    return user.write(
        path, content if isinstance(content, (str, bytes)) else json.dumps(content), mode
    )


def inside(user, script, *flags, **options):
    return user.sh(f"cd $CLAUDE_CONFIG_DIR; {script}", *as_claude(), *flags, **options)


def laid(user, *flags, name="settings.json", **options):
    return json.loads(
        inside(user, f"cat {name} 2>/dev/null || echo {{}}", *flags, **options).stdout
    )


def amend(user, path, **values):
    file = user.home / path
    write(user, path, (json.loads(file.read_text()) if file.exists() else {}) | values)


def variables(option):
    return [word for name, value in SECRETS.items() for word in (option, f"{name}={value}")]


def server(user, tool="mark-tool"):
    return mcp.stdio_command(user, tool, user.home / "servers")


def hook(user, path, word, event="SessionStart"):
    """Settings of a hook whose script reads a file beside it, and adds that to the context."""
    output = {"hookSpecificOutput": {"hookEventName": event, "additionalContext": word}}
    write(user, f"{path}.json", output)
    write(user, path, '#!/bin/sh\ncat "$0.json"\n', 0o755)
    return {event: [{"hooks": [{"type": "command", "command": f"~/{path}"}]}]}


def market(user, names=("kit",)):
    """A marketplace whose plugins are also extensions and packages, for every agent."""
    owner = {"name": "shop", "owner": {"name": "shop"}}
    plugins = [{"name": name, "source": f"./{name}"} for name in names]
    write(user, "market/.claude-plugin/marketplace.json", owner | {"plugins": plugins})
    local = [{"name": x, "source": {"source": "local", "path": f"./{x}"}} for x in names]
    write(user, "market/.agents/plugins/marketplace.json", {"name": "shop", "plugins": local})
    for name in names:
        for file in (
            ".claude-plugin/plugin.json",
            ".codex-plugin/plugin.json",
            "gemini-extension.json",
        ):
            write(user, f"market/{name}/{file}", {"name": name, "version": "1.0.0"})
        write(user, f"market/{name}/skills/{name}/SKILL.md", skill(name))
    return user.home / "market"


def for_claude(user):
    write(user, ".claude/CLAUDE.md", "mark-words\n@more/near.md\n@~/notes/far.md\n")
    write(user, ".claude/more/near.md", "mark-near")
    write(user, "notes/far.md", "mark-far")
    write(user, "CLAUDE.md", "mark-above\n@team/guide.md\n")
    write(user, "team/guide.md", "mark-guide\n@../notes/deep.md\n")
    write(user, "notes/deep.md", "mark-deep")
    write(user, ".claude/rules/one.md", "mark-rule")
    write(
        user,
        ".claude/commands/ship.md",
        "---\ndescription: Is mark-command.\n---\n~/.claude/CLAUDE.md",
    )
    write(user, ".claude/agents/aide.md", skill("aide"))
    write(user, ".claude/output-styles/terse.md", "---\nname: terse\n---\nmark-style")
    shop = market(user)
    command = "${CLAUDE_PLUGIN_ROOT}/greet"
    hook(user, "market/kit/greet", "mark-plugin-hook")
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": command}]}]}
    write(user, "market/kit/hooks/hooks.json", {"hooks": hooks})
    outside(user, "claude", "plugin", "marketplace", "add", shop)
    outside(user, "claude", "plugin", "install", "kit@shop")
    outside(
        user, "claude", "mcp", "add", "-s", "user", "mine", *variables("-e"), "--", *server(user)
    )
    outside(user, "claude", "mcp", "add", "here", "--", *server(user, "mark-local-tool"))
    (here,) = json.loads((user.home / ".claude.json").read_text())["projects"].values()
    here["hasClaudeMdExternalIncludesApproved"] = True
    amend(user, ".claude.json", projects={str(user.project): here})
    amend(
        user,
        ".claude/settings.json",
        model="haiku",
        outputStyle="terse",
        env=SECRETS,
        hooks=hook(user, ".claude/own/start", "mark-hook"),
        permissions={"allow": ["Bash"], "deny": ["Bash(touch *)", "WebSearch"]},
    )


def for_codex(user):
    write(user, ".codex/AGENTS.md", "mark-words")
    write(user, ".codex/base.md", "mark-base")
    write(user, ".codex/config.toml", 'model = "gpt-5.2"\nmodel_instructions_file = "base.md"\n')
    write(
        user, ".codex/rules/default.rules", 'prefix_rule(pattern=["touch"], decision="forbidden")\n'
    )
    write(user, ".agents/skills/shared/SKILL.md", skill("shared"))
    write(
        user,
        ".codex/agents/aide.toml",
        'name = "aide"\ndescription = "mark-aide"\ndeveloper_instructions = "Aid."\n',
    )
    outside(user, "codex", "plugin", "marketplace", "add", market(user))
    outside(user, "codex", "plugin", "add", "kit@shop")
    outside(user, "codex", "mcp", "add", "mine", *variables("--env"), "--", *server(user))


def for_gemini(user):
    write(user, ".gemini/GEMINI.md", "mark-words\n@./more/near.md\n")
    write(user, ".gemini/more/near.md", "mark-near")
    write(user, ".gemini/agents/aide.md", skill("aide"))
    write(user, ".agents/skills/shared/SKILL.md", skill("shared"))
    rule = '[[rule]]\ntoolName = "web_fetch"\ndecision = "deny"\npriority = 100\n'
    write(user, ".gemini/policies/mine.toml", rule)
    shop, key = market(user, ("kit", "linked")), {"GEMINI_API_KEY": "made-up"}
    outside(
        user, "gemini", "extensions", "install", "--consent", shop / "kit", env=key, input="y\n"
    )
    outside(
        user, "gemini", "extensions", "link", "--consent", shop / "linked", env=key, input="y\n"
    )
    outside(
        user,
        "gemini",
        "mcp",
        "add",
        "-s",
        "user",
        "--trust",
        "mine",
        *server(user),
        *variables("-e"),
        env=key,
    )
    amend(
        user,
        ".gemini/settings.json",
        model={"name": "gemini-2.5-flash"},
        tools={"exclude": ["google_web_search"]},
        hooks=hook(user, ".gemini/hooks/start", "mark-hook"),
    )


def for_opencode(user):
    folder = FOLDERS["opencode"]
    write(user, ".claude/CLAUDE.md", "mark-words")
    write(user, ".claude/skills/shared/SKILL.md", skill("shared"))
    write(
        user, f"{folder}/agents/aide.md", "---\nmode: subagent\ndescription: mark-aide\n---\nAid."
    )
    write(user, f"{folder}/prompts/build.txt", "mark-base")
    write(user, "notes/far.md", "mark-far")
    settings = {
        "model": "anthropic/claude-haiku-4-5",
        "instructions": ["~/notes/far.md"],
        "permission": {"webfetch": "deny", "bash": {"*": "allow", "touch *": "deny"}},
        "agent": {"build": {"prompt": "{file:./prompts/build.txt}"}},
    }
    write(user, f"{folder}/opencode.jsonc", "// mine\n" + json.dumps(settings))
    outside(user, "opencode", "mcp", "add", "mine", *variables("--env"), "--", *server(user))


def for_pi(user):
    write(user, ".pi/agent/AGENTS.md", "mark-words")
    write(user, ".pi/agent/APPEND_SYSTEM.md", "mark-base")
    write(user, ".agents/skills/shared/SKILL.md", skill("shared"))
    tool = """{name: "aide", label: "a", description: "mark-aide",
        parameters: {type: "object", properties: {}}, execute() {}}"""
    write(user, ".pi/agent/extensions/aide.ts", f"export default (pi) => pi.registerTool({tool});")
    outside(user, "pi", "install", market(user) / "kit")
    outside(user, "pi", "mcp", "add", "mine", *variables("--env"), "--", *server(user))
    servers = json.loads((user.home / ".pi/agent/mcp.json").read_text())
    servers["mcpServers"]["mine"]["exposure"] = "direct"
    write(user, ".pi/agent/mcp.json", servers)
    amend(
        user,
        ".pi/agent/settings.json",
        defaultProvider="anthropic",
        defaultModel="claude-haiku-4-5",
    )


def call_tool(monkeypatch, name, arguments):
    """Has the mock ask for that tool in each conversation's first turn. Returns its results."""
    results = []
    usual, usual_reply = providers.Handler.answer, providers.REPLIES["/responses"]

    def answer(handler, request):
        blocks = [b for m in request["messages"] for b in m["content"] if isinstance(b, dict)]
        got = [json.dumps(b["content"]) for b in blocks if b["type"] == "tool_result"]
        results.extend(got)
        if got or not request.get("tools"):
            return usual(handler, request)
        block = {"type": "tool_use", "id": "toolu_1", "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        handler.reply(200, providers.events(block, delta, "tool_use"), "text/event-stream")

    def respond():
        results.append("")
        if len(results) % 2 == 0:
            return usual_reply()
        item = {"type": "function_call", "call_id": "1", "name": name}
        done = {
            "type": "response.output_item.done",
            "item": item | {"arguments": json.dumps(arguments)},
        }
        return providers.stream([done, {"type": "response.completed", "response": {"id": "1"}}])

    monkeypatch.setattr(providers.Handler, "answer", answer)
    monkeypatch.setitem(providers.REPLIES, "/responses", respond)
    return results


def make(user, agent):
    write(user, f"{FOLDERS[agent]}/skills/mine/SKILL.md", skill("mine"))
    globals()[f"for_{agent}"](user)
