/* opencode. One variable outranks all its files but the administrator's. It is merged with them key
 * by key, though, and so cannot take a header or a model's own address away. */
#include "launcher/policy/agent-setup.h"

#include "launcher/host/error.h"
#include "launcher/policy/dropped.h"
#include "launcher/policy/routing.h"

static const char *const names[] = {"opencode.json", "opencode.jsonc", "config.json"};
#define PROJECT_NAMES 2

/* Of a provider's keys, at any depth. */
static const char *const choosing_keys[] = {
    "*apiKey", "*authToken", "*baseURL", "*api", "*npm", "env", "*organization", "*project",
};

static const char *
account_provider(const Session *session)
{
    const Identity *identity = session->identity;
    return identity->provider != NULL ? identity->provider->name : identity->login->provider;
}

static bool
pin(Policy *policy, const Session *session, GError **error)
{
    const char *name = account_provider(session);
    json_t *enabled = json_pack("[s]", name);
    for (unsigned i = 0; session->endpoints != NULL && i < session->endpoints->list->len; i++) {
        g_autofree char *local = endpoint_provider(session->endpoints->list->pdata[i]);
        json_array_append_new(enabled, json_string(local));
    }

    const char *variable = session->identity->key_variable;
    const Provider *built_in = provider_find(name);
    g_autofree char *key = variable != NULL ? g_strdup_printf("{env:%s}", variable) : NULL;
    g_autofree char *url = variable != NULL ? routing_base_url(session)
                                            : provider_url(built_in, built_in->api.base_path);
    json_auto_t *own = json_pack("{so s{s{s{ss* ss*}}}}", "enabled_providers", enabled, "provider",
                                 name, "options", "baseURL", url, "apiKey", key);

    const char *given = g_environ_getenv(policy->environment, OFFER_OPENCODE_VARIABLE);
    json_auto_t *config = json_loads(given != NULL && *given != '\0' ? given : "{}", 0, NULL);
    if (json_object_update_recursive(config, own) < 0) {
        g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED,
                    OFFER_OPENCODE_VARIABLE
                    " must be a JSON object, without comments, for the Account to be added to it.");
        return false;
    }
    g_autofree char *text = json_dumps(config, JSON_COMPACT);
    policy_set_variable(policy, OFFER_OPENCODE_VARIABLE, text);
    return true;
}

static void
forbid_for(GPtrArray *rules, const Session *session, const char *provider)
{
    for (size_t i = 0; i < G_N_ELEMENTS(choosing_keys); i++)
        routing_add(rules, "provider.%s.%s=*", provider, choosing_keys[i]);
    g_autofree char *headers = g_strdup_printf("provider.%s.*headers.", provider);
    routing_forbid_headers(rules, session, headers);
}

static void
exempt_variable(GPtrArray *rules, const char *provider, const char *variable)
{
    routing_add(rules, "!provider.%s.*={env:%s}", provider, variable);
    routing_add(rules, "!provider.%s.*=Bearer {env:%s}", provider, variable);
    routing_add(rules, "!provider.%s.env=[\"%s\"]", provider, variable);
}

static GPtrArray *
list_rules(const Session *session)
{
    const Identity *identity = session->identity;
    GPtrArray *rules = routing_new_rules();
    routing_add(rules, "*{env:*=*"); /* which is replaced in keys too */
    routing_add(rules, "*{file:*=*");
    routing_exempt_own_urls(rules, session, "provider.*.baseURL");
    routing_exempt_own_urls(rules, session, "provider.*.api");

    for (unsigned i = 0; i < identity->providers->len; i++) {
        const Provider *provider = provider_find(identity->providers->pdata[i]);
        forbid_for(rules, session, provider->name);
        exempt_variable(rules, provider->name, provider->key_variable);
        routing_add(rules, "!provider.%s.*npm=@ai-sdk/%s", provider->name, provider->name);
    }
    if (identity->provider != NULL)
        exempt_variable(rules, identity->provider->name, identity->key_variable);
    if (identity->provider != NULL && provider_find(identity->provider->name) == NULL) {
        forbid_for(rules, session, identity->provider->name);
        routing_add(rules, "!provider.*.npm=@ai-sdk/*");
    }
    return rules;
}

