/* The weaker protection of a git directory, for where the Jail's calls cannot be served; see
 * calls.h. What exists is locked: config, hooks, pointers, and the other checkouts' directories.
 * What appears is disarmed, a moment later.
 *
 * A new commondir would give git another config, and only what exists can be locked. So a .git gets
 * a placeholder, which names the .git itself. The launches that rely on it share a flock on the
 * .git; once none does, disarm_tree removes it.
 *
 * While the Jail runs, the caller holds the lock of repositories.h. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* At the start. Ends the launch if it cannot. */
void git_fallback_add(const char *directory);

/* Whether @path lies in such a directory. */
bool git_fallback_covers(const char *path);

/* Returns whether anything that has changed @since then had to be disarmed. Ends the launch if
 * a placeholder has gone. */
bool git_fallback_check(gint64 since);

/* Lets go of the placeholders, once the Jail has ended. */
void git_fallback_finish(void);

/* See repositories_forget. */
void git_fallback_forget(const char *tree);
