#include "launcher/policy/packages/formats/formats.h"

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
