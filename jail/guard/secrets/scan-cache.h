/* The scan's cache for one tree: the files that were read and found to hold no secret, each by a
 * hash of its name, inode, size and times. Any write changes one of those. The cache says nothing
 * of a file that holds a secret, so it may be lost, stale or damaged at the cost of time alone. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct ScanCache ScanCache;

/* From a file in @store. @rules is from rules_init. */
ScanCache *scan_cache_load(const char *store, const char *tree, const char *rules);

/* Whether there was no such file. */
bool scan_cache_is_new(const ScanCache *cache);

/* For @name in @folder, whose listing gave this @inode. 0 for a file that is gone, or had only just
 * changed at the real time @now: it could change again within the same timestamp. */
guint64 scan_cache_key(const ScanCache *cache, int folder, const char *name, guint64 inode,
                       gint64 now);

/* Any thread may call this, while none calls scan_cache_add. A @key of 0 needs no @cache. */
bool scan_cache_has(ScanCache *cache, guint64 key);
void scan_cache_add(ScanCache *cache, const GArray *keys);

/* Stores the keys that were added or asked for, if any were added; and all the others too, unless
 * the scan @was_whole. */
void scan_cache_save(ScanCache *cache, bool was_whole);
