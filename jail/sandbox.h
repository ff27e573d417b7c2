/* Starting the helpers that make a Policy's Sandbox. They wait for PACKET_ENTER. */
#pragma once

#include "jail/helper.h"
#include "jail/jail.h"

/* Starts the Gate, and the relay if the Policy has a use for it. The post must exist. */
bool sandbox_start(Helper *gate, Helper *relay, const Policy *policy, const JailPrograms *programs,
                   int diagnostics, GError **error);
