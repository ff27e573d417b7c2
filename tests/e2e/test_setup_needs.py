"""What the user's own set-up names: it comes, or is named once with the command that grants it."""

import pytest

from harness.setups import PASSWORD, SETTINGS, TOKEN, amend, inside, market, outside, write
from harness.user import as_agent, as_claude


def test_what_the_set_up_lacks_is_named_once_with_its_command(user):
    script = write(user, "src/tool/dist/main.js", "")
    write(user, "src/tool/package.json", "{}")
    servers = {
        "tool": {"command": "node", "args": [str(script)], "env": {"A": "${HUB}"}},
        "web": {"url": "https://one.test/mcp"},
        "near": {"url": "http://localhost:7001/mcp"},
    }
    write(user, ".claude.json", {"mcpServers": servers})
    user.env["HUB"] = "1"
    grants = ["--ro", user.home / "src/tool", "--forward", "7001", "-e", "HUB"]
    advice = [f"--ro {user.home}/src/tool,", "--forward 7001", "-e HUB", "slop hosts add one.test"]
    assert all(words in user.run("validate", *as_claude()).stdout for words in advice)
    said = inside(user, "true").stderr
    assert all(words in said for words in advice) and inside(user, "true").stderr == ""

    rows = user.json("validate", *as_claude(), *grants, "--allow", "one.test")
    kinds = [(row["kind"], row["value"]) for row in rows if row["kind"].startswith("set-up")]
    assert kinds == [("set-up", str(user.home / ".claude.json")), ("set-up", str(script))]


def test_scripts_and_files_that_the_set_up_names_resolve(user):
    write(user, ".claude/kit/bin/run.sh", '. "$(dirname "$0")/lib.sh"')
    write(user, ".claude/kit/bin/lib.sh", "echo kit")
    write(user, ".claude/kit/bin/prompts.jsonl", PASSWORD)
    write(user, ".claude/kit/steps.md", "steps")
    write(
        user,
        ".claude/commands/go.md",
        "@~/.claude/kit/steps.md\nRun `sh $HOME/.claude/kit/bin/run.sh`.",
    )
    write(user, ".claude/skills/mine/node_modules/a/index.js", "module")
    write(user, "my scripts/line.py", "#!/usr/bin/env python3\nprint('line')", 0o755)
    amend(user, SETTINGS, statusLine={"command": '"$HOME/my scripts/line.py" --short'})
    script = "sh kit/bin/run.sh; ~/my*/line.py; cat kit/steps.md skills/*/*/a/*; ls kit/bin | wc -l"
    result = inside(user, f"cd ~/.claude; {script}")
    assert (result.stdout, result.stderr) == ("kit\nline\nstepsmodule2\n", "")


def test_hook_finds_its_modules_and_programs_and_any_other_file_is_named(user):
    lines = ['. "$(dirname "$0")/../lib/a.sh"', "~/bin/next", "cat ~/.claude/list.txt ~/keys.sh"]
    write(user, ".claude/session-start.sh", "#!/bin/sh\n~/.claude/hooks/guard", 0o755)
    write(user, ".claude/hooks/guard", "\n".join(["#!/bin/sh", *lines]), 0o755)
    write(user, ".claude/lib/a.sh", "echo lib")
    write(user, "bin/next", "#!/bin/sh\necho next", 0o755)
    files = [write(user, path, "") for path in (".claude/list.txt", "keys.sh")]
    result = inside(user, "~/.claude/session-start.sh", status=1)
    assert result.stdout == "lib\nnext\n" and all(f"--ro {x}" in result.stderr for x in files)
    inside(user, "~/.claude/session-start.sh", "--ro", files[0], "--ro", files[1])

    write(user, ".claude/todos/1", "")
    rows = user.json("validate", *as_claude(), "--ro", files[0], "--ro", files[1])
    assert [row["source"] for row in rows if row["kind"] == "set-up left out"] == [
        "no part of it"
    ] * 2


def test_of_a_marketplace_that_is_a_project_only_the_plugins_come(user):
    shop = market(user)
    write(user, shop / "src/customers.csv", PASSWORD)
    outside(user, "claude", "plugin", "marketplace", "add", shop)
    user.sh("echo x > README", cwd=shop)
    assert inside(user, f"ls {shop}/").stdout == "kit\n"


def test_plugins_can_be_installed_inside(user):
    shop = market(user, ("kit", "more"))
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "x"]):
        user.git(*words, cwd=shop)
    write(user, ".gitconfig", f'[url "file://{shop}"]\ninsteadOf = https://shop.test/shop.git')
    outside(user, "claude", "plugin", "marketplace", "add", "https://shop.test/shop.git")
    outside(user, "claude", "plugin", "install", "kit@shop")
    assert "✘" not in inside(user, "claude plugin list").stdout
    script = "claude plugin install more@shop"
    listed = inside(user, f"{script} && claude plugin list", "--ro", shop).stdout
    assert "❯ kit@shop" in listed and "❯ more@shop" in listed and "✘" not in listed
    assert "more@" not in outside(user, "claude", "plugin", "list")


