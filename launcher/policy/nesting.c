#include "launcher/policy/nesting.h"

#include <string.h>

#include "broker/wire.h"
#include "launcher/config/trust.h"
#include "launcher/host/error.h"
#include "launcher/policy/environment.h"
#include "launcher/session/inner.h"

static json_t *
list_of(const GPtrArray *texts, json_t *list)
{
    for (unsigned i = 0; texts != NULL && i < texts->len; i++)
        json_array_append_new(list, json_string(texts->pdata[i]));
    return list;
}

/* By name, since a value may be a secret. One that names the state directory is to name the inner.
 */
static void
leave_variables(json_t *config, const Policy *policy, const Request *request,
                const Session *session)
{
    json_t *passed = json_array();
    json_t *set = json_object();
    g_autoptr(GHashTable) sources = environment_list_sources(request);
    for (char **variable = policy->environment; *variable != NULL; variable++) {
        g_autofree char *name = environment_name_in(*variable);
        g_autoptr(GString) value = g_string_new(strchr(*variable, '=') + 1);
        if (!g_hash_table_contains(sources, name) || g_str_equal(name, "PATH"))
            continue;
        if (g_string_replace(value, session->state->directory, "{state}", 0) > 0)
            json_object_set_new(set, name, json_string(value->str));
        else
            json_array_append_new(passed, json_string(name));
    }
    json_object_update_new(config, json_pack("{so so}", "passEnv", passed, "projectEnv", set));
}

static json_t *
list_agents_mounts(const Request *request)
{
    json_t *list = json_array();
    for (unsigned i = 0; i < request->mounts->len; i++) {
        const Mount *mount = &g_array_index(request->mounts, Mount, i);
        if (mount->is_agents && !path_is_within(mount->source, request->project->root))
            json_array_append_new(list,
                                  json_pack("{ss ss}", "path",
                                            mount->target != NULL ? mount->target : mount->spelled,
                                            "mode", mount->is_writable ? "rw" : "ro"));
    }
    return list;
}

static void
leave_agent(json_t *config, const Request *request, const Session *session)
{
    const Agent *agent = request->agent;
    const Settings *settings = request->settings;
    json_object_set_new(config, "agents",
                        json_pack("{s{so ss* ss* ss* so}}", agent->name, "mounts",
                                  list_agents_mounts(request), "workingDirectory",
                                  SETTING(settings, as_agent.directory), "binary",
                                  SETTING(settings, as_agent.binary), "credentialFile",
                                  SETTING(settings, as_agent.credential_file), "lightweightArgs",
                                  list_of(SETTING(settings, as_agent.lightweight), json_array())));
    json_object_set_new(config, "agent", json_string(agent_verb(agent)));

    const Provider *own = session->identity != NULL ? session->identity->provider : NULL;
    if (own == NULL || provider_find(own->name) != NULL)
        return;
    g_autofree char *url =
        provider_has_base_url(own) ? provider_url(own, own->api.base_path) : NULL;
    json_object_set_new(config, "providers",
                        json_pack("{s{ss s[s] ss*}}", own->name, "variable", own->key_variable,
                                  "hosts", own->hosts[0], "baseUrl", url));
}

static void
leave_context(json_t *config, const Policy *policy, const Request *request, const Session *session)
{
    const char *below = request->agent != NULL ? request->agent->context_path : NULL;
    g_autofree char *file =
        below != NULL ? g_build_filename(session->state->directory, below, NULL) : NULL;
    json_object_set_new(config, "agentMdFile", json_string(file));
    for (unsigned i = 0; i < policy->grants->len; i++) {
        const Grant *grant = policy->grants->pdata[i];
        g_autofree char *folder =
            grant->kind == GRANT_OVER ? g_path_get_dirname(grant->target) : NULL;
        if (folder != NULL)
            json_object_set_new(config, "skillsDir", json_string(folder));
    }
}

