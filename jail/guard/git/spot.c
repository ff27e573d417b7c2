#include "jail/guard/git/spot.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "jail/guard/git/hooks.h"
#include "jail/guard/git/own.h"
#include "jail/guard/git/sources.h"
#include "jail/guard/view.h"
#include "jail/sys/host.h"

#define DEPTH_MAX 128
#define OWN_MAX 100000

static GHashTable *own; /* an identity to the path of a lock, or to NULL */

bool
git_spot_is_own(const struct statx *status)
{
    g_autofree char *identity = host_identify(status);
    return own != NULL && g_hash_table_contains(own, identity);
}

static void
set_own(const struct statx *status, bool is_own, const char *lock)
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
git_spot_set_own(const struct statx *status, bool is_own)
{
    set_own(status, is_own, NULL);
}

void
git_spot_note_own(const Spot *spot)
{
    struct statx status;
    g_autofree char *path = g_build_filename(spot->path, spot->name, NULL);
    if (host_stat_below(spot->folder, spot->name, &status))
        set_own(&status, true, S_ISREG(status.stx_mode) ? path : NULL);
}

static void
remove_lock(void *identity, void *path, void *unused)
{
    struct statx status;
    g_autofd int folder = path != NULL ? host_open_parent(path) : -1;
    const char *name = path != NULL ? strrchr(path, '/') + 1 : "";
    g_autofree char *found = host_stat_below(folder, name, &status) ? host_identify(&status) : NULL;
    if (g_strcmp0(found, identity) == 0)
        unlinkat(folder, name, 0);
}

void
git_spot_remove_own_locks(void)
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
    if (guarded == NULL || guarded->fd < 0 || guarded->is_going)
        return guarded != NULL && guarded->is_going ? guarded : NULL;
    g_autofd int proof = host_open_below(folder, g_string_append(way, GIT_PROOF)->str, O_PATH);
    return faccessat(proof, ".", W_OK, AT_EACCESS) == 0 ? guarded : NULL;
}

/* In a linked worktree's launch, the top of the git directory is also the main checkout's. */
static bool
is_main_checkouts(const Spot *spot, const char *name)
{
    if (spot->depth > 0 || !g_str_equal(spot->directory, spot->guarded->path) ||
        !g_str_has_suffix(spot->directory, "/.git"))
        return false;
    g_autofree char *checkout = g_path_get_dirname(spot->directory);
    return (g_ascii_isupper(*name) || IS_ONE_OF(name, "index", "config.worktree", "modules",
                                                "rebase-merge", "rebase-apply", "sequencer")) &&
           !views_may_write(checkout);
}

/* One that the Jail may remove stays so while it is being removed. */
static void
judge_worktree(Spot *spot, const struct statx *status)
{
    bool is_project = false;
    if (git_spot_is_own(status))
        return;
    spot->is_foreign |= git_worktree_is_foreign(spot->folder, spot->path, &is_project);
    git_spot_set_own(status, !spot->is_foreign && !is_project);
}

/* Returns whether the folder is one of hooks, or lies in one. */
static bool
descend(Spot *spot, const char *name, bool is_closed)
{
    struct statx status;
    bool is_worktree = spot->depth == 1 && g_str_has_suffix(spot->path, "/worktrees");
    spot->is_foreign |= is_main_checkouts(spot, name);
    spot->is_submodule |= spot->depth == 0 && g_str_equal(name, "modules");

    g_autofd int above = spot->folder;
    g_autofree char *above_path = spot->path;
    spot->folder = host_open_below(above, name, O_PATH | O_DIRECTORY);
    spot->path = g_build_filename(above_path, name, NULL);
    spot->depth++;
    if (is_worktree || git_directory_is_one(spot->folder, NULL)) {
        g_free(spot->directory);
        spot->directory = g_strdup(spot->path);
        spot->is_worktree = is_worktree;
        spot->depth = 0;
        spot->is_inert = is_closed = false;
    } else {
        g_autofree char *lower = g_ascii_strdown(name, -1);
        is_closed |= !spot->is_inert && IS_ONE_OF(lower, "hooks", "remotes", "branches");
        spot->is_inert |= !is_closed && IS_ONE_OF(name, "objects", "refs", "logs");
    }

    if (!spot->is_inert && host_stat_below(spot->folder, "", &status)) {
        if (is_worktree)
            judge_worktree(spot, &status);
        spot->is_removable |= git_spot_is_own(&status);
    }
    return is_closed;
}

