/* The scan's cache for one tree: the folders that the last scan read to their end, and when it
 * began. A file in such a folder needs no second look unless its status has changed since, which
 * writing it, and moving or linking it there, all do. The cache may be lost at any time. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

typedef struct Seen Seen;

/* From a file in @folder. @rules is from rules_init. */
Seen *seen_load(const char *folder, const char *tree, const char *rules);

/* The time, in nanoseconds, before which the files in this folder were looked at; or 0. Any thread
 * may call these two. */
gint64 seen_until(const Seen *seen, const struct stat *folder);
void seen_add(Seen *seen, const struct stat *folder);

/* Stores the folders that were added since seen_load. */
void seen_save(Seen *seen);
