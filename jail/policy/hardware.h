/* What a Jail has of the machine's hardware: the parts of /sys that describe its processors and
 * its limits, and the devices that it is granted. */
#pragma once

#include "jail/policy.h"

/* Whether the real @path is a device that computes, records or plays, and so opens no way to the
 * machine's memory, disks, screen, keyboard or network. */
bool hardware_may_grant(const char *path);

/* Some of the Steps may lie in others. */
void hardware_add_steps(GPtrArray *plan, const Policy *policy);