/* It refuses a syntax error itself, unless a substitution mends it. */
static json_t *
check(const Setup *setup, Owner owner, const char *folder, const char *name, const GPtrArray *rules)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    json_t *source = setup_check(setup, owner, path, rules);
    json_object_set_new(source, "strict", json_true());
    return source;
}

static void
check_users(const Setup *setup, const GPtrArray *rules)
{
    GStrv environment = setup->policy->environment;
    const char *file = g_environ_getenv(environment, "OPENCODE_CONFIG");
    const char *folder = g_environ_getenv(environment, "OPENCODE_CONFIG_DIR");
    g_autofree char *own =
        g_build_filename(g_environ_getenv(environment, "XDG_CONFIG_HOME"), "opencode", NULL);
    g_autofree char *in_home = g_build_filename(setup->request->places->home, ".opencode", NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        check(setup, OWNER_STATE, own, names[i], rules);
    for (const char *const *name = setup->request->agent->project_settings; *name != NULL; name++)
        check(setup, OWNER_PROJECT, "", *name, rules);
    for (size_t i = 0; i < PROJECT_NAMES; i++) {
        check(setup, OWNER_STATE, in_home, names[i], rules);
        if (folder != NULL && setup->session->account != NULL)
            check(setup, OWNER_PROJECT, folder, names[i], rules);
    }
    if (file != NULL && setup->session->account != NULL)
        check(setup, OWNER_PROJECT, "", file, rules);
    json_object_set_new(check(setup, OWNER_STATE, "", "", rules), "variable",
                        json_string(OFFER_OPENCODE_VARIABLE));
}

/* The administrator's file outranks the variable, so it can choose any provider. */
static void
check_administrators(const Setup *setup, GPtrArray *rules)
{
    const char *name = account_provider(setup->session);
    routing_add(rules, "provider.*apiKey=*");
    routing_add(rules, "enabled_providers=*");
    routing_add(rules, "!enabled_providers=*\"%s\"*", name);
    routing_add(rules, "disabled_providers=*\"%s\"*", name);
    static const char *const models[] = {"model", "small_model", "agent.*.model"};
    for (size_t i = 0; i < G_N_ELEMENTS(models); i++) {
        routing_add(rules, "%s=*", models[i]);
        routing_add(rules, "!%s=%s/*", models[i], name);
    }
    for (size_t i = 0; i < PROJECT_NAMES; i++)
        check(setup, OWNER_ADMINISTRATOR, setup->request->agent->policy_folder, names[i], rules);
}

static bool
check_dropped(const Setup *setup, GError **error)
{
    const GPtrArray *providers = setup->session->identity->providers;
    g_autoptr(GPtrArray) rules = routing_new_rules();
    routing_add(rules, "model=?*");
    for (char **name = (char **)providers->pdata; *name != NULL; name++) {
        routing_add(rules, "!model=%s/*", *name);
        routing_add(rules, "provider.%s.*baseURL=?*", *name);
        routing_add(rules, "provider.%s.*api=?*", *name);
    }
    routing_exempt_own_urls(rules, setup->session, "provider.*");
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (!dropped_check(setup, names[i], rules, NULL, error))
            return false;
    return true;
}

bool
opencode_set_up(const Setup *setup, GError **error)
{
    const Session *session = setup->session;
    if (session->identity == NULL)
        return true;

    g_autoptr(GPtrArray) rules = list_rules(session);
    check_users(setup, rules);
    if (session->account == NULL)
        return check_dropped(setup, error);
    check_administrators(setup, rules);
    return pin(setup->policy, session, error);
}
