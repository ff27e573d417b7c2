#include "jail/guard/git/worktrees.h"

#include "jail/guard/git/directory.h"
#include "jail/guard/protected.h"
#include "jail/guard/report.h"
#include "jail/guard/view-mounts.h"
#include "jail/sys/conf.h"
#include "jail/sys/host.h"

/* By what its .git claims, since a copy or a move leaves nothing that points back; or without a
 * .git, by the one that was set aside. One that the user has bound to this Account is pinned. */
static bool
is_anothers(const char *top, const char *dot_git)
{
    g_autofree char *present = g_build_filename(top, ".git", NULL);
    if (!g_str_equal(dot_git, present) && host_type(present) != 0)
        return false;
    g_autofree char *directory = git_directory_named(dot_git);
    g_autofree char *parent = directory != NULL ? g_path_get_dirname(directory) : NULL;
    if (parent == NULL || !g_str_has_suffix(parent, "/worktrees") ||
        g_strv_contains(guard_conf.pinned, top) || protected_covers(top))
        return false;
    static GStrv closed;
    if (closed == NULL)
        closed =
            g_strsplit(conf_get(guard_conf.text, GUARD_CONF_CLOSED), GUARD_CLOSED_SEPARATOR, -1);
    return trees_hold((const char *const *)closed, directory);
}

bool
worktrees_check(const char *dot_git, bool at_start)
{
    g_autofree char *top = g_path_get_dirname(dot_git);
    if (views_find(top) == NULL || !is_anothers(top, dot_git))
        return false;
    if (!at_start) {
        views_apply(top, MOUNT_KIND_COVERED);
        report_fatal(
            "%.300s has become a worktree of another Account's repository. Launch again, and it is hidden.",
            top);
    }

    static GSList *confs; /* they must last */
    confs = g_slist_prepend(confs, g_string_new(NULL));
    conf_add(confs->data, GUARD_CONF_COVERED, top);
    guard_conf_extend(&guard_conf.covered, confs->data, GUARD_CONF_COVERED);
    protected_add_named();
    report_warning(
        "%.300s is hidden, since it is a worktree of another Account's repository. If that is wrong, remove %.300s.",
        top, dot_git);
    return true;
}
