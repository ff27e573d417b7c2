/* Pointing agents at the relay, with nothing that outlasts the launch. */
#include "launcher/sealed/sealed.h"

#include "launcher/error.h"

#define CLAUDE_SETTINGS_PATH "/etc/claude-code/managed-settings.json"
#define PI_EXTENSION_FILE "pi-sealed.ts"
#define PI_EXTENSION_PATH "/.slop/pi/sealed.ts"

/* Before each WebFetch it would ask Anthropic about the host, past the relay, and then give up. */
bool
redirect_claude(Policy *policy, const Provider *provider, bool is_agent, const char *libexec,
                GError **error)
{
    link_list_add(policy->texts, CLAUDE_SETTINGS_PATH, "{\"skipWebFetchPreflight\": true}\n");
    return true;
}

bool
redirect_opencode(Policy *policy, const Provider *provider, bool is_agent, const char *libexec,
                  GError **error)
{
    const char *given = g_environ_getenv(policy->environment, OFFER_OPENCODE_VARIABLE);
    g_autofree char *url = sealed_base_url(provider);
    json_auto_t *config = json_loads(given != NULL && *given != '\0' ? given : "{}", 0, NULL);
    json_auto_t *own =
        json_pack("{s{s{s{ss}}}}", "provider", provider->name, "options", "baseURL", url);
    if (json_object_update_recursive(config, own) < 0) {
        g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED,
                    OFFER_OPENCODE_VARIABLE
                    " must be a JSON object, without comments, for the relay to be added to it.");
        return false;
    }

    g_autofree char *text = json_dumps(config, JSON_COMPACT);
    policy_set_variable(policy, OFFER_OPENCODE_VARIABLE, text);
    return true;
}

bool
redirect_pi(Policy *policy, const Provider *provider, bool is_agent, const char *libexec,
            GError **error)
{
    g_autofree char *source = g_build_filename(libexec, PI_EXTENSION_FILE, NULL);
    g_autofree char *extension = NULL;
    if (!g_file_get_contents(source, &extension, NULL, NULL)) {
        g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED, "%s is missing. Install slop again.",
                    source);
        return false;
    }
    link_list_add(policy->texts, PI_EXTENSION_PATH, extension);
    if (!is_agent || !offer_pi_takes_options(policy->arguments))
        return true;

    g_auto(GStrv) given = policy->arguments;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, given[0], "--extension", PI_EXTENSION_PATH, NULL);
    g_strv_builder_addv(builder, (const char **)given + 1);
    policy->arguments = g_strv_builder_end(builder);
    return true;
}
