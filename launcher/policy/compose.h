/* Turning a launch into a Policy. This looks at the host, and changes nothing. */
#pragma once

#include "jail/policy.h"
#include "launcher/config/request.h"

/* The Policy for @command, its words up to a NULL. If @is_agent, the first word names the launch's
 * agent, which must be installed. Takes the launch's key, if it has one. The caller owns the
 * result. */
Policy *compose_policy(Launch *launch, char **command, bool is_agent, const char *bubblewrap,
                       GError **error);

/* Likewise. */
char *compose_pasta(const Launch *launch, GError **error);
