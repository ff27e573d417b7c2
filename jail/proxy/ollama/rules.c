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

bool
rules_any(GEqualFunc test, const char *text, const json_t *list)
{
    size_t i;
    const json_t *item;
    json_array_foreach(list, i, item)
        if (text != NULL && test(text, json_string_value(item)))
            return true;
    return false;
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
    size_t length = strspn(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "._-:/@+");
    return name[length] == '\0' && length <= NAME_LENGTH_MAX;
}

char *
rules_refuse_name(const json_t *rules, const Catalog *catalog, const char *name)
{
    g_autofree char *normal = normal_name(rules, name);
    CatalogKind kind =
        catalog != NULL ? GPOINTER_TO_UINT(g_hash_table_lookup(catalog->kinds, normal)) : 0;
    if (kind == CATALOG_REMOTE ||
        rules_any((GEqualFunc)g_str_has_suffix, normal, json_object_get(rules, "endings")))
        return g_strdup_printf("%.100s runs on another host", name);

    bool has_names = json_object_get(rules, "names") != NULL;
    if (!has_names && catalog != NULL && kind != CATALOG_LOCAL)
        return g_strdup_printf("%.100s is not, or no longer, in its list", name);
    bool is_misspelt = catalog != NULL && catalog->spellings != NULL &&
                       !g_hash_table_contains(catalog->spellings, name) &&
                       !rules_any(g_str_equal, name, json_object_get(rules, "names"));
    if ((has_names && !is_declared(rules, normal)) || !is_plain_name(name) || is_misspelt)
        return g_strdup_printf("%.100s is not one of its own", name);
    return NULL;
}

static bool
is_remote(const json_t *source, const json_t *entry)
{
    size_t i;
    const json_t *key;
    json_array_foreach(json_object_get(source, "unless"), i, key)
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
catalog_new(const json_t *rules, const json_t *source, const char *text, size_t length)
{
    json_auto_t *reply = json_loadb(text, length, 0, NULL);
    const json_t *list = json_object_get(reply, rules_text(source, "list"));
    if (list == NULL)
        return NULL;

    Catalog *catalog = g_new0(Catalog, 1);
    catalog->kinds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (json_is_true(json_object_get(source, "exact")))
        catalog->spellings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    size_t i;
    json_t *entry;
    json_array_foreach(list, i, entry) {
        const char *name = rules_text(entry, rules_text(source, "key"));
        if (name == NULL)
            continue;
        if (catalog->spellings != NULL)
            g_hash_table_add(catalog->spellings, g_strdup(name));

        char *normal = normal_name(rules, name);
        bool remote =
            is_remote(source, entry) ||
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
    g_clear_pointer(&catalog->spellings, g_hash_table_unref);
    g_free(catalog->first);
    g_free(catalog);
}

bool
catalog_has(const json_t *rules, const Catalog *catalog, const char *name)
{
    g_autofree char *normal = normal_name(rules, name);
    return catalog != NULL && g_hash_table_contains(catalog->kinds, normal);
}

static void
keep_members(json_t *object, const json_t *keys)
{
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe(object, next, key,
                             value) if (keys != NULL && !rules_any(g_str_equal, key, keys))
        json_object_del(object, key);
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
        else
            keep_members(entry, json_object_get(route, "only"));
    }
    keep_members(reply, json_object_get(route, "only"));
    return list != NULL ? g_steal_pointer(&reply) : NULL;
}
