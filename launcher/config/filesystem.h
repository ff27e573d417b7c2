/* The filesystem block of a configuration file. Its paths are as they were typed; see
 * host/template.h.
 */
#pragma once

#include "launcher/config/document.h"

#define MOUNTS_MAX 200 /* and as many of each other kind */

/* From the strictest up. */
typedef enum {
    FILES_UNSET,
    FILES_STRICT, /* the project is read-only */
    FILES_WORKSPACE,
    FILES_PERMISSIVE, /* the home is writable */
} FilesMode;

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
    GPtrArray *devices;
    FilesMode mode;
    Switch masks;
    GPtrArray *name_rules;
    GPtrArray *content_rules;
    char *scanner; /* a shell command, or NULL */
    Switch accept_aliased_names;
} FilesystemBlock;

void filesystem_block_init(FilesystemBlock *block);
void filesystem_block_clear(FilesystemBlock *block);
const char *filesystem_mode_name(FilesMode mode);

NodeReader filesystem_block_read, filesystem_read_mounts;

/* Into a char *: a path, with its template variables checked. */
NodeReader filesystem_read_path;
