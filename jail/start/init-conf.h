/* Init's configuration: the command, its environment and its presets. */
#pragma once

#include "jail/policy.h"

/* A memfd, which holds the Policy's secrets too; or -1. The caller owns it. */
int init_conf_write(const Policy *policy, const GPtrArray *plan, GError **error);
