/* Where whitelisted hosts listen, as the Jail sees them, and the name server that tells it. No
 * query leaves the machine from here: the outer half resolves a name when it is connected to.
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

/* Starts the name server. When @asking, any name that is not denied gets a stand-in. Returns false
 * with errno set. */
bool stand_ins_init(bool asking, bool look_public);

/* Listens for @whitelist, which must last until the next call, and for nothing else. Returns false
 * with errno set if some of its addresses were left out. */
bool stand_ins_update(const Whitelist *whitelist);

/* The host that the Jail means by @address: the name that it stands in for, or itself, written into
 * @room. NULL if it is one of the Jail's own, or a stand-in for nothing. */
const char *stand_ins_host_at(Address address, char room[INET6_ADDRSTRLEN]);

/* Whether an attempt at @host, which is at @address, will be accepted. When asking, this may make
 * it so, for the attempt's next packet. */
bool stand_ins_will_accept(Address address, const char *host, uint16_t port);

/* Whether the kernel's own reset fails to come for an attempt that is not accepted. */
bool stand_ins_need_reset(Address address, uint16_t port);
