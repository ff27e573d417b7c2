/* Making files in a running Jail's own folders, its read-only root among them. A path is the
 * Jail's, and no link in it is followed. For use once views_enter has returned. */
#pragma once

#include <stdbool.h>

/* The Jail's folder @target, for the guard alone to write; or -1. */
int jail_files_open_writable(const char *target);

/* Opens the Jail's @path with O_PATH. If that is missing, it is first made, with the folders above
 * it, as a folder or an empty file by its @type; or as a link that says @text. */
int jail_files_make(const char *path, unsigned type, const char *text);

/* Writes the Jail's file @path, unless that lies in a view. */
bool jail_files_put(const char *path, const char *text);

/* Whether jail_files_make could make the missing @path. Returns false with errno set. */
bool jail_files_can_make(const char *path);
