"""Package managers give the same result in a Jail: with the project's scripts, with its lockfile,
and with the user's mirrors, of which the public registries hear nothing."""

import json

import pytest

from harness import network
from harness.network import ONE, TWO
from harness.packages import FRESH, SETTLED, Packages, use_pip
from harness.parity import prepare, said, same, use

pytestmark = [pytest.mark.slow, pytest.mark.user_only]

PUBLIC = [
    "registry.npmjs.org",
    "registry.yarnpkg.com",
    "pypi.org",
    "proxy.golang.org",
    "sum.golang.org",
    "index.crates.io",
    "github.com",
    "repo.maven.apache.org",
    "repo1.maven.org",
]
MIRROR = "http://one.test/undated"
LOGIN = "http://kim:made-up@one.test/undated"
UNDATED = "gives no upload times"
QUIET = "audit=false\nfund=false\nupdate-notifier=false\n"


@pytest.fixture
def mirror(user, names):
    user.configure(json.dumps({"network": {"allow": ["one.test", "two.test", *PUBLIC]}}))
    servers = [network.serve(Packages(address)) for address in (ONE, TWO)]
    yield
    for server in servers:
        network.stop(server)
    assert not set(names.asked) & set(PUBLIC)


def same_but_said(user, script, message=UNDATED, **options):
    """All is the same, but for a line of slop's about the age."""
    return same(
        user,
        f'({script}) 2>$TMPDIR/told; grep -v "^.slop. .*{message}" $TMPDIR/told >&2 || :\n'
        f'[ ! -d /.slop ] || grep -q "{message}" $TMPDIR/told',
        **options,
    )


def write_manifest(user, **members):
    user.write("app/package.json", json.dumps({"name": "app", "version": "1.0.0", **members}))


@pytest.mark.parametrize(
    ("tools", "run"),
    [([], "npm"), (["pnpm@12"], "pnpm"), (["yarn@1"], "yarn"), (["bun"], "bun")],
)
def test_scripts_run_with_their_pre_and_post_in_the_projects_shell(user, tools, run):
    use(user, *tools)
    scripts = {"prebuild": "echo ${BASH_VERSION%%.*} >fresh", "build": "cat fresh"}
    scripts |= {"postbuild": "touch done", "pretest": "exit 1", "test": "touch passed"}
    write_manifest(user, scripts=scripts)
    user.write("app/.npmrc", f"script-shell=/bin/bash\n{QUIET}")
    user.write("app/pnpm-workspace.yaml", "scriptShell: /bin/bash\nverifyDepsBeforeRun: false\n")
    assert same(user, f"{run} run --silent build; {run} run --silent test", status=1) == "5\n"


def test_install_runs_the_projects_script_and_names_the_dependencys(user, mirror):
    user.write(".npmrc", f"registry=http://one.test\n{QUIET}")
    write_manifest(user, dependencies={"tiny": SETTLED}, scripts={"prepare": "touch prepared"})
    within = said(user, "npm install", "npm_config_ignore_scripts=false npm rebuild tiny")
    assert "prepared" in within.tree and "node_modules/tiny/script-ran" not in within.tree


def test_npm_ci_with_a_mirror_and_a_scope(user, mirror):
    scope = "@corp:registry=http://two.test/\n//two.test/:_authToken=made-up\n"
    user.write(".npmrc", f"registry = {LOGIN}/ ; ours\r\n{scope}{QUIET}")
    write_manifest(user, dependencies={"plain": "1", "@corp/plain": "1"})
    prepare(user, "npm install && rm -r node_modules ~/.npm")
    same(user, "npm ci")


@pytest.mark.parametrize("doubt", ["", "bare-key\n"], ids=["copy", "closed"])
def test_masked_npmrc_does_not_send_npm_to_the_public_registry(user, mirror, doubt):
    user.write("app/.npmrc", f"registry={LOGIN}\n//one.test/:_authToken=made-up\n{doubt}")
    write_manifest(user, dependencies={"plain": "1"})
    told = user.sh("npm install --fetch-retries=0", status=1).stderr
    assert "slop unmask .npmrc" in told
    user.sh("npm view @corp/plain --fetch-retries=0", status=1)


