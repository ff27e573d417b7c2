/* Running bubblewrap on a mount plan. It gets no environment, which the Jail could read in /proc,
 * and neither the command nor its streams: init asks the launcher for those. */
#pragma once

#include "jail/helper.h"
#include "jail/policy.h"

typedef struct {
    int init;    /* a pidfd of the Jail's first process */
    int network; /* its network namespace, if it has its own */
    int mounts;  /* and its mount namespace */
} JailHandles;

/* Starts @program. @helper's channel leads to init. Sets @info, which the caller owns. */
bool bubblewrap_start(Helper *helper, const char *program, const Policy *policy,
                      const GPtrArray *plan, int diagnostics, int *info, GError **error);

/* Waits on @info until the namespaces exist, while bubblewrap goes on mounting. The caller owns
 * @handles. */
bool bubblewrap_await(int info, JailHandles *handles, GError **error);

/* What to do about a start that failed with @diagnostics; or NULL. The caller owns it. */
char *bubblewrap_advise(const char *program, const char *diagnostics);
