/* The filesystem block of a configuration file. Its paths are as they were typed; see template.h.
 */
#pragma once

#include "launcher/config/document.h"

#define MOUNTS_MAX 200 /* and as many of each other kind */

typedef struct {
    char *path;
    char *target; /* or NULL */
    bool is_writable;
    Switch masks;
} MountEntry;

typedef struct {
    GPtrArray *mounts;
    GPtrArray *read_only;
    GPtrArray *denied;
    Switch masks;
    GPtrArray *name_rules;
    GPtrArray *content_rules;
    char *scanner; /* a shell command, or NULL */
} FilesystemBlock;

void filesystem_block_init(FilesystemBlock *block);
void filesystem_block_clear(FilesystemBlock *block);
NodeReader filesystem_block_read;

/* Into a char *: a path, with its template variables checked. */
NodeReader filesystem_read_path;
