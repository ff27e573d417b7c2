"""The supply-chain defaults, with the real package managers and a local registry."""

import json
import re

import pytest

from harness import network
from harness.network import ONE
from harness.packages import FRESH, SETTLED, Packages, use_pip
from harness.parity import use
from harness.tools import MANAGERS

REGISTRY = "http://one.test"
OFF = "supplyChain: false"

NPM = "npm install --no-audit"
UV = "uv pip install --target site -i {}/simple tiny"
PIP = "pip install --target site -i {}/simple --trusted-host one.test tiny"
AGE = "releases younger than 7 days"


def write_manifest(user, dependencies, **more):
    """Install scripts may run wherever a manager wants that said."""
    allowed = {
        "trustedDependencies": [*dependencies],
        "allowScripts": dict.fromkeys(dependencies, True),
    }
    manifest = {"name": "app", "private": True, "dependencies": dependencies, **allowed, **more}
    user.write("app/package.json", json.dumps(manifest))


@pytest.fixture
def project(user, names):
    user.run("hosts", "add", "one.test")
    user.write(".npmrc", "audit=false\nupdate-notifier=false\n")
    write_manifest(user, {"tiny": "^1.0.0"})
    user.write("app/.npmrc", f"registry={REGISTRY}/\n")
    user.write("app/.yarnrc", f'registry "{REGISTRY}"\n')
    user.write("app/pnpm-workspace.yaml", "dangerouslyAllowAllBuilds: true\npackages: [part]\n")
    yarn = {"npmRegistryServer": REGISTRY, "unsafeHttpWhitelist": ["one.test"]}
    yarn |= {"nodeLinker": "node-modules", "enableScripts": True, "enableTelemetry": False}
    user.write("app/.yarnrc.yml", json.dumps(yarn))
    server = network.serve(Packages(ONE))
    yield user.project
    network.stop(server)


def installed(project):
    """The version, and whether its script ran."""
    folder = project / "node_modules/tiny"
    version = json.loads((folder / "package.json").read_text())["version"]
    return version, (folder / "script-ran").exists()


def advice(result, start="To run them: "):
    """What the agent is told to do; the user is told the same at the end."""
    (command,) = set(re.findall(f"{start}(.*)", result.stderr))
    assert re.search(rf"^\[slop\] .*{start}", result.stderr, re.M), result.stderr
    return command


@pytest.mark.slow
@pytest.mark.user_only
@pytest.mark.parametrize(
    ("manager", "command", "version"),
    [
        ([], NPM, SETTLED),
        (["npm@12"], NPM, SETTLED),
        (["pnpm@10"], "pnpm install", SETTLED),
        (["pnpm@12"], "pnpm install", SETTLED),
        (["yarn@1"], "yarn", FRESH),  # it has no setting for age
        (["cli-dist@4"], "yarn", SETTLED),
        (["bun"], "bun install", SETTLED),
    ],
)
def test_own_scripts_run_and_what_is_skipped_or_passed_over_is_said(
    user, project, manager, command, version
):
    use(user, *manager)
    scripts = {"postinstall": "touch script-ran"}
    write_manifest(user, {"tiny": "^1.0.0"}, scripts=scripts, workspaces=["part"])
    user.write(
        "app/part/package.json",
        json.dumps({"name": "part", "version": "1.0.0", "scripts": scripts}),
    )
    with (project / ".npmrc").open("a") as npmrc:
        npmrc.write("ignore-scripts=false\nmin-release-age=0\nmin-release-age-exclude[]=*\n")
        npmrc.write("script-shell=/bin/bash\n" + "shell-emulator=true\n" * ("pnpm" in command))

    result = user.sh(command)
    assert "Unknown env" not in result.stderr
    assert installed(project) == (version, False)
    assert (project / "script-ran").exists() and (project / "part/script-ran").exists()
    assert (AGE in result.stderr) == (version == SETTLED)
    assert re.search("in this Jail, .*tiny.*skipped", result.stderr), result.stderr

    assert "slop" not in user.sh(advice(result)).stderr
    assert installed(project) == (version, True)


