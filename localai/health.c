#include "localai/health.h"

#include <string.h>

static bool
state_is(const json_t *result, const char *state)
{
    return g_strcmp0(json_string_value(json_object_get(result, "state")), state) == 0;
}

bool
health_is_up(const json_t *result)
{
    return state_is(result, PROBE_UP);
}

static bool
server_is(const json_t *result, const char *server)
{
    return g_strcmp0(json_string_value(json_object_get(result, "server")), server) == 0;
}

static bool
lists(const json_t *result, const char *key, const char *id)
{
    size_t i;
    const json_t *name;
    json_array_foreach(json_object_get(result, key), i, name)
        if (json_is_string(name) && model_ids_agree(json_string_value(name), id))
            return true;
    return false;
}

/* The context that the server has loaded @id with, or 0. */
static unsigned
loaded_context(const json_t *result, const char *id)
{
    const char *name;
    const json_t *tokens;
    json_object_foreach(json_object_get(result, "contexts"), name, tokens)
        if (model_ids_agree(name, id))
            return (unsigned)json_integer_value(tokens);
    return 0;
}

void
health_complete(Endpoint *endpoint, const json_t *result)
{
    if (endpoint->lists_itself) {
        /* What it is loading may not be what it listed last. */
        const json_t *names =
            state_is(result, PROBE_LOADING) ? NULL : json_object_get(result, "models");
        g_ptr_array_set_size(endpoint->models, 0);
        size_t i;
        const json_t *name;
        json_array_foreach(names, i, name) {
            const char *id = json_string_value(name);
            if (id != NULL && model_check_id(id, NULL) &&
                strstr(id, MODEL_EMBEDDING_MARK) == NULL &&
                endpoint->models->len < ENDPOINT_MODELS_MAX)
                g_ptr_array_add(endpoint->models, model_new(id));
        }
    }
    if (endpoint->models->len == 0)
        g_ptr_array_add(endpoint->models, model_new(MODEL_PLACEHOLDER));

    for (unsigned i = 0; i < endpoint->models->len; i++) {
        Model *model = endpoint->models->pdata[i];
        unsigned loaded = loaded_context(result, model->id);
        if (model->context == 0 && loaded >= CONTEXT_TOKENS_LEAST)
            model->context = loaded;
    }
}

static G_GNUC_PRINTF(3, 4) void add(json_t *problems, const Endpoint *endpoint, const char *format,
                                    ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *rest = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    json_array_append_new(
        problems, json_sprintf("Endpoint %s (port %u) %s", endpoint->name, endpoint->port, rest));
}

/* The number of tokens follows. */
static const char *
advise_on_context(const json_t *result)
{
    static const char *const advice[][2] = {
        {SERVER_OLLAMA,
         ", and cuts longer prompts silently. Start that ollama with OLLAMA_CONTEXT_LENGTH="},
        {SERVER_LLAMA, ". Start that llama-server with --ctx-size "},
        {SERVER_STUDIO, ". Load it with lms load and --context-length "},
        {SERVER_VLLM, ". Start that vLLM with --max-model-len "},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(advice); i++)
        if (server_is(result, advice[i][0]))
            return advice[i][1];
    return ". Raise it to ";
}

static void
check_model(const Endpoint *endpoint, const Model *model, const json_t *result, unsigned least,
            json_t *problems)
{
    unsigned loaded = loaded_context(result, model->id);
    bool is_missing = !endpoint->lists_itself && !lists(result, "models", model->id);
    least = MAX(least, model->context);
    if (lists(result, "remote", model->id))
        add(problems, endpoint,
            "would send %s to another host, so it is blocked. Name a local model.", model->id);
    else if (is_missing && server_is(result, SERVER_OLLAMA))
        add(problems, endpoint, "has not pulled %s. Run: OLLAMA_HOST=127.0.0.1:%u ollama pull %s",
            model->id, endpoint->port, model->id);
    else if (is_missing)
        add(problems, endpoint,
            "does not list %s, and may answer with another model. Name one of these: curl 127.0.0.1:%u/v1/models",
            model->id, endpoint->port);
    else if (loaded > 0 && loaded < MAX(CONTEXT_TOKENS_LEAST, least) &&
             strstr(model->id, MODEL_EMBEDDING_MARK) == NULL)
        add(problems, endpoint, "gives %s a context of %u tokens, which is too small%s%u.",
            model->id, loaded, advise_on_context(result), MAX(CONTEXT_TOKENS_ADVISED, least));
}

void
health_find_problems(const Endpoint *endpoint, const json_t *result, unsigned least_context,
                     json_t *problems)
{
    static const char *const failures[][2] = {
        {PROBE_SILENT,
         "accepts connections but does not answer. Restart its tunnel or its server."},
        {PROBE_LOADING, "is not ready, and may still be loading its model. Wait for that."},
        {PROBE_LOCKED, "wants an API key, and slop sends none. Start its server without one."},
        {PROBE_FOREIGN,
         "is not ollama or an OpenAI-compatible server: something else answers there. Correct the port."},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(failures); i++)
        if (state_is(result, failures[i][0]))
            add(problems, endpoint, "%s", failures[i][1]);
    if (state_is(result, PROBE_DOWN))
        add(problems, endpoint,
            "is down. Start its server, or its tunnel, as in: ssh -N -L %u:localhost:%d HOST",
            endpoint->port, ENDPOINT_USUAL_PORT);
    if (!health_is_up(result))
        return;

    bool is_empty =
        endpoint->lists_itself && json_array_size(json_object_get(result, "models")) == 0;
    if (is_empty && server_is(result, SERVER_OLLAMA))
        add(problems, endpoint,
            "has no local model. Run: OLLAMA_HOST=127.0.0.1:%u ollama pull MODEL", endpoint->port);
    else if (is_empty)
        add(problems, endpoint,
            "lists no model with a name of letters, digits and . _ - : / @ + only. Load one, or rename it.");
    for (unsigned i = 0; i < endpoint->models->len; i++)
        check_model(endpoint, endpoint->models->pdata[i], result, least_context, problems);
}

char *
health_describe_silence(const Endpoint *endpoint)
{
    return g_strdup_printf(
        "Endpoint %s (port %u) has not answered yet. If its tunnel hangs, restart it. See: slop localai status",
        endpoint->name, endpoint->port);
}
