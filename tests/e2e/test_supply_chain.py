"""The supply-chain defaults, with the real package managers and a local registry."""

import json
import re

import pytest

from harness.packages import AGE, FRESH, PYPROJECT, REGISTRY, SETTLED, UNDATED, use_pip
from harness.parity import prepare, use
from harness.tools import MANAGERS

OFF = "supplyChain: false"

NPM = "npm install --no-audit"
UV = "uv pip install --target site -i {}/simple tiny"
PIP = "pip install --target site -i {}/simple --trusted-host one.test tiny"


def write_manifest(user, dependencies, **more):
    """Install scripts may run wherever a manager wants that said."""
    allowed = {
        "trustedDependencies": [*dependencies],
        "allowScripts": dict.fromkeys(dependencies, True),
    }
    manifest = {"name": "app", "private": True, "dependencies": dependencies, **allowed, **more}
    user.write("app/package.json", json.dumps(manifest))


@pytest.fixture
def project(user, packages):
    user.write(".npmrc", "audit=false\nupdate-notifier=false\n")
    write_manifest(user, {"tiny": "^1.0.0"})
    user.write("app/.npmrc", f"registry={REGISTRY}/\n")
    user.write("app/.yarnrc", f'registry "{REGISTRY}"\n')
    user.write("app/pnpm-workspace.yaml", "dangerouslyAllowAllBuilds: true\npackages: [part]\n")
    yarn = {"npmRegistryServer": REGISTRY, "unsafeHttpWhitelist": ["one.test"]}
    yarn |= {"nodeLinker": "node-modules", "enableScripts": True, "enableTelemetry": False}
    user.write("app/.yarnrc.yml", json.dumps(yarn))
    return user.project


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
@pytest.mark.parametrize(
    ("tool", "install", "update", "quiet"),
    [
        ("npm@12", "npm install", "npm update", "npm ci; npx tiny; npm run --if-present update"),
        ("pnpm@12", "pnpm install", "pnpm update", "pnpm list"),
        ("cli-dist@4", "yarn", "yarn up -R tiny", "yarn --immutable"),
        ("uv", "uv sync", "uv lock -U", "uv sync; uv run tiny add"),
        ("uv", PIP.format(REGISTRY), PIP.format(REGISTRY) + " -U", "pip list"),
    ],
    ids=["npm", "pnpm", "yarn", "uv", "pip"],
)
def test_age_is_mentioned_past_the_wrapper_and_when_it_holds_an_update_back(
    user, project, tool, install, update, quiet
):
    use_pip(user)
    use(user, tool)
    index = f'[[tool.uv.index]]\nurl = "{REGISTRY}/simple"\ndefault = true\n'
    user.write("app/pyproject.toml", f'{PYPROJECT}dependencies = ["tiny"]\n{index}')
    unwrapped = "PATH=${PATH#/.slop/bin:}"

    told = user.sh(f"{unwrapped}; {install} >&2; {update} >&2").stderr
    assert len(re.findall(f"in this Jail, .*{AGE}", told)) == 1 and told.count(AGE) == 2
    assert user.sh(update).stderr.count(AGE) == 1
    result = user.sh(f"{unwrapped}; set -e; {quiet}; echo {install} >log")
    assert AGE not in result.stderr

    result = user.sh(f"{unwrapped}; {update} >&2")
    lift = advice(result, "To allow them: ")
    options = lift.split()[2:] if lift.startswith("launch with") else []
    lifted = update if options else f"{update} {lift}" if lift[0] == "-" else f"{lift} {update}"
    found = "cat node_modules/tiny/package.json uv.lock site/tiny.py"
    result = user.sh(f"{unwrapped}; {lifted} >&2; {found}; true", *options)
    assert FRESH in result.stdout and AGE not in result.stderr


