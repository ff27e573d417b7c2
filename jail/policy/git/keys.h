/* Which of git's settings a Jail may make. It is a list of the harmless ones, since git and its
 * neighbours have hundreds that name a program, a file to read, or a place to write. */
#pragma once

#include "jail/policy/git/config.h"

extern const char *const git_preferences[];  /* matters of taste or of identity */
extern const char *const git_initial_keys[]; /* what a new repository has too, but core.worktree */
extern const char *const git_layout_keys[];  /* without which git would misread the checkout */
extern const char *const git_commands[];     /* which git runs by itself, and its folder of hooks */

bool git_key_is_in(const char *const *list, const GitEntry *entry);

/* A preference, an upstream or a remote. @is_writable says whether a Jail can write a path, which
 * is relative to @top: a push to a repository there would run its hooks. */
bool git_key_is_harmless(const GitEntry *entry, const char *top,
                         bool (*is_writable)(const char *path));

/* A layout key that git adds by itself, as for a sparse checkout, and that is harmless to add. */
bool git_key_is_upgrade(const GitEntry *entry);

/* The paths that git may run something from for @entry, absolute or from a checkout's top. A
 * folder's ends in "/". The caller owns them. */
GStrv git_key_list_scripts(const GitEntry *entry);

/* If git reads the file that it names, a word that is usual in that file's name; otherwise NULL. */
const char *git_key_names_file(const GitEntry *entry);

bool git_key_is_include(const GitEntry *entry);

/* Whether @entry names a remote that @all gives no address. git takes such a name for a folder. */
bool git_key_dangles(const GitEntry *entry, const GPtrArray *all);
