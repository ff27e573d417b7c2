"""What the scan takes for a secret, and what it does where it cannot look."""

import os
import random
import string
import subprocess

import pytest

from harness.secrets import TOKEN, catch_up

LETTERS = string.ascii_letters + string.digits
HEX = "0123456789abcdef"
LONG_AGO = 978307200


def made_up(length, alphabet=LETTERS, seed=0):
    return "".join(random.Random(f"{length} {seed}").choices(alphabet, k=length))


def masked(user):
    rows = (row for row in user.json("validate") if row["kind"] == "secret")
    return {os.path.relpath(row["path"], user.project) for row in rows if row["state"] == "masked"}


def put_all(user, files):
    for name, text in files.items():
        user.write(user.project / name, text)


TOKENS = [
    "AQ.Ab8RN6" + made_up(44, LETTERS + "_-"),
    "ya29." + made_up(120),
    "xai-" + made_up(80),
    *("ABSK" + made_up(128, LETTERS + "+/", seed) for seed in range(20)),
    "bedrock-api-key-" + "YmVkcm9jay5hbWF6b25hd3MuY29t" + made_up(200),
    "gsk_" + made_up(52),
    "pplx-" + made_up(48),
    "r8_" + made_up(37),
    "nvapi-" + made_up(64),
    "abc8Q~" + made_up(34),
    "dapi" + made_up(32, HEX),
    "dckr_pat_" + made_up(27),
    "hvs." + made_up(95),
    made_up(14) + ".atlasv1." + made_up(67),
    "SG." + made_up(22) + "." + made_up(43),
    "sbp_" + made_up(40, HEX),
    "shpat_" + made_up(32, HEX),
    "vcp_" + made_up(56),
    "glcbt-64_" + made_up(20),
]


def test_providers_tokens_are_found_however_they_are_written(user):
    ways = ["{}", "KEY={}\r\n", '{{"key": "a\\n{}"}}', "\ufeffkey: '{}'\n"]
    files = {f"{n}-{w}": way.format(t) for n, t in enumerate(TOKENS) for w, way in enumerate(ways)}
    files["powershell.txt"] = f"$key = {TOKEN}\r\n".encode("utf-16")
    put_all(user, files)
    assert masked(user) == set(files)


def test_files_of_credentials_are_masked(user):
    login = (
        f'{{"tokens": {{"access_token": "{made_up(90)}", "refresh_token": "rt_{made_up(40)}"}}}}'
    )
    files = {
        "codex/auth.json": login,
        "pi/auth.json": f'{{"x": {{"type": "oauth", "refresh": "{made_up(40)}"}}}}',
        "composer/auth.json": '{"http-basic": {"a.test": {"username": "u", "password": "p"}}}',
        "docker/config.json": '{"auths": {"a.test": {"auth": "dTpw"}}}',
        ".npmrc": "registry=https://a.test/\r\n//a.test/:_authToken=0000-made-up\r\n",
        "a/.npmrc": '\ufeff_auth = "dTpw"',
        ".yarnrc.yml": "npmAuthToken: made-up",
        "NuGet.Config": '<add key="ClearTextPassword" value="made-up" />',
        "aws/credentials": "[default]\naws_secret_access_key = made-up",
        "kubeconfig": "users:\n- user:\n    token: made-up",
    }
    names = "terraform.tfstate.backup terraform.tfstate.1700000000.backup .dev.vars .dev.vars.test"
    files |= dict.fromkeys([*names.split(), ".env~", "id_rsa.bak", "a.key.old"], "made-up")
    put_all(user, files)
    assert masked(user) == set(files)
    shown = user.sh(f"cat {' '.join(files)}", status=1).stdout.splitlines()
    assert [line for line in shown if "slop-masked" not in line] == ["registry=https://a.test/"]