@pytest.mark.slow
@pytest.mark.user_only
@pytest.mark.parametrize(
    ("tool", "job"),
    [
        ("npm@12", "npm install"),
        ("npm@12", f"npx -y tiny@{FRESH}"),
        ("pnpm@12", "pnpm install"),
        ("pnpm@12", f"pnx tiny@{FRESH}"),
        ("cli-dist@4", "yarn"),
    ],
)
def test_job_that_fails_on_the_age_says_so_past_the_wrapper_too(user, project, tool, job):
    use(user, tool)
    write_manifest(user, {"tiny": FRESH})
    env = {"pnpm_config_registry": REGISTRY, "npm_config_registry": REGISTRY}
    for start in ("", "PATH=${PATH#/.slop/bin:};"):
        assert AGE in user.sh(f"{start} ! {job} >&2", env=env).stderr


@pytest.mark.slow
@pytest.mark.user_only
def test_pnpm_installs_a_young_lockfile_by_any_name_or_says_how(user, project):
    use(user, "pnpm@12")
    write_manifest(user, {"tiny": FRESH})
    user.sh("pnpm install --config.minimum-release-age=0")
    user.sh("rm -r node_modules; pn install --frozen-lockfile")
    job = "rm -rf node_modules; PATH=${PATH#/.slop/bin:}; pnpm install --frozen-lockfile"
    user.sh(f"{job} {advice(user.sh(job, status=1), 'To allow them: ')}")
    assert installed(project)[0] == FRESH


def test_another_program_with_a_short_name_of_pnpms_is_left_alone(user):
    program = user.write("bin/pn", "#!/bin/sh\necho mine", 0o755)
    user.env["PATH"] = f"{program.parent}:{user.env['PATH']}"
    assert user.sh("pn install").stdout == "mine\n"


@pytest.mark.slow
@pytest.mark.user_only
def test_they_hold_without_the_wrapper(user, project):
    """As after `nvm use`."""
    unwrapped = "PATH=${PATH#/.slop/bin:}"
    result = user.sh(f"{unwrapped} {NPM}")
    assert installed(project) == (SETTLED, False)
    user.sh(f"{unwrapped} npm rebuild")
    assert installed(project) == (SETTLED, False)
    user.sh(f"{unwrapped} {advice(result)}")
    assert installed(project) == (SETTLED, True)

    use(user, "yarn@1")
    script = f"rm -r node_modules; npx --registry {REGISTRY} -y tiny; yarn -s; ls node_modules/tiny"
    listed = user.sh(f"{unwrapped}; {script}").stdout.split()
    assert listed == ["package.json", "tiny.sh"] * 2


@pytest.mark.slow
@pytest.mark.user_only
@pytest.mark.parametrize("manager", ["bun", "pnpm@10"])
def test_they_hold_for_a_manager_that_is_started_by_its_path(user, project, manager):
    (program,) = MANAGERS.glob(f"{manager}*/bin/{manager.partition('@')[0]}")
    scripts = {"postinstall": "echo $XDG_CONFIG_HOME >own"}
    write_manifest(user, {"tiny": "^1.0.0"}, scripts=scripts)
    user.write("app/part/package.json", '{"name": "part"}')
    user.write("app/.npmrc", f"registry={REGISTRY}/\nshell-emulator=true\nignore-scripts=false\n")
    shown = ("--ro", program.parent.parent)

    result = user.sh(f"{program} install", *shown)
    assert installed(project) == (SETTLED, False) and "in this Jail" in result.stderr
    if manager == "bun":
        assert not (project / "own").exists()
        again = advice(result, "To run the project's: ")
        result = user.sh(f"rm -r node_modules; {again}", *shown)
    assert installed(project) == (SETTLED, False) and "tiny were skipped" in result.stderr
    assert (project / "own").read_text() == "\n"
    assert (
        user.sh("grep -rs -e pnpmfileChecksum -e /.slop *lock* node_modules/.pnpm-*; true").stdout
        == ""
    )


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
def test_pnpm_takes_a_lockfile_with_a_young_release_if_it_does_so_outside(user, project):
    use(user, "pnpm@12")
    manifest = {"dependencies": {"plain": f"^{FRESH}"}, "scripts": {"hello": "echo hello"}}
    user.write("app/package.json", json.dumps(manifest))
    prepare(user, "pnpm install; cp pnpm-lock.yaml first")
    script = """set -e; pnpm run hello; rm -r node_modules; pnpm install --frozen-lockfile
        cmp first pnpm-lock.yaml; sed -i 's/"plain":/"tiny": "1", &/' package.json
        pnpm install"""
    result = user.sh(script)
    assert "ERR" not in result.stdout + result.stderr and installed(project) == (SETTLED, False)

    user.write("app/pnpm-workspace.yaml", "minimumReleaseAge: 4320\n")
    result = user.sh("pnpm install --frozen-lockfile", status=1)
    assert "RELEASE_AGE_VIOLATION" in result.stdout + result.stderr


