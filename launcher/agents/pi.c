/* pi. It takes providers from its state directory alone, asks for itself before it loads anything
 * of a project's, and has no administrator's policy. */
#include "launcher/policy/agent-setup.h"

#include "launcher/host/error.h"
#include "launcher/policy/dropped.h"
#include "launcher/policy/routing.h"
#include "launcher/policy/sealed.h"

#define EXTENSION_FILE "pi-sealed.ts"
#define EXTENSION_PATH "/.slop/pi/sealed.ts"

static bool
point_at_relay(const Setup *setup, GError **error)
{
    Policy *policy = setup->policy;
    g_autofree char *source =
        g_build_filename(setup->request->places->libexec, EXTENSION_FILE, NULL);
    g_autofree char *extension = NULL;
    if (!g_file_get_contents(source, &extension, NULL, NULL)) {
        g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED, "%s is missing. Install slop again.",
                    source);
        return false;
    }
    link_list_add(policy->texts, EXTENSION_PATH, extension);
    if (!setup->is_agent || !offer_pi_takes_options(policy->arguments))
        return true;

    g_auto(GStrv) given = policy->arguments;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, given[0], "--extension", EXTENSION_PATH, NULL);
    g_strv_builder_addv(builder, (const char **)given + 1);
    policy->arguments = g_strv_builder_end(builder);
    return true;
}

static GPtrArray *
list_rules(const Session *session)
{
    const Identity *identity = session->identity;
    GPtrArray *rules = routing_new_rules();
    routing_add(rules, "httpProxy=?*");
    routing_add(rules, "providers.*.apiKey=*");
    routing_add(rules, "providers.*.baseUrl=*");
    routing_forbid_headers(rules, session, "providers.*.headers.");
    for (unsigned i = 0; i < identity->providers->len; i++) /* in its copy of the catalogue */
        routing_add(rules, "%s.*baseUrl=*", (const char *)identity->providers->pdata[i]);
    routing_exempt_own_urls(rules, session, "*.baseUrl");
    if (identity->key_variable == NULL)
        return rules;

    static const char *const schemes[] = {"", "Bearer "};
    for (size_t i = 0; i < G_N_ELEMENTS(schemes); i++) {
        routing_add(rules, "!providers.*=%s$%s", schemes[i], identity->key_variable);
        routing_add(rules, "!providers.*=%s${%s}", schemes[i], identity->key_variable);
    }
    return rules;
}

static bool
check_dropped(const Setup *setup, GError **error)
{
    const GPtrArray *providers = setup->session->identity->providers;
    g_autoptr(GPtrArray) rules = routing_new_rules();
    routing_add(rules, "defaultProvider=?*");
    for (char **name = (char **)providers->pdata; *name != NULL; name++) {
        routing_add(rules, "!defaultProvider=%s", *name);
        routing_add(rules, "providers.%s.*baseUrl=?*", *name);
    }
    routing_add(rules, "!defaultProvider=openai-codex"); /* its name for a login to openai */
    routing_exempt_own_urls(rules, setup->session, "providers.*");
    return dropped_check(setup, "settings.json", rules, NULL, error) &&
           dropped_check(setup, "models.json", rules, NULL, error);
}

bool
pi_set_up(const Setup *setup, GError **error)
{
    static const char *const files[] = {"models.json", "models-store.json", "settings.json"};
    if (setup->session->identity == NULL)
        return true;
    if (!check_dropped(setup, error))
        return false;

    g_autoptr(GPtrArray) rules = list_rules(setup->session);
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        setup_check(setup, OWNER_STATE, files[i], rules);

    /* A key in its credential file would outrank the variable. It reads all these again. */
    const Provider *keyed = setup->session->identity->provider;
    if (keyed != NULL) {
        g_ptr_array_set_size(rules, 0);
        routing_add(rules, "%s.*=*", keyed->name);
        setup_check(setup, OWNER_STATE, setup->request->agent->credential_path, rules);
    }
    json_object_set_new(setup->preflight, "watches", json_true());
    return !session_is_sealed(setup->session) || point_at_relay(setup, error);
}
