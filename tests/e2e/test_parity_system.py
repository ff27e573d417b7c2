"""What is installed gives the same result in a Jail as outside."""

import pytest

from harness.parity import prepare, said, same, use
from harness.tools import MANAGERS

pytestmark = pytest.mark.slow

HELLO = """public class Hello { public static void main(String[] words) throws Exception {
    System.out.println(javax.net.ssl.SSLContext.getDefault().getDefaultSSLParameters()
        .getCipherSuites().length + " " + Runtime.getRuntime().availableProcessors()); } }"""
QUICK = "export {JAVA,MAVEN}_OPTS=-XX:TieredStopAtLevel=1; "
POM = """<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>a</artifactId>
<version>1</version><properties><maven.compiler.release>17</maven.compiler.release></properties>
</project>"""
SCREENSHOT = """const {chromium} = require(process.argv[2]);
(async () => {
  const args = ["--host-resolver-rules=MAP * ~NOTFOUND"];
  const browser = await chromium.launch({executablePath: "/usr/bin/chromium", args});
  const page = await browser.newPage({viewport: {width: 300, height: 200}});
  await page.setContent(["sans-serif", "monospace", "Arial"]
    .map(font => `<p style="font-family: ${font}">Hello</p>`).join(""));
  await page.screenshot({path: "page.png"});
  await browser.close();
})();"""
HOOK = "- {id: greet, name: greet, entry: greet, language: python, always_run: true, verbose: true}"
SETUP = "from setuptools import setup; setup(name='greet', scripts=['greet'])"

QUESTIONS = {
    "lscpu": "lscpu -p; lscpu | grep -i 'model name\\|cache\\|numa'; nproc",
    "dpkg": "dpkg -l; dpkg -S /bin/sh; dpkg-vendor --query vendor",
    "getent": "getent group 0 tty; getent passwd root; getent services https",
    "mimetypes": "python3 -c 'import mimetypes; print(mimetypes.guess_type(\"a.woff2\"))'",
    "openssl": "PATH=/usr/bin; openssl req -x509 -newkey ed25519 -nodes -keyout /dev/null"
    " -subj /CN=a 2>/dev/null | openssl x509 -noout -ext basicConstraints;"
    " openssl verify /etc/ssl/certs/ISRG_Root_X1.pem",
    "alternatives": "update-alternatives --query awk; ls /etc/ssl/certs; cat /etc/os-release",
    "libraries": "/sbin/ldconfig -p; cat /etc/ld.so.conf.d/*",
}


@pytest.mark.parametrize("name", QUESTIONS)
def test_system_gives_the_same_answer(user, name):
    assert same(user, QUESTIONS[name])


@pytest.mark.user_only  # root's man needs a user that these tests lack
def test_man_shows_a_page(user):
    assert "directory" in same(user, "man -w ls; man ls | sed -n 1,5p; whatis ls || true")


def test_java_is_compiled_and_run_under_full(user):
    user.write("app/Hello.java", HELLO)
    assert same(user, "javac Hello.java; java Hello", "--profile", "full")


def test_maven_compiles_offline(user):
    user.write("app/src/main/java/Hello.java", HELLO)
    user.write("app/pom.xml", POM)
    script = (
        QUICK
        + """plugins=/usr/share/maven-repo/org/apache/maven/plugins
        version=$(ls -v $plugins/maven-compiler-plugin | grep -v x | tail -n 1)
        mvn -B -q -o -Dmaven.repo.local=/usr/share/maven-repo \\
            org.apache.maven.plugins:maven-compiler-plugin:$version:compile; ls target/classes"""
    )
    assert "Hello.class" in same(user, script)


def test_gradle_compiles_offline(user):
    user.write("app/src/main/java/Hello.java", HELLO)
    user.write("app/build.gradle", "apply plugin: 'java'")
    script = (
        QUICK
        + "gradle -q -g ~/.gradle --offline --no-daemon compileJava; ls build/classes/java/main"
    )
    assert same(user, script, unseen=[".gradle"]) == "Hello.class\n"


def test_go_builds_and_tests(user):
    user.write("app/go.mod", "module a\ngo 1.19\n")
    user.write("app/a.go", "package main\nfunc main() { println() }\n")
    user.write(
        "app/a_test.go", 'package main\nimport "testing"\nfunc TestA(t *testing.T) { main() }'
    )
    assert "ok" in same(user, "go build -buildvcs=false; ./a; go test -vet=off")


