/* Spares a launch the bound folders that have nothing to do with it. Where there are many, the file
 * "folder-cache" in slop's state directory has their IdleEntries, and the user's file and the
 * sightings without those.
 *
 * It may cost time, and never a binding. It counts only while its digest holds, and that covers the
 * user's text, and when the sightings and each folder that holds an idle entry last changed. */
#pragma once

#include "launcher/config/folders.h"

typedef struct {
    GArray *idle; /* NULL, like the next, unless it holds */
    const char *sightings;

    GString *body;  /* which those point into */
    GBytes *text;   /* of the user's file; or NULL */
    gint64 read_at; /* the time before that, in nanoseconds */
} FolderCache;

/* As config_load, for the user's file, but the result lists no idle entry. Fills in @cache, which
 * is all zeros. */
Config *cache_load(FolderCache *cache, const Places *places, GError **error);
void cache_clear(FolderCache *cache);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FolderCache, cache_clear)

/* Writes the file anew, unless it holds or the @user has few folders. The @sightings are saved. A
 * failure is passed over. */
void cache_save(const FolderCache *cache, const Places *places, const Config *user,
                const Folders *folders, const Sightings *sightings);
