/* Deciding on each connection that the inner half asks for: by the declared ports, by the Host
 * Whitelist in force, or by holding it while the user is asked. That whitelist is the launch's own
 * entries, the persistent ones, and the user's answers. Those come from the control socket and from
 * notifications, and a Jail reaches neither. */
#pragma once

#include "jail/policy/whitelist.h"
#include "jail/sys/channel.h"

/* Returns the first whitelist, for the inner half to take across the fork. */
Whitelist *hosts_init(const GString *conf, GError **error);

/* From here on, serves the @control socket, and ends each entry when it expires. */
bool hosts_serve(int control);

/* Declares the ports in @conf as well. */
void hosts_add_ports(const GString *conf);

/* Has the dialer answer a PACKET_DIAL, now or later. */
void hosts_decide(const Packet *request);

/* The inner half has taken the whitelist with this @id, and met the errno @cause, or 0. */
void hosts_confirm(uint64_t id, int cause);

/* Denies what has waited too long. Returns the milliseconds until the next call is due, or -1. */
int hosts_tend(void);
