/* Files that the host runs by itself. A Jail must be able to change them, since branches differ in
 * them, so a change is reported when the launch ends. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* A pattern is a file's name, or a folder's with a "/" after it, for all that is below. */
void autorun_init(void);

/* Adds one file or folder. Not during a walk. */
void autorun_add_path(const char *path);

/* Any thread may ask. */
bool autorun_matches(const char *folder, const char *name);

/* Notes such a file as it is @at_start, or as one that may have changed since. */
void autorun_note(const char *path, bool at_start);

void autorun_report(void);

/* The same, for a launch that has noted nothing: the caller finds the files. */
void autorun_note_changed(const char *path);
void autorun_report_changed(void);

/* A text that is different after any change to the file, since no process can set the time of a
 * status change; or NULL. The caller owns it. */
char *autorun_stamp(const char *path);
