/* Declared ports: the host's that the Jail may reach, and the Jail's that the host may.
 *
 * The inner half cannot connect, since it holds sockets of the host's network. So for a published
 * port it asks the inbound connector: a child that holds none, and only connects to the Jail's
 * loopback. */
#pragma once

#include "jail/sys/conf.h"

/* Each of these sets @failed to the port, and errno, if it returns false. */

/* Listens on the host's 127.0.0.1, so call it before joining the Jail's network. */
bool ports_publish(const GString *conf, uint16_t *failed);

/* Listens on the Jail's loopback. */
bool ports_forward(const GString *conf, uint16_t *failed);

/* Starts the inbound connector in the Jail's network. Returns the channel to it, on which it
 * answers PACKET_DIAL; or -1. */
int ports_start_inbound_connector(void);
