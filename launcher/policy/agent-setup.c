#include "launcher/policy/agent-setup.h"

#include <unistd.h>

#include "launcher/agents/preflight/config.h"
#include "launcher/agents/setup.h"
#include "launcher/policy/administrator.h"
#include "launcher/policy/files/files.h"
#include "launcher/policy/folder-trust.h"
#include "launcher/policy/routing.h"
#include "launcher/policy/tools/tools.h"

static void
link_to_login(Policy *policy, const char *start, const char *below, const char *name)
{
    g_autofree char *path = g_build_filename(start, below, NULL);
    g_autofree char *shared = g_build_filename(SESSION_LOGIN_PATH, name, NULL);
    link_list_add(policy->persistent_links, path, shared);
}

static void
link_login(Policy *policy, const Request *request, const Session *session)
{
    const Agent *agent = request->agent;
    const char *state = session->state->directory;

    /* Under an API key, or offline, it leads to memory: a login there would outrank the key at the
     * next launch. */
    if (agent->credential_variable == NULL && agent->credential_path != NULL)
        link_to_login(policy, state, agent->credential_path, agent->credential_file);
    if (agent->lock_file != NULL)
        link_to_login(policy, state, agent->lock_file, agent->lock_file);
    if (agent->racy_host != NULL && session->login_directory != NULL) {
        policy->refresh_lock.host = g_strdup(agent->racy_host);
        policy->refresh_lock.lock = g_strconcat(session->login_directory, ".turn", NULL);
        policy->refresh_lock.file =
            g_build_filename(session->login_directory, agent->credential_file, NULL);
    }
}

/* An inner launch takes the outer one's state for the unjailed agent's, and would mask the files
 * that its links lead to. Those are the ones that it is given. */
static void
unmask_own(Policy *policy, const char *directory)
{
    for (unsigned i = policy->masked->len; policy->is_nested && directory != NULL && i-- > 0;)
        if (path_is_within(policy->masked->pdata[i], directory))
            g_ptr_array_remove_index(policy->masked, i);
}

/* Without the Account's directory, a link leads to memory, and in place of a mount there is a file
 * that cannot be written. So none is ever written to the state directory. */
static void
share_mcp_logins(Policy *policy, const Agent *agent, const Session *session)
{
    const char *shared = session->mcp_directory;
    if (shared != NULL) {
        policy_grant(policy, GRANT_OWN, shared, SESSION_MCP_PATH);
        policy->guard.lock_file = g_strconcat(shared, ".turn", NULL);
    }
    if (agent->mcp.path == NULL)
        return;

    const char *state = session->state->directory;
    g_autofree char *path = g_build_filename(state, agent->mcp.path, NULL);
    g_autofree char *inside = g_build_filename(SESSION_MCP_PATH, agent->mcp.file, NULL);
    g_autofree char *source = g_build_filename(shared, agent->mcp.file, NULL);
    if (agent->mcp.filler == NULL)
        link_list_add(policy->persistent_links, path, inside);
    else if (shared != NULL)
        policy_grant(policy, GRANT_OWN, source, path);
    else
        link_list_add(policy->overlays, path, "{}");

    g_autofree char *locks = g_build_filename(state, agent->mcp.locks, NULL);
    if (agent->mcp.locks != NULL)
        link_list_add(policy->persistent_links, locks, SESSION_MCP_PATH "/.");
}

/* The link is made inside, and must not land in a folder of the user's. */
static bool
place_credential(Policy *policy, const Request *request, const Session *session, GError **error)
{
    Template values = session_template(request, session);
    const char *typed = SETTING(request->settings, as_agent.credential_file);
    g_autofree char *path = typed != NULL ? template_fill_path(&values, typed, "/", error) : NULL;
    if (path == NULL)
        return typed == NULL;

    g_autofree char *real = path_real(path);
    const Grant *grant = grants_find_target(policy, path);
    grant = grant != NULL ? grant : grants_find_target(policy, real);
    if (grant != NULL && !path_is_within(path, values.state))
        return fail_with(
            error,
            "the credentialFile of %s lies in %s, which is your own folder here. Put it below {state}/, or launch without that mount or the profile full.",
            request->agent->name, grant->target);
    link_to_login(policy, path, NULL, request->agent->credential_file);
    return true;
}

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

