/* The programs of a launch: its command, its agent, the tools on PATH, and the limits on them. */
#pragma once

#include "jail/policy.h"
#include "launcher/launch.h"

/* If @is_agent, the command is the launch's agent, which must be installed. Call it once the Policy
 * has its arguments and its environment. @bubblewrap is for the Jails within. */
bool command_compose(Policy *policy, const Launch *launch, bool is_agent, const char *bubblewrap,
                     GError **error);
