/* What /proc tells of the Jail's processes. The guard must be in the Jail's mount namespace. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

typedef struct {
    guint64 device;
    guint64 inode;
} FileId;

FileId file_id_of(const struct statx *status);

/* An empty table whose keys are FileIds. */
GHashTable *file_id_table_new(GDestroyNotify free_key, GDestroyNotify free_value);

/* For each plain file that they have open for writing, by how many descriptors. The caller owns
 * the table. */
GHashTable *holders_count(void);

/* Whether the host's @thread has surely returned from any open. */
bool holders_is_past_open(pid_t thread);
