/* The dialer: the half of the Gate that stays on the host's network. It sees no packet from the
 * Jail, only a host and a port from the confined half, which it does not trust. It checks them
 * against the Host Whitelist, resolves the name as the host would, checks each address, connects to
 * the address that it checked, and hands over the socket. */
#pragma once

#include <errno.h>

#include "jail/gate/turn.h"
#include "jail/gate/whitelist.h"

/* Resolved and connected at one time. Each has a thread, so that a slow one stalls no other. */
#define DIALS_MAX 64

/* PACKET_DIALED's value when a name has only addresses that it may not have. */
#define DIAL_FORBIDDEN_ADDRESS EADDRNOTAVAIL

/* Answers each PACKET_DIAL on @channel, and returns when it closes.  */
void dialer_serve(int channel, const Whitelist *whitelist, const GString *brief);
