#include "localai/offer.h"

#define EXTENSION_FILE "pi-extension.ts"
#define EXTENSION_PATH "/.slop/pi/local-ai.ts"
#define ENDPOINTS_PATH "/.slop/pi/endpoints.json" /* the extension reads it */
#define USUAL_OUTPUT_TOKENS 8192

/* pi takes these only as its first word. */
static const char *const subcommands[] = {
    "auth", "config", "install", "list", "mcp", "remove", "uninstall", "update", NULL,
};

bool
offer_pi_takes_options(char **arguments)
{
    return arguments[1] == NULL || !g_strv_contains(subcommands, arguments[1]);
}

static json_t *
endpoint_to_json(const Endpoint *endpoint, const GPtrArray *endpoints)
{
    json_t *models = json_array();
    for (unsigned i = 0; i < endpoint->models->len; i++) {
        const Model *model = endpoint->models->pdata[i];
        /* pi keeps 16384 tokens free, and with less than this would compact at every turn. */
        unsigned context = MAX(model->context, CONTEXT_TOKENS_ADVISED);
        json_array_append_new(models,
                              json_pack("{ss ss sb si si}", "id", model->id, "name",
                                        model->name != NULL ? model->name : model->id, "reasoning",
                                        model->reasoning, "contextWindow", context, "maxTokens",
                                        model->output != 0 ? model->output : USUAL_OUTPUT_TOKENS));
    }
    g_autofree char *provider = endpoint_provider(endpoint);
    g_autofree char *url = endpoint_url(endpoint);
    g_autofree char *role =
        endpoint_is_worker(endpoint, endpoints) ? endpoint_describe(endpoint) : NULL;
    return json_pack("{ss ss ss ss* so}", "name", endpoint->name, "provider", provider, "baseUrl",
                     url, "role", role, "models", models);
}

static bool
chooses_a_model(char **words)
{
    for (; *words != NULL && !g_str_equal(*words, "--"); words++)
        if (g_str_equal(*words, "--model") || g_str_has_prefix(*words, "--model=") ||
            g_str_has_prefix(*words, "--provider"))
            return true;
    return false;
}

static void
add_arguments(Offer *offer)
{
    g_auto(GStrv) given = offer->arguments;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, given[0], "--extension", EXTENSION_PATH, NULL);

    const Endpoint *leader = endpoints_leader(offer->endpoints, offer->offline);
    if (leader != NULL && !chooses_a_model(given)) {
        g_autofree char *model = endpoint_first_model(leader);
        g_strv_builder_add_many(builder, "--model", model, NULL);
    }
    g_strv_builder_addv(builder, (const char **)given + 1);
    offer->arguments = g_strv_builder_end(builder);
}

bool
offer_to_pi(Offer *offer, GError **error)
{
    g_autofree char *source = g_build_filename(offer->libexec, EXTENSION_FILE, NULL);
    char *extension = NULL;
    if (!g_file_get_contents(source, &extension, NULL, NULL)) {
        g_set_error(error, LOCALAI_ERROR, 0, "%s is missing. Install slop again.", source);
        return false;
    }
    g_hash_table_insert(offer->files, g_strdup(EXTENSION_PATH), extension);

    json_auto_t *endpoints = json_array();
    for (unsigned i = 0; i < offer->endpoints->len; i++)
        json_array_append_new(endpoints,
                              endpoint_to_json(offer->endpoints->pdata[i], offer->endpoints));
    g_hash_table_insert(offer->files, g_strdup(ENDPOINTS_PATH),
                        json_dumps(endpoints, JSON_COMPACT));

    if (offer->arguments != NULL && offer_pi_takes_options(offer->arguments))
        add_arguments(offer);
    return true;
}
