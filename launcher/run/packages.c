#include "launcher/run/packages.h"

#include <string.h>
#include <unistd.h>

#include "launcher/host/say.h"
#include "launcher/policy/packages/uv-age.h"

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
