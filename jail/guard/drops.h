/* Files that the user drops on the terminal, and images that they paste. The launcher has judged
 * where such a file lies, and the guard judges what it holds. Each becomes a read-only copy in the
 * Jail's own memory. A file's copy is mounted at the file's own path, so that the pasted path works
 * as it is. For the main thread only. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define DROPS_MEGABYTES_MAX 256 /* in one launch; a copy counts as a megabyte at least */

/* Whether the Jail has something at @path that is no earlier drop. */
bool drops_are_needless(const char *path);

/* Lets the open @file in, as the GUARD_CONF_FILE of @conf, or without one as an image. Returns ""
 * if the copy is at the file's path, and otherwise where it is; the caller owns that. An error's
 * message is a clause with nothing in it of the file's. */
char *drops_take(const GString *conf, int file, GError **error);
