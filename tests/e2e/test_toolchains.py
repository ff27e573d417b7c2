"""Finding the agent and the tools on PATH, wherever they were installed."""

import shutil

import pytest

from harness.network import ONE
from harness.ollama import BIN as CONDA
from harness.user import ABSENT

SYSTEM = "/usr/bin:/bin"
SCRIPT = 0o755


def with_path(*folders):
    return {"PATH": ":".join([*map(str, folders), SYSTEM])}


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


def test_native_installers_claude_runs_through_a_chain_of_links(user):
    real = user.home / ".local/share/claude/versions/1.0"
    real.parent.mkdir(parents=True)
    shutil.copy(shutil.which("claude"), real)
    link(user.home / "links/current", "../.local/share/claude/versions/1.0")
    link(user.home / ".local/bin/claude", user.home / "links/current")
    user.write(".local/share/keyrings/login", "made-up")

    for env in (with_path(user.home / ".local/bin"), with_path()):
        assert "(Claude Code)" in user.run("claude", "--version", env=env).stdout
        assert not user.can("test -e ~/.local/share/keyrings", "--as", "claude", env=env)
        assert not user.can(f"touch {real}", "--as", "claude", env=env)
    real.unlink()


def test_npm_script_runs_with_its_sibling_packages_and_a_version_managers_node(user):
    node = user.home / ".nvm/versions/node/v1"
    user.write(node / "bin/node", '#!/bin/sh\nexec /usr/bin/node "$@"\n', SCRIPT)
    modules = user.home / "npm/global/node_modules"
    user.write(modules / "sibling/index.js", "module.exports = 'from the sibling'")
    script = "#!/usr/bin/env -S node --no-warnings\nconsole.log(require('sibling'))"
    link(user.home / "bin/claude", user.write(modules / "agent/cli.js", script, SCRIPT))

    env = with_path(user.home / "bin", node / "bin")
    assert user.run("claude", env=env).stdout == "from the sibling\n"


def test_interpreter_outside_path_comes_with_its_libraries(user):
    prefix = user.home / "conda/env"
    user.write(prefix / "lib/greeting", "from the library\n")
    user.write(prefix / "credentials", "made-up")
    interpreter = user.write(
        prefix / "bin/run", f"#!/bin/sh\ncat {prefix}/lib/*; ls {prefix}", SCRIPT
    )
    user.write(".local/bin/claude", f"#!{interpreter}\n", SCRIPT)
    assert user.run("claude", env=with_path()).stdout == "from the library\nbin\nlib\n"


def test_missing_agent_exits_127_and_says_how_to_install_it(user):
    assert "npm install" in user.refusal("claude", status=127, env=with_path())
    user.run("run", "--as", "claude", "true", env=with_path())


def test_folder_on_path_is_read_only_and_its_parent_stays_hidden(user):
    tool = user.write(".cargo/bin/tool", "#!/bin/sh\necho ran", SCRIPT)
    user.write(".cargo/credentials.toml", "made-up")
    env = with_path(tool.parent)
    assert user.sh("tool", env=env).stdout == "ran\n"
    assert not user.can(f"touch {tool}", env=env)
    assert not user.can("test -e ~/.cargo/credentials.toml", env=env)
    assert not user.can(f"test -e {tool}")


@pytest.mark.parametrize("entry", ["", ".local/state", ".local/state/slop", ".."])
def test_path_cannot_bring_in_the_home_or_slops_state(user, entry):
    user.write(".ssh/id_ed25519", "made-up")
    probe = "test -e ~/.ssh || test -e ~/.local/state/slop"
    assert not user.can(probe, env=with_path(user.home / entry))


def test_path_entry_that_a_jail_wrote_chooses_no_mount(user):
    secrets = user.write("secrets/key", "made-up").parent
    user.sh(f"ln -s {secrets} bin")
    other = user.new_project("other")
    for project in (user.project, other):
        assert not user.can(f"test -e {secrets}", cwd=project, env=with_path(user.project / "bin"))
    assert user.can(f"test -e {secrets}", env=with_path(secrets))


def test_path_entry_that_a_jail_wrote_chooses_no_program_outside(user):
    mark = user.home / "escaped"
    for name in ("bwrap", "git", "cat"):
        user.write(user.project / "bin" / name, f"#!/bin/sh\n/bin/touch {mark}", SCRIPT)
    key = user.write("key", "made-up-key")
    user.run("accounts", "add", "ci", "--type", "apikey", "--key-command", f"cat {key}")

    other = user.new_project("other")
    for project in (user.project, other):
        env = with_path(user.project / "bin", ".", "bin")
        user.run("--account", "ci", "run", "--as", "claude", "true", cwd=project, env=env)
    assert not mark.exists()

    shutil.copytree(user.project / "bin", user.home / "own")
    user.refusal("run", "true", env=with_path(user.home / "own"))
    assert mark.exists()


