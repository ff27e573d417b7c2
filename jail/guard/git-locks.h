/* The lesser guard of a git directory, for where the Jail's calls cannot be served; see calls.h.
 * What exists is locked: config, hooks, pointers, and the other checkouts' directories. What
 * appears is disarmed, a moment later. The caller holds the lock of repositories.h. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* At the start. */
void git_locks_add(const char *directory);

/* Whether @path lies in such a directory. */
bool git_locks_hold(const char *path);

/* Returns whether anything that has changed @since then had to be disarmed. */
bool git_locks_check(gint64 since);
