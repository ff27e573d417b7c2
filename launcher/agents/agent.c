#include "launcher/agents/agent.h"

#include <errno.h>
#include <string.h>

#include "accounts/state.h"

#define RECORDS_FOLDER "agents"

#define DECLARE(name) extern const Agent name##_agent;
#define ADDRESS(name) &name##_agent,
AGENTS(DECLARE)
const Agent *const agents[] = {AGENTS(ADDRESS) NULL};

const Agent *
agent_find(const char *name)
{
    static Agent offline[G_N_ELEMENTS(agents)];
    for (size_t i = 0; agents[i] != NULL; i++) {
        if (g_str_equal(agents[i]->name, name))
            return agents[i];
        if (g_strcmp0(agents[i]->offline_verb, name) == 0) {
            offline[i] = *agents[i];
            offline[i].is_offline = true;
            offline[i].yields_to_entry = agents[i]->has_one_provider;
            return &offline[i];
        }
    }
    return NULL;
}

const Agent *
agent_define(const char *name)
{
    static const char *const nothing[] = {NULL};
    static const char *const keys[] = {PROVIDER_KEYS, NULL};
    static const Support any[] = {{"anthropic", .login = nothing},
                                  {"google", .login = nothing},
                                  {"openai", .login = nothing},
                                  {"openrouter", .login = nothing},
                                  {"bedrock"},
                                  {0}};
    static GSList *defined;

    Agent *agent = g_new(Agent, 1);
    *agent = (Agent){.name = g_intern_string(name),
                     .variables = nothing,
                     .providers = any,
                     .identity_variables = keys,
                     .credential_file = AGENT_PLAIN_CREDENTIAL,
                     .is_defined = true,
                     .takes_any_key = true};
    defined = g_slist_prepend(defined, agent);
    return agent;
}

const Agent *
agent_require_logins(const Agent *agent, GError **error)
{
    if (agent == NULL || (!agent->is_offline && agent->providers[0].login != NULL))
        return agent;
    if (agent->is_offline)
        fail_as(ERROR_MISUSE, error, "%s has no login. Did you mean %s?", agent->offline_verb,
                agent->name);
    else
        fail_as(
            ERROR_MISUSE, error,
            "%s has no login under slop, and needs an Account with an API key. Add one with: slop accounts add NAME --type apikey --provider %s --key-stdin",
            agent->name, agent->providers[0].provider);
    return NULL;
}

GStrv
agent_list_stateful(const char *state)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    g_strv_builder_add(names, AGENT_NONE);
    for (const Agent *const *agent = agents; *agent != NULL; agent++)
        g_strv_builder_add(names, (*agent)->name);

    g_autofree char *folder = g_build_filename(state, RECORDS_FOLDER, NULL);
    g_autoptr(DIR) records = opendir(folder);
    for (const struct dirent *entry; (entry = host_next(records)) != NULL;) {
        const Agent *built_in = agent_find(entry->d_name);
        if (built_in == NULL || built_in->is_offline)
            g_strv_builder_add(names, entry->d_name);
    }
    return g_strv_builder_end(names);
}

bool
agent_is_recorded(const char *name, const char *state)
{
    g_autofree char *path = g_build_filename(state, RECORDS_FOLDER, name, NULL);
    return strchr(name, '/') == NULL && host_type(path) == S_IFREG;
}

bool
agent_record(const Agent *agent, const char *state, GError **error)
{
    g_autofree char *folder = g_build_filename(state, RECORDS_FOLDER, NULL);
    g_autofree char *path = g_build_filename(folder, agent->name, NULL);
    if (!agent->is_defined || (g_mkdir_with_parents(folder, 0700) == 0 &&
                               (mknod(path, S_IFREG | 0600, 0) == 0 || errno == EEXIST)))
        return true;
    return fail_with(error, "cannot create %s: %m", path);
}

const char *
agent_verb(const Agent *agent)
{
    return agent->is_offline ? agent->offline_verb : agent->name;
}

const char *
agent_state_name(const Agent *agent)
{
    return agent != NULL && agent->is_offline && agent->has_local_state ? STATE_LOCAL
                                                                        : STATE_SHARED;
}

char *
agent_own_folder(const Agent *agent, const char *home)
{
    const char *named = g_getenv(agent->own.variable);
    return named != NULL && g_path_is_absolute(named)
               ? g_strdup(named)
               : g_build_filename(home, agent->own.directory, NULL);
}

const char *
agent_settings_variable(const Agent *agent)
{
    return agent->settings_variable != NULL ? agent->settings_variable : agent->own.variable;
}

char *
agent_settings_folder(const Agent *agent, const char *home)
{
    const char *named = g_getenv(agent_settings_variable(agent));
    g_autofree char *folder = g_path_get_dirname(agent->context_path);
    g_autofree char *name = g_path_get_basename(folder);
    return named != NULL && g_path_is_absolute(named)
               ? g_canonicalize_filename(name, named)
               : g_build_filename(home, agent->global_context, NULL);
}

char *
agent_settings_inside(const Agent *agent, const char *state)
{
    g_autofree char *folder = g_path_get_dirname(agent->context_path);
    return g_canonicalize_filename(folder, state);
}

Exposure *
agent_exposure_new(const Places *places, const Project *project)
{
    g_auto(GStrv) names = agent_list_stateful(places->state);
    return exposure_new(places, project, names);
}
