#include "jail/proxy/podman/filter/fields.h"

#include <string.h>

#define NAME_LENGTH_MAX 512

/* Not "docker", which is also an image's name, and opens nothing. */
#define TRANSPORTS                                                                                 \
    "containers-storage dir docker-archive docker-daemon oci oci-archive ostree sif tarball"

bool
fields_list_has(const char *words, const char *word)
{
    g_auto(GStrv) list = g_strsplit(words != NULL ? words : "", " ", -1);
    return word != NULL && g_strv_contains((const char *const *)list, word);
}

/* Whether it is null, false, 0, "", [] or {}. */
static bool
is_empty(const json_t *value)
{
    if (json_is_object(value) || json_is_array(value))
        return json_object_size(value) + json_array_size(value) == 0;
    return !json_is_true(value) && json_string_length(value) == 0 && json_number_value(value) == 0;
}

static bool
holds_only_texts(const json_t *value)
{
    const char *key;
    json_t *member;
    json_object_foreach((json_t *)value, key, member)
        if (!json_is_string(member))
            return false;
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!json_is_string(json_array_get(value, i)))
            return false;
    return true;
}

static bool
fits(const ApiField *field, const json_t *value)
{
    switch (field->kind) {
    case FIELD_FLAG:
        return json_is_boolean(value);
    case FIELD_NUMBER:
        return json_is_integer(value);
    case FIELD_TEXT:
        return json_is_string(value);
    case FIELD_TEXTS:
        return json_is_array(value) && holds_only_texts(value);
    case FIELD_MAP:
        return json_is_object(value) && holds_only_texts(value);
    case FIELD_OBJECT:
        return json_is_object(value);
    case FIELD_OBJECTS:
        return json_is_array(value);
    case FIELD_USUAL:
        return is_empty(value) || fields_list_has(field->usual, json_string_value(value));
    case FIELD_IGNORED:
        return true;
    }
    g_assert_not_reached();
}

static const ApiField *
find(const ApiField *table, const char *key)
{
    static const ApiField unknown = {.kind = FIELD_USUAL};
    while (table->keys != NULL && !fields_list_has(table->keys, key))
        table++;
    return table->keys != NULL ? table : &unknown;
}

static json_t *
rebuild_each(const ApiField *table, const json_t *array, const char *name, GError **error)
{
    json_auto_t *rebuilt = json_array();
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_array_append_new(rebuilt,
                                  fields_rebuild(table, json_array_get(array, i), name, error)) < 0)
            return NULL;
    return g_steal_pointer(&rebuilt);
}

static bool
add(json_t *rebuilt, const ApiField *field, const char *key, json_t *value, const char *name,
    GError **error)
{
    if (!json_is_null(value) && !fits(field, value)) {
        g_autofree char *text =
            json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
        return filter_refuse(error, "a container cannot have %.60s = %.80s", name, text);
    }
    if (json_is_null(value) || field->kind == FIELD_USUAL || field->kind == FIELD_IGNORED)
        return true;

    json_t *kept = field->kind == FIELD_OBJECT ? fields_rebuild(field->members, value, name, error)
                   : field->kind == FIELD_OBJECTS ? rebuild_each(field->members, value, name, error)
                                                  : json_incref(value);
    return json_object_set_new(rebuilt, key, kept) == 0;
}

json_t *
fields_rebuild(const ApiField *table, const json_t *object, const char *name, GError **error)
{
    json_auto_t *rebuilt = json_object();
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)object, key, value) {
        g_autofree char *full = name != NULL ? g_strconcat(name, ".", key, NULL) : g_strdup(key);
        if (!add(rebuilt, find(table, key), key, value, full, error))
            return NULL;
    }
    return g_steal_pointer(&rebuilt);
}

bool
name_has_transport(const char *name)
{
    const char *colon = strchr(name, ':');
    g_autofree char *before = colon != NULL ? g_strndup(name, (size_t)(colon - name)) : NULL;
    return fields_list_has(TRANSPORTS, before);
}

bool
name_is_plain(const char *name)
{
    return name != NULL && g_ascii_isalnum(*name) && strlen(name) <= NAME_LENGTH_MAX &&
           strstr(name, "..") == NULL && !name_has_transport(name) &&
           name[strspn(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "._-:/@")] == '\0';
}
