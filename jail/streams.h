/* The command's standard streams. Those that are the user's terminal are replaced by the Jail's
 * own, behind the relay in terminal/; the others go to init as they are. */
#pragma once

#include "jail/channel.h"
#include "jail/helper.h"

/* Fills the streams' places in the PACKET_START @start with descriptors that the caller owns. If
 * any is a terminal, starts @program as @relay. */
bool streams_connect(Helper *relay, const char *program, const char *title, int diagnostics,
                     Packet *start, GError **error);
