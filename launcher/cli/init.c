/* slop init, and the templates that it writes into slop-env/. */
#include "launcher/cli/verbs.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "accounts/tree.h"
#include "launcher/cli/trust.h"
#include "launcher/config/trust.h"
#include "launcher/policy/files/files.h"

#define FOLDER "slop-env"

typedef struct {
    const char *path; /* below slop-env/ */
    const char *text;
} InitFile;

typedef struct {
    const char *name;
    const char *agent;
    const char *context_file;
    const InitFile *files; /* beyond the common ones; or NULL */
} InitTemplate;

#define SKILL(name, description, text)                                                             \
    {                                                                                              \
        "skills/" name "/SKILL.md",                                                                \
            "---\nname: " name "\ndescription: " description "\n---\n\n" text                      \
    }

// clang-format off
static const InitFile common_files[] = {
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

static const InitFile neovim_files[] = {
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

/* The first is the usual one. */
static const InitTemplate templates[] = {
    {"claude-code", "claude", "CLAUDE.md"},
    {"claude-code-nvim-dev", "claude", "CLAUDE.md", neovim_files},
    {"pi-agent", "pi", "AGENTS.md"},
    {"opencode", "opencode", "AGENTS.md"},
    {0},
};

static const struct {
    const char *set;
    const char *files[6];
} lock_files[] = {
    {"@npm", {"package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock", "bun.lockb"}},
    {"@pypi", {"uv.lock", "poetry.lock", "Pipfile.lock", "pdm.lock", "requirements.txt"}},
    {"@crates", {"Cargo.lock"}},
    {"@go", {"go.sum"}},
    {"@nix", {"flake.lock"}},
};

char *
init_template_names(void)
{
    GString *names = g_string_new(NULL);
    for (const InitTemplate *template = templates; template->name != NULL; template ++)
        g_string_append_printf(names, "%s%s", template == templates ? "" : ", ", template->name);
    return g_string_free(names, FALSE);
}

static const InitTemplate *
find_template(const char *name, GError **error)
{
    for (const InitTemplate *template = templates; template->name != NULL; template ++)
        if (name == NULL || g_str_equal(name, template->name))
            return template;
    g_autofree char *known = init_template_names();
    call_misuse(error, "unknown template \"%.100s\" (known: %s).", name, known);
    return NULL;
}

static GStrv
suggest_sets(const char *root)
{
    g_autoptr(GStrvBuilder) sets = g_strv_builder_new();
    for (size_t i = 0; i < G_N_ELEMENTS(lock_files); i++) {
        for (const char *const *name = lock_files[i].files; *name != NULL; name++) {
            g_autofree char *path = g_build_filename(root, *name, NULL);
            if (access(path, F_OK) == 0) {
                g_strv_builder_add(sets, lock_files[i].set);
                break;
            }
        }
    }
    return g_strv_builder_end(sets);
}

static char *
configuration_new(const InitTemplate *template, char **sets)
{
    g_autofree char *list = g_strjoinv("\", \"", sets);
    return g_strdup_printf(
        "# After a change, run `slop trust`. `slop validate` shows what a launch gets.\n"
        "agent: %s  # what a bare `slop` starts\n"
        "agentMdFile: " FOLDER "/%s\n"
        "rulesDir: " FOLDER "/rules\n"
        "skillsDir: " FOLDER "/skills\n"
        "# globalContext: false  # without your own settings, skills and plugins\n"
        "# defaultAccount: acme\n"
        "\n"
        "# Hosts beyond the agent's provider%s:\n"
        "# network:\n"
        "#   allow: [\"%s\"]\n"
        "\n"
        "# filesystem:\n"
        "#   mounts: [{path: \"{home}/notes\", mode: ro}]\n"
        "#   denied: [private]\n",
        template->agent, template->context_file, *sets != NULL ? ", as the lock files suggest" : "",
        *sets != NULL ? list : "@github");
}

/* Sets @is_new, unless something of that name is there already. */
static bool
write_new(const char *root, const char *below, const char *text, bool *is_new, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(below);
    g_autofree char *name = g_path_get_basename(below);
    g_autofd int directory = tree_make_folder(root, folder, 0777);
    *is_new = directory < 0 || faccessat(directory, name, F_OK, AT_SYMLINK_NOFOLLOW) < 0;
    if (directory < 0 || (*is_new && !host_create(directory, name, text)))
        return fail_with(error, "cannot write %s/%s: %m%s", root, below,
                         errno == ENOSPC || errno == EDQUOT
                             ? ""
                             : ". Its folders must be plain ones, and yours to write.");
    say("%s %s", *is_new ? "wrote" : "kept ", below);
    return true;
}

static bool
write_files(const char *root, const InitFile *files, GError **error)
{
    for (; files != NULL && files->path != NULL; files++) {
        g_autofree char *below = g_build_filename(FOLDER, files->path, NULL);
        if (!write_new(root, below, files->text, &(bool){false}, error))
            return false;
    }
    return true;
}

static int
verb_init(const Call *call, GError **error)
{
    const InitTemplate *template =
        find_template(options_get(call->options, OPTION_TEMPLATE), error);
    g_autoptr(Project) project = template != NULL ? call_project(call, error) : NULL;
    if (project == NULL)
        return -1;

    g_autofree char *context = g_strconcat(
        context_built_in,
        "\n# This project\n\n<!-- What it is, and how to build and test it. -->\n", NULL);
    g_auto(GStrv) sets = suggest_sets(project->root);
    g_autofree char *text = configuration_new(template, sets);
    bool is_new = false;
    if (!write_files(project->root, (const InitFile[]){{template->context_file, context}, {0}},
                     error) ||
        !write_files(project->root, common_files, error) ||
        !write_files(project->root, template->files, error) ||
        !write_new(project->root, CONFIG_PROJECT_FILE, text, &is_new, error))
        return -1;

    /* The new file chooses no Account, so it takes no trusted one's place unasked. */
    g_autofree char *in_force = trust_find_in_force(call->places, project);
    g_autoptr(GBytes) bytes = g_bytes_new(text, strlen(text));
    if (is_new && in_force == NULL && !trust_give(call->places, project, bytes, error))
        return -1;

    g_autofree char *words = g_strjoinv(" ", sets);
    if (is_new && in_force != NULL)
        say("It would take the place of %s, which you trusted. To accept that: slop trust",
            in_force);
    else if (is_new)
        say("It is trusted. To start %s: slop", template->agent);
    else
        say("Your " CONFIG_PROJECT_FILE " is as it was. To use " FOLDER
            "/, set agentMdFile, rulesDir and skillsDir there.");
    if (*sets != NULL)
        say("The lock files suggest hosts. Allow them in " CONFIG_PROJECT_FILE
            ", or for yourself alone with: slop hosts add --project %s",
            words);
    return 0;
}

const Verb init_verbs[] = {
    {"init", NULL, verb_init, OPERANDS_NONE, TAKES(TEMPLATE), "[--template TEMPLATE]",
     "Writes a `slop.yaml`, instructions and skills. The template is `claude-code` (the default), "
     "`claude-code-nvim-dev`, `pi-agent` or `opencode`.",
     "  slop init [--template T]            Write a slop.yaml, with context and skills\n"},
    {0},
};
