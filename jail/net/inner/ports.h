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
#include "jail/sys/channel.h"

/* Listens on the host's 127.0.0.1, so call it before joining the Jail's network. */
bool ports_publish(const GString *conf, GError **error);

/* Listens on the Jail's loopback, and to the relays. Returns false with errno set. */
bool ports_listen_inside(const GString *conf);

/* Whether that is a forwarded or relayed port of the Jail's loopback. */
bool ports_is_declared(Address address, uint16_t port);

/* Starts the inbound connector in the Jail's network. Returns the channel to it, on which it
 * answers PACKET_DIAL; or -1. */
int ports_start_inbound_connector(void);

/* All of a process that brings the ports in @conf to a Gate that runs already, and can by then
 * neither listen on the host nor fork. It listens at them all, and says PACKET_READY on its
 * channel, or PACKET_DENIED with the reason. The launcher passes that channel on to the Gate, which
 * says PACKET_RUN, and gets a PACKET_LISTEN for each and then PACKET_READY. From there on the
 * process is an inbound connector. */
_Noreturn void ports_bring(const GString *conf);

/* In the inner half: takes such a PACKET_LISTEN. */
bool ports_take_brought(Packet *packet);
