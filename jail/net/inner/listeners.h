/* Where whitelisted hosts listen, as the Jail sees them.
 *
 * A name gets a stand-in address when it is first looked up, and a listener there for each of its
 * ports. A listed address gets its own. So a denied connection finds no listener and is reset by
 * the kernel, and the Jail's 127.0.0.1 stays free at every port.
 *
 * A range can be too wide for that. It shares one listener for each port, on every address, whose
 * socket filter drops what is not in a range; the watcher then sends the reset. */
#pragma once

#include "jail/policy/whitelist.h"

/* Past this many names, the oldest loses its address until it is looked up again. */
#define STAND_INS_MAX 1024

/* Listeners that are there only so that the user can be asked. */
#define LISTENERS_FOR_ASKING_MAX 1024

/* When @asking, any name that is not denied gets a stand-in. */
void listeners_init(bool asking);

/* Listens for @whitelist, which must last until the next call, and for nothing else. Returns false
 * with errno set if some of its addresses were left out. */
bool listeners_update(const Whitelist *whitelist);

/* Sets @address to the stand-in for @name, or to 0 if the name is not whitelisted. Returns false if
 * it is, but cannot be listened for. */
bool listeners_stand_in(const char *name, uint32_t *address);

/* The host that the Jail means by @address: the name that it stands in for, or itself, written into
 * @room. NULL if it is one of the Jail's own, or a stand-in for nothing. */
const char *listeners_host_at(Address address, char room[INET6_ADDRSTRLEN]);

/* Whether an attempt at @host, which is at @address, will be accepted. When asking, this may make
 * it so, for the attempt's next packet. */
bool listeners_take(Address address, const char *host, uint16_t port);

/* Whether the kernel's own reset fails to come for an attempt that is not accepted. */
bool listeners_swallow(Address address, uint16_t port);

/* Notes that a port of the Jail's loopback is forwarded or relayed, and so gets no reset. */
void listeners_declare(uint16_t port);
bool listeners_is_declared(Address address, uint16_t port);
