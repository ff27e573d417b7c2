/* What is inference, at ollama, llama.cpp, LM Studio, vLLM and their like. Their other routes
 * download, load, copy and delete models and adapters, change settings, save and show other
 * clients' prompts, run tools or fetch pages, and most servers ask nobody who they are. */
#include "localai/endpoint.h"

#define LACK(api, agent)                                                                           \
    "does not have " api ", which " agent " needs. Update its server, or use pi or opencode"

static const struct {
    const char *path;
    const char *lack;
} naming_a_model[] = {
    {"/api/chat"},
    {"/api/generate"},
    {"/api/embed"},
    {"/api/embeddings"},
    {"/api/show"},
    {"/v1/chat/completions"},
    {"/v1/completions"},
    {"/v1/embeddings"},
    {"/v1/responses", LACK("/v1/responses", "codex")},
    {"/v1/messages", LACK("/v1/messages", "Claude Code")},
    {"/v1/messages/count_tokens"},
};

/* Not among these are fields with which a request has the server call an MCP server (mcp_servers,
 * integrations), connect to a peer (kv_transfer_params), or load something (draft_model). */
static const char fields[] =
    /* OpenAI's */
    "model messages prompt suffix input instructions tools tool_choice parallel_tool_calls stream "
    "stream_options stop logit_bias logprobs echo response_format text reasoning reasoning_effort "
    "verbosity include store truncation previous_response_id prompt_cache_key "
    "prompt_cache_retention service_tier encoding_format user metadata client_metadata "
    /* Anthropic's */
    "system thinking stop_sequences output_config context_management cache_control "
    /* ollama's */
    "name template context raw format keep_alive images options think truncate shift verbose "
    /* llama.cpp's and vLLM's */
    "chat_template_kwargs reasoning_format cache_prompt samplers grammar json_schema ignore_eos";

/* A server downloads a picture, a sound or a film that a message names, or reads it from its disk.
 */
static const char sources[] = "*url *uri *path image audio video input_audio input_video "
                              "chat_template";

/* Schemas, and the arguments of calls that have been made. */
static const char opaque[] = "parameters *schema format input arguments action *metadata";

static json_t *
words_new(const char *text)
{
    json_t *list = json_array();
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    for (char **word = words; *word != NULL; word++)
        json_array_append_new(list, json_string(*word));
    return list;
}

static json_t *
list_route_new(const char *path, const char *list, const char *key, json_t *only)
{
    return json_pack("{ss ss ss ss so*}", "method", "GET", "path", path, "list", list, "key", key,
                     "only", only);
}

static json_t *
routes_new(void)
{
    json_t *routes =
        json_pack("[{ss ss} {ss ss} {ss ss} {ss ss sb}]", "method", "GET", "path", "/", "method",
                  "HEAD", "path", "/", "method", "GET", "path", "/api/version", "method", "GET",
                  "path", "/v1/models/", "prefix", true);
    json_array_append_new(routes, list_route_new("/api/tags", "models", "name", NULL));
    json_array_append_new(routes, list_route_new("/api/ps", "models", "name", NULL));

    /* llama.cpp adds a second list, and each model's command line. */
    json_array_append_new(routes, list_route_new("/v1/models", "data", "id",
                                                 words_new("object data id created owned_by")));
    for (size_t i = 0; i < G_N_ELEMENTS(naming_a_model); i++)
        json_array_append_new(routes, json_pack("{ss ss sb ss*}", "method", "POST", "path",
                                                naming_a_model[i].path, "named", true, "lack",
                                                naming_a_model[i].lack));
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
    g_autofree char *provider = endpoint_provider(endpoint);
    add(rules, "provider", json_sprintf("%s/", provider));
    add(rules, "advice", json_string("See: slop localai status"));
    add(rules, "purpose", json_string("inference"));
    add(rules, "routes", routes_new());
    add(rules, "nameKeys", json_pack("[ss]", "model", "name"));
    add(rules, "suffix", json_string(MODEL_USUAL_TAG));
    add(rules, "prefixes", json_pack("[ss]", MODEL_USUAL_PREFIXES));
    add(rules, "endings", json_pack("[ss]", MODEL_CLOUD_ENDINGS));

    /* A cloud model can also be copied to any name. The list of tags gives it away. */
    add(rules, "catalogs",
        json_pack("[{ss ss ss s[ss]} {ss ss ss sb}]", "path", "/api/tags", "list", "models", "key",
                  "name", "unless", "remote_host", "remote_model", "path", "/v1/models", "list",
                  "data", "key", "id", "exact", true));
    add(rules, "fields", words_new(fields));
    add(rules, "sources", words_new(sources));
    add(rules, "encoded", words_new("data images"));
    add(rules, "opaque", words_new(opaque));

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
