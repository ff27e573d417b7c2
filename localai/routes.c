/* Which of ollama's routes are inference. The others create, copy, delete, push and pull models,
 * sign in, or search the web, and ollama asks nobody who they are. */
#include "localai/endpoint.h"

static const char *const naming_a_model[] = {
    "/api/chat",     "/api/generate",        "/api/embed",      "/api/embeddings",
    "/api/show",     "/v1/chat/completions", "/v1/completions", "/v1/embeddings",
    "/v1/responses", "/v1/messages",
};

static json_t *
routes_new(void)
{
    json_t *routes =
        json_pack("[{ss ss} {ss ss} {ss ss} {ss ss sb}]", "method", "GET", "path", "/", "method",
                  "HEAD", "path", "/", "method", "GET", "path", "/api/version", "method", "GET",
                  "path", "/v1/models/", "prefix", true);

    static const char *const lists[][3] = {{"/api/tags", "models", "name"},
                                           {"/api/ps", "models", "name"},
                                           {"/v1/models", "data", "id"}};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        json_array_append_new(routes,
                              json_pack("{ss ss ss ss}", "method", "GET", "path", lists[i][0],
                                        "list", lists[i][1], "key", lists[i][2]));
    for (size_t i = 0; i < G_N_ELEMENTS(naming_a_model); i++)
        json_array_append_new(routes, json_pack("{ss ss sb}", "method", "POST", "path",
                                                naming_a_model[i], "named", true));
    return routes;
}

static void
add(json_t *rules, const char *key, json_t *value)
{
    json_object_set_new(rules, key, value);
}

json_t *
endpoint_rules(const Endpoint *endpoint)
{
    json_t *rules =
        json_pack("{si ss+}", "port", endpoint->port, "title", "Endpoint ", endpoint->name);
    add(rules, "advice",
        json_string("Start its ollama or its tunnel, and ask again. See: slop localai status"));
    add(rules, "purpose", json_string("inference"));
    add(rules, "routes", routes_new());
    add(rules, "nameKeys", json_pack("[ss]", "model", "name"));
    add(rules, "suffix", json_string(MODEL_USUAL_TAG));
    add(rules, "prefixes", json_pack("[ss]", MODEL_USUAL_PREFIXES));
    add(rules, "endings", json_pack("[ss]", MODEL_CLOUD_ENDINGS));

    /* A cloud model can also be copied to any name. The list of tags gives it away. */
    add(rules, "catalog",
        json_pack("{ss ss s[ss]}", "path", "/api/tags", "list", "models", "unless", "remote_host",
                  "remote_model"));

    /* The client runs these tools; a namespace only groups others. Given one such as web_search,
     * the server does. */
    add(rules, "kinds",
        json_pack("{ss ss s[ssss]}", "list", "tools", "key", "type", "values", "function", "custom",
                  "namespace", ""));

    if (endpoint->lists_itself) {
        add(rules, "placeholder",
            json_pack("{ss ss}", "name", MODEL_PLACEHOLDER, "unless", MODEL_EMBEDDING_MARK));
        return rules;
    }
    json_t *names = json_array();
    for (unsigned i = 0; i < endpoint->models->len; i++)
        json_array_append_new(names, json_string(((const Model *)endpoint->models->pdata[i])->id));
    add(rules, "names", names);
    return rules;
}
