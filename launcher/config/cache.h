/* Spares a launch the bound folders that have nothing to do with it. Where there are many, the file
 * "folder-cache" in slop's state directory has the user's file with its lists of folders cut, and
 * says which Sightings stand for idle entries; see folders_new.
 *
 * It may cost time, and never a binding. It counts only while its digest holds, and that covers the
 * user's text, and when the sightings and each folder that holds an idle entry last changed. */
#pragma once

#include "launcher/config/folders.h"

/* As config_load, for the user's file. If the cache holds, the result has "idle" set, and lists
 * only the other folders. */
Config *cache_load_config(const Places *places, GError **error);

/* Writes it anew, if @user is from that call, was read whole, and has enough folders. The
 * @sightings are saved. A failure is passed over. */
void cache_save(const Places *places, const Config *user, const Folders *folders,
                const Sightings *sightings);