@pytest.mark.slow
@pytest.mark.user_only
@pytest.mark.parametrize(
    ("manager", "command"),
    [([], NPM), (["pnpm@10"], "pnpm install"), (["pnpm@12"], "pnpm install"), (["yarn@1"], "yarn")],
)
def test_dependency_from_git_and_implicit_build_are_skipped_too(user, project, manager, command):
    use(user, *manager)
    source = user.new_project("app/source")
    scripts = {"prepare": "touch script-ran"}
    user.write(
        source / "package.json",
        json.dumps({"name": "tiny", "version": SETTLED, "scripts": scripts}),
    )
    user.git("add", ".", cwd=source)
    user.git("commit", "-qm", "first", cwd=source)
    write_manifest(user, {"tiny": f"git+file://{source}", "native": SETTLED})

    # npm 11.13 cannot pass its age on to the npm that it starts.
    start = "unset npm_config_min_release_age; echo audit=false >~/.npmrc"
    result = user.sh(f"{start}; {command}")
    assert installed(project) == (SETTLED, False)
    assert "scripts of native" in result.stderr
    write_manifest(user, {"tiny": f"git+file://{source}"})
    lift = advice(result, "from git.*To run them: ")
    user.sh(f"{start}; {command} && {lift}")
    assert installed(project) == (SETTLED, True)


@pytest.mark.slow
@pytest.mark.user_only
def test_npx_and_global_installs_skip_scripts_and_say_so(user, project):
    env = {"npm_config_registry": REGISTRY}
    result = user.sh("npx -y tiny", env=env)
    assert "tiny.sh" in result.stdout and "script-ran" not in result.stdout
    assert AGE in result.stderr
    again = advice(result).replace(", then", " &&")
    assert "script-ran" in user.sh(f"{again} -y tiny", env=env).stdout

    use(user, "pnpm@12")
    env["pnpm_config_registry"] = REGISTRY
    result = user.sh("pnpm dlx --allow-build=tiny tiny", env=env)
    assert "tiny.sh" in result.stdout and "script-ran" not in result.stdout
    again = advice(result).replace(", then", " &&")
    assert "script-ran" in user.sh(f"{again} --allow-build=tiny tiny", env=env).stdout

    result = user.sh(
        "npm install -g --prefix $TMPDIR/global tiny && $TMPDIR/global/bin/tiny", env=env
    )
    assert "script-ran" not in result.stdout
    assert "script-ran" in user.sh(f"{advice(result)} && $TMPDIR/global/bin/tiny").stdout


@pytest.mark.slow
@pytest.mark.user_only
def test_they_hold_without_the_wrapper(user, project):
    """As after `nvm use`."""
    unwrapped = "PATH=${PATH#/.slop/bin:}"
    result = user.sh(f"{unwrapped} {NPM}")
    assert installed(project) == (SETTLED, False)
    user.sh(f"{unwrapped} {advice(result)}")
    assert installed(project) == (SETTLED, True)

    use(user, "yarn@1")
    script = f"rm -r node_modules; npx --registry {REGISTRY} -y tiny; yarn -s; ls node_modules/tiny"
    listed = user.sh(f"{unwrapped}; {script}").stdout.split()
    assert listed == ["package.json", "tiny.sh"] * 2


@pytest.mark.user_only
@pytest.mark.parametrize(
    ("manager", "command"),
    [
        ("bun", "npx bun install"),
        ("pnpm@10", "npx pnpm install"),
        ("pnpm@10", "corepack pnpm@10 install"),
        ("pnpm@10", "npx pnpm install --lockfile-only && npx pnpm fetch"),
    ],
)
def test_they_hold_for_a_manager_that_is_not_on_path(user, project, manager, command):
    name = manager.partition("@")[0]
    (program,) = MANAGERS.glob(f"{manager}*/bin/{name}")
    start = f'#!/bin/sh\nexec {program} "$@"\n'
    write_manifest(user, {"tiny": "^1.0.0"})
    user.write("node_modules/.bin/" + name, start, 0o755)
    user.write("app/part/package.json", '{"name": "part"}')
    user.write("app/.npmrc", f"registry={REGISTRY}/\nshell-emulator=true\n")
    corepack = user.write("tools/bin/corepack", start.replace("exec", "shift; exec"), 0o755)
    env = {"PATH": f"{corepack.parent}:{user.env['PATH']}"}

    shown = ("--ro", program.parent.parent, "--ro", user.home / "node_modules")
    told = user.sh(command, *shown, env=env).stderr
    assert "tiny were skipped" in told and "beside the project" not in told
    assert not [*project.rglob("script-ran")]


