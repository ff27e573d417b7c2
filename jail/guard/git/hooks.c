#include "jail/guard/git/hooks.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "jail/guard/autorun.h"
#include "jail/guard/git/directory.h"
#include "jail/guard/git/own.h"
#include "jail/guard/protected.h"
#include "jail/guard/report.h"
#include "jail/guard/secrets/masks.h"
#include "jail/guard/view.h"
#include "jail/guard/watch.h"
#include "jail/policy/secret-rules.h"
#include "jail/sys/host.h"
#include "jail/sys/path.h"

#define HOOK_SIZE_MAX (256U << 20) /* some are compiled programs */
#define STAMP_SIZE_MAX 64
#define DEPTH_MAX 8
#define MASKED_HOOK                                                                                \
    "#!/bin/sh\necho \"[slop] BLOCKED: $0 seems to hold a secret. Ask the user.\" >&2; exit 1\n"

static bool is_started;

/* Each git directory, to NULL while the Jail has no hooks of its own there. Then to a time after
 * which a change in them is the Jail's. */
static GHashTable *known;
static GHashTable *mounted; /* the host_identify texts of the Jail's own folders */

/* Secrets are looked for in a bare repository, and this may be ahead of that. */
static bool
is_secret(const char *path, const char *name, const GString *text)
{
    return masks_cover(path) || (strstr(path, "/.git/") == NULL &&
                                 (rules_judge_name(name) != NULL ||
                                  rules_judge_content(name, text->str, text->len) != NULL));
}

static bool
copy_hook(const char *path, const char *own, const char *name)
{
    struct statx status;
    g_autofd int to = git_own_make_folder(own);
    if (!host_stat(path, &status))
        return true;
    if (!S_ISLNK(status.stx_mode)) {
        g_autoptr(GString) text = host_read(path, HOOK_SIZE_MAX);
        if (text != NULL && is_secret(path, name, text))
            g_string_assign(text, MASKED_HOOK);
        return text != NULL && host_put(to, name, text, &status);
    }

    char text[PATH_MAX] = "";
    g_autofd int link = host_open(path, O_PATH);
    unlinkat(to, name, 0);
    return readlinkat(link, "", text, sizeof text - 1) > 0 && symlinkat(text, to, name) == 0;
}

static void
update_hook(const char *path, const char *own, int copied, const char *name)
{
    g_autofree char *now = autorun_stamp(path);
    g_autoptr(GString) stamp = g_string_new(now);
    g_autoptr(GString) before = host_read_below(copied, name, STAMP_SIZE_MAX);
    if ((before == NULL || !g_string_equal(before, stamp)) &&
        (!copy_hook(path, own, name) || !host_put(copied, name, stamp, NULL)))
        report_warning(
            "%.300s could not be copied to the Jail's hooks, and does not run there: %m.", path);
}

static void
update_folder(const char *real, const char *own, int copied, int depth)
{
    g_autoptr(DIR) hooks = depth < DEPTH_MAX ? host_list(real) : NULL;
    for (const struct dirent *entry; (entry = host_next(hooks)) != NULL;) {
        g_autofree char *path = g_build_filename(real, entry->d_name, NULL);
        if (protected_covers(path))
            continue;
        if (entry->d_type == DT_DIR) {
            g_autofree char *own_below = g_build_filename(own, entry->d_name, NULL);
            g_autofd int copied_below = host_make_folders(copied, entry->d_name, 0755);
            update_folder(path, own_below, copied_below, depth + 1);
        } else if (entry->d_type == DT_REG || entry->d_type == DT_LNK) {
            update_hook(path, own, copied, entry->d_name);
        }
    }

    if (hooks == NULL)
        return;
    g_autofd int folder = host_open(own, O_PATH | O_DIRECTORY);
    g_autoptr(DIR) stamps = host_list_below(copied, "");
    for (const struct dirent *entry; (entry = host_next(stamps)) != NULL;)
        if (!host_stat_below(dirfd(hooks), entry->d_name, &(struct statx){0}) &&
            unlinkat(copied, entry->d_name, 0) == 0)
            unlinkat(folder, entry->d_name, 0);
}

/* The time of the last change in @folder. */
static gint64
find_last_change(const char *folder)
{
    struct statx status;
    gint64 last = host_stat(folder, &status) ? host_nanoseconds(status.stx_ctime) : 0;
    g_autoptr(DIR) hooks = host_list(folder);
    for (const struct dirent *entry; (entry = host_next(hooks)) != NULL;)
        if (host_stat_below(dirfd(hooks), entry->d_name, &status))
            last = MAX(last, host_nanoseconds(status.stx_ctime));
    return last;
}

static bool
has_changed(const char *directory)
{
    const gint64 *since = g_hash_table_lookup(known, directory);
    g_autofree char *path = since != NULL ? git_own_path(directory, "hooks") : NULL;
    return path != NULL && find_last_change(path) > *since;
}

static void
count_changes(const char *directory, gint64 since)
{
    g_hash_table_insert(known, g_strdup(directory), g_memdup2(&since, sizeof since));
}

void
git_hooks_report(void)
{
    g_autoptr(GList) directories = known != NULL ? g_hash_table_get_keys(known) : NULL;
    for (const GList *item = directories; item != NULL; item = item->next)
        if (has_changed(item->data))
            report_warning(
                "what the agent changed in %s/hooks holds in the Jail only. If you want those hooks, install them outside.",
                (const char *)item->data);
}

