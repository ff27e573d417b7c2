/* Claude Code. Nothing outranks its other settings for certain: what Anthropic serves for an
 * organisation displaces the managed files, and a variable can be replaced there but not unset. So
 * its settings are checked, and watched, since it applies them as they change. */
#include "launcher/policy/agent-setup.h"

#include <string.h>

#include "launcher/agents/preflight/config.h"
#include "launcher/policy/administrator.h"
#include "launcher/policy/dropped.h"
#include "launcher/policy/environment.h"
#include "launcher/policy/folder-trust.h"
#include "launcher/policy/routing.h"
#include "launcher/policy/sealed.h"

#define MANAGED_FILES "/etc/claude-code/managed-settings*.json"
#define DROP_INS "/etc/claude-code/managed-settings.d/" /* of which the last by name wins */

/* It asks before it uses an API key, unless it has recorded this many of its last characters. Real
 * keys have over a hundred. */
#define KEY_TAIL 20

static const char *const ignored_variables[] = {
    "ANTHROPIC_*", "AWS_*",    "AZURE_*",  "CLAUDE_CODE_*_MODEL", "CLOUD_ML_*", "CLOUDSDK_*",
    "GCLOUD_*",    "GOOGLE_*", "VERTEX_*",
};
static const char *const state_settings[] = {"settings.json", ".claude.json", ".config.json"};

static void
skip_first_run(Policy *policy, const Request *request, const Session *session)
{
    json_auto_t *values = json_pack("{sb s{}}", "hasCompletedOnboarding", true, "projects");
    json_object_set_new(
        json_object_get(values, "projects"), request->project->root,
        json_pack("{sb}", "hasTrustDialogAccepted", folder_trust_holds(request, session)));

    const Secret *key = policy->secret;
    if (key != NULL && key->length > KEY_TAIL)
        json_object_set_new(values, "customApiKeyResponses",
                            json_pack("{s[s]}", "approved", key->bytes + key->length - KEY_TAIL));

    g_autofree char *json = json_dumps(values, JSON_COMPACT);
    g_autofree char *file = g_build_filename(session->state->directory, ".claude.json", NULL);
    policy_preset(policy, file, json);
}

/* Before each WebFetch it would ask Anthropic about the host, past the relay, and then give up. */
static bool
skip_web_preflight(Policy *policy, const Request *request, const GPtrArray *managed, GError **error)
{
    for (unsigned i = 0; i < managed->len; i++) {
        g_autofree char *text = administrator_read(request, managed->pdata[i], error);
        if (text == NULL || strstr(text, "\"skipWebFetchPreflight\"") != NULL)
            return text != NULL;
    }
    link_list_add(policy->texts, DROP_INS "slop.json", "{\"skipWebFetchPreflight\": true}\n");
    return true;
}

static void
fetch_served(const Setup *setup, const GPtrArray *rules)
{
    json_object_set_new(setup->preflight, "relay",
                        json_pack("{si ss}", "port", SEALED_PORT, "variable",
                                  setup->session->identity->key_variable));
    link_list_add(setup->policy->links, DROP_INS "zzz-served.json", PREFLIGHT_SERVED_PATH);
    setup_check(setup, OWNER_ADMINISTRATOR, PREFLIGHT_SERVED_PATH, rules);
}

/* It fetches this itself, and with -p applies it and leaves no copy to check. */
static void
check_served(const Setup *setup, const GPtrArray *rules)
{
    const char *variable = setup->session->identity->key_variable;
    const char *login = variable == NULL ? SESSION_LOGIN_PATH "/.credentials.json" : NULL;
    json_object_set_new(setup_check(setup, OWNER_ADMINISTRATOR, "", rules), "served",
                        json_pack("{ss* ss*}", "variable", variable, "login", login));
    json_object_set_new(setup->preflight, "renew", json_pack("[s]", "doctor"));
}

static bool
is_for_anthropic(const Session *session)
{
    const Provider *keyed = session->identity->provider;
    return keyed == NULL || provider_find(keyed->name) != NULL;
}

