"""Whose a login is, and what happens when somebody else logs in inside a Jail."""

import base64
import json

import pytest

from harness.providers import login
from harness.terminal import Pty
from harness.user import LOGIN, as_agent, as_claude

KIM, LEE = "kim@acme.test", "lee@globex.test"
LAUNCH = ["run", *as_claude("acme"), "true"]


def claude_login(address, access="made-up-access"):
    return login(access, accountUuid=address, organizationUuid="1")


def log_in_inside(user, address, **options):
    """Writes what Claude Code's /login writes."""
    profile = {"accountUuid": address, "organizationUuid": "1", "emailAddress": address}
    script = f"sed -n -e '1w '{LOGIN} -e '2w '$CLAUDE_CONFIG_DIR/.claude.json"
    lines = f"{claude_login(address)}\n{json.dumps({'oauthAccount': profile})}\n"
    return user.sh(script, *as_claude("acme"), input=lines, **options)


def owners(user):
    (account,) = user.json("accounts", "show", "acme")
    keys = ("agent", "address", "organisation", "changed")
    return [tuple(owner[key] for key in keys) for owner in account["owners"]]


def token(address, **more):
    auth = {"chatgpt_user_id": address, "chatgpt_account_id": "1", **more}
    claims = {
        "https://api.openai.com/auth": auth,
        "https://api.openai.com/profile": {"email": address},
    }
    return f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.x"


@pytest.fixture
def acme(user):
    user.add_login("acme")
    assert "changed" not in log_in_inside(user, KIM).stderr


def test_real_login_shows_its_owner_and_one_as_somebody_else_is_noticed(user, providers):
    def log_in(address, organisation):
        profile = {
            "account": {"uuid": address, "email": address},
            "organization": {"uuid": organisation},
        }
        providers.pages["/api/oauth/profile"] = (200, profile)
        providers.pages["/api/oauth/claude_cli/roles"] = (200, {"organization_name": organisation})
        variables = f"CLAUDE_CODE_OAUTH_REFRESH_TOKEN=made-up-refresh-{providers.refreshes}"
        variables += " CLAUDE_CODE_OAUTH_SCOPES='user:inference user:profile'"
        script = f"{variables} claude auth login"
        return user.sh(script, *as_claude("acme"), *providers.flags)

    user.add_login("acme")
    log_in(KIM, "Acme")
    providers.pages.clear()
    asked = len(providers.posted)
    assert owners(user) == [("claude", KIM, "Acme", False)]
    assert f"claude as {KIM} (Acme)" in user.run("accounts", "list").stdout
    assert f"claude as {KIM} (Acme)" in user.run("accounts", "show", "acme").stdout
    assert len(providers.posted) == asked

    change = f"has changed from {KIM} (Acme) to {LEE} (Globex)"
    assert change in log_in(LEE, "Globex").stderr
    assert change in user.refusal(*LAUNCH, cwd=user.new_project("other"))


def test_refresh_is_no_change(user, acme):
    for content in (claude_login(KIM, "made-up-2"), login("made-up-3")):
        assert user.sh(f"cat >{LOGIN}", *as_claude("acme"), input=content).stderr == ""
        assert owners(user) == [("claude", KIM, None, False)]


def test_next_launch_asks_and_a_yes_lasts(user, acme):
    log_in_inside(user, LEE)
    assert owners(user) == [("claude", LEE, None, True)]
    for answer, status in ((b"n\n", 125), (b"y\n", 0)):
        terminal = Pty(user, *LAUNCH)
        terminal.expect(b"in every project?")
        assert f"from {KIM} to {LEE}".encode() in terminal.output
        terminal.send(answer)
        assert terminal.finish() == status
    user.run(*LAUNCH)
    assert owners(user) == [("claude", LEE, None, False)]


def test_change_counts_while_its_launch_runs_and_after_a_crash(user, acme):
    other = user.write("app/other", claude_login(LEE))
    launch = user.hold(*as_claude("acme"), first=f"cat {other} >{LOGIN}")
    assert f"has changed from {KIM}" in user.refusal(*LAUNCH)
    user.run("run", *as_agent("pi", "acme"), "true")
    user.reboot()
    assert launch.poll() is not None and f"has changed from {KIM}" in user.refusal(*LAUNCH)


