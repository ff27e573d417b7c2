/* Init's configuration: the command, its environment and its presets. */
#pragma once

#include "jail/policy/policy.h"

/* A memfd, which holds the secrets too; or -1. The caller owns it. @variables is as in JailStart.
 */
int init_conf_write(const Policy *policy, const GPtrArray *plan, const GPtrArray *variables,
                    GError **error);
