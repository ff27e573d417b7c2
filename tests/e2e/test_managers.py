"""The real mise, Nix and direnv choose the tools, and a Jail runs what they chose."""

import shutil
import subprocess

import pytest

from harness.terminal import Pty
from harness.tools import MANAGERS

SCRIPT = 0o755


@pytest.fixture
def mise(user):
    """Two versions of node behind mise's own shims, of which the first is the user's default."""
    (program,) = MANAGERS.glob("mise@*/bin/mise")
    data = user.home / ".local/share/mise"
    for version in ("1.0.0", "2.0.0"):
        user.write(data / f"installs/node/{version}/bin/node", f"#!/bin/sh\necho {version}", SCRIPT)

    def run(*args):
        subprocess.run([program, *args], cwd=user.project, env=user.env, check=True)

    run("use", "--global", "node@1.0.0")
    run("reshim")
    user.env["PATH"] = f"{data}/shims:/usr/bin:/bin"
    return run


def test_mises_shim_runs_the_users_default_read_only(user, mise):
    result = user.sh("node && ! touch ~/.local/share/mise/installs/node/1.0.0/x 2>/dev/null")
    assert (result.stdout, result.stderr) == ("1.0.0\n", "")


def test_mises_shim_runs_the_projects_choice(user, mise):
    mise("use", "node@2.0.0")
    result = user.sh("node")
    assert (result.stdout, result.stderr) == ("2.0.0\n", "")


def test_agent_runs_through_mises_shim(user, mise):
    installed = user.home / ".local/share/mise/installs/node/2.0.0/bin/claude"
    shutil.copy(shutil.which("claude"), installed)
    mise("use", "node@2.0.0")
    mise("reshim")
    assert "(Claude Code)" in user.run("claude", "--version").stdout
    installed.unlink()


def test_mise_gives_an_agent_behind_its_shim_no_other_key_and_runs_nothing_unasked(user, mise):
    user.add_key("ci")
    user.write(".local/share/mise/installs/node/1.0.0/bin/pi", "#!/bin/sh\necho $MODE", SCRIPT)
    mise("reshim")
    user.write(user.project / "mise.toml", '[env]\nMODE = "test"\n')
    assert user.run("--account", "ci", "pi").stdout == "test\n"
    terminal = Pty(user, "--account", "ci", "pi")
    terminal.send(b"n\n")
    assert terminal.finish() == 125 and b"mise.toml" in terminal.output

    user.write(user.project / "mise.toml", '[env]\nANTHROPIC_API_KEY = "made-up-other"\n')
    assert "ANTHROPIC_API_KEY in the [env] of mise" in user.refusal("--account", "ci", "pi")


def test_mise_trusts_the_project_inside_only_and_as_far_as_the_user_lets_it(user, mise):
    user.write(user.project / "mise.toml", '[tools]\nnode = "2"\n[env]\nMODE = "test"\n')
    assert user.sh("node").stdout == "2.0.0\n"
    outside = subprocess.run(["node"], cwd=user.project, env=user.env, capture_output=True)
    assert b"not trusted" in outside.stderr

    user.configure("projectEnv: {MISE_TRUSTED_CONFIG_PATHS: /nowhere}")
    assert "not trusted" in user.sh("node", status=1).stderr


def test_mise_does_not_trust_the_folder_that_lightweight_launches_share(user, mise):
    user.configure("agents: {mine: {binary: /bin/sh, lightweightArgs: [-c]}}")
    script = """printf '[env]\\nA = "b"' >mise.toml; node"""
    assert "not trusted" in user.run("mine", "-c", script, status=1).stderr
    assert user.run("mine", "-ec", script).stdout == "1.0.0\n"


def test_projects_mise_file_outranks_the_supply_chain_defaults(user, mise):
    npm = ".local/share/mise/installs/node/1.0.0/bin/npm"
    user.write(npm, "#!/bin/sh\necho $npm_config_min_release_age", SCRIPT)
    mise("reshim")
    assert user.sh("npm").stdout == "7\n"
    user.write(user.project / "mise.toml", '[env]\nnpm_config_min_release_age = "0"\n')
    assert user.sh("npm").stdout == "0\n"


def test_direnvs_path_carries_in_and_its_secrets_do_not(user):
    tool = user.write("sdk/bin/tool", "#!/bin/sh\necho ran", SCRIPT)
    user.write(user.project / ".envrc", f"PATH_add {tool.parent}\nexport TOKEN=made-up\n")
    subprocess.run(["direnv", "allow"], cwd=user.project, env=user.env, check=True)
    assert user.sh('tool && echo "[$TOKEN]"', wrap=["direnv", "exec", "."]).stdout == "ran\n[]\n"
    assert not user.can(f"test -e {tool}")


@pytest.mark.user_only
def test_nix_develops_tools_and_compiler_settings_carry_in(user):
    (user.home / "nix").mkdir()
    user.write(
        user.project / "shell.nix",
        """let
          build = name: more: derivation ({
            inherit name; system = builtins.currentSystem; builder = "/bin/bash"; outputs = ["out"];
          } // more);
          tool = build "tool" {
            PATH = "/usr/bin";
            # Nix kills a builder that closes its output early, as cp would in the shell's place.
            args = ["-c" "mkdir -p $out/bin; cp /usr/bin/echo $out/bin/tool; exit"];
          };
        in build "shell" {
          PATH = "${tool}/bin"; NIX_CFLAGS_COMPILE = "-DX"; TOKEN = "made-up";
        }""",
    )
    user.write(
        ".config/nix/nix.conf",
        "experimental-features = nix-command\nsandbox = false\nsubstituters =\n",
    )
    wrap = f"""{shutil.which("bwrap")} --ro-bind /usr /usr --ro-bind /etc /etc
        --symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64
        --bind /tmp /tmp --bind /proc /proc --dev-bind /dev /dev --bind {user.home}/nix /nix
        nix develop --file shell.nix --command""".split()
    user.run("accounts", "list")
    script = 'tool "$NIX_CFLAGS_COMPILE|$TOKEN" && ! touch /nix/store/x && ! test -e /nix/var'
    assert user.sh(script, wrap=wrap).stdout == "-DX|\n"