@pytest.mark.user_only
@pytest.mark.parametrize("manager", ["npm@12", "pnpm@12"])
def test_longer_age_of_a_project_holds(user, project, manager):
    use(user, manager)
    user.write("app/.npmrc", f"registry={REGISTRY}/\nmin-release-age=30\n")
    user.write("app/pnpm-workspace.yaml", "minimumReleaseAge: 43200\n")
    result = user.sh(f"{manager.partition('@')[0]} install", status=1)
    assert not (project / "node_modules/tiny").exists() and AGE not in result.stderr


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
    assert UNDATED in user.sh(UV.format(f"{REGISTRY}/undated")).stderr
    assert AGE in user.sh(PIP.format(f"{REGISTRY}/undated"), status=1).stderr


@pytest.mark.user_only
def test_age_is_mentioned_for_a_scripts_dependencies_and_for_a_list_of_updates(user, pypi):
    use_pip(user)
    (uv,) = MANAGERS.glob("uv@*/bin/uv")
    user.write("app/script.py", '# /// script\n# dependencies = ["tiny"]\n# ///\n')
    assert AGE in user.sh(f"{uv} run script.py").stderr
    result = user.sh(f"{uv} cache clean")
    assert "Removed" in result.stderr and AGE not in result.stderr
    index = f"-i {REGISTRY}/simple --trusted-host one.test"
    assert AGE in user.sh(f"pip lock {index} tiny --log ci").stderr  # that word is not npm's verb
    empty = f"pip list --path . {index}"
    assert AGE in user.sh(f"{empty} --outdated").stderr and AGE not in user.sh(empty).stderr


@pytest.mark.slow
@pytest.mark.user_only
def test_mirror_that_gives_upload_times_keeps_the_age_past_the_wrapper_too(user, project):
    use_pip(user)
    use(user, "pnpm@10")
    (uv,) = MANAGERS.glob("uv@*/bin/uv")
    user.write(".config/uv/uv.toml", f'[[index]]\nurl = "{REGISTRY}/simple"\ndefault = true\n')
    user.write(".pip/pip.conf", f"[global]\nindex-url={REGISTRY}/simple\ntrusted-host=one.test\n")
    (project / ".npmrc").rename(user.home / ".npmrc")
    manifest = user.write("app/pyproject.toml", PYPROJECT)

    pip = "python3 -m pip install -qU --target site tiny && grep -o 1...0 site/tiny.py"
    script = f"""set -e; uv run -q --with tiny tiny; {uv} add -q tiny; {uv} run -q tiny; {pip}
        pnpm install >&2; PIP_UPLOADED_PRIOR_TO= {pip}; UV_EXCLUDE_NEWER=false uvx -q tiny"""
    result = user.sh(script)
    assert result.stdout.split() == [SETTLED] * 3 + [FRESH] * 2
    assert installed(project) == (SETTLED, False) and result.stderr.count(AGE) == 5
    assert "exclude-newer" not in (project / "uv.lock").read_text()

    manifest.write_text(f'{manifest.read_text()}[tool.uv]\nexclude-newer = "1 day"\n')
    assert user.sh("uv run -qU tiny").stdout == f"{FRESH}\n"


