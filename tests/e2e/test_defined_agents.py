"""agents.NAME, and links that are named after an agent."""

import subprocess

import pytest

from harness.network import ONE
from harness.providers import REPLY
from harness.user import ABSENT, DENIAL, SLOP, files_holding

SCRIPT = '#!/bin/sh\n[ "$1" = --help ] && shift\neval "$*"\n'


@pytest.fixture
def helper(user):
    """An agent that runs its arguments."""
    path = user.write("kit/bin/helper-cli", SCRIPT, 0o755)
    user.env["PATH"] += f":{path.parent}"

    def define(more=""):
        user.configure(f"agents:\n  helper: {{binary: helper-cli, {more}}}")

    define()
    return define


def test_agent_gets_its_own_mounts_variables_hosts_and_folder(user, helper, listen):
    listen(ONE)
    user.write("notes/a", "noted")
    user.write("app/sub/x", "")
    helper(
        "allow: [one.test], mounts: ['~/notes'], workingDirectory: sub,"
        " env: {A: '{state}/a', B: {command: echo b}}"
    )
    script = "cat ~/notes/a; echo; curl -s one.test; echo; pwd; echo $A $B"
    state = user.state / "helper/projects/app/@shared"
    expected = f"noted\n{ONE}\n{user.project}/sub\n{state}/a b\n"
    assert user.run("helper", script).stdout == expected
    assert user.run("--net", "blocked", "helper", "curl -s one.test").stdout == ONE
    assert user.can("cat ~/notes/a", "--as", "helper")
    for probe, cause in {
        "cat ~/notes/a": ABSENT,
        "curl -s one.test": DENIAL,
        ": ${A?}": "not set",
    }.items():
        assert not user.can(probe, cause=cause) and not user.can(
            probe, "--as", "claude", cause=cause
        )
    assert "anthropic" not in user.run("--dry-run", "helper").stdout


def test_agent_gets_the_key_of_the_account(user, helper):
    key = user.add_key("ci", "openrouter")
    assert "no Account selected" in user.refusal("helper")
    assert user.run("--account", "ci", "helper", "echo $OPENROUTER_API_KEY").stdout == key + "\n"
    assert "openrouter.ai" in user.run("--dry-run", "--account", "ci", "helper").stdout


@pytest.mark.parametrize("place", ["~/.helper/token", "{state}/token"])
def test_login_in_any_format_is_sealed_and_follows_the_account(user, helper, place):
    helper(f"credentialFile: '{place}', env: {{S: '{{state}}'}}")
    user.add_login("acme")
    user.add_login("other")
    path = place.replace("{state}", "$S")
    user.run("accounts", "login", "acme", "--as", "helper", "--", f"echo made-up-token >{path}")
    assert not files_holding("made-up-token", user.home, "/dev/shm")

    def token(account):
        return user.run("--account", account, "helper", f"cat {path} 2>&- || true").stdout

    assert (token("acme"), token("other")) == ("made-up-token\n", "")
    user.run("accounts", "logout", "acme")
    assert token("acme") == ""
    source = user.write("token", "imported")
    user.run("accounts", "import", "--yes", "acme", "--as", "helper", "--from", source)
    assert token("acme") == "imported"


def test_credential_file_never_lands_among_the_users_files(user, helper):
    own = user.write(".helper/token", "the user's")
    helper("credentialFile: ~/.helper/token")
    for flags in (["--profile", "full"], ["--rw", own.parent]):
        assert "your own folder" in user.refusal(*flags, "helper")
    helper("credentialFile: token")
    assert "below ~/ or {state}/" in user.refusal("helper")
    assert own.read_text() == "the user's"


def test_state_of_a_defined_agent_is_as_private_as_any(user, helper):
    user.run("helper", "echo x >$TMPDIR/x")
    user.configure("")
    assert "would expose" in user.refusal("--ro", user.state / "helper", "run", "true")
    assert any("/helper/" in row["path"] for row in user.json("gc"))


