#include "jail/proxy/credential/request.h"

#include <sodium.h>
#include <string.h>

#define BEARER "Bearer "
#define HTTPS_PORT 443
#define PLAIN_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "._-:"

/* Any provider may take a key in one of these. */
static const char *const key_fields[] = {"api-key", "authorization", "x-api-key", "x-goog-api-key",
                                         NULL};

/* Patterns. They would name another identity, host, route or method, or have the reply come in a
 * form in which the key is not seen. */
static const char *const dropped_fields[] = {
    "accept-charset", "accept-encoding", "cookie",         "expect",        "forwarded",
    "host",           "if-range",        "range",          "x-forwarded-*", "x-goog-encode-*",
    "x-goog-iam-*",   "x-host",          "x-http-method*", "x-method-*",    "x-original-*",
    "x-rewrite-*",
};

/* Others could hold a key, or another method. */
static const char *const query_names[] = {
    "after",          "after_id", "alt",      "api-version", "before_id", "beta",
    "client_version", "limit",    "pageSize", "pageToken",   NULL,
};

static const char *
text_of(const json_t *rules, const char *key)
{
    return json_string_value(json_object_get(rules, key));
}

/* Some servers take "_" for "-". */
static char *
normal_name(const char *name)
{
    return g_strdelimit(g_ascii_strdown(name, -1), "_", '-');
}

static bool
takes_key_in(const json_t *rules, const char *lower)
{
    size_t i;
    const json_t *name;
    json_array_foreach(json_object_get(rules, "headers"), i, name) {
        if (g_str_equal(json_string_value(name), lower))
            return true;
    }
    return false;
}

static bool
is_placeholder(const json_t *rules, const char *value)
{
    const char *placeholder = text_of(rules, "placeholder");
    if (g_ascii_strncasecmp(value, BEARER, strlen(BEARER)) == 0)
        value += strlen(BEARER);
    return strlen(value) == strlen(placeholder) &&
           sodium_memcmp(value, placeholder, strlen(value)) == 0;
}

/* The field where the key goes; NULL if there is none, or if any field holds another credential. */
static const HeadField *
find_key_field(const json_t *rules, const Head *head)
{
    const HeadField *found = NULL;
    for (const HeadField *field = head->fields; field < head->fields + head->count; field++) {
        g_autofree char *lower = normal_name(field->name);
        bool is_taken = takes_key_in(rules, lower);
        if ((is_taken || g_strv_contains(key_fields, lower)) &&
            !is_placeholder(rules, field->value))
            return NULL;
        if (is_taken && found == NULL)
            found = field;
    }
    return found;
}

/* Nothing that a server could decode or resolve into another path. */
static bool
is_plain_path(const char *path)
{
    return path[0] == '/' && path[strspn(path, PLAIN_CHARACTERS "/@")] == '\0' &&
           strstr(path, "/.") == NULL && strstr(path, "//") == NULL;
}

static bool
is_plain_query(const char *query)
{
    g_auto(GStrv) pairs = g_strsplit(query, "&", -1);
    for (char **pair = pairs; *pair != NULL; pair++) {
        if ((*pair)[strspn(*pair, PLAIN_CHARACTERS "=%")] != '\0')
            return false;
        (*pair)[strcspn(*pair, "=")] = '\0';
        if (!g_strv_contains(query_names, *pair))
            return false;
    }
    return true;
}

static bool
is_route(const json_t *rules, const char *method, const char *path)
{
    size_t i;
    const json_t *route;
    json_array_foreach(json_object_get(rules, "routes"), i, route) {
        g_auto(GStrv) words = g_strsplit(json_string_value(route), " ", 2);
        if (g_str_equal(words[0], method) && g_pattern_match_simple(words[1], path))
            return true;
    }
    return false;
}

Refusal
request_check(const json_t *rules, const Head *head, Body *body)
{
    *body = (Body){0};
    bool is_current = g_str_equal(head->words[2], "HTTP/1.1");
    if (!is_current && !g_str_equal(head->words[2], "HTTP/1.0"))
        return (Refusal){400, "it is not HTTP/1"};
    if (!head_find_framing(head, &body->framing, &body->left) ||
        (!is_current && body->framing == FRAMING_CHUNKED))
        return (Refusal){400, "its length is ambiguous"};
    body->framing = body->framing == FRAMING_OPEN ? FRAMING_LENGTH : body->framing;

    g_auto(GStrv) target = g_strsplit(head->words[1], "?", 2);
    if (!is_plain_path(target[0]) || head_count(head, "Host") > 1)
        return (Refusal){400, "its path or its host is ambiguous"};
    if (!is_route(rules, head->words[0], target[0]))
        return (Refusal){403, "a sealed Account is only for inference"};
    if (target[1] != NULL && !is_plain_query(target[1]))
        return (Refusal){403, "its query has a parameter that inference does not need"};

    const HeadField *field = find_key_field(rules, head);
    if (field == NULL)
        return (Refusal){401, "its credential is not this launch's placeholder"};
    if (head_count(head, field->name) > 1)
        return (Refusal){400, "its credential is given twice"};
    return body->left > REQUEST_BODY_MAX ? REFUSAL_TOO_LARGE : (Refusal){0};
}

static bool
is_passed(const json_t *rules, const Head *head, const char *name)
{
    g_autofree char *lower = normal_name(name);
    for (size_t i = 0; i < G_N_ELEMENTS(dropped_fields); i++)
        if (g_pattern_match_simple(dropped_fields[i], lower))
            return false;
    return !head_is_hop(head, lower) && !g_strv_contains(key_fields, lower) &&
           !takes_key_in(rules, lower);
}

Secret *
request_rewrite(const json_t *rules, const Head *head, const Body *body, const Secret *key)
{
    g_autoptr(GString) text = g_string_new(NULL);
    int port = (int)json_integer_value(json_object_get(rules, "hostPort"));
    g_string_printf(text, "%s %s HTTP/1.1\r\nHost: %s", head->words[0], head->words[1],
                    text_of(rules, "host"));
    if (port != HTTPS_PORT)
        g_string_append_printf(text, ":%d", port);
    g_string_append(text, "\r\nAccept-Encoding: identity\r\n");
    for (const HeadField *field = head->fields; field < head->fields + head->count; field++)
        if (is_passed(rules, head, field->name))
            g_string_append_printf(text, "%s: %s\r\n", field->name, field->value);
    if (body->framing != FRAMING_LENGTH || body->left > 0 || !g_str_equal(head->words[0], "GET"))
        body_announce(text, body->framing, body);

    const HeadField *field = find_key_field(rules, head);
    bool is_bearer = g_ascii_strncasecmp(field->value, BEARER, strlen(BEARER)) == 0;
    g_string_append_printf(text, "%s: %s", field->name, is_bearer ? BEARER : "");

    Secret *whole = secret_new(text->len + key->length + strlen("\r\n\r\n"));
    unsigned char *end =
        mempcpy(mempcpy(whole->bytes, text->str, text->len), key->bytes, key->length);
    memcpy(end, "\r\n\r\n", sizeof "\r\n\r\n");
    return whole;
}
