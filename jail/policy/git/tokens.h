/* Passwords and tokens in git's config. The Jail is shown a copy without them, in which each line
 * that had one ends in a numbered comment. git keeps the lines that it does not change, so the real
 * ones can be put back into a config that the Jail has changed. */
#pragma once

#include "jail/policy/git/config.h"
#include "jail/policy/git/inside.h"

/* Whether git takes @value, which may be NULL, for a boolean. */
bool git_tokens_is_switch(const char *value);

/* Whether @entry is a regular expression, as a scanner for secrets has them; and whether such a one
 * spells a secret out. */
bool git_tokens_is_pattern(const GitEntry *entry);
bool git_tokens_pattern_is_secret(const GitEntry *entry);

/* @real as the Jail is to see it; NULL if it has no secret. The caller owns it. */
GString *git_tokens_hide(const GString *real);

/* @changed, with the lines of @real back in their places; NULL if one of them would come to mean
 * something else. The caller owns it. */
GString *git_tokens_restore(const GString *changed, const GString *real);

/* Takes the logins out of the addresses in @line. It leaves the user's name for ssh, and if it
 * @keeps_names, a short one elsewhere too. */
void git_tokens_drop_logins(GString *line, bool keeps_names);
