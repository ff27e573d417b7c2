/* What a new container may be: Podman's SpecGenerator, as far as it is known to be harmless. What
 * is asked for is hostile. */
#include <string.h>

#include "jail/policy/address.h"
#include "jail/proxy/podman/filter/fields.h"
#include "jail/proxy/podman/filter/filter.h"
#include "jail/proxy/podman/filter/service.h"
#include "jail/proxy/podman/filter/supervisor.h"
#include "jail/proxy/podman/staging.h"
#include "jail/sys/conf.h"
#include "jail/sys/path.h"

#define CLIENTS_ANNOTATIONS                                                                        \
    "io.kubernetes.cri-o.TTY io.podman.annotations.pids-limit io.podman.annotations.userns"

#define PINNED_MOUNTS_TARGET "/.slop"

/* None of a bind's is passed on. Those that would relabel the host's files have no need to. */
#define BIND_OPTIONS "ro rw bind rbind private rprivate rslave nosuid nodev z Z cached delegated"
#define TMPFS_OPTIONS "ro rw private rprivate nosuid nodev exec noexec tmpcopyup notmpcopyup"

// clang-format off
static const ApiField private_namespace[] = {{"nsmode", FIELD_USUAL, .usual = "default private"}, {0}};
static const ApiField chosen_namespace[] = {{"nsmode", FIELD_TEXT}, {0}};
static const ApiField nothing[] = {{0}};

static const ApiField one_mount[] = {{"type source destination", FIELD_TEXT}, {"options", FIELD_TEXTS}, {0}};

/* One with a name would outlast the launch, or be somebody else's. */
static const ApiField volume[] = {{"Dest", FIELD_TEXT}, {"IsAnonymous", FIELD_IGNORED}, {0}};

static const ApiField amounts[] = {{"limit swap reservation quota period shares", FIELD_NUMBER}, {0}};
static const ApiField resources[] = {{"memory cpu pids", FIELD_OBJECT, amounts}, {0}};
static const ApiField limit[] = {{"type", FIELD_TEXT}, {"hard soft", FIELD_NUMBER}, {0}};

/* Podman works the mappings out from the user namespace's mode. */
static const ApiField mappings[] = {{"HostUIDMapping HostGIDMapping AutoUserNsOpts", FIELD_IGNORED}, {0}};

/* Not here, and so refused: privileged, cap_add, devices, sysctl, unmask, the security profiles,
 * rootfs, init_path, volumes_from, overlay and image volumes, secrets, env_host, pod, ports, networks,
 * restart_policy, oci_runtime, cgroup_parent, pid files, and whatever a later Podman adds. */
static const ApiField container[] = {
    {"name image raw_image_name hostname user work_dir umask", FIELD_TEXT},
    {"command entrypoint cap_drop unsetenv hostadd", FIELD_TEXTS},
    {"env labels annotations", FIELD_MAP},
    {"terminal stdin remove init volatile unsetenvall manage_password", FIELD_FLAG},
    {"read_only_filesystem read_write_tmpfs no_new_privileges use_image_hosts", FIELD_FLAG},
    {"stop_signal stop_timeout timeout shm_size", FIELD_NUMBER},
    {"resource_limits", FIELD_OBJECT, resources},
    {"r_limits", FIELD_OBJECTS, limit},
    {"mounts", FIELD_OBJECTS, one_mount},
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
static const char forced[] = "{"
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

/* The runtime writes to these while it sets the container up, with more rights than that has. */
static const char *const runtimes_own[] = {"/proc", "/sys", "/dev", PINNED_MOUNTS_TARGET};

/* Podman mounts something at these. */
static const char *const podmans_own[] = {"/etc/hosts", "/run/.containerenv"};

static const char *
text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text != NULL ? text : "";
}

