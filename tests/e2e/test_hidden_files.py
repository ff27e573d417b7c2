"""What slop means to hide stays hidden, whichever grant it lies under."""

import pytest

from harness.user import as_claude, made_up_key

PLAIN = "made-up-and-unlike-any-key"


def add_account(user, key_file):
    user.run("accounts", "add", "ci", "--type", "apikey", "--key-file", key_file)


@pytest.fixture
def tools(user):
    """tools/bin is on PATH, which brings tools/share along."""
    user.write("tools/bin/tool", "#!/bin/sh\n", 0o755)
    user.write("tools/share/manual", "text")
    user.env["PATH"] += f":{user.home}/tools/bin"
    return user.home / "tools"


def test_key_file_beside_a_folder_on_path_is_masked(user, tools):
    key_file = user.write(tools / "share/ci", made_up_key("ci"), 0o600)
    add_account(user, key_file)
    assert user.can(f"cat {tools}/share/manual") and not user.can(f"grep . {key_file}")
    shown = user.sh(f"cat {key_file}; echo -n $ANTHROPIC_API_KEY", *as_claude("ci")).stdout
    assert shown == made_up_key("ci")


@pytest.mark.parametrize("place", ["app/notes", "mounted/notes", "tools/share/notes"])
def test_key_file_that_is_named_by_a_link_is_masked_where_it_lies(user, tools, place):
    user.write("mounted/other", "")
    (user.home / "key").symlink_to(user.write(place, PLAIN, 0o600))
    add_account(user, user.home / "key")
    assert not user.can(f"grep . {user.home / place}", "--ro", user.home / "mounted")


def test_key_file_in_the_installation_of_a_linked_program_is_masked(user):
    program = user.write("opt/kit/bin/kit", "#!/bin/sh\n", 0o755)
    (user.home / "links").mkdir()
    (user.home / "links/kit").symlink_to(program)
    user.env["PATH"] += f":{user.home}/links"
    add_account(user, key_file := user.write("opt/kit/lib/ci", PLAIN, 0o600))
    assert user.can(f"kit && test -e {key_file}") and not user.can(f"grep . {key_file}")


def test_folder_on_path_in_a_denied_one_is_left_out(user, tools):
    assert user.can(f"cat {tools}/share/manual")
    user.configure(f"filesystem: {{denied: [{tools}]}}")
    assert not user.can(f"cat {tools}/share/manual || cat {tools}/bin/tool")


@pytest.mark.parametrize(
    "variable, named, file",
    [
        ("KUBECONFIG", "kube", "kube"),
        ("GNUPGHOME", "gpg", "gpg/keys"),
        ("CARGO_HOME", "", "credentials.toml"),
    ],
)
def test_credential_store_that_a_variable_has_moved_is_masked(user, tools, variable, named, file):
    path = user.write(tools / "share" / file, PLAIN)
    assert user.can(f"grep . {path}")
    assert not user.can(f"grep . {path}", env={variable: str(tools / "share" / named)})


def test_defined_agents_own_login_is_masked_in_a_mount(user):
    login = user.write(".helper/session", PLAIN)
    assert user.can(f"grep . {login}", "--ro", login.parent)
    user.configure("agents: {helper: {binary: sh, credentialFile: ~/.helper/session}}")
    assert not user.can(f"grep . {login}", "--ro", login.parent)


def test_package_managers_settings_are_masked_in_a_mount_unless_it_names_them(user):
    settings = user.write(".config/pip/pip.conf", PLAIN)
    assert not user.can(f"grep . {settings}", "--ro", user.home / ".config")
    assert user.can(f"grep . {settings}", "--ro", settings.parent)


def test_read_only_path_that_the_jail_could_create_refuses_the_launch(user):
    user.trust("filesystem: {readOnly: [vendor, /nowhere]}")
    assert "vendor must be read-only" in user.refusal("run", "mkdir", "vendor")
    assert not user.can("echo > vendor", "--profile", "minimal")
    (user.project / "vendor").mkdir()
    assert not user.can("touch vendor/a")
