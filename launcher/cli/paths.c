/* slop paths. */
#include "launcher/cli/verbs.h"

static void
add(json_t *rows, const char *name, const char *directory, const char *below)
{
    g_autofree char *path = g_build_filename(directory, below, NULL);
    json_array_append_new(rows, json_pack("{ss so}", "name", name, "path", wire_text_new(path)));
}

static bool
add_launch_paths(json_t *rows, const Call *call, GError **error)
{
    g_autoptr(Request) request = call_request(call, error);
    if (request == NULL)
        return false;
    add(rows, "project", request->project->root, NULL);

    g_autoptr(Session) session = call_session(call, request, error);
    if (session == NULL)
        return false;

    add(rows, "state", session->state->directory, NULL);
    add(rows, "scratch", session->state->scratch, NULL);
    add(rows, "exchange", session->state->exchange, NULL);
    add(rows, "cache", session->state->cache, NULL);
    if (session->account == NULL && session->login_directory != NULL)
        add(rows, "sharedLogin", session->login_directory, NULL);
    return true;
}

static int
verb_paths(const Call *call, GError **error)
{
    static const Column columns[] = {{"NAME", "name"}, {"PATH", "path"}, {0}};
    const Places *places = call->places;

    g_autoptr(json_t) rows = json_array();
    add(rows, "config", places->config_file, NULL);
    add(rows, "registry", places->state, BROKER_REGISTRY);
    add(rows, "vaultKey", places->vault_key, NULL);
    add(rows, "whitelist", places->whitelist, NULL);
    add(rows, "log", places->log, NULL);
    add(rows, "runtime", places->runtime, NULL);
    add(rows, "libexec", places->libexec, NULL);

    /* The rest depends on a project and an Account. It is an error only if it was asked for. */
    g_autoptr(GError) missing = NULL;
    if (!add_launch_paths(rows, call, &missing)) {
        if (options_has(call->options, OPTION_AS) || options_has(call->options, OPTION_ACCOUNT)) {
            g_propagate_error(error, g_steal_pointer(&missing));
            return -1;
        }
        say("slop: a launch's own paths are left out: %s", missing->message);
    }

    call_list(call, rows, columns);
    return 0;
}

const Verb paths_verbs[] = {
    {"paths", NULL, verb_paths, OPERANDS_NONE, TAKES_SELECTION | TAKES(AS) | TAKES(JSON), "",
     "Lists slop's files, and this project's state, Scratch and Exchange.",
     "  slop paths                          Show where slop keeps things\n"},
    {0},
};
