#include "localai/endpoint.h"

#include <string.h>

#define NAME_LENGTH_MAX 48 /* it becomes part of a tool's name, which has 64 */
#define ID_LENGTH_MAX 200
#define ALPHANUMERIC G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS

static const char *const cloud_endings[] = {MODEL_CLOUD_ENDINGS};

Model *
model_new(const char *id)
{
    Model *model = g_new0(Model, 1);
    model->id = g_strdup(id);
    return model;
}

void
model_free(Model *model)
{
    g_free(model->id);
    g_free(model->name);
    g_free(model);
}

Endpoint *
endpoint_new(void)
{
    Endpoint *endpoint = g_new0(Endpoint, 1);
    endpoint->models = g_ptr_array_new_with_free_func((GDestroyNotify)model_free);
    endpoint->lists_itself = true;
    return endpoint;
}

void
endpoint_free(Endpoint *endpoint)
{
    g_free(endpoint->name);
    g_free(endpoint->role);
    g_ptr_array_unref(endpoint->models);
    g_free(endpoint);
}

GPtrArray *
endpoint_list_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)endpoint_free);
}

GPtrArray *
endpoint_list_new_usual(void)
{
    Endpoint *endpoint = endpoint_new();
    endpoint->name = g_strdup("local");
    endpoint->port = ENDPOINT_USUAL_PORT;
    GPtrArray *list = endpoint_list_new();
    g_ptr_array_add(list, endpoint);
    return list;
}

bool
endpoint_check_name(const char *name, GError **error)
{
    size_t length = strspn(name, ALPHANUMERIC "_-");
    if (g_ascii_isalnum(name[0]) && name[length] == '\0' && length <= NAME_LENGTH_MAX)
        return true;
    return fail_with(
        error,
        "an Endpoint's name starts with a letter or a digit, and has up to %d of those, \"-\" and \"_\".",
        NAME_LENGTH_MAX);
}

static char *
normal_id(const char *id)
{
    static const char *const prefixes[] = {MODEL_USUAL_PREFIXES};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        if (g_ascii_strncasecmp(id, prefixes[i], strlen(prefixes[i])) == 0)
            id += strlen(prefixes[i]);

    const char *last = strrchr(id, '/');
    g_autofree char *whole = g_strconcat(
        id, strchr(last != NULL ? last : id, ':') != NULL ? NULL : MODEL_USUAL_TAG, NULL);
    return g_ascii_strdown(whole, -1);
}

bool
model_ids_agree(const char *one, const char *other)
{
    g_autofree char *first = normal_id(one);
    g_autofree char *second = normal_id(other);
    return g_str_equal(first, second);
}

bool
model_check_id(const char *id, GError **error)
{
    size_t length = strspn(id, ALPHANUMERIC "._-:/@+");
    if (length == 0 || id[0] == '-' || id[length] != '\0' || length > ID_LENGTH_MAX)
        return fail_with(error, "\"%.100s\" is no model's name. Write it as its server lists it.",
                         id);

    g_autofree char *normal = normal_id(id);
    for (size_t i = 0; i < G_N_ELEMENTS(cloud_endings); i++) {
        if (g_str_has_suffix(normal, cloud_endings[i]))
            return fail_with(
                error, "%s is a cloud model, whose prompts go to ollama.com. Name a local one.",
                id);
    }
    return true;
}

/* What the two have in common and must not, or NULL. */
static const char *
find_conflict(const Endpoint *one, const Endpoint *other)
{
    if (g_ascii_strcasecmp(one->name, other->name) == 0)
        return "have the same name. Rename one";
    if (one->port == other->port)
        return "have the same port. Give each its own, or list the models under one";
    if (one->is_coordinator && other->is_coordinator)
        return "are both the coordinator. Keep one \"coordinator: true\"";
    if (one->is_default && other->is_default)
        return "are both the default. Keep one \"default: true\"";
    return NULL;
}

bool
endpoint_check(const Endpoint *endpoint, const GPtrArray *others, GError **error)
{
    if (endpoint->name == NULL || endpoint->port == 0)
        return fail_with(error,
                         "an Endpoint needs a name and a port, as in {name: big, port: 11435}.");
    if (others->len >= ENDPOINTS_MAX || endpoint->models->len > ENDPOINT_MODELS_MAX)
        return fail_with(error, "there can be %d Endpoints, with %d models each. Remove some.",
                         ENDPOINTS_MAX, ENDPOINT_MODELS_MAX);

    for (unsigned i = 0; i < others->len; i++) {
        const Endpoint *other = others->pdata[i];
        const char *conflict = find_conflict(endpoint, other);
        if (conflict != NULL)
            return fail_with(error, "the Endpoints %s (port %u) and %s (port %u) %s.", other->name,
                             other->port, endpoint->name, endpoint->port, conflict);
    }
    return true;
}

static const Endpoint *
endpoints_coordinator(const GPtrArray *endpoints)
{
    for (unsigned i = 0; i < endpoints->len; i++)
        if (((const Endpoint *)endpoints->pdata[i])->is_coordinator)
            return endpoints->pdata[i];
    return NULL;
}

const Endpoint *
endpoints_leader(const GPtrArray *endpoints, bool offline)
{
    const Endpoint *leader = endpoints_coordinator(endpoints);
    for (unsigned i = 0; leader == NULL && i < endpoints->len; i++)
        if (((const Endpoint *)endpoints->pdata[i])->is_default)
            leader = endpoints->pdata[i];
    return leader == NULL && offline ? endpoints->pdata[0] : leader;
}

bool
endpoint_is_worker(const Endpoint *endpoint, const GPtrArray *endpoints)
{
    return !endpoint->is_coordinator && endpoints_coordinator(endpoints) != NULL;
}

char *
endpoint_provider(const Endpoint *endpoint)
{
    return g_strconcat("ollama-", endpoint->name, NULL);
}

char *
endpoint_first_model(const Endpoint *endpoint)
{
    g_autofree char *provider = endpoint_provider(endpoint);
    return g_strconcat(provider, "/", ((const Model *)endpoint->models->pdata[0])->id, NULL);
}

char *
endpoint_url(const Endpoint *endpoint)
{
    return g_strdup_printf("http://127.0.0.1:%u/v1", endpoint->port);
}

unsigned
endpoint_context(const Endpoint *endpoint, unsigned least)
{
    return MAX(((const Model *)endpoint->models->pdata[0])->context, least);
}

char *
endpoint_describe(const Endpoint *endpoint)
{
    if (endpoint->role != NULL)
        return g_strdup(endpoint->role);
    return g_strdup_printf("Small, self-contained tasks, on the local model %s",
                           ((const Model *)endpoint->models->pdata[0])->id);
}
