#include "jail/guard/grants.h"

#include <errno.h>
#include <string.h>

#include "jail/guard/git/needs.h"
#include "jail/guard/git/own.h"
#include "jail/guard/git/repositories.h"
#include "jail/guard/jail-files.h"
#include "jail/guard/journal.h"
#include "jail/guard/protected.h"
#include "jail/guard/report.h"
#include "jail/guard/scan.h"
#include "jail/guard/secrets/secrets.h"
#include "jail/policy/policy.h"
#include "jail/sys/host.h"
#include "jail/sys/mount.h"
#include "vault/error.h"

#define STAGED_NAME "mount"

static int staging = -1; /* beneath its cover */

void
grants_start(void)
{
    staging = path_open_real(GUARD_STAGING, O_PATH);
    g_autofd int cover = mount_new_tmpfs("755", MOUNT_NO_PRIVILEGES | MOUNT_ATTR_RDONLY);
    if (!mount_attach(cover, staging, ""))
        report_failure("cover", GUARD_STAGING);
}

static const char *
source_of(const GString *conf)
{
    return conf_get(conf, GUARD_CONF_VIEW) + 1;
}

/* @point is where the mount is to go, or -1 with errno set. The Jail can rearrange its own folders,
 * and so lead that into another of its mounts. Its state may hold one, since its caches are there.
 */
static bool
check_point(int point, const char *source, bool is_folder, GError **error)
{
    struct statx status;
    if (!host_stat_below(point, "", &status))
        return fail_with(error, "cannot put %s in the running Jail: %s. Launch with that mount",
                         source, errno == ELOOP ? "it has a link on the way" : strerror(errno));

    g_autofree char *there = views_trace(point, NULL);
    g_autofree char *state = g_path_get_dirname(guard_conf.exchange);
    return (S_ISDIR(status.stx_mode) == is_folder &&
            (there == NULL || g_str_equal(there, source) || path_is_within(there, state))) ||
           fail_with(error, "the Jail has something else at %s. Have the agent remove that",
                     source);
}

/* The scan passes by what is to be covered. So that is, whether or not the mount comes. */
static void
cover_named(const GString *conf)
{
    G_GNUC_UNUSED g_autoptr(GRecMutexLocker) locker = repositories_lock();
    guard_conf_extend(&guard_conf.covered, conf, GUARD_CONF_COVERED);
    protected_add_named();
    protected_restore();
}

bool
grants_try_mount(const GString *conf, GError **error)
{
    const char *source = source_of(conf), *target = conf_get(conf, GUARD_CONF_TARGET);
    bool is_folder = host_type(source) == S_IFDIR;
    g_autofd int point = path_open_real(target, O_PATH);
    if (!(point < 0 && errno == ENOENT && jail_files_can_make(target)) &&
        !check_point(point, source, is_folder, error))
        return false;
    cover_named(conf);
    return views_check_new(source, error) && scan_try(source, error);
}

/* Returns the folder in which the @tree now is STAGED_NAME, or -1. That is a private mount of its
 * own: what is mounted in a shared one is seen elsewhere, and cannot be moved. */
static int
stage(int tree, bool is_folder)
{
    static unsigned serial;
    g_autofree char *name = g_strdup_printf("%u", serial++);
    struct mount_attr read_write = {.attr_clr = MOUNT_ATTR_RDONLY};
    g_autofd int writable = mount_clone_as(staging, MOUNT_ALONE, read_write);
    g_autofd int folder = mount_new_tmpfs("755", MOUNT_NO_PRIVILEGES);
    if (writable < 0 || mkdirat(writable, name, 0755) < 0 || !mount_attach(folder, staging, name) ||
        !mount_change(folder, "", MOUNT_ALONE, (struct mount_attr){.propagation = MS_PRIVATE}))
        return -1;

    bool has_point =
        is_folder ? mkdirat(folder, STAGED_NAME, 0755) == 0 : host_create(folder, STAGED_NAME, "");
    return has_point && mount_attach(tree, folder, STAGED_NAME) ? g_steal_fd(&folder) : -1;
}

/* In the order of the start; see main.c. */
static void
protect(const View *view, bool is_writable)
{
    repositories_forget(view->source);
    secrets_hold_back();
    git_hooks_hold_back();
    protected_add_named();
    scan_add(view);
    protected_restore();
    const Baseline *baseline = repositories_protect_added();
    if (is_writable)
        journal_add(baseline, view->source);
    secrets_enforce();
    git_hooks_start();
    secrets_settle();
    scan_save();
}

int
grants_mount(const GString *conf, int tree, GError **error)
{
    const char *source = source_of(conf);
    struct statx cloned, followed;
    host_stat_below(tree, "", &cloned);
    bool is_folder = S_ISDIR(cloned.stx_mode);
    views_drop_former(source);
    g_autofd int point =
        jail_files_make(conf_get(conf, GUARD_CONF_TARGET), is_folder ? S_IFDIR : S_IFREG, NULL);
    if (!check_point(point, source, is_folder, error) || !views_check_new(source, error))
        return -1;
    int folder = stage(tree, is_folder);
    if (folder < 0)
        return fail_negative(error, "cannot mount %s: %m", source);

    /* A mask goes only on the file that the host has at its path. */
    G_GNUC_UNUSED g_autoptr(GRecMutexLocker) locker = repositories_lock();
    const View *view = views_stage(conf, folder, STAGED_NAME);
    if (!host_stat(source, &followed) || !host_is_same_file(&cloned, &followed))
        report_fatal("%s was replaced while it was being granted", source);

    guard_conf_extend(&guard_conf.covered, conf, GUARD_CONF_COVERED);
    guard_conf_extend(&guard_conf.pinned, conf, GUARD_CONF_PINNED);
    guard_conf_extend(&guard_conf.locked, conf, GUARD_CONF_LOCKED);
    guard_conf_extend(&guard_conf.writable, conf, GUARD_CONF_WRITABLE);
    guard_conf_extend(&guard_conf.git_configs, conf, GUARD_CONF_GIT_CONFIG);
    git_needs_note_grant(source);
    protect(view, conf_get(conf, GUARD_CONF_WRITABLE) != NULL);
    if (!views_reveal(view, tree, point))
        return fail_negative(error, "cannot put %s in the running Jail: %m. Try again", source);
    grants_make_links(conf);
    return (int)secrets_count(source);
}

void
grants_make_links(const GString *conf)
{
    for (const char *path = NULL; (path = conf_next(conf, GUARD_CONF_LINK, path)) != NULL;) {
        int link = jail_files_make(path, S_IFLNK, conf_next(conf, GUARD_CONF_TEXT, path));
        g_clear_fd(&link, NULL);
    }
}

/* The check of the repositories sees to the tokens in their configs. */
bool
grants_apply_masks(const GString *conf, GError **error)
{
    G_GNUC_UNUSED g_autoptr(GRecMutexLocker) locker = repositories_lock();
    if (!scan_reconsider(conf, error))
        return false;
    repositories_check();
    secrets_settle();
    return true;
}

bool
grants_add_files(const GString *conf, GError **error)
{
    for (const char *path = NULL; (path = conf_next(conf, GUARD_CONF_NEW_FILE, path)) != NULL;)
        if (!jail_files_put(path, conf_next(conf, GUARD_CONF_TEXT, path)))
            return fail_with(error, "cannot write %s in the running Jail: %m", path);
    grants_make_links(conf);
    return true;
}
