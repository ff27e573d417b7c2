/* The watcher sees the first packet of every TCP connection in the Jail, through a raw socket, and
 * so learns of the denied ones, which reach no listener. */
#pragma once

#include "jail/gate/whitelist.h"

/* Needs CAP_NET_RAW. Returns false with errno set. */
bool watcher_init(const Whitelist *whitelist);
