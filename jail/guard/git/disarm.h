/* Taking from a repository that is not guarded whatever would make git run a program: config keys
 * that are not harmless, hooks, links, and pointers that lead out of sight. None of it is
 * deleted, since it may be the user's: it is renamed to end in ".undone", and that is reported. */
#pragma once

#include "jail/policy/policy.h"

/* How things stood when a launch began. The sets are of host_identify texts. */
typedef struct {
    gint64 since;        /* in nanoseconds */
    GHashTable *guarded; /* git directories that no Jail could write since */
    GHashTable *known; /* every git directory and .git file that the scan found; see the next too */
} Baseline;

/* Notes that no Jail of this launch has had the folder that is now at @path. A sweep passes it by
 * while it is there, since all that changes in it is somebody else's. */
void baseline_note_covered(const Baseline *baseline, const char *path);

/* The checkout @top, into which the user's git goes by itself. Returns whether it changed anything.
 */
bool disarm_checkout(const Baseline *baseline, const char *top);

/* The same for what is about to become the .git of the checkout @top. */
bool disarm_dot_git(const Baseline *baseline, const char *path, const char *top);

/* The configs, hooks and pointers of the git @directory, of its worktrees and of its submodules, as
 * far as they have changed @since then. */
bool disarm_repository(const char *directory, gint64 since);

/* The indexes of the git directory @path that the guard cannot read. */
bool disarm_indexes(const char *path);

/* A file that a config of the user's includes. */
bool disarm_include(const char *path);

/* All repositories in @tree, in whatever folder; and the commands of a rebase that was stopped.
 * Removes the placeholders of fallback.h that no launch relies on. Calls @changed, if that is
 * given, for each file that autorun.h names and that is newer. */
void disarm_tree(const Baseline *baseline, const char *tree, void (*changed)(const char *path));