static bool
check_image(const json_t *spec, GError **error)
{
    return name_is_plain(text_of(spec, "image")) ||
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
    const char *mode = text_of(json_object_get(spec, namespace), "nsmode");
    return *mode != '\0' ? mode : "default";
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
choose_network(const FilterConf *filter, json_t *spec, GError **error)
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

static bool
is_bind(const json_t *mount)
{
    return g_str_equal(text_of(mount, "type"), "bind");
}

static bool
is_read_only(const json_t *mount)
{
    const json_t *options = json_object_get(mount, "options");
    for (size_t i = 0; i < json_array_size(options); i++)
        if (g_str_equal(json_string_value(json_array_get(options, i)), "ro"))
            return true;
    return false;
}

static bool
is_setting(const char *option, const char *name)
{
    if (!g_str_has_prefix(option, name))
        return false;
    const char *value = option + strlen(name);
    return value[strspn(value, G_CSET_DIGITS "kKmMgG%")] == '\0';
}

static bool
check_kind(const json_t *mount, GError **error)
{
    if (!fields_list_has("bind tmpfs", text_of(mount, "type")))
        return filter_refuse(error, "a container cannot have a mount of the type \"%.40s\"",
                             text_of(mount, "type"));

    const json_t *options = json_object_get(mount, "options");
    for (size_t i = 0; i < json_array_size(options); i++) {
        const char *option = json_string_value(json_array_get(options, i));
        if (is_bind(mount) ? !fields_list_has(BIND_OPTIONS, option)
                           : !fields_list_has(TMPFS_OPTIONS, option) &&
                                 !is_setting(option, "size=") && !is_setting(option, "mode="))
            return filter_refuse(error, "a container cannot have the mount option \"%.40s\"",
                                 option);
    }
    return true;
}

/* Writes the target at @key in its plainest form, and adds it to @targets. */
static bool
check_target(json_t *mount, const char *key, GPtrArray *targets, GError **error)
{
    g_autofree char *rooted = g_build_filename("/", text_of(mount, key), NULL);
    g_autofree char *target = g_canonicalize_filename(rooted + strspn(rooted, "/"), "/");
    for (size_t i = 0; i < G_N_ELEMENTS(runtimes_own); i++)
        if (path_is_within(target, runtimes_own[i]) || g_str_equal(target, "/"))
            return filter_refuse(error, "a container cannot have a mount at %.100s", target);

    json_object_set_new(mount, key, json_string(target));
    g_ptr_array_add(targets, g_steal_pointer(&target));
    return true;
}

/* The Jail could swap the inner one's place for a link while the runtime mounts on it. */
static bool
check_nesting(const json_t *bind, const GPtrArray *targets, GError **error)
{
    const char *outer = text_of(bind, "destination");
    for (unsigned i = 0; i < targets->len; i++)
        if (path_is_within(targets->pdata[i], outer) && !g_str_equal(targets->pdata[i], outer))
            return filter_refuse(error,
                                 "a container cannot have a mount at %.80s, within the Jail's "
                                 "files at %.80s; mount them side by side",
                                 (const char *)targets->pdata[i], outer);
    return true;
}

static bool
check_all(const json_t *mounts, const json_t *volumes, GError **error)
{
    if (json_array_size(mounts) + json_array_size(volumes) > MOUNTS_MAX)
        return filter_refuse(error, "a container has at most %d mounts", MOUNTS_MAX);

    g_autoptr(GPtrArray) targets = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < G_N_ELEMENTS(podmans_own); i++)
        g_ptr_array_add(targets, g_strdup(podmans_own[i]));

    size_t i;
    json_t *mount;
    json_array_foreach(volumes, i, mount)
        if (!check_target(mount, "Dest", targets, error))
            return false;
    json_array_foreach(mounts, i, mount)
        if (!check_kind(mount, error) || !check_target(mount, "destination", targets, error))
            return false;
    json_array_foreach(mounts, i, mount)
        if (is_bind(mount) && !check_nesting(mount, targets, error))
            return false;
    return true;
}

