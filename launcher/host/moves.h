/* Folders that have moved since slop last saw them. A folder is known by its inode and birth time,
 * which a rename keeps and which no Jail can set. Without a birth time, or after a move to another
 * filesystem, it is a new folder.
 *
 * Each is a link to its last path, moves/INODE-BIRTH TIME, in slop's state directory. All paths
 * are real, and the caller owns every result. */
#pragma once

#include "launcher/host/places.h"

/* "INODE-BIRTH TIME" of what is at @path; or NULL. */
char *moves_identify(const char *path);

/* Where the folder at @path was last seen, if that was elsewhere; or NULL. */
char *moves_last_path(const Places *places, const char *path);

/* The same, but only once that path is gone. Until then this may be a snapshot or a bind mount. */
char *moves_origin(const Places *places, const char *path);

/* Notes the folder at @path, unless it is known already. On a full disk it stays unknown. */
void moves_note(const Places *places, const char *path);

/* The same, and forgets its origin. Call it once all that was kept under that path has followed. */
void moves_finish(const Places *places, const char *path);
