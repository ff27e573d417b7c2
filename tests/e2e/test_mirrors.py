"""The user's and the system's settings for package managers come in without their passwords, or
leave their manager with no registry. test_parity_packages.py has the managers use them."""

import json

import pytest

SECRET = "made-up"
TOKEN = "q7Zx81KmadeUp0Lw"
LOGIN = f"https://kim:{SECRET}@corp.test"
NOWHERE = "https://left-out-by-slop.invalid/"

NPMRC = f"""registry={LOGIN}/npm/
@a:registry=https://{SECRET}@corp.test/a/?token={SECRET}#{SECRET}
@b:registry=https://corp.test/{TOKEN}/b/
@c:registry=https://kim:1/{SECRET}@corp.test/
@d:registry=https://corp.test/${{NPM_TOKEN}}/
@e:registry=https://kim:${{NPM_TOKEN}}@${{PLACE}}/e/
@f:registry=https://corp.test/MyDataPlatformTeam/_packaging/NpmFeed2@Local/v4/12345/
@g:registry=https://corp.test/0f8fad5b-d9cb-469f-a165-70867728950e/
@h:registry=https://corp.test/1aBc-xYzQrT_uVwLm9k/
//corp.test/:_authToken={SECRET}
//corp.test/{TOKEN}/:_password={SECRET}
_auth={SECRET}
https-proxy={LOGIN}
# password {SECRET}
save-exact=true ; {SECRET}
"""
MAVEN = f"""<settings><!-- {SECRET} -->
<servers><server><id>corp</id><password>{SECRET}</password></server></servers>
<proxies><proxy><password>{SECRET}</password></proxy></proxies>
<mirrors><mirror><id>corp</id><name>{SECRET}</name><url>{LOGIN}/maven</url></mirror></mirrors>
<profiles><profile><id>corp</id><properties><gpg.phrase>{SECRET}</gpg.phrase></properties>
<repositories><repository><url>{LOGIN}/more</url></repository></repositories></profile></profiles>
</settings>"""
FILES = {
    ".npmrc": NPMRC,
    ".config/pnpm/rc": NPMRC,
    ".config/pnpm/auth.ini": NPMRC,
    ".config/pnpm/config.yaml": f"registries:\n  default: {LOGIN}/\nhttpsProxy: {LOGIN}\n",
    ".yarnrc": f'registry "{LOGIN}/"\n"//corp.test/:_authToken" {SECRET}\n',
    ".yarnrc.yml": f"npmScopes:\n a:\n  npmRegistryServer: {LOGIN}\n  npmAuthToken: {SECRET}\n",
    ".bunfig.toml": f'[install.scopes]\na = {{url = "{LOGIN}", password = "{SECRET}"}}\n',
    ".pip/pip.conf": f"[install]\nextra-index-url =\n {LOGIN}/a\n {LOGIN}/b # {SECRET}\n",
    ".config/uv/uv.toml": f'publish-url = "{LOGIN}"\n[[index]]\nurl = "{LOGIN}/simple"\n',
    ".cargo/config.toml": f"""[registries.corp]\nindex = "sparse+{LOGIN}/"\ntoken = "{SECRET}"
[env]\nA = "{SECRET}"
[alias]\na = "publish --token {SECRET}"\nb = ["publish", "--token", "{SECRET}"]
"{TOKEN}" = "build"\n""",
    ".config/go/env": f"""GOPROXY={LOGIN}/go,direct
GOFLAGS=-ldflags=-X=main.key={SECRET}\nGOAUTH={SECRET}\n""",
    ".m2/settings.xml": MAVEN,
    ".gradle/init.gradle.kts": f"""allprojects {{ repositories {{ maven("{LOGIN}/gradle") {{
        credentials {{ password = "{SECRET}" }} }} }} }}""",
}
VARIABLES = {
    "NPM_TOKEN": SECRET,
    "PLACE": "corp.test",
    "npm_config__auth": SECRET,
    "NPM_CONFIG_REGISTRY": LOGIN,
    "UV_INDEX": f"a={LOGIN}/a b={LOGIN}/b",
    "UV_INDEX_A_PASSWORD": SECRET,
    "PIP_INDEX_URL": f"https://corp.test/simple?key={SECRET}",
    "CARGO_REGISTRIES_CORP_INDEX": f"sparse+{LOGIN}/",
    "CARGO_REGISTRIES_CORP_TOKEN": SECRET,
    "GOPROXY": f"https://a.test|{LOGIN}|https://proxy.golang.org",
}
INSIDE = " ".join(f"~/{path}" for path in FILES).replace("init.gradle.kts", "init.d/slop.gradle")


