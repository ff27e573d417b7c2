#include "jail/proxy/ollama/body.h"

#include <string.h>

/* jansson refuses \u0000 in a key and half a surrogate pair anywhere. Agents do send the latter,
 * when they cut a text short. Both become other characters that no name or known key has. */
static json_t *
parse_leniently(const GString *body)
{
    size_t length = body->len;
    g_autoptr(GString) copy = g_string_new_len(body->str, (gssize)length);
    char *end = copy->str + length;
    for (char *at = copy->str; at < end && (at = memchr(at, '\\', (size_t)(end - at))) != NULL;
         at += 2) {
        if (g_str_has_prefix(at, "\\u0000") ||
            (at[1] == 'u' && g_ascii_tolower(at[2]) == 'd' && g_ascii_xdigit_value(at[3]) >= 8))
            at[2] = 'e';
        if (at + 1 == end)
            break;
    }
    if (strlen(copy->str) != length)
        return NULL; /* jansson overlooks a NUL after a number */
    return json_loadb(copy->str, length, JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, NULL);
}

/* Go takes "Model" for "model", and also folds some letters beyond ASCII into it. */
static bool
has_plain_keys(json_t *object)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const char *key;
    const json_t *value;
    json_object_foreach(object, key, value)
        if (!g_str_is_ascii(key) || !g_hash_table_add(seen, g_ascii_strdown(key, -1)))
            return false;
    return json_is_object(object);
}

/* NULL if it is absent or null. */
static json_t *
find_member(json_t *object, const char *wanted)
{
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value)
        if (g_ascii_strcasecmp(key, wanted) == 0 && !json_is_null(value))
            return value;
    return NULL;
}

static gboolean
matches(const void *key, const void *pattern)
{
    return *(const char *)pattern == '*' ? g_str_has_suffix(key, (const char *)pattern + 1)
                                         : g_str_equal(key, pattern);
}

static bool
is_listed(const json_t *rules, const char *list, const char *key)
{
    g_autofree char *lower = g_ascii_strdown(key, -1);
    return rules_any(matches, lower, json_object_get(rules, list));
}

static char *
refuse_kinds(const json_t *kinds, const json_t *list)
{
    const char *name = rules_text(kinds, "list");
    if (!json_is_array(list) && !json_is_null(list))
        return g_strdup_printf("'%s' is not an array", name);

    size_t i;
    json_t *item;
    json_array_foreach(list, i, item) {
        const json_t *kind = find_member(item, rules_text(kinds, "key"));
        if (!json_is_object(item))
            return g_strdup_printf("an entry of '%s' is no object", name);
        if (kind != NULL &&
            !rules_any(g_str_equal, json_string_value(kind), json_object_get(kinds, "values")))
            return g_strdup_printf("'%s' asks for %.60s, which the server would run itself", name,
                                   json_is_string(kind) ? json_string_value(kind) : "a kind");
    }
    return NULL;
}

static bool
is_address(const json_t *rules, const char *key, const char *text)
{
    return *text != '\0' && !g_str_has_prefix(text, "data:") &&
           (is_listed(rules, "sources", key) ||
            (is_listed(rules, "encoded", key) && strchr(text, ':') != NULL));
}

/* The body's own "input" is the conversation. Further in, it is a tool's. */
static bool
is_opaque(const json_t *rules, const char *outer, const char *key, const json_t *value)
{
    return json_is_object(value) && is_listed(rules, "opaque", key) &&
           (outer != NULL || g_ascii_strcasecmp(key, "input") != 0);
}

/* Looks through @value, which stands at @key or in a list there; or without a @key, is the body.
 * The parser bounds the depth. */