@pytest.mark.user_only
def test_they_hold_wherever_yarn_puts_the_modules(user, project):
    use(user, "yarn@1")
    result = user.sh("yarn --modules-folder vendor && mkdir own && ln -s own node_modules && yarn")
    assert "Ignored scripts" in result.stderr and not [*project.rglob("script-ran")]
    user.sh(advice(result))
    assert installed(project) == (FRESH, True)


@pytest.mark.slow
@pytest.mark.user_only
def test_later_yarn_does_not_prepare_a_dependency_from_git(user, project):
    use(user, "cli-dist@4")
    source, url = user.new_project("app/source"), "https://one.test/a/tiny.git"
    manifest = {"name": "tiny", "version": SETTLED, "scripts": {"prepare": "touch script-ran"}}
    user.write(source / "package.json", json.dumps(manifest))
    user.write(source / "package-lock.json", "{}")
    user.git("add", ".", cwd=source)
    user.git("commit", "-qm", "first", cwd=source)
    user.git("config", "--global", f"url.{source}.insteadOf", url)
    write_manifest(user, {"tiny": url})

    start = "export YARN_APPROVED_GIT_REPOSITORIES='**'"
    result = user.sh(f"{start}; yarn")
    assert installed(project) == (SETTLED, False)
    user.sh(f"{start}; yarn && {advice(result, 'from git.*To run them: ')}")
    assert installed(project) == (SETTLED, True)


@pytest.mark.slow
@pytest.mark.user_only
def test_each_can_be_lifted(user, project):
    def install(*flags, more=""):
        result = user.sh(f"rm -rf node_modules package-lock.json && {NPM} {more}", *flags)
        return *installed(project), "[slop]" in result.stderr

    use(user, "npm@12")
    assert install(more="--ignore-scripts=false --min-release-age=0") == (FRESH, True, False)
    exempt = ("-e", "npm_config_min_release_age_exclude=tiny")
    assert install(*exempt, "-e", "npm_config_script_shell=bash") == (FRESH, False, True)
    assert install("-e", "npm_config_ignore_scripts=false") == (SETTLED, True, True)
    user.configure(OFF)
    assert install() == (FRESH, True, False)


@pytest.mark.user_only
@pytest.mark.parametrize("npmrc", [".npmrc", "app/.npmrc"])
def test_own_wish_to_ignore_all_scripts_holds(user, project, npmrc):
    write_manifest(user, {"tiny": "^1.0.0"}, scripts={"postinstall": "exit 1"})
    user.write(npmrc, f"registry={REGISTRY}\nignore-scripts=true\n")
    user.sh(NPM)
    assert installed(project) == (SETTLED, False)


@pytest.mark.slow
@pytest.mark.user_only
def test_python_passes_a_fresh_version_over_and_says_so_once(user, project):
    use_pip(user)
    uvx = f"uvx -q -i {REGISTRY}/simple tiny"
    run = f"uv run -q -i {REGISTRY}/simple --with tiny tiny"
    for command in (UV.format(REGISTRY), PIP.format(REGISTRY)):
        result = user.sh(f"{command} && cat site/tiny.py && rm -r site")
        assert SETTLED in result.stdout
        lift = advice(result, "To allow them: ")
        result = user.sh(f"{lift} {command} && cat site/tiny.py && rm -r site")
        assert FRESH in result.stdout and AGE not in result.stderr

    result = user.sh(f"{uvx} && {run} && UV_EXCLUDE_NEWER=false {uvx}")
    assert result.stdout.split() == [SETTLED, SETTLED, FRESH] and result.stderr.count(AGE) == 1
    assert AGE in user.sh(UV.format(f"{REGISTRY}/undated"), status=1).stderr


