/* Where whitelisted hosts listen, as the Jail sees them.
 *
 * A name gets a stand-in address when it is first looked up, and a listener there for each of its
 * ports. A listed address gets its own. So a denied connection finds no listener and is reset by
 * the kernel, and the Jail's 127.0.0.1 stays free at every port.
 *
 * A range can be too wide for that. It shares one listener for each port, on every address, whose
 * socket filter drops what is not in a range; the watcher then sends the reset. */
#pragma once

#include "jail/gate/whitelist.h"

/* Past this many names, the oldest loses its address until it is looked up again. */
#define STAND_INS_MAX 1024

/* Listens for the addresses and ranges. Returns false with errno set. */
bool listeners_init(const Whitelist *whitelist);

/* Sets @address to the stand-in for @name, or to 0 if the name is not whitelisted. Returns false if
 * it is, but cannot be listened for. */
bool listeners_stand_in(const char *name, uint32_t *address);

/* The host that the Jail means by @address: the name that it stands in for, or itself, written into
 * @room. NULL if it is one of the Jail's own, or a stand-in for nothing. */
const char *listeners_host_at(uint32_t address, char room[16]);

/* Whether a listener on every address keeps the kernel from resetting connections to @port. */
bool listeners_share_port(uint16_t port);

/* Takes the listener @fd, whose connections all go to @host, which must last. */
void listeners_adopt(int fd, const char *host, uint16_t port);
