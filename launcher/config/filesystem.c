#include "launcher/config/filesystem.h"

#include <string.h>

#include "launcher/host/error.h"
#include "launcher/host/template.h"

static void
mount_entry_free(void *data)
{
    MountEntry *entry = data;
    g_free(entry->path);
    g_free(entry->target);
    g_free(entry);
}

void
filesystem_block_init(FilesystemBlock *block)
{
    *block = (FilesystemBlock){
        .mounts = g_ptr_array_new_with_free_func(mount_entry_free),
        .read_only = g_ptr_array_new_with_free_func(g_free),
        .denied = g_ptr_array_new_with_free_func(g_free),
        .devices = g_ptr_array_new_with_free_func(g_free),
        .name_rules = g_ptr_array_new_with_free_func(g_free),
        .content_rules = g_ptr_array_new_with_free_func(g_free),
    };
}

void
filesystem_block_clear(FilesystemBlock *block)
{
    g_ptr_array_unref(block->mounts);
    g_ptr_array_unref(block->read_only);
    g_ptr_array_unref(block->denied);
    g_ptr_array_unref(block->devices);
    g_ptr_array_unref(block->name_rules);
    g_ptr_array_unref(block->content_rules);
    g_free(block->scanner);
}

static bool
refuse(Node node, const char *why, GError **error)
{
    g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED, "%s %s.", node.key, why);
    return node_blame(node, error);
}

static bool
has_room(Node node, const GPtrArray *list, GError **error)
{
    return list->len < MOUNTS_MAX ||
           refuse(node, "holds at most " G_STRINGIFY(MOUNTS_MAX) " entries. Remove some", error);
}

bool
filesystem_read_path(Node node, void *path, GError **error)
{
    return node_read_name(node, template_check, path, error) &&
           (**(char **)path != '\0' || refuse(node, "needs a path", error));
}

/* Reads one of two words. */
static bool
read_choice(Node node, const char *off, const char *on, bool *is_on, GError **error)
{
    const char *text = node_text(node, error);
    if (text == NULL)
        return false;
    *is_on = g_str_equal(text, on);
    g_autofree char *why = g_strdup_printf("must be %s or %s", off, on);
    return *is_on || g_str_equal(text, off) || refuse(node, why, error);
}

static bool
read_masks(Node node, Switch *masks, GError **error)
{
    bool on = false;
    bool read = read_choice(node, "show", "mask", &on, error);
    *masks = on ? SWITCH_ON : SWITCH_OFF;
    return read;
}

static bool
read_mount_path(Node node, void *entry, GError **error)
{
    return filesystem_read_path(node, &((MountEntry *)entry)->path, error);
}

static bool
read_mount_target(Node node, void *entry, GError **error)
{
    return filesystem_read_path(node, &((MountEntry *)entry)->target, error);
}

static bool
read_mount_mode(Node node, void *entry, GError **error)
{
    return read_choice(node, "ro", "rw", &((MountEntry *)entry)->is_writable, error);
}

static bool
read_mount_secrets(Node node, void *entry, GError **error)
{
    return read_masks(node, &((MountEntry *)entry)->masks, error);
}

static bool
read_mount(Node node, void *mounts, GError **error)
{
    static const Field fields[] = {
        {"path", read_mount_path},
        {"target", read_mount_target},
        {"mode", read_mount_mode},
        {"secrets", read_mount_secrets},
        {0},
    };
    if (!has_room(node, mounts, error))
        return false;

    MountEntry *entry = g_new0(MountEntry, 1);
    g_ptr_array_add(mounts, entry);
    if (node_is_scalar(node))
        return read_mount_path(node, entry, error);
    return node_read_fields(node, fields, entry, error) &&
           (entry->path != NULL || refuse(node, "needs a path for each", error));
}

bool
filesystem_read_mounts(Node node, void *block, GError **error)
{
    return node_read_items(node, read_mount, ((FilesystemBlock *)block)->mounts, error);
}

static bool
read_listed_path(Node node, void *list, GError **error)
{
    GPtrArray *paths = list;
    if (!has_room(node, paths, error))
        return false;
    g_ptr_array_add(paths, NULL);
    char **path = (char **)&paths->pdata[paths->len - 1];
    return filesystem_read_path(node, path, error) &&
           (strchr(*path, '*') == NULL ||
            refuse(node, "takes no patterns. Name each path, or add to secretNames", error));
}