def test_agent_planted_in_a_project_does_not_replace_the_installed_one(user):
    planted = user.write(user.project / "bin/claude", "#!/bin/sh\necho planted", SCRIPT)
    env = {"PATH": f"{planted.parent}:{user.env['PATH']}"}
    assert "(Claude Code)" in user.run("claude", "--version", env=env).stdout

    env = with_path(planted.parent)
    assert user.run("claude", env=env).stdout == "planted\n"
    line = user.refusal("claude", status=127, env=env, cwd=user.new_project("other"))
    assert "another project's Jail" in line


def test_links_on_path_bring_their_installations(user):
    user.write(".local/share/pipx/venvs/tool/lib/greeting", "from pipx\n")
    real = user.write(".local/share/pipx/venvs/tool/bin/tool", "#!/bin/sh\n", SCRIPT)
    real.write_text(f"#!/bin/sh\ncat {real.parent.parent}/lib/greeting")
    link(user.home / ".local/bin/tool", real)
    link(user.home / ".local/bin/notes", user.write("private", "made-up"))
    env = with_path(user.home / ".local/bin")
    assert user.sh("tool; ! cat ~/private", env=env).stdout == "from pipx\n"


@pytest.mark.parametrize(
    "shim, installed",
    [
        (".cargo/bin/tool", ".rustup/toolchains/stable/bin/tool"),
        (".pyenv/shims/tool", ".pyenv/versions/3/bin/tool"),
        (".local/share/mise/shims/tool", ".local/share/mise/installs/tool/1/tool"),
        (".nvm/versions/node/v1/bin/tool", ".nvm/versions/node/v1/etc/tool"),
        (".linuxbrew/bin/tool", ".linuxbrew/Cellar/tool/1/bin/tool"),
    ],
)
def test_version_managers_shim_finds_what_is_installed_read_only(user, shim, installed):
    real = user.write(installed, "#!/bin/sh\necho ran", SCRIPT)
    env = with_path(user.write(shim, f"#!/bin/sh\nexec {real}", SCRIPT).parent)
    assert user.sh(f"tool && ! touch {real}", env=env).stdout == "ran\n"


def test_condas_python_runs_with_its_packages(user):
    env = with_path(CONDA) | {"CONDA_PREFIX": str(CONDA.parent)}
    assert user.can("python -c 'import numpy, ssl' && ! touch $CONDA_PREFIX/lib/x", env=env)


def test_nix_shells_compiler_settings_carry_in_and_its_secrets_do_not(user):
    outside = {"NIX_CFLAGS_COMPILE": "-isystem x", "CC": "gcc", "NIX_CONFIG": "made-up"}
    show = 'echo "$NIX_CFLAGS_COMPILE|$CC|$NIX_CONFIG"'
    assert user.sh(show, env=outside).stdout == "|gcc|\n"
    assert user.sh(show, env=outside | {"IN_NIX_SHELL": "impure"}).stdout == "-isystem x|gcc|\n"


def test_caches_last_and_are_not_the_hosts(user):
    user.write(".npm/hosts", "")
    places = "~/.npm/a ~/.cargo/registry/a ~/go/pkg/a"
    assert user.can(f"touch {places} && ! test -e ~/.npm/hosts") and user.can(f"ls {places}")
    assert not (user.home / ".npm/a").exists()
    assert not user.can("ls ~/.npm/a", cwd=user.new_project("other"), cause=ABSENT)


@pytest.mark.user_only
def test_host_without_usr_whose_resolver_is_a_link_into_run(user, listen):
    """The machine's own programs, laid out as on NixOS."""
    listen(ONE)
    store = "/nix/store/made-up-system"
    wrap = f"""{shutil.which("bwrap")} --dir /nix/store --ro-bind /usr {store}
        --symlink {store}/lib /lib --symlink {store}/lib64 /lib64
        --symlink {store}/bin/sh /bin/sh --symlink {store} /run/current-system/sw
        --ro-bind /etc/resolv.conf /run/resolved/stub --symlink /run/resolved/stub /etc/resolv.conf
        --bind /tmp /tmp --bind /proc /proc --dev-bind /dev /dev""".split()
    user.run("accounts", "list")
    script = "! test -e /usr && git status -s && curl -s one.test"
    env = {"PATH": "/run/current-system/sw/bin"}
    assert user.sh(script, "-a", "one.test", wrap=wrap, env=env).stdout == ONE
