"""An Account's entry under accountSettings, and how --folder writes it."""

import json

import pytest
import yaml

from harness.clients import (
    ACME,
    COMMIT,
    GLOBEX,
    IDENTITY,
    KIM,
    bind,
    which,
)
from harness.user import as_claude, finish


def test_entry_lies_between_the_two_files_however_the_account_was_chosen(user, shop):
    entry = {"projectEnv": {"B": "entry", "C": "entry"}, "filesystem": {"denied": ["private"]}}
    bind(user, "projectEnv: {A: user, B: user}", acme=entry, globex=["~/src/globex"])
    user.write("app/private", "text")
    user.trust("projectEnv: {C: project}")
    show = "echo -n $A $B $C; cat private 2>&- || :"
    assert user.sh(show, *as_claude()).stdout == "user entry project"
    assert user.sh(show, *ACME).stdout == "user entry project"
    assert user.sh(show, *GLOBEX).stdout == user.sh(show).stdout == "user user projecttext"


def test_entry_of_a_folders_account_holds_without_a_credential_too(user, shop):
    entry = {"folders": ["~/src/globex"], "projectEnv": {"A": "entry"}, **IDENTITY}
    entry |= {"network": {"allow": ["docs.globex.example"]}, "tools": {"blocked": ["bash"]}}
    bind(user, globex=entry)
    assert user.sh(f"echo $A $ANTHROPIC_API_KEY; {COMMIT}", cwd=shop).stdout == "entry\n" + KIM
    assert user.run("-q", "shell", input="echo $0", cwd=shop).stdout == "/bin/sh\n"
    assert "docs.globex.example" in user.run("hosts", "list", cwd=shop).stdout
    assert "docs.globex.example" not in user.run("hosts", "list").stdout


def test_default_chooses_among_a_folders_accounts_without_a_credential_too(user, shop):
    entry = {"folders": ["~/src/globex"], "projectEnv": {"WHOSE": "acme's"}}
    bind(user, globex=["~/src/globex"], acme=entry)
    assert user.sh("echo -n $WHOSE", cwd=shop).stdout == "acme's"


def test_entry_can_turn_the_users_set_up_off(user, shop):
    user.write(".claude/CLAUDE.md", "my own rules")
    bind(user, globex={"globalContext": False})
    read = 'grep -Rsh "my own" "$CLAUDE_CONFIG_DIR" || :'
    assert user.sh(read, *ACME).stdout == "my own rules\n"
    assert user.sh(read, *GLOBEX).stdout == ""


@pytest.mark.parametrize("mode", ["workspace", "permissive"])
def test_accounts_identity_outranks_the_users_and_the_repositorys(user, shop, mode):
    user.write(".gitconfig", "[user]\nname = Me\nemail = me@home.example")
    bind(user, f"filesystem: {{mode: {mode}}}", globex={"folders": ["~/src/globex"], **IDENTITY})
    assert user.sh(COMMIT, *ACME).stdout.startswith("Me <me@home.example>")
    assert user.sh(COMMIT, *GLOBEX).stdout == KIM

    user.git("config", "user.email", "old@home.example", cwd=shop)
    user.git("config", "author.name", "Old", cwd=shop)
    env = {"GIT_COMMITTER_NAME": "Exported", "GIT_AUTHOR_EMAIL": "exported@home.example"}
    assert user.sh(COMMIT, *as_claude(), cwd=shop, env=env).stdout == KIM
    asked = user.sh(COMMIT, *as_claude(), "-e", "GIT_COMMITTER_NAME", cwd=shop, env=env)
    assert ", Exported <" in asked.stdout
    assert "kim" not in (shop / ".git/config").read_text()


