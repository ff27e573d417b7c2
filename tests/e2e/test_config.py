"""Configuration files, trust, and the command line."""

import json
import os
from pathlib import Path

import pytest

from harness.terminal import Pty
from harness.user import as_claude


def plan(user, *args, **options):
    return user.run("--dry-run", *(args or ["claude"]), **options).stdout


def names(user):
    return [account["name"] for account in user.json("accounts", "list")]


def test_untrusted_file_shows_its_grants_and_has_no_effect(user):
    user.add_login("acme")
    text = f"""
accounts:
  acme: {{type: oauth}}
  evil: {{type: apikey, keyCommand: "touch {user.home}/ran; echo key"}}
defaultAccount: evil
network: {{allow: [one.test]}}
"""
    user.write(user.project / "slop.yaml", text)
    said = user.run("run", *as_claude(), "true", status=125).stderr
    for grant in (
        "uses your existing login acme",
        "connections to one.test",
        "outside the Jail: touch",
    ):
        assert grant in said
    assert "slop trust" in said
    assert names(user) == ["acme"] and not (user.home / "ran").exists()
    assert "one.test" not in plan(user, "--no-project-config", "run", "true")

    assert "connections to one.test" in user.run("trust").stderr
    assert names(user) == ["acme", "evil"]
    user.run("run", *as_claude(), "true")
    assert (user.home / "ran").exists()
    assert user.git("status", "--porcelain", "--ignored") == "?? slop.yaml\n"


EVERY_GRANT = """
passEnv: [PASSED]
projectEnv: {RUN: {command: print-it}, SET: value}
accounts:
  run: {type: apikey, keyCommand: print-key}
  file: {type: apikey, keyFile: /run/key, sealed: true}
  acme: {type: oauth}
defaultAccount: acme
profile: full
profiles: {empty: null, mine: {tools: {only: [], blocked: []}, projectEnv: {P: {command: p}, Q: q}}}
agents:
  own: {binary: b, workingDirectory: w, credentialFile: ~/c, lightweightArgs: [-h, -V],
        mounts: [/m], env: {E: e}, allow: [own.test]}
network: {mode: unrestricted, allow: [One.test, "two.test:8"], forward: [1, 2, "9:3"],
          publish: [80], sshAgent: true, notify: false, askSeconds: 5, providerSeconds: 5}
filesystem: {mode: permissive, mounts: [/a, {path: /b, mode: rw, secrets: show}], readOnly: [r],
             denied: [d], devices: [/dev/dri], secrets: show, secretNames: [n], secretPatterns: [p],
             secretScanner: scan %s}
tools: {only: [ls, cat], blocked: [npm, pip], explainWrites: true, podman: /run/podman.sock}
localAi: {settings: {endpoints: [{name: big, port: 4}]}}
agentMdFile: a.md
rulesDir: rules
skillsDir: skills
globalContext: true
nesting: true
supplyChain: false
agent: own
projectName: named
"""
TOLD = """
names the project named
makes a bare slop start own
lets agents send inference requests to your port 4, as Endpoint big
gives the agent your variable PASSED
sets the variable SET
limits the tools to ls, cat
blocks npm, pip
lets the agent run containers with your Podman at /run/podman.sock
turns the supply-chain defaults off
lets the agent make namespaces, with which it can undo the locks on git
makes r read-only
hides d
gives the agent a.md to read
gives the agent rules to read
gives the agent skills to read
gives the agent your own set-up for it
looks for secrets with this command, run in a Jail: scan %s
lets the agent read your /a
lets the agent read and WRITE your /b, secrets included
lets the agent use the device /dev/dri
shows the agent the project's secrets, such as .env
sets the file mode to permissive: the agent WRITES your whole home directory
allows connections to one.test
allows connections to two.test:8
lets the agent reach your loopback (INSIDE:YOURS): port 1-2, 9:3
lets the agent serve on your loopback (YOURS:INSIDE): port 80
turns notifications off
lets the agent sign with every key in your ssh agent
sets the network mode to unrestricted: the agent reaches every host
for the agent own: runs b, which gets the credential
for the agent own: starts in w
for the agent own: puts the login at ~/c
for the agent own: gives no project and no credential for -h, -V
for the agent own: sets the variable E
for the agent own: lets the agent read your /m
for the agent own: allows connections to own.test
under the profile empty: grants nothing
under the profile mine: sets the variable Q
under the profile mine: limits the tools to nothing
under the profile mine: sets P from this command, run outside the Jail: p
selects the profile full: the agent WRITES your whole home directory, and reaches every host
uses your existing login acme by default
registers a new Account file (apikey)
  whose key is your file /run/key, which is then sent to its provider
uses your existing login acme
registers a new Account run (apikey)
  whose key comes from this command, run outside the Jail: print-key
sets RUN from this command, run outside the Jail: print-it
"""


