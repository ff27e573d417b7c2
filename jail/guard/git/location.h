/* Where in a guarded git directory a call of the Jail's aims, and what a name means there. The
 * caller holds the lock of repositories.h. */
#pragma once

#include "jail/guard/calls.h"
#include "jail/guard/git/directory.h"

typedef enum {
    NAME_PLAIN,
    NAME_CONFIG,
    NAME_INDEX,
    NAME_HEAD, /* without which git would look for another repository */
    NAME_COMMONDIR,
    NAME_VITAL,     /* it may be made, but then neither changed nor removed */
    NAME_LOCK,      /* its holder will rename it to one of the above */
    NAME_FORBIDDEN, /* a hook, or the like */
} NameKind;

typedef struct {
    GitDirectory *guarded;
    int folder; /* writable */
    char *path; /* of the folder */
    const char *name;
    char *file; /* the two together */
    NameKind kind;
    bool exists;
    struct statx status;
    bool is_mounted;   /* on, as the caller sees it */
    bool may_have_own; /* the caller; see own.h */

    char *directory;   /* the innermost git directory, which may be a worktree's or a submodule's */
    int depth;         /* of the folder below that */
    bool is_worktree;  /* that directory is a worktree's */
    bool is_submodule; /* it lies among the directories of submodules */
    bool is_inert;     /* names here are branches' or objects', and mean nothing else */
    bool is_foreign;   /* it belongs to a checkout that the Jail cannot write */
    bool is_removable; /* it belongs to no repository that the user's git relies on */
} GitLocation;

/* Returns false if @target is in no guarded directory that the caller may have written. */
bool git_location_find(GitLocation *where, const CallTarget *target);
void git_location_clear(GitLocation *where);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(GitLocation, git_location_clear)
#define GIT_LOCATION_NONE ((GitLocation){.folder = -1})

/* Whether it is a lock that `git commit` gives its hooks as their index. */
bool git_location_is_hooks_index(const GitLocation *where);

/* The locks and the folders that the Jail has made. @lock is the path of a lock, or NULL. */
bool git_location_is_own(const struct statx *status);
void git_location_set_own(const struct statx *status, bool is_own, const char *lock);

/* The Jail has made what is at @where now. */
void git_location_note_own(const GitLocation *where);

/* Once the Jail has ended. Its gits may have been killed, and a lock that stays stops the user's.
 */
void git_location_remove_own_locks(void);
