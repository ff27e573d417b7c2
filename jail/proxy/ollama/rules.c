#include "jail/proxy/ollama/rules.h"

#include <string.h>

#define NAME_LENGTH_MAX 512

const char *
rules_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

const char *
rules_name_key(const json_t *rules)
{
    return json_string_value(json_array_get(json_object_get(rules, "nameKeys"), 0));
}

const json_t *
rules_find_route(const json_t *rules, const char *method, const char *path)
{
    size_t i;
    const json_t *route;
    json_array_foreach(json_object_get(rules, "routes"), i, route) {
        const char *own = rules_text(route, "path");
        if (g_str_equal(method, rules_text(route, "method")) &&
            (json_is_true(json_object_get(route, "prefix")) ? g_str_has_prefix(path, own)
                                                            : g_str_equal(path, own)))
            return route;
    }
    return NULL;
}

/* jansson refuses \u0000 in a key and half a surrogate pair anywhere. Agents do send the latter,
 * when they cut a text short. Both become other characters that no name or known key has. */
static json_t *
parse_leniently(const char *body, size_t length)
{
    g_autoptr(GString) copy = g_string_new_len(body, (gssize)length);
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

/* Whether @test holds between @text and any text in @list. */
static bool
holds_for_any(GEqualFunc test, const char *text, const json_t *list)
{
    size_t i;
    const json_t *item;
    json_array_foreach(list, i, item)
        if (text != NULL && test(text, json_string_value(item)))
            return true;
    return false;
}

/* The parser bounds the depth. */
static char *
refuse_kinds(const json_t *rules, json_t *holder)
{
    const json_t *kinds = json_object_get(rules, "kinds");
    if (kinds == NULL)
        return NULL;

    const char *name = rules_text(kinds, "list");
    const json_t *list = find_member(holder, name);
    if (list != NULL && !json_is_array(list))
        return g_strdup_printf("'%s' is not an array", name);

    size_t i;
    json_t *item;
    json_array_foreach(list, i, item) {
        const json_t *kind = find_member(item, rules_text(kinds, "key"));
        if (!has_plain_keys(item))
            return g_strdup_printf("an entry of '%s' is no object, or has a key twice", name);
        if (kind != NULL &&
            !holds_for_any(g_str_equal, json_string_value(kind), json_object_get(kinds, "values")))
            return g_strdup_printf("'%s' asks for %.60s, which the server would run itself", name,
                                   json_is_string(kind) ? json_string_value(kind) : "a kind");
        char *refusal = refuse_kinds(rules, item);
        if (refusal != NULL)
            return refusal;
    }
    return NULL;
}

/* The first name in @object, or NULL. With @agreed, also NULL if it has another. */
static const char *
find_name(const json_t *rules, json_t *object, bool agreed)
{
    const char *name = NULL;
    size_t i;
    const json_t *key;
    json_array_foreach(json_object_get(rules, "nameKeys"), i, key) {
        const char *found = json_string_value(find_member(object, json_string_value(key)));
        if (found == NULL || *found == '\0')
            continue;
        if (agreed && name != NULL && !g_str_equal(name, found))
            return NULL;
        name = name != NULL ? name : found;
    }
    return name;
}

char *
rules_read_body(const json_t *rules, const char *body, size_t length, char **refusal)
{
    json_auto_t *request = parse_leniently(body, length);
    const char *name = find_name(rules, request, true);
    if (!has_plain_keys(request))
        *refusal = g_strdup("the body is not one JSON object in UTF-8 with each key once");
    else if (name == NULL)
        *refusal = g_strdup_printf("the body does not name one %s", rules_name_key(rules));
    else
        *refusal = refuse_kinds(rules, request);
    return *refusal == NULL ? g_strdup(name) : NULL;
}

static char *
normal_name(const json_t *rules, const char *name)
{
    const char *last = strrchr(name, '/');
    g_autofree char *whole = g_strconcat(
        name, strchr(last != NULL ? last : name, ':') != NULL ? NULL : rules_text(rules, "suffix"),
        NULL);
    g_autofree char *lower = g_ascii_strdown(whole, -1);
    const char *rest = lower;
    size_t i;
    const json_t *prefix;
    json_array_foreach(json_object_get(rules, "prefixes"), i, prefix)
        if (g_str_has_prefix(lower, json_string_value(prefix)))
            rest = lower + json_string_length(prefix);
    return g_strdup(rest);
}

static bool
is_declared(const json_t *rules, const char *normal)
{
    size_t i;
    const json_t *name;
    json_array_foreach(json_object_get(rules, "names"), i, name) {
        g_autofree char *declared = normal_name(rules, json_string_value(name));
        if (g_str_equal(declared, normal))
            return true;
    }
    return false;
}

static bool
is_plain_name(const char *name)
{
    size_t length = strspn(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "._-:/");
    return name[length] == '\0' && length <= NAME_LENGTH_MAX;
}

char *
rules_refuse_name(const json_t *rules, const Catalog *catalog, const char *name)
{
    g_autofree char *normal = normal_name(rules, name);
    CatalogKind kind =
        catalog != NULL ? GPOINTER_TO_UINT(g_hash_table_lookup(catalog->kinds, normal)) : 0;
    if (kind == CATALOG_REMOTE ||
        holds_for_any((GEqualFunc)g_str_has_suffix, normal, json_object_get(rules, "endings")))
        return g_strdup_printf("%.100s runs on another host", name);

    bool has_names = json_object_get(rules, "names") != NULL;
    if (!has_names && catalog != NULL && kind != CATALOG_LOCAL)
        return g_strdup_printf("%.100s is not, or no longer, in its list", name);
    if ((has_names && !is_declared(rules, normal)) || !is_plain_name(name))
        return g_strdup_printf("%.100s is not one of its own", name);
    return NULL;
}

static bool
is_remote(const json_t *rules, const json_t *entry)
{
    size_t i;
    const json_t *key;
    json_array_foreach(json_object_get(json_object_get(rules, "catalog"), "unless"), i, key)
        if (json_string_length(json_object_get(entry, json_string_value(key))) > 0)
            return true;
    return false;
}

static bool
may_be_first(const json_t *rules, const Catalog *catalog, const char *name)
{
    const char *unless = rules_text(json_object_get(rules, "placeholder"), "unless");
    g_autofree char *refusal = rules_refuse_name(rules, catalog, name);
    return refusal == NULL && unless != NULL && strstr(name, unless) == NULL;
}

Catalog *
catalog_new(const json_t *rules, const char *text, size_t length)
{
    json_auto_t *reply = json_loadb(text, length, 0, NULL);
    const json_t *list =
        json_object_get(reply, rules_text(json_object_get(rules, "catalog"), "list"));
    if (list == NULL)
        return NULL;

    Catalog *catalog = g_new0(Catalog, 1);
    catalog->kinds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    size_t i;
    json_t *entry;
    json_array_foreach(list, i, entry) {
        const char *name = find_name(rules, entry, false);
        if (name == NULL)
            continue;

        char *normal = normal_name(rules, name);
        bool remote =
            is_remote(rules, entry) ||
            GPOINTER_TO_UINT(g_hash_table_lookup(catalog->kinds, normal)) == CATALOG_REMOTE;
        g_hash_table_insert(catalog->kinds, normal,
                            GUINT_TO_POINTER(remote ? CATALOG_REMOTE : CATALOG_LOCAL));
        if (catalog->first == NULL && may_be_first(rules, catalog, name))
            catalog->first = g_strdup(name);
    }
    return catalog;
}

void
catalog_free(Catalog *catalog)
{
    g_hash_table_unref(catalog->kinds);
    g_free(catalog->first);
    g_free(catalog);
}

json_t *
rules_filter_list(const json_t *rules, const Catalog *catalog, const json_t *route,
                  const char *text, size_t length)
{
    json_auto_t *reply = json_loadb(text, length, 0, NULL);
    json_t *list = json_object_get(reply, rules_text(route, "list"));
    for (size_t i = json_array_size(list); i-- > 0;) {
        json_t *entry = json_array_get(list, i);
        const char *name = rules_text(entry, rules_text(route, "key"));
        g_autofree char *refusal = name != NULL ? rules_refuse_name(rules, catalog, name) : NULL;
        if (name == NULL || refusal != NULL)
            json_array_remove(list, i);
    }
    return list != NULL ? g_steal_pointer(&reply) : NULL;
}
