/* Copies of a Jail's mounts. A copy is made from a descriptor that was opened in the Jail's own
 * namespace, so it holds what the Jail sees there and no more, whatever is renamed or linked
 * afterwards. It has the Jail's masks and locks, and follows when the guard adds or restores one;
 * nothing that is done to it comes back. These are Errands for that namespace. */
#pragma once

#include "jail/proxy/podman/errand.h"

typedef struct {
    const char *path; /* as the Jail spelled it */
    bool is_writable;
} Source;

/* Prepares for the others. Its result reports POLLPRI after each change to the Jail's mounts. */
Errand source_share;

/* Copies the Source in @data. Refuses what the Jail may not see, write, or hand on. */
Errand source_copy;

/* Copies all that the Jail sees, read-only. */
Errand source_copy_all;
