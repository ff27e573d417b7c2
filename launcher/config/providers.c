#include "launcher/config/providers.h"

#include <string.h>

#include "launcher/config/network.h"
#include "launcher/config/variables.h"
#include "launcher/host/error.h"

#define HTTPS_PORT 443

typedef struct {
    Provider provider; /* first; it points into the rest */
    GStringChunk *texts;
    Whitelist *parsed;
    GStrv hosts;
    GPtrArray *routes;
    const char *header[2];
} Described;

static void
described_free(void *data)
{
    Described *described = data;
    g_string_chunk_free(described->texts);
    whitelist_free(described->parsed);
    g_strfreev(described->hosts);
    g_ptr_array_unref(described->routes);
    g_free(described);
}

GHashTable *
providers_table_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, described_free);
}

static bool
refuse(Node node, const char *why, GError **error)
{
    g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED, "%.100s %s.", node.key, why);
    return node_blame(node, error);
}

static bool
read_variable(Node node, void *target, GError **error)
{
    Described *described = target;
    g_autofree char *name = NULL;
    if (!node_read_name(node, variable_check_name, &name, error))
        return false;
    described->provider.key_variable = g_string_chunk_insert(described->texts, name);
    return true;
}

static bool
read_hosts(Node node, void *described, GError **error)
{
    return node_read_items(node, network_read_host, ((Described *)described)->parsed, error);
}

static bool
read_base_url(Node node, void *target, GError **error)
{
    Described *described = target;
    ProviderApi *api = &described->provider.api;
    const char *text = node_text(node, error);
    g_autoptr(GUri) url = text != NULL ? g_uri_parse(text, G_URI_FLAGS_ENCODED, NULL) : NULL;
    g_autofree char *host = url != NULL && g_uri_get_host(url) != NULL
                                ? g_ascii_strdown(g_uri_get_host(url), -1)
                                : NULL;
    if (host == NULL || !whitelist_can_list(host) || strchr(host, ':') != NULL ||
        g_uri_get_port(url) == 0 || !g_str_equal(g_uri_get_scheme(url), "https") ||
        g_uri_get_userinfo(url) != NULL || g_uri_get_query(url) != NULL)
        return text != NULL &&
               refuse(
                   node,
                   "must be like https://llm.example.com/v1: not on this machine, and with no password or query",
                   error);

    const char *path = g_uri_get_path(url);
    api->host = g_string_chunk_insert(described->texts, host);
    api->port = (uint16_t)(g_uri_get_port(url) > 0 ? g_uri_get_port(url) : HTTPS_PORT);
    api->base_path = api->variable_path = g_string_chunk_insert_len(
        described->texts, path, (gssize)strlen(path) - g_str_has_suffix(path, "/"));
    g_autofree char *entry = g_strdup_printf("%s:%u", host, api->port);
    return whitelist_add(described->parsed, entry, error) || node_blame(node, error);
}

static bool
read_header(Node node, void *target, GError **error)
{
    Described *described = target;
    const char *text = node_text(node, error);
    if (text == NULL)
        return false;
    g_autofree char *lower = g_ascii_strdown(text, -1);
    described->header[0] = g_string_chunk_insert(described->texts, lower);
    described->provider.api.headers = described->header;
    return (*lower != '\0' && lower[strspn(lower, G_CSET_a_2_z G_CSET_DIGITS "-")] == '\0') ||
           refuse(node, "must be a header's name, such as x-api-key", error);
}

static bool
read_route(Node node, void *target, GError **error)
{
    Described *described = target;
    const char *text = node_text(node, error);
    if (text == NULL)
        return false;
    g_ptr_array_add(described->routes, g_string_chunk_insert(described->texts, text));
    return g_str_has_prefix(text, "GET /") || g_str_has_prefix(text, "POST /") ||
           refuse(node, "holds entries such as \"POST /v1/generate\", for GET and POST", error);
}

static bool
read_routes(Node node, void *described, GError **error)
{
    return node_read_items(node, read_route, described, error);
}

/* Some clients add the version to a base URL themselves. */
static void
add_usual_routes(Described *described)
{
    static const char *const versions[] = {"", "/v1", "/v1beta"};
    for (size_t i = 0; i < G_N_ELEMENTS(versions); i++) {
        for (const char *const *usual = provider_usual_routes; *usual != NULL; usual++) {
            const char *path = strchr(*usual, '/');
            g_autofree char *route =
                g_strdup_printf("%.*s%s%s%s", (int)(path - *usual), *usual,
                                described->provider.api.variable_path, versions[i], path);
            g_ptr_array_add(described->routes, g_string_chunk_insert(described->texts, route));
        }
    }
}

/* What was not said is as for the built-in provider with that variable, or else as is usual. */
static void
complete(Described *described)
{
    Provider *provider = &described->provider;
    ProviderApi *api = &provider->api;
    const ProviderApi *like = provider_api_like(provider->key_variable);
    described->hosts = whitelist_entries(described->parsed);
    provider->hosts = (const char *const *)described->hosts;

    const HostRule *first = &g_array_index(described->parsed->rules, HostRule, 0);
    if (api->host == NULL && first->name != NULL && first->name[0] != '.') {
        api->host = first->name;
        api->port = first->port != 0 ? first->port : HTTPS_PORT;
    }
    api->base_path = api->base_path != NULL ? api->base_path : like->base_path;
    api->variable_path = api->variable_path != NULL ? api->variable_path : like->variable_path;
    api->headers = api->headers != NULL ? api->headers : like->headers;
    if (described->routes->len == 0)
        add_usual_routes(described);
    api->routes = (const char *const *)described->routes->pdata;
    api->key_start = like->key_start;
    api->key_digits = like->key_digits;
    api->key_end = like->key_end;

    g_autoptr(GString) variable = g_string_new(provider->key_variable);
    if (g_str_has_suffix(variable->str, "_KEY"))
        g_string_truncate(variable,
                          variable->len - strlen(g_str_has_suffix(variable->str, "_API_KEY")
                                                     ? "_API_KEY"
                                                     : "_KEY"));
    api->url_variable =
        like->url_variable != NULL
            ? like->url_variable
            : g_string_chunk_insert(described->texts, g_string_append(variable, "_BASE_URL")->str);
}

static bool
read_provider(Node node, void *table, GError **error)
{
    static const Field fields[] = {
        {"variable", read_variable}, {"hosts", read_hosts},   {"baseUrl", read_base_url},
        {"header", read_header},     {"routes", read_routes}, {0},
    };

    Described *described = g_new(Described, 1);
    *described = (Described){.texts = g_string_chunk_new(256),
                             .parsed = whitelist_new(),
                             .routes = g_ptr_array_new_null_terminated(1, NULL, TRUE)};
    described->provider.name = g_string_chunk_insert(described->texts, node.key);
    g_hash_table_insert(table, (void *)described->provider.name, described);
    if (!node_read_fields(node, fields, described, error))
        return false;

    if (provider_find(node.key) != NULL || described->provider.key_variable == NULL ||
        described->parsed->rules->len == 0) {
        g_set_error(
            error, LAUNCHER_ERROR, ERROR_FAILED,
            "the provider %.100s needs a variable, hosts or a baseUrl, and a name that is not built in.",
            node.key);
        return node_blame(node, error);
    }
    complete(described);
    return true;
}

bool
providers_read(Node node, void *target, GError **error)
{
    return node_read_entries(node, read_provider, target, error);
}
