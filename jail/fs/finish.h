/* The part of a Jail's tree that bubblewrap cannot make, or takes ten times as long over: folders
 * with only the allowed programs in them, hidden programs, and mounts where nothing is executable.
 * It is done from outside, between bubblewrap's last mount and the command's start. */
#pragma once

#include "jail/helper.h"
#include "jail/policy.h"

/* Starts a child that waits for PACKET_ENTER, does it, and answers PACKET_READY; or none, if the
 * Policy needs none. @mounts is the Jail's namespace. */
bool finish_start(Helper *child, const Policy *policy, const GPtrArray *plan, int mounts,
                  int diagnostics, GError **error);
