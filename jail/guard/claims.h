/* Telling the Jail's writes from the host's. The kernel says that a file has changed, but not who
 * did it. So init tells of each file that the Jail is about to create or truncate, as
 * init/creations.h describes. A false claim gains nothing: a file that is masked stays so. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#define CLAIMS_MAX 65536 /* then the older half is forgotten */

/* Takes what init has sent on @fd. Returns false once it never will again. */
bool claims_hear(int fd);

/* The file at @path, which was open for writing, has been closed. */
void claims_note_close(const char *path);

/* The file at @path was at @former_path, or for NULL, somewhere out of sight. */
void claims_note_move(const char *path, const char *former_path);

/* Whether the Jail was the last to write this file. */
bool claims_cover(const char *path, const struct statx *status);