static json_t *
describe_endpoint(const Endpoint *endpoint)
{
    json_t *models = json_array();
    for (unsigned i = 0; i < endpoint->models->len; i++) {
        const Model *model = endpoint->models->pdata[i];
        json_array_append_new(models,
                              json_pack("{ss ss* sb so* so*}", "id", model->id, "name", model->name,
                                        "reasoning", model->reasoning, "contextWindow",
                                        model->context != 0 ? json_integer(model->context) : NULL,
                                        "maxTokens",
                                        model->output != 0 ? json_integer(model->output) : NULL));
    }
    return json_pack("{ss si ss* sb sb so}", "name", endpoint->name, "port", endpoint->port, "role",
                     endpoint->role, "coordinator", endpoint->is_coordinator, "default",
                     endpoint->is_default, "models", models);
}

static json_t *
leave_config(const Policy *policy, const Request *request, const Session *session,
             const char *bubblewrap)
{
    json_t *blocked = json_array();
    for (const Config *const *layer = request->settings->layers; *layer != NULL; layer++)
        list_of((*layer)->tools.blocked, blocked);
    json_t *endpoints = json_array();
    for (unsigned i = 0; session->endpoints != NULL && i < session->endpoints->list->len; i++)
        json_array_append_new(endpoints, describe_endpoint(session->endpoints->list->pdata[i]));

    json_t *config = json_pack("{ss sb s{so} s{sb s{so}}}", "bwrapPath", bubblewrap, "supplyChain",
                               SETTING(request->settings, supply_chain) != SWITCH_OFF, "tools",
                               "blocked", blocked, "localAi", "enable", session->endpoints != NULL,
                               "settings", "endpoints", endpoints);
    leave_variables(config, policy, request, session);
    leave_context(config, policy, request, session);
    if (request->agent != NULL)
        leave_agent(config, request, session);
    return config;
}

static json_t *
leave_launch(const Policy *policy, const Request *request, const Session *session)
{
    const Account *account = session->account;
    return json_pack("{so so ss* so* ss* sb so}", "root", wire_path_new(request->project->root),
                     "state", wire_path_new(session->state->directory), "agent",
                     request->agent != NULL ? agent_verb(request->agent) : NULL, "account",
                     account != NULL ? json_pack("{ss ss ss sb}", "name", account->name, "type",
                                                 account_type_name(account), "provider",
                                                 account->provider, "sealed", account->is_sealed)
                                     : NULL,
                     "keyVariable", policy->secret_variable, "hasLogin",
                     session->login_directory != NULL, "trusted",
                     trust_list_below(request->places, request->project->root));
}

/* From a mount namespace of its own, a Jail can rename what is locked. */
static bool
check_own_files(const Policy *policy, const Places *places, GError **error)
{
    const char *const own[] = {places->config_file, places->bin, places->libexec};
    for (size_t i = 0; i < G_N_ELEMENTS(own); i++) {
        g_autofree char *real = path_real(own[i]);
        for (unsigned j = 0; j < policy->grants->len; j++) {
            const Grant *grant = policy->grants->pdata[j];
            if ((grant->kind == GRANT_WRITE || grant->kind == GRANT_HOME) &&
                path_is_within(real, grant->source)) {
                g_set_error(
                    error, LAUNCHER_ERROR, ERROR_FAILED,
                    "with nesting, %s cannot stay read-only in the writable %s. Turn nesting off, or launch without that folder.",
                    real, grant->source);
                return false;
            }
        }
    }
    return true;
}

bool
inherited_compose(Policy *policy, const Request *request, const Session *session,
                  const char *bubblewrap, GError **error)
{
    json_auto_t *config = leave_config(policy, request, session, bubblewrap);
    json_auto_t *outer = leave_launch(policy, request, session);
    g_autofree char *config_text = json_dumps(config, JSON_COMPACT);
    g_autofree char *outer_text = json_dumps(outer, JSON_COMPACT);
    link_list_add(policy->texts, INHERITED_CONFIG_PATH, config_text != NULL ? config_text : "");
    link_list_add(policy->texts, INHERITED_LAUNCH_PATH, outer_text != NULL ? outer_text : "");
    return check_own_files(policy, request->places, error);
}
