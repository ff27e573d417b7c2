"""What a Jail is shown in the place of a masked file."""

import json

import pytest

from harness.secrets import TOKEN, catch_up
from harness.user import finish, wait_until

KEPT = """\
EMPTY=
DEBUG=true
export PORT = 3000
RATE=0.25
myAppApiUrl=http://localhost
NODE_ENV="development"
LOG_LEVEL='WARN'
DB_HOST=db
API=api.eu-west-1.example.com:8443
BIND=127.0.0.1
SITE_URL=http://localhost:3000/api/v1/
DATABASE_URL=postgres://db01.internal:5432/app_dev
SQLITE=file:./dev.db
VITE_TITLE="My app # one"
NEXT_PUBLIC_API_URL=https://api.example.com/?page=2
"""
MASKED = [
    ("DB_PASSWORD", "true"),
    ("apiKey", "12345"),
    ("PIN", "1234"),
    ("ACCOUNT", "123456"),
    ("ADMIN", "hunter2"),
    ("PHRASE", "correct.horse.battery"),
    ("DATABASE", "postgres://me:hunter2@db/app"),
    ("REPO", "https://hunter2@example.com/app"),
    ("FEED", "https://example.com/feed?u=hunter2"),
    ("CHAT", "https://hooks.example.com/T01/aB3dE5fG7hI9"),
    ("PING", "https://example.com/123e4567-e89b-12d3-a456-426614174000"),
    ("LINK", "https://example.com/token/hunter"),
    ("REF_URL", "https://qwertzuiopasdfghjklm.example.com"),
    ("VITE_API_KEY", "hunter2"),
    ("VITE_GITHUB", TOKEN),
    ("VITE_URL", "https://me:hunter2@example.com"),
    ("VITE_GET", '"curl -s -u me:hunter2 example.com"'),
    ("VITE_A", "1 ADMIN=hunter2"),
    ("VITE_B", '"forgotten\nADMIN=hunter2\nC="'),
    ("CERT", '"first\nhunter2=1\n\\"\nhunter2=2"'),
    ("OTHER", "'first\nhunter2=1'"),
    ("LONG", "first\\\nhunter2=1"),
    ("ODD", "hunter2'("),
]
IN_DOUBT = [
    "A=1\nhunter2\n",
    'A="open\nhunter2=1\n',
    'A="closed" hunter2\n',
    "A='x\\'\nhunter2=1\n'\n",
    'A=x"y\nhunter2=z"\n',
    "A=(x\nhunter2=z)\n",
    "A=MIIE\nhunter2=\n",
    "A=MIIE\nhunter==\n",
    "aB3dE5fG7hI9=1\n",
    "A=1\n\0hunter2=1\n",
    "A=1\n" * 300000,
]


def is_closed(name):
    return f"! cat {name} 2>&- && test -s {name}"


