/* Starting the helpers that make a Policy's Sandbox. They wait for PACKET_ENTER. */
#pragma once

#include "jail/helper.h"
#include "jail/policy.h"

/* Starts the Gate, and the relay if the Policy has a use for it, from the directory @libexec. */
bool sandbox_start(Helper *gate, Helper *relay, const Policy *policy, const char *libexec,
                   int diagnostics, GError **error);