YARN = f"""npmRegistryServer: "{MIRROR}"
npmAuthToken: made-up
npmScopes:
  corp: {{npmRegistryServer: "http://two.test", npmAuthIdent: "kim:made-up"}}
unsafeHttpWhitelist: ["*.test"]
nodeLinker: node-modules
enableTelemetry: false
npmMinimalAgeGate: 0
"""
SCOPED = f"registry={MIRROR}/\n@corp:registry=http://two.test/undated/\n{QUIET}"
BUN = f"""[install]
registry = {{ url = "{MIRROR}/", token = "made-up" }}
[install.scopes]
corp = "http://two.test/undated/"
"""


@pytest.mark.parametrize(
    ("tool", "path", "text", "command"),
    [
        ("npm@12", ".npmrc", f"{SCOPED}save-exact\n", "npm install"),
        ("pnpm@10", ".config/pnpm/rc", SCOPED, "pnpm add"),
        ("pnpm@12", ".npmrc", SCOPED, "pnpm add"),
        (
            "yarn@1",
            ".yarnrc",
            f'registry "{MIRROR}"\n"@corp:registry" "http://two.test"\n',
            "yarn add",
        ),
        ("cli-dist@4", ".yarnrc.yml", YARN, "yarn add"),
        ("bun", ".bunfig.toml", BUN, "bun add"),
    ],
    ids=lambda value: value if len(value) < 12 else "",
)
def test_node_managers_use_mirrors_that_give_no_times(user, mirror, tool, path, text, command):
    use(user, tool)
    user.write(path, text)
    write_manifest(user)
    prepare(user, f"{command} plain" if "pnpm" in tool else "")  # which records its store
    script = f"""{command} plain @corp/plain &>$TMPDIR/log || cat $TMPDIR/log
        cat node_modules/@corp/*/*.json"""
    script += f"""\n[ ! -d /.slop -o {tool} != pnpm@10 ] || grep -q "{UNDATED}" $TMPDIR/log"""
    assert FRESH in same(user, script, unseen=["node_modules", ".yarn"])


def test_writable_home_keeps_pnpms_store_and_pips_mirror(user):
    use_pip(user)
    use(user, "pnpm@12")
    user.configure("{filesystem: {mode: permissive}, supplyChain: false}")
    user.write(".config/pip/pip.conf", f"[global]\nindex-url = {MIRROR}/simple\n")
    write_manifest(user)
    assert MIRROR in same(user, "pnpm store path; pip config list")


def test_pip_uses_the_mirror(user, mirror):
    use_pip(user)
    user.write(".pip/pip.conf", "[global]\nindex-url = https://pypi.org/simple\n")
    user.write(
        ".config/pip/pip.conf",
        f"[global]\nindex_url: {LOGIN}/simple\ntrusted-host =\n  one.test\n  two.test\n"
        "disable-pip-version-check = true\n",
    )
    same_but_said(user, "pip install -q --no-compile --target site tiny")


def test_uv_leaves_the_lock_as_it_is(user, mirror):
    use(user, "uv")
    user.write("app/pyproject.toml", '[project]\nname="app"\nversion="1"\nrequires-python=">=3"\n')
    prepare(user, "uv lock --offline")
    same(user, "uv run -q python -c 1; uv sync -q --locked; uv lock -q --check", unseen=[".venv"])


def test_uv_uses_the_mirror(user, mirror):
    use(user, "uv")
    user.write(".config/uv/uv.toml", f'[[index]]\nurl = "{LOGIN}/simple"\ndefault = true\n')
    user.write("app/pyproject.toml", '[project]\nname="app"\nversion="1"\nrequires-python=">=3"\n')
    script = "uv add -q tiny; uvx -q tiny; echo tiny | uv pip compile -q -; uv export -q"
    same_but_said(user, script, unseen=[".venv"])


def test_uv_locks_with_the_settings_that_the_command_names(user, mirror):
    use(user, "uv")
    user.write("app/corp.toml", f'[[index]]\nurl = "{MIRROR}/simple"\ndefault = true\n')
    manifest = '[project]\nname="app"\nversion="1"\nrequires-python=">=3"\ndependencies=["tiny"]\n'
    user.write("app/pyproject.toml", manifest)
    same_but_said(user, "uv lock -q --config-file corp.toml", "releases of any age")


