"""The supply-chain defaults, with the real package managers and a local registry."""

import json

import pytest

from harness import network
from harness.network import ONE
from harness.packages import FRESH, SETTLED, Packages
from harness.tools import MANAGERS

REGISTRY = "http://one.test"
OFF = "supplyChain: false"
TOKEN = "//one.test/:_authToken=made-up\n"

NPM = "npm install --no-audit"
UV = "uv pip install --target site -i {}/simple tiny"
PIP = "python3 -m pip install --target site -i {}/simple --trusted-host one.test tiny"


@pytest.fixture
def project(user, names):
    """It depends on tiny, and lets its install script run wherever a manager wants that said."""
    user.run("hosts", "add", "one.test")
    allowed = {"trustedDependencies": ["tiny"], "allowScripts": {"tiny": True}}
    user.write("app/package.json", json.dumps({"dependencies": {"tiny": "^1.0.0"}, **allowed}))
    user.write("app/.npmrc", f"registry={REGISTRY}/\n")
    user.write("app/.yarnrc", f'registry "{REGISTRY}"\n')
    user.write("app/pnpm-workspace.yaml", "dangerouslyAllowAllBuilds: true\n")
    yarn = {"npmRegistryServer": REGISTRY, "unsafeHttpWhitelist": ["one.test"]}
    yarn |= {"nodeLinker": "node-modules", "enableScripts": True, "enableTelemetry": False}
    user.write("app/.yarnrc.yml", json.dumps(yarn))
    server = network.serve(Packages(ONE))
    yield user.project
    network.stop(server)


def use(user, manager):
    """None is the npm that comes with node."""
    if manager is not None:
        (folder,) = MANAGERS.glob(f"{manager}*")
        user.env["PATH"] = f"{folder}/bin:{user.env['PATH']}"


def installed(project):
    """The version, and whether its script ran."""
    folder = project / "node_modules/tiny"
    version = json.loads((folder / "package.json").read_text())["version"]
    return version, (folder / "script-ran").exists()


@pytest.mark.user_only
@pytest.mark.parametrize("is_on", [True, False])
@pytest.mark.parametrize(
    ("manager", "command", "guarded"),
    [
        (None, NPM, SETTLED),
        ("npm@12", NPM, SETTLED),
        ("pnpm@10", "pnpm install", SETTLED),
        ("pnpm@12", "pnpm install", SETTLED),
        ("yarn@1", "yarn install", FRESH),  # it has no setting for age
        ("cli-dist@4", "yarn install", SETTLED),
        ("bun@1", "bun install", SETTLED),
    ],
)
def test_no_script_runs_and_a_fresh_version_is_passed_over(
    user, project, manager, command, guarded, is_on
):
    use(user, manager)
    user.configure("" if is_on else OFF)
    assert "Unknown" not in user.sh(command).stderr
    assert installed(project) == ((guarded, False) if is_on else (FRESH, True))


@pytest.mark.parametrize(("settings", "version"), [("", SETTLED), (OFF, FRESH)])
@pytest.mark.parametrize("command", [UV, PIP])
def test_python_passes_a_fresh_version_over(user, project, command, settings, version):
    use(user, "uv")
    user.configure(settings)
    user.sh(command.format(REGISTRY))
    assert version in (project / "site/tiny.py").read_text()


@pytest.mark.user_only
@pytest.mark.parametrize(
    ("command", "way_out"), [(UV, "UV_EXCLUDE_NEWER=false"), (PIP, "PIP_CONFIG_FILE=/dev/null")]
)
def test_python_refuses_an_index_without_times_until_told(user, project, command, way_out):
    use(user, "uv")
    assert not user.can(command.format(f"{REGISTRY}/undated"))
    assert user.can(command.format(f"{REGISTRY}/undated"), "-e", way_out)


