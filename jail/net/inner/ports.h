/* Declared ports: the host's that the Jail may reach, directly or through a relay, and the Jail's
 * that the host may. A relay hands over a listener for its own connections, and its refusals for
 * the log. It reads a Jail's bytes, and is not trusted.
 *
 * The inner half cannot connect, since it holds sockets of the host's network. So for a published
 * port it asks the inbound connector: a child that holds none, and only connects to the Jail's
 * loopback. */
#pragma once

#include <glib.h>

#include "jail/policy/address.h"

/* Listens on the host's 127.0.0.1, so call it before joining the Jail's network. If it returns
 * false, sets errno, and @failed to the port. */
bool ports_publish(const GString *conf, uint16_t *failed);

/* Listens on the Jail's loopback, and to the relays. Returns false with errno set. */
bool ports_listen_inside(const GString *conf);

/* Whether that is a forwarded or relayed port of the Jail's loopback. */
bool ports_is_declared(Address address, uint16_t port);

/* Starts the inbound connector in the Jail's network. Returns the channel to it, on which it
 * answers PACKET_DIAL; or -1. */
int ports_start_inbound_connector(void);
