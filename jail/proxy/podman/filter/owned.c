#include "jail/proxy/podman/filter/owned.h"

#include "jail/proxy/podman/filter/error.h"
#include "jail/proxy/podman/filter/service.h"
#include "jail/sys/conf.h"

#define REMOVE_ROUNDS 5
#define REMOVE_PAUSE_MICROSECONDS 100000

static bool
has_label(const json_t *holder, const char *launch)
{
    const json_t *label = json_object_get(json_object_get(holder, "Labels"), OWNED_LAUNCH);
    return g_strcmp0(json_string_value(label), launch) == 0;
}

char *
owned_find_container(const char *launch, const char *name, unsigned *slot, GError **error)
{
    json_auto_t *found = service_inspect("containers", name, error);
    if (found == NULL)
        return NULL;

    const char *id = json_string_value(json_object_get(found, "Id"));
    const json_t *config = json_object_get(found, "Config");
    const json_t *number = json_object_get(json_object_get(config, "Labels"), OWNED_SLOT);
    if (slot != NULL)
        *slot = conf_to_number(json_string_value(number));
    if (id != NULL && has_label(config, launch))
        return g_strdup(id);
    (void)filter_refuse(error, "the container %.80s was not made by this launch", name);
    return NULL;
}

char *
owned_find_exec(const char *launch, const char *name, GError **error)
{
    json_auto_t *found = service_inspect("exec", name, error);
    if (found == NULL)
        return NULL;

    const char *container = json_string_value(json_object_get(found, "ContainerID"));
    g_autofree char *own =
        owned_find_container(launch, container != NULL ? container : "", NULL, error);
    return own != NULL ? g_strdup(name) : NULL;
}

void
owned_narrow(const char *launch, json_t *query)
{
    const char *asked = json_string_value(json_array_get(json_object_get(query, "filters"), 0));
    json_auto_t *filters = json_loads(asked != NULL ? asked : "{}", 0, NULL);
    if (json_object_get(filters, "label") == NULL)
        json_object_set_new(filters, "label", json_array());
    json_array_append_new(json_object_get(filters, "label"),
                          json_sprintf(OWNED_LAUNCH "=%s", launch));

    g_autofree char *text = json_dumps(filters, JSON_COMPACT);
    json_object_set_new(query, "filters", json_pack("[s]", text));
}

json_t *
owned_list(const char *launch, json_t *query, GError **error)
{
    json_auto_t *asked = query != NULL ? json_incref(query) : json_pack("{s[s]}", "all", "true");
    owned_narrow(launch, asked);
    json_auto_t *listed =
        service_ask(&(ApiCall){"GET", SERVICE_API "/containers/json", asked}, error);
    if (listed == NULL)
        return NULL;

    /* Nothing rests on how Podman combines the Jail's labels with this one. */
    json_t *own = json_array();
    for (size_t i = 0; i < json_array_size(listed); i++)
        if (has_label(json_array_get(listed, i), launch))
            json_array_append(own, json_array_get(listed, i));
    return own;
}

/* Podman may be removing one by itself just then, so a failure is not yet the end. */
bool
owned_remove_all(const char *launch)
{
    json_auto_t *how = json_pack("{s[s] s[s] s[s] s[s]}", "force", "true", "timeout", "0", "v",
                                 "true", "volumes", "true");
    for (int round = 0; round < REMOVE_ROUNDS; round++) {
        json_auto_t *left = owned_list(launch, NULL, NULL);
        if (left != NULL && json_array_size(left) == 0)
            return true;
        g_usleep((gulong)round * REMOVE_PAUSE_MICROSECONDS);

        for (size_t i = 0; i < json_array_size(left); i++) {
            const char *id = json_string_value(json_object_get(json_array_get(left, i), "Id"));
            g_autofree char *path = g_strconcat(SERVICE_API "/containers/", id, NULL);
            json_decref(service_ask(&(ApiCall){"DELETE", path, how}, NULL));
        }
    }
    return false;
}