def with_mounts(*pairs):
    script = "".join(f"mount --bind {source} {target} && " for source, target in pairs)
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", f'{script}exec "$@"', "sh"]


@pytest.mark.parametrize("settings", ["", "supplyChain: false"])
def test_addresses_come_in_and_no_password_does(user, settings):
    user.configure(settings)
    for path, text in FILES.items():
        user.write(
            path, "\ufeff" * bool(settings) + text.replace("\n", "\r\n" if settings else "\n")
        )
    search = f"grep -rlsa -e {SECRET[:-1]}[p] -e {TOKEN[:-1]}[w] ~/ /.slop /run /etc"
    script = f"grep -L corp.test {INSIDE}; {search} /proc/*/environ; echo ==; cat ~/.npmrc; env"
    result = user.sh(script, env=VARIABLES)
    assert result.stdout.startswith("==\n"), result.stdout
    assert {
        "registry=https://corp.test/npm/",
        "@a:registry=https://corp.test/a/",
        *(f"@{scope}:registry={NOWHERE}" for scope in "bcdgh"),
        "@f:registry=https://corp.test/MyDataPlatformTeam/_packaging/NpmFeed2@Local/v4/12345/",
        "@e:registry=https://corp.test/e/",
        "save-exact=true",
        "UV_INDEX=a=https://corp.test/a b=https://corp.test/b",
        "GOPROXY=https://a.test,https://corp.test",
        "CARGO_REGISTRIES_CORP_INDEX=sparse+https://corp.test/",
    } <= set(result.stdout.splitlines())
    assert "@b:registry @c:registry @d:registry" in result.stderr and "alias/a" in result.stderr
    plan = user.run("run", "--dry-run", "true", env=VARIABLES)
    assert not any(x in result.stderr + plan.stdout + plan.stderr for x in (SECRET, TOKEN))


def test_what_cannot_be_brought_leaves_no_registry(user):
    broken = {
        ".npmrc": "registry=https://corp.test".encode("utf-16"),
        ".yarnrc.yml": "a: [",
        ".pip/pip.conf": f"[global]\nextra-index-url = https://corp.test/{TOKEN}/simple\n",
        ".config/uv/uv.toml": "a = " + "[" * 100_000,
        ".cargo/config.toml": "include = ['more.toml']\n",
        ".config/go/env": "#" * 300_000,
        ".m2/settings.xml": "<settings><mirrors>",
        ".gradle/init.d/slop.gradle": "repositories { maven { url System.getenv('A') } }",
    }
    for path, text in broken.items():
        user.write(path, text)
    result = user.sh(f"cd && grep -L {NOWHERE} {' '.join(broken)}; true")
    assert result.stdout == "" and all(path in result.stderr for path in broken)


def test_mirror_is_not_allowed_by_itself_and_the_denial_names_it(user, names):
    user.write(".npmrc", "registry=http://one.test\nfetch-retries=0\n")
    assert "denied one.test" in user.sh("npm view tiny", status=1).stderr


def test_later_files_outrank_earlier_ones_and_variables_move_them(user):
    user.write("xdg/pip/pip.conf", "[global]\nindex-url=https://a.test\ntimeout=3\n")
    user.write("config/pip/pip.conf", "[global]\nindex-url=https://b.test\n")
    user.write("xdg/uv/uv.toml", '[[index]]\nurl = "https://a.test"\n')
    user.write("config/uv/uv.toml", '[[index]]\nurl = "https://b.test"\n')
    user.write(".npmrc", "registry=https://a.test\n")
    user.write("cargo/config.toml", "[net]\nretry = 1\noffline = true\n")
    user.write("work/.cargo/config.toml", "net.retry = 2\n")
    env = {"XDG_CONFIG_DIRS": "xdg", "XDG_CONFIG_HOME": "config", "CARGO_HOME": "cargo"}
    env["NPM_CONFIG_USERCONFIG"] = user.write("npmrc", "registry=https://b.test\n")
    env["GOENV"] = user.write("goenv", "GOPRIVATE=b.test\n")
    env = {name: str(user.home / path) for name, path in env.items()} | {
        "UV_EXCLUDE_NEWER": "false"
    }
    script = "cd; cat .pip/pip.conf .config/uv/uv.toml .npmrc .cargo/config.toml .config/go/env"
    assert {
        "index-url=https://b.test",
        "timeout=3",
        'index = [{url = "https://b.test"}, {url = "https://a.test"}]',
        "registry=https://b.test",
        "retry = 2",
        "offline = true",
        "GOPRIVATE=b.test",
    } <= set(user.sh(script, env=env, cwd=user.new_project("work/app")).stdout.splitlines())


