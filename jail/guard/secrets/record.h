/* What is remembered of one file that looks like a secret, and the format of a file of records:
 *
 *     slop-masks VERSION [PROJECT]
 *     MASK_STATE INODE BORN MODIFIED SIZE FOLDER DIGEST REASON PATH
 *
 * MASK_STATE is a capital if the file is away. The times are in nanoseconds, and the last two are
 * percent-encoded. Version 1 of the format has no FOLDER and no DIGEST.
 *
 * A file is known by its inode and birth, so that its record follows it, and by its path, so that
 * its successor inherits a mask. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

#define RECORD_VERSION 2

typedef enum {
    MASK_STATE_MASKED = 'm',
    MASK_STATE_TRACKED = 't',
    MASK_STATE_OWN = 'o',    /* a Jail wrote it, as it is now */
    MASK_STATE_LIFTED = 'l', /* by the user, for the file and for its successors at the path */
} MaskState;

typedef struct {
    MaskState mask_state;
    bool is_away; /* it is not at its path, and is not looked for; it may still come back */
    guint64 inode;
    gint64 born; /* 0 where the filesystem does not say */
    gint64 modified;
    guint64 size;
    guint64 folder; /* of a mask or a lift: the inode of its folder; or 0 */
    guint64 digest; /* of a Jail's own file: a hash of its content; or 0 */
    const char *reason;
    const char *path;
} Record;

/* Of the file at @path, which has this @status. It borrows the strings. */
Record record_make(MaskState mask_state, const char *path, const struct statx *status,
                   const char *reason);

/* A file's first line. Returns its version, or 0. Sets @project, unless that is NULL, if the line
 * names one; the caller owns it. */
int record_parse_heading(const char *line, char **project);
void record_append_heading(GString *text, const char *project);

/* Decodes @line in place, and points @record's strings into it. */
bool record_parse(char *line, int version, Record *record);
void record_append(GString *text, const Record *record);

bool record_is_of(const Record *record, const struct statx *status);
bool record_is_in_place(const Record *record);

/* Whether the same folder is still at its path. A Jail cannot move or replace a masked file, but it
 * can move its folder, and put another there. */
bool record_has_its_folder(const Record *record);

/* Whether the file's times and size are as they were. */
bool record_is_current(const Record *record, const struct statx *status);

/* That, or whether the file at @path still has the same content. */
bool record_has_content(const Record *record, const char *path, const struct statx *status);
