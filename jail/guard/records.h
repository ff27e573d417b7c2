/* What is remembered of files that look like secrets: one file of the user's, which no Jail
 * reaches. After the line "slop-masks 1", each line is
 *
 *     STANDING INODE BORN MODIFIED SIZE REASON PATH
 *
 * The times are in nanoseconds, and the last two are percent-encoded. A file is known by its inode
 * and birth, so that its record follows it, and by its path, so that its successor inherits the
 * record. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

#define RECORDS_MAX 100000

typedef enum {
    STANDING_MASKED = 'm',
    STANDING_TRACKED = 't',
    STANDING_OWN = 'o',    /* a Jail wrote it, as it is now */
    STANDING_LIFTED = 'l', /* by the user, for whatever is at the path */
} Standing;

typedef struct {
    Standing standing;
    guint64 inode;
    gint64 born; /* 0 where the filesystem does not say */
    gint64 modified;
    guint64 size;
    char *reason;
    char *path;
} Record;

typedef struct Records Records;

/* @file must last. */
Records *records_load(const char *file, GError **error);
void records_free(Records *records);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Records, records_free)

/* These may be called from many threads, while none makes a change. The results last until one
 * does. */
bool records_know_inode(const Records *records, guint64 inode);
const Record *records_find_file(const Records *records, const struct statx *status);
const Record *records_find_path(const Records *records, const char *path);

bool record_is_of(const Record *record, const struct statx *status);
bool record_is_current(const Record *record, const struct statx *status);

/* The paths of those in or below @folder. The caller owns them. */
GStrv records_list(const Records *records, const char *folder);

void records_put(Records *records, Standing standing, const char *path, const struct statx *status,
                 const char *reason);
void records_drop(Records *records, const char *path);

/* Stores the changes, if there are any, on top of those that other launches have made meanwhile. */
bool records_save(Records *records, GError **error);
