/* Telling the launcher what was denied: each thing once, and only so many. */
#pragma once

#include <stdint.h>

#include "jail/channel.h"

/* Few enough to fit the channel's buffer while the launcher is stopped. */
#define DENIALS_MAX 64

/* @kind is PACKET_DENIED or PACKET_REFUSED. */
void denials_tell(PacketKind kind, const char *host, uint16_t port);

/* How many attempts came after the limit was reached. */
int denials_untold(void);
