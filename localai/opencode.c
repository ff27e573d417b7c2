#include "localai/offer.h"

#include <string.h>

#define USUAL_OUTPUT_TOKENS 8192

/* A worker of such a name would take the place of one of opencode's own. */
static const char *const built_in_agents[] = {
    "build", "plan", "general", "explore", "scout", "compaction", "summary", "title", NULL,
};

static json_t *
provider_new(const Endpoint *endpoint)
{
    json_t *models = json_object();
    for (unsigned i = 0; i < endpoint->models->len; i++) {
        const Model *model = endpoint->models->pdata[i];
        unsigned context = model->context != 0 ? model->context : CONTEXT_TOKENS_ADVISED;
        unsigned output =
            model->output != 0 ? model->output : MIN(USUAL_OUTPUT_TOKENS, context / 4);
        json_object_set_new(models, model->id,
                            json_pack("{ss* sb s{si si}}", "name", model->name, "reasoning",
                                      model->reasoning, "limit", "context", context, "output",
                                      output));
    }
    g_autofree char *url = endpoint_url(endpoint);
    g_autofree char *name = endpoint_provider(endpoint);
    return json_pack("{ss ss s{ss} so}", "name", name, "npm", "@ai-sdk/openai-compatible",
                     "options", "baseURL", url, "models", models);
}

static void
add_worker(json_t *agents, const Endpoint *endpoint)
{
    g_autofree char *name = g_strv_contains(built_in_agents, endpoint->name)
                                ? endpoint_provider(endpoint)
                                : g_strdup(endpoint->name);
    g_autofree char *model = endpoint_first_model(endpoint);
    g_autofree char *description = endpoint_describe(endpoint);
    json_object_set_new(
        agents, name,
        json_pack("{ss ss ss}", "mode", "subagent", "model", model, "description", description));
}

static json_t *
config_new(const Offer *offer)
{
    json_t *providers = json_object();
    json_t *agents = json_object();
    json_auto_t *names = json_array();
    json_t *config = json_pack("{so so}", "provider", providers, "agent", agents);
    for (unsigned i = 0; i < offer->endpoints->len; i++) {
        const Endpoint *endpoint = offer->endpoints->pdata[i];
        g_autofree char *name = endpoint_provider(endpoint);
        json_object_set_new(providers, name, provider_new(endpoint));
        json_array_append_new(names, json_string(name));
        if (endpoint_is_worker(endpoint, offer->endpoints))
            add_worker(agents, endpoint);
    }

    const Endpoint *leader = endpoints_leader(offer->endpoints, offer->offline);
    g_autofree char *model = leader != NULL ? endpoint_first_model(leader) : NULL;
    json_object_update_new(config, json_pack("{ss*}", "model", model));

    /* Left to itself, opencode chooses among the providers that its configuration names. */
    for (const char *const *name = offer->cloud; leader == NULL && *name != NULL; name++)
        json_object_set_new(providers, *name, json_object());

    if (offer->offline)
        json_object_update_new(config, json_pack("{ss sO ss}", "small_model", model,
                                                 "enabled_providers", names, "share", "disabled"));
    return config;
}

bool
offer_to_opencode(Offer *offer, GError **error)
{
    json_auto_t *config = config_new(offer);
    g_autofree char *own = json_dumps(config, JSON_COMPACT);

    /* opencode would put a file or a variable in the place of these, were they in a role. */
    g_autoptr(GString) text = g_string_new(own);
    g_string_replace(text, "{file:", "{ file:", 0);
    g_string_replace(text, "{env:", "{ env:", 0);
    json_auto_t *merged = json_loads(text->str, 0, NULL);

    const char *given = g_environ_getenv(offer->environment, OFFER_OPENCODE_VARIABLE);
    json_auto_t *users = json_loads(given != NULL && *given != '\0' ? given : "{}", 0, NULL);
    if (json_object_update_recursive(merged, users) < 0) {
        g_set_error(
            error, LOCALAI_ERROR, 0,
            OFFER_OPENCODE_VARIABLE
            " must be a JSON object, without comments, for the Endpoints to be added to it.");
        return false;
    }

    g_autofree char *value = json_dumps(merged, JSON_COMPACT);
    offer->environment = g_environ_setenv(offer->environment, OFFER_OPENCODE_VARIABLE, value, TRUE);
    if (offer->offline) /* or it waits over a minute for the package that plugins use */
        offer->environment =
            g_environ_setenv(offer->environment, "npm_config_offline", "true", FALSE);
    return true;
}
