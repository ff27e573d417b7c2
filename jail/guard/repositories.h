/* Keeping a Jail from giving the host's git a program to run.
 *
 * The project's repository and its submodules have their config, their hooks and their pointers
 * locked. What does not exist cannot be locked, so a commondir, a config.worktree, or a new
 * submodule's config or hook is undone as it appears. Any other repository in the tree, such as a
 * build's download, must stay removable; a change to it is reported, and so is a new one. */
#pragma once

#include <glib.h>
#include <stdbool.h>

void repositories_init(const GString *orders);

/* Notes a .git, or the HEAD of a bare repository, that was there @at_start or has appeared. */
void repositories_note(const char *path, bool at_start);

/* Whether a change to something of this @name, in a watched git directory, calls for the next. */
bool repositories_heed(const char *folder, const char *name, bool is_folder);

/* Undoes what must not be, and watches for more. */
void repositories_police(void);

void repositories_report(void);
