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
    NameKind kind;
    bool exists;
    struct statx status;
    bool is_mounted;   /* on, as the caller sees it */
    bool may_have_own; /* the caller; see own.h */

    char *
        directory; /* the innermost git directory: the guarded one, a worktree's or a submodule's */
    int depth;     /* of the folder below that */
    bool is_worktree;  /* that directory is a worktree's */
    bool is_submodule; /* it lies among the directories of submodules */
    bool is_inert;     /* names here are branches' or objects', and mean nothing else */
    bool is_foreign;   /* it belongs to a checkout that the Jail cannot write */
    bool is_removable; /* it belongs to no repository that the user's git relies on */
} Spot;

/* Returns false if @target is in no guarded directory that the caller may have written. */
bool git_spot_find(Spot *spot, const CallTarget *target);
void spot_clear(Spot *spot);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Spot, spot_clear)
#define SPOT_NONE                                                                                  \
    {                                                                                              \
        .folder = -1                                                                               \
    }

/* Whether it is a lock that `git commit` gives its hooks as their index. */
bool git_spot_is_hooks_index(const Spot *spot);

/* The locks and the folders that the Jail has made. */
bool git_spot_is_own(const struct statx *status);
void git_spot_set_own(const struct statx *status, bool is_own);

/* The Jail has made what is at @spot now. */
void git_spot_note_own(const Spot *spot);

/* Once the Jail has ended. Its gits may have been killed, and a lock that stays stops the user's.
 */
void git_spot_remove_own_locks(void);
