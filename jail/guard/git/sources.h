/* What the user's own git config brings in from where a Jail can write or read: the files that it
 * includes, which are locked; the scripts that it names, whose changes are reported; and its
 * tokens, which are hidden. The caller holds the lock of repositories.h. */
#pragma once

#include <glib.h>
#include <stdbool.h>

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
bool git_sources_reserve(const char *path);

/* Keeps the cover of cover.h on the config at @path up to date, from now on. */
void git_sources_cover(const char *path);

/* The same for @directory, its worktrees and its submodules, and for their hooks.h. */
void git_sources_cover_all(const char *directory);

/* Whether something of this @name, wherever it has appeared, calls for the next. */
bool git_sources_need_check(const char *name);

/* Covers again, and disarms an included file that was missing and has appeared. Returns
 * whether there was such a file. */
bool git_sources_check(void);

/* Those that were missing, up to a NULL. */
const char *const *git_sources_missing(void);
