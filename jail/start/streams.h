/* The command's standard streams. Those that are the user's terminal are replaced by the Jail's
 * own, behind the relay in terminal/; the others go to init as they are. */
#pragma once

#include "jail/sys/channel.h"
#include "jail/sys/spawn.h"

/* Fills the streams' places in the PACKET_START @start with descriptors that the caller owns. If
 * any is a terminal, starts @program as @relay, and sets @record to a descriptor. */
bool streams_connect(Helper *relay, int *record, const char *program, const char *title,
                     int diagnostics, Packet *start, GError **error);

/* Once the relay has gone: undoes what it has left on the user's terminal, if it was killed, and
 * says so on @diagnostics. Closes @record, which may be -1. */
void streams_restore(int *record, int diagnostics);