@pytest.mark.user_only
@pytest.mark.parametrize(
    ("name", "lock", "line", "lifted"),
    [
        (
            "poetry",
            "poetry.lock",
            'hash = "sha256:1"',
            "POETRY_SOLVER_MIN_RELEASE_AGE=0 poetry add",
        ),
        ("bundle", "Gemfile.lock", "  specs:\n    tiny (1)", "BUNDLE_COOLDOWN=0 bundle add"),
        ("deno", "deno.lock", '"integrity": "1"', "deno install --minimum-dependency-age=0"),
    ],
    ids=["poetry", "bundle", "deno"],
)
def test_other_managers_mention_the_age_when_their_lockfile_changes(user, name, lock, line, lifted):
    program = user.write(f"tools/bin/{name}", f"#!/bin/sh\necho '{line}' >{lock}", 0o755)
    env = {"PATH": f"{program.parent}:{user.env['PATH']}"}
    script = f"{lifted}; {name} install; rm {lock}; echo then >&2; {name} add"
    before, after = user.sh(script, env=env).stderr.split("then\n")
    assert before == "" and AGE in after


@pytest.mark.user_only
@pytest.mark.parametrize("manager", ["bun", "pnpm@10"])
def test_files_follow_an_agents_own_config_folder(user, project, manager):
    use(user, manager)
    user.write("app/part/package.json", '{"name": "part"}')
    result = user.sh(f"{manager.partition('@')[0]} install", "--as", "opencode")
    assert installed(project) == (SETTLED, False)
    assert re.search(f"in this Jail, .*{AGE}", result.stderr)


@pytest.mark.slow
@pytest.mark.user_only
def test_they_hold_in_a_writable_home_that_has_no_file_for_them(user, pypi, project):
    use_pip(user)
    use(user, "bun", "pnpm@10", "yarn@1")
    user.configure("filesystem: {mode: permissive}\nnetwork: {allow: [one.test, pypi.org]}")
    user.write("app/part/package.json", '{"name": "part"}')
    user.write("app/pyproject.toml", PYPROJECT)
    (user.home / ".npmrc").unlink()
    user.run("run", "--dry-run", "--", "true")
    assert not (user.home / ".bunfig.toml").exists()

    show = "(cd node_modules/tiny; ls -p | grep -v /; grep -o 1...0 *.json); rm -r node_modules"
    script = f"""set -e; PATH=${{PATH#/.slop/bin:}}
        for each in bun pnpm yarn; do $each install >&2; {show}; done
        {PIP.format(REGISTRY)} >&2; grep -o 1...0 site/tiny.py; uv add -q tiny; uv run tiny
        /.slop/bin/uv tool install -q other; ~/.local/bin/other"""
    files = ["package.json", "tiny.sh"]
    expected = [*files, SETTLED, *files, SETTLED, *files, FRESH, *[SETTLED] * 3]
    assert user.sh(script).stdout.split() == expected
    assert prepare(user, "uv tool upgrade -q other; ~/.local/bin/other") == f"{FRESH}\n"

    user.sh("rm *.lock *-lock.*; bun install", "-e", f"XDG_CONFIG_HOME={user.home}/moved/config")
    assert installed(project) == (SETTLED, False)
    assert prepare(user, "cat ~/.{bunfig.toml,npmrc,yarnrc.yml}; ls -A ~/.pip") == ""


def test_mount_point_is_not_made_through_a_link(user):
    user.configure("filesystem: {mode: permissive}")
    (user.home / ".bunfig.toml").symlink_to("planted")
    assert ".bunfig.toml, on which" in user.refusal("run", "--", "true")
    user.configure(f"filesystem: {{mode: permissive}}\n{OFF}")
    user.sh("true")
    assert not (user.home / "planted").exists()


@pytest.mark.user_only
def test_nested_jail_has_them_too(user, project):
    user.configure("nesting: true")
    (project / ".npmrc").rename(user.home / ".npmrc")
    user.sh(f"slop run -- {NPM}")
    assert installed(project) == (SETTLED, False)

    use(user, "bun")
    write_manifest(user, {"tiny": "^1.0.0"}, scripts={"postinstall": "touch own"})
    user.sh("rm -r node_modules; slop run -- bun install")
    assert installed(project) == (SETTLED, False) and (project / "own").exists()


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
    assert f"cd '{user.project}/a;b' && npm_config" in result.stderr
    assert "npm rebuild NAME\n" in result.stderr
    assert user.sh(f"ln -s {secret} $SLOP_PACKAGES_NOTES").stderr == ""
