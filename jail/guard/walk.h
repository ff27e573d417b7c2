/* Going through a tree of the host's, with a thread for each processor once it proves large. Every
 * folder is watched before it is listed, so that no change falls between the two. */
#pragma once

#include "jail/guard/secrets/records.h"
#include "jail/guard/secrets/scan-cache.h"
#include "jail/guard/view.h"

#define WALK_THREADS_MAX 8
#define WALK_FILES_MAX 5000000
#define WALK_PATH_MAX 32768 /* a folder with a longer path counts as closed */

typedef enum {
    FINDING_SECRET,     /* a file that a rule or a record speaks of */
    FINDING_REPOSITORY, /* a .git, or the HEAD of a bare one */
    FINDING_SET_ASIDE,  /* what was a .git; see git/disarm.h */
    FINDING_AUTORUN,
    FINDING_CLOSED, /* a folder that cannot be listed, or a file that cannot be read */
} FindingKind;

typedef struct {
    FindingKind kind;
    char *path;
    const char *reason; /* NULL if only a record speaks of it */
    int error;          /* why it is closed */
} WalkFinding;

typedef struct {
    GArray *findings;
    bool was_cut;
} Walk;

/* Looks at @path, and at all that is below it. SCAN_LEVEL_RECORDS goes into every folder, and
 * watches none. Files that hold no secret are added to the @cache, unless that is NULL. */
Walk walk_run(const char *path, ScanLevel scan_level, const Records *records, ScanCache *cache);
void walk_clear(Walk *walk);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Walk, walk_clear)

/* Whether a Jail can read no more of a FINDING_CLOSED than the walk could. */
bool walk_is_closed_to_jail(const WalkFinding *finding);
