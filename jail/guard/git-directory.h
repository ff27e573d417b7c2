/* One git directory, with those of its worktrees and submodules. See repositories.h. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define GIT_DIRECTORY_DEPTH_MAX 32
#define GIT_DIRECTORY_KEYS_MAX 10000 /* in a proposal */

/* Keeps what is there now locked. @top is its checkout. */
void git_directory_lock(const char *directory, const char *top);

/* Undoes what has appeared since and must not be, and watches for more. */
void git_directory_police(const char *directory);

/* A text that changes whenever what git would run by it does. The caller owns it. */
char *git_directory_describe(const char *directory, const char *top);

/* Whether `git rebase --continue` would run a command. */
bool git_directory_has_queued_commands(const char *directory);

/* The other files and folders that git takes config or hooks from. The caller owns them. */
GStrv git_directory_list_sources(const char *directory, const char *top);

/* Puts @text in the place of the locked config that is the file @target, if only harmless keys
 * differ. Otherwise returns why not, which the caller owns. */
char *git_directory_propose(int target, const GString *text);