def test_cargo_builds_and_tests(user):
    user.write("app/Cargo.toml", '[package]\nname = "a"\nversion = "0.1.0"\n')
    user.write("app/src/main.rs", 'fn main() { println!("hello") }\n#[test]\nfn works() {}\n')
    assert "1 passed" in same(user, "cargo run -q; cargo test -q", unseen=["target"])


def test_cmake_finds_a_library_and_builds(user):
    user.write("app/a.c", "#include <zlib.h>\nint main(void) { return !zlibVersion(); }\n")
    user.write(
        "app/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.16)\nproject(a C)\nfind_package(ZLIB REQUIRED)\n"
        "add_executable(a a.c)\ntarget_link_libraries(a ZLIB::ZLIB)\n",
    )
    assert "Built target a" in same(user, "cmake -B b; cmake --build b; b/a", unseen=["CMakeFiles"])


def test_tput_knows_the_users_terminal(user):
    user.write("own.ti", "own-term|made up,\n\tcolors#77,\n")
    prepare(user, "tic -o ~/.terminfo ~/own.ti")
    assert same(user, "tput colors", env={"TERM": "own-term"}) == "77\n"


def test_fonts_are_the_systems_and_the_users(user):
    rule = "<alias><family>mine</family><prefer><family>monospace</family></prefer></alias>"
    user.write(".config/fontconfig/fonts.conf", f"<fontconfig>{rule}</fontconfig>")
    user.write(".fonts.conf", f"<fontconfig>{rule.replace('mine', 'older')}</fontconfig>")
    prepare(user, 'install -D "$(fc-match -f %{file} serif)" ~/.local/share/fonts/own.ttf')
    assert "own.ttf" in same(
        user, "fc-list | sort; fc-match mine; fc-match older; fc-match sans-serif"
    )


def test_playwright_takes_a_screenshot_with_chromium(user):
    use(user, "playwright-core")
    (package,) = MANAGERS.glob("playwright-core@*/lib/node_modules/playwright-core")
    user.write("app/shoot.js", SCREENSHOT)
    same(user, f"node shoot.js {package}; test -s page.png")


def install_python(user, place):
    """A Python that can be moved, as uv's own can. Its project's .venv is made on it."""
    (source,) = MANAGERS.glob("uv@*")
    use(user, "uv")
    user.write(
        "app/pyproject.toml", '[project]\nname = "a"\nversion = "1"\nrequires-python = ">=3"'
    )
    prepare(
        user,
        f"""version=$(python -c 'import platform; print(platform.python_version())')
        prefix={place}; mkdir -p $prefix/bin; cp -a {source}/bin/python* $prefix/bin
        ln -s {source}/lib $prefix/lib
        uv -q venv --python $prefix/bin/python3; uv -q sync --offline; touch .venv/mine""",
    )


def test_uv_keeps_a_venv_on_a_python_of_its_own(user):
    install_python(user, "~/.local/share/uv/python/cpython-$version-linux-$(uname -m)-gnu")
    script = "uv run --frozen python -c 'import os, sys; print(os.path.realpath(sys.executable))'"
    listing = "uv python list --offline --only-installed --managed-python"
    assert "/uv/python/" in same(user, f"{script}; {listing}", unseen=["__pycache__"])


def test_uv_does_not_rebuild_a_venv_on_an_unknown_python(user):
    install_python(user, "~/built")
    result = said(user, "uv run --offline python -c 1", f"--ro {user.home}/built")
    assert result.status != 0 and ".venv/mine" in result.tree


def test_pre_commit_runs_a_hook_in_the_hosts_environment(user):
    hooks = user.new_project("hooks")
    user.write(hooks / ".pre-commit-hooks.yaml", HOOK)
    user.write(hooks / "setup.py", SETUP)
    user.write(hooks / "greet", "#!/bin/sh\necho hello", 0o755)
    user.git("add", ".", cwd=hooks)
    user.git("commit", "-qm", "hooks", cwd=hooks)
    user.git("tag", "v1", cwd=hooks)
    config = f"repos: [{{repo: '{hooks}', rev: v1, hooks: [{{id: greet}}]}}]"
    user.write("app/.pre-commit-config.yaml", config)
    prepare(user, "git add .; PIP_NO_INDEX=1 pre-commit install-hooks")
    assert "hello" in same(user, "pre-commit run | grep -v duration")