/* What the files say of the way to Anthropic is exported, for the fetch to go by. */
static bool
keep_to_policy(const Setup *setup, const GPtrArray *rules, GError **error)
{
    const Request *request = setup->request;
    const Session *session = setup->session;
    g_autoptr(GPtrArray) managed = administrator_list(request, error);
    if (managed == NULL)
        return false;
    for (unsigned i = managed->len; i-- > 0;) {
        if (g_pattern_match_simple(MANAGED_FILES, managed->pdata[i]))
            json_object_set_new(
                setup_check(setup, OWNER_ADMINISTRATOR, managed->pdata[i], rules), "exports",
                json_pack("[sss]", "HTTPS_PROXY", "NO_PROXY", "NODE_EXTRA_CA_CERTS"));
        else
            g_ptr_array_remove_index(managed, i);
    }

    if (session_is_sealed(session) && is_for_anthropic(session))
        fetch_served(setup, rules);
    else if (session->account != NULL && is_for_anthropic(session) && !request_is_bare(request))
        check_served(setup, rules);
    return !session_is_sealed(session) ||
           skip_web_preflight(setup->policy, request, managed, error);
}

static void
export_from(const Setup *setup, const char *folder, const char *name, const GPtrArray *rules)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    json_t *names = json_array();
    for (size_t i = 0; i < G_N_ELEMENTS(ignored_variables); i++)
        json_array_append_new(names, json_string(ignored_variables[i]));
    json_object_set_new(setup_check(setup, OWNER_PROJECT, path, rules), "exports", names);
}

/* With this variable it ignores a project's choice of provider itself, in a worktree that it enters
 * too. It also ignores such harmless variables as ANTHROPIC_MODEL and AWS_REGION then, so those are
 * exported from the files that it reads, the strongest first. */
static void
keep_route(const Setup *setup, const GPtrArray *rules)
{
    const char *const *names = setup->request->agent->project_settings;
    export_from(setup, setup->request->project->root, names[0], rules);
    for (; *names != NULL; names++)
        export_from(setup, ".", *names, rules);
    policy_set_variable(setup->policy, "CLAUDE_CODE_HOST_KEEPS_ROUTE", "1");
}

bool
claude_set_up(const Setup *setup, GError **error)
{
    const Request *request = setup->request;
    const Session *session = setup->session;
    skip_first_run(setup->policy, request, session);
    if (session->identity == NULL)
        return true;

    g_autoptr(GPtrArray) rules = routing_new_rules();
    routing_forbid_routes(rules, request, session, "env.");
    routing_add(rules, "forceLoginGatewayUrl=?*");
    if (!dropped_check(setup, "settings.json", rules, NULL, error))
        return false;

    g_ptr_array_set_size(rules, 0);
    routing_forbid_variables(rules, request, session, "env.");
    routing_add(rules, "apiKeyHelper=?*");
    routing_add(rules, "primaryApiKey=?*");
    routing_add(rules, "forceLoginGatewayUrl=?*");
    routing_add(rules, "forceLoginMethod=%s", session->identity->login != NULL ? "gateway" : "?*");
    setup_check(setup, OWNER_STATE, "remote-settings.json", rules); /* its copy of what is served */
    if (!keep_to_policy(setup, rules, error))
        return false;

    routing_forbid_proxies(rules, "env.");      /* which only the administrator may name */
    routing_add(rules, "!forceLoginMethod=c*"); /* here it only preselects */
    for (const char *const *name = request->agent->project_settings; *name != NULL; name++)
        setup_check(setup, OWNER_PROJECT, *name, rules);
    for (size_t i = 0; i < G_N_ELEMENTS(state_settings); i++)
        setup_check(setup, OWNER_STATE, state_settings[i], rules);
    json_object_set_new(setup_check(setup, OWNER_STATE, "", rules), "option",
                        json_string("--settings"));

    json_object_set_new(setup->preflight, "watches", json_true());
    keep_route(setup, rules);
    return true;
}
