#include "launcher/cli/starters.h"

#define SKILL(name, description, text)                                                             \
    {                                                                                              \
        "skills/" name "/SKILL.md",                                                                \
            "---\nname: " name "\ndescription: " description "\n---\n\n" text                      \
    }

// clang-format off
const StarterFile starter_common_files[] = {
    {"rules/working.md",
     "# Working here\n\n"
     "- Read the code around a change first, and follow its style.\n"
     "- Run the tests before you say that something works, and say what you did not run.\n"
     "- Commit small steps. Do not push, or rewrite published history, unless you are asked to.\n"},
    SKILL("diagnose", "Find the cause of a bug or a failing test before changing code.",
     "1. Get one command that shows the failure, and make it as small and quick as you can.\n"
     "2. If it involves the network or a missing file, check `$SLOP_LOG_PATH` first: the Jail may be\n"
     "   the cause, and then the user must be asked.\n"
     "3. Write down the likely causes, and for each an observation that would rule it out.\n"
     "4. Test them one at a time. Keep probes and logs in `$TMPDIR`.\n"
     "5. Fix the cause, keep the command as a test, and remove the probes.\n"),
    SKILL("test-first", "Add or change behaviour by writing a failing test first.",
     "1. Write one test for the next small piece of behaviour, through the public interface.\n"
     "2. Run it, and see that it fails for the reason that you expect.\n"
     "3. Write the least code that passes it, and run the tests around it.\n"
     "4. Tidy up while they pass, commit, and go on with the next piece.\n"),
    SKILL("handoff", "Leave the state of unfinished work for the user or a later session, or pick it up.",
     "To hand off, write `$SLOP_EXCHANGE_DIR/handoff.md`: the goal, what is done and how it was\n"
     "checked, what is left, what was tried in vain, and the next command to run. Name commits and\n"
     "files instead of quoting them, and put no secret in it. Tell the user its full path.\n\n"
     "To pick up, read that file, and check it against `git status` and `git log` before you go on.\n"),
    SKILL("worktrees", "Work on another branch beside the current one, without disturbing the checkout.",
     "Only the project can be written, so worktrees go inside its git directory:\n\n"
     "```sh\n"
     "git worktree add -b BRANCH \"$(git rev-parse --git-common-dir)/slop-worktrees/BRANCH\"\n"
     "```\n\n"
     "`wt switch --create BRANCH` does the same, if `wt` is installed. Dependencies must be installed\n"
     "there anew. When the branch is merged, run `git worktree remove` on it.\n"),
    SKILL("review-diff", "Review the current changes before they are committed or handed over.",
     "1. Read all of `git diff HEAD`, and the files that `git status` lists as new.\n"
     "2. Look for what was not asked for, cases that are not handled, missing tests, and leftovers.\n"
     "3. Point out changes to files that the user's tools run by themselves, such as `.envrc`,\n"
     "   editor tasks and build scripts.\n"
     "4. Report the worst first, each with its file and line. If `hunk` is installed, the user can\n"
     "   follow along with it.\n"),
    {0},
};

static const StarterFile neovim_files[] = {
    {"rules/neovim.md",
     "# Neovim plugins\n\n"
     "- Modules go in `lua/NAME/`. `plugin/NAME.lua` only defines commands, and requires nothing until\n"
     "  one is run.\n"
     "- Annotate public functions with `---@param` and `---@return`.\n"
     "- Look an API up in the installed version's help, under `$VIMRUNTIME/doc`, before you use it.\n"},
    SKILL("neovim-check", "Type-check a Neovim plugin with lua-language-server, and run its tests headless.",
     "Check the types. The server must be told where it may write, and of Neovim's own:\n\n"
     "```sh\n"
     "export VIMRUNTIME=$(nvim --clean --headless +'lua io.write(vim.env.VIMRUNTIME)' +q)\n"
     "lua-language-server --check=. --configpath=\"$PWD/slop-env/luarc.json\" \\\n"
     "    --logpath=\"$TMPDIR/luals\" --metapath=\"$TMPDIR/luals-meta\"\n"
     "```\n\n"
     "Run a test without a screen or the user's configuration. An error makes it exit 1:\n\n"
     "```sh\n"
     "nvim --clean --headless --cmd 'set runtimepath^=.' -l tests/NAME.lua\n"
     "```\n\n"
     "If either program is missing, ask the user to put it on PATH.\n"),
    {"luarc.json",
     "{\n"
     "  \"runtime.version\": \"LuaJIT\",\n"
     "  \"workspace.library\": [\"${env:VIMRUNTIME}/lua\"],\n"
     "  \"workspace.checkThirdParty\": false\n"
     "}\n"},
    {0},
};
// clang-format on

const Starter starters[] = {
    {"claude-code", "claude", "CLAUDE.md"},
    {"claude-code-nvim-dev", "claude", "CLAUDE.md", neovim_files},
    {"pi-agent", "pi", "AGENTS.md"},
    {"opencode", "opencode", "AGENTS.md"},
    {0},
};
