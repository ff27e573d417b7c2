/* Telling what was denied: the dialer everything, for the log, and the launcher each thing once,
 * and only so many. */
#pragma once

#include <stdint.h>

#include "jail/channel.h"

/* Few enough to fit the channel's buffer while the launcher is stopped. */
#define DENIALS_MAX 64

void denials_init(int dialer);

/* @kind is PACKET_DENIED, PACKET_REFUSED or PACKET_BLOCKED. */
void denials_tell(PacketKind kind, const char *host, uint16_t port);

/* How many attempts came after the limit was reached. */
int denials_untold(void);
