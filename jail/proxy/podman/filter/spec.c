#include "jail/proxy/podman/filter/spec.h"

#include "jail/policy/address.h"
#include "jail/proxy/podman/filter/fields.h"
#include "jail/proxy/podman/filter/mounts.h"
#include "jail/proxy/podman/filter/name.h"
#include "jail/proxy/podman/filter/owned.h"
#include "jail/proxy/podman/staging.h"

#define CLIENTS_ANNOTATIONS                                                                        \
    "io.kubernetes.cri-o.TTY io.podman.annotations.pids-limit io.podman.annotations.userns"

// clang-format off
static const Field private_namespace[] = {{"nsmode", FIELD_USUAL, .usual = "default private"}, {0}};
static const Field chosen_namespace[] = {{"nsmode", FIELD_TEXT}, {0}};
static const Field nothing[] = {{0}};

static const Field mount[] = {{"type source destination", FIELD_TEXT}, {"options", FIELD_TEXTS}, {0}};

/* One with a name would outlast the launch, or be somebody else's. */
static const Field volume[] = {{"Dest", FIELD_TEXT}, {"IsAnonymous", FIELD_IGNORED}, {0}};

static const Field amounts[] = {{"limit swap reservation quota period shares", FIELD_NUMBER}, {0}};
static const Field resources[] = {{"memory cpu pids", FIELD_OBJECT, amounts}, {0}};
static const Field limit[] = {{"type", FIELD_TEXT}, {"hard soft", FIELD_NUMBER}, {0}};

/* Podman works the mappings out from the user namespace's mode. */
static const Field mappings[] = {{"HostUIDMapping HostGIDMapping AutoUserNsOpts", FIELD_IGNORED}, {0}};

/* Not here, and so refused: privileged, cap_add, devices, sysctl, unmask, the security profiles,
 * rootfs, init_path, volumes_from, overlay and image volumes, secrets, env_host, pod, ports, networks,
 * restart_policy, oci_runtime, cgroup_parent, pid files, and whatever a later Podman adds. */
static const Field container[] = {
    {"name image raw_image_name hostname user work_dir umask", FIELD_TEXT},
    {"command entrypoint cap_drop unsetenv hostadd", FIELD_TEXTS},
    {"env labels annotations", FIELD_MAP},
    {"terminal stdin remove init volatile unsetenvall manage_password", FIELD_FLAG},
    {"read_only_filesystem read_write_tmpfs no_new_privileges use_image_hosts", FIELD_FLAG},
    {"stop_signal stop_timeout timeout shm_size", FIELD_NUMBER},
    {"resource_limits", FIELD_OBJECT, resources},
    {"r_limits", FIELD_OBJECTS, limit},
    {"mounts", FIELD_OBJECTS, mount},
    {"volumes", FIELD_OBJECTS, volume},
    {"pidns utsns ipcns cgroupns", FIELD_OBJECT, private_namespace},
    {"netns userns", FIELD_OBJECT, chosen_namespace},
    {"idmappings", FIELD_OBJECT, mappings},
    {"log_configuration healthconfig", FIELD_OBJECT, nothing},

    /* What the client sends unasked. */
    {"systemd", FIELD_USUAL, .usual = "true false"},
    {"sdnotifyMode", FIELD_USUAL, .usual = "container ignore"},
    {"seccomp_policy", FIELD_USUAL, .usual = "default"},
    {"cgroups_mode", FIELD_USUAL, .usual = "enabled"},
    {"image_volume_mode", FIELD_USUAL, .usual = "anonymous"},
    {"healthLogDestination", FIELD_USUAL, .usual = "local"},
    {"healthMaxLogCount healthMaxLogSize httpproxy", FIELD_IGNORED},
    {"containerCreateCommand", FIELD_IGNORED}, /* podman generate systemd would run it */
    {0},
};

/* Whatever was asked, and whatever containers.conf or the image would have. The host's proxy
 * variables may hold a password; systemd's mode mounts cgroups; systemd runs health checks. */
static const char settled[] = "{"
    "\"pidns\": {\"nsmode\": \"private\"}, \"utsns\": {\"nsmode\": \"private\"},"
    "\"ipcns\": {\"nsmode\": \"private\"}, \"cgroupns\": {\"nsmode\": \"private\"},"
    "\"privileged\": false, \"env_host\": false, \"httpproxy\": false,"
    "\"systemd\": \"false\", \"sdnotifyMode\": \"ignore\", \"image_volume_mode\": \"anonymous\","
    "\"healthconfig\": {\"Test\": [\"NONE\"]}, \"healthLogDestination\": \"local\","
    "\"log_configuration\": {\"driver\": \"k8s-file\"}"