def test_file_in_a_project_reads_no_variable_and_no_other_file(user):
    env = user.write("app/env", "GOPRIVATE=corp.test\nGOPROXY=https://corp.test/${PLACE}\n")
    (user.home / ".config/go").mkdir(parents=True)
    (user.home / ".config/go/env").symlink_to(env)
    other = user.write("other", "GOPROXY=https://private.test\n")
    inside = user.sh(f"cat ~/.config/go/env && ln -sf {other} env", env={"PLACE": "private"})
    assert inside.stdout == f"GOPRIVATE=corp.test\nGOPROXY={NOWHERE}\n"

    inside = user.sh("cat ~/.config/go/env")
    assert f"GOPROXY={NOWHERE}" in inside.stdout and "link" in inside.stderr


def test_authority_comes_without_its_key_and_a_change_lasts_for_the_launch(user):
    parts = ("CERTIFICATE", "AAAA"), ("PRIVATE KEY", "BBBB")
    user.write(
        "ca.pem", "".join(f"-----BEGIN {a}-----\n{b}\n-----END {a}-----\n" for a, b in parts)
    )
    npmrc = user.write(".npmrc", "cafile=~/ca.pem\n")
    script = 'cat "$(npm config get cafile)" && npm config set tag next && npm config get tag'
    printed = user.sh(script).stdout
    assert "AAAA" in printed and "BBBB" not in printed and printed.endswith("next\n")
    assert npmrc.read_text() == "cafile=~/ca.pem\n"


def test_mounted_file_is_the_users_own(user):
    npmrc = user.write(".npmrc", "unknown=1\n")
    assert user.sh("cat ~/.npmrc", "--ro", npmrc).stdout == "unknown=1\n"


def test_writable_home_has_rebuilt_files_in_place_of_the_masked_ones(user):
    user.configure("filesystem: {mode: permissive}")
    paths = [".npmrc", ".pip/pip.conf", ".config/uv/uv.toml"]
    for path in paths:
        user.write(path, FILES[path])
    inside = user.sh(f"cd && grep -c corp.test {' '.join(paths)} && cat {' '.join(paths)}").stdout
    assert ":0\n" not in inside and SECRET not in inside
    assert all((user.home / path).read_text() == FILES[path] for path in paths)


def test_writable_home_shows_no_password_of_a_manager_that_is_not_masked(user):
    user.configure("profile: full")
    properties = f"# {SECRET}\nmirror=corp.test\ngpr.key = a\\\r\n {SECRET}\nurl: {LOGIN}\n"
    files = {path: FILES[path] for path in (".m2/settings.xml", ".cargo/config.toml")}
    files |= {".gradle/gradle.properties": properties, "moved/go/env": FILES[".config/go/env"]}
    for path, text in files.items():
        user.write(path, text)
    env = {"GOENV": str(user.home / "moved/go/env")}
    names = " ".join(files)
    inside = user.sh(f"cd && grep -c corp.test {names} && cat {names}", env=env).stdout
    assert ":0\n" not in inside and SECRET not in inside and "gpr.key=slop-masked" in inside
    assert (
        SECRET in user.sh("cat ~/.m2/settings.xml", "--ro", user.home / ".m2/settings.xml").stdout
    )

    assert not user.can(f"cat {user.write('.cargo/credentials', SECRET)}")

    user.write(".cargo/config.toml", "[env]\nA = 'b'\n")
    store = user.write(".netrc", "password=a\nplain\n")
    key = user.write(".local/state/a", "password=a\nplain\n")
    assert user.can(f"grep env ~/.cargo/config.toml && ln -s {store} ~/gradle.properties")
    assert not user.can(f"grep plain {store}", env={"GRADLE_USER_HOME": str(user.home)})
    assert user.can(f"ln -sf {key} ~/gradle.properties")
    assert not user.can(f"grep plain {key}", env={"GRADLE_USER_HOME": str(user.home)})


