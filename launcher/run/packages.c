#include "launcher/run/packages.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "accounts/tree.h"
#include "launcher/host/say.h"
#include "launcher/policy/packages/supply-chain.h"
#include "launcher/policy/packages/uv-age.h"

bool
packages_make_mount_points(const Policy *policy, const Request *request, Mirrors *mirrors,
                           GError **error)
{
    const char *path;
    json_t *kind;
    json_object_foreach(mirrors->mount_points, path, kind) {
        if (access(path, F_OK) == 0)
            continue;
        const Known *known = &known_files[json_integer_value(kind)];
        g_autofree char *parent = g_path_get_dirname(path + strlen(policy->home) + 1);
        g_autofd int folder = tree_make_folder(policy->home, parent, 0700);
        const char *name = strrchr(path, '/') + 1;
        bool is_folder = strchr(known->inside.below, '/') != NULL;
        if (folder >= 0 && (is_folder ? mkdirat(folder, name, 0700)
                                      : mknodat(folder, name, S_IFREG | 0600, 0)) == 0)
            continue;
        int cause = errno;
        if (access(path, F_OK) < 0) { /* or another launch has made it */
            return fail_with(
                error,
                "cannot create %s, on which %s's settings are mounted: %s. Create it, empty.", path,
                known->name, g_strerror(cause));
        }
    }
    return true;
}

void
packages_prepare(const Policy *policy, const Request *request, const Session *session,
                 Mirrors *mirrors)
{
    const char *state = session->state->directory;
    if (json_object_get(mirrors->trees[FILE_PNPM], "storeDir") != NULL)
        g_clear_fd(&(int){tree_make_folder(state, ".cache/" PACKAGES_PNPM_STORE, 0700)}, NULL);
    if (!supply_chain_is_on(request))
        return;

    /* npx runs install scripts with the first sh on a PATH that has each node_modules/.bin above
     * the package. Without this link, only the wrapper's PATH would give it slop's. */
    g_autofd int folder = tree_make_folder(state, ".cache/npm/node_modules/.bin", 0700);
    if (folder < 0 || (symlinkat(PACKAGES_PROGRAM, folder, "sh") < 0 && errno != EEXIST))
        say_debug("cannot make a link for npx in %s: %s", state, g_strerror(errno));
}

static void
tell(const Request *request, const char *lines, bool with_age)
{
    g_auto(GStrv) sentences = notes_explain(lines, request->cwd, request->project->root, with_age);
    for (char **sentence = sentences; *sentence != NULL; sentence++)
        say("in this Jail, %s", *sentence);
}

void
packages_report(const Policy *policy, const Request *request, const State *state,
                const Mirrors *mirrors)
{
    if (!supply_chain_is_on(request))
        return;
    const char *path = g_environ_getenv(policy->environment, NOTES_VARIABLE);
    g_autoptr(GString) text = host_read(path, NOTES_SIZE_MAX);
    const char *notes = text != NULL ? text->str : "";
    if (text != NULL) {
        g_autofd int folder = host_open_parent(path);
        unlinkat(folder, strrchr(path, '/') + 1, 0);
        /* Without an agent, the user has seen what the wrapper said of the age. */
        tell(request, notes, request->agent != NULL);
    }

    const char *cutoff = g_environ_getenv(policy->environment, UV_CUTOFF_VARIABLE);
    g_autofree char *cache = g_build_filename(state->cache, "uv", NULL);
    g_autoptr(GString) found = g_string_new(NULL);
    uv_check_lock(found, request->project->root, notes, mirrors->trees[FILE_UV], cutoff, cache);
    if (!g_str_equal(request->cwd, request->project->root))
        uv_check_lock(found, request->cwd, notes, mirrors->trees[FILE_UV], cutoff, cache);
    tell(request, found->str, true);
}