static bool
read_read_only(Node node, void *block, GError **error)
{
    return node_read_items(node, read_listed_path, ((FilesystemBlock *)block)->read_only, error);
}

static bool
read_denied(Node node, void *block, GError **error)
{
    return node_read_items(node, read_listed_path, ((FilesystemBlock *)block)->denied, error);
}

static bool
read_device(Node node, void *devices, GError **error)
{
    const char *text = has_room(node, devices, error) ? node_text(node, error) : NULL;
    if (text == NULL)
        return false;
    g_ptr_array_add(devices, g_strdup(text));
    return g_str_has_prefix(text, "/dev/") ||
           refuse(node, "holds paths in /dev, such as /dev/dri", error);
}

static bool
read_devices(Node node, void *block, GError **error)
{
    return node_read_items(node, read_device, ((FilesystemBlock *)block)->devices, error);
}

static bool
read_secrets(Node node, void *block, GError **error)
{
    return read_masks(node, &((FilesystemBlock *)block)->masks, error);
}

static bool
read_name_rule(Node node, void *rules, GError **error)
{
    const char *text = has_room(node, rules, error) ? node_text(node, error) : NULL;
    if (text == NULL)
        return false;
    g_ptr_array_add(rules, g_strdup(text));
    return strchr(text, '/') == NULL ||
           refuse(node, "holds patterns for names, without \"/\". For a path, use denied", error);
}

static bool
read_name_rules(Node node, void *block, GError **error)
{
    return node_read_items(node, read_name_rule, ((FilesystemBlock *)block)->name_rules, error);
}

static bool
read_content_rule(Node node, void *rules, GError **error)
{
    const char *text = has_room(node, rules, error) ? node_text(node, error) : NULL;
    if (text == NULL)
        return false;
    g_ptr_array_add(rules, g_strdup(text));

    g_autoptr(GRegex) pattern = g_regex_new(text, G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
    return (pattern != NULL && !g_regex_match(pattern, "", 0, NULL)) ||
           refuse(
               node,
               "holds regular expressions, as for grep -P, that match no empty text. Correct this one",
               error);
}

static bool
read_content_rules(Node node, void *block, GError **error)
{
    return node_read_items(node, read_content_rule, ((FilesystemBlock *)block)->content_rules,
                           error);
}

static bool
read_scanner(Node node, void *block, GError **error)
{
    return (((FilesystemBlock *)block)->scanner = g_strdup(node_text(node, error))) != NULL;
}

static bool
read_accept_aliased_names(Node node, void *block, GError **error)
{
    return node_require_users_file(node, error) &&
           node_read_switch(node, &((FilesystemBlock *)block)->accept_aliased_names, error);
}

const char *
filesystem_mode_name(FilesMode mode)
{
    static const char *const names[] = {[FILES_STRICT] = "strict",
                                        [FILES_WORKSPACE] = "workspace",
                                        [FILES_PERMISSIVE] = "permissive"};
    return names[mode];
}

static bool
read_mode(Node node, void *block, GError **error)
{
    const char *text = node_text(node, error);
    if (text == NULL)
        return false;

    FilesMode *mode = &((FilesystemBlock *)block)->mode;
    for (*mode = FILES_STRICT; *mode <= FILES_PERMISSIVE; ++*mode)
        if (g_str_equal(text, filesystem_mode_name(*mode)))
            return true;
    return refuse(node, "must be strict, workspace or permissive", error);
}

bool
filesystem_block_read(Node node, void *target, GError **error)
{
    static const Field fields[] = {
        {"mode", read_mode},
        {"mounts", filesystem_read_mounts},
        {"readOnly", read_read_only},
        {"denied", read_denied},
        {"devices", read_devices},
        {"secrets", read_secrets},
        {"secretNames", read_name_rules},
        {"secretPatterns", read_content_rules},
        {"secretScanner", read_scanner},
        {"acceptAliasedNames", read_accept_aliased_names},
        {0},
    };
    return node_read_fields(node, fields, target, error);
}
