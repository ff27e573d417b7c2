/* The scan's cache for one tree: the files that were read and found to hold no secret, each by a
 * hash of its name, inode, size and times. Any write changes one of those. The cache says nothing
 * of a file that holds a secret, so it may be lost, stale or damaged at the cost of time alone. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

#define SEEN_STATX_MASK (STATX_INO | STATX_SIZE | STATX_MTIME | STATX_CTIME)

typedef struct Seen Seen;

/* From a file in @store. @rules is from rules_init. */
Seen *seen_load(const char *store, const char *tree, const char *rules);

/* Whether there was no such file. */
bool seen_is_new(const Seen *seen);

/* 0 for a file that had only just changed at the real time @now: it could change again within the
 * same timestamp. */
guint64 seen_key(const char *name, const struct statx *status, gint64 now);

/* Has the processor fetch the file's slot, while its status is asked for. */
void seen_expect(const Seen *seen, guint64 inode);

/* Any thread may call this, while none calls seen_add. */
bool seen_has(Seen *seen, guint64 key);
void seen_add(Seen *seen, const GArray *keys);

/* Stores the keys that were added or asked for, if any were added; and all the others too, unless
 * the scan @was_whole. */
void seen_save(Seen *seen, bool was_whole);
