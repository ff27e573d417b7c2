/* Which of git's settings a Jail may make. It is a list of the harmless ones, since git and its
 * neighbours have hundreds that name a program, a file to read, or a place to write. */
#pragma once

#include "jail/guard/git-config.h"

/* A matter of taste or of identity, wherever it is set. */
bool git_key_is_preference(const GitEntry *entry);

/* That, or an upstream or a remote. @is_writable says whether a Jail can write a path, which is
 * relative to @top: a push to a repository there would run its hooks. */
bool git_key_is_harmless(const GitEntry *entry, const char *top,
                         bool (*is_writable)(const char *path));

/* What git writes into a new repository's own files, but for core.worktree. */
bool git_key_is_initial(const GitEntry *entry);

/* Whether @entry names a remote that @all gives no address. git takes such a name for a folder. */
bool git_key_dangles(const GitEntry *entry, const GPtrArray *all);