"}";
// clang-format on

/* Podman and systemd act on labels with these beginnings. */
static const char *const kept_labels[] = {OWNED_PREFIX, "io.containers.", "io.podman.", "PODMAN_"};

static bool
check_image(const json_t *spec, GError **error)
{
    return name_is_plain(json_string_value(json_object_get(spec, "image"))) ||
           filter_refuse(error, "an image must be one in Podman's own storage");
}

static bool
check_labels(json_t *labels, GError **error)
{
    const char *key;
    const json_t *value;
    json_object_foreach(labels, key, value)
        for (size_t i = 0; i < G_N_ELEMENTS(kept_labels); i++)
            if (g_str_has_prefix(key, kept_labels[i]))
                return filter_refuse(error, "a container cannot have the label %.80s", key);
    return true;
}

/* They choose hooks, and steer the runtime. The client's own only repeat its options. */
static bool
drop_annotations(json_t *spec, GError **error)
{
    const char *key;
    const json_t *value;
    json_object_foreach(json_object_get(spec, "annotations"), key, value)
        if (!fields_list_has(CLIENTS_ANNOTATIONS, key))
            return filter_refuse(error, "a container cannot have the annotation %.80s", key);
    json_object_del(spec, "annotations");
    return true;
}

static const char *
mode_of(const json_t *spec, const char *namespace)
{
    const char *mode =
        json_string_value(json_object_get(json_object_get(spec, namespace), "nsmode"));
    return mode != NULL && *mode != '\0' ? mode : "default";
}

static bool
choose_users(json_t *spec, GError **error)
{
    const char *mode = mode_of(spec, "userns");
    json_object_del(spec, "idmappings");
    return fields_list_has("default keep-id", mode) ||
           filter_refuse(error, "a container cannot have --userns=%.40s; there is keep-id", mode);
}

static bool
choose_network(const Filter *filter, json_t *spec, GError **error)
{
    const char *mode = mode_of(spec, "netns");
    bool wants_none = g_str_equal(mode, "none");
    if (!wants_none && !g_str_equal(mode, "default"))
        return filter_refuse(error,
                             "a container cannot choose the network %.40s; it has none, unless "
                             "the user launches with --net unrestricted",
                             mode);

    if (wants_none || !filter->has_network) {
        json_object_set_new(spec, "netns", json_pack("{ss}", "nsmode", "none"));
        return true;
    }
    g_autofree char *path = g_build_filename(filter->staging, STAGING_NETWORK, NULL);
    json_object_set_new(spec, "netns", json_pack("{ss ss}", "nsmode", "path", "value", path));
    json_object_set_new(spec, "dns_server", json_pack("[s]", ROUTER_TEXT));
    return true;
}

/* Under Podman's own profile it could make a user namespace, and there get at what is locked. */
static void
confine(const Filter *filter, json_t *spec)
{
    g_autofree char *profile = g_build_filename(filter->staging, STAGING_PROFILE, NULL);
    json_object_update_new(spec, json_loads(settled, 0, NULL));
    json_object_set_new(spec, "seccomp_profile_path", json_string(profile));
}

static void
mark(const Filter *filter, json_t *spec, unsigned slot)
{
    json_auto_t *marks = json_pack("{s{ss so}}", "labels", OWNED_LAUNCH, filter->launch, OWNED_SLOT,
                                   json_sprintf("%u", slot));
    json_object_update_recursive(spec, marks);
}

json_t *
spec_rebuild(const Filter *filter, const json_t *asked, GError **error)
{
    /* A path that is not UTF-8 would leave its key out, and the protection with it. */
    if (!g_utf8_validate(filter->staging, -1, NULL)) {
        (void)filter_refuse(error,
                            "Podman cannot be told of a runtime directory that is not UTF-8");
        return NULL;
    }

    json_auto_t *spec = fields_rebuild(container, asked, error);
    if (spec == NULL || !check_image(spec, error) ||
        !check_labels(json_object_get(spec, "labels"), error) || !drop_annotations(spec, error) ||
        !choose_users(spec, error) || !choose_network(filter, spec, error))
        return NULL;

    unsigned slot = mounts_pin(filter, spec, error);
    if (slot == 0)
        return NULL;
    confine(filter, spec);
    mark(filter, spec, slot);
    return g_steal_pointer(&spec);
}
