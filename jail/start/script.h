/* The command, its environment and its presets, written down for init as init/start.h describes. */
#pragma once

#include "jail/policy.h"

/* A file in memory, which holds the Policy's secret too; or -1. The caller owns it. */
int script_write(const Policy *policy, const GPtrArray *plan, GError **error);
