/* slop init. */
#include "launcher/cli/verbs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "accounts/tree.h"
#include "launcher/cli/starters.h"
#include "launcher/cli/trust.h"
#include "launcher/config/trust.h"
#include "launcher/policy/files/files.h"

#define FOLDER "slop-env"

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

static const Starter *
find_starter(const char *name, GError **error)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (const Starter *starter = starters; starter->name != NULL; starter++) {
        if (name == NULL || g_str_equal(name, starter->name))
            return starter;
        g_string_append_printf(known, "%s%s", starter == starters ? "" : ", ", starter->name);
    }
    call_misuse(error, "unknown template \"%.100s\" (known: %s).", name, known->str);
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
configuration_new(const Starter *starter, char **sets)
{
    g_autofree char *list = g_strjoinv("\", \"", sets);
    return g_strdup_printf(
        "# After a change, run `slop trust`. `slop validate` shows what a launch gets.\n"
        "agent: %s  # what a bare `slop` starts\n"
        "agentMdFile: " FOLDER "/%s\n"
        "rulesDir: " FOLDER "/rules\n"
        "skillsDir: " FOLDER "/skills\n"
        "# globalContext: true  # your own instructions and skills as well\n"
        "# defaultAccount: acme\n"
        "\n"
        "# Hosts beyond the agent's provider%s:\n"
        "# network:\n"
        "#   allow: [\"%s\"]\n"
        "\n"
        "# filesystem:\n"
        "#   mounts: [{path: \"{home}/notes\", mode: ro}]\n"
        "#   denied: [private]\n",
        starter->agent, starter->context_file, *sets != NULL ? ", as the lock files suggest" : "",
        *sets != NULL ? list : "@github");
}

/* The file gets its name only when it is whole, since a later run keeps whatever has that name.
 * Returns false with errno set. */
static bool
create_whole(int directory, const char *name, const char *text)
{
    g_autofree char *draft = g_strdup_printf(".%s.%08x", name, g_random_int());
    g_autofd int fd = openat(directory, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return false;

    bool done = dprintf(fd, "%s", text) >= 0 && fsync(fd) == 0 &&
                (renameat2(directory, draft, directory, name, RENAME_NOREPLACE) == 0 ||
                 (errno == EINVAL && renameat(directory, draft, directory, name) == 0)); /* NFS */
    int cause = errno;
    unlinkat(directory, draft, 0);
    errno = cause;
    return done;
}

/* Sets @is_new, unless something of that name is there already. */
static bool
write_new(const char *root, const char *below, const char *text, bool *is_new, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(below);
    g_autofree char *name = g_path_get_basename(below);
    g_autofd int directory = tree_make_folder(root, folder, 0777);
    *is_new = directory < 0 || faccessat(directory, name, F_OK, AT_SYMLINK_NOFOLLOW) < 0;
    if (directory < 0 || (*is_new && !create_whole(directory, name, text)))
        return fail_with(error, "cannot write %s/%s: %m%s", root, below,
                         errno == ENOSPC || errno == EDQUOT
                             ? ""
                             : ". Its folders must be plain ones, and yours to write.");
    say("%s %s", *is_new ? "wrote" : "kept ", below);
    return true;
}

static bool
write_files(const char *root, const StarterFile *files, GError **error)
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
    const Starter *starter = find_starter(options_get(call->options, OPTION_TEMPLATE), error);
    g_autoptr(Project) project = starter != NULL ? call_project(call, error) : NULL;
    if (project == NULL)
        return -1;

    g_autofree char *context = g_strconcat(
        context_built_in,
        "\n# This project\n\n<!-- What it is, and how to build and test it. -->\n", NULL);
    g_auto(GStrv) sets = suggest_sets(project->root);
    g_autofree char *text = configuration_new(starter, sets);
    bool is_new = false;
    if (!write_files(project->root, (const StarterFile[]){{starter->context_file, context}, {0}},
                     error) ||
        !write_files(project->root, starter_common_files, error) ||
        !write_files(project->root, starter->files, error) ||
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
        say("It is trusted. To start %s: slop", starter->agent);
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
