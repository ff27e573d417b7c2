#include "jail/proxy/podman/filter/mounts.h"

#include <string.h>

#include "jail/proxy/podman/filter/fields.h"
#include "jail/proxy/podman/filter/owned.h"
#include "jail/proxy/podman/filter/supervisor.h"
#include "jail/proxy/podman/slots.h"
#include "jail/sys/conf.h"
#include "jail/sys/path.h"

#define PINNED_MOUNTS_TARGET "/.slop"

/* None of a bind's is passed on. Those that would relabel the host's files have no need to. */
#define BIND_OPTIONS "ro rw bind rbind private rprivate rslave nosuid nodev z Z cached delegated"
#define TMPFS_OPTIONS "ro rw private rprivate nosuid nodev exec noexec tmpcopyup notmpcopyup"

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
take_slot(const Filter *filter, const json_t *mounts, GError **error)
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

unsigned
mounts_pin(const Filter *filter, json_t *spec, GError **error)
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