bool
git_hooks_update(const char *directory)
{
    if (known == NULL) {
        known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
        mounted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    }
    if (!g_hash_table_contains(known, directory))
        g_hash_table_insert(known, g_strdup(directory), NULL);

    g_autofree char *path = is_started ? git_own_path(directory, "hooks") : NULL;
    g_autofree char *real = g_build_filename(directory, "hooks", NULL);
    struct statx own;
    if (path == NULL || !host_stat(path, &own) || !S_ISDIR(own.stx_mode) ||
        host_type(real) != S_IFDIR || protected_covers(real))
        return false;

    g_hash_table_add(mounted, host_identify(&own));
    g_autofd int parent = host_open_parent(path);
    g_autofd int copied = host_make_folders(parent, "copied", 0755);
    watch_path(real, WATCH_GIT);
    bool was_changed = has_changed(directory);
    update_folder(real, path, copied, 0);
    count_changes(directory, was_changed ? 0 : find_last_change(path));

    bool is_writable = !guard_conf.may_nest && views_may_write(real);
    if (!views_replace_folder(real, path, is_writable))
        report_failure("give the Jail its own hooks in", real);
    return true;
}

void
git_hooks_start(void)
{
    is_started = true;
    g_autoptr(GList) directories = known != NULL ? g_hash_table_get_keys(known) : NULL;
    for (const GList *item = directories; item != NULL; item = item->next)
        git_hooks_update(item->data);
}

bool
git_hooks_take(const char *directory)
{
    g_autofd int all = git_own_make_folder(guard_conf.git_layer);
    g_autofree char *path = all >= 0 ? git_own_path(directory, "hooks") : NULL;
    g_autofd int own = path != NULL ? git_own_make_folder(path) : -1;
    g_autofree char *real = g_build_filename(directory, "hooks", NULL);
    if (own < 0 || !(views_shows(real, path, MOUNT_KIND_COVERED) || git_hooks_update(directory)))
        return false;
    count_changes(directory, 0);
    return true;
}

bool
git_hooks_are_own(const struct statx *folder)
{
    return identities_have(mounted, folder);
}

static bool
has_more_than_samples(const char *real)
{
    g_autoptr(DIR) hooks = host_list(real);
    for (const struct dirent *entry; (entry = host_next(hooks)) != NULL;)
        if (!g_str_has_suffix(entry->d_name, ".sample"))
            return true;
    return host_type(real) == S_IFLNK;
}

/* One that is half removed no longer looks like a git directory. */
char *
git_hooks_find(const char *former, const char *path)
{
    for (const char *at = former; known != NULL && (at = strstr(at, "/hooks")) != NULL; at++) {
        g_autofree char *key = g_strndup(former, (size_t)(at - former));
        if (!path_is_within(at, "/hooks") || !g_hash_table_contains(known, key) ||
            !g_str_has_suffix(path, at))
            continue;

        g_autofree char *directory = g_strndup(path, strlen(path) - strlen(at));
        g_autofree char *real = g_build_filename(directory, "hooks", NULL);
        g_autofree char *own = git_own_path(directory, "hooks");
        if (has_more_than_samples(real) || (own != NULL && host_type(own) == S_IFDIR))
            return g_steal_pointer(&directory);
    }
    return NULL;
}

bool
git_hooks_are_emptied(const char *directory)
{
    g_autofree char *path = git_own_path(directory, "hooks");
    return path != NULL && host_is_empty(path);
}

/* A caller that has the real folder open may find a hook there again, and must not go round and
 * round. */
bool
git_hooks_remove_own(const char *directory, const char *path, int flags)
{
    g_autofree char *own = git_own_path(directory, path + strlen(directory));
    g_autofd int folder = own != NULL ? host_open_parent(own) : -1;
    if ((folder >= 0 && unlinkat(folder, basename(own), flags) == 0) ||
        (errno == ENOENT && flags == AT_REMOVEDIR))
        return true;
    errno = errno == ENOENT ? ESTALE : errno;
    return false;
}

/* What the Jail has as a mount, such as a read-only one, gives EBUSY, and so stays whole. */
static void
remove_tree(int folder, const char *name, int depth)
{
    if (unlinkat(folder, name, 0) == 0 || unlinkat(folder, name, AT_REMOVEDIR) == 0 ||
        errno != ENOTEMPTY || depth == DEPTH_MAX)
        return;
    g_autoptr(DIR) entries = host_list_below(folder, name);
    for (const struct dirent *entry; (entry = host_next(entries)) != NULL;)
        remove_tree(dirfd(entries), entry->d_name, depth + 1);
    unlinkat(folder, name, AT_REMOVEDIR);
}

void
git_hooks_remove_last(const char *former, const CallTarget *seen)
{
    bool is_known = known != NULL && g_hash_table_contains(known, former);
    g_autofd int folder = is_known ? host_open_below(seen->folder, seen->name, O_PATH) : -1;
    g_autofree char *directory = folder >= 0 ? views_trace(folder, NULL) : NULL;
    g_autoptr(DIR) entries = directory != NULL ? host_list(directory) : NULL;
    struct statx theirs, ours, hooks;
    if (entries == NULL || host_next(entries) == NULL || host_next(entries) != NULL ||
        !host_stat_below(folder, "", &theirs) || !host_stat_below(dirfd(entries), "", &ours) ||
        !host_is_same_file(&theirs, &ours))
        return;

    if (host_stat_below(folder, "hooks", &hooks) && git_hooks_are_own(&hooks))
        views_release(folder, "hooks");
    remove_tree(dirfd(entries), "hooks", 0);
}
