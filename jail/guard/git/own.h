/* What a Jail has of git for itself alone: settings, as in layer.h, and hooks. They lie in the
 * agent's state, where the user's git never looks, and so last for that project and Account:
 *
 *     LAYER/global                over the global config
 *     LAYER/ID/config             ID is the git directory's host_identify text
 *              config.worktree
 *              hooks/             mounted on the real one, once the Jail would change a hook
 *              copied/            the autorun_stamp of each hook of the user's
 *
 * hooks/ gets a copy of each of the user's hooks, and again whenever the user changes one.
 *
 * The Jail can write all of LAYER, so it is only ever shown to the Jail. The caller holds the lock
 * of repositories.h. */
#pragma once

#include <sys/stat.h>

#include "jail/guard/calls.h"
#include "jail/guard/git/layer.h"

/* Whether the caller that sees this open @folder may change any of it. What an inner Jail set would
 * run in the outer one. */
bool git_own_is_open_to(int folder);

/* The path of @name for the git @directory; NULL while there is no LAYER. The caller owns it. */
char *git_own_path(const char *directory, const char *name);

/* The layer over the config at @path, which may be empty. The caller owns it. */
GString *git_own_read_layer(const char *path);

/* Keeps the layer of @split, and gives the result of the call that has changed it. */
CallResult git_own_store_layer(const char *path, const GitSplit *split);

/* Once the Jail has ended: names the keys that it has set and not taken back, and the folders in
 * which it has changed a hook. */
void git_own_report(void);

/* Before the Jail starts: lays its own over the global config that it has been given. */
void git_own_apply_global(void);

/* Whether @call locks or replaces a file of that name. This needs no lock. */
bool git_own_may_be_global(const JailCall *call);

/* Keeps what such a @call changes of that file, which it leaves to the kernel. */
CallResult git_own_note_global(const JailCall *call);

/* Once the masks are mounted, and before the Jail runs. Until then no hook is copied. */
void git_hooks_start(void);

/* Nor from here until the next such call, for a grant. */
void git_hooks_hold_back(void);

/* Gives the git @directory a hooks/ of the Jail's own. Returns whether it now has one. */
bool git_hooks_take(const char *directory);

/* If it has one, brings that up to date. Returns whether it has. */
bool git_hooks_update(const char *directory);

/* Whether @folder is such a one. */
bool git_hooks_are_own(const struct statx *folder);

/* The git directory whose hooks @path is or lies in; NULL if there is none, or if it has only git's
 * samples. @former is that path before any move of its repository. The caller owns the result. */
char *git_hooks_find(const char *former, const char *path);

/* Removes what stands for the real @path among the Jail's own hooks, as unlinkat would. */
bool git_hooks_remove_own(const char *directory, const char *path, int flags);
bool git_hooks_are_emptied(const char *directory);

/* Before the Jail removes the directory that it has at @seen, or that one's folder of hooks. The
 * real hooks go now, if nothing else is left in it, and at no other time. */
void git_hooks_remove_last(const char *former, const CallTarget *seen);
