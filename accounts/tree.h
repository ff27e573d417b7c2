/* Directory trees that a Jail may have filled with anything. No link is followed from the last name
 * of @path down, and depth is bounded. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Returns whether it is gone. */
bool tree_remove(const char *path);

typedef struct {
    gint64 files; /* all that is not a directory, and any directory that cannot be read */
    gint64 bytes;
} TreeSize;

TreeSize tree_measure(const char *path);
