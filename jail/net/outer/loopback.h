/* Connections that the Jail's own loopback refused. One is a denial if the host listens at that
 * port, unless the Jail comes to serve the port itself, as when a test polls until its server is
 * up. So the Jail's list gets it at once and may lose it again, while the user's log gets it only
 * when the attempts have ceased. The host's port is never connected to. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define LOOPBACK_QUIET_SECONDS 5 /* after the last attempt */
#define LOOPBACK_WAIT_SECONDS 60 /* after the first */

/* A Jail must not scan the host. It hears only about the first ports that it is refused at: this
 * many of those that services use, and as many of the high ones that tests draw by chance. */
#define LOOPBACK_TOLD_MAX 32

void loopback_init(const GString *conf);

/* For those that are granted later. */
void loopback_add_ports(const GString *conf);

/* Whether the Jail's @port is not published, and could be. */
bool loopback_can_publish(uint16_t port);

void loopback_note_refused(uint16_t port);
void loopback_note_served(uint16_t port);

/* Logs what is due. Returns the milliseconds until the next call is, or -1. */
int loopback_tend(void);

/* Once the Jail has ended: sends the inner half a PACKET_DENIED for each port, then
 * PACKET_FINISHED. */
void loopback_report(void);

/* Logs all that waits. */
void loopback_flush(void);
