/* Why a Jail failed to start on this host, by bubblewrap's message and the kernel's settings. A
 * launch that fails and `slop doctor` both read it here. */
#pragma once

#include <stdbool.h>

#define START_FAILURE_BUBBLEWRAP_NEEDED "0.8" /* for --disable-userns */

typedef struct {
    const char *complaint; /* a regular expression */
    const char *setting;   /* a sysctl that must have @value as well; or NULL */
    const char *value;
    const char *words;  /* the cause and, unless one of the next two is set, what to do */
    const char *better; /* a value for @setting that mends it; or NULL */
    bool needs_profile; /* an AppArmor profile mends it */
} StartFailure;

/* Why bubblewrap failed with @diagnostics, or NULL. */
const StartFailure *start_failure_find(const char *diagnostics);

bool start_failure_apparmor_restricts(void);

/* What to do about a start that failed with @diagnostics; or NULL. The caller owns it. */
char *start_failure_advise(const char *bubblewrap, const char *diagnostics);
