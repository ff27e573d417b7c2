/* Passwords and tokens in git's config. The Jail is shown a copy without them, in which each line
 * that had one ends in a numbered comment. git keeps the lines that it does not change, so the real
 * ones can be put back into a config that the Jail has changed. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* @real as the Jail is to see it; NULL if it has no secret. The caller owns it. */
GString *git_tokens_hide(const GString *real);

/* @changed, with the lines of @real back in their places; NULL if one of them would come to mean
 * something else. The caller owns it. */
GString *git_tokens_restore(const GString *changed, const GString *real);

/* The copies are kept in the launch's @post. */
void git_tokens_init(const char *post);

/* Shows the Jail such a copy of the config at @path, if it needs one, or has one that is out of
 * date. Without a post, only returns whether it needs one. */
bool git_tokens_cover(const char *path);

/* Whether the Jail is shown a copy of the file with this inode. */
bool git_tokens_are_covered(guint64 inode);