static unsigned
take_slot(const FilterConf *filter, const json_t *mounts, GError **error)
{
    json_auto_t *containers = owned_list(filter->launch, NULL, error);
    if (containers == NULL)
        return 0;

    size_t i;
    const json_t *item;
    g_autoptr(GString) request = g_string_new(NULL);
    json_array_foreach(containers, i, item)
        conf_add(request, SLOT_IN_USE, text_of(json_object_get(item, "Labels"), OWNED_SLOT));
    json_array_foreach(mounts, i, item) {
        g_autofree char *source = g_strdup_printf(
            "%c%s", is_read_only(item) ? SLOT_READ : SLOT_WRITE, text_of(item, "source"));
        conf_add(request, SLOT_SOURCE, is_bind(item) ? source : NULL);
    }
    return supervisor_take_slot(request, error);
}

/* The runtime sets the topmost mount as these options say, so "rw" would lift a lock there; the
 * supervisor has refused it for a source that has one. As a slave, it gets the guard's later masks.
 */
static json_t *
bind_new(const char *source, const char *target, bool read_only)
{
    return json_pack("{ss ss ss s[sssss]}", "type", "bind", "source", source, "destination", target,
                     "options", "rbind", "rslave", "nosuid", "nodev", read_only ? "ro" : "rw");
}

/* Returns the number of its slot, or 0. */
static unsigned
pin_mounts(const FilterConf *filter, json_t *spec, GError **error)
{
    json_t *asked = json_object_get(spec, "mounts");
    unsigned slot = check_all(asked, json_object_get(spec, "volumes"), error)
                        ? take_slot(filter, asked, error)
                        : 0;
    if (slot == 0)
        return 0;

    g_autofree char *pinned_mounts = g_build_filename(filter->staging, STAGING_PINNED_MOUNTS, NULL);
    json_t *pinned = json_pack("[o]", bind_new(pinned_mounts, PINNED_MOUNTS_TARGET, true));
    unsigned binds = 0;
    size_t i;
    json_t *mount;
    json_array_foreach(asked, i, mount) {
        if (is_bind(mount)) {
            g_autofree char *source = g_strdup_printf("%s/%u/%u", filter->staging, slot, binds++);
            json_array_append_new(
                pinned, bind_new(source, text_of(mount, "destination"), is_read_only(mount)));
        } else {
            json_object_set_new(mount, "source", json_string("tmpfs"));
            json_array_append(pinned, mount);
        }
    }
    json_object_set_new(spec, "mounts", pinned);

    /* SELinux would keep a container from the Jail's files, unless those were relabelled. */
    if (binds > 0)
        json_object_set_new(spec, "selinux_opts", json_pack("[s]", "disable"));
    return slot;
}

/* Under Podman's own profile it could make a user namespace, and there get at what is locked. */
static void
confine(const FilterConf *filter, json_t *spec)
{
    g_autofree char *profile = g_build_filename(filter->staging, STAGING_PROFILE, NULL);
    json_object_update_new(spec, json_loads(forced, 0, NULL));
    json_object_set_new(spec, "seccomp_profile_path", json_string(profile));
}

static void
mark(const FilterConf *filter, json_t *spec, unsigned slot)
{
    json_auto_t *marks = json_pack("{s{ss so}}", "labels", OWNED_LAUNCH, filter->launch, OWNED_SLOT,
                                   json_sprintf("%u", slot));
    json_object_update_recursive(spec, marks);
}

json_t *
spec_rebuild(const FilterConf *filter, const json_t *asked, GError **error)
{
    /* A path that is not UTF-8 would leave its key out, and the protection with it. */
    if (!g_utf8_validate(filter->staging, -1, NULL)) {
        (void)filter_refuse(error,
                            "Podman cannot be told of a runtime directory that is not UTF-8");
        return NULL;
    }

    json_auto_t *spec = fields_rebuild(container, asked, NULL, error);
    if (spec == NULL || !check_image(spec, error) ||
        !check_labels(json_object_get(spec, "labels"), error) || !drop_annotations(spec, error) ||
        !choose_users(spec, error) || !choose_network(filter, spec, error))
        return NULL;

    unsigned slot = pin_mounts(filter, spec, error);
    if (slot == 0)
        return NULL;
    confine(filter, spec);
    mark(filter, spec, slot);
    return g_steal_pointer(&spec);
}
