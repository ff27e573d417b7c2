/* Telling the Jail's writes from the host's. The kernel says that a file has changed, but not who
 * did it. So calls.h tells of each file that the Jail is about to open for writing.
 * A false claim gains nothing: a file that is masked stays so. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#define CLAIMS_MAX 65536 /* then the older half is forgotten */

/* The Jail's @thread is about to open @name, with these @flags. Any thread may call this. */
void claims_note_open(int folder, const char *name, int flags, pid_t thread);

/* The file at @path, which was open for writing, has been closed. */
void claims_note_close(const char *path);

/* The file at @path was at @former_path, or for NULL, somewhere out of sight. */
void claims_note_move(const char *path, const char *former_path);

/* Whether the Jail was the last to write this file. */
bool claims_cover(const char *path, const struct statx *status);
