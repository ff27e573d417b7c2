#include "jail/guard/git-hooks.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "jail/guard/git-own.h"
#include "jail/guard/host.h"
#include "jail/guard/kept.h"
#include "jail/guard/masks.h"
#include "jail/guard/notable.h"
#include "jail/guard/report.h"
#include "jail/guard/rules.h"
#include "jail/guard/view.h"
#include "jail/guard/watch.h"

#define HOOK_SIZE_MAX (256U << 20) /* some are compiled programs */
#define STAMP_SIZE_MAX 64
#define DEPTH_MAX 8
#define MASKED_HOOK                                                                                \
    "#!/bin/sh\necho \"[slop] BLOCKED: $0 seems to hold a secret. Ask the user.\" >&2; exit 1\n"

static bool is_started;
static GSList *waiting;     /* git directories, until then */
static GHashTable *mounted; /* a git directory to the last change of its hooks that is known */

/* Secrets are looked for in a bare repository, and this may be ahead of that. */
static bool
is_secret(const char *path, const char *name, const GString *text)
{
    return masks_cover(path) || (strstr(path, "/.git/") == NULL &&
                                 (rules_judge_name(name) != NULL ||
                                  rules_judge_content(name, text->str, text->len) != NULL));
}

static bool
copy_hook(const char *path, int to, const char *name)
{
    struct statx status;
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
update_hook(const char *path, int own, int copied, const char *name)
{
    g_autofree char *now = notable_stamp(path);
    g_autoptr(GString) stamp = g_string_new(now);
    g_autoptr(GString) before = host_read_below(copied, name, STAMP_SIZE_MAX);
    if ((before == NULL || !g_string_equal(before, stamp)) &&
        (!copy_hook(path, own, name) || !host_put(copied, name, stamp, NULL)))
        report_warning(
            "%.300s could not be copied to the Jail's hooks, and does not run there: %m.", path);
}

static int
open_folder(int parent, const char *name)
{
    mkdirat(parent, name, 0755);
    return host_open_below(parent, name, O_PATH | O_DIRECTORY);
}

static void
update_folder(const char *real, int own, int copied, int depth)
{
    g_autoptr(DIR) hooks = depth < DEPTH_MAX ? host_list(real) : NULL;
    for (const struct dirent *entry; (entry = host_next(hooks)) != NULL;) {
        g_autofree char *path = g_build_filename(real, entry->d_name, NULL);
        if (kept_covers(path))
            continue;
        if (entry->d_type == DT_DIR) {
            g_autofd int own_below = open_folder(own, entry->d_name);
            g_autofd int copied_below = open_folder(copied, entry->d_name);
            update_folder(path, own_below, copied_below, depth + 1);
        } else if (entry->d_type == DT_REG || entry->d_type == DT_LNK) {
            update_hook(path, own, copied, entry->d_name);
        }
    }

    if (hooks == NULL)
        return;
    g_autoptr(DIR) stamps = host_list_below(copied, "");
    for (const struct dirent *entry; (entry = host_next(stamps)) != NULL;)
        if (!host_stat_below(dirfd(hooks), entry->d_name, &(struct statx){0}) &&
            unlinkat(copied, entry->d_name, 0) == 0)
            unlinkat(own, entry->d_name, 0);
}

/* The time of the last change in @folder. */
static gint64
find_last_change(const char *folder)
{
    gint64 last = 0;
    struct statx status;
    g_autoptr(DIR) hooks = host_list(folder);
    for (const struct dirent *entry; (entry = host_next(hooks)) != NULL;)
        if (host_stat_below(dirfd(hooks), entry->d_name, &status))
            last = MAX(last, host_nanoseconds(status.stx_ctime));
    return last;
}

static void
report(const char *directory)
{
    report_warning(
        "what the agent changed in %s/hooks holds in the Jail only. If you want those hooks, install them outside.",
        directory);
}

static void
report_if_changed(void *directory, void *known, void *unused)
{
    g_autofree char *path = git_own_path(directory, "hooks");
    if (path != NULL && find_last_change(path) > *(gint64 *)known)
        report(directory);
}

void
git_hooks_report(void)
{
    if (mounted != NULL)
        g_hash_table_foreach(mounted, report_if_changed, NULL);
}

bool
git_hooks_update(const char *directory)
{
    g_autofree char *path = git_own_path(directory, "hooks");
    g_autofd int own = path != NULL ? host_open(path, O_PATH | O_DIRECTORY) : -1;
    g_autofree char *real = g_build_filename(directory, "hooks", NULL);
    if (own < 0 || host_type(real) != S_IFDIR || kept_covers(real))
        return false;
    if (!is_started) {
        waiting = g_slist_prepend(waiting, g_strdup(directory));
        return true;
    }

    g_autofd int parent = host_open_parent(path);
    g_autofd int copied = open_folder(parent, "copied");
    watch_path(real, WATCH_GIT);
    if (mounted == NULL)
        mounted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (g_hash_table_contains(mounted, directory))
        report_if_changed((void *)directory, g_hash_table_lookup(mounted, directory), NULL);
    update_folder(real, own, copied, 0);
    gint64 last = find_last_change(path);
    g_hash_table_insert(mounted, g_strdup(directory), g_memdup2(&last, sizeof last));

    bool is_writable = !git_own_is_shared_with_inner_jails() && views_may_write(real);
    if (!views_replace_folder(real, path, is_writable))
        report_failure("give the Jail its own hooks in", real);
    return true;
}

void
git_hooks_start(void)
{
    is_started = true;
    for (const GSList *item = waiting; item != NULL; item = item->next)
        git_hooks_update(item->data);
    g_slist_free_full(g_steal_pointer(&waiting), g_free);
}

bool
git_hooks_take(const char *directory)
{
    g_autofd int all = git_own_is_shared_with_inner_jails() ? -1 : git_own_make_folder(NULL);
    g_autofree char *path = all >= 0 ? git_own_path(directory, "hooks") : NULL;
    g_autofd int own = path != NULL ? git_own_make_folder(path) : -1;
    if (own < 0 || !git_hooks_update(directory))
        return false;
    report(directory);
    return true;
}

bool
git_hooks_remove(const char *directory, int seen)
{
    g_autofree char *path = git_own_path(directory, "hooks");
    g_autofree char *real = g_build_filename(directory, "hooks", NULL);
    if (path == NULL || !views_shows(real, path) || !views_release(seen, "hooks"))
        return false;

    g_autofd int parent = host_open_parent(path);
    g_autoptr(DIR) hooks = host_list(real);
    unlinkat(parent, "hooks", AT_REMOVEDIR);
    for (const struct dirent *entry; (entry = host_next(hooks)) != NULL;)
        unlinkat(dirfd(hooks), entry->d_name, 0);
    return true;
}
