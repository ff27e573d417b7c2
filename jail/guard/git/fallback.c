#include "jail/guard/git/fallback.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "jail/guard/git/directory.h"
#include "jail/guard/git/disarm.h"
#include "jail/guard/protected.h"
#include "jail/guard/report.h"
#include "jail/guard/view-mounts.h"
#include "jail/sys/host.h"
#include "jail/sys/path.h"
#include "vault/lock.h"

#define LOCK_SECONDS 2

/* A commondir that holds GIT_SELF. It is not among the protected paths, since a file that took its
 * place would be the Jail's. */
typedef struct {
    char *path;
    char *identity;
    int folder; /* with the flock */
} Placeholder;

static GSList *directories;
static GSList *placeholders;

static void
lock(const char *directory)
{
    static const char *const names[] = {"config", "config.worktree", "hooks", "gitdir",
                                        "commondir"};
    bool is_project = false;
    g_autofd int fd = host_open(directory, O_PATH);
    bool is_worktree = git_directory_is_linked(directory);
    if (is_worktree && git_worktree_is_foreign(fd, directory, &is_project))
        protected_add(directory, MOUNT_KIND_LOCKED, views_find(directory));

    size_t count = !is_worktree ? G_N_ELEMENTS(names) - 1 : is_project ? G_N_ELEMENTS(names) : 0;
    for (size_t i = 0; i < count; i++) {
        g_autofree char *path = g_build_filename(directory, names[i], NULL);
        if (host_type(path) != 0)
            protected_add(path, MOUNT_KIND_LOCKED, views_find(directory));
    }
}

static char *
identify(int folder)
{
    struct statx status;
    return host_stat_below(folder, "commondir", &status) ? host_identify(&status) : NULL;
}

static void
add_placeholder(const char *directory)
{
    char *path = g_build_filename(directory, "commondir", NULL);
    int folder = host_open(directory, O_RDONLY | O_DIRECTORY);
    if (!lock_within(folder, LOCK_SH, LOCK_SECONDS))
        report_failure("lock", directory);
    /* git fails on an empty one, and replacing another launch's would undo its lock. */
    if (host_type(path) == 0 && !host_create(folder, "commondir", GIT_SELF) && errno != EEXIST)
        report_failure("write", path);

    /* A later pin above it would copy the mount, and the file could not be removed. */
    protected_restore();
    Placeholder placeholder = {path, identify(folder), folder};
    if (!views_apply(path, MOUNT_KIND_LOCKED) || !git_directory_has_placeholder(folder, directory))
        report_failure("protect", path);
    placeholders = g_slist_prepend(placeholders, g_memdup2(&placeholder, sizeof placeholder));
}

/* The user may move the whole repository, and the lock goes along; or remove it. */
static bool
is_lost(const Placeholder *placeholder)
{
    struct statx folder;
    g_autofree char *identity = identify(placeholder->folder);
    return (identity == NULL || g_strcmp0(identity, placeholder->identity) != 0) &&
           !(host_stat_below(placeholder->folder, "", &folder) && folder.stx_nlink == 0);
}

void
git_fallback_add(const char *directory)
{
    report_warning(
        "slop cannot check git's writes here, as in WSL with networkingMode=mirrored. git's config is read-only inside, and your git may heed a file that the agent plants, for a moment. See docs/git.md.");
    g_autofd int fd = host_open(directory, O_PATH);
    if (git_directory_suits_placeholder(directory) && !git_directory_is_linked(directory) &&
        faccessat(fd, ".", W_OK, AT_EACCESS) == 0)
        add_placeholder(directory);
    directories = g_slist_prepend(directories, g_strdup(directory));
    g_autoptr(GPtrArray) all = git_directory_list(directory);
    for (unsigned i = 0; i < all->len; i++)
        lock(all->pdata[i]);
}

bool
git_fallback_covers(const char *path)
{
    for (const GSList *item = directories; item != NULL; item = item->next)
        if (path_is_within(path, item->data))
            return true;
    return false;
}

void
git_fallback_forget(const char *tree)
{
    for (GSList *item = directories, *next; item != NULL; item = next) {
        next = item->next;
        if (path_is_within(item->data, tree)) {
            g_free(item->data);
            directories = g_slist_delete_link(directories, item);
        }
    }
}

bool
git_fallback_check(gint64 since)
{
    bool was_armed = false;
    for (const GSList *item = directories; item != NULL; item = item->next)
        was_armed |= disarm_repository(item->data, since);

    for (const GSList *item = placeholders; item != NULL; item = item->next) {
        const Placeholder *placeholder = item->data;
        if (is_lost(placeholder))
            report_fatal("%s was removed, and so your git is no longer protected. Launch again",
                         placeholder->path);
        if (!views_apply(placeholder->path, MOUNT_KIND_LOCKED))
            report_failure("protect", placeholder->path);
    }
    return was_armed;
}

void
git_fallback_finish(void)
{
    for (; placeholders != NULL; placeholders = placeholders->next)
        close(((const Placeholder *)placeholders->data)->folder);
}
