#include "jail/guard/git-locks.h"

#include <fcntl.h>

#include "jail/fs/path.h"
#include "jail/guard/disarm.h"
#include "jail/guard/git-directory.h"
#include "jail/guard/host.h"
#include "jail/guard/kept.h"
#include "jail/guard/report.h"

static GSList *directories;
static gint64 start;
static bool was_armed;

static void
lock(const char *directory)
{
    static const char *const names[] = {"config", "config.worktree", "hooks", "commondir",
                                        "gitdir"};
    bool is_project = false;
    g_autofd int fd = host_open(directory, O_PATH);
    bool is_worktree = host_stat_below(fd, "commondir", &(struct statx){0});
    if (is_worktree && git_worktree_is_foreign(fd, directory, &is_project))
        kept_add(directory, GUISE_LOCKED, views_find(directory)->source);

    for (size_t i = 0; i < G_N_ELEMENTS(names) && (!is_worktree || is_project); i++) {
        g_autofree char *path = g_build_filename(directory, names[i], NULL);
        if (host_type(path) != 0)
            kept_add(path, GUISE_LOCKED, views_find(directory)->source);
    }
}

void
git_locks_add(const char *directory)
{
    report_warning(
        "slop cannot check git's writes here, as in WSL with networkingMode=mirrored. git's config is read-only inside, and your git may heed a file that the agent plants, for a moment. See docs/git.md.");
    directories = g_slist_prepend(directories, g_strdup(directory));
    git_directory_for_each(directory, lock);
}

bool
git_locks_hold(const char *path)
{
    for (const GSList *item = directories; item != NULL; item = item->next)
        if (path_is_within(path, item->data))
            return true;
    return false;
}

static void
check(const char *directory)
{
    g_autofd int fd = host_open(directory, O_PATH);
    was_armed |= disarm_directory(fd, directory, start);
}

bool
git_locks_check(gint64 since)
{
    start = since;
    was_armed = false;
    for (const GSList *item = directories; item != NULL; item = item->next)
        git_directory_for_each(item->data, check);
    return was_armed;
}
