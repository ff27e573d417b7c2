/* The guard's folder for each project, in slop's state, which no Jail reaches:
 *
 *     STATE/guard/NAME/project    "INODE BORN PATH": the project's folder, and where it last was
 *                      masks      see secrets/records.h
 *                      scan-HASH  see secrets/scan-cache.h
 *                      launch-N   see journal.h
 *
 * A project is known by its folder's inode and birth time, so its store follows a rename, and a new
 * project at an old path gets a new store. Where the filesystem gives no birth time, an inode's
 * number is soon another folder's, and the project is known by its path. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    char *folder;
    char *project; /* its path at the last launch; NULL if that was never stored */
    guint64 inode;
    gint64 born; /* in nanoseconds, or 0 */
} Store;

/* The folder of the project at the real path @project. It may not exist. The caller owns it. */
char *store_find(const char *state, const char *project);

/* Makes that @folder, and notes where the project is now. */
bool store_create(const char *folder, const char *project, GError **error);

/* Keeps store_remove off @folder until the returned descriptor is closed. */
int store_hold(const char *folder);

/* What @folder says of its project. The caller owns it. */
Store *store_read(const char *folder);
void store_free(Store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Store, store_free)

/* Whether the project is where it was last launched. */
bool store_is_in_place(const Store *store);

/* The Stores that no launch holds, and whose project is not in place. It is gone, or has been moved
 * to another folder and not launched since. The caller owns the array, which owns them. */
GPtrArray *stores_list_orphans(const char *state);

/* Removes it, unless a launch has taken it up since it was listed. Its masks still hold
 * if the project turns up again. */
bool store_remove(const Store *store, GError **error);