@pytest.mark.slow
@pytest.mark.user_only
def test_uv_locks_with_the_age_and_leaves_no_trace_of_it(user, project):
    def locked(script, status=0):
        """The index stands for PyPI, since slop does not know of it."""
        result = user.sh(f"export UV_DEFAULT_INDEX={REGISTRY}/simple; {script}", status=status)
        lock = (project / "uv.lock").read_text()
        assert "exclude-newer" not in lock
        return re.findall(r'name = "tiny"\nversion = "(.*)"', lock), AGE in result.stderr

    use(user, "uv")
    manifest = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3"\n'
    user.write("app/pyproject.toml", manifest)
    assert locked("uv lock") == ([], False)
    assert locked(f"uv add -q tiny=={FRESH}", status=1) == ([], True)
    assert (project / "pyproject.toml").read_text() == manifest
    assert locked("uv add tiny && uv sync --locked") == ([SETTLED], True)
    user.write("app/pyproject.toml", f'{manifest}dependencies = ["tiny"]\n')
    assert locked("rm uv.lock && uv run tiny") == ([SETTLED], True)
    assert locked("uv lock -P tiny && uv add --optional more tiny") == ([FRESH], False)


@pytest.mark.user_only
def test_uv_runs_a_script_with_the_age_and_without_the_project(user, project):
    use(user, "uv")
    user.write("app/pyproject.toml", '[project]\nname = "app"\nversion = "1"\n')
    user.write(
        "app/a.py", '# /// script\n# dependencies = ["tiny"]\n# ///\nimport tiny\ntiny.main()'
    )
    script = "uv run a.py && uv run --no-project --with tiny tiny"
    result = user.sh(f"export UV_DEFAULT_INDEX={REGISTRY}/simple; {script}")
    assert result.stdout.split() == [SETTLED] * 2 and not (project / "uv.lock").exists()


@pytest.mark.user_only
@pytest.mark.parametrize("manager", ["bun", "pnpm@10"])
def test_files_follow_an_agents_own_config_folder(user, project, manager):
    use(user, manager)
    user.write("app/part/package.json", '{"name": "part"}')
    result = user.sh(f"{manager.partition('@')[0]} install", "--as", "opencode")
    assert installed(project) == (SETTLED, False)
    assert re.search(f"in this Jail, .*{AGE}", result.stderr)


@pytest.mark.user_only
def test_nested_jail_has_them_too(user, project):
    user.configure("nesting: true")
    (project / ".npmrc").rename(user.home / ".npmrc")
    user.sh(f"slop run -- {NPM}")
    assert installed(project) == (SETTLED, False)


@pytest.mark.user_only
def test_limits_on_tools_hold_for_scripts_and_wrappers(user, project):
    write_manifest(user, {"tiny": "^1.0.0"}, scripts={"postinstall": "echo >own; ! touch more"})
    user.configure("tools: {only: [sh, npm]}")
    user.sh(NPM)
    assert installed(project) == (SETTLED, False) and (project / "own").exists()
    user.configure("tools: {blocked: [npm]}")
    assert "BLOCKED" in user.sh("npm --version", status=126).stderr
    assert user.can("! command -v pnpm")


def test_wrapper_passes_on_signals_and_statuses(user):
    script = (
        '#!/bin/sh\n[ "$2" ] && exit 7\ntrap "exit 9" TERM\necho $PPID\nwhile sleep 0.1; do :; done'
    )
    env = {"PATH": f"{user.write('tools/bin/pnpm', script, 0o755).parent}:{user.env['PATH']}"}
    lifted = "export npm_config_ignore_scripts=false"
    user.sh(f"{lifted}; pnpm install now", env=env, status=7)
    ended = "{ pnpm install; echo $? >&2; } | { read wrapper; kill $wrapper; }"
    assert user.sh(f"{lifted}; {ended}", env=env).stderr.endswith("9\n")


def test_notes_of_a_jail_choose_no_command_and_no_file(user):
    secret = user.write("secret", "script npm made-up \n")
    result = user.sh('echo "script npm x;reboot $PWD/a;b" >$SLOP_PACKAGES_NOTES')
    assert f"cd '{user.project}/a;b' && npm rebuild NAME " in result.stderr
    assert user.sh(f"ln -s {secret} $SLOP_PACKAGES_NOTES").stderr == ""
