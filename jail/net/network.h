/* Entering the Jail's network namespace and laying it out.
 *
 * It has only a loopback device. Every address is routed there, so that a TCP connection either
 * meets one of the Gate's listeners or is reset at once, and is seen either way. UDP has no route
 * beyond the loopback's own addresses. None of this is what keeps the Jail in: that is the empty
 * namespace. */
#pragma once

#include <stdbool.h>

/* Moves this process into @namespace and the user namespace that owns it, with every capability
 * there. Returns false with errno set. */
bool network_join(int namespace);

/* After that, moves it on into a new network namespace, which has only a loopback. */
bool network_leave(void);

/* Sets up those routes, unless the pidfd @jail ends first. When @holding, the kernel's resets for
 * IPv4 are dropped, so that a client tries again a second later, by when there may be a listener.
 */
bool network_route_inward(bool holding, int jail);

/* Exempts a socket of the Gate's from that. */
bool network_mark_own(int fd);

/* For a Jail that has a @device: keeps what is aimed at loopback and link-local addresses from
 * leaving by it, even from a socket that is bound to it. */
bool network_guard_device(const char *device);

/* Gives up every capability; or, @to_listen, all but those to bind low ports and to filter a TCP
 * socket. */
bool network_drop_capabilities(bool to_listen);

/* Allows this process as many sockets as the user may have. */
void network_raise_file_limit(void);