def test_writable_home_shows_no_login_of_gradle_poetry_bundler_or_composer(user):
    user.configure("profile: full")
    basic = json.dumps({"http-basic": {"corp.test": {"username": "kim", "password": SECRET}}})
    logins = ["GEM__CORP__TEST", "NEXUS", "HTTPS://CORP__TEST/"]
    bundler = "".join(f'BUNDLE_{host}: "kim:{SECRET}"\r\n' for host in logins)
    bundler += f'BUNDLE_MIRROR__ALL: "{LOGIN}"\nBUNDLE_WITHOUT: "docs:test"\n# {SECRET}\n'
    files = {
        ".gradle/init.gradle": f"def a = '{SECRET}'; credentials {{ password a }}",
        ".gradle/init.d/a.gradle.kts": f'val token = "{SECRET}"',
        ".gradle/init.d/plain.gradle": "println 'plain'",
        ".config/pypoetry/auth.toml": f'[pypi-token]\npypi = "{SECRET}"\n',
        ".bundle/config": f"\ufeff{bundler}",
        ".composer/auth.json": basic,
        ".config/composer/auth.json": basic,
        "moved/auth.json": basic,
    }
    for path, text in files.items():
        user.write(path, text)
    settings = user.write(".composer/config.json", f'{{"config": {basic}}}')
    script = f"cd && cat {' '.join(files)} && ! cat {settings}"
    inside = user.sh(script, env={"COMPOSER_HOME": str(user.home / "moved")}).stdout
    assert SECRET not in inside and "docs:test" in inside and "println 'plain'" in inside
    assert inside.count("an init script is left out") == 2
    assert user.can(f"grep {SECRET} ~/.bundle/config", "--ro", user.home / ".bundle/config")


def test_masked_file_with_no_known_key_does_not_stop_its_manager(user):
    user.configure("profile: full")
    paths = [".yarnrc", ".yarnrc.yml", ".config/pnpm/rc"]
    for path in paths:
        user.write(path, f"unknown: {SECRET}\n")
    assert SECRET not in user.sh(f"cd && cat {' '.join(paths)}").stdout


def test_files_lie_behind_a_linked_config_folder_and_leave_its_toolchain(user):
    user.write("dotfiles/tools/bin/tool", "#!/bin/sh\n", 0o755)
    user.write("dotfiles/go/env", "GOPRIVATE=corp.test\n")
    (user.home / ".config").symlink_to("dotfiles")
    env = {"PATH": f"{user.home}/.config/tools/bin:{user.env['PATH']}"}
    assert user.can("tool && grep corp.test ~/.config/go/env", env=env)


def test_settings_of_an_installation_are_rebuilt_in_place(user):
    installed = {
        ".nvm/versions/node/v24.1.0/bin": ".nvm/versions/node/v24.1.0/etc/npmrc",
        "[odd]/asdf/shims": "[odd]/asdf/installs/nodejs/24.1.0/etc/npmrc",
        ".nodenv/shims": ".nodenv/versions/24.1.0/etc/npmrc",
        ".volta/bin": ".volta/tools/image/node/24.1.0/etc/npmrc",
        "apache-maven-3.9/bin": "apache-maven-3.9/conf/settings.xml",
    }
    for folder, path in installed.items():
        (user.home / folder).mkdir(parents=True)
        user.write(path, MAVEN if "maven" in path else NPMRC)
    user.write("apache-maven-3.9/bin/mvn", "", 0o755)
    env = {"PATH": ":".join([*(str(user.home / x) for x in installed), user.env["PATH"]])}
    files = " ".join(f"'{path}'" for path in installed.values())
    inside = user.sh(f"cd && grep -c corp.test {files} && cat {files}", env=env).stdout
    assert ":0\n" not in inside and SECRET not in inside


def test_settings_of_the_system_come_in_without_passwords(user):
    user.run("accounts", "list")
    user.write("local/npmrc", NPMRC)
    user.write("maven/settings.xml", MAVEN)
    wrap = with_mounts((user.home / "local", "/usr/local/etc"), (user.home / "maven", "/etc/maven"))
    script = f"""grep -c corp.test ~/.m2/settings.xml
        grep -rs {SECRET} ~/.m2 /etc/maven /usr/local/etc
        npm config get registry --globalconfig /usr/local/etc/npmrc"""
    assert user.sh(script, wrap=wrap).stdout == "2\nhttps://corp.test/npm/\n"
