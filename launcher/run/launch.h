/* A launch that is ready to start: its Policy, and all that follows from it. */
#pragma once

#include "jail/jail.h"
#include "launcher/config/request.h"

typedef struct {
    Policy *policy;
    Whitelist *hosts; /* the Policy's and the persistent ones */
    GPtrArray *plan;
    JailPrograms programs;
    char *pasta;
} Prepared;

/* For @command, its words up to a NULL. If @is_agent, the first word names the launch's agent. A
 * @dry one fetches no key, and changes nothing. */
Prepared *prepared_new(Launch *launch, char **command, bool is_agent, bool dry, GError **error);
void prepared_free(Prepared *prepared);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Prepared, prepared_free)

/* Creates the launch's folders, runs what the configuration has run outside, and starts the Jail.
 */
Jail *prepared_start(Prepared *prepared, Launch *launch, const JailStart *how, GError **error);
