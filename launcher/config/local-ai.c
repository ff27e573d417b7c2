#include "launcher/config/local-ai.h"

#include <string.h>

#include "launcher/host/error.h"

#define TEXT_LENGTH_MAX 2000
#define TOKENS_MAX 100000000

static bool
read_prose(Node node, char **text, GError **error)
{
    const char *given = node_text(node, error);
    if (given == NULL)
        return false;
    if (strlen(given) > TEXT_LENGTH_MAX) {
        g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED, "%s is longer than %d bytes. Shorten it.",
                    node.key, TEXT_LENGTH_MAX);
        return node_blame(node, error);
    }
    *text = g_strstrip(g_strdup(given));
    return true;
}

static bool
read_model_id(Node node, void *model, GError **error)
{
    return node_read_name(node, model_check_id, &((Model *)model)->id, error);
}

static bool
read_model_name(Node node, void *model, GError **error)
{
    return read_prose(node, &((Model *)model)->name, error);
}

static bool
read_reasoning(Node node, void *model, GError **error)
{
    return node_read_bool(node, &((Model *)model)->reasoning, error);
}

static bool
read_context(Node node, void *model, GError **error)
{
    return node_read_number(node, 1, TOKENS_MAX, &((Model *)model)->context, error);
}

static bool
read_output(Node node, void *model, GError **error)
{
    return node_read_number(node, 1, TOKENS_MAX, &((Model *)model)->output, error);
}

static bool
read_model(Node node, void *target, GError **error)
{
    static const Field fields[] = {
        {"id", read_model_id},           {"name", read_model_name},  {"reasoning", read_reasoning},
        {"contextWindow", read_context}, {"maxTokens", read_output}, {0},
    };
    Endpoint *endpoint = target;
    Model *model = model_new(NULL);
    g_ptr_array_add(endpoint->models, model);
    endpoint->lists_itself = false;
    if (!(node_is_scalar(node) ? read_model_id(node, model, error)
                               : node_read_fields(node, fields, model, error)))
        return false;
    if (model->id != NULL)
        return true;
    g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED,
                "a model needs an id, as in {id: \"qwen3:8b\"}.");
    return node_blame(node, error);
}

static bool
read_models(Node node, void *endpoint, GError **error)
{
    return node_read_items(node, read_model, endpoint, error);
}

static bool
read_name(Node node, void *endpoint, GError **error)
{
    return node_read_name(node, endpoint_check_name, &((Endpoint *)endpoint)->name, error);
}

static bool
read_port(Node node, void *endpoint, GError **error)
{
    unsigned port = 0;
    bool read = node_read_number(node, 1, UINT16_MAX, &port, error);
    ((Endpoint *)endpoint)->port = (uint16_t)port;
    return read;
}

static bool
read_role(Node node, void *endpoint, GError **error)
{
    return read_prose(node, &((Endpoint *)endpoint)->role, error);
}

static bool
read_coordinator(Node node, void *endpoint, GError **error)
{
    return node_read_bool(node, &((Endpoint *)endpoint)->is_coordinator, error);
}

static bool
read_default(Node node, void *endpoint, GError **error)
{
    return node_read_bool(node, &((Endpoint *)endpoint)->is_default, error);
}

static bool
refuse_host(Node node, void *endpoint, GError **error)
{
    g_set_error(
        error, LAUNCHER_ERROR, ERROR_FAILED,
        "an Endpoint has no %s, only a port of the loopback. Bring another machine's there: ssh -N -L PORT:localhost:%d HOST",
        node.key, ENDPOINT_USUAL_PORT);
    return node_blame(node, error);
}

static bool
read_endpoint(Node node, void *target, GError **error)
{
    static const Field fields[] = {
        {"name", read_name},       {"port", read_port},
        {"role", read_role},       {"coordinator", read_coordinator},
        {"default", read_default}, {"models", read_models},
        {"host", refuse_host},     {0},
    };
    LocalAiBlock *block = target;
    if (block->conflict != NULL)
        return true;

    g_autoptr(Endpoint) endpoint = endpoint_new();
    if (!node_read_fields(node, fields, endpoint, error))
        return false;
    if (block->endpoints == NULL)
        block->endpoints = endpoint_list_new();
    if (endpoint_check(endpoint, block->endpoints, &block->conflict))
        g_ptr_array_add(block->endpoints, g_steal_pointer(&endpoint));
    else
        node_blame(node, &block->conflict);
    return true;
}

static bool
read_endpoints(Node node, void *block, GError **error)
{
    return node_read_items(node, read_endpoint, block, error);
}

static bool
read_settings(Node node, void *block, GError **error)
{
    static const Field fields[] = {{"endpoints", read_endpoints}, {0}};
    return node_read_fields(node, fields, block, error);
}

static bool
read_enable(Node node, void *block, GError **error)
{
    return node_read_switch(node, &((LocalAiBlock *)block)->enable, error);
}

bool
local_ai_read(Node node, void *target, GError **error)
{
    static const Field fields[] = {{"enable", read_enable}, {"settings", read_settings}, {0}};
    LocalAiBlock *block = target;
    if (!node_read_fields(node, fields, block, error))
        return false;
    if (block->enable != SWITCH_ON || block->conflict == NULL)
        return true;
    g_propagate_error(error, g_steal_pointer(&block->conflict));
    return false;
}

void
local_ai_clear(LocalAiBlock *block)
{
    g_clear_pointer(&block->endpoints, g_ptr_array_unref);
    g_clear_error(&block->conflict);
}