def test_variables_name_the_mirrors(user, mirror):
    use(user, "uv")
    env = {"npm_config_registry": MIRROR, "UV_DEFAULT_INDEX": f"{LOGIN}/simple"}
    env |= {"PIP_INDEX_URL": f"{LOGIN}/simple", "PIP_TRUSTED_HOST": "one.test"}
    env |= {"GOPROXY": "http://one.test/go", "GONOSUMDB": "corp.test"}
    user.write(".npmrc", f"registry=https://registry.npmjs.org\n{QUIET}")
    script = """npm view plain version; uvx -q tiny; go list -m corp.test/tiny@latest
        pip download -q --disable-pip-version-check tiny"""
    same_but_said(user, script, env=env)


def test_go_uses_the_proxy_and_keeps_private_modules_from_the_sum_database(user, mirror):
    prepare(user, "go env -w GOPROXY=http://one.test/go GOPRIVATE=corp.test GONOPROXY=none")
    script = "go mod init app; go get corp.test/tiny; go env -w GOFLAGS=-mod=mod; go env GOFLAGS"
    same(user, script)


def test_cargo_uses_the_mirror_and_its_aliases(user, mirror):
    user.write(
        ".cargo/config.toml",
        '[source.crates-io]\nreplace-with = "corp"\n[source.corp]\n'
        "registry = 'sparse+http://one.test/crates/'\n[registry]\ntoken = 'made-up'\n"
        '[alias]\nget = ["fetch", "-q"] # short\n',
    )
    user.write(
        "app/Cargo.toml", '[package]\nname="app"\nversion="1.0.0"\n[dependencies]\ntiny="1"\n'
    )
    user.write("app/src/lib.rs", "")
    same(user, "RUSTC_BOOTSTRAP=1 CARGO_UNSTABLE_SPARSE_REGISTRY=true cargo get")


POM = """<project><modelVersion>4.0.0</modelVersion><artifactId>app</artifactId><parent>
<groupId>corp</groupId><artifactId>tiny</artifactId><version>1</version></parent></project>"""
MAVEN = 'MAVEN_OPTS="-Duser.home=$HOME -XX:TieredStopAtLevel=1" mvn -q -B validate'


def test_maven_uses_the_mirror(user, mirror):
    user.write(
        ".m2/settings.xml",
        """<?xml version="1.0"?><settings xmlns="http://maven.apache.org/SETTINGS/1.0.0">
        <servers><server><id>corp</id><password>made-up</password></server></servers>
        <mirrors><mirror><id>corp</id><mirrorOf>*</mirrorOf><url>http://one.test/maven</url></mirror>
        </mirrors></settings>""",
    )
    user.write("app/pom.xml", POM)
    same(user, MAVEN)


@pytest.mark.parametrize(
    "host, server, words",
    [
        ("three.test", "", "--allow three.test"),
        ("one.test", "<id>corp</id>", "--ro ~/.m2/settings"),
    ],
    ids=["denied", "password"],
)
def test_maven_does_not_ask_central_when_the_users_repository_fails(
    user, mirror, host, server, words
):
    user.write(
        ".m2/settings.xml",
        f"""<settings><servers><server>{server or "<id>other</id>"}</server></servers>
        <profiles><profile><id>work</id><repositories><repository><id>corp</id>
        <url>http://{host}/absent</url></repository></repositories></profile></profiles>
        <activeProfiles><activeProfile>work</activeProfile></activeProfiles></settings>""",
    )
    user.write("app/pom.xml", POM)
    assert words in user.sh(MAVEN, status=1).stderr


def test_gradle_uses_the_mirror_of_an_init_script(user, mirror):
    user.write(
        ".gradle/init.d/corp.gradle",
        """// See https://wiki.corp.test/gradle
        def MIRROR = 'http://one.test/maven'
        allprojects { repositories {
            all { repo -> if (repo.url.toString() != MIRROR) remove repo }
            maven { url MIRROR; credentials { username 'kim'; password 'made-up' } }
        } }""",
    )
    user.write(
        "app/build.gradle",
        """repositories { mavenCentral() }
        configurations { wanted }
        dependencies { wanted 'corp:tiny:1@pom' }
        task get { doLast { println configurations.wanted.files*.name + repositories*.url } }""",
    )
    script = "GRADLE_OPTS=-XX:TieredStopAtLevel=1 gradle -q --no-daemon -g ~/.gradle get"
    assert "tiny-1.pom" in same(user, script, unseen=[".gradle"])
