/* What the user's own git config brings in from where a Jail can write or read: the files that it
 * includes, which are locked; the scripts that it names, whose changes are reported; and its
 * tokens, which are hidden.
 *
 * For that, a config gets a cover: a copy in the launch directory, without the tokens of
 * policy/git/tokens.h, and with the layer of own.h. A config that has neither is shown as it is.
 * The caller holds the lock of repositories.h. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

#define GIT_INCLUDES_MAX 1000
#define GIT_INCLUDE_DEPTH_MAX 10 /* git's own limit */

void git_sources_init(void);

/* At the start: for the user's global files, and for the repository with this git @directory and
 * this checkout. */
void git_sources_lock_global(void);
void git_sources_note(const char *directory, const char *top);

/* For a bare repository that stays writable: only hides the tokens in what it includes. */
void git_sources_cover_includes(const char *directory);

/* The absolute path that git takes @path for, from @folder. The caller owns it. */
char *git_sources_resolve(const char *path, const char *folder);

/* Whether @path, in a git directory, is such a file or script, or lies in such a folder. */
bool git_sources_is_reserved(const char *path);

/* Keeps the cover on the config at @path up to date, from now on. */
void git_sources_cover(const char *path);

/* The same for @directory, its worktrees and its submodules, and for the Jail's own hooks there. */
void git_sources_cover_all(const char *directory);

/* The @real text of the config at @path without its tokens; NULL if none is to be hidden. The
 * caller owns it. */
GString *git_cover_hide_tokens(const char *path, const GString *real);

/* Takes the cover off the config at @path, unless it hides a token. Returns whether it has. */
bool git_cover_remove(const char *path);

/* Puts @text in the place of the covered config at @path, in the open @folder; @like is as for
 * host_put. Fails with EBUSY if something else is mounted there. */
bool git_cover_replace(int folder, const char *path, const GString *text, const struct statx *like);

/* Whether something of this @name, wherever it has appeared, calls for the next. */
bool git_sources_need_check(const char *name);

/* Covers again, and disarms an included file that was missing and has appeared. Returns
 * whether there was such a file. */
bool git_sources_check(void);

/* Those that were missing, up to a NULL. */
const char *const *git_sources_missing(void);
