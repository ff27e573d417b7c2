#include "launcher/policy/routing.h"

#include <string.h>
#include <unistd.h>

#include "launcher/agents/preflight/rules.h"
#include "launcher/host/error.h"
#include "launcher/policy/sealed.h"

#define HTTPS_PORT 443

/* How the names end of headers that say who pays, or who receives. */
static const char *const credential_headers[] = {
    "authorization", "api?key",        "cookie",     "host",         "organization",
    "workspace-id",  "openai-project", "account-id", "user-project", NULL,
};

GPtrArray *
routing_new_rules(void)
{
    return g_ptr_array_new_null_terminated(1, g_free, TRUE);
}

void
routing_add(GPtrArray *rules, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(rules, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

bool
routing_forbids(const GPtrArray *rules, const char *key, const char *value)
{
    return rules_forbid((const char *const *)rules->pdata, key, value);
}

/* The @index-th of those that the launch may use, or NULL. */
static const Provider *
provider_at(const Session *session, unsigned index)
{
    const Identity *identity = session->identity;
    if (identity == NULL)
        return NULL;
    if (identity->provider != NULL)
        return index == 0 ? identity->provider : NULL;
    return index < identity->providers->len ? provider_find(identity->providers->pdata[index])
                                            : NULL;
}

static void
add_for_headers(GPtrArray *rules, const Session *session, const char *start, const char *end)
{
    const Provider *own = session->identity != NULL ? session->identity->provider : NULL;
    const char *const *const lists[] = {credential_headers, own != NULL ? own->api.headers : NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        for (const char *const *name = lists[i]; name != NULL && *name != NULL; name++)
            routing_add(rules, "%s*%s*%s", start, *name, end);
}

void
routing_forbid_headers(GPtrArray *rules, const Session *session, const char *start)
{
    add_for_headers(rules, session, start, "=*");
}

static void
exempt_origin(GPtrArray *rules, const char *key, const char *origin)
{
    routing_add(rules, "!%s=%s", key, origin);
    routing_add(rules, "!%s=%s/*", key, origin);
}

void
routing_exempt_own_urls(GPtrArray *rules, const Session *session, const char *key)
{
    g_autoptr(Whitelist) hosts = whitelist_new();
    const Provider *provider;
    for (unsigned i = 0; (provider = provider_at(session, i)) != NULL; i++)
        for (const char *const *entry = provider->hosts; *entry != NULL; entry++)
            whitelist_add(hosts, *entry, NULL);

    for (unsigned i = 0; i < hosts->rules->len; i++) {
        HostRule rule = g_array_index(hosts->rules, HostRule, i);
        unsigned port = rule.port != 0 ? rule.port : HTTPS_PORT;
        rule.port = 0;
        g_autofree char *host = host_rule_format(&rule);
        g_autofree char *bare = g_strconcat("https://", host, NULL);
        g_autofree char *whole = g_strdup_printf("%s:%u", bare, port);
        if (*host != '*')
            exempt_origin(rules, key, whole);
        if (*host != '*' && port == HTTPS_PORT)
            exempt_origin(rules, key, bare);
    }
    if (session_is_sealed(session))
        exempt_origin(rules, key, SEALED_ORIGIN);
}

static void
forbid_all(GPtrArray *rules, const char *start, const char *const *names)
{
    for (; names != NULL && *names != NULL; names++)
        routing_add(rules, "%s%s=?*", start, *names);
}

void
routing_forbid_routes(GPtrArray *rules, const Request *request, const Session *session,
                      const char *start)
{
    forbid_all(rules, start, request->agent->route_variables);
    routing_add(rules, "!%s*_USE_*=0", start);
    routing_add(rules, "!%s*_USE_*=false", start);

    const Provider *provider;
    for (unsigned i = 0; (provider = provider_at(session, i)) != NULL; i++) {
        /* An empty one stands for the built-in provider's. */
        g_autofree char *url = g_strconcat(start, provider->api.url_variable, NULL);
        routing_add(rules, "%s=%s", url, provider_find(provider->name) != NULL ? "?*" : "*");
        routing_exempt_own_urls(rules, session, url);
    }
}

static void
forbid_credentials(GPtrArray *rules, const Request *request, const Session *session,
                   const char *start)
{
    forbid_all(rules, start, request->agent->identity_variables);
    const Provider *provider;
    for (unsigned i = 0; (provider = provider_at(session, i)) != NULL; i++) {
        const ProviderApi *api = provider_api_like(provider->key_variable);
        forbid_all(rules, start, api->payer_variables);
        g_autofree char *headers = g_strconcat(start, api->headers_variable, "=", NULL);
        if (api->headers_variable != NULL)
            add_for_headers(rules, session, headers, ":*");
    }
}

/* Those that slop sets, whatever the Account. */
static void
forbid_own(GPtrArray *rules, const Request *request, const Session *session, const char *start)
{
    const char *const names[] = {request->agent->own.variable, request->agent->credential_variable,
                                 request->agent->policy_variable,
                                 session->identity != NULL ? session->identity->key_variable
                                                           : NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (names[i] != NULL)
            routing_add(rules, "%s%s=*", start, names[i]);
}

void
routing_forbid_variables(GPtrArray *rules, const Request *request, const Session *session,
                         const char *start)
{
    forbid_own(rules, request, session, start);
    routing_forbid_routes(rules, request, session, start);
    forbid_credentials(rules, request, session, start);
}

void
routing_forbid_proxies(GPtrArray *rules, const char *start)
{
    forbid_all(rules, start, (const char *[]){"ALL_PROXY", "HTTP_PROXY", "HTTPS_PROXY", NULL});
}

GPtrArray *
routing_list_reserved(const Request *request, const Session *session)
{
    GPtrArray *rules = routing_new_rules();
    if (request->agent != NULL && (session->account != NULL || session->identity == NULL))
        routing_forbid_variables(rules, request, session, "");
    else if (request->agent != NULL)
        forbid_own(rules, request, session, "");
    return rules;
}

/* The names of the exported variables that @rules forbid, then NULL. */
static GPtrArray *
list_exported(const GPtrArray *rules)
{
    GPtrArray *names = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    for (char **pair = environ; *pair != NULL; pair++) {
        g_autofree char *name = variable_name(*pair);
        const char *value = strchr(*pair, '=');
        if (value != NULL && routing_forbids(rules, name, value + 1))
            g_ptr_array_add(names, g_steal_pointer(&name));
    }
    return names;
}

bool
routing_check_exported(const Policy *policy, const Request *request, const Session *session,
                       GError **error)
{
    if (session->account != NULL || session->identity == NULL)
        return true;

    g_autoptr(GPtrArray) rules = routing_new_rules();
    routing_forbid_routes(rules, request, session, "");
    g_autoptr(GPtrArray) names = list_exported(rules);
    for (char **name = (char **)names->pdata; *name != NULL; name++) {
        if (g_environ_getenv(policy->environment, *name) != NULL)
            continue;
        g_set_error(
            error, LAUNCHER_ERROR, ERROR_FAILED,
            "%s is set, and without it %s would send your work to another provider. To keep it, launch with -e %s, or list it in passEnv, and allow its host with --allow. To drop it, run: unset %s",
            *name, request->agent->name, *name, *name);
        return false;
    }
    return true;
}

char *
routing_list_ignored(const Policy *policy, const Request *request, const Session *session)
{
    g_autoptr(GPtrArray) rules = routing_new_rules();
    if (session->identity != NULL) {
        routing_forbid_routes(rules, request, session, "");
        forbid_credentials(rules, request, session, "");
    }

    GString *text = g_string_new(NULL);
    g_autoptr(GPtrArray) names = list_exported(rules);
    for (char **name = (char **)names->pdata; *name != NULL; name++)
        if (g_strcmp0(g_environ_getenv(policy->environment, *name), g_getenv(*name)) != 0 &&
            g_strcmp0(*name, session->outer_key_variable) != 0)
            g_string_append_printf(text, "%s%s", text->len > 0 ? ", " : "", *name);
    return g_string_free(text, FALSE);
}

char *
routing_base_url(const Session *session)
{
    const Provider *provider = session->identity != NULL ? session->identity->provider : NULL;
    if (provider == NULL)
        return NULL;
    if (session_is_sealed(session))
        return g_strconcat(SEALED_ORIGIN, provider->api.base_path, NULL);
    return provider_has_base_url(provider) ? provider_url(provider, provider->api.base_path) : NULL;
}