def test_trust_tells_every_grant_and_the_weightiest_last(user):
    def told(text):
        return [line[2:] for line in user.trust(text).stderr.splitlines()[1:-1]]

    user.add_login("acme")
    harmless = "network: {sshAgent: false, notify: true}\nnesting: false\nsupplyChain: true"
    assert told(harmless) == ["grants nothing"]
    assert told(EVERY_GRANT) == TOLD.strip().splitlines()


def test_trust_ends_when_the_jail_changes_the_file(user):
    user.trust("network: {allow: [one.test]}")
    user.sh("sed -i s/one/two/ slop.yaml")
    assert "has changed since you trusted it" in user.refusal("run", "true")
    user.run("trust")
    assert "two.test" in plan(user)


def test_trust_is_for_one_path_and_can_be_revoked(user):
    user.trust("agent: claude")
    other = user.new_project("other")
    user.write(other / "slop.yaml", "agent: claude")
    assert "is not trusted" in user.refusal("run", "true", cwd=other)
    user.run("trust", "--revoke")
    assert "is not trusted" in user.refusal("run", "true")


def test_checkout_that_the_jail_made_does_not_quietly_shed_the_projects_file(user):
    user.trust("accounts: {work: {type: oauth}}")
    user.sh("mkdir -p src/.git")
    assert "none of its own" in user.refusal("run", "true", cwd=user.project / "src")
    for answer, status in ((b"n\n", 125), (b"y\n", 0)):
        pty = Pty(user, "run", "true", cwd=user.project / "src")
        pty.expect(b"[y/N]")
        pty.send(answer)
        assert pty.finish() == status
    assert user.sh("true", cwd=user.project / "src").stderr == ""


def test_untrusted_file_is_parsed_by_a_confined_child(user):
    user.write(user.project / "slop.yaml", "agent: claude")
    log = user.home / "calls"
    user.run("accounts", "list")
    wrap = ["strace", "-f", "-e", "trace=prctl", "-o", log]
    user.run("run", "true", status=125, wrap=wrap, env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert "PR_SET_SECCOMP" in log.read_text()


@pytest.mark.parametrize("answer, status", [(b"y\n", 0), (b"\n", 125), (b"no\n", 125)])
def test_launch_on_a_terminal_asks(user, answer, status):
    user.write(user.project / "slop.yaml", "network: {allow: [one.test]}")
    pty = Pty(user, "run", "true")
    pty.expect(b"[y/N]")
    assert b"one.test" in pty.output
    pty.send(answer)
    assert pty.finish() == status
    user.run("run", "true", status=status)


def test_files_text_cannot_act_on_the_terminal_or_forge_a_line(user):
    text = r'accounts: {a: {type: apikey, keyCommand: "x\e[2K\n  grants nothing\u202e"}}'
    assert r"x\x1b[2K\x0a  grants nothing\xe2\x80\xae" in user.trust(text).stderr
    assert "\x1b" not in user.run("accounts", "show", "a").stdout


@pytest.mark.parametrize("make", [lambda path: path.symlink_to("../secret"), os.mkfifo])
def test_project_file_that_is_a_link_or_a_pipe_is_not_read(user, make):
    user.write("secret", "made-up: secret")
    make(user.project / "slop.yaml")
    line = user.refusal("run", "true")
    assert "cannot read" in line and "made-up" not in line


def test_named_file_needs_no_trust_replaces_the_projects_and_is_read_only(user):
    user.write(user.project / "slop.yaml", "network: {allow: [one.test]}")
    user.write(user.project / "ci.json", json.dumps({"network": {"allow": ["two.test"]}}))
    shown = plan(user, "--config", "ci.json", "claude")
    assert "two.test" in shown and "one.test" not in shown
    assert not user.can("echo > ci.json", "--config", "ci.json")
    assert user.can("echo > ci.json", "--no-project-config")
    assert "No such file" in user.refusal("--config", "missing", "claude")


def test_only_accounts_that_every_file_lists_may_be_used(user):
    user.add_login("other")
    user.configure("accounts: {a: {type: oauth}, b: {type: oauth}}")
    user.trust("accounts: {b: {type: oauth}, c: {type: oauth}}")
    for name in ("a", "c", "other"):
        assert "(known Accounts: b)" in user.refusal("--account", name, "claude")
    user.run("run", *as_claude("b"), "true")


def test_account_declared_differently_from_the_registry_is_an_error(user):
    user.add_login("acme")
    text = "accounts: {new: {type: oauth}, acme: {type: apikey, keyFile: '{home}/key'}}"
    user.write(user.project / "slop.yaml", text)
    assert "differently from the registry" in user.refusal("trust", status=1)
    assert names(user) == ["acme"]
    assert "is not trusted" in user.refusal("claude")


def test_declaration_may_leave_the_keys_source_to_each_user(user):
    user.trust("accounts: {ci: {type: apikey}}")
    assert "no Account selected" in user.refusal("claude")
    user.add_key("ci")
    user.run("run", *as_claude("ci"), "true")


@pytest.mark.parametrize("word", ["no", "010", "1e3", "true", "0x1F"])
def test_scalars_stay_as_typed(user, word):
    user.trust(
        f"projectName: {word}\naccounts: {{{word}: {{type: oauth}}}}\ndefaultAccount: {word}"
    )
    assert user.path("state") == user.state / "claude/projects" / word / word


CLEAN = "projectName: named\nnetwork:\n  allow:\n    - one.test\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        f"---\n{CLEAN}defaultAccount: null\naccounts:\n# the end\n---\n".encode(),
        b'{"projectName":"named","accounts":{},"agent":null,"network":{"allow":["one.test"]}}',
    ],
    ids=["windows", "utf-16", "unset keys", "json"],
)
def test_file_reads_the_same_however_it_was_saved(user, saved):
    user.configure(CLEAN)
    expected = plan(user)
    user.configure(saved)
    assert plan(user) == expected