def test_lightweight_arguments_get_no_project_credential_or_scan(user, helper):
    helper("lightweightArgs: [--help], allow: [one.test], env: {A: a, B: {command: echo b}}")
    user.add_key("ci")
    probe = f"test -d {user.project} && echo project; echo ${{ANTHROPIC_API_KEY:+key}} $A $B"
    assert user.run("--account", "ci", "helper", probe).stdout == "project\nkey a b\n"
    assert user.run("--account", "ci", "helper", "--help", probe).stdout == "a\n"
    assert user.run("helper", "--help", probe, cwd=user.home).stdout == "a\n"
    plan = user.run("--dry-run", "helper", "--help").stdout
    assert "hosts: none" in plan and "/.slop/empty" not in plan
    assert "cannot be a project" in user.refusal("helper", probe, cwd=user.home)


def test_built_in_agent_is_amended(user, helper):
    user.configure("agents: {claude: {env: {A: a}, lightweightArgs: [--version]}}")
    user.add_key("ci")
    assert "Claude Code" in user.run("claude", "--version").stdout
    shown = user.trust("agents: {claude: {binary: helper-cli, env: {B: b}}}").stderr
    assert "for the agent claude: runs helper-cli, which gets the credential" in shown
    probe = "echo $A $B ${CLAUDE_CONFIG_DIR##*/}"
    assert user.run("--account", "ci", "claude", probe).stdout == "a b ci\n"


def test_projects_agent_needs_trust(user, helper):
    user.write("app/slop.yaml", "{agent: mine, agents: {mine: {binary: ./run}}}")
    user.write("app/run", "#!/bin/sh\necho ran", 0o755)
    assert "not trusted" in user.refusal("mine")
    user.run("trust")
    assert user.run("mine").stdout == user.run().stdout == "ran\n"
    assert "no agent and no verb" in user.refusal("nobody", status=2)
    assert "codex-local, gemini, helper, mine," in user.refusal("binary", status=2)


@pytest.mark.parametrize("name", ["slop", "slop-shell", "../x", "-x", "pi-local"])
def test_name_that_would_clash_is_refused(user, name):
    user.configure(f"agents: {{'{name}': {{}}}}")
    assert "config.yaml:1: " in user.refusal("run", "true")


def test_missing_binary_is_not_found(user):
    user.configure("agents: {helper: {}}")
    assert "helper is not on PATH" in user.refusal("helper", status=127)


def call(user, name, *words, **env):
    """Runs slop through a link that comes first on PATH."""
    link = user.home / "links" / name
    if not link.exists():
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(SLOP)
    env = user.env | env | {"PATH": f"{link.parent}:{user.env['PATH']}"}
    options = {"cwd": user.project, "stdin": subprocess.DEVNULL, "timeout": 60, "text": True}
    return subprocess.run([name, *words], env=env, capture_output=True, **options)


def test_link_launches_the_agent_and_every_word_is_the_agents(user, providers):
    user.add_key("ci")
    user.configure(f"projectEnv: {{NODE_EXTRA_CA_CERTS: {providers.flags[1].split('=')[1]}}}")
    assert "Claude Code" in call(user, "claude", "--version", NIX_SLOP_DEV_ACCOUNT="ci").stdout
    providers.command = "claude --version"
    words = ["-p", "hi", "--allowedTools", "Bash"]
    assert REPLY in call(user, "claude", *words, NIX_SLOP_DEV_ACCOUNT="ci").stdout
    assert "Claude Code" in str(providers.tool_results)


def test_link_never_finds_itself(user, helper):
    assert call(user, "helper", "echo ran").stdout == "ran\n"
    user.configure("agents: {helper: {}}")
    result = call(user, "helper")
    assert result.returncode == 127 and "is a link to slop" in result.stderr
    assert call(user, "s", "--version").stdout.startswith("slop ")
