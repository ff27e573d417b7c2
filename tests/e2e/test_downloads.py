"""What tools have downloaded on the host, and the interpreters of a project's environments."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from harness.user import finish

SCRIPT = 0o755
SECRET = "hunter2"
DOWNLOADS = [
    ".local/share/uv/python/cpython-3.12.1-linux",
    ".local/share/uv/tools/ruff",
    ".cache/ms-playwright/chromium_headless_shell-1200",
    ".cache/puppeteer/chrome/linux-140.0",
    ".cache/Cypress/14.0.0/Cypress",
    ".cache/node/corepack/v1/pnpm/10.0.0",
    ".cache/pre-commit/repoabc",
    ".nvm/versions/node/v18.0.0",
    ".local/share/fnm/node-versions/v18.0.0/installation",
    ".sdkman/candidates/java/21-tem",
    ".gradle/wrapper/dists/gradle-8-bin/abc/gradle-8",
    ".m2/wrapper/dists/apache-maven-3/abc",
    ".rustup/toolchains/stable",
]


def install(user, folder, name="run"):
    return user.write(f"{folder}/{name}", "#!/bin/sh\necho ran", SCRIPT)


def test_downloads_run_stay_as_they_are_and_leave_room_for_the_jails_own(user):
    for folder in DOWNLOADS:
        install(user, folder)
    each = f"cd; for x in {' '.join(DOWNLOADS)}; do ({{}}) || exit; done".format
    script = 'test "$(realpath $x)" = ~/$x && $x/run && ! touch $x/run $x/new 2>/dev/null'
    assert user.sh(each(f"{script} && mkdir $x-own")).stdout == "ran\n" * len(DOWNLOADS)
    assert not any((user.home / f"{folder}-own").exists() for folder in DOWNLOADS)

    for folder in DOWNLOADS[::2]:
        shutil.rmtree(user.home / folder)
    assert user.can(f"cd; ls -d {'-own '.join(DOWNLOADS[1::2])}-own {DOWNLOADS[2]}-own")
    assert user.sh(f"cd; ls -d {' '.join(DOWNLOADS[::2])}; true").stdout == ""


def test_download_is_found_where_the_user_has_moved_it(user):
    install(user, "browsers/chromium-1")
    install(user, "data/uv/python/cpython-3.12.1")
    (user.home / "data/uv/python/cpython-3.12").symlink_to("cpython-3.12.1")
    env = {
        "PLAYWRIGHT_BROWSERS_PATH": f"{user.home}/browsers",
        "XDG_DATA_HOME": f"{user.home}/data",
    }
    script = "$PLAYWRIGHT_BROWSERS_PATH/chromium-1/run; $UV_PYTHON_INSTALL_DIR/cpython-3.12/run"
    assert user.sh(script, env=env).stdout == user.sh(script, env=env).stdout == "ran\nran\n"

    user.sh("true", "--rw", user.home / "browsers")  # from now on, a Jail could have written it
    assert not user.can("test -e ~/browsers", env=env)


def test_variable_that_names_a_place_in_the_project_stands(user):
    install(user, DOWNLOADS[2])
    env = {"PLAYWRIGHT_BROWSERS_PATH": "0", "UV_PYTHON_INSTALL_DIR": f"{user.project}/pythons"}
    (user.project / "pythons").symlink_to(install(user, "private/a").parents[1])
    assert user.sh(f"printenv {' '.join(env)}; ! ls ~/private", env=env).stdout.split() == [
        *env.values()
    ]


def test_launch_under_full_takes_no_download_from_a_running_one(user):
    held = user.hold(then=install(user, DOWNLOADS[2]))
    user.sh("true", "--profile", "full")
    assert finish(held) == "ran\n"


def test_of_too_many_downloads_the_newest_come(user):
    for number in range(100):
        os.utime(install(user, f".cache/pre-commit/repo{number}").parent, (0, 0))
    result = user.sh(install(user, ".cache/pre-commit/repoz"))
    assert "the newest 100" in result.stderr
    assert user.sh("true", "--ro", user.home / ".cache/pre-commit").stderr == ""


def test_no_token_comes_with_a_download(user):
    url = f"https://kim:{SECRET}@git.example/hooks"
    user.write(".cache/ms-playwright/mcp-chrome-1a2b/Cookies", SECRET)
    user.write(".cache/pre-commit/repo1/.git/config", f"[remote]\nurl = {url}")
    user.write(".cache/pre-commit/patch1", SECRET)
    user.write(".local/share/uv/tools/a/uv-receipt.toml", f'name = "a"\nindex-url = "{url}"\n')
    user.write(".nvm/versions/node/v1/etc/npmrc", f"_authToken={SECRET}")
    user.write(".sdkman/candidates/maven/3/conf/settings.xml", f"<password>{SECRET}</password>")
    with closing(sqlite3.connect(user.home / ".cache/pre-commit/db.db")) as database, database:
        database.execute("CREATE TABLE repos (repo, ref, path)")
        for repo in (url, "https://git.example/open"):
            row = repo, "v1", f"{user.home}/.cache/pre-commit/repo1"
            database.execute("INSERT INTO repos VALUES (?, ?, ?)", row)

    assert user.sh(f"grep -Rsl {SECRET} ~; true").stdout == ""
    for _ in range(2):  # as after "pre-commit clean"
        assert user.can("cd ~/.cache/pre-commit && grep example/open db.db && : >db.db")
    assert user.can("grep name ~/.local/share/uv/tools/a/uv-receipt.toml")
    user.configure("filesystem: {denied: [~/.local/share/uv]}")
    assert not user.can("test -e ~/.local/share/uv")


def test_jail_cannot_lead_slop_out_of_its_cache(user):
    install(user, ".cache/pre-commit/repo1")
    install(user, DOWNLOADS[7])
    (victim := user.home / "victim/empty").mkdir(parents=True)
    back = "../" * 20 + str(victim)
    user.sh(
        f"cd ~/.cache; ln -s {victim.parent} link; echo junk >pre-commit/db.db;"
        f"printf '%s\\0' {victim} {back} link/empty >.slop-downloads"
    )
    assert user.can("grep -q SQLite ~/.cache/pre-commit/db.db")

    user.sh(f"cd ~/.cache/nvm; mv versions old; ln -s {victim} versions")
    assert "slop gc --yes" in user.refusal("run", "true")
    assert list(victim.iterdir()) == []
    user.run("gc", "--yes")
    assert user.can(f"~/{DOWNLOADS[7]}/run")


@pytest.mark.parametrize("is_moved", [False, True])
def test_mount_in_a_cache_leaves_the_rest_of_it_lasting(user, is_moved):
    if is_moved:
        (user.home / "disk").mkdir()
        (user.home / ".cache").symlink_to("disk")
    flags = []
    for folder in (".cache/ms-playwright", ".m2/repository/org"):
        flags += ["--ro", install(user, folder).parent]
    user.sh("~/.cache/ms-playwright/run && touch ~/.cache/a ~/.m2/repository/a", *flags)
    assert user.can("ls ~/.cache/a ~/.m2/repository/a")
    assert not (user.home / ".cache/a").exists()


def make_venv(user, folder, python):
    user.write(f"app/{folder}/pyvenv.cfg", f"\ufeffhome = {python.parent}\r\nversion = 3\r\n")
    (user.project / folder / "bin").mkdir()
    (user.project / folder / "bin/python").symlink_to(python)


def test_venv_finds_an_interpreter_in_a_known_place(user):
    make_venv(user, ".venv", install(user, ".pyenv/versions/3.12/bin", "python3"))
    make_venv(user, "api/.venv", conda := install(user, "miniconda3/bin", "python3"))
    (user.project / "api/.venv/bin/python").unlink()  # as with --copies
    user.write("miniconda3/.condarc", SECRET)
    result = user.sh(f".venv/bin/python; {conda}; touch .venv/a; ! test -e ~/miniconda3/.condarc")
    assert (result.stdout, result.stderr) == ("ran\nran\n", "")


def test_venv_shows_no_secret_variable_of_a_conda_environment(user):
    for name, text in {"a": f'"DB_PASS": "{SECRET}"', "b": '"MODE": "fast"'}.items():
        make_venv(user, f"{name}/.venv", install(user, f".conda/envs/{name}/bin", "python3"))
        user.write(f".conda/envs/{name}/conda-meta/state", f'{{"env_vars": {{{text}}}}}')
    search = f"grep -Rsho 'fast\\|{SECRET}' ~/.conda | sort"
    assert user.sh(search).stdout == "fast\n"
    assert user.sh(search, "--ro", user.home / ".conda/envs/a").stdout == f"fast\n{SECRET}\n"


def test_venv_that_is_a_link_chooses_no_mount_and_names_one(user):
    make_venv(user, "../envs/a", install(user, ".pyenv/versions/3.12/bin", "python3"))
    (user.project / ".venv").symlink_to(venv := user.home / "envs/a")
    assert f"--ro {venv}\n" in user.sh("! test -e ~/envs -o -e ~/.pyenv").stderr
    result = user.sh(".venv/bin/python", "--ro", venv)
    assert (result.stdout, result.stderr) == ("ran\n", "")


def test_venv_chooses_no_other_mount_and_is_kept_from_being_rebuilt(user):
    python = install(user, "my work/installs/bin", "python3")
    install(user, ".pyenv/versions/3.12/bin", "python3")
    make_venv(
        user, ".venv", user.home / ".pyenv/versions/3.12/../../../my work/installs/bin/python3"
    )
    result = user.sh("ls ~/my*; rm -rf .venv; test -L .venv/bin/python")
    assert result.stdout == "" and f"--ro '{python.parent.parent}'" in result.stderr

    result = user.sh(f"'{python}' && rm -r .venv", "--ro", python.parent.parent)
    assert (result.stdout, result.stderr) == ("ran\n", "")


@pytest.mark.user_only
def test_inner_jail_has_the_hosts_downloads_and_none_of_the_outer_jails(user):
    install(user, DOWNLOADS[2])
    user.configure("nesting: true")
    inner = f"~/{DOWNLOADS[2]}/run; ls ~/.cache/ms-playwright; test -s /etc/mime.types"
    script = f"mkdir ~/.cache/ms-playwright/firefox-1; slop -q run -- sh -c '{inner}'"
    assert user.sh(script).stdout == "ran\nchromium_headless_shell-1200\n"


def test_rustup_names_no_other_project(user):
    install(user, ".rustup/toolchains/stable")
    kept = f'[overrides]\n"{user.home}" = "beta"\n"{user.project}/sub" = "nightly"\n'
    user.write(".rustup/settings.toml", f'{kept}"{user.home}/client" = "nightly"\n')
    for _ in range(2):
        assert user.sh("cat ~/.rustup/settings.toml").stdout == kept
