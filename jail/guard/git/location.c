#include "jail/guard/git/location.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "jail/guard/git/own.h"
#include "jail/guard/git/sources.h"
#include "jail/guard/view.h"
#include "jail/sys/host.h"

#define DEPTH_MAX 128
#define OWN_MAX 100000

static GHashTable *own; /* an identity to the path of a lock, or to NULL */

bool
git_location_is_own(const struct statx *status)
{
    return identities_have(own, status);
}

void
git_location_set_own(const struct statx *status, bool is_own, const char *lock)
{
    g_autofree char *identity = host_identify(status);
    if (own == NULL)
        own = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (!is_own)
        g_hash_table_remove(own, identity);
    else if (g_hash_table_size(own) < OWN_MAX)
        g_hash_table_insert(own, g_steal_pointer(&identity), g_strdup(lock));
}

void
git_location_note_own(const GitLocation *where)
{
    struct statx status;
    if (host_stat_below(where->folder, where->name, &status))
        git_location_set_own(&status, true, S_ISREG(status.stx_mode) ? where->file : NULL);
}

static void
remove_lock(void *identity, void *path, void *unused)
{
    struct statx status;
    g_autofd int folder = path != NULL ? host_open_parent(path) : -1;
    const char *name = path != NULL ? basename(path) : "";
    g_autofree char *found = host_stat_below(folder, name, &status) ? host_identify(&status) : NULL;
    if (g_strcmp0(found, identity) == 0)
        unlinkat(folder, name, 0);
}

void
git_location_remove_own_locks(void)
{
    if (own != NULL)
        g_hash_table_foreach(own, remove_lock, NULL);
}

/* The guarded directory whose mount @folder is on, if the caller may write it; and how far up. The
 * Jail's own hooks count as the real ones, where nesting has made them read-only. */
static GitDirectory *
climb(int folder, int *depth)
{
    struct statx status;
    g_autoptr(GString) way = g_string_new("");
    for (*depth = 0; !host_stat_below(folder, way->str, &status) ||
                     !(status.stx_attributes & STATX_ATTR_MOUNT_ROOT) || git_hooks_are_own(&status);
         g_string_append(way, "../"))
        if (++*depth == DEPTH_MAX)
            return NULL;

    GitDirectory *guarded = git_directory_find(&status);
    if (guarded == NULL || guarded->fd < 0 || guarded->is_half_removed)
        return guarded != NULL && guarded->is_half_removed ? guarded : NULL;
    g_autofd int open_part =
        host_open_below(folder, g_string_append(way, GIT_OPEN_PART)->str, O_PATH);
    return faccessat(open_part, ".", W_OK, AT_EACCESS) == 0 ? guarded : NULL;
}

/* In a linked worktree's launch, the top of the git directory is also the main checkout's. */
static bool
belongs_to_main_checkout(const GitLocation *where, const char *name)
{
    if (where->depth > 0 || !g_str_equal(where->directory, where->guarded->path) ||
        !g_str_has_suffix(where->directory, "/.git"))
        return false;
    g_autofree char *checkout = g_path_get_dirname(where->directory);
    return (g_ascii_isupper(*name) || IS_ONE_OF(name, "index", "config.worktree", "modules",
                                                "rebase-merge", "rebase-apply", "sequencer")) &&
           !views_may_write(checkout);
}

/* One that the Jail may remove stays so while it is being removed. */
static void
judge_worktree(GitLocation *where, const struct statx *status)
{
    bool is_project = false;
    if (git_location_is_own(status))
        return;
    where->is_foreign |= git_worktree_is_foreign(where->folder, where->path, &is_project);
    git_location_set_own(status, !where->is_foreign && !is_project, NULL);
}

/* Returns whether the folder is one of hooks, or lies in one. */
static bool
descend(GitLocation *where, const char *name, bool is_closed)
{
    struct statx status;
    bool is_worktree = where->depth == 1 && g_str_has_suffix(where->path, "/worktrees");
    where->is_foreign |= belongs_to_main_checkout(where, name);
    where->is_submodule |= where->depth == 0 && g_str_equal(name, "modules");

    g_autofd int above = where->folder;
    g_autofree char *above_path = where->path;
    where->folder = host_open_below(above, name, O_PATH | O_DIRECTORY);
    where->path = g_build_filename(above_path, name, NULL);
    where->depth++;
    if (is_worktree || git_directory_is_one(where->folder, NULL)) {
        g_free(where->directory);
        where->directory = g_strdup(where->path);
        where->is_worktree = is_worktree;
        where->depth = 0;
        where->is_inert = is_closed = false;
    } else {
        g_autofree char *lower = g_ascii_strdown(name, -1);
        is_closed |= !where->is_inert && IS_ONE_OF(lower, "hooks", "remotes", "branches");
        where->is_inert |= !is_closed && IS_ONE_OF(name, "objects", "refs", "logs");
    }

    if (!where->is_inert && host_stat_below(where->folder, "", &status)) {
        if (is_worktree)
            judge_worktree(where, &status);
        where->is_removable |= git_location_is_own(&status);
    }
    return is_closed;
}

