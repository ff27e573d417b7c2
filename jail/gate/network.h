/* Entering the Jail's network namespace and laying it out.
 *
 * It has only a loopback device. Every IPv4 address is routed there, so that a TCP connection
 * either meets one of the Gate's listeners or is reset at once, and is seen either way. UDP has no
 * route beyond 127.0.0.0/8. None of this is what keeps the Jail in: that is the empty namespace. */
#pragma once

#include <stdbool.h>

/* Moves this process into @namespace and the user namespace that owns it, with every capability
 * there. Returns false with errno set. */
bool network_join(int namespace);

/* After that, moves it on into a new network namespace, which has only a loopback. */
bool network_leave(void);

/* Joins, and sets up the routes. On failure, returns what could not be done, with errno set. */
const char *network_enter(int namespace);

/* Gives up every capability but that to bind low ports. */
bool network_drop_capabilities(void);

/* Allows this process as many sockets as the user may have. */
void network_raise_file_limit(void);
