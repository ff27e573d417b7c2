/* Passwords and tokens in git's config, which may be hostile. Of a repository's config, the Jail is
 * shown a copy in which each line that had one ends in a numbered comment. git keeps the lines that
 * it does not change, so the real ones can be put back into a config that the Jail has changed. */
#pragma once

#include "jail/policy/git/config.h"

/* For a config that is copied whole: takes the secrets out of @entry, which owns its texts. Returns
 * false if it is to be left out. A command or a rewrite that has to go is made to fail, since git
 * would do without it. */
bool git_tokens_remove(GitEntry *entry);

/* @real as the Jail is to see it; NULL if it has no secret. The caller owns it. */
GString *git_tokens_hide(const GString *real);

/* @changed, with the lines of @real back in their places; NULL if one of them would come to mean
 * something else. The caller owns it. */
GString *git_tokens_restore(const GString *changed, const GString *real);

/* Takes the logins out of the addresses in @line. It leaves the user's name for ssh, and if it
 * @keeps_names, a short one elsewhere too. */
void git_tokens_drop_logins(GString *line, bool keeps_names);
