"""Completions, in the real shells, from the files as they are installed."""

import os
import shlex
import signal
import time
from pathlib import Path

import pytest

from harness.user import SLOP

SHARE = Path(SLOP).parent.parent / "share"
SHELLS = {
    "bash": (
        "bash --norc --noprofile",
        f"source {SHARE}/bash-completion/completions/slop; PS1='re''ady> '",
    ),
    "zsh": (
        "zsh -f",
        f"fpath+=({SHARE}/zsh/site-functions); autoload compinit; compinit -uD; PS1='re''ady> '",
    ),
    "fish": (
        "fish --no-config",
        f"set -g fish_autosuggestion_enabled 0; set -p fish_complete_path {SHARE}/fish/vendor_*; "
        "function fish_prompt; echo -n 're''ady> '; end",
    ),
}
TYPED = {
    "slop acc\tli\t": "slop accounts list",
    "slop --acco\tac\tcl\t": "slop --account acme claude",
    "slop --account=ac\t": "slop --account=acme",
    "slop accounts show ac\t": "slop accounts show acme",
    "slop -e 'A=b c:d' aid\t": "slop -e 'A=b c:d' aider",
    "slop run --as goo\t-- ripe-pro\tnot\t": "slop run --as goose -- ripe-program notes.txt",
    "slop --ro not\t": "slop --ro notes.txt",
    "slop --ro=not\t": "slop --ro=notes.txt",
    "slop hosts add @np\t": "slop hosts add @npm",
    "slop claude --acco\t": "slop claude --acco",
}


def complete(user, *words, **options):
    result = user.run("complete", "--", *words, **options)
    assert result.stderr == ""
    kind, *candidates = result.stdout.splitlines()
    return candidates if kind == "words" else kind


@pytest.mark.user_only
@pytest.mark.parametrize("shell", SHELLS)
def test_tab_knows_verbs_accounts_agents_and_files(user, tmux, shell):
    user.add_key("acme")
    user.configure("agents: {aider: {}}")
    user.trust("agents: {goose: {}}")
    user.write("app/notes.txt", "")
    program = user.write("bin/ripe-program", "", 0o755)
    user.write(".local/share/fish/generated_completions/.made", "")
    user.run("broker", "stop")

    command, setup = SHELLS[shell]
    path = shlex.quote(f"{user.env['PATH']}:{program.parent}")
    tmux.type(f"PATH={path} exec {command}")
    tmux.type(setup)
    tmux.expect("ready>")
    for number, (keys, line) in enumerate(TYPED.items()):
        tmux.keys("-l", f"{keys}end{number}")
        screen = tmux.expect(f"end{number}")
        (shown,) = (x for x in screen.splitlines() if f"end{number}" in x)
        assert shown.split("ready> ")[1].split(f"end{number}")[0].strip() == line
        tmux.keys("C-u")


def test_each_place_gets_what_belongs_there(user):
    user.configure("profiles: {review: {}}\nproviders: {corp: {variable: K, hosts: [corp.test]}}")
    user.add_key("ci")
    assert complete(user, "pi") == ["pi", "pi-local"]
    assert complete(user, "vault", "") == ["status", "unlock", "lock", "rekey"]
    assert complete(user, "vault", "rekey", "--t") == ["--to"]
    assert complete(user, "vault", "lock", "--t") == []
    assert complete(user, "--profile", "")[-2:] == ["minimal", "review"]
    assert complete(user, "accounts", "add", "x", "--provider=c") == ["--provider=corp"]
    assert complete(user, "accounts", "add", "") == []
    assert complete(user, "accounts", "login", "--as", "pi", "") == ["ci"]
    assert complete(user, "--wl-add", "-q", "@g") == ["@github", "@go"]
    assert complete(user, "run", "-a", "x.test", "") == "programs"
    assert complete(user, "run", "ls", "--account", "") == "files"
    assert user.run("complete", "--", "vault", "typo", "").stdout == ""
    assert user.run("complete").stdout == user.run("complete", "--", "").stdout
    inside = user.sh("slop complete -- --account ''; slop complete -- cl")
    assert inside.stdout == "words\nwords\nclaude\nclaude-local\n"


def test_a_file_that_is_not_trusted_offers_nothing_and_nothing_is_created(user):
    user.write("app/slop.yaml", "agents: {goose: {}}")
    assert complete(user, "goo") == complete(user, "--account", "") == []
    assert not user.state.exists()
    assert complete(user, "--config", "slop.yaml", "goo") == ["goose"]

    user.run("trust")
    assert complete(user, "goo") == ["goose"]
    assert complete(user, "--no-project-config", "goo") == []
    user.write("app/slop.yaml", "agents: {goose: {}, good: {}}")
    user.configure("[broken")
    assert complete(user, "goo") == []


def test_a_locked_vault_asks_nothing_and_a_stuck_broker_is_not_waited_for(user):
    user.add_key("ci")
    user.run("vault", "rekey", "--to", "passphrase", input="made-up passphrase\n")
    user.run("broker", "stop")
    assert complete(user, "--account", "") == ["ci"]

    pid, start = user.broker()["pid"], time.monotonic()
    os.kill(pid, signal.SIGSTOP)
    try:
        assert complete(user, "--account", "") == []
    finally:
        os.kill(pid, signal.SIGCONT)
    assert time.monotonic() - start < 10
