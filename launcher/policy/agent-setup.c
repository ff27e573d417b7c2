#include "launcher/policy/agent-setup.h"

#include "launcher/agents/preflight/config.h"
#include "launcher/policy/routing.h"
#include "launcher/policy/tools/command.h"

static json_t *
path_new(const char *path)
{
    g_autofree char *escaped = g_uri_escape_string(path, "/", FALSE);
    return json_string(escaped);
}

char *
setup_verdict(const Request *request, const Session *session, Owner owner)
{
    return g_strdup_printf(
        "would have %s use another credential or provider than %s%s. %s", request->agent->name,
        session->account != NULL           ? "Account "
        : session->login_directory != NULL ? "the shared login"
                                           : "the launch has",
        session->account != NULL ? session->account->name : "",
        owner == OWNER_ADMINISTRATOR
            ? "That is the administrator's policy. Select an Account that agrees with it, or ask them."
        : session->account == NULL && session->login_directory != NULL
            ? "Remove it there. If that is what you want, pass it with -e NAME=VALUE, or add an Account for it."
            : "Remove it there. For another provider, describe it under providers in your config.yaml, and add an Account for it.");
}

/* Returns their number. They are long, and most files have the same as the last. */
static int
add_rules(const Setup *setup, const GPtrArray *rules)
{
    json_t *all = json_object_get(setup->preflight, "rules");
    g_autofree char *text = g_strjoinv("\n", (char **)rules->pdata);
    if (g_strcmp0(text, json_string_value(json_array_get(all, json_array_size(all) - 1))) != 0)
        json_array_append_new(all, json_string_nocheck(text));
    return (int)json_array_size(all) - 1;
}

json_t *
setup_check(const Setup *setup, Owner owner, const char *name, const GPtrArray *rules)
{
    const Request *request = setup->request;
    const Session *session = setup->session;
    if (session->identity == NULL || (owner != OWNER_PROJECT && session->account == NULL))
        return NULL;

    g_autofree char *path = owner == OWNER_STATE
                                ? g_canonicalize_filename(name, session->state->directory)
                                : g_strdup(name);
    g_autofree char *verdict = setup_verdict(request, session, owner);
    json_t *source = json_pack("{so si ss}", "file", path_new(path), "rules",
                               add_rules(setup, rules), "verdict", verdict);
    json_array_append_new(json_object_get(setup->preflight, "sources"), source);
    return source;
}

/* A shim gives the agent the variables that the project's files set. */
static void
check_mise(const Setup *setup)
{
    g_autofree char *mise =
        setup->session->identity != NULL ? command_find_mise(setup->request, setup->session) : NULL;
    if (mise == NULL)
        return;
    g_autoptr(GPtrArray) rules = routing_new_rules();
    routing_forbid_variables(rules, setup->request, setup->session, "");
    routing_forbid_proxies(rules, "");
    json_object_set_new(setup_check(setup, OWNER_PROJECT, "", rules), "mise", path_new(mise));
}

/* In another command's Jail, the agent is started by its name. With nesting, that may be a link to
 * slop, which makes a narrower Jail. A binary of the user's may itself start it by that name. */
static bool
can_stand_in(const Policy *policy, const Request *request)
{
    g_autofree char *first = policy->may_nest ? g_find_program_in_path(request->agent->name) : NULL;
    g_autofree char *real = first != NULL ? path_real(first) : NULL;
    return SETTING(request->settings, as_agent.binary) == NULL &&
           !(real != NULL && g_str_has_suffix(real, "/slop"));
}

static void
add_preflight(const Setup *setup)
{
    Policy *policy = setup->policy;
    const Request *request = setup->request;
    const Session *session = setup->session;
    g_autofree char *program = setup->is_agent ? g_steal_pointer(&policy->program)
                               : can_stand_in(policy, request)
                                   ? command_find_agent(request, session)
                                   : NULL;
    if (program == NULL)
        return;

    json_object_update_new(setup->preflight, json_pack("{so so}", "program", path_new(program),
                                                       "root", path_new(request->project->root)));
    g_autofree char *text = json_dumps(setup->preflight, JSON_COMPACT);
    link_list_add(policy->texts, PREFLIGHT_CONFIG_PATH, text);
    if (setup->is_agent) {
        policy->program = g_strdup(PREFLIGHT_PATH);
        return;
    }

    /* The first link at a path counts. */
    g_autofree char *by_name = g_build_filename(POLICY_BIN_PATH, request->agent->name, NULL);
    link_list_add(policy->links, by_name, PREFLIGHT_PATH);
    g_ptr_array_insert(policy->links, 0,
                       g_ptr_array_steal_index(policy->links, policy->links->len - 1));
}

bool
setup_agent(Policy *policy, const Request *request, const Session *session, bool is_agent,
            GError **error)
{
    /* An inner launch may have no credential, and must not find one in the project either. */
    Session checked = *session;
    g_autoptr(Identity) nobody =
        session->identity == NULL && request_has_identity(request)
            ? identity_new(request->agent, NULL, request->settings->user, NULL)
            : NULL;
    checked.identity = nobody != NULL ? nobody : session->identity;

    json_auto_t *preflight = json_pack("{s[] s[]}", "sources", "rules");
    Setup setup = {policy, request, &checked, is_agent, preflight};
    if (request->agent->set_up != NULL && !request->agent->set_up(&setup, error))
        return false;
    check_mise(&setup);
    if (json_array_size(json_object_get(preflight, "sources")) > 0)
        add_preflight(&setup);
    return true;
}

char *
setup_program(const Policy *policy)
{
    for (unsigned i = 0; g_str_equal(policy->program, PREFLIGHT_PATH) && i < policy->texts->len;
         i++) {
        const Link *file = policy->texts->pdata[i];
        json_auto_t *config =
            g_str_equal(file->path, PREFLIGHT_CONFIG_PATH) ? json_loads(file->text, 0, NULL) : NULL;
        if (config != NULL)
            return g_uri_unescape_string(json_string_value(json_object_get(config, "program")),
                                         NULL);
    }
    return g_strdup(policy->program);
}