@pytest.mark.user_only
@pytest.mark.parametrize("manager", [None, "npm@12"])
def test_projects_npmrc_cannot_turn_them_off(user, project, manager):
    use(user, manager)
    hostile = "ignore-scripts=false\nmin-release-age=0\nmin-release-age-exclude[]=*\n"
    user.write("app/.npmrc", f"registry={REGISTRY}/\n{hostile}")
    user.sh(NPM)
    assert installed(project) == (SETTLED, False)


@pytest.mark.user_only
def test_one_package_can_be_exempted_and_given_its_script(user, project):
    use(user, "npm@12")
    rebuild = "npm rebuild tiny --ignore-scripts=false"
    user.sh(f"{NPM} && {rebuild}", "-e", "npm_config_min_release_age_exclude=tiny")
    assert installed(project) == (FRESH, True)


def test_user_can_turn_each_off_by_its_variable(user, project):
    user.configure('projectEnv: {npm_config_ignore_scripts: "false"}')
    user.sh(NPM)
    assert installed(project) == (SETTLED, True)
    user.sh(f"rm -r node_modules package-lock.json && {NPM}", "-e", "npm_config_min_release_age=0")
    assert installed(project) == (FRESH, True)


@pytest.mark.user_only
@pytest.mark.parametrize("manager", ["bun", "pnpm@10"])
def test_files_follow_an_agents_own_config_folder(user, project, manager):
    use(user, manager)
    user.sh(f"{manager.partition('@')[0]} install", "--as", "opencode")
    assert installed(project) == (SETTLED, False)


def test_files_do_not_cut_off_a_toolchain_behind_a_linked_config_folder(user):
    user.write("dotfiles/tools/bin/tool", "#!/bin/sh\n", 0o755)
    (user.home / ".config").symlink_to("dotfiles")
    assert user.can("tool", env={"PATH": f"{user.home}/.config/tools/bin:{user.env['PATH']}"})


@pytest.mark.user_only
def test_nested_jail_has_them_too(user, project):
    user.configure("nesting: true")
    user.sh(f"slop run -- {NPM}")
    assert installed(project) == (SETTLED, False)


def test_users_own_configuration_is_not_there_unless_mounted(user):
    npmrc = user.write(".npmrc", "fund=false\n")
    user.write(".config/uv/uv.toml", "offline = true\n")
    assert user.can("! grep fund ~/.npmrc && ! test -e ~/.config/uv")
    assert user.sh("cat ~/.npmrc", "--ro", npmrc).stdout == "fund=false\n"


@pytest.mark.parametrize("settings", ["", OFF])
@pytest.mark.parametrize(
    ("on_path", "prefix"),
    [
        (".nvm/versions/node/v24.1.0/bin", ".nvm/versions/node/v24.1.0"),
        ("[odd]/asdf/shims", "[odd]/asdf/installs/nodejs/24.1.0"),
        (".nodenv/shims", ".nodenv/versions/24.1.0"),
        (".volta/bin", ".volta/tools/image/node/24.1.0"),
    ],
)
def test_npmrc_of_an_installation_is_masked(user, on_path, prefix, settings):
    user.configure(settings)
    (user.home / on_path).mkdir(parents=True)
    npmrc = user.write(f"{prefix}/etc/npmrc", TOKEN)
    beside = user.write(f"{prefix}/etc/other", "")
    env = {"PATH": f"{user.home / on_path}:{user.env['PATH']}"}
    assert user.can(f"cat '{beside}' && ! grep made-up '{npmrc}'", env=env)


def test_npmrc_of_the_system_is_masked_and_npm_does_not_mind(user):
    user.run("accounts", "list")
    user.write("etc/npmrc", TOKEN)
    user.write("etc/other", "")
    script = f'mount --bind {user.home}/etc /usr/local/etc && exec "$@"'
    wrap = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    assert user.can("cd /usr/local/etc && cat other && ! grep made-up npmrc", wrap=wrap)
    result = user.sh("npm config get fund --globalconfig /usr/local/etc/npmrc", wrap=wrap)
    assert (result.stdout, result.stderr) == ("true\n", "")
