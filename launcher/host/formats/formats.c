#include "launcher/host/formats/formats.h"

#include <fnmatch.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define PATTERN_SIZE_MAX 128

bool
is_among_with(const char *word, const char *patterns, int flags)
{
    for (size_t length; word != NULL && patterns != NULL && *patterns != '\0'; patterns += length) {
        char pattern[PATTERN_SIZE_MAX];
        patterns += strspn(patterns, " ");
        length = strcspn(patterns, " ");
        g_strlcpy(pattern, patterns, MIN(length + 1, sizeof pattern));
        if (length > 0 && fnmatch(pattern, word, flags) == 0)
            return true;
    }
    return false;
}

json_t *
format_parse(const Format *format, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return format->parse(valid +
                         (g_str_has_prefix(valid, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0));
}

char *
format_write(const Format *format, json_t *tree)
{
    GString *text = g_string_new(NULL);
    format->write(text, tree);
    return g_string_free(text, FALSE);
}

json_t *
format_member(json_t *parent, const char *key, json_t *(*make)(void))
{
    if (json_object_get(parent, key) == NULL)
        json_object_set_new(parent, key, make());
    return json_object_get(parent, key);
}

const Format *
format_of_settings(const char *name)
{
    return g_str_has_suffix(name, ".toml") ? &format_toml : &format_json;
}

static char *
join_key(const char *key, const char *name)
{
    return g_strconcat(key, *key != '\0' || *name == '\0' ? "." : "", name, NULL);
}

/* Returns whether the value stays. */
static bool
visit_spot(const Spot *spot, Visit (*visit)(const Spot *, void *), void *data)
{
    Visit verdict = *spot->key != '\0' ? visit(spot, data) : VISIT_ENTER;
    if (verdict != VISIT_ENTER)
        return verdict == VISIT_PASS;

    const char *name;
    json_t *member;
    void *next;
    json_object_foreach_safe(spot->value, next, name, member)
    {
        g_autofree char *key = join_key(spot->key, name);
        if (!visit_spot(&(Spot){key, name, spot->name, member}, visit, data))
            json_object_del(spot->value, name);
    }
    for (size_t i = 0; i < json_array_size(spot->value);) {
        Spot item = *spot;
        item.value = json_array_get(spot->value, i);
        item.index = i;
        item.previous = i > 0 ? json_array_get(spot->value, i - 1) : NULL;
        if (visit_spot(&item, visit, data))
            i++;
        else
            json_array_remove(spot->value, i);
    }
    return true;
}

void
format_visit(json_t *tree, Visit (*visit)(const Spot *, void *), void *data)
{
    visit_spot(&(Spot){"", "", "", tree}, visit, data);
}

static json_t *
pick_below(json_t *tree, const char *above, const char *patterns)
{
    json_t *picked = json_object();
    const char *name;
    json_t *member;
    json_object_foreach(tree, name, member) {
        g_autofree char *key = join_key(above, name);
        g_autofree char *pair = g_strconcat(key, "=", json_string_value(member), NULL);
        json_auto_t *part = is_among(key, patterns) || is_among(pair, patterns)
                                ? json_deep_copy(member)
                                : pick_below(member, key, patterns);
        bool is_list = json_is_array(part);
        if (is_list ? json_array_size(part) > 0
                    : !json_is_object(part) || json_object_size(part) > 0)
            json_object_set(picked, name, part);
    }
    return picked;
}

json_t *
format_pick(json_t *tree, const char *patterns)
{
    return pick_below(tree, "", patterns);
}

/* Maven's have an id, and uv's a name. */
static bool
is_outranked(json_t *item, json_t *list, size_t count)
{
    const char *key = json_object_get(item, "id") != NULL ? "id" : "name";
    for (size_t i = 0; i < count; i++)
        if (json_equal(json_object_get(item, key), json_object_get(json_array_get(list, i), key)))
            return true;
    return false;
}

void
format_merge(json_t *tree, json_t *lower)
{
    const char *key;
    json_t *member;
    json_object_foreach(lower, key, member) {
        if (json_object_get(tree, key) == NULL)
            json_object_set(tree, key, member);
        else
            format_merge(json_object_get(tree, key), member);
    }
    size_t count = json_array_size(tree);
    bool is_new = count > 0 && !json_equal(tree, lower); /* one file may have two names */
    for (size_t i = 0; is_new && i < json_array_size(lower); i++)
        if (!is_outranked(json_array_get(lower, i), tree, count))
            json_array_append(tree, json_array_get(lower, i));
}
