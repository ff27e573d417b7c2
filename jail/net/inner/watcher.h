/* The watcher sees the first packet of every TCP connection in the Jail and the answer to it,
 * through raw sockets, and so learns of the denied ones, which reach no listener. */
#pragma once

#include <stdbool.h>

/* Needs CAP_NET_RAW. In an @unrestricted Jail it only counts those that leave the loopback.
 * Returns false with errno set. */
bool watcher_init(bool unrestricted);
