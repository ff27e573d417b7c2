/* Directory trees that a Jail may have filled with anything. No link is followed from the last name
 * of @path down, and depth is bounded. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

/* Returns whether it is gone. */
bool tree_remove(const char *path);

typedef struct {
    gint64 files; /* all that is not a directory, and any directory that cannot be read */
    gint64 links; /* among those */
    gint64 bytes;
} TreeSize;

TreeSize tree_measure(const char *path);

/* Makes the folders of the relative path @below in @top, following no link below @top. Returns a
 * descriptor of the last, or -1 with errno set. */
int tree_make_folder(const char *top, const char *below, mode_t mode);
