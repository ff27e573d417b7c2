#include "launcher/policy/packages/uv-age.h"

#include "launcher/policy/packages/notes.h"

void
uv_age_index(json_t *tree, const char *url)
{
    if (url == NULL)
        return;
    json_t *list = format_member(tree, "index", json_array), *first = NULL;
    for (size_t i = json_array_size(list); i-- > 0;)
        if (g_strcmp0(json_string_value(json_object_get(json_array_get(list, i), "url")), url) == 0)
            first = json_array_get(list, i);
    if (json_object_get(first, "exclude-newer") != NULL ||
        g_strcmp0(json_string_value(json_object_get(first, "format")), "flat") == 0)
        return;

    json_t *entry = json_pack(
        "{so ss sb sb ss}", "name", json_sprintf(UV_ENTRY "%zu", json_array_size(list)), "url", url,
        "explicit", true, "default", false, "exclude-newer", G_STRINGIFY(AGE_DAYS) " days");
    json_object_update_missing(entry, first);
    json_array_insert_new(list, 0, entry);
}
