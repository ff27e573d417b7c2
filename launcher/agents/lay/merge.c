#include "launcher/agents/lay/merge.h"

#include "launcher/host/formats/formats.h"

static bool
is_same(const json_t *one, const json_t *other)
{
    return one == other || json_equal(one, other);
}

static bool
has_item(const json_t *list, const json_t *item)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_equal(json_array_get(list, i), item))
            return true;
    return false;
}

static json_t *
merge_lists(json_t *laid, json_t *current, json_t *values)
{
    json_t *list = json_array();
    size_t i;
    json_t *item;
    json_array_foreach(values, i, item) {
        if (has_item(current, item) || !has_item(laid, item))
            json_array_append(list, item);
    }
    json_array_foreach(current, i, item) {
        if (!has_item(laid, item) && !has_item(values, item))
            json_array_append(list, item);
    }
    return list;
}

static void
add_member(json_t *table, const char *key, json_t *laid, json_t *current, json_t *values)
{
    json_t *member = merge_layers(json_object_get(laid, key), json_object_get(current, key),
                                  json_object_get(values, key));
    if (member != NULL)
        json_object_set_new(table, key, member);
}

/* The order of keys counts for some agents, and the user's come first. */
static json_t *
merge_tables(json_t *laid, json_t *current, json_t *values)
{
    json_t *table = json_object();
    const char *key;
    json_t *unused;
    json_object_foreach(values, key, unused) {
        /* A command's words are no set, and a server's members belong together. */
        bool is_whole = is_among(key, "args command") && json_object_get(current, key) != NULL &&
                        !is_same(json_object_get(current, key), json_object_get(laid, key));
        if (is_whole)
            json_object_set(table, key, json_object_get(current, key));
        else
            add_member(table, key, laid, current, values);
    }
    json_object_foreach(current, key, unused) {
        if (json_object_get(values, key) == NULL)
            add_member(table, key, laid, current, values);
    }
    return table;
}

json_t *
merge_layers(json_t *laid, json_t *current, json_t *values)
{
    if (is_same(current, laid))
        return json_deep_copy(values);
    if (json_is_object(current) && (values == NULL || json_is_object(values)))
        return merge_tables(laid, current, values);
    if (json_is_array(current) && (values == NULL || json_is_array(values)) &&
        !is_same(values, laid))
        return merge_lists(laid, current, values);
    return json_deep_copy(current);
}

void
merge_restrictions(json_t *tree, json_t *restrictions)
{
    const char *key;
    json_t *wanted;
    json_object_foreach(restrictions, key, wanted) {
        json_t *present = json_object_get(tree, key);
        if (json_is_object(wanted) && json_is_object(present))
            merge_restrictions(present, wanted);
        else if (!json_is_array(wanted) || !json_is_array(present))
            json_object_set_new(tree, key, json_deep_copy(wanted));
        for (size_t i = 0; i < json_array_size(wanted); i++)
            if (!has_item(json_object_get(tree, key), json_array_get(wanted, i)))
                json_array_append(json_object_get(tree, key), json_array_get(wanted, i));
    }
}

static Visit
remove_frozen(const Spot *spot, void *patterns)
{
    return is_among(spot->key, patterns) ? VISIT_REMOVE : VISIT_ENTER;
}

void
merge_frozen(json_t *tree, json_t *values, const char *patterns)
{
    json_auto_t *users = format_pick(values, patterns);
    format_visit(tree, remove_frozen, (void *)patterns);
    merge_restrictions(tree, users);
}
