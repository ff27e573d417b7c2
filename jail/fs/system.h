/* What every Jail has of the system: its programs and libraries, the needed files of /etc, and
 * private /proc, /dev, /tmp and /run. */
#pragma once

#include "jail/policy.h"

#define JAIL_HOST_NAME "slop"

/* Adds to @plan what a linked program needs in order to start. */
void system_add_base(GPtrArray *plan);

/* Adds the rest. */
void system_add_steps(GPtrArray *plan, const Policy *policy);

/* Whether the real @path is among the system's programs and libraries. */
bool system_holds(const char *path);