static NameKind
judge_checked_name(const Spot *spot, const char *name)
{
    bool is_fixed_top =
        spot->guarded->origin == GIT_FIXED && g_str_equal(spot->path, spot->guarded->path);
    if (IS_ONE_OF(name, "config", "config.worktree"))
        return NAME_CONFIG;
    if (g_str_equal(name, "index") || g_str_has_prefix(name, "sharedindex."))
        return NAME_INDEX;
    if (g_str_equal(name, "commondir"))
        return spot->is_worktree && spot->depth == 0 ? NAME_COMMONDIR : NAME_FORBIDDEN;
    return is_fixed_top && g_str_equal(name, "head") ? NAME_HEAD : NAME_PLAIN;
}

bool
git_spot_is_hooks_index(const Spot *spot)
{
    return g_str_equal(spot->name, "index.lock") ||
           (g_pattern_match_simple("next-index-*.lock", spot->name) &&
            !g_str_has_suffix(spot->name, ".lock.lock"));
}

/* `git refs migrate` would move the refs, and then fail to say so in the config. */
static NameKind
judge_name(const Spot *spot, bool is_closed)
{
    g_autofree char *name = g_ascii_strdown(spot->name, -1);
    g_autofree char *path = g_build_filename(spot->path, spot->name, NULL);
    if (g_str_equal(name, ".git") || g_str_has_prefix(name, "ref_migration.") ||
        git_sources_reserve(path))
        return NAME_FORBIDDEN;
    if (is_closed)
        return g_str_has_suffix(name, ".sample") ? NAME_PLAIN : NAME_FORBIDDEN;
    if (spot->is_inert)
        return IS_ONE_OF(spot->name, "HEAD", "objects", "refs", "commondir") &&
                       git_directory_is_one(spot->folder, spot->name)
                   ? NAME_FORBIDDEN
                   : NAME_PLAIN;

    NameKind kind = judge_checked_name(spot, name);
    if (kind != NAME_PLAIN && !g_str_has_suffix(name, ".lock"))
        return kind;
    if (g_str_has_suffix(name, HOST_DRAFT) || git_spot_is_hooks_index(spot))
        return NAME_LOCK;
    if (g_str_has_suffix(name, ".lock")) {
        *strrchr(name, '.') = '\0';
        return judge_checked_name(spot, name) != NAME_PLAIN ? NAME_LOCK : NAME_PLAIN;
    }
    return spot->depth == 0 && IS_ONE_OF(name, "objects", "refs", "hooks", "gitdir") ? NAME_VITAL
                                                                                     : NAME_PLAIN;
}

bool
git_spot_find(Spot *spot, const CallTarget *target)
{
    int depth;
    spot->guarded = climb(target->folder, &depth);
    g_autofree char *seen = spot->guarded != NULL ? views_name(target->folder) : NULL;
    g_auto(GStrv) names = seen != NULL ? g_strsplit(seen, "/", -1) : NULL;
    if (names == NULL || g_strv_length(names) <= (unsigned)depth)
        return false;

    spot->folder = fcntl(spot->guarded->fd, F_DUPFD_CLOEXEC, 0);
    spot->path = g_strdup(spot->guarded->path);
    spot->directory = g_strdup(spot->path);
    spot->is_removable = spot->guarded->origin != GIT_FIXED;
    bool is_closed = false;
    for (char **name = names + g_strv_length(names) - depth; *name != NULL; name++)
        is_closed = descend(spot, *name, is_closed);

    struct statx theirs;
    spot->name = target->name;
    spot->may_have_own = git_own_is_open_to(target->folder);
    spot->kind = judge_name(spot, is_closed);
    spot->is_foreign |= is_main_checkouts(spot, spot->name);
    spot->exists = host_stat_below(spot->folder, spot->name, &spot->status);
    spot->is_mounted = spot->exists && host_stat_below(target->folder, spot->name, &theirs) &&
                       (theirs.stx_attributes & STATX_ATTR_MOUNT_ROOT);
    return spot->folder >= 0;
}

void
spot_clear(Spot *spot)
{
    g_clear_fd(&spot->folder, NULL);
    g_free(spot->path);
    g_free(spot->directory);
}
