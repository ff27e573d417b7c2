/* The addresses and routes of a Jail's network namespace, which the caller must have entered.
 *
 * It has only a loopback device. Every address is routed there, so that a TCP connection either
 * meets one of the Gate's listeners or is reset at once, and is seen either way. UDP has no route
 * beyond the loopback's own addresses. None of this is what keeps the Jail in: that is the empty
 * namespace. */
#pragma once

#include <stdbool.h>

/* Sets up those routes, unless the pidfd @jail ends first. When @holding, the kernel's resets for
 * IPv4 are dropped, so that a client tries again a second later, by when there may be a listener.
 */
bool network_route_inward(bool holding, int jail);

/* Exempts a socket of the Gate's from that. */
bool network_mark_own(int fd);

/* For a Jail that has a @device: keeps what is aimed at loopback and link-local addresses from
 * leaving by it, even from a socket that is bound to it. */
bool network_guard_device(const char *device);
