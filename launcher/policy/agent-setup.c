#include "launcher/policy/agent-setup.h"

#include "launcher/agents/preflight/config.h"
#include "launcher/agents/setup.h"
#include "launcher/policy/administrator.h"
#include "launcher/policy/folder-trust.h"
#include "launcher/policy/routing.h"
#include "launcher/policy/tools/command.h"

/* A shim gives the agent the variables that the project's files set. */
static void
check_mise(const Setup *setup, const Request *request, const Session *session)
{
    g_autofree char *mise = setup->identity != NULL ? command_find_mise(request, session) : NULL;
    if (mise == NULL)
        return;
    g_autoptr(GPtrArray) rules = rules_new();
    setup_forbid_variables(rules, setup, "");
    setup_forbid_proxies(rules, "");
    json_object_set_new(setup_check(setup, OWNER_PROJECT, "", rules), "mise",
                        setup_json_path(mise));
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
add_preflight(const Setup *setup, const Request *request, const Session *session)
{
    Policy *policy = setup->policy;
    g_autofree char *program = setup->is_agent ? g_steal_pointer(&policy->program)
                               : can_stand_in(policy, request)
                                   ? command_find_agent(request, session)
                                   : NULL;
    if (program == NULL)
        return;

    json_object_update_new(setup->preflight,
                           json_pack("{so so}", "program", setup_json_path(program), "root",
                                     setup_json_path(request->project->root)));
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
    const Agent *agent = request->agent;
    g_autoptr(GPtrArray) managed = administrator_list(request, agent, error);
    if (managed == NULL)
        return false;

    json_auto_t *preflight = json_pack("{s[] s[]}", "sources", "rules");
    Setup setup = routing_describe(request, session);
    setup.policy = policy;
    setup.preflight = preflight;
    setup.places = request->places;
    setup.exposure = request->exposure;
    setup.root = request->project->root;
    setup.state = session->state->directory;
    setup.endpoints = session->endpoints != NULL ? session->endpoints->list : NULL;
    setup.managed = managed;
    setup.is_agent = is_agent;
    setup.is_bare = request_is_bare(request);
    setup.is_trusted = agent->asks_for_trust && folder_trust_holds(request, session);

    /* An inner launch may have no credential, and must not find one in the project either. */
    g_autoptr(Identity) nobody = NULL;
    if (session->identity == NULL && request_has_identity(request))
        setup.identity = nobody = identity_new_anonymous(agent);

    for (unsigned i = 0; setup.endpoints != NULL && i < setup.endpoints->len; i++)
        json_array_append_new(policy->relays, endpoint_rules(setup.endpoints->pdata[i]));
    if (agent->set_up != NULL && !agent->set_up(&setup, error))
        return false;
    check_mise(&setup, request, session);
    if (json_array_size(json_object_get(preflight, "sources")) > 0)
        add_preflight(&setup, request, session);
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