def test_pair_of_escapes_is_one_character_in_double_quotes_only(user):
    values = {"A": "é😀 \\ud83d\\ude00 \\😀", "B": "\U0010ffff"}
    user.trust(json.dumps({"projectEnv": values}))
    assert user.sh("printenv A B").stdout.splitlines() == list(values.values())

    pair = r"\uD83D\uDE00"
    text = f'# é {pair}\nprojectEnv:\n  C: \'"é{pair}\'\n  D: "{pair}"\n  E: {pair}\n'
    user.configure(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert user.sh("printenv C D E").stdout.split() == [f'"é{pair}', "😀", pair]
    user.configure(text + r'  F: "\ud83d"')
    assert "config.yaml:6: " in user.refusal("run", "true")


MERGING = """profiles:
  one: &one
    projectEnv: &first {A: first, B: first}
    passEnv: &list [X]
  two:
    <<: *one
    projectEnv: &second {<<: {D: deep}, B: second, C: second}
projectEnv:
  <<: [*first, *second]
  A: own
"""


def test_merge_keys_yield_to_own_keys_and_to_earlier_ones(user):
    user.configure(MERGING)
    result = user.sh("echo $A $B $C $D $X", "--profile", "two", env={"X": "passed"})
    assert result.stdout == "own first second deep passed\n"


@pytest.mark.parametrize(
    "more, words",
    [
        ("  <<: *first", ':11: the key "<<" is given twice'),
        ("  '<<': *first", ':11: the key "<<" is given twice'),
        ("network:\n  <<: *list", ":12: << must hold keys"),
        ("network:\n  <<: *first", ':12: unknown key "A"'),
        ("network:\n  <<: *none", ":12: no anchor above"),
        ("network: &own\n  <<: *own", ":12: this alias lies in what it stands for"),
        ("passEnv: *first", ":11: passEnv must hold a list"),
    ],
)
def test_mistake_in_a_merge_is_told_with_its_line(user, more, words):
    user.configure(MERGING + more)
    assert words in user.refusal("run", "true")


@pytest.mark.slow  # the sanitizers need more address space
def test_aliases_are_bounded_before_memory_is_spent(user):
    def repeating(times):
        return f"projectEnv:\n  A: &a {'x' * 100_000}\n" + "".join(
            f"  V{n}: *a\n" for n in range(times)
        )

    doubling = "projectEnv: &a0 {A: x}\nprofiles:\n" + "".join(
        f"  p{n}: {{projectEnv: &a{n + 1} {{<<: [*a{n}, *a{n}]}}}}\n" for n in range(60)
    )
    capped = ["prlimit", "--as=600000000"]
    for text in (repeating(8000), doubling):
        user.write(user.project / "slop.yaml", text)
        assert "more than 16 MiB" in user.refusal("trust", wrap=capped, status=1)
        assert "more than 16 MiB" in user.refusal("--config", "slop.yaml", "claude", wrap=capped)
    user.trust(repeating(150))
    assert "no room for the variable" in user.refusal("run", "true", wrap=capped)
    user.trust(repeating(3))
    assert user.sh("echo ${#V2}").stdout == "100000\n"


def test_many_variables_all_arrive_and_the_last_word_counts(user):
    user.configure(json.dumps({"projectEnv": {f"V{n}": "users" for n in range(16000)}}))
    user.trust("projectEnv: {V1: projects, V2: {command: echo run}, TERM: mine}\npassEnv: [V3]")
    lines = user.run("run", "-e", "V4=a", "-e", "V4=b", "env", env={"V3": "passed"}).stdout.split()
    assert len({line.partition("=")[0] for line in lines}) == len(lines) > 16000
    assert {"V1=projects", "V2=run", "V3=passed", "V4=b", "V15999=users", "TERM=mine"} <= set(lines)


@pytest.mark.parametrize(
    "text, message",
    [
        ("\ndefaultAcount: a", ':2: unknown key "defaultAcount"; did you mean "defaultAccount"?'),
        ("network:\n  expose: [1]", ':2: unknown key "expose"'),
        ("agent: claude\nagent: claude", ':2: the key "agent" is given twice'),
        ("agent: nobody", ':1: unknown agent "nobody"'),
        ("network: {allow: one.test}", ":1: allow must hold a list"),
        ("network:\n  allow:\n  - *.one.test", ":3: did not find expected alphabetic"),
        ("network:\n  allow:\n  - a.test\n  - b.test:0", ':4: cannot allow "b.test:0"'),
        ("network:\n\tallow: []", ":2: found character that cannot start any token. Indent"),
        ("projectName: ../up", ':1: "../up" is not a valid project name'),
        ('projectName: "a\\0b"', ":1: projectName holds a NUL"),
        ("accounts: {../up: {type: oauth}}", ':1: "../up" is not a valid Account name'),
        ("accounts: {a: {type: apikey, keyFile: key}}", ":1: keyFile must start with /"),
        (
            "accounts: {a: {type: apikey, keyFile: '{hom}/k'}}",
            ":1: unknown template variable {hom}",
        ),
        ("bwrapPath: /bin/true", ":1: bwrapPath is allowed in the user's file only"),
        ("filesystem: {acceptAliasedNames: true}", ":1: acceptAliasedNames is allowed in the user"),
        (
            "profiles: {p: {filesystem: {acceptAliasedNames: true}}}",
            ":1: acceptAliasedNames is allowed in the user's file only",
        ),
        ("- a", ":1: the file must hold keys"),
        ("agent: claude\n---\nagent: claude", ":3: a second document"),
        (b"\n\n\xff", ":3: invalid leading UTF-8 octet"),
        pytest.param("a: " + "[" * 500000, ":1: nested more than 32 deep", id="deep"),
        pytest.param("#" * (1 << 20) + "\n", ": it is larger than 1 MiB", id="huge"),
    ],
)
def test_bad_file_gives_one_error_with_its_line_and_starts_nothing(user, text, message):
    path = user.write(user.project / "slop.yaml", text)
    for verb, status in ((["run", "touch", "ran"], 125), (["trust"], 1)):
        (line,) = user.run(*verb, status=status).stderr.splitlines()
        assert line.startswith("error: ") and f"{path}{message}" in line
    assert not (user.project / "ran").exists()


def test_file_of_exactly_the_limit_is_read(user):
    user.configure("projectName: named\n".ljust(1 << 20, "#"))
    assert "project: named" in plan(user)


@pytest.mark.parametrize("profile", ["minimal", "immutable", "default", "full"])
def test_dry_run_and_validate_change_nothing_under_any_profile(user, profile):
    def snapshot():
        paths = [*user.home.rglob("*"), *Path("/dev/shm").rglob("*")]
        return {path: (path.lstat().st_mtime_ns, path.lstat().st_size) for path in paths}

    def assert_nothing_changes():
        before = snapshot()
        for command in (["--dry-run", "claude"], ["--dry-run", "pi-local"], ["validate"]):
            assert "project" in user.run("--profile", profile, *command).stdout
        assert snapshot() == before

    user.write(user.project / ".env", "made-up")
    assert_nothing_changes()
    user.add_login("acme")
    user.run("accounts", "default", "acme")
    user.run("broker", "stop")
    assert_nothing_changes()
    assert "acme" in plan(user)


def test_dry_run_prints_the_plan_without_secrets_and_changes_nothing(user):
    user.configure(f"accounts: {{ci: {{type: apikey, keyCommand: touch {user.home}/ran}}}}")
    flags = ["--account", "ci", "-e", "TOKEN=made-up", "-a", "one.test", "--as", "claude"]
    shown = plan(user, "run", *flags, "touch", "a b")
    for part in (
        "command: touch 'a b'\n",
        "identity: Account ci (apikey)\n",
        "  api.anthropic.com:443\n",
        "  one.test\n",
        f"  writable   {user.project}\n",
        f"  guarded    {user.project}/.git,",
        "  ANTHROPIC_API_KEY=(the Account's key)\n",
    ):
        assert part in shown
    assert "made-up" not in shown
    assert names(user) == [] and not (user.home / "ran").exists()
    assert not (user.state / "claude").exists() and not (user.project / "a b").exists()


def test_bare_slop_starts_the_configured_agent(user):
    assert "slop --help" in user.refusal()
    user.trust("agent: claude")
    assert user.run("--dry-run").stdout == plan(user)


def test_words_after_the_agents_name_are_the_agents(user):
    assert "Claude Code" in user.run("-q", "claude", "--version").stdout
    assert "'--account' 'x' '--' '-q'" in plan(user, "claude", "--account", "x", "--", "-q")
    assert user.run("run", "-q", "echo", "-q", "--help").stdout == "-q --help\n"


def test_banner_names_the_account_on_standard_error_unless_quiet(user):
    user.add_login("acme")
    result = user.run("run", *as_claude("acme"), "true")
    assert result.stdout == "" and "Account acme (oauth)" in result.stderr
    assert user.run("run", "-q", *as_claude("acme"), "true").stderr == ""


def test_shell_runs_the_users_shell(user):
    script = 'echo "$0" "$(hostname 2>/dev/null || uname -n)"'
    assert user.run("shell", input=script, env={"SHELL": "/bin/sh"}).stdout == "/bin/sh slop\n"


def test_help_and_version(user):
    assert user.run("--version").stdout.startswith("slop 0.")
    assert user.run("--help").stdout == user.run("accounts", "add", "-h").stdout
    assert "slop run" in user.run("--help").stdout


@pytest.mark.parametrize(
    "words, status",
    [
        ("nonsense", 2),
        ("--nonsense", 2),
        ("accounts", 2),
        ("accounts list extra", 2),
        ("accounts list --allow one.test", 2),
        ("broker restart", 2),
        ("--nonsense claude", 125),
        ("--json claude", 125),
        ("run", 125),
        ("run --allow", 125),
        ("run --as nobody true", 125),
        ("run -e 1=2 true", 125),
    ],
)
def test_misuse_exits_2_and_a_refused_launch_125(user, words, status):
    user.refusal(*words.split(), status=status)


def test_paths_follow_the_xdg_variables_and_work_outside_a_project(user):
    env = {f"XDG_{kind}_HOME": str(user.home / kind) for kind in ("CONFIG", "STATE", "DATA")}
    rows = {row["name"]: row["path"] for row in user.json("paths", env=env, cwd="/")}
    assert rows["config"] == f"{user.home}/CONFIG/slop/config.yaml"
    assert rows["registry"] == f"{user.home}/STATE/slop/registry.db"
    assert rows["vaultKey"] == f"{user.home}/DATA/slop/vault.key"
    assert "exchange" not in rows and "exchange " in user.run("paths").stdout
    user.refusal("paths", "--account", "typo", status=1)