def test_files_that_only_resemble_secrets_are_not_masked(user):
    put_all(
        user,
        {
            "locales/auth.json": '{"password": "Password", "key": "Your key", "access": "Access"}',
            ".npmrc": "//a.test/:_authToken=${NPM_TOKEN}\n//b.test/:_authToken=\nfund=false",
            ".yarnrc.yml": 'npmAuthToken: "${NPM_TOKEN}"',
            "docker/config.json": '{"auths": {"a.test": {}}, "credsStore": "pass"}',
            ".terraform.tfstate.lock.info": "{}",
            "notes.txt.bak": "text",
            "scanner": "allow AKIAIOSFODNN7EXAMPLE",
            "code.js": """MSG.SomeRatherLongNameOfAConstant
                FAQ.SomeRatherLongNameOfAComponentThatGoesOnAndOn
                xai-grok-model pul-some-long-name-of-a-class-that-goes-on-and-on-2
                napi_create_a_thing_with_a_long_name_that_goes_on_and_on_and_on_and_on_and_on_2
                dapiSomeRatherLongNameOfSomeFunction""",
        },
    )
    assert masked(user) == set()


def make_deep(user, name, text):
    """A file at a path of more than 4,096 bytes. Returns a command that goes to its folder."""
    step = "d" * 200
    descend = f"for n in $(seq 25); do mkdir -p {step}; cd -P {step}; done"
    subprocess.run(["bash", "-ec", f"{descend}; echo {text} >{name}"], cwd=user.project, check=True)
    return descend


@pytest.mark.parametrize("name", [".env", "notes"])
def test_secret_at_a_very_long_path_is_masked(user, name):
    descend = make_deep(user, name, TOKEN)
    make_deep(user, "plain", "plain")
    result = user.run("-q", "run", "--", "bash", "-ec", f"{descend}; ! cat {name}; cat plain")
    assert result.stdout == "plain\n"


def test_folder_beyond_the_limit_of_depth_refuses_the_launch(user):
    step = "d" * 250
    descend = f"for n in $(seq 135); do mkdir {step}; cd -P {step}; done"
    subprocess.run(["bash", "-ec", descend], cwd=user.project, check=True)
    try:
        assert "cannot look for secrets in" in user.refusal("run", "true")
        user.configure(f"filesystem: {{denied: [{step}]}}")
        user.sh("true")
    finally:
        subprocess.run(["rm", "-r", step], cwd=user.project, check=True)


def test_secret_that_the_agent_could_open_up_is_masked(user):
    user.write(user.project / "notes", TOKEN, 0)
    user.write(user.project / "closed/notes", TOKEN).parent.chmod(0)
    user.write(user.project / "listed/notes", TOKEN).parent.chmod(0o400)
    assert (
        user.sh("chmod 600 notes; chmod 700 closed listed; cat notes */notes", status=1).stdout
        == ""
    )


@pytest.mark.root_only
def test_anothers_folder_refuses_the_launch_only_if_it_can_be_passed(user):
    folder = user.write(user.project / "theirs/.env", TOKEN).parent
    try:
        os.chown(folder, 4321, 4321)
    except OSError:
        pytest.skip("this needs a second user")
    powerless = ["unshare", "-Ur"]
    folder.chmod(0o750)
    user.sh("true", wrap=powerless)
    folder.chmod(0o711)
    assert "cannot look for secrets in" in user.refusal("run", "true", wrap=powerless)


def test_scan_leaves_access_times_alone(user):
    paths = [user.write(user.project / "a/plain", "text"), user.project / "a"]
    for path in paths:
        os.utime(path, (LONG_AGO, LONG_AGO))
    shell = user.shell()
    shell(f"echo text >f; echo {TOKEN} >own; touch -d @{LONG_AGO} f own")
    catch_up(user.project, shell)
    shell.process.communicate()
    paths += [user.project / "f", user.project / "own"]
    assert [path.stat().st_atime for path in paths] == [LONG_AGO] * 4