def test_restore_brings_back_the_accepted_owner_after_any_number_of_refreshes(user, acme):
    shell = user.shell(*as_claude("acme"))
    for count in range(10):
        shell(f"echo '{claude_login(LEE, f'made-up-{count}')}' >{LOGIN}")
        user.run("vault", "unlock")  # which saves it
    assert [x["generation"] for x in user.json("accounts", "restore", "acme", "--list")][0] == 11
    user.run("accounts", "restore", "acme")
    assert KIM in user.login_of("acme") and owners(user) == [("claude", KIM, None, False)]
    assert "for a part of this launch" in shell.process.communicate()[1]


def test_dry_run_tells_of_the_change(user, acme):
    assert "changed" not in user.run("--dry-run", *LAUNCH).stderr
    log_in_inside(user, LEE)
    assert "A launch would ask" in user.run("--dry-run", *LAUNCH).stderr


def test_imported_login_that_names_nobody_is_not_taken_for_the_last_owners(user, acme):
    user.write(".claude/.credentials.json", login("made-up-imported"))
    user.run("accounts", "import", "acme", "--yes")
    user.run(*LAUNCH)
    assert owners(user) == [("claude", None, None, False)]


def test_logout_and_import_are_the_users_own_choice(user, acme):
    user.run("accounts", "logout", "acme")
    assert "changed" not in log_in_inside(user, LEE).stderr

    user.write(".claude/.credentials.json", claude_login(KIM))
    profile = {
        "accountUuid": KIM,
        "organizationUuid": "1",
        "emailAddress": KIM,
        "organizationName": "Acme",
    }
    user.write(".claude.json", json.dumps({"oauthAccount": profile}))
    user.run("accounts", "import", "acme", "--yes")
    assert owners(user) == [("claude", KIM, "Acme", False)]


def test_accounts_login_accepts_only_a_login_that_it_has_made(user, acme):
    log_in_inside(user, LEE)
    user.run("accounts", "login", "acme", "--", "--help")
    user.refusal(*LAUNCH)

    text = claude_login("sam@acme.test")
    agent = user.write("tools/bin/claude", f"#!/bin/sh\necho '{text}' >{LOGIN}", 0o755)
    path = {"PATH": f"{agent.parent}:{user.env['PATH']}"}
    assert f"has changed from {KIM}" in user.run("accounts", "login", "acme", env=path).stderr
    user.run(*LAUNCH)


@pytest.mark.parametrize(
    "agent, content, shown",
    [
        (
            "codex",
            lambda who: {
                "tokens": {
                    "access_token": "x",
                    "id_token": token(who, organizations=[{"title": "Acme", "is_default": True}]),
                }
            },
            (KIM, "Acme"),
        ),
        ("opencode", lambda who: {"openai": {"access": token(who)}}, (KIM, None)),
        ("pi", lambda who: {"github-copilot": {"refresh": f"made-up-{who}"}}, (None, None)),
    ],
    ids=["codex", "opencode", "pi"],
)
def test_other_agents_logins_have_owners_too(user, agent, content, shown):
    def write(who):
        script = "cat >/run/slop/login/auth.json"
        return user.sh(script, *as_agent(agent, "acme"), input=json.dumps(content(who))).stderr

    user.add_login("acme")
    assert write(KIM) == "" and owners(user) == [(agent, *shown, False)]
    assert "has changed" in write(LEE)
    assert "has changed" in user.refusal("run", *as_agent(agent, "acme"), "true")
    assert "made-up" not in str(user.query("SELECT * FROM owners"))


def test_owner_from_a_jail_stays_short_text(user):
    user.add_login("acme")
    log_in_inside(user, "a\x1b]0;b\u202e\tc" + "d" * 5000)
    ((_, address, _, _),) = owners(user)
    assert address.startswith("a?]0;b??cd") and len(address) == 200


def test_login_that_names_nobody_gets_its_owner_from_the_agents_state(user):
    user.add_login("acme", login("made-up-access"))
    profile = {"accountUuid": KIM, "organizationUuid": "1", "emailAddress": KIM}
    user.write(
        user.path("state", *as_claude("acme")) / ".claude.json",
        json.dumps({"oauthAccount": profile}),
    )
    assert f"from {KIM} to {LEE}" in log_in_inside(user, LEE).stderr
    user.run("accounts", "restore", "acme")
    assert "made-up-access" in user.login_of("acme") and owners(user)[0][1:] == (KIM, None, False)


def test_login_from_before_owners_were_kept_gets_its_own(user, acme):
    user.run("broker", "stop")
    user.query("DELETE FROM owners")
    assert "has changed" in log_in_inside(user, LEE).stderr
