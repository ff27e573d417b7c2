#include "launcher/policy/routing.h"

#include <string.h>
#include <unistd.h>

#include "launcher/agents/setup.h"

Setup
routing_describe(const Request *request, const Session *session)
{
    return (Setup){request->agent, session->account, session->identity, session_is_sealed(session),
                   session->login_directory != NULL ? SESSION_LOGIN_PATH : NULL};
}

bool
routing_forbids(const GPtrArray *rules, const char *key, const char *value)
{
    return rules_forbid((const char *const *)rules->pdata, key, value);
}

GPtrArray *
routing_list_reserved(const Request *request, const Session *session)
{
    Setup setup = routing_describe(request, session);
    GPtrArray *rules = rules_new();
    if (request->agent != NULL && (session->account != NULL || session->identity == NULL))
        setup_forbid_variables(rules, &setup, "");
    else if (request->agent != NULL)
        setup_forbid_own(rules, &setup, "");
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

    Setup setup = routing_describe(request, session);
    g_autoptr(GPtrArray) rules = rules_new();
    setup_forbid_routes(rules, &setup, "");
    g_autoptr(GPtrArray) names = list_exported(rules);
    for (char **name = (char **)names->pdata; *name != NULL; name++) {
        if (g_environ_getenv(policy->environment, *name) != NULL)
            continue;
        return fail_with(
            error,
            "%s is set, and without it %s would send your work to another provider. To keep it, launch with -e %s, or list it in passEnv, and allow its host with --allow. To drop it, run: unset %s",
            *name, request->agent->name, *name, *name);
    }
    return true;
}

char *
routing_list_ignored(const Policy *policy, const Request *request, const Session *session)
{
    Setup setup = routing_describe(request, session);
    g_autoptr(GPtrArray) rules = rules_new();
    if (session->identity != NULL) {
        setup_forbid_routes(rules, &setup, "");
        setup_forbid_credentials(rules, &setup, "");
    }

    GString *text = g_string_new(NULL);
    g_autoptr(GPtrArray) names = list_exported(rules);
    for (char **name = (char **)names->pdata; *name != NULL; name++)
        if (g_strcmp0(g_environ_getenv(policy->environment, *name), g_getenv(*name)) != 0 &&
            g_strcmp0(*name, session->outer_key_variable) != 0)
            g_string_append_printf(text, "%s%s", text->len > 0 ? ", " : "", *name);
    return g_string_free(text, FALSE);
}