/* slop does not know which providers such an agent has by itself, so this refuses nothing, and is
 * said only at the Account's first launch in a project. */
static void
warn_of_unknown_gateway(const Setup *setup)
{
    const char *agent = setup->agent->name;
    const Provider *own = setup->identity != NULL ? setup->identity->provider : NULL;
    if (own != NULL && setup->identity->support == NULL && provider_has_base_url(own) &&
        setup->is_agent && !setup->agent->is_defined && access(setup->state, F_OK) < 0)
        policy_warn(
            setup->policy,
            "the variable %s does not say which API %s speaks. If %s finds no model there, name the provider and its models in %s's settings, or give it a variable such as OPENAI_API_KEY or ANTHROPIC_API_KEY in your config.yaml.",
            own->key_variable, own->name, agent, agent);
}

/* In another command's Jail, the agent is started by its name. With nesting, that may be a link to
 * slop, which makes a narrower Jail. A binary of the user's may itself start it by that name. */
static void
add_preflight(const Setup *setup, const Request *request, const Session *session)
{
    Policy *policy = setup->policy;
    g_autofree char *program = NULL;
    if (setup->is_agent)
        program = g_steal_pointer(&policy->program);
    else if (SETTING(request->settings, as_agent.binary) == NULL &&
             !(policy->may_nest && command_is_slop(request->agent->name)))
        program = command_find_agent(request, session);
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
    tools_put_on_path(policy, request->agent->name, PREFLIGHT_PATH);
    g_ptr_array_insert(policy->links, 0,
                       g_ptr_array_steal_index(policy->links, policy->links->len - 1));
}

bool
setup_agent(Policy *policy, const Request *request, const Session *session, Personal *personal,
            bool is_agent, GError **error)
{
    link_login(policy, request, session);
    share_mcp_logins(policy, request->agent, session);
    unmask_own(policy, session->login_directory);
    unmask_own(policy, session->mcp_directory);
    if (!place_credential(policy, request, session, error))
        return false;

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
    setup.users = personal != NULL ? personal->settings : NULL;
    setup.lacks = personal != NULL ? personal->lacks : NULL;
    setup.is_agent = is_agent;
    setup.is_bare = request_is_bare(request);
    setup.has_features = session->identity != NULL && session->identity->login != NULL &&
                         SETTING(request->settings, subscription_features) == SWITCH_ON;
    setup.mcp =
        session->account != NULL && session->mcp_directory != NULL ? SESSION_MCP_PATH : NULL;
    g_autoptr(GPtrArray) untrusted =
        agent->asks_for_trust ? folder_trust_list(request, session) : NULL;
    setup.is_trusted = untrusted != NULL && untrusted->len == 0;

    /* An inner launch may have no credential, and must not find one in the project either. */
    g_autoptr(Identity) nobody = session->identity == NULL && request_has_identity(request)
                                     ? identity_new_anonymous(agent)
                                     : NULL;
    if (nobody != NULL)
        setup.identity = nobody;

    for (unsigned i = 0; setup.endpoints != NULL && i < setup.endpoints->len; i++)
        json_array_append_new(policy->relays, endpoint_rules(setup.endpoints->pdata[i]));
    if (agent->set_up != NULL && !agent->set_up(&setup, error))
        return false;
    warn_of_unknown_gateway(&setup);
    check_mise(&setup, request, session);
    if (json_array_size(json_object_get(preflight, "sources")) > 0 ||
        options_has(request->options, OPTION_CONTINUE_FROM)) /* for its trial */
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