@pytest.mark.parametrize(
    "start, ending", [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")], ids=["LF", "CRLF", "CR"]
)
def test_env_file_keeps_its_names_and_harmless_values(user, start, ending):
    masked = "".join(f"{name}={value}  # hunter2\n\n" for name, value in MASKED)
    text = start + f"# hunter2\n{masked}{KEPT}"[:-1].replace("\n", ending)
    names = [".env", ".env.local", "deploy/prod.env", ".dev.vars"]
    for name in names:
        user.write(user.project / name, text)
    shown = "".join(f"{name}=slop-masked\n" for name, _ in MASKED) + KEPT
    assert user.sh(f"cat {' '.join(names)}; ! (: >>.env) 2>&-").stdout == shown * len(names)
    assert (user.project / ".env").read_bytes() == text.encode()


def test_env_file_in_doubt_fails_to_open_and_the_user_is_told(user):
    for number, text in enumerate(IN_DOUBT):
        user.write(f"app/{number}/.env", text)
    user.write("app/.env.gpg", b"\x85\x01\0")
    told = user.sh(f"for f in */.env .env.gpg; do {is_closed('$f')} || exit; done").stderr
    assert "/0/.env is masked, and cannot be opened at all, since its line 2" in told
    assert ".env.gpg" not in told and "hunter" not in told


@pytest.mark.parametrize("change", ["echo B=1 >>.env", "sed -i s/A/B/ .env"])
def test_changing_a_masked_file_names_the_command(user, change):
    user.write("app/.env", "A=1\n")
    result = user.sh(change, status=None)
    assert result.returncode != 0 and "slop unmask" in result.stderr
    assert user.sh("cat .env; mkdir new; echo A=1 >new/.env").stderr == ""


def test_npmrc_keeps_its_registries(user):
    registry = "@acme:registry=https://npm.example.com/private/\n"
    user.write("app/.npmrc", f"; note\n{registry}//npm.example.com/:_authToken=hunter2\n")
    assert user.sh("cat .npmrc").stdout == f"{registry}//npm.example.com/:_authToken=slop-masked\n"


def test_example_is_judged_by_content_alone(user):
    for name in (".env.example", ".env.sample", ".env.local.template"):
        user.write(user.project / name, "# Fill in\nKEY=changeme\n")
    user.write("app/real/.env.example", f"A={TOKEN}\n")
    shown = user.sh("cat .env.* real/.env.example").stdout
    assert shown == "# Fill in\nKEY=changeme\n" * 3 + "A=slop-masked\n"


def test_users_own_rules_and_scanner_outrank_a_harmless_look(user):
    user.write("app/.env", "VITE_A=corp-1\nVITE_B=b\nPORT=1\n")
    user.configure("filesystem: {secretPatterns: ['corp-\\d']}")
    assert user.sh("cat .env").stdout == "VITE_A=slop-masked\nVITE_B=b\nPORT=1\n"
    user.configure("filesystem: {secretPatterns: ['=b\\nPORT']}")
    user.sh(is_closed(".env"))
    user.configure("""filesystem: {secretScanner: "echo '[{\\"File\\": \\".env\\"}]'"}""")
    assert user.sh("cat .env").stdout == "VITE_A=slop-masked\nVITE_B=slop-masked\nPORT=1\n"


def test_copy_follows_the_users_edits(user):
    env = user.write("app/.env", "PORT=1\n")
    shell = user.shell()
    for text, shown in [
        ("PORT=2\nA=hunter2\n", "PORT=2\nA=slop-masked\n"),
        ("PORT\n", "closed\n"),
        ("PORT=3\n", "PORT=3\n"),
    ]:
        env.write_text(text)
        wait_until(lambda shown=shown: shell("cat .env 2>&- || echo closed") == shown)

    draft = user.write("app/draft", f"PORT=4\nA={TOKEN}\n")
    catch_up(user.project, shell)
    assert shell(f"{is_closed('draft')}; echo $?") == "0\n"
    draft.rename(env)
    wait_until(lambda: shell("cat .env 2>&-") == "PORT=4\nA=slop-masked\n")
    finish(shell.process)


def test_lease_on_a_copy_does_not_hold_up_the_guard(user):
    env = user.write("app/.env", "PORT=1\n")
    code = """import fcntl, os, signal, time
signal.signal(signal.SIGIO, signal.SIG_IGN)
fcntl.fcntl(os.open(".env", os.O_RDONLY), fcntl.F_SETLEASE, fcntl.F_RDLCK)
print(flush=True); time.sleep(60)"""
    process = user.start("-q", "run", "--", "python3", "-c", code)
    process.stdout.readline()
    env.write_text("PORT=2\n")
    assert f"mask {env}" in process.communicate(timeout=8)[1]


def test_other_masked_file_fails_to_open_and_the_agent_can_list_them(user):
    names = [user.write(f"app/{name}", TOKEN) for name in (".env", "a.key", "b\nc")]
    for job in ("cp a.key x", "tar cf x a.key", "wc -c <a.key", "python3 a.key"):
        assert not user.can(job)
    listed = user.sh("cat /run/slop/gate/masked").stdout
    assert listed.splitlines() == [str(name).replace("\n", "?") for name in names]
    assert json.loads(user.sh("slop status --json").stdout)[0]["masked"] == listed.splitlines()
    names[1].chmod(0o755)
    assert user.can("test -x a.key && ! ./a.key")
    user.run("unmask", "a.key")
    assert user.can("cp a.key x")


@pytest.mark.parametrize("add", ["add -N .env", "update-index --add .env"])
def test_copy_is_never_staged(user, add):
    env = user.write("app/.env", "A=hunter2\n")
    user.sh(f"/usr/bin/git {add}")
    assert user.git("ls-files") == ""
    assert env.read_text() == "A=hunter2\n"


def test_what_the_user_staged_of_a_masked_file_stays(user):
    user.write("app/.env", "A=hunter2\n")
    user.sh("true")
    user.git("add", ".env")
    assert user.sh("touch a; /usr/bin/git add a").stderr == ""
    user.sh("/usr/bin/git add -A")
    assert user.git("show", ":.env") == "A=hunter2\n"
