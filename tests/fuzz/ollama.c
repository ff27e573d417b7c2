/* The input is the body of a request for an Endpoint, the server's list of models, more of what the
 * Jail sends on that connection, and the server's reply to each request. This file plays the
 * server, and judges all that the relay sends it. */
#include <string.h>

#include "jail/proxy/ollama/body.h"
#include "jail/proxy/ollama/serve.h"
#include "localai/endpoint.h"
#include "tests/fuzz/fuzz.h"

#define DECLARED "qwen3:8b"

static struct {
    OllamaServer server;
    const GString *list, *reply;
    int far; /* of the relay's last connection, or -1 */
} run;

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

/* No address, in a message of any shape. */
static void
check_messages(json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        check_messages(json_array_get(value, i));
    const char *key;
    json_t *member;
    json_object_foreach(value, key, member) {
        if ((is_key(key, "url") || is_key(key, "image_url")) && json_string_length(member) > 0)
            g_assert_true(g_str_has_prefix(json_string_value(member), "data:"));
        if (is_key(key, "content") || is_key(key, "image_url") || is_key(key, "source"))
            check_messages(member);
    }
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
        if (is_key(key, "messages"))
            check_messages(value);
        g_assert_false(is_key(key, "mcp_servers") && json_is_array(value));
    }
}

/* A body that is written anew passes as it is, and has lost nothing else. */
static void
check_renamed(const json_t *rules, GString *body)
{
    json_auto_t *before = json_loadb(body->str, body->len, JSON_DECODE_INT_AS_REAL, NULL);
    body_rename(rules, body, DECLARED);
    json_auto_t *after = json_loadb(body->str, body->len, JSON_DECODE_INT_AS_REAL, NULL);
    const char *key;
    json_t *value;
    json_object_foreach(before, key, value)
        g_assert_true(is_key(key, "model") || is_key(key, "name") ||
                      json_equal(value, json_object_get(after, key)));

    char *left_out = NULL, *refusal = NULL;
    g_autofree char *name = body_check(rules, body, &left_out, &refusal);
    g_assert_cmpstr(name, ==, DECLARED);
    g_assert_null(left_out);
}

static void
check_list(const json_t *rules, const json_t *source, const Catalog *catalog, const GString *list)
{
    const json_t *route = rules_find_route(rules, "GET", rules_text(source, "path"));
    json_auto_t *reply = rules_filter_list(rules, catalog, route, list->str, list->len);
    g_assert_true((reply == NULL) == (catalog == NULL));
    if (reply == NULL)
        return;
    g_autofree char *once = json_dumps(reply, JSON_COMPACT);
    json_auto_t *twice = rules_filter_list(rules, catalog, route, once, strlen(once));
    g_assert_true(json_equal(twice, reply));

    size_t i;
    const json_t *entry;
    json_array_foreach(json_object_get(reply, rules_text(source, "list")), i, entry)
        g_assert_true(is_permitted(rules, catalog, rules_text(entry, rules_text(source, "key"))));
}

static void
check(const json_t *rules, const GString *given, const GString *list, size_t index)
{
    const json_t *source = json_array_get(json_object_get(rules, "catalogs"), index);
    Catalog *catalog = catalog_new(rules, source, list->str, list->len);
    check_list(rules, source, catalog, list);

    g_autoptr(GString) body = g_string_new_len(given->str, (gssize)given->len);
    g_autofree char *left_out = NULL;
    g_autofree char *refusal = NULL;
    g_autofree char *name = body_check(rules, body, &left_out, &refusal);
    g_assert_true((name == NULL) == (refusal != NULL));
    if (name != NULL && is_permitted(rules, catalog, name))
        check_as_the_server_reads(body, name);
    if (name != NULL)
        check_renamed(rules, body);
    g_clear_pointer(&catalog, catalog_free);
}

/* One request, on a route, and with nothing behind it. */
static void
check_last_connection(void)
{
    static GRegex *shape;
    if (shape == NULL)
        shape = g_regex_new("^(GET|HEAD|POST) ([\\w.:/@+-]+) HTTP/1\\.1\r\nHost: [\\d.:]+\r\n"
                            "(?:Content-Type: application/json\r\nContent-Length: (\\d+)\r\n)?"
                            "(Connection: close\r\n\r\n)",
                            G_REGEX_RAW, 0, NULL);
    if (run.far < 0)
        return;
    g_autoptr(GString) sent = fuzz_drain(g_steal_fd(&run.far));
    g_autoptr(GMatchInfo) match = NULL;
    g_assert_true(g_regex_match(shape, sent->str, 0, &match));
    g_auto(GStrv) parts = g_match_info_fetch_all(match);
    g_assert_nonnull(rules_find_route(run.server.rules, parts[1], parts[2]));

    g_autoptr(GString) body = g_string_new(sent->str + strlen(parts[0]));
    g_assert_cmpuint(sent->len, ==, strlen(parts[0]) + g_ascii_strtoull(parts[3], NULL, 10));
    if (body->len == 0)
        return;
    char *left_out = NULL, *refusal = NULL;
    g_autofree char *name = body_check(run.server.rules, body, &left_out, &refusal);
    g_assert_true(name != NULL && left_out == NULL && is_permitted(run.server.rules, NULL, name));
}

static Stream *
dial(uint16_t port, const Stream *client, unsigned seconds)
{
    check_last_connection();
    g_autoptr(GString) list = g_string_new("HTTP/1.1 200 OK\r\n\r\n");
    g_string_append_len(list, run.list->str, (gssize)run.list->len);
    const GString *said = run.server.catalog == NULL ? list : run.reply;
    return stream_new(fuzz_socket(said, false, &run.far), client->size, 0);
}

static void
check_relay(const json_t *rules, const GString *body, const GString *more)
{
    g_autoptr(GString) requests = g_string_new(NULL);
    g_string_printf(requests, "POST /api/chat HTTP/1.1\r\nContent-Length: %zu\r\n\r\n", body->len);
    g_string_append_len(requests, body->str, (gssize)body->len);
    g_string_append_len(requests, more->str, (gssize)more->len);

    RelayService impatient = ollama_service;
    impatient.seconds = 0; /* nobody reads its replies meanwhile */
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    g_ptr_array_add(all, &run.server);
    run.server = (OllamaServer){rules, 11434, dial, all};
    run.far = -1;
    int jail = -1;
    relay_serve_client(&impatient, &run.server, fuzz_socket(requests, false, &jail));
    check_last_connection();
    g_clear_pointer(&run.server.catalog, catalog_free);

    g_autoptr(GString) replies = fuzz_drain(jail);
    g_assert_true(g_str_has_prefix(replies->str, "HTTP/1.1 "));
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
    g_autoptr(GString) more = fuzz_take_part(&data, &size);
    g_autoptr(GString) reply = fuzz_take_part(&data, &size);
    run.list = list;
    run.reply = reply;
    for (size_t i = 0; i < json_array_size(json_object_get(listing, "catalogs")); i++) {
        check(declaring, body, list, i);
        check(listing, body, list, i);
    }
    check_relay(declaring, body, more);
    check_relay(listing, body, more);
    return 0;
}
