/* The Jail's own hooks. The first time that it would change a hook, a folder of git-own.h is
 * mounted on the real one. That gets a copy of each of the user's hooks, and again whenever the
 * user changes one; copied/ has the notable_stamp of each. The caller holds the lock of
 * repositories.h. */
#pragma once

#include <stdbool.h>

/* Once the masks are mounted, and before the Jail runs. Until then nothing is copied. */
void git_hooks_start(void);

/* Gives the git @directory such a folder. Returns whether the Jail can now write it. */
bool git_hooks_take(const char *directory);

/* If it has one, brings that up to date. Returns whether it has. */
bool git_hooks_update(const char *directory);

/* Once the Jail has ended: names the folders in which it has changed a hook. */
void git_hooks_report(void);

/* For a @directory that is being removed: unmounts that folder, if the Jail has emptied it, and
 * removes the real hooks too. @seen is the open directory, as the Jail has it. */
bool git_hooks_remove(const char *directory, int seen);
