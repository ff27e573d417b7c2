"""Telling the files that a Jail wrote from the user's."""

import pytest

from harness.secrets import TOKEN, catch_up
from harness.user import finish, wait_until

FEW_DESCRIPTORS = "resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))"


def python(code):
    return f"python3 -c 'import os, resource, shutil, subprocess\n{code}' 2>/dev/null"


def is_readable(user, shell, name):
    """Now, and in the next launch."""
    catch_up(user.project, shell)
    count = f"cat {name} 2>&- | grep -c {TOKEN}; true"
    now = shell(count)
    finish(shell.process)
    assert user.sh(count).stdout == now
    return now != "0\n"


@pytest.mark.parametrize(
    "exists, script",
    [
        (True, python('open("n.txt", "x")')),
        (True, python('os.open("n.txt", os.O_CREAT | os.O_RDONLY)')),
        (True, python(f'{FEW_DESCRIPTORS}; open("n.txt", "w")')),
        (False, python(f'{FEW_DESCRIPTORS}; open("n.txt", "w")')),
        (False, python('open("n.txt", "r+")')),
        (True, ": >>n.txt"),
        (True, "echo more >>n.txt"),
        (False, "for n in $(seq 200); do echo $n >>n.txt; done"),
        (True, "exec 7>>n.txt"),
        (False, "exec 7>n.txt 8>&7; echo held >&7"),
        (False, "echo a >n.txt; rm n.txt"),
    ],
    ids="""exclusive read-only no-descriptor no-descriptor-new absent empty-append append
        many-appends held held-new removed""".split(),
)
def test_token_that_the_user_saves_after_the_agents_open_is_masked(user, exists, script):
    if exists:
        user.write(user.project / "n.txt", "plain")
    shell = user.shell()
    shell(f"{script}; sleep 0.2")
    catch_up(user.project, shell)
    user.write(user.project / "n.txt", TOKEN)
    assert not is_readable(user, shell, "n.txt")


@pytest.mark.parametrize(
    "script",
    [
        f"exec 7>n.txt; sleep 0.2; echo {TOKEN} >&7",
        f"exec 7>>n.txt; sleep 0.2; echo {TOKEN} >>n.txt; echo more >&7",
        f"exec 7>t; mv t n.txt; sleep 0.1; echo {TOKEN} >&7; exec 7>&-",
        f"echo {TOKEN} >>plain; mv plain n.txt",
        f"for n in $(seq 30); do echo {TOKEN} >>n.txt & done; wait",
        f"for n in $(seq 300); do echo {TOKEN} >t; mv t n.txt; done",
        f"mkdir node_modules; echo {TOKEN} >node_modules/t; sleep 0.1; mv node_modules/t n.txt",
        f"mkdir a; echo {TOKEN} >a/t; mv a b; ln b/t n.txt",
        f"echo {TOKEN} >n.txt; sleep 0.1; touch -c -d 2001-01-01 n.txt; sleep 0.1; echo >>n.txt",
        f"echo {TOKEN} >n.txt; sleep 0.1; " + python('open("n.txt", "a")'),
        f"echo x {TOKEN} >n.txt; sleep 0.1; " + python('open("n.txt", "r+").write("y")'),
        f"echo {TOKEN} >$TMPDIR/t; " + python('shutil.copy2(os.environ["TMPDIR"] + "/t", "n.txt")'),
        python(
            f'subprocess.Popen("sleep 0.1; echo {TOKEN}", shell=True, stdout=open("n.txt", "w"))'
        )
        + "; sleep 0.4",
    ],
    ids="""held held-and-appended held-and-renamed appended at-once replaced from-skipped linked
        touched reopened edited-in-place copied handed-on""".split(),
)
def test_token_that_the_agent_writes_stays_readable(user, script):
    user.write(user.project / "plain", "the user's")
    shell = user.shell()
    shell(script)
    assert is_readable(user, shell, "n.txt")


def test_agents_file_from_an_earlier_launch_can_be_added_to(user):
    user.sh(f"echo {TOKEN} >n.txt")
    (user.project / "n.txt").touch()
    shell = user.shell()
    shell("echo more >>n.txt")
    assert is_readable(user, shell, "n.txt")


def test_twenty_thousand_fixtures_all_stay_the_agents(user):
    shell = user.shell()
    shell("mkdir f; for n in $(seq 20000); do echo own >f/$n.key; done")
    count = "cat f/*.key | wc -l"
    user.write(user.project / "last.key", "the user's")
    wait_until(lambda: shell("cat last.key") == "", 60)
    assert shell(count) == "20000\n"
    finish(shell.process)
    assert user.sh(count).stdout == "20000\n"


def test_large_file_whose_times_the_agent_sets_later_stays_readable(user):
    shell = user.shell()
    shell(f"(echo {TOKEN}; seq 300000) >n.txt")
    catch_up(user.project, shell)
    shell("touch -c -d 2001-01-01 n.txt")
    assert is_readable(user, shell, "n.txt")


def test_files_whose_times_the_agent_sets_while_they_are_judged_stay_readable(user):
    code = f"""
import os
for i in range(300):
    with open(f"{{i}}.txt", "w") as file:
        file.write("some text\\n" * 20000 + "{TOKEN}")
    for time in range(20):
        os.utime(f"{{i}}.txt", (time, time))
"""
    user.python(code)
    assert user.sh("grep -l ghp_ *.txt | wc -l").stdout == "300\n"