static char *
refuse_value(const json_t *rules, const char *key, json_t *value)
{
    if (json_is_string(value) && is_address(rules, key, json_string_value(value)))
        return g_strdup_printf("'%.60s' names what the server would fetch or open itself", key);
    if (key != NULL && json_is_object(value) && !has_plain_keys(value))
        return g_strdup_printf("'%.60s' has a key twice, or one that is not ASCII", key);

    char *refusal = NULL;
    for (size_t i = 0; refusal == NULL && i < json_array_size(value); i++)
        refusal = refuse_value(rules, key, json_array_get(value, i));

    const json_t *kinds = json_object_get(rules, "kinds");
    const char *inner;
    json_t *member;
    json_object_foreach(value, inner, member) {
        if (g_ascii_strcasecmp(inner, rules_text(kinds, "list")) == 0)
            refusal = refuse_kinds(kinds, member);
        if (refusal == NULL && !is_opaque(rules, key, inner, member))
            refusal = refuse_value(rules, inner, member);
        if (refusal != NULL)
            break;
    }
    return refusal;
}

/* NULL if @request has none, or two that differ. */
static const char *
find_name(const json_t *rules, json_t *request)
{
    const char *name = NULL;
    size_t i;
    const json_t *key;
    json_array_foreach(json_object_get(rules, "nameKeys"), i, key) {
        const char *found = json_string_value(find_member(request, json_string_value(key)));
        if (found == NULL || *found == '\0')
            continue;
        if (name != NULL && !g_str_equal(name, found))
            return NULL;
        name = found;
    }
    return name;
}

static bool
may_pass(const json_t *rules, const char *key, const json_t *value)
{
    return json_is_number(value) || json_is_false(value) || json_is_null(value) ||
           is_listed(rules, "fields", key);
}

/* The "," or "}" after the member that starts at @at, in a text that is known to be JSON. */
static const char *
find_member_end(const char *at)
{
    for (int depth = 0; depth > 0 || (*at != ',' && *at != '}'); at++) {
        depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
        if (*at == '"')
            for (at++; *at != '"'; at++)
                at += *at == '\\';
    }
    return at;
}

/* Writes @body anew, from @name and its other members that may pass. @request is @body as parsed,
 * and has them in the same order. */
static void
rewrite(const json_t *rules, json_t *request, GString *body, const char *name)
{
    g_autofree char *text = g_strdup(body->str);
    json_auto_t *string = json_string(name);
    g_autofree char *quoted = json_dumps(string, JSON_ENCODE_ANY);
    g_string_printf(body, "{\"%s\":%s", rules_name_key(rules), quoted);

    const char *end = strchr(text, '{');
    const char *key;
    const json_t *value;
    json_object_foreach(request, key, value) {
        const char *start = end + 1;
        end = find_member_end(start);
        if (may_pass(rules, key, value) && !is_listed(rules, "nameKeys", key))
            g_string_append_len(g_string_append_c(body, ','), start, end - start);
    }
    g_string_append_c(body, '}');
}

char *
body_check(const json_t *rules, GString *body, char **left_out, char **refusal)
{
    json_auto_t *request = parse_leniently(body);
    const char *name = find_name(rules, request);
    if (!has_plain_keys(request))
        *refusal = g_strdup("the body is not one JSON object in UTF-8 with each key once");
    else if (name == NULL)
        *refusal = g_strdup_printf("the body does not name one %s", rules_name_key(rules));
    else
        *refusal = refuse_value(rules, NULL, request);
    if (*refusal != NULL)
        return NULL;

    g_autoptr(GString) keys = g_string_new(NULL);
    const char *key;
    const json_t *value;
    json_object_foreach(request, key, value)
        if (!may_pass(rules, key, value))
            g_string_append_printf(keys, "%s%s", keys->len > 0 ? "', '" : "",
                                   *key != '\0' ? key : " ");
    if (keys->len > 0) {
        *left_out = g_strdup(keys->str);
        rewrite(rules, request, body, name);
    }
    return g_strdup(name);
}

void
body_rename(const json_t *rules, GString *body, const char *name)
{
    json_auto_t *request = parse_leniently(body);
    rewrite(rules, request, body, name);
}
