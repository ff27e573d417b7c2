/* The Jail's own hooks. The first time that it would change a hook, a folder of own.h is
 * mounted on the real one. That gets a copy of each of the user's hooks, and again whenever the
 * user changes one; copied/ has the autorun_stamp of each. The caller holds the lock of
 * repositories.h. */
#pragma once

#include <sys/stat.h>

#include "jail/guard/calls.h"

/* Once the masks are mounted, and before the Jail runs. Until then nothing is copied. */
void git_hooks_start(void);

/* Gives the git @directory such a folder. Returns whether it now has one. */
bool git_hooks_take(const char *directory);

/* If it has one, brings that up to date. Returns whether it has. */
bool git_hooks_update(const char *directory);

/* Once the Jail has ended: names the folders in which it has changed a hook. */
void git_hooks_report(void);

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
