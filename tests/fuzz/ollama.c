/* The input is the body of a request for an Endpoint, and then the server's list of models. */
#include <string.h>

#include "jail/proxy/ollama/rules.h"
#include "localai/endpoint.h"
#include "tests/fuzz/fuzz.h"

#define DECLARED "qwen3:8b"

/* With no @model, for an Endpoint that lists itself. */
static json_t *
rules_new(const char *model)
{
    g_autoptr(Endpoint) endpoint = endpoint_new();
    endpoint->name = g_strdup("fast");
    endpoint->lists_itself = model == NULL;
    if (model != NULL)
        g_ptr_array_add(endpoint->models, model_new(model));
    return endpoint_rules(endpoint);
}

static bool
is_permitted(const json_t *rules, const Catalog *catalog, const char *name)
{
    g_autofree char *refusal = rules_refuse_name(rules, catalog, name);
    if (refusal != NULL)
        return false;

    g_autofree char *lower = g_ascii_strdown(name, -1);
    const char *tag = strrchr(lower, ':');
    if (tag != NULL && strchr(tag, '/') == NULL)
        g_assert_false(g_str_equal(tag, ":cloud") || g_str_has_suffix(tag, "-cloud"));
    g_assert_true(json_object_get(rules, "names") == NULL || model_ids_agree(name, DECLARED));
    return true;
}

/* As Go compares them, by which the Kelvin sign is a k. */
static bool
is_key(const char *key, const char *wanted)
{
    g_autofree char *folded = g_utf8_casefold(key, -1);
    return g_str_equal(folded, wanted);
}

static void
check_tools(const json_t *tools)
{
    static const char *const clients[] = {"function", "custom", "namespace", "", NULL};
    for (size_t i = 0; i < json_array_size(tools); i++) {
        const char *key;
        json_t *value;
        json_object_foreach(json_array_get(tools, i), key, value) {
            if (is_key(key, "type") && json_is_string(value))
                g_assert_true(g_strv_contains(clients, json_string_value(value)));
            if (is_key(key, "tools"))
                check_tools(value);
        }
    }
}

/* The server must find no other model in a body that passes, and no tool of its own. */
static void
check_as_the_server_reads(const GString *body, const char *name)
{
    json_auto_t *request = json_loadb(body->str, body->len, JSON_DECODE_INT_AS_REAL, NULL);
    const char *key;
    json_t *value;
    json_object_foreach(request, key, value) {
        if ((is_key(key, "model") || is_key(key, "name")) && json_string_length(value) > 0)
            g_assert_cmpstr(json_string_value(value), ==, name);
        if (is_key(key, "tools"))
            check_tools(value);
    }
}

static void
check_list(const json_t *rules, const Catalog *catalog, const GString *list)
{
    const json_t *route = rules_find_route(rules, "GET", "/api/tags");
    g_autofree char *once = rules_filter_list(rules, catalog, route, list->str, list->len);
    g_assert_true((once == NULL) == (catalog == NULL));
    if (once == NULL)
        return;
    g_autofree char *twice = rules_filter_list(rules, catalog, route, once, strlen(once));
    g_assert_cmpstr(twice, ==, once);

    json_auto_t *reply = json_loads(once, 0, NULL);
    size_t i;
    const json_t *entry;
    json_array_foreach(json_object_get(reply, "models"), i, entry)
        g_assert_true(is_permitted(rules, catalog, rules_text(entry, "name")));
}

static void
check(const json_t *rules, const GString *body, const GString *list)
{
    Catalog *catalog = catalog_new(rules, list->str, list->len);
    check_list(rules, catalog, list);

    g_autofree char *refusal = NULL;
    g_autofree char *name = rules_read_body(rules, body->str, body->len, &refusal);
    g_assert_true((name == NULL) == (refusal != NULL));
    if (name != NULL && is_permitted(rules, catalog, name))
        check_as_the_server_reads(body, name);
    g_clear_pointer(&catalog, catalog_free);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static json_t *declaring, *listing;
    if (declaring == NULL) {
        declaring = rules_new(DECLARED);
        listing = rules_new(NULL);
    }

    g_autoptr(GString) body = fuzz_take_part(&data, &size);
    g_autoptr(GString) list = fuzz_take_part(&data, &size);
    check(declaring, body, list);
    check(listing, body, list);
    return 0;
}
