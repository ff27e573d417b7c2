/* The records of all files that look like secrets. Each project's store has a file "masks" of those
 * that its launches have met, in its mounts too. The common file STATE/masks has what belongs to no
 * store yet, or no longer; a launch takes from it what it sees. record.h has the format.
 *
 * Projects overlap, share mounts and trade files. So a launch reads each file that speaks of a tree
 * that it sees, and of the others, which inodes are masked. */
#pragma once

#include "jail/guard/secrets/record.h"

#define STORES_FOLDER "guard" /* in STATE; see store.h */

#define RECORDS_MAX 1000000   /* beyond that, only masks are added */
#define RECORDS_AWAY_MAX 1000 /* in one file; masks and the youngest are kept */

typedef struct Records Records;

/* All of them. @common is the common file. */
Records *records_load(const char *common, GError **error);

/* For a launch that sees these @trees. The strings must last. */
Records *records_load_for(const char *common, const char *store, const char *project,
                          const char *const *trees, GError **error);

/* From the next refresh on, it sees these. */
void records_set_trees(Records *records, const char *const *trees);

void records_free(Records *records);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Records, records_free)

/* These may be called from many threads, while none makes a change. The results last until one
 * does. A mask is preferred, and a lift is found only by its own call. */
bool records_know_inode(const Records *records, guint64 inode);
const Record *records_find_file(const Records *records, const struct statx *status);
const Record *records_find_path(const Records *records, const char *path);
const Record *records_find_lift(const Records *records, const char *path);

/* Only this may be called while another thread makes a change. */
bool records_have_lift(const Records *records, const char *path);

/* One that says that a Jail wrote what is now in the file at @path. */
const Record *records_find_own(const Records *records, const char *path,
                               const struct statx *status);

/* Whether a lift holds for this file. It does not for a masked one whose folder was moved there. */
bool records_lift_holds(const Records *records, const char *path, const struct statx *status);

/* Whether the stored records mask the file at @path. */
bool records_mask_file(const char *common, const char *path);

/* Copies of those in or below @folder, but for lifts. The caller owns the array, which owns them.
 */
GPtrArray *records_list(const Records *records, const char *folder);

/* Whether any masked file is away, and so could be anywhere. */
bool records_miss_a_mask(const Records *records);

/* Both take the record with the same file and path, if there is one. For a lift, the path is
 * enough. */
void records_put(Records *records, const Record *record);
void records_drop(Records *records, const Record *record);

/* Drops the records of the file @status at other paths than @path, where it no longer is. Marks
 * those of other files at @path as away, unless a Jail may have moved a masked one aside. */
void records_note_place(Records *records, const char *path, const struct statx *status);

/* Reads what other launches have stored meanwhile, and keeps the changes on top of that. */
bool records_refresh(Records *records, GError **error);

/* Does that and stores the changes, if there are any. After a failure they are still there. */
bool records_save(Records *records, GError **error);

/* A mask that has not been stored, or NULL. */
const Record *records_find_unsaved_mask(const Records *records);

/* The folder in which a file is closed after each save, by any launch. */
const char *records_folder(const Records *records);

/* For gc. Of the common file's records whose file is gone, keeps no paths. */
bool records_tidy(const char *common, GError **error);

/* Moves the records of @store to the common file, and tidies that. */
bool records_hand_on(const char *store, GError **error);