def test_identity_holds_in_deep_repositories_and_not_in_a_tests_own(user, shop):
    bind(user, globex={"folders": ["~/src/globex"], **IDENTITY})
    deep = [user.new_project(name) for name in ("src/globex/shop/a/b/lib", "more/a/b/lib")]
    for repository in deep:
        user.git("config", "user.email", "old@home.example", cwd=repository)
        user.git("config", "author.name", "Old", cwd=repository)
        script = f"cd {repository} && {COMMIT}"
        assert user.sh(script, *as_claude(), "--rw", user.home / "more", cwd=shop).stdout == KIM

    script = f"git init -q /tmp/t && cd /tmp/t && git config user.email t@test.example && {COMMIT}"
    assert user.sh(script, *as_claude(), cwd=shop).stdout.startswith("Kim Doe <t@test.example>")
    script = COMMIT.replace("git commit", "git -c user.name=Bot commit")
    assert user.sh(script, *as_claude(), cwd=shop).stdout.startswith("Bot <kim@globex.example>")


FILES = {
    "empty": "",
    "comments": "# mine\n# more",
    "other keys": "# mine ü\nnesting: true  # why\nprojectEnv:\n  A: |\n    text\n\n# end\n",
    "no last newline": "nesting: true",
    "document": "\ufeff---\r\nnesting: true # ü\r\n...\r\n",
    "no entries": "accountSettings:  # soon\nnesting: true\n",
    "another entry": "accountSettings: # all\n    # Acme\n    acme:\n        folders: [~/app]\n",
    "no folders": "accountSettings:\n  globex:\n    # ü\n    git: {name: Kim}\n",
    "null": "accountSettings:\n  globex:\n    folders: ~ # none\n",
    "empty list": "accountSettings:\n  globex: {folders: []}\n",
    "block list": "accountSettings:\n  globex:\n    folders:\n    - ~/app # ü\n    nesting: true\n",
    "JSON": '{"nesting": true, "accountSettings": {"acme": {}}}',
}


def test_adding_folders_only_inserts_text_into_the_users_file(user, shop):
    odd = user.write('o "d" #d: ü/a', "").parent
    for name, before in FILES.items():
        config = user.configure(before)
        for _ in range(2):
            user.run("accounts", "add", "globex", "--folder", "../src/globex", "--folder", odd)
        after = config.read_bytes().decode()

        expected = yaml.safe_load(before) or {}
        entries = expected["accountSettings"] = expected.get("accountSettings") or {}
        entry = entries.setdefault("globex", {})
        entry["folders"] = [*(entry.get("folders") or []), "~/src/globex", f"~/{odd.name}"]
        assert (json.loads if name == "JSON" else yaml.safe_load)(after) == expected, after
        rest = iter(after)
        assert all(letter in rest for letter in before.replace("~ #", " #")), after
        assert which(user, odd) == "globex"


def test_adding_a_folder_keeps_a_link_and_a_mode_and_loses_none_at_once(user, shop):
    real = user.write("dotfiles/slop.yaml", "# mine\n", 0o640)
    config = user.configure("")
    config.unlink()
    config.symlink_to(real)
    folders = [user.write(f"many/{number}/a", "").parent for number in range(6)]
    for process in [
        user.start("accounts", "add", "globex", "--folder", f, umask=0o77) for f in folders
    ]:
        finish(process)
    assert config.is_symlink() and real.stat().st_mode & 0o777 == 0o640
    assert sorted(user.json("accounts", "show", "globex")[0]["folders"]) == list(map(str, folders))


def test_folder_that_cannot_be_added_changes_nothing(user, shop):
    def attempt(folder, complaint, text="# mine\n", mode=0o600):
        config = user.write(".config/slop/config.yaml", text, mode)
        flags = ["--type", "oauth", "--folder", shop, "--folder", folder]
        assert complaint in user.refusal("accounts", "add", "new", *flags, status=1)
        assert config.read_text() == text and len(user.json("accounts", "list")) == 2

    user.sh("ln -s ../src link")
    attempt(shop, "as it is written", "projectEnv:\n  TEXT: |\n    no newline")
    attempt("missing", "there is no such folder")
    attempt(shop / "plan", "there is no such folder")
    attempt(user.home, "holds your home directory")
    attempt("link", "a Jail could have made a link")
    attempt(user.write("{x}/a", "").parent, "Rename it")
    attempt(shop, "Put this there yourself", "accountSettings: {acme: &a {folders: []}, new: *a}")
    assert "new" in user.refusal("accounts", "add", "new", "--folder", shop, status=1)
    attempt(shop, "Where that file comes from, add: accountSettings", mode=0o444)
