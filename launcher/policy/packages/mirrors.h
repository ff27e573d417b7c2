/* The user's and the system's settings for package managers, as far as known.h lists them. What
 * cannot be brought is warned of, and leaves its manager with no registry, not with the public one.
 * A file that a Jail could have written is parsed confined, and expands no variable. */
#pragma once

#include "launcher/host/exposure.h"
#include "launcher/policy/packages/known.h"

#define SETTINGS_SIZE_MAX (256 << 10)

typedef struct Mirrors {
    Exposure *exposure;
    Policy *policy; /* gets the warnings */
    json_t *trees[FILE_COUNT];
    json_t *variables;
    json_t *certificates; /* by their paths inside */
    json_t *sources;      /* the FileKind of each of the files, by its path */
    json_t *mount_points; /* likewise, of what they are mounted on in a writable home */
} Mirrors;

/* Without a @project, there are none. */
Mirrors *mirrors_read(Policy *policy, const Places *places, const Project *project,
                      Exposure *exposure);
void mirrors_free(Mirrors *mirrors);

/* The settings in one more file of a manager's, which no Jail can have written. The caller owns
 * them. */
json_t *mirrors_read_file(Mirrors *mirrors, FileKind kind, const char *path);

/* Maven goes on to Central when a repository of the user's fails, and so would name the company's
 * packages there, and take a stranger's of the same name. If one in its @settings is bound to fail
 * in the Jail, this makes it Central's mirror too. Call it once @policy has its hosts. */
void mirrors_divert_central(json_t *settings, Policy *policy, const char *project);
