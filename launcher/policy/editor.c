#include "launcher/policy/editor.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "launcher/config/ports.h"
#include "launcher/host/formats/formats.h"
#include "launcher/host/outside.h"

#define FILE_SIZE_MAX (64 << 10)

/* An editor leaves a file PORT.lock, with its folders and a token for that port. */
static bool
has_project_open(const Request *request, const char *path)
{
    g_autofree char *text = outside_read(request->exposure, path, FILE_SIZE_MAX);
    json_auto_t *facts = text != NULL ? format_parse(&format_json, text) : NULL;
    pid_t pid = (pid_t)json_integer_value(json_object_get(facts, "pid"));
    if (pid > 0 && kill(pid, 0) < 0 && errno == ESRCH &&
        !json_is_true(json_object_get(facts, "runningInWindows")))
        return false;

    size_t i;
    const json_t *folder;
    json_array_foreach(json_object_get(facts, "workspaceFolders"), i, folder) {
        const char *spelled = json_string_value(folder);
        g_autofree char *real = spelled != NULL && *spelled == '/' ? path_real(spelled) : NULL;
        if (real != NULL && path_is_within(request->cwd, real))
            return true;
    }
    return false;
}

bool
editor_compose(Policy *policy, const Request *request, GError **error)
{
    const Agent *agent = request->agent;
    if (SETTING(request->settings, editor) != SWITCH_ON || request_is_bare(request) ||
        agent == NULL || agent->editor.folder == NULL)
        return true;
    if (policy->mode == NETWORK_BLOCKED) {
        policy_warn(policy, "your editor is not connected, since the network is blocked.");
        return true;
    }

    g_autofree char *folder = g_build_filename(policy->home, agent->editor.folder, NULL);
    if (outside_is_tainted(request->exposure, folder)) {
        policy_warn(
            policy,
            "your editor is not connected, since a Jail could have written %s. Make that a folder outside any project, and link only what is beside it.",
            folder);
        return true;
    }

    g_auto(GStrv) files = path_glob(folder, "[1-9]*.lock");
    const char *chosen = g_getenv(agent->editor.variable); /* in the editor's own terminal */
    bool any = false;
    for (char **file = files; *file != NULL; file++) {
        const char *name = strrchr(*file, '/') + 1;
        g_autofree char *port = g_strndup(name, strspn(name, G_CSET_DIGITS));
        if (!has_project_open(request, *file))
            continue;
        if (!ports_add_text(policy->forward, port, error))
            return false;
        g_autofree char *real = path_real(*file);
        policy_grant(policy, GRANT_SHOW, real, *file);
        if (!any || g_strcmp0(chosen, port) == 0)
            policy_set_variable(policy, agent->editor.variable, port);
        any = true;
    }
    if (!any)
        policy_warn(policy,
                    "no editor has this folder open for %s. Open it there, and launch again.",
                    agent->name);
    return true;
}
