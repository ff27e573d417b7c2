#include "launcher/agents/lay/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "launcher/agents/lay/config.h"

#define DEPTH_MAX 8 /* of folders that both the user and the state directory have */
#define COPY_TIME 1 /* of a copy that has not been changed */
#define RULES_PREFIX "yours-"
#define FILE_SIZE_MAX (64 << 20)

char *
lay_decode(const json_t *path)
{
    return g_uri_unescape_string(json_string_value(path), NULL);
}

GString *
lay_read(const char *path)
{
    g_autofd int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    return fd < 0 && errno == ENOENT ? g_string_new(NULL) : host_read_fd(fd, FILE_SIZE_MAX);
}

static unsigned
type_of(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 ? status.st_mode & S_IFMT : 0;
}

bool
lay_make_folder(const char *path)
{
    return access(path, F_OK) == 0 || g_mkdir_with_parents(path, 0700) == 0;
}

bool
lay_write(const char *path, const char *text, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    lay_make_folder(folder);
    return g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, error);
}

bool
lay_is_ours(const char *path)
{
    struct stat status;
    g_autofree char *text = g_file_read_link(path, NULL);
    return text != NULL ? g_str_has_prefix(text, LAY_COPIES "/")
                        : lstat(path, &status) == 0 && S_ISREG(status.st_mode) &&
                              status.st_mtime == COPY_TIME;
}

static bool
put_copy(const char *path, const char *source)
{
    g_autoptr(GString) text = access(source, R_OK) == 0 ? lay_read(source) : NULL;
    g_autoptr(GString) present = lay_read(path);
    if (text == NULL ||
        (present != NULL && type_of(path) == S_IFREG && g_string_equal(present, text)))
        return text != NULL;
    g_autofd int folder = host_open_parent(path);
    struct statx like = {.stx_mode = 0600, .stx_mtime = {COPY_TIME}};
    return host_put(folder, strrchr(path, '/') + 1, text, &like);
}

static bool
put_link(const char *path, const char *source)
{
    unlink(path);
    return symlink(source, path) == 0;
}

/* A skill that the state directory has of its own takes the place of the user's whole. An empty
 * folder is a mount point that is no longer used. @made gets each path, with a NUL. */
static void
put(const char *path, const char *source, bool is_copied, int depth, GString *made)
{
    g_autofree char *present = !is_copied ? g_file_read_link(path, NULL) : NULL;
    if (g_strcmp0(present, source) == 0 &&
        (depth > 0 || !g_file_test(source, G_FILE_TEST_IS_DIR))) {
        g_string_append_len(made, path, (gssize)strlen(path) + 1);
        return;
    }

    bool is_folder = g_file_test(source, G_FILE_TEST_IS_DIR);
    bool is_free =
        lay_is_ours(path) || type_of(path) == 0 || (depth > 0 && !is_copied && rmdir(path) == 0);
    if (is_free && is_folder && (depth == 0 || is_copied)) {
        unlink(path);
        mkdir(path, 0700);
    } else if (is_free) {
        if (is_copied ? put_copy(path, source) : put_link(path, source))
            g_string_append_len(made, path, (gssize)strlen(path) + 1);
        return;
    }

    g_autofree char *skill = g_build_filename(path, "SKILL.md", NULL);
    bool is_shared = depth < DEPTH_MAX && type_of(path) == S_IFDIR &&
                     (access(skill, F_OK) < 0 || lay_is_ours(skill));
    g_autoptr(DIR) entries = is_shared ? opendir(source) : NULL;
    for (const struct dirent *entry; (entry = host_next(entries)) != NULL;) {
        g_autofree char *below = g_build_filename(path, entry->d_name, NULL);
        g_autofree char *its_source = g_build_filename(source, entry->d_name, NULL);
        if (!g_str_equal(entry->d_name, ".system")) /* codex writes that itself */
            put(below, its_source, is_copied, depth + 1, made);
    }
}

bool
lay_links(const json_t *links, const char *record, GError **error)
{
    g_autoptr(GString) made = g_string_new(NULL);
    g_string_append_c(made, '\0');
    for (size_t i = 0; i < json_array_size(links); i++) {
        g_autofree char *path = lay_decode(json_array_get(json_array_get(links, i), 0));
        g_autofree char *source = lay_decode(json_array_get(json_array_get(links, i), 1));
        g_autofree char *folder = g_path_get_dirname(path);
        if (!lay_make_folder(folder))
            return fail_with(error, "cannot create %s: %m. Remove what is in its way.", folder);
        put(path, source, json_is_true(json_array_get(json_array_get(links, i), 2)), 0, made);
    }

    g_autoptr(GString) before = lay_read(record);
    if (before != NULL && g_string_equal(before, made))
        return true;
    for (size_t at = 1; before != NULL && at < before->len; at += strlen(before->str + at) + 1) {
        const char *path = before->str + at;
        if (lay_is_ours(path) && memmem(made->str, made->len, path - 1, strlen(path) + 2) == NULL)
            unlink(path);
    }
    return g_file_set_contents_full(record, made->str, (gssize)made->len,
                                    G_FILE_SET_CONTENTS_CONSISTENT, 0600, error);
}

/* Removes the rules that the user no longer has, and sets aside those that could outrank theirs. */
static bool
clear_rules(const char *folder, json_t *files, bool is_frozen)
{
    bool has_changed = false;
    g_autoptr(DIR) entries = opendir(folder);
    for (const struct dirent *entry; (entry = host_next(entries)) != NULL;) {
        g_autofree char *path = g_build_filename(folder, entry->d_name, NULL);
        if (g_str_has_prefix(entry->d_name, RULES_PREFIX)) {
            g_autofree char *key =
                g_uri_escape_string(entry->d_name + strlen(RULES_PREFIX), "@", FALSE);
            if (json_object_get(files, key) == NULL)
                unlink(path);
            continue;
        }
        if (!is_frozen || !g_str_has_suffix(path, ".toml"))
            continue;
        g_autoptr(GString) text = lay_read(path);
        g_autofree char *aside = g_strconcat(path, ".set-aside", NULL);
        if (text == NULL || strstr(text->str, "allow") != NULL || strstr(text->str, "\\u") != NULL)
            has_changed |= rename(path, aside) == 0;
    }
    return has_changed;
}

bool
lay_rules(const json_t *rules, bool *has_changed, GError **error)
{
    g_autofree char *folder = lay_decode(json_object_get(rules, "folder"));
    json_t *files = json_object_get(rules, "files");
    *has_changed |= clear_rules(folder, files, json_is_true(json_object_get(rules, "isFrozen")));

    const char *key;
    json_t *text;
    json_object_foreach(files, key, text) {
        g_autofree char *name = g_uri_unescape_string(key, NULL);
        g_autofree char *path = g_strconcat(folder, "/" RULES_PREFIX, name, NULL);
        g_autoptr(GString) present = lay_read(path);
        if (present != NULL && g_str_equal(present->str, json_string_value(text)))
            continue;
        if (!lay_write(path, json_string_value(text), error))
            return false;
        *has_changed = true;
    }
    return true;
}
