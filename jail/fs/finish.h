/* The part of a Jail's tree that bubblewrap cannot make, or takes ten times as long over: folders
 * with only the allowed programs in them, hidden programs, and mounts where nothing is executable.
 * It is done from outside, between bubblewrap's last mount and the command's start. */
#pragma once

#include "jail/policy.h"

/* Does nothing for a Policy that needs none of it. @mounts is the Jail's namespace. */
bool finish_tree(const Policy *policy, const GPtrArray *plan, int mounts, int diagnostics,
                 GError **error);
