/* Starting the helpers that make a Policy's Sandbox. They wait for PACKET_ENTER. */
#pragma once

#include "jail/jail.h"
#include "jail/sys/spawn.h"

enum {
    RELAY_PORTS,
    RELAY_SEAL,
    RELAY_KINDS
};

/* Starts the Gate, and the relay if the Policy has a use for it. The launch directory must exist.
 */
bool sandbox_start(Helper *gate, Helper relays[RELAY_KINDS], const Policy *policy,
                   const JailPrograms *programs, int diagnostics, GError **error);