def test_pi_package_can_be_removed_inside(user):
    write(user, ".pi/agent/npm/package.json", {"dependencies": {"kit": "1.0.0"}})
    kept = write(user, ".pi/agent/npm/node_modules/kit/package.json", {"name": "kit"})
    write(user, ".pi/agent/settings.json", {"packages": ["npm:kit"]})
    user.sh("pi remove npm:kit", *as_agent("pi"), "-e", "npm_config_offline=true")
    assert "kit" not in user.sh("pi list", *as_agent("pi")).stdout and kept.exists()


def test_import_above_the_project_brings_no_secret_history_or_other_projects_file(user):
    files = {
        "notes/plain.md": "@../CLAUDE.md",
        "notes/.env": f"A={PASSWORD}",
        "notes/key.md": TOKEN,
        "notes/settings.json": '{"DB_PASSWORD": "made-up-private"}',
        ".bash_history": "private",
        ".ssh/config": "private",
        ".claude/projects/other/1.md": "private",
        "other/README.md": "private",
    }
    user.sh("true", cwd=user.new_project("other"))
    for path, text in files.items():
        write(user, path, text)
    write(user, "CLAUDE.md", "\ufeff\r\n" + "".join(f"@{path}\r\n" for path in files))
    show = f"cd; cat {' '.join(files)} 2>/dev/null; true"
    result = inside(user, show)
    assert result.stdout == "@../CLAUDE.md"
    assert all(f"--ro {user.home}/{path}" in result.stderr for path in list(files)[-2:])
    assert all(f"{user.home}/{path}" in result.stderr for path in list(files)[1:])
    assert f"--ro {user.home}/.ssh" not in result.stderr
    assert user.sh(show, *as_agent("pi")).stdout == ""

    user.run("unmask", user.home / "notes/key.md")
    assert inside(user, show).stdout == f"@../CLAUDE.md{TOKEN}"


@pytest.mark.parametrize("is_clone", [False, True])
def test_instructions_above_reach_out_of_their_folder_only_for_the_users_markdown(user, is_clone):
    if is_clone:
        user.new_project("src")
    user.project = user.new_project("src/app")
    paths = ["src/near.txt", "notes/far.md", "notes/taxes.txt", "src/.claude/rules/a/b/c/d/e.md"]
    for path in paths:
        write(user, path, f"{path} ")
    write(user, "src/CLAUDE.md", "@near.txt @~/notes/far.md @../notes/taxes.txt")
    (user.home / "src/.claude/rules/loop").symlink_to(".")
    result = inside(user, f"cd; cat {' '.join(paths)} 2>/dev/null; true")
    lacking = paths[1:3] if is_clone else paths[2:3]
    assert result.stdout.split() == [path for path in paths if path not in lacking]
    assert all(f"--ro {user.home}/{path}" in result.stderr for path in lacking)


def test_clone_leads_nowhere_outside_itself_whoever_imports_it(user):
    user.new_project("src/kit")
    user.project = user.new_project("src/kit/.claude/worktrees/app")
    paths = ["src/kit/AGENTS.md", "src/style.md", "notes/diary.md", "src/list.csv", "notes/b.md"]
    for path in [*paths, "Documents/plan.md"]:
        write(user, path, f"{path} ")
    write(user, "src/CLAUDE.md", "@style.md @kit/more.md @kit/link.md")
    write(user, "src/kit/.claude/CLAUDE.md", "@../AGENTS.md @../../style.md")
    write(user, "src/kit/more.md", "@~/notes/diary.md @../list.csv")
    (user.home / "src/kit/link.md").symlink_to("../../notes/b.md")
    (user.home / "src/kit/.claude/rules").symlink_to("../../../Documents")
    result = inside(user, f"cd; cat {' '.join(paths)} src/kit/link.md 2>/dev/null; true")
    assert result.stdout.split() == paths[:2]
    named = {word for word in result.stderr.replace(str(user.home), "").split() if word[0] == "/"}
    assert {"/notes/diary.md", "/src/list.csv", "/src/kit/link.md"} <= named
    assert "style.md" not in result.stderr and "plan.md" not in result.stderr


@pytest.mark.parametrize("folder", ["dotfiles", ".claude"])
@pytest.mark.parametrize("flags", [[], ["--ro", ".."]])
def test_linked_instructions_above_import_from_where_they_lie(user, folder, flags):
    user.project = user.new_project("src/app")
    write(user, f"{folder}/work.md", "Made-up work @style.md")
    write(user, f"{folder}/style.md", "Made-up style")
    (user.home / "src/CLAUDE.md").symlink_to(f"../{folder}/work.md")
    show = "cd ~/src; cat CLAUDE.md $(dirname $(realpath CLAUDE.md))/style.md"
    assert inside(user, show, *flags).stdout == "Made-up work @style.mdMade-up style"


def test_limit_on_instructions_above_is_said_whichever_file_reaches_it(user):
    user.project = user.new_project("src/app")
    for number in range(499):
        write(user, f"src/.claude/rules/{number:03}.md", "@~/notes/mounted.md" * (number == 498))
    mounted = write(user, "notes/mounted.md", "")
    write(user, "CLAUDE.md", "")
    assert "only 500" in inside(user, "test ! -e ~/CLAUDE.md", "--ro", mounted.parent).stderr
