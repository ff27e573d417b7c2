/* Examining the host. Nothing is mended or printed here, and the only programs that run are
 * bubblewrap and slop's own. */
#pragma once

#include "launcher/cli/doctor/remedy.h"

typedef enum {
    HEALTH_OK,
    HEALTH_UNKNOWN, /* another failure stands in the way of finding out */
    HEALTH_ADVICE,  /* launches work, but not all of them, or not as well as they could */
    HEALTH_FAILED,  /* no launch works */
} Health;

typedef struct {
    const char *check;
    Health health;
    char *detail;
    Remedy *remedy; /* or NULL */
} Finding;

/* An array that owns its Findings. @bubblewrap is the user's bwrapPath, or NULL. */
GPtrArray *checks_run(const Places *places, Exposure *exposure, const char *bubblewrap);