static NameKind
judge_checked_name(const GitLocation *where, const char *name)
{
    bool is_fixed_top =
        where->guarded->origin == GIT_FIXED && g_str_equal(where->path, where->guarded->path);
    if (IS_ONE_OF(name, "config", "config.worktree"))
        return NAME_CONFIG;
    if (g_str_equal(name, "index") || g_str_has_prefix(name, "sharedindex."))
        return NAME_INDEX;
    if (g_str_equal(name, "commondir"))
        return where->is_worktree && where->depth == 0 ? NAME_COMMONDIR : NAME_FORBIDDEN;
    return is_fixed_top && g_str_equal(name, "head") ? NAME_HEAD : NAME_PLAIN;
}

bool
git_location_is_hooks_index(const GitLocation *where)
{
    return g_str_equal(where->name, "index.lock") ||
           (g_pattern_match_simple("next-index-*.lock", where->name) &&
            !g_str_has_suffix(where->name, ".lock.lock"));
}

/* `git refs migrate` would move the refs, and then fail to say so in the config. */
static NameKind
judge_name(const GitLocation *where, bool is_closed)
{
    g_autofree char *name = g_ascii_strdown(where->name, -1);
    if (g_str_equal(name, ".git") || g_str_has_prefix(name, "ref_migration.") ||
        git_sources_is_reserved(where->file))
        return NAME_FORBIDDEN;
    if (is_closed)
        return g_str_has_suffix(name, ".sample") ? NAME_PLAIN : NAME_FORBIDDEN;
    if (where->is_inert)
        return IS_ONE_OF(where->name, "HEAD", "objects", "refs", "commondir") &&
                       git_directory_is_one(where->folder, where->name)
                   ? NAME_FORBIDDEN
                   : NAME_PLAIN;

    NameKind kind = judge_checked_name(where, name);
    if (kind != NAME_PLAIN && !g_str_has_suffix(name, ".lock"))
        return kind;
    if (g_str_has_suffix(name, HOST_DRAFT) || git_location_is_hooks_index(where))
        return NAME_LOCK;
    if (g_str_has_suffix(name, ".lock")) {
        *strrchr(name, '.') = '\0';
        return judge_checked_name(where, name) != NAME_PLAIN ? NAME_LOCK : NAME_PLAIN;
    }
    return where->depth == 0 && IS_ONE_OF(name, "objects", "refs", "hooks", "gitdir") ? NAME_VITAL
                                                                                      : NAME_PLAIN;
}

bool
git_location_find(GitLocation *where, const CallTarget *target)
{
    int depth;
    where->guarded = climb(target->folder, &depth);
    g_autofree char *seen = where->guarded != NULL ? views_name(target->folder) : NULL;
    g_auto(GStrv) names = seen != NULL ? g_strsplit(seen, "/", -1) : NULL;
    if (names == NULL || g_strv_length(names) <= (unsigned)depth)
        return false;

    where->folder = fcntl(where->guarded->fd, F_DUPFD_CLOEXEC, 0);
    where->path = g_strdup(where->guarded->path);
    where->directory = g_strdup(where->path);
    where->is_removable = where->guarded->origin != GIT_FIXED;
    bool is_closed = false;
    for (char **name = names + g_strv_length(names) - depth; *name != NULL; name++)
        is_closed = descend(where, *name, is_closed);

    struct statx theirs;
    where->name = target->name;
    where->file = g_build_filename(where->path, where->name, NULL);
    where->may_have_own = git_own_is_open_to(target->folder);
    where->kind = judge_name(where, is_closed);
    where->is_foreign |= belongs_to_main_checkout(where, where->name);
    where->exists = host_stat_below(where->folder, where->name, &where->status);
    where->is_mounted = where->exists && host_stat_below(target->folder, where->name, &theirs) &&
                        (theirs.stx_attributes & STATX_ATTR_MOUNT_ROOT);
    return where->folder >= 0;
}

void
git_location_clear(GitLocation *where)
{
    g_clear_fd(&where->folder, NULL);
    g_free(where->path);
    g_free(where->file);
    g_free(where->directory);
}
