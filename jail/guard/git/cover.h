/* What the Jail is shown in the place of a config of git's: a copy in the launch
 * directory, without the tokens of policy/git/tokens.h, and with the layer of own.h. A config that
 * has neither is shown as it is. The caller holds the lock of repositories.h. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

/* The @real text of the config at @path without its tokens; NULL if none is to be hidden. The
 * caller owns it. */
GString *git_cover_hide_tokens(const char *path, const GString *real);

/* Brings what the Jail sees at @path up to date. Returns whether a token is hidden, or without a
 * launch directory, would be. */
bool git_cover_update(const char *path);

/* Takes the cover off the config at @path, unless it hides a token. Returns whether it has. */
bool git_cover_remove(const char *path);

/* Puts @text in the place of the covered config at @path, in the open @folder; @like is as for
 * host_put. Fails with EBUSY if something else is mounted there. */
bool git_cover_replace(int folder, const char *path, const GString *text, const struct statx *like);
