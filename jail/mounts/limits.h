/* Limiting a Jail's programs by mounts: folders with only the allowed programs in them, hidden
 * programs, and mounts where nothing is executable. */
#pragma once

#include "jail/policy.h"

/* For a process in the Jail's mount namespace, once all of @plan stands. */
bool limits_apply(const Policy *policy, const GPtrArray *plan, GError **error);
